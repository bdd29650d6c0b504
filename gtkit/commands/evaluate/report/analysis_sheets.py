"""The error analysis sheets. A sheet without content has no blocks, and the report omits it."""

from dataclasses import replace

import numpy as np

from gtkit.commands.evaluate.report.metrics import build_count_metrics, build_curve_metrics, build_headline_metrics
from gtkit.commands.evaluate.report.tables import RATE_LABELS
from gtkit.commands.evaluate.report.thresholds import build_miss_rate_chart
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.nms_detection import NmsEvaluation
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.metrics.error_attribution import Reason
from gtkit.metrics.tide import TideErrors
from gtkit.reporting.builders import build_table_sheet
from gtkit.reporting.metric_definitions import format_ratio, truncate_text
from gtkit.reporting.model import (
    Block,
    Chart,
    Column,
    ColumnLayout,
    MetricList,
    Series,
    Sheet,
    Table,
    Text,
    keep_message,
)
from gtkit.utils.arrays import IntArray

_MAX_BARS = 12
_MAX_SLICES_PER_FIELD = 100
_MAX_LABEL_ERRORS = 500


def build_error_sheet(
    evaluation: BaseEvaluation, reasons: Table, cost_table: Table, errors: TideErrors | None
) -> Sheet:
    """Build the Errors sheet of `evaluation` from the `reasons` table, and the TIDE `errors` and their `cost_table`."""
    blocks: list[Block] = []
    if len(reasons):
        chart = Chart(_("Mistakes by reason"), [Series(reasons, "reason", key) for key in ("fp", "fn")], kind="bars")
        blocks += [Text(_describe_reason_table(evaluation), "note"), ColumnLayout([[reasons], [chart]])]
    return Sheet(
        _("Errors"),
        _("Types of error"),
        blocks + _build_error_cost_blocks(evaluation, cost_table, errors),
        is_single_page=True,
    )


def _describe_reason_table(evaluation: BaseEvaluation) -> str:
    """Return the note on the reasons table, which explains a wrong-class count above that of the matrix."""
    note, mistakes = _("The rows of the Mistakes sheet, counted by reason."), evaluation.mistakes
    paired_count = evaluation.confusion.totals["wrong_class"] or 0
    row_counts = np.bincount(mistakes.is_fp[mistakes.reason == Reason.WRONG_CLASS], minlength=2)
    if evaluation.table.is_one_to_one and row_counts.max() > paired_count:
        note += _(
            ' For "Wrong class", the Summary and the matrix count {count:,}, as they pair each object with one '
            "prediction at most.",
            paired_count,
        )
    return note


def _build_error_cost_blocks(evaluation: BaseEvaluation, table: Table, errors: TideErrors | None) -> list[Block]:
    if not errors or not errors.count.any() or np.isnan(errors.ap):
        return []
    ap = "AP" if evaluation.table.is_one_to_one else _("the detector's AP")
    note = _(
        "With every prediction counted, whatever its score, {ap} at this overlap is {value}. Each cost is "
        "what it would gain if that type of error alone were mended.",
        ap,
        format_ratio(errors.ap),
    )
    # The reasons table above uses "Missed" for another count, at the threshold.
    type_column, *other_columns = table.columns
    labels = [
        _("Not found at any score") if index == Reason.MISSED else name
        for index, name in enumerate(type_column.names or ())
    ]
    table = replace(table, columns=[replace(type_column, names=labels), *other_columns])
    chart = Chart(_("AP lost to each type"), [Series(table, "type", "ap_cost")], kind="bars")
    table = (
        table
        if evaluation.table.is_one_to_one
        else replace(table, title=_("What each type of error costs the detector"))
    )
    return [ColumnLayout([[table, Text(note, "note")], [chart]])]


