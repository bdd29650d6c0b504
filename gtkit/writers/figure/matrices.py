"""Draw a confusion matrix on matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PolyCollection
from matplotlib.text import Text
from rich.cells import cell_len

from gtkit.reporting.model import Matrix
from gtkit.writers.figure.labels import CHARACTER_WIDTH, MAX_NAME_WIDTH, Labeler
from gtkit.writers.html.values import format_cell_value
from gtkit.writers.theme import BORDER_COLOR, GREY, SHADES

_CELL_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
_MAX_UNROTATED_COLUMNS = 4
_MAX_DIAGONAL_LABELS = 20


def compute_matrix_size(matrix: Matrix) -> tuple[float, float]:
    """Return the width and height, in inches, of a figure in which every label and value of `matrix` is legible."""
    side = max(5.0, 2.5 + 0.3 * min(len(matrix.rows), 20) + 0.17 * max(len(matrix.rows) - 20, 0))
    return side + 1, side


def draw_matrix(axes: Axes, matrix: Matrix, labeler: Labeler) -> None:
    """Draw `matrix` on `axes`, with its text scaled to the size of a cell."""
    row_count, column_count = matrix.counts.shape
    # The layout will take the room for the labels from the axes.
    label_size = (max(map(cell_len, labeler.format_names(matrix.rows))) + 6) * CHARACTER_WIDTH * rcParams["font.size"]
    width, height = np.maximum(np.array(axes.bbox.size) * 72 / axes.figure.dpi - label_size, 72)
    cell_width, cell_height = width / column_count, height / row_count
    rows, columns = np.nonzero(matrix.shade_levels >= 0)
    colors = [
        SHADES["correct" if matrix.is_correct[cell] else "incorrect"][matrix.shade_levels[cell]]
        for cell in zip(rows, columns, strict=True)
    ]
    corners = np.column_stack([columns, rows])[:, None] + _CELL_CORNERS
    axes.add_collection(PolyCollection(list(corners), facecolors=colors, linewidths=0))
    axes.hlines(np.arange(row_count + 1) - 0.5, -0.5, column_count - 0.5, BORDER_COLOR, linewidth=0.5, clip_on=False)
    axes.vlines(np.arange(column_count + 1) - 0.5, -0.5, row_count - 0.5, BORDER_COLOR, linewidth=0.5, clip_on=False)
    axes.set(xlim=(-0.5, column_count - 0.5), ylim=(row_count - 0.5, -0.5))
    axes.spines[:].set_visible(False)
    axes.grid(False)
    axes.tick_params(length=0)
    _draw_values(axes, matrix, labeler)
    _draw_labels(axes, matrix, labeler, cell_width, min(rcParams["font.size"], 0.8 * cell_height, 0.8 * cell_width))


class _CellText(Text):
    """A cell's value, which shrinks to fit. The size of a cell is known only after the figure's layout."""

    def draw(self, renderer: RendererBase) -> None:
        font_size, lines = float(self.get_fontsize()), self.get_text().split("\n")
        width, height = np.ptp(self.get_transform().transform(_CELL_CORNERS), axis=0) / renderer.points_to_pixels(1)
        self.set_fontsize(min(font_size, 1.3 * width / max(map(len, lines)), 0.7 * height / len(lines)))
        super().draw(renderer)
        self.set_fontsize(font_size)


def _draw_values(axes: Axes, matrix: Matrix, labeler: Labeler) -> None:
    """Write each value in its cell. A large matrix omits its zeros."""
    values = matrix.row_proportions if matrix.normalizes else matrix.counts
    is_small = len(matrix.columns) <= _MAX_UNROTATED_COLUMNS
    font_size = rcParams["font.size"] * (1.4 if is_small else 1)
    for row, column in np.argwhere((matrix.counts != 0) | is_small).tolist():
        text = format_cell_value(values[row, column], "percent" if matrix.normalizes else "count", labeler.language)
        if matrix.captions and np.isfinite(values[row, column]):
            text += "\n" + labeler.format_text(matrix.captions[row][column])
        level = matrix.shade_levels[row, column]
        color = GREY if level < 0 else "white" if level == len(SHADES["correct"]) - 1 else "black"
        properties = {"ha": "center", "va": "center", "size": font_size, "in_layout": False} | labeler.text_properties
        axes.add_artist(_CellText(column, row, text, color=color, **properties))


def _draw_labels(axes: Axes, matrix: Matrix, labeler: Labeler, cell_width: float, font_size: float) -> None:
    row_labels, column_labels = labeler.format_names(matrix.rows), labeler.format_names(matrix.columns)
    rotation: dict[str, Any] = {}
    if len(matrix.columns) <= _MAX_UNROTATED_COLUMNS:
        line_width = min(max(int(cell_width / (font_size * CHARACTER_WIDTH)), 10), MAX_NAME_WIDTH)
        row_labels = [labeler.wrap_text(label, 16) for label in row_labels]
        column_labels = [labeler.wrap_text(label, line_width, 4) for label in column_labels]
    elif len(matrix.columns) <= _MAX_DIAGONAL_LABELS:
        rotation = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    else:
        rotation = {"rotation": 90}
    title = labeler.wrap_text(matrix.title, 50)
    x_title, y_title = map(labeler.format_text, (matrix.column_title, matrix.row_title))
    properties = labeler.text_properties
    axes.set_xticks(range(len(column_labels)), column_labels, size=font_size, **rotation, **properties)
    axes.set_yticks(range(len(row_labels)), row_labels, size=font_size, **properties)
    axes.set_xlabel(x_title, **properties)
    axes.set_ylabel(y_title, **properties)
    axes.set_title(title, **properties)
