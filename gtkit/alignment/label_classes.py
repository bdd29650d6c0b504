"""The classes of a truth without boxes: their join with the predicted labels, and the positive and negative class."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gtkit.alignment.checks.class_names import check_extra_classes, suggest_renaming
from gtkit.alignment.classes import join_classes, report_extra_classes
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog, Id
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference
from gtkit.core.labels import is_negative_label
from gtkit.formats.class_names import is_numbered
from gtkit.formats.tabular.column_mapping import is_prediction_column, split_class_column
from gtkit.i18n.message import _
from gtkit.options.scoring import WindowMatchingOptions
from gtkit.utils.arrays import factorize_values, indices_to_mask
from gtkit.utils.normalization import casefold_name, normalize_id, parse_bool, to_alphanumeric_key

_ANSWER_PAIRS = (("0", "1"), ("false", "true"), ("no", "yes"), ("neg", "pos"), ("negative", "positive"))
_OPPOSITES = {"-1": "1", **dict(_ANSWER_PAIRS), **{yes: no for no, yes in _ANSWER_PAIRS}}


@dataclass(frozen=True)
class ScoredClasses:
    """The classes that count as positive. Every other class is negative."""

    indices: list[int]
    negative_name: str | None
    is_binary: bool
    inference: Inference | None = None


def join_labels(
    truth: AnnotationSet, predictions: AnnotationSet, options: WindowMatchingOptions
) -> tuple[AnnotationSet, AnnotationSet]:
    """Return `truth` and `predictions` over one sorted class catalog. A label that declines to choose is NO_CLASS."""
    has_ids = len(predictions.classes) > 0 and is_numbered(predictions.classes)
    truth = _sort_classes(_add_opposite_class(_apply_names(truth, _list_class_names(truth)), predictions))
    _check_true_spellings(truth, options)
    names = _translate_answers(truth, _list_class_names(predictions), options)
    predictions = _apply_names(predictions, names)
    if has_ids and not set(predictions.classes.display_names) <= set(truth.classes.display_names):
        _check_class_ids(truth, predictions, options)
    if not len(predictions.classes):
        return truth, predictions
    predictions, all_names, indices = join_classes(truth, predictions, options)
    predictions = _apply_names(predictions, [all_names[index] for index in indices.tolist()], all_names)
    all_indices = list(range(len(all_names)))
    if not has_ids and not (len(all_names) == 2 and len(truth.classes) == 1):
        check_extra_classes(truth, predictions, all_names, all_indices, options, is_classifier=False)
    predictions = report_extra_classes(predictions, all_names, len(truth.classes), all_indices)
    return _sort_classes(replace(truth, classes=predictions.classes)), _sort_classes(predictions)


def _check_true_spellings(truth: AnnotationSet, options: WindowMatchingOptions) -> None:
    """Raise `InputError` if two classes of `truth` differ only in character width or in trailing punctuation."""
    names, pairs = truth.classes.display_names, []
    known_names = set(names)
    for name in names:
        plain_name = unicodedata.normalize("NFKC", name).rstrip(".,")
        if plain_name != name and plain_name in known_names and casefold_name(name) not in options.distinct_classes:
            pairs.append((name, plain_name))
    if pairs:
        message = _("The truth has both the classes {first} and {second}.", *map(format_value, pairs[0]))
        raise InputError(FindingCode.UNKNOWN_CLASS, message, suggest_renaming(pairs), truth.source.path)


def _add_opposite_class(truth: AnnotationSet, predictions: AnnotationSet) -> AnnotationSet:
    """Give a `truth` whose only class is a yes or a no the other one, unless `predictions` has further classes."""
    names = truth.classes.display_names
    if len(names) != 1 or None in map(parse_bool, predictions.classes.display_names):
        return truth
    opposite = _OPPOSITES.get(names[0].casefold()) or ("positive" if is_negative_label(names[0]) else None)
    return _apply_names(truth, names, [names[0], opposite]) if opposite else truth


def _list_class_names(labels: AnnotationSet) -> list[str | None]:
    """Return the class names of `labels`, with one spelling for each number, and None for an empty name."""
    names = labels.classes.display_names
    return [
        (str(normalize_id(name.removeprefix("+"))) if name[-1].isdecimal() else name) if name else None
        for name in names
    ]


def _apply_names(
    labels: AnnotationSet, new_names: Sequence[str | None], catalog_names: Sequence[str] | None = None
) -> AnnotationSet:
    """Give each class of `labels` its new name, or NO_CLASS for None, in a catalog of `catalog_names` if given."""
    names = factorize_values([*filter(None, new_names)])[0] if catalog_names is None else catalog_names
    index_by_name: dict[str | None, int] = {name: index for index, name in enumerate(names)}
    indices = np.array([*(index_by_name.get(name, NO_CLASS) for name in new_names), NO_CLASS], np.int32)
    return replace(labels, classes=Catalog(names), label=indices[labels.label])


def _sort_classes(labels: AnnotationSet) -> AnnotationSet:
    """Sort the classes of `labels` as scikit-learn does: numbers by value, and names by code point."""
    names = labels.classes.display_names
    keys = {name: (isinstance(key := normalize_id(name), str), key) for name in names}
    return _apply_names(labels, names, sorted(names, key=keys.__getitem__))


def _translate_answers(
    truth: AnnotationSet, names: Sequence[str | None], options: WindowMatchingOptions
) -> list[str | None]:
    """Replace those predicted `names` that only say yes or no by the positive or the negative class of `truth`."""
    classes = truth.classes.display_names
    known_keys = {*map(casefold_name, classes), *options.distinct_classes}
    unknown = [name for name in names if name and casefold_name(name) not in known_keys]
    class_by_answer = {parse_bool(name): name for name in classes}
    used_answers = [parse_bool(name) for name in names if name]
    is_yes_or_no = len(classes) == 2 and class_by_answer.keys() == {True, False} and None not in used_answers
    if is_yes_or_no and len(set(used_answers)) == len(used_answers):  # two notations, such as -1/1 and 0/1
        return [name and class_by_answer[parse_bool(name)] for name in names]
    negative, positive = _find_negative_class(classes, options), None
    if (stated := _get_stated_positive(options)) and casefold_name(stated) in map(casefold_name, classes):
        positive = classes[truth.find_class_index(stated, option="--positive")]
        negative = next(name for name in classes if name != positive) if len(classes) == 2 else negative
    elif negative and len(classes) == 2:
        positive = next(name for name in classes if name != negative)
    new_names: dict[str | None, str | None] = {
        name: negative for name in unknown if len(classes) > 1 and is_negative_label(name, classes)
    }
    answers = {name: parse_bool(name) for name in names if name and name not in new_names}
    # 0 and 1 beside other numbers, or beside class names, are not answers.
    if positive and set(answers) <= set(unknown):
        if None not in answers.values():
            new_names |= {name: positive if answer else negative for name, answer in answers.items()}
        elif len(answers) == 1 and parse_bool(positive):  # `pos` does not name its class, so any one name fits
            new_names |= dict.fromkeys(answers, positive)
    return [new_names.get(name, name) for name in names]


def _check_class_ids(truth: AnnotationSet, predictions: AnnotationSet, options: WindowMatchingOptions) -> None:
    """Raise `InputError` if the numbers that `predictions` has as labels do not number the classes as `truth` does."""
    true_ids, ids = ({*map(normalize_id, side.classes.display_names)} for side in (truth, predictions))
    numbers = {key for key in ids if isinstance(key, int)}
    message = _(
        "The predicted classes are {predicted}, but the true classes are {actual}.",
        format_examples(predictions.classes.display_names),
        format_examples(truth.classes.display_names),
    )
    shift = next((step for step in (1, -1) if {number + step for number in numbers} == true_ids), None)
    if numbers and all(isinstance(key, str) for key in true_ids):
        remedy = _("Name the ids with --names FILE.")
        remedy += _(" If 1 means yes, name that class with --positive NAME.") * (numbers <= {-1, 0, 1})
    elif shift and len(numbers) > 1 and options.shift_ids is None:
        remedy = _("If the ids are offset, give --shift-ids {shift}. If not, give --shift-ids 0.", shift)
    elif len(true_ids) == 2 and options.shift_ids is None and _is_mostly_unknown(predictions, true_ids):
        remedy = _("If these are scores, give them as decimals from 0 to 1. If they are classes, give --shift-ids 0.")
    else:
        return
    raise InputError(FindingCode.UNKNOWN_CLASS, message, remedy, predictions.source.path)


def _is_mostly_unknown(predictions: AnnotationSet, true_ids: set[Id]) -> bool:
    """Return whether most rows of `predictions` have a label outside `true_ids`, as integer scores would."""
    counts = predictions.class_counts
    return 2 * sum(count for name, count in counts.items() if normalize_id(name) not in true_ids) > len(predictions)


def _get_stated_positive(options: WindowMatchingOptions) -> str | None:
    return options.classes[0] if options.positive is None and len(options.classes) == 1 else options.positive


def _find_negative_class(names: Sequence[str], options: WindowMatchingOptions) -> str | None:
    """Return the only one of `names` that denotes the absence of the others, if there is one."""
    if len(names) == 2 and {parse_bool(name) for name in names} == {True, False}:
        return next(name for name in names if not parse_bool(name))
    negatives = [
        name
        for name in names
        # Among many classes, `no helmet` and the spoken word `no` are classes like any other.
        if (
            is_negative_label(name, [other for other in names if other != name])
            or name.casefold() in ("other", "others")
            if len(names) == 2
            else is_negative_label(name) and parse_bool(name) is None
        )
        and casefold_name(name) not in options.distinct_classes
    ]
    return negatives[0] if len(negatives) == 1 else None


def choose_scored_classes(
    truth: AnnotationSet, predictions: AnnotationSet, options: WindowMatchingOptions, *, is_multi_label: bool
) -> ScoredClasses:
    """Choose the classes of `truth` that count as positive, from `options`, or else from the class names."""
    names, inference = truth.classes.display_names, None
    negative = _find_negative_class(names, options)
    indices = [index for index, name in enumerate(names) if name != negative or (is_multi_label and len(names) == 2)]
    if options.positive is not None:
        indices = [truth.find_class_index(options.positive, option="--positive")]
    elif options.classes:
        indices = sorted({truth.find_class_index(name) for name in options.classes})
    elif not is_multi_label and (positive := _infer_positive_class(truth, predictions, indices)) is not None:
        indices = [positive]
        evidence = _("The positive class is {name}.", format_value(names[positive]))
        inference = Inference("positive_class", names[positive], evidence, "--positive")
    if not len(predictions.classes) and len(indices) > 1 and len(predictions):
        message = _("The predictions do not name the class that they refer to.")
        remedy = _("Give --positive one of {examples}.", format_examples(names, 20))
        if "verdict" in predictions.source.columns:
            option = predictions.source.format_column_option("class", "verdict")
            remedy = _("If the answers are class ids, give {option}. Otherwise: {remedy}", option, remedy)
        raise InputError(FindingCode.CLASS_NEEDED, message, remedy, predictions.source.path)
    others = [names[index] for index in sorted(set(range(len(names))) - set(indices))]
    negative_name = None if is_multi_label or not others else _("(all other classes)") if others[1:] else others[0]
    return ScoredClasses(indices, negative_name, len(names) <= 2, inference)


def find_score_class(truth: AnnotationSet, predictions: AnnotationSet) -> int | None:
    """Return the class of `truth` that the scores of `predictions` are for: as in `prob_cat`, or a constant label."""
    is_decision = predictions.verdict is not None or is_prediction_column(predictions.source.columns.get("class", ""))
    if (
        predictions.score is not None
        and not is_decision
        and len(labels := np.unique(predictions.label)) == 1
        and labels[0] != NO_CLASS
    ):
        return int(labels[0])
    column = split_class_column(predictions.source.columns.get("score", ""))
    keys = list(map(to_alphanumeric_key, truth.classes.display_names))
    return keys.index(key) if column and (key := to_alphanumeric_key(column[1])) in keys else None


def _infer_positive_class(truth: AnnotationSet, predictions: AnnotationSet, candidates: list[int]) -> int | None:
    """Return the positive class among `candidates` if the problem is binary, and the data suggests one."""
    names, image_count = truth.classes.display_names, len(truth.images)
    if len(candidates) == 1:
        return candidates[0]
    # With an image that has no label or no answer, "not the positive class" would not imply the other one.
    is_complete = all(
        indices_to_mask(side.image[side.label != NO_CLASS], image_count).all() for side in (truth, predictions)
    )
    if len(names) != 2:
        return None
    if (score_class := find_score_class(truth, predictions)) is not None:
        return score_class
    return max(truth.used_classes) if is_complete else None  # the last in sorted order, as in scikit-learn


def restrict_classes(labels: AnnotationSet, scored: ScoredClasses) -> AnnotationSet:
    """Return `labels` over the `scored` classes only. The rows of other classes get NO_CLASS."""
    names = labels.classes.display_names
    return _apply_names(labels, names, [names[index] for index in scored.indices])
