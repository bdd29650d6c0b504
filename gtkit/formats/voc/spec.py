"""The `FormatSpec` of Pascal VOC."""

from gtkit.formats.file_head import find_xml_root_tag
from gtkit.formats.spec import FormatSpec
lazy from gtkit.formats.voc import reader, writer

FORMAT: FormatSpec = FormatSpec(
    name="voc",
    read=lambda files, context: reader.read_voc(files, context),  # a lambda keeps the import lazy
    suffixes=(".xml",),
    detect=lambda _path, head: find_xml_root_tag(head) == b"annotation",
    is_file_per_image=True,
    build_writers=lambda labels, directory: writer.build_voc_writers(labels, directory),
    list_losses=lambda labels: writer.list_losses(labels),
    is_fallback=lambda head: head.startswith(b"<"),
    priority=1,  # other labels in a VOC tree were converted from it
    can_skip_unlisted_files=True,
)
