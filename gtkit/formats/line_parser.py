"""Parse the lines of many text files into one array of numbers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.context import LoadContext
from gtkit.i18n.message import _
from gtkit.io.text import read_text
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, concatenate_ranges, factorize_values
from gtkit.utils.parsing import parse_floats

_NON_DATA_PREFIXES = ("#", "imagesource:", "gsd:", "acquisition date", "\x1a")
_COMMA_SEPARATED = re.compile(r"[^,]*(,\s*[^,\s]+){4,}\s*")
_BATCH_LINE_COUNT = 20_000


@dataclass(frozen=True)
class Lines:
    """The data lines, split at whitespace into tokens.

    Attributes:
        files: The paths that were read.
        file: The index in `files` of each line.
        line: The line number of each line, counted from 1.
        text: The text of each line.
        start: The index in `numbers` of each line's first token.
        count: The number of tokens in each line.
        numbers: The value of every token, which is NaN unless the token is a finite number.
    """

    files: Sequence[str]
    file: IntArray
    line: IntArray
    text: list[str]
    start: IntArray
    count: IntArray
    numbers: FloatArray

    def __len__(self) -> int:
        return len(self.text)

    @cached_property
    def trailing_number_count(self) -> IntArray:
        """The number of numeric tokens at the end of each line, not counting its first token."""
        text_indices = np.append(0, np.flatnonzero(np.isnan(self.numbers)))
        end = self.start + self.count
        counts: IntArray = end - 1 - np.maximum(text_indices[np.searchsorted(text_indices, end) - 1], self.start)
        return counts

    def take_columns(self, offset: int | IntArray, count: int) -> FloatArray:
        """Return `count` values of each line, starting at token `offset`, as an array of shape (lines, count)."""
        values: FloatArray = self.numbers.take((self.start + offset)[:, None] + np.arange(count), mode="clip")
        return values

    def concatenate_numbers(self, offset: int, count: IntArray) -> FloatArray:
        """Concatenate `count[i]` values of each line `i`, starting at token `offset`."""
        return self.numbers[concatenate_ranges(self.start + offset, count)]

    def reject_lines(self, is_invalid: BoolArray, expected: str, context: LoadContext) -> Lines:
        """Report each line where `is_invalid` to `context` as not having the `expected` form, and return the rest."""
        if not is_invalid.any():
            return self
        for row in np.flatnonzero(is_invalid).tolist():
            context.report_error(make_line_error(self.text[row], expected, self.files[self.file[row]], self.line[row]))
        valid_indices = np.flatnonzero(~is_invalid)
        columns = {name: getattr(self, name)[valid_indices] for name in ("file", "line", "start", "count")}
        return replace(self, text=[self.text[row] for row in valid_indices.tolist()], **columns)


def make_line_error(text: str, expected: str, file: str, line_number: int) -> InputError:
    """Return the error for the line `text`, at `line_number` of `file`, which does not have the `expected` form."""
    message = _("The line {text} does not have the form '{expected}'.", format_value(text), expected)
    remedy = _("Correct or remove it. Each number must be finite, and all lines alike.")
    return InputError(FindingCode.BAD_LINE, message, remedy, file, _("line {number}", line_number))


def read_data_lines(files: Sequence[str], context: LoadContext) -> tuple[list[str], IntArray, IntArray]:
    """Read `files` in the encoding of `context`, skipping blank lines, comments and headers.

    Return the text of each line, the index of its file, and its line number.
    """
    texts: list[str] = []
    line_indices: list[int] = []
    line_counts, read_file = [], partial(read_text, encoding=context.options.encoding)
    for file in files:
        lines = [line.strip() for text in context.map_valid(read_file, [file]) for line in text.splitlines()]
        data_indices = [index for index, line in enumerate(lines) if line and not line.startswith(_NON_DATA_PREFIXES)]
        texts += lines if len(data_indices) == len(lines) else [lines[index] for index in data_indices]
        line_indices += data_indices
        line_counts.append(len(data_indices))
    file_indices = np.repeat(np.arange(len(files), dtype=np.int32), line_counts)
    return texts, file_indices, np.array(line_indices, np.int32) + 1


def parse_lines(files: Sequence[str], context: LoadContext) -> Lines:
    """Parse the data lines of `files`, in the encoding of `context`."""
    texts, file_indices, line_numbers = read_data_lines(files, context)
    if texts and "," in texts[0] and _COMMA_SEPARATED.fullmatch(texts[0][:1000]):
        texts = [text.replace(",", " ").strip() or "," for text in texts]
    return tokenize_lines(files, texts, file_indices, line_numbers)


def tokenize_lines(files: Sequence[str], texts: list[str], file_indices: IntArray, line_numbers: IntArray) -> Lines:
    """Split the non-empty `texts` at whitespace. Each is at one of `line_numbers` in `files[file_indices]`."""
    counts, numbers = [np.zeros(0, np.intp)], [np.zeros(0)]
    for start in range(0, len(texts), _BATCH_LINE_COUNT):
        batch = texts[start : start + _BATCH_LINE_COUNT]
        counts.append(np.fromiter(map(len, map(str.split, batch)), np.intp, len(batch)))
        numbers.append(_parse_tokens(" ".join(batch).split(), counts[-1]))
    count = np.concatenate(counts)
    return Lines(files, file_indices, line_numbers, texts, np.cumsum(count) - count, count, np.concatenate(numbers))


def _parse_tokens(tokens: list[str], counts: IntArray) -> FloatArray:
    """Convert `tokens` to floats. Names are usually first in a line, so the other tokens are converted in bulk."""
    token_array, starts = np.array(tokens, object), np.cumsum(counts) - counts
    first_values = _parse_distinct_tokens(token_array[starts].tolist())
    token_array[starts] = "0"
    other_tokens = token_array.tolist()
    try:  # `float` accepts 1_000, which `parse_floats` does not
        numbers: FloatArray = (
            _parse_distinct_tokens(other_tokens) if "_" in "".join(other_tokens) else token_array.astype(float)
        )
    except ValueError:
        numbers = _parse_distinct_tokens(other_tokens)
    numbers[starts] = first_values
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def _parse_distinct_tokens(tokens: list[str]) -> FloatArray:
    distinct_tokens, indices = factorize_values(tokens)
    numbers: FloatArray = np.array(parse_floats(distinct_tokens), float)[indices]
    return numbers


def find_most_common(counts: IntArray, allowed: Iterable[int]) -> int:
    """Return the value in `allowed` that occurs most often in `counts`."""
    return max(allowed, key=lambda count: int(np.count_nonzero(counts == count)))


def compute_bounding_boxes(corners: FloatArray) -> FloatArray:
    """Return the axis-aligned box around each row of `corners`, which is x, y, x, y, ..."""
    points = corners.reshape(len(corners), corners.shape[1] // 2, 2)
    return np.hstack([points.min(axis=1), points.max(axis=1)])


def is_rotated(corners: FloatArray) -> BoolArray:
    """Return a mask of the rows of four `corners` that are not axis-aligned boxes."""
    points = corners.reshape(-1, 4, 2)
    is_oblique: BoolArray = (np.abs(points - np.roll(points, 1, axis=1)).min(axis=2) > 1e-9).any(axis=1)
    return is_oblique
