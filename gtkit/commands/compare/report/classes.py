"""The per-class views of a comparison."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.ranking import select_ranking_metric
from gtkit.commands.compare.report.tables import MAX_PRINTED_ROWS, METRIC_LABELS
from gtkit.i18n.message import _
from gtkit.reporting.builders import build_table_sheet
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Column, Sheet, Table
from gtkit.utils.arrays import argsort_by_keys, factorize_values

MIN_RANKED_POSITIVES = 10  # the metrics of a smaller class are mostly chance
_MAX_SUMMARY_CLASSES = 7


def get_rival(analysis: ComparisonAnalysis) -> str:
    """Return the set that the best one is contrasted with: the baseline or, if that is the best, the runner-up."""
    names = analysis.ranking.names
    return analysis.baseline if names[0] != analysis.baseline else names[:2][-1]


def select_class_metric(analysis: ComparisonAnalysis) -> str:
    """Return the per-class metric that corresponds to the ranking metric of `analysis`."""
    return "ap" if analysis.ranking.key == "ap" else "f1"


def build_class_table(analysis: ComparisonAnalysis, set_names: Sequence[str], key: str) -> Table:
    """Build a table of the metric `key`, with a column for each of `set_names` and a row per class with objects.

    The rows ascend by the value of the first set. The rare classes follow the others.
    """
    tables = [analysis.set_summaries[name].classes for name in set_names]
    names, rows = factorize_values([name for table in tables for name in table.get_column("name").to_list()])
    values, totals = np.full((len(tables), len(names)), np.nan), np.zeros(len(names), int)
    set_indices = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    values[set_indices, rows] = np.concatenate([table.get_column(key).values for table in tables])
    np.maximum.at(totals, rows, np.concatenate([table.get_column("total").values for table in tables]))
    columns = [
        Column.from_text("name", _("Class"), names),
        Column("total", _("To find"), "count", totals),
        *(
            Column(f"{key}:{name}", name, tables[0].get_column(key).kind, set_values, is_heat_map=True)
            for name, set_values in zip(set_names, values, strict=True)
        ),
    ]
    order = argsort_by_keys(totals < MIN_RANKED_POSITIVES, np.nan_to_num(values[0], nan=1), -totals)
    return Table(f"classes_{key}", columns).take(order[totals[order] > 0])


def build_class_sheets(analysis: ComparisonAnalysis) -> list[Sheet]:
    """Build a heat map of classes by sets for AP, if all sets of `analysis` have it, and for F1."""
    sheets = []
    for key in dict.fromkeys([select_ranking_metric(analysis.set_summaries), "f1"]):
        table = build_class_table(analysis, analysis.ranking.names, key)
        note = _("A column per set, the best first. Darker is better. The best set's weakest class comes first.")
        if 0 < np.count_nonzero(table.get_column("total").values < MIN_RANKED_POSITIVES) < len(table):
            note += _(" Classes with fewer than {count} to find come last.", MIN_RANKED_POSITIVES)
        name = _("{measure} by class", METRIC_LABELS[key])
        if len(table):
            sheet = build_table_sheet(name, _("{measure} of each class in each set", METRIC_LABELS[key]), note, table)
            sheets.append(replace(sheet, is_printed=len(table) <= MAX_PRINTED_ROWS))
    return sheets


def build_weakest_class_table(analysis: ComparisonAnalysis) -> Table:
    """Build the table of the weakest classes of the best set of `analysis`, beside its rival's values."""
    key, names = select_class_metric(analysis), list(dict.fromkeys([analysis.ranking.names[0], get_rival(analysis)]))
    table = build_class_table(analysis, names, key)
    totals, title = table.get_column("total").values, _("Weakest classes of the best set, by {measure}")
    is_ranked = totals >= MIN_RANKED_POSITIVES
    if _MAX_SUMMARY_CLASSES <= np.count_nonzero(is_ranked) < len(table):
        title = (
            _("Weakest classes with {count} or more to find", MIN_RANKED_POSITIVES) + " (" + METRIC_LABELS[key] + ")"
        )
    else:
        title = title.format(METRIC_LABELS[key])
        table = table.take(argsort_by_keys(np.nan_to_num(table.columns[2].values, nan=1), -totals))
    set_columns = [
        replace(column, title=truncate_text(column.title, 22), is_heat_map=False, has_bars=True)
        for column in table.columns[2:]
    ]
    return Table("weakest_classes", [*table.columns[:2], *set_columns], title).truncate_rows(_MAX_SUMMARY_CLASSES)
