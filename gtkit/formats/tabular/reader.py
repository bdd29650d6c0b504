"""Build an annotation set from a table with a header and one row per box or per image."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog, ImageCatalog
from gtkit.core.diagnostics import Finding, InputError, format_examples, format_value
from gtkit.core.extra_fields import ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.inference import Inference
from gtkit.core.source import Source, to_display_path
from gtkit.formats.context import LoadContext
from gtkit.formats.file_head import read_ascii_head
from gtkit.formats.tabular import open_images
from gtkit.formats.tabular.column_mapping import IMAGE_ROLES, ColumnMapper, infer_column_role
from gtkit.formats.tabular.columns import CategoricalColumn, ColumnBatch, Table
from gtkit.formats.tabular.extra_fields import FieldReader
from gtkit.formats.tabular.image_keys import find_group_columns, find_splits, resolve_image_key
from gtkit.i18n.message import Message, _
from gtkit.io.filesystem import is_workbook, open_file, read_head
from gtkit.transforms.class_spellings import merge_class_spellings
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, scatter_with_fill
from gtkit.utils.normalization import normalize_id, parse_bool, to_alphanumeric_key
from gtkit.utils.parsing import parse_float, parse_floats
lazy from gtkit.formats.tabular.class_columns import read_label_columns
lazy from gtkit.formats.tabular.csv import CsvFile
lazy from gtkit.formats.tabular.dataframe import open_json
lazy from gtkit.formats.tabular.excel import open_workbook
lazy from gtkit.formats.tabular.parquet import ParquetFile

_VERDICT_COLUMN_NAMES = {"verdict", "veredicto", "detected", "accepted", "positive", "ispositive"}
_TOTAL_ROW_NAMES = {"total", "totals", "totales", "grandtotal", "sum", "suma", "average", "promedio"}
_BOX_SEPARATOR = re.compile(r"[\s,;]+")
_BOX_WRAPPING = re.compile(r"np\.\w+\(|array\(|tensor\(|[][(){}:'\"]")


def read(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read the single table in `files`, with the options in `context`."""
    (file,) = files.values()
    return read_table(open_table(file, ColumnMapper.from_options(context.options), context), (file,), context)


def open_table(file: str, mapper: ColumnMapper, context: LoadContext) -> Table:
    """Open `file` with the reader for its content, using `context`. `mapper` recognizes the header row."""
    if is_workbook(file):
        return open_workbook(file, mapper, context)
    if read_head(file, 4) == b"PAR1":
        return ParquetFile(file, context)
    if re.match(rb"\{|\[\s*\{", read_ascii_head(file)):
        return open_json(file, context)
    return CsvFile(file, partial(open_file, file), mapper, context)


def read_table(table: Table, files: tuple[str, ...], context: LoadContext) -> AnnotationSet:
    """Map and read the columns of `table`, which came from `files`, with the options in `context`."""
    is_truth = context.role != "predictions"
    truth_columns = context.truth_source.columns if context.truth_source else {}
    truth_column = truth_columns.get("class", "") if context.truth_classes else None
    mapper = ColumnMapper.from_options(context.options).assign_label_roles(
        table.column_names, is_truth=is_truth, truth_column=truth_column
    )
    header = mapper.map_columns(table.column_names, context.path, table.header_location)
    result = build_from_batch(table, table.read_columns(header), files, context)
    return result if result.boxes is not None else read_label_columns(result, table, mapper, context)


def has_box_columns(file: str, context: LoadContext) -> bool:
    """Return whether the table `file` has a header that the options in `context` map to an image and a box."""
    mapper = ColumnMapper.from_options(context.options)
    try:
        return (
            mapper.map_columns(open_table(file, mapper, context).column_names, context.path, "").box_format is not None
        )
    except InputError:
        return False


