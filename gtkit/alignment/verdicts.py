"""What a classifier's label, verdict and score say together."""

from dataclasses import replace

import numpy as np

from gtkit.alignment.labels import TRUTH_COLUMN_REMEDY
from gtkit.alignment.multi_label import check_one_row_per_image, fill_missing_rows
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference
from gtkit.core.scores import MAX_SCORES, infer_score_scale
from gtkit.formats.tabular.column_mapping import ColumnMapper
from gtkit.geometry.boxes import find_overlapping_boxes
from gtkit.i18n.message import _
from gtkit.options.scoring import DEFAULT_SCORE, ScoreMeaning, WindowMatchingOptions
from gtkit.utils.arrays import BoolArray, FloatArray, indices_to_mask

_MIN_AGREEMENT = 0.95
_MIN_CASES = 5


def infer_labels_decide(truth: AnnotationSet, windows: AnnotationSet, options: WindowMatchingOptions) -> bool:
    """Return whether the labels of `windows` are the classifier's decisions, and so override the default threshold.

    They are not if a label only names the class that its score refers to. Such a file has no negative label,
    although it has low-scoring windows on the background of `truth`. The classes are not yet joined.
    """
    scores, has_class = windows.score, windows.label != NO_CLASS
    if scores is None or windows.verdict is not None or options.score is not None or options.class_score:
        return False
    negative_count = windows.count_source_rows(np.flatnonzero(~has_class))
    is_choice = len(windows.used_classes) > 1 or (
        len(truth.used_classes) > 1 and not options.classes and windows.boxes is None
    )
    if negative_count > 1 or (is_choice and windows.boxes is None):
        return True
    if not (negative_count or is_choice):
        return False
    is_low = has_class & (scores < MAX_SCORES.get(options.score_scale or infer_score_scale(scores), np.inf) / 2)
    on_object = indices_to_mask(truth.image, len(truth.images))[windows.image]
    if windows.boxes is not None:
        pairs = find_overlapping_boxes(truth, windows, options.iou, same_class=False, among=np.flatnonzero(is_low))
        on_object = indices_to_mask(pairs.prediction, len(windows))
    low_background_count = windows.count_source_rows(np.flatnonzero(is_low & ~on_object))
    # A single row, be it the only no or the only background, does not decide how all the others are read.
    if low_background_count and (negative_count or (low_background_count == 1 and (is_low & on_object).any())):
        row = int(is_low.argmax())
        message = _("The label names a class and the score is {score:g}, so this may be a yes or a no.", scores[row])
        remedy = _(
            "If the scores decide, give their threshold, such as --score 0.5. If the labels do, give --score {lowest}.",
            repr(float(scores[has_class].min())),
        )
        raise InputError(FindingCode.SCORE_NEEDED, message, remedy, windows.source.path, windows.locate_row(row))
    return not low_background_count


def resolve_verdicts(
    windows: AnnotationSet,
    options: WindowMatchingOptions,
    *,
    is_multi_label: bool,
    is_binary: bool,
    labels_decide: bool,
) -> AnnotationSet:
    """Return `windows` with a verdict wherever the file states one, and with scores that increase towards positive.

    `is_multi_label` means one row per class, and `is_binary` one class and its negative label. `labels_decide` is
    from `infer_labels_decide`. `options` may state what the scores mean.
    """
    has_class = windows.label != NO_CLASS
    is_yes = get_answers(windows)
    if windows.score is None or windows.verdict is not None or labels_decide:
        windows = replace(windows, verdict=is_yes)
    if is_multi_label:
        windows = windows.take(has_class)
    elif windows.score is not None and not is_yes.all():
        windows = _resolve_scores(windows, windows.score, is_yes, options, is_binary)
    if windows.boxes is not None:
        return windows
    check_one_row_per_image(windows, per_class=is_multi_label)
    return windows if is_multi_label else fill_missing_rows(windows)


def get_answers(windows: AnnotationSet) -> BoolArray:
    """Return, per row of `windows`, whether neither its label nor its verdict is negative."""
    return np.asarray((windows.label != NO_CLASS) & (True if windows.verdict is None else windows.verdict))


def is_score_mirrored(windows: AnnotationSet) -> bool:
    """Return whether the file of `windows` gave each negative row its confidence in being negative as the score."""
    inference = windows.inferences.get("score_meaning")
    return inference is not None and inference.value == "answer"


