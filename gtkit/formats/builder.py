"""Build the columns of an AnnotationSet from objects that were parsed individually."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog, ImageCatalog
from gtkit.core.extra_fields import SEGMENTATION_FIELD, ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import Source
from gtkit.formats.context import LoadContext
from gtkit.formats.drawing import merge_masks
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.transforms.class_spellings import merge_class_spellings
from gtkit.utils.arrays import FloatArray, IntArray, factorize_values
from gtkit.utils.normalization import split_path, strip_image_extension
from gtkit.utils.parsing import parse_float
lazy from gtkit.core.keypoints import Pose, collect_poses

type OptionalPose = Pose | None

_SCORE_KEYS = ("score", "confidence", "conf")


def build_annotation_set(
    source: Source,
    images: ImageCatalog,
    image_indices: IntArray,
    class_names: Sequence[str],
    record_numbers: IntArray,
    corners: FloatArray,
    *,
    declared_classes: Sequence[str] = (),
    **columns: Any,
) -> AnnotationSet:
    """Build a set from `source`, `images`, and a value per row in each other positional argument.

    Args:
        image_indices: The index of each row's image in `images`.
        class_names: The class name of each row.
        record_numbers: The location of each row in its file, counted from 1.
        corners: An (n, 4) array of x1, y1, x2, y2.
        declared_classes: The classes that the file lists, whether or not a row uses them.
        columns: Further fields of `AnnotationSet`, such as `score`.
    """
    spellings, spelling_indices = factorize_values(class_names)
    index_by_name = {name: index for index, name in enumerate(dict.fromkeys([*declared_classes, *sorted(spellings)]))}
    result = AnnotationSet(
        source=source,
        images=images,
        classes=Catalog(list(index_by_name), is_explicit=bool(declared_classes)),
        image=image_indices,
        label=np.array([index_by_name[name] for name in spellings], np.int32)[spelling_indices],
        record=record_numbers,
        boxes=corners,
        **{
            "crowd": np.zeros(len(image_indices), bool),
            "ignored": np.zeros(len(image_indices), bool),
            "box_format": "xyxy",
            **columns,
        },
    )
    return merge_class_spellings(result)


def build_score_column(scores: list[float | None]) -> FloatArray | None:
    """Convert `scores` to an array with NaN for None, or return None if all of them are None."""
    return None if scores and scores.count(None) == len(scores) else np.array(scores, float)


def build_image_catalog(
    keys: Sequence[str], declared_paths: Sequence[str], sizes: Sequence[tuple[float, float]]
) -> ImageCatalog:
    """Build the catalog of images with the given `sizes`, named after the `keys` of their label files.

    The `declared_paths` inside the files go stale when files are copied or renamed, so they are only aliases.
    """
    names, aliases = [], []
    for key, path in zip(keys, declared_paths, strict=True):
        filename = split_path(path)[-1]
        directory, separator, stem = key.rpartition("/")
        names.append(directory + separator + filename if stem in (filename, strip_image_extension(filename)) else key)
        aliases.append(directory + separator + filename if filename else key)
    has_aliases = aliases != names and len(set(aliases)) == len(aliases)
    return ImageCatalog(
        names, is_explicit=True, sizes=np.array(sizes, float).reshape(-1, 2), aliases=aliases if has_aliases else None
    )


def build_extra_fields(records: Sequence[Mapping[str, Any]]) -> ExtraFields:
    """Expose the keys of `records` as extra fields."""
    return ExtraFields(partial(collect_field_values, records), read_all=partial(collect_field_columns, records))


def collect_field_columns(records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Return the values of each key of `records`, except the segmentation."""
    names = dict.fromkeys(name for record in records for name in record if name != SEGMENTATION_FIELD)
    return {name: [record.get(name) for record in records] for name in names}


def collect_field_values(records: Sequence[Mapping[str, Any]], name: str) -> list[Any] | None:
    """Return the value of `name` in each of `records`, or None if none has it. A callable value is evaluated now."""
    values = [record.get(name) for record in records]
    return [value() if callable(value) else value for value in values] if values.count(None) < len(values) else None


@dataclass
class Shape:
    """A shape from an annotation tool."""

    name: str
    record: int
    corners: Sequence[float]
    segmentation: list[list[float]] | Callable[[], Any] | None = None
    is_rotated: bool = False
    group: object = None
    """Shapes of one image, class and group are parts of one object, unless all of them are boxes."""
    is_box: bool = False
    fields: dict[str, Any] = field(default_factory=dict)
    pose: OptionalPose = None


def compute_bounding_box(ring: Sequence[float]) -> list[float]:
    """Return the corners of the axis-aligned box around the polygon `ring`, or NaN if any coordinate is NaN."""
    xs, ys = ring[0::2], ring[1::2]
    return [min(xs), min(ys), max(xs), max(ys)] if (total := sum(ring)) == total else [total] * 4


