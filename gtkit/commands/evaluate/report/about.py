"""The About sheet: the matching rules, options and inputs that produced the metrics."""

from collections.abc import Sequence
from typing import Any

from gtkit.commands.evaluate.report.classes import describe_class_ious
from gtkit.commands.evaluate.report.definitions import build_analysis_definitions, describe_threshold
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.geometry.registry import get_wording
from gtkit.i18n.message import _, join_messages, make_locale_only_message, make_plural
from gtkit.reporting.inferences import build_inference_facts
from gtkit.reporting.metric_definitions import METRIC_DEFINITIONS, UNDEFINED
from gtkit.reporting.model import FileInference, KeyValueTable, Sheet
from gtkit.reporting.provenance import (
    build_input_facts,
    build_run_facts,
    format_command_line,
    serialize_input,
    serialize_options,
)

_MATCHING_RULES = {
    "coco": _(
        "COCO. Within each image and class, predictions go by falling score. Each takes the free object that it "
        "overlaps most, so an object is found at most once. What is left is then paired across classes."
    ),
    "voc": _(
        "Pascal VOC. Within each image and class, predictions go by falling score. Each has one try, at the object "
        "that it overlaps most; if that is taken, it is a false alarm. What is left is then paired across classes."
    ),
    "lvis": _(
        "LVIS. Within each image and class, predictions go by falling score, and each takes the free object that it "
        "overlaps most. What is left is then paired across classes."
    ),
    "openimages": _(
        "Open Images. Within each image and class, predictions go by falling score. Each has one try, at the object "
        "that it overlaps most. What is left is then paired across classes."
    ),
    "unscored": _(
        "There are no scores, so predictions and objects of one class are paired to give the most pairs, and then the "
        "most overlap. What is left is then paired across classes."
    ),
    "window": _(
        "Each window is judged alone, so several may be right about one object. A window shows a class when it "
        "overlaps an object of that class enough; otherwise it is background."
    ),
    "image": _("Each image is judged whole. It shows a class when it holds a labelled object of that class."),
    "label": _("Each image or row has one true class, and is right when the classifier chooses that class."),
    "multi_label": _("Each class is a separate yes or no for each image or row, and the counts are of those answers."),
}
_IGNORE_RULES = {
    "lvis": _(
        "LVIS labels only some classes in each image. A prediction that matches nothing is a false alarm only where "
        "its class is fully labelled in that image, or is known to be absent. Otherwise it is ignored."
    ),
    "openimages": _(
        "A group-of box is neither found nor missed. A prediction that finds no single object is ignored when enough "
        "of its own area lies in such a box of its class."
    ),
}
_AP_DEFINITIONS = {
    "coco": _(
        "The mean of precision at 101 recalls and 10 overlaps from 50% to 95%, averaged over the classes that have "
        "objects. Every prediction counts, whatever its score."
    ),
    "voc": _(
        "The area under the precision-recall curve at the overlap threshold, averaged over the classes that have "
        "objects. Every prediction counts, whatever its score."
    ),
    "windows": _("The mean precision at the score of each real case, averaged over the classes that have any."),
}
_AP_DEFINITIONS |= {"lvis": _AP_DEFINITIONS["coco"], "openimages": _AP_DEFINITIONS["voc"]}


def describe_thresholds(evaluation: BaseEvaluation) -> str:
    """Describe the IoU and score thresholds of `evaluation`."""
    overlap = _(
        "A {shape} must overlap an object by at least {iou:g}% (IoU).",
        get_wording(evaluation.options.geometry).name,
        evaluation.options.iou * 100,
    )
    parts: list[str] = [] if evaluation.unit == "image" else [overlap, describe_class_ious(evaluation)]
    if evaluation.threshold is not None:
        parts.append(describe_threshold(evaluation, evaluation.threshold))
    elif evaluation.aligned.class_scores and "class" not in evaluation.predictions.source.columns:
        parts.append(_("The class with the highest score is the prediction."))
    else:
        has_verdicts = not evaluation.table.is_one_to_one or evaluation.predictions.verdict is not None
        parts.append(_("The file's own answers are used.") if has_verdicts else _("Every prediction counts."))
    if (
        isinstance(evaluation, ClassificationEvaluation)
        and evaluation.options.unsure is not None
        and evaluation.unit == "window"
    ):
        parts.append(_("Windows from {unsure:g}% up to that overlap are ignored.", evaluation.options.unsure * 100))
    return join_messages(" ", parts)