def matches_truth(is_yes: BoolArray, is_positive: BoolArray, is_background: BoolArray) -> bool:
    """Return whether `is_yes` nearly equals the truth (`is_positive`, `is_background`), on enough rows to be sure."""
    true_count, false_count = np.count_nonzero(is_yes & is_positive), np.count_nonzero(is_yes & is_background)
    is_large = true_count >= _MIN_CASES and (is_background.sum() >= _MIN_CASES or true_count == len(is_yes))
    return bool(is_large and true_count >= _MIN_AGREEMENT * (is_positive.sum() + false_count))


def check_answers_follow_scores(windows: AnnotationSet, options: WindowMatchingOptions, *, is_binary: bool) -> None:
    """Raise `InputError` if the labels of `windows` contradict its scores.

    Call this for labels that equal the truth: the contradiction shows that they are a copy of it. `is_binary` is as
    in `resolve_verdicts`.
    """
    is_yes, scores = get_answers(windows), windows.score
    is_stated = (
        options.score_meaning is not None or "verdict" in ColumnMapper.from_options(options).stated_roles.values()
    )
    if is_stated or scores is None:
        return
    is_label = windows.verdict is None and infer_score_scale(scores) == "unit"
    if not is_binary or is_yes.all():
        # The best of so many classes has a confidence of at least their reciprocal.
        class_count = len(windows.used_classes)
        is_contradicted = is_label and class_count > 1 and np.mean(scores[is_yes] < 0.5 / class_count) >= 0.1
    elif _is_separable(scores, is_yes):
        is_contradicted = is_label and options.score is None and scores[is_yes].min() < DEFAULT_SCORE
    else:
        # The threshold that says yes as often would serve as well, if the answers came from the scores.
        threshold = np.partition(scores, -is_yes.sum())[-is_yes.sum()]
        is_contradicted = np.mean(scores[is_yes] >= threshold) < _MIN_AGREEMENT
    if is_contradicted:
        role = "class" if windows.verdict is None else "verdict"
        message = _("The answers equal the truth and contradict the scores, so they seem to be the true labels.")
        remedy = TRUTH_COLUMN_REMEDY.format(windows.source.format_column_option("none", role))
        remedy += _(" If they are the model's, give --score-meaning class or --score-meaning answer.")
        raise InputError(FindingCode.TWO_ANSWERS, message, remedy, windows.source.path)


def _resolve_scores(
    windows: AnnotationSet, scores: FloatArray, is_yes: BoolArray, options: WindowMatchingOptions, is_binary: bool
) -> AnnotationSet:
    maximum = MAX_SCORES.get(options.score_scale or infer_score_scale(scores))
    meaning = None
    if len(windows.classes) == 1:
        meaning = options.score_meaning or _infer_score_meaning(windows, scores, is_yes, maximum, is_binary)
    is_all_high = is_binary and maximum and scores.min() >= maximum / 2
    if meaning == "class" and is_all_high and options.score is not None and options.score_meaning is None:
        message = _("Every no has a high score, which may be that of the class or the confidence in the no.")
        remedy = _("Give --score-meaning class or --score-meaning answer.")
        raise InputError(FindingCode.TWO_ANSWERS, message, remedy, windows.source.path)
    if meaning is None:  # the score of a row that names no scored class says nothing of those
        return replace(windows, score=np.where(windows.label != NO_CLASS, scores, -np.inf))
    windows = replace(windows, label=np.zeros_like(windows.label), verdict=is_yes)
    if meaning == "class":
        return windows
    message = _("Each score is the confidence in its own answer, so a no with 0.9 is read as a score of 0.1.")
    windows = replace(windows, score=np.where(is_yes, scores, (maximum or 0) - scores))
    windows = windows.add_inference(Inference("score_meaning", meaning, message, "--score-meaning"))
    return windows.add_finding(FindingCode.CONFIDENCE_IN_ANSWER, "info", message)


def _infer_score_meaning(
    windows: AnnotationSet, scores: FloatArray, is_yes: BoolArray, maximum: float | None, is_binary: bool
) -> ScoreMeaning | None:
    """The confidence in one of two answers is at least one half, whereas a no has a low score for the class."""
    if _is_separable(scores, is_yes):
        return "class"
    if not is_binary:
        return None
    is_low = scores < (maximum or 0) / 2
    if 2 * windows.count_source_rows(np.flatnonzero(is_low & ~is_yes)) >= windows.count_source_rows(
        np.flatnonzero(~is_yes)
    ):
        return "class"
    return (
        "answer"
        if maximum and windows.count_source_rows(np.flatnonzero(is_low)) <= max(1, 0.1 * windows.count_source_rows())
        else None
    )


def _is_separable(scores: FloatArray, is_yes: BoolArray) -> bool:
    """Return whether the answers merely apply a threshold to the scores."""
    return bool(is_yes.any() and scores[~is_yes].max() < scores[is_yes].min())
