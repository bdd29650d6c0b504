"""Resolve the names in a formula to cell addresses."""

import re
from collections.abc import Mapping, Sequence

from xlsxwriter.utility import quote_sheetname, xl_col_to_name, xl_range_abs

from gtkit.reporting.metric_definitions import UNDEFINED
from gtkit.writers.excel.sheet_layout import SheetLayout

_REFERENCE_PATTERN = re.compile(r"\{([^{}]+)\}")


class AddressResolver:
    """Resolves a name on the current sheet first. `key:2` is row 2 of a range, and `key:2:0` its first cell."""

    def __init__(self, layouts: Sequence[SheetLayout]) -> None:
        self.layouts = layouts

    def resolve_formula(
        self, template: str, layout: SheetLayout, column_indices: Mapping[str, int] | None = None
    ) -> str:
        """Return `template` as an Excel formula on `layout`.

        Names in `column_indices` become cells of one row, whose number is left as the placeholder `{0}`.
        """

        def resolve_match(match: re.Match[str]) -> str:
            name = match[1]
            if column_indices and name in column_indices:
                return f"{xl_col_to_name(column_indices[name])}{{0}}"
            return self._resolve_name(name, layout)

        return f'=IFERROR({_REFERENCE_PATTERN.sub(resolve_match, template)},"{layout.language(UNDEFINED)}")'

    def resolve_column_range(self, key: str, layout: SheetLayout, rows: range) -> list[str | int]:
        """Return `rows` of the table column `key` as an XlsxWriter chart range, searching `layout` first."""
        source_layout = self._find_layout(key, layout)
        top, column = source_layout.named_ranges[key].row, source_layout.named_ranges[key].column
        return [source_layout.name, top + rows[0], column, top + rows[-1], column]

    def _find_layout(self, key: str, layout: SheetLayout) -> SheetLayout:
        return next(candidate for candidate in (layout, *self.layouts) if key in candidate.named_ranges)

    def _resolve_name(self, name: str, layout: SheetLayout) -> str:
        key, *offsets = name.split(":")
        source_layout = self._find_layout(key, layout)
        cell_range = source_layout.named_ranges[key]
        top, left = cell_range.row, cell_range.column
        bottom, right = top + cell_range.row_count - 1, left + cell_range.column_count - 1
        if offsets:
            top = bottom = top + int(offsets[0])
        if offsets[1:]:
            left = right = left + int(offsets[1])
        address: str = xl_range_abs(top, left, bottom, right)
        return address if source_layout is layout else f"{quote_sheetname(source_layout.name)}!{address}"
