"""PASCAL Annotation Version 1.00, the text file per image of INRIA Person, Penn-Fudan and VOC 2005 and 2006."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import Shape, build_from_shapes, build_image_catalog
from gtkit.formats.context import LoadContext
from gtkit.formats.line_parser import make_line_error
from gtkit.i18n.message import _, make_noun
from gtkit.io.text import read_text
from gtkit.utils.normalization import normalize_whitespace

TRAITS = FormatTraits("PASCAL 1.00", "per_file", has_fixed_box_format=True, has_continuous_pixels=True)

_POINT = r"\( ?(-?\d+(?:\.\d+)?) ?, ?(-?\d+(?:\.\d+)?) ?\)"
_FILENAME = re.compile(r'Image filename ?: ?"([^"\n]*)"')
_SIZE = re.compile(r"Image size \(X x Y(?: x C)?\) ?: ?(\d+) ?x ?(\d+)")
_OBJECT_COUNT = re.compile(r"Objects with ground truth ?: ?(\d{1,9})")
_ORIGIN_LABEL = "Top left pixel co-ordinates"
_ORIGIN = re.compile(rf"{_ORIGIN_LABEL} ?: ?{_POINT}")
_BOX = re.compile(rf'Bounding box for object (\d+) "([^"]+)"[^:]*: ?{_POINT} ?- ?{_POINT}')
_BOX_FORM = 'Bounding box for object 1 "class" (Xmin, Ymin) - (Xmax, Ymax) : (x1, y1) - (x2, y2)'
_TEXT_FIELD = re.compile(r'^(Original label|Pixel mask) for object (\d+) "[^"\n]*" ?: ?"([^"\n]*)"', re.MULTILINE)
_CENTER = re.compile(rf"^Center point on object (\d+) [^:\n]*: ?{_POINT}", re.MULTILINE)


class _Document(NamedTuple):
    key: str
    image_path: str
    size: tuple[float, float]
    shapes: list[Shape]


def read_pascal_text(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read `files`, which are paths by image key, reporting invalid files and lines to `context`."""
    documents = context.map_valid(lambda key: _read_document(key, files[key], context), files)
    keys, image_paths, sizes, shapes = list(zip(*documents, strict=True)) or [()] * 4
    source = Source(context.path, TRAITS, tuple(files.values()), make_noun("line"))
    return build_from_shapes(source, build_image_catalog(keys, image_paths, sizes), shapes, Counter(), context)


def _read_document(key: str, file: str, context: LoadContext) -> _Document:
    lines = list(map(normalize_whitespace, read_text(file, encoding=context.options.encoding).splitlines()))
    text = "\n".join(lines)
    box_lines = {number: line for number, line in enumerate(lines, 1) if line.startswith("Bounding box")}
    _check_object_count(text, len(box_lines), file)
    filename, size = _FILENAME.search(text), _SIZE.search(text)
    origin_x, origin_y = _parse_origin(lines, file)
    fields, shapes = _collect_fields(text), []
    for line_number, line in box_lines.items():
        if (match := _BOX.fullmatch(line)) is None:
            context.report_error(make_line_error(line, _BOX_FORM, file, line_number))
            continue
        left, top, right, bottom = map(float, match.groups()[2:])
        corners = left - origin_x, top - origin_y, right - origin_x + 1, bottom - origin_y + 1  # they are inclusive
        shapes.append(Shape(match[2], line_number, corners, is_box=True, fields=fields.get(match[1], {})))
    return _Document(key, filename[1] if filename else "", (float(size[1]), float(size[2])) if size else (0, 0), shapes)


def _parse_origin(lines: list[str], file: str) -> tuple[float, float]:
    """Return the coordinates that `lines` give to the top left pixel. The challenge's default is (1, 1)."""
    for line_number, line in enumerate(lines, 1):
        if match := _ORIGIN.search(line):
            return float(match[1]), float(match[2])
        if _ORIGIN_LABEL in line:
            raise make_line_error(line, f"# {_ORIGIN_LABEL} : (1, 1)", file, line_number)
    return 1, 1


def _check_object_count(text: str, box_count: int, file: str) -> None:
    if (match := _OBJECT_COUNT.search(text)) is None:
        message = _("This is not a PASCAL 1.00 annotation: it has no line 'Objects with ground truth'.")
        raise InputError(FindingCode.UNKNOWN_FORMAT, message, _("Correct or remove it."), file)
    if int(match[1]) != box_count:
        message = _("The declared number of objects is {declared}, but that of boxes is {count}.", match[1], box_count)
        remedy = _("Correct it, or export the file again if it was cut short.")
        raise InputError(FindingCode.BAD_RECORD, message, remedy, file)


def _collect_fields(text: str) -> dict[str, dict[str, Any]]:
    """Return the extra fields in `text`, by object number."""
    fields: dict[str, dict[str, Any]] = {}
    for name, object_number, value in _TEXT_FIELD.findall(text):
        fields.setdefault(object_number, {})[name.lower().replace(" ", "_")] = value
    for object_number, x, y in _CENTER.findall(text):
        fields.setdefault(object_number, {}).update(center_x=float(x), center_y=float(y))
    return fields
