"""Draw a chart on matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from gtkit.reporting.localization import Language
from gtkit.reporting.model import Chart, Column, Series
from gtkit.utils.unique_names import deduplicate_names
from gtkit.writers.figure.labels import Labeler
from gtkit.writers.html.values import format_cell_value
from gtkit.writers.theme import BORDER_COLOR, GREY, find_plotted_rows, is_horizontal

_MAX_LEGEND_WIDTH = 40
_MAX_INNER_LEGEND_ENTRIES = 6
_MAX_CATEGORIES = 20
_RIGHT_LEGEND = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
_PERCENT_LIMITS = (-0.02, 1.02)  # a line at 0 or 1 stays clear of the frame


def draw_chart(axes: Axes, chart: Chart, labeler: Labeler, **line_properties: Any) -> None:
    """Draw `chart` on `axes`, in addition to any lines that are there. `line_properties` go to `Axes.plot`."""
    if chart.kind == "bars":
        _draw_bars(axes, chart, labeler)
    else:
        _draw_lines(axes, chart, labeler, line_properties)
    axes.set_axisbelow(True)
    axes.set_title(labeler.wrap_text(chart.title, 50), **labeler.text_properties)


def get_series_name(series: Series) -> str:
    """Return the legend entry of `series`."""
    return series.name or series.table.get_column(series.y).title


def _draw_lines(axes: Axes, chart: Chart, labeler: Labeler, line_properties: dict[str, Any]) -> None:
    color = None
    for series in chart.series:
        labels = [str(line.get_label()) for line in axes.lines]
        label = labeler.format_text(get_series_name(series), _MAX_LEGEND_WIDTH)
        if series.x == series.y:  # the diagonal is a reference, which results share
            if label not in labels:
                axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1, label=label)
            continue
        rows = find_plotted_rows(series)
        x, y = (series.table.get_column(key).values[rows] for key in (series.x, series.y))
        properties: dict[str, Any] = {"marker": "o" * (chart.kind == "points" or len(rows) == 1), "markersize": 4}
        if series.name or len(chart.series) > 1:  # otherwise the y axis names it
            properties["label"] = deduplicate_names([*labels, label])[-1]
        [line] = axes.plot(x, y, **properties | line_properties)
        color = color or line.get_color()
    if marker := chart.marker:
        label = labeler.format_text(marker.label)
        axes.plot(
            marker.x,
            marker.y,
            marker="o",
            linestyle="",
            color=color,
            markersize=8,
            markeredgecolor="white",
            zorder=3,
            label=label,
        )
    x_column, y_column = (chart.series[0].table.get_column(key) for key in (chart.series[0].x, chart.series[0].y))
    if chart.log_x:
        axes.set_xscale("log", nonpositive="mask")
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif x_column.kind == "percent":
        axes.set_xlim(_PERCENT_LIMITS)
    if y_column.kind == "percent":
        axes.set_ylim(_PERCENT_LIMITS)
    _format_axis(axes.xaxis, x_column, x_column.title, labeler)
    _format_axis(axes.yaxis, y_column, chart.y_title, labeler)
    if x_column.names is not None:
        indices = np.unique(x_column.values)
        indices = indices[:: -(-len(indices) // _MAX_CATEGORIES)]
        names = labeler.format_names(x_column.names[index] for index in indices.tolist())
        axes.set_xticks(indices, names, rotation=40, ha="right", rotation_mode="anchor", **labeler.text_properties)
    axes.grid(True, color=BORDER_COLOR, linewidth=0.5)
    if handles := [line for line in axes.lines if not str(line.get_label()).startswith(("_child", "_nolegend_"))]:
        is_long = len(handles) > _MAX_INNER_LEGEND_ENTRIES
        _add_legend(axes, handles, labeler, _RIGHT_LEGEND if is_long else {"loc": "best"})


def _draw_bars(axes: Axes, chart: Chart, labeler: Labeler) -> None:
    """Draw horizontal bars, which leave room for long names."""
    tables = [
        series.table if series.rows is None else series.table.take(np.array(series.rows, np.intp))
        for series in chart.series
    ]
    names = tables[0].get_column(chart.series[0].x).to_list(labeler.language)[:_MAX_CATEGORIES]
    positions, thickness, handles = np.arange(len(names)), 0.75 / len(tables), []
    for index, (series, table) in enumerate(zip(chart.series, tables, strict=True)):
        column = table.get_column(series.y)
        values, offset = column.values[:_MAX_CATEGORIES].astype(float), (index - (len(tables) - 1) / 2) * thickness
        bars = axes.barh(positions + offset, values, thickness, label=labeler.format_text(get_series_name(series)))
        handles.append(bars)
        if len(names) * len(tables) <= _MAX_CATEGORIES:
            labels = [format_cell_value(value, column.kind, labeler.language) for value in values.tolist()]
            axes.bar_label(bars, labels, padding=3, fontsize="small", color=GREY)
    axes.set_yticks(positions, labeler.format_names(map(str, names)), **labeler.text_properties)
    if not is_horizontal(chart):  # short labels, such as the bins of a histogram, need their column's title
        title = tables[0].get_column(chart.series[0].x).title
        axes.set_ylabel(labeler.format_text(title), **labeler.text_properties)
    axes.set_ylim(max(len(names), 2) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.margins(x=0.12)
    axes.grid(True, axis="x", color=BORDER_COLOR, linewidth=0.5)
    _format_axis(axes.xaxis, column, chart.y_title, labeler)
    if len(handles) > 1:
        _add_legend(axes, handles, labeler, _RIGHT_LEGEND)


def _format_axis(axis: Axis, column: Column, title: str, labeler: Labeler) -> None:
    axis.set_label_text(labeler.format_text(title), **labeler.text_properties)
    if axis.get_scale() == "log":  # powers of ten need no translation
        return
    if column.kind == "count":
        axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _index: _format_tick(value, column, labeler.language)))


def _format_tick(value: float, column: Column, language: Language) -> str:
    is_percent = column.kind == "percent"
    return language.digits(f"{round(value * (100 if is_percent else 1), 12):z,.10g}") + "%" * is_percent


def _add_legend(axes: Axes, handles: list[Any], labeler: Labeler, placement: dict[str, Any]) -> None:
    """Add a legend for `handles`. Explicit labels keep a name that starts with an underscore."""
    legend = axes.legend(handles, [handle.get_label() for handle in handles], fontsize="small", **placement)
    for text in legend.get_texts():
        text.set_text(labeler.format_text(text.get_text()))  # an earlier result's label may need another font
        text.set(**labeler.text_properties)
