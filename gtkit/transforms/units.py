"""Convert between box units: pixels, normalized coordinates, and pixels of a resized image."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.extra_fields import SEGMENTATION_FIELD, ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.options.input import Resize, parse_resize
from gtkit.utils.arrays import FloatArray

_MAX_NORMALIZED_COORDINATE = 1.5  # boxes may reach past the edge of their image
_SAMPLE_SIZE = 5_000


def is_normalized(boxes: FloatArray | None, *, may_be_integers: bool = False) -> bool:
    """Return whether most rows of `boxes` have normalized coordinates. All-zero rows mean no box, and are ignored.

    Boxes of only 0 and 1 count as pixels, unless `may_be_integers`.
    """
    sample = np.zeros((0, 4)) if boxes is None else np.nan_to_num(boxes[:: len(boxes) // _SAMPLE_SIZE or 1])
    largest = np.abs(sample).max(axis=1, initial=0)
    is_small = largest[largest > 0] <= _MAX_NORMALIZED_COORDINATE
    return bool(2 * is_small.sum() >= len(is_small) and (may_be_integers or (sample % 1).any()))


def compute_resize_transform(resize: Resize, image_sizes: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the factors and offsets of `resize` for `image_sizes`: `resized = original * factors + offsets`.

    All three arrays have the shape (images, 2).
    """
    parameters = np.array([resize.x, resize.y])
    divisors = {
        "stretch": image_sizes,
        "letterbox": image_sizes.max(axis=1, keepdims=True),
        "longest": image_sizes.max(axis=1, keepdims=True),
        "shortest": image_sizes.min(axis=1, keepdims=True),
        "scale": np.ones_like(image_sizes),
    }[resize.method]
    factors = parameters / np.where(divisors > 0, divisors, 1)
    return factors, (parameters - image_sizes * factors) / 2 * (resize.method == "letterbox")


def parse_deferred_resize(units: str | None) -> Resize | None:
    """Return the resize that `units` names, if it needs the image sizes. A stretch only needs normalizing."""
    resize = parse_resize(units or "")
    return resize if resize and resize.method != "stretch" else None


def undo_resize(annotation_set: AnnotationSet, resize: Resize) -> AnnotationSet:
    """Map the boxes of `annotation_set` from images transformed by `resize` back to the original image sizes."""
    images = annotation_set.images
    if resize.method != "scale" and len(rows := np.flatnonzero(images.is_unsized[annotation_set.image])):
        name = format_value(images.display_names[annotation_set.image[rows[0]]])
        message = _("The units {units} need the original size of image {name}.", str(resize), name)
        raise InputError(
            FindingCode.SIZE_NEEDED, message, _("Give --images DIR or --image-size WxH."), annotation_set.source.path
        )
    factors, offsets = compute_resize_transform(
        resize, np.zeros((len(images), 2)) if images.sizes is None else images.sizes
    )
    if annotation_set.boxes is not None:
        annotation_set = replace(
            annotation_set, boxes=annotation_set.xywh, box_format="xywh", pixel_convention="continuous"
        )
    return transform_coordinates(annotation_set, 1 / factors, -offsets / factors)


def transform_coordinates(
    annotation_set: AnnotationSet, factors: FloatArray, offsets: FloatArray | None = None
) -> AnnotationSet:
    """Apply `point * factors + offsets` to the boxes, polygons and keypoints of `annotation_set`.

    Both arrays have the shape (images, 2). `offsets` requires the box format "xywh".
    """
    if annotation_set.boxes is None:
        return annotation_set
    factors = factors[annotation_set.image]
    offsets = np.zeros_like(factors) if offsets is None else offsets[annotation_set.image]
    boxes = annotation_set.boxes * np.tile(factors[:, ::-1] if annotation_set.box_format == "yxyx" else factors, 2)
    boxes[:, :2] += offsets
    if annotation_set.keypoints is not None:
        annotation_set = replace(annotation_set, keypoints=annotation_set.keypoints.transform(factors, offsets))
    fields = annotation_set.fields
    if fields.read:
        fields = ExtraFields(partial(_read_transformed_field, fields, factors, offsets), read_all=fields.get_all)
    # Rounding removes the error of the product, so that 0.1 of 300 is 30 and an IoU of exactly 0.5 passes.
    return replace(annotation_set, boxes=boxes.round(9), fields=fields, area=None)


def _read_transformed_field(
    fields: ExtraFields, factors: FloatArray, offsets: FloatArray, name: str
) -> Sequence[Any] | None:
    values = fields.get(name)
    if name != SEGMENTATION_FIELD or values is None:
        return values
    return [
        [(np.resize(factor, len(ring)) * ring + np.resize(offset, len(ring))).round(9).tolist() for ring in rings]
        if isinstance(rings, list)
        else rings
        for rings, factor, offset in zip(values, factors, offsets, strict=True)
    ]
