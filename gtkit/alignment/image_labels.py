"""Align a truth without boxes, which labels whole images, with a classifier's predictions."""

from dataclasses import dataclass, replace

import numpy as np

from gtkit.alignment.checks.label_tables import check_predicted_labels, check_true_labels
from gtkit.alignment.checks.unmapped_columns import check_class_column, check_verdict_column
from gtkit.alignment.coverage import select_images
from gtkit.alignment.label_classes import (
    ScoredClasses,
    choose_scored_classes,
    find_score_class,
    join_labels,
    restrict_classes,
)
from gtkit.alignment.labels import TRUTH_COLUMN_REMEDY
from gtkit.alignment.multi_label import check_one_row_per_image, is_multi_label
from gtkit.alignment.preprocessing import preprocess_sets
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.scores import infer_score_scale
from gtkit.formats.tabular.column_mapping import is_prediction_column
from gtkit.i18n.message import _
from gtkit.options.scoring import WindowMatchingOptions
from gtkit.utils.arrays import FloatArray, argmin_by_group, indices_to_mask, scatter_with_fill


@dataclass(frozen=True)
class ClassScores:
    """A score for each image and class, with the truth over the same classes."""

    truth: AnnotationSet
    scores: FloatArray
    """(images, classes). Negative infinity where the predictions have no score."""


@dataclass(frozen=True)
class AlignedLabels:
    truth: AnnotationSet
    """It has no row for an image of the negative class."""
    predictions: AnnotationSet
    is_multi_label: bool
    class_count: int
    """The number of classes, including the negative class and those that are not scored."""
    negative_name: str | None
    """The name of the negative class, if there is one."""
    class_scores: ClassScores | None


def align_image_labels(
    truth: AnnotationSet, predictions: AnnotationSet, options: WindowMatchingOptions
) -> AlignedLabels:
    """Align `truth`, which has no boxes, with `predictions` under `options`. Raise `InputError` if they do not fit."""
    check_true_labels(truth, options)
    check_predicted_labels(predictions, options)
    are_joined = truth.images is predictions.images  # one table, or arrays
    truth, predictions = preprocess_sets([truth], [predictions], options, "coco")
    if not are_joined:
        check_class_column(truth, predictions, options)
        truth, predictions = select_images(_drop_repeated_labels(truth), predictions, options, is_classifier=True)
    if not len(truth.images):
        raise InputError(
            FindingCode.NOT_TRUTH, _("The truth holds no images."), _("Export it again."), truth.source.path
        )
    has_row_per_class = _infer_multi_label(truth, predictions, options)
    truth, predictions = (_drop_empty_labels(side, has_row_per_class) for side in (truth, predictions))
    truth, predictions = join_labels(truth, predictions, options)
    if not has_row_per_class and not are_joined and len(predictions) <= len(truth.images):
        check_verdict_column(predictions, options)
    scored = choose_scored_classes(truth, predictions, options, is_multi_label=has_row_per_class)
    has_constant_label = scored.is_binary and len(predictions.used_classes) == 1 and not has_row_per_class
    if not len(predictions.classes) or (
        has_constant_label
        and len(scored.indices) == 1
        and find_score_class(truth, predictions) is not None
        and not is_prediction_column(predictions.source.columns.get("class", ""))
    ):
        predictions = _assign_positive_class(truth, predictions, scored)
    class_scores = _collect_class_scores(truth, predictions, has_row_per_class)
    if not has_row_per_class:
        predictions = _reduce_to_decisions(predictions, class_scores, scored)
    class_count = len(truth.classes)
    truth, predictions = restrict_classes(truth, scored), restrict_classes(predictions, scored)
    truth = truth.add_inference(scored.inference) if scored.inference else truth
    truth = truth.take(truth.label != NO_CLASS)
    return AlignedLabels(truth, predictions, has_row_per_class, class_count, scored.negative_name, class_scores)


def _drop_repeated_labels(truth: AnnotationSet) -> AnnotationSet:
    """Return `truth` without rows that repeat an image and its label. A table's other columns become image fields."""
    truth = truth.take(
        np.sort(argmin_by_group(truth.image.astype(np.int64) * len(truth.classes) + truth.label, truth.record))
    )
    if not truth.source.column_names:
        return truth
    rows = scatter_with_fill(np.arange(len(truth)), truth.image, len(truth.images), -1)
    return replace(truth, images=replace(truth.images, fields=truth.fields.take(rows)))


def _drop_empty_labels(labels: AnnotationSet, is_allowed: bool) -> AnnotationSet:
    """Drop the rows of `labels` whose class is empty, or raise `InputError` unless that `is_allowed`."""
    names = labels.classes.display_names
    if "" not in names:
        return labels
    is_empty = labels.label == names.index("")
    if is_empty.any() and not is_allowed:
        remedy = _("Name the class in every row. If an image may have no label, give --multi-label.")
        location = labels.locate_row(is_empty.argmax())
        raise InputError(FindingCode.BAD_CELL, _("The label is empty."), remedy, labels.source.path, location)
    return labels.take(~is_empty)


