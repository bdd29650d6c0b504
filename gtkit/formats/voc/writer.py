"""Write a directory of Pascal VOC XML, with a file per image."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.extra_fields import FieldColumns
from gtkit.core.object_flags import FIELD_FLAGS
from gtkit.formats.spec import FileWriters
from gtkit.formats.writing.fields import (
    collect_image_fields,
    collect_object_fields,
    iter_records,
    select_scalar_fields,
)
from gtkit.formats.writing.file_names import count_shortened_paths, make_file_stems
from gtkit.formats.writing.losses import (
    Loss,
    count_segmentations,
    count_unused_classes,
    list_field_losses,
    list_split_losses,
    make_losses,
)
from gtkit.formats.writing.shapes import get_image_sizes, get_pixel_boxes, group_rows_by_image
from gtkit.formats.writing.text import DECIMALS, escape_xml, make_text_writer
from gtkit.utils.normalization import split_path

_IMAGE_FIELD_TAG = re.compile(r"(?!(object|size)$)[A-Za-z_][A-Za-z0-9_.-]*")
_DOCUMENT = (
    "<annotation>\n  <filename>%s</filename>\n%s"
    "  <size>\n    <width>%d</width>\n    <height>%d</height>\n    <depth>3</depth>\n  </size>\n%s</annotation>\n"
)
_OBJECT = (
    "  <object>\n    <name>%s</name>\n%s    <difficult>%d</difficult>\n    <bndbox>\n"
    "      <xmin>%.15g</xmin>\n      <ymin>%.15g</ymin>\n      <xmax>%.15g</xmax>\n      <ymax>%.15g</ymax>\n"
    "    </bndbox>\n%s  </object>\n"
)


def build_voc_writers(labels: AnnotationSet, directory: Path) -> FileWriters:
    """Return a writer for each image of `labels`, below `directory`."""
    objects, (stems, _renamed_count) = list(_format_objects(labels)), make_file_stems(labels)
    images = zip(
        stems,
        labels.images.display_names,
        iter_records(_select_image_fields(labels), len(stems)),
        get_image_sizes(labels).round().tolist(),
        group_rows_by_image(labels),
        strict=True,
    )
    writers: FileWriters = {}
    for stem, name, fields, size, rows in images:
        content = "".join([objects[row] for row in rows])
        text = _DOCUMENT % (escape_xml(split_path(name)[-1]), _format_elements(fields, "  "), *size, content)
        writers[directory / f"{stem}.xml"] = make_text_writer(text)
    return writers


def list_losses(labels: AnnotationSet) -> list[Loss]:
    """Return the data of `labels` that VOC cannot hold. A crowd is written as difficult, so it is still ignored."""
    return [
        *make_losses(
            segmentation=count_segmentations(labels),
            crowd=labels.crowd.sum(),
            box_size=(labels.xywh[:, 2:] < 1).any(axis=1).sum(),
            image_directory=count_shortened_paths(labels),
            image_name=make_file_stems(labels)[1],
            **{"class": count_unused_classes(labels)},
        ),
        *list_split_losses(labels, is_standard=True),
        *list_field_losses(labels, select_scalar_fields(collect_object_fields(labels)), _select_image_fields(labels)),
    ]


def _select_image_fields(labels: AnnotationSet) -> FieldColumns:
    columns = select_scalar_fields(collect_image_fields(labels))
    return {name: values for name, values in columns.items() if _IMAGE_FIELD_TAG.fullmatch(name)}


def _format_objects(labels: AnnotationSet) -> Iterator[str]:
    xywh, class_names = get_pixel_boxes(labels), list(map(escape_xml, labels.classes.display_names))
    # Pixels count from 1 and both ends are included, so no box is less than one pixel across.
    corners = np.hstack([xywh[:, :2] + 1, xywh[:, :2] + np.maximum(xywh[:, 2:], 1)]).round(DECIMALS) + 0
    fields, scores = select_scalar_fields(collect_object_fields(labels)), labels.score
    if fields or scores is not None:
        records = zip(
            iter_records(fields, len(labels)), [None] * len(labels) if scores is None else scores, strict=True
        )
        texts = [_format_fields(record, score) for record, score in records]
    else:
        texts = [_format_fields({}, None)] * len(labels)
    rows = zip(labels.label.tolist(), texts, labels.ignored.tolist(), corners.tolist(), strict=True)
    for label, (elements, attributes), is_ignored, box in rows:
        yield _OBJECT % (class_names[label], elements, is_ignored, *box, attributes)


def _format_fields(fields: dict[str, Any], score: float | None) -> tuple[str, str]:
    """Return VOC's own elements for `fields` and `score`, and the other `fields` as attributes in CVAT's dialect."""
    elements = {"pose": fields.pop("pose", "Unspecified"), "truncated": fields.pop("truncated", 0)}
    elements |= {"occluded": fields.pop("occluded", None), "score": score}
    attributes = "".join(
        f"      <attribute>\n{_format_elements({'name': name, 'value': value}, ' ' * 8)}      </attribute>\n"
        for name, value in fields.items()
    )
    return _format_elements(elements, "    "), attributes and f"    <attributes>\n{attributes}    </attributes>\n"


def _format_elements(values: Mapping[str, Any], indent: str) -> str:
    return "".join(
        f"{indent}<{tag}>{escape_xml(int(value) if tag in FIELD_FLAGS and type(value) is bool else value)}</{tag}>\n"
        for tag, value in values.items()
        if value is not None
    )
