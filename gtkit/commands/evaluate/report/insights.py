"""The Summary's insights: the causes that account for the most errors, each with advice."""

import math
from collections.abc import Iterator

import numpy as np

from gtkit.commands.evaluate.report import advice
from gtkit.commands.evaluate.report.group_insights import (
    Candidate,
    describe_confused_pair,
    describe_unfound_classes,
    describe_weak_class,
    describe_weak_slices,
    format_proportion,
)
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.error_analysis import ErrorAnalysis
from gtkit.geometry.registry import get_wording
from gtkit.i18n.message import _, format_count, make_noun
from gtkit.metrics.error_attribution import Reason
from gtkit.metrics.intervals import FAILURE_KEYS
from gtkit.metrics.rates import Counts, compute_rates
from gtkit.metrics.threshold_selection import select_thresholds
from gtkit.options.expressions import Rule
from gtkit.reporting.metric_definitions import (
    format_percent,
    format_threshold,
)
from gtkit.reporting.model import Insight
from gtkit.utils.arrays import indices_to_mask

_MAX_INSIGHTS = 4
_MIN_ERROR_PROPORTION = 0.02  # of all errors, for the weight of an insight
_MIN_F1_GAIN = 0.02
_MAX_WEAK_F1 = 0.5
_MIN_TP_PER_LABEL_ERROR = 4
# Every model has a most frequent reason, so a weak slice of similar size takes priority.
_REASON_WEIGHT = 0.6
_WEAK_MODEL_WEIGHT = 0.25  # a specific cause is more useful
_FALSE_POSITIVE_PHRASES = {
    Reason.WRONG_CLASS: _("on an object of another class"),
    Reason.POOR_BOX: _("on the right object, but with a poor {shape}"),
    Reason.BOTH: _("near an object of another class"),
    Reason.DUPLICATE: _("on an object that was already found"),
    Reason.BACKGROUND: _("on background, with at most 10% overlap (IoU) with any object to find"),
}
_FALSE_NEGATIVE_PHRASES = {
    Reason.WRONG_CLASS: _("taken for another class"),
    Reason.POOR_BOX: _("detected, but with a poor {shape}"),
    Reason.BOTH: _("overlapped by a prediction of another class, with a poor {shape}"),
    Reason.MISSED: _("overlooked altogether, with no accepted prediction that overlaps by 10% (IoU)"),
    Reason.NEAR_OTHER_MATCH: _("overlapped by a prediction that found another object or is ignored"),
    Reason.LOW_SCORE: _("detected, but with a score below the threshold"),
    Reason.SHARED_BOX: _("under a prediction that went to a neighbour"),
}


def build_insights(analysis: ErrorAnalysis) -> list[Insight]:
    """Return the insights of `analysis` with the highest weights, at most `_MAX_INSIGHTS`."""
    evaluation = analysis.evaluation
    unfound_classes = list(describe_unfound_classes(evaluation))
    weak_classes = {rate: list(describe_weak_class(evaluation, rate)) for rate in FAILURE_KEYS}
    class_candidates = weak_classes | {"recall": unfound_classes + weak_classes["recall"]}
    best_threshold = list(_describe_best_threshold(evaluation))
    candidates = [
        *_describe_unreached_objects(evaluation),
        *class_candidates["recall"],
        *class_candidates["precision"],
        *_describe_score_cutoff(analysis),
        *describe_weak_slices(analysis, {rate for rate in FAILURE_KEYS if class_candidates[rate]}),
        *describe_confused_pair(evaluation),
        *best_threshold,
        *_describe_top_reasons(evaluation, has_threshold_advice=bool(best_threshold)),
        *_describe_label_errors(analysis),
    ]
    min_weight = _MIN_ERROR_PROPORTION * (evaluation.counts.fp.value + evaluation.counts.fn.value)
    candidates = [candidate for candidate in candidates if candidate.weight >= min_weight]
    candidates.sort(key=lambda candidate: -candidate.weight)
    return [Insight(candidate.text, candidate.advice) for candidate in candidates[:_MAX_INSIGHTS]]


def _describe_score_cutoff(analysis: ErrorAnalysis) -> Iterator[Candidate]:
    """Yield an insight on truncated scores, unless the remaining predictions already find every object."""
    matches = analysis.evaluation.matches
    if (cutoff := analysis.score_cutoff) and len(matches.same_class_pairs.prediction) < matches.positives.sum():
        sentence = _(
            "No score is below {score}: lower ones were probably cut off before evaluation, which understates AP.",
            format_threshold(math.floor(round(cutoff * 100, 6)) / 100),
        )
        yield Candidate(math.inf, sentence, advice.SCORE_CUTOFF)