def _infer_multi_label(truth: AnnotationSet, predictions: AnnotationSet, options: WindowMatchingOptions) -> bool:
    """Return whether each class is a separate yes or no. Raise if only one of the two sets supports that."""
    image_count = len(truth.images)
    if options.multi_label:
        return True
    label_counts, row_counts = (np.bincount(side.image, minlength=image_count) for side in (truth, predictions))
    has_row_per_class = row_counts.max() > 1
    if label_counts.max() > 1:
        is_softmax = predictions.score is not None and np.allclose(
            np.bincount(predictions.image, predictions.score), 1, atol=0.02
        )
        if has_row_per_class and not is_softmax:
            return True
        rows = np.flatnonzero(truth.image == label_counts.argmax())
        message = _(
            "The image {name} has the labels {labels}, but the predictions choose one class per image.",
            format_value(truth.images.display_names[int(label_counts.argmax())]),
            format_examples(truth.classes.display_names[label] for label in truth.label[rows].tolist()),
        )
        remedy = _("Keep one label per image. If an image may have several labels, give --multi-label.")
        raise InputError(FindingCode.REPEATED_IMAGE, message, remedy, truth.source.path)
    if not has_row_per_class:
        return False
    if row_counts.min() < row_counts.max() and not is_multi_label(truth, predictions, options):
        return False
    if predictions.verdict is not None:
        return bool((np.bincount(predictions.image, predictions.verdict, image_count)[row_counts > 0] != 1).any())
    return len(predictions.used_classes) > 1 and (predictions.score is None or label_counts.min() == 0)


def _assign_positive_class(truth: AnnotationSet, predictions: AnnotationSet, scored: ScoredClasses) -> AnnotationSet:
    """Assign the scored class to `predictions`, which have scores or verdicts but choose no class."""
    score_class = find_score_class(truth, predictions)
    predictions = replace(
        predictions, classes=truth.classes, label=np.full(len(predictions), scored.indices[0], np.int32)
    )
    if predictions.score is None or score_class in (None, scored.indices[0]):
        return predictions
    if scored.is_binary and infer_score_scale(predictions.score) == "unit":
        return replace(predictions, score=1 - predictions.score)
    message = _(
        "The column {name} is not the score of the positive class.", format_value(predictions.source.columns["score"])
    )
    raise InputError(
        FindingCode.CLASS_NEEDED, message, _("Give a score column for each class."), predictions.source.path
    )


def _collect_class_scores(truth: AnnotationSet, predictions: AnnotationSet, is_multi_label: bool) -> ClassScores | None:
    """Return the score matrix of `predictions`, if they have scores for several classes of an image."""
    has_row_per_class = len(predictions.used_classes) > 1 and np.bincount(predictions.image).max() > 1
    if predictions.score is None or not (is_multi_label or has_row_per_class):
        return None
    has_class = predictions.label != NO_CLASS
    scores, predictions = predictions.score[has_class], predictions.take(has_class)
    matrix = np.full((len(truth.images), len(truth.classes)), -np.inf)
    matrix[predictions.image, predictions.label] = scores
    if np.count_nonzero(matrix > -np.inf) < len(predictions):
        check_one_row_per_image(predictions, per_class=True)
    if matrix.shape[1] == 2 and not is_multi_label and -np.inf < matrix.min() < 0:
        matrix = matrix - matrix[:, ::-1]  # of two logits, only the difference ranks the images
    return ClassScores(truth, matrix)


def _reduce_to_decisions(
    predictions: AnnotationSet, class_scores: ClassScores | None, scored: ScoredClasses
) -> AnnotationSet:
    """Return a row per predicted image with its chosen class. For one scored class, the scores are of that class."""
    positive = scored.indices[0] if len(scored.indices) == 1 else None
    if predictions.verdict is not None and np.bincount(predictions.image, minlength=1).max() > 1:
        is_chosen = (
            predictions.verdict
            | ~indices_to_mask(predictions.image[predictions.verdict], len(predictions.images))[predictions.image]
        )
        predictions = predictions.take(is_chosen)
    elif class_scores is not None:
        best_labels = class_scores.scores.argmax(axis=1)
        predictions = predictions.take(predictions.label == best_labels[predictions.image])
        predictions = replace(predictions, verdict=np.ones(len(predictions), bool))
    if positive is None:
        return predictions
    is_yes, scores = predictions.label == positive, predictions.score
    if class_scores is not None:
        scores = class_scores.scores[predictions.image, positive]
        return replace(predictions, label=np.full(len(is_yes), positive, np.int32), score=scores, verdict=is_yes)
    has_verdict_column = "verdict" in predictions.source.columns and scored.is_binary
    if has_verdict_column and predictions.verdict is not None and (predictions.verdict & ~is_yes).any():
        message = _("The verdict is yes, but the label is {label}.", format_value(scored.negative_name))
        remedy = TRUTH_COLUMN_REMEDY.format(predictions.source.format_column_option("none", "class"))
        raise InputError(FindingCode.TWO_ANSWERS, message, remedy, predictions.source.path)
    if scores is not None and scored.is_binary and not is_yes.all() and infer_score_scale(scores) == "unit":
        is_score_of_negative = scores[is_yes].max(initial=0) <= 0.5 <= scores[~is_yes].min(initial=1)
        if is_score_of_negative and scores.min(initial=1) < 0.5:
            return replace(predictions, score=1 - scores)
    return predictions
