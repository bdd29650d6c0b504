"""Prepare sets without boxes, which label whole images, for `agree` and `diff`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.utils.arrays import IntArray, argmin_by_group

_MIN_IMAGES = 5  # with fewer, any image with several labels is a large proportion
_MAX_ACCIDENTAL_PROPORTION = 0.05


def check_same_kind(sets: Sequence[AnnotationSet]) -> None:
    """Raise `InputError` if some of `sets` have boxes and others do not."""
    set_by_kind = {labels.boxes is None: labels for labels in reversed(sets)}
    if len(set_by_kind) > 1:
        message = _("This has no boxes, but {file} has.", set_by_kind[False].source.name)
        remedy = _(
            "Give sets that all have boxes or all label whole images. In a table, name the box columns x, y, w, h."
        )
        raise InputError(FindingCode.NO_BOXES, message, remedy, set_by_kind[True].source.path)


def resolve_image_labels(labels: AnnotationSet) -> AnnotationSet:
    """Return `labels` with a class in every row and no scores. Without a class column, the verdicts are the classes."""
    if len(labels.classes) or not len(labels):
        labels = labels if labels.verdict is None else labels.take(labels.verdict)
    elif labels.verdict is not None:
        labels = replace(labels, classes=Catalog(["no", "yes"]), label=labels.verdict.astype(np.int32))
    else:
        remedy = _("Name one column 'label', or give --column class=NAME.")
        raise InputError(FindingCode.CLASS_NEEDED, _("The table has no column of labels."), remedy, labels.source.path)
    if labels.score is not None and (labels.score != labels.score[:1]).any():
        message = _("The set has scores. They are not used, so every label counts, however low its score.")
        labels = labels.add_finding(FindingCode.UNUSED_SCORES, "warning", message)
    return replace(labels, score=None, verdict=None)


def drop_empty_labels(labels: AnnotationSet) -> AnnotationSet:
    """Return `labels` without the class whose name is empty, and without its rows. Their images remain."""
    names = list(labels.classes.display_names)
    if "" not in names:
        return labels
    index = names.index("")
    labels = labels.take(labels.label != index)
    classes = Catalog.from_ambiguous(names[:index] + names[index + 1 :])
    return replace(labels, classes=classes, label=labels.label - (labels.label > index))


def drop_repeated_labels(labels: AnnotationSet) -> AnnotationSet:
    """Return `labels` with one row for each image and class."""
    return labels.take(argmin_by_group(labels.image.astype(np.int64) * len(labels.classes) + labels.label))


def count_image_labels(labels: AnnotationSet) -> IntArray:
    """Return the number of distinct labels of each image of `labels`."""
    return np.bincount(drop_repeated_labels(labels).image, minlength=len(labels.images))


def infer_multi_label(sets: Collection[AnnotationSet]) -> bool:
    """Return whether an image of `sets` may have several labels. Raise `InputError` if so few do that it is unclear."""
    label_counts = list(map(count_image_labels, sets))
    multiple_count = sum(int(np.count_nonzero(counts > 1)) for counts in label_counts)
    image_count = sum(map(len, label_counts))
    is_unclear = 0 < multiple_count <= max(1, _MAX_ACCIDENTAL_PROPORTION * image_count)
    if is_unclear and image_count >= _MIN_IMAGES * len(sets):
        labels, counts = next(pair for pair in zip(sets, label_counts, strict=True) if (pair[1] > 1).any())
        message = _("This image is listed under several classes, and most others under one.")
        remedy = _("Keep one label per image. If an image may have several labels, give --multi-label.")
        location = labels.locate_row(np.argmax(counts[labels.image] > 1))
        raise InputError(FindingCode.REPEATED_IMAGE, message, remedy, labels.source.path, location)
    return multiple_count > 0
