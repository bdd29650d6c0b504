"""Read any in-memory input as an `AnnotationSet`, or as a list of images."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.context import LoadContext
from gtkit.formats.memory import detection
from gtkit.formats.memory.adapters import get_feature_class_names
from gtkit.formats.memory.builder import build_set, split_set
from gtkit.formats.memory.image_objects import ImageObjects, parse_image, parse_image_id
from gtkit.formats.memory.tensors import convert_to_numpy, count_dimensions
from gtkit.formats.validation import validate_values
from gtkit.i18n.message import _
lazy from gtkit.formats.memory.coco import read_coco_dataset, read_coco_results


class ImageList(NamedTuple):
    images: list[ImageObjects]
    is_list: bool
    """The caller chose the order of `images`. Otherwise only their keys identify them."""
    class_names: list[str] | None = None


def read_object(source: Any, context: LoadContext) -> AnnotationSet:
    """Read the in-memory `source` as a set, reporting invalid records to `context`."""
    content = _read_content(source, context)
    if isinstance(content, AnnotationSet):
        return content
    return build_set(context.path, content.images, is_list=content.is_list, class_names=content.class_names)


def read_images(source: Any, context: LoadContext) -> ImageList:
    """Read the in-memory `source` as the images of one batch, with the options in `context`."""
    content = source if isinstance(source, AnnotationSet) else _read_content(source, context)
    if isinstance(content, ImageList):
        return content
    return ImageList(split_set(validate_values(content, context), keeps_masks=_keeps_masks(context)), is_list=False)


def _keeps_masks(context: LoadContext) -> bool:
    """Encoding masks is slow, so it is skipped where a command compares another geometry."""
    return context.role is None or getattr(context.options, "geometry", "mask") in ("mask", "polygon")


def _read_content(source: Any, context: LoadContext) -> AnnotationSet | ImageList:
    if (dataset := detection.get_coco_dataset(source)) is not None:
        return read_coco_dataset(dataset, context, is_api_object=dataset is not source)
    if detection.is_detection_dataset(source):  # iterating it would read the image files
        paths = list(getattr(source, "image_paths", source.annotations))
        images = _parse_images(map(source.annotations.get, paths), context, paths)
        return ImageList(images, True, list(source.classes))
    if detection.is_image(source):
        return ImageList(_parse_images(_unstack_images(source, context), context), is_list=True)
    if detection.is_row_dataset(source):
        return ImageList(_parse_images(source, context), True, get_feature_class_names(source.features))
    if isinstance(source, Mapping):
        if {"images", "annotations", "categories"}.isdisjoint(source):
            return ImageList(_parse_images(source.values(), context, source), is_list=False)
        return read_coco_dataset(source, context, is_api_object=False)
    if not isinstance(source, Iterable) or isinstance(source, str | bytes) or hasattr(source, "dtype"):
        message = _("A {type} cannot be read.", type(source).__name__)
        remedy = _("Give COCO data, or a list with the boxes, labels and scores of each image.")
        raise InputError(FindingCode.UNKNOWN_FORMAT, message, remedy, context.path)
    items = iter(source)  # a generator is consumed one image at a time, so that its pixels can be freed
    first_items = list(islice(items, 1))
    if all(map(detection.is_coco_record, first_items)):
        return read_coco_results([*first_items, *items], context)
    if detection.is_pipeline_record(first_items[0]):
        return ImageList(_parse_images([[*first_items, *items]], context), is_list=True)
    return ImageList(_parse_images(chain(first_items, items), context), is_list=True)


def _unstack_images(image: Any, context: LoadContext) -> Iterable[Any]:
    """Return the images in `image` if it is a dict whose values have an item per image, or else `image` alone."""
    if not isinstance(image, Mapping):
        return [image]
    columns = {key: _to_sequence(value) for key, value in image.items() if not isinstance(value, str)}
    first_image = {key: value[0] for key, value in columns.items() if count_dimensions(value) and len(value)}
    if "objects" in image:
        is_stacked = len(image) > 1 and len(first_image) == len(image)
    elif "boxes" in image:
        first_boxes = first_image.get("boxes")
        is_stacked = count_dimensions(first_boxes) > 1 or detection.is_empty_list(first_boxes)
    else:
        is_stacked = count_dimensions(first_image.get("labels")) > 0
    if not is_stacked:
        return [image]
    columns = {key: value for key, value in columns.items() if count_dimensions(value)}
    if len(lengths := {len(value) for value in columns.values()}) > 1:
        message = _("The stacked values differ in length: {lengths}.", sorted(lengths))
        raise InputError(FindingCode.BAD_CELL, message, _("Give one of each for every image."), context.path)
    return (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))


def _to_sequence(value: Any) -> Any:
    """Return `value` in an indexable form. An indexable tensor keeps its type, which sets the score precision."""
    return value if hasattr(value, "__getitem__") or not hasattr(value, "dtype") else convert_to_numpy(value)


def _parse_images(images: Iterable[Any], context: LoadContext, keys: Iterable[Any] | None = None) -> list[ImageObjects]:
    """Parse `images`. Their `keys`, if any, replace their own ids and names. A rejected image is left empty."""
    parsed_images = []
    for number, (image, key) in enumerate(zip(images, repeat(None) if keys is None else keys, strict=False), 1):
        try:
            parsed = parse_image(image, keeps_masks=_keeps_masks(context), keeps_keypoints=context.reads_keypoints)
            parsed_images.append(parsed if key is None else replace(parsed, image_id=parse_image_id(key), name=None))
        except InputError as error:
            location = _("item {number}", number) if key is None else _("image {name}", key)
            context.report_error(error.relocate(context.path, location))
            image_id = image.get("image_id") if key is None and isinstance(image, Mapping) else key
            parsed_images.append(ImageObjects(image_id=None if image_id is None else parse_image_id(image_id)))
    return parsed_images
