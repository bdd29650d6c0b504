"""Read the table in an Excel workbook. It is converted to CSV, so that both follow the same rules."""

import csv
import io
from contextlib import nullcontext
from itertools import islice
from typing import Any

lazy import openpyxl

from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import MAX_SHEET_CELLS, check_limit
from gtkit.formats.context import LoadContext
from gtkit.formats.tabular.column_mapping import ColumnMapper
from gtkit.formats.tabular.csv import HEADER_LINES, CsvFile
from gtkit.i18n.message import _, make_noun
from gtkit.io.filesystem import open_file
from gtkit.utils.normalization import casefold_name


def open_workbook(file: str, mapper: ColumnMapper, context: LoadContext) -> CsvFile:
    """Open the sheet of `file` that `context.options.sheet` names, or else the one whose header `mapper` recognizes."""
    try:
        with open_file(file) as stream:
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # some programs write incorrect dimensions
            data = _convert_to_csv(_select_sheet(workbook.worksheets, mapper, context.options.sheet, file), file)
    except InputError, MemoryError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        message = _("The workbook cannot be read: {error}.", format_value(str(error)))
        raise InputError(
            FindingCode.BAD_TABLE, message, _("Open it in a spreadsheet, and save it again."), file
        ) from None
    table = CsvFile(file, lambda: nullcontext(io.BytesIO(data)), mapper, context, delimiters=",", is_converted=True)
    table.format, table.record_noun = "Excel", make_noun("row")
    return table


def _select_sheet(sheets: list[Any], mapper: ColumnMapper, sheet_name: str | None, file: str) -> Any:
    def has_header(sheet: Any) -> bool:
        rows = islice(sheet.iter_rows(values_only=True), HEADER_LINES)
        return any(mapper.count_roles([str(cell) for cell in row]) >= mapper.min_known_columns for row in rows)

    if sheet_name is not None and len(sheets) > 1:
        candidates = [sheet for sheet in sheets if casefold_name(sheet.title) == casefold_name(sheet_name)]
    else:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        candidates = sheets if len(sheets) == 1 else list(filter(has_header, visible)) or sheets[:1]
    if len(candidates) != 1:
        message = (
            _("Several sheets hold a table.")
            if candidates
            else _("There is no sheet {chosen}.", format_value(sheet_name))
        )
        remedy = _(
            "Give --sheet one of {examples}.", format_examples((sheet.title for sheet in candidates or sheets), 12)
        )
        raise InputError(FindingCode.SHEET_NEEDED, message, remedy, file)
    return candidates[0]


def _convert_to_csv(sheet: Any, file: str) -> bytes:
    first_rows = islice(sheet.iter_rows(values_only=True), HEADER_LINES)
    column_count = max(
        (column_number for row in first_rows for column_number, cell in enumerate(row, 1) if cell is not None),
        default=1,
    )
    text = io.StringIO()
    writer = csv.writer(text)
    for row_count, row in enumerate(sheet.iter_rows(max_col=column_count, values_only=True), 1):
        check_limit(
            row_count * column_count,
            MAX_SHEET_CELLS,
            _("The sheet has {count} cells or more"),
            _("Save it as CSV."),
            file,
        )
        writer.writerow([" ".join(cell.splitlines()) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue().encode("utf-8-sig", "replace")
