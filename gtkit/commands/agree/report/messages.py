"""The summary sentences, sheet notes and definitions of the `agree` report."""

import math
from collections.abc import Mapping

import numpy as np

from gtkit.commands.agree.analysis import AgreementAnalysis
from gtkit.commands.agree.disputes import UNDECIDED
from gtkit.geometry.registry import GEOMETRIES
from gtkit.i18n.message import _, format_count
from gtkit.metrics.agreement.krippendorff import RESAMPLES
from gtkit.reporting.metric_definitions import UNDEFINED, format_percent, format_ratio
from gtkit.reporting.symmetric_builders import IOU_DEFINITION, get_shape_noun

_RELIABLE_ALPHA, _TENTATIVE_ALPHA = 0.8, 0.667  # Krippendorff's own guidance
_DOMINANT_CLASS_PROPORTION = 0.8

NOTES = {
    "pairs": _(
        "Three separate questions for every two annotators who share images, on those images. Matched objects have "
        "the same class; relabelled ones have two."
    ),
    "annotators": _(
        "Each annotator against the majority of the others, the lowest agreement first. A box area of 10% means boxes "
        "a tenth larger than the others' for the same objects."
    ),
    "classes": _(
        "The lowest F1 comes first. Alpha is for this class against everything else. The last three columns add up "
        "over all pairs of annotators."
    ),
    "mix_ups": _("Classes that were given to the same object. These are where the guidelines need a clearer rule."),
    "images": _("The images that more than one annotator had, those with the most disputes first."),
    "disputes": _(
        "Presence means that not everyone drew the object, and Class that they named it differently. Decisions go in "
        "the workbook's yellow column, where an empty cell lets the proposal stand. gtkit agree --decisions reads the "
        "workbook back in any order of rows, by their keys. {boxes}"
    ),
}

INTERVAL_DEFINITION = (
    _("95% interval"),
    _(
        "The middle 95% of alpha in {resamples:,} seeded resamples of the images. With few images it is too "
        "narrow, and with one it is undefined.",
        RESAMPLES,
    ),
)
DEFINITIONS = [
    (
        _("Object"),
        _(
            "Boxes that were paired are one object, which holds at most one box of each annotator. Where pairs "
            "conflict, those of one class come first, and then those that overlap most."
        ),
    ),
    (
        _("Same objects (F1)"),
        _(
            "Whether two annotators drew the same things, whatever they called them: 2 paired / (2 paired + only A + "
            "only B), where paired is matched + relabelled."
        ),
    ),
    (
        _("Same labels (kappa)"),
        _(
            "Cohen's kappa on the objects that both drew: (same label - chance) / (1 - chance). It is undefined when "
            "both use one and the same class throughout."
        ),
    ),
    (_("Same boxes (mean IoU)"), _("The mean overlap of the paired boxes.")),
    IOU_DEFINITION,
    (
        _("Krippendorff's alpha"),
        _(
            "1 - observed / expected disagreement, for nominal data, pooled over all objects. Each object is a unit. "
            "An annotator's value is its class, or 'no object' if they had the image and did not draw it, and is "
            "missing if they did not have the image. A place where nobody drew is no unit, so alpha is harsh when "
            "there are few classes: with one, it is about 0 however much the annotators agree."
        ),
    ),
    INTERVAL_DEFINITION,
    (
        _("Missed", context="by an annotator"),
        _("More than half of the others drew the object, and this annotator did not."),
    ),
    (_("Extra"), _("This annotator drew the object, and fewer than half of the others did.")),
    (
        _("Relabelled", context="by an annotator"),
        _("Most of the others drew the object too, and more of them chose some other class than this one."),
    ),
    (
        _("Others split"),
        _("This annotator drew the object, and so did exactly half of the others. It is not judged."),
    ),
    (_("Agrees with the others"), _("Agreed / (agreed + missed + extra + relabelled).")),
    (
        _("Box area against others"),
        _("The geometric mean of a box's area over the others' for the same object, minus 1."),
    ),
    (
        _("Dispute"),
        _(
            "Presence: not everyone who had the image drew the object. Class: those who did differ on its class. An "
            "annotator's cell is empty where they did not have the image."
        ),
    ),
    (UNDEFINED, _("Undefined, such as kappa for two annotators who share no object.")),
]


