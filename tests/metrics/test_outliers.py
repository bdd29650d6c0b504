"""The tests behind insights find planted effects, and rarely fire on random data."""

import numpy as np

from gtkit.metrics.outliers import find_outlier_group, find_outlier_pair, has_nonzero_mean


def test_false_positive_rate_is_below_the_significance_level():
    rng, image, hit_counts = np.random.default_rng(0), np.arange(600) // 6, np.zeros(3)
    for _trial in range(200):
        is_failure = rng.random(600) < rng.beta(1, 3, 100)[image]  # correlated within an image, as the groups are
        first, second = np.sort(rng.permuted(np.tile(np.arange(8), (60, 1)), axis=1)[:, :2]).T
        hit_counts += [
            find_outlier_group(rng.integers(10, size=100)[image], image, is_failure) is not None,
            find_outlier_pair(first, second, np.arange(60), np.full(8, 100)) is not None,
            has_nonzero_mean(rng.normal(size=100)[image], image, 2),
        ]
    assert hit_counts.max() <= 0.05 * 200


def test_outlier_group_needs_failures_in_many_images():
    group, index = np.arange(300) // 30, np.arange(300)
    is_failure = (group == 4) | (index % 10 == 0)
    assert find_outlier_group(group, index, is_failure) == 4
    assert find_outlier_group(group, np.where(group == 4, 0, index), is_failure) is None


def test_outlier_pair_needs_many_images_and_a_third_class():
    first, second = np.array([0, *[1] * 12]), np.array([3, *[2] * 12])
    assert find_outlier_pair(first, second, np.arange(13), np.full(6, 50)) == 1
    assert find_outlier_pair(first, second, np.zeros(13, int), np.full(6, 50)) is None
    assert find_outlier_pair(first[1:], second[1:], np.arange(12), np.array([0, 50, 50])) is None
