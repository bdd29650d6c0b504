"""Position the blocks of a dashboard on a grid of small squares, so that stacked blocks need not share columns.

Each `_lay_out_*` takes a top left cell and a column span, and returns the number of rows used.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from gtkit.i18n.message import _
from gtkit.reporting.localization import Language
from gtkit.reporting.metric_definitions import format_number, get_number_spec, truncate_text
from gtkit.reporting.model import (
    Block,
    Chart,
    ColumnLayout,
    Contents,
    InsightList,
    Matrix,
    MetricList,
    MetricTiles,
    MetricValue,
    Sheet,
    Table,
    Text,
)
from gtkit.writers.excel.layout import lay_out_block
from gtkit.writers.excel.sheet_layout import (
    CHARACTER_PIXELS,
    COLUMN_PADDING_PIXELS,
    Cell,
    CellRange,
    SheetLayout,
    count_text_lines,
    estimate_text_width,
)
from gtkit.writers.excel.styles import Style, build_column_style, build_number_style, get_font_size, has_text_wrap

_GRID_PIXELS, _GRID_POINTS = 20, 15
_GRID_CHARACTERS = _GRID_PIXELS / CHARACTER_PIXELS
_MAIN_SPAN, _CONTENTS_SPAN = 64, 14  # the main area fits 1,300 pixels, and five equal tiles
_CHART_ROWS = 15
_SCREEN_PIXELS, _MAX_ROW_PIXELS = 800, 24  # with the main area's width, that height is about the shape of a page
_BAR_WIDTH = 14  # characters
_CHART_WIDTH, _INSIGHTS_WIDTH, _TEXT_WIDTH = 58, 118, 30  # preferred widths, in characters
_INSIGHT_TEXT_PROPORTION = 0.53
_MAX_TALL_MATRIX_ROWS = 6
# Numbers and their headers are padded by a number format, since LibreOffice drops the right indent of adjacent cells.
_NUMBER_HEADER_STYLE = ("axis", "right", "no indent", build_column_style("count"))


def lay_out_dashboard(sheet: Sheet, other_sheets: Sequence[Sheet], language: Language) -> SheetLayout:
    """Return the layout of the dashboard `sheet`. Its `Contents` become a sidebar that links to `other_sheets`."""
    layout = SheetLayout(sheet.name, language, has_fixed_rows=True)
    row = _add_text(layout, sheet.title, ("title", "wrap"), 0, 0, _MAIN_SPAN)
    if sheet.subtitle:
        row += _add_text(layout, sheet.subtitle, ("subtitle",), row, 0, _MAIN_SPAN)
    blocks = [block for block in sheet.blocks if not isinstance(block, Contents)]
    row_count, column_count = row + _lay_out_stack(layout, blocks, row, 0, _MAIN_SPAN), _MAIN_SPAN
    layout.print_area = CellRange(0, 0, row_count, column_count)  # without the links, which are of no use on paper
    row_pixels = min(max(_SCREEN_PIXELS // row_count, _GRID_PIXELS), _MAX_ROW_PIXELS)  # a short dashboard stretches
    layout.charts = [replace(chart, size=(chart.size[0], _CHART_ROWS * row_pixels)) for chart in layout.charts]
    for block in sheet.blocks:
        if isinstance(block, Contents) and other_sheets:
            row_count = max(row_count, row + _lay_out_contents(layout, block, other_sheets, row, column_count + 1))
            column_count += 1 + _CONTENTS_SPAN
    column_width = (_GRID_PIXELS - COLUMN_PADDING_PIXELS) / CHARACTER_PIXELS
    layout.column_widths.update(dict.fromkeys(range(column_count), column_width))
    for index in range(row_count):
        layout.row_heights[index] = max(layout.row_heights.get(index, 0), row_pixels * _GRID_POINTS / _GRID_PIXELS)
    return layout


def _measure_height(text: str, style: Style, span: int) -> float:
    """Return the height in points of `text` in `style`, wrapped to `span` columns."""
    return count_text_lines(text, style, span * _GRID_CHARACTERS) * get_font_size(style) * 1.3


def _count_rows(text: str, style: Style, span: int) -> int:
    return math.ceil(_measure_height(text, style, span) / _GRID_POINTS)


def _add_text(layout: SheetLayout, text: str, style: Style, row: int, column: int, span: int) -> int:
    row_count = _count_rows(text, style, span)
    layout.cells.append(Cell(row, column, text, style, span=span, row_span=row_count))
    return row_count


def _split_span(column: int, span: int, weights: Sequence[float], gap: int = 0) -> list[tuple[int, int]]:
    """Divide `span` columns in proportion to `weights`, `gap` apart. Return each part's first column and span."""
    spare_count = max(span - len(weights) - gap * (len(weights) - 1), 0)  # each part has at least one column
    edges = [
        column + round(spare_count * total / sum(weights)) + index * (1 + gap)
        for index, total in enumerate(accumulate(weights, initial=0))
    ]
    return [(left, right - left - gap) for left, right in pairwise(edges)]


