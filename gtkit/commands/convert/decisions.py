"""Apply the verdicts of a Label review sheet: add a missing object, or change a class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gtkit.commands.convert.editing import Edited, list_row_changes
from gtkit.commands.convert.merging import concatenate_rows
from gtkit.commands.review_workbook import Correction, Review
from gtkit.core.annotation_set import AnnotationSet, Catalog
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.extra_fields import ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import UNKNOWN, match_names
from gtkit.formats.writing.shapes import check_image_sizes, get_image_sizes, group_rows_by_image
from gtkit.geometry.boxes import compute_intersection_areas
from gtkit.i18n.message import Message, _, format_count
from gtkit.options.convert import ConvertOptions
from gtkit.options.input import parse_pairs
from gtkit.transforms.units import is_normalized
from gtkit.utils.arrays import FloatArray
from gtkit.utils.normalization import casefold_name

_MIN_RELABEL_IOU = 0.1  # the evaluation may have used any threshold
_SAME_OBJECT_IOU = 0.5


def apply_review(labels: AnnotationSet, review: Review, is_unedited: bool, options: ConvertOptions) -> Edited:
    """Return `labels` with the corrections of `review`.

    Corrections that the labels already have are skipped. The evaluated file has none, provided that it `is_unedited`
    since it was loaded. For another file, any other correction raises `InputError` without `options.carry_over`.
    """
    if not review.verdict_count:
        message = _("The workbook holds no verdict, so no label was changed.")
        return labels.add_finding(FindingCode.NO_DECISIONS, "warning", message), []
    if labels.boxes is None:
        raise InputError(
            FindingCode.NO_BOXES, _("The table has no box columns."), _("Omit --decisions."), labels.source.path
        )
    is_reviewed_set = review.is_made_for(labels.source)
    labels, entries = _locate_corrections(labels, review, is_reviewed_set, options)
    relabelled: dict[int, int] = {}
    added: dict[tuple[int, int, tuple[float, ...]], None] = {}
    rows_by_image = group_rows_by_image(labels)
    for correction, image, box in entries:
        labels, new_label = _find_or_add_class(labels, correction.new_class, options)
        rows = np.array(rows_by_image[image], np.intp)
        ious = _compute_ious(labels.xywh[rows], box)
        new_class_iou = 0 if is_reviewed_set and is_unedited else ious[labels.label[rows] == new_label].max(initial=0)
        if correction.old_class is None:
            if new_class_iou < _SAME_OBJECT_IOU:
                added[image, new_label, tuple(box.tolist())] = None
            continue
        old_class_ious = ious * (labels.label[rows] == _find_class(labels, correction.old_class, options))
        if new_class_iou >= max(old_class_ious.max(initial=0), _MIN_RELABEL_IOU):
            continue
        if old_class_ious.max(initial=0) < _MIN_RELABEL_IOU:
            message = _(
                "The labels have no object of the class {name} at this box.", format_value(correction.old_class)
            )
            raise _make_row_error(message, review, correction)
        if relabelled.setdefault(int(rows[old_class_ious.argmax()]), new_label) != new_label:
            message = _("An earlier verdict gives this object another class.")
            raise InputError(FindingCode.BAD_DECISION, message, _("Clear one."), review.path, correction.location)
    if not is_reviewed_set and review.truth_hash and (relabelled or added) and not options.carry_over:
        message = _("The workbook was made for other labels than {file}.", labels.source.name)
        remedy = _("Convert the file that was evaluated. If these labels are a later version of it, give --carry-over.")
        raise InputError(FindingCode.OTHER_INPUTS, message, remedy, review.path)
    if skipped_count := len(review.corrections) - len(relabelled) - len(added):
        message = _(
            "Already in the labels, or outside the chosen images: {verdicts}.", format_count(skipped_count, "verdict")
        )
        labels = labels.add_finding(FindingCode.STALE_DECISIONS, "warning", message)
    labels, changes = _relabel_rows(labels, relabelled)
    labels, additions = _add_objects(labels, list(added))
    return labels, changes + additions


def _locate_corrections(
    labels: AnnotationSet, review: Review, is_reviewed_set: bool, options: ConvertOptions
) -> tuple[AnnotationSet, list[tuple[Correction, int, FloatArray]]]:
    """Return `labels` with any image that only the review has, and each correction's image index and box."""
    names = [correction.image for correction in review.corrections]
    images = match_names(labels.images.display_names, names)
    if is_reviewed_set and options.image_set is None:  # the evaluation took these images as empty
        new_names = list(dict.fromkeys(name for name, image in zip(names, images, strict=True) if image == UNKNOWN))
        labels = replace(labels, images=labels.images.append_images(new_names))
        images = match_names(labels.images.display_names, names)
    boxes = np.array([correction.xywh for correction in review.corrections]).reshape(-1, 4)
    if len(boxes) and labels.is_normalized and not is_normalized(boxes):
        check_image_sizes(labels)
    if len(boxes) and labels.was_normalized and is_normalized(boxes):
        sizes = np.where(labels.images.is_unsized[:, None], 1, get_image_sizes(labels))
        boxes = boxes * np.tile(sizes[images], 2)
    entries = []
    for correction, image, box in zip(review.corrections, images.tolist(), boxes, strict=True):
        if image >= 0:
            entries.append((correction, image, box))
        elif image != UNKNOWN or options.image_set is None:
            raise _make_row_error(
                _("The truth has no image {name}.", format_value(correction.image)), review, correction
            )
    return labels, entries


