"""The geometry of a case in image pixels: its overlays, and the viewport that a thumbnail shows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy import shapely

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.registry import GEOMETRIES
from gtkit.reporting.gallery.cases import Case, CaseSource, Overlay, convert_box_to_ring
from gtkit.reporting.gallery.image_store import Size, get_declared_size
from gtkit.reporting.model import THUMBNAIL_HEIGHT, THUMBNAIL_WIDTH
from gtkit.utils.arrays import FloatArray
lazy from gtkit.geometry.polygons import extract_contours
lazy from gtkit.reporting.gallery.skeletons import trace_skeleton

MAX_RINGS = 20  # per segmentation
_THUMBNAIL_SIZE = THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT
# The ratio of viewport size to box size. It is larger without an image, where only the position is informative.
_CONTEXT_RATIO, _PLACEHOLDER_CONTEXT_RATIO = 1.8, 3
_MAX_ZOOM = 4
_FALLBACK_SIZE = 640.0, 480.0  # for normalized boxes on an image of unknown size

type Interval = tuple[float, float]


class Viewport(NamedTuple):
    """A rectangle in image pixels, with the aspect ratio of a thumbnail."""

    left: float
    top: float
    width: float
    height: float

    @property
    def zoom(self) -> float:
        """Thumbnail pixels per image pixel."""
        return THUMBNAIL_WIDTH / self.width


@dataclass(frozen=True)
class CaseView:
    size: Size | None
    """The size of the image, if it is known."""
    overlays: list[Overlay]
    close_up: Viewport
    whole_image: Viewport


def lay_out_case(case: Case, source: CaseSource, *, with_contours: bool = True) -> CaseView:
    """Return the view of `case` from `source`. Unless `with_contours`, a segmentation is drawn as its box."""
    file_size = source.image_store.read_size(case.image) if source.image_store else None
    size, unit_scale = file_size or get_declared_size(source.annotations, case.image), (1.0, 1.0)
    if source.annotations.is_normalized:
        size = unit_scale = size or _FALLBACK_SIZE
    objects = [
        (legend_index, annotations, row, ring * unit_scale)
        for legend_index, annotations, row in case.objects
        if row >= 0 and annotations.boxes is not None
        if np.isfinite(ring := convert_box_to_ring(annotations.xywh[row])).all()
    ]
    overlays = [(index, points * unit_scale) for index, points in case.overlays if np.isfinite(points).all()]
    points = np.concatenate([np.empty((0, 2)), *(item[3] for item in objects), *(item[1] for item in overlays)])
    close_up, whole_image = _compute_viewports(
        points, size, _CONTEXT_RATIO if file_size else _PLACEHOLDER_CONTEXT_RATIO
    )
    if case.is_whole_image:
        close_up = whole_image
    outlines = []
    for legend_index, annotations, row, box_ring in objects:
        has_contours = with_contours and GEOMETRIES[annotations.geometry].uses_segmentations
        contours = _simplify_contours(annotations, row, unit_scale, close_up) if has_contours else []
        if with_contours and annotations.keypoints is not None:
            contours = trace_skeleton(annotations.keypoints, row, close_up.zoom)
        outlines += [(legend_index, ring) for ring in contours or [box_ring]]
    return CaseView(size, outlines + overlays, close_up, whole_image)


def select_viewport(view: CaseView, source: CaseSource) -> Viewport:
    """Return the viewport of `view` that the options of `source` request."""
    return view.whole_image if source.options.gallery_view == "whole" else view.close_up


def _compute_viewports(points: FloatArray, size: Size | None, context_ratio: float) -> tuple[Viewport, Viewport]:
    """Return the close-up of `points`, and the viewport that contains both them and the image of `size`."""
    if len(points):
        bounds = list(zip(points.min(axis=0).tolist(), points.max(axis=0).tolist(), strict=True))
    else:
        bounds = [(0, side) for side in size or _FALLBACK_SIZE]
    extents = [(min(low, 0), max(high, side)) for (low, high), side in zip(bounds, size or (0, 0), strict=True)]
    whole_scale = max(_compute_scale(extents) * 1.03, 1e-6)
    scale = max(_compute_scale(bounds) * context_ratio, 1 / _MAX_ZOOM)
    whole_image = _position_viewport(extents, extents, whole_scale)
    if size is None:
        return _position_viewport(bounds, bounds, scale), whole_image
    return _position_viewport(bounds, extents, min(scale, whole_scale) if len(points) else whole_scale), whole_image


def _compute_scale(intervals: list[Interval]) -> float:
    """Return the image pixels per thumbnail pixel at which the x and y `intervals` just fit."""
    return max((high - low) / side for (low, high), side in zip(intervals, _THUMBNAIL_SIZE, strict=True))


def _position_viewport(bounds: list[Interval], extents: list[Interval], scale: float) -> Viewport:
    """Centre a viewport on `bounds` and shift it into `extents`. On an axis where it is larger, centre it on those."""
    origin, margin = [], 3 * scale
    for (low, high), (start, end), side in zip(bounds, extents, _THUMBNAIL_SIZE, strict=True):
        length = side * scale
        if length >= end - start + 2 * margin:
            origin.append((start + end - length) / 2)
        else:
            origin.append(min(max((low + high - length) / 2, start - margin), end + margin - length))
    return Viewport(origin[0], origin[1], THUMBNAIL_WIDTH * scale, THUMBNAIL_HEIGHT * scale)


def _simplify_contours(annotations: AnnotationSet, row: int, unit_scale: Size, viewport: Viewport) -> list[FloatArray]:
    """Return the longest contours of `row` as closed rings, simplified to the resolution of `viewport`."""
    rings = [
        shapely.LineString(np.vstack([ring, ring[:1]]) * unit_scale) for ring in extract_contours(annotations, row)
    ]
    rings.sort(key=lambda ring: -ring.length)
    return [shapely.get_coordinates(ring.simplify(0.6 / viewport.zoom)) for ring in rings[:MAX_RINGS]]
