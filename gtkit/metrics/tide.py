"""TIDE's error types (Bolya and others, 2020), and the AP gained by correcting each type."""

import math
from dataclasses import dataclass

import numpy as np

from gtkit.geometry.pairs import Pairs
from gtkit.matching.match_table import MatchTable
from gtkit.matching.thresholds import IouThreshold
from gtkit.metrics.average_precision import TruePositiveRanks
from gtkit.metrics.error_attribution import Reason, classify_false_positives
from gtkit.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    argmin_by_group,
    argsort_by_keys,
    indices_to_mask,
    mark_group_starts,
    rank_within_group,
)

TIDE_TYPES = tuple(Reason)[: Reason.MISSED + 1]


@dataclass(frozen=True)
class TideErrors:
    """Errors over all predictions, at any score. The arrays are indexed by `TIDE_TYPES`."""

    ap: float
    count: IntArray
    cost: FloatArray


def compute_tide_errors(
    table: MatchTable, score: FloatArray, candidates: Pairs, iou: IouThreshold, recalls: FloatArray | None
) -> TideErrors:
    """Return the count and the AP cost of each error type in `table`, which was matched by `score` at `iou`.

    `candidates` holds the false positives' pairs of any class with overlap >= `BACKGROUND_IOU`.
    AP is sampled at `recalls`.

    Correcting a type removes its predictions, except that the highest-scoring localization or classification error on
    each unmatched object becomes a true positive. An object that no such error targets is "missed", and is corrected by
    removing it.
    """
    truth, predictions, fp_rows = table.truth, table.predictions, np.flatnonzero(table.background)
    target_pairs, reason = classify_false_positives(table, candidates, fp_rows, iou)
    is_missed = ~truth.ignored & ~indices_to_mask(table.pairs.truth, len(truth))
    correctable_indices = np.flatnonzero(reason <= Reason.POOR_BOX)
    correctable_indices = correctable_indices[is_missed[target_pairs.truth[correctable_indices]]]
    correctable_indices = correctable_indices[
        argmin_by_group(target_pairs.truth[correctable_indices], -score[fp_rows[correctable_indices]])
    ]
    is_missed[target_pairs.truth[correctable_indices]] = False
    # One ranking serves all types: a correctable prediction is entered twice, uncorrected and corrected.
    rows = np.concatenate([table.pairs.prediction, fp_rows, fp_rows[correctable_indices]])
    label = np.append(
        predictions.label[rows[: len(rows) - len(correctable_indices)]],
        truth.label[target_pairs.truth[correctable_indices]],
    )
    order = argsort_by_keys(label, -score[rows], predictions.image[rows], rows)
    error_types = np.concatenate([np.full(len(table.pairs), -1), reason, reason[correctable_indices]]).astype(np.int8)[
        order
    ]
    label, is_corrected = label[order], order >= len(rows) - len(correctable_indices)
    is_true_positive = (error_types < 0) | is_corrected

    def compute_mean_ap(is_included: BoolArray, positives: IntArray) -> float:
        labels, indices = label[is_included], np.flatnonzero(is_true_positive[is_included])
        false_positives_before = (
            indices - labels.searchsorted(labels[indices]) - rank_within_group(mark_group_starts(labels[indices]))
        )
        ap = TruePositiveRanks(labels[indices], false_positives_before, positives).compute_average_precision(recalls)
        # The mean stays over the same classes, so a class left without positives keeps an AP of 0.
        return float(np.nan_to_num(ap[table.positives > 0]).mean()) if positives.any() else math.nan

    missed_counts = np.bincount(truth.label[is_missed], minlength=len(table.positives))
    ap = compute_mean_ap(~is_corrected, table.positives)
    gains = [
        compute_mean_ap(
            (error_types == error_type) == is_corrected, table.positives - missed_counts * (error_type == Reason.MISSED)
        )
        for error_type in TIDE_TYPES
    ]
    count = np.append(np.bincount(reason, minlength=Reason.MISSED), missed_counts.sum())
    return TideErrors(ap, count, np.maximum(np.array(gains) - ap, 0))
