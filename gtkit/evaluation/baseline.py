"""The metrics of an earlier run, and the changes against them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gtkit.core.diagnostics import Finding
from gtkit.evaluation.requirements import RequirementResult
from gtkit.options.expressions import DELTA_PREFIX

type MetricKey = tuple[str | None, str]
"""A class name, or None for all classes, and the name of a metric in --require."""


@dataclass(frozen=True)
class DeltaResult(RequirementResult):
    """A requirement on the change of a metric. Its `value` is `current_value - baseline_value`."""

    baseline_value: float
    current_value: float


@dataclass(frozen=True)
class Baseline:
    """An earlier report that is comparable with the evaluation that holds it."""

    file: str
    predictions_file: str
    metrics: Mapping[MetricKey, float]
    findings: tuple[Finding, ...]

    def get_value(self, name: str | None, metric: str) -> float:
        """Return `metric` of the class `name`, or NaN if the baseline lacks it."""
        return self.metrics.get((name, metric), math.nan)

    def subtract_from(self, result: RequirementResult) -> DeltaResult:
        """Return `result` with the change of its metric as the value. That is NaN, and fails, if either side is."""
        baseline_value = self.get_value(result.name, result.metric)
        changed: dict[str, Any] = {
            "metric": DELTA_PREFIX + result.metric,
            "value": compute_delta(result.value, baseline_value),
        }
        return DeltaResult(**vars(result) | changed, baseline_value=baseline_value, current_value=result.value)


def compute_delta(value: float, baseline_value: float) -> float:
    """Return `value - baseline_value` without the rounding error that would make 0.79 - 0.8 less than -0.01."""
    return round(value - baseline_value, 12) + 0.0  # adding 0.0 turns -0.0 into 0.0
