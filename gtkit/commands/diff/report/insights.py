"""The insights of the `diff` Summary: the changes that matter most to a user of the labels."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gtkit.commands.diff.analysis import RELABELLED, UNCHANGED, DiffAnalysis
from gtkit.commands.diff.report.messages import GLOBAL_SHIFT_PROPORTION, MIN_SAMPLE_SIZE, format_shift, has_global_shift
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.metrics.outliers import find_outlier_group, find_outlier_pair
from gtkit.reporting.metric_definitions import format_percent, quote_name
from gtkit.reporting.model import Insight
from gtkit.reporting.symmetric_builders import format_list

_MAX_NAMED_CLASSES = 3
_IMAGE_TEMPLATES = {
    "added": _("{images} {images:was|were} added, with {objects}."),
    "removed": _("{images} {images:was|were} removed, with {objects}."),
}
_CLASS_TEMPLATES = {
    "renamed": _("{who} {count:was|were} renamed to {heir}"),
    "merged": _("{who} {count:was|were} merged into {heir}"),
    "added": _("{who} {count:was|were} added"),
    "removed": _("{who} {count:was|were} removed"),
}

_FALLBACK = Insight(
    _("No class or kind of change stands out."), _("Go through the Changes sheet, and check that each was intended.")
)


def build_insights(analysis: DiffAnalysis) -> list[Insight]:
    """Return the insights on `analysis`, by descending importance."""
    has_lost_name = any(change.old >= 0 for change in analysis.class_changes)
    insights = [
        *_describe_moves(analysis),
        Insight(
            _describe_class_changes(analysis),
            _("Update the class list of each model and script that uses these labels.")
            if has_lost_name
            else _("Check that a new class was labelled on the old images too."),
        ),
        *_describe_relabelled_pair(analysis),
        *_describe_changed_class(analysis),
        Insight(_describe_image_changes(analysis), _("Evaluate again: scores on different images do not compare.")),
        *_describe_possible_moves(analysis),
    ]
    return [insight for insight in insights if insight.text] or [_FALLBACK] * bool(np.any(analysis.change_type))


def _describe_moves(analysis: DiffAnalysis) -> Iterator[Insight]:
    matcher, parts = analysis.matcher, []
    if len(moved_pairs := matcher.pairs[~matcher.is_unmoved]) >= MIN_SAMPLE_SIZE:
        parts.append(
            _("The typical move is {shift} pixels.", format_shift(float(np.median(matcher.compute_shift(moved_pairs)))))
        )
    if matcher.is_matched_by_size:
        is_stationary = (
            np.abs(analysis.old.xywh[moved_pairs.truth, :2] - analysis.new.xywh[moved_pairs.prediction, :2])
            <= analysis.options.tolerance
        )
        is_horizontal, is_vertical = is_stationary.mean(axis=0)[::-1] >= GLOBAL_SHIFT_PROPORTION
        direction = (
            _(" and moved only up or down") if is_vertical else _(" and moved only sideways") if is_horizontal else ""
        )
        parts.append(
            _(
                "Most boxes kept their size{way}, too far to overlap their old place, so they were recognised by "
                "size. That points to a change in how the coordinates are written, not to new labelling.",
                direction,
            )
        )
    advice = (
        _("Check on a few images which version fits, and how each was exported.")
        if matcher.is_matched_by_size or has_global_shift(analysis)
        else _("Sort the Changes sheet by shift, and check the largest.")
    )
    yield Insight(join_messages(" ", parts), advice)


def _describe_possible_moves(analysis: DiffAnalysis) -> Iterator[Insight]:
    if count := analysis.details["possibly_moved"]:
        text = _(
            "For {objects}, an added one has the same image, class and size, so it may be one object that moved far.",
            format_count(count, "removed object"),
        )
        yield Insight(text, _("Check those rows on the Changes sheet."))


def _describe_relabelled_pair(analysis: DiffAnalysis) -> Iterator[Insight]:
    """Yield the most frequent relabelling that is neither a change to a whole class nor explained by chance."""
    rows = np.flatnonzero((analysis.change_type == RELABELLED) & ~analysis.is_class_change)
    old, new, names = analysis.old_label[rows], analysis.new_label[rows], analysis.alignment.classes.display_names
    class_sizes = np.bincount(np.append(analysis.old.label, analysis.new.label))
    if (row := find_outlier_pair(old, new, analysis.image[rows], class_sizes)) is not None:
        text = _(
            "{old} often became {new} ({objects}).",
            quote_name(names[old[row]]),
            quote_name(names[new[row]]),
            _format_row_count(analysis, int(np.sum((old == old[row]) & (new == new[row])))),
        )
        yield Insight(text, _("If the rule for these classes changed, check that it was applied everywhere."))


def _describe_changed_class(analysis: DiffAnalysis) -> Iterator[Insight]:
    """Yield the class that changed significantly more than the rest on the shared images, unless it did as a whole."""
    label = np.where(analysis.old_label >= 0, analysis.old_label, analysis.new_label)
    whole_classes = [change.old if change.old >= 0 else change.new for change in analysis.class_changes]
    rows = np.flatnonzero(~analysis.is_image_change & ~np.isin(label, whole_classes))
    label, is_changed = label[rows], analysis.change_type[rows] != UNCHANGED
    if (index := find_outlier_group(label, analysis.image[rows], is_changed)) is not None:
        is_member = label == index
        text = _(
            "On the images that both versions have, {name} changed in {count:,} of {objects} ({here}), against {rest} "
            "for the other classes.",
            quote_name(analysis.alignment.classes.display_names[index]),
            int(is_changed[is_member].sum()),
            _format_row_count(analysis, int(is_member.sum())),
            *(format_percent(is_changed[mask].mean()) for mask in (is_member, ~is_member)),
        )
        yield Insight(text, _("Filter the Changes sheet by this class, and check that this was intended."))


def _format_row_count(analysis: DiffAnalysis, count: int) -> str:
    return format_count(count, "object") if analysis.alignment.has_boxes else format_count(count, "label")


def _describe_image_changes(analysis: DiffAnalysis) -> str:
    in_old, in_new = analysis.alignment.lists_image
    parts = [
        _IMAGE_TEMPLATES[change_type].format(
            format_count(count, "image"), _format_row_count(analysis, analysis.details[f"{change_type}_with_image"])
        )
        for change_type, count in (("added", np.count_nonzero(~in_old)), ("removed", np.count_nonzero(~in_new)))
        if count
    ]
    return join_messages(" ", parts)


def _describe_class_changes(analysis: DiffAnalysis) -> str:
    names, groups = analysis.alignment.classes.display_names, defaultdict(list)
    for class_change in analysis.class_changes:
        successor = class_change.new if min(class_change.old, class_change.new) >= 0 else -1
        groups[class_change.change, successor].append(
            quote_name(names[class_change.old if class_change.old >= 0 else class_change.new])
        )
    clauses = []
    for (change, successor), classes in groups.items():
        subject = format_list(classes) if len(classes) <= _MAX_NAMED_CLASSES else format_count(len(classes), "class")
        clauses.append(
            _CLASS_TEMPLATES[change].format(who=subject, count=len(classes), heir=quote_name(names[successor]))
        )
    if len(clauses) > _MAX_NAMED_CLASSES + 1:
        clauses[_MAX_NAMED_CLASSES:] = [_("the Class changes sheet has the rest")]
    transferred_count = analysis.details["relabelled_with_class"]
    count_sentence = _(
        " That accounts for {objects}.",
        format_count(transferred_count, "relabelled object")
        if analysis.alignment.has_boxes
        else format_count(transferred_count, "changed label"),
    )
    return (
        _("Classes: {changes}.", join_messages("; ", clauses)) + count_sentence * bool(transferred_count)
        if clauses
        else ""
    )
