"""Evaluate a classifier against a truth without boxes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.operating_point import OperatingPoint
from gtkit.evaluation.requirements import MetricGroup, prefix_keys
from gtkit.formats.tabular.column_mapping import IMAGE_ROLES, infer_column_role
from gtkit.geometry.pairs import Pairs
from gtkit.i18n.message import _
from gtkit.matching.match_table import MatchTable
from gtkit.matching.windows import find_whole_image_pairs
from gtkit.metrics.class_averages import build_macro_average, build_weighted_average
from gtkit.metrics.class_scores import ClassCurve, compute_class_curve, count_top_k_hits
from gtkit.metrics.confusion import Confusion, SingleLabelConfusion
from gtkit.metrics.curves import MAX_THRESHOLDS
from gtkit.metrics.expression import Expression, compute_nanmean
from gtkit.metrics.rates import (
    Counts,
    build_proportions,
    compute_class_matrix_rates,
    compute_matrix_rates,
)
from gtkit.options.scoring import WindowMatchingOptions, WindowsOptions
from gtkit.utils.arrays import FloatArray, IntArray, indices_to_mask, scatter_with_fill

_MAX_CURVE_POINTS = 100_000  # of all classes together
_MIN_CLASS_POINTS = 20


class LabelEvaluation(ClassificationEvaluation):
    """Scores whole images, or the rows of a table, against their true labels."""

    def __init__(self, truth: AnnotationSet, predictions: AnnotationSet, options: WindowMatchingOptions) -> None:
        if isinstance(options, WindowsOptions) and options.nms is not None:
            raise options.make_option_error("nms", _("it only for windows with boxes"))
        self._is_paired = truth.images is predictions.images
        super().__init__(truth, predictions, options)

    def _check_verdicts(self, raw_predictions: AnnotationSet, is_binary: bool) -> None:
        if not self._is_paired and self.aligned.class_scores is None:  # otherwise no column can be a copy of the truth
            super()._check_verdicts(raw_predictions, is_binary)

    @property
    def has_one_input(self) -> bool:
        return self._is_paired and self.truth.source.path == self.predictions.source.path

    @property
    def case_noun(self) -> str:
        has_images = any(infer_column_role(name) in IMAGE_ROLES for name in self.truth.source.column_names)
        return "row" if self._is_paired and not has_images else "image"

    @cached_property
    def has_background(self) -> bool:
        if self.aligned.is_multi_label or self.aligned.negative_name is not None or not self.is_multiclass:
            return True
        return len(self.truth) < len(self.truth.images) or not self.accepted.all()

    @cached_property
    def matches(self) -> MatchTable:
        """A single-label row has at most one true label, which a lookup finds without sorting."""
        if self.aligned.is_multi_label:
            pairs = find_whole_image_pairs(self.truth, self.predictions, same_class=True)
        else:
            truth_rows = scatter_with_fill(np.arange(len(self.truth)), self.truth.image, len(self.truth.images), -1)[
                self.predictions.image
            ]
            rows = np.flatnonzero(truth_rows >= 0)
            pairs = Pairs(rows, truth_rows[rows], np.ones(len(rows)))
        is_accepted = np.ones(len(self.predictions), bool)
        return MatchTable(
            self.truth,
            self.predictions,
            pairs,
            ~is_accepted,
            is_accepted,
            is_one_to_one=False,
            aggregated_negatives=self._aggregated_negatives,
        )

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(self.table) if self.aligned.is_multi_label else SingleLabelConfusion(self.table)

    @cached_property
    def _pairs(self) -> Pairs:
        return self.matches.pairs

    @cached_property
    def true_labels(self) -> IntArray:
        """Each image's class, or one past the last for a negative. For single-label problems."""
        return scatter_with_fill(self.truth.label, self.truth.image, len(self.truth.images), len(self.truth.classes))

    @cached_property
    def predicted_labels(self) -> IntArray:
        """As `true_labels`, for the accepted predictions."""
        rows = self.accepted & (self.predictions.label != NO_CLASS)
        images, labels = self.predictions.image[rows], self.predictions.label[rows]
        return scatter_with_fill(labels, images, len(self.truth.images), len(self.truth.classes))

    @cached_property
    def class_view(self) -> LabelEvaluation:
        """This evaluation with the negative class as one more class, as per-class metrics and averages treat it."""
        aligned, names = self.aligned, self.truth.classes.display_names
        if aligned.negative_name is None or aligned.label_count > len(names) + 1 or self.options.classes:
            return self
        classes, images = Catalog([*names, aligned.negative_name]), np.arange(len(self.truth.images), dtype=np.int32)
        flags = np.zeros(len(images), bool)
        truth, predictions = (
            AnnotationSet(self.truth.source, self.truth.images, classes, images, labels, images, None, flags, flags)
            for labels in (self.true_labels, self.predicted_labels)
        )
        view = object.__new__(LabelEvaluation)
        BaseEvaluation.__init__(view, replace(aligned, truth=truth, negative_name=None), predictions, self.options)
        thresholds = self.operating_point.by_class
        view.unit, view._is_paired = self.unit, self._is_paired
        view.operating_point = OperatingPoint(None, None if thresholds is None else np.append(thresholds, np.nan))
        if not (self.is_multiclass and aligned.class_scores):
            view.class_ap = np.append(self.class_ap, np.nan)
        return view

    @cached_property
    def macro(self) -> dict[str, Expression]:
        if self.class_view is not self:
            return self.class_view.macro
        rates = self.class_rates
        return super().macro | {key: build_macro_average(rates[key], rates["f1"]) for key in ("precision", "recall")}

    @cached_property
    def weighted(self) -> dict[str, Expression]:
        """Precision, recall and F1, averaged over the classes with their true counts as weights."""
        view = self.class_view
        supports = Expression.from_variable("classes.total", view.table.positives)
        return {key: build_weighted_average(view.class_rates[key], supports) for key in ("precision", "recall", "f1")}

    @cached_property
    def counts(self) -> Counts:
        """Without a negative class there is no count of true negatives, and every error is a wrong class."""
        return super().counts if self.has_background else replace(super().counts, tn=None)

    @cached_property
    def rates(self) -> dict[str, Expression]:
        rates = super().rates
        return rates if self.has_background else {"accuracy": rates["recall"], **rates}

    @cached_property
    def matrix_rates(self) -> dict[str, Expression]:
        if self.aligned.is_multi_label or not self.is_multiclass:
            return compute_matrix_rates(self.counts, None, None)
        view = self.class_view
        if len(view.truth) < len(view.truth.images):  # some images are in no class
            return super().matrix_rates
        correct, total = build_proportions(self.counts)["accuracy" if self.has_background else "recall"]
        rates = compute_class_matrix_rates(correct, total, view.class_counts, view.class_rates["recall"])
        # Rejected predictions are one more column of the matrix, which MCC must count.
        return rates | {"mcc": super().matrix_rates["mcc"]} if view.has_background else rates

    @cached_property
    def class_curves(self) -> list[ClassCurve]:
        """The one-vs-rest curve of each class. Empty without a score per class."""
        if (class_scores := self.aligned.class_scores) is None:
            return []
        truth, scores = class_scores.truth, class_scores.scores
        index_by_name = {name: index for index, name in enumerate(truth.classes.display_names)}
        max_points = min(MAX_THRESHOLDS, max(_MAX_CURVE_POINTS // len(self.truth.classes), _MIN_CLASS_POINTS))
        return [
            compute_class_curve(
                scores[:, index], indices_to_mask(truth.image[truth.label == index], len(scores)), max_points
            )
            for index in map(index_by_name.__getitem__, self.truth.classes.display_names)
        ]

    @cached_property
    def class_ap(self) -> FloatArray:
        if self.class_curves:
            return np.array([curve.average_precision for curve in self.class_curves])
        return super().class_ap

    @cached_property
    def class_roc_auc(self) -> FloatArray:
        return np.array([curve.roc_auc for curve in self.class_curves] or [np.nan] * len(self.truth.classes))

    @cached_property
    def roc_auc(self) -> float:
        if self.is_multiclass and self.aligned.class_scores:
            return compute_nanmean(self.class_view.class_roc_auc)
        return super().roc_auc

    @cached_property
    def top_k_hits(self) -> IntArray:
        """For k from 1, the number of images whose true class is among the k highest scores."""
        class_scores = self.aligned.class_scores
        if class_scores is None or self.aligned.is_multi_label:
            return np.empty(0, np.intp)
        return count_top_k_hits(class_scores.scores[class_scores.truth.image], class_scores.truth.label)

    @cached_property
    def label_metrics(self) -> dict[str, float]:
        """The subset accuracy of a multi-label problem, or else the top-k accuracy for each k."""
        if self.aligned.is_multi_label:
            counts = self.confusion.by_image
            return {"subset_accuracy": float(np.mean(counts["fp"] + counts["fn"] == 0))}
        hits = enumerate(self.top_k_hits.tolist(), 1)
        return {f"top_{k}_accuracy": count / len(self.truth.images) for k, count in hits}

    def iterate_metric_groups(self) -> Iterator[MetricGroup]:
        yield from super().iterate_metric_groups()
        yield {**self.label_metrics, **prefix_keys("weighted", self.weighted)}

    def iterate_class_metric_groups(self) -> Iterator[MetricGroup]:
        yield from super().iterate_class_metric_groups()
        yield {"roc_auc": self.class_roc_auc}
