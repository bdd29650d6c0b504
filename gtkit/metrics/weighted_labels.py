"""The metrics of a classifier of whole images under integer image weights: also accuracy and macro F1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from gtkit.metrics.confusion import Confusion
from gtkit.metrics.weighted import RankedPredictions, WeightedMetrics
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class WeightedLabelMetrics(WeightedMetrics):
    label_keys: tuple[str, ...]
    """The metrics that apply, except AP."""
    true_positives: Any
    errors: Any
    """Both (images, classes) and sparse. `errors` counts false positives and false negatives."""

    @classmethod
    def from_confusion(
        cls, confusion: Confusion, ranking: RankedPredictions | None, label_keys: tuple[str, ...]
    ) -> WeightedLabelMetrics:
        """Return the metrics `label_keys` of `confusion`, and the AP of `ranking` if that is given."""
        entries = confusion.table.entries

        def count_entries(mask: BoolArray, label: IntArray) -> Any:
            shape = len(confusion.table.truth.images), entries.background
            return csr_array((np.ones(np.count_nonzero(mask)), (entries.image[mask], label[mask])), shape)

        errors = count_entries(entries.fp, entries.predicted_label) + count_entries(entries.fn, entries.true_label)
        return cls(confusion.by_image, ranking, label_keys, count_entries(entries.tp, entries.true_label), errors)

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.label_keys, "ap") if self.ranking else self.label_keys

    @property
    def is_correct(self) -> BoolArray:
        """Per image, whether it has neither a false positive nor a false negative."""
        is_correct: BoolArray = self.by_image["fp"] + self.by_image["fn"] == 0
        return is_correct

    def get_image_contributions(self, key: str) -> FloatArray:
        if key == "accuracy":
            return self.is_correct[:, None].astype(float)
        if key == "macro_f1":  # square roots as class weights keep different sets of classes from summing alike
            class_weights = np.sqrt(np.arange(self.errors.shape[1]) + np.pi)
            return np.column_stack([self.true_positives @ class_weights, self.errors @ class_weights])
        return super().get_image_contributions(key)

    def compute_metrics(self, weights: IntArray) -> dict[str, FloatArray]:
        doubled_tp = 2 * (weights @ self.true_positives)
        denominators = doubled_tp + weights @ self.errors
        with np.errstate(invalid="ignore"):
            metrics = super().compute_metrics(weights) | {
                "accuracy": weights @ self.is_correct / weights.sum(axis=1),
                "macro_f1": np.nansum(doubled_tp / denominators, axis=1) / np.count_nonzero(denominators, axis=1),
            }
        return {key: metrics[key] for key in self.keys}
