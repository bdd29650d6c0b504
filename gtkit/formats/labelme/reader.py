"""LabelMe JSON, a file per image."""

import base64
import io
import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
lazy from PIL import PngImagePlugin

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import (
    Shape,
    build_extra_fields,
    build_from_shapes,
    build_image_catalog,
    compute_bounding_box,
)
from gtkit.formats.context import LoadContext
from gtkit.formats.drawing import approximate_ellipse, check_mask_size, encode_mask_patch
from gtkit.i18n.message import Message, _, make_noun
from gtkit.io.text import read_text
from gtkit.utils.normalization import to_alphanumeric_key

TRAITS = FormatTraits("LabelMe", "per_file", has_fixed_box_format=True, has_continuous_pixels=True)

_POINT_COUNTS = {
    "rectangle": (2, 4),
    "circle": (2,),
    "mask": (2,),
    "rotation": (4,),
    "orientedrectangle": (4,),
    "quadrilateral": (4,),
}
_TYPES_WITHOUT_AREA = ("line", "linestrip", "point", "points", "cuboid")
_DESCRIPTION_SCORE = re.compile(r'\{"score": ([^,}]+)')  # the JSON that detection by a text prompt writes


class _ShapeRecord(msgspec.Struct, gc=False):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None
    description: Any = None
    difficult: Any = None
    score: float | None = None
    confidence: Any = None
    mask: str | None = None


class _FileRecord(msgspec.Struct, gc=False, rename="camel"):
    shapes: list[Any]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None
    flags: dict[str, Any] | None = None


class _Document(NamedTuple):
    key: str
    content: _FileRecord
    shapes: list[Shape]


def read_labelme(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read `files`, which are paths by image key, reporting invalid files and shapes to `context`."""
    skipped_counts: Counter[str] = Counter()
    documents = context.map_valid(lambda key: _read_document(key, files[key], skipped_counts, context), files)
    contents = [document.content for document in documents]
    images = build_image_catalog(
        [document.key for document in documents],
        [content.image_path or "" for content in contents],
        list(map(_get_image_size, contents)),
    )
    images = replace(images, fields=build_extra_fields([content.flags or {} for content in contents]))
    source = Source(context.path, TRAITS, tuple(files.values()), make_noun("shape"))
    return build_from_shapes(
        source, images, [document.shapes for document in documents], skipped_counts, context, fills_boxes=True
    )


def _get_image_size(content: _FileRecord) -> tuple[float, float]:
    return content.image_width or 0, content.image_height or 0


def _read_document(key: str, file: str, skipped_counts: Counter[str], context: LoadContext) -> _Document:
    try:
        content = msgspec.json.decode(
            read_text(file, encoding=context.options.encoding), type=_FileRecord, strict=False
        )
    except (msgspec.DecodeError, RecursionError) as error:
        code = FindingCode.BAD_RECORD if isinstance(error, msgspec.ValidationError) else FindingCode.BAD_JSON
        message = _("This is not LabelMe JSON: {error}.", error)
        raise InputError(code, message, _("Correct it, or move the file away from the labels."), file) from None
    shapes = context.map_valid(
        lambda item: _parse_shape(*item, _get_image_size(content), file, skipped_counts), enumerate(content.shapes, 1)
    )
    content.shapes = []
    objects = list(filter(None, shapes))
    if context.role != "labels":
        for shape in objects:
            if match := _DESCRIPTION_SCORE.match(str(shape.fields.get("description", ""))):
                shape.fields.setdefault("score", match[1])
    return _Document(key, content, objects)


def _parse_shape(
    shape_number: int, record: Any, size: tuple[float, float], file: str, skipped_counts: Counter[str]
) -> Shape | None:
    def make_error(message: Message) -> InputError:
        remedy = _("A shape needs a label, and its points as [[x, y], ...].")
        return InputError(FindingCode.BAD_RECORD, message + ".", remedy, file, _("shape {number}", shape_number))

    try:
        shape_record = msgspec.convert(record, _ShapeRecord, strict=False)
    except msgspec.ValidationError as error:
        raise make_error(_("Invalid shape: {error}", error)) from None
    shape_type, name = to_alphanumeric_key(shape_record.shape_type or "polygon"), str(shape_record.label).strip()
    if shape_type not in ("polygon", *_POINT_COUNTS, *_TYPES_WITHOUT_AREA):
        raise make_error(_("The shape_type {shape_type} is unknown", format_value(shape_record.shape_type)))
    if name in ("", "__ignore__") or shape_type in _TYPES_WITHOUT_AREA:
        skipped_counts[name if name == "__ignore__" else shape_type] += 1
        return None
    if len(shape_record.points) not in _POINT_COUNTS.get(shape_type, range(1, len(shape_record.points) + 1)):
        raise make_error(_("The {kind} has {count} points", shape_type, len(shape_record.points)))
    ring = [coordinate for point in shape_record.points for coordinate in point]
    standard_fields = {
        key: getattr(shape_record, key) for key in ("group_id", "description", "difficult", "score", "confidence")
    }
    fields = {
        "shape_type": shape_record.shape_type or shape_type,
        **(shape_record.flags or {}),
        **(shape_record.attributes or {}),
    }
    shape = Shape(
        name,
        shape_number,
        compute_bounding_box(ring),
        fields=fields | {key: value for key, value in standard_fields.items() if value not in (None, "")},
    )
    shape.group, shape.is_box = (
        None if shape_record.group_id == "" else shape_record.group_id,
        shape_type in ("rectangle", "rotation", "orientedrectangle"),
    )
    if shape_type == "circle":
        radius = math.dist(*shape_record.points)
        shape.corners, ring = approximate_ellipse(*shape_record.points[0], radius, radius)
    if shape_type == "mask":
        left, top, right, bottom = np.trunc(shape.corners).tolist()  # the points are the first and the last pixel
        check_mask_size(right - left + 1, bottom - top + 1, file, _("shape {number}", shape_number))
        shape.corners = left, top, right + 1, bottom + 1
        shape.segmentation = partial(
            _decode_mask, shape_record.mask or "", left, top, size, file, _("shape {number}", shape_number)
        )
    elif shape_type != "rectangle":
        shape.segmentation = [ring]
        shape.is_rotated = shape_type in ("rotation", "orientedrectangle") and len(set(ring[0::2])) > 2
    return shape


def _decode_mask(
    png: str, left: float, top: float, size: tuple[float, float], file: str, record: Message
) -> dict[str, Any]:
    try:
        image = PngImagePlugin.PngImageFile(io.BytesIO(base64.b64decode(png)))
        check_mask_size(*image.size, file, record)
        patch = np.asarray(image.convert("L"))
    except (OSError, SyntaxError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            FindingCode.BAD_MASK, _("The mask is not a PNG image."), _("Draw it again."), file, record
        ) from None
    return encode_mask_patch(patch, int(left), int(top), size)
