"""The metrics of a match table under integer image weights, computed without matching again.

Weights have shape (resamples, images), so each metric has one value per resample.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from gtkit.core.annotation_set import AnnotationSet
from gtkit.matching.match_table import MatchTable
from gtkit.metrics.average_precision import RankedMatches
from gtkit.metrics.confusion import CountTable
from gtkit.metrics.rates import Counts, compute_rates
from gtkit.utils.arrays import (
    Array,
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_keys,
    indices_to_mask,
    mark_group_starts,
)

_RATE_COUNTS = {
    "f1": ("tp", "fp", "fn"),
    "precision": ("tp", "fp"),
    "recall": ("tp", "fn"),
}  # the counts that each rate depends on


@dataclass(frozen=True)
class RankedPredictions:
    """The inputs of AP: predictions by class and descending score, with one bit per IoU threshold."""

    label: IntArray
    image: IntArray
    score: FloatArray
    true_positive_bits: IntArray
    ignored: IntArray
    positives: Any
    """(classes, images), sparse: the number of actual positives."""
    threshold_count: int = 1
    recalls: FloatArray | None = None
    """The evenly spaced recalls at which precision is sampled. None gives the exact area."""
    tie_end: IntArray | None = None
    """For windows, the index of the last row with the same class and score. Their precision is not interpolated."""

    @classmethod
    def from_detections(cls, table: MatchTable, score: FloatArray, ranked: RankedMatches) -> RankedPredictions:
        """Rank the detections of `table`, given their `score` and their matches `ranked`."""
        columns = (table.predictions.label, table.predictions.image, ranked.true_positive_bits, ranked.ignored)
        label, image, true_positive_bits, ignored = (column.take(ranked.order) for column in columns)
        positives = _count_positives(table.truth, ranked.is_evaluated)
        return cls(
            label,
            image,
            score[ranked.order],
            true_positive_bits,
            ignored,
            positives,
            len(ranked.thresholds),
            ranked.recalls,
        )

    @classmethod
    def from_windows(cls, table: MatchTable, score: FloatArray) -> RankedPredictions:
        """Rank the windows of `table` by `score`, omitting those below the lowest true positive."""
        is_true_positive = indices_to_mask(table.same_class_pairs.prediction, len(score)) & (score > -np.inf)
        min_score = score[is_true_positive].min(initial=np.inf)
        table_rows = np.flatnonzero((score >= min_score) & ~table.ignored)
        blocks = chain(
            [(table.predictions.label[table_rows], table.predictions.image[table_rows], score[table_rows])],
            table.aggregated_negatives.read_blocks() if table.aggregated_negatives else (),
        )
        filtered = ([column[block[2] >= min_score] for column in block] for block in blocks)
        label, image, score = map(np.concatenate, zip(*filtered, strict=True))
        order = argsort_by_keys(label, -score)
        label, image, score = label[order], image[order], score[order]
        # The aggregated windows follow the table's rows.
        flags = indices_to_mask(np.flatnonzero(is_true_positive[table_rows]), len(order))[order].view(np.int8)
        starts = mark_group_starts(label, score)
        tie_end = np.append(np.flatnonzero(starts)[1:], len(order))[np.cumsum(starts) - 1] - 1
        positives = _count_positives(table.truth, table.pairs.truth)
        return cls(label, image, score, flags, np.zeros_like(flags), positives, tie_end=tie_end)


@dataclass(frozen=True)
class WeightedMetrics:
    by_image: CountTable
    ranking: RankedPredictions | None

    @property
    def keys(self) -> tuple[str, ...]:
        return ("ap", *_RATE_COUNTS) if self.ranking else tuple(_RATE_COUNTS)

    @property
    def image_count(self) -> int:
        return len(self.by_image["tp"])

    @property
    def size(self) -> int:
        """The approximate number of array elements that one resample needs."""
        return self.image_count + (int(np.count_nonzero(self.ranking.true_positive_bits)) if self.ranking else 0)

    def get_image_contributions(self, key: str) -> FloatArray:
        """Return an (images, n) array whose row is equal in two sets if that image affects metric `key` equally."""
        if key in _RATE_COUNTS or self.ranking is None:
            return np.column_stack([self.by_image[count] for count in _RATE_COUNTS[key]]).astype(float)
        ranking = self.ranking
        parts = (None, ranking.true_positive_bits, ranking.score, ranking.true_positive_bits * ranking.score)
        return np.column_stack([np.bincount(ranking.image, part, self.image_count) for part in parts])

    def compute_metrics(self, weights: IntArray) -> dict[str, FloatArray]:
        """Return each metric for each row of `weights`."""
        rates = compute_rates(
            Counts.from_table({count: weights @ self.by_image[count] for count in _RATE_COUNTS["f1"]})
        )
        metrics = {key: rates[key].value for key in _RATE_COUNTS}
        return metrics | ({"ap": self._precision.compute_mean(weights)} if self._precision else {})

    @cached_property
    def _precision(self) -> _AveragePrecision | None:
        return _AveragePrecision(self.ranking) if self.ranking else None


class _AveragePrecision:
    """Weighted AP. The false positives between two true positives are merged into one row of counts per image.

    A breakpoint is a row at which a count is needed: a true positive, a partly ignored row, or the end of their tie.
    """

    def __init__(self, ranking: RankedPredictions) -> None:
        self.ranking = ranking
        is_evaluated = ranking.ignored != (1 << ranking.threshold_count) - 1
        is_breakpoint = (ranking.true_positive_bits != 0) | ((ranking.ignored != 0) & is_evaluated)
        if ranking.tie_end is not None:
            is_breakpoint[ranking.tie_end[is_breakpoint]] = True
        breakpoints = np.flatnonzero(is_breakpoint)
        next_breakpoint = np.cumsum(is_breakpoint) - is_breakpoint
        breakpoint_label = np.append(ranking.label[breakpoints], [-1])[next_breakpoint]
        rows = np.flatnonzero(is_evaluated & (breakpoint_label == ranking.label))
        self.segment_counts = _build_count_matrix(
            next_breakpoint[rows], ranking.image[rows], (len(breakpoints), ranking.positives.shape[1])
        )
        self.curves = [_ThresholdCurve(ranking, breakpoints, 1 << bit) for bit in range(ranking.threshold_count)]

    def compute_mean(self, weights: IntArray) -> FloatArray:
        by_image = np.ascontiguousarray(weights.T, np.float32)
        positives = (self.ranking.positives @ by_image).T
        prediction_totals = _compute_prefix_sums((self.segment_counts @ by_image).T)
        positive_counts = np.maximum(positives, 1, dtype=float)
        total = sum(
            curve.sum_class_ap(weights, prediction_totals, positive_counts, self.ranking.recalls)
            for curve in self.curves
        )
        class_count = np.count_nonzero(positives, axis=1)
        average: FloatArray = total / np.where(class_count > 0, class_count * len(self.curves), np.nan)
        return average


class _ThresholdCurve:
    """The true positives at one IoU threshold. Each `span` holds the two indices of a difference of prefix sums."""

    def __init__(self, ranking: RankedPredictions, breakpoints: IntArray, bit: int) -> None:
        true_positives, ignored = (
            breakpoints[flags[breakpoints] & bit != 0] for flags in (ranking.true_positive_bits, ranking.ignored)
        )
        self.is_interpolated = ranking.tie_end is None
        self.label = ranking.label[true_positives]
        self.image = ranking.image[true_positives]
        self.ignored_image = ranking.image[ignored]
        self.class_starts, self.offset = np.flatnonzero(mark_group_starts(self.label)), 2.0 * self.label
        first = ranking.label.searchsorted(self.label)
        last = true_positives if ranking.tie_end is None else ranking.tie_end[true_positives]
        self.true_positive_span, self.prediction_span, self.ignored_span = (
            (indices.searchsorted(first), indices.searchsorted(last, "right"))
            for indices in (true_positives, breakpoints, ignored)
        )

    def sum_class_ap(
        self, weights: IntArray, prediction_totals: IntArray, positive_counts: FloatArray, recalls: FloatArray | None
    ) -> FloatArray:
        row_weights = weights.take(self.image, axis=1)
        true_positive_count = _sum_spans(_compute_prefix_sums(row_weights), self.true_positive_span)
        prediction_count = _sum_spans(prediction_totals, self.prediction_span)
        if len(self.ignored_image):
            prediction_count -= _sum_spans(
                _compute_prefix_sums(weights.take(self.ignored_image, axis=1)), self.ignored_span
            )
        # A true positive of weight 0 has no higher precision than the previous one, so it need not be removed.
        precision = true_positive_count / np.maximum(prediction_count, 1)
        if self.is_interpolated:
            # Each class is offset by -2 from the previous one, so that the running maximum restarts at each class.
            precision -= self.offset
            np.fmax.accumulate(precision[:, ::-1], axis=1, out=precision[:, ::-1])
            precision += self.offset
        positive_counts = positive_counts.take(self.label, axis=1)
        gain = (
            row_weights / positive_counts
            if recalls is None
            else self._compute_recall_increments(true_positive_count / positive_counts, recalls)
        )
        total: FloatArray = np.einsum("ij,ij->i", precision, gain)  # not BLAS, whose threads would contend
        return total

    def _compute_recall_increments(self, recall: FloatArray, recalls: FloatArray) -> FloatArray:
        """Return the fraction of `recalls` that each true positive is the first to reach."""
        nearest = (recall * (len(recalls) - 1) + 0.5).astype(np.intp)  # much faster than a binary search
        reached = (nearest + ((recalls.take(nearest) <= recall) & (recall > 0))) / len(recalls)
        gain: FloatArray = np.diff(reached, axis=1, prepend=0)
        gain[:, self.class_starts] = reached[:, self.class_starts]
        return gain


def _count_positives(truth: AnnotationSet, rows: IntArray | BoolArray) -> Any:
    return _build_count_matrix(truth.label[rows], truth.image[rows], (len(truth.classes), len(truth.images)))


def _build_count_matrix(row: IntArray, image: IntArray, shape: tuple[int, int]) -> Any:
    return csr_array((np.ones(len(row), np.float32), (row, image)), shape=shape)


def _compute_prefix_sums(values: Array) -> IntArray:
    totals = np.zeros((len(values), values.shape[1] + 1), np.int32)
    np.cumsum(values, axis=1, dtype=np.int32, out=totals[:, 1:])
    return totals


def _sum_spans(totals: IntArray, span: tuple[IntArray, IntArray]) -> IntArray:
    return totals.take(span[1], axis=1) - totals.take(span[0], axis=1)
