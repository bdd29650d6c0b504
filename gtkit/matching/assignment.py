"""Optimal one-to-one matching, for sets that have no scores to order them.

Tie-breaking depends neither on the row order nor on which set is passed first.
"""

from dataclasses import replace

import numpy as np
lazy from scipy.sparse import coo_array, csr_array
lazy from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.pairs import Pairs
from gtkit.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    argmin_by_group,
    argsort_by_keys,
    indices_to_mask,
    mark_group_starts,
    split_into_batches,
)

_BATCH_SIZE = 2_000  # the solver takes quadratic time, so connected components go in small batches
_WEIGHT_SCALE = 2.0**30  # overlaps are scaled to integers, so that rounding errors cannot break a tie


def match_symmetric(pairs: Pairs, truth: AnnotationSet, predictions: AnnotationSet) -> Pairs:
    """Match `predictions` to `truth` among `pairs`, maximizing the match count and then the total overlap.

    A prediction that remains unmatched is assigned to the ignored object that it overlaps most, if any.
    """
    is_ignored = truth.ignored[pairs.truth]
    matched, remaining = _match_optimally(pairs[~is_ignored], truth, predictions), pairs[is_ignored]
    remaining = remaining[~indices_to_mask(matched.prediction, len(predictions))[remaining.prediction]]
    return Pairs.concatenate([matched, remaining[argmin_by_group(remaining.prediction, -remaining.overlap)]])


def match_unscored_sets(pairs: Pairs, first: AnnotationSet, second: AnnotationSet) -> Pairs:
    """Match `first` to `second` within each class, and the remainder across classes.

    `pairs.truth` indexes `first`, and `pairs.prediction` indexes `second`.
    """
    same_class_matches = _match_optimally(
        pairs[first.label[pairs.truth] == second.label[pairs.prediction]], first, second
    )
    return Pairs.concatenate(
        [
            same_class_matches,
            _match_optimally(exclude_matched_rows(pairs, same_class_matches, first, second), first, second),
        ]
    )


def clear_flags(annotations: AnnotationSet) -> AnnotationSet:
    """Return `annotations` without crowd and ignore flags, so that overlap is symmetric."""
    all_false = np.zeros(len(annotations), bool)
    return replace(annotations, crowd=all_false, ignored=all_false)


def exclude_matched_rows(pairs: Pairs, matched: Pairs, first: AnnotationSet, second: AnnotationSet) -> Pairs:
    """Return the `pairs` that share no row of `first` or `second` with `matched`."""
    is_used = (
        indices_to_mask(matched.truth, len(first))[pairs.truth]
        | indices_to_mask(matched.prediction, len(second))[pairs.prediction]
    )
    return pairs[~is_used]


def _match_optimally(pairs: Pairs, truth: AnnotationSet, predictions: AnnotationSet) -> Pairs:
    is_isolated = _mark_unique(pairs.truth) & _mark_unique(pairs.prediction)
    if is_isolated.all():
        return pairs
    conflicting_pairs = pairs[~is_isolated]
    connected_component, left, right = _build_canonical_graph(conflicting_pairs, truth, predictions)
    weight = np.round(conflicting_pairs.overlap * _WEIGHT_SCALE)
    is_selected, is_resolved = _resolve_trivial_components(connected_component, left, right, weight)
    order = np.flatnonzero(~is_resolved)
    order = order[argsort_by_keys(connected_component[order], left[order], right[order])]
    bounds = np.append(np.flatnonzero(mark_group_starts(connected_component[order])), len(order))
    for batch in split_into_batches(np.diff(bounds), _BATCH_SIZE):
        rows = order[bounds[batch.start] : bounds[batch.stop]]
        is_selected[rows[_solve_assignment(left[rows], right[rows], weight[rows])]] = True
    return Pairs.concatenate([pairs[is_isolated], conflicting_pairs[is_selected]])


