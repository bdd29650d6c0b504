"""Assemble the sheets and the JSON document of `agree`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from gtkit.commands.agree.analysis import AgreementAnalysis
from gtkit.commands.agree.disputes import UNDECIDED
from gtkit.commands.agree.report import tables, views
from gtkit.commands.agree.report.digest import build_class_digest
from gtkit.commands.agree.report.gallery import build_dispute_gallery
from gtkit.commands.agree.report.insights import build_insights
from gtkit.commands.agree.report.messages import DEFINITIONS, NOTES, build_summary_sentences, describe_consensus_rule
from gtkit.i18n.message import _, format_count
from gtkit.metrics.agreement.pairwise import compute_pair_rates
from gtkit.metrics.expression import Expression, build_mean
from gtkit.options.symmetric import AgreeOptions
from gtkit.reporting.builders import build_findings_sheet, build_warning_blocks
from gtkit.reporting.class_matrix import ClassMatrixBuilder
from gtkit.reporting.inferences import build_inference_facts, collect_inferences
from gtkit.reporting.metric_definitions import truncate_text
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
    ValueType,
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
    build_listing_sheet,
    describe_overlap_rule,
    format_list,
)

type MetricDefinitions = Mapping[str, tuple[str, ValueType, str]]

_MAX_SUMMARY_ANNOTATORS = 6
_TABLE_BUILDERS = {
    "pairs": tables.build_pair_table,
    "annotators": tables.build_annotator_table,
    "classes": tables.build_class_table,
    "mix_ups": tables.build_class_confusion_table,
    "images": tables.build_image_table,
    "disputes": tables.build_dispute_table,
}
_METRICS: MetricDefinitions = {
    "f1": (_("Same objects (F1)"), "percent", _("Do they draw the same things?")),
    "same_label": (_("Same label"), "percent", _("Do they name those things alike?")),
    "kappa": (_("Same labels (kappa)"), "ratio", _("Likewise, beyond chance: 1 is perfect.")),
    "mean_iou": (_("Same boxes (mean IoU)"), "ratio", _("Do they draw them alike? 1 is identical.")),
    "alpha": (_("Krippendorff's alpha"), "ratio", _("Objects and labels: 1 is perfect, 0 chance.")),
}
_PAIR_SCOPES = {
    **dict.fromkeys(("f1", "same_label", "mean_iou"), _(" All pairs of annotators pooled.")),
    "kappa": _(" Averaged over pairs of annotators."),
}
_COUNT_LABELS = {
    "objects": _("Drawn by anyone"),
    "unanimous": _("Agreed by all"),
    "disputes": _("In dispute"),
    "decided": _("Disputes decided"),
    "consensus": _("In the consensus"),
}


class AgreementReport(SymmetricReport[AgreementAnalysis]):
    """The report of an `AgreementAnalysis`."""

    notes, definitions = NOTES, DEFINITIONS
    metric_definitions: ClassVar[MetricDefinitions] = _METRICS

    def __init__(self, analysis: AgreementAnalysis) -> None:
        super().__init__(analysis, analysis.findings)
        self.gallery = build_dispute_gallery(analysis, self.tables["disputes"])

    @property
    def count_title(self) -> str:
        return _("Objects")

    @property
    def count_labels(self) -> Mapping[str, str]:
        return _COUNT_LABELS

    @property
    def _omitted_sheet_keys(self) -> set[str]:
        return set()

    def _get_table_builders(self) -> Mapping[str, Callable[[AgreementAnalysis], Table]]:
        return _TABLE_BUILDERS

    def _describe_scope(self) -> str:
        return describe_overlap_rule(self.analysis.options)

    def _describe_matching_rule(self) -> str:
        return self._describe_scope() + " " + MATCHING_RULE

    def _describe_consensus_rule(self) -> str:
        return describe_consensus_rule(self.analysis)

    def _build_sentences(self, metrics: Mapping[str, float]) -> list[str]:
        return build_summary_sentences(self.analysis, self.counts, metrics)

    @cached_property
    def inferences(self) -> Sequence[FileInference]:
        return collect_inferences(self.analysis.alignment.sets)

    @cached_property
    def counts(self) -> dict[str, int]:
        analysis = self.analysis
        object_count = int(np.count_nonzero(analysis.votes.annotator_count > 1))
        dispute_count = len(analysis.disputes.object_indices)
        decided_count = int(np.sum(analysis.decisions.labels != UNDECIDED))
        consensus_count = int(np.sum(analysis.consensus_labels >= 0))
        return dict(
            zip(
                _COUNT_LABELS,
                (object_count, object_count - dispute_count, dispute_count, decided_count, consensus_count),
                strict=True,
            )
        )

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        return dict.fromkeys(_METRICS) | {metric.key: metric.json_value for metric in self._headline_metrics}

    @property
    def intervals(self) -> dict[str, list[float] | None]:
        bounds = self.analysis.alpha.intervals[:, -1].tolist()
        return {"alpha": None if math.isnan(bounds[0]) else bounds}

    @cached_property
    def metric_values(self) -> Sequence[MetricValue]:
        low, high = (Expression(np.asarray(end), "") for end in self.analysis.alpha.intervals[:, -1])
        counts = [MetricValue(key, self.count_labels[key], "count", count) for key, count in self.counts.items()]
        return [*self._headline_metrics[:-1], replace(self._headline_metrics[-1], interval=(low, high)), *counts]

    @cached_property
    def _headline_metrics(self) -> list[MetricValue]:
        """The metrics over all annotator pairs, with formulas for those that derive from the Pairs sheet."""
        pairs = self.tables["pairs"]()
        values = self._compute_pooled_rates() | {
            "kappa": build_mean(Expression.from_variable("pairs.kappa", pairs.get_column("kappa").values)),
            "alpha": Expression(self.analysis.alpha.values[-1], ""),
        }
        return [
            MetricValue(key, label, value_type, float(values[key].value), values[key].formula or None, meaning)
            for key, (label, value_type, meaning) in self.metric_definitions.items()
        ]

    def _compute_pooled_rates(self) -> dict[str, Expression]:
        totals = {key: self._sum_pair_column(key) for key in ("matched", "relabelled", "only_a", "only_b")}
        overlap = self.analysis.pooled.pairs.overlap
        mean_iou = np.array(overlap.mean() if len(overlap) else np.nan).round(12)
        return compute_pair_rates(totals) | {"mean_iou": Expression(mean_iou, "")}

    def _sum_pair_column(self, key: str) -> Expression:
        return Expression(self.tables["pairs"]().get_column(key).values.sum(dtype=float), f"SUM({{pairs.{key}}})")

    @cached_property
    def _matrix_builder(self) -> ClassMatrixBuilder:
        return views.create_matrix_builder(self.analysis)

    @cached_property
    def summary(self) -> Sheet:
        analysis, metric_count = self.analysis, len(self.metric_definitions)
        lead, *other_sentences = self._build_sentences({metric.key: metric.value for metric in self._headline_metrics})
        addenda = _PAIR_SCOPES if len(analysis.names) > 2 else {}
        tiles = [
            replace(tile, meaning=tile.meaning + addenda.get(tile.key, ""))
            for tile in self.metric_values[:metric_count]
        ]
        blocks: list[Block] = [
            Text(lead, "lead"),
            *map(Text, other_sentences),
            Text(self._describe_scope(), "note"),
            *build_warning_blocks(self.findings),
            MetricTiles(tiles),
            *self._build_weakness_blocks(),
            self._build_detail_columns(MetricList(self.count_title, self.metric_values[metric_count:], brief=True)),
            Contents(),
        ]
        title = analysis.options.title or _("Annotator agreement report")
        return Sheet(_("Summary"), title, blocks, subtitle=_describe_inputs(analysis), is_dashboard=True)

    def _build_weakness_blocks(self) -> list[Block]:
        """Return the insights, beside the weakest classes if there are several."""
        if not (insights := build_insights(self.analysis, self.tables["annotators"]())):
            return []
        classes = views.build_weakest_class_table(self.tables["classes"]())
        stacks: list[list[Block]] = [[InsightList(insights)], [classes]]
        return [ColumnLayout(stacks[: 1 + (len(classes) > 1 and self.counts["disputes"] > 0)])]

    def _build_detail_columns(self, counts: MetricList) -> ColumnLayout:
        """Return the matrix, up to two excerpts of the tables, and `counts`."""
        matrix, excerpts = self._matrix_builder.build_summary_matrix(), list[Table]()
        if len(self.analysis.names) > 2:  # of two, each one's row mirrors the other's
            excerpts.append(views.build_annotator_excerpt(self.tables["annotators"]()))
        if matrix.correct_cells:  # the matrix pools the classes
            excerpts.append(views.build_confusion_excerpt(self.tables["mix_ups"]()))
        excerpts.append(views.build_image_excerpt(self.tables["images"]()))
        stacks: list[Sequence[Block]] = [[matrix], [table for table in excerpts if len(table)][:2], [counts]]
        return ColumnLayout([stack for stack in stacks if stack])

    def build_details(self) -> list[Block]:
        return [build_class_digest(self.tables["classes"]())]

    def build_panels(self) -> list[Block]:
        return [build_class_digest(self.tables["classes"]())]

    def build_sheets(self, rows: int) -> list[Sheet]:
        """Return the sheets, with each long listing truncated to `rows` rows."""
        shown_tables = {key: build_table() for key, build_table in self.gallery.link_tables(self.tables).items()}
        pairs = shown_tables["pairs"]  # in a large team, most never share an image
        shown_tables |= {
            "pairs": pairs.take(np.flatnonzero(pairs.get_column("images").values)),
            "annotators": views.sort_worst_first(shown_tables["annotators"], "agreement"),
            "classes": views.sort_worst_first(shown_tables["classes"], "class_f1"),
        }

        def build_sheet(name: str, title: str, key: str, *limit: int) -> Sheet | None:
            if key in self._omitted_sheet_keys:
                return None
            note = self.format_note(self.notes[key], self.analysis.alignment)
            return build_listing_sheet(name, title, note, shown_tables[key], *limit)

        sheets = [
            self.summary,
            build_sheet(_("Pairs"), _("Every two annotators"), "pairs"),
            build_sheet(_("Annotators"), _("Each annotator against the others"), "annotators"),
            build_sheet(_("Classes"), _("Agreement by class"), "classes"),
            build_sheet(_("Mix-ups"), _("Classes that get mixed up"), "mix_ups", rows),
            *self._matrix_builder.build_sheets(_("What was taken for what")),
            build_sheet(_("Images"), _("Disputes by image"), "images", rows),
            build_sheet(_("Disputes"), _("Disputes, one by one"), "disputes", rows + self.counts["decided"]),
            *self.gallery.sheets,
            build_findings_sheet(self.tables["findings"]()),
            self._build_about_sheet(),
        ]
        return list(filter(None, sheets))

    def to_dict(self) -> dict[str, Any]:
        analysis = self.analysis
        body = {
            "unit": "object" if analysis.alignment.has_boxes else "label" if analysis.is_multi_label else "image",
            "alpha": self.metrics["alpha"],
            "intervals": self.intervals,
            "metrics": self.metrics,
            "counts": self.counts,
            **self.get_records("pairs", "annotators", "classes", "mix_ups"),
        }
        sets = [{"name": name} | serialize_input(analysis.inputs[name]) for name in sorted(analysis.inputs)]
        return build_json_report(
            self._command_line, self, body, serialize_options(self._recorded_options) | {"sets": sets}
        )

    @property
    def _recorded_options(self) -> AgreeOptions:
        """The options without `consensus`, which is an output path and so is not recorded."""
        return replace(self.analysis.options, consensus=None)

    @property
    def _command_line(self) -> str:
        return format_command_line(
            "agree",
            [annotation_set.source.name for annotation_set in self.analysis.inputs.values()],
            self._recorded_options,
        )

    def _build_about_sheet(self) -> Sheet:
        analysis = self.analysis
        provenance = [
            (_("Matching rule"), self._describe_matching_rule()),
            (_("Images"), _("An image counts only for the annotators who had it.")),
            (_("Consensus"), self._describe_consensus_rule()),
            *(
                fact
                for name in sorted(analysis.inputs)
                for fact in build_input_facts(truncate_text(name), analysis.inputs[name])
            ),
            *build_run_facts(self._command_line),
        ]
        blocks = [
            KeyValueTable(_("How this report was made"), provenance),
            *build_inference_facts(self.inferences),
            KeyValueTable(_("Definitions"), self.definitions),
        ]
        return Sheet(
            _("About"), _("About this report"), blocks, is_single_page=len(analysis.inputs) <= _MAX_SUMMARY_ANNOTATORS
        )


def _describe_inputs(analysis: AgreementAnalysis) -> str:
    """Count the annotators of `analysis` and their shared images. A few annotators are also named."""
    annotators = format_count(len(analysis.names), "annotator")
    if len(analysis.names) <= _MAX_SUMMARY_ANNOTATORS:
        annotators += _(" ({names})", format_list([truncate_text(name) for name in analysis.names]))
    images = format_count(np.count_nonzero(analysis.pooled.image_coverage.sum(axis=0) > 1), "image")
    return _("{annotators} on {images}.", annotators, images)
