"""95% intervals for proportions whose cases are clustered in images.

Each is Wilson's interval on the effective sample size: the number of cases divided by the design effect.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gtkit.metrics.rates import Counts, build_proportions
from gtkit.utils.arrays import Array, FloatArray, IntArray, sort_unique

_Z = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations
FAILURE_KEYS = {"precision": "fp", "recall": "fn"}


class Interval(NamedTuple):
    """Bounds of one proportion, or of one per group. NaN where there are no cases."""

    low: FloatArray
    high: FloatArray


class GroupedCases(NamedTuple):
    """The group index and the image index of each case."""

    group: IntArray
    image: IntArray


@dataclass(frozen=True)
class GroupIntervals:
    inside: Interval
    """For the cases of each group."""
    outside: Interval
    """For the cases of all other groups."""


def compute_intervals(image_counts: Counts) -> dict[str, Interval]:
    """Return the interval of each proportion over all images. `image_counts` has one row per image."""
    return {
        key: _compute_interval(_compute_moments(numerator.value, denominator.value - numerator.value).sum(axis=1))
        for key, (numerator, denominator) in build_proportions(image_counts).items()
    }


def compute_independent_interval(successes: Array, failures: Array) -> Interval:
    """Return the interval of `successes` and `failures` that each lie in a different image."""
    terms = [successes, failures, successes, np.zeros_like(successes), failures, successes, failures]
    return _compute_interval(np.array(terms, float))


def compute_group_intervals(cases: Mapping[str, GroupedCases], group_count: int) -> dict[str, GroupIntervals]:
    """Return the intervals of precision and recall per group.

    `cases` has the key "tp", and those of "fp" and "fn" whose groups are known. A rate that lacks its key is NaN.
    """
    cells = {
        key: np.unique(image.astype(np.int64) * group_count + group, return_counts=True)
        for key, (group, image) in cases.items()
    }
    undefined = Interval(*np.full((2, group_count), np.nan))
    return {
        rate: _compute_rate_intervals(cells["tp"], cells[key], group_count)
        if key in cells
        else GroupIntervals(undefined, undefined)
        for rate, key in FAILURE_KEYS.items()
    }


def _compute_rate_intervals(
    successes: tuple[IntArray, IntArray], failures: tuple[IntArray, IntArray], size: int
) -> GroupIntervals:
    """`successes` and `failures` hold the ids of the non-empty (image, group) cells, and their counts."""
    cell_ids = sort_unique(np.concatenate([successes[0], failures[0]]))
    image, group = np.divmod(cell_ids, size)
    in_cell = np.array(
        [np.bincount(cell_ids.searchsorted(ids), counts, len(cell_ids)) for ids, counts in (successes, failures)], float
    )
    in_image = np.array([np.bincount(image, counts) for counts in in_cell], float)

    def sum_by_group(moments: FloatArray) -> FloatArray:
        return np.array([np.bincount(group, moment, size) for moment in moments], float)

    # Removing a group changes only the images that hold it, so all complements together take linear time.
    change = _compute_moments(*(in_image[:, image] - in_cell)) - _compute_moments(*in_image[:, image])
    outside = _compute_moments(*in_image).sum(axis=1, keepdims=True) + sum_by_group(change)
    return GroupIntervals(_compute_interval(sum_by_group(_compute_moments(*in_cell))), _compute_interval(outside))


def _compute_moments(successes: Array, failures: Array) -> FloatArray:
    """Return the terms, per image, whose sums determine an interval."""
    terms = [successes, failures, successes**2, successes * failures, failures**2, successes > 0, failures > 0]
    return np.array(terms, float)


def _compute_interval(moments: FloatArray) -> Interval:
    successes, failures, success_squares, products, failure_squares, success_images, failure_images = moments
    total = np.where(successes + failures > 0, successes + failures, np.nan)
    p, q = successes / total, failures / total
    # Design effects: from the cluster-robust variance of a ratio, and if each image's cases always agreed.
    squared_residuals = q * q * success_squares - 2 * p * q * products + p * p * failure_squares
    observed_effect = squared_residuals / np.where(p * q > 0, total * p * q, np.inf)
    correlated_effect = (success_squares + 2 * products + failure_squares) / total
    # The observed effect needs several images with each outcome, so it is shrunk towards the other by their number.
    weight = np.maximum(np.minimum(np.minimum(success_images, failure_images), total / correlated_effect) - 1, 0)
    size = total / np.maximum((weight * observed_effect + correlated_effect) / (weight + 1), 1)
    centre, margin = size * p + _Z**2 / 2, _Z * np.sqrt(size * p * q + _Z**2 / 4)
    low, high = (centre - margin) / (size + _Z**2), (centre + margin) / (size + _Z**2)
    return Interval(np.where(p == 0, 0.0, low), np.where(q == 0, 1.0, high))
