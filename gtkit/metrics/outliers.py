"""Significance tests that keep chance results out of a report's insights.

Each holds its false positive rate below about 5% over all `test_count` candidates (Bonferroni).
"""

import math
lazy from statistics import NormalDist

import numpy as np

from gtkit.utils.arrays import Array, BoolArray, IntArray

_SIGNIFICANCE_LEVEL = 0.05
_MIN_RATE_GAP = 0.05
_MAX_CANDIDATES = 10


def exceeds_rate(count: Array, total: Array | int, rate: Array, test_count: int) -> BoolArray:
    """Return whether `count` of `total` independent cases significantly exceeds `rate`, by the Chernoff bound."""
    observed, expected = (np.clip(value, 1e-12, 1 - 1e-12) for value in (count / np.maximum(total, 1), rate))
    divergence = observed * np.log(observed / expected) + (1 - observed) * np.log((1 - observed) / (1 - expected))
    return np.asarray((observed > expected) & (total * divergence > math.log(test_count / _SIGNIFICANCE_LEVEL)))


def has_nonzero_mean(values: Array, image: IntArray, test_count: int = 1) -> bool:
    """Return whether the mean of `values` differs significantly from 0. Values with the same `image` may correlate."""
    sums = np.bincount(image, values)
    critical_value = NormalDist().inv_cdf(1 - _SIGNIFICANCE_LEVEL / (2 * test_count))
    return bool(abs(sums.sum()) > critical_value * np.sqrt(np.square(sums).sum()))


def find_outlier_group(group: IntArray, image: IntArray, is_failure: BoolArray) -> int | None:
    """Among the groups that fail significantly more often than the rest, return the one with the most failures.

    The arrays have one row per case. Cases with the same `image` may correlate.
    """
    totals = np.bincount(group)
    if (group_count := int(np.count_nonzero(totals))) < 2 or is_failure.all() or not is_failure.any():
        return None
    failures = np.bincount(group[is_failure], minlength=len(totals))
    rest_rate = (failures.sum() - failures + 0.5) / (totals.sum() - totals + 1)
    candidates = np.flatnonzero(
        (failures >= (rest_rate + _MIN_RATE_GAP) * totals) & exceeds_rate(failures, totals, rest_rate, group_count)
    )
    residuals = is_failure - is_failure.mean()
    for index in candidates[np.argsort(-failures[candidates], kind="stable")][:_MAX_CANDIDATES].tolist():
        # A cluster-robust score test, which the failures of a few images cannot pass.
        if has_nonzero_mean(((group == index) - totals[index] / len(group)) * residuals, image, group_count):
            return int(index)
    return None


def find_outlier_pair(first: IntArray, second: IntArray, image: IntArray, class_sizes: IntArray) -> int | None:
    """Return a row with the most frequent (`first`, `second`) pair of classes that random errors do not explain.

    A random error is between classes in proportion to `class_sizes`, or to a class drawn uniformly. Each pair counts
    once per `image` in the test.
    """
    if (class_count := int(np.count_nonzero(class_sizes))) < 3 or not len(first):
        return None
    keys = first.astype(np.int64) * len(class_sizes) + second
    _keys, rows, pair, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    image_counts = np.bincount(np.unique(image.astype(np.int64) * len(rows) + pair) % len(rows))
    frequencies = class_sizes / class_sizes.sum()
    first_frequency, second_frequency = frequencies[first[rows]], frequencies[second[rows]]
    chance = np.maximum(
        2 * first_frequency * second_frequency / (1 - np.square(frequencies).sum()),
        (first_frequency + second_frequency) / (class_count - 1),
    )
    is_outlier = exceeds_rate(image_counts, int(image_counts.sum()), chance, math.comb(class_count, 2))
    return int(rows[(counts * is_outlier).argmax()]) if is_outlier.any() else None
