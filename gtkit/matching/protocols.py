"""The COCO and Pascal VOC rules for matching each object to at most one scored prediction of its class."""

from dataclasses import dataclass

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.pairs import Pairs
from gtkit.matching.greedy import match_greedily, sort_by_preference
from gtkit.matching.thresholds import IouThreshold, filter_pairs
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, argmin_by_group, argsort_by_keys, mark_group_starts


@dataclass(frozen=True)
class MultiThresholdMatches:
    """Matches at several IoU thresholds and size ranges: bit `range_index * threshold_count + threshold_index`."""

    pairs: Pairs
    matched_bits: IntArray
    is_counted: BoolArray
    """Whether the object is evaluated in `matched_bits`. Otherwise the prediction is ignored in them."""


def match_coco_thresholds(
    pairs: Pairs, score: FloatArray, crowd: BoolArray, is_evaluated: BoolArray, thresholds: FloatArray
) -> MultiThresholdMatches:
    """Match `pairs` by descending `score` under the COCO rules, at all `thresholds` and size ranges.

    Each prediction takes the best unmatched object that is evaluated, or else the best ignored one. `is_evaluated` is a
    (ranges, objects) mask of the evaluated objects, and `crowd` marks the reusable ones. Every pair is entered twice:
    for the bits where its object is evaluated and, after all such pairs of its prediction, for the other bits.
    """
    pairs = sort_by_preference(pairs, score)
    range_bits = 1 << len(thresholds) * np.arange(len(is_evaluated))
    reached_bits = (1 << np.searchsorted(thresholds, pairs.overlap, "right")) - 1
    counted_bits = range_bits @ is_evaluated.take(pairs.truth, axis=1)
    threshold_bits = np.concatenate([reached_bits * counted_bits, reached_bits * (range_bits.sum() - counted_bits)])
    entries = np.flatnonzero(threshold_bits)
    prediction_rank = np.cumsum(mark_group_starts(pairs.prediction))
    entries = entries[argsort_by_keys(np.tile(prediction_rank, 2)[entries])]
    is_counted = entries < len(pairs)
    entry_pairs = pairs[entries - len(pairs) * ~is_counted]
    matched_bits = match_greedily(entry_pairs, crowd, threshold_bits[entries])
    matches = np.flatnonzero(matched_bits)
    return MultiThresholdMatches(entry_pairs[matches], matched_bits[matches], is_counted[matches])


def match_coco(pairs: Pairs, score: FloatArray, truth: AnnotationSet, iou: IouThreshold) -> Pairs:
    """Return the `pairs` that the COCO rules match to `truth` at threshold `iou`, by descending `score`."""
    return match_coco_thresholds(
        filter_pairs(pairs, truth, iou), score, truth.crowd, ~truth.ignored[None], np.zeros(1)
    ).pairs


def match_voc(pairs: Pairs, score: FloatArray, truth: AnnotationSet, iou: IouThreshold) -> Pairs:
    """Return the `pairs` that the VOC rules match to `truth` at threshold `iou`, by descending `score`.

    A prediction's only candidate is the object that it overlaps most. A difficult object matches any number of
    predictions. VOC has no crowd regions; any in `truth` match predictions that would be false positives.
    """
    pairs = filter_pairs(pairs, truth, iou)
    crowd = truth.crowd[pairs.truth]
    candidates = pairs[argmin_by_group(pairs.prediction * 2 + crowd, -pairs.overlap, pairs.truth)]
    candidates = candidates[argsort_by_keys(-score[candidates.prediction], candidates.prediction)]
    return candidates[match_greedily(candidates, truth.ignored) > 0]


def match_across_classes(pairs: Pairs, score: FloatArray, truth: AnnotationSet) -> Pairs:
    """Match the `pairs` of unmatched predictions and unmatched objects of `truth`, by descending `score`."""
    pairs = sort_by_preference(pairs, score)
    return pairs[match_greedily(pairs, np.zeros(len(truth), bool)) > 0]
