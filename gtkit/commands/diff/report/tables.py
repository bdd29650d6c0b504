"""The untruncated tables of the `diff` report."""

import numpy as np

from gtkit.commands.diff.analysis import ADDED, CHANGE_TYPES, MOVED, RELABELLED, REMOVED, UNCHANGED, DiffAnalysis
from gtkit.core.object_flags import list_flag_descriptions
from gtkit.i18n.message import _, make_message_table
from gtkit.metrics.expression import Expression
from gtkit.reporting.model import Column, Table
from gtkit.reporting.symmetric_builders import (
    ColumnDefinitions,
    build_box_columns,
    build_column_variables,
    build_columns,
)
from gtkit.utils.arrays import (
    Array,
    IntArray,
    argsort_by_keys,
    mark_group_starts,
    rank_within_group,
    scatter_with_fill,
    take_with_fill,
)

CHANGE_TYPE_LABELS = {
    "unchanged": _("Unchanged"),
    "moved": _("Moved"),
    "relabelled": _("Relabelled"),
    "added": _("Added"),
    "removed": _("Removed"),
}
# The statuses of a class or an image.
_STATUS_LABELS = make_message_table("renamed", "merged", "added", "removed", "changed", "size differs")
_COLUMN_DEFINITIONS: ColumnDefinitions = {
    **{change_type: (label, "count") for change_type, label in CHANGE_TYPE_LABELS.items()},
    "old": (_("Before"), "count"),
    "new": (_("After"), "count"),
    "difference": (_("Difference"), "count"),
    "relabelled_from": (_("Relabelled away"), "count"),
    "relabelled_to": (_("Relabelled to this"), "count"),
    "flag_changed": (_("Flag changed"), "count"),
    "changes": (_("Changes"), "count"),
    "objects": (_("Objects"), "count"),
}


def build_change_table(analysis: DiffAnalysis) -> Table:
    """Return one row per changed object of `analysis`. A class rename is listed once, in the class changes table."""
    change_type, matcher, object_count, names = (
        analysis.change_type,
        analysis.matcher,
        len(analysis.change_type),
        analysis.alignment.classes.display_names,
    )
    is_relabelled = change_type == RELABELLED
    masks = {
        _("Relabelled", context="an object"): is_relabelled & ~analysis.is_moved & ~analysis.is_class_change,
        _("Relabelled and moved", context="an object"): is_relabelled & analysis.is_moved,
        _("Moved", context="an object"): change_type == MOVED,
        _("Flag changed"): analysis.is_flag_changed,
        _("Removed", context="an object"): (change_type == REMOVED)
        & ~analysis.is_image_change
        & ~analysis.is_possibly_moved,
        _("Added", context="an object"): (change_type == ADDED)
        & ~analysis.is_image_change
        & ~analysis.is_possibly_moved,
        _("Removed, or moved far", context="an object"): (change_type == REMOVED) & analysis.is_possibly_moved,
        _("Added, or moved far"): analysis.is_possibly_moved,
        _("Removed with its image"): change_type == REMOVED,
        _("Added with its image"): change_type == ADDED,
    }
    category, paired_rows = np.select(list(masks.values()), range(len(masks)), -1), np.arange(len(matcher.pairs))
    old, new = (
        take_with_fill(analysis.old.xywh, analysis.old_index),
        take_with_fill(analysis.new.xywh, analysis.new_index),
    )
    shift = np.where(
        analysis.is_moved,
        scatter_with_fill(matcher.compute_shift(matcher.pairs), paired_rows, object_count, np.nan),
        np.nan,
    )
    overlap = np.where(
        analysis.is_moved, scatter_with_fill(matcher.pairs.overlap, paired_rows, object_count, np.nan), np.nan
    )
    old_flags, new_flags = (
        np.where(analysis.is_flag_changed | (flags > 0), flags, -1)
        for flags in (analysis.old_flags, analysis.new_flags)
    )
    is_normalized = bool(analysis.alignment.is_normalized.any())
    columns = [
        Column("image", _("Image"), "text", analysis.image, analysis.alignment.images.display_names),
        Column("change", _("Change"), "text", category, list(masks)),
        Column("old_class", _("Class before"), "text", analysis.old_label, names),
        Column("new_class", _("Class after"), "text", analysis.new_label, names),
        Column("shift", _("Shift (pixels)"), "pixels", shift.round(6), optional=True),
        Column("iou", _("Overlap (IoU)"), "ratio", overlap.round(12), optional=True),
        Column("old_flags", _("Flags before"), "text", old_flags, list_flag_descriptions()),
        Column("new_flags", _("Flags after"), "text", new_flags, list_flag_descriptions()),
        *build_box_columns(old, is_normalized, "old_{}", _("{side} before").format),
        *build_box_columns(new, is_normalized, "new_{}", _("{side} after").format),
    ]
    order = argsort_by_keys(analysis.is_image_change, analysis.image, category, analysis.old_index, analysis.new_index)
    order = order[category[order] >= 0]
    # A truncated sheet keeps some rows of every category.
    category_order = order[argsort_by_keys(category[order])]
    priority = (
        scatter_with_fill(
            rank_within_group(mark_group_starts(category[category_order])), category_order, object_count, 0
        )
        + analysis.is_image_change * object_count
    )
    empty = _("There is no change to list object by object.")
    return Table("changes", columns, priority=priority, empty=empty, source_rows=np.arange(object_count)).take(order)


