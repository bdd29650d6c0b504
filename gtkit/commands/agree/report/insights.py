"""The insights of the `agree` Summary. Each names a pattern only if chance does not explain it."""

from collections.abc import Iterator

import numpy as np

from gtkit.commands.agree.analysis import AgreementAnalysis
from gtkit.i18n.message import _, format_count
from gtkit.metrics.outliers import find_outlier_group, find_outlier_pair, has_nonzero_mean
from gtkit.reporting.metric_definitions import format_number, format_percent, quote_name
from gtkit.reporting.model import Insight, Table
from gtkit.reporting.symmetric_builders import format_list
from gtkit.utils.arrays import BoolArray

_MAX_INSIGHTS = 4
_MIN_MAIN_PROPORTION = 2 / 3
_MIN_SIZE_BIAS = 0.1
_SMALL_SIDE = 32  # pixels, as in COCO
_ERROR_TEMPLATES = {
    "missed": _("{count:,} missed"),
    "extra": _("{count:,} extra"),
    "relabelled": _("{count:,} relabelled"),
}
_FALLBACK = Insight(
    _("No annotator, class or kind of dispute stands out."),
    _("Go through the Disputes sheet, and look for what its cases have in common."),
)


def build_insights(analysis: AgreementAnalysis, annotators: Table) -> list[Insight]:
    """Return the insights on `analysis` and its table of `annotators`, by descending importance."""
    votes = analysis.votes
    object_index, label, *_other_arrays = votes.cells
    is_compared = votes.annotator_count[object_index] > 1
    object_index, label = object_index[is_compared], label[is_compared]
    weak_class = find_outlier_group(label, votes.image[object_index], votes.is_disputed[object_index])
    in_weak_class = np.zeros(len(votes.image), bool)
    in_weak_class[object_index[label == weak_class]] = True
    insights = [
        *(_describe_count_gap(analysis) if len(analysis.names) == 2 else _describe_outlier(analysis, annotators)),
        *_describe_confused_pair(analysis),
        *([] if weak_class is None else [_describe_weak_class(analysis, weak_class, in_weak_class)]),
        *_describe_main_dispute_type(analysis),
        *_describe_small_objects(analysis, in_weak_class),
        *_describe_size_bias(analysis),
    ]
    return insights[:_MAX_INSIGHTS] or [_FALLBACK] * bool(votes.is_disputed.any())


def _format_row_count(analysis: AgreementAnalysis, count: int) -> str:
    if analysis.alignment.has_boxes:
        return format_count(count, "object")
    return format_count(count, "label") if analysis.is_multi_label else format_count(count, "image")


def _describe_outlier(analysis: AgreementAnalysis, annotators: Table) -> Iterator[Insight]:
    """Yield the annotator who differs from the majority of the others significantly more often than the rest."""
    pooled, masks = analysis.pooled, analysis.votes.leave_one_out_masks
    is_judged = masks["agreed"] | masks["relabelled"] | masks["extra"]
    missed_annotator, missed_image = analysis.votes.missed_cases
    index = find_outlier_group(
        np.append(pooled.annotator[is_judged], missed_annotator),
        np.append(pooled.boxes.image[is_judged], missed_image),
        np.append(~masks["agreed"][is_judged], np.ones(len(missed_image), bool)),
    )
    if index is None:
        return
    counts = {key: int(annotators.get_column(key).values[index]) for key in _ERROR_TEMPLATES}
    errors = format_list([_ERROR_TEMPLATES[key].format(count) for key, count in counts.items() if count])
    agreement = annotators.get_column("agreement").values
    template = (
        _("{name} is furthest from the others: {errors}.")
        if agreement[index] == np.nanmin(agreement)
        else _("{name} often differs from the others: {errors}.")
    )
    advice = _("Go through this annotator's column on the Disputes sheet with them.")
    yield Insight(template.format(quote_name(analysis.names[index]), errors), advice)


def _describe_count_gap(analysis: AgreementAnalysis) -> Iterator[Insight]:
    """Yield which of two annotators has significantly more annotations that the other lacks."""
    pooled, is_extra = analysis.pooled, analysis.votes.leave_one_out_masks["extra"]
    if has_nonzero_mean(2 * pooled.annotator[is_extra] - 1, pooled.boxes.image[is_extra]):
        counts = np.bincount(pooled.annotator[is_extra], minlength=2)
        text = _(
            "{first} has {objects} that {second} lacks, against {count:,} the other way round.",
            quote_name(analysis.names[counts.argmax()]),
            _format_row_count(analysis, int(counts.max())),
            quote_name(analysis.names[counts.argmin()]),
            int(counts.min()),
        )
        yield Insight(text, _("Check a few on the Disputes sheet: is one too generous, or the other too hasty?"))


