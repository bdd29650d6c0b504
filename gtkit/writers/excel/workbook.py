"""Write the workbook. Formulas are stored with their values, so that previews and parsers see the numbers too."""

import io
import math
import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

from xlsxwriter import Workbook
from xlsxwriter.utility import quote_sheetname, xl_range_abs

from gtkit.i18n.message import _
from gtkit.io.atomic import Writer
from gtkit.reporting.localization import ENGLISH, Language
from gtkit.reporting.metric_definitions import UNDEFINED, truncate_text
from gtkit.reporting.model import Column, ColumnLayout, Gallery, Sheet, Table
from gtkit.utils.escaping import escape_control_characters
from gtkit.utils.unique_names import deduplicate_names
from gtkit.writers.excel.charts import build_chart, list_chart_tables
from gtkit.writers.excel.dashboard import lay_out_dashboard
from gtkit.writers.excel.formulas import AddressResolver
from gtkit.writers.excel.layout import lay_out_sheet
from gtkit.writers.excel.page_setup import configure_page
from gtkit.writers.excel.sheet_layout import MAX_ROW_HEIGHT, ROW_HEIGHT, Cell, SheetLayout
from gtkit.writers.excel.styles import FormatCache, Style, build_column_style
from gtkit.writers.spec import OutputRequest
from gtkit.writers.theme import SHADES

_MAX_CELL_LENGTH = 32_000  # UTF-16 code units, as in Excel's limit of 32,767
_CHOICES_SHEET_NAME, _CHART_DATA_SHEET_NAME = _("Choices"), _("Chart data")
# In a workbook `_x0041_` stands for "A", so literal text of that form needs its first underscore escaped.
_ESCAPE_START = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
_OVERLAPPING_ESCAPES = re.compile("(_x[0-9A-Fa-f]{4}){2}_")
_HEAT_MAP_FORMAT = {
    "type": "2_color_scale",
    "min_type": "num",
    "min_value": 0,
    "min_color": "#FFFFFF",
    "max_type": "num",
    "max_value": 1,
    "max_color": SHADES["correct"][3],
}
# Solid bars need an Excel 2010 extension, on which openpyxl, and so pandas, warns. These have a gradient.
_BAR_FORMAT = {
    "type": "data_bar",
    "bar_color": SHADES["correct"][3],
    "min_length": 0,
    "max_length": 100,
    "min_type": "num",
    "min_value": 0,
    "max_type": "num",
}


def build_excel_writers(request: OutputRequest) -> dict[Path, Writer]:
    """Return the writer of the workbook for `request`."""
    sheets = request.report.build_sheets(request.max_rows)
    return {request.path: partial(write_workbook, sheets, language=request.language)}


def write_workbook(sheets: Sequence[Sheet], file: BinaryIO, language: Language = ENGLISH) -> None:
    """Write `sheets` to `file` as an Excel workbook in `language`. Galleries without image files are omitted."""
    sheets = [
        sheet for sheet in sheets if all(block.has_images for block in sheet.blocks if isinstance(block, Gallery))
    ]
    sheets = language.translate_blocks(sheets)
    layouts = [
        lay_out_dashboard(sheet, [other for other in sheets if other is not sheet], language)
        if sheet.is_dashboard
        else lay_out_sheet(sheet, language, sheets[0].name if index else "")
        for index, sheet in enumerate(sheets)
    ]
    visible_count = len(sheets)
    if chart_tables := _find_unlisted_tables(layouts):
        name = language(_CHART_DATA_SHEET_NAME)
        data_sheet = Sheet(name, name, [ColumnLayout([[table] for table in language.translate_blocks(chart_tables)])])
        sheets, layouts = [*sheets, data_sheet], [*layouts, lay_out_sheet(data_sheet, language)]
    buffer = io.BytesIO()
    workbook = Workbook(buffer, {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False})
    workbook.set_properties(
        {"title": escape_control_characters(truncate_text(sheets[0].title, 255)), "author": "gtkit"}
    )
    workbook.set_size(2400, 1400)
    workbook.set_tab_ratio(85)
    formats, resolver = FormatCache(workbook), AddressResolver(layouts)
    writers = [_WorksheetWriter(workbook, layout, formats, resolver) for layout in layouts]
    if any(column.choices for layout in layouts for table, _row, _column in layout.tables for column in table.columns):
        workbook.add_worksheet(language(_CHOICES_SHEET_NAME)).hide()
    for sheet, writer in zip(sheets, writers, strict=True):
        writer.write_sheet()
        configure_page(writer.worksheet, sheet, writer.layout)
    for writer in writers[visible_count:]:
        writer.worksheet.hide()
    workbook.close()
    file.write(buffer.getbuffer())


