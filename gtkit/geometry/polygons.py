"""The polygon geometry: the exact overlap of polygons and rotated boxes."""

from dataclasses import replace
from functools import partial

import numpy as np
import shapely

from gtkit.core import rle
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.segmentation import Rings, Segmentations
from gtkit.geometry.pairs import Pairs
from gtkit.geometry.regions import find_overlapping_regions, get_region_areas, get_shapes, prepare_regions
from gtkit.geometry.wording import GeometryWording
from gtkit.i18n.message import _, format_count, make_noun
from gtkit.utils.arrays import (
    Array,
    FloatArray,
    IntArray,
    map_in_threads,
    mark_group_starts,
    rank_within_group,
    sort_unique,
)

_SHAPE_DTYPE = np.dtype([("box", float, 4), ("area", float), ("shape", object)])
_BATCH_SIZE = 1_000
_MAX_PERIMETER_RATIO = 40


def _build_shapes(annotations: AnnotationSet, segmentations: Segmentations, box_rows: IntArray) -> AnnotationSet:
    """Return `annotations` with a polygon per row. `box_rows` are the rows that have only a box.

    A mask is stored as (RLE counts, height), and is converted to a polygon only when a pair needs it.
    """
    rings, masks, shapes = segmentations.rings, segmentations.masks, np.zeros(len(annotations), _SHAPE_DTYPE)
    shapes["box"], shapes["area"] = np.nan_to_num(segmentations.boxes), np.nan_to_num(segmentations.mask_area)
    shapes["shape"] = shapely.Polygon()
    shapes["shape"][masks.rows] = np.fromiter(zip(masks.texts, masks.sizes[:, 0].tolist(), strict=True), object)
    corner, sides = annotations.xywh[box_rows, :2], np.maximum(annotations.xywh[box_rows, 2:], 0)
    shapes["box"][box_rows], shapes["area"][box_rows] = np.hstack([corner, sides]), sides.prod(axis=1)
    shapes["shape"][box_rows] = shapely.box(*corner.T, *(corner + sides).T)
    parts = build_polygons(rings)
    invalid = np.flatnonzero(~shapely.is_valid(parts))
    _check_repairable(annotations, rings.rows[invalid], parts[invalid])
    parts[invalid] = shapely.buffer(shapely.make_valid(parts[invalid]), 0)  # buffer(0) drops line fragments
    ring_rank = rank_within_group(mark_group_starts(rings.rows))
    rows = rings.rows[ring_rank == 0]
    shapes["shape"][rows] = parts[ring_rank == 0]
    for row in sort_unique(rings.rows[ring_rank == 1]).tolist():
        shapes["shape"][row] = shapely.union_all(parts[slice(*rings.rows.searchsorted([row, row + 1]))])
    shapes["area"][rows] = shapely.area(shapes["shape"][rows])
    result = replace(annotations, shapes=shapes)
    if len(repaired_rows := sort_unique(rings.rows[invalid])):
        message = _(
            "A polygon crosses or touches itself in {annotations}. Each is repaired.",
            format_count(len(repaired_rows), "annotation"),
        )
        return result.add_finding(
            FindingCode.INVALID_POLYGON, "warning", message, _("Redraw those polygons."), repaired_rows
        )
    return result


def _check_repairable(annotations: AnnotationSet, rows: IntArray, invalid: Array) -> None:
    """Raise `InputError` for a polygon too convoluted to repair: the time is quadratic in its length."""
    if len(
        unrepairable_rows := rows[
            shapely.length(invalid) > _MAX_PERIMETER_RATIO * shapely.length(shapely.envelope(invalid))
        ]
    ):
        message = _(
            "The polygon crosses itself, and its perimeter is more than {times} times that of its bounding box.",
            _MAX_PERIMETER_RATIO,
        )
        remedy = _("Order its points along the boundary, or use --geometry mask.")
        raise InputError(
            FindingCode.BAD_OUTLINE,
            message,
            remedy,
            annotations.source.path,
            annotations.locate_row(unrepairable_rows[0]),
        )


