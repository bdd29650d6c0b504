"""The untruncated tables of a comparison."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.report.set_summary import SetSummaries, SetSummary
from gtkit.commands.compare.report.terms import get_terms
from gtkit.commands.evaluate.report.requirements import build_requirement_table
from gtkit.commands.evaluate.report.tables import build_cell_table, build_count_and_rate_columns, build_metric_columns
from gtkit.evaluation.requirements import RequirementResult
from gtkit.i18n.message import _, make_message_table
from gtkit.metrics.expression import Expression
from gtkit.reporting.metric_definitions import UNDEFINED
from gtkit.reporting.model import Column, Table, keep_message
from gtkit.reporting.symmetric_builders import build_box_columns
from gtkit.utils.arrays import (
    FloatArray,
    IntArray,
    argsort_by_keys,
    factorize_values,
    mark_group_starts,
    rank_within_group,
)

type RequirementResults = Mapping[str, Sequence[RequirementResult]]

MAX_PRINTED_ROWS = 30  # a longer table prints only its first page
METRIC_LABELS = {
    "accuracy": _("Accuracy"),
    "macro_f1": _("Macro F1"),
    "ap": "AP",
    "f1": "F1",
    "precision": _("Precision"),
    "recall": _("Recall"),
    "object_f1": _("F1 by objects"),
    "object_precision": _("Precision by objects"),
    "object_recall": _("Recall by objects"),
    "detector_ap": _("AP after NMS"),
    "detector_f1": _("F1 after NMS"),
    "detector_precision": _("Precision after NMS"),
    "detector_recall": _("Recall after NMS"),
}
VERDICT_LABELS = make_message_table("better", "worse", "cannot tell")


def list_leading_sets(analysis: ComparisonAnalysis, limit: int) -> list[str]:
    """Return the baseline and the best other sets of `analysis`, at most `limit` in all, the best first."""
    names = analysis.ranking.names
    selected_names = {analysis.baseline, *[name for name in names if name != analysis.baseline][: limit - 1]}
    return [name for name in names if name in selected_names]


def build_leaderboard_table(analysis: ComparisonAnalysis, requirement_results: RequirementResults) -> Table:
    """Build the table that ranks the sets of `analysis`, with the outcome of their `requirement_results`, if any."""
    key, set_summaries = analysis.ranking.key, analysis.set_summaries
    values = _to_float_array(analysis.ranking.values.values())
    sort_keys = -np.nan_to_num(values, nan=-1)
    verdicts = [VERDICT_LABELS.get(analysis.entries[name].get_verdict(key) or "", "") for name in set_summaries]
    verdicts[list(set_summaries).index(analysis.baseline)] = _("(baseline)")
    columns = [
        Column("rank", _("Rank"), "count", np.sort(sort_keys).searchsorted(sort_keys) + 1),
        Column.from_text("set", _("Set"), list(set_summaries)),
        *[Column.from_text("verdict", _("Against the baseline"), verdicts)] * bool(analysis.options.resamples),
        *(_build_rate_columns if analysis.has_boxes else _build_label_columns)(list(set_summaries.values())),
    ]
    if len({set_summary.threshold for set_summary in set_summaries.values()} - {None}) > 1:
        thresholds = _to_float_array(set_summary.threshold for set_summary in set_summaries.values())
        columns.append(Column("threshold", _("Score threshold"), "threshold", thresholds, optional=True))
    if len({set_summary.image_count for set_summary in set_summaries.values()}) > 1:
        columns.append(
            Column(
                "images",
                _("Images"),
                "count",
                np.array([set_summary.image_count for set_summary in set_summaries.values()]),
            )
        )
    if analysis.common_metrics:
        label = (
            METRIC_LABELS[key]
            if analysis.common_image_count is None
            else _("{measure}, common images", METRIC_LABELS[key])
        )
        columns.insert(2, Column("ranking_value", label, "ratio", values))
    if any(requirement_results.values()):
        outcomes = [
            (_("pass") if all(result.passed for result in results) else _("FAIL")) if results else ""
            for results in requirement_results.values()
        ]
        columns.insert(2, replace(Column.from_text("requirements", _("Requirements"), outcomes), alert=_("FAIL")))
    return Table("leaderboard", columns).take(argsort_by_keys(sort_keys))


def _build_rate_columns(summaries: Sequence[SetSummary]) -> list[Column]:
    count_keys = ["tp", "fp", "fn", *["tn"] * (summaries[0].unit != "object")]
    counts = {key: np.array([summary.totals[key] for summary in summaries]) for key in count_keys}
    columns = build_count_and_rate_columns(counts, "f1", "precision", "recall")
    ap_values = _to_float_array(summary.metrics["ap"] for summary in summaries)
    ap_columns = build_metric_columns({"ap": ap_values}) if np.isfinite(ap_values).any() else []
    return [*ap_columns, *columns[len(count_keys) :], *columns[: len(count_keys)]]


def _build_label_columns(summaries: Sequence[SetSummary]) -> list[Column]:
    accuracy, macro_f1 = (
        Column(key, METRIC_LABELS[key], "percent", _to_float_array(summary.metrics[key] for summary in summaries))
        for key in ("accuracy", "macro_f1")
    )
    if not summaries[0].is_multiclass:
        return [accuracy, *_build_rate_columns(summaries)]
    if summaries[0].is_multi_label:
        return [macro_f1, *_build_rate_columns(summaries)]
    right = np.array([(summary.totals["tp"] or 0) + (summary.totals["tn"] or 0) for summary in summaries])
    wrong = np.array([summary.image_count for summary in summaries]) - right
    return [
        accuracy,
        macro_f1,
        Column("right", _("Images right"), "count", right),
        Column("wrong", _("Images wrong"), "count", wrong),
    ]


def build_detector_leaderboard_table(detector: ComparisonAnalysis) -> Table:
    """Build the table that ranks the sets by `detector`, their comparison after NMS."""
    # A set meets or fails the requirements as a whole, which the main leaderboard shows.
    return replace(
        build_leaderboard_table(detector, {}), key="detector_leaderboard", title=_("As detectors, after NMS")
    )


def sort_by_rank(table: Table, ranking: Sequence[str]) -> Table:
    """Return `table` with its rows grouped by set, in the order of `ranking`."""
    column, rank_by_name = table.get_column("set"), {name: rank for rank, name in enumerate(ranking)}
    ranks = np.array([rank_by_name[name] for name in column.names or ()], np.intp)
    return table.take(argsort_by_keys(ranks[column.values]))


def build_gate_table(requirement_results: RequirementResults) -> Table:
    """Build the table of each set's `requirement_results`."""
    table = build_requirement_table([result for results in requirement_results.values() for result in results])
    names = [name for name, results in requirement_results.items() for _result in results]
    return replace(table, columns=[Column.from_text("set", _("Set"), names), *table.columns])


