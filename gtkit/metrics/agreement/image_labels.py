"""Agreement on labels of whole images.

Unlike objects, the units are known in advance. So a unit on which no annotator gave a label counts as agreement.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from gtkit.matching.image_labels import PooledLabels, PooledMultiLabels
from gtkit.metrics.agreement.krippendorff import KrippendorffAlpha, compute_alpha
from gtkit.metrics.agreement.pairwise import PairwiseAgreement
from gtkit.utils.arrays import Array, FloatArray


@dataclass(frozen=True)
class PairwiseLabelAgreement(PairwiseAgreement):
    pool: PooledLabels

    @cached_property
    def by_pair(self) -> dict[str, Array]:
        """Also the number of units that were `compared` and `agreed` on. `chance` is over all those units."""
        counts = super().by_pair
        compared, paired = counts["images"] * self.pool.unit_count_per_image, counts["matched"] + counts["relabelled"]
        unlabelled_a, unlabelled_b = compared - paired - counts["only_a"], compared - paired - counts["only_b"]
        chance_count = self._sum_marginal_products() + unlabelled_a * unlabelled_b.astype(float)
        return counts | {
            "compared": compared,
            "agreed": counts["matched"] + unlabelled_a - counts["only_b"],
            "chance": chance_count / np.where(compared > 0, compared, np.nan) ** 2,
        }

    def _sum_marginal_products(self) -> FloatArray:
        """Per pair, multiply the two annotators' counts of each answer on their shared images, and sum the products."""
        pool, annotator_count = self.pool, len(self.pool.image_coverage)
        answer_count = max(len(pool.boxes.classes), 1)
        answers = csr_array(
            (np.ones(len(pool.boxes)), (pool.annotator * answer_count + pool.answer, pool.boxes.image)),
            (annotator_count * answer_count, pool.image_coverage.shape[1]),
        )
        cells = (answers @ csr_array(pool.image_coverage.T, dtype=float)).tocoo()
        annotator, answer = np.divmod(cells.row, answer_count)
        marginals = csr_array(
            (cells.data, (annotator * annotator_count + cells.col, answer)), (annotator_count**2, answer_count)
        )
        first, second = self.annotators
        products = marginals[first * annotator_count + second].multiply(marginals[second * annotator_count + first])
        return np.asarray(products.sum(axis=1))


@dataclass(frozen=True)
class LabelAlpha(KrippendorffAlpha):
    """Alpha whose unit is an image or, with several labels per image, one class of an image."""

    pool: PooledLabels

    @cached_property
    def _coincidences(self) -> tuple[Any, Any]:
        annotator_counts = self.pool.image_coverage.sum(axis=0)
        object_counts = np.bincount(self.votes.image, minlength=len(annotator_counts))
        return self._count_coincidences(annotator_counts * (self.pool.unit_count_per_image - object_counts))

    def _compute_weighted_alphas(self, weights: FloatArray) -> FloatArray:
        if not isinstance(self.pool, PooledMultiLabels):
            return super()._compute_weighted_alphas(weights)
        frequencies, observed = (sums @ weights for sums in self._coincidences)
        # Each class has its own share of the units. The last row, of "no" answers, gives the alpha over all units.
        totals = np.tile(frequencies.sum(axis=0), (len(frequencies), 1))
        totals[:-1] /= max(self.pool.unit_count_per_image, 1)
        return compute_alpha(totals, observed, frequencies * (totals - frequencies))