def _lay_out_stack(layout: SheetLayout, blocks: Sequence[Block], row: int, column: int, span: int) -> int:
    top = row
    for index, block in enumerate(blocks):
        is_attached = isinstance(block, Text) and (block.style == "note" or isinstance(blocks[max(index - 1, 0)], Text))
        row += bool(index) and not is_attached
        row += _lay_out_block(layout, block, row, column, span)
    return row - top


def _lay_out_block(layout: SheetLayout, block: Block, row: int, column: int, span: int) -> int:
    match block:
        case Text():
            return _add_text(layout, block.text, (block.style,), row, column, span)
        case MetricTiles():
            return _lay_out_tiles(layout, block, row, column, span)
        case InsightList():
            return _lay_out_insights(layout, block, row, column, span)
        case Chart():
            layout.add_chart(block, row, column, size=(span * _GRID_PIXELS, _CHART_ROWS * _GRID_PIXELS))
            return _CHART_ROWS
        case ColumnLayout():
            widths = [max(_measure_block(child, layout.language) for child in stack) for stack in block.stacks]
            return max(
                _lay_out_stack(layout, stack, row, *part)
                for stack, part in zip(block.stacks, _split_span(column, span, widths, gap=1), strict=True)
            )
        case _:
            is_tall = isinstance(block, Matrix) and len(block.rows) <= _MAX_TALL_MATRIX_ROWS
            return _project_cells(layout, _build_cells(block, layout.language), row, column, span, 1 + is_tall)


def _measure_block(block: Block, language: Language) -> float:
    """Return the preferred width of `block` in characters."""
    match block:
        case Chart():
            return _CHART_WIDTH
        case InsightList() | MetricTiles() | ColumnLayout():
            return _INSIGHTS_WIDTH
        case Text():
            return _TEXT_WIDTH
        case _:
            return sum(_build_cells(block, language).column_widths.values())