def build_class_change_table(analysis: DiffAnalysis) -> Table:
    """Return one row per class that was renamed, merged, added or removed in `analysis`."""
    changes, names = analysis.class_changes, analysis.alignment.classes.display_names
    columns = [
        Column.from_text("change", _("Change"), [_STATUS_LABELS[change.change] for change in changes]),
        Column("old", _("Class before"), "text", np.array([change.old for change in changes], int), names),
        Column("new", _("Class after"), "text", np.array([change.new for change in changes], int), names),
        *build_columns({"objects": np.array([change.object_count for change in changes], int)}, _COLUMN_DEFINITIONS),
    ]
    return Table("class_changes", columns, empty=_("No class was renamed, merged, added or removed."))


def build_relabelling_table(analysis: DiffAnalysis) -> Table:
    """Return one row per class transition in `analysis`, in descending order of object count."""
    (old, new, count), names = analysis.relabellings, analysis.alignment.classes.display_names
    columns = [
        Column("old", _("Class before"), "text", old, names),
        Column("new", _("Class after"), "text", new, names),
        *build_columns({"objects": count}, _COLUMN_DEFINITIONS),
    ]
    return Table("relabellings", columns, empty=_("No object was relabelled.")).take(argsort_by_keys(-count))


def build_class_table(analysis: DiffAnalysis) -> Table:
    """Return one row per class that has objects in either version of `analysis`."""
    names = analysis.alignment.classes.display_names
    indices = {
        "unchanged": analysis.old_label[analysis.change_type == UNCHANGED],
        "moved": analysis.old_label[analysis.change_type == MOVED],
        "relabelled_from": analysis.old_label[analysis.change_type == RELABELLED],
        "relabelled_to": analysis.new_label[analysis.change_type == RELABELLED],
        "added": analysis.new_label[analysis.change_type == ADDED],
        "removed": analysis.old_label[analysis.change_type == REMOVED],
    }
    counts = _count_indices(indices, len(names))
    variables = build_column_variables(counts)
    retained = variables["unchanged"] + variables["moved"] if analysis.alignment.has_boxes else variables["unchanged"]
    old = retained + variables["relabelled_from"] + variables["removed"]
    new = retained + variables["relabelled_to"] + variables["added"]
    difference = Expression.from_variable("new", new.value) - Expression.from_variable("old", old.value)
    values: dict[str, Array | Expression] = {"old": old, "new": new, "difference": difference, **counts}
    columns = [Column.from_text("name", _("Class"), names), *build_columns(values, _COLUMN_DEFINITIONS)]
    return Table("classes", columns, empty=_("Neither version has objects.")).take(
        np.flatnonzero(old.value + new.value)
    )


def build_image_table(analysis: DiffAnalysis) -> Table:
    """Return one row per image of `analysis` that changed by more than a class rename."""
    (in_old, in_new), names = analysis.alignment.lists_image, analysis.alignment.images.display_names
    indices = {
        name: analysis.image[analysis.change_type == change_type] for change_type, name in enumerate(CHANGE_TYPES)
    }
    is_changed = (
        ((analysis.change_type != UNCHANGED) & ~analysis.is_class_change) | analysis.is_moved | analysis.is_flag_changed
    )
    indices = {
        "changes": analysis.image[is_changed],
        **indices,
        "flag_changed": analysis.image[analysis.is_flag_changed],
    }
    counts = _count_indices(indices, len(names))
    status_masks = {
        "size differs": analysis.alignment.has_size_conflict,
        "added": ~in_old,
        "removed": ~in_new,
        "changed": counts["changes"] > 0,
    }
    status = np.select(list(status_masks.values()), range(len(status_masks)), -1)
    status_labels = [_STATUS_LABELS[key] for key in status_masks]
    columns = [
        Column.from_text("image", _("Image"), names),
        Column("status", _("Status"), "text", status, status_labels),
    ]
    order = argsort_by_keys(~analysis.alignment.has_size_conflict, ~analysis.is_shared_image, -counts["changes"])
    table = Table("images", [*columns, *build_columns(counts, _COLUMN_DEFINITIONS)], empty=_("No image changed."))
    return table.take(order[status[order] >= 0])


def _count_indices(indices: dict[str, IntArray], size: int) -> dict[str, IntArray]:
    return {key: np.bincount(rows, minlength=size) for key, rows in indices.items()}
