"""The untruncated error analysis tables. A table that does not apply has no rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gtkit.commands.evaluate.report.requirements import build_requirement_table
from gtkit.commands.evaluate.report.tables import (
    build_count_and_rate_columns,
    build_interval_columns,
    build_mistake_table,
    format_positives_label,
)
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.error_analysis import ErrorAnalysis
from gtkit.i18n.message import _, make_message_table, make_noun
from gtkit.matching.match_table import SIZE_BUCKETS
from gtkit.metrics.calibration import BIN_COUNT
from gtkit.metrics.error_attribution import Reason
from gtkit.metrics.expression import Expression
from gtkit.metrics.miss_rates import MissRates
from gtkit.metrics.rates import Counts, compute_rates
from gtkit.metrics.tide import TIDE_TYPES, TideErrors
from gtkit.reporting.metric_definitions import describe_reasons, describe_rule
from gtkit.reporting.model import Column, Table
from gtkit.utils.arrays import Array, argsort_by_keys, mark_group_starts, rank_within_group

_SIZE_LABELS = make_message_table("small", "medium", "large")


def make_analysis_table_builders(analysis: ErrorAnalysis) -> dict[str, Callable[[], Table]]:
    """Return a function that builds each table of `analysis`, by table key."""
    evaluation = analysis.evaluation
    builders = {
        "advice": lambda: build_advice_table(analysis, per_class=False),
        "class_advice": lambda: build_advice_table(analysis, per_class=True),
        "reasons": lambda: build_reason_table(evaluation),
        "errors": lambda: build_error_table(evaluation, analysis.errors),
        "slices": lambda: build_slice_table(analysis),
        "miss_rates": lambda: build_miss_rate_table("miss_rates", evaluation.miss_rates, "image"),
        "calibration": lambda: build_calibration_table(evaluation),
        "label_errors": lambda: build_label_error_table(analysis),
        "gates": lambda: build_requirement_table(evaluation.requirement_results),
    }
    if isinstance(evaluation, ClassificationEvaluation):
        builders["window_miss_rates"] = lambda: build_miss_rate_table(
            "window_miss_rates", evaluation.window_miss_rates, "window"
        )
    return builders


def _concatenate_arrays(parts: list[Array]) -> Array:
    return np.concatenate([np.empty(0), *parts])


def build_advice_table(analysis: ErrorAnalysis, *, per_class: bool) -> Table:
    """Build the table of optimal thresholds of `analysis`, for each class if `per_class`.

    The values are NaN for a rule that no threshold satisfies.
    """
    evaluation, advice = analysis.evaluation, analysis.select_thresholds(per_class=per_class)
    groups = np.flatnonzero(evaluation.matches.positives) if per_class else np.zeros(1, np.intp)
    rule_indices, group_indices = np.tile(np.arange(len(advice)), len(groups)), np.repeat(groups, len(advice))

    def collect_values(key: str) -> Array:
        parts = [
            np.where(choice.is_met & ~np.isnan(choice.threshold), getattr(choice, key), np.nan)
            for choice in advice.values()
        ]
        return np.array(parts)[rule_indices, group_indices] if parts else np.empty(0)

    counts, options = {key: collect_values(key) for key in ("tp", "fp", "fn")}, evaluation.options
    cost = options.miss_cost * Expression.from_variable(
        "fn", counts["fn"]
    ) + options.alarm_cost * Expression.from_variable("fp", counts["fp"])
    has_integer_costs = options.miss_cost % 1 == options.alarm_cost % 1 == 0
    columns = [
        Column(
            "name",
            _("Class"),
            "text",
            group_indices,
            evaluation.truth.classes.display_names if per_class or not evaluation.is_multiclass else [_("All classes")],
        ),
        Column("aim", _("Aim"), "text", rule_indices, [describe_rule(rule) for rule in advice]),
        Column("threshold", _("Score threshold"), "threshold", collect_values("threshold")),
        *build_count_and_rate_columns(counts, "precision", "recall", "f1"),
        Column("cost", _("Cost"), "count" if has_integer_costs else "ratio", cost.value, formula=cost.formula),
        Column("rule", _("For --score"), "text", rule_indices, [str(rule) for rule in advice]),
    ]
    if per_class:
        return Table("class_advice", columns, _("The best threshold for each class"))
    return Table("advice", columns, _("The best threshold for each aim"))


def _list_reason_texts(evaluation: BaseEvaluation) -> tuple[list[str], list[str]]:
    texts = describe_reasons(evaluation.options.geometry, evaluation.unit)
    return [texts[reason][0] for reason in Reason], [texts[reason][1] for reason in Reason]


def build_reason_table(evaluation: BaseEvaluation) -> Table:
    """Build the table of the error counts of `evaluation` by reason."""
    mistakes, (labels, descriptions) = evaluation.mistakes, _list_reason_texts(evaluation)
    fp, fn = (np.bincount(mistakes.reason[rows], minlength=len(Reason)) for rows in (mistakes.is_fp, ~mistakes.is_fp))
    columns = [
        Column.from_text("reason", _("Reason"), labels),
        Column("fp", _("False alarms"), "count", fp),
        Column("fn", _("Misses"), "count", fn),
        Column.from_text("meaning", _("What it means"), descriptions, "prose"),
    ]
    return Table("reasons", columns, _("Why the mistakes happened")).take(
        argsort_by_keys(-fp - fn)[: np.count_nonzero(fp + fn)]
    )


def build_error_table(evaluation: BaseEvaluation, errors: TideErrors | None) -> Table:
    """Build the table of the TIDE `errors` of `evaluation`, by descending AP cost."""
    labels, descriptions = _list_reason_texts(evaluation)
    descriptions[Reason.MISSED] = _("The object is not found, and no poor fit or wrong class accounts for that.")
    count, cost = (errors.count, errors.cost) if errors else (np.empty(0), np.empty(0))
    types = np.array(TIDE_TYPES)[: len(count)]
    columns = [
        Column("type", _("Error type"), "text", types, labels),
        Column("count", _("Count, at any score"), "count", count),
        Column("ap_cost", _("AP that it costs"), "ratio", cost),
        Column("meaning", _("What it means"), "prose", types, descriptions),
        Column("tide", _("Name in TIDE"), "text", types, ["Cls", "Loc", "Both", "Dupe", "Bkg", "Miss"]),
    ]
    return Table("errors", columns, _("What each type of error costs")).take(argsort_by_keys(-np.nan_to_num(cost)))


def build_miss_rate_table(key: str, curve: MissRates, unit: str) -> Table:
    """Build the table `key` from `curve`, with false positives per `unit` ("image" or "window")."""
    columns = [
        Column(
            f"fp_per_{unit}",
            _("False alarms per {unit}", make_noun(unit)),
            "ratio" if unit == "image" else "score",
            curve.false_positive_rate,
        ),
        Column("threshold", _("Score threshold"), "threshold", curve.threshold),
        Column("miss_rate", _("Objects missed") if unit == "image" else _("Miss rate"), "percent", curve.miss_rate),
    ]
    return Table(key, columns, _("Miss rate per {unit}", make_noun(unit)))


def build_calibration_table(evaluation: BaseEvaluation) -> Table:
    """Build the reliability table of `evaluation`, with a row per score bin."""
    bins = evaluation.calibration
    proportion = Expression.from_variable("right", bins.correct_count) / Expression.from_variable("count", bins.count)
    columns = [
        Column(
            "scores",
            _("Scores"),
            "text",
            bins.bin,
            [_("{low:.1f} to {high:.1f}", index / BIN_COUNT, (index + 1) / BIN_COUNT) for index in range(BIN_COUNT)],
        ),
        Column("count", _("Predictions"), "count", bins.count),
        Column("right", _("Right"), "count", bins.correct_count),
        Column("mean_score", _("Mean score"), "ratio", bins.mean_score),
        Column("share_right", _("Share right"), "percent", proportion.value, formula=proportion.formula),
    ]
    return Table("calibration", columns, _("Reliability of the scores"))


def build_slice_table(analysis: ErrorAnalysis) -> Table:
    """Build the slice table of `analysis`.

    Each slicing is sorted by ascending F1, or by recall or precision where F1 is undefined.
    """
    slicings, evaluation = [result.slicing for result in analysis.slices], analysis.evaluation
    keys = ("tp", "fp", "fn") if evaluation.table.is_one_to_one else ("tp", "fp", "fn", "tn")
    counts = {key: _concatenate_arrays([result.counts[key] for result in analysis.slices]) for key in keys}
    slicing_indices = np.repeat(np.arange(len(slicings)), [len(slicing.values) for slicing in slicings])
    images = _concatenate_arrays(
        [np.full(len(slicing.values), np.nan) if slicing.images is None else slicing.images for slicing in slicings]
    )
    rate_counts = Counts.from_table({key: counts[key] for key in keys[:3]})
    columns = [
        Column("by", _("Sliced by"), "text", slicing_indices, [slicing.by for slicing in slicings]),
        Column.from_text(
            "value",
            _("Slice"),
            [
                _SIZE_LABELS[value] if slicing.values is SIZE_BUCKETS else value
                for slicing in slicings
                for value in slicing.values
            ],
        ),
        Column("images", _("Images"), "count", images, optional=True),
        Column("total", format_positives_label(evaluation), "count", counts["tp"] + counts["fn"]),
        *build_count_and_rate_columns(counts, "precision", "recall", "f1"),
        *build_interval_columns([result.intervals for result in analysis.slices]),
    ]
    rates = [compute_rates(rate_counts)[key].value for key in ("f1", "recall", "precision")]
    order = argsort_by_keys(slicing_indices, np.select([~np.isnan(rate) for rate in rates], rates, 2))
    order = order[np.nansum([*counts.values(), images], axis=0)[order] > 0]
    return replace(
        Table("slices", columns).take(order), priority=rank_within_group(mark_group_starts(slicing_indices[order]))
    )


def build_label_error_table(analysis: ErrorAnalysis) -> Table:
    """Build the table of the likely label errors of `analysis`."""
    rows = analysis.label_error_indices
    table = build_mistake_table(analysis.evaluation, analysis.evaluation.mistakes.take(rows))
    is_wrong_class = (analysis.evaluation.mistakes.reason[rows] == Reason.WRONG_CLASS).astype(np.intp)
    column_overrides = {"class": ("predicted", _("The model says")), "other_class": ("labelled", _("The label says"))}
    columns = [
        replace(column, key=column_overrides[column.key][0], title=column_overrides[column.key][1])
        if column.key in column_overrides
        else column
        for column in table.columns
        if column.key not in ("mistake", "reason", "iou")
    ]
    columns.insert(
        1, Column("suspicion", _("Suspicion"), "text", is_wrong_class, [_("Missing label"), _("Wrong label")])
    )
    return Table("label_errors", columns, source_rows=rows)
