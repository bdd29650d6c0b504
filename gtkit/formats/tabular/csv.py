"""Read a CSV file of any common dialect into one array per mapped column."""

import codecs
import csv
import io
import math
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.file_versions import get_version
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import MAX_COLUMNS, check_limit
from gtkit.formats.context import LoadContext
from gtkit.formats.tabular.byte_ranges import ByteRange, split_into_byte_ranges
from gtkit.formats.tabular.column_mapping import ColumnMapper, Header
from gtkit.formats.tabular.columns import CategoricalColumn, ChunkingUnsupportedError, ChunkReader, ColumnBatch
from gtkit.i18n.message import Message, _, make_noun
from gtkit.io.csv_quotes import find_stray_quote, has_open_quote
from gtkit.io.text import BLOCK_BYTES, decode_text, is_utf8
from gtkit.utils.arrays import Array, IntArray
from gtkit.utils.escaping import unescape_formula
from gtkit.utils.parsing import find_decimal_separator, is_ambiguous_number, parse_floats

HEADER_LINES = 30
_SAMPLE_BYTES = 1 << 18

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class CsvFile:
    """A `Table` over delimited text."""

    format, record_noun = "CSV", make_noun("line")
    encoding: str | None = None

    def __init__(
        self,
        path: str,
        opener: Opener,
        mapper: ColumnMapper,
        context: LoadContext,
        delimiters: str = ",;\t|",
        *,
        is_converted: bool = False,
    ) -> None:
        """Find the header: the row near the top in which `mapper` finds the most roles, with any of `delimiters`.

        `opener` opens the bytes of `path`. If `is_converted`, they were generated from another format, so their quoting
        is valid and they cannot be read by byte range.
        """
        self._path, self._opener, self._context, self._version = path, opener, context, get_version(path)
        self._is_converted = is_converted
        self._codec, self._has_quotes, self._are_quotes_checked = "utf-8", False, False
        with self._open() as file:
            is_valid_utf8 = is_utf8(self._scan_blocks(file))
        with self._open() as file:
            if is_valid_utf8:
                # The sample may end within a character.
                self._sample_text = file.read(_SAMPLE_BYTES).decode("utf-8-sig", "ignore")
            else:
                text, self._codec, self.encoding = decode_text(file.read(), path, context.options.encoding)
                self._sample_text, self._has_quotes = text[:_SAMPLE_BYTES], '"' in text
        candidates = [
            (mapper.count_roles(row[:MAX_COLUMNS]), 0 if mapper.min_known_columns else len(row), -line, delimiter, row)
            for delimiter in delimiters
            for line, row in enumerate(islice(_iterate_rows(self._sample_text, delimiter), HEADER_LINES), 1)
        ]
        role_count, _width, line, self._delimiter, self.column_names = max(candidates, default=(0, 0, 0, ",", []))
        self._header_line = -line
        self._lines_before, self._decimal_separator = 0, ""
        if role_count < mapper.min_known_columns or not self.column_names:
            message = _(
                "This is in no format that gtkit reads. It starts with {text}.", format_value(self._sample_text[:100])
            )
            remedy = _(
                "A table needs a header such as image,x,y,w,h,score; --column ROLE=NAME maps other column names."
            )
            first_cell = self._sample_text[:1000].strip('"').partition('"')[0]
            if mapper.count_roles(re.split("[,;]", first_cell)) >= mapper.min_known_columns:
                remedy = _(
                    "Each row is in one column. Split it with Excel's Text to Columns, or give the original file."
                )
            raise InputError(FindingCode.UNKNOWN_FORMAT, message, remedy, path)
        check_limit(
            len(self.column_names), MAX_COLUMNS, _("The table has {count} columns"), _("Remove those not needed."), path
        )

    @property
    def header_location(self) -> str:
        return self._locate_line(self._header_line)

    def _locate_line(self, line_number: int) -> Message:
        return _("{record} {number}", self.record_noun, line_number)

    def _scan_blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        """Yield the blocks of `file`, and set `_has_quotes` in the same pass."""
        while block := file.read(BLOCK_BYTES):
            self._has_quotes |= b'"' in block
            yield block

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        """Open the version of the file that the header came from, as UTF-8."""
        with self._opener() as file, self._version.guard_read(self._path):
            yield file if self._codec == "utf-8" else io.BytesIO(file.read().decode(self._codec).encode())

    def read_columns(self, header: Header) -> ColumnBatch:
        """Read the columns that `header` maps. Numbers that Arrow rejects are parsed from text."""
        try:
            return self._read_all_rows(header, header.numeric_roles)
        except _NumberConversionError as error:
            self._check_parsable(error)
        batch = self._read_all_rows(header, [])
        other_cells = [value for role in header.numeric_roles for value in batch.categorical[role].values[:1000]]
        for role in header.numeric_roles:
            column = batch.categorical.pop(role)
            batch.numbers[role] = column.parse_numbers(other_cells)
            if (
                not self._context.lenient
                and (is_invalid := np.isnan(batch.numbers[role]) & ~column.mask_equal("")).any()
            ):
                row = int(is_invalid.argmax())
                raise self._make_number_error(
                    header.columns[role], column.values[column.codes[row]], batch.line_numbers[row]
                )
        return batch

    def _read_all_rows(self, header: Header, numeric_roles: list[str]) -> ColumnBatch:
        try:
            batch, row_count = self._parse_rows(header, numeric_roles)
        except InputError, _NumberConversionError:
            self._check_quotes(0)  # a stray quote would be the cause
            raise
        self._check_quotes(self._header_line + row_count)
        return batch

    def _check_quotes(self, row_count: int) -> None:
        """Raise if a stray quote merges rows. The slow search runs only if `row_count` differs from the line count."""
        if not self._has_quotes or self._are_quotes_checked or self._is_converted:
            return
        with self._open() as file:
            if has_open_quote(file, self._delimiter, row_count):
                file.seek(0)
                data = file.read().removeprefix(codecs.BOM_UTF8)
                if line := find_stray_quote(data, self._delimiter, len(self.column_names)):
                    message = _("A quote opens a cell and is not closed in its row.")
                    remedy = _("Close or remove the quote. If the cell does span several lines, join them into one.")
                    raise InputError(
                        FindingCode.BAD_TABLE, message, remedy, self._path, _("line {number}", line)
                    ) from None
        self._are_quotes_checked = True

    def split_into_chunks(self, header: Header) -> tuple[list[ChunkReader], int]:
        """Return a reader per byte range for the columns in `header`, and the total row count."""
        if self._is_converted or "\n".encode(self._codec) != b"\n":
            raise ChunkingUnsupportedError
        self._decimal_separator = self._infer_decimal_separator(header)
        byte_ranges = split_into_byte_ranges(self._path, self._header_line)
        self._version.check_current(self._path)
        row_count = sum(byte_range.line_count for byte_range in byte_ranges)
        return [partial(self._read_chunk, header, byte_range) for byte_range in byte_ranges], row_count

    def _read_chunk(self, header: Header, byte_range: ByteRange) -> ColumnBatch:
        chunk_file = copy(self)
        chunk_file._opener = lambda: pa.BufferReader(byte_range.read())
        chunk_file._header_line, chunk_file._lines_before = 0, byte_range.lines_before
        try:
            batch, row_count = chunk_file._parse_rows(header, header.numeric_roles)
        except _NumberConversionError as error:
            self._check_parsable(error)
            raise ChunkingUnsupportedError from None  # the decimal separator is inferred from all rows
        if row_count != byte_range.line_count:  # a quoted cell spans lines, or a line ends in a bare carriage return
            raise ChunkingUnsupportedError
        return batch

    def _check_parsable(self, error: _NumberConversionError) -> None:
        """Raise `InputError` if the cell in `error` is not a number in any notation, unless loading is lenient."""
        is_invalid = math.isnan(parse_floats([error.text])[0]) and not is_ambiguous_number(error.text)
        if is_invalid and not self._context.lenient:
            raise self._make_number_error(error.column, error.text, error.line_number) from None

    def _parse_rows(self, header: Header, numeric_roles: list[str]) -> tuple[ColumnBatch, int]:
        """Return the parsed columns, and the row count including skipped rows."""
        vocabularies: dict[str, dict[str, int]] = {role: {} for role in header.columns if role not in numeric_roles}
        arrays: dict[str, list[Array]] = {role: [] for role in header.columns}
        skipped: dict[int, InputError | None] = {}
        for record_batch in self._read_record_batches(header, numeric_roles, skipped):
            for role, column in zip(header.columns, record_batch.columns, strict=True):
                arrays[role].append(
                    _encode_column(column, vocabularies[role]) if role in vocabularies else _convert_to_numpy(column)
                )
        if "value" not in header.columns:  # reading an extra field must not report the errors again
            for error in filter(None, skipped.values()):
                self._context.report_error(error)
        categorical = {
            role: CategoricalColumn(list(values), np.concatenate([np.empty(0, np.int32), *arrays.pop(role)]))
            for role, values in vocabularies.items()
        }
        numbers = {role: np.concatenate([np.empty(0), *arrays.pop(role)]) for role in numeric_roles}
        first_line, row_count = self._lines_before + self._header_line + 1, len(next(iter(categorical.values())).codes)
        line_numbers = np.arange(first_line, first_line + row_count + len(skipped), dtype=np.int32)
        kept_lines = np.delete(line_numbers, np.array(list(skipped)) - first_line) if skipped else line_numbers
        return ColumnBatch(header, kept_lines, categorical, numbers), len(line_numbers)

    def _read_record_batches(
        self, header: Header, numeric_roles: list[str], skipped: dict[int, InputError | None]
    ) -> Any:
        def handle_ragged_row(row: Any) -> str:
            line = self._lines_before + row.number
            skipped[line] = (
                self._make_ragged_row_error(row, line) if row.text.strip(f' \t"\x1a{self._delimiter}') else None
            )
            return "skip" if self._context.lenient or not skipped[line] else "error"

        text_type = pa.dictionary(pa.int32(), pa.string())
        decimal = self._decimal_separator or self._infer_decimal_separator(header)
        types = {
            str(index): pa.float64() if role in numeric_roles else text_type for role, index in header.columns.items()
        }
        try:
            with self._open() as file:
                # Not open_csv, whose threads outlive an error and can abort Python as it exits.
                return pyarrow.csv.read_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        use_threads=False,  # only one thread knows the line numbers
                        skip_rows=max(self._header_line - 1, 0),
                        column_names=[str(column_index) for column_index in range(len(self.column_names))],
                        skip_rows_after_names=min(self._header_line, 1),  # a chunk has no header
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self._delimiter,
                        newlines_in_values=True,
                        ignore_empty_lines=False,
                        invalid_row_handler=handle_ragged_row,
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=types, include_columns=list(types), null_values=["", " "], decimal_point=decimal
                    ),
                ).to_batches()
        except (pa.ArrowInvalid, UnicodeError) as error:
            ragged_error = None if self._context.lenient else next(filter(None, skipped.values()), None)
            raise ragged_error or self._convert_arrow_error(str(error)) from None

    def _infer_decimal_separator(self, header: Header) -> str:
        if not header.numeric_roles:
            return "."
        rows = enumerate(
            islice(_iterate_rows(self._sample_text, self._delimiter), self._header_line, None), self._header_line + 1
        )
        column_indices = [header.columns[role] for role in header.numeric_roles]
        numbers = {
            row[index].strip(): line
            for line, row in rows
            for index in column_indices
            if len(row) == len(self.column_names)
        }
        if separator := find_decimal_separator(numbers):
            return separator
        for number, line in numbers.items():
            if is_ambiguous_number(number) and ("," in number or self._delimiter == ";"):
                message = _("The separator in {number} may separate thousands or decimals.", format_value(number))
                remedy = _("Save the numbers without thousands separators.")
                raise InputError(FindingCode.AMBIGUOUS_NUMBER, message, remedy, self._path, self._locate_line(line))
        return "."

    def _make_ragged_row_error(self, row: Any, line: int) -> InputError:
        message = _(
            "The row {text} has {count} cells, and the header {expected}.",
            format_value(row.text),
            row.actual_columns,
            row.expected_columns,
        )
        remedy = _("Complete or remove the row, and put quotes around any value that holds the separator.")
        return InputError(FindingCode.RAGGED_ROW, message, remedy, self._path, self._locate_line(line))

    def _make_number_error(self, column: int, text: str, line: int) -> InputError:
        message = _(
            "Column {name} holds {value}, not a number.", format_value(self.column_names[column]), format_value(text)
        )
        remedy = _("Write a plain number, with no separator between thousands, or remove the row.")
        return InputError(FindingCode.BAD_NUMBER, message, remedy, self._path, self._locate_line(line))

    def _convert_arrow_error(self, error_text: str) -> Exception:
        if match := re.search(r"column #(\d+): Row #(\d+): .*invalid value '(.*)'", error_text, re.DOTALL):
            return _NumberConversionError(int(match[1]), self._lines_before + int(match[2]), match[3].strip())
        message = _("The table cannot be read: {error}.", error_text[:200])
        return InputError(FindingCode.BAD_TABLE, message, _("Save it as CSV in UTF-8."), self._path)


@dataclass
class _NumberConversionError(Exception):
    """A cell that Arrow cannot read as a number. The numbers are then read as text, which is slower."""

    column: int
    line_number: int
    text: str


def _iterate_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    except csv.Error:  # a field exceeds the size limit, so this is not the delimiter
        return


def _convert_to_numpy(column: Any) -> Array:
    """Convert `column`, with NaN for nulls. Arrow's own conversion would import pandas."""
    if not column.null_count:
        return np.from_dlpack(column)
    validity_bitmap, values = column.buffers()
    is_valid = np.unpackbits(np.frombuffer(validity_bitmap, np.uint8), count=len(column), bitorder="little")
    return np.where(is_valid, np.frombuffer(values, np.float64, len(column)), np.nan)


def _encode_column(column: Any, vocabulary: dict[str, int]) -> IntArray:
    """Return the code of each row of `column` in `vocabulary`, adding new values to it."""
    codes = [
        vocabulary.setdefault(unescape_formula(value.strip()), len(vocabulary))
        for value in column.dictionary.to_pylist()
    ]
    return np.array(codes, np.int32).take(_convert_to_numpy(column.indices))
