"""Class-by-class matrices for two sides of which neither is the ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gtkit.i18n.message import _
from gtkit.reporting.model import Matrix, Sheet, Text
from gtkit.utils.arrays import FloatArray, IntArray, argsort_by_keys

_MAX_SUMMARY_CLASSES, _MAX_OVERVIEW_CLASSES, _MAX_CLASSES = 5, 12, 100


@dataclass(frozen=True)
class MatrixAxis:
    title: str
    labels: IntArray
    """The class index of each entry, or -1 for none."""
    absent_name: str
    """The header for -1."""


@dataclass(frozen=True)
class ClassMatrixBuilder:
    """Builds the views of a matrix whose entries have a class on `rows`, one on `columns`, and one of `weights`."""

    title: str
    legend: str
    class_names: Sequence[str]
    rows: MatrixAxis
    columns: MatrixAxis
    weights: IntArray | None = None
    has_exclusive_classes: bool = True
    """If False, no entry has two classes, so only the pooled matrix is informative."""

    def build_summary_matrix(self) -> Matrix:
        """Return the matrix of each class if there are few, and otherwise that of all classes pooled."""
        if self._fits_summary and self.has_exclusive_classes:
            return self._build_matrix("summary", np.sort(self._ranking))
        row, column = self.rows.labels, self.columns.labels
        outcome = np.where(column < 0, 2, row != column)
        counts = self._count_cells((row < 0).astype(np.intp), outcome, (2, 3))
        counts[1, 0] = np.nan
        rows = [_("Any class"), self.rows.absent_name]
        columns = [_("The same class"), _("Another class"), self.columns.absent_name]
        if not self.has_exclusive_classes:
            counts, columns = np.array([counts[0, ::2], counts[1, 1:]]), [_("That class"), columns[2]]
            rows[0] = _("A class")
        matrix = self._create_matrix("summary", rows, columns, counts)
        return replace(matrix, correct_cells=[(0, 0), (1, len(columns) - 1)][: len(matrix.rows)])

    def build_sheets(self, sheet_title: str) -> list[Sheet]:
        """Return the sheets for what the Summary's matrix omits: the worst classes, with `sheet_title`, and all."""
        if self._fits_summary or not self.has_exclusive_classes:
            return []
        overview = self._build_sheet(_("Confusion"), sheet_title, "counts", _MAX_OVERVIEW_CLASSES)
        if len(self._ranking) <= _MAX_OVERVIEW_CLASSES:
            return [overview]
        title = _("Every class against every other")
        return [overview, self._build_sheet(_("Full matrix"), title, "all_counts", _MAX_CLASSES)]

    @property
    def _fits_summary(self) -> bool:
        return len(self._ranking) <= _MAX_SUMMARY_CLASSES

    @cached_property
    def _ranking(self) -> IntArray:
        """The classes in use, by descending count off the diagonal."""
        labels = np.concatenate([self.rows.labels, self.columns.labels]) + 1
        differences = (self.rows.labels != self.columns.labels) * (1 if self.weights is None else self.weights)
        indices = np.flatnonzero(np.bincount(labels)[1:])
        return indices[argsort_by_keys(-np.bincount(labels, np.tile(differences, 2))[1:][indices])]

    def _build_sheet(self, name: str, title: str, key: str, max_classes: int) -> Sheet:
        class_indices = self._ranking[:max_classes]
        note = self.legend + _(" The classes with the most in orange come first.")
        if len(class_indices) < len(self._ranking):
            note += _(" These are {shown} of {total:,} classes.", len(class_indices), len(self._ranking))
            row, column = self.rows.labels, self.columns.labels
            is_hidden = np.isin([row, column], self._ranking[max_classes:]).all(axis=0) & (row != column)
            if hidden_count := int(np.sum(is_hidden * (1 if self.weights is None else self.weights))):
                note += _(" The blue cell of the other classes includes {count:,} taken for one another.", hidden_count)
        return Sheet(name, title, [Text(note, "note"), self._build_matrix(key, class_indices)], is_single_page=True)

    def _build_matrix(self, key: str, class_indices: IntArray) -> Matrix:
        """Return the matrix `key` of `class_indices`, in that order. The other classes share one row and column."""
        names = [self.class_names[index] for index in class_indices]
        names += [_("(all other classes)")] * (len(class_indices) < len(self._ranking))
        cell_indices = np.full(len(self.class_names) + 1, len(class_indices))
        cell_indices[class_indices], cell_indices[-1] = np.arange(len(class_indices)), len(names)
        shape = len(names) + 1, len(names) + 1
        counts = self._count_cells(cell_indices[self.rows.labels], cell_indices[self.columns.labels], shape)
        return self._create_matrix(key, [*names, self.rows.absent_name], [*names, self.columns.absent_name], counts)

    def _count_cells(self, row: IntArray, column: IntArray, shape: tuple[int, int]) -> FloatArray:
        counts = np.bincount(row * shape[1] + column, self.weights, shape[0] * shape[1]).reshape(shape).astype(float)
        counts[-1, -1] = counts[-1, -1] or np.nan  # what neither side has is not counted
        return counts

    def _create_matrix(self, key: str, rows: list[str], columns: list[str], counts: FloatArray) -> Matrix:
        """Return the matrix `key`, without its last row and column if every entry has a class on both sides."""
        if len(self.rows.labels) and min(self.rows.labels.min(), self.columns.labels.min()) >= 0:
            rows, columns, counts = rows[:-1], columns[:-1], counts[:-1, :-1]
        return Matrix(
            key, self.title, rows, columns, counts, row_title=self.rows.title, column_title=self.columns.title
        )
