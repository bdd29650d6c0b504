"""Detect boxes that would fit the truth far better in another format or at another scale.

The alternative hypotheses are always tested. A poor model fits no better under any of them, so it passes.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from gtkit.alignment.checks.resize_fitting import fit_resizes
from gtkit.alignment.checks.sampling import (
    STRICT_IOU,
    compute_best_ious,
    count_chance_matches,
    count_matched_objects,
    sample_sets,
)
from gtkit.alignment.verdicts import get_answers
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import BoxFormat
from gtkit.i18n.message import Message, _
from gtkit.options.input import BOX_FORMAT_DESCRIPTIONS, InputOptions
from gtkit.transforms.units import undo_resize
from gtkit.utils.arrays import FloatArray

_WINDOW_IOU, _LOOSE_IOU = 0.5, 0.3  # a grid of windows is seldom tighter than the first
_MIN_IOU_CHANGE = 0.1
_INFLATION_MARGIN = 0.25
_MIN_EVIDENCE = 5  # objects
_MIN_CHANCE_TEST_SIZE = 20
_SAMPLE_SIZE = 5_000


class _Hypothesis(NamedTuple):
    """An alternative interpretation of one set's boxes."""

    annotation_set: AnnotationSet
    code: FindingCode
    description: Message
    remedy: Message


def check_box_format(
    truth: AnnotationSet, predictions: AnnotationSet, options: InputOptions, *, is_classifier: bool = False
) -> None:
    """Raise `InputError` if `truth` and `predictions` fit far better with either in another box format or scale.

    Both must share one image catalog. What `options` states is not tested. If `is_classifier`, only the accepted
    windows count, at a lower IoU threshold.
    """
    if predictions.boxes is None:
        return
    min_iou = _WINDOW_IOU if is_classifier else STRICT_IOU
    truth, predictions = sample_sets(truth, _select_accepted(predictions) if is_classifier else predictions)
    if not (object_count := min(len(truth), len(predictions))):
        return
    hypotheses = list(_generate_score_position_hypotheses(predictions, options))
    if options.pred_boxes is None:
        hypotheses += _generate_format_hypotheses(predictions, "--pred-boxes")
    if options.pred_units is None and object_count >= _MIN_EVIDENCE:
        hypotheses += _generate_scale_hypotheses(truth, predictions)
        if options.pred_boxes is None and 2 * count_matched_objects(truth, predictions, min_iou) < object_count:
            hypotheses += _generate_combined_hypotheses(truth, predictions)
    candidates = [(truth, hypothesis.annotation_set, hypothesis) for hypothesis in hypotheses]
    if options.truth_boxes is None:
        candidates += [
            (hypothesis.annotation_set, predictions, hypothesis)
            for hypothesis in _generate_format_hypotheses(truth, "--truth-boxes")
        ]
    old_ious, improvements = compute_best_ious(truth, predictions), []
    for new_truth, new_predictions, hypothesis in candidates:
        new_ious = compute_best_ious(new_truth, new_predictions)
        # With few objects, a wrong box may be the mirror image of a right one by chance.
        is_testable = object_count >= _MIN_EVIDENCE or hypothesis.annotation_set.box_format != "yxyx"
        count = count_improvements(old_ious, new_ious, min_iou, object_count) * is_testable
        is_precise = 2 * count >= len(predictions)
        if count and (
            is_precise or count >= 2 * count_chance_matches(new_truth, new_predictions, min_iou) + _MIN_EVIDENCE
        ):
            improvements.append((_score_hypothesis(truth, new_truth, new_ious), count, hypothesis))
    if improvements:
        _score, count, hypothesis = max(improvements, key=lambda entry: entry[0])
        message = _(
            "{reading}. Read that way, {count} of {total} sampled objects have a closer box.",
            hypothesis.description,
            count,
            len(truth),
        )
        raise _make_error(hypothesis, message)


