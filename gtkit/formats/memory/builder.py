"""Convert between an `AnnotationSet` and the objects of each of its images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog, Id, ImageCatalog
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.extra_fields import LIST_INDEX_FIELD, SEGMENTATION_FIELD, ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.keypoints import Keypoints
from gtkit.core.source import Source
from gtkit.formats.memory.image_objects import ImageObjects, make_missing_key_error
from gtkit.formats.memory.tensors import ARRAY_TRAITS
from gtkit.i18n.message import _, make_noun
from gtkit.utils.arrays import Array, IntArray


def build_set(
    path: Path, images: Sequence[ImageObjects], *, is_list: bool, class_names: Sequence[str] | None = None
) -> AnnotationSet:
    """Build the set of `images`, which messages call `path`. `class_names` are the names of the labels from 0.

    If `is_list`, the caller chose the order of `images`, so another list may be joined with them by index.
    """
    catalog, order = _build_image_catalog(path, images)
    images = [images[index] for index in order]
    nonempty_images = [image for image in images if len(image)]
    has_scores = any("scores" in image.columns for image in nonempty_images or images)
    for name, image in zip(catalog.display_names, images, strict=True):
        if has_scores and len(image) and "scores" not in image.columns:
            raise make_missing_key_error("scores", path, _("image {name}", name))

    def concatenate_column(key: str, default: Any) -> Array | None:
        if not any(key in image.columns for image in nonempty_images):
            return None
        return np.concatenate(
            [image.columns[key] if key in image.columns else np.full(len(image), default) for image in nonempty_images]
        )

    counts = np.array(list(map(len, images)), np.intp)
    image_indices = np.repeat(np.arange(len(images), dtype=np.int32), counts)
    crowd, difficult = (
        image_indices < 0 if (flags := concatenate_column(key, 0)) is None else flags != 0
        for key in ("iscrowd", "difficult")
    )
    classes, label = _build_classes(concatenate_column("labels", 0), concatenate_column("label_names", ""), class_names)
    traits = next((image.traits for image in nonempty_images or images), ARRAY_TRAITS)
    if is_list:
        traits = replace(traits, image_sequence="unnamed" if images and images[0].key is None else "named")
    scores = concatenate_column("scores", np.nan)
    object_fields = {
        name: [value for image in images for value in image.object_fields.get(name, [None] * len(image))]
        for name in {name for image in nonempty_images for name in image.object_fields}
    }
    if (segmentations := concatenate_column("segmentations", None)) is not None:
        object_fields[SEGMENTATION_FIELD] = segmentations.tolist()
    result = AnnotationSet(
        source=Source(path, traits, (), make_noun("box")),
        images=catalog,
        classes=classes,
        image=image_indices,
        label=label,
        record=np.arange(len(label)) - (np.cumsum(counts) - counts)[image_indices] + 1,
        boxes=np.concatenate([np.empty((0, 4)), *(image.columns["boxes"] for image in nonempty_images)]),
        crowd=crowd,
        ignored=crowd | difficult,
        area=concatenate_column("area", np.nan),
        score=np.empty(0) if has_scores and scores is None else scores,
        fields=ExtraFields(object_fields.get),
        keypoints=_concatenate_keypoints(nonempty_images),
    )
    result = _apply_box_formats(result, images)
    return result if traits.has_continuous_pixels else replace(result, pixel_convention="auto")


def split_set(annotations: AnnotationSet, *, keeps_masks: bool) -> list[ImageObjects]:
    """Return the objects of each image of `annotations`, with their segmentations if `keeps_masks`."""
    images, classes = annotations.images, annotations.classes
    segmentations = annotations.fields.get(SEGMENTATION_FIELD) if keeps_masks else None
    columns = {
        "boxes": annotations.xywh,
        "labels": np.array(classes.ids or classes.identifiers)[annotations.label],
        "label_names": np.array(classes.names)[annotations.label] if classes.names and classes.ids else None,
        "scores": annotations.score,
        "iscrowd": annotations.crowd,
        "difficult": annotations.ignored,
        "area": annotations.area,
        "segmentations": None if segmentations is None else np.fromiter(segmentations, object),
    }
    order = np.argsort(annotations.image, kind="stable")
    row_groups = np.split(order, np.cumsum(np.bincount(annotations.image, minlength=len(images))))[:-1]
    return [
        ImageObjects(
            {key: column[rows] for key, column in columns.items() if column is not None},
            images.ids[index] if images.ids else None,
            images.names[index] if images.names else None,
            (0, 0) if images.sizes is None else tuple(images.sizes[index].tolist()),
            "xywh",
            annotations.source.traits,
            keypoints=annotations.keypoints and annotations.keypoints.take(rows),
        )
        for index, rows in enumerate(row_groups)
    ]


def get_id_sort_key(identifier: Id) -> tuple[bool, Id]:
    """Return a key that sorts integer ids before strings."""
    return isinstance(identifier, str), identifier


def build_key_catalog(images: Sequence[ImageObjects]) -> ImageCatalog:
    """Return the catalog of the ids and names of `images`. Images without either are numbered from 0."""
    keys = [index if image.key is None else image.key for index, image in enumerate(images)]
    names = [image.name for image in images if image.name is not None]
    if names and len(set(names)) == len(images):
        return ImageCatalog(names, None if keys == names else keys, is_explicit=True)
    return replace(_build_catalog(ImageCatalog, keys), is_explicit=True)


def _build_image_catalog(path: Path, images: Sequence[ImageObjects]) -> tuple[ImageCatalog, list[int]]:
    """Return the catalog of `images` sorted by key, as COCO breaks score ties, and each entry's index in `images`."""
    index_by_key: dict[Id, int] = {}
    for index, image in enumerate(images):
        if (image.key is None) != (images[0].key is None):
            raise make_mixed_keys_error(path)
        if index_by_key.setdefault(index if image.key is None else image.key, index) != index:
            message = _("Image {name} has more than one record.", format_value(image.key))
            raise InputError(FindingCode.REPEATED_IMAGE, message, _("Keep one record for each image."), path)
    order = [index_by_key[key] for key in sorted(index_by_key, key=get_id_sort_key)]
    sizes = np.array([images[index].size for index in order], float).reshape(-1, 2)
    catalog = build_key_catalog([images[index] for index in order])
    field_names = {name for image in images for name in image.image_fields}
    columns = {name: [images[index].image_fields.get(name) for index in order] for name in field_names}
    fields = ExtraFields((columns | {LIST_INDEX_FIELD: order}).get)
    return replace(catalog, sizes=sizes if sizes.any() else None, fields=fields), order


