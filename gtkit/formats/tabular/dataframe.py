"""Tables that are read through pandas: DataFrames, Parquet, JSON Lines and JSON lists of flat records."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import MAX_COLUMNS, check_limit
from gtkit.formats.context import LoadContext
from gtkit.formats.tabular.column_mapping import IMAGE_ROLES, ColumnMapper, Header
from gtkit.formats.tabular.columns import CategoricalColumn, ChunkingUnsupportedError, ChunkReader, ColumnBatch
from gtkit.i18n.message import _, make_noun
from gtkit.io.filesystem import read_bytes
from gtkit.io.json import decode_json, has_nested_list, make_nesting_error
from gtkit.io.text import convert_to_utf8
from gtkit.options.input import parse_pairs
from gtkit.utils.arrays import FloatArray, IntArray


class SeriesTable:
    """A `Table` whose columns are pandas Series, which `get_column` returns by index."""

    header_location = ""
    encoding: str | None = None

    def __init__(
        self,
        column_names: list[str],
        get_column: Callable[[int], Any],
        format_name: str,
        context: LoadContext,
        line_numbers: IntArray | None = None,
    ) -> None:
        self.column_names, self.format = column_names, format_name
        self.record_noun = make_noun("row") if line_numbers is None else make_noun("line")
        self._get_column, self._context, self._line_numbers = get_column, context, line_numbers

    def read_columns(self, header: Header, first_row_number: int = 1) -> ColumnBatch:
        """Read the columns that `header` maps. Rows without line numbers are numbered from `first_row_number`."""
        columns = {role: self._get_column(index) for role, index in header.columns.items()}
        row_count = len(next(iter(columns.values())))
        line_numbers = (
            np.arange(first_row_number, first_row_number + row_count, dtype=np.int32)
            if self._line_numbers is None
            else self._line_numbers
        )
        has_float32_scores = "score" in header.numeric_roles and str(columns["score"].dtype).lower() == "float32"
        numbers = {
            role: self._parse_numbers(columns.pop(role), header.column_names[header.columns[role]], line_numbers)
            for role in header.numeric_roles
        }
        if has_float32_scores:
            numbers["score"] = round_float32_scores(numbers["score"])
        for role in columns.keys() & {*IMAGE_ROLES, "class", "class_id"}:
            self._check_scalar_cells(columns[role], header.column_names[header.columns[role]], line_numbers)
        return ColumnBatch(
            header, line_numbers, {role: _encode_series(column) for role, column in columns.items()}, numbers
        )

    def split_into_chunks(self, header: Header) -> tuple[list[ChunkReader], int]:
        raise ChunkingUnsupportedError

    def _check_scalar_cells(self, column: pd.Series[Any], column_name: str, line_numbers: IntArray) -> None:
        values = column.tolist() if column.dtype == object else []
        if not {list, dict, tuple, np.ndarray}.isdisjoint(map(type, values)):
            row = next(row for row, value in enumerate(values) if isinstance(value, list | dict | tuple | np.ndarray))
            message = _(
                "Column {name} holds {value}, not one name or id.", format_value(column_name), format_value(values[row])
            )
            location = _("{record} {number}", self.record_noun, line_numbers[row])
            raise InputError(
                FindingCode.BAD_CELL, message, _("Give each box a row of its own."), self._context.path, location
            )

    def _parse_numbers(self, column: pd.Series[Any], column_name: str, line_numbers: IntArray) -> FloatArray:
        if column.dtype.kind in "fiub":
            return column.to_numpy(float, na_value=np.nan, copy=True)
        categorical = _encode_series(column)
        numbers = categorical.parse_numbers()
        if not self._context.lenient and (is_invalid := np.isnan(numbers) & ~categorical.mask_equal("")).any():
            row = int(is_invalid.argmax())
            message = _(
                "Column {name} holds {value}, not a number.",
                format_value(column_name),
                format_value(categorical.values[categorical.codes[row]]),
            )
            remedy = _("Write a plain number, such as 1234.5, or remove the row.")
            raise InputError(
                FindingCode.BAD_NUMBER,
                message,
                remedy,
                self._context.path,
                _("{record} {number}", self.record_noun, line_numbers[row]),
            )
        return numbers


def round_float32_scores(scores: FloatArray) -> FloatArray:
    """Round `scores` to their shortest float32 decimal text, as float32(0.7) < 0.7 would fail that threshold."""
    return np.array(pyarrow.array(scores.astype(np.float32)).cast("string").cast("float64"))


def _encode_series(column: pd.Series[Any]) -> CategoricalColumn:
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        column = column.astype(object).map(_format_cell, na_action="ignore")
    codes, values = pd.factorize(column)
    texts = [_format_cell(value) for value in values.tolist()]
    return CategoricalColumn.from_stripped([*texts, ""] if (codes < 0).any() else texts, codes)


def _format_cell(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    value = value.tolist() if hasattr(value, "tolist") else value  # arrays and tensors
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def wrap_data_frame(frame: pd.DataFrame, context: LoadContext) -> SeriesTable:
    """Wrap `frame` as a table that reports to `context`. A named index becomes a column."""
    has_named_index = any(name is not None and name not in frame.columns for name in frame.index.names)
    frame = frame.reset_index(allow_duplicates=True) if has_named_index else frame.copy(deep=False)
    return SeriesTable(
        [str(column_name) for column_name in frame.columns], lambda index: frame.iloc[:, index], "DataFrame", context
    )


def open_json(file: str, context: LoadContext) -> SeriesTable:
    """Open `file`, which is JSON Lines or one JSON list of records, with the options in `context`."""
    utf8, encoding = convert_to_utf8(read_bytes(file), file, context.options.encoding)
    line_numbers = None
    if re.match(rb"\s*\[", utf8):
        records = decode_json(utf8, list[dict[str, Any]], file)
    else:
        nonblank_lines = ((number, line) for number, line in enumerate(bytes(utf8).splitlines(), 1) if line.strip())
        numbered_records = context.map_valid(
            lambda item: (item[0], decode_json(item[1], dict, file, item[0])), nonblank_lines
        )
        records = [record for _number, record in numbered_records]
        line_numbers = np.array([number for number, _record in numbered_records], np.int32)
    records = [dict(_flatten_record(record)) if dict in map(type, record.values()) else record for record in records]
    column_names = list(dict.fromkeys(key for record in records for key in record))
    check_limit(
        len(column_names),
        MAX_COLUMNS,
        _("The records have {count} different keys"),
        _("Give records that have the same keys."),
        file,
    )
    if context.role != "attributes" and (key := _find_nested_key(records, column_names, context)):
        raise make_nesting_error(key, file)

    def get_column(index: int) -> pd.Series[Any]:
        values = [record.get(column_names[index]) for record in records]
        return pd.Series(values, dtype=float if set(map(type, values)) == {float} else object)

    table = SeriesTable(
        column_names, get_column, _("JSON records") if line_numbers is None else "JSON Lines", context, line_numbers
    )
    table.encoding = encoding
    return table


def _find_nested_key(records: list[dict[str, Any]], keys: list[str], context: LoadContext) -> str | None:
    """Return a key that lists several annotations per record, or None if each record is one annotation."""
    try:
        header = ColumnMapper.from_options(context.options).map_columns(keys, context.path, "")
    except InputError:
        header = Header(keys, {})
    if header.box_format:  # beside a record's own box, nested lists are keypoints or polygons
        if "box" not in header.columns:
            return None
        key = keys[header.columns["box"]]
        return key if any(_is_box_list(record.get(key)) for record in records) else None
    excluded = {column_name for role, column_name in parse_pairs(context.options.columns) if role == "none"}
    names_only_images = bool(header.columns) and header.columns.keys() <= set(IMAGE_ROLES)
    for record in records:
        for key, value in record.items():
            if key not in excluded and (has_nested_list(value) or (names_only_images and value == [])):
                return key
    return None


def _is_box_list(value: Any) -> bool:
    """Return whether `value` lists several boxes. `[[1, 2, 3, 4]]` and `[[1, 2], [3, 4]]` are one box each."""
    if not isinstance(value, list) or not value or not isinstance(value[0], list | dict):
        return False
    return isinstance(value[0], dict) or len(value) * len(value[0]) > 4


def _flatten_record(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the items of `record`, flattened by one level: `{"box": {"x1": 3}}` has the key `box.x1`."""
    for key, value in record.items():
        yield from (
            ((f"{key}.{inner_key}", inner_value) for inner_key, inner_value in value.items())
            if isinstance(value, dict)
            else [(key, value)]
        )
