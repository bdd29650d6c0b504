"""Calibration: whether a score estimates the probability that a prediction is correct."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from gtkit.core.scores import infer_score_scale
from gtkit.matching.match_table import MatchTable
from gtkit.utils.arrays import FloatArray, IntArray, indices_to_mask

BIN_COUNT = 10
_BITS, _BLOCK_SIZE = 31, 1 << 16


@dataclass(frozen=True)
class Calibration:
    """One row per non-empty bin of width 1 / `BIN_COUNT`. It has no rows unless the scores lie in [0, 1]."""

    bin: IntArray
    count: IntArray
    correct_count: IntArray
    mean_score: FloatArray

    @property
    def expected_error(self) -> float:
        """The expected calibration error: the gap between each bin's mean score and accuracy, weighted by its count."""
        gaps = np.abs(self.mean_score * self.count - self.correct_count)
        return float(gaps.sum() / self.count.sum()) if len(gaps) else math.nan


def is_probability(score: FloatArray) -> bool:
    """Return whether every `score` lies in [0, 1]. Negative infinity marks a missing score."""
    return infer_score_scale(score) == "unit"


def compute_calibration(table: MatchTable) -> Calibration:
    """Bin the predictions of `table` by score, and count the correct ones in each bin."""
    score = table.predictions.score
    is_correct = indices_to_mask(table.same_class_pairs.prediction, len(table.predictions))
    aggregated = list(table.aggregated_scores.values())
    if score is None or not is_probability(score):
        score, aggregated = np.full(len(is_correct), -np.inf), []
    is_evaluated = (score > -np.inf) & ~table.ignored
    parts = [_split_into_bins(scores) for scores in (np.sort(score[is_evaluated]), *aggregated)]
    bins, correct_bins = list(zip(*parts, strict=True)), _split_into_bins(np.sort(score[is_evaluated & is_correct]))
    count = np.array([sum(map(len, bin_parts)) for bin_parts in bins])
    nonempty_bins = np.flatnonzero(count)
    means = [sum(map(_sum_exactly, bins[index])) / (int(count[index]) << 2 * _BITS) for index in nonempty_bins.tolist()]
    return Calibration(
        nonempty_bins,
        count[nonempty_bins],
        np.array(list(map(len, correct_bins)))[nonempty_bins],
        np.array(means, float),
    )


def _split_into_bins(sorted_scores: FloatArray) -> list[FloatArray]:
    return np.split(
        sorted_scores,
        [bisect_left(sorted_scores, index, key=lambda score: score * BIN_COUNT) for index in range(BIN_COUNT)],
    )[1:]


def _sum_exactly(scores: FloatArray) -> int:
    """Sum `scores` as integer multiples of 2 ** -62, since a float sum would depend on the row order."""
    blocks = (
        (scores[start : start + _BLOCK_SIZE] * 4.0**_BITS).astype(np.int64)
        for start in range(0, len(scores), _BLOCK_SIZE)
    )
    return sum((int((units >> _BITS).sum()) << _BITS) + int((units & (1 << _BITS) - 1).sum()) for units in blocks)