def _find_unlisted_tables(layouts: Sequence[SheetLayout]) -> list[Table]:
    """Return the tables that the charts of `layouts` refer to, and that none of `layouts` contains."""
    listed_keys = {table.key for layout in layouts for table, _row, _column in layout.tables}
    charts = [placement.chart for layout in layouts for placement in layout.charts]
    tables = {table.key: table for chart in charts for table in list_chart_tables(chart)}
    return [table for key, table in tables.items() if key not in listed_keys]


class _WorksheetWriter:
    def __init__(self, workbook: Any, layout: SheetLayout, formats: FormatCache, resolver: AddressResolver) -> None:
        self.workbook, self.layout, self.formats, self.resolver = workbook, layout, formats, resolver
        self.worksheet, self.undefined_text = workbook.add_worksheet(layout.name), layout.language(UNDEFINED)

    def write_sheet(self) -> None:
        layout, worksheet = self.layout, self.worksheet
        for cell in layout.cells:
            self._write_cell(cell)
        for table, row, column in layout.tables:
            self._write_table(table, row, column)
        for column, width in layout.column_widths.items():
            worksheet.set_column(column, column, width)
        worksheet.set_default_row(ROW_HEIGHT)
        for row, height in layout.row_heights.items():
            worksheet.set_row(row, min(height + 0.01, MAX_ROW_HEIGHT))  # XlsxWriter takes exactly 15 for "unset"
        for placement in layout.charts:
            options = {
                "x_offset": placement.x_offset,
                "object_position": 1 if layout.has_fixed_rows else 3,  # on a grid, the chart scales with its cells
                "description": escape_control_characters(placement.chart.title),
            }
            chart = build_chart(self.workbook, placement, layout, self.resolver)
            worksheet.insert_chart(placement.row, placement.column, chart, options)
        for cells, limit in layout.bars:
            last_row, bar_format = cells.row + cells.row_count - 1, _BAR_FORMAT | {"max_value": limit}
            worksheet.conditional_format(cells.row, cells.column, last_row, cells.column, bar_format)
        for image_data, description, row, column in layout.images:
            image_options = {
                "image_data": io.BytesIO(image_data),
                "description": self._sanitize_text(description),
                "y_offset": 4,
            }
            worksheet.insert_image(row, column, "picture", image_options)
        for cell_range in layout.inputs:
            rule = {
                "validate": "decimal",
                "criteria": ">",
                "value": -1e300,
                "error_message": layout.language(_("Type a number.")),
            }
            worksheet.data_validation(cell_range.row, cell_range.column, cell_range.row, cell_range.column, rule)

    def _write_cell(self, cell: Cell) -> None:
        layout, worksheet, style = self.layout, self.worksheet, self.formats[cell.style]
        span = cell.span or layout.compute_span_to_edge(cell.column, 0 if cell.column else 90)
        if span * cell.row_span > 1:
            worksheet.merge_range(
                cell.row, cell.column, cell.row + cell.row_span - 1, cell.column + span - 1, "", style
            )
        if cell.link:
            worksheet.write_url(cell.row, cell.column, "internal:'{}'!A1".format(cell.link.replace("'", "''")), style)
        if isinstance(cell.value, str):
            text = self._sanitize_text(cell.value)
            _write_text(self.worksheet, cell.row, cell.column, text, style)
            if cell.row_span == 1:
                layout.fit_row_to_text(cell.row, text, cell.style, layout.get_width(cell.column, span))
        elif cell.formula:
            value = self.undefined_text if math.isnan(cell.value) else cell.value
            worksheet.write_formula(
                cell.row, cell.column, self.resolver.resolve_formula(cell.formula, layout), style, value
            )
        elif math.isnan(cell.value):
            worksheet.write_string(cell.row, cell.column, self.undefined_text, style)
        else:
            worksheet.write_number(cell.row, cell.column, cell.value, style)

    def _write_table(self, table: Table, row: int, column: int) -> None:
        column_names = _build_headers(table)
        styles = [
            self.formats[("header", "wrap", *_get_header_alignment(table_column))] for table_column in table.columns
        ]
        # XlsxWriter escapes a header's cell but not the column's name, and Excel repairs a file in which they differ.
        headers = [
            {"header": _ESCAPE_START.sub("_x005F_", column_name), "header_format": style}
            for column_name, style in zip(column_names, styles, strict=True)
        ]
        options = {
            "name": table.key.capitalize(),
            "style": "Table Style Light 1",
            "banded_rows": False,
            "columns": headers,
        }
        self.worksheet.add_table(row, column, row + len(table), column + len(headers) - 1, options)
        for column_index, (column_name, style) in enumerate(zip(column_names, styles, strict=True), column):
            _write_text(self.worksheet, row, column_index, column_name, style)
        column_indices = {
            table_column.key: column_index for column_index, table_column in enumerate(table.columns, column)
        }
        for column_index, table_column in enumerate(table.columns, column):
            if table_column.names is None:
                self._write_number_column(table_column, row + 1, column_index, column_indices)
            else:
                self._write_text_column(table_column, row + 1, column_index)
            if table_column.is_heat_map:
                self.worksheet.conditional_format(
                    row + 1, column_index, row + len(table), column_index, _HEAT_MAP_FORMAT
                )
            if table_column.choices is not None:
                self._add_dropdown(table_column.choices, row + 1, column_index, len(table))

    def _add_dropdown(self, choices: Sequence[str], first_row: int, column_index: int, row_count: int) -> None:
        """Store `choices` on a hidden sheet, where the list has no length limit and may contain commas."""
        choices_sheet = self.workbook.get_worksheet_by_name(self.layout.language(_CHOICES_SHEET_NAME))
        choices_column = choices_sheet.dim_colmax + 1 if choices_sheet.dim_colmax is not None else 0
        for row, choice in enumerate(choices):
            _write_text(choices_sheet, row, choices_column, self._sanitize_text(choice), self.formats[("cell",)])
        cells = xl_range_abs(0, choices_column, len(choices) - 1, choices_column)
        source = f"={quote_sheetname(choices_sheet.name)}!{cells}"
        self.worksheet.data_validation(
            first_row, column_index, first_row + row_count - 1, column_index, {"validate": "list", "source": source}
        )

    def _write_text_column(self, column: Column, first_row: int, column_index: int) -> None:
        style: Style = ("cell", "indent", "wrap") if column.kind == "prose" else ("cell", "indent")
        cell_format = self.formats[style if column.choices is None else (*style, "choice")]
        for row, text in enumerate(column.to_list(self._sanitize_text), first_row):
            _write_text(
                self.worksheet,
                row,
                column_index,
                text,
                self.formats[(*style, "alert")] if text and text == column.alert else cell_format,
            )
            if column.kind == "prose":
                self.layout.fit_row_to_text(row, text or "", style, self.layout.get_width(column_index) * 0.9)

    def _write_number_column(
        self, column: Column, first_row: int, column_index: int, column_indices: dict[str, int]
    ) -> None:
        worksheet = self.worksheet
        formula = column.formula and self.resolver.resolve_formula(column.formula, self.layout, column_indices)
        for row, value in enumerate(column.to_list(), first_row):
            cell_format = self.formats[("cell", "right", build_column_style(column.kind, value))]
            if formula:
                worksheet.write_formula(
                    row,
                    column_index,
                    formula.format(row + 1),
                    cell_format,
                    self.undefined_text if value is None else value,
                )
            elif value is not None and column.kind == "threshold" and float(f"{value:.15g}") != value:
                worksheet.write_string(
                    row, column_index, self.layout.language.digits(repr(value)), cell_format
                )  # Excel shows 15 digits
            elif value is not None:
                worksheet.write_number(row, column_index, value, cell_format)
            else:
                _write_text(
                    self.worksheet, row, column_index, "" if column.optional else self.undefined_text, cell_format
                )

    def _sanitize_text(self, text: str) -> str:
        text = escape_control_characters(text)
        if len(text) <= _MAX_CELL_LENGTH // 2 or len(encoded := text.encode("utf-16-le")) <= 2 * _MAX_CELL_LENGTH:
            return text
        return self.layout.language(
            _("{text}… (cut short)", encoded[: 2 * _MAX_CELL_LENGTH].decode("utf-16-le", "ignore"))
        )


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if not text:
        sheet.write_blank(row, column, None, style)
    elif (text.startswith("<r>") and text.endswith("</r>")) or _OVERLAPPING_ESCAPES.search(text):
        # XlsxWriter would copy the first kind as XML, and escape only half of the second. These runs need no escape.
        boundaries = sorted({0, 1, 2, len(text), *(match.end() for match in _ESCAPE_START.finditer(text))})
        sheet.write_rich_string(row, column, *(text[start:end] for start, end in pairwise(boundaries)), style)
    else:
        sheet.write_string(row, column, text, style)


def _build_headers(table: Table) -> list[str]:
    """Return short, case-insensitively unique headers, as Excel requires. They may contain user-defined set names."""
    column_names = (
        truncate_text(escape_control_characters(column.title).strip(), 120) or "-" for column in table.columns
    )
    return deduplicate_names(
        [f"{column_name} " if column_name.endswith("</r>") else column_name for column_name in column_names], str.lower
    )


def _get_header_alignment(column: Column) -> Style:
    return ("right", "filter button indent") if column.names is None else ("indent",)
