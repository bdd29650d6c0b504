"""The extra fields and the ids that a writer outputs."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

from gtkit.core.annotation_set import AnnotationSet, Catalog
from gtkit.core.extra_fields import FieldColumns
from gtkit.core.object_flags import FIELD_FLAGS
from gtkit.utils.normalization import normalize_id

ID_FIELD, ATTRIBUTES_FIELD = "id", "attributes"
SCORE_FIELDS = ("score", "confidence", "conf")

# The readers have turned these into columns of the set, or into a segmentation.
_PARSED_OBJECT_FIELDS = ("iscrowd", "difficult", "ignore", "rotation", "shape_type", "subset")
_PARSED_IMAGE_FIELDS = ("filename", "subset")


def collect_object_fields(labels: AnnotationSet, *, flatten: bool = True) -> FieldColumns:
    """Return the extra fields of the objects of `labels`. If `flatten`, expand COCO's "attributes" into fields."""
    columns = labels.fields.get_all()
    if flatten and any(isinstance(value, dict) for value in columns.get(ATTRIBUTES_FIELD, ())):
        records = [value if isinstance(value, dict) else {} for value in columns.pop(ATTRIBUTES_FIELD)]
        for name in dict.fromkeys(name for record in records for name in record):
            values = zip(columns.get(name, [None] * len(records)), records, strict=True)
            columns[name] = [record.get(name) if value is None else value for value, record in values]
    if labels.fields.read_all is None:
        columns |= {flag: flags for flag in FIELD_FLAGS if (flags := labels.fields.get(flag))}
    parsed_names = (*_PARSED_OBJECT_FIELDS, *(() if labels.score is None else SCORE_FIELDS))
    parsed_names += () if labels.area is None else ("area",)
    parsed_names += ("keypoints", "num_keypoints") if flatten and labels.keypoints else ()
    return {name: values for name, values in columns.items() if name not in parsed_names}


def collect_image_fields(labels: AnnotationSet) -> FieldColumns:
    """Return the extra fields of the images of `labels`."""
    return {name: values for name, values in labels.images.fields.get_all().items() if name not in _PARSED_IMAGE_FIELDS}


def select_scalar_fields(columns: FieldColumns) -> FieldColumns:
    """Return the `columns` that hold only numbers, booleans and text, except COCO's annotation ids."""
    return {
        name: values
        for name, values in columns.items()
        if name != ID_FIELD and {list, dict, tuple}.isdisjoint(map(type, values))
    }


def prefix_reserved_names(columns: FieldColumns, is_reserved: Callable[[str], object]) -> FieldColumns:
    """Return `columns` with a prefix on each name that `is_reserved`, which a reader would misinterpret."""
    return {f"attribute_{name}" if is_reserved(name) else name: values for name, values in columns.items()}


def iter_records(columns: FieldColumns, row_count: int) -> Iterator[dict[str, Any]]:
    """Yield a new dict for each of the `row_count` rows of `columns`, without the missing values."""
    for row in range(row_count):
        yield {name: values[row] for name, values in columns.items() if values[row] is not None}


def get_integer_ids(catalog: Catalog) -> list[int | None]:
    """Return the id of each entry of `catalog`, or None where it has no integer id."""
    if catalog.ids is None or catalog.is_ambiguous:
        return [None] * len(catalog)
    return [id_ if isinstance(id_, int) else None for id_ in map(normalize_id, catalog.ids)]


def make_unique_ids(ids: Sequence[Any]) -> list[int]:
    """Return `ids` with a new integer in place of each that is repeated, missing or not an integer."""
    unused_ids = {id_ for id_ in ids if type(id_) is int}
    new_ids, unique_ids = count(max(unused_ids, default=0) + 1), []
    for id_ in ids:
        unique_ids.append(id_ if type(id_) is int and id_ in unused_ids else next(new_ids))
        unused_ids.discard(unique_ids[-1])
    return unique_ids