def build_from_batch(table: Table, batch: ColumnBatch, files: tuple[str, ...], context: LoadContext) -> AnnotationSet:
    """Build a set from `batch`, which was read from `table` in `files`. Invalid rows are reported to `context`."""
    header = batch.header
    batch = batch.take(~batch.mask_empty_rows(header.columns))
    batch = _drop_total_row(batch, next(role for role in IMAGE_ROLES if role in batch.categorical), context)
    batch, image_role = resolve_image_key(_resolve_prediction_column(batch))
    source = Source(
        context.path,
        FormatTraits(table.format),
        files,
        table.record_noun,
        column_names=tuple(table.column_names),
        columns=batch.header.names_by_role,
        group_columns=find_group_columns(batch, image_role),
        encoding=table.encoding,
    )
    batch = _reject_values(batch, image_role, [""], _("Name the image in every row."), source, context)
    image_column, images = batch.categorical[image_role], build_image_catalog(batch, image_role)
    images = replace(images, splits=find_splits(batch, image_column))
    all_lines = batch.line_numbers
    if header.box_format:  # a row with only an image name declares an image without objects
        object_roles = [
            role for role in (*header.box_roles, "box", "score", "class", "class_id", "verdict") if role in batch
        ]
        batch = batch.take(~batch.mask_empty_rows(object_roles))
    for role in (role for role in ("verdict", "crowd", "difficult") if role in batch):
        invalid_values = [
            value
            for value in batch.categorical[role].values
            if parse_bool(value) is None and (value or role == "verdict")
        ]
        batch = _reject_values(
            batch, role, invalid_values, _("Write yes or no, true or false, 1 or 0."), source, context
        )
    if "box" in batch.categorical:
        invalid_values = [value for value in batch.categorical["box"].values if np.isnan(_parse_box_cell(value)).any()]
        batch = _reject_values(
            batch, "box", invalid_values, _("Write four numbers, such as [10, 20, 30, 40]."), source, context
        )
    image = (
        image_column.codes
        if batch.line_numbers is all_lines
        else image_column.codes[np.searchsorted(all_lines, batch.line_numbers)]
    )
    crowd, (classes, label) = _extract_flags(batch, "crowd"), _extract_classes(batch)
    field_reader = FieldReader(table, source, header.columns[image_role], batch.line_numbers)
    result = AnnotationSet(
        source=source,
        images=images,
        classes=classes,
        image=image,
        label=label,
        record=batch.line_numbers,
        boxes=_extract_boxes(batch),
        crowd=crowd,
        ignored=crowd | _extract_flags(batch, "difficult"),
        box_format=header.box_format or "xywh",
        pixel_convention="auto",
        score=_extract_scores(batch),
        verdict=_extract_flags(batch, "verdict") if "verdict" in batch.categorical else None,
        weight=batch.numbers.get("weight"),
        fingerprint=batch.numbers.get("fingerprint"),
        fields=ExtraFields(field_reader.read_field, read_all=partial(field_reader.read_fields, header.unread_names)),
    )
    result = _record_column_roles(result, ColumnMapper.from_options(context.options))
    if open_images.matches_format(result):
        return open_images.convert_table(result, context.options.encoding)
    if header.unread_names:
        message = _("These columns were not read: {columns}.", format_examples(header.unread_names, 12))
        result = result.add_finding(
            FindingCode.UNREAD_COLUMN, "info", message, _("--column ROLE=NAME says what a column holds.")
        )
    return merge_class_spellings(result) if classes.is_ambiguous and result.score is None else result


def _record_column_roles(annotations: AnnotationSet, mapper: ColumnMapper) -> AnnotationSet:
    """Record each role that was inferred from a column's values rather than from its name."""
    for role, template in (
        ("class", _("The column {name} is read as the class.")),
        ("score", _("The column {name} is read as the score.")),
    ):
        name = annotations.source.columns.get(role)
        if name is not None and role not in (mapper.get_stated_role(name), infer_column_role(name)):
            annotations = annotations.add_inference(
                Inference("column_roles", name, template.format(format_value(name)), "--column")
            )
    return annotations


def _drop_total_row(batch: ColumnBatch, role: str, context: LoadContext) -> ColumnBatch:
    """Drop a trailing row of totals, which would otherwise be a box on an image named "Total"."""
    names, row_count = batch.categorical[role], len(batch.line_numbers)
    if (
        row_count < 2
        or to_alphanumeric_key(names.values[names.codes[-1]]) not in _TOTAL_ROW_NAMES
        or names.codes[-1] == names.codes[-2]
    ):
        return batch
    message = _("The last row is read as a row of totals, and left out.")
    context.findings.append(Finding(FindingCode.TOTAL_ROW, "info", message, to_display_path(context.path)))
    return batch.take(np.arange(row_count) < row_count - 1)


def build_image_catalog(batch: ColumnBatch, role: str) -> ImageCatalog:
    """Build the image catalog from column `role` of `batch`.

    A column named just "image" may hold names or ids, so it stays ambiguous until alignment with the ground truth.
    """
    column = batch.categorical[role]
    names, ids = None if role == "image_id" else column.values, None if role == "file" else column.values
    return ImageCatalog(
        names,
        ids,
        sizes=_extract_image_sizes(batch, column),
        identifier_type="ambiguous" if role == "image" else "explicit",
    )


def _extract_boxes(batch: ColumnBatch) -> FloatArray | None:
    if (packed := batch.categorical.get("box")) is None:
        return (
            np.column_stack([batch.numbers[role] for role in batch.header.box_roles])
            if batch.header.box_roles
            else None
        )
    boxes: FloatArray = np.array(list(map(_parse_box_cell, packed.values)), float).reshape(-1, 4)[packed.codes]
    return boxes


def _parse_box_cell(cell: str) -> list[float]:
    """Parse the four numbers in `cell`: a printed tuple, NumPy scalars, or an Ultralytics dict of corners."""
    parts = _BOX_SEPARATOR.split(_BOX_WRAPPING.sub(" ", cell).strip())
    if len(parts) == 8 and parts[::2] == ["x1", "y1", "x2", "y2"]:
        left, top, right, bottom = map(parse_float, parts[1::2])
        return [left, top, right - left, bottom - top]
    return list(map(parse_float, parts)) if len(parts) == 4 else [np.nan] * 4


