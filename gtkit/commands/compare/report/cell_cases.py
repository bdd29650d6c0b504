"""The cases behind the confusion matrix of one set in a comparison."""

from dataclasses import replace

import numpy as np

from gtkit.commands.evaluate.report.case_entries import (
    CaptionContext,
    CaseEntries,
    build_legend,
    collect_counted_entries,
    collect_true_negatives,
    get_scores,
)
from gtkit.commands.evaluate.report.tables import list_matrix_labels
from gtkit.evaluation.base import BaseEvaluation
from gtkit.reporting.gallery.cases import Case, CaseSource, convert_box_to_ring
from gtkit.reporting.gallery.selection import sample_groups
from gtkit.reporting.model import CellEntries, CellSample, Matrix
from gtkit.utils.arrays import IntArray, argsort_by_keys, take_with_fill

MAX_RETAINED_CASES = 2_000


class RetainedCases:
    """The first entries of each matrix cell, with copies of their boxes so that `evaluation` can be released."""

    def __init__(self, evaluation: BaseEvaluation) -> None:
        truth, predictions, entries = evaluation.truth, evaluation.predictions, collect_counted_entries(evaluation)
        # Errors by descending score, and true positives by ascending IoU.
        sort_keys = np.where(evaluation.table.entries.tp, entries.overlap, -get_scores(evaluation, entries))
        entries = entries.take(argsort_by_keys(np.nan_to_num(sort_keys).astype(np.float32)))
        entries = CaseEntries.concatenate([entries, collect_true_negatives(evaluation)])
        self._entries = entries = entries.take(sample_groups(entries.cell_keys, MAX_RETAINED_CASES))
        self._scores, self._context = get_scores(evaluation, entries), CaptionContext.from_evaluation(evaluation)
        self._boxes = take_with_fill(truth.xywh, entries.truth), take_with_fill(predictions.xywh, entries.prediction)
        self._is_normalized, self._has_background = truth.is_normalized, evaluation.has_background
        self._class_names = list_matrix_labels(evaluation)[: len(truth.classes)]
        self.image_names = [truth.images.identifiers[image] for image in entries.image.tolist()]

    def link_matrix(self, matrix: Matrix, source: CaseSource, image_indices: IntArray, limit: int) -> Matrix:
        """Return `matrix` with up to `limit` cases in its cells.

        `image_indices` locates each of `image_names` among the images of `source`.
        """
        entries = replace(self._entries, image=image_indices)
        class_row_count = len(matrix.rows) - self._has_background
        row_by_name = {name: row for row, name in enumerate(matrix.rows[:class_row_count])}
        # The classes without a row of their own share the last row of classes.
        rows = [*(row_by_name.get(name, class_row_count - 1) for name in self._class_names), len(matrix.rows) - 1]

        def build_cases(indices: IntArray) -> list[Case]:
            cases = self._context.describe_entries(entries.take(indices), self._scores[indices])
            return [
                replace(case, overlays=list(enumerate(convert_box_to_ring(boxes[index]) for boxes in self._boxes)))
                for case, index in zip(cases, indices.tolist(), strict=True)
            ]

        annotations = replace(source.annotations, is_normalized=self._is_normalized)
        cases = CaseSource(
            build_legend(self._context.unit), annotations, source.image_store, source.options, build_cases
        )
        sample = CellSample(
            np.arange(len(entries))[:limit], entries.true_label[:limit], entries.predicted_label[:limit]
        )
        return replace(
            matrix, members=CellEntries(cases, lambda: sample, lambda true, predicted: (rows[true], rows[predicted]))
        )