def build_difference_table(analysis: ComparisonAnalysis) -> Table:
    """Build the table of each set's metric differences from the baseline of `analysis`."""
    rows = [
        (name, replace(difference, key=key))
        for name in analysis.entries
        for key, difference in analysis.collect_differences(name).items()
    ]
    baseline_values, set_values, low, high, p = (
        _to_float_array(getattr(difference, key) for _name, difference in rows)
        for key in ("baseline", "value", "low", "high", "p")
    )
    change = Expression.from_variable("value", set_values) - Expression.from_variable("baseline", baseline_values)
    columns = [
        Column.from_text("set", _("Set"), [name for name, _name in rows]),
        Column.from_text("metric", _("Metric"), [METRIC_LABELS[difference.key] for _name, difference in rows]),
        Column("baseline", _("Baseline"), "ratio", baseline_values),
        Column("value", _("This set"), "ratio", set_values),
        Column("difference", _("Difference"), "difference", change.value, formula=change.formula),
        Column("low", _("95% from"), "difference", low),
        Column("high", _("95% to"), "difference", high),
        Column("p", _("p-value (adjusted)"), "p_value", p),
        Column.from_text(
            "verdict",
            _("Verdict"),
            [VERDICT_LABELS.get(difference.verdict or "", UNDEFINED) for _name, difference in rows],
        ),
    ]
    return Table("differences", columns if analysis.options.resamples else columns[:5])


