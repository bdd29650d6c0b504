"""What the terminal, Markdown and the figure share: a Summary that stands alone, and its tables as formatted text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from rich.cells import cell_len, set_cell_size

from gtkit.i18n.message import _
from gtkit.reporting.localization import Language
from gtkit.reporting.model import Block, Column, KeyValueTable, Matrix, MetricList, MetricTiles, MetricValue, Table
from gtkit.utils.escaping import escape_control_characters
from gtkit.writers.html.values import format_cell_value

_MAX_COLUMNS = 20


@dataclass(frozen=True)
class TextTable:
    """A table as translated and formatted text, which is not yet escaped."""

    title: str
    header: Sequence[str]
    """Empty for a list of labels and values."""
    rows: Sequence[Sequence[str]]
    is_numeric: Sequence[bool]
    """One flag per column."""
    note: str = ""
    """States the rows and columns that are omitted, if any."""


def merge_blocks(blocks: Iterable[Block], additions: Iterable[Block]) -> list[Block]:
    """Return `blocks`, then `additions`. An addition with the type and key of one of `blocks` replaces it."""
    merged = list(blocks)
    indices = {(type(block), key): index for index, block in enumerate(merged) if (key := getattr(block, "key", ""))}
    for block in additions:
        if (index := indices.get((type(block), getattr(block, "key", "")))) is None:
            merged.append(block)
        else:
            merged[index] = block
    return merged


def shorten_text(text: str, max_width: int) -> str:
    """Return `text` without control characters, in at most `max_width` terminal cells.

    The ellipsis is in the middle, since the names of runs and classes often differ only at the end.
    """
    text = escape_control_characters(text)
    if cell_len(text) <= max_width:
        return text[: 4 * max_width]  # combining characters have no width
    head, tail = text[:max_width], text[: -max_width - 1 : -1]
    tail_width = (max_width - 1) // 2
    head, tail = set_cell_size(head, max_width - 1 - tail_width), set_cell_size(tail, tail_width)
    return f"{head.rstrip()}…{tail.rstrip()[::-1]}"


def format_metric(metric: MetricValue, language: Language) -> str:
    """Format the value of `metric` in `language`."""
    return format_cell_value(metric.value, metric.kind, language)


def format_interval(metric: MetricValue, language: Language) -> str:
    """Format the confidence interval of `metric` in `language`, or return "" if it has none."""
    bounds = [format_cell_value(bound, metric.kind, language) for bound in metric.bounds or ()]
    return language(_("{low} to {high}", *bounds)) if bounds else ""


def tabulate_block(block: Block, language: Language, max_rows: int) -> TextTable | None:
    """Return `block` as text in `language` with at most `max_rows` rows, or None if it is empty or not tabular."""
    match block:
        case MetricTiles() if block.items:
            return _tabulate_metrics(MetricList(_("Metrics"), block.items), language)
        case MetricList() if block.items:
            return _tabulate_metrics(block, language)
        case KeyValueTable() if block.items:
            return TextTable(language(block.title), [], language.translate_blocks(block.items), [False, False])
        case Matrix():
            return tabulate_table(_convert_matrix(block), language, max_rows)
        case Table() if len(block):
            return tabulate_table(block, language, max_rows)
    return None


def tabulate_table(table: Table, language: Language, max_rows: int) -> TextTable:
    """Return at most `max_rows` rows of `table` as text in `language`."""
    columns = table.truncate_rows(max_rows).columns[:_MAX_COLUMNS]
    notes = []
    if len(table) > max_rows:
        notes.append(_("The first {count:,} of {total:,} rows.", max_rows, len(table)))
    if len(table.columns) > _MAX_COLUMNS:
        notes.append(_("The first {count:,} of {total:,} columns.", _MAX_COLUMNS, len(table.columns)))
    return TextTable(
        language(table.title),
        [language(column.title) for column in columns],
        list(zip(*(_format_column(column, language) for column in columns), strict=True)),
        [column.names is None for column in columns],
        " ".join(map(language, notes)),
    )


def _format_column(column: Column, language: Language) -> list[str]:
    if column.names is not None:
        return [text or "" for text in column.to_list(language)]
    return [
        "" if column.optional and np.isnan(value) else format_cell_value(value, column.kind, language)
        for value in column.values.astype(float).tolist()
    ]


def _convert_matrix(matrix: Matrix) -> Table:
    values = matrix.row_proportions if matrix.normalizes else matrix.counts
    columns = [
        Column("", name, "percent" if matrix.normalizes else "count", column_values)
        for name, column_values in zip(matrix.columns, values.T, strict=True)
    ]
    has_truth = matrix.row_title == Matrix.row_title
    corner = _("truth \\ predicted") if has_truth else matrix.row_title + " \\ " + matrix.column_title
    return Table(matrix.key, [Column.from_text("", corner, matrix.rows), *columns], matrix.title)


def _tabulate_metrics(metrics: MetricList, language: Language) -> TextTable:
    rows = [[language(metric.label), format_metric(metric, language)] for metric in metrics.items]
    table = TextTable(language(metrics.title), [], rows, [False, True])
    if not any(intervals := [format_interval(metric, language) for metric in metrics.items]):
        return table
    return replace(
        table,
        header=["", language(_("Value")), language(_("95% interval"))],
        rows=[[*row, interval] for row, interval in zip(rows, intervals, strict=True)],
        is_numeric=[False, True, True],
    )
