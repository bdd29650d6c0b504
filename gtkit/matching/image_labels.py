"""Matching for sets that label whole images. Two labels can correspond only on the same image."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.pairs import Pairs
from gtkit.matching.multi_annotator import PooledAnnotations
from gtkit.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_keys,
    concatenate_ranges,
    indices_to_mask,
    mark_group_starts,
)


class PooledLabels(PooledAnnotations):
    """The labels of all annotators, who each give an image one label. An object is then an image."""

    @property
    def unit_count_per_image(self) -> int:
        """The number of questions that an annotator answers about each image."""
        return 1

    @property
    def answer(self) -> IntArray:
        """Each row's answer to its question, as an index."""
        return self.boxes.label

    @cached_property
    def object_index(self) -> IntArray:
        return np.cumsum(mark_group_starts(self.boxes.image)) - 1

    @cached_property
    def pairs(self) -> Pairs:
        order = argsort_by_keys(self.object_index, self.annotator)
        next_indices = np.arange(1, len(order) + 1)
        later_counts = np.cumsum(np.bincount(self.object_index))[self.object_index[order]] - next_indices
        later_rows = order[concatenate_ranges(next_indices, later_counts)]
        return Pairs(later_rows, np.repeat(order, later_counts), np.full(len(later_rows), np.nan))


class PooledMultiLabels(PooledLabels):
    """Each class is a yes/no question about each image. An object is a class that some annotator gave an image."""

    @property
    def unit_count_per_image(self) -> int:
        return len(self.boxes.classes)

    @property
    def answer(self) -> IntArray:
        return np.zeros_like(self.boxes.label)

    @cached_property
    def object_index(self) -> IntArray:
        return np.cumsum(mark_group_starts(self.boxes.image, self.boxes.label)) - 1


@dataclass(frozen=True)
class LabelVersionMatcher:
    """Matches the labels of `old` (indexed by `Pairs.truth`) to `new`, with the interface of `VersionMatcher`."""

    old: AnnotationSet
    new: AnnotationSet
    is_matched_by_size = False

    @cached_property
    def pairs(self) -> Pairs:
        """The equal labels of each image, and then its remaining labels if each version has exactly one."""
        versions, class_count = (self.old, self.new), len(self.old.classes)
        old_keys, new_keys = (version.image.astype(np.int64) * class_count + version.label for version in versions)
        _keys, *equal_rows = np.intersect1d(old_keys, new_keys, return_indices=True)
        old_rows, new_rows = map(_find_only_unmatched_rows, versions, equal_rows, strict=True)
        _images, old_indices, new_indices = np.intersect1d(
            self.old.image[old_rows], self.new.image[new_rows], return_indices=True
        )
        old_rows, new_rows = (
            np.append(equal_rows[0], old_rows[old_indices]),
            np.append(equal_rows[1], new_rows[new_indices]),
        )
        return Pairs(new_rows, old_rows, np.full(len(old_rows), np.nan))

    @property
    def is_unmoved(self) -> BoolArray:
        return np.ones(len(self.pairs), bool)

    @property
    def same_size_pairs(self) -> Pairs:
        return Pairs.concatenate([])

    def compute_shift(self, pairs: Pairs) -> FloatArray:
        """Return 0 for each of `pairs`, as a label has no position."""
        return np.zeros(len(pairs))


def _find_only_unmatched_rows(labels: AnnotationSet, matched_rows: IntArray) -> IntArray:
    """Return the rows of `labels` that are the only one of their image outside `matched_rows`."""
    rows = np.flatnonzero(~indices_to_mask(matched_rows, len(labels)))
    only_rows: IntArray = rows[np.bincount(labels.image[rows])[labels.image[rows]] == 1]
    return only_rows
