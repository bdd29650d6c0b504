"""The match table. Every count, curve and sheet derives from it, which keeps them consistent."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.pairs import Pairs
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, indices_to_mask, take_with_fill

SIZE_BUCKETS = ("small", "medium", "large")


def assign_size_buckets(area: FloatArray) -> IntArray:
    """Return the index into `SIZE_BUCKETS` for each `area`."""
    size: IntArray = (area >= 32**2).astype(np.int8) + (area > 96**2)
    return size


@dataclass(frozen=True)
class AggregatedNegatives:
    """The true negatives of a large table, stored as aggregates instead of rows."""

    counts: IntArray
    """(predictions, SIZE_BUCKETS): how many have each prediction's class."""
    image_counts: IntArray
    """How many are in each image."""
    scores: dict[int, FloatArray]
    """The scores of each class, in ascending order. Scores of negative infinity may be under `NO_CLASS`."""
    read_blocks: Callable[[], Iterable[tuple[IntArray, IntArray, FloatArray]]]
    """Reads them again, and yields blocks of their (class, image, score)."""


@dataclass(frozen=True)
class ConfusionEntries:
    """One row per counted case of the confusion matrix, excluding true negatives.

    A missing `truth` or `prediction` row is -1, and a missing label is `background`.
    """

    truth: IntArray
    prediction: IntArray
    overlap: FloatArray
    image: IntArray
    true_label: IntArray
    predicted_label: IntArray
    background: int

    @cached_property
    def tp(self) -> BoolArray:
        return np.equal(self.true_label, self.predicted_label)

    @cached_property
    def fp(self) -> BoolArray:
        return ~self.tp & np.less(self.predicted_label, self.background)

    @cached_property
    def fn(self) -> BoolArray:
        return ~self.tp & np.less(self.true_label, self.background)


@dataclass(frozen=True)
class MatchTable:
    """The result of matching `predictions` to `truth`."""

    truth: AnnotationSet
    predictions: AnnotationSet
    pairs: Pairs
    """Each prediction's matched object, at any score. Excludes ignored objects."""
    ignored: BoolArray
    """Per prediction: it is neither a true nor a false positive, at any score."""
    accepted: BoolArray
    """Per prediction: it is predicted positive."""
    is_one_to_one: bool
    """True for detections, where each object is a case. False for windows, where each window is a case."""
    cross_class_pairs: Pairs | None = None
    """Unmatched accepted detections, paired with unmatched objects of other classes."""
    aggregated_negatives: AggregatedNegatives | None = None

    @property
    def aggregated_scores(self) -> dict[int, FloatArray]:
        return self.aggregated_negatives.scores if self.aggregated_negatives else {}

    @cached_property
    def negatives(self) -> IntArray:
        """Per prediction, the number of true negatives of its class that it represents."""
        row_negatives = (self.background & ~self.accepted).view(np.int8)
        negatives: IntArray = (
            row_negatives + self.aggregated_negatives.counts.sum(axis=1) if self.aggregated_negatives else row_negatives
        )
        return negatives

    @cached_property
    def image_negatives(self) -> IntArray:
        """Per image, the number of true negatives."""
        counts = np.bincount(self.predictions.image[self.background & ~self.accepted], minlength=len(self.truth.images))
        return counts + self.aggregated_negatives.image_counts if self.aggregated_negatives else counts

    @cached_property
    def same_class_pairs(self) -> Pairs:
        """The pairs that are true positives when accepted."""
        return self.pairs[self.truth.label[self.pairs.truth] == self.predictions.label[self.pairs.prediction]]

    @cached_property
    def background(self) -> BoolArray:
        """Per prediction: it is neither ignored nor matched."""
        return ~indices_to_mask(self.pairs.prediction, len(self.predictions)) & ~self.ignored

    @cached_property
    def positives(self) -> IntArray:
        """Per class, the number of actual positives."""
        rows = ~self.truth.ignored if self.is_one_to_one else self.pairs.truth
        return np.bincount(self.truth.label[rows], minlength=len(self.truth.classes))

    @cached_property
    def entries(self) -> ConfusionEntries:
        paired, unmatched_truth = self.pairs, np.empty(0, np.intp)
        if self.is_one_to_one:
            paired = Pairs.concatenate(
                [paired[self.accepted[paired.prediction]], *filter(None, [self.cross_class_pairs])]
            )
            unmatched_truth = np.flatnonzero(~self.truth.ignored & ~indices_to_mask(paired.truth, len(self.truth)))
        unmatched_predictions = np.flatnonzero(
            self.accepted & ~self.ignored & ~indices_to_mask(paired.prediction, len(self.predictions))
        )
        truth = np.concatenate([paired.truth, unmatched_truth, np.full(len(unmatched_predictions), -1)])
        prediction = np.concatenate([paired.prediction, np.full(len(unmatched_truth), -1), unmatched_predictions])
        background = len(self.truth.classes)
        accepted_prediction = np.where(take_with_fill(self.accepted, prediction, False), prediction, -1)
        return ConfusionEntries(
            truth=truth,
            prediction=prediction,
            overlap=np.concatenate(
                [paired.overlap, np.full(len(unmatched_truth) + len(unmatched_predictions), np.nan)]
            ),
            image=np.maximum(
                take_with_fill(self.truth.image, truth, -1), take_with_fill(self.predictions.image, prediction, -1)
            ),
            true_label=take_with_fill(self.truth.label, truth, background),
            predicted_label=take_with_fill(self.predictions.label, accepted_prediction, background),
            background=background,
        )
