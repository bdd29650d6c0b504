"""The `FormatSpec`s of text files with a line per box. Their names and their lines determine the dialect."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, ImageCatalog
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.context import LoadContext
from gtkit.formats.datasets.spec import identify_line_format
from gtkit.formats.file_head import is_json_or_xml, read_ascii_head, starts_with_box
from gtkit.formats.spec import Dataset, FormatSpec
from gtkit.i18n.message import _
from gtkit.io.member_names import strip_gzip_suffix
lazy from gtkit.formats import dota
lazy from gtkit.formats.line_parser import Lines, parse_lines
lazy from gtkit.formats.per_class_results import parse_class_name, read_per_class_results
lazy from gtkit.formats.text_boxes import read_text_boxes
lazy from gtkit.formats.yolo import reader as yolo
lazy from gtkit.formats.yolo import splits as yolo_splits
lazy from gtkit.formats.yolo import writer as yolo_writer

type _LineReader = Callable[[Lines, ImageCatalog, LoadContext], AnnotationSet]


def _matches_file(path: Path, head: bytes) -> bool:
    return path.suffix.lower() == ".txt" and not is_json_or_xml(head) and _has_box_lines(path, head)


def _has_box_lines(path: Path, head: bytes) -> bool:
    return starts_with_box(head) and identify_line_format(path, head) is None


def _select_files(directory: Path, names: list[str], has_other_format: bool) -> list[str]:
    """Return all `names` if any file holds boxes, or if all are empty and there are no other labels."""
    paths = (directory / name for name in names)
    results = (_has_box_lines(path, head) for path in paths if (head := read_ascii_head(path)))
    if (first_result := next(results, None)) is None:
        return [] if has_other_format else names
    return names if first_result or any(results) else []


def _read_any_dialect(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    if _find_class_names(files):
        return _read_per_class(files, context)
    return _read_per_image(_infer_line_reader, files, context)


def _find_class_names(files: Mapping[str, str]) -> dict[str, str]:
    """Return the class of each file that is named as the VOC or DOTA challenge requires."""
    return {path: name for path in files.values() if (name := parse_class_name(os.path.basename(path)))}


def _read_per_class(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    class_names = _find_class_names(files) or {path: Path(strip_gzip_suffix(path)).stem for path in files.values()}
    return read_per_class_results(parse_lines(list(class_names), context), list(class_names.values()), context)


def _read_per_image(
    select_reader: Callable[[Lines], _LineReader], files: Mapping[str, str], context: LoadContext
) -> AnnotationSet:
    lines = parse_lines(list(files.values()), context)
    read_lines = select_reader(lines) if len(lines) else yolo.read_yolo  # empty files are the same in every dialect
    return read_lines(lines, ImageCatalog(list(files), is_explicit=True), context)


def _infer_line_reader(lines: Lines) -> _LineReader:
    if np.mean(dota.match_lines(lines)) > 0.5:
        return dota.read_dota
    if yolo.matches_format(lines):
        return yolo.read_yolo
    _check_line_lengths(lines)
    return read_text_boxes


def _check_line_lengths(lines: Lines) -> None:
    """Raise `InputError` if most `lines` have more numbers than a class, a score and a box."""
    number_counts = np.add.reduceat(~np.isnan(lines.numbers), lines.start, dtype=np.intp)
    is_too_long = number_counts > 6
    if is_too_long.mean() > 0.5:
        index = int(is_too_long.argmax())
        message = _(
            "The format of these text files is unknown: their lines have {count} numbers, as in {text}.",
            number_counts[index],
            format_value(lines.text[index]),
        )
        remedy = _("Convert them to YOLO, to DOTA, to lines of 'class score x1 y1 x2 y2', or to CSV with a header.")
        raise InputError(FindingCode.UNKNOWN_FORMAT, message, remedy, lines.files[lines.file[index]])


def _find_yolo_dataset(directory: Path, names: list[str], context: LoadContext) -> Dataset | None:
    return yolo_splits.find_dataset(directory, names, context)


_make_spec = partial(FormatSpec, suffixes=(".txt",), is_file_per_image=True)

AUTO_FORMAT: FormatSpec = _make_spec(
    name="auto-text",
    read=_read_any_dialect,
    detect=_matches_file,
    select_files=_select_files,
    find_dataset=_find_yolo_dataset,
)
YOLO_FORMAT: FormatSpec = _make_spec(
    name="yolo",
    read=partial(_read_per_image, lambda _lines: yolo.read_yolo),
    find_dataset=_find_yolo_dataset,
    build_writers=lambda labels, directory: yolo_writer.build_yolo_writers(labels, directory),
    list_losses=lambda labels: yolo_writer.list_losses(labels),
)
DOTA_FORMAT: FormatSpec = _make_spec(name="dota", read=partial(_read_per_image, lambda _lines: dota.read_dota))
BOXES_FORMAT: FormatSpec = _make_spec(name="text", read=partial(_read_per_image, lambda _lines: read_text_boxes))
PER_CLASS_FORMAT: FormatSpec = _make_spec(name="per-class", read=_read_per_class)
