"""The view and print settings of a worksheet."""

import math
from typing import Any

from gtkit.i18n.message import _
from gtkit.reporting.model import Sheet
from gtkit.writers.excel.sheet_layout import CHARACTER_PIXELS, SheetLayout

_FIRST_PAGE_ROWS = 31
_POINTS_PER_PIXEL = 0.75
_MAX_PAGE_WIDTH = 260  # characters


def configure_page(worksheet: Any, sheet: Sheet, layout: SheetLayout) -> None:
    """Set the frozen panes, the print area and the page format of `worksheet`, which shows `sheet` as `layout`."""
    rows, columns = layout.frozen_panes
    worksheet.hide_gridlines(2)
    worksheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    if columns:
        worksheet.freeze_panes(rows, columns)
        worksheet.repeat_columns(0)
    if rows:
        worksheet.repeat_rows(rows - 1)
    worksheet.set_h_pagebreaks(layout.page_breaks)
    height = sum(layout.row_heights.values())
    is_tall = height > layout.get_width(0, (worksheet.dim_colmax or 0) + 1) * CHARACTER_PIXELS * _POINTS_PER_PIXEL
    if not (sheet.is_single_page and is_tall and not layout.charts):
        worksheet.set_landscape()
    worksheet.set_paper(9)  # A4
    worksheet.set_margins(0.4, 0.4, 0.5, 0.7)
    footer = "&L&A&R" + layout.language(_("Page {page} of {pages}", "&P", "&N"))
    # Excel cannot exclude a visible sheet from printing, so such a sheet prints its first page.
    printed_row_count = min(layout.unprinted_rows + [_FIRST_PAGE_ROWS] * (not sheet.is_printed), default=None)
    last_row = max([worksheet.dim_rowmax or 0, *(placement.row for placement in layout.charts)])
    if printed_row_count and printed_row_count <= last_row:
        worksheet.print_area(0, 0, printed_row_count - 1, max(worksheet.dim_colmax, layout.find_last_chart_column()))
        footer += "&C" + layout.language(_("This sheet continues in the workbook."))
    if area := layout.print_area:
        worksheet.print_area(area.row, area.column, area.row + area.row_count - 1, area.column + area.column_count - 1)
        worksheet.center_horizontally()
    worksheet.set_footer(footer)
    if sheet.is_single_page or sheet.is_dashboard or not sheet.is_printed:
        worksheet.fit_to_pages(1, 1)
    else:
        worksheet.fit_to_pages(math.ceil(sum(layout.column_widths.values()) / _MAX_PAGE_WIDTH), 0)
