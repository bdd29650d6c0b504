"""The confusion matrices of the Summary and Confusion sheets."""

from dataclasses import replace

import numpy as np

from gtkit.commands.evaluate.report.gallery import build_cell_entries
from gtkit.commands.evaluate.report.tables import list_matrix_labels
from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.reporting.builders import build_table_sheet
from gtkit.reporting.model import Block, ColumnLayout, Matrix, Sheet, Table, Text
from gtkit.utils.arrays import IntArray, argsort_by_keys

MAX_CLASSES = 100
MATRIX_LEGEND = _("Rows are what is really there; columns are what the model said. Blue is right and orange is wrong.")
_MAX_SUMMARY_CLASSES = 5
_MAX_NARROW_CLASSES = 8
_MAX_OVERVIEW_CLASSES = 12
_MAX_PAIRS = 20


def _find_active_classes(evaluation: BaseEvaluation) -> IntArray:
    """Return the indices of the classes with a nonzero count."""
    return np.flatnonzero(sum(evaluation.confusion.by_class.values()))


def build_class_matrix(evaluation: BaseEvaluation, with_entries: bool = False) -> Matrix:
    """Build the confusion matrix of the classes of `evaluation` that have a nonzero count.

    Beyond `MAX_CLASSES`, the rarest classes share one row and column. If `with_entries`, each cell links to its
    entries, so the matrix holds a reference to `evaluation`.
    """
    class_indices = _find_active_classes(evaluation)
    if len(class_indices) > MAX_CLASSES:
        class_sizes = evaluation.table.positives + evaluation.confusion.by_class["fp"]
        class_indices = np.sort(argsort_by_keys(-class_sizes)[:MAX_CLASSES])
    elif not len(class_indices):
        class_indices = np.arange(min(len(evaluation.truth.classes), _MAX_SUMMARY_CLASSES))
    return _build_matrix(evaluation, class_indices, with_entries)


def _build_matrix(evaluation: BaseEvaluation, class_indices: IntArray, with_entries: bool) -> Matrix:
    """Build the matrix of `class_indices`, in that order. The other active classes share one row and column."""
    labels, has_other_row = list_matrix_labels(evaluation), len(_find_active_classes(evaluation)) > len(class_indices)
    cell_indices = np.full(len(evaluation.truth.classes) + 1, len(class_indices))
    cell_indices[class_indices], cell_indices[-1] = np.arange(len(class_indices)), len(class_indices) + has_other_row
    counts = evaluation.confusion.build_matrix(cell_indices).astype(float)
    if evaluation.table.is_one_to_one:
        counts[-1, -1] = np.nan
    names = [labels[row] for row in class_indices] + [_("(all other classes)")] * has_other_row
    rows, columns = (
        (_("Nothing (false alarm)"), _("Nothing (missed)"))
        if evaluation.table.is_one_to_one
        else (evaluation.aligned.negative_name or _("Background"),) * 2
    )
    captions = ((_("TP"), "FN"), ("FP", _("TN"))) if len(counts) == 2 and evaluation.has_background else None
    entries = (
        build_cell_entries(
            evaluation,
            lambda true_label, predicted_label: (int(cell_indices[true_label]), int(cell_indices[predicted_label])),
        )
        if with_entries
        else None
    )
    if not evaluation.has_background:
        return Matrix("counts", _("Counts"), names, names, counts[:-1, :-1], members=entries)
    return Matrix("counts", _("Counts"), [*names, rows], [*names, columns], counts, captions=captions, members=entries)


def build_summary_matrix(evaluation: BaseEvaluation) -> Matrix:
    """Build the Summary's matrix for `evaluation`: per class if there are few classes, otherwise aggregated."""
    if len(_find_active_classes(evaluation)) <= _MAX_SUMMARY_CLASSES:
        return replace(build_class_matrix(evaluation, with_entries=True), key="summary", title=_("Confusion matrix"))
    tp, fp, fn, tn, wrong_class = (evaluation.confusion.totals[key] for key in ("tp", "fp", "fn", "tn", "wrong_class"))
    counts = np.array([[tp, wrong_class, fn], [None, fp, tn]], float)
    counts[[0, 1], [2, 1]] -= counts[0, 1]
    rows, columns = [_("An object"), _("Nothing")], [_("The right class"), _("A wrong class"), _("Nothing")]
    if evaluation.truth.boxes is None:
        rows[0] = _("Any class")
    if not evaluation.has_background:
        rows, columns, counts = rows[:1], columns[:2], counts[:1, :2]
    background = len(evaluation.truth.classes)
    entries = build_cell_entries(
        evaluation,
        lambda true_label, predicted_label: (
            int(true_label == background),
            2 if predicted_label == background else int(true_label != predicted_label),
        ),
    )
    return Matrix(
        "summary",
        _("All classes together"),
        rows,
        columns,
        counts,
        correct_cells=[(0, 0), (1, 2)][: len(rows)],
        members=entries,
    )


