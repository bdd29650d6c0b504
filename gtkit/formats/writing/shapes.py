"""The geometry that a writer outputs: boxes in pixels, polygons and mask patches."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy from pycocotools import mask as coco_mask

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.finding_codes import FindingCode
from gtkit.core.segmentation import Segmentations, parse_segmentations
from gtkit.formats.writing.losses import Loss, count_segmentations, make_losses
from gtkit.i18n.message import _, format_count
from gtkit.utils.arrays import Array, BoolArray, FloatArray, indices_to_mask

BOX_TOLERANCE = 1
"""The pixels by which the bounds of a segmentation may differ from the box that they replace, as in `diff`."""
ROUNDING_TOLERANCE = 0.02


class MaskPatch(NamedTuple):
    left: int
    top: int
    pixels: Array
    """The part of the mask within its bounding box, as (height, width)."""


def get_image_sizes(labels: AnnotationSet) -> FloatArray:
    """Return the (width, height) of each image of `labels`, 0 where unknown."""
    return np.zeros((len(labels.images), 2)) if labels.images.sizes is None else labels.images.sizes


def check_image_sizes(labels: AnnotationSet) -> None:
    """Raise `InputError` if an image of `labels` has objects and no size, so that their units cannot be converted."""
    is_unsized = labels.images.is_unsized & indices_to_mask(labels.image, len(labels.images))
    if names := [labels.images.display_names[index] for index in np.flatnonzero(is_unsized).tolist()]:
        message = _(
            "The output format needs image sizes, and none is known for {images}: {examples}.",
            format_count(len(names), "image"),
            format_examples(names),
        )
        raise InputError(
            FindingCode.NO_IMAGE_SIZE, message, _("Give --images DIR or --image-size WxH."), labels.source.path
        )


def get_pixel_boxes(labels: AnnotationSet) -> FloatArray:
    """Return the xywh boxes of `labels`. Raise `InputError` if they are still normalized."""
    if labels.is_normalized:
        check_image_sizes(labels)
    return labels.xywh


def to_corners(xywh: FloatArray) -> FloatArray:
    """Convert the boxes `xywh` to left, top, right and bottom."""
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def read_segmentations(labels: AnnotationSet) -> Segmentations:
    """Parse the segmentations of `labels`."""
    return parse_segmentations(labels.fields.get(SEGMENTATION_FIELD) or [None] * len(labels))


def group_rings(segmentations: Segmentations) -> dict[int, list[FloatArray]]:
    """Return the rings of `segmentations` by row, each as (points, 2)."""
    rings, rings_by_row = segmentations.rings, dict[int, list[FloatArray]]()
    for row, start, size in zip(rings.rows.tolist(), rings.starts.tolist(), rings.sizes.tolist(), strict=True):
        rings_by_row.setdefault(row, []).append(rings.points[start : start + size])
    return rings_by_row


def group_rows_by_image(labels: AnnotationSet) -> list[list[int]]:
    """Return the rows of each image of `labels`."""
    rows_by_image: list[list[int]] = [[] for _image in range(len(labels.images))]
    for row, image in enumerate(labels.image.tolist()):
        rows_by_image[image].append(row)
    return rows_by_image


class ShapeLayout:
    """The shapes of each object of `labels`, for a format in which an object's box is the bounds of its shapes.

    A segmentation that would move the box is not written. If `can_group_box`, a box may be one of an object's shapes,
    so it may be larger than the segmentation.
    """

    def __init__(self, labels: AnnotationSet, *, can_group_box: bool) -> None:
        self._labels, self._segmentations = labels, read_segmentations(labels)
        self.corners, masks = to_corners(get_pixel_boxes(labels)), self._segmentations.masks
        has_shape = indices_to_mask(self._segmentations.rings.rows, len(labels))
        has_image_size = (masks.sizes[:, ::-1] == get_image_sizes(labels)[labels.image[masks.rows]]).all(axis=1)
        has_shape[masks.rows] = has_image_size & (self._segmentations.mask_area[masks.rows] > 0)
        # Positive where the segmentation is outside the box.
        self._offsets = (to_corners(self._segmentations.boxes) - self.corners).round(9) * (-1, -1, 1, 1)
        is_tight = has_shape & (np.abs(self._offsets) <= BOX_TOLERANCE).all(axis=1)
        is_inside = has_shape & (self._offsets <= BOX_TOLERANCE).all(axis=1)
        self.has_segmentation: BoolArray = is_inside if can_group_box else is_tight
        self.has_box: BoolArray = ~is_tight
        self._mask_indices = {row: index for index, row in enumerate(masks.rows.tolist())}

    @cached_property
    def _rings_by_row(self) -> dict[int, list[FloatArray]]:
        return group_rings(self._segmentations)

    def get_rings(self, row: int) -> list[FloatArray]:
        """Return the polygons to write for `row`."""
        return self._rings_by_row.get(row, []) if self.has_segmentation[row] else []

    def decode_mask(self, row: int) -> MaskPatch | None:
        """Return the mask to write for `row`, if any."""
        if not self.has_segmentation[row] or (index := self._mask_indices.get(row)) is None:
            return None
        masks, (left, top, width, height) = self._segmentations.masks, map(int, self._segmentations.boxes[row])
        pixels = coco_mask.decode({"size": masks.sizes[index].tolist(), "counts": masks.texts[index]})
        return MaskPatch(left, top, pixels[top : top + height, left : left + width])

    def assign_groups(self, stored_groups: Sequence[Any] | None) -> list[int | None]:
        """Return each row's group id, which joins its shapes. `stored_groups` are kept unless they join objects."""
        labels = self._labels
        groups = [group if type(group) is int else None for group in stored_groups or [None] * len(labels)]
        keys = list(zip(labels.image.tolist(), labels.label.tolist(), groups, strict=True))
        key_counts, next_group = Counter(keys), max(filter(None, groups), default=0) + 1
        for row in np.flatnonzero(self.has_segmentation).tolist():
            has_parts = self.has_box[row] or len(self.get_rings(row)) > 1
            if key_counts[keys[row]] > 1 if groups[row] else has_parts:
                groups[row], next_group = next_group, next_group + 1
            elif groups[row] == 0:  # CVAT's value for no group
                groups[row] = None
        return groups

    def list_losses(self) -> list[Loss]:
        """Return the segmentations that are not written, and the boxes that change within `BOX_TOLERANCE`."""
        offsets = np.where(self.has_box[:, None], self._offsets, np.abs(self._offsets))
        return make_losses(
            segmentation=count_segmentations(self._labels) - self.has_segmentation.sum(),
            box=(self.has_segmentation & (offsets > ROUNDING_TOLERANCE).any(axis=1)).sum(),
        )
