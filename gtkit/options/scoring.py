"""The options of the commands that evaluate a model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

lazy from pandas import DataFrame

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike, ScoreScale
from gtkit.i18n.message import Message, _
from gtkit.options.base import define_option
from gtkit.options.expressions import RULE_SYNTAX, Requirement, Rule, parse_finite_float, parse_requirement, parse_rule
from gtkit.options.matching import MatchingOptions
from gtkit.options.size_ranges import SizeRange, parse_size_range

type Table = PathLike | DataFrame  # an alias is not evaluated with the fields, so pandas stays unloaded

type BaselineSource = Any  # a path, a result or its dict

ScoreMeaning = Literal["class", "answer"]

DEFAULT_SCORE = 0.5


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(MatchingOptions):
    score: float | str | None = define_option(
        None,
        f"The confidence threshold (default: {DEFAULT_SCORE} for scores in 0..1), or a rule that selects it: "
        'best-f1, lowest-cost, "precision>=0.9" or "recall>=0.9".',
        group="Thresholds",
        metavar="SCORE|RULE",
        cli_type=str | None,
    )
    score_scale: ScoreScale | None = define_option(
        None, "The range of the confidence scores: unit (0..1), percent (0..100) or raw (any other).", group="Input"
    )
    per_class: bool = define_option(False, "Apply the rule of --score to each class separately.", group="Thresholds")
    class_score: Sequence[str] | Mapping[str, float] = define_option(
        (), "The confidence threshold of one class.", group="Thresholds", metavar="NAME=SCORE"
    )
    class_iou: Sequence[str] | Mapping[str, float] = define_option(
        (), "The IoU threshold of one class, in place of --iou.", group="Matching", metavar="NAME=IOU"
    )
    size_range: Sequence[str] | Mapping[str, str] = define_option(
        (),
        "Also report on objects with this area in square pixels: tiny=0:256, tiny=0:16x16, or huge=200x200:",
        group="Report",
        metavar="NAME=MIN:MAX",
    )
    hierarchy: PathLike | None = define_option(
        None,
        "The class hierarchy, in the JSON format of Open Images, or none. Default: the one beside Open Images boxes.",
        group="Classes",
        metavar="FILE",
        is_input_path=True,
    )
    image_labels: PathLike | None = define_option(
        None,
        "The table of the classes verified in each image, or none. Default: the one beside Open Images boxes.",
        group="Classes",
        metavar="FILE",
        is_input_path=True,
    )
    miss_cost: float = define_option(
        1.0, "The cost of a false negative, for lowest-cost.", group="Thresholds", metavar="COST"
    )
    alarm_cost: float = define_option(
        1.0, "The cost of a false positive, for lowest-cost.", group="Thresholds", metavar="COST"
    )
    require: Sequence[str] = define_option(
        (),
        'Exit with code 1 unless this holds: "recall>=0.9", "car:fp<=3", or "*:ap>=0.5" for each class.',
        group="Thresholds",
        metavar="TEST",
    )
    nms: float | None = define_option(
        None,
        "Apply non-maximum suppression (NMS) at this IoU threshold. Windows are then also evaluated as detections.",
        group="Matching",
        metavar="IOU",
    )
    scheduler: str | None = define_option(
        None, "Run on the Dask cluster whose scheduler has this address.", group="Execution", metavar="ADDRESS"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.score is not None and not self.rule:
            if (number := parse_finite_float(self.score)) is None:
                raise self.make_option_error("score", _("a finite number, or {rules}", RULE_SYNTAX))
            object.__setattr__(self, "score", number)
        if self.scheduler is not None and not (isinstance(self.scheduler, str) and self.scheduler.strip()):
            raise self.make_option_error("scheduler", _("an address such as tcp://HOST:8786"))
        if self.nms is not None and not 0 <= self.nms < 1:
            raise self.make_option_error("nms", _("a number from 0 to below 1, such as 0.3"))
        if self.per_class and not self.rule:
            raise InputError(
                FindingCode.BAD_OPTION, _("--per-class needs a rule to apply."), _("Give --score {rules}.", RULE_SYNTAX)
            )
        for name in ("miss_cost", "alarm_cost"):
            if not 0 < getattr(self, name) < math.inf:
                raise self.make_option_error(name, _("a number above 0"))
        _validated = (
            self.requirements,
            self.class_scores,
            self.class_ious,
            self.size_ranges,
        )  # parsing raises on an invalid value

    @property
    def without_scheduler(self) -> Self:
        """These options without `scheduler`, which affects no metric and must not appear in a shared report."""
        return replace(self, scheduler=None)

    @property
    def requires_explicit_coverage(self) -> bool:
        return bool(self.require)

    @property
    def rule(self) -> Rule | None:
        return parse_rule(self.score) if isinstance(self.score, str) else None

    @property
    def requirements(self) -> list[Requirement]:
        return self._parse_items(
            "require", parse_requirement, _('a comparison in quotes, such as "recall>=0.9" or "car:fp<=3"')
        )

    @property
    def class_scores(self) -> list[tuple[str, float]]:
        return self._parse_items("class_score", _parse_class_score, _("a class and a number, such as car=0.3"))

    @property
    def class_ious(self) -> list[tuple[str, float]]:
        expected = _("a class and a number above 0 and at most 1, such as car=0.7")
        return self._parse_items("class_iou", _parse_class_iou, expected)

    @property
    def min_iou(self) -> float:
        """The lowest IoU threshold of any class."""
        return min([self.iou, *(iou for _name, iou in self.class_ious)])

    @property
    def size_ranges(self) -> list[SizeRange]:
        expected = _("a one-word name and two ascending areas in square pixels, such as tiny=0:256 or tiny=0:16x16")
        size_ranges = self._parse_items("size_range", parse_size_range, expected)
        if len({size_range.name.lower() for size_range in size_ranges}) < len(size_ranges):
            raise self.make_option_error("size_range", _("each range its own name"), " ".join(self.size_range))
        return size_ranges

    def _parse_items[T](self, name: str, parse: Callable[[str], T | None], expected: Message) -> list[T]:
        values = []
        for text in getattr(self, name):
            if (value := parse(text)) is None:
                raise self.make_option_error(name, expected, text)
            values.append(value)
        return values


@dataclass(frozen=True, kw_only=True)
class WindowMatchingOptions(ScoringOptions):
    unsure: float | None = define_option(
        None, "Ignore background windows whose IoU is from this value up to --iou.", group="Matching", metavar="IOU"
    )
    score_meaning: ScoreMeaning | None = define_option(
        None,
        "Whether the score beside a yes/no prediction is the score of the class, or the confidence in that answer.",
        group="Input",
    )
    positive: str | None = define_option(
        None, "The positive class, for a ground truth without boxes.", group="Classes", metavar="NAME"
    )
    multi_label: bool = define_option(
        False,
        "Treat each row as a prediction for its own class only, so an image or window may have several classes.",
        group="Input",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.positive is not None:
            object.__setattr__(self, "positive", str(self.positive))  # a label in Python may be a number
            if self.classes:
                raise self.make_option_error("positive", _("either --positive or --class"))
        if self.unsure is not None and not 0 < self.unsure < self.iou:
            raise self.make_option_error("unsure", _("a number above 0 and below --iou, which is {iou:g}", self.iou))
        if self.unsure is not None and self.unsure >= self.min_iou:
            raise self.make_option_error("unsure", _("a number below every --class-iou"))


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ScoringOptions):
    """The options of a report on one model."""

    by: Sequence[str] = define_option(
        (), "Slice the results by this field of the images or annotations.", group="Report", metavar="FIELD"
    )
    attributes: Table | None = define_option(
        None,
        "A table with one row per image, whose columns define slices.",
        group="Report",
        metavar="FILE",
        is_input_path=True,
    )
    advise: Sequence[str] = define_option(
        (),
        'Recommend a confidence threshold for this rule, such as "recall>=0.99".',
        group="Thresholds",
        metavar="RULE",
    )
    baseline: BaselineSource = define_option(
        None,
        'An earlier JSON report. Show each change against it, and allow --require "delta.ap>=-0.01".',
        group="Comparison",
        metavar="FILE",
        is_input_path=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _validated = self.advice_rules  # parsing raises on an invalid value
        for text, requirement in zip(self.require, self.requirements, strict=True):
            if requirement.is_delta and self.baseline is None:
                raise self.make_option_error("require", _("--baseline too, with an earlier JSON report"), text)

    @property
    def group_fields(self) -> Sequence[str]:
        return self.by

    @property
    def advice_rules(self) -> list[Rule]:
        return self._parse_items("advise", parse_rule, RULE_SYNTAX)


@dataclass(frozen=True, kw_only=True)
class WindowsOptions(EvaluateOptions, WindowMatchingOptions):
    """The options of `windows`."""


def _parse_class_iou(text: str) -> tuple[str, float] | None:
    item = _parse_class_score(text)
    return item if item and 0 < item[1] <= 1 else None


def _parse_class_score(text: str) -> tuple[str, float] | None:
    name, _separator, value = text.rpartition("=")
    number = parse_finite_float(value)
    return (name, number) if name and number is not None else None
