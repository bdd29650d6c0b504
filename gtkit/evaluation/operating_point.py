"""The confidence thresholds of an evaluation: explicit, selected by a rule, or the default."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.scores import MAX_SCORES, infer_score_scale
from gtkit.i18n.message import _
from gtkit.metrics.curves import Curves
from gtkit.metrics.threshold_selection import select_thresholds
from gtkit.options.expressions import Requirement, Rule
from gtkit.options.scoring import DEFAULT_SCORE, ScoringOptions
from gtkit.utils.arrays import BoolArray, FloatArray

_MAX_THRESHOLD_FACTOR = (
    1.1  # a threshold just above the highest score accepts nothing, which may be the cheapest choice
)


@dataclass(frozen=True)
class OperatingPoint:
    score: float | None
    """The overall threshold. None if acceptance does not depend on scores."""
    by_class: FloatArray | None = None
    """The threshold of each class, if any class has its own."""
    unmet_requirements: tuple[Requirement, ...] = ()
    """The precision or recall targets of the rule that no threshold meets."""
    findings: tuple[Finding, ...] = ()

    def mask_accepted(self, predictions: AnnotationSet) -> BoolArray:
        """Return a mask of the `predictions` that reach their threshold, or else have a positive verdict."""
        if self.score is not None and predictions.score is not None:
            return predictions.score >= (self.score if self.by_class is None else self.by_class[predictions.label])
        return np.ones(len(predictions), bool) if predictions.verdict is None else predictions.verdict


def resolve_operating_point(
    predictions: AnnotationSet, options: ScoringOptions, get_curves: Callable[[], Curves | None]
) -> OperatingPoint:
    """Return the thresholds that `options` set for `predictions`. `get_curves` is called only for a rule."""
    if predictions.score is None and (options.score is not None or options.class_score):
        message = _("A score threshold was given, but there are no scores.")
        raise InputError(
            FindingCode.NO_SCORES, message, _("Leave it out, or add a 'score' column."), predictions.source.path
        )
    _check_thresholds(predictions, options)
    if (rule := options.rule) and (curves := get_curves()):
        operating_point = _select_by_rule(curves, rule, options)
    else:
        operating_point = OperatingPoint(
            options.score if isinstance(options.score, float) else _get_default_threshold(predictions, options)
        )
    if not options.class_score:
        return operating_point
    if operating_point.score is None:
        message = _("--class-score was given, but the file's own verdicts decide.")
        raise InputError(
            FindingCode.BAD_OPTION, message, _("Give --score too, for the other classes."), predictions.source.path
        )
    by_class = (
        np.full(len(predictions.classes), operating_point.score)
        if operating_point.by_class is None
        else operating_point.by_class
    )
    for name, score in options.class_scores:
        by_class[predictions.find_class_index(name, option="--class-score")] = score
    return replace(operating_point, by_class=by_class)


def _check_thresholds(predictions: AnnotationSet, options: ScoringOptions) -> None:
    """Raise `InputError` if a threshold in `options` is on another scale than the scores of `predictions`."""
    if predictions.score is None or not np.isfinite(predictions.score).any():
        return
    scale = options.score_scale or infer_score_scale(predictions.score)
    if (maximum := MAX_SCORES.get(scale)) is None:
        return
    for threshold in (options.score, *dict(options.class_scores).values()):
        if not isinstance(threshold, float):
            continue
        is_proportion = scale == "percent" and 0 < threshold < 1 and options.score_scale is None
        if is_proportion or not 0 <= threshold <= maximum * _MAX_THRESHOLD_FACTOR:
            message = _(
                "The threshold is {threshold:g}, but the scores are on a scale of 0..{maximum:g}.", threshold, maximum
            )
            converted = threshold * 100 if is_proportion else threshold / 100 if 1 < threshold <= 100 else 0
            remedy = _(
                "Give --score {converted:g}, or --score-scale raw to insist. For sets on several scales, give "
                "--score best-f1.",
                converted,
            )
            raise InputError(FindingCode.BAD_THRESHOLD, message, remedy, predictions.source.path)


def _get_default_threshold(predictions: AnnotationSet, options: ScoringOptions) -> float | None:
    scores = predictions.score
    if scores is None or predictions.verdict is not None:
        return None
    if options.score_scale == "percent":
        return DEFAULT_SCORE * 100
    if (options.score_scale or infer_score_scale(scores)) != "unit":
        finite = scores[np.isfinite(scores)]
        row = int(np.argmax((scores > 1) | ((scores < 0) & (scores > -np.inf))))
        message = _(
            "Scores run from {lowest:g} to {highest:g}, so the default threshold of {default} means nothing.",
            finite.min(initial=np.inf),
            finite.max(initial=-np.inf),
            DEFAULT_SCORE,
        )
        remedy = _("Give the threshold with --score, such as --score 0 for margins or --score 50 for percentages.")
        raise InputError(
            FindingCode.SCORE_NEEDED,
            message,
            remedy,
            predictions.source.path,
            predictions.locate_row(row) if len(scores) else "",
        )
    return DEFAULT_SCORE


def _select_by_rule(curves: Curves, rule: Rule, options: ScoringOptions) -> OperatingPoint:
    """Select thresholds by `rule`. A class for which it selects none gets the overall threshold."""
    overall, table = select_thresholds(curves, rule, options), curves.table
    score, by_class = float(overall.threshold[0]), None
    outcome = _("The threshold that comes closest is used.")
    if np.isnan(score):
        scores = curves.score[curves.score > -np.inf]
        score = float(scores.min()) if len(scores) else DEFAULT_SCORE
        outcome = _("No prediction is right at any score, so all of them count.")
    unmet_classes: list[str | None] = [] if overall.is_met[0] else [None]
    if options.per_class:
        per_class = select_thresholds(curves, rule, options, per_class=True)
        by_class = np.where(np.isnan(per_class.threshold), score, per_class.threshold)
        unmet_classes = list(compress(table.truth.classes.display_names, ~per_class.is_met & (table.positives > 0)))
    if not unmet_classes:
        return OperatingPoint(score, by_class)
    classes = _(" for {classes}", format_examples(unmet_classes)) if options.per_class else ""
    message = _("No threshold meets --score {rule}{classes}. {outcome}", rule, classes, outcome)
    finding = Finding(FindingCode.RULE_UNMET, "warning", message, table.predictions.source.name)
    unmet_requirements = tuple(Requirement(name, rule.goal, ">=", rule.least) for name in unmet_classes if rule.least)
    return OperatingPoint(score, by_class, unmet_requirements, (finding,))
