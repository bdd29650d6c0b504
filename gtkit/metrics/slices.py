"""The match table counted by groups of images or of objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gtkit.matching.match_table import SIZE_BUCKETS, MatchTable
from gtkit.metrics.intervals import GroupedCases, GroupIntervals, compute_group_intervals
from gtkit.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Slicing:
    """A grouping: the group names, and the group of each row. A side to which it does not apply is None."""

    by: str
    values: Sequence[str]
    truth_group: IntArray | None
    prediction_group: IntArray | None
    images: IntArray | None = None
    """For groups of images, the image count of each."""
    image_group: IntArray | None = None
    """For groups of images, the group of each image."""


@dataclass(frozen=True)
class SliceResults:
    slicing: Slicing
    counts: dict[str, FloatArray]
    """NaN where the group of an outcome is unknown."""
    intervals: dict[str, GroupIntervals]


def evaluate_slices(table: MatchTable, slicing: Slicing) -> SliceResults:
    """Return the counts and intervals of `table` for each group of `slicing`."""
    cases, group_count = _group_cases(table, slicing), len(slicing.values)
    counts = {
        key: np.bincount(cases[key].group, minlength=group_count).astype(float)
        if key in cases
        else np.full(group_count, np.nan)
        for key in ("tp", "fp", "fn")
    }
    if not table.is_one_to_one:
        counts["tn"] = _count_true_negatives(table, slicing)
    return SliceResults(slicing, counts, compute_group_intervals(cases, group_count))


def _group_cases(table: MatchTable, slicing: Slicing) -> dict[str, GroupedCases]:
    """A true positive or a false negative has its object's group, and a false positive its prediction's."""
    cases = table.entries
    by_truth, by_prediction = (slicing.truth_group, cases.truth), (slicing.prediction_group, cases.prediction)
    by_either = by_prediction if slicing.truth_group is None else by_truth
    outcomes = {
        "tp": (cases.tp, by_either),
        "fp": (cases.fp, by_prediction),
        "fn": (cases.fn, by_truth if table.is_one_to_one else by_either),
    }
    return {
        key: GroupedCases(groups[rows[mask]], cases.image[mask])
        for key, (mask, (groups, rows)) in outcomes.items()
        if groups is not None
    }


def _count_true_negatives(table: MatchTable, slicing: Slicing) -> FloatArray:
    groups, group_count = slicing.prediction_group, len(slicing.values)
    if groups is None:
        return np.full(group_count, np.nan)
    if slicing.image_group is not None:
        return np.bincount(slicing.image_group, table.image_negatives, group_count).astype(float)
    if table.aggregated_negatives and slicing.values is SIZE_BUCKETS:
        aggregated_counts = table.aggregated_negatives.counts.sum(0)
        counts: FloatArray = np.bincount(groups, table.background & ~table.accepted, group_count) + aggregated_counts
        return counts
    return np.bincount(groups, table.negatives, group_count).astype(float)
