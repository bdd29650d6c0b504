"""Object correspondence between two versions of a set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.spatial import KDTree

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.areas import compute_shape_areas
from gtkit.geometry.pairs import Pairs, clamp_iou_threshold
from gtkit.geometry.registry import GEOMETRIES, find_overlapping_pairs
from gtkit.matching.assignment import exclude_matched_rows, match_unscored_sets
from gtkit.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_keys,
    indices_to_mask,
    mark_group_starts,
    rank_within_group,
    take_with_fill,
)
lazy from gtkit.geometry.keypoints import measure_shifts

_MIN_POSITIVE_IOU = 1e-9
_MIN_DISTINCT_SIZES = 10  # this many distinct sizes do not all recur by chance


@dataclass(frozen=True)
class VersionMatcher:
    """Matches `old` (indexed by `Pairs.truth`) to `new`. Neither may have crowd or ignore flags set."""

    old: AnnotationSet
    new: AnnotationSet
    old_flags: IntArray
    new_flags: IntArray
    pixel_size: FloatArray
    """Per image, the length of a pixel in box units."""
    shared: BoolArray
    """Per image, whether both versions have it."""
    iou: float
    tolerance: float

    @cached_property
    def pairs(self) -> Pairs:
        """The matches, each with its overlap, or NaN where that is below the threshold."""
        pairs = self._overlap_matches if self._displacement_matches is None else self._displacement_matches
        return Pairs(pairs.prediction, pairs.truth, self._look_up_overlaps(pairs, self._overlapping_pairs))

    @cached_property
    def is_unmoved(self) -> BoolArray:
        """Per match, whether the object moved by no more than `tolerance`."""
        return ~np.isnan(self._look_up_overlaps(self.pairs, self._unmoved_pairs))

    @property
    def is_matched_by_size(self) -> bool:
        """Whether most objects were displaced, and so were matched by size."""
        return self._displacement_matches is not None

    @cached_property
    def same_size_pairs(self) -> Pairs:
        """Pairs of a removed and an added object whose class and size are unique in their image."""
        size_matches = self._match_by_size(Pairs.concatenate([]), same_class=True, unique_only=True)
        return exclude_matched_rows(size_matches, self.pairs, self.old, self.new)

    def compute_shift(self, pairs: Pairs) -> FloatArray:
        """Return the largest displacement of any box edge or keypoint, in pixels, for each of `pairs`."""
        shift: FloatArray = np.abs(self._edges[0][pairs.truth] - self._edges[1][pairs.prediction]).max(axis=1)
        return shift if self.old.keypoints is None else measure_shifts(self.old, self.new, pairs)[0]

    @cached_property
    def _edges(self) -> list[FloatArray]:
        sets = self.old, self.new
        boxes = [
            (version.xywh if version.shapes is None else version.shapes["box"]) / self.pixel_size[version.image, None]
            for version in sets
        ]
        return [np.hstack([box[:, :2], box[:, :2] + box[:, 2:]]) for box in boxes]

    @cached_property
    def _overlapping_pairs(self) -> Pairs:
        return find_overlapping_pairs(
            self.old,
            self.new,
            self.iou if GEOMETRIES[self.old.geometry].is_box_only else _MIN_POSITIVE_IOU,
            same_class=False,
        )

    @cached_property
    def _unmoved_pairs(self) -> Pairs:
        """The pairs within `tolerance`, at any overlap. Smaller distances and equal flags get higher weights."""
        radius = self.tolerance * 1.01 + 1e-6  # normalized coordinates with six decimals have rounding errors
        old_tree, new_tree = (
            KDTree(np.column_stack([version.image * (2 * radius + 1), edges]), balanced_tree=False)
            for version, edges in zip((self.old, self.new), self._edges, strict=True)
        )
        neighbors = old_tree.sparse_distance_matrix(new_tree, radius, p=np.inf, output_type="ndarray")
        has_changed_flags = self.old_flags[neighbors["i"]] != self.new_flags[neighbors["j"]]
        pairs = Pairs(neighbors["j"], neighbors["i"], 1 - 1e-3 * neighbors["v"] / radius - 1e-6 * has_changed_flags)
        return pairs if GEOMETRIES[self.old.geometry].is_box_only else pairs[self._is_same_shape(pairs, radius)]

    def _is_same_shape(self, pairs: Pairs, radius: float) -> BoolArray:
        """Return whether each pair's symmetric difference is smaller than a band of width `radius` around its box.

        A thin shape, such as a crack, has less area than that band, so it also needs IoU >= 0.5 unless its box is
        narrow.
        """
        if self.old.keypoints is not None:
            shift, has_changed_flags = measure_shifts(self.old, self.new, pairs)
            return (shift <= radius) & ~has_changed_flags
        iou = np.nan_to_num(self._look_up_overlaps(pairs, self._overlapping_pairs))
        area_sum = compute_shape_areas(self.old)[pairs.truth] + compute_shape_areas(self.new)[pairs.prediction]
        old_edges, new_edges = self._edges[0][pairs.truth], self._edges[1][pairs.prediction]
        perimeter = (old_edges[:, 2:] - old_edges[:, :2] + new_edges[:, 2:] - new_edges[:, :2]).sum(axis=1)
        is_same: BoolArray = (
            area_sum * (1 - iou) / (1 + iou) <= radius * perimeter * self.pixel_size[self.old.image[pairs.truth]] ** 2
        )
        is_same &= (iou >= 0.5) | ((old_edges[:, 2:] - old_edges[:, :2]).min(axis=1) <= 4 * radius)
        return is_same

    @cached_property
    def _candidates(self) -> Pairs:
        above_threshold = self._overlapping_pairs[self._overlapping_pairs.overlap >= clamp_iou_threshold(self.iou)]
        return Pairs.concatenate(
            [
                self._unmoved_pairs,
                above_threshold[np.isnan(self._look_up_overlaps(above_threshold, self._unmoved_pairs))],
            ]
        )

    @cached_property
    def _overlap_matches(self) -> Pairs:
        return match_unscored_sets(self._candidates, self.old, self.new)

    @cached_property
    def _displacement_matches(self) -> Pairs | None:
        """The matches if most objects kept their size and moved systematically (a flipped axis), or else None."""
        object_count = min(np.count_nonzero(self.shared[version.image]) for version in (self.old, self.new))
        if 2 * len(self._overlap_matches) >= object_count:
            return None
        pairs = match_unscored_sets(self._unmoved_pairs, self.old, self.new)
        size_matches = self._match_by_size(pairs, same_class=False, unique_only=True)
        displaced_rows = size_matches.truth[self._mark_systematic_shifts(size_matches)]
        if (
            2 * len(displaced_rows) <= object_count - len(pairs)
            or len(np.unique(self._sizes[0][displaced_rows], axis=0)) < _MIN_DISTINCT_SIZES
        ):
            return None
        for same_class in (True, False):
            pairs = Pairs.concatenate([pairs, self._match_by_size(pairs, same_class=same_class, unique_only=False)])
        remaining = exclude_matched_rows(self._candidates, pairs, self.old, self.new)
        return Pairs.concatenate([pairs, match_unscored_sets(remaining, self.old, self.new)])

    def _mark_systematic_shifts(self, pairs: Pairs) -> BoolArray:
        """Mark the `pairs` that moved far, by the median offset along one axis, which manual edits do not do."""
        old_edges, new_edges = self._edges[0][pairs.truth], self._edges[1][pairs.prediction]
        offset, sides = (new_edges - old_edges)[:, :2], old_edges[:, 2:] - old_edges[:, :2]
        has_median_offset = np.abs(offset - (np.median(offset, axis=0) if len(pairs) else 0)) <= 1
        # Equal boxes that share 2/3 of their area have IoU 0.5. This limit is fixed so a strict --iou cannot alter it.
        is_far = 3 * np.maximum(sides - np.abs(offset), 0).prod(axis=1) < 2 * sides.prod(axis=1)
        is_displaced: BoolArray = is_far & has_median_offset[:, has_median_offset.sum(axis=0).argmax()]
        return is_displaced

    @cached_property
    def _sizes(self) -> list[FloatArray]:
        return [np.round(edges[:, 2:] - edges[:, :2] + 1e-6) for edges in self._edges]

    def _match_by_size(self, matched: Pairs, *, same_class: bool, unique_only: bool) -> Pairs:
        """Pair the rows outside `matched` that share an image and a size, in row order.

        If `unique_only`, skip groups of more than two rows.
        """
        old_rows = np.flatnonzero(~indices_to_mask(matched.truth, len(self.old)))
        new_rows = np.flatnonzero(~indices_to_mask(matched.prediction, len(self.new)))
        keys = np.hstack(
            [
                np.vstack([version.image[rows], version.label[rows] * same_class, sizes[rows].T])
                for version, rows, sizes in zip((self.old, self.new), (old_rows, new_rows), self._sizes, strict=True)
            ]
        )
        order = argsort_by_keys(*keys)
        rows, is_new = np.append(old_rows, new_rows)[order], order >= len(old_rows)
        group = np.cumsum(mark_group_starts(*keys[:, order]))
        rank = rank_within_group(mark_group_starts(group, is_new))
        order = argsort_by_keys(group, rank)
        second = np.flatnonzero(~mark_group_starts(group[order], rank[order]))
        second = second[np.bincount(group)[group[order[second]]] == 2] if unique_only else second
        return Pairs(rows[order[second]], rows[order[second - 1]], np.full(len(second), np.nan))

    def _look_up_overlaps(self, pairs: Pairs, reference: Pairs) -> FloatArray:
        """Return the overlap that each of `pairs` has in `reference`, or NaN if it is absent."""
        query_keys, reference_keys = (
            pair_set.truth * len(self.new) + pair_set.prediction for pair_set in (pairs, reference)
        )
        order = argsort_by_keys(reference_keys)
        rows = np.append(order, -1)[np.searchsorted(reference_keys[order], query_keys)]
        return take_with_fill(
            reference.overlap, np.where(np.append(reference_keys, [-1])[rows] == query_keys, rows, -1)
        )
