"""Convert the ellipses and masks of annotation tools to polygons and run-length masks."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy from pycocotools import mask as coco_mask

from gtkit.core import rle
from gtkit.core.limits import MAX_MASK_PIXELS, check_limit
from gtkit.i18n.message import Message, _
from gtkit.utils.arrays import Array

_ELLIPSE_POINTS = 72


def approximate_ellipse(
    x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0
) -> tuple[list[float], list[float]]:
    """Return the box and polygon of the ellipse at `x`, `y` with `radius_x`, `radius_y`, rotated by `degrees`."""
    rotation = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    angles = (2 * math.pi * step / _ELLIPSE_POINTS for step in range(_ELLIPSE_POINTS))
    points = [
        complex(x, y) + complex(radius_x * math.cos(angle), radius_y * math.sin(angle)) * rotation for angle in angles
    ]
    half_width, half_height = (
        math.hypot(radius_x * rotation.real, radius_y * rotation.imag),
        math.hypot(radius_x * rotation.imag, radius_y * rotation.real),
    )
    return [x - half_width, y - half_height, x + half_width, y + half_height], [
        coordinate for point in points for coordinate in (point.real, point.imag)
    ]


def check_mask_size(width: float, height: float, file: object, record: Message) -> None:
    """Raise `InputError` about `record` of `file` if a mask of `width` by `height` exceeds the pixel limit."""
    check_limit(width * height, MAX_MASK_PIXELS, _("The mask has {count} pixels"), _("Correct its size."), file, record)


def encode_mask_patch(patch: Array, left: int, top: int, size: tuple[float, float]) -> dict[str, Any]:
    """Encode the mask `patch`, at `left` and `top` of an image of `size`, as COCO's column-major run lengths."""
    width, height = map(int, size)
    patch = patch[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
    columns, rows = np.nonzero(np.diff(np.pad(patch.T != 0, ((0, 0), (1, 1))), axis=1))
    offsets, offset_counts = np.unique((columns + max(left, 0)) * height + rows + max(top, 0), return_counts=True)
    transitions = offsets[offset_counts == 1]  # a run that ends one column and starts the next does not change there
    return {"size": [height, width], "counts": np.diff(transitions, prepend=0, append=width * height).tolist()}


def merge_masks(mask_readers: Sequence[Callable[[], dict[str, Any]]], rings: list[list[float]]) -> dict[str, Any]:
    """Return the union of the masks from `mask_readers` and of the polygons `rings`, as one run-length mask."""
    masks = [read_mask() for read_mask in mask_readers]
    height, width = masks[0]["size"]
    if not (height > 0 and width > 0 and rle.is_valid_mask_size(height, width)):
        return masks[0]  # its size is reported when it is parsed
    parts = coco_mask.frPyObjects(masks, height, width)
    limit = 2 * max(height, width)  # rasterization takes time in proportion to the perimeter
    if polygons := [np.clip(ring, -limit, limit).tolist() for ring in rings if len(ring) >= 6]:
        parts += coco_mask.frPyObjects(polygons, height, width)
    return {"size": [height, width], "counts": coco_mask.merge(parts)["counts"].decode()}
