"""Align a truth and its predictions to the same images, classes and pixel convention."""

from dataclasses import dataclass, fields

from gtkit.alignment.boxes import report_degenerate_boxes
from gtkit.alignment.checks.box_format import check_box_format, report_poor_fit
from gtkit.alignment.checks.id_mapping import check_image_ids
from gtkit.alignment.checks.unmapped_columns import (
    check_answer_column,
    check_class_column,
    check_verdict_column,
    resolve_score_column,
)
from gtkit.alignment.classes import align_classes
from gtkit.alignment.coverage import select_images
from gtkit.alignment.labels import has_separate_negatives, resolve_predicted_labels, resolve_truth_labels
from gtkit.alignment.multi_label import is_multi_label
from gtkit.alignment.preprocessing import preprocess_sets
from gtkit.alignment.special_classes import resolve_special_classes
from gtkit.alignment.verdicts import infer_labels_decide
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import Protocol
from gtkit.formats.tabular.column_mapping import is_prediction_column
from gtkit.geometry.registry import prepare_geometry
from gtkit.i18n.message import _
from gtkit.options.matching import MatchingOptions
from gtkit.options.scoring import WindowMatchingOptions
lazy from gtkit.alignment.image_labels import ClassScores, align_image_labels
lazy from gtkit.alignment.keypoints.pipeline import align_scored_keypoints

type OptionalClassScores = ClassScores | None


@dataclass(frozen=True)
class AlignedSets:
    truth: AnnotationSet
    predictions: AnnotationSet
    """NO_CLASS marks a row that says "background", or names a class that was not chosen."""
    protocol: Protocol
    is_multi_label: bool
    """Each window or image has a row for each class, so a row answers for its own class alone."""
    truth_image_count: int
    """The images of the truth, including those that are not scored."""
    label_count: int
    """The distinct labels of the predictions, with every no as one, before `--class` left any out."""
    labels_decide: bool
    """A classifier's labels, and not the default threshold, say which of its scored windows it accepts."""
    negative_name: str | None = None
    """The name of the negative class of a truth without boxes, if it has one."""
    class_scores: OptionalClassScores = None


def align_sets(
    truth: AnnotationSet, predictions: AnnotationSet, options: MatchingOptions, *, is_classifier: bool
) -> AlignedSets:
    """Align `truth` and `predictions` under `options`, or raise `InputError` if they do not fit each other.

    If `is_classifier`, the predictions are classified windows or images instead of detections.
    """
    if truth.boxes is None and is_classifier:
        if not isinstance(options, WindowMatchingOptions):  # `check` has no scoring options
            options = WindowMatchingOptions(
                **{field.name: getattr(options, field.name) for field in fields(MatchingOptions)}
            )
        return _align_without_boxes(truth, predictions, options)
    predictions = predictions if is_classifier else resolve_score_column(predictions, options)
    _check_input_roles(truth, predictions, options, is_classifier)
    protocol = options.protocol or truth.source.traits.default_protocol
    truth, predictions = preprocess_sets([truth], [predictions], options, protocol)
    truth, predictions = resolve_special_classes(truth, predictions)
    check_class_column(truth, predictions, options)
    check_image_ids(truth, predictions, options)
    may_mark_negatives = is_classifier and not has_separate_negatives(truth, predictions)
    truth = resolve_truth_labels(truth, options, predictions.classes.names or (), is_classifier=may_mark_negatives)
    predictions = resolve_predicted_labels(truth, predictions, options, is_classifier=is_classifier)
    label_count = len(predictions.used_classes) + bool((predictions.label == NO_CLASS).any())
    truth, predictions = select_images(truth, predictions, options, is_classifier=is_classifier)
    image_count = len(truth.images) + truth.excluded_image_count
    has_row_per_class = is_classifier and is_multi_label(truth, predictions, options)
    labels_decide = (
        is_classifier
        and not has_row_per_class
        and isinstance(options, WindowMatchingOptions)
        and infer_labels_decide(truth, predictions, options)
    )
    if is_classifier and not has_row_per_class:
        check_verdict_column(predictions, options)
    if not is_classifier:  # before the classes, whose checks need boxes that fit
        check_answer_column(truth, predictions, options)
    if not is_classifier and not options.uses_keypoints:
        check_box_format(truth, predictions, options)
        predictions = report_poor_fit(truth, predictions, is_classifier=False)
    truth, predictions = align_classes(truth, predictions, options, is_classifier=is_classifier)
    if is_classifier:  # after the classes, which tell the windows that the classifier accepts
        check_box_format(truth, predictions, options, is_classifier=True)
        predictions = report_poor_fit(truth, predictions, is_classifier=True)
    if options.uses_keypoints:
        truth, predictions = align_scored_keypoints(truth, predictions, options)
    else:
        truth, predictions = report_degenerate_boxes(truth, predictions)
    truth, predictions = prepare_geometry(truth, options.geometry), prepare_geometry(predictions, options.geometry)
    return AlignedSets(truth, predictions, protocol, has_row_per_class, image_count, label_count, labels_decide)


