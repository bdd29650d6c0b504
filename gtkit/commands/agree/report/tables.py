"""The untruncated tables of the `agree` report."""

from dataclasses import replace

import numpy as np

from gtkit.commands.agree.analysis import AgreementAnalysis
from gtkit.commands.agree.disputes import UNDECIDED
from gtkit.commands.decision_workbook import DECISION, KEY, PROPOSED, TRANSLATED_COLUMN_NAMES
from gtkit.i18n.message import _
from gtkit.metrics.agreement.pairwise import compute_kappa, compute_pair_rates
from gtkit.metrics.agreement.voting import NO_OBJECT_LABEL
from gtkit.metrics.expression import Expression
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Column, Table
from gtkit.reporting.symmetric_builders import (
    ColumnDefinitions,
    build_box_columns,
    build_column_variables,
    build_columns,
)
from gtkit.utils.arrays import Array, argsort_by_keys, scatter_with_fill
from gtkit.utils.escaping import escape_control_characters
from gtkit.utils.unique_names import deduplicate_names

_DISPUTE_TYPES = (_("Class, tied"), _("Class and presence"), _("Class"), _("Presence"))

_COLUMN_DEFINITIONS: ColumnDefinitions = {
    "images": (_("Images"), "count"),
    "objects": (_("Objects"), "count"),
    "matched": (_("Matched", context="objects"), "count"),
    "relabelled": (_("Relabelled", context="by an annotator"), "count"),
    "only_a": (_("Only A"), "count"),
    "only_b": (_("Only B"), "count"),
    "unpaired": (_("Only one of the two"), "count"),
    "f1": (_("Same objects (F1)"), "percent"),
    "class_f1": (_("Same object and label (F1)"), "percent"),
    "same_label": (_("Same label"), "percent"),
    "compared": (_("Answers compared"), "count"),
    "chance": (_("Same label by chance"), "percent"),
    "kappa": (_("Same labels (kappa)"), "ratio"),
    "mean_iou": (_("Same boxes (mean IoU)"), "ratio"),
    "alpha": (_("Alpha"), "ratio"),
    "alpha_low": (_("Alpha from (95%)"), "ratio"),
    "alpha_high": (_("Alpha to (95%)"), "ratio"),
    "agreed": (_("Agreed"), "count"),
    "missed": (_("Missed", context="by an annotator"), "count"),
    "extra": (_("Extra"), "count"),
    "undecided": (_("Others split"), "count"),
    "agreement": (_("Agrees with the others"), "percent"),
    "size_bias": (_("Box area against others"), "percent"),
    "disputes": (_("Disputes"), "count"),
    "disputed_share": (_("Share in dispute"), "percent"),
}


def build_pair_table(analysis: AgreementAnalysis) -> Table:
    """Return one row per pair of annotators in `analysis`."""
    counts = analysis.pairwise.by_pair
    values: dict[str, Array | Expression] = {**counts, **compute_pair_rates(build_column_variables(counts))}
    keys = ("f1", "kappa", "mean_iou", "images", "matched", "relabelled", "only_a", "only_b", "same_label", "chance")
    columns = build_columns({key: values[key] for key in keys}, _COLUMN_DEFINITIONS, keys[:3])
    return Table("pairs", [*_build_pair_columns(analysis), *columns])


def build_label_pair_table(analysis: AgreementAnalysis) -> Table:
    """Return one row per pair of annotators in `analysis`, whose sets label whole images."""
    counts = {key: analysis.pairwise.by_pair[key] for key in ("images", "compared", "agreed", "chance")}
    _images, compared, agreed, chance = build_column_variables(counts).values()
    rates = {"same_label": agreed / compared, "kappa": compute_kappa(agreed, compared, chance)}
    definitions: ColumnDefinitions = {
        **_COLUMN_DEFINITIONS,
        "same_label": (_("Observed agreement"), "percent"),
        "kappa": (_("Cohen's kappa"), "ratio"),
        "chance": (_("Agreement by chance"), "percent"),
    }
    return Table("pairs", [*_build_pair_columns(analysis), *build_columns({**rates, **counts}, definitions, rates)])


def _build_pair_columns(analysis: AgreementAnalysis) -> list[Column]:
    first, second = analysis.pairwise.annotators
    return [
        Column("a", _("Annotator A"), "text", first, analysis.names),
        Column("b", _("Annotator B"), "text", second, analysis.names),
    ]


def build_annotator_table(analysis: AgreementAnalysis) -> Table:
    """Return one row per annotator in `analysis`, compared with the majority of the others."""
    vote_counts = analysis.votes.leave_one_out_counts
    variables = build_column_variables(vote_counts)
    values: dict[str, Array | Expression] = {
        "agreement": variables["agreed"]
        / (variables["agreed"] + variables["missed"] + variables["extra"] + variables["relabelled"]),
        **{key: vote_counts[key] for key in ("agreed", "missed", "extra", "relabelled")},
        "size_bias": analysis.votes.size_bias,
        "undecided": vote_counts["undecided"],
        "objects": np.bincount(analysis.pooled.annotator, minlength=len(analysis.names)),
        "images": analysis.pooled.image_coverage.sum(axis=1),
    }
    columns = [
        Column.from_text("name", _("Annotator"), analysis.names),
        *build_columns(values, _COLUMN_DEFINITIONS, ["agreement"]),
    ]
    return Table("annotators", columns)


