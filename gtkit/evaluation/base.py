"""The base class of detection and classification evaluations: a match table and the metrics derived from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from gtkit.alignment.pipeline import AlignedSets
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding
from gtkit.evaluation.operating_point import OperatingPoint, resolve_operating_point
from gtkit.evaluation.requirements import MetricGroup, RequirementResult, check_requirement, prefix_keys
from gtkit.matching.match_table import MatchTable
from gtkit.matching.thresholds import IouThreshold, resolve_iou_threshold
from gtkit.metrics.calibration import Calibration, compute_calibration
from gtkit.metrics.class_metrics import ClassMetrics
from gtkit.metrics.confusion import Confusion
from gtkit.metrics.curves import Curves
from gtkit.metrics.error_attribution import AttributedErrors
from gtkit.metrics.expression import Expression, build_mean, compute_nanmean
from gtkit.metrics.miss_rates import MissRates, compute_miss_rates_per_image
from gtkit.metrics.rates import Counts, compute_rates
from gtkit.options.expressions import Requirement
from gtkit.options.scoring import DEFAULT_SCORE, ScoringOptions
from gtkit.utils.arrays import BoolArray, FloatArray, indices_to_mask
lazy from gtkit.evaluation.baseline import Baseline
lazy from gtkit.metrics.size_ranges import SizeMasks, evaluate_size_ranges

Unit = Literal["object", "window", "image"]


class BaseEvaluation(ABC):
    """One set of predictions scored against the ground truth. Each metric is computed on first access."""

    command: str
    unit: Unit
    baseline: Baseline | None = None

    def __init__(self, aligned: AlignedSets, predictions: AnnotationSet, options: ScoringOptions) -> None:
        self.aligned, self.options = aligned, options
        self.truth, self.predictions = aligned.truth, predictions

    @property
    @abstractmethod
    def matches(self) -> MatchTable:
        """The table before any threshold: every prediction is accepted."""

    @property
    @abstractmethod
    def table(self) -> MatchTable: ...

    @property
    @abstractmethod
    def class_ap(self) -> FloatArray: ...

    @property
    @abstractmethod
    def mistakes(self) -> AttributedErrors: ...

    @property
    def class_ap50(self) -> FloatArray:
        return np.full(len(self.truth.classes), np.nan)

    @property
    def protocol_metrics(self) -> dict[str, dict[str, float]]:
        return {}

    @property
    def findings(self) -> tuple[Finding, ...]:
        rule_findings = self.operating_point.findings if self.options.rule else ()
        baseline_findings = self.baseline.findings if self.baseline else ()
        return self.truth.findings + self.predictions.findings + rule_findings + baseline_findings

    @property
    def is_multiclass(self) -> bool:
        return len(self.truth.classes) > 1

    @property
    def has_background(self) -> bool:
        """Whether the confusion matrix has a row and a column for cases that are in no scored class."""
        return True

    @property
    def has_one_input(self) -> bool:
        """Whether one table holds both the truth and the predictions."""
        return False

    @property
    def case_noun(self) -> str:
        """What an entry of the image catalog is: "image", or "row" if the input names no images."""
        return "image"

    @property
    def class_view(self) -> BaseEvaluation:
        """The evaluation whose classes the per-class results list."""
        return self

    @cached_property
    def iou_threshold(self) -> IouThreshold:
        return resolve_iou_threshold(self.truth, self.options.iou, self.options.class_ious)

    @cached_property
    def size_ranges(self) -> dict[str, ClassMetrics]:
        """The metrics within each --size-range, by name."""
        size_ranges = self.options.size_ranges
        return evaluate_size_ranges(self.table, size_ranges, self._compute_size_averages) if size_ranges else {}

    def _compute_size_averages(self, masks: SizeMasks) -> dict[str, FloatArray]:
        """Return AP and AR per class for the rows in `masks`. Only ranked detections have them."""
        return {}

    @cached_property
    def operating_point(self) -> OperatingPoint:
        return resolve_operating_point(self.predictions, self.options, lambda: self.curves)

    @property
    def threshold(self) -> float | None:
        """The confidence threshold of classes without their own. None if acceptance does not depend on scores."""
        return self.operating_point.score

    @cached_property
    def accepted(self) -> BoolArray:
        return self.operating_point.mask_accepted(self.predictions)

    @cached_property
    def effective_threshold(self) -> float:
        """The threshold or, where verdicts decide, the lowest score that they accept."""
        if self.threshold is not None:
            return self.threshold
        score = self.predictions.score
        return float(score[self.accepted].min()) if score is not None and self.accepted.any() else DEFAULT_SCORE

    @cached_property
    def is_detected(self) -> BoolArray:
        """A mask of the ground-truth rows that the model detected."""
        return indices_to_mask(self.table.entries.truth[self.table.entries.tp], len(self.truth))

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(self.table)

    @cached_property
    def curves(self) -> Curves | None:
        return None if self.predictions.score is None else Curves(self.matches, self.predictions.score)

    @cached_property
    def counts(self) -> Counts:
        keys = ("tp", "fp", "fn", "tn", *(["wrong_class"] if self.is_multiclass else []))
        return Counts.from_table({key: self.confusion.totals[key] for key in keys})

    @cached_property
    def rates(self) -> dict[str, Expression]:
        return compute_rates(self.counts)

    @cached_property
    def class_counts(self) -> Counts:
        return Counts.from_table(self.confusion.by_class, "classes.")

    @cached_property
    def class_rates(self) -> dict[str, Expression]:
        values = {key: rate.value for key, rate in compute_rates(self.class_counts).items()} | {"ap": self.class_ap}
        return {key: Expression.from_variable(f"classes.{key}", value) for key, value in values.items()}

    @cached_property
    def macro(self) -> dict[str, Expression]:
        return {key: build_mean(rate) for key, rate in self.class_rates.items()}

    @cached_property
    def calibration(self) -> Calibration:
        return compute_calibration(self.matches)

    @cached_property
    def miss_rates(self) -> MissRates:
        """The miss rate as a function of false positives per image."""
        return compute_miss_rates_per_image(self.curves)

    @cached_property
    def requirement_results(self) -> list[RequirementResult]:
        """The result of each --require. An unmet --score rule counts as a failed requirement."""
        requirements = (
            [*self.options.requirements, *self.operating_point.unmet_requirements] if self.options.require else []
        )
        results: list[RequirementResult] = []
        for given in requirements:
            view, requirement = self.class_view, given.without_delta if self.baseline else given
            metric_groups = view.iterate_class_metric_groups() if requirement.name else self.iterate_metric_groups()
            new_results = check_requirement(requirement, metric_groups, view.truth)
            new_results += self._check_unreached(requirement, new_results[0].metric)
            results += (
                map(self.baseline.subtract_from, new_results) if self.baseline and given.is_delta else new_results
            )
        return results

    def compute_gate_recalls(self) -> tuple[float, FloatArray] | None:
        """Return a stricter recall, overall and per class, that recall requirements must also meet, or None."""
        return None

    def compute_strict_recalls(self) -> tuple[float, FloatArray] | None:
        """Return the recalls of `compute_gate_recalls` even if no object is unreached, for a baseline."""
        return None

    def _check_unreached(self, requirement: Requirement, metric: str) -> list[RequirementResult]:
        if (
            metric not in ("recall", "macro.recall")
            or "<" in requirement.sign
            or not (recalls := self.compute_gate_recalls())
        ):
            return []
        overall, by_class = recalls
        value = by_class if requirement.name else overall if metric == "recall" else compute_nanmean(by_class)
        key = f"{metric}_with_unreached"
        return check_requirement(replace(requirement, metric=key), [{key: value}], self.truth)

    def iterate_metric_groups(self) -> Iterator[MetricGroup]:
        """Yield the groups of metrics that --require can test, cheapest to compute first."""
        yield {**self.confusion.totals, "accuracy": None, "specificity": None, **self.rates}
        yield {"ap": self.macro["ap"], "ap50": compute_nanmean(self.class_ap50)}
        yield prefix_keys("macro", self.macro)
        yield from (prefix_keys(name, metrics) for name, metrics in self.protocol_metrics.items())
        yield {"calibration_error": self.calibration.expected_error}
        yield {"log_average_miss_rate": self.miss_rates.log_average}
        yield from (prefix_keys(f"size_ranges.{name}", result.overall) for name, result in self.size_ranges.items())

    def iterate_class_metric_groups(self) -> Iterator[MetricGroup]:
        """Yield the groups of per-class metrics that --require can test."""
        yield {**self.confusion.by_class, **compute_rates(self.class_counts)}
        yield {"ap": self.class_ap, "ap50": self.class_ap50}
        yield from (prefix_keys(f"size_ranges.{name}", result.by_class) for name, result in self.size_ranges.items())
