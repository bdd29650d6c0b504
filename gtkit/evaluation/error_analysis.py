"""Error analysis of an evaluation: threshold advice, TIDE errors, slices and likely label errors."""

from functools import cached_property

import numpy as np

from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.slicing import Attributes, build_slicings
from gtkit.geometry.registry import find_overlapping_pairs
from gtkit.matching.nms import apply_nms
from gtkit.metrics.average_precision import COCO_RECALLS
from gtkit.metrics.calibration import is_probability
from gtkit.metrics.error_attribution import BACKGROUND_IOU, Reason
from gtkit.metrics.slices import SliceResults, Slicing, evaluate_slices
from gtkit.metrics.threshold_selection import ThresholdSelection, select_thresholds
from gtkit.metrics.tide import TideErrors, compute_tide_errors
from gtkit.options.expressions import Rule
from gtkit.options.scoring import EvaluateOptions
from gtkit.utils.arrays import IntArray, take_with_fill

CONFIDENT_SCORE_RANGE = (0.5, 0.8)
MIN_REVIEW_PRECISION = 0.5
_DEFAULT_RULES = (Rule("f1"), Rule("precision", 0.9), Rule("recall", 0.9), Rule("cost"))
_MIN_CUTOFF = 0.1  # benchmarks commonly drop scores below 0.05, with little effect on AP
_MIN_CUTOFF_SAMPLE_SIZE, _CUTOFF_TAIL_SIZE = 10, 5
_REVIEW_NMS_IOU = 0.3  # label errors that overlap by more than this are listed once


