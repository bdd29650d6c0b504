"""Compute the SVG coordinates of a chart's axes and series."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gtkit.reporting.localization import Language
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Chart, Column, Series
from gtkit.utils.arrays import FloatArray, IntArray
from gtkit.writers.html.values import format_cell_value
from gtkit.writers.theme import SERIES_COLORS, find_plotted_rows, is_horizontal, is_unit_range

_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 344, 10, 210
_DASHES = ("", "7 4", "2 3")
_WIDE_RIGHT = 504  # of horizontal bars, whose labels take up to half of the width
_MAX_LABEL_LENGTH, _CHARACTER_WIDTH = 36, 7
_MIN_DECIMAL_TICK = 1e-4  # the labels of a logarithmic axis that starts lower are powers of ten
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

TickLabels = list[tuple[float, str]]


@dataclass(frozen=True)
class _PlotArea:
    x_ticks: TickLabels
    y_ticks: TickLabels
    x_title: str
    y_title: str
    grid_axes: str
    """The axes that have grid lines: "x", "y" or "xy"."""
    left: float = _LEFT
    bottom: float = _BOTTOM
    right: float = _RIGHT
    marker: tuple[float, float] | None = None


@dataclass(frozen=True)
class _Axis:
    language: Language
    ticks: FloatArray
    labels: Sequence[str]
    start: float
    end: float
    is_logarithmic: bool = False

    def to_pixels(self, values: FloatArray) -> FloatArray:
        """Map the data `values` to SVG coordinates."""
        limits = self.ticks[[0, -1]]
        if self.is_logarithmic:
            values, limits = np.log10(values), np.log10(limits)
        return np.asarray(np.interp(values, limits, (self.start, self.end))).round(1)

    @property
    def tick_labels(self) -> TickLabels:
        return list(zip(self.to_pixels(self.ticks).tolist(), map(self.language.digits, self.labels), strict=True))


def lay_out_chart(chart: Chart, language: Language) -> dict[str, Any] | None:
    """Return the template variables of `chart` in `language`, or None if it has no points."""
    visible_series = [(series, rows) for series in chart.series if len(rows := _find_visible_rows(series, chart))]
    if not visible_series:
        return None
    x_columns, y_columns = (
        [series.table.take(rows).get_column(getattr(series, axis)) for series, rows in visible_series] for axis in "xy"
    )
    plot_area, shapes = (_lay_out_bars if chart.kind == "bars" else _lay_out_lines)(
        chart, x_columns, y_columns, language
    )
    series_data = [
        {
            "name": series.name or y.title,
            "table": series.table.key,
            "first_row": int(rows[0]),
            "color": SERIES_COLORS[series_index % len(SERIES_COLORS)],
            "dashes": _DASHES[series_index // len(SERIES_COLORS) % len(_DASHES)],
            "shapes": series_shapes,
            "tooltips": [format_cell_value(value, y.kind, language) for value in y.values.tolist()]
            if chart.kind != "lines"
            else [],
        }
        for series_index, ((series, rows), series_shapes, y) in enumerate(
            zip(visible_series, shapes, y_columns, strict=True)
        )
    ]
    return vars(plot_area) | {"series": series_data, "is_wide": plot_area.right > _RIGHT, "top": _TOP}


def _find_visible_rows(series: Series, chart: Chart) -> IntArray:
    rows = find_plotted_rows(series)
    return rows[series.table.get_column(series.x).values[rows] > 0] if chart.log_x else rows


def _lay_out_lines(
    chart: Chart, x_columns: Sequence[Column], y_columns: Sequence[Column], language: Language
) -> tuple[_PlotArea, list[Any]]:
    """Return the plot area and the points of each series."""
    x_axis = _Axis(
        language,
        *(_compute_log_ticks(x_columns) if chart.log_x else _compute_ticks(x_columns)),
        _LEFT,
        _RIGHT,
        chart.log_x,
    )
    y_axis = _Axis(language, *_compute_ticks(y_columns), _BOTTOM, _TOP)
    points = [
        np.column_stack([x_axis.to_pixels(x.values), y_axis.to_pixels(y.values)]).tolist()
        for x, y in zip(x_columns, y_columns, strict=True)
    ]
    marker = None
    if chart.marker and math.isfinite(chart.marker.x + chart.marker.y):
        marker = x_axis.to_pixels(np.array(chart.marker.x)).item(), y_axis.to_pixels(np.array(chart.marker.y)).item()
    titles = x_columns[0].title, chart.y_title
    return _PlotArea(x_axis.tick_labels, y_axis.tick_labels, *titles, "xy", marker=marker), points


def _lay_out_bars(
    chart: Chart, x_columns: Sequence[Column], y_columns: Sequence[Column], language: Language
) -> tuple[_PlotArea, list[Any]]:
    """Return the plot area and each series' bars as SVG paths. Bars with the same label are adjacent."""
    slots = {label: slot for slot, label in enumerate(dict.fromkeys(label for x in x_columns for label in x.to_list()))}
    labels, has_horizontal_bars = (
        [truncate_text(str(label), _MAX_LABEL_LENGTH) for label in slots],
        is_horizontal(chart),
    )
    left = 16 + _CHARACTER_WIDTH * max(map(len, labels)) if has_horizontal_bars else _LEFT
    bottom = max(_BOTTOM, _TOP + len(slots) * (8 + 6 * len(x_columns))) if has_horizontal_bars else _BOTTOM
    first, step = (_TOP, (bottom - _TOP) / len(slots)) if has_horizontal_bars else (left, (_RIGHT - left) / len(slots))
    value_axis = _Axis(
        language,
        *_compute_ticks(y_columns, True, 4 if has_horizontal_bars else 6),
        *((left, _WIDE_RIGHT) if has_horizontal_bars else (bottom, _TOP)),
    )
    zero, width = value_axis.to_pixels(np.zeros(1))[0], step * 0.7 / len(x_columns)
    path = (
        "M{zero} {offset:.1f}H{end}v{width:.1f}H{zero}z"
        if has_horizontal_bars
        else "M{offset:.1f} {zero}V{end}h{width:.1f}V{zero}z"
    )
    bars = [
        [
            path.format(
                zero=zero, offset=first + step * (slots[label] + 0.15) + width * series_index, end=end, width=width
            )
            for label, end in zip(x.to_list(), value_axis.to_pixels(y.values).tolist(), strict=True)
        ]
        for series_index, (x, y) in enumerate(zip(x_columns, y_columns, strict=True))
    ]
    tick_labels = [(round(first + step * (slot + 0.5), 1), label) for slot, label in enumerate(labels)]
    if has_horizontal_bars:
        return _PlotArea(value_axis.tick_labels, tick_labels, chart.y_title, "", "x", left, bottom, _WIDE_RIGHT), bars
    return _PlotArea(tick_labels, value_axis.tick_labels, x_columns[0].title, chart.y_title, "y"), bars


