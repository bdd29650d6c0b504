"""The Summary sheet: a dashboard that says whether a dataset is fit to use, and what to correct first."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gtkit.commands.check.analysis import DatasetCheck
from gtkit.commands.check.report.display_names import get_display_name
from gtkit.commands.check.report.insights import group_problems, list_insights
from gtkit.commands.check.report.split_tables import build_distribution_table, build_split_table
from gtkit.commands.check.report.tables import build_class_table, select_columns
from gtkit.commands.check.report.terms import ERRORS_LABEL, get_terms
from gtkit.i18n.message import Message, _, format_count, join_messages
from gtkit.reporting.builders import SEVERITY_LABELS
from gtkit.reporting.metric_definitions import format_percent, truncate_text
from gtkit.reporting.model import (
    Block,
    Chart,
    Column,
    ColumnLayout,
    Contents,
    InsightList,
    MetricList,
    MetricTiles,
    MetricValue,
    Series,
    Sheet,
    Table,
    Text,
)
from gtkit.reporting.provenance import describe_input

_MAX_CHARTED_CLASSES, _MAX_CHARTED_BARS = 9, 20  # more would lose their labels
_MAX_PROBLEM_TYPES, _MAX_SPLITS = 6, 4
_MAX_LABEL_LENGTH = 28
_BOX_METRIC_KEYS = ("ignored", "median_size")
_PER_IMAGE_KEYS = ("mean_per_image", "most_per_image")


def build_summary_sheet(analysis: DatasetCheck, counts: dict[str, int], metrics: Sequence[MetricValue]) -> Sheet:
    """Build the Summary of `analysis` from its `counts` and `metrics`."""
    blocks: list[Block] = [
        Text(_describe_problem_counts(counts["errors"], counts["warnings"]), "lead"),
        Text(_describe_dataset(analysis)),
        *map(Text, _describe_leak_search(analysis)),
        MetricTiles(_build_tiles(analysis, counts, metrics)),
    ]
    if insights := list_insights(analysis):
        problem_tables = _build_problem_tables(analysis)
        blocks.append(ColumnLayout([[InsightList(insights)], *([table] for table in problem_tables)]))
    details: list[Block] = [MetricList(_("Make-up"), _select_details(analysis, counts, metrics), brief=True)]
    if analysis.splits:
        table = select_columns(build_split_table(analysis), ("split", "images", "share", "annotations", "leaked"))
        details.insert(0, replace(table, key="summary_splits").truncate_rows(_MAX_SPLITS))
    blocks += [ColumnLayout([*([chart] for chart in _build_class_charts(analysis)), details]), Contents()]
    is_one_table = analysis.predictions is not None and analysis.predictions.source.path == analysis.subject.source.path
    sets = [analysis.subject, *([] if analysis.predictions is None or is_one_table else [analysis.predictions])]
    title = analysis.options.title or _("Dataset check")
    return Sheet(
        _("Summary"), title, blocks, subtitle=join_messages("; ", map(describe_input, sets)), is_dashboard=True
    )


def _describe_problem_counts(errors: int, warnings: int) -> Message:
    if not errors and not warnings:
        return _("No problems were found.")
    if not errors:
        return _("Found no errors and {warnings}.", format_count(warnings, "warning"))
    if not warnings:
        return _("Found {errors} and no warnings.", format_count(errors, "error"))
    return _("Found {errors} and {warnings}.", format_count(errors, "error"), format_count(warnings, "warning"))


def _describe_dataset(analysis: DatasetCheck) -> Message:
    labels = analysis.subject
    counts = {name: count for name, count in labels.class_counts.items() if count}
    images, classes = format_count(len(labels.images), "image"), format_count(len(counts), "class")
    if analysis.has_boxes:
        annotations = format_count(len(labels), "annotation")
        text = _("The set has {annotations} in {images}, and uses {classes}.", annotations, images, classes)
    else:
        text = _(
            "The set has {labels} for {images}, and uses {classes}.",
            format_count(len(labels), "label"),
            images,
            classes,
        )
    if len(set(counts.values())) < 2:
        return text + _(" They are equally frequent.") if len(counts) > 1 else text
    common, rare = max(counts, key=counts.__getitem__), min(counts, key=counts.__getitem__)
    frequencies = _(
        'The commonest class is "{most}" ({share}). The rarest, "{least}", has {count:,}.',
        truncate_text(common),
        format_percent(counts[common] / len(labels)),
        truncate_text(rare),
        counts[rare],
    )
    return join_messages(" ", [text, frequencies])


def _describe_leak_search(analysis: DatasetCheck) -> list[Message]:
    """Say what an absence of leaks rests on."""
    if not analysis.splits or not analysis.is_ground_truth or analysis.leak_search.leaks:
        return []
    if analysis.has_image_contents:
        return [_("No image is in two splits, by name or by content.")]
    return [_("No image is in two splits by name. Give --images to compare the files too.")]


def _build_tiles(analysis: DatasetCheck, counts: dict[str, int], metrics: Sequence[MetricValue]) -> list[MetricValue]:
    metric_by_key = {metric.key: metric for metric in metrics}
    unused_count, split_count = int(metric_by_key["unused_classes"].value), len(analysis.splits)
    meanings = {
        "images": _("In {splits}.", format_count(split_count, "split")) if split_count else _("In the whole set."),
        "annotations": _("Those that could be read."),
        "classes": _("Including {count:,} never used.", unused_count) if unused_count else _("All are in use."),
    }
    return [
        MetricValue("errors", ERRORS_LABEL, "count", counts["errors"], meaning=_("Cases that must be corrected.")),
        MetricValue(
            "warnings", _("Warnings"), "count", counts["warnings"], meaning=_("Cases that are probably mistakes.")
        ),
        *(replace(metric_by_key[key], meaning=meaning) for key, meaning in meanings.items()),
    ]


def _select_details(
    analysis: DatasetCheck, counts: dict[str, int], metrics: Sequence[MetricValue]
) -> list[MetricValue]:
    """Return the `metrics` that have no tile, without those that are undefined or true by definition."""
    omitted_keys = set(counts)
    if not analysis.has_boxes:
        has_several_labels = analysis.statistics.per_image.max(initial=0) > 1
        omitted_keys.update(_BOX_METRIC_KEYS, () if has_several_labels else _PER_IMAGE_KEYS)
    return [metric for metric in metrics if metric.key not in omitted_keys and metric.json_value is not None]


def _build_problem_tables(analysis: DatasetCheck) -> list[Table]:
    """Return the table of problem types, unless there are none. The rarest types share its last row."""
    groups = group_problems(analysis.problems)
    rows: list[tuple[str, str, int]] = [
        (get_display_name(group[0]), SEVERITY_LABELS[group[0].finding.severity], sum(map(len, group)))
        for group in groups
    ]
    if len(rows) > _MAX_PROBLEM_TYPES:
        others = rows[_MAX_PROBLEM_TYPES - 1 :]
        rows[-len(others) :] = [(_("{count:,} other kinds", len(others)), "", sum(row[2] for row in others))]
    columns = [
        Column.from_text("problem", _("Problem"), [row[0] for row in rows], "prose"),
        Column.from_text("severity", _("Level"), [row[1] for row in rows]),
        Column("count", _("Cases"), "count", np.array([row[2] for row in rows], int)),
    ]
    return [Table("summary_kinds", columns, _("Problems by kind"))] if rows else []


def _build_class_charts(analysis: DatasetCheck) -> list[Chart]:
    """Return the chart of the commonest classes of `analysis`, by split if it has splits. Return [] if it has none."""
    used_count = len(analysis.subject.used_classes)
    splits = [
        (index, split) for index, (split, counts) in enumerate(analysis.split_class_counts.items()) if counts.any()
    ]
    splits = splits[:_MAX_SPLITS]
    table = build_distribution_table(analysis) if splits else build_class_table(analysis)
    max_count = min(_MAX_CHARTED_CLASSES, _MAX_CHARTED_BARS // max(len(splits), 1))
    table = table.truncate_rows(min(used_count, max_count))
    if not len(table):
        return []
    names = [truncate_text(name, _MAX_LABEL_LENGTH) for name in table.columns[0].to_list()]
    table = Table("class_chart", [Column.from_text("name", _("Class"), names), *table.columns[1:]])
    terms = get_terms(analysis)
    title = (
        terms.by_class
        if len(table) == used_count
        else _("The {count} commonest of {total:,} classes", len(table), used_count)
    )
    series = [Series(table, "name", f"share_{index}", split) for index, split in splits]
    y_title = _("Share of the split") if splits else terms.annotations
    return [Chart(title, series or [Series(table, "name", "annotations")], y_title, "bars", key="class_counts")]
