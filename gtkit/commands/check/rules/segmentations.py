"""Rules for segmentations: malformed, geometrically invalid, or inconsistent with their box."""

import re
from collections.abc import Iterator

import numpy as np
lazy import shapely

from gtkit.commands.check.problems import Problem, build_row_problems
from gtkit.commands.check.rules.boxes import clip_boxes, get_image_extents
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Severity
from gtkit.core.finding_codes import FindingCode
from gtkit.core.segmentation import SEGMENTATION_REMEDY, Segmentations
from gtkit.geometry.boxes import compute_intersection_areas
from gtkit.i18n.message import _, make_message_table
from gtkit.utils.arrays import IntArray, indices_to_mask
lazy from gtkit.geometry.polygons import build_polygons

# An edge mismatches if its offset exceeds both a proportion of the segmentation's side and a minimum distance.
_MAX_PROTRUSION, _MAX_PADDING = 0.1, 0.25
_PIXEL_TOLERANCE, _NORMALIZED_TOLERANCE = 2, 0.005
_VALIDITY_REASONS = make_message_table(
    "Self-intersection", "Ring Self-intersection", "Too few points in geometry component"
)


def find_malformed_segmentations(annotations: AnnotationSet, segmentations: Segmentations) -> Iterator[Problem]:
    """Yield the `segmentations` of `annotations` that cannot be parsed, and masks whose size is not the image's."""
    rows = np.array(sorted(segmentations.errors), np.intp)
    details = (segmentations.errors[row] for row in rows.tolist())
    yield from build_row_problems(
        annotations,
        rows,
        FindingCode.BAD_OUTLINE,
        "error",
        _("The outline cannot be read in {records}."),
        SEGMENTATION_REMEDY,
        details,
    )
    masks, extents = segmentations.masks, np.rint(get_image_extents(annotations)[segmentations.masks.rows])
    is_wrong_size = ((masks.sizes[:, ::-1] != extents) & (extents < np.inf)).any(axis=1)
    details = (
        _(
            "The mask is {width} by {height} pixels, and the image {image_width:g} by {image_height:g}.",
            mask_size[1],
            mask_size[0],
            image_size[0],
            image_size[1],
        )
        for mask_size, image_size in zip(
            masks.sizes[is_wrong_size].tolist(), extents[is_wrong_size].tolist(), strict=True
        )
    )
    message = _("The mask has another size than its image in {records}.")
    remedy = _("A mask's 'size' is the height, then the width.")
    yield from build_row_problems(
        annotations, masks.rows[is_wrong_size], FindingCode.MASK_SIZE, "error", message, remedy, details
    )


def find_invalid_segmentations(labels: AnnotationSet, segmentations: Segmentations) -> Iterator[Problem]:
    """Yield the `segmentations` of `labels` that are empty or self-intersecting."""
    rings = segmentations.rings
    is_nonempty = indices_to_mask(rings.rows, len(labels)) | (segmentations.mask_area > 0)
    rows = np.flatnonzero(~np.isnan(segmentations.boxes[:, 0]) & ~is_nonempty)
    message = _("The outline is an empty mask, or has fewer than three points, in {records}.")
    remedy = _("Redraw or remove it.")
    yield from build_row_problems(labels, rows, FindingCode.EMPTY_OUTLINE, "warning", message, remedy, [""] * len(rows))
    if not len(rings.rows):
        return
    polygons = build_polygons(rings)
    invalid_rings = np.flatnonzero(~shapely.is_valid(polygons))
    rows, first_indices = np.unique(rings.rows[invalid_rings], return_index=True)
    reasons = shapely.is_valid_reason(polygons[invalid_rings[first_indices]])
    details = map(_format_validity_reason, reasons)
    message = _("A polygon crosses or touches itself in {records}.")
    remedy = _("Redraw it. Until then, --geometry polygon repairs it.")
    yield from build_row_problems(labels, rows, FindingCode.INVALID_POLYGON, "warning", message, remedy, details)


def _format_validity_reason(reason: str) -> str:
    """Format a Shapely validity `reason`, such as `Self-intersection[5 5]`, as a sentence."""
    if not (match := re.fullmatch(r"(.*)\[(\S+) (\S+)\]", reason)):
        return reason
    return _(
        "{fault} at x {x:g}, y {y:g}.", _VALIDITY_REASONS.get(match[1], match[1]), float(match[2]), float(match[3])
    )


def find_box_segmentation_mismatches(labels: AnnotationSet, segmentations: Segmentations) -> Iterator[Problem]:
    """Yield the rows of `labels` whose box differs from the bounding box of their entry in `segmentations`.

    Tools may clip the box, the segmentation or neither, so both are clipped to the image first.
    """
    extents = get_image_extents(labels)
    stored_boxes, derived_boxes = clip_boxes(labels.xywh, extents), clip_boxes(segmentations.boxes, extents)
    offset = derived_boxes[:, :2] - stored_boxes[:, :2]
    margin = np.hstack(
        [offset, stored_boxes[:, 2:] - derived_boxes[:, 2:] - offset]
    )  # negative where the segmentation protrudes
    tolerance = np.where(margin < 0, _MAX_PROTRUSION, _MAX_PADDING) * np.tile(derived_boxes[:, 2:], 2)
    min_tolerance = np.where(extents[:, :1] == 1, _NORMALIZED_TOLERANCE, _PIXEL_TOLERANCE)
    tolerance = np.maximum(tolerance, min_tolerance)
    is_mismatch = (np.abs(margin) > tolerance).any(axis=1)
    rows = np.flatnonzero(is_mismatch & (segmentations.boxes[:, 2:] > 0).all(axis=1))
    stored_boxes, derived_boxes = stored_boxes[rows], derived_boxes[rows]
    # A box may be larger than the visible region, but must cover at least half of it.
    is_mostly_uncovered = 2 * compute_intersection_areas(stored_boxes, derived_boxes) < derived_boxes[:, 2:].prod(
        axis=1
    )

    def describe_rows(rows: IntArray) -> Iterator[str]:
        for left, top, width, height in segmentations.boxes[rows].tolist():
            yield _(
                "The outline is at left {left:g}, top {top:g}, and is {width:g} by {height:g}.",
                left,
                top,
                width,
                height,
            )

    message = _("The box disagrees with its polygon or mask in {records}.")
    remedy = _("Compute the boxes again from the outlines.")
    severity: Severity = "error" if is_mostly_uncovered.any() else "warning"
    yield from build_row_problems(
        labels, rows, FindingCode.BOX_OUTLINE_MISMATCH, severity, message, remedy, describe_rows(rows)
    )