def _extract_classes(batch: ColumnBatch) -> tuple[Catalog, IntArray]:
    categorical = batch.categorical
    role = next((role for role in ("class", "class_id") if role in categorical), None)
    if role is None:
        return Catalog(), np.full(len(batch.line_numbers), NO_CLASS, np.int32)
    column, names = categorical[role], categorical.get("name")
    # YOLO's tables have the class id in "class", and the class name in "name".
    has_numeric_ids = names is not None and all(isinstance(normalize_id(value), int) for value in column.values)
    if names is not None and has_numeric_ids and np.array_equal(names.codes, column.codes):
        return Catalog(names.values, [normalize_id(value) for value in column.values]), column.codes
    return Catalog.from_ambiguous(column.values) if role == "class" else Catalog(ids=column.values), column.codes


def _extract_image_sizes(batch: ColumnBatch, image_column: CategoricalColumn) -> FloatArray | None:
    """Return the size of each image, or None if width and height vary within an image or equal those of the box."""
    if not batch.categorical.keys() >= {"image_width", "image_height"}:
        return None
    row_sizes = np.nan_to_num(
        np.column_stack([batch.categorical[role].parse_numbers() for role in ("image_width", "image_height")])
    )
    sizes = np.column_stack(
        [scatter_with_fill(dimension, image_column.codes, len(image_column.values), 0) for dimension in row_sizes.T]
    )
    if batch.header.box_format == "xyxy" and len(row_sizes):
        corners = np.column_stack([batch.numbers[role] for role in batch.header.box_roles])
        if np.mean(np.abs(corners[:, 2:] - corners[:, :2] - row_sizes) <= 1) > 0.9:
            return None
    return sizes if (sizes[image_column.codes] == row_sizes).all() else None


def _extract_scores(batch: ColumnBatch) -> FloatArray | None:
    """Return the scores, or None if the score column is missing or entirely empty."""
    score = batch.numbers.get("score")
    return None if score is not None and len(score) and np.isnan(score[0]) and np.isnan(score).all() else score


def _resolve_prediction_column(batch: ColumnBatch) -> ColumnBatch:
    """Infer from its values whether a column such as "prediction" holds verdicts, scores or class names."""
    column, columns = batch.categorical.get("verdict"), dict(batch.header.columns)
    if column is None:
        return batch
    is_verdict = np.array([parse_bool(value) is not None for value in column.values], bool)
    numbers = np.array(parse_floats(column.values))
    other_columns = {role: column for role, column in batch.categorical.items() if role != "verdict"}
    column_index = columns.pop("verdict")
    has_only_verdicts = to_alphanumeric_key(batch.header.column_names[column_index]) in _VERDICT_COLUMN_NAMES
    if is_verdict.all():
        return batch
    is_fractional = np.nan_to_num(numbers) % 1 != 0
    if (
        "score" not in batch.numbers
        and is_fractional.any()
        and not np.isnan(numbers[np.array(column.values) != ""]).any()
    ):
        header = replace(batch.header, columns={**columns, "score": column_index})
        return ColumnBatch(header, batch.line_numbers, other_columns, {**batch.numbers, "score": numbers[column.codes]})
    is_mistyped = is_verdict.sum() > 1 and np.isnan(numbers).any()
    # If the class column has the same values, it holds the true class and this column holds the predicted class.
    class_values = [other_columns[role].values for role in ("class", "class_id") if role in other_columns]
    if is_mistyped or has_only_verdicts or any(set(values).isdisjoint(column.values) for values in class_values):
        return batch
    header = replace(batch.header, columns={**columns, "class": column_index})
    return replace(batch, header=header, categorical={**other_columns, "class": column})


def _extract_flags(batch: ColumnBatch, role: str) -> BoolArray:
    if (column := batch.categorical.get(role)) is None:
        return np.zeros(len(batch.line_numbers), bool)
    flags: BoolArray = np.array([bool(parse_bool(value)) for value in column.values], bool)[column.codes]
    return flags


def _reject_values(
    batch: ColumnBatch, role: str, invalid_values: list[str], remedy: Message, source: Source, context: LoadContext
) -> ColumnBatch:
    """Report and drop the rows of `batch` whose `role` column holds one of `invalid_values`."""
    column, column_name = batch.categorical[role], batch.header.column_names[batch.header.columns[role]]
    invalid_set = set(invalid_values)
    if invalid_set.isdisjoint(column.values):
        return batch
    is_invalid = np.array([value in invalid_set for value in column.values])[column.codes]
    for row in np.flatnonzero(is_invalid).tolist():
        value = column.values[column.codes[row]]
        message = (
            _("Column {name} holds {value}.", format_value(column_name), format_value(value))
            if value
            else _("Column {name} is empty.", format_value(column_name))
        )
        context.report_error(
            InputError(
                FindingCode.BAD_CELL,
                message,
                remedy,
                source.path,
                _("{record} {number}", source.record_noun, batch.line_numbers[row]),
            )
        )
    return batch.take(~is_invalid)
