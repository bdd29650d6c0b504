"""The colours and display rules that the workbook and the HTML page share."""

from collections.abc import Sequence

import numpy as np

from gtkit.reporting.model import Chart, Column, Matrix, Series
from gtkit.utils.arrays import IntArray

NAVY, GREY, BORDER_COLOR = "#1F3864", "#595959", "#D9D9D9"
SERIES_COLORS = ("#0072B2", "#D55E00", "#595959", "#009E73", "#CC79A7", "#E69F00")  # colour-blind safe
SHADES = {
    "correct": ("#EAF3FB", "#CFE3F5", "#A9CCEA", "#6FA8D6", "#2A6FAD"),
    "incorrect": ("#FEF1E4", "#FDDDBE", "#FBC08C", "#F39B52", "#B9530B"),
}
MARKER_COLOR, TILE_COLOR = SERIES_COLORS[1], "#F1F4F9"
MAX_HORIZONTAL_HEADERS = 9  # matrices with more columns get rotated headers
_MAX_AXIS_LABEL_CHARACTERS = 48  # the number that fits below a chart
_OVERLAY_COLORS = [color for color in SERIES_COLORS if color != GREY] + ["#000000"]  # grey has low contrast
_OVERLAY_DASHES = ((), (9, 6), (2, 5), (14, 5, 2, 5), (5, 5))


def get_overlay_style(legend_index: int) -> tuple[str, Sequence[int]]:
    """Return the colour and dash pattern for `legend_index`. Either alone distinguishes adjacent entries."""
    return _OVERLAY_COLORS[legend_index % len(_OVERLAY_COLORS)], _OVERLAY_DASHES[legend_index % len(_OVERLAY_DASHES)]


def compute_row_shades(matrix: Matrix, row: int) -> list[str]:
    """Return "<key of SHADES> <level>" for each cell in `row` of `matrix`, or "" if it is empty."""
    return [
        f"{'correct' if is_correct else 'incorrect'} {level}" if level >= 0 else ""
        for is_correct, level in zip(matrix.is_correct[row].tolist(), matrix.shade_levels[row].tolist(), strict=True)
    ]


def find_plotted_rows(series: Series) -> IntArray:
    """Return the indices of the rows of `series` in which both x and y are finite."""
    rows = np.flatnonzero(
        np.isfinite(series.table.get_column(series.x).values + series.table.get_column(series.y).values)
    )
    return rows if series.rows is None else rows[(rows >= series.rows.start) & (rows < series.rows.stop)]


def is_horizontal(chart: Chart) -> bool:
    """Return whether `chart` is a bar chart whose labels are too long for the x axis."""
    if chart.kind != "bars":
        return False
    labels = [
        str(label)
        for series in chart.series
        for label in series.table.take(find_plotted_rows(series)).get_column(series.x).to_list()
    ]
    return max(map(len, labels)) * len(set(labels)) > _MAX_AXIS_LABEL_CHARACTERS


def is_unit_range(columns: Sequence[Column]) -> bool:
    """Return whether the axis for `columns` should range from 0 to 1."""
    if columns[0].kind in ("percent", "count"):
        return columns[0].kind == "percent"
    values = np.concatenate([column.values for column in columns])
    low, high = np.nanmin(values), np.nanmax(values)
    return bool(low >= 0 and high <= 1.1 and high - low > 0.3)
