"""Counts from the match table: in total, by class, by image and by cell of the confusion matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gtkit.matching.match_table import MatchTable
from gtkit.metrics.intervals import (
    FAILURE_KEYS,
    GroupedCases,
    GroupIntervals,
    Interval,
    compute_group_intervals,
    compute_independent_interval,
    compute_intervals,
)
from gtkit.metrics.rates import Counts, build_proportions
from gtkit.utils.arrays import BoolArray, IntArray, sort_unique

CountTable = dict[str, IntArray]
type ConfusionCells = tuple[IntArray, IntArray, IntArray]


@dataclass(frozen=True)
class Confusion:
    table: MatchTable

    @cached_property
    def cells(self) -> ConfusionCells:
        """The row, column and count of each non-empty cell. Background is the last row and column."""
        entries = self.table.entries
        size = entries.background + 1
        cell, count = np.unique(
            entries.true_label.astype(np.int64) * size + entries.predicted_label, return_counts=True
        )
        if negatives := self.totals["tn"]:
            cell, count = np.append(cell, size * size - 1), np.append(count, negatives)
        return cell // size, cell % size, count

    def build_matrix(self, class_indices: IntArray) -> IntArray:
        """Return the confusion matrix, with true classes as rows.

        `class_indices` maps each class, and then background, to its row and column, so that classes can be merged.
        """
        true_labels, predicted_labels, count = self.cells
        cells = class_indices[true_labels], class_indices[predicted_labels], count
        return build_dense_matrix(cells, int(class_indices.max()) + 1)

    @cached_property
    def totals(self) -> dict[str, int | None]:
        entries = self.table.entries
        return {
            "tp": int(entries.tp.sum()),
            "fp": int(entries.fp.sum()),
            "fn": int(entries.fn.sum()),
            "tn": None if self.table.is_one_to_one else int(self.table.negatives.sum()),
            "ignored": int(np.count_nonzero(self._ignored)),
            "wrong_class": int((entries.fp & entries.fn).sum()),
        }

    @cached_property
    def by_class(self) -> CountTable:
        entries = self.table.entries
        return self._count_outcomes(entries.true_label, entries.predicted_label, entries.background)

    @cached_property
    def by_image(self) -> CountTable:
        image, image_count = self.table.predictions.image, len(self.table.truth.images)
        counts = self._count_outcomes(self.table.entries.image, self.table.entries.image, image_count)
        if not self.table.is_one_to_one:
            counts["tn"] = self.table.image_negatives
        return counts | {"ignored": np.bincount(image[self._ignored], minlength=image_count)}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        entries = self.table.entries
        wrong_class = np.bincount(entries.image[entries.fp & entries.fn], minlength=len(self.table.truth.images))
        counts = {key: self.by_image.get(key) for key in ("tp", "fp", "fn", "tn")}
        return compute_intervals(Counts.from_table(counts | {"wrong_class": wrong_class}))

    @cached_property
    def class_intervals(self) -> dict[str, GroupIntervals]:
        entries = self.table.entries
        outcomes = {
            "tp": (entries.true_label, entries.tp),
            "fp": (entries.predicted_label, entries.fp),
            "fn": (entries.true_label, entries.fn),
        }
        grouped = {key: GroupedCases(label[mask], entries.image[mask]) for key, (label, mask) in outcomes.items()}
        return compute_group_intervals(grouped, entries.background)

    def _count_outcomes(self, by_truth: IntArray, by_prediction: IntArray, count: int) -> CountTable:
        entries = self.table.entries
        members = {"tp": by_truth[entries.tp], "fp": by_prediction[entries.fp], "fn": by_truth[entries.fn]}
        return {key: np.bincount(rows, minlength=count) for key, rows in members.items()}

    @cached_property
    def _ignored(self) -> BoolArray:
        return self.table.ignored & self.table.accepted if self.table.is_one_to_one else self.table.ignored


class SingleLabelConfusion(Confusion):
    """The counts of a table with one case per image. Its intervals need only the totals, which is much faster."""

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        counts = Counts.from_table({key: count for key, count in self.totals.items() if key != "ignored"})
        return {
            key: compute_independent_interval(numerator.value, denominator.value - numerator.value)
            for key, (numerator, denominator) in build_proportions(counts).items()
        }

    @cached_property
    def class_intervals(self) -> dict[str, GroupIntervals]:
        tp = self.by_class["tp"]
        return {
            rate: GroupIntervals(
                compute_independent_interval(tp, self.by_class[key]),
                compute_independent_interval(tp.sum() - tp, self.by_class[key].sum() - self.by_class[key]),
            )
            for rate, key in FAILURE_KEYS.items()
        }


def build_dense_matrix(cells: ConfusionCells, size: int) -> IntArray:
    """Return the `size` by `size` matrix of `cells`. The counts of repeated cells are summed."""
    rows, columns, counts = cells
    matrix = np.zeros((size, size), np.int64)
    np.add.at(matrix, (rows, columns), counts)
    return matrix


def count_presence(table: MatchTable) -> CountTable:
    """Count, per class, the images of `table` by whether the class is present and whether it is predicted.

    Unlike detection counts, these include true negatives.
    """
    truth, predictions, class_count = table.truth, table.predictions, len(table.truth.classes)
    truth_cells = truth.image.astype(np.int64) * class_count + truth.label
    predicted_cells = sort_unique(
        predictions.image[table.accepted].astype(np.int64) * class_count + predictions.label[table.accepted]
    )
    present = sort_unique(truth_cells[~truth.ignored])
    ignored_cells = np.setdiff1d(sort_unique(truth_cells[truth.ignored]), present, assume_unique=True)
    cells = {
        "tp": np.intersect1d(present, predicted_cells, assume_unique=True),
        "fp": np.setdiff1d(predicted_cells, sort_unique(truth_cells), assume_unique=True),
        "fn": np.setdiff1d(present, predicted_cells, assume_unique=True),
        "ignored": ignored_cells,
    }
    counts = {key: np.bincount(cell % class_count, minlength=class_count) for key, cell in cells.items()}
    return {**counts, "tn": len(truth.images) - np.sum(list(counts.values()), axis=0)}