def build_from_shapes(
    source: Source,
    images: ImageCatalog,
    shapes: Sequence[list[Shape]],
    skipped_counts: Counter[str],
    context: LoadContext,
    *,
    declared_classes: Sequence[str] = (),
    fills_boxes: bool = False,
) -> AnnotationSet:
    """Build a set from `source` and the `shapes` of each of `images`.

    `skipped_counts` counts the shapes that are not objects, by type. `context.role` decides whether partial scores
    count. `declared_classes` are those that the file lists. If `fills_boxes`, a box in a group adds its area to the
    segmentation. Otherwise it only bounds the other parts.
    """
    objects = [_merge_groups(image_shapes, fills_boxes) for image_shapes in shapes]
    flat_objects = [shape for image_objects in objects for shape in image_objects]
    crowd = np.array([shape.fields.get("iscrowd") in (True, "1") for shape in flat_objects], bool)
    difficult = np.array([shape.fields.get("difficult") in (True, "1") for shape in flat_objects], bool)
    result = build_annotation_set(
        source,
        images,
        np.repeat(np.arange(len(objects), dtype=np.int32), [len(image_objects) for image_objects in objects]),
        [shape.name for shape in flat_objects],
        np.array([shape.record for shape in flat_objects], np.int32),
        np.array([shape.corners for shape in flat_objects], float).reshape(-1, 4),
        declared_classes=declared_classes,
        crowd=crowd,
        ignored=crowd | difficult,
        score=_collect_scores(flat_objects, context),
        keypoints=collect_poses([shape.pose for shape in flat_objects]) if context.options.uses_keypoints else None,
        fields=build_extra_fields([{**shape.fields, SEGMENTATION_FIELD: shape.segmentation} for shape in flat_objects]),
    )
    if merged_count := sum(map(len, shapes)) - len(flat_objects):
        message = _(
            "Grouped shapes are one object: {shapes} make {count:,}.",
            format_count(len(flat_objects) + merged_count, "shape"),
            len(flat_objects),
        )
        result = result.add_finding(FindingCode.GROUPED_SHAPES, "info", message)
    if skipped_counts:
        shape_types = join_messages(
            ", ", (_("{kind} ({count:,})", shape_type, count) for shape_type, count in skipped_counts.most_common(10))
        )
        message = _(
            "Left out: {shapes} with no area or no class: {kinds}.",
            format_count(skipped_counts.total(), "shape"),
            shape_types,
        )
        result = result.add_finding(
            FindingCode.UNREAD_SHAPE, "warning", message, _("Draw objects as boxes, polygons or masks.")
        )
    return report_rotated_boxes(result, np.flatnonzero([shape.is_rotated for shape in flat_objects]))


def report_rotated_boxes(annotations: AnnotationSet, rows: IntArray) -> AnnotationSet:
    """Add a warning to `annotations` that `rows` are rotated boxes, if there are any."""
    message = _("A rotation is set on {boxes}. The upright box around each is used.", format_count(len(rows), "box"))
    remedy = _("--geometry polygon measures overlap on the rotated boxes.")
    return (
        annotations.add_finding(FindingCode.ROTATED_BOX, "warning", message, remedy, rows) if len(rows) else annotations
    )


def _collect_scores(shapes: list[Shape], context: LoadContext) -> FloatArray | None:
    """Return the scores, if the set is scored. A prediction that lacks one gets NaN, which validation rejects."""
    scores = np.array([_parse_score(shape.fields) for shape in shapes], float)
    missing_count = np.count_nonzero(np.isnan(scores))
    # Labels that began as a model's output keep some of its scores.
    is_scored = missing_count < len(scores) if context.role == "predictions" else not missing_count
    return scores if is_scored and shapes else None


def _parse_score(fields: Mapping[str, Any]) -> float:
    for key in _SCORE_KEYS:
        if type(value := fields.get(key)) in (int, float, str):
            return value if isinstance(value, float) else parse_float(str(value))
    return math.nan


def _merge_groups(shapes: list[Shape], fills_boxes: bool) -> list[Shape]:
    merged_keys = {(shape.name, shape.group) for shape in shapes if shape.group is not None and not shape.is_box}
    if not merged_keys:
        return shapes
    groups: dict[object, list[Shape]] = {}
    for index, shape in enumerate(shapes):
        key = shape.name, shape.group
        groups.setdefault(key if key in merged_keys else index, []).append(shape)
    return [_merge_parts(parts, fills_boxes) if parts[1:] else parts[0] for parts in groups.values()]


def _merge_parts(parts: list[Shape], fills_boxes: bool) -> Shape:
    rings: list[list[float]] = []
    mask_readers = []
    for part in parts:
        if callable(part.segmentation):
            mask_readers.append(part.segmentation)
        elif fills_boxes or not part.is_box:
            left, top, right, bottom = part.corners
            rings += part.segmentation or [[left, top, right, top, right, bottom, left, bottom]]
    return replace(
        parts[0],
        corners=compute_bounding_box([value for part in parts for value in part.corners]),
        segmentation=partial(merge_masks, mask_readers, rings) if mask_readers else rings,
        fields={key: value for part in reversed(parts) for key, value in part.fields.items()},
    )
