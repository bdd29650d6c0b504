"""Resolve the classes that a format defines by convention: placeholders, and ignore regions such as `DontCare`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog
from gtkit.utils.arrays import BoolArray
from gtkit.utils.normalization import parse_bool

IGNORE_REGION_FIELD = "ignore_region"
"""Marks an ignore region in converted labels, whose format has no convention for one."""


def resolve_special_classes(truth: AnnotationSet, predictions: AnnotationSet) -> tuple[AnnotationSet, AnnotationSet]:
    """Return `truth` and `predictions` with the class conventions of their `FormatTraits` applied."""
    truth, predictions = _expand_ignore_regions(truth), _expand_ignore_regions(predictions, is_truth=False)
    return _clear_placeholder(truth, predictions), _clear_placeholder(predictions, truth)


def find_ignore_regions(annotations: AnnotationSet) -> BoolArray:
    """Return the mask of the rows of `annotations` that are regions in which predictions of every class are ignored.

    A class is such a region if all its rows are ignored, and its format or `IGNORE_REGION_FIELD` declares it.
    """
    is_region, names = np.zeros(len(annotations), bool), annotations.classes.display_names
    if not annotations.ignored.any() or not len(names):
        return is_region
    is_candidate = ~np.isin(annotations.label, annotations.label[~annotations.ignored])
    if (name := annotations.source.traits.ignore_region_class) and name in names:
        is_region = annotations.label == names.index(name)
    elif is_candidate.any() and (values := annotations.fields.get(IGNORE_REGION_FIELD)):
        is_region = np.array([bool(parse_bool(str(value))) for value in values])
    return is_region & is_candidate


def _expand_ignore_regions(annotations: AnnotationSet, *, is_truth: bool = True) -> AnnotationSet:
    """Replace each ignore region by a copy for every other class, as matching is per class. Predictions get no copy."""
    if not (is_region := find_ignore_regions(annotations)).any():
        return annotations
    classes, object_rows = annotations.classes, np.flatnonzero(~is_region)
    region_labels = np.setdiff1d(annotations.label[is_region], annotations.label[object_rows])
    kept_labels = np.setdiff1d(np.arange(len(classes)), region_labels)
    if is_truth and not len(kept_labels):
        return annotations
    region_rows = np.flatnonzero(is_region & is_truth)
    object_labels = np.searchsorted(kept_labels, annotations.label[object_rows])
    labels = np.append(object_labels, np.tile(np.arange(len(kept_labels)), len(region_rows)))
    result = annotations.take(np.append(object_rows, np.repeat(region_rows, len(kept_labels))))
    return replace(result, classes=select_classes(classes, kept_labels.tolist()), label=labels.astype(np.int32))


def select_classes(classes: Catalog, indices: Sequence[int]) -> Catalog:
    """Return the entries of `classes` at `indices`."""
    return replace(
        classes,
        names=classes.names and [classes.names[index] for index in indices],
        ids=classes.ids and [classes.ids[index] for index in indices],
        fields=classes.fields.take(np.array(indices, np.intp)),
        merged_ids=None,
    )


def _clear_placeholder(annotations: AnnotationSet, other: AnnotationSet) -> AnnotationSet:
    """Remove the placeholder class of `annotations` unless `other` has it, so the rules for unnamed classes apply."""
    name = annotations.source.traits.placeholder_class
    if name is None or name in other.classes.display_names or name not in annotations.classes.display_names:
        return annotations
    is_placeholder = annotations.label == annotations.classes.display_names.index(name)
    if not (is_placeholder | annotations.ignored).all():
        return annotations
    result = annotations.take(is_placeholder)
    return replace(result, classes=Catalog(), label=np.full(len(result), NO_CLASS, np.int32))
