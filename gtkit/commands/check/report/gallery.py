"""The cases of `check`: the problems that concern an annotation of the checked set, indexed like the problems table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gtkit.commands.check.analysis import DatasetCheck
from gtkit.commands.check.problems import Problem
from gtkit.commands.check.report.display_names import get_display_name
from gtkit.core.annotation_set import NO_CLASS
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.segmentation import parse_segmentations
from gtkit.i18n.message import _, join_messages
from gtkit.reporting.gallery.builder import GalleryBuilder, GallerySpec
from gtkit.reporting.gallery.cases import Case, CaseSource, open_gallery_store
from gtkit.reporting.gallery.image_store import ImageStore
from gtkit.reporting.gallery.selection import Candidates
from gtkit.reporting.gallery.views import MAX_RINGS
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Table
from gtkit.utils.arrays import IntArray


def build_problem_gallery(analysis: DatasetCheck, image_store: ImageStore | None) -> GalleryBuilder:
    """Return the gallery for `analysis`, with images from `image_store`."""
    problems, sizes = analysis.problems, [len(problem) for problem in analysis.problems]
    problem_indices, starts = np.repeat(np.arange(len(problems)), sizes), np.cumsum([0, *sizes])
    images = {
        index: indices
        for index, problem in enumerate(problems)
        if problem.finding.severity != "info" and (indices := analysis.find_images(problem)) is not None
    }
    is_drawable = np.array([index in images for index in range(len(problems))], bool)

    def list_candidates() -> Candidates:
        case_indices, drawable = np.flatnonzero(is_drawable[problem_indices]), [problems[index] for index in images]
        labels = [problem.annotations.label[problem.rows] for problem in drawable if problem.annotations is not None]
        return Candidates(
            case_indices, problem_indices[case_indices], np.concatenate(labels), np.concatenate([*images.values()])
        )

    def build_cases(case_indices: IntArray) -> list[Case]:
        cases: dict[int, Case] = {}
        for index in np.unique(problem_indices[case_indices]).tolist():
            selected = case_indices[problem_indices[case_indices] == index]
            built_cases = _build_cases(problems[index], selected - starts[index], images[index])
            cases |= zip(selected.tolist(), built_cases, strict=True)
        return [cases[index] for index in case_indices.tolist()]

    def link_table(table: Table) -> Table:
        case_indices = np.where(is_drawable[problem_indices], np.arange(len(table)), -1)
        return source.link_table(replace(table, source_rows=case_indices)) if is_drawable.any() else table

    subject, options = analysis.subject, analysis.options
    image_store = image_store or open_gallery_store(subject, options)
    source = CaseSource(
        [_("Box"), _("Outline")] if analysis.has_boxes else [_("Label")], subject, image_store, options, build_cases
    )
    note = _("The gravest first, spread over the kinds of problem, the classes and the images.")
    spec = GallerySpec(
        _("Gallery"), _("Problems, in pictures"), note, source, lambda: int(is_drawable.sum()), list_candidates
    )
    return GalleryBuilder([spec], {"problems": link_table})


def _build_cases(problem: Problem, occurrences: IntArray, images: IntArray) -> Iterator[Case]:
    assert problem.annotations is not None
    assert problem.rows is not None
    boxes, kind = problem.annotations.take(problem.rows[occurrences]), get_display_name(problem)
    rings = parse_segmentations(boxes.fields.get(SEGMENTATION_FIELD) or []).rings
    points = np.split(rings.points, rings.starts[1:])
    for row, occurrence in enumerate(occurrences.tolist()):
        class_name = "" if boxes.label[row] == NO_CLASS else boxes.classes.display_names[boxes.label[row]]
        location = _("{word} {record}.", boxes.source.record_noun.capitalize(), boxes.record[row])
        outlines = [points[ring] for ring in np.flatnonzero(rings.rows == row)[:MAX_RINGS].tolist()]
        yield Case(
            int(images[occurrence]),
            kind,
            class_name,
            join_messages(": ", [kind, truncate_text(class_name)]) if class_name else kind,
            join_messages(" ", [location, problem.details[occurrence]]),
            [(0, boxes, row)],
            [(1, np.vstack([outline, outline[:1]])) for outline in outlines if len(outline)],
        )
