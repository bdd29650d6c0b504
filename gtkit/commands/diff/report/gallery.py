"""The cases of `diff`: one per row of the changes table, indexed by object."""

from collections.abc import Callable
from functools import cache

import numpy as np

from gtkit.commands.diff.analysis import DiffAnalysis
from gtkit.commands.diff.report.messages import format_shift
from gtkit.i18n.message import _, join_messages
from gtkit.reporting.gallery.builder import GalleryBuilder, GallerySpec
from gtkit.reporting.gallery.cases import Case, CaseSource, open_gallery_store
from gtkit.reporting.gallery.selection import Candidates
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Table, keep_message
from gtkit.utils.arrays import IntArray, argsort_by_keys, scatter_with_fill


def build_change_gallery(analysis: DiffAnalysis, get_changes_table: Callable[[], Table]) -> GalleryBuilder:
    """Return the gallery for `analysis`. `get_changes_table` is called only when the gallery is rendered."""

    def list_candidates() -> Candidates:
        table = get_changes_table()
        table = table.take(argsort_by_keys(-np.nan_to_num(table.get_column("shift").values)))
        rows = table.source_rows
        assert rows is not None
        label = np.where(analysis.new_label >= 0, analysis.new_label, analysis.old_label)
        return Candidates(rows, table.get_column("change").values, label[rows], analysis.image[rows])

    @cache
    def map_objects_to_rows() -> IntArray:
        table = get_changes_table()
        assert table.source_rows is not None
        return scatter_with_fill(np.arange(len(table)), table.source_rows, len(analysis.image), -1)

    def build_cases(object_indices: IntArray) -> list[Case]:
        changes = get_changes_table().take(map_objects_to_rows()[object_indices]).to_records(keep_message)
        return list(map(build_case, object_indices.tolist(), changes, strict=True))

    def build_case(row: int, change: dict[str, str]) -> Case:
        classes = list(dict.fromkeys(truncate_text(change[key]) for key in ("old_class", "new_class") if change[key]))
        details = [_("Shifted by {shift} pixels", format_shift(float(change["shift"])))] if change["shift"] else []
        if change["old_flags"] != change["new_flags"] and analysis.is_paired[row]:
            details.append(_("Flags: {old} → {new}", change["old_flags"], change["new_flags"]))
        objects = [(0, analysis.old, int(analysis.old_index[row])), (1, analysis.new, int(analysis.new_index[row]))]
        kind, class_name = change["change"], change["new_class"] or change["old_class"] or ""
        heading = join_messages(": ", [kind, " → ".join(classes)])
        return Case(int(analysis.image[row]), kind, class_name, heading, join_messages(" · ", details), objects)

    image_store = open_gallery_store(analysis.new, analysis.options)
    cases = CaseSource([_("Before"), _("After")], analysis.new, image_store, analysis.options, build_cases)
    note = _("The largest moves first, spread over the kinds of change, the classes and the images.")
    note *= analysis.alignment.has_boxes
    spec = GallerySpec(
        _("Gallery"), _("Changes, in pictures"), note, cases, lambda: len(get_changes_table()), list_candidates
    )
    return GalleryBuilder([spec], {"changes": cases.link_table})
