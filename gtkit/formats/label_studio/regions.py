"""Convert the results of one annotation to shapes. Coordinates are percentages of the image's size."""

import cmath
import math
from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial
from typing import Annotated, Any

import msgspec
import numpy as np

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.builder import Shape, compute_bounding_box
from gtkit.formats.drawing import approximate_ellipse, check_mask_size, encode_mask_patch
from gtkit.formats.image_records import Record, convert_record, make_record_error
from gtkit.formats.label_studio.brush import decode_brush
from gtkit.formats.label_studio.tasks import Result
from gtkit.i18n.message import Message, _

type _Size = tuple[float, float]
type _Degrees = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)] | None

_GEOMETRY_KEYS = ("x", "y", "width", "height", "radiusX", "radiusY", "points", "rle")
_CHOICE_KEYS = ("choices", "taxonomy")
_VALUE_KEYS = (*_CHOICE_KEYS, "text", "number", "rating", "datetime")


class _Rectangle(msgspec.Struct, gc=False):
    x: float
    y: float
    width: float
    height: float
    rotation: _Degrees = 0


class _Ellipse(msgspec.Struct, gc=False, rename="camel"):
    x: float
    y: float
    radius_x: float
    radius_y: float
    rotation: _Degrees = 0


class _Polygon(msgspec.Struct, gc=False):
    points: Annotated[list[tuple[float, float]], msgspec.Meta(min_length=1)]


class _Brush(msgspec.Struct, gc=False):
    rle: list[int]


def group_results(results: Iterable[Result], skipped_counts: Counter[str]) -> tuple[list[list[Result]], list[Result]]:
    """Return the `results` of each region, and those of the whole image. Others are added to `skipped_counts`."""
    groups: dict[object, list[Result]] = {}
    image_results, skipped_ids = [], set()
    for index, result in enumerate(results):
        value = result.value
        if "radiusX" in value or "points" in value or "rle" in value or ("width" in value and "height" in value):
            # Each result of a region repeats its geometry. Generated predictions may reuse an id for several regions.
            key = index if result.id is None else (result.id, repr(list(map(value.get, _GEOMETRY_KEYS))))
            groups.setdefault(key, []).append(result)
        elif "x" not in value and not value.keys().isdisjoint(_VALUE_KEYS) and "start" not in value:
            image_results.append(result)
        elif value and (result.id is None or result.id not in skipped_ids):  # a relation has no value
            skipped_ids.add(result.id)
            skipped_counts[result.type or result.from_name] += 1
    regions = list(groups.values())
    regions_by_id: dict[object, list[Result]] = {region[0].id: region for region in regions if region[0].id is not None}
    for result in image_results:
        regions_by_id.get(result.id, []).append(result)
    return regions, [result for result in image_results if result.id not in regions_by_id]


def list_choices(result: Result) -> list[str]:
    """Return the options that `result` selects. For a taxonomy, those are the leaves of its paths."""
    options = result.value.get("choices", result.value.get("taxonomy"))
    return [
        str(option[-1] if isinstance(option, list) and option else option).strip()
        for option in (options if isinstance(options, list) else [options] * (options is not None))
    ]


def collect_fields(results: Iterable[Result]) -> Record:
    """Return the choice, text, number or rating of each of `results`, by the name of its control tag."""
    fields: Record = {}
    for result in results:
        if key := next(filter(result.value.__contains__, _VALUE_KEYS), None):
            value = "+".join(sorted(list_choices(result))) if key in _CHOICE_KEYS else result.value[key]
            fields[result.from_name] = "\n".join(map(str, value)) if isinstance(value, list) else value
    return fields


def parse_region(
    results: list[Result], number: int, size: _Size, label_fields: Collection[str], file: str, location: Message
) -> Shape:
    """Return the shape `number` for the `results` of a region, in pixels if `size` is known and otherwise in 0..1.

    `label_fields` are the control tags that the user chose. An error names `location` in `file`.
    """
    value, shape = results[0].value, Shape(_get_class_name(results, label_fields), number, ())
    shape.fields = collect_fields(results)
    if not all(size) and (value.get("rotation") or "rle" in value):
        message = _("A rotated region or a brush mask needs original_width and original_height.")
        raise InputError(FindingCode.BAD_RECORD, message, _("Correct or remove it."), file, location)
    width, height = size if all(size) else (1, 1)

    def scale_point(x: float, y: float) -> tuple[float, float]:
        return round(x * width / 100, 9), round(y * height / 100, 9)  # restores the pixels that were drawn

    if "rle" in value:
        _set_mask(shape, convert_record(value, _Brush, file, location), size, file, location)
    elif "points" in value:
        points = convert_record(value, _Polygon, file, location).points
        ring = [coordinate for point in points for coordinate in scale_point(*point)]
        shape.corners, shape.segmentation = compute_bounding_box(ring), [ring]
    elif "radiusX" in value:
        ellipse = convert_record(value, _Ellipse, file, location)
        center, radii = scale_point(ellipse.x, ellipse.y), scale_point(ellipse.radius_x, ellipse.radius_y)
        shape.corners, ring = approximate_ellipse(*center, *radii, ellipse.rotation or 0)
        shape.segmentation = [ring]
    else:
        box = convert_record(value, _Rectangle, file, location)
        _set_rectangle(shape, scale_point(box.x, box.y), scale_point(box.width, box.height), box.rotation or 0)
    return shape


def _get_class_name(results: list[Result], label_fields: Collection[str]) -> str:
    """Return the labels of a region joined with `+`, or else its choices. A region is one object in either case."""
    results = [result for result in results if result.from_name in label_fields] or results
    values = [value for result in results for key, value in result.value.items() if key.endswith("labels")]
    labels = [str(label).strip() for value in values for label in (value if isinstance(value, list) else [value or ""])]
    return "+".join(sorted(set(labels or (choice for result in results for choice in list_choices(result))) - {""}))


def _set_rectangle(shape: Shape, origin: _Size, extent: _Size, degrees: float) -> None:
    """Set the geometry of `shape` to a rectangle that is rotated clockwise by `degrees` about its corner `origin`."""
    (x, y), (width, height) = origin, extent
    if not degrees % 360:
        shape.corners = compute_bounding_box([x, y, x + width, y + height])
        return
    rotation = cmath.rect(1, math.radians(degrees))
    points = (complex(x, y) + offset * rotation for offset in (0, width, complex(width, height), height * 1j))
    ring = [round(coordinate, 9) for point in points for coordinate in (point.real, point.imag)]
    shape.corners, shape.segmentation, shape.is_rotated = compute_bounding_box(ring), [ring], bool(degrees % 90)


def _set_mask(shape: Shape, brush: _Brush, size: _Size, file: str, location: Message) -> None:
    check_mask_size(*size, file, location)
    try:
        mask = decode_brush(bytes(brush.rle), *map(int, size))
    except ValueError as error:
        raise make_record_error(error, file, location) from None
    columns, rows = (np.flatnonzero(mask.any(axis=axis)).tolist() or [0, -1] for axis in (0, 1))
    left, top, right, bottom = shape.corners = columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
    encoded_mask: dict[str, Any] = encode_mask_patch(mask[top:bottom, left:right], left, top, size)
    shape.segmentation = partial(dict, encoded_mask)
