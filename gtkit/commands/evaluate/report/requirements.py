"""The results of `--require`, as a table, JSON records and sentences."""

import math
from collections.abc import Sequence

import numpy as np

from gtkit.evaluation.requirements import RequirementResult
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.reporting.metric_definitions import format_number, format_ratio, truncate_text
from gtkit.reporting.model import Column, Table, Text, ValueType
lazy from gtkit.evaluation.baseline import DeltaResult

_MAX_LISTED_REQUIREMENTS = 4
_OPERATOR_LABELS = {">=": _("at least"), "<=": _("at most"), ">": _("above"), "<": _("below"), "==": _("exactly")}


def build_requirement_table(results: Sequence[RequirementResult]) -> Table:
    """Build a table with the value and the outcome of each of `results`."""
    has_marginal_failure = any(0 < abs(result.value - result.limit) < 0.001 and not result.passed for result in results)
    value_type: ValueType = (
        "count" if all(result.is_count for result in results) else "score" if has_marginal_failure else "mixed"
    )
    columns = [
        Column.from_text("requirement", _("Requirement"), [result.text for result in results]),
        Column("value", _("Value"), value_type, np.array([result.value for result in results], float)),
        Column(
            "result",
            _("Result"),
            "text",
            np.array([result.passed for result in results], np.intp),
            [_("FAIL"), _("PASS")],
            alert=_("FAIL"),
        ),
    ]
    return Table("gates", columns)


def serialize_requirements(results: Sequence[RequirementResult]) -> list[dict[str, object]]:
    """Return a JSON record for each of `results`."""
    return [
        {
            "requirement": result.text,
            "class": result.name,
            "metric": result.metric,
            "value": None if math.isnan(result.value) else int(result.value) if result.is_count else result.value,
            "passed": result.passed,
        }
        for result in results
    ]


def describe_requirements(results: Sequence[RequirementResult]) -> list[Text]:
    """Return the overall outcome of `results`, then the failures, or the passes if there are no failures."""
    if not results:
        return []
    failures = [result for result in results if not result.passed]
    listed_results = failures or results
    outcome_template = (
        _("FAIL: {count:,} of {requirements} not met.") if failures else _("PASS: {count:,} of {requirements} met.")
    )
    parts = [_describe_requirement(result) for result in listed_results[:_MAX_LISTED_REQUIREMENTS]]
    if len(listed_results) > _MAX_LISTED_REQUIREMENTS:
        parts.append(_("and {count:,} more", len(listed_results) - _MAX_LISTED_REQUIREMENTS))
    list_template = _("Not met: {list}.") if failures else _("Met: {list}.")
    return [
        Text(outcome_template.format(len(listed_results), format_count(len(results), "requirement")), "lead"),
        Text(list_template.format(join_messages("; ", parts))),
    ]


def _describe_requirement(result: RequirementResult) -> str:
    metric = _('{metric} of "{name}"', result.metric, truncate_text(result.name)) if result.name else result.metric
    return _(
        "{metric} is {value} (must be {sign} {limit:.12g})",
        metric,
        _format_result_value(result),
        _OPERATOR_LABELS[result.sign],
        result.limit,
    )


def _format_result_value(result: RequirementResult) -> str:
    """Format `result.value` with enough decimals to distinguish it from the limit."""
    if not (result.is_delta and isinstance(result, DeltaResult)):
        return _format_value(result.value, result.is_count, result.limit)
    return _(
        "{delta}, from {old} to {new}",
        _format_value(result.value, result.is_count, result.limit),
        _format_value(result.baseline_value, result.is_count, result.current_value),
        _format_value(result.current_value, result.is_count, result.baseline_value),
    )


def _format_value(value: float, is_count: bool, reference: float) -> str:
    if math.isnan(value):
        return _("undefined")
    return format_number(value, ",.0f") if is_count else format_ratio(value, reference)
