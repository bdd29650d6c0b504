"""The annotators' votes on each object, and the consensus derived from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gtkit.matching.multi_annotator import PooledAnnotations
from gtkit.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_keys,
    mark_group_starts,
    rank_within_group,
    scatter_with_fill,
)

NO_OBJECT_LABEL = -1


@dataclass(frozen=True)
class Votes:
    """Arrays have one row per object, unless documented otherwise."""

    pool: PooledAnnotations

    @cached_property
    def annotation_count(self) -> IntArray:
        """The number of annotators who annotated the object."""
        return np.bincount(self.pool.object_index)

    @cached_property
    def image(self) -> IntArray:
        return scatter_with_fill(self.pool.boxes.image, self.pool.object_index, len(self.annotation_count), 0)

    @cached_property
    def annotator_count(self) -> IntArray:
        """The number of annotators whose set includes the object's image."""
        counts: IntArray = self.pool.image_coverage.sum(axis=0)[self.image]
        return counts

    @cached_property
    def cells(self) -> tuple[IntArray, IntArray, IntArray, IntArray]:
        """The object, class and vote count of each non-empty cell, and the cell index of each box."""
        class_count = max(len(self.pool.boxes.classes), 1)
        keys = self.pool.object_index * class_count + self.pool.boxes.label
        cell, cell_index, votes = np.unique(keys, return_inverse=True, return_counts=True)
        return cell // class_count, cell % class_count, votes, cell_index

    @cached_property
    def _ranking(self) -> tuple[IntArray, IntArray, IntArray]:
        """The plurality class, its votes, and the runner-up's votes. A tie goes to the more frequent class overall."""
        object_index, label, votes, _ = self.cells
        order = argsort_by_keys(object_index, -votes, -np.bincount(self.pool.boxes.label)[label], label)
        rank = rank_within_group(mark_group_starts(object_index[order]))
        first, second = order[rank == 0], order[rank == 1]
        return label[first], votes[first], scatter_with_fill(votes[second], object_index[second], len(first), 0)

    @property
    def plurality_label(self) -> IntArray:
        return self._ranking[0]

    @cached_property
    def is_tied(self) -> BoolArray:
        is_tied: BoolArray = self._ranking[1] == self._ranking[2]
        return is_tied

    @cached_property
    def has_class_conflict(self) -> BoolArray:
        """Whether the object's annotators disagree on its class."""
        return self._ranking[2] > 0

    @cached_property
    def is_disputed(self) -> BoolArray:
        return self.has_class_conflict | (self.annotation_count < self.annotator_count)

    def compute_proposals(self, quorum: int | None) -> IntArray:
        """Return the plurality class, or `NO_OBJECT_LABEL` below `quorum` annotations (by default, a majority)."""
        required_count = self.annotator_count // 2 + 1 if quorum is None else np.minimum(quorum, self.annotator_count)
        return np.where(self.annotation_count >= required_count, self.plurality_label, NO_OBJECT_LABEL)

    @cached_property
    def leave_one_out_masks(self) -> dict[str, BoolArray]:
        """Per box, its outcome by the majority vote of the other annotators. It has none if its image is not shared."""
        pool, (plurality_label, top_votes, second), (_, _, votes, cell) = self.pool, self._ranking, self.cells
        object_index = pool.object_index
        other_annotator_count = self.annotator_count[object_index] - 1
        other_vote_count = self.annotation_count[object_index] - 1
        is_confirmed = 2 * other_vote_count > other_annotator_count
        is_outvoted = votes[cell] - 1 < np.where(
            pool.boxes.label == plurality_label[object_index], second[object_index], top_votes[object_index]
        )
        return {
            "agreed": is_confirmed & ~is_outvoted,
            "relabelled": is_confirmed & is_outvoted,
            "extra": 2 * other_vote_count < other_annotator_count,
            "undecided": (2 * other_vote_count == other_annotator_count) & (other_annotator_count > 0),
        }

    @cached_property
    def missed_cases(self) -> tuple[IntArray, IntArray]:
        """The annotator and the image of each miss: they had the image, and did not annotate a majority object."""
        pool, is_majority_object = self.pool, 2 * self.annotation_count > self.annotator_count - 1
        is_missed_object = is_majority_object & (self.annotation_count < self.annotator_count)
        image, is_row = self.image[is_missed_object], is_missed_object[pool.object_index]
        is_missed = pool.image_coverage[:, image]
        is_missed[pool.annotator[is_row], np.cumsum(is_missed_object)[pool.object_index[is_row]] - 1] = False
        annotator, column = np.nonzero(is_missed)
        return annotator, image[column]

    @cached_property
    def leave_one_out_counts(self) -> dict[str, IntArray]:
        """Per annotator, the count of each outcome in `leave_one_out_masks`, and of their misses."""
        annotators = {key: self.pool.annotator[mask] for key, mask in self.leave_one_out_masks.items()}
        annotators["missed"] = self.missed_cases[0]
        return {key: np.bincount(rows, minlength=len(self.pool.image_coverage)) for key, rows in annotators.items()}

    @cached_property
    def size_bias(self) -> FloatArray:
        """Per annotator: the geometric mean of their box's area over the others' for the same object, minus 1."""
        pool, area = self.pool, self.pool.boxes.xywh[:, 2:].prod(axis=1)
        rows = np.flatnonzero(self.annotation_count[pool.object_index] > 1)  # a box that was matched has an area
        object_index, log_areas = pool.object_index[rows], np.log(np.maximum(area[rows], 1e-300))
        log_ratio = log_areas - (np.bincount(object_index, log_areas)[object_index] - log_areas) / (
            self.annotation_count[object_index] - 1
        )
        total, count = (
            np.bincount(pool.annotator[rows], weights, len(pool.image_coverage)) for weights in (log_ratio, None)
        )
        bias: FloatArray = np.expm1(total / np.where(count > 0, count, np.nan)).round(12) + 0.0
        return bias

    @cached_property
    def median_boxes(self) -> FloatArray:
        """(objects, 4): left, top, width and height, from the median of each edge."""
        xywh, start = self.pool.boxes.xywh, np.cumsum(self.annotation_count) - self.annotation_count
        edges = np.array(
            [edge[argsort_by_keys(self.pool.object_index, edge)] for edge in (*xywh.T[:2], *(xywh.T[:2] + xywh.T[2:]))]
        )
        median = (edges[:, start + (self.annotation_count - 1) // 2] + edges[:, start + self.annotation_count // 2]) / 2
        return np.vstack([median[:2], median[2:] - median[:2]]).T.round(9)

    def compute_majority(self, flags: BoolArray) -> BoolArray:
        """Return whether `flags` is set for at least half of each object's boxes."""
        return 2 * np.bincount(self.pool.object_index, flags) >= self.annotation_count

    @cached_property
    def medoid_rows(self) -> IntArray:
        """The row of the box with the highest total overlap with the object's other boxes."""
        pool = self.pool
        internal_pairs = pool.pairs[pool.object_index[pool.pairs.truth] == pool.object_index[pool.pairs.prediction]]
        endpoints = np.concatenate([internal_pairs.truth, internal_pairs.prediction])
        total_overlap = np.bincount(endpoints, np.tile(internal_pairs.overlap, 2), len(pool.object_index)).round(9)
        order = argsort_by_keys(pool.object_index, -total_overlap)
        return order[mark_group_starts(pool.object_index[order])]
