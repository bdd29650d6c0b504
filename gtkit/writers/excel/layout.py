"""Position the blocks of a sheet. Each `_lay_out_*` takes a top left cell and returns the (rows, columns) used."""

import math
from collections.abc import Sequence

import numpy as np

from gtkit.i18n.message import _
from gtkit.reporting.localization import Language
from gtkit.reporting.metric_definitions import format_threshold, truncate_text
from gtkit.reporting.model import (
    Block,
    Chart,
    Column,
    ColumnLayout,
    Gallery,
    KeyValueTable,
    Matrix,
    MetricList,
    Sheet,
    Table,
    Text,
)
from gtkit.utils.arrays import sort_unique
from gtkit.writers.excel.gallery import lay_out_gallery
from gtkit.writers.excel.sheet_layout import (
    ROW_HEIGHT,
    Cell,
    CellRange,
    SheetLayout,
    estimate_text_height,
    estimate_text_width,
)
from gtkit.writers.excel.styles import build_number_style, hide_zero
from gtkit.writers.theme import MAX_HORIZONTAL_HEADERS, compute_row_shades

CHART_ROWS = 13
_MAX_LINK_OFFSET = 135  # characters: the link to the first sheet stays on the screen
_TEXT_COLUMNS = 6  # for a stack that holds nothing else

Size = tuple[int, int]


def lay_out_sheet(sheet: Sheet, language: Language, home_name: str = "") -> SheetLayout:
    """Return the layout of `sheet`, with the writer's own labels in `language` and a link to the sheet `home_name`."""
    layout = SheetLayout(sheet.name, language)
    layout.cells.append(Cell(0, 0, sheet.title, ("title",)))
    _lay_out_stack(layout, sheet.blocks, 1, 0)
    if layout.tables and not sheet.is_single_page and all(isinstance(block, Text | Table) for block in sheet.blocks):
        layout.frozen_panes = layout.tables[0][1] + 1, 1
    matrices = [block for block in sheet.blocks if isinstance(block, Matrix)]
    if matrices and len(matrices[0].columns) > MAX_HORIZONTAL_HEADERS and not layout.tables:
        has_shared_header = all(matrix.columns == matrices[0].columns for matrix in matrices)
        layout.frozen_panes = layout.named_ranges[matrices[0].key].row * has_shared_header, 1
    if home_name:
        _add_home_link(layout, sheet.title, home_name)
    return layout


def _add_home_link(layout: SheetLayout, title: str, home_name: str) -> None:
    """Add a link to the sheet `home_name` at the right end of the title's row, clear of `title`."""
    text, column = f"← {home_name}", 1
    while layout.get_width(0, column) < estimate_text_width(title) * 1.7:  # the title's font is that much larger
        column += 1
    last_column = layout.compute_span_to_edge(0, 90) - 1
    while last_column > column and layout.get_width(0, last_column + 1) > _MAX_LINK_OFFSET:
        last_column -= 1
    span = max(last_column - column + 1, 1)
    while layout.get_width(column, span) < estimate_text_width(text):
        span += 1
    while span > 1 and layout.get_width(column + 1, span - 1) >= estimate_text_width(text):
        column, span = column + 1, span - 1
    layout.cells.append(Cell(0, column, text, ("link", "right"), span=span, link=home_name))


def _lay_out_stack(layout: SheetLayout, blocks: Sequence[Block], row: int, column: int, text_span: int = 0) -> Size:
    """Stack `blocks` vertically. With `text_span`, text wraps within that many columns and takes more rows.

    A taller row would distort the adjacent stacks.
    """
    top, column_count = row, 0
    for index, block in enumerate(blocks):
        if index and not (isinstance(block, Text) and isinstance(blocks[index - 1], Text)):
            if not text_span and isinstance(blocks[index - 1], Text):
                layout.row_heights[row] = 8
            row += 1
        if text_span and isinstance(block, Text):
            height = estimate_text_height(block.text, (block.style,), layout.get_width(column, text_span))
            row_count, used_columns = math.ceil(height / ROW_HEIGHT - 0.05), text_span
            layout.cells.append(Cell(row, column, block.text, (block.style, "top"), span=text_span, row_span=row_count))
        else:
            row_count, used_columns = lay_out_block(layout, block, row, column)
        row, column_count = row + row_count, max(column_count, used_columns)
    return row - top, column_count


