"""What the terminal, Markdown and the figure add to the Summary of a comparison."""

from dataclasses import replace

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.report.charts import build_curve_charts
from gtkit.commands.compare.report.classes import build_class_table, select_class_metric
from gtkit.commands.compare.report.tables import METRIC_LABELS, list_leading_sets
from gtkit.i18n.message import _
from gtkit.reporting.model import Block, Table

_MAX_SETS = 6


def build_detail_blocks(analysis: ComparisonAnalysis) -> list[Block]:
    """Return the table of all classes for the leading sets of `analysis`, which replaces the weakest classes."""
    key = select_class_metric(analysis)
    table = build_class_table(analysis, list_leading_sets(analysis, _MAX_SETS), key)
    title = _("{measure} by class", METRIC_LABELS[key])
    return [replace(table, key="weakest_classes", title=title)] * (len(table) > 1)


def build_panel_blocks(analysis: ComparisonAnalysis, curves: Table) -> list[Block]:
    """Return the charts that overlay the `curves` of the sets of `analysis`."""
    return [*build_curve_charts(analysis, curves)]
