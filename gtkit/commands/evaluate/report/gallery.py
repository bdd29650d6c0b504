"""The cases of `evaluate` and `windows`: the errors, and the entries of each confusion matrix cell."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from gtkit.commands.evaluate.report.case_entries import (
    CaptionContext,
    CaseEntries,
    build_legend,
    collect_counted_entries,
    collect_true_negatives,
    get_scores,
)
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.i18n.message import _, join_messages
from gtkit.reporting.gallery.builder import GalleryBuilder, GallerySpec
from gtkit.reporting.gallery.cases import Case, CaseSource, open_gallery_store
from gtkit.reporting.gallery.selection import Candidates, sample_groups
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import CellEntries, CellSample
from gtkit.utils.arrays import IntArray, argsort_by_keys, scatter_with_fill, take_with_fill

MAX_CELL_ENTRIES = 10_000


class _EvaluationCases:
    """The cases of `evaluation`: the rows of its mistakes, then its true positives, then its true negatives."""

    def __init__(self, evaluation: BaseEvaluation) -> None:
        self._evaluation, truth, options = evaluation, evaluation.truth, evaluation.options
        legend, image_store = build_legend(evaluation.unit), open_gallery_store(truth, options)
        self.source = CaseSource(legend, truth, image_store, options, self._build_cases, evaluation)

    def list_candidates(self) -> Candidates:
        """Return the errors. One case shows both the false positive and the false negative of a localization error."""
        indices = self._counted_mistake_indices
        entries = self._mistakes.take(indices)
        pair_keys = entries.truth.astype(np.int64) * (len(self._evaluation.predictions) + 1) + entries.prediction
        indices = indices[np.sort(np.unique(pair_keys, return_index=True)[1])]
        entries, background = self._mistakes.take(indices), len(self._evaluation.truth.classes)
        label = np.minimum(entries.true_label, entries.predicted_label)
        return Candidates(indices, entries.predicted_label == background, label, entries.image)

    def sample_cells(self) -> CellSample:
        """Return the first entries of each cell of the confusion matrix."""
        indices = np.append(self._counted_mistake_indices, np.arange(len(self._mistakes), len(self._entries)))
        indices = indices[sample_groups(self._entries.cell_keys[indices], MAX_CELL_ENTRIES)]
        return CellSample(indices, self._entries.true_label[indices], self._entries.predicted_label[indices])

    @cached_property
    def _mistakes(self) -> CaseEntries:
        """One entry per row of the mistakes. Both rows of a misclassification have its true and predicted label."""
        evaluation, mistakes = self._evaluation, self._evaluation.mistakes
        entries, prediction_count = evaluation.table.entries, len(evaluation.predictions)
        rows = np.flatnonzero(entries.fp & entries.fn)
        # A detector's miss is identified by its object, and any other error by its prediction.
        is_keyed_by_truth = ~mistakes.is_fp & evaluation.table.is_one_to_one
        entry_by_truth = scatter_with_fill(rows, entries.truth[rows], len(evaluation.truth), -1)
        entry_by_prediction = scatter_with_fill(rows, entries.prediction[rows], prediction_count, -1)
        entry = np.where(
            is_keyed_by_truth,
            take_with_fill(entry_by_truth, mistakes.truth, -1),
            take_with_fill(entry_by_prediction, mistakes.prediction, -1),
        )
        true_label: IntArray = take_with_fill(entries.true_label, entry, entries.background)
        predicted_label: IntArray = take_with_fill(entries.predicted_label, entry, entries.background)
        return CaseEntries(
            mistakes.image,
            mistakes.truth,
            mistakes.prediction,
            mistakes.overlap,
            np.where(mistakes.is_fp, true_label, mistakes.label),
            np.where(mistakes.is_fp, mistakes.label, predicted_label),
            mistakes.reason,
        )

    @cached_property
    def _counted_mistake_indices(self) -> IntArray:
        """The mistakes without the false negative of each misclassification, which the matrix counts once."""
        is_miss = self._mistakes.predicted_label == len(self._evaluation.truth.classes)
        return np.flatnonzero(self._evaluation.mistakes.is_fp | is_miss)

    @cached_property
    def _entries(self) -> CaseEntries:
        entries = collect_counted_entries(self._evaluation)
        rows = np.flatnonzero(self._evaluation.table.entries.tp)
        true_positives = entries.take(rows[argsort_by_keys(entries.overlap[rows])])
        return CaseEntries.concatenate([self._mistakes, true_positives, collect_true_negatives(self._evaluation)])

    def _build_cases(self, indices: IntArray) -> list[Case]:
        evaluation, has_only_mistakes = self._evaluation, indices.max(initial=0) < len(self._mistakes)
        entries = (self._mistakes if has_only_mistakes else self._entries).take(indices)
        cases = CaptionContext.from_evaluation(evaluation).describe_entries(entries, get_scores(evaluation, entries))
        return [
            replace(case, objects=[(0, evaluation.truth, truth), (1, evaluation.predictions, prediction)])
            for case, truth, prediction in zip(cases, entries.truth.tolist(), entries.prediction.tolist(), strict=True)
        ]


def build_mistake_gallery(evaluation: BaseEvaluation) -> GalleryBuilder:
    """Return a builder for the gallery of the worst errors of `evaluation`."""
    cases = _EvaluationCases(evaluation)
    note = _("The most confident false alarms and the least noticed misses, spread over the classes and the images.")
    spec = GallerySpec(
        _("Gallery"),
        _("The worst mistakes"),
        note,
        cases.source,
        lambda: len(evaluation.mistakes.image),
        cases.list_candidates,
    )
    table_linkers = dict.fromkeys(("mistakes", "label_errors"), cases.source.link_table)
    if isinstance(evaluation, ClassificationEvaluation):
        table_linkers["unreached"] = _build_object_cases(
            cases.source, _("Unreached", context="an object"), lambda: evaluation.unreached
        ).link_table
    return GalleryBuilder([spec], table_linkers)


def build_cell_entries(evaluation: BaseEvaluation, locate_cell: Callable[[int, int], tuple[int, int]]) -> CellEntries:
    """Return the matrix entries of `evaluation`. `locate_cell` maps a true and a predicted label to their cell."""
    cases = _EvaluationCases(evaluation)
    return CellEntries(cases.source, cases.sample_cells, locate_cell)


def _build_object_cases(source: CaseSource, kind: str, get_rows: Callable[[], IntArray]) -> CaseSource:
    """Return cases of `kind` for the rows `get_rows()` of the annotations of `source`."""
    truth = source.annotations

    def build_case(row: int) -> Case:
        name = truth.classes.display_names[truth.label[row]]
        heading = join_messages(": ", [kind, truncate_text(name)])
        return Case(int(truth.image[row]), kind, name, heading, "", [(0, truth, row)])

    return replace(source, build_cases=lambda indices: list(map(build_case, get_rows()[indices].tolist())), key=kind)
