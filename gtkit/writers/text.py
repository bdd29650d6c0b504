"""The JSON and CSV outputs."""

import csv
import io
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gtkit.io.atomic import Writer
from gtkit.reporting.model import Column, Report, Table
from gtkit.utils.escaping import escape_control_characters, escape_formula
from gtkit.writers.spec import OutputRequest

_CSV_BATCH_SIZE = 50_000


def format_json(report: Report) -> str:
    """Return `report` as JSON with one line per top-level key, which is readable and keeps a matrix compact."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in report.to_dict().items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _write_json(report: Report, file: BinaryIO) -> None:
    file.write(format_json(report).encode())


def build_json_writers(request: OutputRequest) -> dict[Path, Writer]:
    """Return the writer of the JSON file for `request`."""
    return {request.path: partial(_write_json, request.report)}


def build_csv_writers(request: OutputRequest) -> dict[Path, Writer]:
    """Return the CSV writers for `request`: its path for the scalar metrics, and a sibling file per table."""
    report, path = request.report, request.path
    tables: dict[Path, Callable[[], Table]] = {path: partial(_build_metric_table, report)}
    tables |= {path.with_stem(f"{path.stem}-{key}"): table for key, table in report.tables.items()}
    return {table_path: partial(_write_csv, build_table) for table_path, build_table in tables.items()}


def _build_metric_table(report: Report) -> Table:
    metrics = report.metric_values
    bounds = np.array(
        [[bound.value for bound in metric.interval] if metric.interval else [np.nan] * 2 for metric in metrics]
    ).reshape(-1, 2)
    columns = [
        Column.from_text("key", "", [metric.key for metric in metrics]),
        Column.from_text("label", "", [metric.label for metric in metrics]),
        Column("value", "", "ratio", np.array([metric.json_value for metric in metrics], object)),
        Column("low", "", "ratio", bounds[:, 0]),
        Column("high", "", "ratio", bounds[:, 1]),
    ]
    return Table("figures", columns)


def _write_csv(build_table: Callable[[], Table], file: BinaryIO) -> None:
    table = build_table()
    stream = io.TextIOWrapper(file, "utf-8-sig", newline="")  # without the BOM, Excel garbles accents
    writer = csv.writer(stream)
    writer.writerow(_escape_formula(column.key) for column in table.columns)
    for start in range(0, len(table), _CSV_BATCH_SIZE):
        batch = table.take(np.arange(start, min(start + _CSV_BATCH_SIZE, len(table))))
        writer.writerows(zip(*(column.to_list(_escape_formula) for column in batch.columns), strict=True))
    stream.detach()


def _escape_formula(text: str) -> str:
    return escape_formula(escape_control_characters(text))
