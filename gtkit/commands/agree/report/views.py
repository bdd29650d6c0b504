"""The worst-first views of the `agree` tables, and the matrix of the annotators' answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gtkit.commands.agree.analysis import AgreementAnalysis
from gtkit.i18n.message import _
from gtkit.metrics.agreement.voting import NO_OBJECT_LABEL
from gtkit.reporting.class_matrix import ClassMatrixBuilder, MatrixAxis
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Table
from gtkit.reporting.symmetric_builders import select_columns
from gtkit.utils.arrays import argsort_by_keys, scatter_with_fill

_MAX_SUMMARY_ROWS = 7
_MAX_EXCERPT_ROWS = 4
_MIN_RANKED_COUNT = 10  # the rate of fewer cases is mostly chance


def sort_worst_first(table: Table, rate_key: str) -> Table:
    """Return `table` by ascending `rate_key`, which gets bars, then by descending size. Undefined rates come last."""
    order = argsort_by_keys(
        np.nan_to_num(table.get_column(rate_key).values, nan=2), -table.get_column("objects").values
    )
    columns = [replace(column, is_heat_map=False, has_bars=column.key == rate_key) for column in table.columns]
    return replace(table, columns=columns).take(order)


def build_weakest_class_table(classes: Table) -> Table:
    """Return the rows of `classes` with the lowest F1. Among many, the rare ones are omitted."""
    table, title = sort_worst_first(classes, "class_f1"), _("Weakest classes")
    counts = table.get_column("objects").values
    rows, frequent_rows = np.flatnonzero(counts), np.flatnonzero(counts >= _MIN_RANKED_COUNT)
    if _MAX_SUMMARY_ROWS <= len(frequent_rows) < len(rows):
        rows, title = frequent_rows, _("Weakest classes with {count} or more cases", _MIN_RANKED_COUNT)
    *columns, f1 = select_columns(table, "name", "objects", "disputes", "class_f1")
    return Table("classes_in_brief", [*columns, replace(f1, title="F1")], title).take(rows[:_MAX_SUMMARY_ROWS])


def build_annotator_excerpt(annotators: Table) -> Table:
    """Return the rows of `annotators` with the lowest agreement."""
    table = sort_worst_first(annotators, "agreement")
    *columns, agreement = select_columns(table, "name", "missed", "extra", "relabelled", "agreement")
    title = (
        _("The {count} who agree least", _MAX_SUMMARY_ROWS)
        if len(table) > _MAX_SUMMARY_ROWS
        else _("Each annotator against the others")
    )
    columns = [column for column in columns if column.values.any()] + [replace(agreement, title=_("Agreement"))]
    return Table("annotators_in_brief", columns, title).truncate_rows(_MAX_SUMMARY_ROWS)


def build_confusion_excerpt(confusions: Table) -> Table:
    """Return the first rows of the table `confusions`, without those that occur once."""
    rows = np.flatnonzero(confusions.get_column("objects").values > 1)[:_MAX_EXCERPT_ROWS]
    return replace(confusions, key="mix_ups_in_brief", title=_("Classes that get mixed up")).take(rows)


def build_image_excerpt(images: Table) -> Table:
    """Return the first rows of the table `images`, without those that have at most one dispute."""
    image, objects, disputes = select_columns(images, "image", "objects", "disputes")
    table = Table("images_in_brief", [image, objects, replace(disputes, has_bars=True)], _("Most disputed images"))
    return table.take(np.flatnonzero(disputes.values > 1)[:_MAX_EXCERPT_ROWS])


def create_matrix_builder(analysis: AgreementAnalysis) -> ClassMatrixBuilder:
    """Return the builder for the answers of `analysis`: two annotators against each other, or all against the vote."""
    pooled, votes = analysis.pooled, analysis.votes
    titles: Sequence[str]
    if len(analysis.names) == 2:
        title, titles = _("Answers"), [_("{name} said", truncate_text(name, 24)) for name in analysis.names]
        legend = _("Rows are one annotator's answers, and columns the other's. Blue is agreement; orange is not.")
        object_index, weights = np.arange(len(votes.image)), np.ones(len(votes.image), np.intp)
        rows, columns = (
            scatter_with_fill(pooled.boxes.label[mask], pooled.object_index[mask], len(weights), NO_OBJECT_LABEL)
            for mask in (pooled.annotator == 0, pooled.annotator == 1)
        )
    else:
        title, titles = _("Votes"), [_("The vote proposes"), _("An annotator said")]
        legend = _("Rows are what the vote proposes, and columns each annotator's answer. Orange differs from it.")
        cell_object, cell_label, cell_votes, _cell_index = votes.cells
        object_index = np.append(cell_object, np.arange(len(votes.image)))
        rows = analysis.proposed_labels[object_index]
        columns = np.append(cell_label, np.full(len(votes.image), NO_OBJECT_LABEL))
        weights = np.append(cell_votes, votes.annotator_count - votes.annotation_count)
    is_counted = (votes.annotator_count[object_index] > 1) & (weights > 0)
    return ClassMatrixBuilder(
        title,
        legend,
        analysis.alignment.classes.display_names,
        MatrixAxis(titles[0], rows[is_counted], _("Nothing")),
        MatrixAxis(titles[1], columns[is_counted], _("Nothing")),
        weights[is_counted],
        has_exclusive_classes=not analysis.is_multi_label,
    )