def lay_out_block(layout: SheetLayout, block: Block, row: int, column: int) -> Size:
    """Add `block` to `layout` at `row` and `column`, and return the row and column counts used."""
    if isinstance(block, Table | Matrix) and not block.is_printed:
        layout.unprinted_rows.append(row)
    match block:
        case Text():
            layout.cells.append(Cell(row, column, block.text, (block.style,), span=0))
            return 1, 0
        case ColumnLayout():
            return _lay_out_columns(layout, block, row, column)
        case MetricList():
            return _lay_out_metrics(layout, block, row, column)
        case KeyValueTable():
            return _lay_out_key_values(layout, block, row, column)
        case Table():
            return _lay_out_table(layout, block, row, column)
        case Matrix():
            return _lay_out_matrix(layout, block, row, column)
        case Gallery():
            return lay_out_gallery(layout, block, row, column)
        case Chart():
            return CHART_ROWS * layout.add_chart(block, row, column), 0
        case _:
            raise TypeError(f"a {type(block).__name__} block requires a sheet with is_dashboard=True")


def _lay_out_columns(layout: SheetLayout, block: ColumnLayout, row: int, column: int) -> Size:
    left, row_count = column, 0
    for stack in block.stacks:
        if column > left and not isinstance(stack[0], Chart):
            layout.expand_column(column, 3)
            column += 1
        text_span = 0
        if any(isinstance(child, Text) for child in stack):
            non_text_blocks = [child for child in stack if not isinstance(child, Text)]
            text_span = (
                _lay_out_stack(
                    SheetLayout("", layout.language, column_widths=layout.column_widths), non_text_blocks, row, column
                )[1]
                or _TEXT_COLUMNS
            )
        used_rows, used_columns = _lay_out_stack(layout, stack, row, column, text_span)
        row_count, column = max(row_count, used_rows), column + used_columns
    return row_count, column - left


def _lay_out_metrics(layout: SheetLayout, block: MetricList, row: int, column: int) -> Size:
    interval_headers = [_("95% from"), _("to")] if any(metric.interval for metric in block.items) else ["", ""]
    header = [block.title, ""] if block.brief else [block.title, _("Value"), *interval_headers, _("What it means")]
    last_offset = len(header) - 1
    for offset, title in enumerate(map(layout.language, header)):
        alignment = "indent" if offset == last_offset and not block.brief else "right" if offset else "bold"
        layout.cells.append(Cell(row, column + offset, title, ("header", alignment)))
        layout.expand_column(column + offset, max(estimate_text_width(title) + 2, 9 if title or block.brief else 1))
    for row_index, metric in enumerate(block.items, row + 1):
        number_format = build_number_style(metric.kind, metric.value)
        style = ("cell", "right", "bold", number_format, *["input"] * metric.editable)
        layout.cells += [
            Cell(row_index, column, metric.label, ("cell",)),
            Cell(row_index, column + 1, metric.value, style, metric.formula),
        ]
        layout.named_ranges[metric.key] = CellRange(row_index, column + 1)
        layout.inputs += [CellRange(row_index, column + 1)] * metric.editable
        layout.expand_column(column, estimate_text_width(metric.label) + 1)
        layout.expand_column(column + 1, 22 if metric.kind == "threshold" else len(f"{metric.value:,.0f}") + 3)
        for offset in range(2, last_offset):
            bound = metric.interval[offset - 2] if metric.interval else None
            value, formula = (float(bound.value), bound.formula) if bound else ("", None)
            bound_style = build_number_style(metric.kind, float(value or 0))
            layout.cells.append(
                Cell(row_index, column + offset, value, ("cell", "right", "muted", bound_style), formula)
            )
        if not block.brief:
            layout.cells.append(Cell(row_index, column + last_offset, metric.meaning, ("cell", "muted", "indent")))
            layout.expand_column(column + last_offset, estimate_text_width(metric.meaning) * 0.9 + 3)
    return len(block.items) + 1, len(header)


def _lay_out_key_values(layout: SheetLayout, block: KeyValueTable, row: int, column: int) -> Size:
    layout.cells += [Cell(row, column, block.title, ("header",)), Cell(row, column + 1, "", ("header",))]
    for row_index, (label, text) in enumerate(block.items, row + 1):
        layout.cells += [
            Cell(row_index, column, label, ("cell", "bold", "top")),
            Cell(row_index, column + 1, text, ("cell", "wrap", "top")),
        ]
    layout.expand_column(column, max(estimate_text_width(label) for label, _ in [*block.items, (block.title, "")]) + 3)
    layout.expand_column(column + 1, 105)
    return len(block.items) + 1, 2


