"""The cases of `compare`. A changed or never-found object is drawn alone, as its predictions are not retained."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.report.tables import has_normalized_boxes, sort_by_area
from gtkit.commands.compare.report.terms import get_terms
from gtkit.i18n.message import _, join_messages
from gtkit.reporting.gallery.builder import GalleryBuilder, GallerySpec
from gtkit.reporting.gallery.cases import Case, CaseSource, open_gallery_store
from gtkit.reporting.gallery.selection import Candidates
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Matrix
from gtkit.utils.arrays import IntArray, argsort_by_keys, factorize_values

_MAX_MATRIX_CASES = 10_000  # in all sets together


class ComparisonGallery(GalleryBuilder):
    """The galleries of the changed and the never-found objects of `analysis`, indexed like their tables."""

    def __init__(self, analysis: ComparisonAnalysis) -> None:
        self._analysis, self._terms, options = analysis, get_terms(analysis), analysis.options
        self._truth = truth = replace(
            analysis.truth,
            boxes=None if analysis.truth.boxes is None else analysis.boxes,
            box_format="xywh",
            pixel_convention="continuous",
            is_normalized=has_normalized_boxes(analysis),
        )
        image_store, legend = open_gallery_store(truth, options), [_("Truth")]
        self._changes = CaseSource(legend, truth, image_store, options, self._build_changed_cases)
        never_found = CaseSource(legend, truth, image_store, options, self._build_never_found_cases)
        specs = [
            GallerySpec(
                _("Changes gallery"),
                _("Changes from the baseline, in pictures"),
                self._terms.change_gallery_note,
                self._changes,
                lambda: len(self._changed_rows),
                self._list_changed_candidates,
            ),
            GallerySpec(
                *self._terms.never_found_gallery,
                never_found,
                lambda: len(analysis.never_found),
                self._list_never_found_candidates,
            ),
        ]
        super().__init__(specs, {"changes": self._changes.link_table, "never_found": never_found.link_table})

    def link_matrices(self, matrices: Mapping[str, Matrix]) -> dict[str, Matrix]:
        """Return `matrices`, which are keyed by set name, with their cells linked to their cases."""
        set_summaries = {name: self._analysis.set_summaries[name] for name in matrices}
        source, images = self._changes, self._truth.images
        index_by_name = {name: index for index, name in enumerate(images.identifiers)}
        case_images = (name for summary in set_summaries.values() for name in summary.cases.image_names)
        if added_names := [name for name in dict.fromkeys(case_images) if name not in index_by_name]:
            index_by_name |= {name: index for index, name in enumerate(added_names, len(images))}
            truth = replace(self._truth, images=images.append_images(added_names))
            source = replace(source, annotations=truth, image_store=open_gallery_store(truth, source.options))
        return {
            name: summary.cases.link_matrix(
                matrices[name],
                source,
                np.array([index_by_name[image_name] for image_name in summary.cases.image_names], np.intp),
                _MAX_MATRIX_CASES // len(set_summaries),
            )
            for name, summary in set_summaries.items()
        }

    @cached_property
    def _changed_rows_by_set(self) -> list[IntArray]:
        return [np.append(entry.newly_missed, entry.newly_found) for entry in self._analysis.entries.values()]

    @cached_property
    def _changed_rows(self) -> IntArray:
        return np.concatenate(self._changed_rows_by_set)

    @cached_property
    def _is_newly_found(self) -> IntArray:
        """For each of `_changed_rows`, 1 if the baseline misses the object and otherwise 0."""
        counts = [
            len(rows) for entry in self._analysis.entries.values() for rows in (entry.newly_missed, entry.newly_found)
        ]
        return np.repeat(np.arange(len(counts)) % 2, counts)

    @cached_property
    def _never_found_rows(self) -> IntArray:
        return sort_by_area(self._analysis, self._analysis.never_found)

    def _list_changed_candidates(self) -> Candidates:
        _rows, indices, set_counts = np.unique(self._changed_rows, return_index=True, return_counts=True)
        indices = indices[argsort_by_keys(-set_counts)]
        return self._build_candidates(indices, self._is_newly_found[indices], self._changed_rows[indices])

    def _list_never_found_candidates(self) -> Candidates:
        rows = self._never_found_rows
        return self._build_candidates(np.arange(len(rows)), np.zeros(len(rows), np.intp), rows)

    def _build_candidates(self, case_indices: IntArray, kind: IntArray, rows: IntArray) -> Candidates:
        label = factorize_values(self._analysis.class_names[rows].tolist())[1]
        return Candidates(case_indices, kind, label, self._truth.image[rows])

    def _build_changed_cases(self, indices: IntArray) -> list[Case]:
        rows, names = self._changed_rows[indices], list(map(truncate_text, self._analysis.entries))
        differs = np.array([np.isin(rows, set_rows) for set_rows in self._changed_rows_by_set]).T
        return [
            self._build_case(
                row,
                self._terms.change_labels[kind],
                _("By {sets}", ", ".join(names[index] for index in np.flatnonzero(mask))),
            )
            for row, kind, mask in zip(rows.tolist(), self._is_newly_found[indices].tolist(), differs, strict=True)
        ]

    def _build_never_found_cases(self, indices: IntArray) -> list[Case]:
        kind = self._terms.never_found_heading
        return [self._build_case(row, kind, "") for row in self._never_found_rows[indices].tolist()]

    def _build_case(self, row: int, kind: str, detail: str) -> Case:
        class_name = self._analysis.class_names[row]
        heading = join_messages(": ", [kind, truncate_text(class_name)])
        return Case(int(self._truth.image[row]), kind, class_name, heading, detail, [(0, self._truth, row)])
