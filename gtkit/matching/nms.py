"""Greedy non-maximum suppression within each image and class."""

from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.pairs import Pairs
from gtkit.geometry.registry import find_overlapping_pairs
from gtkit.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_keys,
    indices_to_mask,
    mark_group_starts,
    rank_within_group,
)

# All pairs are enumerated if their worst-case count is within either limit.
_MAX_PAIRS_PER_ROW, _MAX_TOTAL_PAIRS = 16, 250_000


def apply_nms(windows: AnnotationSet, scores: FloatArray, iou_threshold: float) -> IntArray:
    """Apply greedy NMS to `windows`, per image and class, and return the kept row indices in ascending order.

    A row is suppressed if its IoU with a kept row of higher `scores` exceeds `iou_threshold`. Ties keep the lower
    index.

    A dense scan has too many overlapping pairs to enumerate. So the higher-scoring half of each group is processed
    first, and its kept rows suppress most of the other half before that is processed.
    """
    windows = replace(windows, crowd=np.zeros(len(windows), bool))

    def suppress_rows(rows: IntArray) -> IntArray:
        starts = mark_group_starts(windows.image[rows], windows.label[rows])
        sizes = np.diff(np.flatnonzero(starts), append=len(rows))
        if sizes @ sizes <= max(_MAX_PAIRS_PER_ROW * len(rows), _MAX_TOTAL_PAIRS):
            candidates = windows.take(rows)
            return rows[_find_unsuppressed(_find_suppressing_pairs(candidates, candidates, iou_threshold), len(rows))]
        is_upper_half = rank_within_group(starts) < np.repeat(sizes, sizes) / 2
        kept_rows, lower_rows = suppress_rows(rows[is_upper_half]), rows[~is_upper_half]
        pairs = _find_suppressing_pairs(windows.take(kept_rows), windows.take(lower_rows), iou_threshold)
        return np.append(kept_rows, suppress_rows(np.delete(lower_rows, pairs.prediction)))

    return np.sort(suppress_rows(argsort_by_keys(windows.image, windows.label, -scores)))


def _find_suppressing_pairs(suppressors: AnnotationSet, candidates: AnnotationSet, iou_threshold: float) -> Pairs:
    pairs = find_overlapping_pairs(suppressors, candidates, max(iou_threshold, 1e-12), same_class=True)
    return pairs[pairs.overlap > iou_threshold]


def _find_unsuppressed(pairs: Pairs, row_count: int) -> BoolArray:
    """Mark the kept rows, where a lower index has priority.

    In each iteration, the rows that no remaining row can suppress are final, and suppress those that they overlap.
    """
    pairs, is_kept = pairs[pairs.truth < pairs.prediction], np.ones(row_count, bool)
    while len(pairs):
        is_final = ~indices_to_mask(pairs.prediction, row_count)
        is_kept[pairs.prediction[is_final[pairs.truth]]] = False
        pairs = pairs[is_kept[pairs.truth] & is_kept[pairs.prediction]]
    return is_kept