def _make_row_error(message: Message, review: Review, correction: Correction) -> InputError:
    remedy = _("Check that the workbook was made for these labels, with the same --rename. If so, clear this verdict.")
    return InputError(FindingCode.OTHER_INPUTS, message, remedy, review.path, correction.location)


def _find_class(labels: AnnotationSet, name: str, options: ConvertOptions) -> int | None:
    """Return the index of the class `name`, which the workbook may spell as before --rename."""
    names = list(labels.classes.display_names)
    name = name if name in names else dict(parse_pairs(options.rename)).get(name, name)
    keys = list(map(casefold_name, names))
    return names.index(name) if name in names else keys.index(key) if (key := casefold_name(name)) in keys else None


def _find_or_add_class(labels: AnnotationSet, name: str, options: ConvertOptions) -> tuple[AnnotationSet, int]:
    if (index := _find_class(labels, name, options)) is not None:
        return labels, index
    classes, name = labels.classes, dict(parse_pairs(options.rename)).get(name, name)
    extended = replace(
        classes,
        names=classes.names and [*classes.names, name],
        ids=classes.ids and [*classes.ids, name],
        fields=classes.fields.take(np.append(np.arange(len(classes)), -1)),
    )
    return replace(labels, classes=extended if len(classes) else Catalog([name])), len(classes)


def _compute_ious(boxes: FloatArray, box: FloatArray) -> FloatArray:
    intersections = compute_intersection_areas(boxes, np.broadcast_to(box, boxes.shape))
    unions = boxes[:, 2:].prod(axis=1) + box[2:].prod() - intersections
    return intersections / np.where(unions > 0, unions, 1)


def _relabel_rows(labels: AnnotationSet, new_labels: dict[int, int]) -> Edited:
    rows, label, names = np.array(list(new_labels), np.intp), labels.label.copy(), labels.classes.display_names
    label[rows] = list(new_labels.values())
    details = [_("It was {name}.", format_value(names[old_label])) for old_label in labels.label[rows].tolist()]
    labels = replace(labels, label=label)
    return labels, list_row_changes("relabelled", labels, rows, details)


def _add_objects(labels: AnnotationSet, objects: Sequence[tuple[int, int, tuple[float, ...]]]) -> Edited:
    """Append `objects`, each an image index, a class index and a box, to `labels`."""
    if not objects:
        return labels, []
    images, class_indices, boxes = zip(*objects, strict=True)
    additions = replace(
        labels,
        image=np.array(images, np.int32),
        label=np.array(class_indices, np.int32),
        record=np.zeros(len(objects), np.int32),
        boxes=np.array(boxes),
        crowd=np.zeros(len(objects), bool),
        ignored=np.zeros(len(objects), bool),
        area=None,
        score=None if labels.score is None else np.full(len(objects), labels.score.max()),
        fields=ExtraFields(),
    )
    details = [_("Left {left:g}, top {top:g}, {width:g} by {height:g}.", *box) for box in boxes]
    return concatenate_rows(labels, additions), list_row_changes("added", additions, np.arange(len(objects)), details)
