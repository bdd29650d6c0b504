"""Write an annotation set as a COCO dataset."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import msgspec
import numpy as np
lazy import shapely

from gtkit.core.annotation_set import AnnotationSet, Catalog, Id
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.object_flags import FIELD_FLAGS
from gtkit.formats.coco.extra_fields import PARSED_KEYS
from gtkit.formats.writing.fields import (
    ATTRIBUTES_FIELD,
    ID_FIELD,
    collect_image_fields,
    collect_object_fields,
    get_integer_ids,
    iter_records,
    make_unique_ids,
    prefix_reserved_names,
)
from gtkit.formats.writing.file_names import assign_splits
from gtkit.formats.writing.losses import Loss, list_split_losses
from gtkit.formats.writing.shapes import get_image_sizes, get_pixel_boxes, read_segmentations
from gtkit.formats.writing.text import DECIMALS
from gtkit.geometry.areas import compute_shape_areas
from gtkit.utils.arrays import FloatArray
from gtkit.utils.normalization import normalize_id
lazy from gtkit.formats.writing import keypoints
lazy from gtkit.geometry.keypoints import compute_scale_areas
lazy from gtkit.geometry.polygons import build_polygons


def write_coco(labels: AnnotationSet, file: BinaryIO) -> None:
    """Write `labels` to `file` as compact JSON. Entries without a unique integer id get a new one."""
    image_ids, class_ids, metadata = (
        _get_ids(labels.images),
        _get_ids(labels.classes),
        dict(labels.images.read_metadata()),
    )
    info = metadata.pop("info", None)
    dataset = {
        "info": {"generator": "gtkit"} | (info if isinstance(info, dict) else {}) | {"generator": "gtkit"},
        "images": list(_build_images(labels, image_ids)),
        "categories": list(_build_categories(labels, class_ids)),
        "annotations": list(_build_annotations(labels, image_ids, class_ids)),
        **metadata,
    }
    file.write(_escape_non_ascii(msgspec.json.encode(dataset, enc_hook=str)) + b"\n")


def list_losses(labels: AnnotationSet) -> list[Loss]:
    """Return the data of `labels` that COCO cannot hold."""
    return list(list_split_losses(labels, is_standard=False))


def _escape_non_ascii(data: bytes) -> bytes:
    """pycocotools opens a file in the locale's encoding, so only ASCII is read correctly everywhere."""
    if data.isascii():
        return data
    return re.sub(r"[^\x00-\x7f]+", lambda match: json.dumps(match[0])[1:-1], data.decode()).encode()


def _get_ids(catalog: Catalog) -> Sequence[Id]:
    """Where a catalog has no names, its ids are all that identifies its entries, so they are kept as they are."""
    if catalog.names is None:
        return list(map(normalize_id, catalog.ids or ()))
    return make_unique_ids(get_integer_ids(catalog))


def _build_images(labels: AnnotationSet, ids: Sequence[Id]) -> Iterator[dict[str, Any]]:
    images = labels.images
    fields = prefix_reserved_names(collect_image_fields(labels), PARSED_KEYS["images"].__contains__)
    splits, sizes = assign_splits(labels, is_standard=False), get_image_sizes(labels).round().astype(int).tolist()
    for index, record in enumerate(iter_records(fields, len(images))):
        yield (
            {"id": ids[index]}
            | ({"file_name": images.display_names[index]} if images.names else {})
            | {side: length for side, length in zip(("width", "height"), sizes[index], strict=True) if length > 0}
            | record
            | ({"split": splits[index]} if splits[index] else {})
        )


def _build_categories(labels: AnnotationSet, ids: Sequence[Id]) -> Iterator[dict[str, Any]]:
    classes, skeletons = labels.classes, keypoints.get_class_skeletons(labels) if labels.keypoints else {}
    for index, record in enumerate(iter_records(classes.fields.get_all(), len(classes))):
        declaration = keypoints.build_coco_category(skeletons[index]) if index in skeletons else {}
        yield (
            {"id": ids[index]}
            | ({"name": classes.display_names[index]} if classes.names else {})
            | declaration
            | record
        )


def _build_annotations(
    labels: AnnotationSet, image_ids: Sequence[Id], class_ids: Sequence[Id]
) -> Iterator[dict[str, Any]]:
    fields = collect_object_fields(labels, flatten=False)
    fields |= keypoints.build_coco_fields(labels, fields) if labels.keypoints else {}
    ids = make_unique_ids(fields.pop(ID_FIELD, ()) or [None] * len(labels))
    columns = {
        "id": ids,
        "image_id": [image_ids[image] for image in labels.image.tolist()],
        "category_id": [class_ids[label] for label in labels.label.tolist()],
        "bbox": get_pixel_boxes(labels).round(9).tolist(),
        "area": _compute_areas(labels).tolist(),
        "iscrowd": labels.crowd.astype(int).tolist(),
        "ignore": [1 if is_ignored else None for is_ignored in (labels.ignored & ~labels.crowd).tolist()],
        **({} if labels.score is None else {"score": labels.score.tolist()}),
        **prefix_reserved_names(fields, PARSED_KEYS["annotations"].__contains__),
        SEGMENTATION_FIELD: [value or None for value in labels.fields.get(SEGMENTATION_FIELD) or [None] * len(labels)],
    }
    for record in iter_records(columns, len(labels)):
        if isinstance(attributes := record.get(ATTRIBUTES_FIELD, {}), dict):
            # The box is already the bounds of the rotated box. The flags go where CVAT has them.
            attributes = {name: value for name, value in attributes.items() if name != "rotation" or not value}
            if attributes := attributes | {flag: record.pop(flag) for flag in FIELD_FLAGS if flag in record}:
                record[ATTRIBUTES_FIELD] = attributes
            else:
                record.pop(ATTRIBUTES_FIELD, None)
        yield record


def _compute_areas(labels: AnnotationSet) -> FloatArray:
    """Return the stored area of each row, or else that of its segmentation, or else that of its box."""
    areas = np.full(len(labels), np.nan) if labels.area is None else labels.area
    if not np.isnan(areas).any():
        return areas
    shape_areas = compute_shape_areas(labels)
    if labels.shapes is None:
        if labels.keypoints:  # the area that OKS assumes for a box, so that converting changes no result
            shape_areas = np.where(labels.keypoints.sizes > 0, compute_scale_areas(labels), shape_areas)
        segmentations = read_segmentations(labels)
        shape_areas = np.where(np.isnan(segmentations.mask_area), shape_areas, segmentations.mask_area)
        if len(rows := segmentations.rings.rows):
            ring_areas = shapely.area(build_polygons(segmentations.rings))
            shape_areas[rows] = np.bincount(rows, ring_areas)[rows]
    return np.where(np.isnan(areas), shape_areas.round(DECIMALS), areas)
