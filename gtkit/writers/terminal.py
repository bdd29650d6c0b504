"""The Summary as text for a terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text as RichText

from gtkit.reporting.inferences import format_inference_lines
from gtkit.reporting.localization import ENGLISH, Language
from gtkit.reporting.model import InsightList, Report, Text
from gtkit.utils.escaping import escape_control_characters
from gtkit.writers.digest import TextTable, merge_blocks, shorten_text, tabulate_block

_MAX_ROWS = 20
_MAX_CELL_WIDTH, _MAX_HEADER_WIDTH, _MIN_NAME_WIDTH = 60, 40, 20
_COLUMN_GAP = 2
_MIN_GRID_ITEMS, _GRID_COLUMNS = 9, 3
_TEXT_STYLES = {"lead": "bold", "heading": "bold", "note": "dim"}


def render_summary(report: Report, language: Language = ENGLISH) -> RenderableType:
    """Render the Summary of `report` in `language`, without warnings: the caller prints those to standard error."""
    summary = report.summary
    parts: list[RenderableType] = [_build_text(language(summary.subtitle), "dim")] * bool(summary.subtitle)
    for block in summary.blocks:
        if isinstance(block, Text) and block.style != "warning":
            parts.append(_build_text(language(block.text), _TEXT_STYLES.get(block.style, "")))
    parts += [_build_text(language(line), "dim") for line in format_inference_lines(report.inferences)]
    for block in merge_blocks(summary.iter_blocks(), report.build_details()):
        if isinstance(block, InsightList):
            parts += ["", *_render_insights(language.translate_blocks(block))]
        elif table := tabulate_block(block, language, _MAX_ROWS):
            parts += ["", _FittedTable(table)]
    return _TrimmedLines(Group(*parts))


def _build_text(text: str, style: str = "") -> RichText:
    return RichText(escape_control_characters(text), style)


def _render_insights(insights: InsightList) -> Iterator[RenderableType]:
    yield _build_text(insights.title, "bold")
    grid = RichTable.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for number, insight in enumerate(insights.items, 1):
        grid.add_row(f"{number}.", _build_text(insight.text))
        if insight.advice:
            grid.add_row("", _build_text(insight.advice, "dim"))
    yield grid


@dataclass(frozen=True)
class _TrimmedLines:
    """Renders `content` without the trailing spaces with which Rich pads its lines."""

    content: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for segments in console.render_lines(self.content, options, pad=False):
            line = RichText.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            yield line


@dataclass(frozen=True)
class _FittedTable:
    """Renders `table` without wrapping a number: columns that do not fit continue in a table below."""

    table: TextTable

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        table = _arrange_in_grid(self.table, options.max_width)
        if table.title:
            yield _build_text(table.title, "bold")
        widths = _compute_column_widths(table, options.max_width)
        # The narrowest of the splits with the fewest groups is the most even.
        splits = (_split_columns(table, widths, options.max_width * percent // 100) for percent in range(60, 101, 5))
        groups = min(splits, key=len)
        for index, column_indices in enumerate(groups):
            yield Padding(_build_rich_table(table, column_indices, widths), (bool(index), 0, 0, 0), expand=False)
        if table.note:
            yield _build_text(table.note, "dim")


def _measure_cells(table: TextTable) -> list[int]:
    return [
        max(cell_len(shorten_text(cell, _MAX_CELL_WIDTH)) for cell in cells) for cells in zip(*table.rows, strict=True)
    ]


def _sum_widths(widths: Sequence[int]) -> int:
    return sum(widths) + _COLUMN_GAP * (len(widths) - 1)


def _arrange_in_grid(table: TextTable, max_width: int) -> TextTable:
    """Return a long list of labels and values with several pairs per row, if that fits in `max_width`."""
    if table.header or len(table.rows) < _MIN_GRID_ITEMS:
        return table
    cells = [*table.rows, *[("", "")] * (-len(table.rows) % _GRID_COLUMNS)]
    rows = [
        [*chain.from_iterable((*pair, "") for pair in row)][:-1] for row in batched(cells, _GRID_COLUMNS, strict=True)
    ]
    grid = replace(table, rows=rows, is_numeric=([*table.is_numeric, False] * _GRID_COLUMNS)[:-1])
    return grid if _sum_widths(_measure_cells(grid)) <= max_width else table


def _compute_column_widths(table: TextTable, max_width: int) -> list[int]:
    """Return each column's width. To fit in `max_width`, headers wrap first, and then names are shortened."""
    cell_widths = _measure_cells(table)
    titles = [shorten_text(title, _MAX_HEADER_WIDTH) for title in table.header] or [""] * len(cell_widths)
    widths = [max(width, cell_len(title), 1) for width, title in zip(cell_widths, titles, strict=True)]
    wrapped_widths = [
        max(width, 1, *map(cell_len, title.split())) for width, title in zip(cell_widths, titles, strict=True)
    ]
    if _sum_widths(widths) <= max_width:
        return widths
    candidates = [
        [
            width if is_numeric else min(width, limit)
            for width, is_numeric in zip(wrapped_widths, table.is_numeric, strict=True)
        ]
        for limit in range(_MAX_CELL_WIDTH, _MIN_NAME_WIDTH - 1, -1)
    ]
    # A table that must be split anyway keeps longer names.
    return next(
        (candidate for candidate in candidates if _sum_widths(candidate) <= max_width),
        candidates[-_MIN_NAME_WIDTH // 2],
    )


def _split_columns(table: TextTable, widths: Sequence[int], max_width: int) -> list[list[int]]:
    """Return groups of column indices that fit in `max_width`. Each repeats the first column of text."""
    name_index = next((index for index, is_numeric in enumerate(table.is_numeric) if not is_numeric), 0)
    groups = [list(range(min(name_index + 2, len(widths))))]
    for index in range(name_index + 2, len(widths)):
        if _sum_widths([widths[member] for member in (*groups[-1], index)]) > max_width:
            groups.append([name_index])
        groups[-1].append(index)
    return groups


def _build_rich_table(table: TextTable, column_indices: Sequence[int], widths: Sequence[int]) -> RichTable:
    # The border between two columns is one space, which adds to the padding.
    result = RichTable(
        box=box.SIMPLE_HEAD,
        show_header=bool(table.header),
        show_edge=False,
        padding=(0, _COLUMN_GAP - 1, 0, 0),
        pad_edge=False,
        header_style="",
    )
    for index in column_indices:
        result.add_column(
            RichText(shorten_text(table.header[index], _MAX_HEADER_WIDTH) if table.header else ""),
            justify="right" if table.is_numeric[index] else "left",
            overflow="fold",
            width=widths[index],
        )
    for row in table.rows:
        result.add_row(*(RichText(shorten_text(row[index], widths[index])) for index in column_indices))
    return result
