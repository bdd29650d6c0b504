"""The report of `evaluate` and `windows`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

from gtkit.commands.evaluate.report import tables
from gtkit.commands.evaluate.report.about import build_about_sheet, format_command, serialize_effective_options
from gtkit.commands.evaluate.report.analysis_sheets import (
    build_detector_sheet,
    build_error_sheet,
    build_label_review_sheet,
    build_slice_sheet,
)
from gtkit.commands.evaluate.report.analysis_tables import make_analysis_table_builders
from gtkit.commands.evaluate.report.classes import build_class_sheet, build_presence_sheet
from gtkit.commands.evaluate.report.confusion import build_confusion_sheets
from gtkit.commands.evaluate.report.digest import build_detail_blocks, build_panel_blocks
from gtkit.commands.evaluate.report.fit_and_counting import build_fit_sheet
from gtkit.commands.evaluate.report.gallery import build_mistake_gallery
from gtkit.commands.evaluate.report.insights import build_insights
from gtkit.commands.evaluate.report.metrics import (
    build_count_metrics,
    build_curve_metrics,
    build_headline_metrics,
    build_metric_groups,
    build_rate_metrics,
)
from gtkit.commands.evaluate.report.precision_recall import build_class_curve_sheet
from gtkit.commands.evaluate.report.scope import get_scope
from gtkit.commands.evaluate.report.serialization import serialize_analysis, serialize_confusion, serialize_miss_rates
from gtkit.commands.evaluate.report.size_ranges import (
    build_size_range_sheet,
    make_size_range_table_builders,
    serialize_classes,
    serialize_size_ranges,
)
from gtkit.commands.evaluate.report.summary import build_summary_sheet, label_mean_ap
from gtkit.commands.evaluate.report.thresholds import build_curve_sheet, build_threshold_sheet
from gtkit.core.diagnostics import Finding
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.evaluation.error_analysis import ErrorAnalysis
from gtkit.evaluation.slicing import Attributes
from gtkit.i18n.message import _
from gtkit.reporting.builders import build_findings_sheet, build_findings_table, build_table_sheet, sort_by_severity
from gtkit.reporting.inferences import collect_inferences
from gtkit.reporting.localization import ENGLISH
from gtkit.reporting.model import Block, FileInference, Insight, MetricList, MetricValue, Report, Sheet, Table, Text
from gtkit.reporting.protocol_definitions import PROTOCOL_TITLES
from gtkit.reporting.provenance import build_json_report
lazy from gtkit.commands.evaluate.baseline.comparison import build_gate_data
lazy from gtkit.commands.evaluate.report.deltas import (
    build_class_delta_table,
    build_delta_sheet,
    build_delta_table,
    serialize_baseline,
)
lazy from gtkit.commands.evaluate.report.keypoints import build_keypoint_sheet, build_keypoint_table

_METRIC_KEYS = ("accuracy", "precision", "recall", "specificity", "f1", "ap", "ap50")
_GROUP_TITLES = {
    "macro": _("Average of the classes (macro)"),
    "weighted": _("Average of the classes, weighted by size"),
    **PROTOCOL_TITLES,
}


class EvaluationReport(Report):
    """The sheets, tables and JSON of one evaluation, each built on first access."""

    def __init__(self, evaluation: BaseEvaluation, attributes: Attributes | None = None) -> None:
        self.evaluation, self.analysis = evaluation, ErrorAnalysis(evaluation, attributes)
        self.gallery = build_mistake_gallery(evaluation)

    @cached_property
    def _advised_insights(self) -> list[Insight]:
        return build_insights(self.analysis)

    @property
    def insights(self) -> list[str]:
        return [insight.text for insight in self._advised_insights]

    @cached_property
    def detector(self) -> EvaluationReport | None:
        detector = self.evaluation.detector if isinstance(self.evaluation, ClassificationEvaluation) else None
        return EvaluationReport(detector) if detector else None

    @cached_property
    def summary(self) -> Sheet:
        return build_summary_sheet(self.evaluation, self._advised_insights)

    @cached_property
    def findings(self) -> Sequence[Finding]:
        return sort_by_severity([*self.evaluation.findings, *self.gallery.findings])

    @cached_property
    def inferences(self) -> Sequence[FileInference]:
        return collect_inferences([self.evaluation.truth, self.evaluation.predictions])

    @cached_property
    def metric_groups(self) -> dict[str, list[MetricValue]]:
        return build_metric_groups(self.evaluation)

    @cached_property
    def metric_values(self) -> Sequence[MetricValue]:
        detail_metrics = [metric for group in self.metric_groups.values() for metric in group]
        detector_metrics = self.detector.metric_values if self.detector else []
        detail_metrics += [
            replace(detector_metric, key=f"detector_{detector_metric.key}", formula=None)
            for detector_metric in detector_metrics
        ]
        return (
            build_count_metrics(self.evaluation)
            + build_headline_metrics(self.evaluation)
            + build_curve_metrics(self.evaluation)
            + detail_metrics
        )

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        evaluation = self.evaluation
        builders: dict[str, Callable[[], Table]] = {
            "confusion": partial(tables.build_confusion_table, evaluation),
            "confused": partial(tables.build_confused_pair_table, evaluation),
            "classes": partial(tables.build_class_table, evaluation),
            "images": partial(tables.build_image_table, evaluation),
            "mistakes": lambda: tables.build_mistake_table(evaluation, evaluation.mistakes),
            "thresholds": partial(tables.build_threshold_table, evaluation),
            **make_analysis_table_builders(self.analysis),
            "deltas": lambda: build_delta_table(evaluation),
            "findings": lambda: build_findings_table(self.findings),
        }
        if isinstance(evaluation, DetectionEvaluation):
            builders["presence"] = partial(tables.build_presence_table, evaluation)
        if isinstance(evaluation, ClassificationEvaluation) and evaluation.unit == "window":
            builders["unreached"] = partial(tables.build_unreached_table, evaluation)
        if evaluation.options.uses_keypoints:
            builders["keypoints"] = partial(build_keypoint_table, evaluation)
        if evaluation.options.size_range:
            builders |= make_size_range_table_builders(evaluation)
        if detector := self.detector:
            builders["detector_classes"] = detector.tables["classes"]
            builders["detector_miss_rates"] = lambda: replace(
                detector.tables["miss_rates"](), key="detector_miss_rates"
            )
        return {key: cache(builder) for key, builder in builders.items()}

    def build_details(self) -> list[Block]:
        evaluation = self.evaluation
        blocks = build_detail_blocks(evaluation, self.tables["classes"](), self.metric_groups)
        if evaluation.baseline and evaluation.class_view.is_multiclass:
            blocks.append(build_class_delta_table(evaluation, evaluation.baseline))
        return blocks

    def build_panels(self) -> list[Block]:
        return build_panel_blocks(self.evaluation, self.tables)

    def build_sheets(self, max_rows: int) -> list[Sheet]:
        """Build the sheets: results, error analysis, thresholds, individual cases, then reference material.

        `max_rows` limits the tables that grow with the input.
        """
        evaluation = self.evaluation
        table_builders = self.gallery.link_tables(self.tables) | {
            "thresholds": cache(partial(tables.build_threshold_table, evaluation, for_display=True))
        }
        sheets = [self.summary]
        if evaluation.requirement_results:
            note = _("A figure that is undefined fails its requirement.")
            sheets.append(build_table_sheet(_("Requirements"), _("Pass or fail"), note, table_builders["gates"]()))
        if evaluation.baseline:
            sheets.append(build_delta_sheet(table_builders["deltas"](), max_rows))
        sheets += [
            *build_confusion_sheets(evaluation, table_builders["confused"]()),
            build_class_sheet(evaluation.class_view, table_builders["classes"]()),
        ]
        if "keypoints" in table_builders:
            sheets.append(build_keypoint_sheet(table_builders["keypoints"]()))
        if isinstance(evaluation, ClassificationEvaluation) and evaluation.detector:
            sheets.append(build_detector_sheet(evaluation.detector, table_builders["detector_miss_rates"]()))
        sheets += [
            build_error_sheet(
                evaluation, table_builders["reasons"](), table_builders["errors"](), self.analysis.errors
            ),
            build_slice_sheet(table_builders["slices"]()),
        ]
        if evaluation.options.size_range:
            sheets.append(build_size_range_sheet(evaluation, table_builders))
        if isinstance(evaluation, DetectionEvaluation):
            sheets.append(build_fit_sheet(evaluation, self.metric_groups, table_builders["classes"]()))
        if evaluation.curves and len(table_builders["thresholds"]()):
            sheets += [
                build_threshold_sheet(evaluation, evaluation.curves, table_builders),
                build_curve_sheet(evaluation, table_builders),
                build_class_curve_sheet(evaluation),
            ]
        note = _("The images with the most mistakes come first.")
        listings = [build_table_sheet(_("Images"), _("Results by image"), note, table_builders["images"](), max_rows)]
        if len(mistakes := table_builders["mistakes"]()):
            listings.append(
                build_table_sheet(
                    _("Mistakes"), _("Mistakes, one by one"), self._describe_mistake_table(), mistakes, max_rows
                )
            )
        if "unreached" in table_builders and len(unreached := table_builders["unreached"]()):
            note = (
                _("No window that was judged for their class overlaps these objects enough.")
                if evaluation.aligned.is_multi_label
                else _("No window overlaps these objects enough, so the classifier never saw them.")
            ) + self._describe_box_units()
            listings.append(
                build_table_sheet(_("Unreached"), _("Objects that no window reaches"), note, unreached, max_rows)
            )
        sheets += [replace(sheet, is_printed=False) for sheet in listings]
        sheets += self.gallery.sheets
        sheets.append(build_label_review_sheet(evaluation, table_builders["label_errors"](), max_rows))
        if "presence" in table_builders:
            sheets.append(build_presence_sheet(evaluation, table_builders["presence"]()))
        sheets.append(Sheet(_("Metrics"), _("More metrics"), self._build_metric_blocks(), is_single_page=True))
        return [
            sheet
            for sheet in [
                *sheets,
                build_findings_sheet(table_builders["findings"]()),
                build_about_sheet(evaluation, self.inferences),
            ]
            if sheet.blocks
        ]

    def _describe_mistake_table(self) -> str:
        if self.evaluation.predictions.score is None:
            note = _("False alarms, then misses. About explains the reasons.")
        else:
            note = _("False alarms, the most confident first; then misses. About explains the reasons.")
        return note if self.evaluation.unit == "image" else note + self._describe_box_units()

    def _describe_box_units(self) -> str:
        evaluation = self.evaluation
        units = (
            _("shares of the image's size")
            if evaluation.truth.is_normalized or evaluation.predictions.is_normalized
            else _("pixels")
        )
        return _(" Boxes are in {measure} from the image's top left corner, which is 0, 0.", units)

    def _build_metric_blocks(self) -> list[Block]:
        evaluation = self.evaluation
        micro_keys = ("precision", "recall", "f1") if evaluation.is_multiclass else ()
        metrics = [metric for metric in build_headline_metrics(evaluation) if metric.key not in micro_keys]
        blocks: list[Block] = [MetricList(_("Metrics"), label_mean_ap(evaluation, metrics))] if metrics else []
        if evaluation.is_multiclass:
            note = _("Micro figures give every case the same weight. Macro figures give every class the same weight.")
            micro_metrics = [
                metric
                for metric in build_rate_metrics(evaluation, "micro_")
                if metric.key.removeprefix("micro_") in micro_keys
            ]
            blocks += [Text(note, "note"), MetricList(_("All classes together (micro)"), micro_metrics)]
        is_visible = dict.fromkeys(("macro", "weighted"), evaluation.class_view.is_multiclass) | dict.fromkeys(
            PROTOCOL_TITLES, evaluation.curves is not None
        )
        return blocks + [
            MetricList(_GROUP_TITLES[key], group) for key, group in self.metric_groups.items() if is_visible.get(key)
        ]

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        return dict.fromkeys(_METRIC_KEYS) | {
            metric.key: metric.json_value for metric in build_headline_metrics(self.evaluation)
        }

    @cached_property
    def intervals(self) -> dict[str, list[float] | None]:
        return {metric.key: metric.bounds for metric in build_rate_metrics(self.evaluation) if metric.interval}

    @property
    def counts(self) -> dict[str, int | None]:
        return {key: self.evaluation.confusion.totals[key] for key in ("tp", "fp", "fn", "tn", "ignored")}

    def serialize_metric_group(self, name: str) -> dict[str, Any]:
        """Return the values of the metric group `name`, keyed without the group's prefix."""
        return {metric.key.removeprefix(f"{name}_"): metric.json_value for metric in self.metric_groups[name]}

    def to_dict(self) -> dict[str, Any]:
        evaluation, table_builders = self.evaluation, self.tables
        body = {"images": get_scope(evaluation).to_dict()} | self._serialize_results()
        body |= {
            key: table_builders[key]().to_records()
            for key in ("presence", "thresholds", "keypoints")
            if key in table_builders
        }
        body |= {
            "insights": list(map(ENGLISH.adapt_to_geometry(evaluation.options.geometry), self.insights))
        } | serialize_analysis(self.analysis, table_builders)
        if detector := self.detector:
            body["detector"] = {"kept": len(detector.evaluation.predictions)} | detector._serialize_results()
        body["baseline"] = evaluation.baseline and serialize_baseline(evaluation.baseline, table_builders["deltas"]())
        body["gate_data"] = build_gate_data(evaluation, body)
        return build_json_report(format_command(evaluation), self, body, serialize_effective_options(evaluation))

    def _serialize_results(self) -> dict[str, Any]:
        labels, cells = tables.list_matrix_labels(self.evaluation), self.evaluation.confusion.cells
        return {
            "unit": self.evaluation.unit,
            "counts": self.counts,
            "metrics": self.metrics,
            "intervals": self.intervals,
            **{name: self.serialize_metric_group(name) for name in self.metric_groups},
            "confusion": serialize_confusion(labels, cells, has_true_negatives=self.counts["tn"] is not None),
            "classes": serialize_classes(self.evaluation, self.tables["classes"]()),
            **serialize_size_ranges(self.evaluation),
            "miss_rate": serialize_miss_rates(self.evaluation, self.tables),
        }
