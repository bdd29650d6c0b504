"""Slice an evaluation by image attributes, extra fields, object size and directory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gtkit.alignment.images import join_images
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import count_common_directories
from gtkit.evaluation.base import BaseEvaluation
from gtkit.geometry.areas import compute_object_areas, compute_prediction_areas
from gtkit.i18n.message import _, make_noun
from gtkit.matching.match_table import SIZE_BUCKETS, assign_size_buckets
from gtkit.metrics.slices import Slicing
from gtkit.utils.arrays import FloatArray, IntArray, factorize_values
from gtkit.utils.normalization import casefold_name, split_path
from gtkit.utils.parsing import parse_float

SIZE_SLICING, DIRECTORY_SLICING, CLASS = _("size"), _("folder"), make_noun("class")
_NO_VALUE = _("(none)")
_MAX_DISCRETE_VALUES = 20  # a numeric field with more distinct values is continuous, and is binned
_BIN_COUNT = 5

Attributes = dict[str, Sequence[Any]]


def build_slicings(evaluation: BaseEvaluation, by: Sequence[str], attributes: Attributes) -> list[Slicing]:
    """Return the slicings of `evaluation` named in `by`, or else one per column of `attributes`.

    Size and directory follow, if they have more than one group.
    """
    columns = {casefold_name(column_name): column_name for column_name in attributes}
    names = list(dict.fromkeys([columns.get(casefold_name(name), name) for name in by] or attributes))
    requested = [
        _slice_by_image_values(evaluation, name, attributes[name])
        if name in attributes
        else _slice_by_field(evaluation, name)
        for name in names
    ]
    if evaluation.truth.boxes is None:  # its directories are usually the classes
        return requested
    defaults = (
        slicing
        for slicing, is_informative in _iterate_default_slicings(evaluation)
        if is_informative and all(slicing.by != other.by for other in requested)
    )
    return [*requested, *defaults]


def join_attributes(truth: AnnotationSet, table: AnnotationSet, columns: Attributes) -> Attributes:
    """Return the value of each of `columns` for each image of `truth`. `table` may list more images, or fewer."""
    if not columns:
        remedy = _("Add a column for each attribute, such as 'weather'.")
        raise InputError(
            FindingCode.BAD_HEADER, _("The table has no column but the image's."), remedy, table.source.path
        )
    images = join_images(truth, table)[table.image].tolist()
    joined: Attributes = {}
    for column_name, column in columns.items():
        values: dict[int, Any] = {}
        for row, (image, value) in enumerate(zip(images, column, strict=True)):
            if image >= 0 and _format_field_value(values.setdefault(image, value)) != _format_field_value(value):
                message = _(
                    "This image is listed twice, with {first} and {second} for {name}.",
                    *map(format_value, (values[image], value, column_name)),
                )
                raise InputError(
                    FindingCode.REPEATED_IMAGE,
                    message,
                    _("Keep one row per image."),
                    table.source.path,
                    table.locate_row(row),
                )
        joined[column_name] = [values.get(image) for image in range(len(truth.images))]
    if max(images, default=-1) < 0:
        message = _("The truth has none of these images: {examples}.", format_examples(table.images.display_names, 3))
        remedy = _("Name the images as the truth does: {examples}.", format_examples(truth.images.display_names, 3))
        raise InputError(FindingCode.UNKNOWN_IMAGE, message, remedy, table.source.path)
    return joined


def _iterate_default_slicings(evaluation: BaseEvaluation) -> Iterator[tuple[Slicing, bool]]:
    """Yield the size and directory slicings, each with whether it has more than one group."""
    if evaluation.unit != "image" and not (evaluation.truth.is_normalized or evaluation.predictions.is_normalized):
        size_codes = assign_size_buckets(compute_object_areas(evaluation.truth))
        yield (
            Slicing(
                SIZE_SLICING,
                SIZE_BUCKETS,
                size_codes,
                assign_size_buckets(compute_prediction_areas(evaluation.predictions)),
            ),
            bool((size_codes != size_codes[:1]).any()),
        )
    parents, parent_codes = factorize_values(
        [name.replace("\\", "/").rpartition("/")[0] for name in evaluation.truth.images.display_names]
    )
    paths = [split_path(parent) for parent in parents]
    # Leading directories that all images have in common are left out of the names.
    common_depth = min(count_common_directories(paths), min(map(len, paths), default=1) - 1)
    directories, directory_codes = factorize_values(["/".join(path[common_depth:]) or _NO_VALUE for path in paths])
    yield (
        _slice_by_image_groups(evaluation, DIRECTORY_SLICING, directories, directory_codes[parent_codes]),
        len(directories) > 1,
    )


def _slice_by_field(evaluation: BaseEvaluation, name: str) -> Slicing:
    truth, predictions = evaluation.truth, evaluation.predictions
    if (values := truth.images.fields.get(name)) is not None:
        return _slice_by_image_values(evaluation, name, values)
    if (values := truth.classes.fields.get(name)) is not None:
        group_names, group_codes = _group_values(name, [*values, None])  # the last item serves NO_CLASS, which is -1
        return Slicing(name, group_names, group_codes[truth.label], group_codes[predictions.label])
    if evaluation.unit != "image" and (values := truth.fields.get(name)) is not None:
        group_names, group_codes = _group_values(name, values)
        return Slicing(name, group_names, group_codes, None)
    if (values := predictions.fields.get(name)) is not None:
        group_names, group_codes = _group_values(name, values)
        return Slicing(name, group_names, None, group_codes)
    if default := next(
        (
            slicing
            for slicing, _is_informative in _iterate_default_slicings(evaluation)
            if slicing.by == casefold_name(name)
        ),
        None,
    ):
        return default
    if casefold_name(name) == CLASS:
        group_codes = np.arange(len(truth.classes) + 1)
        return Slicing(
            CLASS, [*truth.classes.display_names, _NO_VALUE], group_codes[truth.label], group_codes[predictions.label]
        )
    owners = _("image or class") if evaluation.unit == "image" else _("image, class or annotation")
    builtin_names = format_examples(
        map(str, [CLASS, *(slicing.by for slicing, _is_informative in _iterate_default_slicings(evaluation))])
    )
    remedy = _(
        "Give {names}, a field as the file spells it, or a table with that column by --attributes.", builtin_names
    )
    raise InputError(
        FindingCode.UNKNOWN_FIELD,
        _("No {owners} has the field {name}.", owners, format_value(name)),
        remedy,
        truth.source.path,
    )


def _slice_by_image_values(evaluation: BaseEvaluation, name: str, values: Sequence[Any]) -> Slicing:
    return _slice_by_image_groups(evaluation, name, *_group_values(name, values))


def _slice_by_image_groups(
    evaluation: BaseEvaluation, name: str, group_names: Sequence[str], group_codes: IntArray
) -> Slicing:
    image_counts = np.bincount(group_codes, minlength=len(group_names))
    return Slicing(
        name,
        group_names,
        group_codes[evaluation.truth.image],
        group_codes[evaluation.predictions.image],
        image_counts,
        group_codes,
    )


def _group_values(name: str, values: Sequence[Any]) -> tuple[list[str], IntArray]:
    """Return the group names, and the group of each of `values`. Case and spacing are ignored."""
    texts, text_codes = factorize_values([_format_field_value(value) for value in values])
    numbers = np.array([parse_float(text) for text in texts], float)
    is_numeric = np.isfinite(numbers).sum() == len(texts) - (_NO_VALUE in texts)
    if is_numeric and np.isfinite(numbers).sum() > _MAX_DISCRETE_VALUES and not name.lower().endswith("id"):
        return _bin_by_quantile(numbers, text_codes)
    spellings: dict[str, str] = {}
    group_names, group_codes = factorize_values([spellings.setdefault(casefold_name(text), text) for text in texts])
    return group_names, group_codes[text_codes]


def _bin_by_quantile(numbers: FloatArray, text_codes: IntArray) -> tuple[list[str], IntArray]:
    """Group `numbers` into bins of about equal row count, each named by its minimum and maximum."""
    edges = np.nanquantile(numbers[text_codes], np.arange(1, _BIN_COUNT) / _BIN_COUNT)
    bin_indices, group_codes = factorize_values(np.where(np.isnan(numbers), -1, edges.searchsorted(numbers)).tolist())
    members = (numbers[group_codes == code] for code in range(len(bin_indices)))
    names = [_format_range(bin_values.min(), bin_values.max()) for bin_values in members]
    return [
        _NO_VALUE if bin_index < 0 else name for bin_index, name in zip(bin_indices, names, strict=True)
    ], group_codes[text_codes]


def _format_range(low: float, high: float) -> str:
    low, high = (round(end) if abs(end) >= 1e5 else float(f"{end:g}") for end in (low, high))  # a date keeps its digits
    return _("{low:.15g}", low) if low == high else _("{low:.15g} to {high:.15g}", low, high)


def _format_field_value(value: Any) -> str:
    if isinstance(value, float):
        value = None if np.isnan(value) else int(value) if value.is_integer() else value
    return _NO_VALUE if value is None else str(value).strip() or _NO_VALUE
