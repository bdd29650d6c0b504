"""The positioned cells of a worksheet, with the column widths and row heights that they need."""

import math
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field, replace

from gtkit.reporting.localization import Language
from gtkit.reporting.model import Chart, Table
from gtkit.writers.excel.styles import Style, get_font_size, has_text_wrap
from gtkit.writers.theme import find_plotted_rows

ROW_HEIGHT = 17  # points
MAX_ROW_HEIGHT, MAX_COLUMN_WIDTH = 409, 255  # Excel's limits, in points and characters
CHARACTER_PIXELS, COLUMN_PADDING_PIXELS = 7, 5
CHART_SIZE, CHART_GAP = (350, 285), 12  # pixels
DEFAULT_WIDTH = 9  # characters
MAX_TEXT_WIDTH = 150  # characters: a line of text fits on the screen


@dataclass(frozen=True, slots=True)
class Cell:
    row: int
    column: int
    value: str | float
    style: Style
    formula: str | None = None
    span: int = 1
    """Columns covered. 0 runs to the right edge of the sheet."""
    row_span: int = 1
    link: str = ""
    """The name of the sheet that a click opens."""


@dataclass(frozen=True)
class CellRange:
    row: int
    column: int
    row_count: int = 1
    column_count: int = 1


@dataclass(frozen=True)
class ChartPlacement:
    chart: Chart
    row: int
    column: int
    x_offset: int
    size: tuple[int, int]
    """The width and height in pixels."""


@dataclass
class SheetLayout:
    name: str
    language: Language
    cells: list[Cell] = field(default_factory=list)
    tables: list[tuple[Table, int, int]] = field(default_factory=list)
    """Each with the row and column of its first header."""
    charts: list[ChartPlacement] = field(default_factory=list)
    bars: list[tuple[CellRange, float]] = field(default_factory=list)
    """The ranges with in-cell bars, each with the value that fills a cell."""
    images: list[tuple[bytes, str, int, int]] = field(default_factory=list)
    """Each with its description, its row and its column."""
    page_breaks: list[int] = field(default_factory=list)
    """The rows that start a printed page."""
    named_ranges: dict[str, CellRange] = field(default_factory=dict)
    inputs: list[CellRange] = field(default_factory=list)
    column_widths: dict[int, float] = field(default_factory=dict)
    row_heights: dict[int, float] = field(default_factory=lambda: defaultdict(lambda: ROW_HEIGHT))
    frozen_panes: tuple[int, int] = (0, 0)
    unprinted_rows: list[int] = field(default_factory=list)
    """The first row of each block that printing omits."""
    print_area: CellRange | None = None
    has_fixed_rows: bool = False
    """Whether rows keep their height, whatever their text."""

    def add_chart(self, chart: Chart, row: int, column: int, size: tuple[int, int] | None = None) -> bool:
        """Add the non-empty series of `chart` at a cell, and return whether it has any.

        Without a `size` in pixels, charts at the same cell are set side by side.
        """
        series = [candidate for candidate in chart.series if len(find_plotted_rows(candidate))]
        chart_index = sum((other.row, other.column) == (row, column) for other in self.charts)
        x_offset = 0 if size else CHART_GAP + chart_index * (CHART_SIZE[0] + CHART_GAP)
        if series:
            self.charts.append(ChartPlacement(replace(chart, series=series), row, column, x_offset, size or CHART_SIZE))
        return bool(series)

    def find_last_chart_column(self) -> int:
        """Return the index of the last column that a chart covers, or 0 if there is no chart."""
        last_column = 0
        for placement in self.charts:
            column, remaining_pixels = placement.column, placement.x_offset + placement.size[0]
            while remaining_pixels > 0:
                remaining_pixels -= int(self.get_width(column) * CHARACTER_PIXELS)
                column += 1
            last_column = max(last_column, column - 1)
        return last_column

    def expand_column(self, column: int, width: float) -> None:
        """Make `column` at least `width` characters wide, within Excel's limit."""
        self.column_widths[column] = min(
            max(self.column_widths.get(column, 0), width), MAX_COLUMN_WIDTH - 1
        )  # 1 for padding

    def expand_row(self, row: int, height: float) -> None:
        """Make `row` at least `height` points high, within Excel's limit."""
        self.row_heights[row] = min(max(self.row_heights[row], height), MAX_ROW_HEIGHT)

    def get_width(self, column: int, span: int = 1) -> float:
        """Return the total width of `span` columns from `column`."""
        return sum(self.column_widths.get(index, DEFAULT_WIDTH) for index in range(column, column + span))

    def compute_span_to_edge(self, column: int, min_width: float) -> int:
        """Return the span of text at `column`: the columns in use, from `min_width` up to a readable width."""
        span, last_column = 1, max(self.column_widths, default=0)
        while (width := self.get_width(column, span)) < min_width or (
            column + span <= last_column
            and (width + self.get_width(column + span) <= MAX_TEXT_WIDTH or last_column < 14)
        ):
            span += 1
        return span

    def fit_row_to_text(self, row: int, text: str, style: Style, width: float) -> None:
        """Expand `row` to fit `text` in `style` at `width`.

        Excel does not autofit merged cells, and other applications autofit no cells.
        """
        if not self.has_fixed_rows:
            self.expand_row(row, estimate_text_height(text, style, width))


def estimate_text_height(text: str, style: Style, width: float) -> float:
    """Return the height in points of `text` in `style`, in a cell `width` characters wide."""
    return count_text_lines(text, style, width) * get_font_size(style) * 1.3 + 3


def count_text_lines(text: str, style: Style, width: float) -> int:
    """Return the estimated number of lines of `text` in `style`, in a cell `width` characters wide."""
    if not has_text_wrap(style):
        return 1
    return max(math.ceil(estimate_text_width(text) * get_font_size(style) / 11 * 0.96 / max(width - 1, 1)), 1)


def estimate_text_width(text: str) -> float:
    """Return the width of `text` in digit widths. Capitals and East Asian characters are wider."""
    if text.isascii():
        return len(text) + 0.25 * sum(map(str.isupper, text))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1.1 for character in text)
