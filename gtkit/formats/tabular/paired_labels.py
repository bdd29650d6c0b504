"""One table that holds both the true and the predicted label of each row."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, ImageCatalog
from gtkit.core.diagnostics import InputError, format_examples, format_option, format_value
from gtkit.core.extra_fields import ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.inference import Inference
from gtkit.core.source import GroupColumn, Source
from gtkit.formats.context import LoadContext
from gtkit.formats.dispatch import apply_image_set
from gtkit.formats.encodings import record_encoding
from gtkit.formats.row_labels import LazyNames, RowCatalog, build_row_set
from gtkit.formats.splits import build_split_masks
from gtkit.formats.tabular.class_columns import are_scores, attach_class_scores, find_class_columns
from gtkit.formats.tabular.column_mapping import (
    GROUP_ROLES,
    IMAGE_ROLES,
    ColumnMapper,
    Header,
    is_prediction_column,
    is_truth_column,
)
from gtkit.formats.tabular.columns import CategoricalColumn, ColumnBatch, Table
from gtkit.formats.tabular.extra_fields import FieldReader
from gtkit.formats.tabular.label_lists import are_label_lists, split_label_lists
from gtkit.formats.tabular.reader import open_table
from gtkit.formats.validation import validate_values
from gtkit.i18n.message import Message, _
from gtkit.options.scoring import WindowMatchingOptions
from gtkit.transforms.class_spellings import merge_class_spellings
from gtkit.utils.arrays import BoolArray, mark_group_starts
from gtkit.utils.normalization import is_split, parse_bool, to_alphanumeric_key

_INDEX_SUFFIX = re.compile(r".*(id|idx|index)")


def open_paired_table(context: LoadContext) -> Table:
    """Open the table `context.path`. If it has no known header, the error describes a table of labels."""
    mapper = ColumnMapper.from_options(context.options)
    for min_known_columns in (2, 1):  # beside the true labels, the columns may be named after the classes
        try:
            return open_table(str(context.path), replace(mapper, min_known_columns=min_known_columns), context)
        except InputError as error:
            if error.finding.code != FindingCode.UNKNOWN_FORMAT:
                raise
    message = _("There is one input, and it is not a table with true and predicted labels.")
    remedy = _("Name its columns y_true and y_pred, or give --column truth=NAME --column class=NAME.")
    raise _make_header_error(message, remedy, context)


def read_paired_labels(
    table: Table, files: tuple[str, ...], context: LoadContext
) -> tuple[AnnotationSet, AnnotationSet]:
    """Read the truth and the predictions from `table` in `files`, with the options in `context`. A row is a case."""
    mapper, names = ColumnMapper.from_options(context.options), table.column_names
    roles = mapper.assign_roles(names)
    columns = _map_columns(names, roles, mapper, context)
    batch = table.read_columns(Header(names, columns))
    batch = batch.take(_mask_cases(table, batch, context))
    if not len(batch.line_numbers):
        raise InputError(FindingCode.EMPTY_FILE, _("The table has no rows."), _("Export it again."), context.path)
    if are_scores(batch.categorical["truth"].values):
        message = _("Column {name} holds numbers that are not labels.", format_value(names[columns["truth"]]))
        raise _make_header_error(message, _("Name the column of true labels with --column truth=NAME."), context)
    if "class" in batch and "score" not in batch and are_scores(batch.categorical["class"].values):
        columns["score"], batch.numbers["score"] = columns.pop("class"), batch.categorical.pop("class").parse_numbers()
    source = Source(
        context.path,
        FormatTraits(table.format),
        files,
        table.record_noun,
        column_names=tuple(names),
        columns={role: names[index] for role, index in columns.items()},
        group_columns=_find_model_columns(batch),
        encoding=table.encoding,
    )
    images = _build_images(table, batch, source, roles)
    truth, predictions = (
        build_row_set(source, images, batch.line_numbers, (column.values, column.codes) if column else None)
        for column in map(batch.categorical.get, ("truth", "class"))
    )
    truth = replace(truth, source=replace(source, columns={"class": names[columns["truth"]]}))
    truth = merge_class_spellings(split_label_lists(truth))
    predictions = replace(predictions, score=batch.numbers.get("score"))
    unread = {
        index: name
        for index, name in enumerate(names)
        if index not in columns.values() and not mapper.get_stated_role(name)
    }
    class_columns = find_class_columns(unread, truth.classes.display_names)
    if len(class_columns) > ("score" in batch):
        predictions = attach_class_scores(predictions, table, class_columns, columns["truth"], unread)
    elif "class" in batch or "score" in batch:
        predictions = split_label_lists(predictions, truth.classes.display_names)
    else:
        message = _("No column holds the predictions among {columns}.", format_examples(names, 12))
        raise _make_header_error(
            message,
            _("Give --column class=NAME or --column score=NAME, or the predictions as a second input."),
            context,
        )
    truth_name = names[columns["truth"]]
    if "class" not in batch and not (is_truth_column(truth_name) or mapper.get_stated_role(truth_name)):
        _check_labels_are_independent(batch.categorical["truth"], predictions, truth_name, context)
    evidence = _(
        "The true labels are in {truth}, and the predictions in {columns}.",
        format_value(truth_name),
        format_examples(
            name for role, name in predictions.source.columns.items() if role.startswith(("class", "score"))
        ),
    )
    truth = record_encoding(truth.add_inference(Inference("column_roles", truth_name, evidence, "--column")))
    truth, predictions = (apply_image_set(side, context) for side in (truth, validate_values(predictions, context)))
    return truth, replace(predictions, images=truth.images, inferences={})


def _make_header_error(message: Message, remedy: Message, context: LoadContext) -> InputError:
    return InputError(FindingCode.BAD_HEADER, message, remedy, context.path)


def _map_columns(
    names: Sequence[str], roles: Sequence[str | None], mapper: ColumnMapper, context: LoadContext
) -> dict[str, int]:
    """Return the index in `names` of each role to read: the truth, the predicted class, the score and group columns."""
    unstated = [index for index, name in enumerate(names) if not mapper.get_stated_role(name)]
    generic = [
        index
        for index in unstated
        if (roles[index] in ("class", "class_id") or to_alphanumeric_key(names[index]) in ("labels", "y"))
        and not is_prediction_column(names[index])
    ]

    def find_stated(*stated_roles: str) -> list[int]:
        return [index for index, name in enumerate(names) if mapper.get_stated_role(name) in stated_roles]

    truths = find_stated("truth") or [index for index in unstated if is_truth_column(names[index])] or generic
    if {"True", "False"} <= set(names):  # the score columns of two classes
        truths = [index for index in truths if names[index] != "True"]
    answers = (
        find_stated("class", "class_id", "verdict")
        or [index for index in unstated if is_prediction_column(names[index])]
        or [index for index in unstated if index not in truths and (index in generic or roles[index] == "verdict")]
    )
    if not truths:
        message = _("No column holds the true labels among {columns}.", format_examples(names, 12))
        raise _make_header_error(
            message, _("Give --column truth=NAME, or the truth as the first of two inputs."), context
        )
    candidates = {
        "truth": truths,
        "class": answers,
        "score": [index for index, role in enumerate(roles) if role == "score"],
    }
    columns: dict[str, int] = {}
    for role, indices in candidates.items():
        # `true_label_idx` beside `true_label` says the same.
        named = [index for index in indices if not _INDEX_SUFFIX.fullmatch(to_alphanumeric_key(names[index]))]
        if len(indices := named or indices) > 1:
            message = _(
                "The columns {first} and {second} have the same role.", *(format_value(names[i]) for i in indices[:2])
            )
            raise _make_header_error(message, _("Choose one with --column {role}=NAME.", role), context)
        columns |= zip([role], indices, strict=False)
    groups = mapper.find_group_columns(names, columns) | dict(zip(["split"], find_stated("split"), strict=False))
    return columns | {role: index for role, index in groups.items() if role.startswith(("split", "model"))}


def _mask_cases(table: Table, batch: ColumnBatch, context: LoadContext) -> BoolArray:
    """Return a mask of the rows of `batch` that are cases. In a multi-label table, a case may have no label at all."""
    is_case = ~batch.mask_empty_rows(batch.header.columns)
    if is_case.all():
        return is_case
    has_lists = any(are_label_lists(batch.categorical[role].values) for role in ("truth", "class") if role in batch)
    if not (has_lists or (isinstance(context.options, WindowMatchingOptions) and context.options.multi_label)):
        return is_case
    if 0 in batch.header.columns.values():  # only the empty rows at the end are padding
        return np.asarray(np.logical_or.accumulate(is_case[::-1])[::-1])
    keys = table.read_columns(Header(table.column_names, {"value": 0})).categorical["value"]
    return is_case | ~keys.mask_equal("")


def _find_model_columns(batch: ColumnBatch) -> tuple[GroupColumn, ...]:
    """Describe the columns of `batch` that name several models, whose rows must not be pooled."""
    return tuple(
        GroupColumn(
            batch.header.column_names[batch.header.columns[role]], "model", "", tuple(column.values[:6]), True, False
        )
        for role, column in batch.categorical.items()
        if role.partition(" ")[0] in GROUP_ROLES.keys() - {"split"} and len(column.values) > 1
    )


def _build_images(table: Table, batch: ColumnBatch, source: Source, roles: Sequence[str | None]) -> ImageCatalog:
    """Build a catalog with an image per row of `batch`. Its names are read only when a report shows them."""
    read_field = FieldReader(table, source, batch.header.columns["truth"], batch.line_numbers).read_field
    image_index = next((roles.index(role) for role in IMAGE_ROLES if role in roles), None)
    read_names = (
        batch.line_numbers.tolist if image_index is None else partial(read_field, table.column_names[image_index])
    )
    splits = {}
    if (column := batch.categorical.get("split")) and any(map(is_split, column.values)):
        splits = {name: mask[column.codes] for name, mask in build_split_masks(column.values).items()}
    return RowCatalog(LazyNames(len(batch.line_numbers), read_names), fields=ExtraFields(read_field), splits=splits)


def _check_labels_are_independent(
    labels: CategoricalColumn, predictions: AnnotationSet, name: str, context: LoadContext
) -> None:
    """Raise `InputError` if the `labels` in a generically named column may be derived from the scores."""
    if predictions.score is None:
        return
    scores = predictions.score.reshape(len(labels.codes), -1)
    if scores.shape[1] > 1:
        best = scores.argmax(axis=1)
        is_derived = len(np.unique(best * len(labels.values) + labels.codes)) == len(np.unique(best)) > 1
    else:
        is_separable = mark_group_starts(labels.codes[scores[:, 0].argsort()]).sum() <= 2
        is_derived = bool(is_separable or scores.min() >= 0.5) or None in map(parse_bool, labels.values)
    if is_derived:
        message = _("The column {name} may hold the true labels or the predicted ones.", format_value(name))
        remedy = _(
            "If they are true, give {option}. Otherwise give the truth as the first of two inputs.",
            format_option("--column", f"truth={name}"),
        )
        raise InputError(FindingCode.TWO_ANSWERS, message, remedy, context.path)
