"""Split a table that holds several models' predictions into one set per model, for `--by`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gtkit.commands.compare.truth import Truth, list_labels, load_predictions
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import Source
from gtkit.formats.loading import Input, load_paired_labels
from gtkit.formats.tabular.column_mapping import IMAGE_ROLES, infer_column_role
from gtkit.i18n.message import _
from gtkit.options.compare import CompareOptions
from gtkit.utils.arrays import BoolArray, factorize_values, indices_to_mask
from gtkit.utils.natural_order import make_natural_sort_key
from gtkit.utils.normalization import casefold_name
from gtkit.utils.unique_names import deduplicate_names

_MAX_SETS = 500


def split_inputs(inputs: Mapping[str, Input], truth: AnnotationSet, options: CompareOptions) -> dict[str, Input]:
    """Replace each of `inputs` that has the field `options.by` with one set per value. `truth` is their truth."""
    parts: dict[str, Mapping[str, Input]] = {}
    for name, source in inputs.items():
        try:
            predictions = load_predictions(source, truth, options)
        except InputError:
            if len(inputs) == 1:
                raise
            continue  # it fails again when it is evaluated, and is then listed as a failed set
        field = _find_column(predictions.source, options)
        if (values := predictions.fields.get(field)) is not None:
            parts[name] = _split_predictions(predictions, field, values)
    if not parts:
        raise _make_field_error(options)
    sets = [
        (f"{name}/{value}" if value and len(parts) > 1 else value or name, part)
        for name, source in inputs.items()
        for value, part in parts.get(name, {"": source}).items()
    ]
    return dict(zip(deduplicate_names([name for name, _part in sets]), (part for _name, part in sets), strict=True))


def split_paired_table(source: Input, options: CompareOptions) -> tuple[Truth, dict[str, Input]]:
    """Return the truth and the sets in `source`, a table of true and predicted labels with the column `options.by`."""
    labels, predictions = load_paired_labels(source, options)
    field = _find_column(predictions.source, options)
    if (values := labels.images.fields.get(field)) is None:
        raise _make_field_error(options)
    masks = _group_rows(values, field, predictions.source)
    truths = {name: _remove_column(labels.select_images(mask), field) for name, mask in masks.items()}
    first_name, truth = next(iter(truths.items()))
    has_image_column = any(infer_column_role(name) in IMAGE_ROLES for name in labels.source.column_names)
    for name, other in truths.items():
        if list_labels(other) != list_labels(truth) or (has_image_column and other.images.names != truth.images.names):
            message = _("The cases of {name} differ from those of {other}.", *map(format_value, (name, first_name)))
            remedy = _("List the same cases in the same order for each set, or give the truth as the first input.")
            raise InputError(FindingCode.UNRELATED_SETS, message, remedy, labels.source.path)
    sets: dict[str, Input] = {
        name: _remove_column(replace(predictions.select_images(mask), images=truth.images), field)
        for name, mask in masks.items()
    }
    return Truth(truth, load_pair=partial(_make_pair, truth)), sets


def _make_pair(truth: AnnotationSet, predictions: Input) -> tuple[AnnotationSet, AnnotationSet]:
    assert isinstance(predictions, AnnotationSet)
    return truth, predictions


def _split_predictions(predictions: AnnotationSet, field: str, values: Sequence[Any]) -> dict[str, Input]:
    """Return a set per value. It lists the images of its rows, and those on which the table has no prediction."""
    image_count = len(predictions.images)
    is_shared = ~indices_to_mask(predictions.image, image_count) | predictions.images.is_explicit
    return {
        name: _remove_column(predictions, field)
        .take(mask)
        .select_images(is_shared | indices_to_mask(predictions.image[mask], image_count))
        for name, mask in _group_rows(values, field, predictions.source).items()
    }


def _group_rows(values: Sequence[Any], field: str, source: Source) -> dict[str, BoolArray]:
    """Return a row mask for each distinct one of `values`, in natural order. Case and outer spaces are ignored."""
    distinct_values, codes = factorize_values(list(map(_format_name, values)))
    name_by_key = {casefold_name(name): name for name in reversed(distinct_values)}
    if "" in name_by_key or len(name_by_key) > _MAX_SETS:
        message = _(
            "The field {field} must name one of at most {limit} sets in every row, but it holds {examples}.",
            format_value(field),
            _MAX_SETS,
            format_examples(sorted(distinct_values)),
        )
        raise InputError(FindingCode.BAD_FIELD, message, _("Give --by the field that names the set."), source.path)
    names = np.array([name_by_key[casefold_name(name)] for name in distinct_values], object)
    return {name: (names == name)[codes] for name in sorted(name_by_key.values(), key=make_natural_sort_key)}


def _format_name(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value).strip()


def _find_column(source: Source, options: CompareOptions) -> str:
    """Return `options.by` as the header of `source` spells it."""
    field = str(options.by)
    return next((name for name in source.column_names if casefold_name(name) == casefold_name(field)), field)


def _remove_column(annotations: AnnotationSet, name: str) -> AnnotationSet:
    """Return `annotations` without the column `name`, which the checks on unread columns would otherwise refuse."""
    source = replace(
        annotations.source,
        column_names=tuple(other for other in annotations.source.column_names if other != name),
        group_columns=tuple(column for column in annotations.source.group_columns if column.name != name),
    )
    return replace(annotations, source=source)


def _make_field_error(options: CompareOptions) -> InputError:
    message = _("No prediction has the field {field}.", format_value(options.by))
    return InputError(FindingCode.UNKNOWN_FIELD, message, _("Give --by the field that names the set."))
