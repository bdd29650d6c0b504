"""The sentences that state the result of a comparison."""

import math

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.differences import PairTest
from gtkit.commands.compare.report.tables import METRIC_LABELS, VERDICT_LABELS, RequirementResults
from gtkit.commands.compare.requirements import VerdictResult
from gtkit.commands.evaluate.report.requirements import describe_requirements
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.metrics.bootstrap import MIN_DIFFERING_IMAGES
from gtkit.reporting.metric_definitions import UNDEFINED, count_decimals, format_number, truncate_text
from gtkit.reporting.model import Text

_MAX_NAME_LENGTH = 100  # the names of runs often differ only at the end
_MAX_FAILING_SETS = 3
METRIC_NAMES = METRIC_LABELS | {
    "accuracy": _("accuracy"),
    "macro_f1": _("macro F1"),
    "precision": _("precision"),
    "recall": _("recall"),
}
"""For use within a sentence."""
_LABEL_RANKING_NOTES = {
    "accuracy": _("Ranked by accuracy: the share of images that a set gets right."),
    "macro_f1": _("Ranked by macro F1: the mean of the classes' F1, so that a rare class counts as much as any other."),
    "f1": _("Ranked by F1, as the positive class is rare: a set that always says no would have a high accuracy."),
}
_BASELINE_CAVEATS = {"better": _(" That is more than chance."), "cannot tell": _(" That lead could be chance.")}
_RUNNER_UP_TEMPLATES = {
    "better": _("Its lead over the runner-up, {name} ({value}), is more than chance."),
    "cannot tell": _("Its lead over the runner-up, {name} ({value}), could be chance."),
}


def quote_name(name: str) -> str:
    """Return the set or class `name` in quotes, truncated if it is very long."""
    return f'"{truncate_text(name, _MAX_NAME_LENGTH)}"'


def format_metric(key: str, value: float, *references: float) -> str:
    """Format `value` of the metric `key`, with enough decimals to distinguish it from each of `references`."""
    if math.isnan(value):
        return UNDEFINED
    decimals = count_decimals(value, *(other for other in references if abs(other - value) > 1e-12))
    return format_number(value, f".{decimals}f" if key == "ap" else f".{decimals - 2}%")


def format_pair(test: PairTest) -> tuple[str, str]:
    """Format the values of the reference and of the set in `test`."""
    key, values = test.difference.key, (test.difference.baseline, test.difference.value)
    return format_metric(key, values[0], *values), format_metric(key, values[1], *values)


def is_mean_ap(analysis: ComparisonAnalysis, key: str) -> bool:
    """Return whether the metric `key` of `analysis` is AP averaged over several classes."""
    return key == "ap" and analysis.set_summaries[analysis.baseline].is_multiclass


def describe_best_set(analysis: ComparisonAnalysis) -> str:
    """Say which set of `analysis` is best, and whether its lead over the baseline could be chance."""
    key, values, names, baseline = (
        analysis.ranking.key,
        analysis.ranking.values,
        analysis.ranking.names,
        analysis.baseline,
    )
    best, metric_name = names[0], "mAP" if is_mean_ap(analysis, key) else METRIC_NAMES[key]
    references = [values[name] for name in (*names[:2], baseline)]
    value, baseline_value = (format_metric(key, values[name], *references) for name in (best, baseline))
    if len(names) == 1:
        template = _("{name} has {measure} {value}. There is no other set to compare it with.")
        return template.format(quote_name(best), metric_name, value)
    if not values[best] > values[baseline] and value == baseline_value:
        template = _("No set has a higher {measure} than the baseline, {name} ({value}).")
        sentence, verdict = template.format(metric_name, quote_name(baseline), baseline_value), None
    else:
        template = _("{measure} {value} against {other} for the baseline, {name}")
        comparison = template.format(metric_name, value, baseline_value, quote_name(baseline))
        is_tied = values[names[1]] == values[best]
        template = _("{name} shares the lead, with {figures}.") if is_tied else _("{name} leads, with {figures}.")
        sentence, verdict = template.format(quote_name(best), comparison), analysis.entries[best].get_verdict(key)
    sentence += _BASELINE_CAVEATS.get(verdict or "", "")
    if (count := analysis.common_image_count) is not None:
        sentence += _(" That is on the {images} that all sets have.", format_count(count, "image"))
    return sentence