def _align_without_boxes(
    truth: AnnotationSet, predictions: AnnotationSet, options: WindowMatchingOptions
) -> AlignedSets:
    labels = align_image_labels(truth, predictions, options)
    has_negatives = bool((labels.predictions.label == NO_CLASS).any())
    # A constant label beside a score names the class that is scored, unless the label was chosen among several.
    is_choice = (
        has_negatives
        or len(labels.truth.classes) > 1
        or is_prediction_column(predictions.source.columns.get("class", ""))
    )
    return AlignedSets(
        labels.truth,
        labels.predictions,
        "coco",
        labels.is_multi_label,
        truth_image_count=len(labels.truth.images) + labels.truth.excluded_image_count,
        label_count=labels.class_count,
        labels_decide=is_choice and not labels.is_multi_label,
        negative_name=labels.negative_name,
        class_scores=labels.class_scores,
    )


def _check_input_roles(
    truth: AnnotationSet, predictions: AnnotationSet, options: MatchingOptions, is_classifier: bool
) -> None:
    if truth.boxes is None:
        remedy = _("For labels of whole images, use `gtkit windows`. Otherwise name the box columns x, y, w, h.")
        raise InputError(FindingCode.NOT_TRUTH, _("The truth has no boxes."), remedy, truth.source.path)
    if isinstance(options, WindowMatchingOptions) and options.positive is not None:
        raise options.make_option_error("positive", _("--class instead, as the truth has boxes"))
    if truth.source.traits.has_result_areas or truth.verdict is not None:
        message = _("This seems to hold predictions, but was given as the truth.")
        raise InputError(
            FindingCode.NOT_TRUTH, message, _("Give the labelled boxes first, then the predictions."), truth.source.path
        )
    if is_classifier and options.uses_keypoints:
        raise options.make_option_error("geometry", _("keypoints only for detections, as windows have none"))
    if not len(truth.images):
        raise InputError(
            FindingCode.NOT_TRUTH, _("The truth holds no images."), _("Export it again."), truth.source.path
        )
    # A file may give all its labels one score. In a list of images, any score but 1 is a model's.
    label_score = 1 if truth.score is None or truth.source.traits.image_sequence else truth.score[:1]
    is_ranked = truth.score is not None and (truth.score != label_score).any() and not options.ignores_scores
    if is_ranked and predictions.score is None and not is_classifier:
        message = _("The truth has scores and the predictions have none, so they seem to be swapped.")
        remedy = _("Give the truth first. If this is the truth, give --column none=score.")
        raise InputError(FindingCode.NOT_TRUTH, message, remedy, truth.source.path)
    if predictions.boxes is None and not is_classifier:
        remedy = _("Name the box columns x, y, w, h. For verdicts on whole images, use `gtkit windows`.")
        raise InputError(FindingCode.NO_BOXES, _("The table has no box columns."), remedy, predictions.source.path)
