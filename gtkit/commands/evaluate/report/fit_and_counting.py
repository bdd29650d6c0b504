"""The sheet with the overlap of the true positives and the counting error."""

import math
from dataclasses import replace

from gtkit.commands.evaluate.report.tables import find_used_classes
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.i18n.message import _, join_messages, lowercase_first
from gtkit.reporting.model import Block, MetricList, MetricValue, Sheet, Table, Text

_MAX_PRINTED_CLASSES = 12  # the rows that fit on the first page


def build_fit_sheet(evaluation: DetectionEvaluation, groups: dict[str, list[MetricValue]], classes: Table) -> Sheet:
    """Build the sheet of `evaluation` from its metric `groups` and its table of `classes`."""
    fit_note = _(
        "Only hits are measured, so a model that finds little can still fit well, and the mean IoU is never below the "
        "overlap threshold."
    )
    counting_note = _(
        "In each image, the model's count is compared with the number of labelled objects. A miss and a false alarm "
        "cancel out. Crowds, ignored objects and the predictions on them are left out."
    )
    blocks: list[Block] = []
    keys = ["name", "total"]
    if not math.isnan(evaluation.localization.overall["mean_iou"]):
        blocks += _build_metric_blocks(_("How closely the hits fit"), groups["localization"], fit_note)
        keys += ["tp", *evaluation.localization.by_class]
    blocks += _build_metric_blocks(_("Counting error per image"), groups["counting"], counting_note)
    keys += evaluation.counting.by_class
    if len(used_indices := find_used_classes(evaluation)) > 1:
        columns = [replace(classes.get_column(key), has_bars=key == "mean_iou") for key in keys]
        is_printed = len(used_indices) <= _MAX_PRINTED_CLASSES
        blocks.append(Table("class_fit", columns, _("Results by class"), is_printed=is_printed).take(used_indices))
    return Sheet(_("Fit and counting"), _("How well the model fits and counts objects"), blocks)


def _build_metric_blocks(title: str, metrics: list[MetricValue], note: str) -> list[Block]:
    """The meanings follow the list, as a column of them would widen a column of the class table below."""
    meanings = join_messages(" ", (metric.label + ": " + lowercase_first(metric.meaning) for metric in metrics))
    return [MetricList(title, metrics, brief=True), Text(meanings + " " + note, "note")]
