"""Evaluate a detector by matching its predictions one to one with the ground truth."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from gtkit.alignment.pipeline import AlignedSets, align_sets
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet
from gtkit.core.diagnostics import Finding, InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.requirements import MetricGroup, prefix_keys
from gtkit.geometry.areas import compute_prediction_areas
from gtkit.geometry.pairs import Pairs
from gtkit.geometry.registry import GEOMETRIES, find_overlapping_pairs
from gtkit.geometry.scan_grid import infer_scan_kind
from gtkit.i18n.message import _, format_count, make_noun
from gtkit.matching.assignment import match_symmetric
from gtkit.matching.lvis import LvisLabelCoverage, drop_empty_objects
from gtkit.matching.match_table import MatchTable
from gtkit.matching.nms import apply_nms
from gtkit.matching.protocols import match_across_classes, match_coco, match_voc
from gtkit.matching.thresholds import IouThreshold, filter_pairs
from gtkit.metrics.average_precision import (
    VOC_RECALLS,
    RankedMatches,
    TruePositiveRanks,
    rank_predictions,
    rank_true_positives,
)
from gtkit.metrics.class_metrics import ClassMetrics
from gtkit.metrics.coco import IOU_THRESHOLDS, LVIS_KEYS, MAX_DETECTIONS, SUMMARY_KEYS, CocoMetrics
from gtkit.metrics.confusion import CountTable, count_presence
from gtkit.metrics.error_attribution import BACKGROUND_IOU, AttributedErrors, attribute_errors
from gtkit.metrics.expression import compute_nanmean
from gtkit.options.scoring import ScoringOptions
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, argmin_by_group, indices_to_mask
lazy from gtkit.evaluation.open_images import apply_open_images_files
lazy from gtkit.metrics.counting import compute_counting_errors
lazy from gtkit.metrics.localization import compute_localization
lazy from gtkit.metrics.size_ranges import SizeMasks


def expand_truth(truth: AnnotationSet, options: ScoringOptions) -> AnnotationSet:
    """Return `truth` with its class hierarchy and image-level labels, if its format or `options` gives it any."""
    is_applicable = truth.source.traits.default_protocol == "openimages" or options.hierarchy or options.image_labels
    return apply_open_images_files(truth, options) if is_applicable else truth


def apply_protocol(aligned: AlignedSets) -> AlignedSets:
    """Return `aligned` without the objects that its protocol excludes."""
    truth = aligned.truth
    if aligned.protocol != "lvis":
        return aligned
    if not truth.source.traits.has_label_coverage:
        message = _("LVIS's rules need each image's 'neg_category_ids' and 'not_exhaustive_category_ids'.")
        raise InputError(FindingCode.BAD_OPTION, message, _("Leave --protocol out."), truth.source.path)
    return replace(aligned, truth=drop_empty_objects(truth))


def suppress_overlaps(predictions: AnnotationSet, iou_threshold: float) -> AnnotationSet:
    """Return the `predictions` that NMS at `iou_threshold` keeps, or raise `InputError` if they have no scores."""
    if not len(predictions):
        return predictions
    if predictions.score is None:
        remedy = _("Leave it out, or add a 'score' column.")
        raise InputError(
            FindingCode.BAD_OPTION, _("--nms was given, but there are no scores."), remedy, predictions.source.path
        )
    unsuppressed = predictions.take(apply_nms(predictions, predictions.score, iou_threshold))
    message = _(
        "Non-maximum suppression at IoU {iou:g} keeps {kept:,} of {predictions}.",
        iou_threshold,
        len(unsuppressed),
        format_count(len(predictions), "prediction"),
    )
    return unsuppressed.add_finding(FindingCode.NMS_APPLIED, "info", message)


class DetectionEvaluation(BaseEvaluation):
    """Scores detections under the COCO, VOC, LVIS or Open Images protocol."""

    command = "evaluate"
    unit = "object"

    def __init__(self, truth: AnnotationSet, predictions: AnnotationSet, options: ScoringOptions) -> None:
        aligned = apply_protocol(align_sets(expand_truth(truth, options), predictions, options, is_classifier=False))
        predictions = aligned.predictions.take(aligned.predictions.label != NO_CLASS)
        if predictions.verdict is not None:
            predictions = predictions.take(predictions.verdict)  # a rejected window is not a detection
        if options.nms is not None:
            predictions = suppress_overlaps(predictions, options.nms)
        super().__init__(aligned, predictions, options)

    @cached_property
    def matches(self) -> MatchTable:
        """The table before any threshold: every prediction is accepted."""
        truth, predictions, score, iou = self.truth, self.predictions, self.predictions.score, self.iou_threshold
        if score is None:
            matches = match_symmetric(filter_pairs(self._pairs, truth, iou), truth, predictions)
        else:
            matches = (match_voc if self._uses_voc_matching else match_coco)(self._pairs, score, truth, iou)
        return self._build_match_table(matches)

    @cached_property
    def table(self) -> MatchTable:
        truth, predictions, score, iou = self.truth, self.predictions, self.predictions.score, self.options.min_iou
        table = replace(self.matches, accepted=self.accepted)
        if not self.is_multiclass:
            return table
        entries = table.entries
        candidates = find_overlapping_pairs(
            truth, predictions, iou, same_class=False, among=entries.prediction[entries.fp]
        )
        candidates = filter_pairs(candidates, truth, self.iou_threshold)
        candidates = candidates[indices_to_mask(entries.truth[entries.fn], len(truth))[candidates.truth]]
        candidates = candidates[truth.label[candidates.truth] != predictions.label[candidates.prediction]]
        if score is None:
            return replace(table, cross_class_pairs=match_symmetric(candidates, truth, predictions))
        return replace(table, cross_class_pairs=match_across_classes(candidates, score, truth))

    @cached_property
    def coco(self) -> dict[str, float]:
        keys = SUMMARY_KEYS[GEOMETRIES[self.options.geometry].coco_variant]
        return self._coco.summary if self._coco else dict.fromkeys(keys, math.nan)

    @cached_property
    def voc(self) -> dict[str, float]:
        ranks = self._voc_ranks
        recall_points = {"AP": None, "AP11": VOC_RECALLS}
        return {
            key: compute_nanmean(ranks.compute_average_precision(points)) if ranks else math.nan
            for key, points in recall_points.items()
        }

    @cached_property
    def lvis(self) -> dict[str, float]:
        return self._coco.lvis_summary if self._coco else dict.fromkeys(LVIS_KEYS, math.nan)

    @cached_property
    def openimages(self) -> dict[str, float]:
        """AP with group-of boxes ignored, and with each as one object that its highest-scoring prediction matches."""
        truth, score = self.truth, self.predictions.score
        if score is None:
            return dict.fromkeys(("AP", "APgroups"), math.nan)
        matches = match_voc(self._pairs, score, truth, self.iou_threshold)
        table, group_pairs = self._build_match_table(matches), matches[truth.crowd[matches.truth]]
        best_pairs = group_pairs[argmin_by_group(group_pairs.truth, -score[group_pairs.prediction])]
        table = replace(
            table,
            truth=replace(truth, ignored=truth.ignored & ~truth.crowd),
            pairs=Pairs.concatenate([table.pairs, best_pairs]),
            ignored=table.ignored & ~indices_to_mask(best_pairs.prediction, len(score)),
        )
        return {
            "AP": self.voc["AP"],
            "APgroups": compute_nanmean(rank_true_positives(table, self._order).compute_average_precision(None)),
        }

    @property
    def protocol_metrics(self) -> dict[str, dict[str, float]]:
        """The metrics that the active protocol defines, by their JSON key."""
        names = ("openimages", "coco") if self.aligned.protocol == "openimages" else (self.aligned.protocol,)
        return {name: getattr(self, name) for name in names}

    @cached_property
    def ranked(self) -> RankedMatches | None:
        """The ranked matches that `class_ap` is computed from, or None without scores."""
        if self.predictions.score is None or not self._uses_voc_matching:
            return self._coco.ranked if self._coco else None
        matched = indices_to_mask(self.matches.pairs.prediction, len(self.predictions)).astype(np.int64)
        ignored, thresholds = self.matches.ignored.astype(np.int64), np.array([self.options.iou])
        return RankedMatches(self._order, matched, ignored, ~self.truth.ignored, thresholds, None)

    @cached_property
    def ignore_if_unmatched(self) -> BoolArray | None:
        """Under LVIS's rules or with image-level labels, the predictions that are ignored unless they match."""
        if self._label_coverage is None:
            return None
        return ~self._label_coverage.is_exhaustive(self.predictions) | (compute_prediction_areas(self.predictions) <= 0)

    @cached_property
    def class_ap(self) -> FloatArray:
        if self._uses_voc_matching and self._voc_ranks:
            return self._voc_ranks.compute_average_precision(None)
        average: FloatArray = (
            self._coco.uncapped_ap.mean(axis=0) if self._coco else np.full(len(self.truth.classes), np.nan)
        )
        return average

    @cached_property
    def class_ap50(self) -> FloatArray:
        if self._uses_voc_matching and (ranks := self._compute_voc_ranks(0.5)):
            return ranks.compute_average_precision(None)
        return self._coco.uncapped_ap[0] if self._coco else self.class_ap

    @cached_property
    def presence(self) -> CountTable:
        if self._label_coverage is None:
            return count_presence(self.table)
        counts = count_presence(
            replace(self.table, accepted=self.accepted & self._label_coverage.is_verified(self.predictions))
        )
        unverified = self._label_coverage.unverified_image_counts
        return counts | {"tn": counts["tn"] - unverified, "ignored": counts["ignored"] + unverified}

    @cached_property
    def localization(self) -> ClassMetrics:
        return compute_localization(self.table)

    @cached_property
    def counting(self) -> ClassMetrics:
        coverage = self._label_coverage
        return compute_counting_errors(self.table, coverage.exhaustive_cells if coverage else None)

    def iterate_metric_groups(self) -> Iterator[MetricGroup]:
        yield from super().iterate_metric_groups()
        yield prefix_keys("localization", self.localization.overall)
        yield prefix_keys("counting", self.counting.overall)

    def iterate_class_metric_groups(self) -> Iterator[MetricGroup]:
        yield from super().iterate_class_metric_groups()
        yield self.localization.by_class | self.counting.by_class

    def _compute_size_averages(self, masks: SizeMasks) -> dict[str, FloatArray]:
        """COCO ignores the objects outside a size range, and the unmatched predictions outside it."""
        if (score := self.predictions.score) is None:
            return {}
        truth, is_exempt = replace(self.truth, ignored=self.truth.ignored | ~masks.truth), ~masks.predictions
        if self.ignore_if_unmatched is not None:
            is_exempt |= self.ignore_if_unmatched
        metrics = CocoMetrics(truth, self.predictions, score, lambda: self._pairs, lambda: self._order, is_exempt)
        return metrics.compute_class_averages(self._coco_variant)

    @cached_property
    def mistakes(self) -> AttributedErrors:
        table, min_iou = self.table, min(BACKGROUND_IOU, self.options.min_iou)
        fp_indices = table.entries.prediction[table.entries.fp]
        near_pairs = find_overlapping_pairs(self.truth, self.predictions, min_iou, same_class=False, among=fp_indices)
        matched = indices_to_mask(table.pairs.prediction, len(self.predictions))
        return attribute_errors(
            table, Pairs.concatenate([near_pairs, self._pairs[matched[self._pairs.prediction]]]), self.iou_threshold
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (
            *super().findings,
            *self._iterate_scan_findings(),
            *self._iterate_protocol_findings(),
            *self._iterate_truncation_findings(),
        )

    def _iterate_scan_findings(self) -> Iterator[Finding]:
        if self.options.nms is None and infer_scan_kind(self.predictions):
            message = _(
                "The boxes are overlapping windows of a scan. Each object matches only one, and its other windows "
                "count as false positives."
            )
            remedy = _("Give --nms 0.3 to suppress them, or use `gtkit windows` to evaluate each window.")
            yield Finding(FindingCode.DENSE_SCAN, "warning", message, self.predictions.source.name, remedy=remedy)

    def _iterate_protocol_findings(self) -> Iterator[Finding]:
        source, protocol = self.truth.source, self.aligned.protocol
        if protocol == "lvis" and self.ignore_if_unmatched is not None:
            message = _(
                "LVIS's rules apply. Where an image's objects of a class are not all labelled, a prediction that "
                "matches nothing is ignored. That concerns {predictions}.",
                format_count(self.ignore_if_unmatched.sum(), "prediction"),
            )
            yield Finding(
                FindingCode.LVIS_RULES, "info", message, source.name, remedy=_("--protocol coco counts them as false.")
            )
        elif source.traits.has_label_coverage:
            message = _(
                "The truth labels only some classes in each image, but the {protocol} rules count them all.", protocol
            )
            remedy = _("`gtkit evaluate` follows LVIS's rules unless --protocol is given.")
            yield Finding(FindingCode.LVIS_RULES, "warning", message, source.name, remedy=remedy)
        predictions = self.predictions
        uses_box_area = predictions.source.traits.has_result_areas and predictions.area is None
        if GEOMETRIES[predictions.geometry].is_rasterized and uses_box_area and len(predictions):
            message = _(
                "A prediction's size is its mask's area. pycocotools would differ in the figures by size, as it takes "
                "the box's area where results have a 'bbox'."
            )
            yield Finding(FindingCode.MASK_AREA, "info", message, predictions.source.name)

    @property
    def _coco_variant(self) -> str:
        """The key of `MAX_DETECTIONS` for the protocol and the geometry."""
        return "lvis" if self.aligned.protocol == "lvis" else GEOMETRIES[self.options.geometry].coco_variant

    def _iterate_truncation_findings(self) -> Iterator[Finding]:
        name = self._coco_variant
        if self.aligned.protocol != "voc" and self._coco and (truncated_count := self._coco.count_truncated(name)):
            metric_names, scope = (
                (_("13 LVIS figures"), make_noun("image"))
                if name == "lvis"
                else (_("{count} COCO figures", len(self.coco)), _("image and class"))
            )
            message = _(
                "The {figures} keep only the best {cap} predictions per {per}, which leaves out {predictions}. The "
                "counts and the headline AP use them all.",
                metric_names,
                MAX_DETECTIONS[name],
                scope,
                format_count(truncated_count, "prediction"),
            )
            yield Finding(
                FindingCode.LVIS_CAP if name == "lvis" else FindingCode.COCO_CAP,
                "warning",
                message,
                self.predictions.source.name,
            )

    @property
    def _uses_voc_matching(self) -> bool:
        return self.aligned.protocol in ("voc", "openimages")

    @cached_property
    def _label_coverage(self) -> LvisLabelCoverage | None:
        is_federated = self.aligned.protocol == "lvis" or "image_labels" in self.truth.inferences
        return LvisLabelCoverage(self.truth) if is_federated else None

    @cached_property
    def _pairs(self) -> Pairs:
        return find_overlapping_pairs(
            self.truth, self.predictions, min(self.options.min_iou, IOU_THRESHOLDS[0]), same_class=True
        )

    @cached_property
    def _order(self) -> IntArray:
        score = self.predictions.score
        return np.empty(0, np.intp) if score is None else rank_predictions(self.predictions, score)

    @cached_property
    def _coco(self) -> CocoMetrics | None:
        if (score := self.predictions.score) is None:
            return None
        return CocoMetrics(
            self.truth, self.predictions, score, lambda: self._pairs, lambda: self._order, self.ignore_if_unmatched
        )

    @cached_property
    def _voc_ranks(self) -> TruePositiveRanks | None:
        return self._compute_voc_ranks(self.iou_threshold)

    def _compute_voc_ranks(self, iou: IouThreshold) -> TruePositiveRanks | None:
        if self.predictions.score is None:
            return None
        return rank_true_positives(
            self._build_match_table(match_voc(self._pairs, self.predictions.score, self.truth, iou)), self._order
        )

    def _build_match_table(self, matches: Pairs) -> MatchTable:
        """Build the match table of `matches`, with every prediction accepted."""
        is_ignored_pair, prediction_count = self.truth.ignored[matches.truth], len(self.predictions)
        is_ignored_prediction = indices_to_mask(matches.prediction[is_ignored_pair], prediction_count)
        if self.ignore_if_unmatched is not None:
            is_ignored_prediction |= self.ignore_if_unmatched & ~indices_to_mask(matches.prediction, prediction_count)
        return MatchTable(
            self.truth,
            self.predictions,
            matches[~is_ignored_pair],
            is_ignored_prediction,
            np.ones(prediction_count, bool),
            is_one_to_one=True,
        )
