"""The keypoints geometry: object keypoint similarity (OKS), as COCO defines it.

Between two sets of which neither is the ground truth, OKS is symmetric: it covers the keypoints that both objects
have, at the mean of their areas.
"""

from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.keypoints import Keypoints
from gtkit.geometry.boxes import find_overlapping_boxes
from gtkit.geometry.keypoint_wording import KEYPOINT_WORDING
from gtkit.geometry.pairs import Pairs, clamp_iou_threshold
from gtkit.geometry.regions import get_shapes
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, map_in_threads

WORDING = KEYPOINT_WORDING
AREA_PER_BOX_AREA = 0.53
"""Estimates an object's area from its box, as Ultralytics and MMPose do."""

# "box" bounds the positions that OKS reads. "checksum" orders rows that have the same box.
_SHAPE_DTYPE = np.dtype([("box", float, 4), ("area", float), ("checksum", float)])
_BATCH_POINT_COUNT = 1 << 15  # sized to fit the CPU cache
_MAX_EXPONENT = 200  # the term is 0 at any precision, and `exp` is slow where it underflows
_ANY_INTERSECTION = 1e-40  # below the IoU of any two search boxes that intersect


def get_keypoints(annotations: AnnotationSet) -> Keypoints:
    """Return the keypoints of the aligned set `annotations`."""
    assert annotations.keypoints is not None
    return annotations.keypoints


def compute_scale_areas(labels: AnnotationSet) -> FloatArray:
    """Return the area that scales OKS for each row of `labels`: the stored area, or else an estimate from the box."""
    estimates = AREA_PER_BOX_AREA * np.abs(labels.xywh[:, 2] * labels.xywh[:, 3])
    return estimates if labels.area is None else np.where(np.isnan(labels.area), estimates, labels.area)


def prepare_shapes(annotations: AnnotationSet) -> AnnotationSet:
    """Return `annotations` with `shapes`. Its skeletons must have been joined with the other sets', and have sigmas."""
    keypoints, boxes, shapes = get_keypoints(annotations), annotations.xywh, np.zeros(len(annotations), _SHAPE_DTYPE)
    shapes["box"] = keypoints.compute_extents(keypoints.is_labelled if keypoints.is_truth else None)
    if annotations.score is None:
        shapes["area"] = compute_scale_areas(annotations)
        shapes["checksum"] = (keypoints.points @ [1, np.pi, np.e]) @ np.sqrt(np.arange(keypoints.points.shape[1]) + 1)
    else:
        # As in pycocotools, the area of a result without a box includes its absent keypoints at (0, 0).
        sizes = np.where(keypoints.lacks_box[:, None], shapes["box"][:, 2:], boxes[:, 2:])
        shapes["area"] = abs(sizes[:, 0] * sizes[:, 1])
        if annotations.area is not None and (keypoints.is_truth or annotations.source.traits.has_result_areas):
            shapes["area"] = np.where(np.isnan(annotations.area), shapes["area"], annotations.area)
    if keypoints.is_truth:
        # For an object with no labelled keypoint, COCO measures the distance to its box, grown to thrice its size.
        rows = np.flatnonzero(~keypoints.is_labelled.any(axis=1))
        shapes["area"] = compute_scale_areas(annotations)
        shapes["box"][rows] = np.hstack([boxes[rows, :2] - boxes[rows, 2:], 3 * boxes[rows, 2:]])
    return replace(annotations, shapes=shapes)


def compute_areas(annotations: AnnotationSet) -> FloatArray:
    """Return the area of each row of the prepared set `annotations`."""
    return get_shapes(annotations)["area"]


def find_pairs(
    truth: AnnotationSet, predictions: AnnotationSet, min_iou: float, *, same_class: bool, among: IntArray | None = None
) -> Pairs:
    """Implement `find_overlapping_pairs`, with OKS as the overlap and `min_iou` as its minimum.

    OKS is a mean of exp(-d² / (2 variance area)), so it reaches `min_iou` only if the term of one keypoint does. That
    bounds the distance between the two objects' extents, which need not overlap.
    """
    min_oks, truth_keypoints = clamp_iou_threshold(min_iou), get_keypoints(truth)
    max_variance = np.fmax.reduce(_build_variances(truth_keypoints).ravel(), initial=0)
    squared_distance_per_area = -2 * np.log(min_oks) * max_variance
    pairs = find_overlapping_boxes(
        _grow_extents(truth, squared_distance_per_area),
        _grow_extents(predictions, 0 if truth_keypoints.is_truth else squared_distance_per_area),
        _ANY_INTERSECTION,
        same_class=same_class,
        among=among,
    )
    skeleton = get_keypoints(predictions).skeleton[pairs.prediction]
    is_region = ~truth_keypoints.is_present.any(axis=1)
    pairs = pairs[(truth_keypoints.skeleton[pairs.truth] == skeleton) | is_region[pairs.truth]]
    batch_size = _BATCH_POINT_COUNT // max(truth_keypoints.points.shape[1], 1) + 1

    def compute_batch(start: int) -> Pairs:
        batch = pairs[np.arange(start, min(start + batch_size, len(pairs)))]
        similarities, is_counted = compute_similarities(truth, predictions, batch)
        oks = np.sum(similarities, axis=1) / np.maximum(np.count_nonzero(is_counted, axis=1), 1)
        return replace(batch, overlap=oks)[oks >= min_oks]

    return Pairs.concatenate(map_in_threads(compute_batch, range(0, len(pairs), batch_size)))


