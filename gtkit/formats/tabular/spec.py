"""The `FormatSpec` of tables: CSV, Excel, Parquet, JSON records and JSON Lines."""

from functools import partial
from pathlib import Path

from gtkit.formats.file_head import is_json_or_xml
from gtkit.formats.json_signatures import JSON_LINES_SUFFIXES, identify_json_format
from gtkit.formats.spec import FormatSpec
from gtkit.io.filesystem import is_workbook
lazy from gtkit.formats.tabular import reader, writer


def _matches_file(path: Path, head: bytes) -> bool:
    return identify_json_format(path, head) == "table" if is_json_or_xml(head) else is_workbook(path)


FORMAT: FormatSpec = FormatSpec(
    name="table",
    read=lambda files, context: reader.read(files, context),  # a lambda keeps the import lazy
    suffixes=(".csv", ".tsv", ".xlsx", ".parquet", *JSON_LINES_SUFFIXES),
    detect=_matches_file,
    build_writers=lambda labels, path: {path: partial(writer.write_csv, labels)},
    list_losses=lambda labels: writer.list_losses(labels),
    is_fallback=lambda head: not is_json_or_xml(head),
    select_files=lambda _directory, names, _has_other_format: names,
    priority=-1,  # a table beside other labels is a copy of them, or a log
)
