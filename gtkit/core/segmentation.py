"""Parse and validate segmentations: polygon rings [x, y, x, y, ...] or run-length encoded masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from typing import Any

import msgspec
import numpy as np
lazy from pycocotools.mask import frPyObjects

from gtkit.core import rle
from gtkit.core.diagnostics import format_value
from gtkit.core.limits import MAX_COORDINATE
from gtkit.i18n.message import Message, _
from gtkit.utils.arrays import FloatArray, IntArray, concatenate_ranges, indices_to_mask, mark_group_starts, sort_unique

SEGMENTATION_REMEDY = _(
    "A segmentation is a list of rings [x, y, x, y, ...], or a mask with 'size' and 'counts'. Export it again."
)


@dataclass(frozen=True)
class Rings:
    rows: IntArray
    """The annotation that each ring belongs to, in ascending order."""
    sizes: IntArray
    """The number of points of each ring."""
    points: FloatArray

    @property
    def starts(self) -> IntArray:
        starts: IntArray = np.cumsum(self.sizes) - self.sizes
        return starts

    def take(self, rings: IntArray) -> Rings:
        """Return the rings at the indices `rings`."""
        return Rings(
            self.rows[rings], self.sizes[rings], self.points[concatenate_ranges(self.starts[rings], self.sizes[rings])]
        )


@dataclass(frozen=True)
class Masks:
    rows: IntArray
    sizes: IntArray
    """(masks, 2): height and width."""
    texts: Sequence[str]


@dataclass(frozen=True)
class Segmentations:
    rings: Rings
    """The rings with at least three points."""
    masks: Masks
    boxes: FloatArray
    """Per annotation, left, top, width and height. NaN where the segmentation is missing or invalid."""
    mask_area: FloatArray
    """Per annotation, NaN unless it has a mask."""
    errors: dict[int, Message]


class _Mask(msgspec.Struct, gc=False):
    size: tuple[int, int]
    counts: str | list[int]


class CachedSegmentations(list[Any]):
    """The values of `SEGMENTATION_FIELD`, which `parse_segmentations` parses only once."""

    @cached_property
    def segmentations(self) -> Segmentations:
        return parse_segmentations(list(self))


def parse_segmentations(values: Sequence[Any]) -> Segmentations:
    """Parse the `values` of a set's `SEGMENTATION_FIELD`. Invalid ones are reported in the result's `errors`."""
    if isinstance(values, CachedSegmentations):
        return values.segmentations
    rings: dict[int, list[list[float]]] = {}
    masks: dict[int, _Mask] = {}
    errors: dict[int, Message] = {}
    for row, value in enumerate(values):
        try:
            if isinstance(value, dict):
                masks[row] = _parse_mask(value)
            elif value:
                rings[row] = _parse_rings(value)
        except ValueError as error:
            errors[row] = _("The segmentation holds {value}. {cause}.", format_value(value), _describe_error(error))
    boxes, area = np.full((len(values), 4), np.nan), np.full(len(values), np.nan)
    segmentations = Segmentations(
        _measure_rings(rings, boxes, errors), _measure_masks(masks, boxes, area, errors), boxes, area, errors
    )
    boxes[list(errors)] = area[list(errors)] = np.nan
    return segmentations


def _describe_error(error: ValueError) -> str:
    """Return the `Message` of `error`, or else msgspec's text without its location."""
    return error.args[0] if isinstance(error.args[0], Message) else str(error).partition(" - at ")[0]


def _parse_rings(value: Any) -> list[list[float]]:
    """Parse a list of rings. A single ring may also be given as a flat list of numbers or a list of points."""
    if isinstance(value, list) and not isinstance(value[0], list | tuple):
        value = [value]
    rings = msgspec.convert(value, list[list[float]], strict=False)
    if any(len(ring) % 2 for ring in rings):
        raise ValueError(_("A ring has an odd count of numbers"))
    return [list(chain.from_iterable(rings))] if all(len(ring) == 2 for ring in rings) else rings


def _parse_mask(value: dict[str, Any]) -> _Mask:
    mask = msgspec.convert(value, _Mask, strict=False)
    height, width = mask.size
    if not rle.is_valid_mask_size(height, width):
        raise ValueError(_("It is {width:,} by {height:,} pixels. {limit}", width, height, rle.MASK_SIZE_RULE))
    if isinstance(mask.counts, list):
        if sum(mask.counts) != height * width or min(mask.counts) < 0:
            raise ValueError(_("Its runs do not add up to {width:,} by {height:,} pixels", width, height))
        mask.counts = frPyObjects({"size": mask.size, "counts": mask.counts}, height, width)["counts"].decode()
    return mask


def _measure_rings(by_row: dict[int, list[list[float]]], boxes: FloatArray, errors: dict[int, Message]) -> Rings:
    all_rings = list(chain.from_iterable(by_row.values()))
    rows = np.repeat(np.array(list(by_row), np.intp), list(map(len, by_row.values())))
    sizes = np.fromiter(map(len, all_rings), np.intp, len(all_rings)) // 2
    rings = Rings(rows, sizes, np.fromiter(chain.from_iterable(all_rings), float, 2 * sizes.sum()).reshape(-1, 2))
    point_rows = np.repeat(rows, sizes)
    invalid_rows = sort_unique(point_rows[np.flatnonzero(~(np.abs(rings.points) < MAX_COORDINATE)) // 2])
    errors |= dict.fromkeys(
        invalid_rows.tolist(),
        _("A point of the segmentation is NaN, infinite, or {limit:,.0f} or more in absolute value.", MAX_COORDINATE),
    )
    boxes[rows] = 0
    if not (is_usable := (sizes >= 3) & ~indices_to_mask(invalid_rows, len(boxes))[rows]).all():
        rings = rings.take(np.flatnonzero(is_usable))
    is_first_ring = mark_group_starts(rings.rows)
    low, high = (extremum.reduceat(rings.points, rings.starts[is_first_ring]) for extremum in (np.minimum, np.maximum))
    boxes[rings.rows[is_first_ring]] = np.hstack([low, high - low])
    return rings


def _measure_masks(by_row: dict[int, _Mask], boxes: FloatArray, area: FloatArray, errors: dict[int, Message]) -> Masks:
    rows, texts = np.array(list(by_row), np.intp), [str(mask.counts) for mask in by_row.values()]
    sizes = np.fromiter(chain.from_iterable([mask.size for mask in by_row.values()]), np.int64).reshape(-1, 2)
    is_valid, area[rows], boxes[rows] = rle.measure_masks(texts, sizes)
    for index in np.flatnonzero(~is_valid).tolist():
        size = _("{width:,} by {height:,} pixels", sizes[index, 1], sizes[index, 0])
        errors[int(rows[index])] = _(
            "The mask's counts, {text}, are damaged or do not add up to {size}.", format_value(texts[index]), size
        )
    return Masks(rows[is_valid], sizes[is_valid], list(compress(texts, is_valid)))


def rotate_box(xywh: Sequence[float], degrees: float) -> list[float]:
    """Return the corners of the box `xywh`, rotated clockwise by `degrees` about its center, with y pointing down."""
    left, top, width, height = map(float, xywh)
    center = complex(left + width / 2, top + height / 2)
    rotation = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    corners = [center + complex(x * width, y * height) / 2 * rotation for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    return [round(coordinate, 9) for corner in corners for coordinate in (corner.real, corner.imag)]
