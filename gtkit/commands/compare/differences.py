"""The differences between two evaluated sets, and their paired bootstrap tests."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gtkit.commands.compare.set_result import SetResult
from gtkit.core.source import Source
from gtkit.metrics.bootstrap import MetricDifference, compute_significance
from gtkit.options.compare import CompareOptions
from gtkit.utils.arrays import IntArray, indices_to_mask, take_with_fill


@dataclass(frozen=True)
class ComparedSet:
    """One set's differences from the baseline. `newly_found` and `newly_missed` are ground truth row indices."""

    name: str
    source: Source
    differences: list[MetricDifference] = field(default_factory=list)
    newly_found: IntArray = field(default_factory=lambda: np.empty(0, np.intp))
    newly_missed: IntArray = field(default_factory=lambda: np.empty(0, np.intp))
    has_baseline_images: bool = True

    def find_difference(self, key: str) -> MetricDifference | None:
        """Return the difference in the metric `key`, or None if it was not computed."""
        return next((difference for difference in self.differences if difference.key == key), None)

    def get_verdict(self, key: str) -> str | None:
        """Return the verdict on the metric `key`, or None if there is none."""
        return difference.verdict if (difference := self.find_difference(key)) else None


@dataclass(frozen=True)
class PairTest:
    """The ranking metric of the set `name` minus that of `reference`."""

    name: str
    reference: str
    difference: MetricDifference


def compute_metrics(result: SetResult, images: IntArray) -> dict[str, float]:
    """Return the metrics of `result` on the image indices `images`."""
    weights = indices_to_mask(images[images >= 0], result.metrics.image_count)[None].astype(np.int32)
    return {key: float(values[0]) for key, values in result.metrics.compute_metrics(weights).items()}


def compute_differences(reference: SetResult, result: SetResult, options: CompareOptions) -> Sequence[MetricDifference]:
    """Return each metric of `result` minus that of `reference` on their common images, tested as `options` specify."""
    common_images = np.intersect1d(reference.truth_images, result.truth_images)
    added_images = sorted({*reference.added_images, *result.added_images})
    operands = [(operand, operand.find_images(common_images, added_images)) for operand in (reference, result)]
    reference_metrics, set_metrics = (compute_metrics(*arguments) for arguments in operands)
    differences = [
        MetricDifference(key, reference_metrics[key], set_metrics[key])
        for key in result.metrics.keys
        if key in reference_metrics
    ]
    if not options.resamples or not len(common_images):
        return differences
    reference_samples, samples = (operand.resample_images(images, options) for operand, images in operands)
    tested_differences = []
    for difference in differences:
        key = difference.key
        first, second = (
            take_with_fill(operand.metrics.get_image_contributions(key), images, 0) for operand, images in operands
        )
        differing_count = int(np.count_nonzero(~np.isclose(first, second, rtol=1e-12, atol=0).all(axis=1)))
        tested_differences.append(
            compute_significance(difference, samples[key] - reference_samples[key], len(first), differing_count)
        )
    return tested_differences
