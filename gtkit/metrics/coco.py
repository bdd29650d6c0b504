"""The 12 COCO metrics, its 10 for keypoints and the 13 of LVIS, equal to those of the reference evaluators."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import call
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.areas import compute_object_areas, compute_prediction_areas
from gtkit.geometry.pairs import Pairs
from gtkit.geometry.registry import GEOMETRIES
from gtkit.matching.protocols import match_coco_thresholds
from gtkit.metrics.average_precision import COCO_RECALLS, RankedMatches, TruePositiveRanks
from gtkit.metrics.expression import compute_nanmean
from gtkit.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_keys,
    compute_prefix_counts,
    map_in_threads,
    mark_group_starts,
    rank_within_group,
    scatter_with_fill,
)

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
MAX_DETECTIONS = {"coco": 100, "keypoints": 20, "lvis": 300}  # predictions per image and class; for LVIS, per image
COCO_KEYS = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl")
LVIS_KEYS = (*COCO_KEYS[:6], "APr", "APc", "APf", "AR300", *COCO_KEYS[-3:])
KEYPOINT_KEYS = ("AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl")
SUMMARY_KEYS = {"coco": COCO_KEYS, "keypoints": KEYPOINT_KEYS, "lvis": LVIS_KEYS}
_BLOCK_PAIRS = 1 << 16
_SIZE_RANGES = np.array(
    [[0, 1e10], [0, 32**2], [32**2, 96**2], [96**2, 1e10]]
)  # all, small, medium, large; ends included


@dataclass(frozen=True)
class _MatchedPredictions:
    """The predictions that match at any threshold and size range, in ranking order."""

    ranking_index: IntArray
    true_positive_bits: IntArray
    matched_bits: IntArray


class CocoMetrics:
    """The COCO and LVIS summaries of one set of predictions."""

    def __init__(
        self,
        truth: AnnotationSet,
        predictions: AnnotationSet,
        score: FloatArray,
        find_pairs: Callable[[], Pairs],
        find_ranking: Callable[[], IntArray],
        ignore_if_unmatched: BoolArray | None,
    ) -> None:
        """Match `predictions` to `truth` by `score`, running `find_pairs` and `find_ranking` concurrently.

        A prediction marked in `ignore_if_unmatched` is never a false positive.
        """
        self.truth, self.predictions, self.score = truth, predictions, score
        self.ignore_if_unmatched = ignore_if_unmatched

        def compute_ranks() -> None:
            self.order = find_ranking()
            self._rank = self._compute_group_ranks()
            self._area = compute_prediction_areas(predictions).take(self.order)

        tasks: list[Callable[[], Any]] = [lambda: self._match_pairs(find_pairs()), compute_ranks]
        matches, _ = map_in_threads(call, tasks)
        self._matched = self._sort_by_ranking(*matches)

    @cached_property
    def summary(self) -> dict[str, float]:
        if GEOMETRIES[self.truth.geometry].coco_variant == "keypoints":
            aps, (recall, _small, *recalls) = self._compute_cells(self._rank < MAX_DETECTIONS["keypoints"], ())
            by_threshold = recall.reshape(len(IOU_THRESHOLDS), -1)
            cells = [*aps[:3], *aps[4:], recall, by_threshold[0], by_threshold[5], *recalls]
            return dict(zip(KEYPOINT_KEYS, map(compute_nanmean, cells), strict=True))
        aps, recalls = self._compute_cells(self._rank < MAX_DETECTIONS["coco"], (1, 10))
        return dict(zip(COCO_KEYS, map(compute_nanmean, [*aps, *recalls]), strict=True))

    @cached_property
    def lvis_summary(self) -> dict[str, float]:
        aps, recalls = self._compute_cells(self._rank_in_image < MAX_DETECTIONS["lvis"], ())
        frequency = np.array(self.truth.classes.fields.get("frequency") or [None] * len(self.truth.classes), object)
        by_frequency = [aps[0][:, frequency == frequency_group] for frequency_group in "rcf"]
        return dict(zip(LVIS_KEYS, map(compute_nanmean, [*aps, *by_frequency, *recalls]), strict=True))

    @cached_property
    def uncapped_ap(self) -> FloatArray:
        """(thresholds, classes): AP without the `MAX_DETECTIONS` limit."""
        curves, _ = self._build_curves(0, np.ones(len(self.order), bool))
        return curves.compute_average_precision(COCO_RECALLS).reshape(len(IOU_THRESHOLDS), -1)

    def compute_class_averages(self, protocol: str) -> dict[str, FloatArray]:
        """Return each class's "ap", "ap50" and "ar", within the `MAX_DETECTIONS` limit of `protocol`."""
        ranks = self._rank_in_image if protocol == "lvis" else self._rank
        curves, _ = self._build_curves(0, ranks < MAX_DETECTIONS[protocol])
        ap = curves.compute_average_precision(COCO_RECALLS).reshape(len(IOU_THRESHOLDS), -1)
        return {"ap": ap.mean(axis=0), "ap50": ap[0], "ar": curves.compute_recall().reshape(ap.shape).mean(axis=0)}

    @property
    def ranked(self) -> RankedMatches:
        """The matches from which `uncapped` is computed."""
        matched, all_bits = self._matched, (1 << len(IOU_THRESHOLDS)) - 1
        true_positive_bits, matched_bits = (
            scatter_with_fill(bits & all_bits, self.order[matched.ranking_index], len(self.order), 0)
            for bits in (matched.true_positive_bits, matched.matched_bits)
        )
        is_penalized = scatter_with_fill(self._mark_penalized(0), self.order, len(self.order), False)
        ignored = np.where(is_penalized, matched_bits & ~true_positive_bits, all_bits & ~true_positive_bits)
        return RankedMatches(
            self.order, true_positive_bits, ignored, self._is_evaluated[0], IOU_THRESHOLDS, COCO_RECALLS
        )

    def count_truncated(self, protocol: str) -> int:
        """Count the predictions beyond the `MAX_DETECTIONS` limit of `protocol`."""
        ranks = self._rank_in_image if protocol == "lvis" else self._rank
        return int(np.count_nonzero(ranks >= MAX_DETECTIONS[protocol]))

    def _compute_cells(
        self, is_within_limit: BoolArray, lower_limits: tuple[int, ...]
    ) -> tuple[list[FloatArray], list[FloatArray]]:
        """Return the arrays that each AP and each AR averages, in the order of `COCO_KEYS`."""

        def compute_size_range(size_index: int) -> list[FloatArray]:
            curves, ranking_index = self._build_curves(size_index, is_within_limit)
            recalls = [
                curves.compute_recall((self._rank < limit).take(ranking_index))
                for limit in lower_limits
                if size_index == 0
            ]
            return [
                curves.compute_average_precision(COCO_RECALLS).reshape(len(IOU_THRESHOLDS), -1),
                *recalls,
                curves.compute_recall(),
            ]

        (ap, *recalls), *by_size = map_in_threads(compute_size_range, range(len(_SIZE_RANGES)))
        if self.truth.is_normalized or self.predictions.is_normalized:
            by_size = [[np.empty(0)] * 2] * len(by_size)
        return [ap, ap[0], ap[5], *(cells[0] for cells in by_size)], [*recalls, *(cells[1] for cells in by_size)]

    @cached_property
    def _is_evaluated(self) -> BoolArray:
        """(size ranges, objects): whether the object is evaluated in that range."""
        area = compute_object_areas(self.truth)
        is_evaluated: BoolArray = (area >= _SIZE_RANGES[:, :1]) & (area <= _SIZE_RANGES[:, 1:]) & ~self.truth.ignored
        return is_evaluated

    def _mark_penalized(self, size_index: int) -> BoolArray:
        """Mark, in ranking order, the predictions that are false positives in `size_index` unless they match."""
        min_area, max_area = _SIZE_RANGES[size_index]
        is_in_range: BoolArray = (self._area >= min_area) & (self._area <= max_area)
        if self.ignore_if_unmatched is None:
            return is_in_range
        return is_in_range & ~self.ignore_if_unmatched.take(self.order)

    @cached_property
    def _label(self) -> IntArray:
        counts = np.bincount(self.predictions.label, minlength=len(self.truth.classes))
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    def _compute_group_ranks(self) -> IntArray:
        """Return, in ranking order, each prediction's rank within its image and class."""
        image = self.predictions.image.take(self.order)
        by_image = argsort_by_keys(image)
        ranks = rank_within_group(mark_group_starts(image.take(by_image), self._label.take(by_image)))
        return scatter_with_fill(ranks, by_image, len(ranks), 0)

    @cached_property
    def _rank_in_image(self) -> IntArray:
        by_image = argsort_by_keys(self.predictions.image, -self.score)
        ranks = rank_within_group(mark_group_starts(self.predictions.image.take(by_image)))
        return scatter_with_fill(ranks, by_image, len(ranks), 0).take(self.order)

    def _match_pairs(self, pairs: Pairs) -> list[IntArray]:
        """Return the matched prediction rows, their true-positive bits, and their matched bits."""
        is_evaluated = self._is_evaluated

        def match_block(rows: IntArray) -> tuple[IntArray, IntArray, IntArray]:
            matches = match_coco_thresholds(pairs[rows], self.score, self.truth.crowd, is_evaluated, IOU_THRESHOLDS)
            first = np.flatnonzero(mark_group_starts(matches.pairs.prediction))
            true_positive_bits, matched_bits = (
                np.bitwise_or.reduceat(matches.matched_bits * part, first) for part in (matches.is_counted, 1)
            )
            return matches.pairs.prediction[first], true_positive_bits, matched_bits

        # Images are matched independently, so they are processed in blocks that fit the CPU cache.
        block_count = min(len(pairs) // _BLOCK_PAIRS + 1, 32)
        block = (np.arange(len(self.truth.images)) * block_count // len(self.truth.images)).astype(np.int8)
        block = block.take(self.truth.image).take(pairs.truth)
        parts = map_in_threads(
            lambda block_index: match_block(np.flatnonzero(block == block_index)), range(block_count)
        )
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _sort_by_ranking(
        self, rows: IntArray, true_positive_bits: IntArray, matched_bits: IntArray
    ) -> _MatchedPredictions:
        entry = scatter_with_fill(np.arange(len(rows), dtype=np.int32), rows, len(self.order), -1).take(self.order)
        ranking_index = np.flatnonzero(entry >= 0)
        return _MatchedPredictions(
            ranking_index, true_positive_bits[entry[ranking_index]], matched_bits[entry[ranking_index]]
        )

    def _build_curves(self, size_index: int, is_within_limit: BoolArray) -> tuple[TruePositiveRanks, IntArray]:
        """Return a curve per threshold and class, and each true positive's index in the ranking.

        A prediction in this size range is a false positive unless it matched. So the false positives before a true
        positive are the predictions in the range (one prefix count for all thresholds) minus those that matched.
        """
        class_count, matched = len(self.truth.classes), self._matched
        is_in_range = is_within_limit & self._mark_penalized(size_index)
        shift, threshold_mask = size_index * len(IOU_THRESHOLDS), (1 << len(IOU_THRESHOLDS)) - 1
        positive_bits = (matched.true_positive_bits >> shift & threshold_mask) * is_within_limit[matched.ranking_index]
        exempt_bits = (matched.matched_bits >> shift & threshold_mask) * is_in_range[matched.ranking_index]
        rows = np.flatnonzero(positive_bits | exempt_bits)
        ranking_index, bits = matched.ranking_index[rows], 1 << np.arange(len(IOU_THRESHOLDS), dtype=np.uint16)[:, None]
        label = self._label[ranking_index]
        class_start = self._label.searchsorted(np.arange(class_count, dtype=np.int32))
        in_range_before = compute_prefix_counts(is_in_range)
        in_range_in_class = in_range_before[ranking_index] - in_range_before[class_start][label]
        exempt_before = compute_prefix_counts((exempt_bits[rows].astype(np.uint16) & bits > 0).ravel())
        cell = np.flatnonzero(positive_bits[rows].astype(np.uint16) & bits > 0)
        curve_start = (
            np.arange(len(IOU_THRESHOLDS))[:, None] * len(rows) + ranking_index.searchsorted(class_start)
        ).ravel()
        lengths = np.diff(cell.searchsorted(curve_start), append=len(cell))
        curve = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        row = cell - np.repeat(np.arange(len(lengths)) // class_count * len(rows), lengths)
        false_positives_before = (
            in_range_in_class.take(row) - exempt_before.take(cell) + np.repeat(exempt_before[curve_start], lengths)
        )
        positives = np.bincount(self.truth.label[self._is_evaluated[size_index]], minlength=class_count)
        curves = TruePositiveRanks(curve, false_positives_before, np.tile(positives, len(IOU_THRESHOLDS)))
        return curves, ranking_index.take(row)
