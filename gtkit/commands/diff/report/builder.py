"""Assemble the sheets and the JSON document of `diff`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any, ClassVar

import numpy as np

from gtkit.commands.diff.analysis import DiffAnalysis
from gtkit.commands.diff.report import tables, views
from gtkit.commands.diff.report.digest import build_class_digest
from gtkit.commands.diff.report.gallery import build_change_gallery
from gtkit.commands.diff.report.insights import build_insights
from gtkit.commands.diff.report.messages import DEFINITIONS, NOTES, build_summary_sentences, describe_tolerance_rule
from gtkit.i18n.message import _, join_messages
from gtkit.metrics.expression import Expression
from gtkit.reporting.builders import build_findings_sheet, build_warning_blocks
from gtkit.reporting.class_matrix import ClassMatrixBuilder
from gtkit.reporting.inferences import build_inference_facts, collect_inferences
from gtkit.reporting.model import (
    Block,
    ColumnLayout,
    Contents,
    FileInference,
    InsightList,
    KeyValueTable,
    MetricList,
    MetricTiles,
    MetricValue,
    Sheet,
    Table,
    Text,
)
from gtkit.reporting.provenance import (
    build_input_facts,
    build_json_report,
    build_run_facts,
    format_command_line,
    serialize_input,
    serialize_options,
)
from gtkit.reporting.symmetric_builders import (
    MATCHING_RULE,
    SymmetricReport,
    build_column_variables,
    build_listing_sheet,
    describe_overlap_rule,
)
from gtkit.utils.arrays import BoolArray

_TABLE_BUILDERS = {
    "changes": tables.build_change_table,
    "class_changes": tables.build_class_change_table,
    "relabellings": tables.build_relabelling_table,
    "classes": tables.build_class_table,
    "images": tables.build_image_table,
}
_SHEETS = {
    "changes": (_("Changes"), _("Changes, one by one")),
    "class_changes": (_("Class changes"), _("Classes renamed, merged, added or removed")),
    "relabellings": (_("Relabelled"), _("From which class to which")),
    "classes": (_("Classes"), _("Changes by class")),
    "images": (_("Images"), _("Changes by image")),
}
_IMAGE_COUNT_LABELS = {
    "before": _("Before"),
    "after": _("After"),
    "added": _("Added", context="images"),
    "removed": _("Removed", context="images"),
}
_DETAIL_LABELS = {
    "flag_changed": _("With a flag changed"),
    "relabelled_and_moved": _("Relabelled and moved"),
    "relabelled_with_class": _("Relabelled with their whole class"),
    "added_with_image": _("Added with their image"),
    "removed_with_image": _("Removed with their image"),
    "possibly_moved": _("Removed, or moved far"),
}


class DifferenceReport(SymmetricReport[DiffAnalysis]):
    """The report of a `DiffAnalysis`. `names` holds the display names of the two versions."""

    notes = NOTES
    definitions: Sequence[tuple[str, str]] = DEFINITIONS
    meanings: ClassVar[Mapping[str, str]] = {
        "unchanged": _("The same class, in the same place."),
        "moved": _("The same class, but shifted, resized or reshaped."),
        "relabelled": _("Another class, in the same place or not."),
        "added": _("Objects only in the new version."),
        "removed": _("Objects only in the old version."),
    }
    omitted_keys: frozenset[str] = frozenset()
    """The metrics and columns that do not apply."""
    total_labels = (_("Objects"), _("Objects before"), _("Objects after"), _("Old objects unchanged"))

    def __init__(self, analysis: DiffAnalysis, names: Sequence[str]) -> None:
        super().__init__(analysis, analysis.findings)
        self._names = names
        self.gallery = build_change_gallery(analysis, cache(partial(tables.build_change_table, analysis)))

    def _get_table_builders(self) -> Mapping[str, Callable[[DiffAnalysis], Table]]:
        return _TABLE_BUILDERS

    def _describe_rules(self) -> list[str]:
        return [describe_overlap_rule(self.analysis.options), describe_tolerance_rule(self.analysis)]

    def _list_rule_facts(self) -> list[tuple[str, str]]:
        overlap_rule, tolerance_rule = self._describe_rules()
        return [
            (_("Matching rule"), overlap_rule + " " + MATCHING_RULE),
            (_("Tolerance"), _("{rule} Objects within it are paired however little they overlap.", tolerance_rule)),
        ]

    @cached_property
    def inferences(self) -> Sequence[FileInference]:
        return collect_inferences(self.analysis.alignment.sets)

    @cached_property
    def metric_values(self) -> Sequence[MetricValue]:
        return [metric for group in self._metric_groups for metric in group.items]

    @cached_property
    def _metric_groups(self) -> list[MetricList]:
        analysis, variables = self.analysis, build_column_variables(self.analysis.counts)
        title, old_label, new_label, proportion_label = self.total_labels
        retained = (
            variables["unchanged"] + variables["moved"] if analysis.alignment.has_boxes else variables["unchanged"]
        )
        paired = retained + variables["relabelled"]
        old, new = paired + variables["removed"], paired + variables["added"]
        unchanged_proportion = variables["unchanged"] / Expression.from_variable("old_objects", old.value)
        (in_old, in_new) = analysis.alignment.lists_image
        changed_image_count = self.tables["images"]().get_column("status").to_list().count("changed")
        images = {"before": in_old.sum(), "after": in_new.sum(), "added": np.sum(~in_old), "removed": np.sum(~in_new)}
        groups = {
            title: [
                MetricValue(key, tables.CHANGE_TYPE_LABELS[key], "count", count, meaning=self.meanings.get(key, ""))
                for key, count in analysis.counts.items()
            ],
            _("In detail"): [
                MetricValue(key, _DETAIL_LABELS[key], "count", count) for key, count in analysis.details.items()
            ],
            _("In all"): [
                MetricValue("old_objects", old_label, "count", float(old.value), old.formula),
                MetricValue("new_objects", new_label, "count", float(new.value), new.formula),
                MetricValue(
                    "unchanged_share",
                    proportion_label,
                    "percent",
                    float(unchanged_proportion.value),
                    unchanged_proportion.formula,
                ),
            ],
            _("Images"): [
                *(
                    MetricValue(f"images_{key}", _IMAGE_COUNT_LABELS[key], "count", int(count))
                    for key, count in images.items()
                ),
                MetricValue("images_changed", _("In both, with changes"), "count", changed_image_count),
            ],
        }
        return [
            MetricList(group_title, [item for item in items if item.key not in self.omitted_keys], brief=True)
            for group_title, items in groups.items()
        ]

    @cached_property
    def _matrix_builder(self) -> ClassMatrixBuilder:
        return views.create_matrix_builder(self.analysis)

    @cached_property
    def summary(self) -> Sheet:
        lead, *other_sentences = build_summary_sentences(self.analysis)
        objects, details, totals, images = self._metric_groups
        nonzero_details = [metric for metric in details.items if metric.value]
        detail_blocks: list[Block] = [MetricList(details.title, nonzero_details, brief=True)] * bool(nonzero_details)
        rules = join_messages(" ", self._describe_rules())
        blocks: list[Block] = [
            Text(lead, "lead"),
            *map(Text, other_sentences),
            *[Text(rules, "note")] * bool(rules),
            *build_warning_blocks(self.findings),
            MetricTiles(objects.items),
            *self._build_insight_blocks(),
            ColumnLayout([[self._matrix_builder.build_summary_matrix()], [totals, *detail_blocks], [images]]),
            Contents(),
        ]
        title = self.analysis.options.title or _("What changed in the labels")
        return Sheet(_("Summary"), title, blocks, subtitle=_("From {old} to {new}.", *self._names), is_dashboard=True)

    def _build_insight_blocks(self) -> list[Block]:
        """Return the insights, beside the most changed classes if there are several."""
        if not (insights := build_insights(self.analysis)):
            return []
        classes = views.build_most_changed_table(self.tables["classes"]())
        stacks: list[list[Block]] = [[InsightList(insights)], [classes]]
        return [ColumnLayout(stacks[: 1 + (len(classes) > 1)])]

    def build_details(self) -> list[Block]:
        return [build_class_digest(self.tables["classes"]())]

    def build_panels(self) -> list[Block]:
        return [build_class_digest(self.tables["classes"]())]

    def build_sheets(self, rows: int) -> list[Sheet]:
        """Return the sheets, with listings truncated to `rows` rows. Empty listings are omitted, except Changes."""
        shown_tables = {key: self.gallery.link_tables(self.tables)[key]() for key in _SHEETS}
        shown_tables["classes"] = views.sort_by_change_count(shown_tables["classes"])
        listings = [
            build_listing_sheet(*_SHEETS[key], self.format_note(self.notes[key], self.analysis.alignment), table, rows)
            for key, table in shown_tables.items()
            if len(table) or key == "changes"
        ]
        return [
            self.summary,
            *listings,
            *self._matrix_builder.build_sheets(_("Classes before and after")),
            *self.gallery.sheets,
            build_findings_sheet(self.tables["findings"]()),
            self._build_about_sheet(),
        ]

    def to_dict(self) -> dict[str, Any]:
        analysis, (in_old, in_new) = self.analysis, self.analysis.alignment.lists_image

        def get_image_names(mask: BoolArray) -> list[str]:
            return [analysis.alignment.images.display_names[row] for row in np.flatnonzero(mask).tolist()]

        body = {
            "unit": "object" if analysis.alignment.has_boxes else "label",
            "counts": analysis.counts,
            "details": analysis.details,
            "images": {
                "added": get_image_names(~in_old),
                "removed": get_image_names(~in_new),
                "resized": get_image_names(analysis.alignment.has_size_conflict),
            },
            **self.get_records("class_changes", "relabellings", "classes", "changes"),
        }
        sets = {
            role: serialize_input(annotation_set)
            for role, annotation_set in zip(("old", "new"), analysis.inputs, strict=True)
        }
        return build_json_report(self._command_line, self, body, serialize_options(analysis.options) | sets)

    @property
    def _command_line(self) -> str:
        return format_command_line(
            "diff", [annotation_set.source.name for annotation_set in self.analysis.inputs], self.analysis.options
        )

    def _build_about_sheet(self) -> Sheet:
        analysis = self.analysis
        provenance = [
            *self._list_rule_facts(),
            *build_input_facts(_("Old version"), analysis.inputs[0]),
            *build_input_facts(_("New version"), analysis.inputs[1]),
            *build_run_facts(self._command_line),
        ]
        blocks = [
            KeyValueTable(_("How this report was made"), provenance),
            *build_inference_facts(self.inferences),
            KeyValueTable(_("Definitions"), self.definitions),
        ]
        return Sheet(_("About"), _("About this report"), blocks, is_single_page=True)
