"""Checks on a set without boxes, which may be a detection table with unusual headers, or a model's output."""

import re

import numpy as np

from gtkit.alignment.checks.unmapped_columns import list_unmapped_columns, read_distinct_values
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_option, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.tabular.column_mapping import ColumnMapper, infer_column_role, is_prediction_column, is_truth_column
from gtkit.i18n.message import _
from gtkit.options.input import InputOptions, parse_pairs
from gtkit.utils.normalization import casefold_name
from gtkit.utils.parsing import parse_floats

_SEPARATED_NUMBER = r"-?\d+(?:\.\d*)?(?=[\s,;)\]}]|$)"
_COORDINATE_LIST = re.compile(rf"(?:[^\d-]*{_SEPARATED_NUMBER}){{4}}")
_SAMPLE_SIZE = 100
_MISSING_MARKERS = {"nan", "NaN", "NA", "<NA>", "N/A", "n/a", "#N/A", "null", "NULL"}


def check_unread_coordinates(labels: AnnotationSet, options: InputOptions) -> None:
    """Raise `InputError` if the table `labels` has no boxes, but columns that `options` leaves unmapped may be some."""
    numeric_names, packed_names = [], []
    for name in list_unmapped_columns(labels, options):
        texts = [str(value)[:200] for value in read_distinct_values(labels, name)[:_SAMPLE_SIZE] if value is not None]
        if texts and all(number == number for number in parse_floats(texts)):
            numeric_names.append(name)
        elif any(_COORDINATE_LIST.match(re.sub(r"[A-Za-z]\d", "", text)) for text in texts):
            packed_names.append(name)
    size_count = sum(
        infer_column_role(name) in ("width", "height", "wide", "high") for name in labels.source.column_names
    )
    if names := packed_names or numeric_names * (len(numeric_names) + min(size_count, 2) >= 4):
        message = _("The table has no box columns, but {columns} may hold coordinates.", format_examples(names, 8))
        remedy = _(
            "Name the box columns with --column, as in --column x=NAME. For labels of whole images, give {skip}.",
            " ".join(format_option("--column", f"none={name}") for name in names),
        )
        raise InputError(FindingCode.NOT_TRUTH, message, remedy, labels.source.path)


def check_predicted_labels(predictions: AnnotationSet, options: InputOptions) -> None:
    """Raise `InputError` unless `predictions` holds a model's answers on whole images. `options` may insist."""
    label_column = predictions.source.columns.get("class", "")
    if predictions.boxes is not None:
        message = _("The predictions have boxes, but the truth labels whole images.")
        remedy = _("Give a truth with boxes, or one prediction per image without box columns.")
        raise InputError(FindingCode.NO_BOXES, message, remedy, predictions.source.path)
    is_submission = label_column.casefold() == "target" and len(predictions.source.column_names) <= 3  # as on Kaggle
    is_stated = ColumnMapper.from_options(options).get_stated_role(label_column)
    if is_truth_column(label_column) and not (is_stated or is_submission):
        message = _("The predictions were loaded with the true labels in {name}.", format_value(label_column))
        remedy = _("Give the table itself instead of the loaded set.")
        raise InputError(FindingCode.TWO_ANSWERS, message, remedy, predictions.source.path)
    _check_missing_markers(predictions, options)


def check_true_labels(truth: AnnotationSet, options: InputOptions) -> None:
    """Raise `InputError` unless `truth`, which has no boxes, holds labels rather than a model's output."""
    has_predictions = is_prediction_column(truth.source.columns.get("class", "")) or truth.verdict is not None
    if has_predictions or (truth.score is not None and not options.ignores_scores):
        message = _("This seems to hold predictions, but was given as the truth.")
        remedy = _("Give the truth first. If this is the truth, name its labels with --column truth=NAME.")
    elif not len(truth.classes):
        message = _("The truth has no column of labels.")
        remedy = _("Name one column 'label', or give --column truth=NAME.")
    else:
        _check_missing_markers(truth, options)
        return
    raise InputError(FindingCode.NOT_TRUTH, message, remedy, truth.source.path)


def _check_missing_markers(labels: AnnotationSet, options: InputOptions) -> None:
    """Raise `InputError` if a label such as `NaN` may be a missing value, unless `options` renames it."""
    renamed_keys = {casefold_name(old_name) for old_name, _new_name in parse_pairs(options.rename)}
    for index, name in enumerate(labels.classes.display_names):
        if name in _MISSING_MARKERS and casefold_name(name) not in renamed_keys and (labels.label == index).any():
            message = _("The label {name} may be a missing value.", format_value(name))
            remedy = _(
                "Name the class in every row. If this is a class, give {option}.",
                format_option("--rename", f"{name}={name}"),
            )
            location = labels.locate_row(int(np.argmax(labels.label == index)))
            raise InputError(FindingCode.BAD_CELL, message, remedy, labels.source.path, location)
