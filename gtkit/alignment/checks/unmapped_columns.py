"""Columns that no role was found for, and that would change the counts if they had one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_option, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference
from gtkit.core.labels import is_negative_label
from gtkit.core.source import GroupColumn
from gtkit.formats.tabular.column_mapping import (
    IMAGE_ROLES,
    POSSIBLE_CLASS_COLUMN,
    ColumnMapper,
    infer_column_role,
    is_prediction_column,
)
from gtkit.i18n.message import Message, _
from gtkit.options.input import InputOptions
from gtkit.utils.arrays import FloatArray, factorize_values, mark_group_starts, sort_unique
from gtkit.utils.normalization import casefold_name, parse_bool, to_alphanumeric_key
from gtkit.utils.parsing import parse_floats

_MAX_COLUMNS = 20  # each is read from the file again
_SCORE_NAME = re.compile(r".*(score|conf|prob|certain|likeli|logit|pct|percent|match|similar).*")
_ANSWER_NAME = re.compile(
    r".*(result|output|answer|pred|guess|hat|infer|detect|classif|decision|model|respuesta|salida).*"
)
_OBJECT_ID_NAME = re.compile(r"id|.*(track|object|instance|target|person|scale|level|size|stride|pyramid).*")
_MIN_BLOCK_ROWS = 4
_TRUTH_NAME = re.compile(r"(y?true|actual|real|expected|gt|groundtruth|truth|target|(is)?(in)?correct).*")


def resolve_score_column(detections: AnnotationSet, options: InputOptions) -> AnnotationSet:
    """Return `detections` with the score from a nonstandard key, as `options` maps it or its name implies.

    Raise `InputError` if an unmapped column may be the score: without one, every detection would count.
    """
    if detections.score is not None or detections.verdict is not None or not len(detections):
        return detections
    mapper = ColumnMapper.from_options(options)
    for name in detections.source.column_names:
        if (mapper.get_stated_role(name) or infer_column_role(name)) == "score" and np.isfinite(
            scores := _read_numbers(detections, name)
        ).all():
            message = _("{title} is the score.", format_value(name))
            detections = replace(detections, score=scores).add_finding(FindingCode.SCORE_KEY, "info", message)
            return detections.add_inference(Inference("column_roles", name, message, "--column"))
    for name in list_unmapped_columns(detections, options):
        values = _read_numbers(detections, name)
        values = values[np.isfinite(values)]
        is_probability = np.count_nonzero((values < 0) | (values > 1)) <= len(values) // 10 and (values % 1).any()
        if is_probability or (
            _SCORE_NAME.fullmatch(to_alphanumeric_key(name)) and _has_varied_numbers(detections, name)
        ):
            message = _("There is no score, but the numbers in {title} may be one.", format_value(name))
            raise InputError(FindingCode.UNREAD_SCORE, message, _suggest_role("score", name), detections.source.path)
    return detections


def check_class_column(truth: AnnotationSet, predictions: AnnotationSet, options: InputOptions) -> None:
    """Raise `InputError` if `predictions` has no class column, but one with class names of `truth`.

    Every row would be assigned to one class. Columns that `options` maps are not examined.
    """
    class_keys = set(map(casefold_name, truth.classes.display_names))
    for name in () if len(predictions.classes) else list_unmapped_columns(predictions, options):
        if not _TRUTH_NAME.fullmatch(to_alphanumeric_key(name)) and (
            predictions.weight is None or POSSIBLE_CLASS_COLUMN.fullmatch(to_alphanumeric_key(name))
        ):
            keys = {casefold_name(value) for value in read_distinct_values(predictions, name) if isinstance(value, str)}
            if len(keys) > 1 and keys & class_keys:
                message = _(
                    "There is no class column, but {title} holds names of the truth's classes.", format_value(name)
                )
                raise InputError(
                    FindingCode.UNREAD_CLASS, message, _suggest_role("class", name), predictions.source.path
                )


def check_answer_column(
    truth: AnnotationSet, predictions: AnnotationSet, options: InputOptions, *, equals_truth: bool = False
) -> None:
    """Raise `InputError` if a column of `predictions` that `options` leaves unmapped may hold the model's output.

    The mapped columns may then be a copy of `truth`, or a score. The column needs a name typical of predictions,
    unless all the mapped labels are correct (`equals_truth`).
    """
    source, stated_roles = predictions.source, ColumnMapper.from_options(options).stated_roles.values()
    if "verdict" in source.columns or "class" in stated_roles:
        return
    if truth.boxes is None and is_prediction_column(source.columns.get("class", "")):
        return
    class_names = set(map(casefold_name, truth.classes.display_names))
    answer_keys = {prefix + to_alphanumeric_key(name) for name in class_names for prefix in ("", "is", "has")}
    label_column = source.columns.get("class")
    for name in list_unmapped_columns(predictions, options):
        key = to_alphanumeric_key(name)
        is_suspect = (equals_truth and label_column) or _ANSWER_NAME.fullmatch(key) or key in answer_keys
        if not is_suspect:
            continue
        values = read_distinct_values(predictions, name)
        if not _TRUTH_NAME.fullmatch(key) and (role := _infer_answer_role(values, class_names, predictions)):
            message = _("The column {name} may hold the model's answers, and is not read.", format_value(name))
            option_values = [f"{role}={name}", *([f"none={label_column}"] if label_column else [])]
            remedy = _(
                "If it does, give {read}. If not, give {skip}.",
                " ".join(format_option("--column", option) for option in option_values),
                format_option("--column", f"none={name}"),
            )
            raise InputError(FindingCode.TWO_ANSWERS, message, remedy, source.path)
        if equals_truth and label_column and _may_record_errors(predictions, name):
            message = _("The labels equal the ground truth, but the column {name} may show errors.", format_value(name))
            remedy = _(
                "Save the predicted class instead of the true one. If the labels are the predictions, give {skip}.",
                format_option("--column", f"none={name}"),
            )
            raise InputError(FindingCode.TWO_ANSWERS, message, remedy, source.path)


def check_verdict_column(windows: AnnotationSet, options: InputOptions) -> None:
    """Raise `InputError` if a 0/1 column of `windows`, such as `pred`, may hold class indices instead of verdicts."""
    columns = windows.source.columns
    name, is_stated = columns.get("verdict", ""), "verdict" in ColumnMapper.from_options(options).stated_roles.values()
    if is_stated or "pred" not in to_alphanumeric_key(name) or "class" not in columns or len(windows.used_classes) < 2:
        return
    if set(read_distinct_values(windows, name)) <= {0, 1}:
        message = _("The numbers in {name} may be no and yes, or the predicted class.", format_value(name))
        remedy = _(
            "If they are no and yes, give {verdict}. If they are class ids, give {ids}.",
            format_option("--column", f"verdict={name}"),
            format_option("--column", f"class={name}") + " " + format_option("--column", f"none={columns['class']}"),
        )
        raise InputError(FindingCode.TWO_ANSWERS, message, remedy, windows.source.path)


def check_group_columns(annotation_set: AnnotationSet, options: InputOptions, *, is_prediction: bool) -> None:
    """Raise `InputError` if a column of `annotation_set` outside the image key separates rows that would be pooled."""
    for column in (*annotation_set.source.group_columns, *_find_block_columns(annotation_set, options)):
        is_named = casefold_name(column.name) in map(casefold_name, options.group_fields)
        if ColumnMapper.from_options(options).get_stated_role(column.name) == "none" or (
            is_named and options.separates_sets
        ):
            continue
        skip_option = format_option("--column", f"none={column.name}")
        if column.kind in ("model", "annotator"):
            if column.varies_within_image or (is_prediction and column.kind == "model"):
                message = _(
                    "The column {name} seems to separate several sets: {examples}.",
                    format_value(column.name),
                    format_examples(column.values),
                )
                remedy = _(
                    "Save the rows of each in a file of its own, or give {skip} to count them as one set.", skip_option
                )
                raise InputError(FindingCode.SEVERAL_SETS, message, remedy, annotation_set.source.path)
        elif column.qualifies_frames or (column.varies_within_image and not is_named):
            parts = (
                (column.name, column.key_name) if column.kind in ("video", "split") else (column.key_name, column.name)
            )
            message = _(
                "The column {key} alone may not name the image, as {name} differs too.",
                format_value(column.key_name),
                format_value(column.name),
            )
            key_options = " ".join(format_option("--column", f"image={part}") for part in parts)
            remedy = _("If both name it, give {both}. If not, give {skip}.", key_options, skip_option)
            raise InputError(FindingCode.AMBIGUOUS_IMAGE, message, remedy, annotation_set.source.path)


def _find_block_columns(annotation_set: AnnotationSet, options: InputOptions) -> Iterator[GroupColumn]:
    """Find columns, under any name, that cut the table into blocks in which the same images and classes come again."""
    source = annotation_set.source
    key_name = next((source.columns[role] for role in IMAGE_ROLES if role in source.columns), None)
    # In a table that lists each image once there are no such blocks, which spares reading its columns.
    block_count = np.count_nonzero(mark_group_starts(annotation_set.image))
    if (
        key_name is None
        or annotation_set.weight is not None
        or block_count < 1.5 * len(sort_unique(annotation_set.image))
    ):
        return
    cells = annotation_set.image.astype(np.int64) * (len(annotation_set.classes) + 1) + annotation_set.label + 1
    for name in list_unmapped_columns(annotation_set, options):
        values, codes = factorize_values(list(map(str, annotation_set.fields.get(name) or [None])))
        is_blocks = (
            np.count_nonzero(mark_group_starts(codes)) == len(values)
            and 1 < len(values) <= len(codes) // _MIN_BLOCK_ROWS
        )
        if (
            is_blocks
            and not _OBJECT_ID_NAME.fullmatch(to_alphanumeric_key(name))
            and not (
                _ANSWER_NAME.fullmatch(to_alphanumeric_key(name)) or to_alphanumeric_key(name).startswith(("is", "has"))
            )
            and len(sort_unique(cells * len(values) + codes)) >= 1.2 * len(sort_unique(cells))
        ):
            kind = "video" if "frame" in to_alphanumeric_key(key_name) else "model"
            yield GroupColumn(name, kind, key_name, tuple(values[:6]), varies_within_image=True, qualifies_frames=False)


def _infer_answer_role(values: Sequence[Any], class_names: set[str], predictions: AnnotationSet) -> str | None:
    texts = [str(value) for value in values if value is not None]
    if texts and all(parse_bool(text) is not None for text in texts):
        return "class" if len(predictions.used_classes) > 1 and all(map(str.isdecimal, texts)) else "verdict"
    if 2 * sum(
        casefold_name(text) in class_names or text.isdecimal() or is_negative_label(text) for text in texts
    ) > len(texts):
        return "class" if len(texts) <= 2 * len(class_names) + 1 else None
    return "score" if predictions.score is None and any(isinstance(value, float) for value in values) else None


def _may_record_errors(predictions: AnnotationSet, name: str) -> bool:
    """Return whether the column `name` marks some row as incorrect, or holds unread scores, as in a list of logits."""
    key = to_alphanumeric_key(name)
    if "correct" in key:
        return any(parse_bool(str(value)) is ("incorrect" in key) for value in read_distinct_values(predictions, name))
    return predictions.score is None and bool(_SCORE_NAME.fullmatch(key)) and _has_varied_numbers(predictions, name)


def _has_varied_numbers(annotation_set: AnnotationSet, name: str) -> bool:
    """Return whether the cells differ and hold digits, in any wrapping such as `tensor(0.9)`."""
    return sum(any(map(str.isdecimal, str(value))) for value in read_distinct_values(annotation_set, name)) > 1


def list_unmapped_columns(annotation_set: AnnotationSet, options: InputOptions) -> Iterator[str]:
    """Return the first columns of `annotation_set` that have no role, by their name or by `options`."""
    mapper, source = ColumnMapper.from_options(options), annotation_set.source
    mapped_names = set(source.columns.values())
    names = (name for name in source.column_names if name.strip() and name not in mapped_names)
    return islice(
        (name for name in names if not (mapper.get_stated_role(name) or infer_column_role(name))), _MAX_COLUMNS
    )


def read_distinct_values(annotation_set: AnnotationSet, name: str) -> Sequence[Any]:
    """Return the distinct scalar values in the column `name` of `annotation_set`."""
    return list({value for value in annotation_set.fields.get(name) or () if not isinstance(value, list | dict)})


def _read_numbers(annotation_set: AnnotationSet, name: str) -> FloatArray:
    texts, codes = factorize_values(list(map(str, annotation_set.fields.get(name) or [None])))
    return np.asarray(np.array(parse_floats(texts), float).take(codes))


def _suggest_role(role: str, name: str) -> Message:
    return _(
        "Give {read} to read it, or {skip} to pass it over.",
        format_option("--column", f"{role}={name}"),
        format_option("--column", f"none={name}"),
    )