def _describe_confused_pair(analysis: AgreementAnalysis) -> Iterator[Insight]:
    pooled, names = analysis.pooled, analysis.alignment.classes.display_names
    rows = np.array([pooled.pairs.truth, pooled.pairs.prediction])
    labels, object_indices = np.sort(pooled.boxes.label[rows], axis=0), pooled.object_index[rows]
    is_confused = (labels[0] != labels[1]) & (object_indices[0] == object_indices[1])
    object_index, first, second = np.unique(np.vstack([object_indices[0], labels])[:, is_confused], axis=1)
    row = find_outlier_pair(first, second, analysis.votes.image[object_index], np.bincount(pooled.boxes.label))
    if row is not None:
        text = _(
            "{first} and {second} are often mixed up ({objects}).",
            quote_name(names[first[row]]),
            quote_name(names[second[row]]),
            _format_row_count(analysis, int(np.sum((first == first[row]) & (second == second[row])))),
        )
        yield Insight(text, _("Add a rule with examples that tells the two apart, or merge them."))


def _format_dispute_rates(analysis: AgreementAnalysis, is_member: BoolArray) -> list[str]:
    """Return the proportion in dispute of the compared objects with `is_member`, and that of the others."""
    votes = analysis.votes
    masks = (mask & (votes.annotator_count > 1) for mask in (is_member, ~is_member))
    return [format_percent(int(votes.is_disputed[mask].sum()) / max(int(mask.sum()), 1)) for mask in masks]


def _describe_weak_class(analysis: AgreementAnalysis, class_index: int, is_member: BoolArray) -> Insight:
    text = _(
        "{name} is in {count:,} of the {disputes}: {here} of its cases are in dispute, and {rest} of the rest.",
        quote_name(analysis.alignment.classes.display_names[class_index]),
        int(analysis.votes.is_disputed[is_member].sum()),
        format_count(analysis.votes.is_disputed.sum(), "dispute"),
        *_format_dispute_rates(analysis, is_member),
    )
    return Insight(text, _("Define this class in the guidelines, with its borderline cases."))


def _describe_main_dispute_type(analysis: AgreementAnalysis) -> Iterator[Insight]:
    """Yield whether the disputes on boxes are mostly on presence alone, or mostly on the class."""
    votes = analysis.votes
    is_on_class, image = votes.has_class_conflict[votes.is_disputed], votes.image[votes.is_disputed]
    has_choice = analysis.alignment.has_boxes and len(analysis.pooled.boxes.used_classes) > 1
    if not has_choice or not has_nonzero_mean(2 * is_on_class - 1, image):
        return
    class_count = int(is_on_class.sum())
    if max(class_count, len(image) - class_count) < _MIN_MAIN_PROPORTION * len(image):
        return
    if class_count > len(image) / 2:
        template, count = _("{count:,} of the {disputes} are on an object's class."), class_count
        advice = _("Start with the pairs of classes on the Mix-ups sheet.")
    else:
        template = _("{count:,} of the {disputes} are only on whether an object is there, not on its class.")
        count = len(image) - class_count
        advice = _("Say in the guidelines what to draw and what to skip: tiny, hidden or crowded objects.")
    yield Insight(template.format(count, format_count(len(image), "dispute")), advice)


def _describe_small_objects(analysis: AgreementAnalysis, in_weak_class: BoolArray) -> Iterator[Insight]:
    """Yield that small objects are disputed more often, if that also holds outside `in_weak_class`."""
    if not analysis.alignment.has_boxes or analysis.alignment.is_normalized.any():
        return
    votes = analysis.votes
    is_small = votes.median_boxes[:, 2:].prod(axis=1) < _SMALL_SIDE**2
    rows = np.flatnonzero((votes.annotator_count > 1) & ~in_weak_class)
    if find_outlier_group(is_small[rows].astype(np.intp), votes.image[rows], votes.is_disputed[rows]) == 1:
        text = _(
            "Of the objects smaller than {side} by {side} pixels, {here} are in dispute, and {rest} of the rest.",
            _SMALL_SIDE,
            *_format_dispute_rates(analysis, is_small),
        )
        yield Insight(text, _("Set a minimum size in the guidelines, and have annotators zoom in."))


def _describe_size_bias(analysis: AgreementAnalysis) -> Iterator[Insight]:
    """Yield the annotator whose boxes differ most in area from the others', among those who do so consistently."""
    if not analysis.alignment.has_boxes:
        return
    pooled, votes = analysis.pooled, analysis.votes
    log_areas = np.log(np.maximum(pooled.boxes.xywh[:, 2:].prod(axis=1), 1e-300))
    residuals = log_areas - (np.bincount(pooled.object_index, log_areas) / votes.annotation_count)[pooled.object_index]
    magnitudes = np.nan_to_num(np.abs(np.log1p(votes.size_bias)))
    for index in np.argsort(-magnitudes, kind="stable"):
        if magnitudes[index] < np.log1p(_MIN_SIZE_BIAS):
            return
        rows = np.flatnonzero(pooled.annotator == index)
        if has_nonzero_mean(residuals[rows], pooled.boxes.image[rows], len(analysis.names)):
            template = (
                _("{name} draws the same objects {share} larger in area than the rest.")
                if votes.size_bias[index] > 0
                else _("{name} draws the same objects {share} smaller in area than the rest.")
            )
            text = template.format(quote_name(analysis.names[index]), format_number(abs(votes.size_bias[index]), ".0%"))
            yield Insight(text, _("Show in the guidelines how tightly to draw."))
            return
