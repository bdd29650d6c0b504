"""A bounding volume hierarchy over boxes, built and searched one level at a time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, argsort_by_keys, sort_unique

_FANOUT = 4
_BATCH_SIZE = 1 << 13  # pairs of a query and a node that are expanded at once, sized to fit the CPU cache
_AREA, _GROUP = 4, 5  # rows of the attribute arrays, after the four edges


class BoxTree:
    """A complete tree whose node `i` has the children `i * _FANOUT` and up, on the next level.

    Boxes are split by any of their four edges, as in a k-d tree, so neither their direction nor their size matters.
    """

    def __init__(self, edges: FloatArray, group: IntArray) -> None:
        """Index boxes by their `group` and their `edges`: a (5, boxes) array of left, top, right, bottom and area."""
        attributes, self._order = np.vstack([edges, group]), np.arange(len(group))
        node_size = _FANOUT
        while node_size < len(group):
            node_size *= _FANOUT
        self._levels: list[tuple[FloatArray, FloatArray]] = []
        while node_size > 1:
            starts, node = np.arange(0, len(group), node_size), np.arange(len(group)) // node_size
            minimum, maximum = (bound.reduceat(attributes, starts, axis=1) for bound in (np.minimum, np.maximum))
            self._levels.append((minimum, maximum))
            if (node_size := node_size // _FANOUT) > 1:
                # An edge's range counts relative to the boxes' length on its axis: wide boxes are separated by y first.
                lengths = np.add.reduceat(abs(attributes[2:4] - attributes[:2]), starts, axis=1)
                split_edge = ((maximum[:4] - minimum[:4]) * lengths[[1, 0, 1, 0]]).argmax(axis=0)
                order = argsort_by_keys(node, attributes[_GROUP], attributes[split_edge[node], np.arange(len(group))])
                attributes, self._order = attributes.take(order, axis=1), self._order.take(order)
        self._group = attributes[_GROUP].astype(np.int64)

    def iterate_candidates(
        self, edges: FloatArray, group: IntArray, min_overlap: float, *, is_crowd: bool
    ) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield batches of query indices and box indices, of equal group, that may reach `min_overlap`.

        `edges` and `group` describe the queries. If `is_crowd`, the overlap is the fraction of the query, not the IoU.
        The pairs are sorted by query index and then by box index.
        """
        queries = np.vstack([edges, group])

        def search_level(depth: int, query: IntArray, node: IntArray) -> Iterator[tuple[IntArray, IntArray]]:
            if depth == len(self._levels):
                keys = (query << 32 | self._order.take(node))[group.take(query) == self._group.take(node)]
                keys.sort()
                yield keys >> 32, keys & 0xFFFFFFFF
                return
            child_count = self._levels[depth + 1][0].shape[1] if depth + 1 < len(self._levels) else len(self._order)
            starts = sort_unique(query.searchsorted(query[::_BATCH_SIZE]))  # a query is never split between batches
            for start, stop in pairwise([*starts.tolist(), len(query)]):
                query_batch, node_batch = query[start:stop], node[start:stop]
                minimum, maximum = (bounds.take(node_batch, axis=1) for bounds in self._levels[depth])
                is_possible = _mark_possible(queries.take(query_batch, axis=1), minimum, maximum, min_overlap, is_crowd)
                children = (node_batch[is_possible, None] * _FANOUT + np.arange(_FANOUT)).ravel()
                exists = children < child_count
                yield from search_level(depth + 1, query_batch[is_possible].repeat(_FANOUT)[exists], children[exists])

        return search_level(0, np.arange(len(group)), np.zeros(len(group), np.intp))


def _mark_possible(
    queries: FloatArray, minimum: FloatArray, maximum: FloatArray, min_overlap: float, is_crowd: bool
) -> BoolArray:
    """Mark the `queries` that may reach `min_overlap` with a box whose attributes are in [`minimum`, `maximum`]."""
    width, height = np.maximum(np.minimum(queries[2:4], maximum[2:4]) - np.maximum(queries[:2], minimum[:2]), 0)
    max_intersection = np.minimum(width * height, maximum[_AREA])
    min_union = queries[_AREA] if is_crowd else np.maximum(queries[_AREA], minimum[_AREA])
    has_group = (minimum[_GROUP] <= queries[_GROUP]) & (queries[_GROUP] <= maximum[_GROUP])
    is_possible: BoolArray = has_group & (max_intersection > 0) & (max_intersection >= min_overlap * min_union)
    return is_possible
