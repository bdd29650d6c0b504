"""Reject values that would otherwise produce a plausible but wrong metric."""

from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import MAX_COORDINATE, MAX_IMAGE_SIDE
from gtkit.formats.context import LoadContext
from gtkit.i18n.message import _, make_noun

MISSING_BOX_TEXTS = (
    _("The record has keypoints and no box."),
    _("Give --geometry keypoints to score the keypoints, or add a box to each record."),
)


def validate_values(annotations: AnnotationSet, context: LoadContext) -> AnnotationSet:
    """Check the boxes, scores and image sizes of `annotations`.

    If `context.lenient`, drop invalid rows and record a finding for each. Otherwise raise `InputError`.
    """
    for noun, column, limit in ((make_noun("box"), "boxes", MAX_COORDINATE), (make_noun("score"), "score", np.inf)):
        values = getattr(annotations, column)
        if values is None or not len(values) or (values.min() > -limit and values.max() < limit):
            continue
        is_valid = (np.abs(values) < limit).reshape(len(values), -1).all(axis=1)
        for row in np.flatnonzero(~is_valid).tolist():
            message = _(
                "The {name} is {value}: a number is missing, NaN, infinite or out of range.",
                noun,
                format_value(values[row].tolist()),
            )
            remedy = _("Correct or remove this record.")
            context.report_error(
                InputError(FindingCode.BAD_NUMBER, message, remedy, context.path, annotations.locate_row(row))
            )
        annotations = annotations.take(is_valid)
    annotations = _validate_image_sizes(annotations, context)
    if annotations.keypoints is not None and not context.reads_keypoints:
        for row in np.flatnonzero(annotations.keypoints.lacks_box)[:1].tolist():
            raise InputError(FindingCode.BAD_RECORD, *MISSING_BOX_TEXTS, context.path, annotations.locate_row(row))
        annotations = replace(annotations, keypoints=None)
    return (
        replace(annotations, findings=(*context.findings, *annotations.findings)) if context.findings else annotations
    )


def _validate_image_sizes(annotations: AnnotationSet, context: LoadContext) -> AnnotationSet:
    images = annotations.images
    if images.sizes is None or ((images.sizes >= 0) & (images.sizes <= MAX_IMAGE_SIDE)).all():
        return annotations
    for row in np.flatnonzero((images.sizes > MAX_IMAGE_SIDE).any(axis=1)).tolist():
        width, height = images.sizes[row].tolist()
        message = _(
            "The image is {width:g}x{height:g}; the limit for a side is {limit:,}.", width, height, MAX_IMAGE_SIDE
        )
        context.report_error(
            InputError(
                FindingCode.TOO_LARGE,
                message,
                _("Correct its size."),
                context.path,
                _("image {name}", images.display_names[row]),
            )
        )
    is_valid = ((images.sizes > 0) & (images.sizes <= MAX_IMAGE_SIDE)).all(axis=1, keepdims=True)
    return replace(annotations, images=replace(images, sizes=np.where(is_valid, images.sizes, 0)))
