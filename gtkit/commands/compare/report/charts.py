"""The charts of a comparison: the sets' curves overlaid, and the trend over checkpoints."""

from dataclasses import replace

import numpy as np

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.report.tables import METRIC_LABELS, list_leading_sets
from gtkit.i18n.message import _
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Block, Chart, Column, ColumnLayout, Marker, Series, Sheet, Table, Text

_MAX_CURVES = 6  # one per colour


def build_curve_charts(analysis: ComparisonAnalysis, curves: Table) -> list[Chart]:
    """Build the charts of the table `curves`, for the baseline and the best sets of `analysis`."""
    set_by_row = np.array(curves.get_column("set").to_list(), object)
    rows = {name: np.flatnonzero(set_by_row == name) for name in list_leading_sets(analysis, _MAX_CURVES)}
    ranges = {name: range(indices[0], indices[-1] + 1) for name, indices in rows.items() if len(indices)}
    specs = [
        ("pr_curve", _("Precision against recall"), "recall", "precision"),
        ("f1_curve", _("F1 at each threshold"), "threshold", "f1"),
    ]
    if any(column.key == "false_positive_rate" for column in curves.columns):
        specs.append(("roc_curve", _("ROC curve"), "false_positive_rate", "recall"))
    return [
        Chart(
            title,
            [Series(curves, x, y, truncate_text(name, 24), set_rows) for name, set_rows in ranges.items()],
            METRIC_LABELS[y],
            key=key,
        )
        for key, title, x, y in specs
        if ranges
    ]


def build_curve_sheet(analysis: ComparisonAnalysis, curves: Table) -> Sheet:
    """Build the Curves sheet of `analysis` from the table `curves`."""
    note = _("Each line is a set as its score threshold moves. Higher is better.")
    if len(analysis.entries) > _MAX_CURVES:
        note += _(
            " The charts show the baseline and the best sets, {count} in all; the table has every set.", _MAX_CURVES
        )
    blocks: list[Block] = [Text(note, "note")]
    if charts := build_curve_charts(analysis, curves):
        blocks.append(ColumnLayout([[chart] for chart in charts]))
    blocks.append(replace(curves, title=_("The points of each curve"), is_printed=False))
    return Sheet(_("Curves"), _("The sets over all thresholds"), blocks)


def build_trend_chart(analysis: ComparisonAnalysis) -> Chart | None:
    """Build the chart of the ranking metric by checkpoint, or return None if `analysis` has no series to plot."""
    ranking, steps, label = analysis.ranking, analysis.checkpoints, METRIC_LABELS[analysis.ranking.key]
    if not (analysis.series and (decline := analysis.decline)) or np.isnan(ranking.values[best := decline.reference]):
        return None
    step_name = analysis.series.step_name
    columns = [
        Column("step", step_name if len(step_name) > 1 else _("Checkpoint"), "count", np.array([*steps.values()])),
        Column("value", label, "ratio", np.array([ranking.values[name] for name in steps])),
    ]
    return Chart(
        _("{measure} by checkpoint", label),
        [Series(Table("trend", columns), "step", "value")],
        label,
        "points",
        marker=Marker(steps[best], ranking.values[best], _("Best: {name}", truncate_text(best))),
        key="trend",
    )


def build_ranking_chart(analysis: ComparisonAnalysis) -> Chart | None:
    """Build a bar for the ranking metric of each leading set of `analysis`, or return None if it is undefined."""
    ranking, names = analysis.ranking, list_leading_sets(analysis, _MAX_CURVES)
    label, values = METRIC_LABELS[ranking.key], np.array([ranking.values[name] for name in names])
    columns = [
        Column.from_text("set", _("Set"), [truncate_text(name, 24) for name in names]),
        Column("value", label, "ratio" if ranking.key == "ap" else "percent", values),
    ]
    series = Series(Table("ranking", columns), "set", "value")
    return (
        None if np.isnan(values).all() else Chart(_("{measure} by set", label), [series], label, "bars", key="ranking")
    )
