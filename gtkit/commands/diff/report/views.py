"""The views of `diff` by class: the most changed first, and the matrix of old against new."""

from dataclasses import replace

import numpy as np

from gtkit.commands.diff.analysis import DiffAnalysis
from gtkit.i18n.message import _
from gtkit.reporting.class_matrix import ClassMatrixBuilder, MatrixAxis
from gtkit.reporting.model import Column, Table
from gtkit.reporting.symmetric_builders import select_columns
from gtkit.utils.arrays import argsort_by_keys

CHANGE_KEYS = ("moved", "relabelled_from", "relabelled_to", "added", "removed")
_MAX_SUMMARY_CLASSES = 7


def sort_by_change_count(classes: Table) -> Table:
    """Return the table `classes` with a last column that sums its changes, in descending order of that."""
    columns = [column for column in classes.columns if column.key in CHANGE_KEYS]
    counts = np.sum([column.values for column in columns], axis=0)
    formula = "+".join(f"{{{column.key}}}" for column in columns)
    total = Column("changes", _("Changes"), "count", counts, formula=formula, has_bars=True)
    return replace(classes, columns=[*classes.columns, total]).take(argsort_by_keys(-counts))


def build_most_changed_table(classes: Table) -> Table:
    """Return the rows of `classes` with the most changes."""
    table = sort_by_change_count(classes)
    columns = select_columns(table, "name", "old", "new", "changes")
    rows = np.flatnonzero(columns[-1].values)[:_MAX_SUMMARY_CLASSES]
    return Table("classes_in_brief", columns, _("Most changed classes")).take(rows)


def create_matrix_builder(analysis: DiffAnalysis) -> ClassMatrixBuilder:
    """Return the builder for the matrix of the old classes of `analysis` against the new."""
    return ClassMatrixBuilder(
        _("Classes"),
        _("Rows are the class before, and columns the class after. Blue kept its class; orange did not."),
        analysis.alignment.classes.display_names,
        MatrixAxis(_("Before"), analysis.old_label, _("Nothing (added)")),
        MatrixAxis(_("After"), analysis.new_label, _("Nothing (removed)")),
    )
