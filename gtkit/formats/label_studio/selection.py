"""Choose which annotations or predictions of each task to read."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_option
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.context import LoadContext
from gtkit.formats.label_studio.tasks import Annotation, Task
from gtkit.i18n.message import _, format_count

type Section = Literal["annotations", "predictions"]

LATEST = "latest"


def is_truth_file(context: LoadContext) -> bool:
    """Return whether the input of `context` was also given as the ground truth."""
    source = context.truth_source
    return source is not None and os.path.realpath(source.path) == os.path.realpath(context.path)


def infer_section(tasks: Sequence[Task], context: LoadContext) -> Section:
    """Return the section of `tasks` that the input of `context` stands for. Raise `InputError` if both could."""
    if not any(task.predictions for task in tasks):
        if is_truth_file(context):
            message = _("This file is also the truth, and holds no predictions.")
            remedy = _("Give the predictions, or --pred-format label-studio-annotations to insist.")
            raise InputError(FindingCode.NO_ANNOTATIONS, message, remedy, context.path)
        return "annotations"
    if is_truth_file(context) or not any(task.annotations for task in tasks):
        return "predictions"
    if context.role != "predictions":
        return "annotations"
    message = _("The tasks hold both annotations and a model's predictions.")
    remedy = _("Give --pred-format label-studio-predictions or --pred-format label-studio-annotations.")
    raise InputError(FindingCode.SEVERAL_SETS, message, remedy, context.path)


def select_annotations(tasks: Sequence[Task], section: Section, context: LoadContext) -> list[list[Annotation]]:
    """Return the entries of `section` that --annotator selects, for each of `tasks`."""
    entry_lists: list[list[Annotation]] = [getattr(task, section) for task in tasks]
    names = set(context.options.annotators) - {LATEST}
    authors = {entry.author for task in tasks for entry in (*task.annotations, *task.predictions)}
    if names and len(authors) > 1 and names.isdisjoint(authors):
        message = _("The file has no annotator or model version {examples}.", format_examples(sorted(names)))
        remedy = _("Give {option} one of {examples}.", "--annotator", format_examples(sorted(authors), 20))
        raise InputError(FindingCode.BAD_OPTION, message, remedy, context.path)
    if any(entry.author in names for entries in entry_lists for entry in entries):
        entry_lists = [[entry for entry in entries if entry.author in names] for entries in entry_lists]
    if LATEST not in context.options.annotators:
        return entry_lists
    return [_keep_latest(entries, per_author=context.options.separates_sets) for entries in entry_lists]


def _keep_latest(entries: list[Annotation], *, per_author: bool) -> list[Annotation]:
    """Return the entry that is marked as ground truth or else was saved last, overall or `per_author`."""
    ordered = sorted(
        entries, key=lambda entry: (bool(entry.ground_truth), str(entry.updated_at or entry.created_at or ""))
    )
    return list({entry.author if per_author else "": entry for entry in ordered}.values())


def report_repeated_annotations(
    annotations: AnnotationSet, entry_lists: Sequence[list[Annotation]], section: Section, context: LoadContext
) -> AnnotationSet:
    """Add a `several-sets` finding to `annotations` if one of `entry_lists`, a list per image, has several entries.

    It is an error if one author has several entries for an image, since splitting by author cannot separate those.
    """
    repeated_lists = [entries for entries in entry_lists if len(entries) > 1]
    if not repeated_lists:
        return annotations
    authors = Counter(entry.author for entries in entry_lists for entry in entries)
    message = _(
        "There are several annotations of {images}, by {examples}, so objects would count more than once.",
        format_count(len(repeated_lists), "image"),
        format_examples(authors),
    )
    remedy = _("Give --annotator latest to keep one for each image (in Python, give it to gtkit.load).")
    if context.lenient:  # `check` computes no metric, so it continues
        return annotations.add_finding(FindingCode.REPEATED_IMAGE, "warning", message, remedy)
    if any(len({entry.author for entry in entries}) < len(entries) for entries in repeated_lists):
        return annotations.add_finding(FindingCode.SEVERAL_SETS, "error", message, remedy)
    remedy += " " + _("Or choose one, as in {option}.", format_option("--annotator", authors.most_common(1)[0][0]))
    if section == "annotations":
        remedy += " " + _("`gtkit agree` compares the annotators.")
    return annotations.add_finding(FindingCode.SEVERAL_SETS, "warning", message, remedy)
