"""Evaluate a classifier's verdicts on candidate windows or on whole images."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from hashlib import sha256

import numpy as np

from gtkit.alignment.checks.unmapped_columns import check_answer_column
from gtkit.alignment.pipeline import align_sets
from gtkit.alignment.verdicts import (
    check_answers_follow_scores,
    get_answers,
    is_score_mirrored,
    matches_truth,
    resolve_verdicts,
)
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.implicit_negatives import complete_label_rows
from gtkit.evaluation.nms_detection import NmsEvaluation
from gtkit.evaluation.requirements import MetricGroup, prefix_keys
from gtkit.formats.tabular.columns import ChunkingUnsupportedError
from gtkit.geometry.pairs import Pairs
from gtkit.geometry.registry import find_overlapping_pairs
from gtkit.i18n.message import _
from gtkit.matching.match_table import AggregatedNegatives, MatchTable
from gtkit.matching.thresholds import filter_pairs
from gtkit.matching.windows import find_whole_image_pairs, match_windows, select_matching_pairs
from gtkit.metrics.curves import Curves
from gtkit.metrics.error_attribution import BACKGROUND_IOU, AttributedErrors, attribute_errors
from gtkit.metrics.expression import Expression
from gtkit.metrics.miss_rates import MissRates, compute_miss_rates_per_image, compute_miss_rates_per_window
from gtkit.metrics.rates import compute_matrix_rates
from gtkit.options.scoring import WindowMatchingOptions
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, argmin_by_group, indices_to_mask
lazy from gtkit.evaluation.open_images import OFFICIAL_BOXES_MESSAGE, has_official_boxes

_MIN_FP_FOR_WARNING = 10


class ClassificationEvaluation(BaseEvaluation):
    """Scores each window or image independently, so several windows may match one object."""

    command = "windows"
    options: WindowMatchingOptions
    _aggregated_negatives: AggregatedNegatives | None = None

    def __init__(self, truth: AnnotationSet, windows: AnnotationSet, options: WindowMatchingOptions) -> None:
        self.unit = "image" if windows.boxes is None else "window"
        if windows.score is None and windows.verdict is None and not len(windows.classes) and len(windows):
            remedy = _("Name a column 'verdict' (yes or no), 'label' (a class or 'background') or 'score'.")
            raise InputError(
                FindingCode.NO_VERDICT, _("No column holds the classifier's answer."), remedy, windows.source.path
            )
        _check_detection_options(truth, windows, options)
        aligned = align_sets(truth, windows, options, is_classifier=True)
        raw_predictions, is_multi_label = aligned.predictions, aligned.is_multi_label
        is_binary = aligned.label_count <= 2 and len(aligned.truth.classes) == 1 and not is_multi_label
        resolved = resolve_verdicts(
            raw_predictions,
            replace(options, score_meaning="class") if aligned.class_scores else options,
            is_multi_label=is_multi_label,
            is_binary=is_binary,
            labels_decide=aligned.labels_decide,
        )
        if is_score_mirrored(resolved) and resolved.weight is not None:
            raise ChunkingUnsupportedError
        if is_multi_label and resolved.boxes is None:
            resolved, self._aggregated_negatives = complete_label_rows(aligned.truth, resolved)
        super().__init__(aligned, resolved, options)
        if not is_multi_label:
            self._check_verdicts(raw_predictions, is_binary)

    def _check_verdicts(self, raw_predictions: AnnotationSet, is_binary: bool) -> None:
        """Raise if the verdicts may not be the classifier's. Rows added to `raw_predictions` come last."""
        matches, row_count = self.matches, len(raw_predictions)
        is_correct_class = indices_to_mask(matches.same_class_pairs.prediction, len(self.predictions))[:row_count]
        is_positive = indices_to_mask(matches.pairs.prediction, len(self.predictions))[:row_count]
        is_accepted = get_answers(raw_predictions)
        is_perfect = matches_truth(
            is_accepted & (is_correct_class | ~is_positive), is_positive, matches.background[:row_count]
        )
        check_answer_column(self.truth, raw_predictions, self.options, equals_truth=is_perfect)
        if is_perfect and not self.is_mirrored:
            check_answers_follow_scores(raw_predictions, self.options, is_binary=is_binary)

    @property
    def is_mirrored(self) -> bool:
        return is_score_mirrored(self.predictions)

    @property
    def findings(self) -> tuple[Finding, ...]:
        totals = self.confusion.totals
        if self.unit == "image" or totals["tn"] or totals["fn"] or (totals["fp"] or 0) < _MIN_FP_FOR_WARNING:
            return super().findings
        message = _(
            "Every window is accepted. If the file leaves the rejected ones out, recall and accuracy mean nothing."
        )
        remedy = _("List every window, or score these as detections with `gtkit evaluate`.")
        finding = Finding(FindingCode.ALL_ACCEPTED, "warning", message, self.predictions.source.name, remedy=remedy)
        return *super().findings, finding

    def extend_to_all_windows(
        self, windows: AnnotationSet, aggregated_negatives: AggregatedNegatives
    ) -> ClassificationEvaluation:
        """Extend this evaluation of a table's sample to all its rows: `windows` and `aggregated_negatives`."""
        evaluation = object.__new__(ClassificationEvaluation)
        BaseEvaluation.__init__(evaluation, self.aligned, windows, self.options)
        evaluation.unit, evaluation._aggregated_negatives = self.unit, aggregated_negatives
        return evaluation

    @cached_property
    def matches(self) -> MatchTable:
        return replace(
            match_windows(self._pairs, self.truth, self.predictions, self.iou_threshold),
            aggregated_negatives=self._aggregated_negatives,
        )

    @cached_property
    def table(self) -> MatchTable:
        return replace(self.matches, accepted=self.accepted)

    @cached_property
    def detector(self) -> NmsEvaluation | None:
        return None if self.options.nms is None else NmsEvaluation(self, self.options.nms)

    @cached_property
    def is_detected(self) -> BoolArray:
        return indices_to_mask(
            self._same_class_pairs.truth[self.accepted[self._same_class_pairs.prediction]], len(self.truth)
        )

    @cached_property
    def unreached(self) -> IntArray:
        """The indices of the objects that no window covers."""
        return np.flatnonzero(~self.truth.ignored & ~indices_to_mask(self._matching_pairs.truth, len(self.truth)))

    @cached_property
    def objects(self) -> dict[str, int]:
        """Object counts by outcome. Window counts alone would omit the objects that no window covers."""
        total, found_count = int(np.count_nonzero(~self.truth.ignored)), int(np.count_nonzero(self.is_detected))
        reached_count = total - len(self.unreached)
        return {
            "total": total,
            "found": found_count,
            "rejected": reached_count - found_count,
            "unreached": total - reached_count,
        }

    @cached_property
    def matrix_rates(self) -> dict[str, Expression]:
        if self.is_multiclass:
            return compute_matrix_rates(self.counts, self.class_counts, self.class_rates["recall"])
        return compute_matrix_rates(self.counts, None, None)

    @cached_property
    def class_ap(self) -> FloatArray:
        return self.curves.window_average_precision if self.curves else np.full(len(self.truth.classes), np.nan)

    @cached_property
    def roc_auc(self) -> float:
        return self.curves.roc_auc if self.curves else np.nan

    @cached_property
    def mistakes(self) -> AttributedErrors:
        entries, near_pairs = self.table.entries, Pairs.concatenate([])
        if self.unit == "window":
            min_iou, fp_indices = min(BACKGROUND_IOU, self.options.min_iou), entries.prediction[entries.fp]
            near_pairs = find_overlapping_pairs(
                self.truth, self.predictions, min_iou, same_class=False, among=fp_indices
            )
        return attribute_errors(self.table, near_pairs, self.iou_threshold)

    @cached_property
    def miss_rates(self) -> MissRates:
        """Miss rates in which only an object's highest-scoring window counts. Its other windows are ignored."""
        table, score, same_class_pairs = self.matches, self.predictions.score, self._same_class_pairs
        if score is None or self.unit == "image":
            return compute_miss_rates_per_image(None)
        best_pairs = same_class_pairs[argmin_by_group(same_class_pairs.truth, -score[same_class_pairs.prediction])]
        ignored = table.ignored | indices_to_mask(same_class_pairs.prediction, len(score))
        return compute_miss_rates_per_image(
            Curves(replace(table, pairs=best_pairs, ignored=ignored, is_one_to_one=True), score)
        )

    @cached_property
    def window_miss_rates(self) -> MissRates:
        """The proportion of positive windows that is rejected, by false positives per background window."""
        return compute_miss_rates_per_window(self.curves if self.unit == "window" else None)

    def compute_window_digest(self) -> bytes:
        """Hash the window count of each image and of each object. The result is independent of the box format."""
        per_image = np.bincount(self.predictions.image, minlength=len(self.truth.images))
        if self._aggregated_negatives:
            per_image += self._aggregated_negatives.image_counts
        per_object = np.bincount(self._matching_pairs.truth)
        digest = sha256(per_image.astype(np.int64).tobytes() + per_object.tobytes()).digest()
        return digest if self.unit == "window" else b""

    def compute_gate_recalls(self) -> tuple[float, FloatArray] | None:
        return self.compute_strict_recalls() if len(self.unreached) else None

    def compute_strict_recalls(self) -> tuple[float, FloatArray] | None:
        """Return the overall and per-class recall with unreached objects as false negatives, if there are objects.

        Many windows on one object would outweigh those, so recall is capped at the proportion of objects detected.
        """
        if self.truth.boxes is None or self.truth.ignored.all():
            return None
        labels, class_count, counts = self.truth.label, len(self.truth.classes), self.confusion.by_class
        unreached, detected, total = (
            np.bincount(labels[rows], minlength=class_count)
            for rows in (self.unreached, self.is_detected, ~self.truth.ignored)
        )
        positives = counts["tp"] + counts["fn"] + unreached
        with np.errstate(invalid="ignore"):
            by_class = np.minimum(counts["tp"] / positives, detected / total)
        return float(min(counts["tp"].sum() / positives.sum(), detected.sum() / total.sum())), by_class

    def iterate_metric_groups(self) -> Iterator[MetricGroup]:
        yield from super().iterate_metric_groups()
        yield {**self.matrix_rates, "roc_auc": self.roc_auc}
        yield prefix_keys("objects", self.objects)
        if self.detector:
            yield from (prefix_keys("detector", group) for group in self.detector.iterate_metric_groups())

    def iterate_class_metric_groups(self) -> Iterator[MetricGroup]:
        yield from super().iterate_class_metric_groups()
        if self.detector:
            yield from (prefix_keys("detector", group) for group in self.detector.iterate_class_metric_groups())

    @cached_property
    def _matching_pairs(self) -> Pairs:
        return select_matching_pairs(self._pairs, self.truth, self.iou_threshold)

    @cached_property
    def _same_class_pairs(self) -> Pairs:
        """The pairs of each window with every object of its class that it covers."""
        pairs = self._matching_pairs
        return pairs[self.truth.label[pairs.truth] == self.predictions.label[pairs.prediction]]

    @cached_property
    def _pairs(self) -> Pairs:
        pairs = find_window_pairs(self.truth, self.predictions, self.options, self.aligned.is_multi_label)
        return filter_pairs(pairs, self.truth, self.options.unsure or self.iou_threshold)


