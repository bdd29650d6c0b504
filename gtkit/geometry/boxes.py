"""The box geometry: a search for overlapping boxes that avoids comparing all pairs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.limits import check_pair_count
from gtkit.geometry.pairs import Pairs, clamp_iou_threshold
from gtkit.geometry.wording import GeometryWording
from gtkit.i18n.message import _, make_noun
from gtkit.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_keys,
    concatenate_ranges,
    map_in_threads,
    split_into_batches,
)
lazy from gtkit.geometry.box_tree import BoxTree

_BLOCK_SIZE = 1 << 15  # predictions per block, sized to fit the CPU cache
_CANDIDATE_BATCH_SIZE = 1 << 16  # candidate pairs per batch, likewise
# A tree is faster than the sweep along x if the sweep has many candidates per box and few of them are pairs.
_MAX_SWEEP_CANDIDATES, _MIN_SWEEP_HIT_RATE = 128, 0.2
_HIT_RATE_SAMPLE_SIZE = 1_000


def find_overlapping_boxes(
    truth: AnnotationSet, predictions: AnnotationSet, min_iou: float, *, same_class: bool, among: IntArray | None = None
) -> Pairs:
    """Return the pairs of boxes of `truth` and `predictions` that share an image and have an overlap >= `min_iou`.

    If `same_class`, they must also share a class. `among` restricts `predictions` to those row indices.
    Raises `InputError` as soon as the pairs exceed the limit of `check_pair_count`.
    """
    class_count = len(truth.classes) if same_class else 0
    truth_group = _compute_group_ids(truth.image, truth.label, class_count)
    parts = [(np.flatnonzero(truth.crowd == is_crowd), is_crowd) for is_crowd in (False, True)]
    indexes = [
        _BoxIndex(rows, truth_group[rows], truth.xywh.take(rows, axis=0), is_crowd)
        for rows, is_crowd in parts
        if len(rows)
    ]
    boxes = predictions.xywh
    prediction_count = len(predictions) if among is None else len(among)

    box_count, block_starts = len(truth) + prediction_count, range(0, prediction_count, _BLOCK_SIZE)
    pair_counts = [0] * len(block_starts)  # a counter per block, so that no two threads write to one

    def search_block(start: int) -> Pairs:
        rows = (
            np.arange(start, min(start + _BLOCK_SIZE, prediction_count))
            if among is None
            else among[start : start + _BLOCK_SIZE]
        )
        group = _compute_group_ids(predictions.image.take(rows), predictions.label.take(rows), class_count)
        max_candidates = _MAX_SWEEP_CANDIDATES * box_count * len(rows) // prediction_count
        parts = []
        for index in indexes:
            for part in index.iterate_overlaps(rows, group, boxes, clamp_iou_threshold(min_iou), max_candidates):
                parts.append(part)
                pair_counts[start // _BLOCK_SIZE] += len(part)
                check_pair_count(sum(pair_counts), box_count, predictions.source.path)
        return Pairs.concatenate(parts)

    return Pairs.concatenate(map_in_threads(search_block, block_starts))


def mark_overlapping_boxes(truth: AnnotationSet, predictions: AnnotationSet, min_iou: float) -> BoolArray:
    """Mark the boxes of `predictions` that have an IoU >= `min_iou` with any box of `truth` in their image.

    No pairs are stored, so their number has no limit.
    """
    is_overlapping = np.zeros(len(predictions), bool)
    if len(truth):
        index = _BoxIndex(np.arange(len(truth)), truth.image, truth.xywh, is_crowd=False)
        rows, max_candidates = np.arange(len(predictions)), _MAX_SWEEP_CANDIDATES * (len(truth) + len(predictions))
        for pairs in index.iterate_overlaps(rows, predictions.image, predictions.xywh, min_iou, max_candidates):
            is_overlapping[pairs.prediction] = True
    return is_overlapping


def compute_intersection_areas(first_boxes: FloatArray, second_boxes: FloatArray) -> FloatArray:
    """Return the row-wise intersection areas of `first_boxes` and `second_boxes`, both in xywh format."""
    bottom_right = np.minimum(first_boxes[:, :2] + first_boxes[:, 2:], second_boxes[:, :2] + second_boxes[:, 2:])
    sides = bottom_right - np.maximum(first_boxes[:, :2], second_boxes[:, :2])
    areas: FloatArray = np.maximum(sides, 0).prod(axis=1)
    return areas


def _compute_group_ids(image: IntArray, label: IntArray, class_count: int) -> IntArray:
    group = image.astype(np.int64)
    return group * class_count + label if class_count else group


class _BoxIndex:
    """Truth boxes sorted by group and then by left edge, so that a prediction's candidates form a contiguous range.

    Where those ranges are long, as for boxes stacked vertically, a `BoxTree` supplies the candidates instead.
    """

    def __init__(self, rows: IntArray, group: IntArray, boxes: FloatArray, is_crowd: bool) -> None:
        self.is_crowd = is_crowd
        self.min_x = boxes[:, 0].min() - 1
        self.x_range = boxes[:, 0].max() + 1 - self.min_x
        keys = self._compute_keys(group, boxes[:, 0])
        order = argsort_by_keys(keys)
        self.keys, self.rows = keys[order], rows[order]
        self.edges = _compute_edges(boxes.take(order, axis=0))
        # Most predictions have a class that is absent from their image. A hash table excludes them early.
        self.has_group = np.zeros(1 << (16 * len(rows)).bit_length(), bool)
        self.has_group[group & (len(self.has_group) - 1)] = True

    @cached_property
    def _tree(self) -> BoxTree:
        return BoxTree(self.edges, self.keys.astype(np.int64))

    def _compute_keys(self, group: IntArray, x: FloatArray) -> FloatArray:
        """Return sort keys whose integer part is `group` and whose fractional part increases with `x`."""
        keys: FloatArray = group + np.clip((x - self.min_x) / self.x_range, 0, 1) / 2
        return keys

    def iterate_overlaps(
        self, rows: IntArray, group: IntArray, boxes: FloatArray, min_iou: float, max_candidates: int
    ) -> Iterator[Pairs]:
        """Yield the pairs of the `rows` of `boxes` in batches. Up to `max_candidates`, the sweep is always used.

        The order of the pairs breaks ties later, so it is the same for the sweep and the tree.
        """
        candidates = np.flatnonzero(self.has_group.take(group & (len(self.has_group) - 1)))
        if not len(candidates):
            return
        # Sorted queries help branch prediction, which makes the binary searches several times faster.
        candidates = candidates.take(
            self._compute_keys(group.take(candidates), boxes[:, 0][rows.take(candidates)]).argsort()
        )
        rows, group = rows.take(candidates), group.take(candidates)
        edges = _compute_edges(boxes.take(rows, axis=0))
        left, width = edges[0], edges[2] - edges[0]
        # The overlap in x alone must reach `min_iou`, which bounds the distance between the left edges.
        min_ratio = min_iou * 0.999
        first = self.keys.searchsorted(
            self._compute_keys(group, left - (np.inf if self.is_crowd else width * (1 / min_ratio - 1)))
        )
        last = self.keys.searchsorted(self._compute_keys(group, left + width * (1 - min_ratio)), "right")
        counts = np.maximum(last - first, 0)
        for query_indices, truth_indices in (
            self._tree.iterate_candidates(edges, group, min_ratio, is_crowd=self.is_crowd)
            if counts.sum() > max_candidates
            and self._estimate_hit_rate(edges, first, counts, min_iou) < _MIN_SWEEP_HIT_RATE
            else _iterate_ranges(first, counts)
        ):
            pairs = self._compute_overlaps(edges, query_indices, truth_indices, min_iou)
            yield Pairs(rows.take(pairs.prediction), self.rows.take(pairs.truth), pairs.overlap)

    def _estimate_hit_rate(self, edges: FloatArray, first: IntArray, counts: IntArray, min_iou: float) -> float:
        """Return the fraction of a random sample of the sweep's candidates that reaches `min_iou`."""
        generator = np.random.default_rng(0)
        query_indices = generator.choice(len(counts), _HIT_RATE_SAMPLE_SIZE, p=counts / counts.sum())
        truth_indices = first[query_indices] + generator.integers(counts[query_indices])
        return len(self._compute_overlaps(edges, query_indices, truth_indices, min_iou)) / _HIT_RATE_SAMPLE_SIZE

    def _compute_overlaps(
        self, edges: FloatArray, query_indices: IntArray, truth_indices: IntArray, min_iou: float
    ) -> Pairs:
        def compute_intersection_length(axis: int) -> FloatArray:
            upper_edge = np.minimum(edges[axis + 2].take(query_indices), self.edges[axis + 2].take(truth_indices))
            length: FloatArray = upper_edge - np.maximum(
                edges[axis].take(query_indices), self.edges[axis].take(truth_indices)
            )
            return length

        height = compute_intersection_length(1)
        intersecting = np.flatnonzero(height > 0)
        query_indices, truth_indices = query_indices.take(intersecting), truth_indices.take(intersecting)
        intersection = np.maximum(compute_intersection_length(0), 0) * height.take(intersecting)
        union = edges[4].take(query_indices)
        if not self.is_crowd:
            union = union + self.edges[4].take(truth_indices) - intersection
        overlap = np.divide(intersection, union, out=np.zeros(len(union)), where=union > 0)
        return Pairs(query_indices, truth_indices, overlap)[np.flatnonzero(overlap >= min_iou)]


