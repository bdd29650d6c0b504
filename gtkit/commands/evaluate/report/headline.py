"""The sentences that state the result of an evaluation."""

import numpy as np

from gtkit.commands.evaluate.report.metrics import build_headline_metrics
from gtkit.core.diagnostics import format_examples
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.i18n.message import NO_MESSAGE, _, format_count, join_messages, lowercase_first, make_noun, make_plural
from gtkit.reporting.metric_definitions import format_percent, pluralize_class_name, truncate_text

# Keyed by (unit, is_multi_label).
_UNREACHED_SENTENCES = {
    ("window", False): _("No window reached {count:,} of the {objects}."),
    ("window", True): _("No window of their class reached {count:,} of the {objects}."),
    ("image", False): _("There is no verdict on the image of {count:,} of the {objects}."),
    ("image", True): _("There is no verdict on the image and class of {count:,} of the {objects}."),
}


def describe_result(evaluation: BaseEvaluation) -> list[str]:
    """Return the sentences that state the result of `evaluation`, the headline first."""
    values = {metric.key: metric.value for metric in build_headline_metrics(evaluation)}
    if evaluation.truth.boxes is None:
        return _describe_labels(evaluation, values)
    if isinstance(evaluation, ClassificationEvaluation):
        return _describe_classification(evaluation, values)
    return _describe_detections(evaluation, values)


def _format_false_positives(evaluation: BaseEvaluation) -> str:
    return format_count(fp, "false alarm") if (fp := evaluation.confusion.totals["fp"]) else _("no false alarms")


def _describe_found_objects(evaluation: BaseEvaluation, found_count: int | None, total: int) -> str:
    name = (
        make_plural("object")
        if evaluation.is_multiclass
        else pluralize_class_name(evaluation.truth.classes.display_names[0])
    )
    false_positives = _format_false_positives(evaluation)
    if evaluation.unit == "window":  # its false positives are windows, which do not compare with a count of objects
        found = _("Found {found:,} of {total:,} {objects}.", found_count, total, name)
        if total < 2:
            found = _("Found the one object.") if found_count else _("Missed the one object.")
        fp = evaluation.confusion.totals["fp"]
        accepted = (
            _("Wrongly accepted {windows}.", format_count(fp, "window")) if fp else _("No window was wrongly accepted.")
        )
        return (found if total else _("There were no {objects} to find.", name)) + " " + accepted
    if not total:
        return _("There were no {objects} to find, and the model raised {alarms}.", name, false_positives)
    if total == 1:
        return (
            _("Found the one object, with {alarms}.") if found_count else _("Missed the one object, with {alarms}.")
        ).format(false_positives)
    return _("Found {found:,} of {total:,} {objects}, with {alarms}.", found_count, total, name, false_positives)


def _describe_labels(evaluation: BaseEvaluation, values: dict[str, float]) -> list[str]:
    tp, fn, tn = (evaluation.confusion.totals[key] or 0 for key in ("tp", "fn", "tn"))
    image_count, accuracy = len(evaluation.truth.images), format_percent(values["accuracy"])
    cases, macro_f1 = (
        format_count(image_count, evaluation.case_noun),
        format_percent(float(evaluation.macro["f1"].value)),
    )
    average = _(
        "F1 averages {f1} over {classes}.", macro_f1, format_count(len(evaluation.class_view.truth.classes), "class")
    )
    average = join_messages(" ", [average, *_describe_undefined_rates(evaluation.class_view)])
    if evaluation.aligned.is_multi_label:
        exact_count = round(values["subset_accuracy"] * image_count)
        return [
            _(
                "Found {found:,} of {labels}, with {alarms}.",
                tp,
                format_count(tp + fn, "label"),
                _format_false_positives(evaluation),
            ),
            _("Every label is right for {count:,} of {cases}.", exact_count, cases) + " " + average,
        ]
    if "majority_accuracy" in values:
        baseline = _(
            "Always choosing the largest class would score {baseline}.", format_percent(values["majority_accuracy"])
        )
    else:
        baseline = _("Always saying no would score {baseline}.", format_percent(values["always_no_accuracy"]))
    headline = _("The classifier got {right:,} of {cases} right ({accuracy}).", tp + tn, cases, accuracy)
    if evaluation.is_multiclass:
        return [headline, baseline + " " + average]
    found = _(
        'With "{name}" as the positive class, it found {found:,} of {total:,}, with {alarms}.',
        truncate_text(evaluation.truth.classes.display_names[0]),
        tp,
        tp + fn,
        _format_false_positives(evaluation),
    )
    return [headline, found + " " + baseline]


