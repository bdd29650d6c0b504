"""The summary sentences, sheet notes and definitions of the `diff` report."""

import numpy as np

from gtkit.commands.diff.analysis import DiffAnalysis
from gtkit.i18n.message import _, format_count
from gtkit.reporting.metric_definitions import format_number
from gtkit.reporting.symmetric_builders import IOU_DEFINITION, format_list

GLOBAL_SHIFT_PROPORTION, MIN_SAMPLE_SIZE = 0.9, 10
_OBJECT_TEMPLATES = {
    "added": _("{count:,} added"),
    "removed": _("{count:,} removed"),
    "moved": _("{count:,} moved"),
    "relabelled": _("{count:,} relabelled"),
}

NOTES = {
    "changes": _("A row per changed object. A renamed or merged class is on Class changes instead. {boxes}"),
    "class_changes": _("What happened to whole classes."),
    "relabellings": _("Which class became which, for renamed and merged classes too."),
    "classes": _("The objects of each class before and after, and what became of them. The most changed come first."),
    "images": _("The images that changed: first those in both versions, by their number of changes."),
}

DEFINITIONS = [
    (_("Unchanged"), _("The same class, and no edge has shifted by more than the tolerance. Ids play no part.")),
    (_("Moved"), _("The same class, but the object was shifted, resized or reshaped.")),
    (_("Relabelled"), _("Another class, whether or not its box changed too.")),
    (_("Relabelled and moved"), _("Another class and a new box. It counts as relabelled, and not as moved.")),
    (_("Added, removed"), _("The object has no counterpart in the other version, which may lack its whole image.")),
    (
        _("Or moved far"),
        _(
            "A removed and an added object are the only ones of their class and size in the image, and overlap "
            "little. When most objects moved so, all in one way, they are paired by size instead, and count as moved."
        ),
    ),
    (
        _("Flag changed"),
        _(
            "Crowd, difficult, occluded or truncated was set or cleared. The object also counts as unchanged, moved "
            "or relabelled. A flag that only one of two formats records is not compared."
        ),
    ),
    (
        _("Renamed, merged"),
        _(
            "A class is no longer used, and nearly all its objects now have one other class. It was merged if that "
            "class had objects before, or took several classes. Its objects count as relabelled."
        ),
    ),
    (_("Shift"), _("How far the edge that moved most has moved.")),
    IOU_DEFINITION,
]


def build_summary_sentences(analysis: DiffAnalysis) -> list[str]:
    """Return the summary sentences for `analysis`."""
    parts = [_describe_global_shift(analysis), _describe_counts(analysis), _describe_flag_changes(analysis)]
    return [sentence for sentence in parts if sentence]


def describe_tolerance_rule(analysis: DiffAnalysis) -> str:
    """Describe the `tolerance` option of `analysis`."""
    pixels = analysis.options.tolerance
    return (
        _("A shift of up to {pixels:g} {pixels:pixel|pixels} is no change.", pixels)
        if pixels
        else _("Any shift is a change.")
    )


def format_shift(pixels: float) -> str:
    """Format the distance `pixels` so that a small value does not round to 0.0."""
    return format_number(pixels, ",.1f" if pixels >= 0.1 else ".1g")


def has_global_shift(analysis: DiffAnalysis) -> bool:
    """Return whether nearly all the boxes of `analysis` on the shared images have new coordinates."""
    compared_count = _count_compared_objects(analysis)
    return compared_count >= MIN_SAMPLE_SIZE and bool(
        analysis.is_moved.sum() >= GLOBAL_SHIFT_PROPORTION * compared_count
    )


def _count_compared_objects(analysis: DiffAnalysis) -> int:
    return int(np.count_nonzero(analysis.is_shared_image[analysis.old.image]))


def _describe_global_shift(analysis: DiffAnalysis) -> str:
    """Describe a global shift without a count, which would differ from `counts["moved"]` by the relabelled boxes."""
    if not has_global_shift(analysis):
        return ""
    is_total = analysis.is_moved.sum() == _count_compared_objects(analysis)
    subject = _("Every box") if is_total else _("Nearly every box")
    return _("{boxes} moved on the images that both versions have.", subject)


def _describe_counts(analysis: DiffAnalysis) -> str:
    counts = analysis.counts
    parts = [template.format(counts[key]) for key, template in _OBJECT_TEMPLATES.items() if counts[key]]
    if not analysis.alignment.has_boxes:
        if parts:
            return _("Image labels: {changes}; {unchanged:,} unchanged.", format_list(parts), counts["unchanged"])
        return _("Nothing changed among the {labels}.", format_count(counts["unchanged"], "label"))
    if parts:
        text = _("Objects: {changes}; {unchanged:,} unchanged.", format_list(parts), counts["unchanged"])
        if (count := analysis.details["relabelled_and_moved"]) and has_global_shift(analysis):
            text += _(" The relabelled include {count:,} with a new box too.", count)
        return text
    objects = format_count(counts["unchanged"], "object") + _(" that could be compared") * bool(
        analysis.alignment.has_size_conflict.any()
    )
    return _("Nothing was added, removed, moved or relabelled among the {objects}.", objects)


def _describe_flag_changes(analysis: DiffAnalysis) -> str:
    count = analysis.details["flag_changed"]
    return (
        _("A flag, such as crowd or difficult, changed on {objects}.", format_count(count, "object")) if count else ""
    )
