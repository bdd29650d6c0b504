"""The tables that compare the splits of a dataset."""

from collections import Counter

import numpy as np

from gtkit.commands.check.analysis import DatasetCheck
from gtkit.commands.check.report.terms import ERRORS_LABEL, get_terms
from gtkit.core.diagnostics import Severity
from gtkit.i18n.message import _
from gtkit.reporting.model import Column, Table
from gtkit.utils.arrays import FloatArray, IntArray


def build_split_table(analysis: DatasetCheck) -> Table:
    """Return one row per split of `analysis`."""
    splits, labels = analysis.splits, analysis.subject
    image_counts = np.array([mask.sum() for mask in splits.values()])
    leak_counts = Counter(member.split for member in analysis.leak_search.leaks)
    counts = {
        "annotations": (get_terms(analysis).annotations, [mask[labels.image].sum() for mask in splits.values()]),
        "classes": (_("Classes"), list(map(np.count_nonzero, analysis.split_class_counts.values()))),
        "errors": (ERRORS_LABEL, _count_problems(analysis, "error")),
        "warnings": (_("Warnings"), _count_problems(analysis, "warning")),
        "leaked": (_("Leaked images"), [leak_counts[split] for split in splits]),
    }
    columns = [
        Column.from_text("split", _("Split"), list(splits)),
        Column("images", _("Images"), "count", image_counts),
        Column("share", _("Share"), "percent", image_counts / len(labels.images)),
        *(Column(key, title, "count", np.array(values)) for key, (title, values) in counts.items()),
    ]
    return Table("splits", columns, _("Splits"))


def _count_problems(analysis: DatasetCheck, severity: Severity) -> list[int]:
    """Count the occurrences with `severity` in each split's file or images."""
    counts = dict.fromkeys(analysis.splits, 0)
    for problem in (problem for problem in analysis.problems if problem.finding.severity == severity):
        if problem.split in counts:
            counts[problem.split] += len(problem)
        elif (images := analysis.find_images(problem)) is not None:
            counts = {split: counts[split] + int(mask[images].sum()) for split, mask in analysis.splits.items()}
    return list(counts.values())


def _sort_class_counts(analysis: DatasetCheck) -> tuple[list[str], IntArray, FloatArray]:
    """Return the classes in use by descending frequency, and their counts and shares as (splits, classes)."""
    counts = np.array(list(analysis.split_class_counts.values()))
    order = np.argsort(-analysis.statistics.by_class["annotations"], kind="stable")
    order = order[counts.any(axis=0)[order]]
    totals = counts.sum(axis=1, keepdims=True)
    names = [analysis.subject.classes.display_names[index] for index in order.tolist()]
    return names, counts[:, order], counts[:, order] / np.where(totals > 0, totals, np.nan)


def build_split_class_table(analysis: DatasetCheck) -> Table:
    """Return one row per class and split of `analysis`."""
    names, counts, shares = _sort_class_counts(analysis)
    class_indices, split_indices = np.divmod(np.arange(counts.size), len(counts))
    columns = [
        Column("name", _("Class"), "text", class_indices, names),
        Column("split", _("Split"), "text", split_indices, list(analysis.splits)),
        Column("annotations", get_terms(analysis).annotations, "count", counts.T.ravel()),
        Column("share", _("Share"), "percent", shares.T.ravel()),
    ]
    return Table("split_classes", columns)


def build_distribution_table(analysis: DatasetCheck) -> Table:
    """Return one row per class of `analysis`, with its count and its share in each split side by side."""
    names, counts, shares = _sort_class_counts(analysis)
    splits = list(enumerate(analysis.splits))
    columns = [
        Column.from_text("name", _("Class"), names),
        *(Column(f"count_{index}", _("Count in {split}", split), "count", counts[index]) for index, split in splits),
        *(
            Column(f"share_{index}", _("Share of {split}", split), "percent", shares[index], has_bars=True)
            for index, split in splits
        ),
    ]
    return Table("split_distributions", columns, _("Classes by split"))