def _lay_out_table(layout: SheetLayout, table: Table, row: int, column: int) -> Size:
    top = row
    if table.title:
        layout.cells.append(Cell(row, column, table.title, ("heading",)))
        row += 1
    if not len(table):
        layout.cells.append(Cell(row, column, table.empty, ("muted",)))
        layout.expand_column(column, estimate_text_width(table.empty))
        return row + 1 - top, 1
    layout.tables.append((table, row, column))
    for column_index, table_column in enumerate(table.columns, column):
        layout.named_ranges[f"{table.key}.{table_column.key}"] = CellRange(row + 1, column_index, len(table))
        layout.expand_column(
            column_index,
            max(_estimate_content_width(table_column), min(_estimate_header_width(table_column.title), 45)),
        )
        if table_column.has_bars:
            layout.bars.append((CellRange(row + 1, column_index, len(table)), table_column.bar_limit))
            layout.expand_column(column_index, 15)
        layout.fit_row_to_text(row, table_column.title, ("header", "wrap"), layout.get_width(column_index) - 4)
    return row + 1 + len(table) - top, len(table.columns)


def _estimate_header_width(title: str) -> float:
    """Return the width that fits `title` on two lines beside the filter button."""
    words = title.split()
    line_lengths = (
        max(len(" ".join(words[:split_index])), len(" ".join(words[split_index:]))) for split_index in range(len(words))
    )
    return min(line_lengths, default=0) * 1.1 + 4.5


def _estimate_content_width(column: Column) -> float:
    if column.names is not None:
        names = [column.names[index] for index in sort_unique(column.values).tolist() if index >= 0]
        longest = max(map(estimate_text_width, sorted([*names, *(column.choices or ())], key=len)[-50:]), default=0)
        return min(longest + 3, 70 if column.kind == "text" else 42)
    if column.kind == "threshold":
        return max((len(format_threshold(value)) for value in column.to_list() if value is not None), default=0) + 5
    largest = np.max(np.abs(column.values), initial=0, where=np.isfinite(column.values))
    return len(f"{largest:,.0f}") + {"count": 5, "pixels": 7, "score": 12}.get(column.kind, 10)


def _lay_out_matrix(layout: SheetLayout, matrix: Matrix, row: int, column: int) -> Size:
    row_count, column_count = matrix.counts.shape
    has_rotated_headers = column_count > MAX_HORIZONTAL_HEADERS
    layout.cells += [
        Cell(row, column, truncate_text(matrix.title), ("header",)),
        Cell(
            row,
            column + 1,
            matrix.column_title,
            ("header", "indent" if has_rotated_headers else "centre"),
            span=column_count,
        ),
        Cell(row + 1, column, matrix.row_title, ("axis",)),
    ]
    layout.expand_column(
        column, max(estimate_text_width(truncate_text(matrix.title)), estimate_text_width(matrix.row_title)) + 2
    )
    number_width = 8 if matrix.normalizes else len(f"{np.nanmax(matrix.counts, initial=0):,.0f}") + 2
    names = [truncate_text(name) for name in matrix.columns]
    for column_index, name in enumerate(names, column + 1):
        layout.cells.append(
            Cell(
                row + 1, column_index, name, ("axis", "rotated") if has_rotated_headers else ("axis", "centre", "wrap")
            )
        )
        layout.expand_column(
            column_index,
            number_width
            if has_rotated_headers
            else max(number_width + 5 * bool(matrix.captions), min(estimate_text_width(name) + 2, 19), 8),
        )
    if has_rotated_headers:
        layout.expand_row(row + 1, max(map(estimate_text_width, names)) * 5.6 + 8)
    layout.named_ranges[matrix.key] = CellRange(row + 2, column + 1, row_count, column_count)
    for index, name in enumerate(map(truncate_text, matrix.rows)):
        layout.cells.append(Cell(row + 2 + index, column, name, ("axis",)))
        layout.expand_column(column, estimate_text_width(name) + 2)
        layout.cells += _build_matrix_cells(matrix, index, row + 2 + index, column + 1)
    return row_count + 2, column_count + 1


def _build_matrix_cells(matrix: Matrix, matrix_row: int, row: int, column: int) -> list[Cell]:
    """Return the cells of `matrix_row`, starting at the sheet's `row` and `column`."""
    cells, empty_style = [], "muted" if matrix.captions else "faint"
    values = (matrix.row_proportions if matrix.normalizes else matrix.counts)[matrix_row].tolist()
    for index, (value, shade) in enumerate(zip(values, compute_row_shades(matrix, matrix_row), strict=True)):
        formula = None
        if matrix.normalizes and not math.isnan(matrix.counts[matrix_row, index]):
            formula = f"{{{matrix.normalizes}:{matrix_row}:{index}}}/SUM({{{matrix.normalizes}:{matrix_row}}})"
            number_style = build_number_style("percent", value)
        else:
            caption = matrix.captions[matrix_row][index] if matrix.captions else ""
            number_style = build_number_style("count", caption=caption)
        if len(values) > MAX_HORIZONTAL_HEADERS:
            number_style = hide_zero(number_style)
        cells.append(Cell(row, column + index, value, ("matrix cell", shade or empty_style, number_style), formula))
    return cells
