"""The `FormatSpec` of COCO datasets and results."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from gtkit.core.annotation_set import AnnotationSet
from gtkit.formats.context import LoadContext
from gtkit.formats.json_signatures import identify_json_format
from gtkit.formats.spec import FormatSpec
lazy from gtkit.formats.coco import reader, ultralytics, writer


def _read_files(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    (file,) = files.values()
    result = reader.read_coco(
        Path(file), lenient=context.lenient, encoding=context.options.encoding, reads_keypoints=context.reads_keypoints
    )
    result = ultralytics.apply_file_names(result, file) if result.source.traits.has_result_areas else result
    return replace(result, source=replace(result.source, path=context.path))


FORMAT: FormatSpec = FormatSpec(
    name="coco",
    read=_read_files,
    suffixes=(".json",),
    detect=lambda path, head: identify_json_format(path, head) == "coco",
    build_writers=lambda labels, path: {path: partial(writer.write_coco, labels)},
    list_losses=lambda labels: writer.list_losses(labels),
    is_fallback=lambda head: head.startswith((b"{", b"[")),
)
