"""One row per false positive and per false negative, with the reason for it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gtkit.geometry.pairs import Pairs
from gtkit.geometry.registry import find_overlapping_pairs
from gtkit.matching.match_table import MatchTable
from gtkit.matching.thresholds import IouThreshold, get_pair_thresholds
from gtkit.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    argmin_by_group,
    argsort_by_keys,
    indices_to_mask,
    scatter_with_fill,
    take_with_fill,
)

BACKGROUND_IOU = 0.1  # a prediction with a lower IoU is unrelated to the object


class Reason(IntEnum):
    """The first six are the error types of TIDE (Bolya and others, 2020)."""

    WRONG_CLASS = 0
    POOR_BOX = 1
    BOTH = 2
    DUPLICATE = 3
    BACKGROUND = 4
    MISSED = 5
    LOW_SCORE = 6
    SHARED_BOX = 7
    REJECTED = 8
    NEAR_OTHER_MATCH = 9


@dataclass(frozen=True)
class AttributedErrors:
    """False positives by descending score, then false negatives by the ascending score of the related prediction.

    `truth` and `prediction` are the rows that explain the error, or -1.
    """

    is_fp: BoolArray
    image: IntArray
    label: IntArray
    truth: IntArray
    prediction: IntArray
    overlap: FloatArray
    reason: IntArray

    def take(self, rows: IntArray) -> AttributedErrors:
        return AttributedErrors(**{name: column[rows] for name, column in vars(self).items()})


def attribute_errors(table: MatchTable, candidates: Pairs, iou: IouThreshold) -> AttributedErrors:
    """Assign a reason to each false positive and false negative of `table`, which was matched at `iou`.

    `candidates` holds the false positives' pairs of any class with overlap >= `BACKGROUND_IOU`, and the matched
    predictions' pairs.
    """
    entries, truth, predictions = table.entries, table.truth, table.predictions
    fp, fn = np.flatnonzero(entries.fp), np.flatnonzero(entries.fn)
    is_wrong_class = entries.fp & entries.fn
    fp_pairs, fp_reason = classify_false_positives(table, candidates, entries.prediction[fp], iou)
    if table.is_one_to_one:
        fn_pairs, fn_reason = _classify_false_negatives(table, candidates, entries.truth[fn], iou)
    else:
        fn_pairs = Pairs(entries.prediction[fn], entries.truth[fn], entries.overlap[fn])
        fn_reason = np.full(len(fn), Reason.REJECTED)
    rows, target_pairs = np.concatenate([fp, fn]), Pairs.concatenate([fp_pairs, fn_pairs])
    is_fp = np.arange(len(rows)) < len(fp)
    prediction = np.where(is_wrong_class[rows], entries.prediction[rows], target_pairs.prediction)
    truth_rows = np.where(is_wrong_class[rows], entries.truth[rows], target_pairs.truth)
    score = take_with_fill(
        np.zeros(len(predictions)) if predictions.score is None else predictions.score, prediction, -np.inf
    )
    area = np.where(is_fp, 0, take_with_fill(truth.xywh[:, 2] * truth.xywh[:, 3], truth_rows, 0))
    order = argsort_by_keys(~is_fp, np.where(is_fp, -score, score), -area, entries.image[rows])
    return AttributedErrors(
        is_fp=is_fp,
        image=entries.image[rows[order]],
        label=np.where(is_fp, entries.predicted_label[rows], entries.true_label[rows])[order],
        truth=truth_rows[order],
        prediction=prediction[order],
        overlap=np.where(is_wrong_class[rows], entries.overlap[rows], target_pairs.overlap)[order],
        reason=np.where(is_wrong_class[rows], Reason.WRONG_CLASS, np.concatenate([fp_reason, fn_reason]))[order],
    )


def classify_false_positives(
    table: MatchTable, candidates: Pairs, rows: IntArray, iou: IouThreshold
) -> tuple[Pairs, IntArray]:
    """Return the target object and the TIDE error type of each false positive in `rows` of `table`.

    The target is chosen among `candidates`, and `iou` is the matching threshold.
    """
    candidates = candidates[
        indices_to_mask(rows, len(table.predictions))[candidates.prediction] & ~table.truth.ignored[candidates.truth]
    ]
    is_same_class, reaches_iou = _compare_pairs(table, candidates, iou)
    is_well_localized = indices_to_mask(
        candidates.prediction[is_same_class & (candidates.overlap > get_pair_thresholds(candidates, table.truth, iou))],
        len(table.predictions),
    )
    rules = {
        Reason.POOR_BOX: is_same_class & ~is_well_localized[candidates.prediction],
        Reason.WRONG_CLASS: ~is_same_class & reaches_iou,
        Reason.DUPLICATE: reaches_iou,
        Reason.BOTH: candidates.overlap > BACKGROUND_IOU,
    }
    selected, reason = _apply_first_rule(candidates, candidates.prediction, rules, rows, Reason.BACKGROUND)
    return Pairs(
        rows, take_with_fill(candidates.truth, selected, -1), take_with_fill(candidates.overlap, selected)
    ), reason


def _classify_false_negatives(
    table: MatchTable, candidates: Pairs, rows: IntArray, iou: IouThreshold
) -> tuple[Pairs, IntArray]:
    """Return the related prediction and the reason for each false negative in the truth `rows`."""
    is_fp = indices_to_mask(table.entries.prediction[table.entries.fp], len(table.predictions))
    other_rows = np.flatnonzero(table.accepted & ~is_fp)
    others = find_overlapping_pairs(
        table.truth.take(rows),
        table.predictions,
        float(np.min(iou, initial=BACKGROUND_IOU)),
        same_class=False,
        among=other_rows,
    )
    candidates = candidates[indices_to_mask(rows, len(table.truth))[candidates.truth]]
    candidates = Pairs.concatenate([candidates, Pairs(others.prediction, rows[others.truth], others.overlap)])
    is_same_class, reaches_iou = _compare_pairs(table, candidates, iou)
    has_fp_prediction = is_fp[candidates.prediction]
    matched_truth = scatter_with_fill(table.pairs.truth, table.pairs.prediction, len(table.predictions), -1)[
        candidates.prediction
    ]
    rules = {
        Reason.LOW_SCORE: matched_truth == candidates.truth,
        Reason.SHARED_BOX: is_same_class & reaches_iou,
        Reason.POOR_BOX: is_same_class & has_fp_prediction,
        Reason.WRONG_CLASS: reaches_iou & has_fp_prediction,
        Reason.BOTH: has_fp_prediction,
        Reason.NEAR_OTHER_MATCH: table.accepted[candidates.prediction],
    }
    selected, reason = _apply_first_rule(candidates, candidates.truth, rules, rows, Reason.MISSED)
    return Pairs(
        take_with_fill(candidates.prediction, selected, -1), rows, take_with_fill(candidates.overlap, selected)
    ), reason


def _compare_pairs(table: MatchTable, candidates: Pairs, iou: IouThreshold) -> tuple[BoolArray, BoolArray]:
    """Return, per candidate pair, whether the classes are equal and whether the overlap reaches `iou`."""
    is_same_class = table.truth.label[candidates.truth] == table.predictions.label[candidates.prediction]
    return is_same_class, candidates.overlap >= get_pair_thresholds(candidates, table.truth, iou)


def _apply_first_rule(
    candidates: Pairs, pair_rows: IntArray, rules: dict[Reason, BoolArray], rows: IntArray, default: Reason
) -> tuple[IntArray, IntArray]:
    """Return, for each of `rows`, its best pair under the first of `rules` that applies (or -1), and the reason."""
    rule = np.select(list(rules.values()), range(len(rules)), len(rules))
    best = argmin_by_group(pair_rows, rule, -candidates.overlap)
    best = best[rule[best] < len(rules)]
    selected = scatter_with_fill(best, pair_rows[best], int(rows.max(initial=0)) + 1, -1)[rows]
    return selected, np.array([*rules, default])[take_with_fill(rule, selected, len(rules))]
