"""Compute axis-aligned boxes for COCO records that are rotated or have only a segmentation or keypoints."""

from dataclasses import replace

import numpy as np

from gtkit.core import segmentation
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.coco.columns import RecordColumns
from gtkit.formats.coco.decoder import RECORD_REMEDY
from gtkit.formats.coco.extra_fields import SectionReader
from gtkit.formats.validation import MISSING_BOX_TEXTS
from gtkit.i18n.message import _, format_count
from gtkit.io.filesystem import read_head
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, indices_to_mask
lazy from gtkit.core.keypoints import NO_SKELETON
lazy from gtkit.formats.coco.skeletons import fill_boxes_from_keypoints

_HEAD_BYTES = 1 << 16


def apply_rotations(annotations: AnnotationSet, degrees: FloatArray, section: SectionReader) -> AnnotationSet:
    """Replace each box of `annotations` that CVAT rotated by `degrees` about its centre with its bounding box.

    The rotated corners are stored in `section`, which returns them as the row's segmentation.
    """
    if not degrees.any():
        return annotations
    rows = np.flatnonzero((degrees % 180 != 0) & np.isfinite(annotations.xywh).all(axis=1))
    if not len(rows):
        return annotations
    corners = [segmentation.rotate_box(annotations.xywh[row], degrees[row]) for row in rows]
    section.rotated_corners.update(zip((annotations.record[rows] - 1).tolist(), corners, strict=True))
    boxes, points = annotations.xywh.copy(), np.reshape(corners, (-1, 4, 2))
    boxes[rows] = np.hstack([points.min(axis=1), np.ptp(points, axis=1)])
    message = _(
        "A rotation is set on {boxes}. The upright box around each is used; pycocotools would differ, as it overlooks "
        "rotation.",
        format_count(len(rows), "box"),
    )
    remedy = _("Give --geometry polygon to measure the rotated boxes themselves.")
    return replace(annotations, boxes=boxes).add_finding(FindingCode.ROTATED_BOX, "warning", message, remedy, rows)


def fill_missing_boxes(annotations: AnnotationSet, columns: RecordColumns, section: SectionReader) -> AnnotationSet:
    """Give each row of `annotations` that has no box in `columns` that of its segmentation, or else of its keypoints.

    `section` reads the segmentations.
    """
    lacks_box = columns["lacks_box"]
    if annotations.keypoints is not None:
        uses_keypoints = lacks_box & (annotations.keypoints.skeleton != NO_SKELETON)
        content = section.source.content
        head = content[:_HEAD_BYTES] if content else read_head(section.source.files[0], _HEAD_BYTES)
        if b'"segmentation"' in head:  # pycocotools tests the first record
            values = annotations.fields.get(SEGMENTATION_FIELD) or [None] * len(annotations)
            uses_keypoints &= ~np.array(list(map(bool, values)))
        annotations, lacks_box = fill_boxes_from_keypoints(annotations, uses_keypoints), lacks_box & ~uses_keypoints
    if not lacks_box.any():
        return annotations
    return _fill_boxes_from_segmentations(annotations, np.flatnonzero(lacks_box), section, columns["has_keypoints"])


def _fill_boxes_from_segmentations(
    annotations: AnnotationSet, rows: IntArray, section: SectionReader, has_keypoints: BoolArray
) -> AnnotationSet:
    """Give `rows` of `annotations` the bounding box of their segmentation and, as pycocotools does, its mask area.

    The segmentations are cached in `section`. A row with no valid one is dropped with an error finding, whose message
    depends on `has_keypoints`.
    """
    section.cached_fields[SEGMENTATION_FIELD] = segmentation.CachedSegmentations(section(SEGMENTATION_FIELD) or [])
    fields = annotations.fields if len(rows) == len(annotations) else annotations.fields.take(rows)
    parsed = segmentation.parse_segmentations(fields.get(SEGMENTATION_FIELD) or [None] * len(rows))
    boxes: FloatArray = annotations.xywh.copy()
    area = np.full(len(annotations), np.nan) if annotations.area is None else annotations.area.copy()
    boxes[rows], area[rows] = parsed.boxes, np.where(np.isnan(area[rows]), parsed.mask_area, area[rows])
    invalid_indices = np.flatnonzero(np.isnan(parsed.boxes[:, 0]))
    errors = []
    for index in invalid_indices.tolist():
        code, message, remedy = (
            FindingCode.BAD_RECORD,
            _("The record has no 'bbox' and no 'segmentation'."),
            RECORD_REMEDY,
        )
        if index in parsed.errors:
            code, message, remedy = FindingCode.BAD_OUTLINE, parsed.errors[index], segmentation.SEGMENTATION_REMEDY
        elif has_keypoints[rows[index]]:
            message, remedy = MISSING_BOX_TEXTS
        errors.append(
            Finding(code, "error", message, annotations.source.name, annotations.locate_row(rows[index]), remedy)
        )
    annotations = replace(annotations, boxes=boxes, area=area, findings=(*annotations.findings, *errors))
    return annotations.take(~indices_to_mask(rows[invalid_indices], len(annotations)))