def _iterate_ranges(first: IntArray, counts: IntArray) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield batches of query indices and truth indices: for each query, `counts` indices from `first` on."""
    for batch in split_into_batches(counts, _CANDIDATE_BATCH_SIZE):
        query_indices = np.repeat(np.arange(batch.start, batch.stop), counts[batch])
        yield query_indices, concatenate_ranges(first[batch], counts[batch])


def _compute_edges(xywh: FloatArray) -> FloatArray:
    """Return a (5, boxes) array of left, top, right, bottom and area, with the same rounding as pycocotools."""
    x, y, width, height = xywh.T
    return np.stack([x, y, x + width, y + height, width * height])


# The `GeometryBackend` interface.
find_pairs = find_overlapping_boxes
WORDING = GeometryWording(
    make_noun("box"),
    make_noun("box"),
    _("boxes"),
    _("The area that two boxes share, divided by the area that they cover together."),
)


def prepare_shapes(annotations: AnnotationSet) -> AnnotationSet:
    """Return `annotations` without `shapes`, as boxes need none."""
    return replace(annotations, shapes=None)


def compute_areas(annotations: AnnotationSet) -> FloatArray:
    """Return the area of each box of `annotations`."""
    return np.multiply(annotations.xywh[:, 2], annotations.xywh[:, 3])