def _check_detection_options(truth: AnnotationSet, windows: AnnotationSet, options: WindowMatchingOptions) -> None:
    """Raise `InputError` if `options` or `truth` has something that does not apply to `windows`."""
    is_official = truth.source.traits.default_protocol == "openimages" and has_official_boxes(truth, options)
    for name in ("hierarchy", "image_labels"):
        value = getattr(options, name)
        if name in truth.inferences or (is_official if value is None else str(value).lower() != "none"):
            message = _("A class hierarchy and image-level labels apply only to detections.")
            if is_official:
                message = OFFICIAL_BOXES_MESSAGE + " " + message
            remedy = _("Use `gtkit evaluate`, or give --hierarchy none --image-labels none.")
            raise InputError(FindingCode.BAD_OPTION, message, remedy, windows.source.path)
    for name in ("class_iou", "size_range"):
        if windows.boxes is None and (values := getattr(options, name)):
            raise options.make_option_error(name, _("it only for windows with boxes"), values[0])


def find_window_pairs(
    truth: AnnotationSet, windows: AnnotationSet, options: WindowMatchingOptions, is_multi_label: bool
) -> Pairs:
    """Pair `windows` with the objects of `truth` that they overlap by the lowest IoU in `options`, or by image.

    If `is_multi_label`, only pairs of the same class are returned.
    """
    if windows.boxes is None:
        return find_whole_image_pairs(truth, windows, same_class=is_multi_label)
    return find_overlapping_pairs(truth, windows, options.unsure or options.min_iou, same_class=is_multi_label)
