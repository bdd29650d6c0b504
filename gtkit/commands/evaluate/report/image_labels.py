"""The report of `windows` for a truth without boxes: the common report, with its own tables of classes and images."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from gtkit.commands.evaluate.report import tables
from gtkit.commands.evaluate.report.builder import EvaluationReport
from gtkit.evaluation.image_labels import LabelEvaluation
from gtkit.i18n.message import _, make_noun
from gtkit.metrics.expression import Expression
from gtkit.reporting.model import Block, Chart, Column, ColumnLayout, Series, Sheet, Table, Text
from gtkit.utils.arrays import argsort_by_keys, scatter_with_fill

_MAX_PLOTTED_CLASSES = 6


class LabelReport(EvaluationReport):
    """The sheets, tables and JSON of a `LabelEvaluation`."""

    evaluation: LabelEvaluation

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        builders = {
            "classes": build_class_table,
            "images": build_image_table,
            "top_k": build_top_k_table,
            "class_curves": build_class_curve_table,
        }
        return super().tables | {key: cache(partial(builder, self.evaluation)) for key, builder in builders.items()}

    def build_sheets(self, max_rows: int) -> list[Sheet]:
        sheets = super().build_sheets(max_rows)
        if not self.evaluation.has_background:  # every error has the same reason, a wrong class
            sheets = [sheet for sheet in sheets if sheet.name != "Errors"]
        if self.evaluation.class_curves:
            sheets = [
                sheet for sheet in sheets if sheet.name != "Class curves"
            ]  # from the top score of each image only
            index = next(index for index, sheet in enumerate(sheets) if sheet.name == "Classes")
            sheets.insert(index + 1, self._build_curve_sheet())
        return sheets

    def _build_curve_sheet(self) -> Sheet:
        view, curves, top_k = self.evaluation.class_view, self.tables["class_curves"](), self.tables["top_k"]()
        plotted_indices = np.sort(np.argsort(view.class_roc_auc)[:_MAX_PLOTTED_CLASSES])
        curves = curves.take(np.flatnonzero(np.isin(curves.get_column("name").values, plotted_indices)))
        names, class_column = view.truth.classes.display_names, curves.get_column("name").values
        rows_by_class = {
            index: range(*class_column.searchsorted([index, index + 1]).tolist()) for index in plotted_indices.tolist()
        }
        charts = [
            Chart(
                title,
                [Series(curves, x, y, names[index], rows) for index, rows in rows_by_class.items() if rows],
                y_title,
                key=key,
            )
            for key, title, x, y, y_title in (
                ("roc_curve", _("ROC curve"), "false_positive_rate", "recall", _("Recall")),
                ("class_pr_curves", _("Precision against recall"), "recall", "precision", _("Precision")),
            )
        ]
        note = _("Each class is scored against all the others, at every threshold on its own score.")
        if len(names) > _MAX_PLOTTED_CLASSES:
            note += _(
                " These are the {count} classes with the smallest ROC area: the CSV and JSON outputs hold all.",
                _MAX_PLOTTED_CLASSES,
            )
        stacks: list[list[Block]] = [[chart] for chart in charts if chart.series]
        blocks: list[Block] = [Text(note, "note"), ColumnLayout(stacks), *[top_k] * bool(len(top_k))]
        blocks.append(replace(curves, is_printed=False))
        return Sheet(_("Class curves"), _("Curves by class"), blocks)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {key: self.tables[key]().to_records() for key in ("top_k", "class_curves")}


def build_class_table(evaluation: LabelEvaluation) -> Table:
    """Build the per-class table of `evaluation`, including its negative class and each class's ROC AUC."""
    view = evaluation.class_view
    table = tables.build_class_table(view)
    if not view.class_curves:
        return table
    columns = list(table.columns)
    index = [column.key for column in columns].index("ap")
    columns.insert(index, Column("roc_auc", "ROC AUC", "ratio", view.class_roc_auc))
    return replace(table, columns=columns)


def build_image_table(evaluation: LabelEvaluation) -> Table:
    """Build the table of the true and the predicted class of each image of `evaluation`, errors first."""
    if evaluation.aligned.is_multi_label:
        table = tables.build_image_table(evaluation)
        return replace(
            table,
            columns=[
                replace(column, title=_("Labels")) if column.key == "objects" else column for column in table.columns
            ],
        )
    names, predictions = tables.list_matrix_labels(evaluation), evaluation.predictions
    is_error = (evaluation.true_labels != evaluation.predicted_labels).astype(np.intp)
    columns = [
        Column.from_text("image", make_noun(evaluation.case_noun).capitalize(), evaluation.truth.images.display_names),
        Column("mistakes", _("Mistakes"), "count", is_error),
        Column("truth", _("Truth"), "text", evaluation.true_labels, names),
        Column("predicted", _("The model says"), "text", evaluation.predicted_labels, names),
    ]
    if predictions.score is not None:
        scores = scatter_with_fill(predictions.score, predictions.image, len(is_error), np.nan)
        columns.append(Column("score", _("Score"), "score", np.where(scores > -np.inf, scores, np.nan), optional=True))
    return Table("images", columns).take(argsort_by_keys(-is_error))


def build_top_k_table(evaluation: LabelEvaluation) -> Table:
    """Build the table of the top-k accuracy of `evaluation`. It has no rows without a score per class."""
    hits = evaluation.top_k_hits
    totals = np.full(len(hits), len(evaluation.truth.images))
    accuracy = Expression.from_variable("right", hits) / Expression.from_variable("total", totals)
    columns = [
        Column("k", "k", "count", np.arange(1, len(hits) + 1)),
        Column("right", _("Right"), "count", hits),
        Column("total", _("Out of"), "count", totals),
        Column("accuracy", _("Accuracy"), "percent", accuracy.value, formula=accuracy.formula),
    ]
    return Table("top_k", columns, _("True class among the k highest scores"))


def build_class_curve_table(evaluation: LabelEvaluation) -> Table:
    """Build the table of the ROC and precision-recall points of each class of `evaluation`."""
    view = evaluation.class_view
    curves = view.class_curves
    class_indices = np.repeat(np.arange(len(curves)), [len(curve.threshold) for curve in curves])
    counts = {
        key: np.concatenate([np.empty(0, np.intp), *(curve.counts[key] for curve in curves)])
        for key in ("tp", "fp", "fn", "tn")
    }
    columns = [
        Column("name", _("Class"), "text", class_indices, view.truth.classes.display_names),
        Column(
            "threshold", _("Score threshold"), "threshold", np.concatenate([[], *(curve.threshold for curve in curves)])
        ),
        *tables.build_count_and_rate_columns(counts, "precision", "recall", "false_positive_rate"),
    ]
    return Table("class_curves", columns, _("The counts at each threshold"))
