"""The report as one figure: the headline and its metrics, above a grid of charts, matrices and tables."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from gtkit.i18n.message import _
from gtkit.io.atomic import Writer
from gtkit.reporting.model import Block, Chart, Matrix, MetricList, MetricTiles, Report, Table, Text
from gtkit.writers.digest import merge_blocks
from gtkit.writers.figure.charts import draw_chart
from gtkit.writers.figure.labels import Labeler
from gtkit.writers.figure.layout import CONTENT_WIDTH, GAP, TITLE_HEIGHT, Page, Panel
from gtkit.writers.figure.matrices import draw_matrix
from gtkit.writers.figure.tables import compute_table_layout, draw_table
from gtkit.writers.signatures import FIGURE_CREATOR
from gtkit.writers.spec import OutputRequest
from gtkit.writers.theme import BORDER_COLOR, GREY, NAVY, SERIES_COLORS, SHADES

_HALF_WIDTH, _CHART_HEIGHT = (CONTENT_WIDTH - GAP) / 2, 3.4  # inches
_MAX_TILES, _MAX_PANELS = 6, 8

_STYLE = {
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.size": 9,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=SERIES_COLORS),
    "axes.edgecolor": GREY,
    "axes.labelcolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "legend.edgecolor": BORDER_COLOR,
    "legend.fancybox": False,
    "legend.framealpha": 0.9,
    "lines.linewidth": 1.7,
    "pdf.fonttype": 42,  # publishers reject Type 3 fonts
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "gtkit",  # the default is random
}
# Without a date, equal reports have equal bytes.
_METADATA: dict[str, dict[str, str | None]] = {
    "png": {"Software": FIGURE_CREATOR},
    "svg": {"Creator": FIGURE_CREATOR, "Date": None},
    "pdf": {"Creator": FIGURE_CREATOR, "CreationDate": None},
}
_STYLE_LOCK = threading.Lock()  # matplotlib has one set of rcParams, which `style.context` saves and restores


def build_figure_writers(request: OutputRequest) -> dict[Path, Writer]:
    """Return the writer of the PNG, SVG or PDF file for `request`."""
    return {request.path: partial(_write_figure, request)}


def _write_figure(request: OutputRequest, file: BinaryIO) -> None:
    file_format = request.path.suffix.lower().removeprefix(".")
    labeler = Labeler(request.language, needs_glyphs=file_format != "svg")
    with _STYLE_LOCK, style.context(["default", _STYLE]), _suppress_font_warnings():
        build_figure(request.report, labeler).savefig(file, format=file_format, metadata=_METADATA[file_format])


@contextmanager
def _suppress_font_warnings() -> Iterator[None]:
    """Drop the log record that says that a fallback font has no bold face."""

    def is_relevant(record: logging.LogRecord) -> bool:
        return "font weight" not in record.getMessage()

    logger = logging.getLogger("matplotlib.font_manager")
    logger.addFilter(is_relevant)
    try:
        yield
    finally:
        logger.removeFilter(is_relevant)


def build_figure(report: Report, labeler: Labeler) -> Figure:
    """Return the figure of `report`, which pyplot does not track."""
    summary, page = report.summary, Page(labeler)
    additions = report.build_panels()
    blocks = merge_blocks(summary.iter_blocks(), additions)
    texts = [block for block in [*summary.blocks, *additions] if isinstance(block, Text)]
    page.add_text(summary.title, 18, NAVY, "bold")
    has_leading_note = not summary.subtitle and bool(texts) and texts[0].style == "note"
    page.add_text(texts.pop(0).text if has_leading_note else summary.subtitle, 9.5, GREY)
    for text in texts:
        if text.style == "lead":
            page.add_text(text.text, 11, "black")
        elif text.style == "warning":
            page.add_text(text.text, 9, SHADES["incorrect"][-1])
    metric_blocks = [block for kind in (MetricTiles, MetricList) for block in blocks if isinstance(block, kind)]
    if metric_blocks and metric_blocks[0].items:
        page.add_tiles(metric_blocks[0].items[:_MAX_TILES])
    for row in _arrange_panels([*_iter_panels(blocks, labeler)][:_MAX_PANELS]):
        page.add_panels(row)
    page.top += GAP / 2
    footnotes = [labeler.language(text.text) for text in texts if text.style in ("body", "note")]
    page.add_text(" ".join(footnotes), 8, GREY, max_lines=8)
    if labeler.has_missing_glyphs:
        note = _("No installed font has the characters shown as codes. Install one that does, or save as SVG.")
        page.add_text(note, 8, GREY)
    return page.finish_figure()


def _iter_panels(blocks: Sequence[Block], labeler: Labeler) -> Iterator[Panel]:
    """Yield a panel for each matrix, chart and table of `blocks`. A table that needs the full width comes first."""
    layouts = [compute_table_layout(block, labeler) for block in blocks if isinstance(block, Table) and len(block)]
    tables = [
        Panel(
            partial(draw_table, layout=layout, labeler=labeler),
            layout.size[1] + TITLE_HEIGHT * bool(layout.title),
            layout.size[0] > 1.15 * _HALF_WIDTH,
        )
        for layout in layouts
    ]
    yield from (panel for panel in tables if panel.is_wide)
    for block in blocks:
        if isinstance(block, Matrix):
            height = max(_CHART_HEIGHT, min(2.4 + 0.16 * len(block.rows), CONTENT_WIDTH))
            yield Panel(partial(draw_matrix, matrix=block, labeler=labeler), height, len(block.columns) > 15)
        elif isinstance(block, Chart) and block.series:
            height = (
                min(_CHART_HEIGHT, 1.5 + 0.4 * len(block.series[0].table)) if block.kind == "bars" else _CHART_HEIGHT
            )
            yield Panel(partial(draw_chart, chart=block, labeler=labeler), height)
    yield from (panel for panel in tables if not panel.is_wide)


def _arrange_panels(panels: Sequence[Panel]) -> list[list[Panel]]:
    rows: list[list[Panel]] = []
    for panel in panels:
        if rows and len(rows[-1]) == 1 and not (panel.is_wide or rows[-1][0].is_wide):
            rows[-1].append(panel)
        else:
            rows.append([panel])
    return rows
