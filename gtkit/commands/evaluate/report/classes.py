"""The per-class views: the Classes and Presence sheets, and the Summary's weakest classes."""

from dataclasses import replace

import numpy as np

from gtkit.commands.evaluate.report.tables import find_used_classes
from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.reporting.builders import build_table_sheet
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Column, Sheet, Table
from gtkit.utils.arrays import IntArray, argsort_by_keys

_FIT_SHEET_KEYS = ("mean_iou", "mean_dice", "mae", "rmse", "bias")
_MAX_LISTED_THRESHOLDS = 5
_MAX_WEAKEST_CLASSES = 7
_MIN_RANKED_POSITIVES = 10  # the F1 of a smaller class is mostly chance


def rank_classes(evaluation: BaseEvaluation) -> IntArray:
    """Return the used classes of `evaluation` by ascending F1, then descending size. Those without positives follow."""
    indices = find_used_classes(evaluation)
    positives, f1 = evaluation.table.positives[indices], evaluation.class_rates["f1"].value[indices]
    return indices[argsort_by_keys(positives == 0, np.nan_to_num(f1, nan=1), -positives)]


def build_class_sheet(evaluation: BaseEvaluation, table: Table) -> Sheet:
    """Build the Classes sheet from the class `table` of `evaluation`: worst first, then the unused classes."""
    ranking = rank_classes(evaluation)
    ranking = ranking if len(ranking) else np.arange(len(table))
    note = _("The lowest F1 comes first. The last four columns show how far the figures could move on other data.")
    columns = [
        replace(column, has_bars=column.key == "f1") for column in table.columns if column.key not in _FIT_SHEET_KEYS
    ]
    sheet = build_table_sheet(_("Classes"), _("Results by class"), note, replace(table, columns=columns).take(ranking))
    if not len(unused_indices := np.setdiff1d(np.arange(len(table)), ranking)):
        return sheet
    title = _("Unused: {classes} with no objects and no predictions", format_count(len(unused_indices), "class"))
    unused = Table("unused_classes", [table.get_column("name")], title, is_printed=False).take(unused_indices)
    return replace(sheet, blocks=[*sheet.blocks, unused])


def describe_class_ious(evaluation: BaseEvaluation) -> str:
    """Describe the IoU thresholds of the classes of `evaluation` that differ from --iou. Empty if none does."""
    thresholds, names = np.atleast_1d(evaluation.iou_threshold), evaluation.truth.classes.display_names
    indices = np.flatnonzero(thresholds != evaluation.options.iou).tolist()
    parts = [
        _('{iou:g}% for "{name}"', thresholds[index] * 100, truncate_text(names[index]))
        for index in indices[:_MAX_LISTED_THRESHOLDS]
    ]
    if len(indices) > _MAX_LISTED_THRESHOLDS:
        parts.append(_("and {count:,} more", len(indices) - _MAX_LISTED_THRESHOLDS))
    return _("Some classes have their own minimum: {list}.", join_messages(", ", parts)) if parts else ""


def build_presence_sheet(evaluation: BaseEvaluation, table: Table) -> Sheet:
    """Build the Presence sheet from the presence `table` of `evaluation`, without the unused classes."""
    note = _("Counts of images: does the image hold the class, and did the model report it anywhere in it?")
    if 0 < len(used_indices := find_used_classes(evaluation)) < len(table):
        note += _(
            " Left out: {classes} with no objects and no predictions.",
            format_count(len(table) - len(used_indices), "class"),
        )
        table = table.take(used_indices)
    return replace(build_table_sheet(_("Presence"), _("Is the class in the image?"), note, table), is_printed=False)


def build_weakest_class_table(evaluation: BaseEvaluation) -> Table:
    """Build the table of the classes of `evaluation` with the lowest F1. Among many, the rare ones are omitted."""
    positives, ranking, title = evaluation.table.positives, rank_classes(evaluation), _("Weakest classes")
    ranking = ranking[positives[ranking] > 0]
    frequent_indices = ranking[positives[ranking] >= _MIN_RANKED_POSITIVES]
    if _MAX_WEAKEST_CLASSES <= len(frequent_indices) < len(ranking):
        ranking, title = frequent_indices, _("Weakest classes with {count} or more to find", _MIN_RANKED_POSITIVES)
    rates = evaluation.class_rates
    columns = [
        Column.from_text("name", _("Class"), evaluation.truth.classes.display_names),
        Column("total", _("To find"), "count", positives),
        Column("precision", _("Precision"), "percent", rates["precision"].value),
        Column("recall", _("Recall"), "percent", rates["recall"].value),
        Column("f1", "F1", "percent", rates["f1"].value, has_bars=True),
    ]
    return Table("weakest_classes", columns, title).take(ranking[:_MAX_WEAKEST_CLASSES])
