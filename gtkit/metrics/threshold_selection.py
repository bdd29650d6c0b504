"""Selection of the score threshold that best satisfies a rule, for all classes together or for each."""

from dataclasses import dataclass

import numpy as np

from gtkit.metrics.curves import CurvePoints, Curves
from gtkit.options.expressions import Rule
from gtkit.options.scoring import ScoringOptions
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, argmin_by_group, mark_group_starts


@dataclass(frozen=True)
class ThresholdSelection:
    """One row per class, or one in total. If the rule cannot be satisfied, the row is the closest point."""

    threshold: FloatArray
    """NaN where there is no true positive to select a threshold by."""
    tp: IntArray
    fp: IntArray
    fn: IntArray
    is_met: BoolArray


def select_thresholds(
    curves: Curves, rule: Rule, options: ScoringOptions, *, per_class: bool = False
) -> ThresholdSelection:
    """Return the point of `curves` that best satisfies `rule`, for each class if `per_class`.

    `options` supplies the error costs. A lower threshold is better only if it adds a true positive, so the candidates
    are the true positives' scores and infinity.
    """
    points = curves.class_points if per_class else curves.points
    positives = curves.table.positives if per_class else curves.table.positives.sum(keepdims=True)
    is_last_of_tie = mark_group_starts(points.group[::-1], points.score[::-1])[::-1]
    groups = np.arange(len(positives))
    empty_points = CurvePoints(groups, np.full(len(groups), np.inf), 0 * groups, 0 * groups)
    group, score, tp, fp = (
        np.append(empty_column, column[is_last_of_tie])
        for empty_column, column in zip(empty_points, points, strict=True)
    )
    fn = positives[group] - tp
    is_met, objective = _evaluate_rule(rule, tp, fp, fn, options)
    # At equal precision, more true positives win. Other ties go to the higher threshold, which comes first.
    best = argmin_by_group(group, ~is_met, -objective, -tp * (rule.goal in ("precision", "recall")))
    has_threshold = (positives > 0) if rule.goal == "cost" else (tp[best] > 0)
    return ThresholdSelection(
        np.where(has_threshold, curves.round_thresholds(score[best]), np.nan),
        tp[best],
        fp[best],
        fn[best],
        is_met[best],
    )


def _evaluate_rule(
    rule: Rule, tp: IntArray, fp: IntArray, fn: IntArray, options: ScoringOptions
) -> tuple[BoolArray, FloatArray]:
    """Return whether each point satisfies `rule`, and the objective that ranks the points with the same answer."""
    if rule.goal == "cost":
        return np.ones(len(tp), bool), -(options.miss_cost * fn + options.alarm_cost * fp).astype(float)
    if rule.goal == "f1":
        return tp > 0, 2 * tp / np.maximum(2 * tp + fp + fn, 1)
    precision, recall = tp / np.maximum(tp + fp, 1), tp / np.maximum(tp + fn, 1)
    required, other = (precision, recall) if rule.goal == "precision" else (recall, precision)
    is_met = required >= rule.least
    return is_met, np.where(is_met, other, required)
