"""Apple's CreateML JSON: a record per image, with the center and size of each box in pixels."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec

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
    convert_record,
    drop_repeated_images,
    omit_keys,
    prefix_directory,
    read_json_records,
)
from gtkit.i18n.message import _, make_noun

TRAITS = FormatTraits("CreateML", has_fixed_box_format=True, has_continuous_pixels=True)

_KEY_ALIASES = {"imagefilename": "image", "filename": "image", "path": "image", "annotation": "annotations"}


class _Coordinates(msgspec.Struct, gc=False):
    x: float
    y: float
    width: float
    height: float


class _Annotation(msgspec.Struct, gc=False):
    label: str | int
    coordinates: _Coordinates


class _Image(msgspec.Struct, gc=False):
    image: str
    annotations: list[Any] | None


def read_createml(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read `files`, which are paths by key, reporting invalid records to `context`."""
    images: list[ImageRecord] = []
    for key, file in files.items():
        images += context.map_valid(partial(_parse_image, key, file, context), read_json_records(file, context))
    source = Source(context.path, TRAITS, tuple(files.values()), make_noun("shape"))
    return add_path_splits(build_from_images(source, drop_repeated_images(images, context), context))


def _parse_image(file_key: str, file: str, context: LoadContext, item: tuple[int, Record]) -> ImageRecord:
    number, record = item
    location = _("{record} {number}", make_noun("image"), number)
    record = {_KEY_ALIASES.get(key.lower(), key): value for key, value in record.items()} | record
    image = convert_record(record, _Image, file, location)

    def parse_shape(shape_item: tuple[int, Any]) -> Shape:
        shape_number, value = shape_item
        annotation = convert_record(value, _Annotation, file, location)
        box = annotation.coordinates
        corners = box.x - box.width / 2, box.y - box.height / 2, box.x + box.width / 2, box.y + box.height / 2
        fields = omit_keys(value, _Annotation.__struct_fields__)
        return Shape(str(annotation.label).strip(), shape_number, corners, fields=fields)

    shapes = context.map_valid(parse_shape, enumerate(image.annotations or (), 1))
    fields = {key: value for key, value in record.items() if key.lower() not in (*_KEY_ALIASES, "image", "annotations")}
    return ImageRecord(prefix_directory(file_key, image.image), shapes, fields=fields)