def build_polygons(rings: Rings) -> Array:
    """Return a shapely polygon, valid or not, for each of `rings`."""
    # Close each ring explicitly: shapely rejects a three-point ring whose last point equals its first.
    points = np.insert(rings.points, rings.starts + rings.sizes, rings.points[rings.starts], axis=0)
    ring = np.repeat(np.arange(len(rings.rows)), rings.sizes + 1)
    polygons: Array = shapely.polygons(shapely.linearrings(points, indices=ring)) if len(ring) else np.empty(0, object)
    return polygons


def _intersect_shapes(truth: AnnotationSet, predictions: AnnotationSet, pairs: Pairs) -> FloatArray:
    """Return the intersection area of each of `pairs`."""
    truth_polygons = _resolve_polygons(truth, pairs.truth)
    prediction_polygons = _resolve_polygons(predictions, pairs.prediction)

    def intersect_batch(start: int) -> FloatArray:
        first = prediction_polygons[start : start + _BATCH_SIZE].copy()
        second = truth_polygons[start : start + _BATCH_SIZE]
        is_different = ~shapely.equals_exact(first, second)
        first[is_different] = shapely.intersection(first[is_different], second[is_different])
        areas: FloatArray = shapely.area(first)
        return areas

    return np.concatenate([np.empty(0), *map_in_threads(intersect_batch, range(0, len(pairs), _BATCH_SIZE))])


def extract_contours(annotations: AnnotationSet, row: int) -> list[FloatArray]:
    """Return the contours, holes included, of the mask or polygon in `row` of `annotations`, each as (points, 2)."""
    record = get_shapes(annotations)[row]
    shape = record["shape"] if record.dtype == _SHAPE_DTYPE else (record["counts"], int(record["size"][0]))
    polygon = _mask_to_polygon(*shape) if isinstance(shape, tuple) else shape
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(polygon))]


def _resolve_polygons(annotations: AnnotationSet, rows: IntArray) -> Array:
    """Return the polygons in `rows`, converting any masks among them and caching the result in `shapes`."""
    shapes = get_shapes(annotations)["shape"]
    masks = sort_unique(rows[~shapely.is_geometry(shapes[rows])]).tolist()
    for row, polygon in zip(masks, map_in_threads(lambda row: _mask_to_polygon(*shapes[row]), masks), strict=True):
        shapes[row] = polygon
    polygons: Array = shapes[rows]
    return polygons


def _mask_to_polygon(rle_string: str, height: int) -> shapely.Geometry:
    """Convert an RLE mask to a polygon. A run covers the end of a column, whole columns, and the start of another."""
    edges = np.cumsum(rle.decode_run_lengths([rle_string])[0])
    start, stop = edges[: len(edges) // 2 * 2].reshape(-1, 2).T
    (left, top), (right, bottom) = np.divmod(start, height), np.divmod(stop, height)
    zero, spans_columns = np.zeros_like(top), right > left
    boxes = np.hstack(
        [
            [left, top, left + 1, np.where(spans_columns, height, bottom)],
            [left + 1, zero, right, zero + height],
            [right, zero, right + 1, bottom * spans_columns],
        ]
    )
    return shapely.union_all(shapely.box(*boxes[:, (boxes[2] > boxes[0]) & (boxes[3] > boxes[1])]))


# The `GeometryBackend` interface. Axis-aligned boxes are normal among rotated ones, so they are allowed.
prepare_shapes = partial(prepare_regions, build_shapes=_build_shapes, allows_boxes=True)
find_pairs = partial(find_overlapping_regions, _intersect_shapes)
WORDING = GeometryWording(
    make_noun("polygon"),
    make_noun("outline"),
    _("polygons"),
    _(
        "The exact area that two outlines share, divided by the area that they cover together. A prediction's size "
        "is its outline's area."
    ),
)
compute_areas = get_region_areas
