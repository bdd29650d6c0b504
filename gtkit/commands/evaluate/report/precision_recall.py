"""The precision-recall charts: all classes pooled, and one curve per class."""

from itertools import batched

import numpy as np

from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import _
from gtkit.metrics.rates import compute_rates
from gtkit.reporting.metric_definitions import format_threshold, truncate_text
from gtkit.reporting.model import Block, Chart, Column, ColumnLayout, Marker, Series, Sheet, Table, Text
from gtkit.utils.arrays import FloatArray, IntArray, argsort_by_keys

_MAX_POOLED_POINTS, _MAX_CLASS_POINTS = 200, 30
_CLASSES_PER_CHART, _CHARTS_PER_ROW = 6, 3
_MAX_CLASSES = 90


def _sample_indices(start: int, stop: int, max_count: int) -> IntArray:
    """Return at most `max_count` evenly spaced indices from `start` to `stop` - 1, including both."""
    return np.linspace(start, stop - 1, min(stop - start, max_count)).round().astype(np.intp)


def _build_curve_table(key: str, recall: FloatArray, precision: FloatArray) -> Table:
    return Table(
        key,
        [Column("recall", _("Recall"), "percent", recall), Column("precision", _("Precision"), "percent", precision)],
    )


def build_pooled_chart(evaluation: BaseEvaluation) -> Chart | None:
    """Build the precision-recall chart of `evaluation` with its operating point, or None if it has no curve."""
    if not (curves := evaluation.curves) or not len(scores := curves.points.score):
        return None
    sampled_scores = scores[_sample_indices(0, len(scores), _MAX_POOLED_POINTS)]
    thresholds = np.unique(np.append(sampled_scores, min(evaluation.effective_threshold, scores[0])))[::-1]
    counts = curves.count_at_thresholds(thresholds)
    recall, precision = (counts["tp"] / (counts["tp"] + counts[key]) for key in ("fn", "fp"))
    table = _build_curve_table("pr_curve", np.append(0, recall), np.append(precision[0], precision))
    rates, threshold = compute_rates(evaluation.counts), evaluation.threshold
    label = (
        _("Threshold {threshold}", format_threshold(threshold))
        if threshold is not None and evaluation.operating_point.by_class is None
        else _("This result")
    )
    marker = Marker(float(rates["recall"].value), float(rates["precision"].value), label)
    return Chart(
        _("Precision against recall"),
        [Series(table, "recall", "precision")],
        _("Precision"),
        marker=marker if np.isfinite(marker.y) else None,
        key="pr_curve",
    )


def build_class_charts(evaluation: BaseEvaluation) -> list[Chart]:
    """Build charts with a curve per class of `evaluation` that has a true positive, by descending class size."""
    if not evaluation.curves or np.count_nonzero(positives := evaluation.table.positives) < 2:
        return []
    points, names = evaluation.curves.class_points, evaluation.truth.classes.display_names
    starts = points.group.searchsorted(np.arange(len(positives) + 1)).tolist()
    class_indices = np.flatnonzero(np.diff(starts))
    class_indices = class_indices[argsort_by_keys(-positives[class_indices])][:_MAX_CLASSES]
    if not len(class_indices):
        return []
    # Each curve starts at a recall of 0 with a copy of its first point, so that a single point is a visible line.
    samples = [
        np.append(starts[index], _sample_indices(starts[index], starts[index + 1], _MAX_CLASS_POINTS))
        for index in class_indices.tolist()
    ]
    rows, offsets = np.concatenate(samples), np.cumsum([0, *map(len, samples)])
    recall = points.tp[rows] / positives[points.group[rows]]
    recall[offsets[:-1]] = 0
    table = _build_curve_table("class_pr_curves", recall, points.tp[rows] / (points.tp[rows] + points.fp[rows]))
    series = [
        Series(table, "recall", "precision", truncate_text(names[index], 24), range(start, stop))
        for index, start, stop in zip(class_indices.tolist(), offsets[:-1], offsets[1:], strict=True)
    ]
    groups = list(batched(series, _CLASSES_PER_CHART, strict=False))
    return [
        Chart(
            _("By class") if len(groups) == 1 else _("By class, chart {number} of {count}", number, len(groups)),
            group,
            _("Precision"),
            key=f"class_pr_curves_{number}",
        )
        for number, group in enumerate(groups, 1)
    ]


def build_class_curve_sheet(evaluation: BaseEvaluation) -> Sheet:
    """Build the Class curves sheet of `evaluation`. It has no blocks if there are no curves."""
    charts = build_class_charts(evaluation)
    note = _("The commonest classes come first. A class that is not found at any score has no curve.")
    if sum(len(chart.series) for chart in charts) == _MAX_CLASSES:
        note += _(" At most {count} classes are shown.", _MAX_CLASSES)
    rows = [ColumnLayout([[chart] for chart in row]) for row in batched(charts, _CHARTS_PER_ROW, strict=False)]
    blocks: list[Block] = [Text(note, "note"), *rows] if rows else []
    return Sheet(_("Class curves"), _("Precision against recall, by class"), blocks, is_printed=False)