def _compute_ticks(
    columns: Sequence[Column], include_zero: bool = False, max_intervals: int = 6
) -> tuple[FloatArray, list[str]]:
    values, kind = np.concatenate([column.values for column in columns]), columns[0].kind
    low, high = (min(values.min(), 0), max(values.max(), 0)) if include_zero else (values.min(), values.max())
    if not include_zero and is_unit_range(columns):
        low, high = min(low, 0), 1
    span = high - low or abs(high) or 1
    unit = 10.0 ** math.floor(math.log10(span / max_intervals))
    step = max(
        next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= max_intervals), kind == "count"
    )
    first = math.floor(low / step + 1e-9)
    ticks = np.arange(first, max(math.ceil(high / step - 1e-9), first + 1) + 1) * step
    return ticks, [f"{tick * 100:g}%" if kind == "percent" else f"{tick:,.9g}" for tick in ticks.tolist()]


def _compute_log_ticks(columns: Sequence[Column]) -> tuple[FloatArray, list[str]]:
    exponents = np.log10(np.concatenate([column.values for column in columns]))
    first = math.floor(exponents.min() + 1e-9)
    powers = range(first, max(math.ceil(exponents.max() - 1e-9), first + 1) + 1)
    ticks = 10.0 ** np.array(powers)
    if first < math.log10(_MIN_DECIMAL_TICK):
        return ticks, ["10" + str(power).translate(_SUPERSCRIPTS) for power in powers]
    return ticks, [f"{tick:g}" for tick in ticks.tolist()]
