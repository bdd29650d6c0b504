"""The cases of `agree`: one per row of the disputes table."""

from collections.abc import Callable

import numpy as np

from gtkit.commands.agree.analysis import AgreementAnalysis
from gtkit.i18n.message import _, join_messages
from gtkit.reporting.gallery.builder import GalleryBuilder, GallerySpec
from gtkit.reporting.gallery.cases import Case, CaseSource, open_gallery_store
from gtkit.reporting.gallery.selection import Candidates
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Table, keep_message
from gtkit.utils.arrays import IntArray, argsort_by_keys


def build_dispute_gallery(analysis: AgreementAnalysis, get_disputes_table: Callable[[], Table]) -> GalleryBuilder:
    """Return the gallery for `analysis`. `get_disputes_table` is called only when cases are built."""
    pooled, object_indices = analysis.pooled, analysis.disputes.object_indices

    def list_candidates() -> Candidates:
        table = get_disputes_table()
        assert table.priority is not None
        order = argsort_by_keys(table.priority < 0, table.priority)  # decided disputes go last
        kind, label, image = (table.get_column(key).values[order] for key in ("dispute", "proposed", "image"))
        return Candidates(order, kind, label, image)

    def build_cases(case_indices: IntArray) -> list[Case]:
        objects = object_indices[case_indices]
        rows_by_object: dict[int, list[int]] = {index: [] for index in objects.tolist()}
        for row in np.flatnonzero(np.isin(pooled.object_index, objects)).tolist():
            rows_by_object[int(pooled.object_index[row])].append(row)
        disputes = get_disputes_table().take(case_indices).to_records(keep_message)
        return [
            build_case(int(analysis.votes.image[index]), rows_by_object[index], dispute)
            for index, dispute in zip(objects.tolist(), disputes, strict=True)
        ]

    def build_case(image: int, rows: list[int], dispute: dict[str, str]) -> Case:
        labels = np.full(len(analysis.names), -1)
        labels[pooled.annotator[rows]] = pooled.boxes.label[rows]
        votes = (
            _(
                "{name}: {answer}",
                truncate_text(analysis.names[annotator], 24),
                truncate_text(analysis.disputes.answers[labels[annotator]], 24),
            )
            for annotator in np.flatnonzero(pooled.image_coverage[:, image]).tolist()
        )
        objects = [(int(pooled.annotator[row]), pooled.boxes, row) for row in rows]
        objects.sort(key=lambda item: item[0])
        heading = _("{dispute}. Proposed: {answer}", dispute["dispute"], truncate_text(dispute["proposed"]))
        class_name = analysis.disputes.answers[np.bincount(pooled.boxes.label[rows]).argmax()]
        return Case(image, dispute["dispute"], class_name, heading, join_messages(" · ", votes), objects)

    options = analysis.options
    cases = CaseSource(analysis.names, pooled.boxes, open_gallery_store(pooled.boxes, options), options, build_cases)
    note = _(
        "The closest votes first, spread over the kinds of dispute, the classes and the images. Decisions go on the "
        "workbook's Disputes sheet."
    )
    spec = GallerySpec(
        _("Gallery"), _("Disputes, in pictures"), note, cases, lambda: len(object_indices), list_candidates
    )
    return GalleryBuilder([spec], {"disputes": cases.link_table})
