"""The Thresholds and Curves sheets: recommended thresholds, an editable threshold cell, and the curves."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from gtkit.commands.evaluate.report.metrics import build_curve_metrics, build_metric_values
from gtkit.commands.evaluate.report.tables import build_count_and_rate_columns
from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import _
from gtkit.metrics.curves import MAX_THRESHOLDS, Curves, floor_to_spreadsheet_precision
from gtkit.metrics.expression import Expression
from gtkit.metrics.rates import Counts, compute_rates
from gtkit.reporting.metric_definitions import format_percent, format_ratio
from gtkit.reporting.model import Block, Chart, ColumnLayout, MetricList, MetricValue, Series, Sheet, Table, Text

_INTERACTIVE_RATES = ("accuracy", "precision", "recall", "specificity", "f1")
# Counts only grow as the threshold falls, so the largest among the rows that pass is the one that applies.
# Unlike a lookup, this still holds after the reader sorts the table.
_COUNT_FORMULA = "IF(ISNUMBER({typed}),SUMPRODUCT(MAX(({thresholds.threshold}>={typed})*{thresholds.%s})),NA())"
_ROUNDED_THRESHOLD_FORMULA = (
    "IF({typed}>MAX({thresholds.threshold}),{typed},"
    "SUMPRODUCT(MIN({thresholds.threshold}+({thresholds.threshold}<{typed})*1E+99)))"
)


def build_threshold_sheet(
    evaluation: BaseEvaluation, curves: Curves, tables: Mapping[str, Callable[[], Table]]
) -> Sheet:
    """Build the Thresholds sheet of `evaluation` from its `curves` and the report's `tables`."""
    sweep, options = tables["thresholds"](), evaluation.options
    note = _("A higher threshold gives fewer false alarms and more misses. Change it below to see its effect.")
    if not curves.has_all_scores:
        note += _(
            " With over {count:,} different scores, it is rounded up to the next row on the Curves sheet.",
            MAX_THRESHOLDS,
        )
    if evaluation.threshold is None:
        note += _(" The other sheets use the file's own yes and no, not a threshold.")
    elif evaluation.operating_point.by_class is not None:
        note += _(" It applies to all classes here, whereas the other sheets give classes their own.")
    charts = [
        Chart(
            _("Effect of the threshold"),
            [Series(sweep, "threshold", key) for key in ("precision", "recall", "f1")],
            key="threshold_sweep",
        ),
        Chart(_("Precision against recall"), [Series(sweep, "recall", "precision")], _("Precision")),
    ]
    if not evaluation.table.is_one_to_one:
        charts.append(
            Chart(_("ROC curve"), [Series(sweep, "false_positive_rate", "recall")], _("Recall"), key="roc_curve")
        )
    threshold_column = sweep.get_column("threshold")
    metrics_by_threshold = replace(
        sweep,
        columns=[
            threshold_column,
            *build_count_and_rate_columns(curves.count_at_thresholds(threshold_column.values), *_INTERACTIVE_RATES),
        ],
    )
    layout_columns: list[list[Block]] = [
        [
            MetricList(
                _("Try a threshold"),
                _build_interactive_metrics(evaluation, curves),
                brief=True,
                sweep=metrics_by_threshold,
            )
        ]
    ]
    layout_columns += [[chart] for chart in charts]
    caveat = _(
        "A miss costs {miss:g} and a false alarm {alarm:g}. n/a means that no threshold meets the aim. These "
        "thresholds fit this data, so expect somewhat worse figures on new data.",
        options.miss_cost,
        options.alarm_cost,
    )
    blocks: list[Block] = [Text(note, "note"), ColumnLayout(layout_columns), tables["advice"](), Text(caveat, "note")]
    if np.count_nonzero(evaluation.table.positives) > 1:
        blocks.append(replace(tables["class_advice"](), is_printed=False))
    return Sheet(_("Thresholds"), _("Choosing a score threshold"), blocks, is_single_page=True)


def build_curve_sheet(evaluation: BaseEvaluation, tables: Mapping[str, Callable[[], Table]]) -> Sheet:
    """Build the Curves sheet of `evaluation`: a row of charts above their source `tables`."""
    source_tables = [
        tables[key]() for key in ("window_miss_rates", "miss_rates") if key in tables and len(tables[key]())
    ]
    charts, has_miss_rates = [build_miss_rate_chart(table) for table in source_tables], bool(source_tables)
    if len(bins := tables["calibration"]()):
        series = [
            Series(bins, "mean_score", "share_right"),
            Series(bins, "mean_score", "mean_score", _("If calibrated")),
        ]
        charts.append(Chart(bins.title, series, _("Share right"), "points", key="calibration"))
        source_tables.append(bins)
    blocks: list[Block] = [
        Text(
            metric.label
            + ": "
            + (format_percent(metric.value) if metric.kind == "percent" else format_ratio(metric.value))
            + ". "
            + metric.meaning
        )
        for metric in build_curve_metrics(evaluation)
    ]
    if source_tables:
        blocks += [ColumnLayout([[chart] for chart in charts]), ColumnLayout([[table] for table in source_tables])]
    titles = {
        (True, True): _("Miss rate, calibration and every threshold"),
        (True, False): _("Miss rate and every threshold"),
        (False, True): _("Calibration and every threshold"),
        (False, False): _("Every threshold"),
    }
    blocks.append(replace(tables["thresholds"](), is_printed=not blocks))
    return Sheet(
        _("Curves"),
        titles[has_miss_rates, bool(len(bins))],
        blocks,
        is_printed=bool(source_tables),
        is_single_page=True,
    )


def build_miss_rate_chart(table: Table) -> Chart:
    """Plot the last column of the miss rate `table` against its first, on a logarithmic x axis."""
    false_positive_rate, *_, miss_rate = table.columns
    return Chart(
        table.title,
        [Series(table, false_positive_rate.key, miss_rate.key)],
        miss_rate.title,
        "points",
        log_x=True,
        key=table.key,
    )


def _build_interactive_metrics(evaluation: BaseEvaluation, curves: Curves) -> list[MetricValue]:
    """Return an editable threshold cell, and the metrics whose formulas depend on it."""
    threshold = floor_to_spreadsheet_precision(evaluation.effective_threshold)
    metrics = [MetricValue("typed", _("Score threshold"), "threshold", threshold, editable=True)]
    if not curves.has_all_scores:
        metrics.append(MetricValue("step", _("Rounded up to"), "threshold", threshold, _ROUNDED_THRESHOLD_FORMULA))
    values = {key: counts[0] for key, counts in curves.count_at_thresholds(np.array([threshold])).items()}
    formulas = {key: _COUNT_FORMULA % key for key in values}
    formulas["fn"] = "SUMPRODUCT(MAX({thresholds.tp}+{thresholds.fn}))-{tp}"
    if "wrong_class" in values:
        formulas["tn"] = "SUMPRODUCT(MAX({thresholds.tn}+{thresholds.fp}-{thresholds.wrong_class}))-{fp}+{wrong_class}"
    elif "tn" in values:
        formulas["tn"] = "SUMPRODUCT(MAX({thresholds.tn}+{thresholds.fp}))-{fp}"
    expressions = {key: Expression(np.asarray(value), formulas[key]) for key, value in values.items()}
    rates = compute_rates(Counts.from_table(values))
    expressions |= {key: rates[key] for key in _INTERACTIVE_RATES if key in rates}
    return metrics + build_metric_values(expressions, evaluation.unit)
