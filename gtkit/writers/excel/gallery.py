"""A gallery as rows of images with the overlays rasterized into them."""

import io
from collections.abc import Sequence
from itertools import cycle, pairwise

import numpy as np
lazy from PIL import Image, ImageDraw

from gtkit.i18n.message import _
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import (
    PADDING_COLOR,
    PLACEHOLDER_COLOR,
    THUMBNAIL_HEIGHT,
    THUMBNAIL_WIDTH,
    Gallery,
    Thumbnail,
)
from gtkit.utils.arrays import FloatArray
from gtkit.writers.excel.sheet_layout import Cell, SheetLayout
from gtkit.writers.theme import get_overlay_style

_THUMBNAILS_PER_ROW, _ROWS_PER_PRINTED_PAGE = 4, 2
_COLUMN_WIDTH = 47  # characters: a thumbnail and a gap
_SUPERSAMPLING = 2  # overlays are drawn at this scale and downsampled, for antialiasing


def lay_out_gallery(layout: SheetLayout, gallery: Gallery, top: int, left: int) -> tuple[int, int]:
    """Add `gallery` to `layout` at row `top` and column `left`, and return the row and column counts used."""
    thumbnails = gallery.build_thumbnails()
    for index in range(left, left + _THUMBNAILS_PER_ROW):
        layout.expand_column(index, _COLUMN_WIDTH)
    row = top
    if len(thumbnails) < (total := gallery.select_cases().total):
        note = _(
            "These are {shown} of {total:,} cases, without near-duplicates. --gallery-size sets their number.",
            len(thumbnails),
            total,
        )
        layout.cells.append(Cell(top, left, layout.language(note), ("note",), span=_THUMBNAILS_PER_ROW))
        row += 1
    legend_top = row
    for position, legend_index in enumerate(
        sorted({overlay[0] for thumbnail in thumbnails for overlay in thumbnail.overlays})
    ):
        row, column = legend_top + position // _THUMBNAILS_PER_ROW + 1, left + position % _THUMBNAILS_PER_ROW
        layout.cells.append(
            Cell(row - 1, column, truncate_text(gallery.legend[legend_index], 34), ("bold", "swatch indent"))
        )
        layout.images.append((_render_swatch(legend_index), gallery.legend[legend_index], row - 1, column))
    for start in range(0, len(thumbnails), _THUMBNAILS_PER_ROW):
        if start and not start % (_THUMBNAILS_PER_ROW * _ROWS_PER_PRINTED_PAGE):
            layout.page_breaks.append(row)
        row_thumbnails = thumbnails[start : start + _THUMBNAILS_PER_ROW]
        layout.expand_row(row + 1, THUMBNAIL_HEIGHT * 0.75 + 5)
        layout.row_heights[row] = 8
        for column, thumbnail in enumerate(row_thumbnails, left):
            layout.images.append((_render_thumbnail(thumbnail), thumbnail.heading, row + 1, column))
            layout.cells.append(Cell(row + 2, column, thumbnail.heading, ("bold", "wrap", "top")))
            layout.cells += [
                Cell(index, column, line, ("note", "top")) for index, line in enumerate(thumbnail.lines, row + 3)
            ]
        row += 3 + max(len(thumbnail.lines) for thumbnail in row_thumbnails)
    return row - top, _THUMBNAILS_PER_ROW


def _render_thumbnail(thumbnail: Thumbnail) -> bytes:
    if thumbnail.jpeg:
        image = Image.open(io.BytesIO(thumbnail.jpeg)).convert("RGB")
    else:
        image = Image.new("RGB", (THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT), PADDING_COLOR)
        left, top, right, bottom = map(round, thumbnail.frame)
        image.paste(PLACEHOLDER_COLOR, (left, top, right, bottom))
    return _draw_overlays(image, thumbnail.overlays, "JPEG")


def _render_swatch(legend_index: int) -> bytes:
    return _draw_overlays(Image.new("RGB", (48, 14), "white"), [(legend_index, np.array([[1.0, 7], [47, 7]]))], "PNG")


def _draw_overlays(image: Image.Image, lines: Sequence[tuple[int, FloatArray]], image_format: str) -> bytes:
    """Return `image` encoded with `lines` drawn on it. A white border keeps them visible on any background."""
    layer = Image.new("RGBA", (image.width * _SUPERSAMPLING, image.height * _SUPERSAMPLING))
    draw = ImageDraw.Draw(layer)
    for legend_index, points in lines:
        color, dashes = get_overlay_style(legend_index)
        strokes = [(stroke * _SUPERSAMPLING).ravel().tolist() for stroke in _split_into_dashes(points, dashes)]
        for fill, width in (("white", 9), (color, 5)):
            for stroke in strokes:
                draw.line(stroke, fill, width, "curve")
    layer = layer.reduce(_SUPERSAMPLING)
    image.paste(layer, mask=layer)
    buffer = io.BytesIO()
    image.save(buffer, image_format, quality=85, subsampling=0)
    return buffer.getvalue()


def _split_into_dashes(points: FloatArray, dashes: Sequence[int]) -> list[FloatArray]:
    """Split the polyline `points` into segments by the pattern `dashes`."""
    if not dashes:
        return [points]
    distances = np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T)))
    boundaries, lengths = [0.0], cycle(dashes)
    while boundaries[-1] < distances[-1]:
        boundaries.append(boundaries[-1] + next(lengths))
    segments = (
        [start, *distances[(distances > start) & (distances < end)], end]
        for start, end in list(pairwise(boundaries))[::2]
    )
    return [np.column_stack([np.interp(segment, distances, axis) for axis in points.T]) for segment in segments]
