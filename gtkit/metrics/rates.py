"""The metrics that are computed from confusion counts, each defined once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gtkit.metrics.expression import Expression, build_mean


@dataclass(frozen=True)
class Counts:
    """One set of counts, or a column of them."""

    tp: Expression
    fp: Expression
    fn: Expression
    tn: Expression | None = None
    wrong_class: Expression | None = None
    """Cases that are in both `fp` and `fn`."""

    @classmethod
    def from_table(cls, counts: Mapping[str, ArrayLike | None], prefix: str = "") -> Counts:
        """Wrap each of `counts` that is not None in a variable named `prefix` plus its key."""
        return cls(
            **{key: Expression.from_variable(prefix + key, value) for key, value in counts.items() if value is not None}
        )

    def subtract_wrong_class(self, total: Expression) -> Expression:
        """Return `total` minus the wrong-class cases, which are counted in both `fp` and `fn`."""
        return total if self.wrong_class is None else total - self.wrong_class


def nan_to_none(value: float) -> float | None:
    """Return `value`, or None if it is NaN."""
    return None if math.isnan(value) else value


def build_proportions(counts: Counts) -> dict[str, tuple[Expression, Expression]]:
    """Return the numerator and the denominator of each proportion that `counts` define."""
    tp, fp, fn, tn = counts.tp, counts.fp, counts.fn, counts.tn
    proportions = {"precision": (tp, tp + fp), "recall": (tp, tp + fn)}
    if tn is not None:
        proportions["accuracy"] = tp + tn, counts.subtract_wrong_class(tp + fp + fn + tn)
        proportions["specificity"] = tn, counts.subtract_wrong_class(tn + fp)
        proportions["npv"] = tn, counts.subtract_wrong_class(tn + fn)
        proportions["false_positive_rate"] = counts.subtract_wrong_class(fp), counts.subtract_wrong_class(tn + fp)
    return proportions


def compute_rates(counts: Counts) -> dict[str, Expression]:
    """Return the proportions and the F1 score of `counts`."""
    result = {key: numerator / denominator for key, (numerator, denominator) in build_proportions(counts).items()}
    return result | {"f1": 2 * counts.tp / (2 * counts.tp + counts.fp + counts.fn)}


def compute_matrix_rates(
    counts: Counts, classes: Counts | None, class_recall: Expression | None
) -> dict[str, Expression]:
    """Return the metrics that need the true negatives of `counts`.

    With several classes, `classes` holds the per-class counts and `class_recall` the per-class recall.
    """
    proportions = build_proportions(counts)
    (correct, total) = proportions["accuracy"]
    (_, negatives) = proportions["specificity"]
    (_, predicted_negatives) = proportions["npv"]
    class_counts = classes or counts
    actual, predicted = class_counts.tp + class_counts.fn, class_counts.tp + class_counts.fp
    agreement_rates = _compute_agreement_rates(
        correct,
        total,
        chance_agreement=actual.dot(predicted) + negatives * predicted_negatives,
        actual_squares=actual.dot(actual) + negatives * negatives,
        predicted_squares=predicted.dot(predicted) + predicted_negatives * predicted_negatives,
    )
    recall, specificity = (
        Expression.from_variable(key, compute_rates(counts)[key].value) for key in ("recall", "specificity")
    )
    return {
        "balanced_accuracy": build_mean(class_recall, specificity) if class_recall else (recall + specificity) / 2,
        **agreement_rates,
        "always_no_accuracy": negatives / total,
    }


def compute_class_matrix_rates(
    correct: Expression, total: Expression, classes: Counts, class_recall: Expression
) -> dict[str, Expression]:
    """As `compute_matrix_rates`, where `correct` of `total` cases are right and each is in one of `classes`."""
    actual, predicted = classes.tp + classes.fn, classes.tp + classes.fp
    # SUMPRODUCT makes a spreadsheet add the two columns row by row.
    majority_count = Expression(np.asarray(actual.value.max()), f"SUMPRODUCT(MAX({actual.formula}))")
    return {
        "balanced_accuracy": build_mean(class_recall),
        **_compute_agreement_rates(correct, total, actual.dot(predicted), actual.dot(actual), predicted.dot(predicted)),
        "majority_accuracy": majority_count / total,
    }


def _compute_agreement_rates(
    correct: Expression,
    total: Expression,
    chance_agreement: Expression,
    actual_squares: Expression,
    predicted_squares: Expression,
) -> dict[str, Expression]:
    """Return MCC and Cohen's kappa. The last three arguments are dot products of the matrix's row and column sums."""
    covariance = correct * total - chance_agreement
    return {
        "mcc": covariance / ((total * total - actual_squares) * (total * total - predicted_squares)).sqrt(),
        "kappa": covariance / (total * total - chance_agreement),
    }
