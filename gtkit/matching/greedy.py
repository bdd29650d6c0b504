"""Greedy one-to-one matching, for many thresholds at once."""

from collections import defaultdict

import numpy as np

from gtkit.geometry.pairs import Pairs
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, argsort_by_keys, mark_group_starts

_MAX_PENDING_FRACTION = 15 / 16  # an iteration that leaves more of its pairs pending is the last


def sort_by_preference(pairs: Pairs, score: FloatArray) -> Pairs:
    """Sort `pairs` by descending prediction `score`, then by descending overlap.

    As in COCO, the later object comes first in a tie.
    """
    return pairs[argsort_by_keys(-score[pairs.prediction], pairs.prediction, -pairs.overlap, -pairs.truth)]


def match_greedily(pairs: Pairs, is_reusable: BoolArray, threshold_bits: IntArray | None = None) -> IntArray:
    """Match `pairs` in order, accepting each whose prediction and object are both still unmatched.

    The pairs of one prediction must be adjacent. An object that `is_reusable` can match any number of predictions. Each
    bit of `threshold_bits` is an independent matching that includes the pair. Returns, per pair, the bits in which it
    was accepted.

    A pair that is first for both its prediction and its object is always accepted, so one iteration resolves all such
    pairs. A long chain of conflicting pairs would need an iteration per link, which takes quadratic time. So the
    iterations end when they stop reducing the pending pairs geometrically, and one sequential pass resolves the rest.
    """
    matched_bits = np.zeros(len(pairs), np.int64)
    indices = np.arange(len(pairs))
    threshold_bits = np.ones(len(pairs), np.int64) if threshold_bits is None else threshold_bits
    prediction, truth = np.cumsum(mark_group_starts(pairs.prediction)), pairs.truth
    prediction_bits, truth_bits = np.zeros(len(pairs) + 1, np.int64), np.zeros(len(is_reusable), np.int64)
    first_pair_index = np.empty(len(is_reusable), np.intp)
    max_pending_count: float = len(pairs)
    while 0 < len(indices) <= max_pending_count:
        max_pending_count = _MAX_PENDING_FRACTION * len(indices)
        first_pair_index[truth] = len(matched_bits)
        np.minimum.at(first_pair_index, truth, indices)
        first = np.flatnonzero(
            mark_group_starts(prediction) & ((first_pair_index.take(truth) == indices) | is_reusable.take(truth))
        )
        accepted_bits, truth_rows = threshold_bits.take(first), truth.take(first)
        matched_bits[indices.take(first)] = accepted_bits
        prediction_bits[prediction.take(first)] |= accepted_bits
        truth_bits[truth_rows] |= accepted_bits * ~is_reusable.take(truth_rows)
        threshold_bits = threshold_bits & ~(prediction_bits.take(prediction) | truth_bits.take(truth))
        pending = np.flatnonzero(threshold_bits != 0)
        indices, threshold_bits = indices.take(pending), threshold_bits.take(pending)
        prediction, truth = prediction.take(pending), truth.take(pending)
    matched_bits[indices] = _match_sequentially(prediction, truth, threshold_bits, is_reusable)
    return matched_bits


def _match_sequentially(
    prediction: IntArray, truth: IntArray, threshold_bits: IntArray, is_reusable: BoolArray
) -> IntArray:
    """Return the accepted bits of each pair, given the `threshold_bits` in which both its rows are unmatched so far."""
    matched_bits = np.zeros(len(truth), np.int64)
    prediction_bits: defaultdict[int, int] = defaultdict(int)
    truth_bits: defaultdict[int, int] = defaultdict(int)
    # A memoryview yields Python integers without the memory of a list.
    for index, (prediction_row, truth_row, bits) in enumerate(
        zip(prediction.data, truth.data, threshold_bits.data, strict=True)
    ):
        if accepted_bits := bits & ~(prediction_bits[prediction_row] | truth_bits[truth_row]):
            matched_bits[index] = accepted_bits
            prediction_bits[prediction_row] |= accepted_bits
            if not is_reusable[truth_row]:
                truth_bits[truth_row] |= accepted_bits
    return matched_bits
