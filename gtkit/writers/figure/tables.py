"""Draw a table on matplotlib axes, with its bars and shading."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from rich.cells import cell_len

from gtkit.reporting.model import Column, Table
from gtkit.writers.digest import tabulate_table
from gtkit.writers.figure.labels import CHARACTER_WIDTH, Labeler
from gtkit.writers.theme import BORDER_COLOR, GREY, MARKER_COLOR, NAVY, SHADES, TILE_COLOR

_MAX_ROWS = 15
_MAX_CELL_WIDTH, _MAX_HEADER_WIDTH, _BAR_WIDTH, _COLUMN_GAP = 36, 14, 14, 2.5  # characters
ROW_INCHES = 0.25


@dataclass(frozen=True)
class TableLayout:
    """The text of a table by column, and each column's width in characters."""

    title: str
    note: str
    columns: list[Column]
    headers: list[str]
    cells: list[list[str]]
    widths: list[float]

    @property
    def header_height(self) -> float:
        """In rows."""
        return 1 + 0.65 * max(header.count("\n") for header in self.headers)

    @property
    def size(self) -> tuple[float, float]:
        """The width and height in inches, at the default font size."""
        row_count = self.header_height + len(self.cells[0]) + bool(self.note)
        return sum(self.widths) * CHARACTER_WIDTH * rcParams["font.size"] / 72, row_count * ROW_INCHES


def compute_table_layout(table: Table, labeler: Labeler) -> TableLayout:
    """Return the layout of the first rows of `table`."""
    text_table = tabulate_table(table, labeler.language, _MAX_ROWS)
    columns = list(table.truncate_rows(_MAX_ROWS).columns[: len(text_table.header)])
    headers = [labeler.wrap_text(title, _MAX_HEADER_WIDTH) for title in text_table.header]
    cells = [
        [labeler.format_text(cell, _MAX_CELL_WIDTH) for cell in column] for column in zip(*text_table.rows, strict=True)
    ]
    widths = [
        max(map(cell_len, [*header.split("\n"), *texts])) + _COLUMN_GAP + _BAR_WIDTH * column.has_bars
        for column, header, texts in zip(columns, headers, cells, strict=True)
    ]
    return TableLayout(labeler.wrap_text(table.title, 50), text_table.note, columns, headers, cells, widths)


def draw_table(axes: Axes, layout: TableLayout, labeler: Labeler) -> None:
    """Draw the table with `layout` across `axes`. Its x unit is a character, and its y unit a row."""
    edges, row_count = np.cumsum([0, *layout.widths]), len(layout.cells[0])
    width, height = np.array(axes.bbox.size) / axes.figure.dpi
    scale = min(1, 0.95 * width / layout.size[0])
    properties: dict[str, Any] = labeler.text_properties | {"size": rcParams["font.size"] * scale, "in_layout": False}
    rows = np.arange(row_count) + 0.5
    for index, column in enumerate(layout.columns):
        left, right = edges[index], edges[index + 1] - _BAR_WIDTH * column.has_bars
        x, alignment = (right - 0.5, "right") if column.names is None else (left + (1.5 if index else 0.5), "left")
        axes.text(x, -0.2, layout.headers[index], ha=alignment, va="bottom", color=GREY, **properties)
        if column.has_bars:
            lengths = np.nan_to_num(column.values / column.bar_limit) * (_BAR_WIDTH - 1)
            axes.barh(rows, _BAR_WIDTH - 1, 0.5, right + 0.5, color=TILE_COLOR)
            axes.barh(rows, lengths, 0.5, right + 0.5, color=SHADES["correct"][3])
        if column.is_heat_map:
            is_defined = np.isfinite(column.values)
            colors = [SHADES["correct"][int(np.clip(value * 4, 0, 3))] for value in column.values[is_defined]]
            axes.barh(rows[is_defined], right - left, 1, left, color=colors)
        for y, text in zip(rows, layout.cells[index], strict=True):
            color = MARKER_COLOR if column.alert and text == labeler.language(column.alert) else "black"
            axes.text(x, y, text, ha=alignment, va="center_baseline", color=color, **properties)
    axes.hlines(rows + 0.5, 0, edges[-1], BORDER_COLOR, linewidth=0.5, clip_on=False)
    axes.hlines(0, 0, edges[-1], NAVY, linewidth=0.8)
    axes.text(0.5, row_count + 0.6, layout.note, va="center", color=GREY, **properties)
    # Beside a taller panel, the rows grow to a limit.
    bottom = max(row_count + bool(layout.note), (height - 0.5) / (1.6 * ROW_INCHES) - layout.header_height)
    axes.set(xlim=(0, edges[-1]), ylim=(bottom, -layout.header_height))
    axes.set_axis_off()
    axes.set_title(layout.title, **labeler.text_properties)
