"""The labels and descriptions of metrics, and number formatting."""

import math
import re
from decimal import Decimal
from functools import cache

from gtkit.core.types import Geometry
from gtkit.geometry.registry import get_wording
from gtkit.i18n.message import Message, _, derive_message, make_english_only_message
from gtkit.metrics.error_attribution import Reason
from gtkit.options.expressions import Rule
from gtkit.reporting.model import ValueType, resolve_value_type
from gtkit.reporting.protocol_definitions import PROTOCOL_METRIC_DEFINITIONS

UNDEFINED = _("n/a")
MIN_SHOWN_P_VALUE = 0.001
_MAX_THRESHOLD_DECIMALS = 20
_ROUNDING_ERROR = 5e-10  # covers the floor of 1e-10 under the log-average miss rate

# key: label, value type and description. {units} is "objects", "windows" or "images".
METRIC_DEFINITIONS: dict[str, tuple[str, ValueType, str]] = {
    "tp": (_("True positives (TP)"), "count", _("Hits: it is there, and the model said so.")),
    "fp": (_("False positives (FP)"), "count", _("False alarms: the model said so, but it is not there.")),
    "fn": (_("False negatives (FN)"), "count", _("Misses: it is there, but the model did not say so.")),
    "tn": (_("True negatives (TN)"), "count", _("Nothing is there, and the model said no.")),
    "wrong_class": (
        _("Wrong class (FP and FN)"),
        "count",
        _("Taken for another class: counted as both an FP and an FN."),
    ),
    "ignored": (
        _("Ignored"),
        "count",
        _("Neither right nor wrong: on a crowd, a difficult object or in the unsure band."),
    ),
    "accuracy": (_("Accuracy"), "percent", _("Share of all {units} judged correctly.")),
    "precision": (_("Precision"), "percent", _("When the model says yes, how often it is right.")),
    "recall": (_("Recall (sensitivity)"), "percent", _("Share of the real cases that the model finds.")),
    "specificity": (_("Specificity"), "percent", _("Share of the empty {units} that it turns down.")),
    "npv": (_("Negative predictive value"), "percent", _("When the model says no, how often it is right.")),
    "false_positive_rate": (_("False alarm rate"), "percent", _("Share of the empty {units} that it accepts.")),
    "f1": ("F1", "percent", _("High only when precision and recall both are.")),
    "balanced_accuracy": (
        _("Balanced accuracy"),
        "percent",
        _("Accuracy if every kind of case were equally common."),
    ),
    "mcc": (_("Matthews correlation (MCC)"), "ratio", _("1 is perfect; 0 is no better than guessing.")),
    "kappa": (_("Cohen's kappa"), "ratio", _("Agreement beyond chance: 1 is perfect, 0 is none.")),
    "always_no_accuracy": (
        _("Accuracy of always saying no"),
        "percent",
        _("What a model that does nothing would score."),
    ),
    "roc_auc": (_("Area under the ROC curve"), "ratio", _("How well scores rank: 1 is perfect, 0.5 is chance.")),
    "ap": (
        _("Average precision (AP)"),
        "ratio",
        _("Quality over all scores, whatever the threshold: 1 is perfect."),
    ),
    "ap50": (_("AP at 50% overlap"), "ratio", _("AP when a loosely fitting box is enough.")),
    "ar": (_("Average recall (AR)"), "ratio", ""),
    "mean_iou": (
        _("Mean IoU"),
        "ratio",
        _("The area shared with the object, over the area that both cover: 1 is exact."),
    ),
    "mean_dice": (_("Mean Dice"), "ratio", _("The area shared with the object, over their average area: 1 is exact.")),
    "mae": (_("Count error (MAE)"), "ratio", _("By how many objects an image's count is off, on average: 0 is best.")),
    "rmse": (_("Count error (RMSE)"), "ratio", _("The same, with more weight on the images that are far off.")),
    "bias": (_("Count bias"), "difference", _("Above 0, the model counts too many on average; below 0, too few.")),
    "log_average_miss_rate": (
        _("Log-average miss rate"),
        "percent",
        _("Objects missed at 0.01 to 1 false alarm per image."),
    ),
    "calibration_error": (
        _("Calibration error"),
        "ratio",
        _("How far a score is from the chance of being right: 0 is best."),
    ),
    "objects_total": (_("Labelled objects"), "count", ""),
    "objects_found": (_("Found", context="objects"), "count", ""),
    "objects_rejected": (_("Rejected by the classifier"), "count", ""),
    "objects_unreached": (_("Never shown to it"), "count", ""),
    **PROTOCOL_METRIC_DEFINITIONS,
}

METRIC_COLUMN_HEADERS = {
    "tp": _("Hits (TP)"),
    "fp": _("False alarms (FP)"),
    "fn": _("Misses (FN)"),
    "tn": _("True negatives (TN)"),
    "wrong_class": _("Wrong class"),
    "recall": _("Recall"),
    "ap": "AP",
    "ap50": "AP50",
    "ar": "AR",
}

_IRREGULAR_PLURALS = {
    "person": "people",
    "man": "men",
    "woman": "women",
    "child": "children",
    "mouse": "mice",
    "bus": "buses",
}
_UNSAFE_PLURAL_ENDING = re.compile(r"(s|x|z|h|f|fe|o|i|[^aeiou]y|sheep|deer|craft|cattle|foot|goose|ing|ed)$")


