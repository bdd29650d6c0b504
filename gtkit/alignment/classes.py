"""The class join, for two sets or many: by name wherever both sets have names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gtkit.alignment.catalogs import argsort_by_completeness, sort_merged_catalog
from gtkit.alignment.checks.class_names import check_extra_classes
from gtkit.alignment.checks.id_mapping import check_class_ids, check_class_list
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog
from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference
from gtkit.core.labels import is_background_name
from gtkit.formats.class_names import is_numbered
from gtkit.i18n.message import _, format_count
from gtkit.options.input import InputOptions
from gtkit.utils.arrays import IntArray, take_with_fill
from gtkit.utils.normalization import casefold_name, normalize_id

_WORD_SEPARATOR = re.compile(r"(?<=[^\W\d_])[\s_.-]+(?=[^\W_])|(?<=\d)[\s_.-]+(?=[^\W\d_])")
_LATIN_ACCENT = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")


class ClassJoin(NamedTuple):
    annotation_set: AnnotationSet
    """The joined set, with what the join inferred."""
    names: list[str]
    """The reference's classes, and then the used classes that it lacks."""
    indices: IntArray
    """For each class of the joined set, its index in `names`, or NO_CLASS."""


def align_classes(
    truth: AnnotationSet, predictions: AnnotationSet, options: InputOptions, *, is_classifier: bool = False
) -> tuple[AnnotationSet, AnnotationSet]:
    """Return `truth` and `predictions` over one class catalog: the truth's classes, then the extra predicted ones.

    If `options` selects classes, the catalog has only those. `is_classifier` is passed to `check_extra_classes`.
    """
    predictions, names, indices = join_classes(truth, predictions, options)
    check_class_list(truth, predictions, indices, options)
    chosen = sorted({truth.find_class_index(name, names) for name in options.classes}) or list(range(len(names)))
    joined_labels = take_with_fill(indices, predictions.label, NO_CLASS)
    check_extra_classes(truth, replace(predictions, label=joined_labels), names, chosen, options, is_classifier)
    predictions = report_extra_classes(predictions, names, len(truth.classes), chosen)
    truth_indices = np.array([index if index < len(truth.classes) else -1 for index in chosen], np.intp)
    classes = Catalog([names[index] for index in chosen], fields=truth.classes.fields.take(truth_indices))
    new_indices = np.full(len(names) + 1, NO_CLASS, np.int32)  # the last item serves NO_CLASS, which is -1
    new_indices[chosen] = np.arange(len(chosen))
    labels = new_indices.take(joined_labels)
    if len(classes) < len(names) and (joined_labels != NO_CLASS).any() and (labels == NO_CLASS).all():
        message, remedy = (
            _("No prediction is of a class that --class chose."),
            _("Check that the class ids are the truth's."),
        )
        predictions = predictions.add_finding(FindingCode.NO_CHOSEN_CLASS, "warning", message, remedy)
    truth = replace(truth, classes=classes, label=new_indices[truth.label])
    return truth.take(truth.label != NO_CLASS), replace(predictions, classes=classes, label=labels)


def merge_classes(
    annotation_sets: Sequence[AnnotationSet], options: InputOptions
) -> tuple[Catalog, list[IntArray], list[AnnotationSet]]:
    """Return the class catalog of `annotation_sets` sorted by name, each set's indices into it, and the sets."""
    sets = list(annotation_sets)
    first, *others = argsort_by_completeness([annotation_set.classes for annotation_set in sets])
    if is_numbered(sets[first].classes):  # then no set has names, and the ids serve as such
        sets = [
            replace(labels, classes=Catalog([str(normalize_id(name)) for name in labels.classes.display_names]))
            for labels in sets
        ]
    merged = sets[first]
    indices_by_set: dict[int, IntArray] = {first: np.arange(len(merged.classes))}
    for set_index in others:
        sets[set_index], names, indices = join_classes(merged, sets[set_index], options)
        classes, used = sets[set_index].classes, set(sets[set_index].used_classes)
        for index in np.flatnonzero(indices == NO_CLASS).tolist():
            if index in used or not (is_numbered(classes) or is_background_name(classes.display_names[index])):
                indices[index] = len(names)
                names.append(classes.display_names[index])
        merged, indices_by_set[set_index] = replace(merged, classes=replace(merged.classes, names=names)), indices
    return *sort_merged_catalog(merged.classes.display_names, [labels.classes for labels in sets], indices_by_set), sets


