"""The matches between annotators, counted by pair of annotators and by class."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.sparse import csr_array

from gtkit.matching.multi_annotator import PooledAnnotations
from gtkit.metrics.expression import Expression
from gtkit.utils.arrays import Array, BoolArray, IntArray, sort_unique


@dataclass(frozen=True)
class PairwiseAgreement:
    pool: PooledAnnotations

    @cached_property
    def annotators(self) -> tuple[IntArray, IntArray]:
        """The two annotators of each pair."""
        first, second = np.triu_indices(len(self.pool.image_coverage), 1)
        return first, second

    @cached_property
    def by_pair(self) -> dict[str, Array]:
        """The counts, the mean IoU of the paired boxes, and the proportion of them whose labels agree by chance."""
        pool = self.pool
        (first_annotator, second_annotator) = self.annotators
        (first_labels, second_labels) = self._labels
        annotator_count, coverage = len(pool.image_coverage), csr_array(pool.image_coverage, dtype=np.int64)
        pair = pool.annotator[pool.pairs.truth] * annotator_count + pool.annotator[pool.pairs.prediction]
        box_counts = csr_array((np.ones(len(pool.boxes), np.int64), (pool.annotator, pool.boxes.image)), coverage.shape)
        shared_counts = (box_counts @ coverage.T).toarray()  # one annotator's objects on another's images

        def sum_by_pair(weights: Array | None = None) -> Array:
            return np.bincount(pair, weights, annotator_count * annotator_count).take(
                first_annotator * annotator_count + second_annotator
            )

        paired, matched = sum_by_pair(), sum_by_pair(self._is_same_class).astype(np.int64)
        shape = (annotator_count * annotator_count, len(pool.boxes.classes))
        denominator = np.where(paired > 0, paired, np.nan)
        first, second = (
            csr_array((np.ones(len(pair)), (pair, label)), shape) for label in (first_labels, second_labels)
        )
        return {
            "images": (coverage @ coverage.T).toarray()[first_annotator, second_annotator],
            "matched": matched,
            "relabelled": paired - matched,
            "only_a": shared_counts[first_annotator, second_annotator] - paired,
            "only_b": shared_counts[second_annotator, first_annotator] - paired,
            "mean_iou": (sum_by_pair(pool.pairs.overlap) / denominator).round(12),
            "chance": first.multiply(second).sum(axis=1)[first_annotator * annotator_count + second_annotator]
            / denominator**2,
        }

    @cached_property
    def by_class(self) -> dict[str, Array]:
        """Summed over the pairs of annotators. A relabelled object counts under both its classes."""
        boxes, is_same_class, (first_labels, second_labels) = self.pool.boxes, self._is_same_class, self._labels
        class_count = len(boxes.classes)
        comparison_counts = np.bincount(
            boxes.label, self.pool.image_coverage.sum(axis=0)[boxes.image] - 1, class_count
        ).astype(np.int64)
        matched = np.bincount(first_labels[is_same_class], minlength=class_count)
        relabelled = np.bincount(
            np.append(first_labels[~is_same_class], second_labels[~is_same_class]), minlength=class_count
        )
        overlap = np.bincount(first_labels[is_same_class], self.pool.pairs.overlap[is_same_class], class_count)
        return {
            "matched": matched,
            "relabelled": relabelled,
            "unpaired": comparison_counts - 2 * matched - relabelled,
            "mean_iou": (overlap / np.where(matched > 0, matched, np.nan)).round(12),
        }

    @cached_property
    def class_confusions(self) -> tuple[IntArray, IntArray, IntArray]:
        """The two classes of each confusion, and the number of objects that were given both."""
        pool, class_count = self.pool, max(len(self.pool.boxes.classes), 1)
        object_index = pool.object_index[pool.pairs.truth]
        is_confused = ~self._is_same_class & (object_index == pool.object_index[pool.pairs.prediction])
        low, high = np.sort(np.array(self._labels)[:, is_confused], axis=0)
        cells = sort_unique((object_index[is_confused] * class_count + low) * class_count + high) % (
            class_count * class_count
        )
        cell, count = np.unique(cells, return_counts=True)
        return cell // class_count, cell % class_count, count

    @cached_property
    def _labels(self) -> tuple[IntArray, IntArray]:
        label, pairs = self.pool.boxes.label, self.pool.pairs
        return label[pairs.truth], label[pairs.prediction]

    @cached_property
    def _is_same_class(self) -> BoolArray:
        is_same_class: BoolArray = self._labels[0] == self._labels[1]
        return is_same_class


def compute_pair_rates(counts: Mapping[str, Expression]) -> dict[str, Expression]:
    """Return, from `counts`, the class-agnostic F1, and the label agreement as a proportion and as Cohen's kappa."""
    paired = counts["matched"] + counts["relabelled"]
    rates = {"f1": 2 * paired / (2 * paired + counts["only_a"] + counts["only_b"])}
    rates["same_label"] = counts["matched"] / paired
    if chance := counts.get("chance"):
        rates["kappa"] = compute_kappa(counts["matched"], paired, chance)
    return rates


def compute_kappa(agreed: Expression, compared: Expression, chance: Expression) -> Expression:
    """Return Cohen's kappa for `agreed` of `compared` units, where the proportion `chance` would agree at random."""
    return (agreed - chance * compared) / (compared - chance * compared)
