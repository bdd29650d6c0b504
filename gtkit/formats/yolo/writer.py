"""Write an Ultralytics dataset: a data.yaml, and a text file per image below `labels`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.finding_codes import FindingCode
from gtkit.core.segmentation import Rings
from gtkit.formats.class_names import is_numbered
from gtkit.formats.discovery import is_metadata_stem
from gtkit.formats.spec import FileWriters
from gtkit.formats.writing.file_names import SPLIT_NAMES, assign_splits, count_shortened_paths, make_file_stems
from gtkit.formats.writing.losses import Loss, count_segmentations, list_field_losses, list_split_losses, make_losses
from gtkit.formats.writing.shapes import (
    ROUNDING_TOLERANCE,
    check_image_sizes,
    get_image_sizes,
    group_rows_by_image,
    read_segmentations,
    to_corners,
)
from gtkit.formats.writing.text import DECIMALS, make_text_writer
from gtkit.i18n.message import _
from gtkit.utils.arrays import FloatArray, IntArray, indices_to_mask
from gtkit.utils.normalization import is_image_file, normalize_id
lazy from gtkit.formats.writing import keypoints

_MAX_COORDINATE = 2  # a larger value would be read as pixels
_PIXEL_TOLERANCE, _NORMALIZED_TOLERANCE = 0.9, 1e-5  # with rounding, a box still moves by less than one pixel
_MAX_CLASS_ID = 100_000
_SAMPLE_SIZE = 100


def build_yolo_writers(labels: AnnotationSet, directory: Path) -> FileWriters:
    """Return the writers of the data.yaml and of each image of `labels`, below `directory`."""
    class_ids, names_by_id = _assign_class_ids(labels)
    lines, split_names = list(_format_lines(labels, class_ids)), set(assign_splits(labels, is_standard=True))
    document = {name: f"images/{name}" for name in SPLIT_NAMES if name in split_names} | {"names": names_by_id}
    document |= keypoints.build_yolo_declaration(labels, class_ids) if labels.keypoints else {}
    writers = {directory / "data.yaml": make_text_writer(yaml.safe_dump(document, allow_unicode=True, sort_keys=False))}
    for stem, rows in zip(_make_stems(labels)[0], group_rows_by_image(labels), strict=True):
        writers[directory / f"labels/{stem}.txt"] = make_text_writer("".join([lines[row] for row in rows]))
    return writers


def list_losses(labels: AnnotationSet) -> list[Loss]:
    """Return the data of `labels` that YOLO cannot hold."""
    has_polygons = _find_polygons(labels) is not None
    return [
        *make_losses(
            segmentation=0 if has_polygons else count_segmentations(labels),
            box=(_measure_box_offsets(labels) > ROUNDING_TOLERANCE).sum() if has_polygons else 0,
            crowd=labels.crowd.sum(),
            difficult=(labels.ignored & ~labels.crowd).sum(),
            image_size=(~labels.images.is_unsized).sum(),
            image_extension=sum(map(is_image_file, labels.images.display_names)),
            image_directory=count_shortened_paths(labels),
            image_name=_make_stems(labels)[1],
        ),
        *list_split_losses(labels, is_standard=True),
        *list_field_losses(labels, class_fields=["keypoints"] if labels.keypoints else []),
    ]


def _make_stems(labels: AnnotationSet) -> tuple[list[str], int]:
    """`classes.txt` would be read as the class list, and an empty `test.txt` as a list of images."""
    has_objects = indices_to_mask(labels.image, len(labels.images)).tolist()
    return make_file_stems(
        labels, lambda image, stem: stem.casefold() == "classes" or (not has_objects[image] and is_metadata_stem(stem))
    )


def _assign_class_ids(labels: AnnotationSet) -> tuple[list[int], dict[int, str]]:
    """Return the id of each class, and the names by id. Classes that have only a number keep it."""
    names = labels.classes.display_names
    numbers = [id_ for id_ in map(normalize_id, names) if isinstance(id_, int) and 0 <= id_ < _MAX_CLASS_ID]
    if is_numbered(labels.classes) and len(set(numbers)) == len(names):
        return numbers, {id_: str(id_) for id_ in range(max(numbers, default=-1) + 1)}
    return list(range(len(names))), dict(enumerate(map(str, names)))


def _find_polygons(labels: AnnotationSet) -> Rings | None:
    """Return the polygon of each object, if each has exactly one whose bounds are its box.

    Ultralytics misreads a dataset that mixes boxes and polygons, and a line cannot hold both.
    """
    values = labels.fields.get(SEGMENTATION_FIELD)
    if labels.keypoints or not values or not all(isinstance(value, list) and len(value) == 1 for value in values):
        return None
    tolerance = _NORMALIZED_TOLERANCE if labels.is_normalized else _PIXEL_TOLERANCE
    # Parsing every polygon is slow, and the first few often suffice to reject them.
    for subset in (labels.take(np.arange(min(len(labels), _SAMPLE_SIZE))), labels):
        if not (_measure_box_offsets(subset) <= tolerance).all():
            return None
    rings = read_segmentations(labels).rings
    return rings if len(rings.rows) == len(labels) else None


def _measure_box_offsets(labels: AnnotationSet) -> FloatArray:
    """Return the largest distance between an edge of each box and the bounds of its segmentation."""
    offsets: FloatArray = np.abs(to_corners(read_segmentations(labels).boxes) - to_corners(labels.xywh)).max(axis=1)
    return offsets


def _format_lines(labels: AnnotationSet, class_ids: list[int]) -> Iterator[str]:
    if not labels.is_normalized:
        check_image_sizes(labels)
    sizes = np.where(labels.images.is_unsized[:, None], 1, get_image_sizes(labels))[labels.image]
    if rings := _find_polygons(labels):
        points, point_counts = rings.points, rings.sizes
    else:  # the center and the size are normalized like two points
        xywh, point_counts = labels.xywh, np.full(len(labels), 2)
        points = np.hstack([xywh[:, :2] + xywh[:, 2:] / 2, xywh[:, 2:]]).reshape(-1, 2)
    points = points / np.repeat(sizes, point_counts, axis=0)
    _check_range(labels, points, np.repeat(np.arange(len(labels)), point_counts))
    numbers, start = points.ravel().tolist(), 0
    endings = ["\n"] * len(labels) if labels.score is None else [f" {score}\n" for score in labels.score.tolist()]
    if labels.keypoints:
        endings = list(map(str.__add__, keypoints.format_yolo_keypoints(labels, sizes), endings, strict=True))
    for label, count, ending in zip(labels.label.tolist(), (2 * point_counts).tolist(), endings, strict=True):
        yield f"{class_ids[label]}{f' %.{DECIMALS}f' * count % tuple(numbers[start : start + count])}{ending}"
        start += count


def _check_range(labels: AnnotationSet, points: FloatArray, point_rows: IntArray) -> None:
    if len(rows := point_rows[(np.abs(points) >= _MAX_COORDINATE).any(axis=1)]):
        message = _("The box extends too far beyond its image to be written as YOLO.")
        remedy = _("Correct the box, or the image's width and height.")
        raise InputError(FindingCode.OUTSIDE_IMAGE, message, remedy, labels.source.path, labels.locate_row(rows[0]))
