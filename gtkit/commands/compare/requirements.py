"""Check the requirements of `compare` that relate a set to the baseline: `delta.` and `verdict`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.evaluation.requirements import RequirementResult
from gtkit.i18n.message import _
from gtkit.metrics.bootstrap import MIN_DIFFERING_IMAGES
from gtkit.options.compare import VerdictRequirement
lazy from gtkit.evaluation.baseline import DeltaResult, compute_delta


@dataclass(frozen=True)
class VerdictResult(RequirementResult):
    """A requirement on a verdict. Its `value` is the difference from the baseline."""

    requirement: VerdictRequirement
    verdict: str | None
    """None if no test was possible, which fails."""

    @property
    def passed(self) -> bool:
        return self.verdict in self.requirement.accepted_verdicts

    @property
    def text(self) -> str:
        return str(self.requirement)


def check_requirements(analysis: ComparisonAnalysis) -> dict[str, list[RequirementResult]]:
    """Return the results of all requirements for each set of `analysis`, in input order."""
    return {name: list(_check_set(analysis, name)) for name in analysis.set_summaries}


def _check_set(analysis: ComparisonAnalysis, name: str) -> Iterator[RequirementResult]:
    has_baseline = analysis.requested_baseline == analysis.baseline
    is_exempt = name == analysis.requested_baseline
    is_comparable = has_baseline and analysis.entries[name].has_baseline_images
    baseline = analysis.set_summaries[analysis.baseline].as_baseline
    for result in analysis.set_summaries[name].requirement_results:
        if not (baseline and isinstance(result, DeltaResult)):
            yield result
        elif not is_exempt:
            metric = result.without_delta.metric
            has_common_unit = not analysis.is_ranked_by_objects or metric.startswith(("objects.", "detector."))
            old_value = baseline.get_value(result.name, metric) if is_comparable and has_common_unit else math.nan
            yield replace(result, value=compute_delta(result.current_value, old_value), baseline_value=old_value)
    if not is_exempt:
        is_testable = is_comparable and analysis.set_summaries[name].image_count >= MIN_DIFFERING_IMAGES
        for requirement in analysis.options.verdict_requirements:
            key = _resolve_metric(analysis, requirement)
            difference = analysis.collect_differences(name).get(key) if is_testable else None
            value, verdict = (difference.difference, difference.verdict) if difference else (math.nan, None)
            yield VerdictResult(None, key, requirement.sign, 0, value, False, requirement, verdict)


def _resolve_metric(analysis: ComparisonAnalysis, requirement: VerdictRequirement) -> str:
    """Return the key of the tested metric that `requirement` names. Raise `InputError` if no set has that test."""
    keys = dict.fromkeys(key for name in analysis.entries for key in analysis.collect_differences(name))
    if keys and requirement.metric and requirement.metric not in keys:
        expected = _("the verdict on one of these metrics: {list}", ", ".join(keys))
        raise analysis.options.make_option_error("require", expected, str(requirement))
    return requirement.metric or analysis.ranking.key
