"""Find a quote that makes a CSV parser merge rows. Arrow accepts one without an error."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from gtkit.io.text import BLOCK_BYTES
from gtkit.utils.normalization import is_image_file

_NUMERIC_CELL = re.compile(rb'[\s"]*[-+]?[.,]?\d[\d.,eE+-]*+[\s"%]*')
_REST_OF_LINE = re.compile(rb"[^\r\n]*")


def has_open_quote(stream: IO[bytes], delimiter: str, row_count: int) -> bool:
    """Return whether a line of `stream`, which parsed as `row_count` rows with `delimiter`, ends in a quoted cell."""
    line_count, last_block = 0, b""
    while block := stream.read(BLOCK_BYTES) + stream.readline():
        codes = np.frombuffer(block, np.uint8)
        line_count += int(np.count_nonzero(codes == ord("\n")))
        if b"\r" in block:
            line_count += int(np.count_nonzero((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))))
        last_block = block
    line_count += not last_block.endswith(b"\n")
    return line_count != row_count or any(_find_open_cells(b"".join(last_block.splitlines()[-1:]), delimiter))


def find_stray_quote(data: bytes, delimiter: str, column_count: int) -> int | None:
    """Return the line number of the first quote in `data` that opens a cell by mistake, or None.

    Such a cell is never closed, is closed in the middle of a later cell, or encloses a line that is itself a row of
    `column_count` cells separated by `delimiter`.
    """
    cell_end = re.compile(rb'"[ \t\x1a]*?(?:[%b\r\n]|\Z)' % re.escape(delimiter.encode()))
    line_start = previous_start = 0
    for start, stop in _find_open_cells(data, delimiter):
        line_start = max(line_start, *(data.rfind(end, previous_start, start) + 1 for end in (b"\n", b"\r")))
        previous_start, rest = start, _REST_OF_LINE.match(data, stop)
        assert rest is not None
        if not cell_end.match(data, stop) or _encloses_row(data[line_start : rest.end()], delimiter, column_count):
            return len(data[: start + 1].splitlines())
    return None


def _find_open_cells(data: bytes, delimiter: str) -> Iterator[tuple[int, int]]:
    """Yield the offsets of the opening and closing quote of each cell that is not closed on its own line."""
    pattern = rb"""(?: [^"]++
                     | (?<= [^%b\r\n] ) "                # a quote within a cell is literal, as in 5" nail
                     | " (?: [^"\r\n]++ | "" )*+ "       # a cell that is closed on its line
                   )*+ ( " (?: [^"]++ | "" )*+ )? "?"""
    for match in re.finditer(pattern % re.escape(delimiter.encode()), data, re.VERBOSE):
        if match[1]:
            yield match.span(1)


def _encloses_row(record: bytes, delimiter: str, column_count: int) -> bool:
    """Whether the lines of `record` also read as separate rows: complete, with the same type of cell in each column."""
    first, *others = (line.split(delimiter.encode()) for line in record.splitlines())
    candidates = others if len(first) >= column_count else others[:-1]
    return any(
        len(cells) == column_count
        and all(
            _infer_cell_type(cell) == expected_type or not cell.strip(b' "')
            for reference, cell in zip(first, cells, strict=False)
            if (expected_type := _infer_cell_type(reference)) and b'"' not in reference + cell
        )
        for cells in candidates
    )


def _infer_cell_type(cell: bytes) -> str | None:
    """Return "number" or "image", or None for any other text."""
    if _NUMERIC_CELL.fullmatch(cell):
        return "number"
    return "image" if is_image_file(cell.decode("latin-1").strip()) else None
