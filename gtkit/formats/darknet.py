"""Darknet's result.json: a record per image, with the normalized center and size of each detection."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import Shape
from gtkit.formats.context import LoadContext
from gtkit.formats.image_records import ImageRecord, build_from_images, convert_record, drop_repeated_images, read_utf8
from gtkit.i18n.message import _, make_noun
from gtkit.io.json import decode_json

TRAITS = FormatTraits(_("Darknet results"), has_fixed_box_format=True, has_continuous_pixels=True, holds_results=True)

_FILE_NAME = re.compile(rb'"filename"\s*:\s*"[^"\n]*')
_WINDOWS_SEPARATOR = re.compile(rb"\\\\|\\(?!/|u[0-9a-fA-F]{4})")


class _Coordinates(msgspec.Struct, gc=False):
    center_x: float
    center_y: float
    width: float
    height: float


class _Detection(msgspec.Struct, gc=False):
    name: str
    relative_coordinates: _Coordinates
    confidence: float
    class_id: int | None = None


class _Frame(msgspec.Struct, gc=False):
    objects: list[_Detection]
    frame_id: int = 0
    filename: str | None = None
    """Absent for the frames of a video."""


def read_results(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read the one path in `files`, reporting invalid records to `context`."""
    (file,) = files.values()
    # Darknet prints a Windows path without escaping it, so `data\test.jpg` would hold a tab.
    data = _FILE_NAME.sub(lambda match: _WINDOWS_SEPARATOR.sub(b"/", match[0]), read_utf8(file, context))
    images = context.map_valid(lambda item: _parse_frame(*item, file), enumerate(decode_json(data, list, file), 1))
    source = Source(context.path, TRAITS, (file,), make_noun("detection"))
    result = build_from_images(source, drop_repeated_images(images, context), context)
    return replace(result, images=replace(result.images, sizes=None), is_normalized=bool(len(result)))


def _parse_frame(number: int, record: Any, file: str) -> ImageRecord:
    frame = convert_record(record, _Frame, file, _("{record} {number}", make_noun("image"), number))
    shapes = []
    for detection_number, detection in enumerate(frame.objects, 1):
        x, y, width, height = msgspec.structs.astuple(detection.relative_coordinates)
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        fields = {"score": detection.confidence, "class_id": detection.class_id}
        shapes.append(Shape(detection.name.strip(), detection_number, corners, fields=fields))
    return ImageRecord(frame.filename or str(frame.frame_id), shapes, fields={"frame_id": frame.frame_id})
