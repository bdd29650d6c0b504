"""Estimate how the images were resized before a model saw them, from its boxes and the truth's.

Under each method, a predicted box is a parameter times the box that the object has at parameter 1. So every pair of an
object and a prediction in one image proposes a value, and the right pairs agree on it.
"""

from collections.abc import Iterator

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.options.input import Resize, ResizeMethod
from gtkit.transforms.units import compute_resize_transform
from gtkit.utils.arrays import FloatArray, IntArray, argsort_by_keys, concatenate_ranges, sort_unique

_MAX_PAIRS = 100_000
_MIN_DISTINCT_OBJECTS = 5  # boxes at one location fit any scale
_SIZE_TOLERANCE, _POSITION_TOLERANCE = 0.2, 0.04  # as logarithms of ratios


def fit_resizes(truth: AnnotationSet, predictions: AnnotationSet) -> Iterator[Resize]:
    """Yield the resize that best maps `truth` to `predictions` for each distinguishable method, simplest first."""
    truth_rows, prediction_rows = list_pairs(truth.image, predictions.image)
    images = truth.images
    sizes = np.zeros((len(truth_rows), 2)) if images.sizes is None else images.sizes[truth.image[truth_rows]]
    methods: list[ResizeMethod] = ["scale"]
    if not images.is_unsized[predictions.image].any():
        is_one_size = (sizes == sizes[:1]).all()
        methods = ["stretch", "letterbox"] if is_one_size else ["stretch", "letterbox", "longest", "shortest", "scale"]
    objects, boxes = _to_centre_and_size(truth.xywh[truth_rows]), _to_centre_and_size(predictions.xywh[prediction_rows])
    for method in methods:
        factors, offsets = compute_resize_transform(Resize(method, 1, 1), sizes)
        unit_boxes = objects * np.tile(factors, 2) + np.hstack([offsets, 0 * offsets])
        is_uniform = method not in ("stretch", "scale")
        inliers = _find_inliers(unit_boxes, boxes, is_uniform)
        if len(np.unique(truth.xywh[sort_unique(truth_rows[inliers])], axis=0)) < _MIN_DISTINCT_OBJECTS:
            continue
        parameters = _fit_parameters(unit_boxes[inliers, :2], boxes[inliers, :2], is_uniform)
        # A model whose boxes are all displaced alike is a poor one, although a scale would mend it in part.
        scale_error = np.abs(unit_boxes[inliers] * np.tile(parameters, 2) - boxes[inliers]).mean()
        displacements = boxes[inliers] - objects[inliers]
        displacements[:, :2] -= np.median(displacements[:, :2], axis=0)
        is_padding = method == "letterbox" and np.allclose(factors[inliers] * parameters, 1, atol=0.01)
        if is_padding or scale_error < np.abs(displacements).mean():
            x, y = (float(f"{value:.4g}") if method == "scale" else max(round(value), 1) for value in parameters)
            yield Resize(method, x, y)


def list_pairs(truth_images: IntArray, prediction_images: IntArray) -> tuple[IntArray, IntArray]:
    """Pair evenly spread objects with every prediction in their image."""
    order = argsort_by_keys(prediction_images)
    starts = prediction_images[order].searchsorted(truth_images)
    counts = prediction_images[order].searchsorted(truth_images, "right") - starts
    objects = np.arange(0, len(counts), min(int(counts.sum()) // _MAX_PAIRS + 1, len(counts) // 20 + 1))
    return np.repeat(objects, counts[objects]), order[concatenate_ranges(starts[objects], counts[objects])]


def _to_centre_and_size(xywh: FloatArray) -> FloatArray:
    return np.hstack([xywh[:, :2] + xywh[:, 2:] / 2, xywh[:, 2:]])


def _find_inliers(unit_boxes: FloatArray, boxes: FloatArray, is_uniform: bool) -> IntArray:
    """Return the largest group of pairs whose centres agree on the parameters, and whose sizes bear that out."""
    rows = np.flatnonzero(np.minimum(unit_boxes, boxes).min(axis=1) > 0)
    ratios = np.log(boxes[rows] / unit_boxes[rows])
    is_consistent = (np.abs(ratios[:, :2] - ratios[:, 2:]) < _SIZE_TOLERANCE).all(axis=1)
    if is_uniform:
        is_consistent &= np.abs(ratios[:, 0] - ratios[:, 1]) < 2 * _POSITION_TOLERANCE
    rows, ratios = rows[is_consistent], ratios[is_consistent]
    for axis in (0, 1):
        order = ratios[:, axis].argsort(kind="stable")
        values = ratios[order, axis]
        stops = values.searchsorted(values + 2 * _POSITION_TOLERANCE)
        start = int((stops - np.arange(len(stops))).argmax()) if len(stops) else 0
        densest = order[start : stops[start] if len(stops) else 0]
        rows, ratios = rows[densest], ratios[densest]
    return rows


def _fit_parameters(unit_centres: FloatArray, centres: FloatArray, is_uniform: bool) -> FloatArray:
    """Return the median ratio for x and for y, or one for both."""
    return np.broadcast_to(np.median(centres / unit_centres, axis=None if is_uniform else 0), 2)
