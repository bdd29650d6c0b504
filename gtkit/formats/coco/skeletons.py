"""Read the `keypoints` of COCO records, and the skeletons that their categories declare."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import starmap
from struct import Struct
from typing import Any

import msgspec
import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.keypoints import INVALID_SKELETON, NO_SKELETON, Keypoints, Skeleton
from gtkit.formats.coco.schema import Annotation, Category
from gtkit.utils.arrays import Array, BoolArray, IntArray
from gtkit.utils.normalization import normalize_id

_decode_lists = msgspec.json.Decoder(list[tuple[float, ...]], strict=False).decode
_make_struct = cache(lambda length: Struct(f"{length}d"))
_MALFORMED = (np.nan,)  # its length is no multiple of 3


def build_keypoint_columns(records: Sequence[Annotation]) -> dict[str, Array]:
    """Return the concatenated `keypoints` values of `records`, their number, and whether `num_keypoints` is 0."""
    texts = [record.keypoints or b"[]" for record in records]
    try:
        lists = _decode_lists(b"".join((b"[", b",".join(texts), b"]")))
    except msgspec.ValidationError:
        lists = list(map(_decode_irregular_list, texts))
    lengths = list(map(len, lists))
    if len(set(lengths)) == 1:
        parts = list(starmap(_make_struct(lengths[0]).pack, lists))
    else:
        parts = [_make_struct(len(values)).pack(*values) for values in lists]
    return {
        "keypoint_values": np.frombuffer(b"".join(parts)),
        "keypoint_value_count": np.array(lengths, np.intp),
        "is_unlabelled": np.array([getattr(record, "num_keypoints", None) == 0 for record in records]),
    }


def _decode_irregular_list(text: Any) -> tuple[float, ...]:
    """Accept null for the list or for a value, and a list of [x, y, visibility] lists."""
    with suppress(ValueError, TypeError, OverflowError):
        values = np.array(msgspec.json.decode(text) or [], float)
        if values.shape[1:] in ((), (3,)):
            return tuple(values.ravel().tolist())
    return _MALFORMED


def attach_keypoints(
    annotations: AnnotationSet, columns: dict[str, Array], categories: Sequence[Category]
) -> AnnotationSet:
    """Return `annotations` with the keypoints in the decoded `columns`, in the skeletons of `categories`."""
    values, counts = columns["keypoint_values"], columns["keypoint_value_count"]
    if (is_malformed := counts % 3 != 0).any():
        values = values[np.repeat(~is_malformed, counts)]
    category_by_id = {normalize_id(category.id): category for category in categories}
    class_ids, sizes = annotations.classes.ids or (), counts // 3 * ~is_malformed
    keys, indices = np.unique(sizes * len(class_ids) + annotations.label, return_inverse=True)
    skeletons = [
        _build_skeleton(category_by_id.get(normalize_id(class_ids[key % len(class_ids)])), key // len(class_ids))
        for key in keys.tolist()
    ]
    skeleton: IntArray = np.where(is_malformed, INVALID_SKELETON, np.where(sizes > 0, indices, NO_SKELETON))
    keypoints = Keypoints.from_values(values, skeleton, skeletons)
    return replace(annotations, keypoints=replace(keypoints, is_excluded=columns["is_unlabelled"]))


def fill_boxes_from_keypoints(annotations: AnnotationSet, lacks_box: BoolArray) -> AnnotationSet:
    """Give the rows of `annotations` in `lacks_box` the extent of their keypoints as their box."""
    keypoints = annotations.keypoints
    assert keypoints is not None
    is_result = annotations.score is not None
    extents = keypoints.compute_extents(keypoints.is_present if is_result else keypoints.is_labelled)
    boxes = np.where(lacks_box[:, None], extents, annotations.xywh)
    return replace(annotations, boxes=boxes, keypoints=replace(keypoints, lacks_box=lacks_box))


def _build_skeleton(category: Category | None, size: int) -> Skeleton:
    """Return the skeleton of `category` for a record of `size` keypoints. It has no names unless they are as many."""
    if category is None or not isinstance(category.keypoints, list) or len(category.keypoints) != size:
        return Skeleton(size)
    edges: list[tuple[int, int]] = []
    with suppress(msgspec.ValidationError):  # edges are only drawn, so malformed ones change no result
        edges = msgspec.convert(category.skeleton, list[tuple[int, int]], strict=False)
    first_index = 0 if any(0 in edge for edge in edges) else 1  # COCO counts from 1, and some tools from 0
    edges = [(start - first_index, end - first_index) for start, end in edges]
    return Skeleton(
        size, tuple(map(str, category.keypoints)), tuple(edge for edge in edges if 0 <= min(edge) <= max(edge) < size)
    )
