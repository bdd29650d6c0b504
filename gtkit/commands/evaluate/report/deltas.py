"""The changes against `--baseline`: a table, its sheet, and the Summary's sentences and tables."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gtkit.commands.evaluate.baseline.metrics import collect_metrics
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.baseline import Baseline, compute_delta
from gtkit.i18n.message import _, format_count
from gtkit.reporting.builders import build_table_sheet
from gtkit.reporting.metric_definitions import format_number, truncate_text
from gtkit.reporting.model import Block, Column, ColumnLayout, MetricValue, Sheet, Table, Text
from gtkit.utils.arrays import argsort_by_keys

_MAX_SUMMARY_CLASSES = 20
_CLASS_HEADERS = {
    "precision": _("Precision change"),
    "recall": _("Recall change"),
    "f1": _("F1 change"),
    "ap": _("AP change"),
}
_CONSTANT_METRICS = ("always_no_accuracy", "majority_accuracy")  # they describe the truth, not the model


def build_delta_table(evaluation: BaseEvaluation) -> Table:
    """Build the table of every metric that `evaluation` or its baseline defines: overall, then class by class."""
    rows: list[tuple[int, str, float, float]] = []
    names = evaluation.class_view.truth.classes.display_names
    if baseline := evaluation.baseline:
        class_indices = {None: -1} | {name: index for index, name in enumerate(names)}
        for (name, metric), value in collect_metrics(evaluation).items():
            if not (math.isnan(baseline_value := baseline.get_value(name, metric)) and math.isnan(value)):
                rows.append((class_indices[name], metric, baseline_value, value))
        rows.sort(key=lambda row: row[0])
    columns = [
        Column("class", _("Class"), "text", np.array([row[0] for row in rows], np.intp), names),
        Column.from_text("metric", _("Metric"), [row[1] for row in rows]),
        Column("baseline", _("Baseline"), "mixed", np.array([row[2] for row in rows], float)),
        Column("value", _("This run"), "mixed", np.array([row[3] for row in rows], float)),
        Column("delta", _("Change"), "mixed", np.array([compute_delta(row[3], row[2]) for row in rows], float)),
    ]
    return Table("deltas", columns)


def serialize_baseline(baseline: Baseline, deltas: Table) -> dict[str, Any]:
    """Return the JSON record of `baseline`, with the rows of the table `deltas`."""
    return {"file": baseline.file, "predictions": baseline.predictions_file, "deltas": deltas.to_records()}


def build_delta_sheet(deltas: Table, max_rows: int) -> Sheet:
    """Build the Changes sheet from at most `max_rows` rows of the table `deltas`."""
    note = _(
        "The change is this run minus the baseline. Metrics have their names in --require, and n/a is undefined or "
        "absent."
    )
    classes, *other_columns = deltas.columns
    classes = replace(classes, values=classes.values + 1, names=[_("All classes"), *(classes.names or ())])
    deltas = replace(deltas, columns=[classes, *other_columns])
    sheet = build_table_sheet(_("Changes"), _("What changed from the baseline"), note, deltas, max_rows)
    return replace(sheet, is_printed=False)


def describe_changes(evaluation: BaseEvaluation, baseline: Baseline) -> Text:
    """Return the sentence that names `baseline`, and gives the changes in the error counts of `evaluation`."""
    counts = [
        format_number(value, ",.0f")
        for key in ("fn", "fp")
        for value in (baseline.get_value(None, key), evaluation.confusion.totals[key] or 0)
    ]
    template = (
        _(
            "Against the baseline {file} ({predictions}), misses go from {old_fn} to {fn}, and false alarms from "
            "{old_fp} to {fp}."
        )
        if evaluation.has_background
        else _("Against the baseline {file} ({predictions}), mistakes go from {old_fn} to {fn}.")
    )
    files = (truncate_text(name, 80) for name in (baseline.file, baseline.predictions_file))
    return Text(template.format(*files, *counts[: 4 if evaluation.has_background else 2]))


def build_change_blocks(evaluation: BaseEvaluation, baseline: Baseline, metrics: Sequence[MetricValue]) -> list[Block]:
    """Return the changes against `baseline` in the headline `metrics` of `evaluation`, beside those of its classes."""
    stacks: list[list[Block]] = [[_build_overall_table(baseline, metrics)]]
    if evaluation.class_view.is_multiclass:
        stacks.append(_build_class_blocks(evaluation, baseline))
    return [ColumnLayout(stacks)]


def _build_overall_table(baseline: Baseline, metrics: Sequence[MetricValue]) -> Table:
    metrics = [metric for metric in metrics if metric.key not in _CONSTANT_METRICS]
    values = [metric.value for metric in metrics]
    old_values = [baseline.get_value(None, metric.key.replace("macro_", "macro.")) for metric in metrics]
    labels = [_("{metric} (macro)", metric.label) if "macro_" in metric.key else metric.label for metric in metrics]
    columns = [
        Column.from_text("metric", _("Metric"), labels),
        Column("baseline", _("Baseline"), "ratio", np.array(old_values, float)),
        Column("value", _("This run"), "ratio", np.array(values, float)),
        Column(
            "delta",
            _("Change"),
            "difference",
            np.array(list(map(compute_delta, values, old_values, strict=True)), float),
        ),
    ]
    return Table("summary_deltas", columns, _("What changed from the baseline"))


def _build_class_blocks(evaluation: BaseEvaluation, baseline: Baseline) -> list[Block]:
    if len(table := build_class_delta_table(evaluation, baseline)) <= _MAX_SUMMARY_CLASSES:
        return [table]
    note = _(
        "These {count} of {classes} failed a requirement or changed most. The workbook, the JSON and the CSV "
        "output hold all.",
        _MAX_SUMMARY_CLASSES,
        format_count(len(table), "class"),
    )
    return [table.truncate_rows(_MAX_SUMMARY_CLASSES), Text(note, "note")]


def build_class_delta_table(evaluation: BaseEvaluation, baseline: Baseline) -> Table:
    """Build the changes against `baseline` in the classes of `evaluation`: failed classes, then the largest drops.

    Truncation keeps the failed classes and the largest changes in either direction.
    """
    view = evaluation.class_view
    names, positives, values = view.truth.classes.display_names, view.table.positives, collect_metrics(evaluation)
    deltas = np.array(
        [[compute_delta(values[name, key], baseline.get_value(name, key)) for name in names] for key in _CLASS_HEADERS]
    )
    columns = [Column.from_text("name", _("Class"), names), Column("total", _("To find"), "count", positives)]
    columns += [
        Column(key, header, "difference", key_deltas)
        for (key, header), key_deltas in zip(_CLASS_HEADERS.items(), deltas, strict=True)
        if key != "ap" or not np.isnan(key_deltas).all()
    ]
    failed_names = {result.name for result in evaluation.requirement_results if not result.passed}
    has_passed, known_deltas = np.array([name not in failed_names for name in names]), np.nan_to_num(deltas)
    priority = np.argsort(argsort_by_keys(has_passed, -np.abs(known_deltas).max(axis=0)))
    order = argsort_by_keys(has_passed, known_deltas.min(axis=0))
    is_used = (positives > 0) | ~np.isnan(deltas).all(axis=0)
    return Table("class_deltas", columns, _("Changes by class"), priority).take(order[is_used[order]])