def build_class_table(analysis: AgreementAnalysis) -> Table:
    """Return one row per class that is used in `analysis`."""
    votes, counts, classes = analysis.votes, analysis.pairwise.by_class, analysis.alignment.classes
    (object_index, label, *_other_arrays) = votes.cells
    variables = build_column_variables(counts)
    (low, high) = analysis.alpha.intervals[:, :-1]
    values: dict[str, Array | Expression] = {
        "objects": np.bincount(label[votes.annotator_count[object_index] > 1], minlength=len(classes)),
        "disputes": np.bincount(label[votes.is_disputed[object_index]], minlength=len(classes)),
        "alpha": analysis.alpha.values[:-1],
        "alpha_low": low,
        "alpha_high": high,
        "class_f1": 2
        * variables["matched"]
        / (2 * variables["matched"] + variables["relabelled"] + variables["unpaired"]),
        **{key: counts[key] for key in ("mean_iou", "matched", "relabelled", "unpaired")},
    }
    columns = [
        Column.from_text("name", _("Class"), classes.display_names),
        *build_columns(values, _COLUMN_DEFINITIONS, ["alpha", "class_f1"]),
    ]
    return Table("classes", columns, empty=_("Nobody drew anything.")).take(np.unique(label))


def build_class_confusion_table(analysis: AgreementAnalysis) -> Table:
    """Return one row per pair of classes that were assigned to the same object in `analysis`."""
    (first, second, count), names = analysis.pairwise.class_confusions, analysis.alignment.classes.display_names
    columns = [
        Column("class_a", _("One said"), "text", first, names),
        Column("class_b", _("Another said"), "text", second, names),
        *build_columns({"objects": count}, _COLUMN_DEFINITIONS),
    ]
    return Table("mix_ups", columns, empty=_("No object was given two classes.")).take(argsort_by_keys(-count))


def build_image_table(analysis: AgreementAnalysis) -> Table:
    """Return one row per shared image of `analysis`, in descending order of dispute count."""
    votes, annotator_counts = analysis.votes, analysis.pooled.image_coverage.sum(axis=0)
    counts = {
        "disputes": np.bincount(votes.image[votes.is_disputed], minlength=len(annotator_counts)),
        "objects": np.bincount(votes.image, minlength=len(annotator_counts)),
    }
    variables = build_column_variables(counts)
    columns = [
        Column.from_text("image", _("Image"), analysis.alignment.images.display_names),
        *build_columns({**counts, "disputed_share": variables["disputes"] / variables["objects"]}, _COLUMN_DEFINITIONS),
        Column("annotators", _("Annotators"), "count", annotator_counts),
    ]
    order = argsort_by_keys(-counts["disputes"])
    return Table("images", columns).take(order[annotator_counts[order] > 1])


def build_dispute_table(analysis: AgreementAnalysis) -> Table:
    """Return one row per dispute of `analysis`. Truncation keeps the decided rows, then the closest votes."""
    votes, object_indices, answers, decided_labels = (
        analysis.votes,
        analysis.disputes.object_indices,
        analysis.disputes.answers,
        analysis.decisions.labels,
    )
    image, is_partial = votes.image[object_indices], (votes.annotation_count < votes.annotator_count)[object_indices]
    dispute_type = np.select(
        [votes.is_tied[object_indices], votes.has_class_conflict[object_indices] & is_partial, ~is_partial],
        [0, 1, 2],
        3,
    )
    box_columns = build_box_columns(votes.median_boxes[object_indices], bool(analysis.alignment.is_normalized.any()))
    leading_columns = [
        Column("image", _("Image"), "text", image, analysis.alignment.images.display_names),
        *box_columns * analysis.alignment.has_boxes,
        Column("dispute", _("Dispute"), "text", dispute_type, _DISPUTE_TYPES),
    ]
    decision = Column(
        "decision", DECISION, "text", np.where(decided_labels == UNDECIDED, -1, decided_labels % len(answers)), answers
    )
    trailing_columns = [
        Column("proposed", PROPOSED, "text", analysis.proposed_labels[object_indices] % len(answers), answers),
        replace(decision, choices=analysis.disputes.choices),
        Column.from_text("key", KEY, analysis.disputes.build_keys(analysis.proposed_labels)),
    ]
    margin = np.abs(2 * votes.annotation_count - votes.annotator_count)[object_indices] * ~votes.is_tied[object_indices]
    columns = [
        *leading_columns,
        *_build_annotator_columns(analysis, [*leading_columns, *trailing_columns]),
        *trailing_columns,
    ]
    empty = (
        _("The annotators agree on every object.")
        if analysis.alignment.has_boxes
        else _("The annotators agree on every image.")
    )
    return Table("disputes", columns, priority=np.where(decided_labels == UNDECIDED, margin, -1), empty=empty)


def _build_annotator_columns(analysis: AgreementAnalysis, other_columns: list[Column]) -> list[Column]:
    """Return one column per annotator: a class, `NO_OBJECT`, or empty if the image was not assigned to them."""
    pooled, object_indices, answers = analysis.pooled, analysis.disputes.object_indices, analysis.disputes.answers
    labels = np.where(
        pooled.image_coverage[:, analysis.votes.image[object_indices]],
        np.int32(NO_OBJECT_LABEL % len(answers)),
        np.int32(-1),
    )
    row = scatter_with_fill(np.arange(len(object_indices)), object_indices, len(analysis.votes.annotation_count), -1)[
        pooled.object_index
    ]
    labels[pooled.annotator[row >= 0], row[row >= 0]] = pooled.boxes.label[row >= 0]
    keys = deduplicate_names([*(column.key for column in other_columns), *analysis.names])[len(other_columns) :]
    display_names = [escape_control_characters(truncate_text(name)) for name in analysis.names]
    reserved_names = [
        *(column.title for column in other_columns),
        *TRANSLATED_COLUMN_NAMES,
    ]  # decisions are located by column name, in any language
    column_names = deduplicate_names([*reserved_names, *display_names], str.casefold)[len(reserved_names) :]
    return [
        Column(key, name, "text", values, answers) for key, name, values in zip(keys, column_names, labels, strict=True)
    ]
