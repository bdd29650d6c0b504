"""A table's columns as arrays, independent of the file format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress
from typing import Protocol

import numpy as np

from gtkit.formats.tabular.column_mapping import Header
from gtkit.i18n.message import Message
from gtkit.utils.arrays import Array, BoolArray, FloatArray, IntArray, factorize_values, indices_to_mask
from gtkit.utils.parsing import parse_floats


@dataclass(frozen=True)
class CategoricalColumn:
    """A dictionary-encoded text column: its distinct `values`, and each row's index into them."""

    values: list[str]
    codes: IntArray

    @staticmethod
    def from_stripped(values: Iterable[str], codes: IntArray) -> CategoricalColumn:
        """Build a column from `values` and `codes`, merging values that differ only in surrounding whitespace."""
        distinct, new_codes = factorize_values([value.strip() for value in values])
        return CategoricalColumn(distinct, new_codes[codes])

    def mask_equal(self, value: str) -> BoolArray:
        """Return a mask of the rows that equal `value`."""
        mask: BoolArray = np.array([category == value for category in self.values], bool)[self.codes]
        return mask

    def parse_numbers(self, other_cells: Sequence[str] = ()) -> FloatArray:
        """Parse each row as a float, or NaN. `other_cells` of the table help to infer the decimal separator."""
        numbers: FloatArray = np.array(parse_floats([*self.values, *other_cells]), float)[self.codes]
        return numbers

    def take(self, rows: IntArray) -> CategoricalColumn:
        """Return the rows at the indices `rows`, without the values that they do not use."""
        codes = self.codes.take(rows)
        is_used = indices_to_mask(codes, len(self.values))
        return CategoricalColumn(
            list(compress(self.values, is_used.tolist())), (np.cumsum(is_used, dtype=np.int32) - 1).take(codes)
        )

    @staticmethod
    def concatenate(parts: Sequence[CategoricalColumn]) -> CategoricalColumn:
        """Concatenate the rows of `parts`."""
        values, new_codes = factorize_values([value for part in parts for value in part.values])
        starts = accumulate((len(part.values) for part in parts), initial=0)
        return CategoricalColumn(
            values, np.concatenate([new_codes[start + part.codes] for part, start in zip(parts, starts, strict=False)])
        )


@dataclass(frozen=True)
class ColumnBatch:
    """The mapped columns of some rows of a table, by role."""

    header: Header
    line_numbers: IntArray
    categorical: dict[str, CategoricalColumn]
    numbers: dict[str, Array]

    def __contains__(self, role: str) -> bool:
        return role in self.categorical or role in self.numbers

    def take(self, mask: BoolArray) -> ColumnBatch:
        """Return the rows where `mask` is true."""
        if mask.all():
            return self
        indices = np.flatnonzero(mask)
        categorical = {role: column.take(indices) for role, column in self.categorical.items()}
        return ColumnBatch(
            self.header,
            self.line_numbers.take(indices),
            categorical,
            {role: column.take(indices) for role, column in self.numbers.items()},
        )

    @staticmethod
    def concatenate(parts: Sequence[ColumnBatch]) -> ColumnBatch:
        """Concatenate the rows of `parts`, which must have the same roles."""
        categorical = {
            role: CategoricalColumn.concatenate([part.categorical[role] for part in parts])
            for role in parts[0].categorical
        }
        numbers = {role: np.concatenate([part.numbers[role] for part in parts]) for role in parts[0].numbers}
        return ColumnBatch(parts[0].header, np.concatenate([part.line_numbers for part in parts]), categorical, numbers)

    def mask_empty_rows(self, roles: Iterable[str]) -> BoolArray:
        """Return a mask of the rows that are empty in every one of `roles`."""
        is_empty = np.ones(len(self.line_numbers), bool)
        for role in roles:
            is_empty &= (
                self.categorical[role].mask_equal("") if role in self.categorical else np.isnan(self.numbers[role])
            )
            if not is_empty.any():
                break
        return is_empty


ChunkReader = Callable[[], ColumnBatch]
"""Reads one chunk of consecutive rows, on any machine that has the file."""


class ChunkingUnsupportedError(Exception):
    """The table cannot be processed in chunks, and must be loaded at once."""


class Table(Protocol):
    """A table whose column names are known, and whose columns are read on demand."""

    format: str
    record_noun: Message
    column_names: list[str]
    encoding: str | None
    """The encoding that the text was decoded with, if it is neither Unicode nor given by --encoding."""

    @property
    def header_location(self) -> str: ...

    def read_columns(self, header: Header) -> ColumnBatch:
        """Read the columns that `header` maps."""

    def split_into_chunks(self, header: Header) -> tuple[list[ChunkReader], int]:
        """Return a reader per chunk of the columns in `header`, and the total row count."""
