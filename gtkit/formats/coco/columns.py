"""Convert COCO annotation records to NumPy columns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, starmap
from operator import attrgetter
from struct import Struct
from typing import Any

import numpy as np

from gtkit.formats.coco.schema import Annotation, Attributes, DatasetAnnotation, RawId
from gtkit.utils.arrays import Array, FloatArray, factorize_values
lazy from gtkit.formats.coco.skeletons import build_keypoint_columns

_NO_BOX = (np.nan,) * 4
_pack_box = Struct("4d").pack  # quicker than NumPy's own conversion of tuples
_ID_COLUMNS = ("image", "label")


@dataclass(frozen=True)
class RecordColumns:
    arrays: dict[str, Array]
    ids: dict[str, list[RawId]]
    """For the columns "image" and "label", the id that each index refers to."""

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    @classmethod
    def from_chunks(cls, is_dataset: bool, reads_keypoints: bool, chunks: Iterable[Sequence[Any]]) -> RecordColumns:
        """Build the columns of the records in `chunks`. If `is_dataset`, include id, area, crowd and ignore.

        Keypoints are parsed only if `reads_keypoints`.
        """
        index_by_id: dict[str, dict[RawId, int]] = {name: defaultdict(count().__next__) for name in _ID_COLUMNS}
        parts = [
            _build_columns(chunk, index_by_id["image"], index_by_id["label"])
            | (_build_dataset_columns(chunk) if is_dataset else {})
            | (_build_keypoint_columns(chunk) if reads_keypoints else {})
            for chunk in chunks
        ]
        return cls(_concatenate_arrays(parts), {name: list(ids) for name, ids in index_by_id.items()})

    @classmethod
    def concatenate(cls, parts: Sequence[RecordColumns]) -> RecordColumns:
        """Concatenate `parts`, re-indexing their ids. Their arrays are consumed."""
        ids = {}
        for name in _ID_COLUMNS:
            ids[name], indices = factorize_values([id_ for part in parts for id_ in part.ids[name]])
            for part, part_indices in zip(
                parts, np.split(indices, np.cumsum([len(p.ids[name]) for p in parts])), strict=False
            ):
                part.arrays[name] = part_indices.take(part[name])
        return cls(_concatenate_arrays([part.arrays for part in parts]), ids)


def _concatenate_arrays(parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """Concatenate `parts` by column, emptying them so that only one column is ever in memory twice."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def _build_columns(
    records: Sequence[Annotation], image_indices: dict[RawId, int], class_indices: dict[RawId, int]
) -> dict[str, Array]:
    record_count = len(records)
    boxes = np.frombuffer(b"".join(starmap(_pack_box, [record.bbox or _NO_BOX for record in records]))).reshape(
        record_count, 4
    )
    score = np.array([record.score for record in records], float)
    has_keypoints = any(map(attrgetter("keypoints"), records))
    has_attributes = any(map(attrgetter("attributes"), records))
    return {
        "image": np.fromiter([image_indices[record.image_id] for record in records], np.int32, record_count),
        "label": np.fromiter([class_indices[record.category_id] for record in records], np.int32, record_count),
        "boxes": boxes,
        "score": score,
        "lacks_box": _mark_missing(boxes[:, 0], records, "bbox"),
        "lacks_score": _mark_missing(score, records, "score"),
        "has_keypoints": _mark_keypoints(records) if has_keypoints else np.zeros(record_count, bool),
        "rotation": np.array(list(map(_parse_rotation, records)), float) if has_attributes else np.zeros(record_count),
    }


def _build_dataset_columns(records: Sequence[DatasetAnnotation]) -> dict[str, Array]:
    return {
        "id": np.fromiter([record.id for record in records], object, len(records)),
        "area": np.array([record.area for record in records], float),
        "crowd": np.array([record.iscrowd for record in records], bool),
        "ignore": np.array([record.ignore for record in records], bool),
    }


def _build_keypoint_columns(records: Sequence[Annotation]) -> dict[str, Array]:
    if any(map(attrgetter("keypoints"), records)):
        return build_keypoint_columns(records)
    return {
        "keypoint_values": np.zeros(0),
        "keypoint_value_count": np.zeros(len(records), np.intp),
        "is_unlabelled": np.zeros(len(records), bool),
    }


def _mark_missing(values: FloatArray, records: Sequence[Annotation], field: str) -> Array:
    """Return a mask of the `records` that lack `field`. NaN in `values` is not enough, as a file may hold NaN."""
    is_nan = np.isnan(values)
    return np.array([value is None for value in map(attrgetter(field), records)]) if is_nan.any() else is_nan


def _mark_keypoints(records: Sequence[Annotation]) -> Array:
    return np.array([len(record.keypoints) for record in records]) > len(b"null")  # the JSON text is left unparsed


def _parse_rotation(record: Annotation) -> float:
    try:
        angle = float(str(record.attributes.rotation or 0)) if isinstance(record.attributes, Attributes) else 0
    except ValueError:  # a user-defined attribute with the same name
        return 0
    return angle if np.isfinite(angle) else 0
