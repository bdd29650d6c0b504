"""Infer whether a set of predictions holds a classifier's windows or a detector's detections."""

from gtkit.alignment.labels import parse_labels
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference
from gtkit.geometry.scan_grid import has_fixed_window_size, infer_scan_kind
from gtkit.i18n.message import _
from gtkit.options.compare import CompareOptions, SetKind
from gtkit.utils.normalization import parse_bool

_MAX_SMALL_SET_ROWS = 4  # in a larger set, one negative row is too little evidence to infer the kind


def infer_set_kind(
    truth: AnnotationSet, predictions: AnnotationSet, options: CompareOptions
) -> tuple[SetKind, AnnotationSet]:
    """Return the kind of `predictions`, and `predictions` with any inference. Raise `InputError` if both kinds fit."""
    if (
        truth.boxes is None
        or predictions.verdict is not None
        or predictions.boxes is None
        or _has_negative_labels(truth, predictions, options)
    ):
        return "windows", predictions
    if predictions.score is None:
        return "detections", predictions
    if not (scan_kind := infer_scan_kind(predictions)):
        if has_fixed_window_size(predictions, truth):
            message = _("Most boxes have the same size, unlike the objects, so these may be windows or detections.")
            remedy = _("Give --kind windows or --kind detections.")
            raise InputError(FindingCode.MIXED_UNITS, message, remedy, predictions.source.path)
        return "detections", predictions
    if scan_kind == "partial" and options.nms is None:  # with --nms, the report has the counts of both kinds
        message = _("The boxes are part of a sliding-window scan, so these may be windows or detections.")
        remedy = _("Give --kind windows or --kind detections, or --nms 0.3 to evaluate them as both.")
        raise InputError(FindingCode.MIXED_UNITS, message, remedy, predictions.source.path)
    evidence = _("The boxes lie on a sliding-window grid, so they are evaluated as windows.")
    return "windows", predictions.add_inference(Inference("kind", "windows", evidence, "--kind"))


def _has_negative_labels(truth: AnnotationSet, predictions: AnnotationSet, options: CompareOptions) -> bool:
    """Only a classifier outputs negative labels. A label that is a class of `truth` is never negative."""
    # Unscored, or in a column such as `label`, 0 and 1 against one class mean negative and positive.
    is_binary = {parse_bool(name) for name in predictions.classes.names or ()} == {True, False}
    is_label = predictions.score is None or "label" in predictions.source.columns.get("class", "").casefold()
    is_classifier = is_binary and is_label and (len(options.classes) or len(truth.used_classes)) == 1
    is_positive_by_label = (
        {}
        if predictions.classes.is_explicit
        else parse_labels(truth, predictions, options, is_classifier=is_classifier)
    )
    negative_labels = [
        label
        for label, is_positive in is_positive_by_label.items()
        if not is_positive and (label or predictions.score is None)
    ]
    negative_count = sum(predictions.class_counts[label] for label in negative_labels)
    if negative_count == 1 and len(predictions) > _MAX_SMALL_SET_ROWS:
        message = _(
            "Only one row has a negative label ({label}), so these may be windows or detections.",
            format_value(negative_labels[0]),
        )
        raise InputError(
            FindingCode.MIXED_UNITS, message, _("Give --kind windows or --kind detections."), predictions.source.path
        )
    return negative_count > 0
