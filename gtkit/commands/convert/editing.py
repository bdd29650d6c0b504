"""Edit a set whose fields are in memory, and record the changes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.extra_fields import SEGMENTATION_FIELD, ExtraFields, FieldColumns
from gtkit.core.object_flags import FIELD_FLAGS
from gtkit.core.segmentation import CachedSegmentations
from gtkit.i18n.message import _
from gtkit.utils.arrays import IntArray, indices_to_mask

CHANGE_LABELS = {
    "added": _("Missing object added"),
    "class-id": _("Class id renumbered"),
    "clipped": _("Box clipped to its image"),
    "duplicate": _("Duplicate removed"),
    "empty-outline": _("Empty outline removed"),
    "id": _("Annotation id renumbered"),
    "image-id": _("Image id renumbered"),
    "inverted": _("Inverted corners put in order"),
    "polygon": _("Invalid polygon repaired"),
    "relabelled": _("Class changed"),
    "reshaped": _("Shape replaced by one polygon"),
    "shared-image": _("Image in several sets, written once"),
    "superseded": _("Object superseded by another set"),
}


class Change(NamedTuple):
    code: str
    """A key of `CHANGE_LABELS`."""
    file: str = ""
    record: float = np.nan
    image: str = ""
    class_name: str = ""
    detail: str = ""


type Edited = tuple[AnnotationSet, list[Change]]


def list_row_changes(
    code: str, labels: AnnotationSet, rows: IntArray, details: Iterable[str] | None = None
) -> list[Change]:
    """Return a change with `code` for each of the `rows` of `labels`, with its item of `details`."""
    class_names = [*labels.classes.display_names, ""]  # the last item serves NO_CLASS
    return [
        Change(
            code,
            labels.source.name,
            labels.record[row] or np.nan,  # an added object has no record
            labels.images.display_names[labels.image[row]],
            class_names[labels.label[row]],
            detail,
        )
        for row, detail in zip(rows.tolist(), repeat("") if details is None else details, strict=False)
    ]


@dataclass(frozen=True)
class _StoredFields:
    columns: FieldColumns

    def read_all(self) -> FieldColumns:
        return {name: values for name, values in self.columns.items() if name != SEGMENTATION_FIELD}


def store_fields(columns: Mapping[str, Sequence[Any] | None]) -> ExtraFields:
    """Return `columns` as extra fields, which need no file."""
    stored = {name: values for name, values in columns.items() if values is not None}
    if SEGMENTATION_FIELD in stored:
        stored[SEGMENTATION_FIELD] = CachedSegmentations(stored[SEGMENTATION_FIELD])
    return ExtraFields(stored.get, read_all=_StoredFields(stored).read_all)


def read_columns(labels: AnnotationSet) -> FieldColumns:
    """Return every extra field of the objects of `labels`, including the segmentation."""
    names = (SEGMENTATION_FIELD, *(() if labels.fields.read_all else FIELD_FLAGS))
    return labels.fields.get_all() | {name: values for name in names if (values := labels.fields.get(name))}


def concatenate_columns(parts: Sequence[FieldColumns], row_counts: Sequence[int]) -> FieldColumns:
    """Concatenate `parts`, which have `row_counts` rows. A field that a part lacks is None in its rows."""
    return {
        name: [value for part, count in zip(parts, row_counts, strict=True) for value in part.get(name, [None] * count)]
        for name in dict.fromkeys(name for part in parts for name in part)
    }


def replace_segmentations(labels: AnnotationSet, values_by_row: Mapping[int, Any]) -> AnnotationSet:
    """Return `labels` with the segmentations `values_by_row`, and without the stored areas of those rows."""
    if not values_by_row:
        return labels
    columns = read_columns(labels)
    old_values = columns.get(SEGMENTATION_FIELD) or [None] * len(labels)
    columns[SEGMENTATION_FIELD] = [values_by_row.get(row, value) for row, value in enumerate(old_values)]
    return clear_areas(replace(labels, fields=store_fields(columns)), np.array(list(values_by_row)))


def clear_areas(labels: AnnotationSet, rows: IntArray) -> AnnotationSet:
    """Return `labels` without the stored areas of `rows`, which a writer then computes."""
    if labels.area is None:
        return labels
    return replace(labels, area=np.where(indices_to_mask(rows, len(labels)), np.nan, labels.area))
