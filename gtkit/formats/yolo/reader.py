"""YOLO text files: a class id, then a box, a polygon, four corners or a pose, in normalized coordinates."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog, ImageCatalog
from gtkit.core.extra_fields import SEGMENTATION_FIELD, ExtraFields
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import report_rotated_boxes
from gtkit.formats.class_names import apply_class_names, find_names_file, read_keypoint_shape
from gtkit.formats.context import LoadContext
from gtkit.formats.line_parser import Lines, is_rotated
from gtkit.formats.yolo.lines import KeypointShape, infer_line_format, make_inference
from gtkit.i18n.message import make_noun
from gtkit.transforms.units import is_normalized
from gtkit.utils.arrays import FloatArray, IntArray
lazy from gtkit.formats.yolo.skeletons import build_keypoints

TRAITS = FormatTraits(
    "YOLO", "objects_only", has_continuous_pixels=True, has_class_list_file=True, omits_empty_label_files=True
)

_MAX_COORDINATE = 2
"""Boxes may extend beyond the image. A larger coordinate is in pixels."""


def matches_format(lines: Lines) -> bool:
    """Return whether most `lines` start with a class id and normalized coordinates. A score may come second."""
    values = lines.take_columns(0, 5)
    coordinates = np.where((values[:, :1] % 1 == 0) & ~np.isnan(values[:, 2:]), values[:, 2:], np.inf)
    return is_normalized(coordinates, may_be_integers=True)


def read_yolo(lines: Lines, images: ImageCatalog, context: LoadContext) -> AnnotationSet:
    """Build a set on `images` from `lines`, reporting invalid lines to `context`."""
    ids = lines.take_columns(0, 1)[:, 0]
    is_invalid = (
        (lines.trailing_number_count < lines.count - 1)
        | (lines.count < 5)
        | ~((ids % 1 == 0) & (ids >= 0) & (ids < 1e9))
    )
    lines = lines.reject_lines(is_invalid, "class_id x y width height", context)
    # In a command, --names is for the sets that have none, since its inputs may each follow another list.
    names_option = context.options.paths.get("names") if context.role is None else None
    first_file = lines.files[0] if lines.files else str(context.path)
    names_file = Path(names_option) if names_option else find_names_file(first_file, context.path)
    declared_shapes = _list_declared_shapes(names_file, context)
    line_format = infer_line_format(lines, declared_shapes, context)
    position = context.options.score_position or "last"
    lines = lines.reject_lines(~line_format.match_lines(lines), line_format.describe_fields(position), context)
    first_column = 1 + (line_format.has_score and position == "second")

    counts = np.full(len(lines), 4) if line_format.keypoint_shape else line_format.count_coordinates(lines)
    maxima = np.maximum.reduceat(np.abs(lines.concatenate_numbers(first_column, counts)), np.cumsum(counts) - counts)
    is_in_pixels = maxima >= _MAX_COORDINATE
    lines, counts = (
        lines.reject_lines(is_in_pixels, "class_id x y width height, in 0..1", context),
        counts[~is_in_pixels],
    )
    coordinates, starts = lines.concatenate_numbers(first_column, counts), np.cumsum(counts) - counts
    ids, label = np.unique(lines.take_columns(0, 1)[:, 0].astype(np.int64), return_inverse=True)
    score_column = 1 if position == "second" else 1 + line_format.count_coordinates(lines)
    source = Source(
        context.path,
        TRAITS,
        tuple(lines.files),
        make_noun("line"),
        score_position=position if line_format.has_score and len(lines) else None,
        has_keypoints=line_format.keypoint_shape is not None,
        keypoint_shape=line_format.keypoint_shape or next(iter(declared_shapes), None),
    )
    result = AnnotationSet(
        source=source,
        images=images,
        classes=Catalog(ids=list(map(int, ids))),
        image=lines.file,
        label=label.astype(np.int32),
        record=lines.line,
        boxes=_compute_boxes(coordinates, starts, counts),
        crowd=np.zeros(len(lines), bool),
        ignored=np.zeros(len(lines), bool),
        box_format="cxcywh",
        is_normalized=len(lines) > 0,
        score=lines.take_columns(score_column, 1)[:, 0] if line_format.has_score else None,
        fields=ExtraFields(partial(_get_polygon_field, coordinates, starts, counts))
        if (counts > 4).any()
        else ExtraFields(),
    )
    if line_format.keypoint_shape and context.reads_keypoints:
        size, dimension = line_format.keypoint_shape
        points = lines.take_columns(first_column + 4, size * dimension).reshape(-1, size, dimension)
        names_files = [Path(path) for path in (names_file, context.options.paths.get("names")) if path]
        keypoints = build_keypoints(points, label, list(map(int, ids)), names_files, context.options.encoding)
        result = replace(result, keypoints=keypoints)
    if len(lines):
        result = result.add_inference(make_inference(line_format, lines))
    if len(lines) and (counts == 8).all():
        result = report_rotated_boxes(result, np.flatnonzero(is_rotated(coordinates.reshape(-1, 8))))
    return apply_class_names(result, names_file, context) if names_file else result


def _list_declared_shapes(names_file: Path | None, context: LoadContext) -> list[KeypointShape]:
    """Return the `kpt_shape` of the set's own YAML file, of --names, and of the truth."""
    paths = filter(None, (names_file, context.options.paths.get("names")))
    shapes = [read_keypoint_shape(Path(path), context.options.encoding) for path in paths]
    shapes.append(context.truth_source.keypoint_shape if context.truth_source else None)
    return list(filter(None, shapes))


def _compute_boxes(numbers: FloatArray, starts: IntArray, counts: IntArray) -> FloatArray:
    """Return the centre and size of each box, or of each polygon's bounding box."""
    boxes: FloatArray = numbers[starts[:, None] + np.arange(4)]
    if (is_polygon := counts > 4).any():
        minima, maxima = (ufunc.reduceat(numbers.reshape(-1, 2), starts // 2) for ufunc in (np.minimum, np.maximum))
        boxes[is_polygon] = np.hstack([(minima + maxima) / 2, maxima - minima])[is_polygon]
    return boxes


def _get_polygon_field(numbers: FloatArray, starts: IntArray, counts: IntArray, name: str) -> list[Any] | None:
    if name != SEGMENTATION_FIELD:
        return None
    spans = zip(starts.tolist(), counts.tolist(), strict=True)
    return [[numbers[start : start + count].tolist()] if count > 4 else None for start, count in spans]
