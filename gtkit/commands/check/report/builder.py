"""Assemble the sheets and the JSON document of `check`."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from gtkit.commands.check.analysis import DatasetCheck
from gtkit.commands.check.report import sheets, split_tables, tables
from gtkit.commands.check.report.gallery import build_problem_gallery
from gtkit.commands.check.report.summary import build_summary_sheet
from gtkit.commands.check.report.terms import get_terms
from gtkit.core.diagnostics import Finding
from gtkit.i18n.message import _
from gtkit.reporting.builders import build_findings_table
from gtkit.reporting.inferences import build_inference_facts, collect_inferences
from gtkit.reporting.model import Block, FileInference, KeyValueTable, MetricValue, Report, Sheet, Table
from gtkit.reporting.provenance import (
    build_input_facts,
    build_json_report,
    build_run_facts,
    format_command_line,
    serialize_input,
    serialize_options,
)

_ROLE_LABELS = {"set": _("Set"), "predictions": _("Predictions")}
_DEFINITIONS = [
    (
        _("Error"),
        _("A record that cannot be right, or something that stops other commands. The command then exits with 1."),
    ),
    (_("Warning"), _("Probably a mistake, and it may change the figures.")),
    (_("Info"), _("Says how something was read.")),
]
_BOX_DEFINITIONS = [
    (_("Size"), _("The side of a square with the object's area: the stored area, or else that of its box.")),
    (_("Small, medium, large"), _("A size below 32 pixels, from 32 to 96, and above 96.")),
    (
        _("Annotations"),
        _("Those that could be read. A record that could not is listed as a problem, and not counted."),
    ),
]


class CheckReport(Report):
    """The report of a `DatasetCheck`."""

    def __init__(self, analysis: DatasetCheck) -> None:
        self.analysis = analysis
        self._sets = {"set": analysis.subject} | (
            {} if analysis.predictions is None else {"predictions": analysis.predictions}
        )

    @cached_property
    def findings(self) -> Sequence[Finding]:
        return [problem.finding for problem in self.analysis.problems]

    @cached_property
    def inferences(self) -> Sequence[FileInference]:
        return collect_inferences([*(check.subject for check in self.analysis.checks), *list(self._sets.values())[1:]])

    @cached_property
    def counts(self) -> dict[str, int]:
        cases = {
            f"{severity}s": sum(
                len(problem) for problem in self.analysis.problems if problem.finding.severity == severity
            )
            for severity in ("error", "warning")
        }
        return self.analysis.subject.counts | cases

    @cached_property
    def metric_values(self) -> Sequence[MetricValue]:
        statistics, counts = self.analysis.statistics, self.counts
        per_image, sides = statistics.per_image, statistics.sides
        terms = get_terms(self.analysis)
        labels = {"images": _("Images"), "annotations": terms.annotations, "classes": _("Classes")}
        mean = float(per_image.mean()) if len(per_image) else np.nan
        metrics = [
            *(MetricValue(key, label, "count", counts[key]) for key, label in labels.items()),
            MetricValue(
                "unused_classes", _("Classes never used"), "count", int(np.sum(statistics.by_class["annotations"] == 0))
            ),
            MetricValue("empty_images", terms.empty_images, "count", int(np.sum(per_image == 0))),
            MetricValue("ignored", _("Crowd or ignored"), "count", int(self.analysis.subject.ignored.sum())),
            MetricValue("mean_per_image", _("Per image, on average"), "pixels", mean),
            MetricValue("most_per_image", _("Per image, at most"), "count", int(per_image.max(initial=0))),
        ]
        median = np.nan if sides is None or not len(sides) else float(np.median(sides))
        return [*metrics, MetricValue("median_size", _("Median size in pixels"), "pixels", median)]

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        analysis = self.analysis
        builders: dict[str, Callable[[], Table]] = {
            "kinds": partial(tables.build_problem_type_table, analysis.problems),
            "problems": partial(tables.build_problem_table, analysis.problems),
            "classes": partial(tables.build_class_table, analysis),
            "sizes": partial(tables.build_size_table, analysis),
            "per_image": partial(tables.build_per_image_table, analysis),
            "findings": partial(build_findings_table, self.findings),
        }
        if analysis.splits:
            builders["splits"] = partial(split_tables.build_split_table, analysis)
            builders["split_classes"] = partial(split_tables.build_split_class_table, analysis)
        return {key: cache(builder) for key, builder in builders.items()}

    @cached_property
    def summary(self) -> Sheet:
        return build_summary_sheet(self.analysis, self.counts, self.metric_values)

    def build_panels(self) -> list[Block]:
        return [*sheets.build_histogram_charts(self.analysis)]

    def build_sheets(self, rows: int) -> list[Sheet]:
        """Return the sheets, with the Problems sheet truncated to `rows` rows."""
        analysis, result = self.analysis, [self.summary]
        if analysis.problems:
            gallery = build_problem_gallery(analysis, analysis.image_store)
            problem_sheet = sheets.build_problem_sheet(analysis, gallery.link_tables(self.tables)["problems"](), rows)
            result += [sheets.build_advice_sheet(analysis), problem_sheet, *gallery.sheets]
        if analysis.splits:
            result.append(sheets.build_split_sheet(analysis))
        return [*result, *sheets.build_makeup_sheets(analysis), sheets.build_class_sheet(analysis), self._build_about()]

    def _build_about(self) -> Sheet:
        provenance = [
            fact
            for role, annotation_set in self._sets.items()
            for fact in build_input_facts(_ROLE_LABELS[role], annotation_set)
        ]
        about = [
            KeyValueTable(_("How this report was made"), [*provenance, *build_run_facts(self._command_line)]),
            *build_inference_facts(self.inferences),
            KeyValueTable(_("Definitions"), _DEFINITIONS + _BOX_DEFINITIONS * self.analysis.has_boxes),
        ]
        return Sheet(_("About"), _("About this report"), about, is_single_page=True)

    @property
    def _command_line(self) -> str:
        # One table may hold both sets.
        names = {labels.source.path: labels.source.name for labels in self._sets.values()}
        return format_command_line("check", list(names.values()), self.analysis.options)

    def to_dict(self) -> dict[str, Any]:
        body = {
            "counts": self.counts,
            "makeup": {metric.key: metric.json_value for metric in self.metric_values if metric.key not in self.counts},
            **{key: table().to_records() for key, table in self.tables.items() if key != "findings"},
        }
        options = serialize_options(self.analysis.options) | {
            role: serialize_input(annotation_set) for role, annotation_set in self._sets.items()
        }
        return build_json_report(self._command_line, self, body, options)
