"""Choose the cases of a gallery or a matrix, so that a limited number of them is representative."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from gtkit.reporting.gallery.cases import Case, CaseSource
from gtkit.reporting.gallery.views import lay_out_case
from gtkit.reporting.model import CaseSelection
from gtkit.utils.arrays import Array, FloatArray, IntArray, argsort_by_keys, mark_group_starts, rank_within_group

MAX_GALLERY_CASES = 5_000
_MIN_DUPLICATE_IOU = 0.3


@dataclass(frozen=True)
class Candidates:
    """Parallel arrays that describe the cases of a gallery, the most important first."""

    case_indices: IntArray
    kind: Array
    label: Array
    image: IntArray


def select_cases(candidates: Candidates, source: CaseSource) -> CaseSelection:
    """Order the `candidates` of `source`, and feature the first `gallery_size` that are not near-duplicates."""
    gallery_size, indices = source.options.gallery_size, candidates.case_indices[_spread_cases(candidates)]
    indices = indices[:MAX_GALLERY_CASES]
    batches = (indices[start : start + gallery_size] for start in range(0, len(indices), gallery_size))
    is_featured, featured_count = np.zeros(len(indices), bool), 0
    bounds_by_group: dict[tuple[int, str, str], list[FloatArray]] = {}
    for position, case in enumerate(chain.from_iterable(map(source.build_cases, batches))):
        bounds = _compute_bounds(case, source)
        featured_bounds = bounds_by_group.setdefault((case.image, case.kind, case.class_name), [])
        if not featured_bounds or _compute_max_iou(bounds, np.array(featured_bounds)) < _MIN_DUPLICATE_IOU:
            featured_bounds.append(bounds)
            is_featured[position], featured_count = True, featured_count + 1
            if featured_count == gallery_size:
                break
    return CaseSelection(indices[argsort_by_keys(~is_featured)], featured_count, len(candidates.case_indices))


def sample_groups(group_keys: Array, limit: int) -> IntArray:
    """Return up to `limit` row indices: the first row of each group of `group_keys`, then the second, and so on."""
    return argsort_by_keys(rank_by_group(group_keys))[:limit]


def rank_by_group(*group_keys: Array) -> IntArray:
    """Return the number of earlier rows with the same `group_keys`, for each row."""
    order = argsort_by_keys(*group_keys)
    ranks = np.empty(len(order), np.intp)
    ranks[order] = rank_within_group(mark_group_starts(*(keys[order] for keys in group_keys)))
    return ranks


def _spread_cases(candidates: Candidates) -> IntArray:
    """Return an order that is round-robin over images, then over kinds, then over the classes of a kind."""
    order = argsort_by_keys(rank_by_group(candidates.kind, candidates.label))
    kind_ranks = rank_by_group(candidates.kind[order])
    kind_order = argsort_by_keys(kind_ranks, candidates.kind[order])
    order, kind_ranks = order[kind_order], kind_ranks[kind_order]
    # The first case of each kind stays at the front, even if its image is already shown.
    return order[argsort_by_keys(rank_by_group(candidates.image[order]) * (kind_ranks > 0))]


def _compute_bounds(case: Case, source: CaseSource) -> FloatArray:
    """Return the two corners of the last overlay of `case`, such as its prediction, or of a unit box if it has none."""
    overlays = lay_out_case(case, source, with_contours=False).overlays
    points = overlays[-1][1] if overlays and not case.is_whole_image else np.eye(2)
    return np.array([points.min(axis=0), points.max(axis=0)])


def _compute_max_iou(bounds: FloatArray, other_bounds: FloatArray) -> float:
    sides = np.minimum(bounds[1], other_bounds[:, 1]) - np.maximum(bounds[0], other_bounds[:, 0])
    intersections = sides.clip(0).prod(axis=1)
    unions = np.prod(bounds[1] - bounds[0]) + (other_bounds[:, 1] - other_bounds[:, 0]).prod(axis=1) - intersections
    return float((intersections / np.maximum(unions, 1e-12)).max())
