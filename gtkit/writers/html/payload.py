"""The JSON payload of the page's script. Each interactive element refers to its data by an index into the payload."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np

from gtkit.reporting.localization import Language
from gtkit.reporting.model import CellEntries, Column, Gallery, Matrix, MetricList, Table, ValueType
from gtkit.writers.html.cases import CaseRegistry, Tier
from gtkit.writers.html.print_widths import get_matrix_width_class, get_table_width_class
from gtkit.writers.html.values import encode_column, format_cell_value
from gtkit.writers.theme import MAX_HORIZONTAL_HEADERS, compute_row_shades

BAR_STEPS = 50
PAGE_SIZE = 100
_MAX_UNWRAPPED_LENGTH = 45  # characters; a column with longer text wraps
_MAX_UNFILTERED_ROWS = 20  # a table this short needs no filter
_MAX_DROPDOWN_OPTIONS = 200  # in a filter's dropdown


@dataclass
class PayloadBuilder:
    is_interactive: bool
    """Whether the script will run."""
    language: Language
    data: list[Any] = field(default_factory=list)

    @cached_property
    def cases(self) -> CaseRegistry:
        return CaseRegistry(self.language)

    def add_table(self, table: Table) -> dict[str, Any]:
        """Add the columns and the cases of `table`, and return its template variables.

        The page cannot record a choice, so a column of choices is shown only if some are already made.
        """
        shown_columns = [column for column in table.columns if column.choices is None or (column.values >= 0).any()]
        columns = [_serialize_column(column, self.language) for column in shown_columns]
        titles, case_ids = [column.title for column in shown_columns], None
        if self.is_interactive and table.cases and table.source_rows is not None:
            case_ids = self.cases.add_cases(table.cases, table.source_rows, repeat(Tier.ERROR))
        return {
            "index": self._append_data({"columns": columns, "case_ids": case_ids}),
            "columns": columns,
            "titles": titles,
            "has_filter": self.is_interactive and len(table) > _MAX_UNFILTERED_ROWS,
            "has_cases": case_ids is not None,
            "has_choices": any(column.choices is not None for column in table.columns),
            "width_class": get_table_width_class(titles, columns),
        }

    def add_slider(self, metrics: MetricList) -> dict[str, Any] | None:
        """Add the text of each of `metrics` at each slider step, ascending, and return the template variables.

        A metric without a column in the sweep takes the values of the editable one. Return None if there is no
        slider.
        """
        if not (self.is_interactive and metrics.sweep):
            return None
        steps, editable_metric = (
            metrics.sweep.columns[0].values,
            next(metric for metric in metrics.items if metric.editable),
        )
        rows, columns = np.argsort(steps), {column.key: column.values for column in metrics.sweep.columns}
        texts = [
            [
                format_cell_value(value, metric.kind, self.language)
                for value in columns.get(metric.key, steps)[rows].tolist()
            ]
            for metric in metrics.items
        ]
        editable_index = list(metrics.items).index(editable_metric)
        data = {"texts": texts, "rows": rows.tolist(), "steps": steps[rows].tolist(), "editable_index": editable_index}
        start = int(np.abs(steps[rows] - editable_metric.value).argmin())
        return {"index": self._append_data(data), "start": start, "last": len(rows) - 1, "label": editable_metric.label}

    def add_gallery(self, gallery: Gallery) -> int:
        """Add the cases of `gallery`, and return their payload index."""
        selection = gallery.select_cases()
        tiers = chain(repeat(Tier.FEATURED, selection.featured_count), repeat(Tier.ERROR))
        case_ids = self.cases.add_cases(gallery.cases, selection.case_indices, tiers)
        return self._append_data({"ids": case_ids, "total": selection.total, "featured": selection.featured_count})

    def add_matrix(self, matrix: Matrix) -> dict[str, Any]:
        """Add the cases of `matrix` by cell. Return the payload index, and each cell's text, count and shade."""
        values = (matrix.row_proportions if matrix.normalizes else matrix.counts).tolist()
        kind: ValueType = "percent" if matrix.normalizes else "count"
        hides_zeros = len(matrix.columns) > MAX_HORIZONTAL_HEADERS  # as in the workbook

        def format_cell(value: float) -> str:
            return "" if hides_zeros and value == 0 else format_cell_value(value, kind, self.language)

        rows = [
            [
                (format_cell(value), count, shade.replace(" ", "-"))
                for value, count, shade in zip(values[row], counts, compute_row_shades(matrix, row), strict=True)
            ]
            for row, counts in enumerate(matrix.counts.tolist())
        ]
        members = matrix.members if self.is_interactive else None
        return {
            "rows": rows,
            "index": self._append_data(self._add_cell_cases(matrix, members)) if members else None,
            "width_class": get_matrix_width_class(matrix, [[cell[0] for cell in cells] for cells in rows]),
        }

    def _add_cell_cases(self, matrix: Matrix, members: CellEntries) -> dict[str, list[int]]:
        """Return the ids of the `members` of `matrix`, keyed by "row,column"."""
        sample = members.sample_cases()
        cells = list(map(members.cell, sample.true_label.tolist(), sample.predicted_label.tolist(), strict=True))
        case_ids = self.cases.add_cases(members.cases, sample.case_indices, _assign_tiers(matrix, cells))
        ids_by_cell: dict[str, list[int]] = {}
        for (row, column), case_id in zip(cells, case_ids, strict=True):
            ids_by_cell.setdefault(f"{row},{column}", []).append(case_id)
        return ids_by_cell

    def _append_data(self, data: Any) -> int:
        self.data.append(data)
        return len(self.data) - 1


def _serialize_column(column: Column, language: Language) -> dict[str, Any]:
    encoded, is_numeric = encode_column(column, language), column.names is None
    css_class_by_code = None
    if column.is_heat_map or column.has_bars:
        name, scale, step_count = ("heat", 1, 10) if column.is_heat_map else ("bar", column.bar_limit, BAR_STEPS)
        levels = np.zeros(len(encoded.texts), int)
        levels[encoded.codes] = np.rint(np.nan_to_num(column.values / scale).clip(0, 1) * step_count)
        css_class_by_code = [f"number {name} {name}-{level}" for level in levels.tolist()]
    elif column.alert:
        css_class_by_code = ["text alert" if text == column.alert else "text" for text in encoded.texts]
    has_dropdown = column.kind == "text" and 1 < encoded.null_code <= min(_MAX_DROPDOWN_OPTIONS, len(encoded.codes) / 3)
    css_class = "number" if is_numeric else "prose" if max(map(len, encoded.texts)) > _MAX_UNWRAPPED_LENGTH else "text"
    return vars(encoded) | {
        "css_class": "number bar" if column.has_bars else css_class,
        "css_class_by_code": css_class_by_code,
        "has_dropdown": has_dropdown,
    }


def _assign_tiers(matrix: Matrix, cells: list[tuple[int, int]]) -> Iterator[Tier]:
    """Yield the tier of a case in each of the `cells` of `matrix`."""
    seen_cells = set()
    for cell in cells:
        if cell in seen_cells:
            yield Tier.CORRECT if matrix.is_correct[cell] else Tier.ERROR
        else:
            yield Tier.FIRST_IN_CORRECT_CELL if matrix.is_correct[cell] else Tier.FIRST_IN_ERROR_CELL
        seen_cells.add(cell)
