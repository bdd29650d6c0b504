"""Resolve the pixel convention and corner order of boxes, and report degenerate boxes."""

from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import Protocol
from gtkit.i18n.message import _, format_count
from gtkit.utils.arrays import IntArray


def apply_pixel_convention(annotations: AnnotationSet, protocol: Protocol) -> AnnotationSet:
    """Return `annotations` with a pixel convention of "auto" resolved.

    Corner coordinates in plain text and tables follow `protocol`: they are inclusive under VOC.
    """
    if annotations.is_normalized:
        return replace(annotations, pixel_convention="continuous")
    if annotations.pixel_convention != "auto":
        return annotations
    has_corners = annotations.box_format in ("xyxy", "yxyx")
    return replace(annotations, pixel_convention="inclusive" if protocol == "voc" and has_corners else "continuous")


def sort_box_corners(labels: AnnotationSet, option: str) -> AnnotationSet:
    """Return `labels` with inverted boxes corrected: one dragged from the wrong corner still marks its object.

    `option` is the box format option to suggest if many boxes are inverted.
    """
    if labels.boxes is None or not len(rows := _find_inverted_rows(labels, option)):
        return labels
    boxes = labels.boxes.copy()
    start, end = boxes[rows, :2], boxes[rows, 2:]
    if labels.box_format in ("xyxy", "yxyx"):
        boxes[rows] = np.hstack([np.minimum(start, end), np.maximum(start, end)])
    else:
        boxes[rows] = np.hstack([start + np.minimum(end, 0) * (labels.box_format == "xywh"), np.abs(end)])
    message = _(
        "The corners of {boxes} are the wrong way round. They are read in order.", format_count(len(rows), "box")
    )
    return replace(labels, boxes=boxes).add_finding(
        FindingCode.INVERTED_BOX, "warning", message, _("Correct those labels."), rows
    )


def _find_inverted_rows(annotations: AnnotationSet, option: str) -> IntArray:
    """Return the rows with a negative width or height. If there are many, raise an error that suggests `option`."""
    rows = np.flatnonzero(np.minimum(annotations.xywh[:, 2], annotations.xywh[:, 3]) < 0)
    # A guessed box format is rejected on less evidence than one that the file format defines.
    tolerated_count = min(4, len(annotations) // 2 or 1) if annotations.source.traits.has_guessed_box_format else 4
    if annotations.boxes is not None and annotations.count_source_rows(rows) > max(
        tolerated_count, 0.3 * annotations.count_source_rows()
    ):
        message = _(
            "Read as {layout}, {count:,} of {boxes} have a negative width or height, such as {example}.",
            annotations.box_format,
            annotations.count_source_rows(rows),
            format_count(annotations.count_source_rows(), "box"),
            format_value(annotations.boxes[rows[0]].tolist()),
        )
        remedy = _("Check the order of the four numbers.")
        if not annotations.source.traits.has_fixed_box_format:
            remedy += _(
                " If they are x, y, width, height, give {option} xywh; if x and y are the centre, cxcywh.", option
            )
        raise InputError(
            FindingCode.WRONG_LAYOUT, message, remedy, annotations.source.path, annotations.locate_row(rows[0])
        )
    return rows


def report_degenerate_boxes(truth: AnnotationSet, predictions: AnnotationSet) -> tuple[AnnotationSet, AnnotationSet]:
    """Return `truth` and `predictions` with findings for empty or inverted boxes, and for doubtful units and areas."""
    if len(rows := np.flatnonzero(np.minimum(predictions.xywh[:, 2], predictions.xywh[:, 3]) <= 0)):
        inverted_rows = _find_inverted_rows(predictions, "--pred-boxes")
        for code, template, affected_rows in (
            (
                FindingCode.INVERTED_BOX,
                _("Predictions with a negative width or height match nothing: {boxes}."),
                inverted_rows,
            ),
            (
                FindingCode.EMPTY_BOX,
                _("Predictions with no width or height match nothing: {boxes}."),
                np.setdiff1d(rows, inverted_rows),
            ),
        ):
            if len(affected_rows):
                message = template.format(format_count(predictions.count_source_rows(affected_rows), "box"))
                predictions = predictions.add_finding(
                    code, "warning", message, _("Check the model's export."), affected_rows
                )
    if (
        truth.pixel_convention == "inclusive"
        and predictions.pixel_convention == "continuous"
        and predictions.boxes is not None
    ):
        message = _("The truth counts pixels from 1 and these boxes from 0, so xmin 1 there is x 0 here.")
        remedy = _("If both use the same coordinates for the same point, give --pixels continuous.")
        predictions = predictions.add_finding(FindingCode.MIXED_PIXELS, "info", message, remedy)
    if truth.is_normalized or predictions.is_normalized:
        message = _("Boxes are fractions of images whose size is unknown, so figures by object size are undefined.")
        truth = truth.add_finding(
            FindingCode.UNKNOWN_SIZE, "info", message, _("Give --images DIR or --image-size WxH.")
        )
    return _report_degenerate_labels(truth), predictions


def _report_degenerate_labels(truth: AnnotationSet) -> AnnotationSet:
    boxes, is_inclusive = truth.xywh, truth.pixel_convention == "inclusive"
    if len(rows := np.flatnonzero((boxes[:, 2] <= is_inclusive) | (boxes[:, 3] <= is_inclusive))):
        template = (
            _("Labels with no width or height are one pixel across: {boxes}.")
            if is_inclusive
            else _("Labels with no width or height can never be found: {boxes}.")
        )
        message = template.format(format_count(len(rows), "box"))
        truth = truth.add_finding(FindingCode.EMPTY_BOX, "warning", message, _("Correct or remove those labels."), rows)
    if is_inclusive and len(rows := np.flatnonzero((boxes[:, 0] == -1) | (boxes[:, 1] == -1))):
        message = _(
            "The boxes are read as counting pixels from 1, but a corner is at 0 in {boxes}.",
            format_count(len(rows), "box"),
        )
        remedy = _("If the labelling tool counts from 0, give --pixels continuous.")
        truth = truth.add_finding(FindingCode.PIXEL_CONVENTION, "info", message, remedy, rows)
    if truth.area is not None:
        box_area = boxes[:, 2] * boxes[:, 3]
        is_implausible = (truth.area > 2 * box_area + 100) | ((truth.area <= 1) & (box_area > 1000)) | (truth.area < 0)
        if len(rows := np.flatnonzero(is_implausible)):
            message = _(
                "The stored area cannot belong to the box in {annotations}. The COCO figures by size use the stored "
                "area.",
                format_count(len(rows), "annotation"),
            )
            truth = truth.add_finding(
                FindingCode.ABSURD_AREA, "warning", message, _("Correct or remove the 'area' fields."), rows
            )
    return truth
