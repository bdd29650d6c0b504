"""The scalar metrics of an evaluation, grouped as in the sheets and the JSON."""

import math
from collections.abc import Mapping
from dataclasses import replace

from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.i18n.message import _, make_plural
from gtkit.metrics.expression import Expression, compute_nanmean
from gtkit.reporting.metric_definitions import METRIC_DEFINITIONS
from gtkit.reporting.model import MetricValue, ValueType
lazy from gtkit.evaluation.image_labels import LabelEvaluation

_TOP_K_DEFINITIONS: dict[str, tuple[str, ValueType, str]] = {
    f"top_{k}_accuracy": (_("Top-{k} accuracy", k), "percent", _("The true class is among the highest-scoring ones."))
    for k in (2, 3, 5)
}
_DEFINITIONS: dict[str, tuple[str, ValueType, str]] = {
    **METRIC_DEFINITIONS,
    **_TOP_K_DEFINITIONS,
    "majority_accuracy": (
        _("Majority-class baseline"),
        "percent",
        _("What always choosing the largest class would score."),
    ),
    "subset_accuracy": (_("Subset accuracy"), "percent", _("Share of the {units} with every label right.")),
}


def build_metric_values(
    values: Mapping[str, Expression | float | None], unit: str, prefix: str = ""
) -> list[MetricValue]:
    """Convert `values` to labelled metrics, with `prefix` before each key and `unit` in each description."""
    metrics = []
    for key, value in values.items():
        label, value_type, description = _DEFINITIONS.get(prefix + key) or _DEFINITIONS[key]
        formula = value.formula if isinstance(value, Expression) else None
        number = math.nan if value is None else float(value.value if isinstance(value, Expression) else value)
        metrics.append(
            MetricValue(prefix + key, label, value_type, number, formula, description.format(units=make_plural(unit)))
        )
    return metrics


def build_count_metrics(evaluation: BaseEvaluation) -> list[MetricValue]:
    """Return the confusion counts that apply to `evaluation`."""
    totals = dict(evaluation.confusion.totals)
    if not evaluation.is_multiclass:
        del totals["wrong_class"]
    if not evaluation.has_background:
        del totals["tn"]
    if not totals["ignored"]:
        del totals["ignored"]
    return build_metric_values({key: value for key, value in totals.items() if value is not None}, evaluation.unit)


def build_rate_metrics(evaluation: BaseEvaluation, prefix: str = "") -> list[MetricValue]:
    """Return the rates of `evaluation` with their confidence intervals, with `prefix` before each key."""
    values = evaluation.rates
    keys = [key for key in ("accuracy", "precision", "recall", "specificity", "npv", "f1") if key in values]
    metrics = build_metric_values({key: values[key] for key in keys}, evaluation.unit, prefix)
    # The bounds depend on each image's counts, so they have no formula.
    bounds = {
        key: (Expression(low, ""), Expression(high, "")) for key, (low, high) in evaluation.confusion.intervals.items()
    }
    return [replace(metric, interval=bounds.get(key)) for key, metric in zip(keys, metrics, strict=True)]


def build_headline_metrics(evaluation: BaseEvaluation) -> list[MetricValue]:
    """Return the Summary's metrics for `evaluation`: the rates, then AP and related metrics."""
    extra_values: dict[str, Expression | float] = {}
    if isinstance(evaluation, ClassificationEvaluation):
        extra_values |= evaluation.matrix_rates
        if evaluation.truth.boxes is None and isinstance(evaluation, LabelEvaluation):
            # A k that covers every class would always score 100%.
            trivial_keys = {f"top_{k}_accuracy" for k in range(evaluation.aligned.label_count, 6)}
            extra_values |= {
                key: value
                for key, value in evaluation.label_metrics.items()
                if key in _DEFINITIONS.keys() - trivial_keys
            }
        if evaluation.curves and (evaluation.has_background or evaluation.aligned.class_scores):
            extra_values["roc_auc"] = evaluation.roc_auc
        if evaluation.curves:
            extra_values["ap"] = evaluation.macro["ap"]
    elif isinstance(evaluation, DetectionEvaluation) and evaluation.curves:
        extra_values |= {"ap": evaluation.macro["ap"], "ap50": compute_nanmean(evaluation.class_ap50)}
    return build_rate_metrics(evaluation) + build_metric_values(extra_values, evaluation.unit)


def build_metric_groups(evaluation: BaseEvaluation) -> dict[str, list[MetricValue]]:
    """Return the macro, per-object and protocol metrics of `evaluation`, by JSON key."""
    groups = {
        "macro": build_metric_values(
            {key: evaluation.macro[key] for key in ("precision", "recall", "f1")}, evaluation.unit, "macro_"
        )
    }
    if evaluation.truth.boxes is None and isinstance(evaluation, LabelEvaluation):
        groups["weighted"] = build_metric_values(evaluation.weighted, evaluation.unit, "weighted_")
    elif isinstance(evaluation, ClassificationEvaluation):
        groups["objects"] = build_metric_values(evaluation.objects, evaluation.unit, "objects_")
    elif isinstance(evaluation, DetectionEvaluation):
        groups |= {
            name: build_metric_values(values, evaluation.unit, f"{name}_")
            for name, values in evaluation.protocol_metrics.items()
        }
        for name, metrics in (("localization", evaluation.localization), ("counting", evaluation.counting)):
            groups[name] = build_metric_values(metrics.overall, evaluation.unit, f"{name}_")
    return groups


def build_curve_metrics(evaluation: BaseEvaluation) -> list[MetricValue]:
    """Return the log-average miss rate and the calibration error of `evaluation`, where defined."""
    values = {
        "log_average_miss_rate": evaluation.miss_rates.log_average,
        "calibration_error": evaluation.calibration.expected_error,
    }
    return build_metric_values({key: value for key, value in values.items() if not math.isnan(value)}, evaluation.unit)