def _describe_unreached_objects(evaluation: BaseEvaluation) -> Iterator[Candidate]:
    """Yield insights on the objects that no window overlaps.

    Objects in images without windows are counted separately, as they do not indicate wrong window sizes.
    """
    if (
        not isinstance(evaluation, ClassificationEvaluation)
        or evaluation.unit != "window"
        or not len(evaluation.unreached)
    ):
        return
    truth, windows, rejected_count = evaluation.truth, evaluation.predictions, evaluation.objects["rejected"]
    is_scanned = indices_to_mask(windows.image, len(truth.images))[truth.image[evaluation.unreached]]
    poor_overlap = (
        _("{share} in images that have windows, but none of the right class that overlaps enough.")
        if evaluation.aligned.is_multi_label
        else _("{share} in images that have windows, but none that overlaps enough: check their sizes and steps.")
    )
    no_windows = _("{share} in images for which the file lists no window.")
    for template, mask, action in (
        (poor_overlap, is_scanned, advice.POOR_WINDOW_OVERLAP),
        (no_windows, ~is_scanned, advice.NO_WINDOWS),
    ):
        if count := int(mask.sum()):
            proportion = format_proportion(
                count, len(evaluation.unreached) + rejected_count, make_noun("missed object")
            )
            # No window can detect these objects, so they outweigh any window count.
            yield Candidate(math.inf if count >= rejected_count else count, template.format(proportion), action)


def _describe_top_reasons(evaluation: BaseEvaluation, *, has_threshold_advice: bool) -> Iterator[Candidate]:
    """Yield the most frequent reason for each kind of error. A low score adds nothing if `has_threshold_advice`."""
    if evaluation.unit == "image":
        return
    mistakes = evaluation.mistakes
    for rows, noun, phrases in (
        (mistakes.is_fp, "false alarm", _FALSE_POSITIVE_PHRASES),
        (~mistakes.is_fp, "miss", _FALSE_NEGATIVE_PHRASES),
    ):
        counts = np.bincount(mistakes.reason[rows], minlength=len(Reason))
        reason = Reason(int(counts.argmax()))
        is_redundant = reason == Reason.LOW_SCORE and (has_threshold_advice or evaluation.unit == "window")
        if counts.any() and reason in phrases and not is_redundant:
            cause = phrases[reason].format(shape=get_wording(evaluation.options.geometry).shape)
            sentence = format_proportion(int(counts.max()), int(counts.sum()), noun) + " " + cause + "."
            is_poor_window = reason == Reason.POOR_BOX and evaluation.unit == "window"
            action = advice.POOR_WINDOW if is_poor_window else advice.BY_REASON[reason]
            yield Candidate(counts.max() * _REASON_WEIGHT, sentence, action)


def _describe_best_threshold(evaluation: BaseEvaluation) -> Iterator[Candidate]:
    """Yield the threshold with the best F1 if it is clearly better, or else say that even its F1 is low."""
    if not evaluation.curves or evaluation.options.rule:
        return
    best, current = select_thresholds(evaluation.curves, Rule("f1"), evaluation.options), evaluation.counts
    tp, fp, fn = (int(counts[0]) for counts in (best.tp, best.fp, best.fn))
    current_f1, best_f1 = (
        float(compute_rates(current)["f1"].value),
        float(compute_rates(Counts.from_table({"tp": tp, "fp": fp, "fn": fn}))["f1"].value),
    )
    # The best threshold is fitted to this data, so a gain within two standard errors may be chance.
    standard_error = math.sqrt(best_f1 * (1 - best_f1) / max(tp + fp + fn, 1))
    if best_f1 - current_f1 >= max(_MIN_F1_GAIN, 2 * standard_error):
        error_reduction = max(current.fp.value - fp, current.fn.value - fn)
        yield Candidate(
            float(error_reduction),
            _(
                "A score threshold of {threshold} would raise F1 from {now} to {then} on this data, with {misses} "
                "and {alarms}.",
                format_threshold(best.threshold[0]),
                format_percent(current_f1),
                format_percent(best_f1),
                format_count(fn, "miss"),
                format_count(fp, "false alarm"),
            ),
            advice.BETTER_THRESHOLD,
        )
    elif 0 < best_f1 < _MAX_WEAK_F1:
        sentence = _("Another threshold would not help much: the best F1 is {f1}.", format_percent(best_f1))
        yield Candidate((fp + fn) * _WEAK_MODEL_WEIGHT, sentence, advice.WEAK_MODEL)


def _describe_label_errors(analysis: ErrorAnalysis) -> Iterator[Candidate]:
    """Yield an insight on likely label errors, unless they are too frequent for the model to be trusted."""
    if (
        count := len(analysis.label_error_indices)
    ) and count * _MIN_TP_PER_LABEL_ERROR <= analysis.evaluation.counts.tp.value:
        false_positives = format_count(count, "confident false alarm")
        yield Candidate(
            count * _REASON_WEIGHT,
            _("{alarms} may be right, and the labels wrong: see the Label review sheet.", false_positives),
            advice.LABEL_ERRORS,
        )
