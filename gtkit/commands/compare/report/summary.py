"""The comparison's Summary sheet: which set is best, whether that could be chance, where it is weak and what to do."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.differences import PairTest
from gtkit.commands.compare.report import headline
from gtkit.commands.compare.report.charts import build_curve_charts, build_ranking_chart, build_trend_chart
from gtkit.commands.compare.report.classes import build_weakest_class_table
from gtkit.commands.compare.report.insights import list_insights
from gtkit.commands.compare.report.tables import METRIC_LABELS, RequirementResults, list_leading_sets
from gtkit.commands.evaluate.report.scope import qualify_headline
from gtkit.core.diagnostics import Finding
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.metrics.expression import Expression
from gtkit.reporting.builders import build_warning_blocks
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import (
    Block,
    Chart,
    ColumnLayout,
    Contents,
    InsightList,
    MetricTiles,
    MetricValue,
    Sheet,
    Table,
    Text,
    ValueType,
)

_MAX_SETS, _MAX_SETS_WITH_DETECTOR = 10, 4
_COUNT_KEYS = ("tp", "fp", "fn", "tn")
_MEANINGS = {
    "precision": _("How often a yes is right."),
    "recall": _("The share that is found."),
    "accuracy": _("The share of images that are right."),
    "macro_f1": _("The mean of the classes' F1."),
    "ap": _("Quality over all score thresholds."),
}
_TEST_MEANINGS = {"better": _("More than chance."), "cannot tell": _("Could be chance.")}


def build_summary_sheet(
    analysis: ComparisonAnalysis,
    requirement_results: RequirementResults,
    tables: Mapping[str, Callable[[], Table]],
    findings: Sequence[Finding],
) -> Sheet:
    """Build the Summary sheet from `analysis`, its `requirement_results`, the report's `tables` and its `findings`."""
    summaries, baseline = analysis.set_summaries.values(), analysis.set_summaries[analysis.baseline]
    scopes, geometry = [summary.scope for summary in summaries], analysis.options.geometry
    sentences = [*headline.describe_runner_up(analysis), *headline.describe_series(analysis)]
    if detector := analysis.detector:
        result = [headline.describe_best_set(detector), *headline.describe_runner_up(detector)]
        sentences.append(_("As detectors: {result}", join_messages(" ", result)))
    if len({summary.threshold_description for summary in summaries}) > 1:
        sentences.append(_("The thresholds differ by set: About has each."))
    elif analysis.has_boxes or baseline.threshold is not None:
        sentences.append(baseline.threshold_description)
    insights, weakest_classes = list_insights(analysis, requirement_results), build_weakest_class_table(analysis)
    weaknesses: list[list[Block]] = [[InsightList(insights)]] * bool(insights)
    weaknesses += [[weakest_classes]] * (len(weakest_classes) > 1)
    chart = _select_chart(analysis, tables["curves"]())
    blocks: list[Block] = [
        Text(qualify_headline(headline.describe_best_set(analysis), scopes, geometry), "lead"),
        *map(Text, sentences),
        *headline.describe_gate(requirement_results),
        *build_warning_blocks(findings),
        MetricTiles(_build_tiles(analysis)),
        *[ColumnLayout(weaknesses)] * bool(weaknesses),
        ColumnLayout([_build_leaderboard_blocks(analysis, tables), *([[chart]] if chart else [])]),
        Contents(),
    ]
    subtitle = _(
        "{sets} against {truth}, {images}.",
        format_count(len(summaries), "set"),
        analysis.truth.source.name,
        format_count(baseline.image_count, "image"),
    )
    title = analysis.options.title or _("Comparison report")
    return Sheet(_("Summary"), title, blocks, subtitle=subtitle, is_dashboard=True)


def _select_chart(analysis: ComparisonAnalysis, curves: Table) -> Chart | None:
    """Return the trend of a series, else the precision-recall curves if their area ranks the sets, else bars."""
    curve_charts = build_curve_charts(analysis, curves) if analysis.ranking.key == "ap" else []
    return build_trend_chart(analysis) or next(iter(curve_charts), None) or build_ranking_chart(analysis)