def report_poor_fit(truth: AnnotationSet, predictions: AnnotationSet, *, is_classifier: bool) -> AnnotationSet:
    """Return `predictions` with a warning if they match `truth` no better than chance.

    They may be a poor model's, or belong to other images. If `is_classifier`, only the accepted windows count.
    """
    if predictions.boxes is None or (is_classifier and not get_answers(predictions).any()):
        return predictions
    min_iou = _LOOSE_IOU if is_classifier else STRICT_IOU
    objects, boxes = sample_sets(truth, _select_accepted(predictions) if is_classifier else predictions)
    match_count = count_matched_objects(objects, boxes, min_iou)
    if min(len(objects), len(boxes)) < _MIN_CHANCE_TEST_SIZE or 4 * match_count > len(objects):
        return predictions
    if match_count > 2 * count_chance_matches(objects, boxes, min_iou) + 0.02 * len(objects):
        return predictions
    message = _(
        "The boxes do no better than chance: {hits} of {total} sampled objects have a close one.",
        match_count,
        len(objects),
    )
    return predictions.add_finding(
        FindingCode.POOR_FIT, "warning", message, _("Check that the predictions were made on these images.")
    )


def check_normalized_boxes(annotation_set: AnnotationSet, option: str, options: InputOptions) -> None:
    """Raise `InputError` if normalized boxes of `annotation_set` exceed 0..1, and would not in another format.

    The remedy names `option`, or --score-position unless `options` states it. No second set is needed.
    """
    if (
        not annotation_set.is_normalized
        or annotation_set.was_normalized
        or annotation_set.source.traits.has_fixed_box_format
        or len(annotation_set) < 8
    ):
        return
    sample = annotation_set.take(np.arange(0, len(annotation_set), len(annotation_set) // _SAMPLE_SIZE or 1))
    if (outside_proportion := _compute_outside_proportion(sample)) < 0.3:
        return
    for hypothesis in (
        *_generate_score_position_hypotheses(sample, options),
        *_generate_format_hypotheses(sample, option),
    ):
        if _compute_outside_proportion(hypothesis.annotation_set) <= 0.005:
            message = _(
                "{seems}. Read that way, they lie within their images; as they are, {outside:.0%} do not.",
                hypothesis.description,
                outside_proportion,
            )
            raise _make_error(hypothesis, message)


def _make_error(hypothesis: _Hypothesis, message: Message) -> InputError:
    boxes = hypothesis.annotation_set
    return InputError(hypothesis.code, message, hypothesis.remedy, boxes.source.path, boxes.locate_row(0))


def _select_accepted(windows: AnnotationSet) -> AnnotationSet:
    """Return the windows that the classifier accepts. The whole grid would overlap objects in any box format."""
    is_accepted = get_answers(windows)
    return windows.take(is_accepted) if is_accepted.any() else windows


def _score_hypothesis(old_truth: AnnotationSet, new_truth: AnnotationSet, ious: FloatArray) -> float:
    """Return the mean IoU, with a penalty for hypotheses that enlarge the truth's boxes.

    If one set has corners instead of sizes, inflating the other set fits as well as correcting that one.
    """
    growth = np.median(np.abs(new_truth.xywh[:, 2:].prod(axis=1)) - np.abs(old_truth.xywh[:, 2:].prod(axis=1)))
    return round(float(ious.mean() * (1 - _INFLATION_MARGIN * np.sign(growth))), 2)


def count_improvements(old_ious: FloatArray, new_ious: FloatArray, min_iou: float, object_count: int) -> int:
    """Count the objects that get a close box or a clearly closer one. Return 0 unless that is strong evidence."""
    changes = np.where(np.maximum(old_ious, new_ious) >= min_iou, new_ious - old_ious, 0)
    improved_count, worsened_count = (int(np.count_nonzero(sign * changes > _MIN_IOU_CHANGE)) for sign in (1, -1))
    is_unanimous = improved_count >= object_count and changes.sum() > 0.5
    is_substantial = is_unanimous or improved_count >= max(_MIN_EVIDENCE, 0.2 * object_count)
    return improved_count if is_substantial and improved_count > 4 * worsened_count else 0


def _generate_format_hypotheses(annotation_set: AnnotationSet, option: str) -> Iterator[_Hypothesis]:
    current = annotation_set.box_format
    for box_format in () if annotation_set.source.traits.has_fixed_box_format else get_args(BoxFormat):
        if box_format != current:
            varied = replace(annotation_set, box_format=box_format)
            if annotation_set.boxes is not None and "yxyx" in (box_format, current):
                varied = replace(
                    varied, boxes=annotation_set.boxes / _get_factors(annotation_set) * _get_factors(varied)
                )
            description = _("The boxes seem to be written as {layout}", BOX_FORMAT_DESCRIPTIONS[box_format])
            remedy = _("Give {option} {other}, or {option} {given} to insist.", option, box_format, current)
            yield _Hypothesis(varied, FindingCode.WRONG_LAYOUT, description, remedy)


def _generate_score_position_hypotheses(predictions: AnnotationSet, options: InputOptions) -> Iterator[_Hypothesis]:
    """Take the score from the other end of each line's five numbers."""
    position = predictions.source.score_position
    if position is None or options.score_position or predictions.score is None or predictions.boxes is None:
        return
    factors = _get_factors(predictions)
    columns = [predictions.boxes / factors, predictions.score[:, None]]
    if position == "last":
        other, boxes = "second", np.hstack(columns)[:, 1:]
        description = _("The score seems to stand second in each line, not last")
    else:
        other, boxes = "last", np.hstack(columns[::-1])[:, :4]
        description = _("The score seems to stand last in each line, not second")
    remedy = _("Give --score-position {other}, or --score-position {given} to insist.", other, position)
    yield _Hypothesis(replace(predictions, boxes=boxes * factors), FindingCode.WRONG_LAYOUT, description, remedy)


def _generate_scale_hypotheses(truth: AnnotationSet, predictions: AnnotationSet) -> Iterator[_Hypothesis]:
    for resize in () if predictions.was_normalized or predictions.is_normalized else fit_resizes(truth, predictions):
        description = _("The boxes seem to be in the pixels of resized images, about {units}", str(resize))
        remedy = _("Give {option} {other}, or {option} {given} to insist.", "--pred-units", str(resize), "pixels")
        yield _Hypothesis(undo_resize(predictions, resize), FindingCode.WRONG_SCALE, description, remedy)


def _generate_combined_hypotheses(truth: AnnotationSet, predictions: AnnotationSet) -> Iterator[_Hypothesis]:
    for varied, _code, description, _remedy in (
        () if predictions.was_normalized or predictions.is_normalized else _generate_format_hypotheses(predictions, "")
    ):
        for resize in fit_resizes(truth, varied):
            remedy = _(
                "Give --pred-boxes {layout} --pred-units {units}, or --pred-units pixels to insist.",
                varied.box_format,
                str(resize),
            )
            full_description = description + _(", in the pixels of resized images")
            yield _Hypothesis(undo_resize(varied, resize), FindingCode.WRONG_LAYOUT, full_description, remedy)


def _get_factors(annotation_set: AnnotationSet) -> FloatArray:
    """Return the factor by which each of the file's four coordinates has been multiplied."""
    sizes = annotation_set.images.sizes if annotation_set.was_normalized else None
    sizes = np.ones((len(annotation_set), 2)) if sizes is None else sizes[annotation_set.image]
    return np.tile(np.where(sizes > 0, sizes, 1)[:, :: -1 if annotation_set.box_format == "yxyx" else 1], 2)


def _compute_outside_proportion(normalized: AnnotationSet) -> float:
    """Return the proportion of normalized boxes that extend outside their image."""
    start, size = normalized.xywh[:, :2], normalized.xywh[:, 2:]
    return float(np.mean(((start < -0.02) | (size < 0) | (start + size > 1.02)).any(axis=1)))
