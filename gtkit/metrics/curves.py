"""Counts as a function of the score threshold. Matching is in score order, so one match serves every threshold."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gtkit.matching.match_table import MatchTable
from gtkit.utils.arrays import FloatArray, IntArray, argsort_by_keys, indices_to_mask, mark_group_starts, take_with_fill

MAX_THRESHOLDS = 1_000
_SPREADSHEET_PRECISION = Context(prec=15, rounding=ROUND_FLOOR)


class CurvePoints(NamedTuple):
    """One point per true positive, by group and descending score, with the group's counts at that score.

    Equal scores pass a threshold together.
    """

    group: IntArray
    score: FloatArray
    tp: IntArray
    fp: IntArray


@dataclass(frozen=True)
class Curves:
    """The curves of `table`. A `score` of negative infinity marks a row that no threshold accepts."""

    table: MatchTable
    score: FloatArray

    @cached_property
    def _true_positive_scores(self) -> FloatArray:
        return np.sort(self.score[self.table.same_class_pairs.prediction])

    @cached_property
    def _matched_scores(self) -> FloatArray:
        return np.sort(self.score[self.table.pairs.prediction])

    @cached_property
    def _background_scores(self) -> list[FloatArray]:
        """The scores of the background predictions, as several ascending arrays."""
        scores = self.score[self.table.background]
        scores.sort()
        return [scores, *self.table.aggregated_scores.values()]

    @property
    def background_count(self) -> int:
        return sum(map(len, self._background_scores))

    def count_at_thresholds(self, thresholds: FloatArray) -> dict[str, IntArray]:
        """Return the confusion counts at each of `thresholds`."""
        tp, paired, background_positives = (
            _count_at_least(thresholds, *parts)
            for parts in ([self._true_positive_scores], [self._matched_scores], self._background_scores)
        )
        counts = {"tp": tp, "fp": background_positives + paired - tp, "fn": self.table.positives.sum() - tp}
        if not self.table.is_one_to_one:
            counts["tn"] = self.background_count - background_positives
            if len(self.table.truth.classes) > 1:
                counts["wrong_class"] = paired - tp
        return counts

    @cached_property
    def _scores(self) -> FloatArray:
        """The distinct scores. Past `MAX_THRESHOLDS`, a subset above that size, with the lowest and highest."""
        scores = np.unique(
            np.concatenate([_sample_distinct_scores(part) for part in (self._matched_scores, *self._background_scores)])
        )
        return scores[scores > -np.inf]

    @property
    def has_all_scores(self) -> bool:
        return len(self._scores) <= MAX_THRESHOLDS

    def list_thresholds(self, selected_threshold: float) -> FloatArray:
        """Return the thresholds to tabulate, in descending order and including `selected_threshold`.

        These are a grid of round numbers plus every score or, if there are too many, extra points where true positives
        are dense.
        """
        if not len(self._scores):
            return np.empty(0)
        low, high = self._scores[[0, -1]]
        step_count = 20 if self.has_all_scores else MAX_THRESHOLDS
        digits = math.floor(math.log10(step_count / max(high - low, abs(high) * 1e-9, 1e-9))) if high > low else 1
        grid = np.arange(math.floor(low * 10.0**digits), math.floor(high * 10.0**digits) + 2)
        grid = grid / 10.0**digits if digits > 0 else grid * 10.0**-digits
        grid = grid[grid <= 1] if low >= 0 and high <= 1 else grid
        extra = self._scores
        if not self.has_all_scores:
            true_positive_scores = self._true_positive_scores[self._true_positive_scores > -np.inf]
            extra = true_positive_scores[:: max(len(true_positive_scores) // 100, 1)]
            cell = grid.searchsorted(extra)
            extra = np.append(extra[np.bincount(cell)[cell] > 2], high)
        return np.unique(np.concatenate([grid, extra, [selected_threshold]]))[::-1]

    @property
    def roc_auc(self) -> float:
        """The probability that a positive is classified correctly and outscores a background window. Ties count 0.5."""
        pairs = int(self.table.positives.sum()) * self.background_count
        below = sum(
            int(part.searchsorted(self._true_positive_scores, side).sum())
            for part in self._background_scores
            for side in ("left", "right")
        )
        return below / (2 * pairs) if pairs else math.nan

    @cached_property
    def window_average_precision(self) -> FloatArray:
        """Per class, the mean over its positives of the precision at their score."""
        points, positives = self.class_points, self.table.positives
        total = np.bincount(points.group, points.tp / (points.tp + points.fp), len(positives))
        return np.divide(total, np.where(positives > 0, positives, np.nan))

    @cached_property
    def points(self) -> CurvePoints:
        """The curve of all classes as one group."""
        scores = self._true_positive_scores[self._true_positive_scores > -np.inf][::-1]
        counts = self.count_at_thresholds(scores)
        return CurvePoints(np.zeros(len(scores), np.intp), scores, counts["tp"], counts["fp"])

    @cached_property
    def class_points(self) -> CurvePoints:
        """The curve of each class."""
        table = self.table
        if len(table.truth.classes) == 1:
            return self.points
        rows = np.flatnonzero((self.score >= self.points.score.min(initial=np.inf)) & ~table.ignored)
        rows = rows[argsort_by_keys(table.predictions.label[rows], -self.score[rows])]
        label, score = table.predictions.label[rows], self.score[rows]
        indices = np.flatnonzero(indices_to_mask(table.same_class_pairs.prediction, len(self.score))[rows])
        tie_starts = np.append(np.flatnonzero(mark_group_starts(label, score)), len(rows))
        start, end = label.searchsorted(label[indices]), tie_starts[tie_starts.searchsorted(indices, "right")]
        tp = indices.searchsorted(end) - indices.searchsorted(start)
        points = CurvePoints(label[indices], score[indices], tp, end - start - tp)
        for group, scores in table.aggregated_scores.items():
            group_slice = slice(*points.group.searchsorted([group, group + 1]))
            points.fp[group_slice] += _count_at_least(points.score[group_slice], scores)
        return points

    def round_thresholds(self, thresholds: FloatArray) -> FloatArray:
        """Round `thresholds` to the fewest digits that accept the same predictions.

        Infinity becomes a finite threshold that accepts nothing.
        """
        below = np.full(len(thresholds), -np.inf)
        for scores in (self._matched_scores, *self._background_scores):
            below = np.maximum(below, take_with_fill(scores, scores.searchsorted(thresholds) - 1, -np.inf))
        max_score = float(self._scores[-1]) if len(self._scores) else 1.0
        thresholds = np.minimum(thresholds, max(max_score + 0.01, math.nextafter(max_score, math.inf)))
        shortened = np.array([floor_to_spreadsheet_precision(threshold) for threshold in thresholds])
        result = np.where(below < shortened, shortened, thresholds)
        for digits in range(12, 1, -1):
            shortened = thresholds.round(digits)
            shortened = np.where(shortened > thresholds, (shortened - 10.0**-digits).round(digits), shortened)
            result = np.where((below < shortened) & (shortened <= thresholds), shortened, result)
        return result


def floor_to_spreadsheet_precision(threshold: float) -> float:
    """Round down to the 15 digits that a spreadsheet shows. Rounding up would reject the score `threshold` itself."""
    return float(_SPREADSHEET_PRECISION.create_decimal(str(threshold)))


def _count_at_least(thresholds: FloatArray, *sorted_scores: FloatArray) -> IntArray:
    return sum(
        (len(part) - part.searchsorted(thresholds) for part in sorted_scores), np.zeros(len(thresholds), np.intp)
    )


def _sample_distinct_scores(sorted_scores: FloatArray) -> FloatArray:
    """Return the highest of `sorted_scores` and over `MAX_THRESHOLDS` of its lowest values, without a full scan."""
    distinct = sorted_scores[-1:]
    while len(sorted_scores) and len(distinct) <= MAX_THRESHOLDS + 2:
        block = sorted_scores[: 8 * MAX_THRESHOLDS]
        distinct = np.append(distinct, block[mark_group_starts(block)])
        sorted_scores = sorted_scores[sorted_scores.searchsorted(block[-1], "right") :]
    return distinct
