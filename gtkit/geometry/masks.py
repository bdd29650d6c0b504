"""The mask geometry: overlap in pixels, with polygons rasterized exactly as pycocotools does."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from pycocotools import mask as coco_mask

from gtkit.core import rle
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.segmentation import Rings, Segmentations
from gtkit.geometry.pairs import Pairs
from gtkit.geometry.regions import find_overlapping_regions, get_region_areas, get_shapes, prepare_regions
from gtkit.geometry.wording import GeometryWording
from gtkit.i18n.message import Message, _, make_noun
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, argsort_by_keys, mark_group_starts, sort_unique

_SHAPE_DTYPE = np.dtype([("box", float, 4), ("area", float), ("size", np.int64, 2), ("counts", object)])
# Rasterizing a ring takes memory in proportion to its perimeter.
_MAX_EXTENT_RATIO = 10  # the largest coordinate, as a multiple of the image's longer side
_MAX_PERIMETER = 2_000_000


def _build_shapes(annotations: AnnotationSet, segmentations: Segmentations, box_rows: IntArray) -> AnnotationSet:
    """Return `annotations` with an RLE mask per row. `box_rows` are the rows that have only a box."""
    masks, shapes = segmentations.masks, np.zeros(len(annotations), _SHAPE_DTYPE)
    shapes["size"] = sizes = _resolve_image_sizes(annotations, segmentations)
    shapes["box"], shapes["area"] = np.nan_to_num(segmentations.boxes), np.nan_to_num(segmentations.mask_area)
    shapes["counts"] = ""
    shapes["counts"][masks.rows] = np.array(masks.texts, object)
    _check_ring_extents(annotations, segmentations.rings, sizes)
    for rings in (segmentations.rings, _boxes_to_rings(annotations.xywh, box_rows, sizes)):
        rows, rle_strings = _rasterize_rings(rings, sizes)
        _is_valid, shapes["area"][rows], shapes["box"][rows] = rle.measure_masks(rle_strings, sizes[rows])
        shapes["counts"][rows] = np.array(rle_strings, object)
    return replace(annotations, shapes=shapes)


def _intersect_shapes(truth: AnnotationSet, predictions: AnnotationSet, pairs: Pairs) -> FloatArray:
    """Return the intersection area, in pixels, of each of `pairs`."""
    truth_shapes, prediction_shapes = get_shapes(truth), get_shapes(predictions)
    order = argsort_by_keys(pairs.truth)
    rows, truth_rows = pairs.prediction[order], pairs.truth[order]
    sizes, truth_sizes = prediction_shapes["size"][rows], truth_shapes["size"][truth_rows]
    _check_sizes(predictions, rows, sizes, truth_sizes, _("the mask that it overlaps"))
    prediction_counts = prediction_shapes["counts"][rows].tolist()
    truth_counts = truth_shapes["counts"][truth_rows].tolist()
    covered_fraction = np.empty(len(pairs))
    for start, stop in pairwise([*np.flatnonzero(mark_group_starts(truth_rows)).tolist(), len(pairs)]):
        size = sizes[start].tolist()
        masks = [{"size": size, "counts": counts} for counts in (truth_counts[start], *prediction_counts[start:stop])]
        # With iscrowd=1, pycocotools divides the intersection by the prediction's area.
        covered_fraction[order[start:stop]] = coco_mask.iou(masks[1:], masks[:1], [1])[:, 0]
    intersection: FloatArray = np.rint(covered_fraction * prediction_shapes["area"][pairs.prediction])
    return intersection


def _resolve_image_sizes(annotations: AnnotationSet, segmentations: Segmentations) -> IntArray:
    """Return the image height and width of each row: from the image catalog, or else from the image's masks."""
    masks, images = segmentations.masks, annotations.images
    sizes = np.zeros((len(images), 2)) if images.sizes is None else np.rint(images.sizes[:, ::-1])
    is_unsized = sizes[annotations.image[masks.rows]].min(axis=1) <= 0
    sizes[annotations.image[masks.rows[is_unsized]]] = masks.sizes[is_unsized]
    for image in sort_unique(annotations.image).tolist():
        height, width = sizes[image].tolist()
        if not rle.is_valid_mask_size(height, width):
            message = _(
                "The image is {width:,.0f} by {height:,.0f} pixels. {limit}.", width, height, rle.MASK_SIZE_RULE
            )
            remedy = _("Correct its size, or use --geometry polygon, which needs none.")
            if not (height and width):
                message = _("A mask needs the size of its image, which is unknown.")
                remedy = _("Give --images DIR or --image-size WxH, or use --geometry polygon, which needs none.")
            location = annotations.locate_row(int(np.argmax(annotations.image == image)))
            raise InputError(FindingCode.BAD_IMAGE_SIZE, message, remedy, annotations.source.path, location)
    row_sizes = sizes[annotations.image].astype(np.int64)
    _check_sizes(annotations, masks.rows, masks.sizes, row_sizes[masks.rows], _("its image"))
    return row_sizes


