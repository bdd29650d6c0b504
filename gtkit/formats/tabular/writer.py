"""Write an annotation set as CSV: a row per object, and a row with no object for each empty image."""

import csv
import io
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.extra_fields import FieldColumns
from gtkit.formats.tabular.column_mapping import (
    GROUP_ROLES,
    POSSIBLE_CLASS_COLUMN,
    infer_column_role,
    is_prediction_column,
    is_truth_column,
)
from gtkit.formats.writing.fields import (
    collect_image_fields,
    collect_object_fields,
    prefix_reserved_names,
    select_scalar_fields,
)
from gtkit.formats.writing.file_names import assign_splits, make_unique_image_names
from gtkit.formats.writing.losses import (
    Loss,
    count_segmentations,
    count_unused_classes,
    list_field_losses,
    list_split_losses,
    make_losses,
)
from gtkit.formats.writing.shapes import get_image_sizes, get_pixel_boxes, group_rows_by_image
from gtkit.utils.escaping import escape_formula
from gtkit.utils.normalization import is_image_file, to_alphanumeric_key


def write_csv(labels: AnnotationSet, file: BinaryIO) -> None:
    """Write `labels` to `file`. Boxes are left, top, width and height, so they need no pixel convention."""
    image_columns, object_columns = _build_image_columns(labels), _build_object_columns(labels)
    image_fields, object_fields = _select_fields(labels)
    empty_image_rows = [] if labels.boxes is None else [-1]
    pairs = [(image, row) for image, rows in enumerate(group_rows_by_image(labels)) for row in rows or empty_image_rows]
    images, rows = zip(*pairs, strict=True) if pairs else ((), ())
    fields = _expand_columns(object_fields, rows) | _expand_columns(image_fields, images)
    columns = _expand_columns(image_columns, images) | _expand_columns(object_columns, rows)
    columns |= prefix_reserved_names(fields, lambda name: _has_role(name, fields[name], images, labels))
    stream = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")  # Excel needs the BOM for accents
    writer = csv.writer(stream)
    writer.writerow(map(escape_formula, columns))
    writer.writerows(zip(*columns.values(), strict=True))
    stream.detach()


def list_losses(labels: AnnotationSet) -> list[Loss]:
    """Return the data of `labels` that CSV cannot hold."""
    image_fields, object_fields = _select_fields(labels)
    return [
        *make_losses(
            segmentation=count_segmentations(labels),
            image_name=make_unique_image_names(labels)[1],
            empty_image=len(labels.images) - len(np.unique(labels.image)) if labels.boxes is None else 0,
            **{"class": count_unused_classes(labels)},
        ),
        *list_split_losses(labels, is_standard=False),
        *list_field_losses(labels, object_fields, image_fields),
    ]


def _select_fields(labels: AnnotationSet) -> tuple[FieldColumns, FieldColumns]:
    """Return the image fields and the object fields to write. Of two with one name, the object's is kept."""
    object_fields = select_scalar_fields(collect_object_fields(labels))
    image_fields = select_scalar_fields(collect_image_fields(labels))
    return {name: values for name, values in image_fields.items() if name not in object_fields}, object_fields


def _build_image_columns(labels: AnnotationSet) -> FieldColumns:
    widths, heights = get_image_sizes(labels).T.tolist()
    columns: FieldColumns = {
        "image_id" if labels.images.names is None else "image_name": make_unique_image_names(labels)[0],
        "image_width": [width or None for width in widths],
        "image_height": [height or None for height in heights],
    }
    return columns | ({"split": assign_splits(labels, is_standard=False)} if labels.images.splits else {})


def _build_object_columns(labels: AnnotationSet) -> FieldColumns:
    columns: FieldColumns = {}
    if len(labels.classes) or not len(labels):
        names = [*labels.classes.display_names, ""]  # the last item serves NO_CLASS
        columns["class_id" if labels.classes.ids and not labels.classes.names else "class"] = [
            names[label] for label in labels.label.tolist()
        ]
    if labels.boxes is not None:
        # Fractions are read back as such, unless they are mixed with pixels.
        boxes = labels.xywh if labels.images.is_unsized.all() else get_pixel_boxes(labels)
        columns |= dict(zip("xywh", boxes.round(9).T.tolist(), strict=True))
    flags = {"iscrowd": labels.crowd, "difficult": labels.ignored & ~labels.crowd}
    columns |= {name: mask.astype(int).tolist() for name, mask in flags.items() if mask.any()}
    columns |= {} if labels.score is None else {"score": labels.score.tolist()}
    return columns | ({} if labels.verdict is None else {"verdict": labels.verdict.tolist()})


def _expand_columns(columns: FieldColumns, indices: Sequence[int]) -> FieldColumns:
    """Return the cells of `columns` at `indices`, where -1 is an empty cell."""
    cells = {name: [*map(_format_cell, values), None] for name, values in columns.items()}
    return {name: [values[index] for index in indices] for name, values in cells.items()}


def _format_cell(value: Any) -> Any:
    if isinstance(value, str):
        return escape_formula(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _has_role(name: str, cells: Sequence[Any], images: Sequence[int], labels: AnnotationSet) -> bool:
    """Return whether the reader would take the field `name` for a part of the box, the class or the image key."""
    key = to_alphanumeric_key(name)
    if infer_column_role(name) or key == "name" or (not len(labels.classes) and POSSIBLE_CLASS_COLUMN.fullmatch(key)):
        return True
    if labels.boxes is None and (is_truth_column(name) or is_prediction_column(name)):
        return True
    kind = next((kind for kind, pattern in GROUP_ROLES.items() if pattern.fullmatch(key)), None)
    if kind is None or kind == "split":
        return kind is not None
    has_frame_names = any(not is_image_file(name) or name.startswith("frame") for name in labels.images.display_names)
    return (kind == "video" and has_frame_names) or len(set(zip(images, cells, strict=True))) > len(set(images))