def _lay_out_tiles(layout: SheetLayout, block: MetricTiles, row: int, column: int, span: int) -> int:
    parts = _split_span(column, span, [1] * len(block.items), gap=1)
    caption_style = ("note", "small", "tile", "top")
    caption_height = max(
        _measure_height(metric.meaning, caption_style, tile_span)
        for metric, (_left, tile_span) in zip(block.items, parts, strict=True)
    )
    # Rounding up to whole rows would leave the tiles partly empty, so the rows grow instead.
    caption_rows = max(int(caption_height // _GRID_POINTS), 1)
    layout.row_heights.update(dict.fromkeys(range(row + 3, row + 3 + caption_rows), caption_height / caption_rows))
    for metric, (left, tile_span) in zip(block.items, parts, strict=True):
        value_style = ("tile", "tile value", build_number_style(metric.kind, metric.value))
        interval = _describe_interval(metric, layout.language)
        value_span = math.ceil(tile_span * 0.55) if interval else tile_span
        layout.cells += [
            Cell(row, left, metric.label, ("tile", "tile label", "shrink"), span=tile_span),
            Cell(row + 1, left, metric.value, value_style, metric.formula, value_span, 2),
            Cell(row + 3, left, metric.meaning, caption_style, span=tile_span, row_span=caption_rows),
        ]
        for line_row, line in enumerate(interval, row + 1):
            style = ("tile", "muted", "small", "no indent", "shrink", "bottom" if line_row == row + 1 else "top")
            layout.cells.append(Cell(line_row, left + value_span, line, style, span=tile_span - value_span))
        layout.named_ranges[metric.key] = CellRange(row + 1, left)
    return 3 + caption_rows


def _describe_interval(metric: MetricValue, language: Language) -> list[str]:
    """Return two lines with the confidence interval of `metric`, or none."""
    if not metric.bounds:
        return []
    low, high = (format_number(bound, get_number_spec(bound, metric.kind)) for bound in metric.bounds)
    return [language(_("95% interval")), language(_("{low} to {high}", low, high))]


def _lay_out_insights(layout: SheetLayout, block: InsightList, row: int, column: int, span: int) -> int:
    parts = _split_span(column, span, [_INSIGHT_TEXT_PROPORTION, 1 - _INSIGHT_TEXT_PROPORTION])
    rows: list[tuple[tuple[str, str], Style, int]] = [((block.title, block.advice_title), ("header", "indent"), 1)]
    rows += [((insight.text, insight.advice), ("cell", "wrap", "indent"), 2) for insight in block.items]
    top = row
    for texts, style, min_row_count in rows:
        cells = [
            Cell(row, left, text, style, span=text_span) for text, (left, text_span) in zip(texts, parts, strict=True)
        ]
        row_count = max(min_row_count, *(_count_rows(str(cell.value), style, cell.span) for cell in cells))
        layout.cells += [replace(cell, row_span=row_count) for cell in cells]
        row += row_count
    return row - top


def _lay_out_contents(layout: SheetLayout, block: Contents, sheets: Sequence[Sheet], row: int, column: int) -> int:
    layout.cells.append(Cell(row, column, block.title, ("header", "indent"), span=_CONTENTS_SPAN))
    for index, sheet in enumerate(sheets):
        top, description_style = row + 1 + 2 * index, ("cell", "muted", "small", "left", "indent", "top", "shrink")
        layout.cells += [
            Cell(top, column, sheet.name, ("link", "left", "indent", "bottom"), span=_CONTENTS_SPAN, link=sheet.name),
            Cell(top + 1, column, truncate_text(sheet.title, 60), description_style, span=_CONTENTS_SPAN),
        ]
    return 1 + 2 * len(sheets)


def _build_cells(block: Block, language: Language) -> SheetLayout:
    """Return the layout of `block` alone, with one cell per value and the preferred column widths."""
    source = SheetLayout("", language)
    if isinstance(block, Table):
        _add_table_cells(source, block)
        return source
    lay_out_block(source, block, 0, 0)
    if isinstance(block, Matrix):  # a dashboard is short of width, so the column labels wrap
        label_width, *cell_widths = source.column_widths.values()
        widths = [min(label_width + 2, 26), *[min(max(cell_widths), 12)] * len(cell_widths)]
        source.column_widths = dict(enumerate(widths))
    elif isinstance(block, MetricList) and block.brief:
        source.cells[:2] = [replace(source.cells[0], span=2)]  # the title may be longer than the labels
    return source


def _add_table_cells(layout: SheetLayout, table: Table) -> None:
    """Add `table` as plain cells, since an Excel table cannot contain merged cells. Bars go beside their values."""
    top, index = int(bool(table.title)), 0
    for column in table.columns:
        is_text, values = column.names is not None, column.to_list()
        alignment = "wrap" if column.kind == "prose" else "left" if is_text else "right"
        has_bars = column.has_bars and len(table) > 0
        header_style = ("axis", "left") if is_text else ("axis", "centre") if has_bars else _NUMBER_HEADER_STYLE
        layout.cells.append(Cell(top, index, column.title, header_style, span=1 + has_bars))
        for row, value in enumerate(values, top + 1):
            if is_text or (value is None and column.optional):
                layout.cells.append(Cell(row, index, value or "", ("cell", alignment)))
            else:
                style = ("cell", "right", "no indent", build_column_style(column.kind, value))
                layout.cells.append(Cell(row, index, math.nan if value is None else value, style))
            if has_bars:
                layout.cells.append(Cell(row, index + 1, "" if value is None else value, ("cell", "hidden value")))
        texts = [column.title, *filter(None, values if is_text else [])]
        width = min(max(map(estimate_text_width, texts)) + 4, 26)
        layout.expand_column(index, 10 if has_bars else max(width, 10))
        if has_bars:
            layout.expand_column(index + 1, max(_BAR_WIDTH, width - 10))
            layout.bars.append((CellRange(top + 1, index + 1, len(table)), column.bar_limit))
        index += 1 + has_bars
    if table.title:
        layout.cells.insert(0, Cell(0, 0, table.title, ("header",), span=index))


def _project_cells(layout: SheetLayout, source: SheetLayout, row: int, column: int, span: int, row_span: int) -> int:
    """Copy `source` onto `span` columns of the grid. Each row below its title takes at least `row_span` rows."""
    parts = _split_span(column, span, [width for _index, width in sorted(source.column_widths.items())])
    lefts = [*(left for left, _span in parts), sum(parts[-1])]
    row_spans = np.full(max(cell.row for cell in source.cells) + 1, row_span)
    row_spans[0] = 1
    cells = [
        replace(cell, column=lefts[cell.column], span=lefts[cell.column + cell.span] - lefts[cell.column])
        for cell in source.cells
    ]
    for cell in cells:
        if isinstance(cell.value, str):
            row_spans[cell.row] = max(row_spans[cell.row], _count_rows(cell.value, cell.style, cell.span))
    tops = list(accumulate(row_spans.tolist(), initial=row))
    for cell in cells:
        is_centred = "centre" in cell.style or "matrix cell" in cell.style
        style = (*["indent"] * (not is_centred), *cell.style, *["shrink"] * (not has_text_wrap(cell.style)))
        layout.cells.append(replace(cell, row=tops[cell.row], row_span=int(row_spans[cell.row]), style=style))

    def project_range(area: CellRange) -> CellRange:
        top, left = tops[area.row], lefts[area.column]
        last_row, last_column = tops[area.row + area.row_count - 1], lefts[area.column + area.column_count - 1]
        return CellRange(top, left, last_row - top + 1, last_column - left + 1)

    layout.named_ranges |= {key: project_range(area) for key, area in source.named_ranges.items()}
    layout.bars += [(project_range(area), limit) for area, limit in source.bars]
    return tops[-1] - row
