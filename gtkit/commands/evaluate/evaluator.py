"""Incremental evaluation for a training loop, which supplies images in batches."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any, Self
from uuid import UUID, uuid4

import numpy as np

from gtkit.commands.config import build_options
from gtkit.commands.evaluate.api import Evaluation, evaluate_inputs
from gtkit.commands.evaluate.batches import parse_batch
from gtkit.core.annotation_set import AnnotationSet, Catalog, Id
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.class_names import shift_class_ids
from gtkit.formats.context import LoadContext
from gtkit.formats.loading import Input, load_input
from gtkit.formats.memory.builder import build_set, get_id_sort_key, make_mixed_keys_error
from gtkit.formats.memory.image_objects import ImageObjects
from gtkit.formats.validation import validate_values
from gtkit.i18n.message import _, format_count
from gtkit.options.scoring import EvaluateOptions
lazy from gtkit.commands.evaluate.baseline.stored_report import load_report

type _ImageKey = Id | UUID
"""An image without an id gets a UUID, which is unique across processes and makes `merge` idempotent."""


@dataclass(frozen=True)
class _ImageRecord:
    predictions: ImageObjects
    targets: ImageObjects
    is_duplicate: bool = False
    has_conflict: bool = False
    """Whether the image was added again with different predictions."""


class Evaluator:
    """Accumulate batches of predictions, as in a validation loop, and evaluate them together.

    The result equals that of `gtkit.evaluate`, regardless of batch size and order. Evaluators can be pickled, and those
    of several processes combined with `merge`.

    Args:
        truth: The ground truth, in any form that `gtkit.evaluate` accepts. If None, pass `targets` to each `update`.
        class_names: The name of each integer label: a list indexed from 0, or a dict keyed by label.
        **options: The options of `gtkit.evaluate`. With `geometry="mask"`, masks are stored run-length encoded.

    Raises:
        InputError: `truth` cannot be read, `class_names` has duplicates, or an option is invalid.

    Example:
        >>> evaluator = gtkit.Evaluator(class_names=["car", "person"])
        >>> evaluator.update(
        ...     [{"boxes": [[10, 10, 50, 50]], "scores": [0.9], "labels": [0]}],
        ...     [{"boxes": [[12, 10, 50, 52]], "labels": [0]}],
        ... )
        >>> evaluator.result().counts["tp"]
        1
    """

    def __init__(
        self, truth: Input | None = None, *, class_names: Iterable[str] | Mapping[int, str] | None = (), **options: Any
    ) -> None:
        self._truth_input, self._options = truth, build_options("evaluate", EvaluateOptions, options)
        if self._options.baseline is not None:  # an invalid one fails before the first epoch
            self._options = replace(self._options, baseline=load_report(self._options.baseline))
        given_names = () if class_names is None else class_names
        name_items = given_names.items() if isinstance(given_names, Mapping) else enumerate(given_names)
        self._class_names = {class_id: str(name) for class_id, name in name_items}
        self._images: dict[_ImageKey, _ImageRecord] = {}
        if len(set(self._class_names.values())) < len(self._class_names):
            raise InputError(
                FindingCode.BAD_NAMES,
                _("Two classes have the same name."),
                _("Give each class a unique name in class_names."),
            )
        if not isinstance(truth, str | os.PathLike):  # the caller may modify its object, and pickling needs a copy
            self._truth_input = self._truth
        # Load the truth now, so that an invalid path fails before the first epoch.
        self._merge_key = (
            repr(replace(self._options, config=None)),
            self._class_names,
            None if self._truth is None else _hash_truth(self._truth),
        )

    def __len__(self) -> int:
        """Return the number of distinct images added."""
        return len(self._images)

    def __repr__(self) -> str:
        return f"<Evaluator of {format_count(len(self), 'image')}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_truth"}

    def update(self, predictions: Any, targets: Any = None, *, image_ids: Iterable[Any] | None = None) -> None:
        """Add one batch of images. As in torchmetrics, and unlike in `gtkit.evaluate`, the predictions come first.

        Args:
            predictions: One dict per image with "boxes", "scores" and "labels", and optionally "masks" or "keypoints".
                Values are lists, arrays or tensors, and boxes are (x1, y1, x2, y2) unless `pred_boxes` is given. Any
                other in-memory input of `gtkit.evaluate` is accepted too.
            targets: The ground truth in the same forms, without "scores" and optionally with "iscrowd", "difficult"
                and "area". Required if and only if the evaluator has no `truth`.
            image_ids: The id of each image, if its dicts have no "image_id". Ids are needed to join the images with
                a `truth` that is not a list, and to detect an image that is added twice.

        Raises:
            InputError: The batch is invalid, or its arguments are swapped. No part of it is added.
        """
        if (targets is None) == (self._truth_input is None):
            message = _("There is no truth.") if targets is None else _("The truth is given twice.")
            raise InputError(
                FindingCode.NOT_TRUTH, message, _("Give either Evaluator(truth), or targets with every batch.")
            )
        pairs = parse_batch(predictions, targets, image_ids, self._options)
        records = [
            (uuid4() if image.key is None else image.key, _ImageRecord(image, target)) for image, target in pairs
        ]
        if records:
            self._check_keys(key for key, _record in records)
            self._build_sets(list(dict(records).values()))  # raises on invalid values
            self._add_images(records)

    def merge(self, *others: Evaluator) -> Self:
        """Add the images of other evaluators, such as those of other processes.

        Args:
            *others: Evaluators created with the same arguments as this one.

        Returns:
            This evaluator.

        Raises:
            InputError: The arguments differ, or one image id has two different targets.
        """
        if any(other._merge_key != self._merge_key for other in others):
            message = _("These evaluators differ in their options, their class names or their truth.")
            raise InputError(FindingCode.BAD_OPTION, message, _("Create each evaluator with the same arguments."))
        self._check_keys(key for other in others for key in other._images)
        self._add_images(item for other in others for item in other._images.items())
        return self

    def reset(self) -> None:
        """Remove all images, for the next epoch."""
        self._images = {}

    def result(self) -> Evaluation:
        """Evaluate all images added since the last `reset`.

        Returns:
            An `Evaluation`, as from `gtkit.evaluate`.

        Raises:
            InputError: There are no images, the labels do not correspond to the ground truth, or most images were added
                again with different predictions.
        """
        if not self._images:
            raise InputError(FindingCode.EMPTY_FILE, _("The evaluator has no images."), _("Call update() first."))
        records = list(self._images.values())
        targets, predictions = self._build_sets(records)
        predictions = _report_repeated_targets(_report_duplicates(predictions, records), records)
        if not self._class_names and targets.classes.names is None and not predictions.classes.is_ambiguous:
            # A label that is absent from the targets is still a class.
            class_ids = {*(targets.classes.ids or ()), *(predictions.classes.ids or ())}
            targets = self._declare_classes(targets, sorted(class_ids, key=get_id_sort_key))
        truth = targets if self._truth is None else self._truth
        return evaluate_inputs(truth, predictions, self._options)

    @cached_property
    def _truth(self) -> AnnotationSet | None:
        return None if self._truth_input is None else load_input(self._truth_input, self._options, "labels")

    def _check_keys(self, keys: Iterable[_ImageKey]) -> None:
        """Raise `InputError` unless the new `keys` and the stored ones are all ids, or all generated."""
        has_generated_key = {isinstance(key, UUID) for key in (*keys, *islice(self._images, 1))}
        if len(has_generated_key) > 1:
            raise make_mixed_keys_error("batch")
        truth = self._truth if True in has_generated_key and self._options.image_ids != "from-0" else None
        if truth is not None and truth.source.traits.image_sequence is None and len(truth.images) > 1:
            message = _(
                "The images have no ids or names, and {file} is not a list with the same order.", truth.source.name
            )
            remedy = _('Give one id, such as the index in the dataset: as "image_id" in a dict, or in image_ids=[...].')
            raise InputError(FindingCode.UNKNOWN_IMAGE, message, remedy, "batch")

    def _build_sets(self, records: Sequence[_ImageRecord]) -> tuple[AnnotationSet, AnnotationSet]:
        """Return the targets and the predictions of `records`."""
        targets = self._build_set("targets", [record.targets for record in records])
        predictions = self._build_set("predictions", [record.predictions for record in records])
        return replace(targets, score=None), predictions if len(predictions) else replace(
            predictions, score=np.empty(0)
        )

    def _build_set(self, side: str, images: Sequence[ImageObjects]) -> AnnotationSet:
        context = LoadContext(Path(side), self._options)
        annotations = validate_values(build_set(context.path, images, is_list=True), context)
        if self._class_names and side == "predictions":  # once they have names, `shift_ids` no longer applies
            annotations = shift_class_ids(annotations, self._options.shift_ids)
        return self._declare_classes(annotations, list(self._class_names)) if self._class_names else annotations

    def _declare_classes(self, annotations: AnnotationSet, class_ids: Sequence[Id]) -> AnnotationSet:
        """Return `annotations` with `class_ids` as its explicit class catalog."""
        index_by_id = {class_id: index for index, class_id in enumerate(class_ids)}
        index_by_name = {name: index for index, name in enumerate(self._class_names.values())}
        # A library's own class name takes precedence over its id, which may follow another numbering.
        new_labels = (
            [index_by_id.get(class_id, -1) for class_id in annotations.classes.ids or ()]
            if annotations.classes.names is None
            else [index_by_name.get(name, index_by_id.get(name, -1)) for name in annotations.classes.names]
        )
        label = np.array(new_labels, np.int32)[annotations.label]
        if len(unknown_rows := np.flatnonzero(label < 0)):
            name = annotations.classes.display_names[annotations.label[unknown_rows[0]]]
            message = _(
                "The label {label} has no name in class_names, which has the ids {ids}.",
                name,
                format_examples(class_ids),
            )
            remedy = _("Name every class. If the labels start at 1, give a dict.")
            raise InputError(
                FindingCode.UNKNOWN_CLASS,
                message,
                remedy,
                annotations.source.path,
                annotations.locate_row(unknown_rows[0]),
            )
        classes = Catalog(list(self._class_names.values()) or None, class_ids, is_explicit=True)
        return replace(annotations, classes=classes, label=label)

    def _add_images(self, images: Iterable[tuple[_ImageKey, _ImageRecord]]) -> None:
        new_images: dict[_ImageKey, _ImageRecord] = {}
        for image_id, image in images:
            previous = new_images.get(image_id) or self._images.get(image_id)
            new_images[image_id] = (
                image
                if previous is None or isinstance(image_id, UUID)
                else _merge_duplicates(previous, image, image_id)
            )
        self._images |= new_images


def _hash_truth(truth: AnnotationSet) -> bytes:
    columns = (column.tobytes() for column in (truth.image, truth.label, truth.xywh, truth.ignored))
    return sha256(
        b"".join([repr((truth.images.display_names, truth.classes.display_names)).encode(), *columns])
    ).digest()


def _merge_duplicates(first: _ImageRecord, second: _ImageRecord, image_id: Id) -> _ImageRecord:
    """Merge two records of one image, keeping the same predictions regardless of argument order.

    A model's output for an image can vary slightly between batches.
    """
    if first.targets.serialize_columns() != second.targets.serialize_columns():
        message = _("The id {id} is given to two images with different targets.", format_value(image_id))
        raise InputError(
            FindingCode.REPEATED_IMAGE, message, _("Give ids that are unique in the whole dataset."), "targets"
        )
    has_conflict = (
        first.has_conflict
        or second.has_conflict
        or first.predictions.serialize_columns() != second.predictions.serialize_columns()
    )
    return replace(
        min(first, second, key=lambda image: image.predictions.serialize_columns()),
        is_duplicate=True,
        has_conflict=has_conflict,
    )


def _report_duplicates(predictions: AnnotationSet, images: Sequence[_ImageRecord]) -> AnnotationSet:
    duplicate_names = sorted(str(image.predictions.key) for image in images if image.is_duplicate)
    conflicting_names = sorted(str(image.predictions.key) for image in images if image.has_conflict)
    remedy = _("Call reset() between epochs, and give each image its own id.")
    if len(conflicting_names) > max(len(images) / 2, 1):
        message = _(
            "{count:,} of {images} were added again with different predictions.",
            len(conflicting_names),
            format_count(len(images), "image"),
        )
        raise InputError(FindingCode.REPEATED_IMAGE, message, remedy, predictions.source.path)
    if conflicting_names:
        message = _(
            "Only one set of predictions counts for each image that was added again with different ones: {images}.",
            format_examples(conflicting_names),
        )
        predictions = predictions.add_finding(FindingCode.REPEATED_IMAGE, "warning", message, remedy)
    elif duplicate_names:
        message = _(
            "Counted once, though given again: {count}: {images}.",
            format_count(len(duplicate_names), "image"),
            format_examples(duplicate_names),
        )
        predictions = predictions.add_finding(FindingCode.REPEATED_IMAGE, "info", message)
    return predictions


def _report_repeated_targets(predictions: AnnotationSet, images: Sequence[_ImageRecord]) -> AnnotationSet:
    """Add a warning to `predictions` if `images` have no ids, and their targets suggest that an epoch was repeated."""
    boxes = [image.targets.columns["boxes"].tobytes() for image in images if image.targets.key is None]
    boxes = list(filter(None, boxes))
    repeated_count = len(boxes) - len(set(boxes))
    if not repeated_count or 2 * repeated_count < len(boxes):
        return predictions
    message = _(
        "{count:,} of {images} repeat the target boxes of another. They have no ids, so each of them counts.",
        repeated_count,
        format_count(len(images), "image"),
    )
    remedy = _("Call reset() between epochs, and give each image its own id.")
    return predictions.add_finding(FindingCode.REPEATED_IMAGE, "warning", message, remedy)
