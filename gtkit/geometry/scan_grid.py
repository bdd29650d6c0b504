"""Recognize the boxes of a sliding-window scan by their positions alone.

A detector regresses each box, so its boxes form no grid, however many there are and however much they overlap.
"""

from typing import Literal

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.utils.arrays import FloatArray, IntArray, argsort_by_keys, mark_group_starts

type ScanKind = Literal["complete", "partial"]

_SAMPLE_ROWS = 10_000
_MIN_GRID_BOXES, _MIN_GRID_SHARE, _MIN_COMPLETE_SHARE = 20, 0.5, 0.9
# The corners of a pyramid level are often rounded to whole pixels, so its widths and strides vary slightly.
_MAX_WIDTH_RATIO, _MAX_STRIDE_RATIO = 1.03, 1.5


def infer_scan_kind(predictions: AnnotationSet) -> ScanKind | None:
    """Return whether the boxes of `predictions` are a scan: overlapping windows of one size at a constant stride.

    A "complete" scan starts at the left and top edges of its images. A "partial" one covers only some regions, as when
    windows with low scores are omitted. None means that most boxes lie on no grid.
    """
    if predictions.boxes is None or len(predictions) < _MIN_GRID_BOXES:
        return None
    image_indices = np.flatnonzero(np.bincount(predictions.image))
    is_sampled = np.isin(predictions.image, image_indices[:: len(predictions) // _SAMPLE_ROWS or 1], kind="table")
    sample = predictions.take(is_sampled)
    horizontal, vertical = (
        _count_grid_boxes(sample.image, sample.xywh[:, columns]) for columns in ([0, 1, 2, 3], [1, 0, 3, 2])
    )
    box_counts, grid_counts, edge_counts = np.transpose([horizontal, vertical])
    if (grid_counts < np.maximum(_MIN_GRID_SHARE * box_counts, _MIN_GRID_BOXES)).all():
        return None
    return "complete" if ((edge_counts >= _MIN_COMPLETE_SHARE * grid_counts) & (grid_counts > 0)).all() else "partial"


def has_fixed_window_size(predictions: AnnotationSet, truth: AnnotationSet) -> bool:
    """Return whether most boxes of `predictions` have exactly one size, which most objects of `truth` do not have."""
    if len(predictions) < _MIN_GRID_BOXES or not len(truth) or predictions.is_normalized != truth.is_normalized:
        return False
    sizes = predictions.xywh[:: len(predictions) // _SAMPLE_ROWS or 1, 2:]
    size = np.median(sizes, axis=0)  # the size of a majority is also the median
    is_truth_size = np.abs(truth.xywh[:, 2:] - size) <= 0.1 * size
    return bool(np.isclose(sizes, size).all(axis=1).mean() > 0.5 > is_truth_size.all(axis=1).mean())


def _count_grid_boxes(image: IntArray, xywh: FloatArray) -> tuple[int, int, int]:
    """Count the distinct boxes of `xywh`, those in a run, and those in a run that starts at the left edge.

    A run is three or more overlapping boxes of one `image`, with equal y and size, and equally spaced x.
    """
    x, y, width, height = xywh.T
    order = argsort_by_keys(image, y, height, width)
    x, width, is_row_start = x[order], width[order], mark_group_starts(image[order], y[order], height[order])
    is_row_start[1:] |= width[1:] > _MAX_WIDTH_RATIO * width[:-1]
    grid_row = np.cumsum(is_row_start)
    order = argsort_by_keys(grid_row, x)
    order = order[mark_group_starts(grid_row[order], x[order])]  # a window may have a row for each class
    x, width, grid_row = x[order], width[order], grid_row[order]

    strides = np.diff(x)
    strides[(np.diff(grid_row) != 0) | (strides >= width[1:])] = np.nan
    is_regular = np.maximum(strides[:-1], strides[1:]) <= _MAX_STRIDE_RATIO * np.minimum(strides[:-1], strides[1:])
    # Each range of true values marks the inner boxes of one run, which has another box at each end.
    starts, ends = np.flatnonzero(np.diff(is_regular, prepend=False, append=False)).reshape(-1, 2).T
    run_lengths = ends - starts + 2
    return len(x), int(run_lengths.sum()), int(run_lengths[x[starts] < strides[starts]].sum())