def _build_tiles(analysis: ComparisonAnalysis) -> list[MetricValue]:
    """Return the best set's ranking metric, its leads, and then its other metrics."""
    best, key = analysis.ranking.names[0], analysis.ranking.key
    summary = analysis.set_summaries[best]
    other_keys = ["precision", "recall"]
    if not analysis.has_boxes and summary.is_multiclass and not summary.is_multi_label:
        other_keys = [other for other in ("accuracy", "macro_f1") if other != key]
    leads = []
    if best != analysis.baseline:
        test = analysis.get_pair_test(analysis.baseline, best)
        leads.append(_build_lead_tile("baseline_lead", _("Lead over the baseline"), test))
    if (lead := analysis.lead) and lead.reference != analysis.baseline:
        leads.append(_build_lead_tile("runner_up_lead", _("Lead over the runner-up"), lead))
    others = [_build_metric_tile(analysis, "object_" * analysis.is_ranked_by_objects + other) for other in other_keys]
    return [_build_metric_tile(analysis, key), *leads, *others]


def _build_metric_tile(analysis: ComparisonAnalysis, key: str) -> MetricValue:
    best, summary = analysis.ranking.names[0], analysis.set_summaries[analysis.baseline]

    def get_value(name: str) -> float:
        value = {**analysis.set_summaries[name].metrics, **analysis.common_metrics.get(name, {})}[key]
        return math.nan if value is None else value

    meaning = _MEANINGS.get(key.removeprefix("object_"), _("High when precision and recall both are."))
    if summary.is_multiclass and key not in ("accuracy", "macro_f1"):
        meaning += _(" Averaged over classes (mAP).") if key == "ap" else _(" All classes pooled.")
    if best != analysis.baseline:
        meaning += _(" Baseline: {value}.", headline.format_metric(key, get_value(analysis.baseline)))
    metric_label = "mAP" if headline.is_mean_ap(analysis, key) else METRIC_LABELS[key]
    label = _("{measure} of {name}", metric_label, headline.quote_name(truncate_text(best, 24)))
    return MetricValue(f"best_{key}", label, "ratio" if key == "ap" else "percent", get_value(best), meaning=meaning)


def _build_lead_tile(key: str, label: str, test: PairTest) -> MetricValue:
    difference = test.difference
    low, high = (Expression.from_variable(key, bound) for bound in (difference.low, difference.high))
    template = (
        _("In {measure}, against {name}.")
        if difference.key == "ap"
        else _("In percentage points of {measure}, against {name}.")
    )
    contrast = template.format(
        headline.METRIC_NAMES[difference.key], headline.quote_name(truncate_text(test.reference))
    )
    meaning = join_messages(" ", [_TEST_MEANINGS.get(difference.verdict or "", ""), contrast])
    kind: ValueType = "difference" if difference.key == "ap" else "percent"
    return MetricValue(key, label, kind, difference.difference, meaning=meaning, interval=(low, high))


def _build_leaderboard_blocks(analysis: ComparisonAnalysis, tables: Mapping[str, Callable[[], Table]]) -> list[Block]:
    limit = _MAX_SETS_WITH_DETECTOR if analysis.detector else _MAX_SETS
    table = _abridge_leaderboard(analysis, tables["leaderboard"](), limit)
    note = headline.describe_ranking(analysis)
    if len(table) < len(analysis.entries):
        note += _(" The Leaderboard sheet has all {total:,} sets.", len(analysis.entries))
    blocks: list[Block] = [replace(table, key="leaders", title=_("Leaderboard")), Text(note, "note")]
    if detector := analysis.detector:
        note = _(
            "Non-maximum suppression (NMS) drops a window that overlaps a better one by more than {overlap:g}%. The "
            "rest are matched one to one, so these results are by object, not by window.",
            (detector.options.nms or 0) * 100,
        )
        table = _abridge_leaderboard(detector, tables["detector_leaderboard"](), limit)
        blocks += [replace(table, key="detector_leaders"), Text(note, "note")]
    return blocks


def _abridge_leaderboard(analysis: ComparisonAnalysis, leaderboard: Table, limit: int) -> Table:
    """Return `limit` rows of `leaderboard` with the baseline among them, without the counts."""
    columns = [
        replace(column, formula=None, has_bars=column.key == analysis.ranking.key and not analysis.common_metrics)
        for column in leaderboard.columns
        if column.key not in _COUNT_KEYS
    ]
    rows = [analysis.ranking.names.index(name) for name in list_leading_sets(analysis, limit)]
    return replace(leaderboard, columns=columns).take(np.array(rows))