def build_confusion_sheets(evaluation: BaseEvaluation, confused_pairs: Table) -> list[Sheet]:
    """Build the sheets for the confusion matrix of `evaluation` and the table `confused_pairs`.

    With many classes, Confusion shows those with the most errors, and further sheets hold all pairs and all cells.
    """
    active_indices, notes = _find_active_classes(evaluation), list[str]([MATRIX_LEGEND])
    if evaluation.table.is_one_to_one:
        notes.append(_("The last cell is n/a because a detector does not list the places where it saw nothing."))
    detail_sheets = []
    if len(active_indices) > _MAX_NARROW_CLASSES:
        note, pairs = _("The commonest come first."), replace(confused_pairs, title="")
        pair_sheet = build_table_sheet(_("Mix-ups"), confused_pairs.title, note, pairs, 1000)
        detail_sheets.append(replace(pair_sheet, is_printed=False))
        notes.append(_("The next sheet lists the most confused pairs."))
    if len(active_indices) > _MAX_OVERVIEW_CLASSES:
        detail_sheets.append(_build_full_matrix_sheet(evaluation))
        error_counts = (evaluation.confusion.by_class["fp"] + evaluation.confusion.by_class["fn"])[active_indices]
        worst_indices = active_indices[argsort_by_keys(-error_counts)[:_MAX_OVERVIEW_CLASSES]]
        counts = _build_matrix(evaluation, worst_indices, with_entries=True)
        notes.append(_describe_overview(evaluation, counts, worst_indices))
    else:
        counts = build_class_matrix(evaluation, with_entries=True)
        notes += _describe_omitted_classes(evaluation, counts)
    matrices = [counts, replace(counts, key="shares", title=_("Share of each row"), normalizes="counts")]
    heading = confused_pairs.title + (
        _(" (top {pairs} of {count:,})", _MAX_PAIRS, len(confused_pairs)) if len(confused_pairs) > _MAX_PAIRS else ""
    )
    side_columns = [[replace(confused_pairs.truncate_rows(_MAX_PAIRS), title=heading)]] * (
        evaluation.is_multiclass and not detail_sheets
    )
    blocks: list[Block] = [Text(join_messages(" ", notes), "note"), ColumnLayout([matrices, *side_columns])]
    return [Sheet(_("Confusion"), _("What was taken for what"), blocks, is_single_page=True), *detail_sheets]


def _describe_overview(evaluation: BaseEvaluation, matrix: Matrix, class_indices: IntArray) -> str:
    """Describe the `matrix` of `class_indices`, whose diagonal cell for the other classes includes their confusions."""
    note = _(
        "These are the {shown} classes with the most mistakes, of {total:,}: see also the Full matrix sheet.",
        len(class_indices),
        len(_find_active_classes(evaluation)),
    )
    other_tp = np.delete(evaluation.confusion.by_class["tp"], class_indices).sum()
    if confused_count := int(matrix.counts[len(class_indices), len(class_indices)] - other_tp):
        note += _(" The blue cell of the other classes includes {count:,} taken for one another.", confused_count)
    return note


def _describe_omitted_classes(evaluation: BaseEvaluation, matrix: Matrix) -> list[str]:
    if (active_count := len(_find_active_classes(evaluation))) > MAX_CLASSES:
        note = _(
            "The {shown} commonest of {total:,} classes are shown, and the rest share one row and column. The CSV "
            "and JSON outputs hold the whole matrix.",
            MAX_CLASSES,
            active_count,
        )
        return [note]
    omitted_count = len(list_matrix_labels(evaluation)) - len(matrix.rows)
    return [_("Left out: {classes} with nothing to count.", format_count(omitted_count, "class"))] * bool(omitted_count)


def _build_full_matrix_sheet(evaluation: BaseEvaluation) -> Sheet:
    matrix = replace(build_class_matrix(evaluation, with_entries=True), key="all_counts")
    note = join_messages(" ", [MATRIX_LEGEND, *_describe_omitted_classes(evaluation, matrix)])
    return Sheet(
        _("Full matrix"), _("Every class against every other"), [Text(note, "note"), matrix], is_single_page=True
    )
