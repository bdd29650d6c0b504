"""The options of `compare`."""

import re
from dataclasses import dataclass
from typing import Literal

from gtkit.core.types import PathLike
from gtkit.i18n.message import _
from gtkit.options.base import define_option
from gtkit.options.expressions import Requirement, parse_requirement
from gtkit.options.scoring import WindowMatchingOptions

SetKind = Literal["detections", "windows"]
_RESAMPLE_RANGE = range(100, 100_001)
_VERDICT_TEST = re.compile(r"verdict(?:\.([\w.]+))?(?:!=worse|==?(better))")


@dataclass(frozen=True)
class VerdictRequirement:
    """`verdict!=worse` or `verdict==better` in --require, or the same for one metric: `verdict.recall!=worse`."""

    metric: str
    """Empty for the ranking metric."""
    sign: Literal["!=", "=="]

    @property
    def accepted_verdicts(self) -> tuple[str, ...]:
        return ("better",) if self.sign == "==" else ("better", "cannot tell")

    def __str__(self) -> str:
        return f"verdict{self.metric and '.'}{self.metric}{self.sign}{'better' if self.sign == '==' else 'worse'}"


def _parse_requirement(text: str) -> Requirement | VerdictRequirement | None:
    if not (match := _VERDICT_TEST.fullmatch("".join(text.lower().split()))):
        return parse_requirement(text)
    metric = (match[1] or "").replace(".", "_")
    return VerdictRequirement("ap" if metric == "map" else metric, "==" if match[2] else "!=")


@dataclass(frozen=True, kw_only=True)
class CompareOptions(WindowMatchingOptions):
    baseline: PathLike | None = define_option(
        None,
        "The prediction set that the others are compared with. Default: the first. --require can refer to it: "
        '"delta.ap>=-0.01", or "verdict!=worse" to fail a set that is significantly worse.',
        group="Comparison",
        metavar="SET",
        is_input_path=True,
    )
    by: str | None = define_option(
        None, "Split a table into sets by this column, such as model or epoch.", group="Comparison", metavar="FIELD"
    )
    kind: SetKind | None = define_option(
        None,
        "How to evaluate the sets. Default: as windows if they hold yes/no predictions or a sliding-window scan, "
        "or else as detections.",
        group="Matching",
    )
    resamples: int = define_option(
        500,
        "The number of bootstrap resamples of the images. 0 disables confidence intervals and significance tests.",
        group="Comparison",
        metavar="N",
    )
    seed: int = define_option(0, "The random seed of the bootstrap.", group="Comparison", metavar="N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resamples and self.resamples not in _RESAMPLE_RANGE:
            raise self.make_option_error(
                "resamples",
                _("0, or an integer from {minimum} to {maximum:,}", _RESAMPLE_RANGE[0], _RESAMPLE_RANGE[-1]),
            )
        if not isinstance(self.seed, int) or self.seed < 0:
            raise self.make_option_error("seed", _("a non-negative integer"))
        if self.by is not None and not (isinstance(self.by, str) and self.by.strip()):
            raise self.make_option_error("by", _("the name of one column"))
        if self.verdict_requirements and not self.resamples:
            raise self.make_option_error("resamples", _("100 or more, as --require tests a verdict"))

    @property
    def requirements(self) -> list[Requirement]:
        return [requirement for requirement in self._parse_requirements() if isinstance(requirement, Requirement)]

    @property
    def verdict_requirements(self) -> list[VerdictRequirement]:
        return [
            requirement for requirement in self._parse_requirements() if isinstance(requirement, VerdictRequirement)
        ]

    @property
    def has_delta_requirements(self) -> bool:
        return any(requirement.is_delta for requirement in self.requirements)

    def _parse_requirements(self) -> list[Requirement | VerdictRequirement]:
        expected = _('a comparison in quotes, such as "recall>=0.9", "delta.ap>=-0.01" or "verdict!=worse"')
        return self._parse_items("require", _parse_requirement, expected)

    @property
    def requires_explicit_coverage(self) -> bool:
        return True
