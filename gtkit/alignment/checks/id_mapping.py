"""Detect, from box overlap, numeric ids that refer to other images or classes than they appear to."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gtkit.alignment.checks.sampling import count_matched_objects, is_large_improvement, pair_labels, sample_sets
from gtkit.alignment.images import apply_image_ids, match_images
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, ImageCatalog
from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import UNKNOWN, match_ids
from gtkit.formats.class_names import is_numbered
from gtkit.i18n.message import _
from gtkit.options.input import ImageIds, InputOptions
from gtkit.utils.arrays import BoolArray, IntArray
from gtkit.utils.normalization import normalize_id, strip_image_extension

_IMAGE_ID_READINGS = {
    "ids": _("the truth's ids"),
    "stems": _("file stems"),
    "from-0": _("positions among the truth's images, from 0"),
    "from-1": _("positions among the truth's images, from 1"),
}
_SHIFT_REMEDY = _(
    "Give --shift-ids {shift}, or name them with --names FILE, a class a line from id 0. --shift-ids 0 insists."
)
_NAMES_REMEDY = _("Correct the ids, or name them with --names FILE, a class a line from id 0. --shift-ids 0 insists.")
_EVIDENCE = _("{reading}. Then {better} of {total} sampled boxes have the right class, not {fit}.")
_MIN_MATCHES = 5


def check_image_ids(truth: AnnotationSet, predictions: AnnotationSet, options: InputOptions) -> None:
    """Raise `InputError` if the image ids of `predictions` fit `truth` far better as file stems or positions.

    A data loader yields such positions. Nothing is tested if `options` states how to read the ids.
    """
    images = predictions.images
    if options.image_ids or predictions.boxes is None or not len(images) or not is_numbered(images):
        return
    current = match_images(truth.images, images)
    alternatives = {
        name: match_images(truth.images, apply_image_ids(truth.images, images, name))
        for name in _list_plausible_readings(truth.images, images, current)
    }
    alternatives = {
        name: indices for name, indices in alternatives.items() if indices.min() >= 0 and (indices != current).any()
    }
    if not alternatives:
        return
    old_count, _max_count = _count_matches(truth, predictions, current)
    for name, indices in alternatives.items():
        new_count, max_count = _count_matches(truth, predictions, indices)
        if new_count >= _MIN_MATCHES and is_large_improvement(new_count, old_count, max_count):
            message = _(
                "The image ids seem to be {reading}. Read that way, {better} sampled objects have a box; "
                "as they are, {fit}.",
                _IMAGE_ID_READINGS[name],
                new_count,
                old_count,
            )
            given = "ids" if truth.images.ids and name != "ids" else "stems"
            remedy = _("Give {option} {other}, or {option} {given} to insist.", "--image-ids", name, given)
            raise InputError(FindingCode.WRONG_IMAGE_IDS, message, remedy, predictions.source.path)


def check_class_ids(truth: AnnotationSet, predictions: AnnotationSet, indices: IntArray, shift: int) -> None:
    """Raise `InputError` if the class ids of `predictions` fit `truth` far better under another mapping.

    `indices` holds the truth's class index for each predicted class, after `shift` is added to the ids.
    """
    truth_ids, predicted_ids = (
        [normalize_id(i) for i in annotation_set.classes.ids or ()] for annotation_set in (truth, predictions)
    )
    if not truth_ids or not all(isinstance(i, int) for i in truth_ids + predicted_ids):
        return
    if truth.images is not predictions.images and truth.images.identifiers != predictions.images.identifiers:
        return  # boxes can be compared only once the images are joined
    true_labels, predicted_labels = pair_labels(truth, predictions.take(predictions.label != NO_CLASS))
    ids, true_ids = np.array(predicted_ids, object)[predicted_labels], np.array(truth_ids, object)[true_labels]
    old_count = int(np.sum(indices[predicted_labels] == true_labels))
    readings = [
        (
            _("The class ids are shifted: they fit once 1 is added"),
            ids == true_ids - 1,
            _SHIFT_REMEDY.format(shift + 1),
        ),
        (
            _("The class ids are shifted: they fit once 1 is subtracted"),
            ids == true_ids + 1,
            _SHIFT_REMEDY.format(shift - 1),
        ),
        (
            _("The class ids count the truth's classes from 0, as 80-class COCO models do"),
            ids == true_labels,
            _NAMES_REMEDY,
        ),
        (_("The class ids count the truth's classes from 1"), ids == true_labels + 1, _NAMES_REMEDY),
        (*_fit_class_order(truth, ids.tolist(), true_labels.tolist()), _NAMES_REMEDY),
    ]
    # Roboflow gives id 0 to a parent category with no objects, and COCO to nothing. YOLO gives it to the first class.
    is_zero_unused = 0 not in (truth_ids[index] for index in truth.used_classes)
    for description, is_right, remedy in readings:
        new_count, is_moved = int(is_right.sum()), is_right & (ids != true_ids)
        # One class that is always taken for its neighbour is a poor model, not a shift.
        moves_several = len(set(true_labels[is_moved])) > 1 and new_count >= 8
        is_reordered = moves_several and is_large_improvement(new_count, old_count, len(ids))
        counts_from_zero = is_zero_unused and 0 in ids[is_moved] and new_count >= max(3, 2 * old_count)
        if (is_reordered or counts_from_zero) and new_count >= 0.6 * len(ids):
            message = _EVIDENCE.format(description, new_count, len(ids), old_count)
            raise InputError(FindingCode.SHIFTED_CLASSES, message, remedy, predictions.source.path)
    _check_swapped_classes(truth, predictions, indices[predicted_labels], true_labels)


def check_class_list(
    truth: AnnotationSet, predictions: AnnotationSet, indices: IntArray, options: InputOptions
) -> None:
    """Raise `InputError` if the ids of `predictions` were named from the wrong class list.

    Several names then match another class of `truth` than the one in `indices`.
    """
    classes = predictions.classes
    is_named_by_list = classes.ids and not is_numbered(classes) and not classes.is_ambiguous
    if not is_named_by_list or options.shift_ids == 0 or predictions.boxes is None or len(truth.classes) < 2:
        return
    true_labels, predicted_labels = pair_labels(truth, predictions.take(predictions.label != NO_CLASS))
    ids = np.array(classes.ids, object)[predicted_labels]
    description, is_right = _fit_class_order(truth, ids.tolist(), true_labels.tolist())
    was_right = indices[predicted_labels] == true_labels
    moved = set(indices[predicted_labels[is_right & ~was_right]].tolist())
    new_count, old_count = int(is_right.sum()), int(was_right.sum())
    # Names that the truth lacks may be synonyms, which `check_extra_classes` handles.
    moves_several = len(moved) > 1 and any(0 <= index < len(truth.classes) for index in moved)
    if moves_several and is_large_improvement(new_count, old_count, len(ids)) and new_count >= 0.6 * len(ids):
        remedy = _("Correct the list of class names, or the ids with --shift-ids. --shift-ids 0 insists.")
        message = _EVIDENCE.format(description, new_count, len(ids), old_count)
        raise InputError(FindingCode.SHIFTED_CLASSES, message, remedy, predictions.source.path)


def _list_plausible_readings(truth_images: ImageCatalog, images: ImageCatalog, current: IntArray) -> Iterator[ImageIds]:
    """Yield the readings of the ids of `images` that may give another complete join than `current`.

    These tests cost a fraction of a join by name.
    """
    ids = images.ids or ()
    yield "ids"
    file_names = (name.replace("\\", "/").rpartition("/")[2] for name in truth_images.identifiers)
    by_stem = match_ids([normalize_id(strip_image_extension(name).replace("_", "")) for name in file_names], ids)
    if ids and (by_stem != UNKNOWN).all() and (by_stem != current).any():
        yield "stems"
    numbers = set(map(normalize_id, ids))
    if numbers.issubset(range(len(truth_images))):
        yield "from-0"
    if numbers.issubset(range(1, len(truth_images) + 1)):
        yield "from-1"


def _count_matches(truth: AnnotationSet, predictions: AnnotationSet, image_indices: IntArray) -> tuple[int, int]:
    """Return how many sampled objects are matched under this join of the images, and how many could be."""
    is_joined = image_indices[predictions.image] >= 0
    joined = replace(predictions, images=truth.images, image=image_indices[predictions.image]).take(is_joined)
    objects, boxes = sample_sets(truth, joined)
    return count_matched_objects(objects, boxes), min(len(objects), len(boxes))


def _check_swapped_classes(
    truth: AnnotationSet, predictions: AnnotationSet, predicted_labels: IntArray, true_labels: IntArray
) -> None:
    """Detect swapped ids. A poor model may confuse two classes, but not in both directions nearly every time."""
    totals = Counter(predicted_labels.tolist())
    cells = Counter(zip(predicted_labels.tolist(), true_labels.tolist(), strict=True))
    moves = {a: b for (a, b), count in cells.items() if a != b and count >= max(_MIN_MATCHES, 0.8 * totals[a])}
    if moves and moves.keys() == set(moves.values()):
        names = format_examples(truth.classes.display_names[index] for index in sorted(moves))
        message = _(
            "The class ids of {names} seem to have changed places: the boxes of each lie on another's objects.", names
        )
        raise InputError(FindingCode.SHIFTED_CLASSES, message, _NAMES_REMEDY, predictions.source.path)


def _fit_class_order(truth: AnnotationSet, ids: list[int], true_labels: list[int]) -> tuple[str, BoolArray]:
    """Map each id to the class that it most often overlaps. Return a description, and which pairs then agree."""
    label_of_id: dict[int, int] = {}
    for (class_id, label), count in Counter(zip(ids, true_labels, strict=True)).most_common():
        if count >= _MIN_MATCHES and class_id not in label_of_id and label not in label_of_id.values():
            label_of_id[class_id] = label
    is_right = np.array([label_of_id.get(i) == label for i, label in zip(ids, true_labels, strict=True)], bool)
    meanings = format_examples(
        (f"{class_id} = {truth.classes.display_names[label]}" for class_id, label in label_of_id.items()), 4
    )
    return _("The class ids seem to follow another list of classes: {examples}", meanings), is_right
