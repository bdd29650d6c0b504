"""Rules for sets without boxes: conflicting, repeated and empty labels, and class directories with no image."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gtkit.commands.check.image_files import UNKNOWN_CONTENT
from gtkit.commands.check.problems import Problem, build_row_problems
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog
from gtkit.core.diagnostics import Finding, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.directories.reader import TRAITS as DIRECTORY_TRAITS
from gtkit.i18n.message import Message, _, format_count
from gtkit.utils.arrays import IntArray, factorize_values, sort_unique
from gtkit.utils.normalization import casefold_name

# A set is multi-label if more images than both of these have several labels.
_MAX_CONFLICT_COUNT, _MAX_CONFLICT_PROPORTION = 2, 0.25


def find_label_problems(labels: AnnotationSet, content_ids: IntArray) -> Iterator[Problem]:
    """Yield the empty, conflicting and repeated labels of `labels`. Images with equal `content_ids` are one image."""
    is_empty = np.array([not name.strip() for name in labels.classes.display_names] + [False])[labels.label]
    empty_labels, labels = labels.take(is_empty), labels.take(~is_empty & (labels.label != NO_CLASS))
    name_ids = factorize_values(labels.images.identifiers)[1]
    image_ids = np.where(content_ids == UNKNOWN_CONTENT, name_ids, len(name_ids) + content_ids)[labels.image]
    first_rows = _find_first_rows(image_ids)
    is_conflicting = labels.label != labels.label[first_rows]
    conflict_count, image_count = len(sort_unique(image_ids[is_conflicting])), len(sort_unique(image_ids))
    has_label_lists = (is_conflicting & (labels.record == labels.record[first_rows])).any()
    if has_label_lists or conflict_count > max(_MAX_CONFLICT_COUNT, _MAX_CONFLICT_PROPORTION * image_count):
        message = _(
            "The set is read as multi-label: {count:,} of {images} have several labels.",
            conflict_count,
            format_count(image_count, "image"),
        )
        remedy = _("If each image should have one label, keep the right one.")
        finding = Finding(FindingCode.REPEATED_IMAGE, "info", message, labels.source.name, "", remedy)
        yield Problem.from_findings([finding])
    else:
        message, remedy = _("The label is empty in {records}."), _("Name the class, or remove the row.")
        rows = np.arange(len(empty_labels))
        yield from build_row_problems(
            empty_labels, rows, FindingCode.NO_CLASS, "warning", message, remedy, [""] * len(rows)
        )
        rows = np.flatnonzero(is_conflicting)
        message = _("The same image has another label in {records}.")
        remedy = _("Keep the right label, unless the image shows both classes.")
        details = (_describe_original(labels, row, first_rows[row]) for row in rows.tolist())
        yield from build_row_problems(
            labels, rows, FindingCode.CONFLICTING_CLASSES, "warning", message, remedy, details
        )
    # A copy in another split is a leak, and is reported as that.
    split_ids = sum((mask * index for index, mask in enumerate(labels.images.splits.values(), 1)), 0 * name_ids)
    originals = _find_first_rows(image_ids, labels.label, split_ids[labels.image])
    rows = np.flatnonzero(originals != np.arange(len(labels)))
    message, remedy = _("An image is repeated with the same label in {records}."), _("Remove the copy.")
    details = (_describe_original(labels, row, originals[row]) for row in rows.tolist())
    yield from build_row_problems(labels, rows, FindingCode.DUPLICATE, "warning", message, remedy, details)


def _find_first_rows(*keys: IntArray) -> IntArray:
    """Return, for each row, the first row with the same `keys`."""
    codes = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        _values, first_rows, codes = np.unique(
            codes * (int(key.max(initial=0)) + 1) + key, return_index=True, return_inverse=True
        )
    return np.asarray(first_rows[codes])


def _describe_original(labels: AnnotationSet, row: int, original: int) -> Message:
    name, original_name = (labels.images.display_names[labels.image[index]] for index in (row, original))
    label = format_value(labels.classes.display_names[labels.label[original]])
    if name != original_name:
        return _("The file is identical to {name}, labelled {label}.", format_value(original_name), label)
    return _("It is labelled {label} in {word} {record}.", label, labels.source.record_noun, labels.record[original])


def add_empty_directories(labels: AnnotationSet) -> AnnotationSet:
    """Return `labels` with a class for each directory that is beside its class directories and has no image."""
    if labels.source.traits != DIRECTORY_TRAITS or not labels.source.path.is_dir():
        return labels
    known_keys = set(map(casefold_name, labels.classes.display_names))
    directories = [directory.split("/") for directory in set(map(os.path.dirname, labels.images.identifiers))]
    parents = {
        labels.source.path.joinpath(*parts[:depth])
        for parts in directories
        for depth in [index for index, part in enumerate(parts) if casefold_name(part) in known_keys][:1]
    }
    # The set may have been restricted to a split or renamed, so only a directory with no visible entry counts.
    names = {
        child.name
        for parent in parents
        for child in parent.glob("[!.]*/")
        if casefold_name(child.name) not in known_keys and not any(child.glob("[!.]*"))
    }
    return replace(labels, classes=Catalog.from_ambiguous([*labels.classes.display_names, *sorted(names)]))


def find_empty_classes(labels: AnnotationSet) -> Iterator[Problem]:
    """Yield the classes that `labels`, a set without boxes, declares and gives to no image."""
    if names := [name for name, count in labels.class_counts.items() if name and not count]:
        message = _(
            "There is no image of {classes}: {names}.", format_count(len(names), "class"), format_examples(names)
        )
        remedy = _("Add images, or remove the class.")
        finding = Finding(FindingCode.EMPTY_CLASS, "warning", message, labels.source.name, "", remedy)
        yield Problem(finding, [_("The class has no image.")] * len(names), [_("class {name}", name) for name in names])
