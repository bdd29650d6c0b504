"""`y_true` and `y_pred` in memory: lists, arrays, Series or tensors of labels or scores."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, ImageCatalog
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import Source
from gtkit.formats.context import LoadContext
from gtkit.formats.memory.tensors import ARRAY_TRAITS
from gtkit.formats.row_labels import LazyNames, RowCatalog, build_row_set
from gtkit.formats.tabular.class_columns import expand_class_scores, select_positive_rows
from gtkit.formats.tabular.column_mapping import split_class_column
from gtkit.formats.validation import validate_values
from gtkit.i18n.message import Message, _, make_noun
from gtkit.options.input import InputOptions
from gtkit.transforms.class_spellings import merge_class_spellings
from gtkit.utils.arrays import Array, FloatArray, IntArray, factorize_values
from gtkit.utils.normalization import normalize_id
lazy from gtkit.formats.tabular.dataframe import round_float32_scores

_COLLECTION_TYPES = (list, tuple, set, frozenset)


def load_label_arrays(y_true: Any, y_pred: Any, options: InputOptions) -> tuple[AnnotationSet, AnnotationSet]:
    """Return `y_true` and `y_pred` as two sets over the same rows, with the loading `options`."""
    true_values, predicted_values = _convert_to_array(y_true, "y_true"), _convert_to_array(y_pred, "y_pred")
    if len(true_values) != len(predicted_values) or not len(true_values):
        message = _("y_true has {first:,} items and y_pred has {second:,}.", len(true_values), len(predicted_values))
        raise _make_error(message, _("Give one prediction for each true label."), "y_pred")
    index = _get_common_index(y_true, y_pred)
    images = RowCatalog(LazyNames(len(true_values), partial(list, range(len(true_values)) if index is None else index)))
    truth = _build_set("y_true", true_values, images, _get_column_names(y_true), None)
    if truth.score is not None:
        remedy = _("Give the true labels first. A matrix of true labels holds only 0 and 1.")
        raise _make_error(_("y_true holds numbers that are not labels."), remedy, "y_true")
    truth = merge_class_spellings(select_positive_rows(truth))
    class_names = truth.classes.display_names if true_values.ndim == 2 else None
    predictions = _build_set("y_pred", predicted_values, images, _get_column_names(y_pred) or class_names, truth)
    return truth, validate_values(predictions, LoadContext(Path("y_pred"), options))


def _make_error(message: Message, remedy: Message, name: str) -> InputError:
    return InputError(FindingCode.BAD_CELL, message, remedy, name)


def _convert_to_array(values: Any, name: str) -> Array:
    """Return `values` as a vector of labels, of label collections or of scores, or as a numeric matrix."""
    if isinstance(values, np.ndarray) or hasattr(values, "to_numpy"):
        array = np.asarray(values)
    elif hasattr(values, "tolist"):  # a tensor may be on a GPU or need gradients, so NumPy cannot view it
        is_float32 = str(getattr(values, "dtype", "")).endswith("float32")
        array = np.array(values.tolist(), np.float32 if is_float32 else None)
    elif isinstance(values, Sequence) and not isinstance(values, str | bytes):
        array = np.fromiter(values, object, len(values))
    else:
        array = np.asarray(values)
    if array.dtype == object and array.ndim:
        array = _narrow_objects(array.tolist())
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim == 1 or (array.ndim == 2 and array.dtype.kind in "biuf" and array.shape[1]):
        return array
    message = _("{name} has the type {type} and the shape {shape}.", name, type(values).__name__, array.shape)
    raise _make_error(message, _("Give a label or a score for each row, or a matrix with a column per class."), name)


def _narrow_objects(items: list[Any]) -> Array:
    """Return `items` as a numeric array if they are numbers, or rows of numbers of equal length."""
    if any(hasattr(item_type, "tolist") for item_type in set(map(type, items))):
        items = [item.tolist() if hasattr(item, "tolist") else item for item in items]
    item_types = set(map(type, items))
    is_matrix = item_types <= {list, tuple} and len(set(map(len, items))) == 1
    if (item_types <= {bool, int, float} or is_matrix) and (array := np.array(items)).dtype.kind in "biuf":
        return array
    return np.fromiter(items, object, len(items))


def _get_common_index(y_true: Any, y_pred: Any) -> Any:
    """Return the pandas index of `y_true` and `y_pred`, or None. Raise if they differ, as either join may be meant."""
    indexes = [values.index for values in (y_true, y_pred) if hasattr(getattr(values, "index", None), "equals")]
    if len(indexes) == 2 and not indexes[0].equals(indexes[1]):
        remedy = _("To join them by index, give y_pred.loc[y_true.index]. To join by position, give y_pred.to_numpy().")
        raise InputError(FindingCode.AMBIGUOUS_IMAGE, _("y_true and y_pred have different indexes."), remedy, "y_pred")
    return indexes[0] if indexes else None


def _get_column_names(values: Any) -> list[str] | None:
    """Return the classes that the columns of a DataFrame name, or None if they are only the default numbers."""
    names = list(map(str, getattr(values, "columns", ())))
    if names == list(map(str, range(len(names)))):
        return None
    parts = list(filter(None, map(split_class_column, names)))
    return [name for _affix, name in parts] if len(parts) == len(names) else names


def _build_set(
    name: str, values: Array, images: ImageCatalog, class_names: Sequence[str] | None, truth: AnnotationSet | None
) -> AnnotationSet:
    build_rows = partial(
        build_row_set,
        Source(Path(name), ARRAY_TRAITS, (), make_noun("row")),
        images,
        np.arange(len(values), dtype=np.int32),
    )
    if values.ndim == 2:
        column_count = values.shape[1]
        if values.dtype.kind in "iu" and column_count > 2 and (np.sort(values) == np.arange(column_count)).all():
            message = _("Each row of {name} ranks the class ids, so it holds no scores.", name)
            raise _make_error(message, _("Give the scores themselves, or only the best class of each row."), name)
        class_names = class_names or _infer_column_classes(truth, values)
        if len(set(class_names)) != column_count:
            message = _(
                "There are {count:,} columns for the classes {names}.", column_count, format_examples(class_names)
            )
            raise _make_error(message, _("Give a DataFrame whose columns are named after the classes."), name)
        return replace(expand_class_scores(build_rows(), class_names, _to_scores(values)), inferences={})
    if values.dtype.kind == "f" and (np.isinf(values) | (np.nan_to_num(values) % 1 != 0)).any():
        return replace(build_rows(), score=_to_scores(values))
    if values.dtype != object or not set(map(type, values)).intersection(_COLLECTION_TYPES):
        return build_rows(_factorize_labels(values, name))
    lists = [list(dict.fromkeys(item)) if isinstance(item, _COLLECTION_TYPES) else [item] for item in values]
    names, label = _factorize_labels(_narrow_objects([label for labels in lists for label in labels]), name)
    rows = build_rows((names, np.zeros(len(values), np.int32)))
    return replace(rows.take(np.repeat(np.arange(len(lists)), list(map(len, lists)))), label=label)


def _infer_column_classes(truth: AnnotationSet | None, scores: Array) -> Sequence[str]:
    """Return the class of each column of `scores`: its index, or else the sorted labels of `truth` as in scikit-learn.

    Raise `InputError` if the labels are valid indices, but fit the scores much better when counted from 1.
    """
    indices = list(map(str, range(scores.shape[1])))
    if truth is None:
        return indices
    if set(truth.classes.display_names) <= set(indices):
        if "0" not in truth.classes.display_names and len(truth.classes) > 1:
            offsets = np.array(truth.classes.display_names, int)[truth.label] - scores.argmax(axis=1)[truth.image]
            if np.mean(offsets == 1) > max(0.5, 2 * np.mean(offsets == 0)):
                message = _("The true labels seem to count from 1, and the columns of y_pred from 0.")
                raise _make_error(message, _("Give a DataFrame whose columns are named after the classes."), "y_pred")
        return indices
    return sorted(truth.classes.display_names, key=lambda name: (isinstance(key := normalize_id(name), str), key))


def _to_scores(values: Array) -> FloatArray:
    if values.dtype == np.float32:
        return round_float32_scores(values.ravel()).reshape(values.shape)
    return values.astype(float)


def _factorize_labels(values: Array, name: str) -> tuple[list[str], IntArray]:
    """Return the distinct `values` as text, and each row's index among them. A missing value is empty text."""
    codes: IntArray
    if values.dtype.kind in "biuf":
        unique_values, codes = np.unique(values, return_inverse=True)
        distinct = unique_values.tolist()
    elif dict in set(map(type, items := values.tolist())):
        message = _("{name} holds {value}, which is not a label.", name, format_value(items[0]))
        raise _make_error(message, _("Give whole numbers or names."), name)
    else:
        distinct, codes = factorize_values(items)
    names, name_codes = factorize_values(list(map(_format_label, distinct)))
    return names, name_codes[codes]


def _format_label(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, str | int):
        return str(value).strip()
    return "" if str(value) in ("None", "nan", "<NA>", "NaT") else str(normalize_id(value))