def join_classes(reference: AnnotationSet, other: AnnotationSet, options: InputOptions) -> ClassJoin:
    """Find each class of `other` among those of `reference`, by id or by name. `options` may state the id shift."""
    reference_classes, classes = reference.classes, other.classes
    has_all_names = set(reference_classes.display_names) >= {
        name for name in classes.display_names if not is_background_name(name)
    }
    has_ids = classes.ids is not None and not classes.is_ambiguous
    is_by_id = is_numbered(classes) or (is_numbered(reference_classes) and has_ids)
    # A table's numbers are names where the reference has such names, as in a dataset of digits.
    if (
        len(classes)
        and is_by_id
        and not (has_all_names and (classes.names is not None or reference_classes.ids is None))
    ):
        return _join_by_id(reference, other, options)
    is_disjoint = reference_classes.names is None or set(reference_classes.display_names).isdisjoint(
        classes.display_names
    )
    if len(reference_classes) and is_numbered(reference_classes) and not has_all_names and is_disjoint:
        message = _(
            "Its classes have names, such as {examples}, and those of {file} only ids.",
            format_examples(classes.display_names, 3),
            reference.source.name,
        )
        raise InputError(FindingCode.UNKNOWN_CLASS, message, _("Name the ids with --names FILE."), other.source.path)
    return _join_by_name(reference, other)


def _join_by_id(reference: AnnotationSet, other: AnnotationSet, options: InputOptions) -> ClassJoin:
    ids, names = [normalize_id(class_id) for class_id in other.classes.ids or ()], list(reference.classes.display_names)
    reference_ids = reference.classes.index_by_id or {normalize_id(name): index for index, name in enumerate(names)}
    indices = np.array([reference_ids.get(class_id, NO_CLASS) for class_id in ids], np.int32)
    used = [index for index in other.used_classes if not is_background_name(str(ids[index]))]
    unknown = [index for index in used if indices[index] == NO_CLASS]
    has_ids, is_stated = any(isinstance(key, int) for key in reference_ids), options.shift_ids is not None
    is_single_class = len(used) == len(reference.used_classes) == 1 and (not has_ids or len(names) == 1)
    if unknown and is_single_class and not is_stated:
        indices[unknown] = reference.used_classes[0]
        evidence = _("Each set has one class, so id {id} is {name}.", ids[unknown[0]], names[indices[unknown[0]]])
        return ClassJoin(other.add_inference(Inference("class_names", "single", evidence, "--names")), names, indices)
    if options.shift_ids != 0:
        check_class_ids(reference, other, indices, options.shift_ids or 0)
    has_matched_ids = len(unknown) < len(used)
    # An unknown id 0 may mean that all the ids count from 0, so --class alone does not excuse it.
    may_be_shifted = not is_stated and 0 in (ids[index] for index in unknown)
    if not unknown or (options.classes and has_ids and has_matched_ids and not may_be_shifted):
        return ClassJoin(other, names, indices)
    shift = 0 if is_stated or not has_ids else _find_shift([ids[index] for index in used], set(reference_ids))
    # A set that lists no classes shows only those that it has objects of.
    may_lack_classes = not reference.classes.is_explicit and is_numbered(reference.classes)
    if not shift and may_lack_classes and (is_stated or has_matched_ids or not names):
        indices[unknown] = len(names) + np.arange(len(unknown))
        return ClassJoin(other, [*names, *(str(ids[index]) for index in unknown)], indices)
    message = _(
        "{file} has no class with id {ids}. ",
        reference.source.name,
        format_examples(sorted((ids[i] for i in unknown), key=str)),
    ) + (_("It has {examples}.", format_examples(reference_ids)) if has_ids else _("Its classes have names only."))
    remedy = _("Name the ids with --names FILE, a class a line from id 0.")
    if shift:
        remedy = _(
            "The ids would fit if shifted by {shift:+}: give --shift-ids {shift}, or name them with --names FILE.",
            shift,
        )
    elif has_ids and has_matched_ids:
        option_values = "--class NAME" + " --shift-ids 0" * may_be_shifted
        remedy += _(" If the other ids are right, choose the classes to score with {options}.", option_values)
    if set(ids) <= {-1, 0, 1} and "class" in other.source.columns:
        remedy += _(" If they are no and yes, give {option}.", other.source.format_column_option("verdict", "class"))
    location = other.locate_row(int(np.argmax(other.label == unknown[0])))
    raise InputError(FindingCode.UNKNOWN_CLASS, message, remedy, other.source.path, location)


