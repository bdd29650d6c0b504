"""The confusion matrices of a comparison."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.report.classes import get_rival
from gtkit.commands.compare.report.set_summary import SetSummary
from gtkit.commands.evaluate.report.confusion import MATRIX_LEGEND
from gtkit.i18n.message import _, join_messages
from gtkit.reporting.model import Matrix, Sheet, Text

_MAX_OVERVIEW_CLASSES = 12
_MAX_MATRICES = 100
_PAGE_ROWS = 32

type MatrixLinker = Callable[[Mapping[str, Matrix]], dict[str, Matrix]]


def build_confusion_sheets(analysis: ComparisonAnalysis, link_matrices: MatrixLinker) -> list[Sheet]:
    """Build the sheets with the matrices of `analysis`, which `link_matrices` links to their cases.

    With many classes, Confusion shows those on which the best set errs most, and Full matrix shows all for that set.
    """
    ranking, summaries = analysis.ranking.names, analysis.set_summaries
    names = list(dict.fromkeys([ranking[0], get_rival(analysis), *ranking]))[:_MAX_MATRICES]
    best, matrices = summaries[names[0]], {name: summaries[name].matrix for name in names}
    is_baseline_second = names[1:2] == [analysis.baseline]
    notes = [
        _("The best set comes first, then the baseline.") if is_baseline_second else _("The best set comes first.")
    ]
    if len(names) < len(ranking):
        template = _("This sheet holds the best {shown} of {total:,} sets. The CSV and JSON outputs hold all.")
        notes.append(template.format(len(names), len(ranking)))
    full_sheets = []
    if any(len(_list_classes(summaries[name])) > _MAX_OVERVIEW_CLASSES for name in names):
        classes = _find_worst_classes(best)
        matrices = {name: _merge_other_classes(summaries[name], classes) for name in names}
        note = _(
            "These are the {count} classes with the most mistakes in the best set. The blue cell of the other classes "
            "includes those taken for one another.",
            len(classes),
        )
        notes.append(note)
        matrix = replace(link_matrices({names[0]: best.matrix})[names[0]], key="all_counts", title=names[0])
        legend = Text(MATRIX_LEGEND + " " + _("The CSV and JSON outputs hold the whole matrix of every set."), "note")
        title = _("Every class against every other")
        full_sheets.append(Sheet(_("Full matrix"), title, [legend, matrix], is_single_page=True))
    printed_count = max(2, _PAGE_ROWS // (len(matrices[names[0]].rows) + 4))
    blocks = [
        replace(matrix, key=f"set_{index}", title=name, is_printed=index < printed_count)
        for index, (name, matrix) in enumerate(link_matrices(matrices).items())
    ]
    legend = Text(join_messages(" ", [MATRIX_LEGEND, *notes]), "note")
    return [Sheet(_("Confusion"), _("What each set took for what"), [legend, *blocks], True), *full_sheets]


def _list_classes(summary: SetSummary) -> Sequence[str]:
    """Return the row labels of the matrix of `summary`, except the background."""
    return summary.matrix.rows[: len(summary.matrix.rows) - summary.has_background]


def _find_worst_classes(summary: SetSummary) -> list[str]:
    errors = np.where(summary.matrix.is_correct, 0, np.nan_to_num(summary.matrix.counts))
    counts = zip(_list_classes(summary), (errors.sum(axis=0) + errors.sum(axis=1)).tolist(), strict=False)
    labels = set(summary.labels)  # excludes the row that the rarest classes share
    ranking = Counter({name: count for name, count in counts if name in labels})
    return [name for name, _count in ranking.most_common(_MAX_OVERVIEW_CLASSES)]


def _merge_other_classes(summary: SetSummary, classes: Sequence[str]) -> Matrix:
    """Return the matrix of `summary` with a row and a column for each of `classes`, and one for all others."""
    index_by_name, matrix = {name: index for index, name in enumerate(classes)}, summary.matrix
    labels, size = [*classes, _("(all other classes)")], len(classes) + 1 + summary.has_background
    indices = np.array([index_by_name.get(name, len(classes)) for name in summary.labels])
    rows, columns = labels, labels
    if summary.has_background:
        indices[-1], rows, columns = size - 1, [*labels, matrix.rows[-1]], [*labels, matrix.columns[-1]]
    true_label, predicted_label, cell_counts = summary.cells
    counts = np.zeros((size, size))
    np.add.at(counts, (indices[true_label], indices[predicted_label]), cell_counts)
    if summary.has_background:
        counts[-1, -1] = matrix.counts[-1, -1]  # NaN for a detector
    return replace(matrix, rows=rows, columns=columns, counts=counts, captions=None)
