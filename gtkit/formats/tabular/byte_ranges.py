"""Split a text file into byte ranges of whole lines."""

import os
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from gtkit.core.file_versions import FileVersion, get_version
from gtkit.core.limits import check_limit
from gtkit.formats.tabular.columns import ChunkingUnsupportedError
from gtkit.i18n.message import _
from gtkit.utils.arrays import map_in_threads

CHUNK_BYTES = 16 << 20
_MAX_LINES = 2**31 - 1


@dataclass(frozen=True)
class ByteRange:
    """The bytes `start:stop` of one version of a file."""

    version: FileVersion
    start: int
    stop: int
    lines_before: int = 0
    line_count: int = 0

    def read(self) -> bytes:
        with open(self.version.path, "rb") as file, self.version.guard_read(self.version.path):
            file.seek(self.start)
            return file.read(self.stop - self.start)


def split_into_byte_ranges(path: str, header_line_count: int) -> list[ByteRange]:
    """Split the file at `path`, after its first `header_line_count` lines, into ranges of about `CHUNK_BYTES`.

    Raise `ChunkingUnsupportedError` if the file fits in one range, or if its lines may not be its rows.
    """
    version = get_version(path)
    with open(path, "rb") as file:
        read_line, size = partial(file.readline, 1 << 20), os.fstat(file.fileno()).st_size
        header = b"".join(read_line() for _ in range(header_line_count))
        if (
            size - len(header) <= CHUNK_BYTES
            or not _count_lines(header) == len(header.splitlines()) == header_line_count
        ):
            raise ChunkingUnsupportedError
        offsets = [len(header)]
        while offsets[-1] < size:
            file.seek(min(offsets[-1] + CHUNK_BYTES, size))
            if not read_line().endswith(b"\n") and file.tell() < size:
                raise ChunkingUnsupportedError
            offsets.append(file.tell())
    ranges = [(version, start, stop) for start, stop in pairwise(offsets)]
    line_counts = map_in_threads(lambda bounds: _count_lines(ByteRange(*bounds).read()), ranges)
    check_limit(
        header_line_count + sum(line_counts), _MAX_LINES, _("The table has {count} lines"), _("Split the table."), path
    )
    line_offsets = accumulate(line_counts, initial=header_line_count)
    return [
        ByteRange(*bounds, lines_before, count)
        for bounds, lines_before, count in zip(ranges, line_offsets, line_counts, strict=False)
    ]


def _count_lines(data: bytes) -> int:
    """Count the lines of `data`. Raise `ChunkingUnsupportedError` if a line ends inside a quoted cell."""
    codes = np.frombuffer(data, np.uint8)
    is_newline = codes == ord("\n")
    if b'"' in data and (np.flatnonzero(codes == ord('"')).searchsorted(np.flatnonzero(is_newline)) % 2).any():
        raise ChunkingUnsupportedError
    return int(np.count_nonzero(is_newline)) + (not data.endswith(b"\n"))
