"""The report of `convert`: what was written, changed and dropped."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gtkit.commands.convert.analysis import ConversionAnalysis
from gtkit.commands.convert.editing import CHANGE_LABELS
from gtkit.core.diagnostics import Finding
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _, format_count, join_messages, lowercase_first
from gtkit.reporting.builders import (
    build_findings_sheet,
    build_findings_table,
    build_table_sheet,
    build_warning_blocks,
    sort_by_severity,
)
from gtkit.reporting.inferences import collect_inferences
from gtkit.reporting.model import Block, Column, FileInference, MetricValue, Report, Sheet, Table, Text
from gtkit.reporting.provenance import build_json_report, format_command_line, serialize_input, serialize_options

_MAX_SUMMARY_CHANGES = 20
_SCORING_LOSSES = ("crowd", "difficult", "ignore_region", "score")
_COUNT_LABELS = {"images": _("Images"), "annotations": _("Annotations"), "classes": _("Classes")}


class ConversionReport(Report):
    """The report of `analysis`, whose labels were written to `output_name`."""

    def __init__(self, analysis: ConversionAnalysis, output_name: str) -> None:
        self._analysis, self._output_name = analysis, output_name

    @cached_property
    def findings(self) -> Sequence[Finding]:
        findings = list(self._analysis.findings)
        if losses := [loss for loss in self._analysis.losses if loss.kind in _SCORING_LOSSES]:
            names = join_messages(", ", (lowercase_first(loss.description) for loss in losses))
            message = _("The output lacks data that affects an evaluation: {names}.", names)
            findings.append(Finding(FindingCode.DROPPED_DATA, "warning", message, self._output_name))
        return sort_by_severity(findings)

    @cached_property
    def inferences(self) -> Sequence[FileInference]:
        return collect_inferences(self._analysis.sets)

    @cached_property
    def metric_values(self) -> Sequence[MetricValue]:
        counts = self._analysis.labels.counts
        return [MetricValue(key, label, "count", counts[key]) for key, label in _COUNT_LABELS.items()]

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        return {
            "splits": self._build_split_table,
            "edits": self._build_change_table,
            "dropped": self._build_loss_table,
            "findings": lambda: build_findings_table(self.findings),
        }

    @cached_property
    def summary(self) -> Sheet:
        analysis, labels, changes = self._analysis, self._analysis.labels, self._build_change_table()
        lead = _(
            "Wrote {annotations} on {images} to {path}, as {format}.",
            format_count(len(labels), "annotation"),
            format_count(len(labels.images), "image"),
            self._output_name,
            analysis.target,
        )
        blocks: list[Block] = [Text(lead, "lead")]
        if not analysis.losses:
            blocks.append(Text(_("No data was dropped.")))
        if len(changes) > _MAX_SUMMARY_CHANGES:
            blocks.append(Text(_("There are {count:,} changes. --json lists each.", len(changes))))
        keys = ("change", "image", "class", "detail")
        listing = Table("first_edits", [changes.get_column(key) for key in keys])
        losses = self._build_loss_table()
        tables = (
            self._build_split_table(),
            listing if len(changes) <= _MAX_SUMMARY_CHANGES else self._build_change_count_table(),
            Table("dropped_counts", [losses.get_column(key) for key in ("description", "count")]),
        )
        blocks += [*build_warning_blocks(self.findings), *filter(len, tables)]
        return Sheet(_("Summary"), _("Converted labels"), blocks, is_single_page=True)

    def build_sheets(self, max_rows: int) -> list[Sheet]:
        note = _("Every difference between the input and the output, other than dropped data.")
        return [
            self.summary,
            build_table_sheet(_("Changes"), _("Changes, one by one"), note, self._build_change_table(), max_rows),
            build_findings_sheet(self.tables["findings"]()),
        ]

    def to_dict(self) -> dict[str, Any]:
        analysis = self._analysis
        body = {
            "output": self._output_name,
            "format": analysis.target,
            "counts": analysis.labels.counts,
            "splits": self._build_split_table().to_records(),
            "changes": self._build_change_table().to_records(),
            "dropped": self._build_loss_table().to_records(),
        }
        arguments = [*(labels.source.name for labels in analysis.inputs), "-o", self._output_name]
        settings = serialize_options(analysis.options) | {"sets": list(map(serialize_input, analysis.inputs))}
        return build_json_report(format_command_line("convert", arguments, analysis.options), self, body, settings)

    def _build_split_table(self) -> Table:
        labels = self._analysis.labels
        masks = labels.images.splits.values()
        columns = [
            Column.from_text("split", _("Split"), list(labels.images.splits)),
            Column("images", _("Images"), "count", np.array([mask.sum() for mask in masks])),
            Column("annotations", _("Annotations"), "count", np.array([mask[labels.image].sum() for mask in masks])),
        ]
        return Table("splits", columns)

    def _build_change_table(self) -> Table:
        changes = self._analysis.changes
        columns = [
            Column.from_text("code", _("Code"), [change.code for change in changes]),
            Column.from_text("change", _("Change"), [CHANGE_LABELS[change.code] for change in changes]),
            Column.from_text("file", _("File"), [change.file for change in changes]),
            Column("record", _("Record"), "count", np.array([change.record for change in changes]), optional=True),
            Column.from_text("image", _("Image"), [change.image for change in changes]),
            Column.from_text("class", _("Class"), [change.class_name for change in changes]),
            Column.from_text("detail", _("Detail"), [change.detail for change in changes], "prose"),
        ]
        return Table("edits", columns)

    def _build_change_count_table(self) -> Table:
        counts = Counter(change.code for change in self._analysis.changes)
        columns = [
            Column.from_text("change", _("Change"), [CHANGE_LABELS[code] for code in counts]),
            Column("count", _("Cases"), "count", np.array(list(counts.values()))),
        ]
        return Table("edit_counts", columns)

    def _build_loss_table(self) -> Table:
        losses = self._analysis.losses
        columns = [
            Column.from_text("kind", _("Code"), [loss.kind for loss in losses]),
            Column.from_text("name", _("Name"), [loss.name for loss in losses]),
            Column("count", _("Cases"), "count", np.array([loss.row_count for loss in losses])),
            Column.from_text("description", _("Dropped data"), [loss.description for loss in losses]),
        ]
        return Table("dropped", columns)