def _find_shift(ids: list[int | str], reference_ids: set[int | str]) -> int:
    return next((step for step in (1, -1) if all(isinstance(i, int) and i + step in reference_ids for i in ids)), 0)


def _join_by_name(reference: AnnotationSet, other: AnnotationSet) -> ClassJoin:
    names, classes = list(reference.classes.display_names), other.classes
    # Open Images' codes, such as /m/01g317, are ids to a set that has their names, and names to one that has not.
    exact = {class_id: index for class_id, index in reference.classes.index_by_id.items() if isinstance(class_id, str)}
    exact |= {name: index for index, name in enumerate(names)}
    codes = zip(classes.display_names, map(str, classes.ids or ()), strict=False)
    exact |= {name: exact[code] for name, code in codes if code.startswith("/") and code in exact}
    declared_names = classes.display_names if classes.is_explicit else ()
    lookups = [(to_key, _index_spellings(names, declared_names, to_key)) for to_key in (casefold_name, to_spelling_key)]
    indices, respelled, used = [], [], set(other.used_classes)
    for class_index, name in enumerate(classes.display_names):
        index = exact.get(
            name, next((lookup[to_key(name)] for to_key, lookup in lookups if to_key(name) in lookup), None)
        )
        if index is None and class_index in used:
            index = lookups[0][1][casefold_name(name)] = len(names)
            names.append(name)
        elif index is not None and class_index in used and name not in exact:
            respelled.append(f"{name} = {names[index]}")
        indices.append(NO_CLASS if index is None else index)
    if respelled:
        message = _(
            "Class names that differ only in case, separators or accents are one: {examples}.",
            format_examples(respelled),
        )
        other = other.add_finding(FindingCode.CLASS_SPELLING, "info", message)
        other = other.add_inference(Inference("class_names", "respelled", message, "--rename"))
    return ClassJoin(other, names, np.array(indices, np.int32))


def _index_spellings(
    names: Sequence[str], declared_names: Sequence[str], to_key: Callable[[str], str]
) -> dict[str, int]:
    """Index `names` by key, but for the keys that either list has in two spellings: those are distinct classes."""
    keys = list(map(to_key, names))
    counts = Counter(keys) | Counter(map(to_key, declared_names))
    return {key: index for index, key in enumerate(keys) if counts[key] == 1}


def to_spelling_key(name: str) -> str:
    """Return a key that is equal for `Stop_sign` and `stop sign`, but not for `A+` and `A-`, or `1.5` and `15`."""
    return _WORD_SEPARATOR.sub("", _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", casefold_name(name))))


def report_extra_classes(
    predictions: AnnotationSet, names: list[str], truth_class_count: int, chosen: list[int]
) -> AnnotationSet:
    """Add a finding to `predictions` for the `names` from `truth_class_count` on: a warning if any is `chosen`."""
    remedy = _("If a class goes by another name, give --rename OLD=NEW.")
    if scored := [names[index] for index in chosen if index >= truth_class_count]:
        message = _(
            "The truth lacks {classes}, whose predictions are all false: {examples}.",
            format_count(len(scored), "class"),
            format_examples(scored),
        )
        return predictions.add_finding(FindingCode.EXTRA_CLASS, "warning", message, remedy)
    if extra := names[truth_class_count:]:
        message = _(
            "Left out by --class: {classes} that the truth lacks: {examples}.",
            format_count(len(extra), "class"),
            format_examples(extra),
        )
        return predictions.add_finding(FindingCode.EXTRA_CLASS, "info", message, remedy)
    return predictions
