"""An output type defined outside the package: the text of the Summary sheet, as a `.toy` file."""

from gtkit.reporting.model import Text
from gtkit.writers.spec import WriterSpec


def build_toy_writers(request):
    summary = request.language.translate_blocks(request.report.summary)
    lines = [summary.title, *(block.text for block in summary.blocks if isinstance(block, Text))]
    return {request.path: lambda file: file.write("\n".join(lines).encode())}


TOY_WRITER = WriterSpec(".toy", build_toy_writers)
