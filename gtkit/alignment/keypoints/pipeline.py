"""Prepare sets that share their image and class catalogs for comparison by OKS."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gtkit.alignment.keypoints.checks import check_keypoint_fit, check_own_boxes
from gtkit.alignment.keypoints.skeletons import join_skeletons
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.keypoints import INVALID_SKELETON, NO_SKELETON, Keypoints
from gtkit.core.limits import MAX_COORDINATE
from gtkit.geometry.keypoints import AREA_PER_BOX_AREA, compute_scale_areas, get_keypoints
from gtkit.geometry.registry import prepare_geometry
from gtkit.i18n.message import _, format_count
from gtkit.options.matching import MatchingOptions
from gtkit.utils.arrays import BoolArray


def align_scored_keypoints(
    truth: AnnotationSet, predictions: AnnotationSet, options: MatchingOptions
) -> tuple[AnnotationSet, AnnotationSet]:
    """Return `truth` and `predictions` prepared under `options`. Objects without labelled keypoints are ignored."""
    truth, predictions = map(_validate_keypoints, (truth, predictions))
    truth = _ignore_unlabelled_objects(replace(truth, keypoints=replace(get_keypoints(truth), is_truth=True)))
    truth, predictions = _prepare_sets([_report_areas(truth), _drop_plain_predictions(truth, predictions)], options)
    return truth, predictions


def align_symmetric_keypoints(sets: Sequence[AnnotationSet], options: MatchingOptions) -> list[AnnotationSet]:
    """Return the label `sets` prepared under `options`, without the objects that have no labelled keypoint."""
    return _prepare_sets(
        [_report_areas(_drop_unlabelled_objects(_validate_keypoints(entry))) for entry in sets], options
    )


def _prepare_sets(sets: Sequence[AnnotationSet], options: MatchingOptions) -> list[AnnotationSet]:
    for index, annotations in enumerate(sets):
        check_own_boxes(annotations, options, is_first=not index)
    first, *others = (prepare_geometry(entry, options.geometry) for entry in join_skeletons(sets, options))
    return [
        first,
        *(other if other.source is first.source else check_keypoint_fit(first, other, options) for other in others),
    ]


def _validate_keypoints(annotations: AnnotationSet) -> AnnotationSet:
    """Return `annotations` with a keypoints column, or raise `InputError` if OKS is undefined for it."""
    keypoints, path = annotations.keypoints or Keypoints.make_empty(len(annotations)), annotations.source.path
    if annotations.keypoints is None and len(annotations):
        remedy = _(
            "Give COCO keypoints, YOLO pose lines or CVAT skeletons, or leave out --geometry. In Python, give "
            "gtkit.load the same geometry."
        )
        raise InputError(FindingCode.BAD_KEYPOINTS, _("The set has no keypoints."), remedy, path)
    if len(rows := np.flatnonzero(keypoints.skeleton == INVALID_SKELETON)):
        message = _("The keypoints are not triples of numbers below {limit:,.0f} in absolute value.", MAX_COORDINATE)
        remedy = _("Write x, y and a visibility or a confidence for each keypoint of one skeleton.")
        raise InputError(FindingCode.BAD_KEYPOINTS, message, remedy, path, annotations.locate_row(rows[0]))
    if annotations.is_normalized:
        message = _("The keypoints are fractions of images of unknown size, and OKS depends on their aspect ratio.")
        raise InputError(FindingCode.SIZE_NEEDED, message, _("Give --images DIR or --image-size WxH."), path)
    return replace(annotations, keypoints=keypoints)


def _ignore_unlabelled_objects(truth: AnnotationSet) -> AnnotationSet:
    keypoints = get_keypoints(truth)
    is_unlabelled = keypoints.is_excluded | ~keypoints.is_labelled.any(axis=1)
    if len(truth) and is_unlabelled.all():
        remedy = _("Set the visibility of each labelled keypoint to 1 or 2, and 'num_keypoints' to their number.")
        raise InputError(FindingCode.BAD_KEYPOINTS, _("No object has a labelled keypoint."), remedy, truth.source.path)
    if len(rows := np.flatnonzero(is_unlabelled & ~truth.ignored)):
        message = _(
            "No keypoint is labelled, or 'num_keypoints' is 0, in {objects}. As in COCO, they are neither found nor "
            "missed.",
            format_count(len(rows), "object"),
        )
        truth = truth.add_finding(FindingCode.NO_KEYPOINTS, "info", message, rows=rows)
    return replace(truth, ignored=truth.ignored | is_unlabelled)


def _drop_plain_predictions(truth: AnnotationSet, predictions: AnnotationSet) -> AnnotationSet:
    """Drop the `predictions` without keypoints. In a class that has keypoints in `truth`, raise `InputError`."""
    is_plain = (get_keypoints(predictions).skeleton == NO_SKELETON) & (predictions.label != NO_CLASS)
    if len(rows := np.flatnonzero(is_plain & np.isin(predictions.label, truth.label[~truth.ignored]))):
        message, remedy = _("The prediction has no keypoints."), _("Correct or remove this record.")
        raise InputError(
            FindingCode.BAD_KEYPOINTS, message, remedy, predictions.source.path, predictions.locate_row(rows[0])
        )
    return _drop_rows(predictions, is_plain)


def _drop_unlabelled_objects(labels: AnnotationSet) -> AnnotationSet:
    keypoints = get_keypoints(labels)
    labels = replace(labels, keypoints=replace(keypoints, points=keypoints.points * keypoints.is_labelled[..., None]))
    return _drop_rows(labels, ~get_keypoints(labels).is_present.any(axis=1))


def _drop_rows(annotations: AnnotationSet, is_dropped: BoolArray) -> AnnotationSet:
    if not len(rows := np.flatnonzero(is_dropped)):
        return annotations
    message = _("Left out: {annotations} without keypoints.", format_count(len(rows), "annotation"))
    return annotations.add_finding(FindingCode.NO_KEYPOINTS, "warning", message, rows=rows).take(~is_dropped)


def _report_areas(labels: AnnotationSet) -> AnnotationSet:
    """Add findings to `labels` for the areas that are estimated, and for those too small to scale OKS."""
    is_estimated = ~labels.ignored & (True if labels.area is None else np.isnan(labels.area))
    if estimated_count := np.count_nonzero(is_estimated):
        message = _(
            "No area is stored for {objects}, so OKS uses {ratio} of the area of the box, as Ultralytics does. An "
            "object without a box has the one around its keypoints.",
            format_count(estimated_count, "object"),
            AREA_PER_BOX_AREA,
        )
        labels = labels.add_finding(FindingCode.ESTIMATED_AREA, "info", message)
    if len(rows := np.flatnonzero(~labels.ignored & (compute_scale_areas(labels) <= 1))):
        message = _(
            "The area of {objects} is at most one pixel, so only keypoints at the same position match.",
            format_count(len(rows), "object"),
        )
        remedy = _("Give each a box, and correct or remove its 'area'.")
        labels = labels.add_finding(FindingCode.ABSURD_AREA, "warning", message, remedy, rows)
    return labels