class ErrorAnalysis:
    """The analysis of one evaluation. Each part is computed on first access."""

    def __init__(self, evaluation: BaseEvaluation, attributes: Attributes | None = None) -> None:
        self.evaluation, self.attributes = evaluation, attributes or {}
        self._options = evaluation.options if isinstance(evaluation.options, EvaluateOptions) else EvaluateOptions()

    @cached_property
    def rules(self) -> list[Rule]:
        """The threshold rules to advise on: for each goal, those in the options or else the default."""
        requested = list(dict.fromkeys(filter(None, [self.evaluation.options.rule, *self._options.advice_rules])))
        return [
            rule
            for default in _DEFAULT_RULES
            for rule in [candidate for candidate in requested if candidate.goal == default.goal] or [default]
        ]

    def select_thresholds(self, *, per_class: bool) -> dict[Rule, ThresholdSelection]:
        """Return the thresholds that each rule selects: one per class if `per_class`, else one overall."""
        curves, options = self.evaluation.curves, self.evaluation.options
        return (
            {rule: select_thresholds(curves, rule, options, per_class=per_class) for rule in self.rules}
            if curves
            else {}
        )

    @cached_property
    def errors(self) -> TideErrors | None:
        """The TIDE errors. They need ranked detections, so a window classifier has them only after NMS."""
        evaluation = (
            self.evaluation.detector if isinstance(self.evaluation, ClassificationEvaluation) else self.evaluation
        )
        if evaluation is None or (score := evaluation.predictions.score) is None:
            return None
        min_iou, fp_indices = (
            min(BACKGROUND_IOU, evaluation.options.min_iou),
            np.flatnonzero(evaluation.matches.background),
        )
        near_pairs = find_overlapping_pairs(
            evaluation.truth, evaluation.predictions, min_iou, same_class=False, among=fp_indices
        )
        recalls = COCO_RECALLS if evaluation.aligned.protocol in ("coco", "lvis") else None
        return compute_tide_errors(evaluation.matches, score, near_pairs, evaluation.iou_threshold, recalls)

    @cached_property
    def slices(self) -> list[SliceResults]:
        evaluation = self.evaluation
        return [
            evaluate_slices(evaluation.table, slicing)
            for slicing in build_slicings(evaluation, self._options.by, self.attributes)
        ]

    def is_explained_by_class(self, slicing: Slicing, group: int, rate: str) -> bool:
        """Return whether the classes in `group` of `slicing` explain most of its excess failures in `rate`.

        `rate` is "precision" or "recall". Each case is expected to fail as often as its class does overall.
        """
        entries = self.evaluation.table.entries
        is_failure, labels = (
            (entries.fn, entries.true_label) if rate == "recall" else (entries.fp, entries.predicted_label)
        )
        groups, rows = (
            (slicing.truth_group, entries.truth)
            if rate == "recall" and slicing.truth_group is not None
            else (slicing.prediction_group, entries.prediction)
        )
        assert groups is not None, f"{slicing.by} has no {rate}"
        is_case = entries.tp | is_failure
        is_failure, labels, is_member = is_failure[is_case], labels[is_case], groups[rows[is_case]] == group
        class_failure_rates = np.bincount(labels, is_failure) / np.maximum(np.bincount(labels), 1)
        observed, expected = is_failure[is_member].mean(), class_failure_rates[labels[is_member]].mean()
        return bool(observed - expected < (observed - is_failure.mean()) / 2)

    @cached_property
    def score_cutoff(self) -> float | None:
        """The lowest score, if the detections below it appear to have been dropped before evaluation."""
        evaluation, score = self.evaluation, self.evaluation.predictions.score
        if evaluation.unit != "object" or score is None or len(score) < _MIN_CUTOFF_SAMPLE_SIZE:
            return None
        if (lowest := float(score.min())) < _MIN_CUTOFF or lowest == score.max() or not is_probability(score):
            return None
        # The empty range below the scores must be wider than the spacing of the lowest ones would give by chance.
        spread = np.partition(score, _CUTOFF_TAIL_SIZE)[_CUTOFF_TAIL_SIZE] - lowest
        return lowest if lowest > spread else None

    @cached_property
    def label_error_indices(self) -> IntArray:
        """The indices of the mistakes that may be label errors, most confident first.

        A prediction is confident if it reaches the median true positive score, which for probabilities is clipped to
        `CONFIDENT_SCORE_RANGE`. Empty unless the confident predictions reach `MIN_REVIEW_PRECISION`.
        """
        evaluation = self.evaluation
        score = self.evaluation.predictions.score
        same_class_pairs = self.evaluation.matches.same_class_pairs
        if score is None:
            return np.empty(0, np.intp)
        tp_scores = score[same_class_pairs.prediction[evaluation.accepted[same_class_pairs.prediction]]]
        min_score = np.median(tp_scores) if len(tp_scores) else np.inf
        min_score = np.clip(min_score, *CONFIDENT_SCORE_RANGE) if is_probability(score) else min_score
        mistakes, best_scores = evaluation.mistakes, np.full(len(evaluation.truth), -np.inf)
        np.maximum.at(best_scores, same_class_pairs.truth, score[same_class_pairs.prediction])
        mistake_scores = take_with_fill(score, mistakes.prediction)
        is_confident_fp = mistakes.is_fp & (mistake_scores >= min_score)
        confident_tp_count = np.count_nonzero(tp_scores >= min_score)
        if confident_tp_count < MIN_REVIEW_PRECISION * (confident_tp_count + np.count_nonzero(is_confident_fp)):
            return np.empty(0, np.intp)
        # A prediction does not dispute a label if another one scores higher for the labelled class.
        is_disputed = (mistakes.reason == Reason.WRONG_CLASS) & (
            mistake_scores > take_with_fill(best_scores, mistakes.truth, -np.inf)
        )
        is_unlabelled = np.isin(mistakes.reason, (Reason.BACKGROUND, Reason.BOTH))
        rows = np.flatnonzero(is_confident_fp & (is_disputed | is_unlabelled))
        if evaluation.unit == "image":
            return rows
        return rows[
            apply_nms(evaluation.predictions.take(mistakes.prediction[rows]), mistake_scores[rows], _REVIEW_NMS_IOU)
        ]
