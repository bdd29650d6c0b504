"""Native Excel charts over tables' columns."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Chart, Column, Series, Table
from gtkit.utils.escaping import escape_control_characters
from gtkit.writers.excel.formulas import AddressResolver
from gtkit.writers.excel.sheet_layout import ChartPlacement, SheetLayout
from gtkit.writers.theme import (
    BORDER_COLOR,
    GREY,
    MARKER_COLOR,
    NAVY,
    SERIES_COLORS,
    find_plotted_rows,
    is_horizontal,
    is_unit_range,
)

_MAX_TEXT_LENGTH = 127  # Excel allows 255 UTF-16 code units, and a character may take two
_DASHES = ("solid", "dash", "round_dot")


def list_chart_tables(chart: Chart) -> list[Table]:
    """Return the tables whose cells `chart` refers to."""
    return [series.table for series in [*chart.series, *_build_marker_series(chart)]]


def _build_marker_series(chart: Chart) -> list[Series]:
    """Return the marker of `chart`, if any, as a series of one point."""
    if not chart.marker:
        return []
    first = chart.series[0]
    columns = [Column(axis, axis, "ratio", np.array([getattr(chart.marker, axis)])) for axis in "xy"]
    return [Series(Table(f"{first.table.key}_{first.x}_{first.y}_marker", columns), "x", "y", chart.marker.label)]


def build_chart(workbook: Any, placement: ChartPlacement, layout: SheetLayout, resolver: AddressResolver) -> Any:
    """Add the chart of `placement` to `workbook` and return it. `resolver` locates its data, in `layout` first."""
    chart = placement.chart
    is_bar_chart, has_horizontal_bars = chart.kind == "bars", is_horizontal(chart)
    chart_type = (
        {"type": "bar" if has_horizontal_bars else "column"}
        if is_bar_chart
        else {"type": "scatter", "subtype": "straight"}
    )
    excel_chart = workbook.add_chart(chart_type)
    for series_index, series in enumerate([*chart.series, *_build_marker_series(chart)]):
        rows = _get_row_range(chart.series if is_bar_chart else [series])
        x, y = (
            resolver.resolve_column_range(f"{series.table.key}.{key}", layout, rows) for key in (series.x, series.y)
        )
        name = _to_literal(series.name or series.table.get_column(series.y).title)
        excel_chart.add_series({"name": name, "categories": x, "values": y} | _build_series_style(chart, series_index))
    x_columns, y_columns = (
        [series.table.get_column(getattr(series, axis)) for series in chart.series] for axis in "xy"
    )
    excel_chart.set_title({"name": _to_literal(chart.title), "name_font": {"size": 12, "color": NAVY}})
    x_scale = (
        {"major_gridlines": {"visible": False}}
        if is_bar_chart
        else _build_log_scale()
        if chart.log_x
        else _build_scale(x_columns)
    )
    x_axis, y_axis = (
        _build_axis(x_columns[0].title) | x_scale,
        _build_axis(chart.y_title) | _build_scale(y_columns, has_fixed_range=not is_bar_chart),
    )
    if has_horizontal_bars:  # the first bar goes on top, and the scale stays below
        labels = x_axis | {"name": None, "reverse": True, "interval_unit": 1, "crossing": "max"}
        x_axis, y_axis = y_axis | {"label_position": "next_to", "major_unit": _compute_tick_step(y_columns)}, labels
    excel_chart.set_x_axis(x_axis)
    excel_chart.set_y_axis(y_axis)
    excel_chart.set_legend(_build_legend(chart))
    excel_chart.set_chartarea({"border": {"color": BORDER_COLOR}})
    excel_chart.set_size({"width": placement.size[0], "height": placement.size[1]})
    excel_chart.show_hidden_data()
    return excel_chart


def _get_row_range(series: Sequence[Series]) -> range:
    """Return the rows from the first to the last defined value of any of `series`. Excel plots "n/a" as 0.

    Bar series must share one range, as Excel labels all of them with the categories of the first.
    """
    rows = [find_plotted_rows(one_series) for one_series in series]
    return range(min(int(indices[0]) for indices in rows), max(int(indices[-1]) for indices in rows) + 1)


def _to_literal(text: str) -> str:
    """Insert an invisible character where text would be read as a formula, or as an escape that XlsxWriter misses."""
    text = truncate_text(escape_control_characters(text), _MAX_TEXT_LENGTH)
    return re.sub(r"(?<=!)|(?<=_x[0-9A-Fa-f]{4}_)(?=x[0-9A-Fa-f]{4}_)", "\u2060", text)


def _build_series_style(chart: Chart, series_index: int) -> dict[str, Any]:
    if series_index == len(chart.series):
        point = {"type": "circle", "size": 10, "fill": {"color": MARKER_COLOR}, "border": {"color": "#FFFFFF"}}
        return {"line": {"none": True}, "marker": point}
    cycle_count, color_index = divmod(series_index, len(SERIES_COLORS))
    color = SERIES_COLORS[color_index]
    if chart.kind == "bars":
        return {"fill": {"color": color}, "gap": 60}
    line = {"line": {"color": color, "width": 1.75, "dash_type": _DASHES[cycle_count % len(_DASHES)]}}
    marker = {"type": "circle", "size": 5, "fill": {"color": color}, "border": {"color": color}}
    return line | ({"marker": marker} if chart.kind == "points" else {})


def _build_legend(chart: Chart) -> dict[str, Any]:
    """Return the legend of `chart`. The axis title describes a single series, unless it is a line with a name."""
    omits_series = len(chart.series) == 1 and (chart.kind == "bars" or not chart.series[0].name)
    if omits_series and not chart.marker:
        return {"none": True}
    return {"position": "bottom", "font": {"size": 9}, "delete_series": [0] if omits_series else None}


def _build_axis(title: str) -> dict[str, Any]:
    font = {"size": 9, "color": GREY, "bold": False}
    axis = {"name": _to_literal(title) or None, "name_font": font, "num_font": font, "line": {"color": BORDER_COLOR}}
    return axis | {"major_gridlines": {"visible": True, "line": {"color": "#EDEDED"}}, "label_position": "low"}


def _compute_tick_step(columns: Sequence[Column]) -> float:
    """Return a round step that gives `columns` at most four intervals, since long labels leave a short value axis."""
    largest = max(float(np.nanmax(np.abs(column.values), initial=0)) for column in columns) or 1
    unit = 10.0 ** math.floor(math.log10(largest / 4))
    step = next(unit * factor for factor in (1, 2, 5, 10) if largest <= 4 * unit * factor)
    return max(step, 1) if columns[0].kind == "count" else step


def _build_log_scale() -> dict[str, Any]:
    return {"log_base": 10, "num_format": "General"}


def _build_scale(columns: Sequence[Column], has_fixed_range: bool = True) -> dict[str, Any]:
    limits = {"min": 0, "max": 1, "major_unit": 0.2} if has_fixed_range else {"min": 0}
    if columns[0].kind == "percent":
        return limits | {"num_format": "0%"}
    starts_at_zero = not has_fixed_range and not any((column.values < 0).any() for column in columns)
    return {"num_format": "General"} | (limits if is_unit_range(columns) or starts_at_zero else {})
