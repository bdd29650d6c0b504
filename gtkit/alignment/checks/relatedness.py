"""Detect label sets that have image names in common, but few objects or classes."""

from collections.abc import Sequence

import numpy as np

from gtkit.alignment.checks.class_names import suggest_any_renaming, suggest_renaming
from gtkit.alignment.symmetric import SymmetricAlignment
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.similar_names import find_similar_names
from gtkit.i18n.message import _, format_count
from gtkit.options.input import InputOptions
from gtkit.utils.arrays import BoolArray, indices_to_mask
from gtkit.utils.normalization import casefold_name

_MAX_IOU_THRESHOLD = 0.5  # at a stricter threshold, a low match rate proves nothing
_MIN_SAMPLE_SIZE, _LARGE_SAMPLE_SIZE = 5, 30
_CHANCE_MATCH_RATE, _LOW_MATCH_RATE = 0.05, 0.2


def check_relatedness(
    alignment: SymmetricAlignment,
    match_count: int,
    object_count: int,
    iou_threshold: float,
    *,
    requires_same_images: bool,
) -> list[Finding]:
    """Warn or raise `InputError` if `match_count` is a very small proportion of `object_count`.

    The counts are of objects in `alignment`, matched across its sets at `iou_threshold`. `requires_same_images` is
    true for annotators, and false for dataset versions, since a new version may replace the image files.
    """
    if (
        iou_threshold > _MAX_IOU_THRESHOLD
        or object_count < _MIN_SAMPLE_SIZE
        or match_count >= _LOW_MATCH_RATE * object_count
    ):
        return []
    message = _(
        "On the images that the sets share, only {paired:,} of {objects} meet a counterpart.",
        match_count,
        format_count(object_count, "object"),
    )
    remedy = _("Check that the sets describe the same images, at the same size.")
    if not (_mark_used_classes(alignment.sets).sum(axis=0) > 1).any():
        message = _("{message} Nor have the sets a class in common.", message)
        raise InputError(FindingCode.UNRELATED_SETS, message, remedy)
    is_large_sample = object_count >= _LARGE_SAMPLE_SIZE
    if requires_same_images and is_large_sample and match_count < _CHANCE_MATCH_RATE * object_count:
        message = _("{message} Chance alone would do as well.", message)
        raise InputError(FindingCode.UNRELATED_SETS, message, remedy)
    return [Finding(FindingCode.UNRELATED_SETS, "warning", message, remedy=remedy)] if is_large_sample else []


def check_class_names(alignment: SymmetricAlignment, has_class_list: bool, options: InputOptions) -> None:
    """Raise `InputError` if the sets of `alignment` name one class differently, which would count as disagreement.

    Two similar names are distinct classes if one set uses both, if one lists both and every set `has_class_list`, or
    if `options` renames one to itself.
    """
    names, is_used = alignment.classes.display_names, _mark_used_classes(alignment.sets)
    has_class = alignment.lists_class if has_class_list else is_used
    indices = {name: index for index, name in enumerate(names) if casefold_name(name) not in options.distinct_classes}
    for is_used_by_set in is_used:
        set_names = [name for name, index in indices.items() if is_used_by_set[index]]
        other_names = [name for name, index in indices.items() if not is_used_by_set[index] and is_used[:, index].any()]
        similar = find_similar_names(set_names, other_names).items() if other_names else ()
        if pairs := [(a, b) for a, b in similar if not (has_class[:, indices[a]] & has_class[:, indices[b]]).any()]:
            message = _(
                "One set has the class {first}, and another {second}.",
                format_value(pairs[0][0]),
                format_value(pairs[0][1]),
            )
            raise InputError(FindingCode.SIMILAR_CLASSES, message, suggest_renaming(pairs))
    if is_used.any(axis=1).sum() > 1 and alignment.lists_class.sum(axis=0).max() == 1 and not options.distinct_classes:
        used_names = [names[index] for index in np.flatnonzero(is_used.any(axis=0)).tolist()]
        message = _("No class is used in more than one set: {examples}.", format_examples(used_names))
        raise InputError(FindingCode.NO_COMMON_CLASSES, message, suggest_any_renaming(used_names[0]))


def _mark_used_classes(sets: Sequence[AnnotationSet]) -> BoolArray:
    """Return a (sets, classes) mask of the classes that have at least one row."""
    return np.array([indices_to_mask(labels.label, len(labels.classes)) for labels in sets])
