"""What a comparison suggests: which set to use, and where that set is weak."""

import numpy as np

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.report.classes import (
    MIN_RANKED_POSITIVES,
    build_class_table,
    get_rival,
    select_class_metric,
)
from gtkit.commands.compare.report.headline import METRIC_NAMES, format_metric, quote_name
from gtkit.commands.compare.report.tables import RequirementResults
from gtkit.commands.compare.report.terms import get_terms
from gtkit.commands.evaluate.report.advice import WEAK_CLASS
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.metrics.bootstrap import ALPHA, compute_sign_tests
from gtkit.reporting.model import Insight
from gtkit.utils.arrays import argsort_by_keys, factorize_values

_MAX_INSIGHTS, _MAX_NAMED_CLASSES = 4, 3
_WEAK_CLASS_RATIO = 0.8  # of the mean over classes


def list_insights(analysis: ComparisonAnalysis, requirement_results: RequirementResults) -> list[Insight]:
    """Return the insights on `analysis` by descending importance. The advice heeds `requirement_results`."""
    insights = [
        *_describe_choice(analysis, requirement_results),
        *_describe_worse_metrics(analysis),
        *_describe_worse_classes(analysis),
        *_describe_weakest_class(analysis),
    ]
    if never_found_count := len(analysis.never_found):
        terms = get_terms(analysis)
        text = terms.never_found_sentence.format(never_found_count, format_count(analysis.positive_count, terms.noun))
        advice = _(
            "Check their labels on the {sheet} sheet, and add training examples like them.", terms.never_found_sheet
        )
        insights.append(Insight(text, advice))
    return insights[:_MAX_INSIGHTS]


def _describe_choice(analysis: ComparisonAnalysis, requirement_results: RequirementResults) -> list[Insight]:
    """Return the objects that change between the baseline and the best other set, and which set to use."""
    if len(analysis.entries) == 1:
        return []
    terms = get_terms(analysis)
    entry = analysis.entries[next(name for name in analysis.ranking.names if name != analysis.baseline)]
    found = format_count(len(entry.newly_found), terms.noun)
    text = terms.change_sentence.format(quote_name(entry.name), found, len(entry.newly_missed))
    return [Insight(text, _advise_choice(analysis, requirement_results))]


def _advise_choice(analysis: ComparisonAnalysis, requirement_results: RequirementResults) -> str:
    best, runner_up = analysis.ranking.names[:2]
    name, verdict = quote_name(best), analysis.entries[best].get_verdict(analysis.ranking.key)
    if not all(result.passed for result in requirement_results[best]):
        return _("{name} ranks first but fails a requirement: see the Requirements sheet before you use it.", name)
    if not analysis.ranking.values[best] > analysis.ranking.values[analysis.baseline]:
        return _("Keep the baseline, unless another set is faster or cheaper and good enough.")
    if not analysis.options.resamples:
        return _("Run again without --resamples 0, to see whether the lead could be chance.")
    if verdict != "better":
        return _("Evaluate on more images before you replace the baseline: these do not show a gain.")
    if analysis.get_pair_test(runner_up, best).difference.verdict == "better":
        advice = _("Use {name}.", name)
    else:
        advice = _("Use {name}. Choosing between it and {other} takes more images.", name, quote_name(runner_up))
    if (decline := analysis.decline) and decline.difference.verdict == "worse":
        advice += _(" Stop training earlier: a decline suggests overfitting.")
    return advice


def _describe_worse_metrics(analysis: ComparisonAnalysis) -> list[Insight]:
    """Return the metrics on which the best set is significantly worse than its rival."""
    best, rival = analysis.ranking.names[0], get_rival(analysis)
    differences = (
        [difference.swap_sets() for difference in analysis.entries[rival].differences]
        if best == analysis.baseline
        else analysis.entries[best].differences
    )
    parts = [
        _(
            "{measure} {value} against {other}",
            METRIC_NAMES[difference.key],
            format_metric(difference.key, difference.value, difference.baseline),
            format_metric(difference.key, difference.baseline, difference.value),
        )
        for difference in differences
        if difference.verdict == "worse"
    ]
    if not parts:
        return []
    text = _(
        "{name} is worse than {other} in part: {list}.", quote_name(best), quote_name(rival), join_messages("; ", parts)
    )
    has_scores = len(analysis.set_summaries[best].curve) > 0
    advice = _("Give each set its own threshold with --score best-f1, and compare again.")
    is_threshold_free = has_scores and not analysis.options.rule
    return [Insight(text, advice if is_threshold_free else _("Decide whether misses or false alarms cost you more."))]


def _describe_worse_classes(analysis: ComparisonAnalysis) -> list[Insight]:
    """Return the classes of which the best set finds significantly fewer objects than its rival."""
    best, rival = analysis.ranking.names[0], get_rival(analysis)
    entry = analysis.entries[rival if best == analysis.baseline else best]
    gained, lost = (entry.newly_found, entry.newly_missed)[:: -1 if best == analysis.baseline else 1]
    if not (analysis.options.resamples and len(lost) and analysis.set_summaries[best].is_multiclass):
        return []
    rows, changes = np.append(gained, lost), np.repeat([1, -1], [len(gained), len(lost)])
    names, labels = factorize_values(analysis.class_names[rows].tolist())
    p_values = compute_sign_tests(analysis.truth.image[rows], labels, changes)
    net_losses = -np.bincount(labels, changes).astype(int)
    parts = [
        _("{count:,} fewer of {name}", net_losses[index], quote_name(names[index]))
        for index in argsort_by_keys(-net_losses).tolist()
        if p_values[index] < ALPHA and net_losses[index] > 0
    ]
    if not parts:
        return []
    listing = join_messages(", ", parts[:_MAX_NAMED_CLASSES])
    text = _(
        "Against {other}, {name} finds {list}, which is more than chance.", quote_name(rival), quote_name(best), listing
    )
    return [Insight(text, _("Look at those on the Changes sheet, and at what changed in their training data."))]


def _describe_weakest_class(analysis: ComparisonAnalysis) -> list[Insight]:
    best, key = analysis.ranking.names[0], select_class_metric(analysis)
    table = build_class_table(analysis, [best], key)
    totals, values = table.get_column("total").values, table.columns[2].values
    if len(table) < 2 or totals[0] < MIN_RANKED_POSITIVES or np.isnan(values[0]):
        return []
    if not values[0] < _WEAK_CLASS_RATIO * (mean := float(np.nanmean(values))):
        return []
    class_name = table.get_column("name").to_list()[0]
    record = next(row for row in analysis.set_summaries[best].classes.to_records() if row["name"] == class_name)
    text = _(
        "{name} is weakest on {class_name}: {measure} {value}, against a mean of {mean} over the classes.",
        quote_name(best),
        quote_name(class_name),
        METRIC_NAMES[key],
        format_metric(key, values[0]),
        format_metric(key, mean),
    )
    return [Insight(text, WEAK_CLASS["precision" if record["fp"] > record["fn"] else "recall"])]
