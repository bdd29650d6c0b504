"""Write a directory of LabelMe JSON, with a file per image."""

import base64
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy from PIL import Image

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.extra_fields import FieldColumns
from gtkit.formats.spec import FileWriters
from gtkit.formats.writing.fields import ID_FIELD, collect_image_fields, collect_object_fields, iter_records
from gtkit.formats.writing.file_names import count_shortened_paths, make_file_stems
from gtkit.formats.writing.losses import Loss, count_unused_classes, list_field_losses, list_split_losses, make_losses
from gtkit.formats.writing.shapes import MaskPatch, ShapeLayout, get_image_sizes, group_rows_by_image
from gtkit.formats.writing.text import DECIMALS, make_text_writer
from gtkit.utils.normalization import split_path

_VERSION = "5.4.1"  # of LabelMe, which has mask shapes since 5.4


def build_labelme_writers(labels: AnnotationSet, directory: Path) -> FileWriters:
    """Return a writer for each image of `labels`, below `directory`."""
    shapes, (stems, _renamed_count) = list(_build_objects(labels)), make_file_stems(labels)
    images = zip(
        stems,
        labels.images.display_names,
        iter_records(_select_image_flags(labels), len(stems)),
        get_image_sizes(labels).round().astype(int).tolist(),
        group_rows_by_image(labels),
        strict=True,
    )
    writers: FileWriters = {}
    for stem, name, flags, (width, height), rows in images:
        document = {
            "version": _VERSION,
            "flags": flags,
            "shapes": [shape for row in rows for shape in shapes[row]],
            "imagePath": split_path(name)[-1],
            "imageData": None,
            "imageHeight": height,
            "imageWidth": width,
        }
        writers[directory / f"{stem}.json"] = make_text_writer(json.dumps(document, default=str) + "\n")
    return writers


def list_losses(labels: AnnotationSet) -> list[Loss]:
    """Return the data of `labels` that LabelMe cannot hold."""
    return [
        *ShapeLayout(labels, can_group_box=False).list_losses(),
        *make_losses(
            image_directory=count_shortened_paths(labels),
            image_name=make_file_stems(labels)[1],
            **{"class": count_unused_classes(labels)},
        ),
        *list_split_losses(labels, is_standard=True),
        *list_field_losses(labels, _select_object_fields(labels), _select_image_flags(labels)),
    ]


def _select_object_fields(labels: AnnotationSet) -> FieldColumns:
    return {name: values for name, values in collect_object_fields(labels).items() if name != ID_FIELD}


def _select_image_flags(labels: AnnotationSet) -> FieldColumns:
    columns = collect_image_fields(labels)
    return {name: values for name, values in columns.items() if all(isinstance(value, bool | None) for value in values)}


def _build_objects(labels: AnnotationSet) -> Iterator[list[dict[str, Any]]]:
    """Yield the shapes of each object. Booleans are flags, and other fields are attributes, as in X-AnyLabeling."""
    layout, columns = ShapeLayout(labels, can_group_box=False), _select_object_fields(labels)
    groups = layout.assign_groups(columns.pop("group_id", None))
    flags = {"iscrowd": labels.crowd, "difficult": labels.ignored & ~labels.crowd}
    columns |= {name: mask.tolist() for name, mask in flags.items() if mask.any()}
    for row, fields in enumerate(iter_records(columns, len(labels))):
        common = {
            "label": labels.classes.display_names[labels.label[row]],
            "group_id": groups[row],
            "description": str(fields.pop("description", "")),
            "flags": {name: value for name, value in fields.items() if isinstance(value, bool)},
        }
        if attributes := {name: value for name, value in fields.items() if not isinstance(value, bool)}:
            common["attributes"] = attributes
        if labels.score is not None:
            common["score"] = float(labels.score[row])
        shapes = [{"shape_type": "polygon", "points": ring.tolist()} for ring in layout.get_rings(row)]
        if patch := layout.decode_mask(row):
            shapes.append(_build_mask_shape(patch))
        if layout.has_box[row]:
            corners = layout.corners[row].round(DECIMALS).reshape(2, 2).tolist()
            shapes.append({"shape_type": "rectangle", "points": corners})
        yield [common | shape for shape in shapes]


def _build_mask_shape(patch: MaskPatch) -> dict[str, Any]:
    """The points are the first and the last pixel of the PNG."""
    Image.fromarray(patch.pixels).save(buffer := io.BytesIO(), "PNG")
    height, width = patch.pixels.shape
    points = [[patch.left, patch.top], [patch.left + width - 1, patch.top + height - 1]]
    return {"shape_type": "mask", "points": points, "mask": base64.b64encode(buffer.getvalue()).decode()}
