"""The report of `compare`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.report import tables
from gtkit.commands.compare.report.charts import build_curve_sheet
from gtkit.commands.compare.report.classes import build_class_sheets
from gtkit.commands.compare.report.confusion import build_confusion_sheets
from gtkit.commands.compare.report.digest import build_detail_blocks, build_panel_blocks
from gtkit.commands.compare.report.gallery import ComparisonGallery
from gtkit.commands.compare.report.headline import describe_ranking
from gtkit.commands.compare.report.serialization import serialize_ranking, serialize_sets
from gtkit.commands.compare.report.sheets import build_about_sheet
from gtkit.commands.compare.report.summary import build_summary_sheet
from gtkit.commands.compare.report.terms import get_terms
from gtkit.core.diagnostics import Finding
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.reporting.builders import (
    MAX_ROWS,
    build_findings_sheet,
    build_findings_table,
    build_table_sheet,
    sort_by_severity,
)
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Block, FileInference, MetricValue, Report, Sheet, Table
from gtkit.reporting.provenance import build_json_report, format_command_line, serialize_finding, serialize_options
from gtkit.reporting.symmetric_builders import describe_box_units
from gtkit.utils.arrays import argsort_by_keys


class ComparisonReport(Report):
    """The sheets, tables and JSON of a comparison, each built on first access."""

    def __init__(self, analysis: ComparisonAnalysis, requirement_results: tables.RequirementResults) -> None:
        self.analysis, self.set_summaries = analysis, analysis.set_summaries
        self.requirement_results = requirement_results
        self.gallery = ComparisonGallery(analysis)

    @cached_property
    def summary(self) -> Sheet:
        return build_summary_sheet(self.analysis, self.requirement_results, self.tables, self.findings)

    @cached_property
    def findings(self) -> Sequence[Finding]:
        """The findings of all sets. Where sets share a file name, the set name replaces it."""
        failures = self.analysis.failures
        files = {entry.name: entry.source.name for entry in self.analysis.entries.values()}
        files |= {name: failure.file for name, failure in failures.items()}
        file_counts = Counter(files.values())

        def disambiguate_file(name: str, finding: Finding) -> Finding:
            return (
                replace(finding, file=name)
                if finding.file == files[name] and file_counts[finding.file] > 1
                else finding
            )

        failure_findings = [
            disambiguate_file(name, replace(failure, message=_("This set is left out. {message}", failure.message)))
            for name, failure in failures.items()
        ]
        set_findings = [
            disambiguate_file(name, finding)
            for name, set_summary in self.set_summaries.items()
            for finding in set_summary.findings
        ]
        unused_names_count = sum(finding.code == FindingCode.UNUSED_NAMES for finding in set_findings)
        if unused_names_count < len(self.set_summaries):  # at least one set used --names
            set_findings = [finding for finding in set_findings if finding.code != FindingCode.UNUSED_NAMES]
        return sort_by_severity(
            dict.fromkeys([*failure_findings, *self.analysis.findings, *set_findings, *self.gallery.findings])
        )

    @cached_property
    def inferences(self) -> Sequence[FileInference]:
        """Sets whose files have the same name are listed under the set's name."""
        file_counts = Counter(entry.source.name for entry in self.analysis.entries.values())
        entries = [entry for set_summary in self.set_summaries.values() for entry in set_summary.truth_inferences]
        entries += [
            FileInference(file if file_counts[file] == 1 else name, inference)
            for name, set_summary in self.set_summaries.items()
            for file, inference in set_summary.inferences
        ]
        return list(dict.fromkeys(entries))

    @property
    def metric_values(self) -> Sequence[MetricValue]:
        analysis = self.analysis
        return [
            MetricValue("sets", _("Sets compared"), "count", len(analysis.entries)),
            MetricValue("failed", _("Sets that cannot be used"), "count", len(analysis.failures)),
            MetricValue("objects", get_terms(analysis).total_label, "count", analysis.positive_count),
            MetricValue("never_found", get_terms(analysis).never_found_label, "count", len(analysis.never_found)),
        ]

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        analysis, set_summaries = self.analysis, self.set_summaries
        builders: dict[str, Callable[[], Table]] = {
            "leaderboard": partial(tables.build_leaderboard_table, analysis, self.requirement_results),
            "differences": partial(tables.build_difference_table, analysis),
            "classes": partial(
                tables.concatenate_set_tables,
                "classes",
                {name: set_summary.classes for name, set_summary in set_summaries.items()},
            ),
            "curves": partial(tables.build_curve_table, set_summaries),
            "confusion": partial(tables.build_confusion_table, set_summaries),
            "changes": partial(tables.build_change_table, analysis),
            "never_found": partial(tables.build_never_found_table, analysis),
            "findings": lambda: build_findings_table(self.findings),
        }
        if analysis.detector:
            builders["detector_leaderboard"] = partial(tables.build_detector_leaderboard_table, analysis.detector)
        if analysis.options.require:
            builders["gates"] = partial(tables.build_gate_table, self.requirement_results)
        return {key: cache(builder) for key, builder in builders.items()}

    def build_details(self) -> list[Block]:
        return build_detail_blocks(self.analysis)

    def build_panels(self) -> list[Block]:
        return build_panel_blocks(self.analysis, self.tables["curves"]())

    def build_sheets(self, max_rows: int) -> list[Sheet]:
        analysis, table_builders = self.analysis, self.gallery.link_tables(self.tables)
        sheets, terms = [self.summary], get_terms(analysis)

        def add_table_sheet(key: str, name: str, title: str, note: str, limit: int = MAX_ROWS) -> None:
            if key in table_builders and len(table := table_builders[key]()):
                if key == "gates":  # failures first
                    table = table.take(argsort_by_keys(table.get_column("result").values))
                elif key in ("differences", "changes"):
                    table = tables.sort_by_rank(table, analysis.ranking.names)
                sheet = build_table_sheet(name, title, note, replace(table, title=""), limit)
                sheets.append(replace(sheet, is_printed=len(table) <= tables.MAX_PRINTED_ROWS))

        add_table_sheet("leaderboard", _("Leaderboard"), _("All sets, the best first"), describe_ranking(analysis))
        if analysis.detector:
            title, note = _("As detectors, after NMS"), describe_ranking(analysis.detector)
            add_table_sheet("detector_leaderboard", _("Detector leaderboard"), title, note)
        note = _("The value of a delta or a verdict is the set minus the baseline. An undefined value fails.")
        add_table_sheet("gates", _("Requirements"), _("Each set against the requirements"), note)
        title = _('Each set against the baseline, "{name}"', truncate_text(analysis.baseline))
        note = _("A difference above 0 favours the set. About explains the interval and the verdict.")
        add_table_sheet("differences", _("Differences"), title, note)
        sheets += build_class_sheets(analysis)
        if len(curves := table_builders["curves"]()):
            sheets.append(build_curve_sheet(analysis, curves))
        sheets += build_confusion_sheets(analysis, self.gallery.link_matrices)
        units_note = describe_box_units(tables.has_normalized_boxes(analysis))
        note = terms.change_note.format(boxes=units_note)
        add_table_sheet("changes", _("Changes"), _("What changed from the baseline"), note, max_rows)
        note = terms.never_found_note.format(boxes=units_note)
        add_table_sheet("never_found", terms.never_found_sheet, terms.never_found_title, note, max_rows)
        galleries = self.gallery.sheets if analysis.has_boxes or analysis.options.images else []
        finding_sheets = [build_findings_sheet(table_builders["findings"]())] * bool(self.findings)
        return [
            *sheets,
            *(replace(sheet, is_printed=False) for sheet in galleries),
            *finding_sheets,
            build_about_sheet(analysis, self._command_line, self.inferences),
        ]

    @property
    def _command_line(self) -> str:
        analysis = self.analysis
        files = [analysis.truth.source.name, *(analysis.entries[name].source.name for name in self.set_summaries)]
        return format_command_line(
            "compare", list(dict.fromkeys(files)) if analysis.options.by else files, analysis.options
        )

    def to_dict(self) -> dict[str, Any]:
        analysis, baseline = self.analysis, self.set_summaries[self.analysis.baseline]
        body: dict[str, Any] = {
            "unit": baseline.unit,
            "images": baseline.scope.to_dict(),
            "baseline": analysis.baseline,
            "ranked_by": analysis.ranking.key,
            **serialize_ranking(analysis),
            "sets": serialize_sets(analysis, self.requirement_results),
            "failed": [{"name": name, **serialize_finding(finding)} for name, finding in analysis.failures.items()],
            "objects": {"total": analysis.positive_count, "never_found": len(analysis.never_found)},
        }
        if analysis.detector:
            body["detector"] = serialize_ranking(analysis.detector)
        options = serialize_options(analysis.options) | {
            "protocol": baseline.protocol,
            "truth": baseline.input_metadata["truth"],
        }
        return build_json_report(self._command_line, self, body, options)