def _describe_undefined_rates(evaluation: BaseEvaluation) -> list[str]:
    """Name the classes of `evaluation` whose undefined precision or recall counts as 0 in the averages."""
    templates = {
        "precision": _("Never predicted, so with a precision of 0 in the averages: {names}."),
        "recall": _("Absent from the truth, so with a recall of 0 in the averages: {names}."),
    }
    names, rates = evaluation.truth.classes.display_names, evaluation.class_rates
    return [
        template.format(format_examples([names[index] for index in indices.tolist()]))
        for key, template in templates.items()
        if len(indices := np.flatnonzero(np.isnan(rates[key].value) & ~np.isnan(rates["f1"].value)))
    ]


def _describe_detections(evaluation: BaseEvaluation, values: dict[str, float]) -> list[str]:
    sentences = [
        _describe_found_objects(evaluation, evaluation.confusion.totals["tp"], int(evaluation.table.positives.sum()))
    ]
    if np.isnan(values["precision"]):
        sentences.append(_("The model made no predictions that count at this threshold."))
    else:
        recall_clause = _("finds {recall} of the labelled objects, and ", format_percent(values["recall"]))
        recall_clause = NO_MESSAGE if np.isnan(values["recall"]) else recall_clause
        sentences.append(
            _(
                "The model {finds}is right in {precision} of its predictions.",
                recall_clause,
                format_percent(values["precision"]),
            )
        )
    return sentences


def _describe_classification(evaluation: ClassificationEvaluation, values: dict[str, float]) -> list[str]:
    objects, totals = evaluation.objects, evaluation.confusion.totals
    tp, fp, fn, tn, wrong_class = (totals[key] or 0 for key in ("tp", "fp", "fn", "tn", "wrong_class"))
    sentences = [_describe_found_objects(evaluation, objects["found"], objects["total"])]
    if (
        evaluation.unit == "image" and 0 < tp + fn < objects["found"] + objects["rejected"]
    ):  # no individual object was located
        positives = (
            format_count(tp + fn, "positive case")
            if evaluation.aligned.is_multi_label
            else format_count(tp + fn, "positive image")
        )
        sentences = [
            _("Found {found:,} of {images}, with {alarms}.", tp, positives, _format_false_positives(evaluation))
        ]
    if evaluated_count := tp + fp + fn + tn - wrong_class:
        units = (
            _("{count:,} answers (one per {unit} and class)", evaluated_count, make_noun(evaluation.unit))
            if evaluation.aligned.is_multi_label
            else format_count(evaluated_count, evaluation.unit)
        )
        sentences.append(
            _(
                "The classifier got {right:,} of {units} right ({accuracy}). Always saying no would score {baseline}.",
                tp + tn,
                units,
                format_percent(values["accuracy"]),
                format_percent(values["always_no_accuracy"]),
            )
        )
    else:
        sentences.append(_("There were no {units} to judge.", make_plural(evaluation.unit)))
    caveats = []
    if tp + fn > objects["found"] + objects["rejected"] and evaluation.unit == "window":
        accepted = _(
            "Several windows can show one object: it accepted {accepted:,} of the {total:,} that show one.",
            tp + wrong_class,
            tp + fn,
        )
        caveats += [accepted, _("It gave {count:,} of those the wrong class.", wrong_class) * bool(wrong_class)]
    if unreached := objects["unreached"]:
        template = _UNREACHED_SENTENCES[evaluation.unit, evaluation.aligned.is_multi_label]
        caveats += [template.format(unreached, format_count(objects["total"], "object")), _("Recall leaves those out.")]
    sentences += [join_messages(" ", caveats)] * bool(caveats)
    if detector := evaluation.detector:
        detector_sentence = _describe_found_objects(detector, detector.confusion.totals["tp"], objects["total"])
        sentences.append(
            _("As a detector, after non-maximum suppression: {result}", lowercase_first(detector_sentence))
        )
    return sentences
