"""Detect predicted classes that the truth lacks, and that may be truth classes under another name."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from gtkit.alignment.checks.sampling import pair_labels
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_option, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.similar_names import find_similar_names
from gtkit.formats.class_names import is_numbered
from gtkit.i18n.message import Message, _
from gtkit.options.input import InputOptions
from gtkit.utils.normalization import casefold_name, normalize_id

_MIN_SYNONYM_MATCHES = 5


def check_extra_classes(
    truth: AnnotationSet,
    predictions: AnnotationSet,
    names: Sequence[str],
    chosen: Sequence[int],
    options: InputOptions,
    is_classifier: bool,
) -> None:
    """Raise `InputError` if a class of `predictions` that `truth` lacks is not clearly a distinct class.

    `predictions.label` indexes `names`, which starts with the truth's classes. `chosen` are the scored indices.
    If `is_classifier`, an extra class may also be the negative label, unless `options` selects classes.
    """
    truth_class_count, used = len(truth.classes), predictions.used_classes
    extra = [
        index
        for index in used
        if index >= truth_class_count and casefold_name(names[index]) not in options.distinct_classes
    ]
    if not extra or not len(truth) or is_numbered(truth.classes):
        return
    if numbers := [names[index] for index in extra if isinstance(normalize_id(names[index]), int)]:
        message = _("The labels mix class names with numbers that name no class: {examples}.", format_examples(numbers))
        raise InputError(FindingCode.UNKNOWN_CLASS, message, suggest_any_renaming(numbers[0]), predictions.source.path)
    if any(not name.isascii() for name in (*names[:truth_class_count], *(names[index] for index in extra))):
        check_encoding([truth, predictions], [names[index] for index in extra])
    targets = [index for index in chosen if index < truth_class_count]
    if pairs := list(find_similar_names((names[i] for i in extra), (names[i] for i in targets)).items()):
        message = _(
            "The class {name} is not in the truth, which has {similar}.",
            format_value(pairs[0][0]),
            format_value(pairs[0][1]),
        )
        raise InputError(FindingCode.UNKNOWN_CLASS, message, suggest_renaming(pairs), predictions.source.path)
    if pairs := [(names[a], names[b]) for a, b in _find_synonyms(truth, predictions, extra, set(targets) - set(used))]:
        message = _(
            "The truth has no class {name}, and those boxes lie on its {other}, which no prediction names.",
            format_value(pairs[0][0]),
            format_value(pairs[0][1]),
        )
        raise InputError(FindingCode.UNKNOWN_CLASS, message, suggest_renaming(pairs), predictions.source.path)
    if len(extra) == len(used) and not (set(extra) & set(chosen) and options.classes):
        message = _(
            "The sets have no class in common: this has {examples}, and the truth {known}.",
            format_examples(names[index] for index in extra),
            format_examples(names[:truth_class_count]),
        )
        raise InputError(
            FindingCode.UNKNOWN_CLASS, message, suggest_any_renaming(names[extra[0]]), predictions.source.path
        )
    if is_classifier and not options.classes:
        name = names[extra[0]]
        message = _("The label {name} is not a class of the truth. It may be the classifier's no.", format_value(name))
        raise InputError(
            FindingCode.UNKNOWN_CLASS, message, suggest_renaming([(name, "background")]), predictions.source.path
        )


def check_encoding(annotation_sets: Iterable[AnnotationSet], unmatched_names: Sequence[str]) -> None:
    """Raise `InputError` if one of `annotation_sets` was not Unicode, which may explain `unmatched_names`."""
    for source in (annotation_set.source for annotation_set in annotation_sets if annotation_set.source.encoding):
        message = _(
            "The text is not UTF-8, and was read as {encoding}. Then these names match nothing: {examples}.",
            source.encoding,
            format_examples(unmatched_names),
        )
        remedy = _(
            "Save the file as UTF-8, or name its encoding, as in --encoding gbk or --encoding {encoding}.",
            source.encoding,
        )
        raise InputError(FindingCode.UNKNOWN_ENCODING, message, remedy, source.path)


def suggest_renaming(pairs: Sequence[tuple[str, str]]) -> Message:
    """Return the remedy for `pairs` of names that may be one class. Renaming a class to itself marks it distinct."""
    return _(
        "If they mean the same, give {merge}. If not, give {keep}.",
        " ".join(format_option("--rename", f"{old}={new}") for old, new in pairs),
        " ".join(format_option("--rename", f"{old}={old}") for old, _new in pairs),
    )


def suggest_any_renaming(name: str) -> Message:
    """Return the remedy for sets with no class in common, with the class `name` as the example."""
    return _(
        "Give --rename OLD=NEW for each class that has two names, or {keep} if they really differ.",
        format_option("--rename", f"{name}={name}"),
    )


def _find_synonyms(
    truth: AnnotationSet, predictions: AnnotationSet, extra: Sequence[int], unpredicted: set[int]
) -> list[tuple[int, int]]:
    """Pair each extra class with the unpredicted class whose objects nearly all of its matches are."""
    if predictions.boxes is None or not unpredicted:
        return []
    truth = truth.take(np.isin(truth.label, list(unpredicted)))
    true_labels, predicted_labels = pair_labels(truth, predictions.take(np.isin(predictions.label, extra)))
    object_counts, pair_counts = (
        np.bincount(truth.label),
        Counter(zip(predicted_labels.tolist(), true_labels.tolist(), strict=True)),
    )
    match_counts = Counter(predicted_labels.tolist())
    return [
        (predicted, true)
        for (predicted, true), count in pair_counts.most_common()
        if count >= max(min(_MIN_SYNONYM_MATCHES, object_counts[true]), 2, 0.8 * match_counts[predicted])
    ]