def make_mixed_keys_error(path: object) -> InputError:
    """Return the error for the input `path`, in which only some images have an id or a name."""
    remedy = _('Give every image an id: as "image_id" in its dict, or as its key in a dict of images.')
    return InputError(
        FindingCode.UNKNOWN_IMAGE, _("Some images have an id or a name, and others do not."), remedy, path
    )


def _concatenate_keypoints(images: Sequence[ImageObjects]) -> Keypoints | None:
    if all(image.keypoints is None for image in images):
        return None
    return Keypoints.concatenate([image.keypoints or Keypoints.make_empty(len(image)) for image in images])


def _build_classes(
    labels: Array | None, label_names: Array | None, class_names: Sequence[str] | None
) -> tuple[Catalog, IntArray]:
    """Return the class catalog and each row's index in it. `label_names` is per row, and empty where unknown."""
    labels = np.empty(0, int) if labels is None else labels
    if class_names and labels.dtype.kind == "i" and ((labels >= 0) & (labels < len(class_names))).all():
        label_names = np.array(class_names, str)[labels]
        if len(set(class_names)) == len(class_names):
            catalog = Catalog(list(map(str, class_names)), list(range(len(class_names))), is_explicit=True)
            return catalog, labels.astype(np.int32)
    ids, indices = np.unique(labels, return_inverse=True)
    if label_names is None:
        return _build_catalog(Catalog, ids.tolist()), indices.astype(np.int32)
    names, label_names = ids.astype(str).astype(object), label_names.astype(str)
    is_named = label_names != ""
    names[indices[is_named]] = label_names[is_named]
    if len(set(names)) == len(names) and (names[indices] == label_names)[is_named].all():
        return Catalog(list(map(str, names)), ids.tolist()), indices.astype(np.int32)
    # The ids contradict the names, as when a model numbers its prompts per image.
    names, indices = np.unique(np.where(is_named, label_names, names[indices].astype(str)), return_inverse=True)
    return Catalog(names.tolist()), indices.astype(np.int32)


def _build_catalog[T: Catalog](catalog_type: type[T], values: Sequence[Id]) -> T:
    """As in a table, a string may be either a name or an id."""
    if str in map(type, values):
        return catalog_type.from_ambiguous(list(map(str, values)))
    return catalog_type(ids=list(values))


def _apply_box_formats(annotations: AnnotationSet, images: Sequence[ImageObjects]) -> AnnotationSet:
    """Give `annotations` the box format of its `images`. If they have several, convert all boxes to xywh."""
    box_formats = {image.box_format for image in images if len(image)}
    if len(box_formats) <= 1:
        return replace(annotations, box_format=next(iter(box_formats), "xyxy"))
    boxes, row_formats = annotations.xywh.copy(), np.array([image.box_format for image in images])[annotations.image]
    for box_format in box_formats:
        boxes[row_formats == box_format] = replace(annotations, box_format=box_format).xywh[row_formats == box_format]
    return replace(annotations, boxes=boxes)
