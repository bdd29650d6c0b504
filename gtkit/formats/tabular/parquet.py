"""Read a Parquet file, at once or in chunks of row groups."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow.parquet

from gtkit.core.diagnostics import InputError
from gtkit.core.file_versions import get_version
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import MAX_UNPACKED_BYTES, check_limit
from gtkit.formats.context import LoadContext
from gtkit.formats.tabular.column_mapping import Header
from gtkit.formats.tabular.columns import ChunkReader, ColumnBatch
from gtkit.formats.tabular.dataframe import SeriesTable
from gtkit.i18n.message import _, make_noun
from gtkit.io.filesystem import open_file
from gtkit.utils.arrays import split_into_batches

CHUNK_ROWS = 250_000
_MAX_ROWS = 2**31 - 1


class ParquetFile:
    """A `Table` over a Parquet file."""

    format, record_noun, header_location = "Parquet", make_noun("row"), ""
    encoding: str | None = None

    def __init__(self, path: str, context: LoadContext) -> None:
        self._path, self._absolute_path, self._context = path, path, context
        self._version = get_version(path)
        with self._open() as table:
            self.column_names = list(table.schema_arrow.empty_table().flatten().column_names)
            row_groups = [table.metadata.row_group(index) for index in range(table.num_row_groups)]
            self._row_counts = np.array([group.num_rows for group in row_groups], np.int64)
            self._byte_counts = [group.total_byte_size for group in row_groups]
        self._absolute_path = os.path.abspath(path)
        check_limit(self._row_counts.sum(), _MAX_ROWS, _("The table has {count} rows"), _("Split the table."), path)

    def read_columns(self, header: Header, row_groups: slice = slice(0, None)) -> ColumnBatch:
        """Read the columns that `header` maps, from the slice `row_groups`."""
        check_limit(
            sum(self._byte_counts[row_groups]),
            MAX_UNPACKED_BYTES,
            _("This unpacks to {count} bytes"),
            _("Split the table."),
            self._path,
        )
        with self._open() as table:

            def read_column(index: int) -> Any:
                values = table.read_row_groups(range(len(self._row_counts))[row_groups], [self.column_names[index]])
                return values.flatten().column(0).to_pandas(integer_object_nulls=True)

            frame = SeriesTable(self.column_names, read_column, self.format, self._context)
            return frame.read_columns(header, first_row_number=int(self._row_counts[: row_groups.start].sum()) + 1)

    def split_into_chunks(self, header: Header) -> tuple[list[ChunkReader], int]:
        """Return a reader per chunk of row groups for the columns in `header`, and the total row count."""
        get_version(self._absolute_path)  # pins it for the `Source` that the chunks will get
        self._version.check_current(self._path)
        chunks = split_into_batches(self._row_counts, CHUNK_ROWS)
        return [partial(self.read_columns, header, row_groups) for row_groups in chunks], int(self._row_counts.sum())

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with open_file(self._absolute_path) as stream, self._version.guard_read(self._path):
                yield pyarrow.parquet.ParquetFile(stream)
        except FileNotFoundError:
            raise
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            message = _("This is not valid Parquet: {error}", str(error).strip()[:200])
            raise InputError(FindingCode.BAD_TABLE, message, _("Export it again."), self._path) from None