def _mark_unique(rows: IntArray) -> BoolArray:
    is_unique: BoolArray = np.bincount(rows)[rows] == 1
    return is_unique


def _build_canonical_graph(
    pairs: Pairs, truth: AnnotationSet, predictions: AnnotationSet
) -> tuple[IntArray, IntArray, IntArray]:
    """Return each pair's connected component and its two node ids, which depend on the rows' content alone."""
    truth_rows, left = np.unique(pairs.truth, return_inverse=True)
    prediction_rows, right = np.unique(pairs.prediction, return_inverse=True)
    right += len(truth_rows)
    content = _rank_by_content(truth.take(truth_rows), predictions.take(prediction_rows))
    graph = coo_array((np.ones(len(pairs), bool), (left, right)), shape=(len(content),) * 2)
    component_count, connected_component = connected_components(graph, directed=False)
    # In each component, the left side is the one with more rows of the first content rank whose counts differ.
    order = argsort_by_keys(connected_component, content)
    starts = np.flatnonzero(mark_group_starts(connected_component[order], content[order]))
    surplus = np.add.reduceat(np.where(order < len(truth_rows), 1, -1), starts)
    surplus, surplus_component = surplus[surplus != 0], connected_component[order[starts]][surplus != 0]
    is_swapped = indices_to_mask(
        surplus_component[mark_group_starts(surplus_component) & (surplus < 0)], component_count
    )[connected_component[left]]
    node_id = np.argsort(argsort_by_keys(content))
    return (
        connected_component[left],
        node_id[np.where(is_swapped, right, left)],
        node_id[np.where(is_swapped, left, right)],
    )


def _rank_by_content(*sets: AnnotationSet) -> IntArray:
    """Return a rank for each row of the concatenated `sets`, equal where image, box and class are equal."""
    class_rank = np.argsort(np.argsort(np.array(sets[0].classes.display_names, object)))
    keys = np.hstack(
        [np.vstack([annotations.image, annotations.xywh.T, class_rank[annotations.label]]) for annotations in sets]
    )
    order = argsort_by_keys(*keys)
    return mark_group_starts(*keys[:, order]).cumsum(dtype=np.int64)[np.argsort(order)]


def _resolve_trivial_components(
    connected_component: IntArray, left: IntArray, right: IntArray, weight: FloatArray
) -> tuple[BoolArray, BoolArray]:
    """Return masks of the selected pairs, and of the pairs whose component needs no solver.

    If all nodes on one side of a component have distinct best partners, that matching is optimal.
    """
    is_selected, is_resolved = np.zeros(len(connected_component), bool), np.zeros(len(connected_component), bool)
    for source, target in ((left, right), (right, left)):
        best = argmin_by_group(source, -weight, target)
        has_conflict = indices_to_mask(
            connected_component[best[~_mark_unique(target[best])]], int(connected_component.max()) + 1
        )[connected_component]
        is_selected[best[~(has_conflict | is_resolved)[best]]] = True
        is_resolved |= ~has_conflict
    return is_selected, is_resolved


def _solve_assignment(left: IntArray, right: IntArray, weight: FloatArray) -> IntArray:
    """Return the indices of the edges in the optimal bipartite matching."""
    row, column = (np.unique(side, return_inverse=True)[1] for side in (left, right))
    row_count, column_count = int(row.max()) + 1, int(column.max()) + 1
    # Each row has a dummy column that leaves it unmatched, at a cost above any possible gain in overlap.
    dummy = np.arange(row_count)
    costs = np.concatenate([2 * _WEIGHT_SCALE - weight, np.full(row_count, (2 * row_count + 2) * _WEIGHT_SCALE)])
    cells = (
        np.concatenate([row, dummy]).astype(np.int32),
        np.concatenate([column, column_count + dummy]).astype(np.int32),
    )
    partner = min_weight_full_bipartite_matching(csr_array((costs, cells)))[1]
    return np.flatnonzero(partner[row] == column)
