"""The sheets behind the Summary. They show the columns that apply to the set; the CSV files and the JSON have all."""

from dataclasses import replace

import numpy as np

from gtkit.commands.check.analysis import DatasetCheck
from gtkit.commands.check.problems import Problem
from gtkit.commands.check.report import tables
from gtkit.commands.check.report.insights import select_remedy
from gtkit.commands.check.report.split_tables import build_distribution_table, build_split_table
from gtkit.commands.check.report.terms import get_terms
from gtkit.i18n.message import _, join_messages
from gtkit.metrics.dataset_statistics import COUNT_BIN_EDGES, SIDE_BIN_EDGES
from gtkit.reporting.builders import build_findings_table, build_table_sheet
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Block, Chart, Column, ColumnLayout, Series, Sheet, Table, Text
from gtkit.utils.arrays import IntArray

_MAX_PRINTED_ROWS = 55  # a longer table prints only its first page
_MAX_EXAMPLES = 2


def build_advice_sheet(analysis: DatasetCheck) -> Sheet:
    """Return the sheet with a row per problem type of `analysis`: what it is, its remedy, and then where it is."""
    problems = analysis.problems
    findings = build_findings_table(
        [replace(problem.finding, remedy=select_remedy(problem, analysis)) for problem in problems]
    )
    columns = [
        *tables.select_columns(tables.build_problem_type_table(problems), ("problem", "severity", "count")).columns,
        *tables.select_columns(findings, ("message", "remedy")).columns,
        Column.from_text("record", _("Where"), list(map(_describe_location, problems)), "prose"),
        findings.get_column("code"),
    ]
    note = _("One row for each kind of problem. The Problems sheet lists every case.")
    return build_table_sheet(_("What to do"), _("What was found, and what to do"), note, Table("findings", columns))


def _describe_location(problem: Problem) -> str:
    """Return the file of `problem` and the records or images of its first occurrences."""
    records, images, _classes = tables.get_locations(problem, _MAX_EXAMPLES)
    examples = [truncate_text(image) if image else record for record, image in zip(records, images, strict=True)]
    examples = list(dict.fromkeys(filter(None, examples)))
    has_more = bool(examples) and len(problem) > _MAX_EXAMPLES
    return join_messages(": ", [problem.finding.file, join_messages(", ", examples + ["…"] * has_more)])


def build_problem_sheet(analysis: DatasetCheck, problems: Table, max_rows: int) -> Sheet:
    """Return the sheet with at most `max_rows` of the `problems` of `analysis`, each described before its location."""
    has_several_files = len({problem.finding.file for problem in analysis.problems}) > 1
    keys = ["problem", "severity", "detail", *["file"] * has_several_files, "record", "image", "class"]
    table = _drop_empty_columns(tables.select_columns(problems, [*keys, "left", "top", "width", "height"]))
    note = (
        _("Records are counted from 1, in the order of their file. Boxes are from the image's top left corner.")
        if analysis.has_boxes
        else _("One row for each case. The sheet What to do has the remedies.")
    )
    return _limit_printing(build_table_sheet(_("Problems"), _("Problems, one by one"), note, table, max_rows), table)


def build_split_sheet(analysis: DatasetCheck) -> Sheet:
    """Return the sheet that compares the splits of `analysis`."""
    note = _("A leaked image is also in a split higher in this table. A class's share is of that split's total.")
    distributions = build_distribution_table(analysis)
    blocks: list[Block] = [Text(note, "note"), replace(build_split_table(analysis), title=""), distributions]
    return _limit_printing(Sheet(_("Splits"), _("The splits, side by side"), blocks), distributions)


def build_class_sheet(analysis: DatasetCheck) -> Sheet:
    """Return the sheet with a row per class of `analysis`."""
    table = tables.build_class_table(analysis)
    if not analysis.has_boxes:
        table = tables.select_columns(table, ("name", "annotations", "share"))
    table = _drop_empty_columns(table)
    title, note = get_terms(analysis).by_class, _("The commonest class comes first.")
    return _limit_printing(build_table_sheet(_("Classes"), title, note, table), table)


def build_makeup_sheets(analysis: DatasetCheck) -> list[Sheet]:
    """Return the sheet with the histograms of `analysis`, or [] if it has none."""
    histograms = _list_histograms(analysis)
    rows: list[list[list[Block]]] = [
        [[chart] for _table, chart in histograms],
        [[table] for table, _chart in histograms],
    ]
    blocks = [ColumnLayout(stacks) for stacks in rows]
    return [Sheet(_("Make-up"), _("What the set is made of"), blocks, is_single_page=True)] if histograms else []


def build_histogram_charts(analysis: DatasetCheck) -> list[Chart]:
    """Return the charts of object sizes and of annotations per image in `analysis`, where they have data."""
    return [chart for _table, chart in _list_histograms(analysis)]


def _list_histograms(analysis: DatasetCheck) -> list[tuple[Table, Chart]]:
    sizes, per_image = tables.build_size_table(analysis), tables.build_per_image_table(analysis)
    histograms = [(sizes, _build_histogram_chart(_("Sizes of the objects"), sizes, SIDE_BIN_EDGES))]
    if analysis.has_boxes or (analysis.statistics.per_image != 1).any():
        histograms.append((per_image, _build_histogram_chart(per_image.title, per_image, COUNT_BIN_EDGES)))
    return [(table, chart) for table, chart in histograms if len(table)]


def _build_histogram_chart(title: str, table: Table, bin_edges: IntArray) -> Chart:
    """Return the chart of the histogram `table`. Each bin is labelled by its lower edge, to fit below its bar."""
    bins, counts = table.columns
    labels = [
        (f"{edge // 1000}k" if edge >= 1000 else str(edge)) + "+" * (edge + 1 not in bin_edges)
        for edge in bin_edges[: len(table)].tolist()
    ]
    data = Table(f"{table.key}_chart", [Column.from_text(bins.key, bins.title, labels), counts])
    return Chart(title, [Series(data, bins.key, counts.key)], counts.title, "bars", key=table.key)


def _drop_empty_columns(table: Table) -> Table:
    columns = [
        column
        for column in table.columns
        if (np.isfinite(column.values).any() if column.names is None else any(column.names))
    ]
    return replace(table, columns=columns or table.columns)


def _limit_printing(sheet: Sheet, table: Table) -> Sheet:
    return replace(sheet, is_printed=len(table) <= _MAX_PRINTED_ROWS)
