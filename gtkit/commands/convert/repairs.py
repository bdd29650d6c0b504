"""Repair the problems that the rules of `check` find and that have one right repair."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
lazy import shapely

from gtkit.commands.check.problems import Problem
from gtkit.commands.check.rules.boxes import (
    check_box_conventions,
    clip_boxes,
    find_exact_duplicates,
    find_out_of_bounds_boxes,
    get_image_extents,
)
from gtkit.commands.check.rules.segmentations import find_invalid_segmentations
from gtkit.commands.convert.editing import (
    Change,
    Edited,
    clear_areas,
    list_row_changes,
    read_columns,
    replace_segmentations,
)
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import MAX_COORDINATE
from gtkit.formats.writing.fields import ID_FIELD
from gtkit.formats.writing.shapes import group_rings, read_segmentations
from gtkit.geometry.registry import prepare_geometry
from gtkit.i18n.message import _
from gtkit.utils.arrays import FloatArray, IntArray, indices_to_mask

_INCIDENTAL_FIELDS = (ID_FIELD, "z_order")  # these differ even between copies of one object


def repair_set(labels: AnnotationSet) -> Edited:
    """Return `labels` repaired. Duplicates come last, since another repair may make two objects equal."""
    changes: list[Change] = []
    for repair in () if labels.boxes is None else (_repair_polygons, _clip_to_images, _remove_duplicates):
        labels, new_changes = repair(labels)
        changes += new_changes
    return labels, changes


def _select_problem(problems: Iterable[Problem], code: FindingCode) -> tuple[IntArray, list[str]]:
    """Return the rows and the details of the problem with `code` among `problems`."""
    for problem in problems:
        if problem.finding.code == code and problem.rows is not None:
            return problem.rows, list(problem.details)
    return np.empty(0, np.intp), []


def _repair_polygons(labels: AnnotationSet) -> Edited:
    problems = list(find_invalid_segmentations(labels, read_segmentations(labels)))
    empty_rows, _details = _select_problem(problems, FindingCode.EMPTY_OUTLINE)
    rows, details = _select_problem(problems, FindingCode.INVALID_POLYGON)
    changes = [
        *list_row_changes("empty-outline", labels, empty_rows),
        *list_row_changes("polygon", labels, rows, details),
    ]
    values = dict(zip(rows.tolist(), map(_to_segmentation, _build_valid_polygons(labels, rows)), strict=True))
    return replace_segmentations(labels, dict.fromkeys(empty_rows.tolist()) | values), changes


def _build_valid_polygons(labels: AnnotationSet, rows: IntArray) -> Iterable[Any]:
    """Return the regions that `--geometry polygon` measures for the `rows` of `labels`."""
    shapes = prepare_geometry(labels.take(rows), "polygon").shapes if len(rows) else None
    return () if shapes is None else shapes["shape"]


def _to_segmentation(region: Any) -> list[list[float]] | None:
    return [ring.ravel().tolist() for ring in _iter_rings(region)] or None


def _iter_rings(region: Any) -> Iterator[FloatArray]:
    """Yield simple rings that cover `region`. A segmentation has no holes, so a polygon is cut through each."""
    pending = list(shapely.get_parts(region))
    while pending:
        if not isinstance(part := pending.pop(), shapely.Polygon) or part.is_empty:
            continue
        left, top, right, bottom = part.bounds
        cuts = [(hole.bounds[0] + hole.bounds[2]) / 2 for hole in part.interiors if shapely.Polygon(hole).area > 1e-12]
        if not cuts:
            yield np.array(part.exterior.coords)[:-1]
            continue
        for half in (shapely.box(left, top, cuts[0], bottom), shapely.box(cuts[0], top, right, bottom)):
            pending += list(shapely.get_parts(part.intersection(half)))


def _clip_to_images(labels: AnnotationSet) -> Edited:
    for finding in (problem.finding for problem in check_box_conventions(labels)):
        if finding.code == FindingCode.WRONG_LAYOUT:  # clipping would destroy the evidence, and the boxes
            raise InputError(finding.code, finding.message, finding.remedy, labels.source.path)
    rows, details = _select_problem(find_out_of_bounds_boxes(labels, True), FindingCode.CROSSES_EDGE)
    if not len(rows):
        return labels, []
    boxes, extents = labels.xywh.copy(), get_image_extents(labels)
    boxes[rows] = clip_boxes(boxes[rows], extents[rows])
    polygon_rows = rows[np.isin(rows, list(group_rings(read_segmentations(labels))))]
    frames = shapely.box(0, 0, *np.minimum(extents[polygon_rows], MAX_COORDINATE).T) if len(polygon_rows) else ()
    regions = zip(polygon_rows.tolist(), _build_valid_polygons(labels, polygon_rows), frames, strict=True)
    values = {row: _to_segmentation(region & frame) for row, region, frame in regions if not frame.covers(region)}
    segmentations = labels.fields.get(SEGMENTATION_FIELD) or [None] * len(labels)
    clipped = clear_areas(replace(labels, boxes=boxes), rows[[not segmentations[row] for row in rows.tolist()]])
    return replace_segmentations(clipped, values), list_row_changes("clipped", labels, rows, details)


def _remove_duplicates(labels: AnnotationSet) -> Edited:
    """Remove the copies that also have the same flags, score and fields. Of any other, it is unknown which is right."""
    candidate_rows, original_rows = find_exact_duplicates(labels, read_segmentations(labels))
    columns: list[Any] = [values for name, values in read_columns(labels).items() if name not in _INCIDENTAL_FIELDS]
    columns += [column for column in (labels.crowd, labels.ignored, labels.score, labels.verdict) if column is not None]
    first_rows: dict[tuple[int, str], int] = {}
    originals = {}
    for candidate, original in sorted(zip(candidate_rows.tolist(), original_rows.tolist(), strict=True)):
        for row in (original, candidate):
            if (first_row := first_rows.setdefault((original, repr([values[row] for values in columns])), row)) != row:
                originals[row] = first_row
    rows, record_noun = np.array(list(originals), np.intp), labels.source.record_noun
    details = (_("It repeats {word} {record}.", record_noun, labels.record[row]) for row in originals.values())
    return labels.take(~indices_to_mask(rows, len(labels))), list_row_changes("duplicate", labels, rows, details)
