"""Parse the expressions in options: rules that select a confidence threshold, and requirements on metrics."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

from gtkit.i18n.message import _
from gtkit.utils.parsing import parse_float

RULE_SYNTAX = _(
    'best-f1, lowest-cost, "precision>=0.9" or "recall>=0.9" (in quotes, with a target above 0 and at most 1)'
)

DELTA_PREFIX = "delta."

Goal = Literal["f1", "precision", "recall", "cost"]

_GOAL_BY_NAME: dict[str, Goal] = {"best-f1": "f1", "f1": "f1", "lowest-cost": "cost", "cost": "cost"}
_COMPARISON = re.compile(r"(?:(.+):)?\s*([\w.][\w. -]*?)\s*(>=|<=|==?|>|<)\s*([^\s%]+)\s*(%?)")


@dataclass(frozen=True)
class Requirement:
    """A comparison of a metric with a limit, from `--require`."""

    name: str | None
    """A class name, `*` for each class, or None for the overall metric."""
    metric: str
    sign: str
    limit: float

    @property
    def is_delta(self) -> bool:
        """Whether the limit applies to the metric's change against a baseline."""
        return self.metric.lower().startswith(DELTA_PREFIX)

    @property
    def without_delta(self) -> Requirement:
        """The same comparison for the metric itself."""
        return replace(self, metric=self.metric[len(DELTA_PREFIX) :]) if self.is_delta else self


@dataclass(frozen=True)
class Rule:
    """A criterion that selects a confidence threshold."""

    goal: Goal
    least: float = 0
    """The minimum precision or recall. The other of the two is maximized."""

    def __str__(self) -> str:
        return {"f1": "best-f1", "cost": "lowest-cost"}.get(self.goal, f"{self.goal}>={self.least:.12g}")


def parse_finite_float(value: object) -> float | None:
    """Return `value` as a float, or None if it is not a finite number."""
    number = parse_float(str(value))
    return number if math.isfinite(number) else None


def parse_requirement(text: str) -> Requirement | None:
    """Parse `text` such as `recall>=0.9`, `recall >= 90%` or `stop sign: fn<=3`. Return None if it is invalid."""
    match = _COMPARISON.fullmatch(text.strip().replace("≥", ">=").replace("≤", "<=").replace("\N{MINUS SIGN}", "-"))
    if not match or (limit := parse_finite_float(match[4])) is None:
        return None
    name, metric, sign = match[1] and match[1].strip(), re.sub("[ -]", "_", match[2]), match[3]
    return Requirement(name, metric, "==" if sign == "=" else sign, round(limit / 100, 14) if match[5] else limit)


def parse_rule(text: str) -> Rule | None:
    """Parse `text` such as `best-f1` or `precision>=0.9`. Return None if it is invalid."""
    if goal := _GOAL_BY_NAME.get(re.sub("[ _]", "-", text.strip().lower())):
        return Rule(goal)
    requirement = parse_requirement(text.lower())
    if not requirement or requirement.name or requirement.sign != ">=" or not 0 < requirement.limit <= 1:
        return None
    return {"precision": Rule("precision", requirement.limit), "recall": Rule("recall", requirement.limit)}.get(
        requirement.metric
    )