def describe_runner_up(analysis: ComparisonAnalysis) -> list[str]:
    """Say whether the best set of `analysis` is distinguishable from the runner-up, unless that is the baseline."""
    if not (lead := analysis.lead) or analysis.baseline == lead.reference:
        return []
    values, name = analysis.ranking.values, quote_name(lead.reference)
    if values[lead.name] == values[lead.reference]:
        return [_("{name} and {other} are tied.", quote_name(lead.name), name)]
    template = _RUNNER_UP_TEMPLATES.get(lead.difference.verdict or "", _("The runner-up is {name} ({value})."))
    return [template.format(name, format_metric(analysis.ranking.key, values[lead.reference], values[lead.name]))]


def describe_series(analysis: ComparisonAnalysis) -> list[str]:
    """Name the best checkpoint of `analysis`, and a decline after it if that is significant."""
    if not (decline := analysis.decline):
        return []
    best, last = quote_name(decline.reference), quote_name(decline.name)
    if decline.name == decline.reference:
        return [_("The best checkpoint is the last one, {name}.", best)]
    sentence = _("The best checkpoint is {name}.", best)
    if decline.difference.verdict == "worse":
        template = _(" After it, {measure} declines from {value} to {other} at {name}, which is more than chance.")
        sentence += template.format(METRIC_NAMES[analysis.ranking.key], *format_pair(decline), last)
    elif decline.difference.verdict == "cannot tell":
        sentence += _(
            " Its difference from the last one, {name} ({value}), could be chance.", last, format_pair(decline)[1]
        )
    return [sentence]


def describe_ranking(analysis: ComparisonAnalysis) -> str:
    """Explain the ranking metric of `analysis`, and the verdicts if there are any."""
    key, baseline = analysis.ranking.key, analysis.set_summaries[analysis.baseline]
    meaning = _("high when precision and recall both are")
    if analysis.is_ranked_by_objects:
        meaning = _("the sets hold different windows, so each object counts once, whether or not a window reaches it")
    elif key == "ap" and baseline.unit == "object" and baseline.protocol in ("coco", "lvis"):
        meaning = _("quality over all score thresholds and overlaps from 50% to 95%")
    elif key == "ap":
        meaning = _("quality over all score thresholds")
    note = _("Ranked by {measure}: {meaning}.", METRIC_LABELS[key], meaning)
    is_undecided = any(entry.get_verdict(key) == "cannot tell" for entry in analysis.entries.values())
    verdict_note = _(' "Cannot tell" means that the difference could be chance.') * is_undecided
    return (note if analysis.has_boxes else _LABEL_RANKING_NOTES[key]) + verdict_note


def describe_gate(requirement_results: RequirementResults) -> list[Text]:
    """Return the overall outcome of `requirement_results`, then the reasons of the first sets that fail."""
    failures = {
        name: [result for result in results if not result.passed]
        for name, results in requirement_results.items()
        if results
    }
    if not failures:
        return []
    failing_names, sets = [name for name in failures if failures[name]], format_count(len(failures), "set")
    if not failing_names:
        return [Text(_("PASS: the requirements are met by {count:,} of {sets} tested.", len(failures), sets), "lead")]
    outcome = _("FAIL: the requirements are not met by {count:,} of {sets} tested.", len(failing_names), sets)
    texts = [Text(outcome, "lead")]
    for name in failing_names[:_MAX_FAILING_SETS]:
        limits = [result for result in failures[name] if not isinstance(result, VerdictResult)]
        reasons = [text.text for text in describe_requirements(limits)[1:]]
        reasons += [_describe_verdict(result) for result in failures[name] if isinstance(result, VerdictResult)]
        texts.append(Text(join_messages(" ", [quote_name(name) + ".", *reasons])))
    if any(result.is_delta and math.isnan(result.value) for results in failures.values() for result in results):
        note = _(
            "A delta is undefined unless the set and the baseline both have the metric, on the same images and "
            "windows. For different windows, require delta.objects.found."
        )
        texts.append(Text(note, "note"))
    return texts


def _describe_verdict(result: VerdictResult) -> str:
    if result.verdict is None:
        return _(
            "Not met: {requirement}, as no test is possible. It needs the baseline's images, at least {count} of them, "
            "and a value for both sets.",
            result.text,
            MIN_DIFFERING_IMAGES,
        )
    template = _('Not met: {requirement}, as the verdict on {measure} is "{verdict}".')
    return template.format(result.text, METRIC_NAMES[result.metric], VERDICT_LABELS[result.verdict])
