"""Compare the options of a run with those of its baseline.

Every option is compared unless it is listed here, so a new option can cause a needless refusal but never a wrong delta.
"""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

from gtkit.commands.evaluate.baseline.stored_report import StoredReport
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import format_value
from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import Message, _
from gtkit.options.base import Options
from gtkit.options.expressions import parse_finite_float
from gtkit.options.input import parse_pairs
from gtkit.options.size_ranges import parse_size_range
from gtkit.reporting.provenance import serialize_options
from gtkit.utils.normalization import casefold_name, is_split

OUTPUT_OPTIONS = frozenset({
    "advise", "attributes", "baseline", "by", "config", "gallery_size", "gallery_view", "lang", "require", "scheduler",
    "title",
})  # fmt: skip
"""These affect no metric."""

READING_OPTIONS = frozenset({
    "annotators", "columns", "common_images", "encoding", "image_ids", "image_set", "image_size", "images",
    "keypoint_order", "label_fields", "line_format", "missing_images", "names", "pixels", "pred_boxes", "pred_format",
    "pred_units", "rename", "rename_images", "score_meaning", "score_position", "score_scale", "sheet", "shift_ids",
    "truth_boxes", "truth_format", "truth_units", "unknown_images",
})  # fmt: skip
"""These say how an input is read. The predictions may differ, and the fingerprint covers the effect on the truth."""

_INPUT_KEYS = ("truth", "predictions")
_TRUTH_FILE_OPTIONS = ("hierarchy", "image_labels")
_MAX_UNIT_THRESHOLD = 1.1


def resolve_settings(evaluation: BaseEvaluation) -> dict[str, Any]:
    """Return the effective value of each compared option of `evaluation` that is inferred, or that names a file."""
    truth = evaluation.truth
    # The fingerprint covers the content of these files, whether they were named or found.
    settings: dict[str, Any] = {name: name in truth.inferences for name in _TRUTH_FILE_OPTIONS}
    settings["sigmas"] = _list_sigmas(truth)
    return settings | ({} if evaluation.unit == "object" else {"multi_label": bool(evaluation.aligned.is_multi_label)})


def _list_sigmas(truth: AnnotationSet) -> list[str]:
    """Return CLASS=SIGMAS for each class that OKS scores in `truth`, whether an option or the dataset gave them."""
    if truth.geometry != "keypoints" or (keypoints := truth.keypoints) is None:
        return []
    is_scored, names = ~truth.ignored, truth.classes.display_names
    skeleton_by_class = dict(zip(truth.label[is_scored].tolist(), keypoints.skeleton[is_scored].tolist(), strict=True))
    return [
        f"{names[label]}=" + ",".join(f"{sigma:.6g}" for sigma in keypoints.skeletons[index].sigmas or ())
        for label, index in sorted(skeleton_by_class.items())
    ]


def describe_setting_differences(evaluation: BaseEvaluation, report: StoredReport) -> Iterator[Message]:
    """Yield a phrase for each option that makes the metrics of `evaluation` and `report` incomparable."""
    options, threshold = evaluation.options, report.fields.threshold
    old = get_default_settings(options) | dict(report.settings) | {"score": threshold.rule or threshold.score}
    new = serialize_options(options) | {
        "score": str(options.rule) if options.rule else evaluation.threshold,
        "protocol": evaluation.aligned.protocol,
    }
    if gate_data := report.fields.gate_data:
        old, new = old | gate_data.settings, new | resolve_settings(evaluation)
    else:
        new |= {name: name in evaluation.truth.inferences for name in _TRUTH_FILE_OPTIONS}
    names = {name for name in old | new if _is_compared(name)} - _find_inactive_options(evaluation, report)
    if evaluation.truth.boxes is None and all(is_split(str(side["image_set"])) for side in (old, new)):
        names.add("image_set")  # balanced splits may have the same file names and labels
    for name in sorted(names):
        if _normalize_setting(name, old) != _normalize_setting(name, new):
            flag = options.get_flag(name) if name in new else "--" + name.replace("_", "-")
            yield describe_difference(flag, old.get(name), new.get(name))


def get_default_settings(options: Options) -> dict[str, Any]:
    """Return the defaults of `options`, which apply to a report that is older than an option."""
    return {field.name: [] if field.default == () else field.default for field in fields(options)}


def describe_difference(subject: str, old_value: object, new_value: object) -> Message:
    """Return the phrase that `subject` has `old_value` in the baseline and `new_value` in this run."""
    return _("{subject}: {old} in the baseline, {new} here", subject, *map(_format_setting, (old_value, new_value)))


def _is_compared(name: str) -> bool:
    return name not in OUTPUT_OPTIONS and name not in READING_OPTIONS and name not in _INPUT_KEYS


def _find_inactive_options(evaluation: BaseEvaluation, report: StoredReport) -> set[str]:
    """Return the compared options that have no effect on the metrics of this `evaluation` and `report`."""
    options, names = evaluation.options, set[str]()
    if not (options.rule and options.rule.goal == "cost"):
        names |= {"miss_cost", "alarm_cost"}
    old_ranges = filter(None, map(parse_size_range, map(str, report.settings.get("size_range") or ())))
    range_by_name = {size_range.name: size_range for size_range in old_ranges}
    if all(range_by_name.get(size_range.name, size_range) == size_range for size_range in options.size_ranges):
        names.add("size_range")  # a range that only one run has changes no other metric
    if evaluation.unit == "image":
        names |= {"iou", "unsure"}
    if evaluation.unit != "object" and options.nms is None:
        names.add("protocol")
    if evaluation.predictions.score is None or not report.has_scores:
        names |= {"score", "class_score", "per_class"}  # no threshold can apply to predictions without scores
    return names


def _normalize_setting(name: str, settings: Mapping[str, Any]) -> object:
    """Return the option `name` of `settings` in a form that is equal for equivalent spellings."""

    def normalize_value(value: object) -> object:
        if isinstance(value, bool) or (number := parse_finite_float(value)) is None:
            return value or None
        is_percentage = settings["score_scale"] == "percent" or number > _MAX_UNIT_THRESHOLD
        return round(number / 100 if name in ("score", "class_score") and is_percentage else number, 14)

    value = settings.get(name)
    if name in ("classes", "positive") and value:
        return {casefold_name(str(item)) for item in (value if isinstance(value, list) else [value])}
    if not (isinstance(value, list) and value):
        return normalize_value(value)
    if all(isinstance(item, str) and "=" in item for item in value):
        return {casefold_name(key): normalize_value(item) for key, item in parse_pairs(value)}
    return list(map(normalize_value, value))


def _format_setting(value: object) -> str:
    if value is None or value is False or value == []:
        return _("not set")
    if value is True:
        return _("set", context="an option")
    if isinstance(value, int):
        return _("{number:,}", value)
    return format_value(", ".join(map(str, value)) if isinstance(value, list) else value)