def concatenate_set_tables(key: str, tables: Mapping[str, Table]) -> Table:
    """Concatenate the per-set `tables` into the table `key`, with a set column. A column that a set lacks is NaN."""
    sizes = [len(table) for table in tables.values()]
    columns = [Column("set", _("Set"), "text", np.repeat(np.arange(len(tables)), sizes), list(tables))]
    columns_by_set = [{column.key: column for column in table.columns} for table in tables.values()]
    for template_column in max(columns_by_set, key=len).values():
        parts = [
            set_columns.get(template_column.key) or replace(template_column, values=np.full(size, np.nan))
            for set_columns, size in zip(columns_by_set, sizes, strict=True)
        ]
        if template_column.names is None:
            columns.append(replace(template_column, values=np.concatenate([part.values for part in parts])))
        else:
            columns.append(
                Column.from_text(
                    template_column.key,
                    template_column.title,
                    [text for part in parts for text in part.to_list(keep_message)],
                )
            )
    return Table(key, columns)


def build_curve_table(set_summaries: SetSummaries) -> Table:
    """Concatenate the threshold curves of `set_summaries`."""
    scored_curves = {name: set_summary.curve for name, set_summary in set_summaries.items() if len(set_summary.curve)}
    return concatenate_set_tables(
        "curves", scored_curves or {name: set_summary.curve for name, set_summary in set_summaries.items()}
    )


def build_confusion_table(set_summaries: SetSummaries) -> Table:
    """Build a table with a row per set in `set_summaries` and nonzero confusion matrix cell."""
    return concatenate_set_tables(
        "confusion", {name: build_cell_table(summary.labels, summary.cells) for name, summary in set_summaries.items()}
    )


def build_change_table(analysis: ComparisonAnalysis) -> Table:
    """Build the table of the objects on which each set of `analysis` differs from the baseline."""
    parts = [rows for entry in analysis.entries.values() for rows in (entry.newly_missed, entry.newly_found)]
    part_indices = np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])
    columns = [
        Column("set", _("Set"), "text", part_indices // 2, list(analysis.entries)),
        Column("change", _("Change"), "text", part_indices % 2, get_terms(analysis).change_labels),
        *_build_object_columns(analysis, np.concatenate(parts)),
    ]
    return Table("changes", columns, priority=rank_within_group(mark_group_starts(part_indices)))


def build_never_found_table(analysis: ComparisonAnalysis) -> Table:
    """Build the table of the objects that no set of `analysis` finds."""
    return Table("never_found", _build_object_columns(analysis, sort_by_area(analysis, analysis.never_found)))


def sort_by_area(analysis: ComparisonAnalysis, rows: IntArray) -> IntArray:
    """Sort the ground truth `rows` of `analysis` by descending box area."""
    return rows[argsort_by_keys(-analysis.boxes[rows, 2] * analysis.boxes[rows, 3])]


def has_normalized_boxes(analysis: ComparisonAnalysis) -> bool:
    """Return whether the boxes of `analysis` are still normalized. A set with image sizes converts them to pixels."""
    return analysis.truth.is_normalized and bool(analysis.boxes.max(initial=0) < 2)


def _build_object_columns(analysis: ComparisonAnalysis, rows: IntArray) -> Sequence[Column]:
    names, label = factorize_values(analysis.class_names[rows].tolist())
    return [
        Column("image", _("Image"), "text", analysis.truth.image[rows], analysis.truth.images.display_names),
        Column("class", _("Class"), "text", label, names),
        *build_box_columns(analysis.boxes[rows], has_normalized_boxes(analysis)) * analysis.has_boxes,
    ]


def _to_float_array(values: Iterable[float | None]) -> FloatArray:
    return np.array(list(values), float)
