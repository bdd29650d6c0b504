"""The XML that dlib's imglab writes: one file, with an <image> per image and a <box> per object."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, cast

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, ImageCatalog
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import build_annotation_set, build_extra_fields
from gtkit.formats.context import LoadContext
from gtkit.i18n.message import _, make_noun
from gtkit.io.xml import Element, make_xml_parser, parse_image_size, parse_xml, parse_xml_number
from gtkit.utils.normalization import parse_bool, parse_scalar

_CLASS_NAME, _REGION_NAME = "object", "ignore"
TRAITS = FormatTraits(
    "dlib",
    has_fixed_box_format=True,
    has_continuous_pixels=True,
    has_difficult_flag=True,
    placeholder_class=_CLASS_NAME,
    ignore_region_class=_REGION_NAME,
)

_BOX_ATTRIBUTES = ("left", "top", "width", "height")
_SCORE_ATTRIBUTE = "detection_score"


class _Box(NamedTuple):
    image_index: int
    line_number: int
    label: str
    xywh: list[float]
    score: float | None
    is_ignored: bool
    fields: dict[str, Any]


def read_dlib(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read the one XML file in `files`, reporting invalid images and boxes to `context`."""
    (file,) = files.values()
    root = parse_xml(file, make_xml_parser(), context.options.encoding)
    if root.tag != "dataset" or root.find("images") is None:
        message = _("This XML is not dlib's: it has no <images> in a <dataset>.")
        raise InputError(FindingCode.UNKNOWN_FORMAT, message, _("Check the format, or give the path of a file."), file)
    index_by_image: dict[str, int] = {}
    sizes, boxes = {}, list[_Box]()

    def read_image(image: Element) -> None:
        if not (name := _repair_text(image.get("file", ""))):
            message, remedy = _("{what} is missing.", "file"), _("Correct or remove it.")
            raise InputError(FindingCode.BAD_RECORD, message, remedy, file, _("line {number}", image.sourceline))
        index = index_by_image.setdefault(name, len(index_by_image))
        sizes[index] = parse_image_size(image.get("width"), image.get("height"))
        boxes.extend(context.map_valid(lambda box: _parse_box(box, index, file), image.iterfind("box")))

    context.map_valid(read_image, root.iterfind("images/image"))
    has_labels, has_scores = any(box.label for box in boxes), any(box.score is not None for box in boxes)
    return build_annotation_set(
        Source(context.path, TRAITS, (file,), make_noun("line")),
        ImageCatalog(list(index_by_image), is_explicit=True, sizes=np.array([*sizes.values()], float).reshape(-1, 2)),
        np.array([box.image_index for box in boxes], np.int32),
        [box.label or (_REGION_NAME if box.is_ignored and has_labels else _CLASS_NAME) for box in boxes],
        np.array([box.line_number for box in boxes], np.int32),
        np.array([box.xywh for box in boxes], float).reshape(-1, 4),
        box_format="xywh",
        ignored=np.array([box.is_ignored for box in boxes], bool),
        score=np.array([box.score or 0 for box in boxes], float) if has_scores else None,  # dlib omits a score of 0
        fields=build_extra_fields([box.fields for box in boxes]),
    )


def _parse_box(box: Element, image_index: int, file: str) -> _Box:
    xywh = [parse_xml_number(box.get(name), name, box, file) for name in _BOX_ATTRIBUTES]
    score_text = box.get(_SCORE_ATTRIBUTE)
    score = None if score_text is None else parse_xml_number(score_text, _SCORE_ATTRIBUTE, box, file)
    field_names = [name for name in map(str, box.attrib) if name not in (*_BOX_ATTRIBUTES, _SCORE_ATTRIBUTE)]
    fields: dict[str, Any] = {name: parse_scalar(box.get(name)) for name in field_names}
    if parts := box.findall("part"):
        fields["parts"] = {part.get("name"): [parse_scalar(part.get(axis)) for axis in "xy"] for part in parts}
    is_ignored = any(parse_bool(box.get(name, "")) for name in ("ignore", "difficult"))
    label = _repair_text(box.findtext("label", "").strip())
    return _Box(image_index, cast("int", box.sourceline), label, xywh, score, is_ignored, fields)


def _repair_text(text: str) -> str:
    """Decode `text` again as UTF-8 if it is valid as such: dlib declares ISO-8859-1 whatever bytes it writes."""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text
