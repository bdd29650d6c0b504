"""The metadata.jsonl of a Hugging Face image folder: a line per image, with parallel lists under `objects`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import Shape
from gtkit.formats.context import LoadContext
from gtkit.formats.image_records import (
    ImageRecord,
    Record,
    add_path_splits,
    build_from_images,
    convert_numeric_classes,
    convert_record,
    drop_repeated_images,
    make_record_error,
    omit_keys,
    prefix_directory,
    read_json_records,
)
from gtkit.i18n.message import Message, _, make_noun

TRAITS = FormatTraits("Hugging Face", has_continuous_pixels=True)

# The library does not fix the keys under `objects`. The first of each group that is present is used.
_KEY_ALIASES = {
    "bbox": "bbox bboxes boxes box",
    "category": "category_name category_names class_name label_name category categories label labels class classes "
    "category_id category_ids class_id name names",
    "score": "score scores confidence confidences",
}
KEYS_BY_FIELD = {name: keys.split() for name, keys in _KEY_ALIASES.items()}


class _Image(msgspec.Struct, gc=False):
    file_name: str
    objects: dict[str, Any] | list[dict[str, Any]] | None
    width: float | None = None
    height: float | None = None


class _Object(msgspec.Struct, gc=False):
    bbox: tuple[float, float, float, float]
    category: str | int = ""
    area: float | None = None
    segmentation: Any = None


def read_metadata(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read `files`, which are paths by key, reporting invalid lines to `context`."""
    images: list[ImageRecord] = []
    for key, file in files.items():
        images += context.map_valid(partial(_parse_image, key, file), read_json_records(file, context))
    source = Source(context.path, TRAITS, tuple(files.values()), make_noun("line"))
    result = build_from_images(source, drop_repeated_images(images, context), context)
    areas = result.fields.get("area")
    result = replace(result, box_format="xywh", area=None if areas is None else np.array(areas, float))
    return add_path_splits(convert_numeric_classes(result))


def _parse_image(file_key: str, file: str, item: tuple[int, Record]) -> ImageRecord:
    number, record = item
    location = _("line {number}", number)
    image = convert_record(record, _Image, file, location)
    objects = _transpose_lists(image.objects, file, location) if isinstance(image.objects, dict) else image.objects
    shapes = []
    for fields in map(_normalize_keys, objects or ()):
        value = convert_record(fields, _Object, file, location)
        extra_fields = omit_keys(fields, _Object.__struct_fields__) | {"area": value.area}
        shapes.append(Shape(str(value.category).strip(), number, value.bbox, value.segmentation, fields=extra_fields))
    return ImageRecord(
        prefix_directory(file_key, image.file_name),
        shapes,
        (image.width or 0, image.height or 0),
        omit_keys(record, _Image.__struct_fields__),
    )


def _transpose_lists(objects: Record, file: str, location: Message) -> list[Record]:
    """Return a record per object from the parallel lists in `objects`. Any other value applies to every object."""
    columns = {key: value for key, value in objects.items() if isinstance(value, list)}
    constants = omit_keys(objects, columns)
    lengths = {key: len(value) for key, value in columns.items()}
    if len(set(lengths.values()) - {0}) > 1:
        raise make_record_error(_("the lists under objects differ in length: {lengths}", lengths), file, location)
    return [
        constants | {key: values[index] for key, values in columns.items() if values}
        for index in range(max(lengths.values(), default=0))
    ]


def _normalize_keys(record: Record) -> Record:
    """Rename the keys of `record` to those of `KEYS_BY_FIELD`, in place."""
    for name, keys in KEYS_BY_FIELD.items():
        if key := next(filter(record.__contains__, keys), None):
            record[name] = record.pop(key)
    return record
