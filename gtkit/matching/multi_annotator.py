"""Pairwise matching between annotators, and clustering of the matched boxes into objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.extra_fields import ExtraFields
from gtkit.geometry.pairs import Pairs
from gtkit.geometry.registry import find_overlapping_pairs
from gtkit.matching.assignment import clear_flags, match_unscored_sets
from gtkit.utils.arrays import BoolArray, IntArray, argsort_by_keys, indices_to_mask, mark_group_starts
lazy from gtkit.core.keypoints import Keypoints


@dataclass(frozen=True)
class PooledAnnotations:
    """The boxes of all annotators as one set, sorted by content."""

    boxes: AnnotationSet
    annotator: IntArray
    source_row: IntArray
    """The box's row in its annotator's set."""
    image_coverage: BoolArray
    """(annotators, images): whether the annotator's set includes the image."""
    iou: float

    @classmethod
    def from_sets(cls, sets: Sequence[AnnotationSet], image_coverage: BoolArray, iou: float) -> Self:
        """Pool `sets`, one per annotator, with their `image_coverage`, for matching at threshold `iou`."""
        set_order = sorted(
            range(len(sets)), key=lambda index: (sets[index].image.tobytes(), sets[index].xywh.tobytes())
        )
        parts = [sets[annotator_index] for annotator_index in set_order]
        column_names = ["image", "label", "record", "crowd", "ignored", *["shapes"] * (parts[0].shapes is not None)]
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in column_names
        }
        if keypoints := [part.keypoints for part in parts if part.keypoints]:
            columns["keypoints"] = Keypoints.concatenate(keypoints)
        xywh = np.concatenate([part.xywh for part in parts])
        joined = replace(
            parts[0],
            boxes=None if parts[0].boxes is None else xywh,
            box_format="xywh",
            pixel_convention="continuous",
            area=None,
            fields=ExtraFields(),
            **columns,
        )
        order = argsort_by_keys(joined.image, *xywh.T, joined.label)
        annotator = np.repeat(set_order, [len(part) for part in parts])
        source_row = np.concatenate([np.arange(len(part)) for part in parts])
        return cls(joined.take(order), annotator[order], source_row[order], image_coverage, iou)

    @cached_property
    def pairs(self) -> Pairs:
        """The matches of every pair of annotators. `Pairs.truth` is the box of the annotator with the lower index."""
        boxes, parts = clear_flags(self.boxes), []
        for annotator_index in range(1, len(self.image_coverage)):
            current_rows = np.flatnonzero(self.annotator == annotator_index)
            earlier_rows = np.flatnonzero(
                (self.annotator < annotator_index) & self.image_coverage[annotator_index][boxes.image]
            )
            earlier_boxes = boxes.take(earlier_rows)
            candidates = find_overlapping_pairs(earlier_boxes, boxes.take(current_rows), self.iou, same_class=False)
            # Copying each box once per earlier annotator combines all their assignment problems into one.
            keys, copy_index = np.unique(
                candidates.prediction * annotator_index + self.annotator[earlier_rows[candidates.truth]],
                return_inverse=True,
            )
            copies = current_rows[keys // annotator_index]
            matched = match_unscored_sets(
                Pairs(copy_index, candidates.truth, candidates.overlap), earlier_boxes, boxes.take(copies)
            )
            parts.append(Pairs(copies[matched.prediction], earlier_rows[matched.truth], matched.overlap))
        return Pairs.concatenate(parts)

    @cached_property
    def object_index(self) -> IntArray:
        """Each box's object: a cluster of matched boxes, with at most one box per annotator."""
        pairs, count = self.pairs, len(self.boxes)
        graph = coo_array((np.ones(len(pairs), bool), (pairs.truth, pairs.prediction)), shape=(count, count))
        group_count, group = connected_components(graph, directed=False)
        order = argsort_by_keys(group, self.annotator)
        has_conflict = indices_to_mask(
            group[order[~mark_group_starts(group[order], self.annotator[order])]], group_count
        )[group]
        group[has_conflict] = group_count + self._split_conflicting_clusters(
            np.flatnonzero(has_conflict), pairs[has_conflict[pairs.truth]]
        )
        _, first, inverse = np.unique(group, return_index=True, return_inverse=True)
        object_index: IntArray = np.argsort(np.argsort(first))[inverse]
        return object_index

    def _split_conflicting_clusters(self, rows: IntArray, pairs: Pairs) -> IntArray:
        """Cluster `rows` by merging along `pairs`, best first, unless the two clusters share an annotator.

        A match that is first for both its clusters is always applied, so one iteration applies all such matches.
        """
        endpoints = np.sort(np.searchsorted(rows, [pairs.truth, pairs.prediction]), axis=0)
        has_class_conflict = self.boxes.label[pairs.truth] != self.boxes.label[pairs.prediction]
        endpoints = endpoints[
            :, argsort_by_keys(has_class_conflict, -pairs.overlap.round(9), endpoints[0], endpoints[1])
        ]
        members = np.packbits(self.annotator[rows, None] == np.arange(len(self.image_coverage)), axis=1)
        group = np.arange(len(rows))
        while edge_count := endpoints.shape[1]:
            first = np.full(len(rows), edge_count)
            for endpoint in endpoints:
                np.minimum.at(first, endpoint, np.arange(edge_count))
            retained, merged = endpoints[:, (first[endpoints] == np.arange(edge_count)).all(axis=0)]
            members[retained] |= members[merged]
            target = np.arange(len(rows))
            target[merged] = retained
            group, endpoints = target[group], target[endpoints]
            endpoints = endpoints[:, ~(members[endpoints[0]] & members[endpoints[1]]).any(axis=1)]
        return group
