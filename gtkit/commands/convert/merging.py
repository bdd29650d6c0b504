"""Merge sets into one: the union of their classes, and of their images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gtkit.alignment.classes import merge_classes
from gtkit.alignment.coverage import describe_size, find_size_conflicts
from gtkit.commands.check.rules.boxes import DUPLICATE_IOU
from gtkit.commands.convert.editing import (
    Change,
    Edited,
    concatenate_columns,
    list_row_changes,
    read_columns,
    store_fields,
)
from gtkit.commands.inputs import derive_set_names
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog, ImageCatalog
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.image_index import match_names
from gtkit.core.original_names import derive_original_names, normalize_punctuation
from gtkit.core.source import Source
from gtkit.formats.splits import match_splits
from gtkit.formats.writing.fields import get_integer_ids
from gtkit.formats.writing.shapes import check_image_sizes, get_image_sizes, group_rows_by_image
from gtkit.geometry.registry import find_overlapping_pairs
from gtkit.i18n.message import _, format_count, make_noun
from gtkit.options.convert import ConvertOptions, SharedImagePolicy
from gtkit.utils.arrays import Array, BoolArray, IntArray, indices_to_mask, take_with_fill
from gtkit.utils.normalization import is_image_file, split_path, strip_image_extension
lazy from gtkit.core.keypoints import Keypoints

_MERGED_SOURCE = Source(Path("merged"), FormatTraits("merged"), (), make_noun("annotation"))


def merge_sets(sets: Sequence[AnnotationSet], options: ConvertOptions) -> Edited:
    """Merge `sets`. Raise `InputError` if an image is in two of them with other labels, unless `options` decides."""
    _check_compatible(sets)
    set_names, sets = derive_set_names(sets), _unify_classes(sets, options)
    if options.shared_images == "separate":
        sets = list(map(_prefix_image_names, sets, set_names, strict=True))
    merged, changes = sets[0], list[Change]()
    for other in sets[1:]:
        indices = _match_shared_images(merged.images, other.images)
        is_kept, is_other_kept = _resolve_shared_images(merged, other, indices, options.shared_images)
        code = "superseded" if options.shared_images in ("first", "last") else "duplicate"
        changes += [
            *(
                Change("shared-image", other.source.name, image=other.images.display_names[index])
                for index in np.flatnonzero(indices >= 0).tolist()
            ),
            *list_row_changes(code, merged, np.flatnonzero(~is_kept)),
            *list_row_changes(code, other, np.flatnonzero(~is_other_kept)),
        ]
        images, indices = _merge_images(merged.images, other.images, indices, options.shared_images == "last")
        other = replace(other, image=indices[other.image])
        merged = concatenate_rows(replace(merged, images=images).take(is_kept), other.take(is_other_kept))
        merged = replace(merged, source=_MERGED_SOURCE, record=np.arange(1, len(merged) + 1), findings=())
    return replace(merged, findings=tuple(finding for labels in sets for finding in labels.findings)), changes


def concatenate_rows(first: AnnotationSet, second: AnnotationSet) -> AnnotationSet:
    """Append the rows of `second`, which index the catalogs of `first`. Scores are kept only if all rows have one."""
    parts = [part for part in (first, second) if len(part)] or [first]

    def concatenate_column(name: str) -> Array | None:
        columns = [getattr(part, name) for part in parts]
        return None if any(column is None for column in columns) else np.concatenate(columns)

    names = ("image", "label", "record", "boxes", "crowd", "ignored", "score", "verdict")
    columns: dict[str, Any] = {name: concatenate_column(name) for name in names}
    if any(part.keypoints for part in parts):
        columns["keypoints"] = Keypoints.concatenate(
            [part.keypoints or Keypoints.make_empty(len(part)) for part in parts]
        )
    areas = np.concatenate([np.full(len(part), np.nan) if part.area is None else part.area for part in parts])
    fields = store_fields(concatenate_columns(list(map(read_columns, parts)), list(map(len, parts))))
    return replace(first, area=areas, fields=fields, is_normalized=any(part.is_normalized for part in parts), **columns)


def _check_compatible(sets: Sequence[AnnotationSet]) -> None:
    if len({labels.boxes is None for labels in sets}) > 1:
        path = next(labels.source.path for labels in sets if labels.boxes is None)
        message = _("The set has no boxes, so it cannot be merged with sets that have.")
        raise InputError(FindingCode.NO_BOXES, message, _("Convert it on its own."), path)
    if any(len(labels) and not labels.is_normalized for labels in sets):
        for labels in (labels for labels in sets if labels.is_normalized):
            check_image_sizes(labels)


def _unify_classes(sets: Sequence[AnnotationSet], options: ConvertOptions) -> list[AnnotationSet]:
    """Return `sets` over one catalog. The first set that lists a class determines its order, id and fields."""
    sorted_classes, index_lists, joined_sets = merge_classes(sets, options)
    merged_indices, first_entries = np.unique(np.concatenate(index_lists), return_index=True)
    entries = np.sort(first_entries[merged_indices != NO_CLASS])
    order = np.concatenate(index_lists)[entries]
    catalogs, names = [labels.classes for labels in sets], [sorted_classes.display_names[index] for index in order]
    ids: list[Any] = [id_ for catalog in catalogs for id_ in get_integer_ids(catalog)]
    columns = concatenate_columns([catalog.fields.get_all() for catalog in catalogs], list(map(len, catalogs)))
    classes = Catalog(names, [ids[entry] for entry in entries], True, store_fields(columns).take(entries))
    if all(catalog.names is None for catalog in catalogs):
        classes = replace(classes, names=None, ids=names)
    new_indices = np.argsort(order)
    return [
        replace(labels, classes=classes, label=_map_labels(new_indices, _map_labels(indices, labels.label)))
        for labels, indices in zip(joined_sets, index_lists, strict=True)
    ]


def _map_labels(new_indices: IntArray, labels: IntArray) -> IntArray:
    return np.append(new_indices, NO_CLASS).astype(np.int32)[labels]


def _prefix_image_names(labels: AnnotationSet, prefix: str) -> AnnotationSet:
    names = [f"{prefix}/{name}" for name in labels.images.display_names]
    return replace(labels, images=replace(labels.images, names=names, aliases=None))


def _match_shared_images(images: ImageCatalog, other: ImageCatalog) -> IntArray:
    """Return the index in `images` of each image of `other` that may be the same file, even if renamed, or -1."""
    if images.names and other.names is None and images.ids:
        index_by_id = {str(id_): index for index, id_ in enumerate(images.ids)}
        return np.array([index_by_id.get(id_, -1) for id_ in other.identifiers], np.intp)
    index_by_name = {name: index for index, name in enumerate(images.identifiers)}
    indices = np.array([index_by_name.get(name, -1) for name in other.identifiers], np.intp)
    candidates = match_names(images.identifiers, other.identifiers)
    candidates[(indices >= 0) | np.isin(candidates, indices)] = -1
    originals, other_originals = derive_original_names(images.identifiers), derive_original_names(other.identifiers)
    for index in np.flatnonzero(candidates >= 0).tolist():
        names: tuple[str, ...] = images.identifiers[candidates[index]], other.identifiers[index]
        original_names = originals[candidates[index]], other_originals[index]
        splits = _list_splits(images, candidates[index]), _list_splits(other, index)
        # Two renamed images in different splits are parts of one export: augmented copies, and not one file.
        are_copies = all(map(str.__ne__, names, original_names, strict=True)) and all(splits) and splits[0] != splits[1]
        if names != original_names and not are_copies:  # the tools also replace punctuation and extensions
            names = tuple(strip_image_extension(normalize_punctuation(name)) for name in original_names)
        if not _may_be_same_file(*names):
            candidates[index] = -1
    # `day1/a.jpg` and `day2/a.jpg` cannot both be `a.jpg`.
    _targets, inverse, counts = np.unique(candidates, return_inverse=True, return_counts=True)
    return np.where((candidates >= 0) & (counts[inverse] == 1), candidates, indices)


def _list_splits(images: ImageCatalog, index: int) -> list[str]:
    return [name for name, mask in images.splits.items() if mask[index]]


def _may_be_same_file(*names: str) -> bool:
    """Return whether one of the two `names` is the other without outer directories or an extension, in any case."""
    texts = names if all(map(is_image_file, names)) else map(strip_image_extension, names)
    first, second = (reversed(split_path(text.casefold())) for text in texts)
    return all(map(str.__eq__, first, second, strict=False))


def _resolve_shared_images(
    merged: AnnotationSet, other: AnnotationSet, indices: IntArray, policy: SharedImagePolicy | None
) -> tuple[BoolArray, BoolArray]:
    """Return the masks of the rows to keep, of `merged` and of `other`, whose images are at `indices` in `merged`."""
    is_kept, is_shared = np.ones(len(merged), bool), indices[other.image] >= 0
    if policy == "last":
        return ~indices_to_mask(indices[indices >= 0], len(merged.images))[merged.image], np.ones(len(other), bool)
    if policy == "first" or not (indices >= 0).any():
        return is_kept, ~is_shared
    _check_sizes(merged, other, indices)
    if policy != "merge":
        _check_same_labels(merged, other, indices)
        return is_kept, ~is_shared
    rows = np.flatnonzero(is_shared)
    candidates = replace(other, images=merged.images, image=indices[other.image].astype(np.int32)).take(rows)
    if other.boxes is None:
        is_duplicate = np.isin(
            *(part.image.astype(int) * (len(part.classes) + 1) + part.label for part in (candidates, merged))
        )
        return is_kept, ~indices_to_mask(rows[is_duplicate], len(other))
    pairs = find_overlapping_pairs(merged, candidates, DUPLICATE_IOU, same_class=True)
    return is_kept, ~indices_to_mask(rows[pairs.prediction], len(other))


def _check_sizes(merged: AnnotationSet, other: AnnotationSet, indices: IntArray) -> None:
    sizes, other_sizes = take_with_fill(get_image_sizes(merged), indices, 0), get_image_sizes(other)
    for index in np.flatnonzero(find_size_conflicts(sizes, other_sizes))[:1].tolist():
        message = _(
            "The image {name} is {size}, but {width:g}x{height:g} in an earlier set.",
            format_value(other.images.display_names[index]),
            describe_size(other, other_sizes[index]),
            *sizes[index],
        )
        remedy = _("If they are different images, give --shared-images separate. If not, give first or last.")
        raise InputError(FindingCode.SIZE_CONFLICT, message, remedy, other.source.path)


def _check_same_labels(merged: AnnotationSet, other: AnnotationSet, indices: IntArray) -> None:
    shared = np.flatnonzero(indices >= 0)
    contents = zip(shared.tolist(), _list_contents(merged, indices[shared]), _list_contents(other, shared), strict=True)
    if names := [other.images.display_names[index] for index, first, second in contents if first != second]:
        message = _(
            "An earlier set has other labels, or another split, for {images} of the same name: {examples}.",
            format_count(len(names), "image"),
            format_examples(names),
        )
        remedy = _(
            "If they are different images, give --shared-images separate. If not, give --shared-images merge to "
            "combine their objects, or first or last to take those of one set."
        )
        raise InputError(FindingCode.REPEATED_IMAGE, message, remedy, other.source.path)


def _list_contents(labels: AnnotationSet, images: IntArray) -> list[tuple[Counter[str], list[str]]]:
    """Return the objects and the splits of each of the `images` of `labels`, in a comparable form."""
    columns = [labels.label, labels.xywh.round(6 if labels.is_normalized else 1) + 0, labels.crowd, labels.ignored]
    columns += [labels.keypoints.points.round(6 if labels.is_normalized else 1)] if labels.keypoints else []
    segmentations = labels.fields.get(SEGMENTATION_FIELD) or [None] * len(labels)
    objects = list(
        zip(*(column.tolist() for column in columns), [value or None for value in segmentations], strict=True)
    )
    rows_by_image = group_rows_by_image(labels)
    return [
        (Counter(repr(objects[row]) for row in rows_by_image[image]), _list_splits(labels.images, image))
        for image in images.tolist()
    ]


def _merge_images(
    first: ImageCatalog, second: ImageCatalog, indices: IntArray, prefers_second: bool
) -> tuple[ImageCatalog, IntArray]:
    """Return the union of two catalogs, and the index in it of each image of `second`, given `indices` in `first`."""
    shared, added = np.flatnonzero(indices >= 0), np.flatnonzero(indices < 0)
    new_indices = indices.astype(np.int32)
    new_indices[added] = len(first) + np.arange(len(added))
    # For each image of the union, its index in the concatenation of both catalogs.
    entries = np.append(np.arange(len(first)), len(first) + added)
    if prefers_second:
        entries[indices[shared]] = len(first) + shared
    sizes = np.vstack([np.zeros((len(part), 2)) if part.sizes is None else part.sizes for part in (first, second)])
    for target, source in ((indices[shared], len(first) + shared), (len(first) + shared, indices[shared])):
        sizes[target] = np.where(sizes[target] > 0, sizes[target], sizes[source])
    splits = {name: np.append(mask, np.zeros(len(second), bool)) for name, mask in first.splits.items()}
    for name, mask in second.splits.items():
        spelling = next(iter(match_splits(splits, name)), name)
        splits.setdefault(spelling, np.zeros(len(sizes), bool))[len(first) :] |= mask
    has_names, ids = first.names or second.names, list[Any]([*get_integer_ids(first), *get_integer_ids(second)])
    images = ImageCatalog(
        [*first.display_names, *second.display_names] if has_names else None,
        ids if has_names else [*first.identifiers, *second.identifiers],
        True,
        store_fields(concatenate_columns([first.fields.get_all(), second.fields.get_all()], [len(first), len(second)])),
        sizes=sizes,
        splits=splits,
        read_metadata=first.read_metadata,
    )
    return images.take(entries), new_indices
