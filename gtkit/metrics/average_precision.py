"""Average precision. Recall changes only at true positives, so only those are stored."""

from dataclasses import dataclass

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.matching.match_table import MatchTable
from gtkit.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_keys,
    compute_prefix_counts,
    indices_to_mask,
    mark_group_starts,
    rank_within_group,
)

COCO_RECALLS = np.linspace(0, 1, 101)  # not i / 100: ten of these differ in the last bit, and pycocotools uses these
VOC_RECALLS = np.arange(11) / 10


def rank_predictions(predictions: AnnotationSet, score: FloatArray) -> IntArray:
    """Return the row indices of `predictions` by class and descending `score`. Ties go by image, then by row."""
    return argsort_by_keys(predictions.label, -score, predictions.image)


@dataclass(frozen=True)
class RankedMatches:
    """The inputs of average precision. Bit `t` of a prediction's integer refers to `thresholds[t]`."""

    order: IntArray
    """The prediction rows by class and descending score."""
    true_positive_bits: IntArray
    """Per prediction row, the thresholds at which it is a true positive."""
    ignored: IntArray
    """Per prediction row, the thresholds at which it is neither a true nor a false positive."""
    is_evaluated: BoolArray
    """Per truth row: it counts as a positive."""
    thresholds: FloatArray
    recalls: FloatArray | None
    """The recalls at which precision is sampled, or None for the exact area."""


@dataclass(frozen=True)
class TruePositiveRanks:
    """The true positives of several curves, by curve and in ranking order."""

    curve: IntArray
    false_positives_before: IntArray
    positives: IntArray
    """Per curve, the number of actual positives."""

    def compute_average_precision(self, recalls: FloatArray | None) -> FloatArray:
        """Return each curve's mean interpolated precision at `recalls`, or its exact area if `recalls` is None."""
        # Precision increases along consecutive true positives, so only the last of each run can be a maximum.
        last = np.flatnonzero(np.roll(mark_group_starts(self.curve, self.false_positives_before), -1))
        curve = self.curve.take(last)
        true_positive_count = last + 1 - self._bounds.take(curve)
        interpolated = _interpolate_precision(
            true_positive_count / (true_positive_count + self.false_positives_before.take(last)), curve
        )
        recall_steps = (
            true_positive_count
            if recalls is None
            else recalls.searchsorted(true_positive_count / self.positives.take(curve), "right")
        )
        recall_increments = np.where(mark_group_starts(curve), recall_steps, np.diff(recall_steps, prepend=0))
        total = np.bincount(curve, interpolated * recall_increments, len(self.positives))
        if recalls is None:
            return self._divide_by_positives(total)
        return np.where(self.positives > 0, total / len(recalls), np.nan)

    def compute_recall(self, among: BoolArray | None = None) -> FloatArray:
        """Return each curve's recall. The mask `among` restricts the true positives that count."""
        return self._divide_by_positives(
            np.diff(self._bounds if among is None else compute_prefix_counts(among)[self._bounds])
        )

    @property
    def _bounds(self) -> IntArray:
        """The start index of each curve, followed by the end index of the last."""
        return self.curve.searchsorted(np.arange(len(self.positives) + 1, dtype=self.curve.dtype))

    def _divide_by_positives(self, total: FloatArray | IntArray) -> FloatArray:
        return np.divide(total, np.where(self.positives > 0, self.positives, np.nan))


def _interpolate_precision(precision: FloatArray, curve: IntArray) -> FloatArray:
    """Return the running maximum of `precision` from the right, restarting at each curve.

    Complex numbers compare by real part first, so the curve index in the real part causes the restart.
    """
    keyed = np.empty(len(curve), complex)
    keyed.real, keyed.imag = -curve[::-1], precision[::-1]
    return np.maximum.accumulate(keyed).imag[::-1]


def rank_true_positives(table: MatchTable, order: IntArray) -> TruePositiveRanks:
    """Return the true positives of `table`, one curve per class, given the prediction ranking `order`."""
    order = order[~table.ignored[order]]
    label = table.predictions.label[order]
    indices = np.flatnonzero(indices_to_mask(table.same_class_pairs.prediction, len(table.predictions))[order])
    rank = indices - np.searchsorted(label, label[indices])
    return TruePositiveRanks(
        label[indices], rank - rank_within_group(mark_group_starts(label[indices])), table.positives
    )
