"""Metrics of a score for each image and class: one-vs-rest curves, and top-k accuracy."""

import math
from dataclasses import dataclass

import numpy as np

from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, mark_group_starts

MAX_TOP_K = 10


@dataclass(frozen=True)
class ClassCurve:
    """The counts of one class against the rest, by descending threshold, and the areas under its curves."""

    threshold: FloatArray
    counts: dict[str, IntArray]
    roc_auc: float
    average_precision: float


def compute_class_curve(scores: FloatArray, is_positive: BoolArray, max_points: int) -> ClassCurve:
    """Return the curve of `scores` for the rows where `is_positive`. No threshold accepts negative infinity.

    The areas use every distinct score, and the counts are kept for at most `max_points` of them.
    """
    ascending, positive_scores = np.sort(scores), np.sort(scores[is_positive])
    starts = np.flatnonzero(mark_group_starts(ascending))
    threshold = ascending[starts][::-1]
    tp = len(positive_scores) - positive_scores.searchsorted(ascending[starts])[::-1]
    fp = len(scores) - starts[::-1] - tp
    positive_count, negative_count = int(tp[-1]), int(fp[-1])
    area = np.trapezoid(np.append(0, tp), np.append(0, fp))
    finite_count = int(np.count_nonzero(threshold > -np.inf))
    precision_sum = (np.diff(tp, prepend=0) * tp / (tp + fp))[:finite_count].sum()
    # Even steps along the ROC curve keep its shape, even where the positives are rare.
    distance = (tp / max(positive_count, 1) + fp / max(negative_count, 1))[:finite_count]
    rows = np.arange(finite_count)
    if finite_count > max_points:
        rows = np.unique(distance.searchsorted(np.linspace(distance[0], distance[-1], max_points)))
    return ClassCurve(
        threshold[rows],
        {"tp": tp[rows], "fp": fp[rows], "fn": positive_count - tp[rows], "tn": negative_count - fp[rows]},
        float(area / (positive_count * negative_count)) if positive_count and negative_count else math.nan,
        float(precision_sum / positive_count) if positive_count else math.nan,
    )


def count_top_k_hits(scores: FloatArray, true_labels: IntArray) -> IntArray:
    """Count, for k from 1, the rows of `scores` whose class in `true_labels` is among the k highest.

    Of equal scores the later class ranks higher, as in scikit-learn. k ends at the most scores that a row has.
    """
    true_scores = np.take_along_axis(scores, true_labels[:, None], axis=1)
    is_later = np.arange(scores.shape[1]) > true_labels[:, None]
    ranks = ((scores > true_scores) | ((scores == true_scores) & is_later)).sum(axis=1)
    max_k = min(MAX_TOP_K, int((scores > -np.inf).sum(axis=1).max()))
    return np.bincount(ranks[true_scores[:, 0] > -np.inf], minlength=max_k).cumsum()[:max_k]