def compute_similarities(
    truth: AnnotationSet, predictions: AnnotationSet, pairs: Pairs
) -> tuple[FloatArray, BoolArray]:
    """Return each keypoint's term of OKS for `pairs` of `truth` and `predictions`, and whether it counts.

    Both arrays are (pairs, keypoints). A term that does not count is 0.
    """
    truth_keypoints, keypoints = get_keypoints(truth), get_keypoints(predictions)
    offsets, area = compute_offsets(truth, predictions, pairs), compute_areas(truth)[pairs.truth]
    variances = _build_variances(keypoints)[keypoints.skeleton[pairs.prediction]]
    is_counted = truth_keypoints.is_present[pairs.truth]
    if not truth_keypoints.is_truth:
        is_counted &= keypoints.is_present[pairs.prediction]
        area = (area + compute_areas(predictions)[pairs.prediction]) / 2
    elif len(indices := np.flatnonzero(~is_counted.any(axis=1))):
        points, boxes = keypoints.points[pairs.prediction[indices], :, :2], truth.xywh[pairs.truth[indices], None]
        low, high = boxes[..., :2] - boxes[..., 2:], boxes[..., :2] + boxes[..., 2:] * 2
        offsets[indices, :, :2] = np.maximum(low - points, 0) + np.maximum(points - high, 0)
        is_counted[indices] = ~np.isnan(variances[indices])
    # The order of the operations is that of pycocotools, so that the rounding is too.
    exponents = (offsets[..., 0] ** 2 + offsets[..., 1] ** 2) / variances / (area[:, None] + np.spacing(1)) / 2
    return np.exp(-np.fmin(exponents, _MAX_EXPONENT)) * is_counted, is_counted


def compute_offsets(truth: AnnotationSet, predictions: AnnotationSet, pairs: Pairs) -> FloatArray:
    """Return the (pairs, keypoints, 3) differences from `truth` to `predictions` for `pairs`."""
    offsets: FloatArray = get_keypoints(predictions).points.take(pairs.prediction, axis=0)
    offsets -= get_keypoints(truth).points.take(pairs.truth, axis=0)
    return offsets


def measure_shifts(old: AnnotationSet, new: AnnotationSet, pairs: Pairs) -> tuple[FloatArray, BoolArray]:
    """Return the largest shift of a keypoint from `old` to `new` in each of `pairs`, and whether a flag changed."""
    offsets = np.abs(compute_offsets(old, new, pairs))
    is_shared = get_keypoints(old).is_present[pairs.truth] & get_keypoints(new).is_present[pairs.prediction]
    return (offsets[..., :2].max(axis=2) * is_shared).max(axis=1, initial=0), (offsets[..., 2] > 0).any(axis=1)


def _build_variances(keypoints: Keypoints) -> FloatArray:
    """Return (2 sigma)² by skeleton and keypoint: NaN for padding, and in the last row, which `NO_SKELETON` selects."""
    sigmas = np.full((len(keypoints.skeletons) + 1, keypoints.points.shape[1]), np.nan)
    for index, skeleton in enumerate(keypoints.skeletons):
        sigmas[index, : skeleton.size] = skeleton.sigmas or np.nan
    variances: FloatArray = (sigmas * 2) ** 2
    return variances


def _grow_extents(annotations: AnnotationSet, squared_distance_per_area: float) -> AnnotationSet:
    """Return `annotations` with search boxes. One more pixel absorbs rounding, and gives a single point an area."""
    shapes = get_shapes(annotations)
    margins = np.sqrt(squared_distance_per_area * np.abs(shapes["area"]))[:, None] + 1
    boxes = shapes["box"] + margins * [-1, -1, 2, 2]
    return replace(annotations, boxes=boxes, box_format="xywh", pixel_convention="continuous")
