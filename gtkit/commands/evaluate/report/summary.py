"""The Summary sheet: a dashboard that says how good the model is, where it is weakest and what to try next."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gtkit.commands.evaluate.report.about import describe_thresholds
from gtkit.commands.evaluate.report.analysis_tables import build_reason_table
from gtkit.commands.evaluate.report.classes import build_weakest_class_table
from gtkit.commands.evaluate.report.confusion import build_summary_matrix
from gtkit.commands.evaluate.report.headline import describe_result
from gtkit.commands.evaluate.report.metrics import (
    build_count_metrics,
    build_headline_metrics,
    build_metric_groups,
    build_metric_values,
)
from gtkit.commands.evaluate.report.precision_recall import build_pooled_chart
from gtkit.commands.evaluate.report.requirements import describe_requirements
from gtkit.commands.evaluate.report.scope import describe_inputs, get_scope, qualify_headline
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.i18n.message import _
from gtkit.reporting.builders import build_warning_blocks
from gtkit.reporting.metric_definitions import format_percent
from gtkit.reporting.model import (
    Block,
    Column,
    ColumnLayout,
    Contents,
    Insight,
    InsightList,
    MetricList,
    MetricTiles,
    MetricValue,
    Sheet,
    Text,
)
lazy from gtkit.commands.evaluate.report.deltas import build_change_blocks, describe_changes

_TITLES = {
    "object": _("Detection report"),
    "window": _("Window classifier report"),
    "image": _("Image classifier report"),
}
_MAX_TILES = 5
_TILE_KEYS = ("accuracy", "precision", "recall", "f1", "ap", "ap50", "specificity")  # by descending priority
_MEAN_AP_LABELS = {"ap": _("Mean average precision (mAP)"), "ap50": _("mAP at 50% overlap")}
_CLASS_SCOPES = {
    **dict.fromkeys(("precision", "recall", "f1"), _(" All classes pooled.")),
    **dict.fromkeys(("ap", "ap50"), _(" Averaged over classes.")),
}


def build_summary_sheet(evaluation: BaseEvaluation, insights: Sequence[Insight]) -> Sheet:
    """Build the Summary sheet of `evaluation`, including `insights`."""
    first_sentence, *other_sentences = describe_result(evaluation)
    scope, (tiles, other_metrics) = get_scope(evaluation), _split_metrics(evaluation)
    baseline = evaluation.baseline
    blocks: list[Block] = [
        Text(qualify_headline(first_sentence, [scope], evaluation.options.geometry), "lead"),
        *(Text(sentence) for sentence in other_sentences),
        Text(describe_thresholds(evaluation)),
        *([describe_changes(evaluation, baseline)] if baseline else []),
        *describe_requirements(evaluation.requirement_results),
        *build_warning_blocks(evaluation.findings),
        MetricTiles(tiles),
        *(build_change_blocks(evaluation, baseline, tiles + other_metrics) if baseline else []),
        *_build_weakness_blocks(evaluation, insights),
        _build_detail_columns(evaluation, other_metrics),
        Contents(),
    ]
    title = evaluation.options.title or _TITLES[evaluation.unit]
    return Sheet(_("Summary"), title, blocks, subtitle=describe_inputs(evaluation), is_dashboard=True)


def _split_metrics(evaluation: BaseEvaluation) -> tuple[list[MetricValue], list[MetricValue]]:
    """Return the headline metrics of `evaluation` that get a tile, and the others."""
    metrics = {metric.key: metric for metric in build_headline_metrics(evaluation)}
    if evaluation.aligned.protocol in ("voc", "openimages") and np.all(evaluation.iou_threshold == 0.5):
        metrics.pop("ap50", None)  # equal to AP
    tiles = [metrics.pop(key) for key in [key for key in _TILE_KEYS if key in metrics][:_MAX_TILES]]
    if evaluation.is_multiclass or evaluation.unit == "object":
        tiles = [replace(tile, label=_MEAN_AP_LABELS.get(tile.key, tile.label)) for tile in tiles]
    addenda = dict(_CLASS_SCOPES) if evaluation.is_multiclass else {}
    if not evaluation.has_background:  # pooled, these three would all equal the accuracy
        macro = {metric.key: metric for metric in build_metric_groups(evaluation)["macro"]}
        tiles = [macro.get(f"macro_{tile.key}", tile) for tile in tiles]
        addenda |= dict.fromkeys(macro, _CLASS_SCOPES["ap"])
    if baseline := metrics.get("always_no_accuracy"):  # accuracy alone flatters a model where positives are rare
        addenda["accuracy"] = _(" Always saying no would score {baseline}.", format_percent(baseline.value))
    return [replace(tile, meaning=tile.meaning + addenda.get(tile.key, "")) for tile in tiles], list(metrics.values())


def _build_weakness_blocks(evaluation: BaseEvaluation, insights: Sequence[Insight]) -> list[Block]:
    """Return `insights` beside the weakest classes or, for a single class, the reasons for its errors."""
    if not insights and not len(evaluation.mistakes.reason):
        return []
    fallback = Insight(
        _("No class, slice or cause of mistakes stands out."),
        _("Go through the Mistakes sheet, and look for what its cases have in common."),
    )
    stacks: list[list[Block]] = [[InsightList(insights or [fallback])]]
    if np.count_nonzero(evaluation.table.positives) > 1:
        stacks.append([build_weakest_class_table(evaluation)])
    elif evaluation.unit != "image" and len(reasons := build_reason_table(evaluation)):
        error_counts = reasons.get_column("fp").values + reasons.get_column("fn").values
        columns = [reasons.get_column("reason"), Column("count", _("Mistakes"), "count", error_counts, has_bars=True)]
        stacks.append([replace(reasons, key="summary_reasons", columns=columns)])
    return [ColumnLayout(stacks)]


def _build_detail_columns(evaluation: BaseEvaluation, other_metrics: Sequence[MetricValue]) -> ColumnLayout:
    """Return the matrix, the precision-recall chart and the counts of `evaluation`, and `other_metrics`."""
    matrix, chart = build_summary_matrix(evaluation), build_pooled_chart(evaluation)
    counts: list[Block] = [MetricList(_("Counts"), build_count_metrics(evaluation), brief=True)]
    objects: list[Block] = []
    others: list[Block] = [MetricList(_("More metrics"), other_metrics, brief=True)] if other_metrics else []
    if isinstance(evaluation, ClassificationEvaluation) and evaluation.truth.boxes is not None:
        object_metrics = build_metric_values(evaluation.objects, evaluation.unit, "objects_")
        objects.append(MetricList(_("Object by object"), object_metrics, brief=True))
    if evaluation.table.is_one_to_one:
        note = _(
            "There is no accuracy or specificity here: those need true negatives, and a detector does not list the "
            "places where it saw nothing. The Presence sheet has them per image."
        )
        counts.append(Text(note, "note"))
    stacks: list[list[Block]] = (
        [[matrix, *objects], [chart], counts + others] if chart else [[matrix], counts + objects, others]
    )
    return ColumnLayout([stack for stack in stacks if stack])
