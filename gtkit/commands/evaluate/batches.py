"""Parse one batch of an `Evaluator`, and pair the predictions of each image with its targets."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gtkit.alignment.images import match_images
from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.context import LoadContext
from gtkit.formats.memory.builder import build_key_catalog, make_mixed_keys_error
from gtkit.formats.memory.image_objects import ImageObjects, make_missing_key_error, parse_image_id
from gtkit.formats.memory.reader import ImageList, read_images
from gtkit.formats.memory.tensors import convert_to_numpy
from gtkit.i18n.message import _, join_messages
from gtkit.options.input import InputOptions

type ImagePair = tuple[ImageObjects, ImageObjects]


def parse_batch(
    predictions: Any, targets: Any, image_ids: Iterable[Any] | None, options: InputOptions
) -> list[ImagePair]:
    """Return the predictions and the targets of each image, with the same id and name. `targets` may be None.

    Two lists are paired by index, and other inputs by image key. `image_ids` gives keys to the images of a list.
    """
    inputs = {"predictions": predictions} | ({} if targets is None else {"targets": targets})
    lists = {side: _read_side(source, side, options) for side, source in inputs.items()}
    _check_scores(lists["predictions"].images, lists["targets"].images if "targets" in lists else [])
    ordered_lists = {side: content.images for side, content in lists.items() if content.is_list}
    if image_ids is not None:
        is_array_like = hasattr(image_ids, "dtype") or isinstance(image_ids, str | int)
        values = np.ravel(convert_to_numpy(image_ids)) if is_array_like else image_ids
        ordered_lists["image_ids"] = [ImageObjects(image_id=parse_image_id(value)) for value in values]
    if len(set(map(len, ordered_lists.values()))) > 1:
        sizes = (f"{len(images)} {side}" for side, images in ordered_lists.items())
        message = _("The batch has {sizes}.", join_messages(_(" and "), sizes))
        raise InputError(FindingCode.BAD_CELL, message, _("Give one of each for every image."), "batch")
    keys = [_merge_keys(images, number) for number, images in enumerate(zip(*ordered_lists.values(), strict=True), 1)]
    images_by_side = {side: content.images for side, content in lists.items()} | {
        side: list(map(_copy_keys, keys, images, strict=True)) for side, images in ordered_lists.items()
    }
    prediction_images = images_by_side["predictions"]
    if targets is None:
        if image_ids is not None and not lists["predictions"].is_list:  # COCO results omit the empty images
            return _pair_by_key(prediction_images, keys)
        return [(image, _copy_keys(image, ImageObjects())) for image in prediction_images]
    if all(content.is_list for content in lists.values()):
        return list(zip(prediction_images, images_by_side["targets"], strict=True))
    return _pair_by_key(prediction_images, images_by_side["targets"])


def _read_side(source: Any, side: str, options: InputOptions) -> ImageList:
    """Read `source`, with the class names of a dataset in each image, as the images are stored separately."""
    content = read_images(source, LoadContext(Path(side), options, "labels" if side == "targets" else "predictions"))
    names = dict(enumerate(content.class_names or ()))

    def add_label_names(image: ImageObjects) -> ImageObjects:
        label_names = [names.get(label, "") for label in image.columns["labels"].tolist()]
        return replace(image, columns={**image.columns, "label_names": np.array(label_names, str)})

    return content._replace(
        images=[add_label_names(image) if names and len(image) else image for image in content.images]
    )


def _check_scores(predictions: Sequence[ImageObjects], targets: Sequence[ImageObjects]) -> None:
    """Raise `InputError` if `predictions` lack scores, or if the scores show that they were swapped with `targets`."""

    def has_model_scores(images: Sequence[ImageObjects]) -> bool:
        return any((image.columns["scores"] != 1).any() for image in images if "scores" in image.columns)

    unscored_numbers = [
        number for number, image in enumerate(predictions, 1) if len(image) and "scores" not in image.columns
    ]
    declares_scores = any("scores" in image.columns for image in predictions)
    could_be_targets = any(map(len, predictions)) or not declares_scores
    if has_model_scores(targets) and not has_model_scores(predictions) and could_be_targets:
        message = _("The targets have a model's 'scores' and the predictions do not, so they seem to be swapped.")
        remedy = _("Call update(predictions, targets). If the order is right, remove the scores from the targets.")
        raise InputError(FindingCode.BAD_CELL, message, remedy, "batch")
    if unscored_numbers:
        raise make_missing_key_error("scores", "predictions", _("item {number}", unscored_numbers[0]))


def _merge_keys(images: Sequence[ImageObjects], number: int) -> ImageObjects:
    """Return an empty image with the id and name on which `images`, the items `number` of a batch, agree."""
    ids = {image.image_id for image in images if image.image_id is not None}
    named_images = [ImageObjects(name=image.name) for image in images if image.name is not None]
    has_distinct_names = (
        len(named_images) > 1
        and match_images(build_key_catalog(named_images[1:]), build_key_catalog(named_images[:1]))[0] < 0
    )
    if len(ids) > 1 or has_distinct_names:
        keys = ids if len(ids) > 1 else [image.name for image in named_images]
        message = _("The ids of this image differ: {ids}.", format_examples(keys))
        remedy = _('Give one id, such as the index in the dataset: as "image_id" in a dict, or in image_ids=[...].')
        raise InputError(FindingCode.UNKNOWN_IMAGE, message, remedy, "batch", _("item {number}", number))
    # An explicit id is what the truth is joined on, so a path must not override it.
    return ImageObjects(image_id=ids.pop()) if ids else named_images[-1] if named_images else ImageObjects()


def _copy_keys(source: ImageObjects, image: ImageObjects) -> ImageObjects:
    return replace(image, image_id=source.image_id, name=source.name)


def _pair_by_key(predictions: Sequence[ImageObjects], targets: Sequence[ImageObjects]) -> list[ImagePair]:
    """Pair each of `targets` with the item of `predictions` that has its key, or else with no predictions."""
    if predictions and any(image.key is None for image in (*predictions, *targets)):
        raise make_mixed_keys_error("batch")
    indices = match_images(build_key_catalog(targets), build_key_catalog(predictions)).tolist()
    image_by_index = dict(zip(indices, predictions, strict=True))
    unpaired_keys = [
        image.key
        for index, image in zip(indices, predictions, strict=True)
        if index < 0 or image_by_index[index] is not image
    ]
    if unpaired_keys:
        message = _(
            "These predicted images do not each match one image of the batch: {ids}.", format_examples(unpaired_keys)
        )
        raise InputError(FindingCode.UNKNOWN_IMAGE, message, _("Give each image one name in all sets."), "batch")
    return [
        (_copy_keys(target, image_by_index.get(index, ImageObjects())), target) for index, target in enumerate(targets)
    ]
