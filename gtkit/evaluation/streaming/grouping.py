"""Group the rows of a batch by their categorical values.

A categorical column describes either the image or the answer: the class, the verdict and the numeric anomalies.
Loading and alignment resolve the two independently, so one row for each image and one for each answer determine how
every row is read.
"""

import heapq
import zlib
from collections.abc import Iterator, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass

import numpy as np

from gtkit.formats.tabular.columns import CategoricalColumn, ColumnBatch
from gtkit.utils.arrays import IntArray, scatter_with_fill

_ANSWER_ROLES = {"class", "class_id", "name", "verdict", "score", "crowd", "difficult", "anomaly", "score range"}

type GroupKey = tuple[str, ...]


@dataclass(frozen=True)
class RowGroups:
    """The groups of rows that are equal in all of `columns`."""

    columns: Sequence[CategoricalColumn]
    first_rows: IntArray
    """The index of the first row of each group."""
    codes: IntArray
    """The group of each row."""

    def iterate_keys(self) -> Iterator[GroupKey]:
        """Yield the key of each group. Unlike codes, keys are comparable across chunks."""
        values = (map(column.values.__getitem__, column.codes[self.first_rows].tolist()) for column in self.columns)
        return zip(*values, strict=True)

    def map_rows(self, value_by_key: dict[GroupKey, int]) -> IntArray:
        """Return the value of each row's key in `value_by_key`, or -1 if it is missing."""
        return np.array([value_by_key.get(key, -1) for key in self.iterate_keys()], np.intp).take(self.codes)

    def index_values(self, values: IntArray) -> dict[GroupKey, int]:
        """Return the maximum of the per-row `values` for each key. Keys whose values are all -1 are omitted."""
        maxima = np.full(len(self.first_rows), -1)
        np.maximum.at(maxima, self.codes, values)
        return {key: value for key, value in zip(self.iterate_keys(), maxima.tolist(), strict=True) if value >= 0}


def group_rows(*columns: CategoricalColumn) -> RowGroups:
    """Group the rows of `columns`."""
    row_count, key_count, key = len(columns[0].codes), 1, np.zeros(len(columns[0].codes), np.intp)
    for column in (column for column in columns if len(column.values) > 1):
        key, key_count = key * len(column.values) + column.codes, key_count * len(column.values)
        if key_count > row_count:
            used_keys, key = np.unique(key, return_inverse=True)
            key_count = len(used_keys)
    first_rows = scatter_with_fill(np.arange(row_count)[::-1], key[::-1], key_count, -1)
    if (is_used := first_rows >= 0).all():
        return RowGroups(columns, first_rows, key)
    return RowGroups(columns, first_rows[is_used], (np.cumsum(is_used) - 1).take(key))


def list_image_columns(batch: ColumnBatch) -> list[CategoricalColumn]:
    return [column for role, column in batch.categorical.items() if role not in _ANSWER_ROLES]


def list_answer_columns(batch: ColumnBatch) -> list[CategoricalColumn]:
    return [column for role, column in batch.categorical.items() if role in _ANSWER_ROLES]


def assign_strata(images: RowGroups, count: int, excluded_images: AbstractSet[GroupKey]) -> IntArray:
    """Return each row's stratum: its own for each of `count` of the `images`, and shared for the others.

    The others have the stratum `count`, or `count + 1` if they are in `excluded_images`. The selection is by lowest
    hash, so an image that is selected in the whole table is selected in every chunk that has it.
    """
    ranks = [(key in excluded_images, zlib.crc32(ascii(key).encode()), key) for key in images.iterate_keys()]
    strata = np.array([count + is_excluded for is_excluded, _hash, _key in ranks], np.intp)
    selected = heapq.nsmallest(count, range(len(ranks)), key=ranks.__getitem__)
    strata[selected] = np.arange(len(selected))
    return strata.take(images.codes)
