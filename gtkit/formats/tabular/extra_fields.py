"""The columns of a table that have no role, read on demand."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gtkit.core.extra_fields import SEGMENTATION_FIELD, FieldColumns
from gtkit.core.source import Source
from gtkit.formats.tabular.column_mapping import Header
from gtkit.formats.tabular.columns import CategoricalColumn, Table
from gtkit.utils.arrays import BoolArray, IntArray
from gtkit.utils.normalization import parse_scalar, to_alphanumeric_key


@dataclass(frozen=True)
class FieldReader:
    """Reads the rows at `line_numbers` of further columns of `table`."""

    table: Table
    source: Source
    image_column: int
    line_numbers: IntArray

    def read_field(self, name: str) -> Sequence[Any] | None:
        """Read the column `name`, or return None if there is no such column."""
        return self.read_fields([name]).get(name)

    def read_fields(self, names: Sequence[str]) -> FieldColumns:
        """Read the columns `names` in one pass over the table. Names that match no column are omitted."""
        indices = {name: index for name in names if (index := self._find_column(name)) is not None}
        if not indices:
            return {}
        self.source.check_unchanged()
        roles = {index: f"value {index}" for index in indices.values()}
        roles[self.image_column] = "value"  # a reader does not report errors again for a header with this role
        batch = self.table.read_columns(Header(self.table.column_names, {role: index for index, role in roles.items()}))
        rows = np.searchsorted(batch.line_numbers, self.line_numbers)
        return {name: parse_column_values(batch.categorical[roles[index]], rows) for name, index in indices.items()}

    def _find_column(self, name: str) -> int | None:
        if name == SEGMENTATION_FIELD:
            return None
        return self._index_by_name.get(name, self._index_by_key.get(to_alphanumeric_key(name)))

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        """The index of the first column with each name."""
        return {name: index for index, name in reversed(list(enumerate(self.table.column_names)))}

    @cached_property
    def _index_by_key(self) -> dict[str, int]:
        return {to_alphanumeric_key(name): index for index, name in reversed(list(enumerate(self.table.column_names)))}


def parse_column_values(column: CategoricalColumn, rows: IntArray | BoolArray) -> list[Any]:
    """Return the `rows` of `column`: numbers if all its values are numeric, else text. Empty cells are None."""
    values = [parse_scalar(value) for value in column.values]
    floats = [value for value in values if isinstance(value, float)]
    if any(isinstance(value, str) for value in values) or len(set(floats)) < len(floats):  # as 1.1 and 1.10
        values = [value or None for value in column.values]
    return [values[code] for code in column.codes[rows].tolist()]