def format_command(evaluation: BaseEvaluation) -> str:
    """Return the command line that reproduces `evaluation`."""
    inputs = [evaluation.truth.source.name, *[evaluation.predictions.source.name] * (not evaluation.has_one_input)]
    return format_command_line(evaluation.command, inputs, evaluation.options)


def serialize_effective_options(evaluation: BaseEvaluation) -> dict[str, Any]:
    """Return the options of `evaluation` with defaults resolved, and the metadata of its inputs."""
    resolved = {"score": evaluation.threshold, "protocol": evaluation.aligned.protocol}
    sets = {"truth": evaluation.truth, "predictions": evaluation.predictions}
    return (
        serialize_options(evaluation.options)
        | resolved
        | {role: serialize_input(annotations) for role, annotations in sets.items()}
    )


def describe_matching_rule(evaluation: BaseEvaluation) -> str:
    """Describe how `evaluation` matches predictions with the ground truth."""
    if evaluation.truth.boxes is None:
        return _MATCHING_RULES["multi_label" if evaluation.aligned.is_multi_label else "label"]
    if evaluation.unit != "object":
        return _MATCHING_RULES[evaluation.unit]
    protocol = evaluation.aligned.protocol
    rules = [_MATCHING_RULES[protocol if evaluation.curves else "unscored"], _IGNORE_RULES.get(protocol, "")]
    if "image_labels" in evaluation.truth.inferences:
        rules.append(_("A prediction is ignored where its class was not checked in that image."))
    elif protocol == "openimages":
        rules.append(_("Every class is taken as checked in every image."))
    return join_messages(" ", rules)


def build_about_sheet(evaluation: BaseEvaluation, inferences: Sequence[FileInference]) -> Sheet:
    """Build the About sheet of `evaluation`, including the `inferences` made about its inputs."""
    provenance = [
        (_("Matching rule"), describe_matching_rule(evaluation)),
        (_("Thresholds"), describe_thresholds(evaluation)),
        *build_input_facts(_("Truth"), evaluation.truth),
        *build_input_facts(_("Predictions"), evaluation.predictions),
        *build_run_facts(format_command(evaluation)),
    ]
    blocks = [
        KeyValueTable(_("How this report was made"), provenance),
        *build_inference_facts(inferences),
        KeyValueTable(_("Definitions"), list_definitions(evaluation)),
        *build_analysis_definitions(evaluation),
    ]
    return Sheet(_("About"), _("About this report"), blocks, is_single_page=True)


def list_definitions(evaluation: BaseEvaluation) -> list[tuple[str, str]]:
    """Return a (term, definition) pair for each metric that applies to `evaluation`."""
    other_names = {
        "tp": make_locale_only_message("In some courses, true positives go by another name."),
        "tn": make_locale_only_message("In some courses, true negatives go by another name."),
    }
    formulas = {
        "precision": _("TP / (TP + FP)."),
        "recall": _("TP / (TP + FN)."),
        "f1": _("2 TP / (2 TP + FP + FN)."),
    }
    keys = ["tp", "fp", "fn", "tn", *["wrong_class"] * evaluation.is_multiclass, "ignored", "accuracy", "specificity"]
    if evaluation.truth.boxes is None:
        keys = [key for key in keys if key not in ("ignored", *("tn", "specificity") * (not evaluation.has_background))]
    units = make_plural("image" if evaluation.table.is_one_to_one else evaluation.unit)
    addenda = other_names | formulas
    terms = [
        (METRIC_DEFINITIONS[key][0], METRIC_DEFINITIONS[key][2].format(units=units) + " " + addenda.get(key, ""))
        for key in [*keys, *formulas]
    ]
    if evaluation.curves:
        terms.append(
            (
                METRIC_DEFINITIONS["ap"][0],
                _AP_DEFINITIONS[evaluation.aligned.protocol if evaluation.table.is_one_to_one else "windows"],
            )
        )
    if evaluation.unit != "image":
        terms.append((_("Overlap (IoU)"), get_wording(evaluation.options.geometry).definition))
    interval = _(
        "Where the figure would probably lie on more data of the same kind (Wilson's interval). Cases in one "
        "image are not independent, so the sample size is reduced by how much the images differ. It takes the images "
        "as independent, so it is too narrow for frames of one video."
    )
    return [
        *terms,
        (_("95% interval"), interval),
        (UNDEFINED, _("Undefined, such as precision when there are no predictions.")),
    ]
