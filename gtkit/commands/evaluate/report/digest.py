"""What the terminal, Markdown and the figure add to the Summary of an evaluation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from gtkit.commands.evaluate.report.classes import rank_classes
from gtkit.commands.evaluate.report.confusion import build_confusion_sheets
from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import _
from gtkit.reporting.model import Block, Chart, Matrix, MetricList, MetricValue, Series, Table, Text
from gtkit.reporting.protocol_definitions import PROTOCOL_TITLES

_CLASS_COLUMN_KEYS = ("name", "total", "threshold", "precision", "recall", "f1")
_OTHER_CLASSES = _("(all other classes)")


def build_detail_blocks(
    evaluation: BaseEvaluation, classes: Table, metric_groups: Mapping[str, Sequence[MetricValue]]
) -> list[Block]:
    """Return the table `classes` of `evaluation` by ascending F1, and the protocol's metrics in `metric_groups`."""
    blocks: list[Block] = []
    if len(ranking := rank_classes(evaluation)) > 1:
        keys = (*_CLASS_COLUMN_KEYS, "ap", "ap50") if evaluation.curves else _CLASS_COLUMN_KEYS
        columns = [column for column in classes.columns if column.key in keys]
        blocks.append(Table("weakest_classes", columns, _("Classes, the lowest F1 first")).take(ranking))
    for key, metrics in metric_groups.items():
        if evaluation.curves and key in PROTOCOL_TITLES:
            items = [replace(metric, label=_("AP (mAP)")) if metric.label == "AP" else metric for metric in metrics]
            blocks.append(MetricList(PROTOCOL_TITLES[key], items))
    return blocks


def build_panel_blocks(evaluation: BaseEvaluation, tables: Mapping[str, Callable[[], Table]]) -> list[Block]:
    """Return the Confusion sheet's matrix of `evaluation` in place of the Summary's, and its rates by threshold."""
    sheet = build_confusion_sheets(evaluation, tables["confused"]())[0]
    matrix = next(block for block in sheet.iter_blocks() if isinstance(block, Matrix))
    title, blocks = _("Confusion matrix"), list[Block]()
    if _OTHER_CLASSES in matrix.rows:
        title = _("The {count} classes with the most mistakes", matrix.rows.index(_OTHER_CLASSES))
        blocks.append(Text(_("The blue cell of the other classes includes any taken for one another."), "note"))
    blocks.append(replace(matrix, key="summary", title=title))
    if len(thresholds := tables["thresholds"]()):
        series = [Series(thresholds, "threshold", key) for key in ("precision", "recall", "f1")]
        blocks.append(Chart(_("Effect of the threshold"), series, key="threshold_sweep"))
    return blocks
