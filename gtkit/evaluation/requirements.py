"""Check the requirements of --require against computed metrics."""

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.metrics.expression import Expression
from gtkit.options.expressions import Requirement
from gtkit.utils.arrays import Array, sort_unique

MetricGroup = Mapping[str, Expression | ArrayLike | None]

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "==": operator.eq}
_UNBOUNDED_METRICS = ("mae", "rmse", "bias")  # numbers of objects, which need be neither whole nor at most 1
_METRIC_ALIASES = {
    "map": "ap",
    "map50": "ap50",
    "sensitivity": "recall",
    "ece": "calibration_error",
    "lamr": "log_average_miss_rate",
    "auc": "roc_auc",
    **{f"top{k}": f"top_{k}_accuracy" for k in range(1, 11)},
}


@dataclass(frozen=True)
class RequirementResult(Requirement):
    """A requirement on one class or on all classes, with the measured value."""

    value: float
    """NaN where undefined, which fails."""
    is_count: bool

    @property
    def passed(self) -> bool:
        return bool(_OPERATORS[self.sign](round(self.value, 12), self.limit))  # a perfect AP may lack its last bit

    @property
    def text(self) -> str:
        return f"{f'{self.name}:' if self.name else ''}{self.metric}{self.sign}{self.limit:.12g}"


def prefix_keys(prefix: str, metrics: MetricGroup) -> MetricGroup:
    """Return `metrics` with `prefix` and a dot before each key."""
    return {f"{prefix}.{key}": value for key, value in metrics.items()}


def get_metric_values(value: Expression | ArrayLike | None) -> Array:
    """Return `value`, an item of a `MetricGroup`, as an array with NaN where it is undefined."""
    return np.asarray(value.value if isinstance(value, Expression) else math.nan if value is None else value)


def check_requirement(
    requirement: Requirement, metric_groups: Iterable[MetricGroup], truth: AnnotationSet
) -> list[RequirementResult]:
    """Check `requirement`, and return one result, or one per class of `truth` that it names.

    `metric_groups` is consumed only up to the required metric, so later groups are not computed.
    """
    metric, values = _find_metric(requirement, metric_groups)
    is_count = values.dtype.kind == "i"
    is_proportion = metric.rpartition(".")[2] not in _UNBOUNDED_METRICS and not np.isnan(values).all()
    if requirement.limit % 1 if is_count else abs(requirement.limit) > 1 and is_proportion:
        remedy = _("Give a whole number.") if is_count else _("Give a proportion, such as 0.9 or 90%.")
        raise InputError(
            FindingCode.BAD_OPTION, _("--require compares {metric} with {limit:g}.", metric, requirement.limit), remedy
        )
    names, values_by_class = truth.classes.display_names, dict[str | None, float]()
    if requirement.name is None:
        values_by_class[None] = float(values)
    elif requirement.name == "*":
        labelled_classes = sort_unique(truth.label[~truth.ignored]).tolist()
        values_by_class |= {names[class_index]: float(values[class_index]) for class_index in labelled_classes} or {
            "*": math.nan
        }
    else:
        class_index = truth.find_class_index(requirement.name, option="--require")
        values_by_class[names[class_index]] = float(values[class_index])
    return [
        RequirementResult(name, metric, requirement.sign, requirement.limit, value, is_count)
        for name, value in values_by_class.items()
    ]


def _find_metric(requirement: Requirement, metric_groups: Iterable[MetricGroup]) -> tuple[str, Array]:
    """Return the key and value of the metric. Case is ignored and the prefix is optional: `AP75` is `coco.AP75`."""
    name, available_keys = _METRIC_ALIASES.get(requirement.metric.lower(), requirement.metric.lower()), list[str]()
    for group in metric_groups:
        for key, value in group.items():
            if name in (key.lower(), key.lower().partition(".")[2]):
                return key, get_metric_values(value)
        available_keys += group
    scope = _("a class") if requirement.name else _("this report")
    message = _("--require names {metric}, which is not a metric of {owner}.", format_value(requirement.metric), scope)
    raise InputError(
        FindingCode.BAD_OPTION, message, _("Give one of {list}.", ", ".join(dict.fromkeys(available_keys)))
    )