@cache
def describe_reasons(geometry: Geometry, unit: str) -> dict[Reason, tuple[str, str]]:
    """Return the label and description of each error reason, worded for `geometry` and the evaluation `unit`."""
    wording = get_wording(geometry)
    shape = wording.shape
    if unit == "image":
        wrong_class = _("The image shows another class.")
        background = _("The image does not show that class.")
    else:
        wrong_class = _("The {shape} fits an object of another class.", shape)
        background = _("No object to find overlaps it by more than 10% (IoU).")
    texts = {
        Reason.WRONG_CLASS: (_("Wrong class"), wrong_class),
        Reason.POOR_BOX: (
            _("Poor {shape}", shape),
            _("The class is right, but the overlap is between 10% and the required minimum."),
        ),
        Reason.BOTH: (
            _("Wrong class and poor {shape}", shape),
            _("The {shape} overlaps an object of another class, but not enough.", shape),
        ),
        Reason.DUPLICATE: (_("Duplicate"), _("The object was already found by another prediction.")),
        Reason.BACKGROUND: (_("Background"), background),
        Reason.MISSED: (
            _("Missed", context="an object"),
            _("No accepted prediction overlaps the object by 10% (IoU) or more."),
        ),
        Reason.LOW_SCORE: (
            _("Score too low"),
            _("A prediction fits the object, but its score is below the threshold."),
        ),
        Reason.SHARED_BOX: (
            _("{shape} went to a neighbour", shape).capitalize(),
            _("A prediction fits the object, but was assigned to another one."),
        ),
        Reason.REJECTED: (_("Rejected"), _("It is there, but the classifier said no.")),
        Reason.NEAR_OTHER_MATCH: (
            _("Near another match"),
            _("Each accepted prediction that overlaps the object by 10% (IoU) or more found another, or is ignored."),
        ),
    }
    # JSON and CSV are not localized, so the geometry's wording is applied here.
    return {reason: (label, wording.override(text)) for reason, (label, text) in texts.items()}


def pluralize_class_name(name: str) -> str:
    """Return the plural of `name` ("stop signs") if English makes that safe, and otherwise '"RBC" objects'."""
    objects = _('"{name}" objects', truncate_text(name))
    is_regular = re.fullmatch(r"[a-z]{3,}( [a-z]+){0,2}", name) and not _UNSAFE_PLURAL_ENDING.search(name)
    return (
        make_english_only_message(_IRREGULAR_PLURALS.get(name, f"{name}s"), objects)
        if is_regular or name in _IRREGULAR_PLURALS
        else objects
    )


def describe_rule(rule: Rule) -> str:
    """Return the label of the threshold selection `rule`."""
    if rule.goal in ("f1", "cost"):
        return _("Best F1") if rule.goal == "f1" else _("Lowest cost")
    if rule.goal == "precision":
        return _("Best recall at {least:.10g}% precision", rule.least * 100)
    return _("Best precision at {least:.10g}% recall", rule.least * 100)


def quote_name(name: str) -> str:
    """Return `name`, truncated and in double quotes."""
    return f'"{truncate_text(name)}"'


def truncate_text(text: str, limit: int = 40) -> str:
    """Return `text`, shortened with an ellipsis if it has more than `limit` characters."""
    if isinstance(text, Message):
        return derive_message(truncate_text, text, limit)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def count_percent_decimals(proportion: float) -> int:
    """Return the number of decimals at which `proportion` does not falsely round to 0% or ±100%."""
    distance = min(abs(proportion), abs(1 - abs(proportion)))
    return max(1, -math.floor(math.log10(distance * 199))) if _ROUNDING_ERROR < distance < 1 else 1


def count_decimals(value: float, *references: float) -> int:
    """Return 3, or as many more decimals as distinguish `value` from 0, from ±1 and from each of `references`."""
    distances = [distance for reference in references if 1e-15 < (distance := abs(value - reference)) < 1]
    return max([count_percent_decimals(value) + 2, *(math.ceil(-math.log10(distance)) for distance in distances)])


def format_ratio(value: float, *references: float) -> str:
    """Format `value` with enough decimals to distinguish it from each of `references`."""
    return UNDEFINED if math.isnan(value) else format_number(value, f"z.{count_decimals(value, *references)}f")


def get_threshold_spec(threshold: float, min_decimals: int = 0) -> str:
    """Return a format spec with at least `min_decimals` that shows `threshold` exactly, as --score parses it."""
    _, digits, exponent = Decimal(str(threshold)).normalize().as_tuple()
    decimals = max(-int(exponent), min_decimals)
    if decimals > _MAX_THRESHOLD_DECIMALS:
        return f".{max(len(digits) - 1, 1)}e"
    # With a decimal comma, --score rejects 1,234 as ambiguous.
    return f"z.{4 if decimals == 3 and abs(threshold) >= 1 else decimals}f"


def get_number_spec(value: float, kind: ValueType) -> str:
    """Return the format spec of a finite `value` of the type `kind`, for a cell of the workbook or the HTML page."""
    match resolve_value_type(value, kind):
        case "count":
            return "z,.0f"
        case "pixels":
            return "z.1f"
        case "percent":
            return f"z.{count_percent_decimals(value)}%"
        case "difference":
            return f"+z.{count_decimals(value)}f"
        case "threshold":
            return get_threshold_spec(value, min_decimals=3)
        case "score":
            return f"z.{max(count_decimals(value), len(f'{value:.6f}'.rstrip('0').partition('.')[2]))}f"
        case _:
            return f"z.{count_decimals(value)}f"


def format_threshold(threshold: float) -> str:
    """Format `threshold` without rounding."""
    return format_number(threshold, get_threshold_spec(threshold))


def format_percent(proportion: float) -> str:
    """Format `proportion` as a percentage, or as "n/a" if it is NaN."""
    return UNDEFINED if math.isnan(proportion) else format_number(proportion, f".{count_percent_decimals(proportion)}%")


def format_number(value: float, spec: str) -> str:
    """Format `value` by `spec`, as a message whose separators follow the report's language."""
    return _(f"{{number:{spec}}}", value)
