"""Give every object exactly one polygon, as a YOLO segmentation dataset requires."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
lazy from scipy.spatial import KDTree

from gtkit.commands.convert.editing import Edited, list_row_changes, replace_segmentations
from gtkit.core.annotation_set import AnnotationSet
from gtkit.formats.writing.shapes import group_rings, read_segmentations, to_corners
from gtkit.geometry.registry import prepare_geometry
from gtkit.utils.arrays import FloatArray, indices_to_mask
lazy from gtkit.geometry.polygons import extract_contours


def convert_to_polygons(labels: AnnotationSet) -> Edited:
    """Return `labels` with masks traced, parts joined, a rectangle for each plain box, and the polygons' bounds."""
    segmentations = read_segmentations(labels)
    rings_by_row, mask_rows = group_rings(segmentations), np.flatnonzero(segmentations.mask_area > 0)
    is_unchanged = np.bincount(segmentations.rings.rows, minlength=len(labels)) == 1
    if len(mask_rows):
        masks = prepare_geometry(labels.take(mask_rows), "polygon")
        rings_by_row |= {row: extract_contours(masks, index) for index, row in enumerate(mask_rows.tolist())}
    rectangles = to_corners(labels.xywh)[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    values = {
        row: [_join_rings(rings_by_row.get(row) or [rectangles[row]]).ravel().tolist()]
        for row in np.flatnonzero(~is_unchanged).tolist()
    }
    has_shape = indices_to_mask(np.array(list(rings_by_row), np.intp), len(labels))
    boxes = np.where(has_shape[:, None], segmentations.boxes, labels.xywh)
    is_unchanged &= np.isclose(boxes, labels.xywh, rtol=0, atol=1e-6 if labels.is_normalized else 1).all(axis=1)
    changes = list_row_changes("reshaped", labels, np.flatnonzero(~is_unchanged))
    return replace_segmentations(replace(labels, boxes=boxes), values), changes


def _join_rings(rings: Sequence[FloatArray]) -> FloatArray:
    """Connect each of `rings` to the first by a path of zero width between their nearest points."""
    first, *others = rings
    if not others:
        return first
    tree, detours = KDTree(first), dict[int, list[FloatArray]]()
    for ring in others:
        distances, indices = tree.query(ring)
        start = int(distances.argmin())
        index = int(indices[start])
        detours.setdefault(index, []).extend([ring[start:], ring[: start + 1], first[index : index + 1]])
    return np.vstack([part for index, point in enumerate(first) for part in (point, *detours.get(index, ()))])
