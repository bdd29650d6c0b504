"""The `FormatSpec` of CVAT XML."""

from functools import partial

from gtkit.formats.file_head import find_xml_root_tag
from gtkit.formats.spec import FormatSpec
lazy from gtkit.formats.cvat import reader, writer

FORMAT: FormatSpec = FormatSpec(
    name="cvat",
    read=lambda files, context: reader.read_cvat(files, context),  # a lambda keeps the import lazy
    suffixes=(".xml",),
    detect=lambda _path, head: find_xml_root_tag(head) == b"annotations",
    build_writers=lambda labels, path: {path: partial(writer.write_cvat, labels)},
    list_losses=lambda labels: writer.list_losses(labels),
)
