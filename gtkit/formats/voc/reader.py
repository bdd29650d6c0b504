"""Pascal VOC XML, a file per image."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from lxml import etree

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, InputError
from gtkit.core.extra_fields import SEGMENTATION_FIELD, ExtraFields
from gtkit.core.file_versions import pin_versions
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.segmentation import rotate_box
from gtkit.core.source import Source
from gtkit.formats.builder import (
    build_annotation_set,
    build_image_catalog,
    build_score_column,
    collect_field_columns,
    collect_field_values,
    compute_bounding_box,
    report_rotated_boxes,
)
from gtkit.formats.context import LoadContext
from gtkit.i18n.message import _, make_noun
from gtkit.io.filesystem import cache_archives
from gtkit.io.xml import Element, make_xml_parser, parse_image_size, parse_xml, parse_xml_number
from gtkit.utils.arrays import FloatArray, IntArray
from gtkit.utils.normalization import parse_bool, parse_scalar
from gtkit.utils.parallel import map_in_processes, partition_items
from gtkit.utils.parsing import parse_float

TRAITS = FormatTraits("Pascal VOC", "per_file", "voc", has_fixed_box_format=True, has_difficult_flag=True)

_CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")
_ROTATED_BOX_TAGS = ("cx", "cy", "w", "h", "angle")
_get_corners = itemgetter(*_CORNER_TAGS)
_MIN_PARTITION_FILES = 250  # fewer do not offset the cost of a process

_Object = tuple[str, float | None, int, bool, float, float, float, float, float, bool]
"""The class and the score; then the number in its file, the difficult flag, the corners, the rotation, and whether
the box is a <robndbox>."""
_Document = tuple[str, str, tuple[float, float], int]
"""The key, the declared name and size, and the number of objects."""


class _Partition(NamedTuple):
    documents: list[_Document]
    names: list[str]
    scores: list[float | None]
    numbers: FloatArray
    findings: list[Finding]


def read_voc(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read `files`, which are paths by image key, reporting invalid files and objects to `context`."""
    # Processes cannot share an open zip.
    min_partition_size = _MIN_PARTITION_FILES if context.path.is_dir() else len(files) + 1
    partitions = map_in_processes(
        partial(_read_partition, context), partition_items(list(files.items()), len(files) // min_partition_size)
    )
    context.findings.extend(finding for partition in partitions for finding in partition.findings)
    keys, declared_paths, sizes, counts = (
        list(zip(*(document for partition in partitions for document in partition.documents), strict=True)) or [()] * 4
    )
    numbers = np.concatenate([partition.numbers for partition in partitions])
    image, record = (
        np.repeat(np.arange(len(keys), dtype=np.int32), np.array(counts, int)),
        numbers[:, 0].astype(np.int32),
    )
    source = Source(context.path, TRAITS, tuple(map(files.__getitem__, keys)), make_noun("object"))
    corners, rotated_indices = numbers[:, 2:6].copy(), np.flatnonzero(numbers[:, 6])
    ring_indices = np.flatnonzero(numbers[:, 6:].any(axis=1)).tolist()
    rings = {index: _rotate_corners(*numbers[index, 2:7].tolist()) for index in ring_indices}
    for index, ring in rings.items():
        corners[index] = compute_bounding_box(ring)
    corners[:, :2] += numbers[:, 7:]  # a <robndbox> is continuous, and the set is 1-based and inclusive
    result = build_annotation_set(
        source,
        replace(
            build_image_catalog(keys, declared_paths, sizes),
            fields=ExtraFields(
                partial(_read_image_field, source, context.options.encoding),
                read_all=partial(_read_image_fields, source, context.options.encoding),
            ),
        ),
        image,
        [name for partition in partitions for name in partition.names],
        record,
        corners,
        ignored=numbers[:, 1] > 0,
        pixel_convention="inclusive",
        score=build_score_column([score for partition in partitions for score in partition.scores]),
        fields=ExtraFields(
            partial(_read_object_field, source, context.options.encoding, image.tolist(), record.tolist(), rings),
            read_all=partial(_read_object_fields, source, context.options.encoding, image, record),
        ),
    )
    return report_rotated_boxes(result, rotated_indices)


def _rotate_corners(left: float, top: float, right: float, bottom: float, degrees: float) -> list[float]:
    return rotate_box((left, top, right - left, bottom - top), degrees)


def _read_partition(context: LoadContext, files: Sequence[tuple[str, str]]) -> _Partition:
    context, parser = replace(context, findings=[]), make_xml_parser()
    results = context.map_valid(lambda file: _read_document(*file, parser, context), files)
    names, scores, *numbers = (
        list(zip(*(parsed_object for _, objects in results for parsed_object in objects), strict=True)) or [()] * 10
    )
    documents = [document for document, _ in results]
    return _Partition(
        documents, list(map(sys.intern, names)), list(scores), np.array(numbers, float).T, context.findings
    )


def _read_document(
    key: str, file: str, parser: etree.XMLParser, context: LoadContext
) -> tuple[_Document, list[_Object]]:
    root = parse_xml(file, parser, context.options.encoding)
    if root.tag != "annotation":
        message = _("This XML is not Pascal VOC: it starts with <{tag}>, not <annotation>.", root.tag)
        raise InputError(
            FindingCode.NOT_VOC, message, _("Export the labels as Pascal VOC, or move this file away."), file
        )
    filename, size, objects, object_number = "", (0.0, 0.0), [], 0
    for child in root:
        tag = child.tag
        if tag == "object":
            object_number += 1
            try:
                objects.append(_parse_object(object_number, child, file))
            except InputError as error:
                context.report_error(error)
        elif tag == "filename":
            filename = child.text or ""
        elif tag == "size":
            sides = {side.tag: side.text for side in child}
            size = parse_image_size(sides.get("width"), sides.get("height"))
        elif len(child) and child.find("object") is not None:
            message = _("Objects are nested in <{tag}>, which is not Pascal VOC.", tag)
            raise InputError(FindingCode.NOT_VOC, message, _("Put each <object> directly in <annotation>."), file)
    return (key, filename, size, len(objects)), objects


def _parse_object(object_number: int, element: Element, file: str) -> _Object:
    """Parse the direct children of an <object> only, since a <part> has its own name and box."""
    fields = {child.tag: child for child in element}
    name = (fields["name"].text or "").strip() if "name" in fields else ""
    if not name or ("bndbox" not in fields and "robndbox" not in fields):
        message = _("The object has no <{tag}>.", "bndbox" if name else "name")
        raise InputError(
            FindingCode.BAD_RECORD,
            message,
            _("Add it, or remove the object."),
            file,
            _("line {number}", element.sourceline),
        )
    is_oriented = "bndbox" not in fields
    if is_oriented:
        left, top, right, bottom, degrees = _parse_rotated_box(fields["robndbox"], file)
    else:
        try:
            left, top, right, bottom = map(float, _get_corners({child.tag: child.text for child in fields["bndbox"]}))
        except KeyError, TypeError, ValueError:
            box = {child.tag: child for child in fields["bndbox"]}
            left, top, right, bottom = (_parse_number(box.get(tag), tag, element, file) for tag in _CORNER_TAGS)
        degrees = _read_rotation(fields["attributes"]) if "attributes" in fields else 0
    difficult = "difficult" in fields and fields["difficult"].text != "0" and parse_bool(fields["difficult"].text or "")
    score_element = fields.get("score", fields.get("confidence"))
    score = None if score_element is None else _parse_number(score_element, "score", element, file)
    return name, score, object_number, bool(difficult), left, top, right, bottom, degrees, is_oriented


def _parse_rotated_box(box: Element, file: str) -> tuple[float, float, float, float, float]:
    """Return the unrotated corners and the degrees of roLabelImg's `box`, whose angle is clockwise and in radians."""
    x, y, width, height, angle = (_parse_number(box.find(tag), tag, box, file) for tag in _ROTATED_BOX_TAGS)
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2, math.degrees(angle) % 180


def _read_rotation(attributes: Element) -> float:
    """Return the clockwise angle in degrees, which CVAT exports as an attribute of the unrotated box."""
    degrees = parse_float(attributes.findtext("attribute[name='rotation']/value", "0"))
    return degrees % 180 if math.isfinite(degrees) else 0


def _parse_number(element: Element | None, tag: str, parent: Element, file: str) -> float:
    return parse_xml_number(
        None if element is None else element.text, f"<{tag}>", parent if element is None else element, file
    )


def _reparse_files(source: Source, encoding: str | None) -> Iterator[Element]:
    source.check_unchanged()
    parser = make_xml_parser()
    with pin_versions(source.versions), cache_archives():
        for file in source.files:
            yield parse_xml(file, parser, encoding)


def _read_image_field(source: Source, encoding: str | None, name: str) -> list[Any] | None:
    return collect_field_values(list(map(_read_fields, _reparse_files(source, encoding))), name)


def _read_image_fields(source: Source, encoding: str | None) -> dict[str, list[Any]]:
    return collect_field_columns(list(map(_read_fields, _reparse_files(source, encoding))))


def _read_object_fields(
    source: Source, encoding: str | None, image: IntArray, record: IntArray
) -> dict[str, list[Any]]:
    def read_object(element: Element) -> dict[str, Any]:
        parts = [
            {leaf.tag: parse_scalar(leaf.text) for leaf in part.iter() if not len(leaf)}
            for part in element.iterfind("part")
        ]
        return _read_fields(element) | {"name": None, "part": parts or None}

    objects = [list(map(read_object, root.iterfind("object"))) for root in _reparse_files(source, encoding)]
    return collect_field_columns([objects[index][number - 1] for index, number in zip(image, record, strict=True)])


def _read_object_field(
    source: Source,
    encoding: str | None,
    image_indices: list[int],
    object_numbers: list[int],
    rings: Mapping[int, list[float]],
    name: str,
) -> list[Any] | None:
    if name == SEGMENTATION_FIELD:
        return [[rings[index]] if index in rings else None for index in range(len(image_indices))] if rings else None
    objects = [
        [{name: _read_fields(element).get(name)} for element in root.iterfind("object")]
        for root in _reparse_files(source, encoding)
    ]
    return collect_field_values(
        [
            objects[image_index][object_number - 1]
            for image_index, object_number in zip(image_indices, object_numbers, strict=True)
        ],
        name,
    )


def _read_fields(element: Element) -> dict[str, Any]:
    """Return the leaf children of `element`, of its <source> and <actions>, and the attributes that CVAT adds."""
    leaves = [*element.iterfind("source/*"), *element.iterfind("actions/*"), *element]
    pairs = [(leaf.tag, leaf.text) for leaf in leaves if not len(leaf)]
    pairs += [
        (attribute.findtext("name", ""), attribute.findtext("value"))
        for attribute in element.iterfind("attributes/attribute")
    ]
    return {tag: parse_scalar(text) for tag, text in pairs if tag != "segmentation"}
