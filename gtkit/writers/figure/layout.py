"""Position text, tiles and axes on a figure of fixed width. Lengths are in inches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D, BboxTransformTo, ScaledTranslation

from gtkit.i18n.message import _
from gtkit.reporting.model import MetricValue
from gtkit.utils.arrays import FloatArray
from gtkit.writers.digest import format_interval, format_metric
from gtkit.writers.figure.labels import CHARACTER_WIDTH, Labeler
from gtkit.writers.theme import GREY, NAVY, TILE_COLOR

_WIDTH, _MARGIN, _TILE_PADDING = 11.0, 0.45, 0.12
GAP, TITLE_HEIGHT = 0.3, 0.35
CONTENT_WIDTH = _WIDTH - 2 * _MARGIN


@dataclass(frozen=True)
class Panel:
    """A chart, matrix or table. `height` includes its title and labels."""

    draw: Callable[[Axes], None]
    height: float
    is_wide: bool = False


class Page:
    """A figure that grows downwards. Positions are inches from its top left corner."""

    def __init__(self, labeler: Labeler) -> None:
        self.top = _MARGIN
        self._labeler, self._figure = labeler, Figure((_WIDTH, 1))
        self._bounds_by_axes: dict[Axes, FloatArray] = {}
        # A y of 0 is the top edge, whatever the final height.
        self._transform = (
            Affine2D().scale(1, -1)
            + self._figure.dpi_scale_trans
            + ScaledTranslation(0, 1, BboxTransformTo(self._figure.bbox))
        )

    def add_text(self, text: str, size: float, color: str, weight: str = "normal", max_lines: int = 3) -> None:
        """Add `text` as a paragraph in the font `size`, in points."""
        if text:
            self.top = 0.06 + self._draw_text(
                text, _MARGIN, self.top, CONTENT_WIDTH, size, max_lines, color=color, weight=weight
            )

    def add_tiles(self, metrics: Sequence[MetricValue]) -> None:
        """Add a row with a tile for each of `metrics`."""
        language, top = self._labeler.language, self.top + 0.08
        width = (CONTENT_WIDTH + _TILE_PADDING) / len(metrics) - _TILE_PADDING
        lefts = [_MARGIN + index * (width + _TILE_PADDING) for index in range(len(metrics))]
        for left, metric in zip(lefts, metrics, strict=True):
            draw_text = partial(
                self._draw_text, left=left + _TILE_PADDING, width=width - 1.5 * _TILE_PADDING, max_lines=5
            )
            value = format_metric(metric, language)
            bottom = draw_text(value, top=top + 0.08, size=min(20, 75 * width / len(value)), color=NAVY, weight="bold")
            bottom = draw_text(metric.label, top=bottom, size=9, color="black") + 0.04
            if interval := format_interval(metric, language):
                bottom = draw_text(_("95% interval") + ": " + interval, top=bottom, size=6.5, color=GREY)
            bottom = draw_text(metric.meaning, top=bottom, size=6.5, color=GREY)
            self.top = max(self.top, bottom + _TILE_PADDING)
        for left in lefts:
            self._figure.add_artist(
                Rectangle((left, top), width, self.top - top, facecolor=TILE_COLOR, transform=self._transform)
            )

    def add_panels(self, panels: Sequence[Panel]) -> None:
        """Add a row of `panels` with equal widths. The axes of each shrink until its labels fit."""
        width = (CONTENT_WIDTH + GAP) / len(panels) - GAP
        top, height = self.top + GAP, max(panel.height for panel in panels)
        for index, panel in enumerate(panels):
            left = _MARGIN + index * (width + GAP)
            axes = self._figure.add_axes((0, 0, 1, 1))
            bounds = np.array([left, top, left + width, top + height])
            self._position_axes(axes, bounds)
            panel.draw(axes)
            self._fit_axes(axes, bounds)
        self.top = top + height

    def finish_figure(self) -> Figure:
        """Return the figure, with the height of its content."""
        self._figure.set_figheight(self.top + _MARGIN - 0.1)
        for axes, bounds in self._bounds_by_axes.items():
            self._position_axes(axes, bounds)
        return self._figure

    def _position_axes(self, axes: Axes, bounds: FloatArray) -> None:
        """Put `axes` at the left, top, right and bottom in `bounds`."""
        self._bounds_by_axes[axes] = bounds
        left, top, right, bottom = bounds / np.tile(self._figure.get_size_inches(), 2)
        axes.set_position((left, 1 - bottom, right - left, bottom - top))

    def _fit_axes(self, axes: Axes, bounds: FloatArray) -> None:
        """Shrink `axes` until its labels are within `bounds`, and move its title to their top left corner."""
        title = axes.get_title("left")
        axes.set_title("", loc="left")
        if title:
            left, top, right, bottom = bounds
            top = self._draw_text(title, left, top, right - left, 11, 2, color=NAVY, weight="bold")
            bounds = np.array([left, top + 0.12, right, bottom])
        inner_bounds = bounds
        for _iteration in range(2):  # a rotated label's overhang depends on the size of the axes
            self._position_axes(axes, inner_bounds)
            outer_box = axes.get_tightbbox(for_layout_only=True) or axes.bbox
            left, bottom, right, top = np.subtract(outer_box.extents, axes.bbox.extents) / self._figure.dpi
            inner_bounds = bounds - [left, -top, right, -bottom]
        self._position_axes(axes, inner_bounds)

    def _draw_text(
        self, text: str, left: float, top: float, width: float, size: float, max_lines: int, **properties: Any
    ) -> float:
        """Draw `text`, wrapped to `width`, and return the position of its bottom edge."""
        character_width = size * CHARACTER_WIDTH / 72 * (1.12 if properties.get("weight") == "bold" else 0.94)
        lines = self._labeler.wrap_text(text, int(width / character_width), max_lines).splitlines()
        properties |= self._labeler.text_properties
        for line in lines:
            self._figure.text(left, top + size / 72, line, size=size, transform=self._transform, **properties)
            top += 1.3 * size / 72
        return top
