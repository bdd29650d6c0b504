"""Krippendorff's alpha for nominal data: each object is a unit, and "no object" is a value like any class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from gtkit.metrics.agreement.voting import Votes
from gtkit.utils.arrays import FloatArray, IntArray

RESAMPLES = 1_000
_BATCH_ELEMENTS = 2_000_000


@dataclass(frozen=True)
class KrippendorffAlpha:
    """Each array holds the one-vs-rest alpha of every class, and then the overall alpha. NaN is undefined."""

    votes: Votes

    @cached_property
    def values(self) -> FloatArray:
        values: FloatArray = self._compute_weighted_alphas(np.ones((self._coincidences[0].shape[1], 1)))[:, 0]
        return values

    @cached_property
    def intervals(self) -> FloatArray:
        """(2, classes + 1): 95% percentile intervals. The seeded bootstrap is over images, whose objects correlate."""
        frequencies = self._coincidences[0]
        bounds, image_count = np.full((2, len(self.values)), np.nan), frequencies.shape[1]
        image_counts = np.append(np.diff(frequencies.indptr)[:-1], [image_count])
        if not len(rows := np.flatnonzero((image_counts > 1) & ~np.isnan(self.values))):
            return bounds
        rng, samples = np.random.default_rng(0), []
        for batch in np.array_split(
            np.arange(RESAMPLES), min(RESAMPLES * image_count // _BATCH_ELEMENTS + 1, RESAMPLES)
        ):
            weights = [np.bincount(rng.integers(image_count, size=image_count), minlength=image_count) for _ in batch]
            samples.append(self._compute_weighted_alphas(np.array(weights, float).T)[rows])
        bounds[:, rows] = np.nanquantile(np.hstack(samples), [0.025, 0.975], axis=1)
        return bounds

    @cached_property
    def _coincidences(self) -> tuple[Any, Any]:
        return self._count_coincidences(np.zeros(len(self.votes.pool.boxes.images), np.intp))

    def _count_coincidences(self, unanimous_counts: IntArray) -> tuple[Any, Any]:
        """Return two (values, images) matrices: each value's frequency, and its coincidences with other values.

        `unanimous_counts` holds, per image, the number of "no object" values in units that have no annotation.
        """
        votes, no_object_value = self.votes, len(self.votes.pool.boxes.classes)
        unit, value, count, _ = votes.cells
        all_units = np.arange(len(votes.annotation_count))
        unit, value = np.append(unit, all_units), np.append(value, np.full(len(all_units), no_object_value))
        count = np.append(count, votes.annotator_count - votes.annotation_count)
        is_pairable = (votes.annotator_count[unit] > 1) & (count > 0)
        unit, value, count = unit[is_pairable], value[is_pairable], count[is_pairable]
        disagreements = count * (votes.annotator_count[unit] - count) / (votes.annotator_count[unit] - 1)
        extra_images = np.flatnonzero((unanimous_counts > 0) & (votes.pool.image_coverage.sum(axis=0) > 1))
        images, image = np.unique(np.append(votes.image[unit], extra_images), return_inverse=True)
        value = np.append(value, np.full(len(extra_images), no_object_value))
        count = np.append(count, unanimous_counts[extra_images])
        disagreements = np.pad(disagreements, (0, len(extra_images)))
        shape = no_object_value + 1, len(images)
        return csr_array((count, (value, image)), shape, float), csr_array((disagreements, (value, image)), shape)

    def _compute_weighted_alphas(self, weights: FloatArray) -> FloatArray:
        """Return a column of alphas for each column of the image `weights`."""
        frequencies, observed = (sums @ weights for sums in self._coincidences)
        total = frequencies.sum(axis=0)
        expected = frequencies * (total - frequencies)
        observed[-1], expected[-1] = observed.sum(axis=0), expected.sum(axis=0)
        return compute_alpha(total, observed, expected)


def compute_alpha(total: FloatArray, observed: FloatArray, expected: FloatArray) -> FloatArray:
    """Return alpha from the `total` number of values, and the `observed` and `expected` sums of disagreement."""
    alphas: FloatArray = 1 - (total - 1) * observed / np.where(expected > 0, expected, np.nan)
    return alphas
