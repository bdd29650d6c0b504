"""The `FormatSpec` of LabelMe JSON."""

from gtkit.formats.json_signatures import identify_json_format
from gtkit.formats.spec import FormatSpec
lazy from gtkit.formats.labelme import reader, writer

FORMAT: FormatSpec = FormatSpec(
    name="labelme",
    read=lambda files, context: reader.read_labelme(files, context),  # a lambda keeps the import lazy
    suffixes=(".json",),
    detect=lambda path, head: identify_json_format(path, head) == "labelme",
    is_file_per_image=True,
    build_writers=lambda labels, directory: writer.build_labelme_writers(labels, directory),
    list_losses=lambda labels: writer.list_losses(labels),
    encoding_suffixes=(".json",),
)
