"""Sample two sets, and measure how well their boxes match under a hypothesis."""

from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.boxes import find_overlapping_boxes
from gtkit.utils.arrays import FloatArray, IntArray, argmin_by_group, indices_to_mask, scatter_with_fill

STRICT_IOU = 0.7  # boxes seldom reach it by chance
_MIN_MEASURED_IOU = 0.3
_SAMPLE_OBJECTS = 300
_MAX_OBJECTS, _MAX_PREDICTIONS = 1_000, 100_000  # where a few images hold very many
_PREDICTIONS_PER_OBJECT = 3


def sample_sets(truth: AnnotationSet, predictions: AnnotationSet) -> tuple[AnnotationSet, AnnotationSet]:
    """Return evenly spaced images that have boxes in both `truth` and `predictions`, with the top predictions."""
    image_count = len(truth.images)
    images = np.flatnonzero(
        indices_to_mask(truth.image[~truth.crowd], image_count) & indices_to_mask(predictions.image, image_count)
    )
    step = max(len(truth) * len(images) // (max(image_count, 1) * _SAMPLE_OBJECTS), 1)
    is_sampled = indices_to_mask(images[::step], image_count)
    objects = np.flatnonzero(is_sampled[truth.image] & ~truth.crowd)
    rows = np.flatnonzero(is_sampled.take(predictions.image))
    if predictions.score is not None and len(rows) > (limit := max(_PREDICTIONS_PER_OBJECT * len(objects), 1)):
        scores = predictions.score[rows]
        cutoff = np.partition(scores, -limit)[-limit]
        higher, tied = rows[scores > cutoff], rows[scores == cutoff]
        rows = np.sort(np.append(higher, tied[:: len(tied) // (limit - len(higher))]))
    return (
        truth.take(objects[:: len(objects) // _MAX_OBJECTS or 1]),
        predictions.take(rows[:: len(rows) // _MAX_PREDICTIONS or 1]),
    )


def compute_best_ious(truth: AnnotationSet, predictions: AnnotationSet) -> FloatArray:
    """Return the highest IoU of each row of `truth` with `predictions`, ignoring class. Below 0.3 it counts as 0."""
    pairs, best_ious = (
        find_overlapping_boxes(truth, predictions, _MIN_MEASURED_IOU, same_class=False),
        np.zeros(len(truth)),
    )
    np.maximum.at(best_ious, pairs.truth, pairs.overlap)
    return best_ious


def count_matched_objects(truth: AnnotationSet, predictions: AnnotationSet, min_iou: float = STRICT_IOU) -> int:
    """Count the rows of `truth` whose IoU with any row of `predictions` is >= `min_iou`, ignoring class."""
    return int(np.count_nonzero(compute_best_ious(truth, predictions) >= min_iou))


def count_chance_matches(truth: AnnotationSet, predictions: AnnotationSet, min_iou: float = STRICT_IOU) -> int:
    """Count the rows of `truth` matched at `min_iou` when `predictions` are shifted by one image; 0 with one image."""
    images, positions = np.unique(predictions.image, return_inverse=True)
    moved = replace(predictions, image=np.roll(images, -1)[positions])
    return count_matched_objects(truth, moved, min_iou) if len(images) > 1 else 0


def is_large_improvement(new_count: int, old_count: int, max_count: int) -> bool:
    """Return whether `new_count` far exceeds `old_count`, and is a large proportion or all of `max_count`."""
    is_substantial = new_count >= max(3 * old_count + 5, 0.2 * max_count) or new_count >= max(max_count, 1)
    return new_count >= 2 * old_count + 1 and is_substantial


def pair_labels(truth: AnnotationSet, predictions: AnnotationSet) -> tuple[IntArray, IntArray]:
    """Return the labels of a sample of `truth`, and those of the best row of `predictions` for each object."""
    truth, predictions = sample_sets(truth, predictions)
    if predictions.boxes is None:  # a label on a whole image is on each object in it
        best = argmin_by_group(
            predictions.image, np.zeros(len(predictions)) if predictions.score is None else -predictions.score
        )
        return truth.label, scatter_with_fill(predictions.label[best], predictions.image[best], len(truth.images), 0)[
            truth.image
        ]
    pairs = find_overlapping_boxes(truth, predictions, STRICT_IOU, same_class=False)
    quality = pairs.overlap if predictions.score is None else predictions.score[pairs.prediction]
    pairs = pairs[argmin_by_group(pairs.truth, -quality)]
    return truth.label[pairs.truth], predictions.label[pairs.prediction]