def build_slice_sheet(table: Table) -> Sheet:
    """Build the Slices sheet from the slice `table`, with charts for the first three fields."""
    blocks: list[Block] = []
    if table.priority is not None and len(table):
        note = _(
            "The weakest slice of each kind comes first. Where two slices' intervals overlap, their gap may be chance."
        )
        visible_table = table.take(np.flatnonzero(table.priority < _MAX_SLICES_PER_FIELD))
        if len(visible_table) < len(table):
            note += _(
                " Only the {count} weakest of each kind are here: the CSV and JSON outputs hold all.",
                _MAX_SLICES_PER_FIELD,
            )
        if np.isnan(visible_table.get_column("images").values).all():
            visible_table = replace(
                visible_table, columns=[column for column in visible_table.columns if column.key != "images"]
            )
        field_column = visible_table.get_column("by")
        charts = [
            _build_slice_chart(visible_table, np.flatnonzero(field_column.values == field_index))
            for field_index in np.unique(field_column.values)[:3]
        ]
        blocks = [Text(note, "note"), ColumnLayout([[chart] for chart in charts]), visible_table]
    return Sheet(_("Slices"), _("Where the model is weak"), blocks)


def _build_slice_chart(table: Table, rows: IntArray) -> Chart:
    field_name, bar_rows = (
        table.get_column("by").to_list(keep_message)[rows[0]],
        range(rows[0], rows[:_MAX_BARS][-1] + 1),
    )
    keys = [key for key in ("recall", "precision") if np.isfinite(table.get_column(key).values[bar_rows]).any()]
    title = _(
        "{rates} by {field}",
        join_messages(_(" and "), map(RATE_LABELS.__getitem__, keys)).capitalize(),
        truncate_text(field_name),
    )
    title += _(" ({count} weakest)", _MAX_BARS) * (len(rows) > _MAX_BARS)
    return Chart(title, [Series(table, "value", key, rows=bar_rows) for key in keys], kind="bars")


def build_label_review_sheet(evaluation: BaseEvaluation, table: Table, max_rows: int) -> Sheet:
    """Build the Label review sheet of `evaluation` from up to `max_rows` rows of the label error `table`."""
    if not len(table):
        return Sheet(_("Label review"), "", [])
    visible_table = table.truncate_rows(min(max_rows, _MAX_LABEL_ERRORS))
    note = _(
        "The model is confident here, but no labelled object of that class matches. The most confident come first."
    )
    if len(visible_table) < len(table):
        note += _(
            " These are the first {count:,} of {total:,}: the CSV output holds all.", len(visible_table), len(table)
        )
    if evaluation.options.classes:
        note += _(" Only the chosen classes were read, so a box here may be on a labelled object of another.")
    choices = [_("Label is wrong"), _("Model is wrong"), _("Unsure")]
    verdict = Column("verdict", _("Your verdict"), "text", np.full(len(visible_table), -1), [], choices=choices)
    visible_table = replace(visible_table, columns=[*visible_table.columns, verdict])
    return replace(build_table_sheet(_("Label review"), _("Labels to check"), note, visible_table), is_printed=False)


def build_detector_sheet(detector: NmsEvaluation, miss_rates: Table) -> Sheet:
    """Build the Detector sheet from the post-NMS evaluation `detector` and its `miss_rates` table."""
    note = _(
        "Of two windows of one class that overlap by more than {overlap:g}%, only the better stays (non-maximum "
        "suppression). That leaves {windows}, which are matched one to one with the objects: a second box on an "
        "object is now a false alarm.",
        detector.nms * 100,
        format_count(len(detector.predictions), "window"),
    )
    # AP's formula would average the classifier's Classes sheet.
    metrics = [
        replace(metric, formula=None) if metric.key == "ap" else metric for metric in build_headline_metrics(detector)
    ]
    metric_layout = ColumnLayout(
        [
            [MetricList(_("Counts"), build_count_metrics(detector), brief=True)],
            [MetricList(_("Metrics"), metrics + build_curve_metrics(detector))],
        ]
    )
    curve_blocks = [ColumnLayout([[miss_rates], [build_miss_rate_chart(miss_rates)]])] if len(miss_rates) else []
    return Sheet(
        _("Detector"),
        _("The classifier as a detector"),
        [Text(note, "note"), metric_layout, *curve_blocks],
        is_single_page=True,
    )
