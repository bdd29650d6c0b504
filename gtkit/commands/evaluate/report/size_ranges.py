"""The tables, the sheet and the JSON of `--size-range`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gtkit.commands.evaluate.report.tables import (
    build_count_and_rate_columns,
    build_metric_columns,
    format_positives_label,
)
from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import _
from gtkit.metrics.rates import nan_to_none
from gtkit.metrics.size_ranges import AVERAGE_KEYS
from gtkit.reporting.model import Block, Chart, Column, ColumnLayout, Series, Sheet, Table, Text


def make_size_range_table_builders(evaluation: BaseEvaluation) -> dict[str, Callable[[], Table]]:
    """Return a function that builds each size range table of `evaluation`, by table key."""
    return {
        "size_ranges": partial(_build_size_range_table, evaluation, per_class=False),
        "class_size_ranges": partial(_build_size_range_table, evaluation, per_class=True),
    }


def _build_size_range_table(evaluation: BaseEvaluation, *, per_class: bool) -> Table:
    """Build a table with a row per size range, or per class and size range if `per_class`."""
    size_ranges, results = evaluation.options.size_ranges, evaluation.size_ranges.values()
    names = evaluation.truth.classes.display_names
    values = {
        key: np.transpose([(result.by_class if per_class else result.overall)[key] for result in results]).ravel()
        for key in ("total", "tp", "fp", "fn", *AVERAGE_KEYS)
    }
    class_indices, range_indices = np.divmod(np.arange(len(values["total"])), len(size_ranges))
    range_column = Column("range", _("Size range"), "text", range_indices, list(evaluation.size_ranges))
    metric_columns = [
        Column("total", format_positives_label(evaluation), "count", values["total"]),
        *build_count_and_rate_columns({key: values[key] for key in ("tp", "fp", "fn")}, "precision", "recall", "f1"),
        *build_metric_columns({key: values[key] for key in AVERAGE_KEYS}),
    ]
    if per_class:
        class_column = Column("name", _("Class"), "text", class_indices, names)
        return Table("class_size_ranges", [class_column, range_column, *metric_columns], _("Results by class"))
    bounds = np.array([(size_range.min_area, size_range.max_area) for size_range in size_ranges], float)
    bounds[np.isinf(bounds)] = np.nan
    bound_columns = [
        Column("min_area", _("Area from"), "mixed", bounds[:, 0]),
        Column("max_area", _("Area to"), "mixed", bounds[:, 1], optional=True),
    ]
    return Table("size_ranges", [range_column, *bound_columns, *metric_columns])


def build_size_range_sheet(evaluation: BaseEvaluation, table_builders: Mapping[str, Callable[[], Table]]) -> Sheet:
    """Build the Size ranges sheet of `evaluation` from the size range tables in `table_builders`."""
    table, class_table = table_builders["size_ranges"](), table_builders["class_size_ranges"]()
    note = _(
        "Areas are in square pixels, and a range includes both ends. A hit or a miss goes by the object's area, and a "
        "false alarm by its own."
    )
    if np.isnan(table.get_column("ap").values).all():
        table, class_table = (
            replace(part, columns=[column for column in part.columns if column.key not in AVERAGE_KEYS])
            for part in (table, class_table)
        )
    else:
        note += _(
            " AP is the quality over all scores, and AR is the share of the objects found at any score. Both are "
            "averaged over the classes and over overlaps from 50% to 95%, as in COCO: 1 is perfect."
        )
    series = [Series(table, "range", key) for key in ("recall", "precision")]
    blocks: list[Block] = [
        Text(note, "note"),
        table,
        ColumnLayout([[Chart(_("Recall and precision by size range"), series, kind="bars")]]),
    ]
    if evaluation.is_multiclass:
        case_counts = class_table.get_column("total").values + class_table.get_column("fp").values
        blocks.append(class_table.take(np.flatnonzero(case_counts)))
    return Sheet(_("Size ranges"), _("Results by size range"), blocks)


def serialize_size_ranges(evaluation: BaseEvaluation) -> dict[str, Any]:
    """Return the JSON field "size_ranges" of `evaluation`, or no field without --size-range."""
    records = {
        size_range.name: {
            "min_area": size_range.min_area,
            "max_area": None if math.isinf(size_range.max_area) else size_range.max_area,
            **{key: _to_json(value) for key, value in evaluation.size_ranges[size_range.name].overall.items()},
        }
        for size_range in evaluation.options.size_ranges
    }
    return {"size_ranges": records} if records else {}


def serialize_classes(evaluation: BaseEvaluation, classes: Table) -> list[dict[str, Any]]:
    """Return the records of the table `classes`, each with its own "size_ranges" if `evaluation` has any."""
    records = classes.to_records()
    for name, result in evaluation.size_ranges.items():
        for class_index, record in enumerate(records):
            values = {key: _to_json(column[class_index].item()) for key, column in result.by_class.items()}
            record.setdefault("size_ranges", {})[name] = values
    return records


def _to_json(value: float) -> float | None:
    return value if isinstance(value, int) else nan_to_none(value)
