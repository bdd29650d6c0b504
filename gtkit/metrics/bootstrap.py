"""Significance tests for the difference between two sets: a paired bootstrap and a sign test over images."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.special import bdtr, stdtr, stdtrit

from gtkit.metrics.weighted import WeightedMetrics
from gtkit.utils.arrays import FloatArray, IntArray, map_in_threads
from gtkit.utils.stages import log_stage

ALPHA = 0.05
MIN_DIFFERING_IMAGES = 6  # with fewer, even a unanimous result has a probability above ALPHA
_BATCH_ELEMENTS = 1 << 17  # resamples times true positives per batch, sized to fit the CPU cache


@dataclass(frozen=True)
class MetricDifference:
    """One metric of a set minus that of the baseline. NaN where undefined or not requested."""

    key: str
    baseline: float
    value: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan

    @property
    def difference(self) -> float:
        return self.value - self.baseline

    @property
    def verdict(self) -> str | None:
        if math.isnan(self.p):
            return None
        return "cannot tell" if self.p >= ALPHA else "better" if self.difference > 0 else "worse"

    def swap_sets(self) -> MetricDifference:
        """Return the same test with the roles of the set and the baseline exchanged."""
        return MetricDifference(self.key, self.value, self.baseline, -self.high, -self.low, self.p)


def resample_metrics(metrics: WeightedMetrics, images: IntArray, resamples: int, seed: int) -> dict[str, FloatArray]:
    """Return each of `metrics` on `resamples` bootstrap samples of the image indices `images`.

    The samples depend only on `seed`, so calls for different sets are paired.
    """
    batch_size = _BATCH_ELEMENTS // max(metrics.size, 1) + 1

    def sample_weights(resample_index: int) -> IntArray:
        sample = np.random.default_rng([seed, resample_index]).integers(len(images), size=len(images))
        return np.bincount(images[sample] + 1, minlength=metrics.image_count + 1)[1:]  # index -1 counts nothing

    def compute_batch(start: int) -> dict[str, FloatArray]:
        return metrics.compute_metrics(
            np.array([sample_weights(index) for index in range(start, min(start + batch_size, resamples))], np.int32)
        )

    with log_stage("Resampling images"):
        parts = map_in_threads(compute_batch, range(0, resamples, batch_size))
    return {key: np.concatenate([np.empty(0), *(part[key] for part in parts)]) for key in metrics.keys}


def compute_significance(
    estimate: MetricDifference, samples: FloatArray, image_count: int, differing_count: int
) -> MetricDifference:
    """Return `estimate` with a Student's t interval and a p-value, from its bootstrap `samples`.

    Of the `image_count` images, only the `differing_count` on which the sets differ carry evidence, so those set the
    degrees of freedom.
    """
    samples, difference = samples[~np.isnan(samples)], estimate.difference
    if math.isnan(difference):
        return estimate
    if not differing_count:
        return replace(estimate, low=difference, high=difference, p=1.0)
    if differing_count < 2 or len(samples) < 2:
        return replace(estimate, p=1.0)
    standard_error = max(float(samples.std(ddof=1)) * math.sqrt(image_count / (image_count - 1)), 1e-12)
    margin = standard_error * float(stdtrit(differing_count - 1, 1 - ALPHA / 2))
    p = (
        2 * float(stdtr(differing_count - 1, -abs(difference) / standard_error))
        if differing_count >= MIN_DIFFERING_IMAGES
        else 1.0
    )
    p = max(p, sys.float_info.min)  # the tail probability underflows to 0 when the samples barely vary
    return replace(estimate, low=max(difference - margin, -1), high=min(difference + margin, 1), p=p)


def compute_sign_tests(images: IntArray, labels: IntArray, changes: IntArray) -> FloatArray:
    """Return, per class, the p-value that its objects are gained as often as lost, adjusted over the classes.

    Each object has an entry in `images`, `labels` and `changes` (1 or -1). The objects of one image are not
    independent, so an image counts once, by the sign of its net change. Too few such images give NaN.
    """
    class_count = int(labels.max()) + 1
    cells, cell_indices = np.unique(images.astype(np.int64) * class_count + labels, return_inverse=True)
    signs = np.sign(np.bincount(cell_indices, changes))
    gains, losses = (np.bincount(cells[signs == sign] % class_count, minlength=class_count) for sign in (1, -1))
    p_values = np.minimum(2 * bdtr(np.minimum(gains, losses), gains + losses, 0.5), 1)
    return apply_holm_correction(np.where(gains + losses >= MIN_DIFFERING_IMAGES, p_values, np.nan).tolist())


def apply_holm_correction(p_values: Sequence[float]) -> FloatArray:
    """Return `p_values` adjusted by Holm's method, which keeps the family-wise error rate at `ALPHA`."""
    adjusted = np.array(p_values, float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    adjusted[order] = np.minimum(np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
