"""Draw one block on a caller's axes, in the caller's matplotlib style."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
lazy from matplotlib.pyplot import subplots

from gtkit.reporting.localization import Language
from gtkit.reporting.model import Chart, Matrix
from gtkit.writers.figure.charts import draw_chart
from gtkit.writers.figure.labels import Labeler
from gtkit.writers.figure.matrices import compute_matrix_size, draw_matrix


def plot_chart(chart: Chart, axes: Axes | None, language: Language, line_properties: dict[str, Any]) -> Axes:
    """Draw `chart` on `axes`, or on a new pyplot figure, and return the axes."""
    axes = axes or subplots(layout="constrained")[1]
    draw_chart(axes, chart, Labeler(language), **normalize_kwargs(line_properties, Line2D))
    return axes


def plot_matrix(matrix: Matrix, axes: Axes | None, language: Language) -> Axes:
    """Draw `matrix` on `axes`, or on a new pyplot figure that is large enough for it, and return the axes."""
    axes = axes or subplots(figsize=compute_matrix_size(matrix), layout="constrained")[1]
    draw_matrix(axes, matrix, Labeler(language))
    return axes