def _check_sizes(
    annotations: AnnotationSet, rows: IntArray, sizes: IntArray, expected: IntArray, other: Message
) -> None:
    """Raise `InputError` if `sizes` differ from `expected`, which are the sizes of what `other` describes."""
    if len(mismatches := np.flatnonzero((sizes != expected).any(axis=1))):
        size, expected_size = (
            _("{width} by {height}", width, height) for height, width in (sizes[mismatches[0]], expected[mismatches[0]])
        )
        message = _("The mask is {size} pixels, but {other} is {expected_size}.", size, other, expected_size)
        remedy = _("Scale the masks to the image. A mask's 'size' is the height, then the width.")
        raise InputError(
            FindingCode.MASK_SIZE, message, remedy, annotations.source.path, annotations.locate_row(rows[mismatches[0]])
        )


def _check_ring_extents(annotations: AnnotationSet, rings: Rings, sizes: IntArray) -> None:
    """Raise `InputError` if a ring is too large to rasterize."""
    steps = np.abs(np.diff(rings.points, axis=0, prepend=rings.points[:1]))
    steps[rings.starts] = 0
    perimeter = np.add.reduceat(np.maximum(steps[:, 0], steps[:, 1]), rings.starts)
    extent = np.maximum.reduceat(np.abs(rings.points), rings.starts).max(axis=1)
    is_too_large: BoolArray = (extent > _MAX_EXTENT_RATIO * sizes[rings.rows].max(axis=1)) | (
        perimeter > _MAX_PERIMETER
    )
    if is_too_large.any():
        message = _(
            "The polygon extends to more than {times} times the size of its image, "
            "or is more than {limit:,} pixels long.",
            _MAX_EXTENT_RATIO,
            _MAX_PERIMETER,
        )
        location = annotations.locate_row(rings.rows[is_too_large.argmax()])
        raise InputError(
            FindingCode.BAD_OUTLINE,
            message,
            _("Correct it, or use --geometry polygon."),
            annotations.source.path,
            location,
        )


def _boxes_to_rings(xywh: FloatArray, rows: IntArray, sizes: IntArray) -> Rings:
    top_left, bottom_right = xywh[rows, :2], xywh[rows, :2] + np.maximum(xywh[rows, 2:], 0)
    corners = np.hstack([np.clip(corner, 0, sizes[rows, ::-1]) for corner in (top_left, bottom_right)])
    return Rings(rows, np.full(len(rows), 4), corners[:, [0, 1, 0, 3, 2, 3, 2, 1]].reshape(-1, 2))


def _rasterize_rings(rings: Rings, sizes: IntArray) -> tuple[IntArray, list[str]]:
    """Return the rows that have rings, and the RLE counts of the union of each row's rings."""
    first = np.flatnonzero(mark_group_starts(rings.rows))
    coordinates, bounds = rings.points.ravel(), np.append(2 * rings.starts, [rings.points.size]).tolist()
    ring_coordinates = [coordinates[start:stop] for start, stop in pairwise(bounds)]
    rle_strings = []
    for (start, stop), size in zip(
        pairwise([*first.tolist(), len(ring_coordinates)]), sizes[rings.rows[first]].tolist(), strict=True
    ):
        parts = coco_mask.frPyObjects(ring_coordinates[start:stop], *size)
        rle_strings.append((parts[0] if len(parts) == 1 else coco_mask.merge(parts))["counts"].decode())
    return rings.rows[first], rle_strings


# The `GeometryBackend` interface. A box is a poor approximation of a mask, so a row that has only a box gets a warning.
prepare_shapes = partial(prepare_regions, build_shapes=_build_shapes, allows_boxes=False)
find_pairs = partial(find_overlapping_regions, _intersect_shapes)
WORDING = GeometryWording(
    make_noun("mask"),
    make_noun("mask"),
    _("masks"),
    _(
        "The pixels that two masks share, divided by the pixels that they cover together. A prediction's size is "
        "its mask's area."
    ),
)
compute_areas = get_region_areas