def build_summary_sentences(
    analysis: AgreementAnalysis, counts: Mapping[str, int], metrics: Mapping[str, float]
) -> list[str]:
    """Return the summary sentences for `analysis`, from the report's `counts` and `metrics`."""
    subject = _("Both annotators") if len(analysis.names) == 2 else _("All annotators")
    if not counts["objects"]:
        return [_("Nobody drew anything on the images that they share."), _describe_consensus(analysis, counts)]
    lead = _(
        "{who} agree on {count:,} of {objects} ({share}), leaving {disputes}.",
        subject,
        counts["unanimous"],
        format_count(counts["objects"], "object"),
        format_percent(counts["unanimous"] / counts["objects"]),
        format_count(counts["disputes"], "dispute"),
    )
    f1_template = (
        _("They draw the same objects {share} of the time.")
        if len(analysis.names) == 2
        else _("On average, two of them draw the same objects {share} of the time.")
    )
    pairwise_sentence = f1_template.format(format_percent(metrics["f1"]))
    if not math.isnan(metrics["mean_iou"]):
        pairwise_sentence += _(
            " They give {share} of those the same class, with {shapes} that overlap by {overlap} on average.",
            format_percent(metrics["same_label"]),
            get_shape_noun(analysis.options),
            format_percent(metrics["mean_iou"]),
        )
    return [lead, pairwise_sentence, describe_alpha(analysis), _describe_consensus(analysis, counts)]


def describe_alpha(analysis: AgreementAnalysis) -> str:
    """Return a sentence on Krippendorff's alpha of `analysis`, with its interval and interpretation."""
    alpha, (low, high), class_counts = (
        analysis.alpha.values[-1],
        analysis.alpha.intervals[:, -1],
        np.bincount(analysis.pooled.boxes.label),
    )
    if math.isnan(alpha):
        return _("Krippendorff's alpha is undefined, as every answer is the same class.")
    has_boxes = analysis.alignment.has_boxes  # only then are units without an annotation left out
    if has_boxes and np.count_nonzero(class_counts) == 1:
        return _(
            "With a single class, Krippendorff's alpha stays near 0 however well they agree: go by the other figures."
        )
    bounds = "" if math.isnan(low) else _(" (95% interval {low} to {high})", format_ratio(low), format_ratio(high))
    if has_boxes and alpha < _RELIABLE_ALPHA and class_counts.max() >= _DOMINANT_CLASS_PROPORTION * class_counts.sum():
        verdict = _("says little when one class dominates: go by the other figures")
    elif alpha < _TENTATIVE_ALPHA:
        verdict = _("is below the {least} that is usually asked of labels", _TENTATIVE_ALPHA)
    else:
        verdict = (
            _("counts as reliable")
            if alpha >= _RELIABLE_ALPHA
            else _("is usable, but short of the {least} of reliable labels", _RELIABLE_ALPHA)
        )
    return _(
        "Krippendorff's alpha is {alpha}{bounds}, which {verdict}.",
        format_ratio(alpha, _TENTATIVE_ALPHA, _RELIABLE_ALPHA),
        bounds,
        verdict,
    )


def _describe_consensus(analysis: AgreementAnalysis, counts: Mapping[str, int]) -> str:
    """Describe the consensus of `analysis`, whose size and number of decisions are in `counts`."""
    quorum, object_indices = analysis.options.quorum, analysis.disputes.object_indices
    majority_text = _("both annotators") if len(analysis.names) == 2 else _("more than half of the annotators")
    drawn_by = majority_text if quorum is None else _("at least {annotators}", format_count(quorum, "annotator"))
    text = _(
        "The consensus holds {objects}: those drawn by {who}", format_count(counts["consensus"], "object"), drawn_by
    )
    text += _(", with {decisions} applied.", format_count(counts["decided"], "decision")) if counts["decided"] else "."
    if unreviewed_count := np.count_nonzero((analysis.votes.annotator_count == 1) & (analysis.consensus_labels >= 0)):
        text += _(" That includes {count:,} on images that only one annotator had.", unreviewed_count)
    if tie_count := np.count_nonzero(
        (analysis.votes.is_tied & (analysis.consensus_labels >= 0))[object_indices]
        & (analysis.decisions.labels == UNDECIDED)
    ):
        text += _(
            " The vote on the class is tied for {objects}; until you decide, the commoner class stands.",
            format_count(tie_count, "object"),
        )
    return text


def describe_consensus_rule(analysis: AgreementAnalysis) -> str:
    """Describe the voting rule that the options of `analysis` select."""
    quorum = analysis.options.quorum
    quorum_text = _("more than half") if quorum is None else _("{quorum}, or all if they are fewer,", quorum)
    geometry_text = (
        _("the median of each edge")
        if GEOMETRIES[analysis.options.geometry].is_box_only
        else _("the outline that overlaps the others most")
    )
    return _(
        "An object is kept when {needed} of the annotators who had its image drew it. It takes the class with the "
        "most votes (in a tie, the one that is commoner overall), {shape}, and the flags that at least half set. A "
        "decision on the Disputes sheet overrides the vote.",
        quorum_text,
        geometry_text,
    )
