"""The report of `agree` on labels of whole images: the metrics, tables and text that differ from those for boxes."""

import math
from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from gtkit.commands.agree.analysis import AgreementAnalysis
from gtkit.commands.agree.disputes import UNDECIDED
from gtkit.commands.agree.report import tables
from gtkit.commands.agree.report.builder import AgreementReport, MetricDefinitions
from gtkit.commands.agree.report.messages import INTERVAL_DEFINITION, NOTES, describe_alpha
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.metrics.expression import Expression
from gtkit.reporting.metric_definitions import UNDEFINED, format_percent, format_ratio
from gtkit.reporting.model import Table
from gtkit.reporting.symmetric_builders import adapt_table_builders

_NOTES = {
    "pairs": _("Every two annotators who share images, on those images."),
    "annotators": _("Each annotator's labels against the majority of the others, the lowest agreement first."),
    "classes": NOTES["classes"],
    "mix_ups": _("Classes that were given to the same image. These are where the guidelines need a clearer rule."),
    "images": _("The images that more than one annotator had, those with the most disputes first."),
    "disputes": _(
        "Decisions go in the workbook's yellow column, where an empty cell lets the proposal stand. gtkit agree "
        "--decisions reads the workbook back in any order of rows, by their keys."
    ),
}
_DEFINITIONS = [
    (_("Observed agreement"), _("The share of answers on which two annotators agree, over all pairs of annotators.")),
    (
        _("Cohen's kappa"),
        _(
            "(observed - chance) / (1 - chance), where chance follows from how often each of two annotators gives "
            "each answer. The Summary has the mean over the pairs."
        ),
    ),
    (
        _("Krippendorff's alpha"),
        _("1 - observed / expected disagreement, for nominal data, over all the annotators who had each image."),
    ),
    INTERVAL_DEFINITION,
    (
        _("Missed", context="by an annotator"),
        _("More than half of the others gave a label, and this annotator did not."),
    ),
    (_("Extra"), _("This annotator gave a label, and fewer than half of the others did.")),
    (_("Relabelled", context="by an annotator"), _("More of the others chose some other class than this annotator's.")),
    (_("Others split"), _("This annotator gave a label, and so did exactly half of the others. It is not judged.")),
    (_("Agrees with the others"), _("Agreed / (agreed + missed + extra + relabelled).")),
    (
        _("Dispute"),
        _(
            "Class: the annotators chose different classes. Presence: only some gave the label. An annotator's cell "
            "is empty where they did not have the image."
        ),
    ),
    (UNDEFINED, _("Undefined, such as kappa when every answer is the same.")),
]


class LabelAgreementReport(AgreementReport):
    """The report of an `AgreementAnalysis` of sets without boxes."""

    notes, definitions = _NOTES, _DEFINITIONS
    metric_definitions: ClassVar[MetricDefinitions] = {
        "same_label": (_("Observed agreement"), "percent", _("How often do two annotators answer alike?")),
        "kappa": (_("Cohen's kappa"), "ratio", _("Likewise, beyond chance: 1 is perfect.")),
        "alpha": (_("Krippendorff's alpha"), "ratio", _("All annotators at once: 1 is perfect, 0 chance.")),
    }

    @property
    def count_title(self) -> str:
        return _("Labels") if self.analysis.is_multi_label else _("Images")

    @property
    def count_labels(self) -> Mapping[str, str]:
        return {**super().count_labels, "objects": _("Labelled by anyone")}

    def _get_table_builders(self) -> Mapping[str, Callable[[AgreementAnalysis], Table]]:
        builders = adapt_table_builders(
            super()._get_table_builders(),
            omitted_keys={"size_bias", "mean_iou"},
            titles={
                "objects": _("Labels"),
                "classes.objects": _("Images"),
                "mix_ups.objects": _("Images"),
                "class_f1": "F1",
                "matched": _("Same label"),
            },
            empty_texts={"classes": _("None."), "mix_ups": _("No image was given two classes.")},
        )
        # The disputes table is not adapted by key, since its keys include the annotators' names.
        return builders | {"pairs": tables.build_label_pair_table, "disputes": tables.build_dispute_table}

    def _compute_pooled_rates(self) -> dict[str, Expression]:
        return {"same_label": self._sum_pair_column("agreed") / self._sum_pair_column("compared")}

    @property
    def _omitted_sheet_keys(self) -> set[str]:
        # With one label per image, Images would repeat Disputes. With several, no class excludes another.
        return {"mix_ups" if self.analysis.is_multi_label else "images"}

    def _describe_scope(self) -> str:
        if self.analysis.is_multi_label:
            return _("An image may have several labels, so each class of each image is one yes/no answer.")
        return _("Each annotator's answer for an image is one label.")

    def _describe_matching_rule(self) -> str:
        return self._describe_scope()

    def _describe_consensus_rule(self) -> str:
        quorum = self.analysis.options.quorum
        template = (
            _("A label is kept when {needed} of the annotators who had the image gave it.")
            if self.analysis.is_multi_label
            else _(
                "An image that {needed} of its annotators labelled takes the class with the most votes (in a tie, the "
                "one that is commoner overall)."
            )
        )
        rule = template.format(
            _("more than half") if quorum is None else _("{quorum}, or all if they are fewer,", quorum)
        )
        return join_messages(" ", [rule, _("A decision on the Disputes sheet overrides the vote.")])

    def _build_sentences(self, metrics: Mapping[str, float]) -> list[str]:
        analysis, votes = self.analysis, self.analysis.votes
        image_count = np.count_nonzero(analysis.pooled.image_coverage.sum(axis=0) > 1)
        agreed_count = image_count - len(np.unique(votes.image[votes.is_disputed]))
        lead = _(
            "{who} agree on {count:,} of {objects} ({share}), leaving {disputes}.",
            _("Both annotators") if len(analysis.names) == 2 else _("All annotators"),
            agreed_count,
            format_count(image_count, "image"),
            format_percent(agreed_count / image_count),
            format_count(self.counts["disputes"], "dispute"),
        )
        rates = _(
            "Observed agreement is {share}, and Cohen's kappa is {kappa}.",
            format_percent(metrics["same_label"]),
            _("undefined") if math.isnan(metrics["kappa"]) else format_ratio(metrics["kappa"]),
        )
        return [lead, rates, describe_alpha(analysis), self._describe_consensus()]

    def _describe_consensus(self) -> str:
        analysis, counts = self.analysis, self.counts
        text = _("The consensus holds {labels}", format_count(counts["consensus"], "label"))
        text += (
            _(", with {decisions} applied.", format_count(counts["decided"], "decision")) if counts["decided"] else "."
        )
        if unreviewed_count := np.count_nonzero(analysis.votes.annotator_count == 1):
            text += _(" That includes {count:,} on images that only one annotator had.", unreviewed_count)
        is_tied = analysis.votes.is_tied[analysis.disputes.object_indices] & (analysis.decisions.labels == UNDECIDED)
        if is_tied.any():
            text += _(
                " The vote on the class is tied for {objects}; until you decide, the commoner class stands.",
                format_count(is_tied.sum(), "image"),
            )
        return text
