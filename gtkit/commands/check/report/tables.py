"""The tables of `check`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from gtkit.commands.check.analysis import DatasetCheck
from gtkit.commands.check.problems import Problem
from gtkit.commands.check.report.display_names import get_display_name
from gtkit.commands.check.report.terms import get_terms
from gtkit.i18n.message import _
from gtkit.metrics.dataset_statistics import COUNT_BIN_EDGES, SIDE_BIN_EDGES
from gtkit.reporting.builders import SEVERITY_LABELS
from gtkit.reporting.model import Column, Table, ValueType
from gtkit.utils.arrays import FloatArray, factorize_values, mark_group_starts, rank_within_group

_SIDES = {"left": _("Left"), "top": _("Top"), "width": _("Width"), "height": _("Height")}
_CLASS_COLUMNS = {
    "images": _("Images"),
    "small": _("Small"),
    "medium": _("Medium"),
    "large": _("Large"),
    "ignored": _("Crowd or ignored"),
}


def select_columns(table: Table, keys: Sequence[str]) -> Table:
    """Return `table` with only the columns `keys`, in that order."""
    return replace(table, columns=list(map(table.get_column, keys)))


def build_problem_type_table(problems: Sequence[Problem]) -> Table:
    """Return one row per item of `problems`."""
    columns = [
        Column.from_text("problem", _("Problem"), [get_display_name(problem) for problem in problems]),
        Column.from_text("severity", _("Level"), [SEVERITY_LABELS[problem.finding.severity] for problem in problems]),
        Column("count", _("Cases"), "count", np.array([len(problem) for problem in problems], int)),
        Column.from_text("file", _("File"), [problem.finding.file for problem in problems]),
        Column.from_text("code", _("Code"), [problem.finding.code for problem in problems]),
    ]
    return Table("kinds", columns, _("Problems by kind"), empty=_("No problems were found."))


def build_problem_table(problems: Sequence[Problem]) -> Table:
    """Return one row per occurrence of `problems`. Truncation keeps the first occurrences of every type."""
    problem_indices = np.repeat(np.arange(len(problems)), [len(problem) for problem in problems])
    locations = [get_locations(problem) for problem in problems]
    boxes = np.concatenate([np.empty((0, 4)), *map(_get_boxes, problems)])

    def build_type_column(key: str, heading: str, texts: list[str], value_type: ValueType = "text") -> Column:
        return Column(key, heading, value_type, problem_indices, texts)

    def build_occurrence_column(
        key: str, heading: str, texts: list[Sequence[str]], value_type: ValueType = "text"
    ) -> Column:
        distinct, values = factorize_values(list(chain.from_iterable(texts)))
        return Column(key, heading, value_type, values, distinct)

    columns = [
        build_type_column("problem", _("Problem"), [get_display_name(problem) for problem in problems]),
        build_type_column("severity", _("Level"), [SEVERITY_LABELS[problem.finding.severity] for problem in problems]),
        build_occurrence_column("record", _("Where"), [location[0] for location in locations]),
        build_occurrence_column("image", _("Image"), [location[1] for location in locations]),
        build_occurrence_column("class", _("Class"), [location[2] for location in locations]),
        build_occurrence_column("detail", _("Detail"), [problem.details for problem in problems], "prose"),
        build_type_column("remedy", _("What to do"), [problem.finding.remedy for problem in problems], "prose"),
        *(Column(key, _SIDES[key], "pixels", boxes[:, axis], optional=True) for axis, key in enumerate(_SIDES)),
        build_type_column("file", _("File"), [problem.finding.file for problem in problems]),
        build_type_column("code", _("Code"), [problem.finding.code for problem in problems]),
    ]
    return Table(
        "problems",
        columns,
        priority=rank_within_group(mark_group_starts(problem_indices)),
        empty=_("No problems were found."),
    )


def get_locations(problem: Problem, limit: int | None = None) -> tuple[Sequence[str], Sequence[str], Sequence[str]]:
    """Return the record, image name and class name of each occurrence of `problem`, or of the first `limit`."""
    if problem.annotations is None or problem.rows is None:
        blanks = [""] * len(problem.records[:limit])
        return problem.records[:limit], problem.image_names[:limit] or blanks, blanks
    annotations, rows = problem.annotations, problem.rows[:limit]
    images, classes = annotations.images.display_names, [*annotations.classes.display_names, ""]
    return (
        [_("{word} {record}", annotations.source.record_noun, record) for record in annotations.record[rows].tolist()],
        [images[image] for image in annotations.image[rows].tolist()],
        [classes[label] for label in annotations.label[rows].tolist()],
    )


def _get_boxes(problem: Problem) -> FloatArray:
    if problem.annotations is None or problem.rows is None:
        return np.full((len(problem), 4), np.nan)
    return problem.annotations.xywh[problem.rows]


def build_class_table(analysis: DatasetCheck) -> Table:
    """Return one row per class of `analysis`, in descending order of frequency."""
    statistics = analysis.statistics
    class_counts, total = statistics.by_class, len(statistics.annotations)
    columns = [
        Column.from_text("name", _("Class"), statistics.annotations.classes.display_names),
        Column("annotations", get_terms(analysis).annotations, "count", class_counts["annotations"], has_bars=True),
        Column("share", _("Share"), "percent", class_counts["annotations"] / (total or np.nan)),
        *(Column(key, heading, "count", class_counts[key]) for key, heading in _CLASS_COLUMNS.items()),
    ]
    return Table("classes", columns).take(np.argsort(-class_counts["annotations"], kind="stable"))


def build_size_table(analysis: DatasetCheck) -> Table:
    """Return the histogram of object sizes in `analysis`."""
    counts = analysis.statistics.side_histogram
    bin_labels = [_("{low} to {high}", low, high) for low, high in pairwise(SIDE_BIN_EDGES)]
    bin_labels.append(_("{low} and more", SIDE_BIN_EDGES[-1]))
    columns = [
        Column.from_text("side", _("Size in pixels"), bin_labels[: len(counts)]),
        Column("annotations", _("Annotations"), "count", counts),
    ]
    return Table(
        "sizes",
        columns,
        _("Sizes"),
        empty=_("Sizes in pixels are unknown.") if analysis.statistics.sides is None else _("None."),
    )


def build_per_image_table(analysis: DatasetCheck) -> Table:
    """Return the histogram of annotations per image in `analysis`."""
    counts = analysis.statistics.count_histogram
    bin_labels = [
        _("{low} to {high}", low, high - 1) if high > low + 1 else str(low) for low, high in pairwise(COUNT_BIN_EDGES)
    ]
    columns = [
        Column.from_text(
            "annotations",
            _("Annotations in the image") if analysis.has_boxes else _("Labels of the image"),
            [*bin_labels, _("{low} and more", COUNT_BIN_EDGES[-1])][: len(counts)],
        ),
        Column("images", _("Images"), "count", counts),
    ]
    return Table("per_image", columns, get_terms(analysis).per_image)
