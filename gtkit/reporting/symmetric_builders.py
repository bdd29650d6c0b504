"""Builders that the reports of `agree` and `diff` share."""

from abc import abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

from gtkit.alignment.symmetric import SymmetricAlignment
from gtkit.core.diagnostics import Finding
from gtkit.geometry.registry import get_wording
from gtkit.i18n.message import _, join_messages
from gtkit.metrics.expression import Expression
from gtkit.options.symmetric import SymmetricOptions
from gtkit.reporting.builders import MAX_ROWS, build_findings_table, build_table_sheet, sort_by_severity
from gtkit.reporting.gallery.builder import GalleryBuilder
from gtkit.reporting.model import Column, Report, Sheet, Table, ValueType, keep_message
from gtkit.utils.arrays import Array, FloatArray

ColumnDefinitions = Mapping[str, tuple[str, ValueType]]

_MAX_PRINTED_ROWS = 60  # two pages

IOU_DEFINITION = (
    _("Overlap (IoU)"),
    _("The area that two shapes share, divided by the area that they cover together."),
)
MATCHING_RULE = _(
    "In each image, objects of one class are paired one to one, to give the most pairs and then the most overlap. "
    "What is left is then paired across classes. Crowds and difficult objects are treated like any other. Neither the "
    "order of the sets nor that of their rows plays a part."
)


class SymmetricReport[Analysis](Report):
    """The base of a report on annotation sets of which none is the ground truth."""

    gallery: GalleryBuilder

    def __init__(self, analysis: Analysis, findings: Iterable[Finding]) -> None:
        self.analysis, self._findings = analysis, list(findings)

    @abstractmethod
    def _get_table_builders(self) -> Mapping[str, Callable[[Analysis], Table]]: ...

    @cached_property
    def findings(self) -> Sequence[Finding]:
        return sort_by_severity([*self._findings, *self.gallery.findings])

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        tables: dict[str, Callable[[], Table]] = {
            key: cache(partial(build_table, self.analysis)) for key, build_table in self._get_table_builders().items()
        }
        return tables | {"findings": lambda: build_findings_table(self.findings)}

    def format_note(self, template: str, alignment: SymmetricAlignment) -> str:
        """Return `template` with `{boxes}` replaced by a sentence on the box units of `alignment`."""
        return template.format(boxes=describe_box_units(bool(alignment.is_normalized.any())))

    def get_records(self, *keys: str) -> dict[str, Any]:
        """Return the JSON records of the tables with `keys`."""
        return {key: self.tables[key]().to_records() for key in keys}


def build_columns(
    values: Mapping[str, Array | Expression], definitions: ColumnDefinitions, heat_map_keys: Container[str] = ()
) -> list[Column]:
    """Return a column for each of `values`, as its key is defined in `definitions`. Shade those in `heat_map_keys`."""
    columns = []
    for key, value in values.items():
        numbers, formula = (value.value, value.formula) if isinstance(value, Expression) else (value, None)
        columns.append(Column(key, *definitions[key], numbers, formula=formula, is_heat_map=key in heat_map_keys))
    return columns


def select_columns(table: Table, *keys: str) -> list[Column]:
    """Return the columns of `table` with `keys`, without their formulas, which may refer to other columns."""
    return [replace(table.get_column(key), formula=None) for key in keys]


def build_listing_sheet(name: str, title: str, note: str, table: Table, max_rows: int = MAX_ROWS) -> Sheet:
    """Return the sheet `name` with `title`, `note` and up to `max_rows` of `table`. A long one prints one page."""
    sheet = build_table_sheet(name, title, note, table, max_rows)
    return replace(sheet, is_printed=min(len(table), max_rows) <= _MAX_PRINTED_ROWS)


def adapt_table_builders[Analysis](
    builders: Mapping[str, Callable[[Analysis], Table]],
    *,
    omitted_keys: Container[str],
    titles: Mapping[str, str],
    empty_texts: Mapping[str, str],
) -> dict[str, Callable[[Analysis], Table]]:
    """Return `builders` for tables without the columns in `omitted_keys`.

    `titles` replaces column titles, by `table.column` or column key. `empty_texts` replaces `Table.empty`, by table.
    """

    def build_table(key: str, analysis: Analysis) -> Table:
        table = builders[key](analysis)
        columns = [
            replace(column, title=titles.get(f"{key}.{column.key}") or titles.get(column.key) or column.title)
            for column in table.columns
            if column.key not in omitted_keys
        ]
        return replace(table, columns=columns, empty=empty_texts.get(key, table.empty))

    return {key: partial(build_table, key) for key in builders}


def build_column_variables(values: Mapping[str, Any]) -> dict[str, Expression]:
    """Return each of `values` as a formula variable named by its key."""
    return {key: Expression.from_variable(key, value) for key, value in values.items()}


def build_box_columns(
    xywh: FloatArray, is_normalized: bool, key: str = "{}", title: Callable[[str], str] = keep_message
) -> list[Column]:
    """Return the four columns of `xywh`, as ratios if `is_normalized` and otherwise in pixels.

    `key` is a format string for the column keys, and `title` transforms each header.
    """
    kind: ValueType = "ratio" if is_normalized else "pixels"
    sides = zip("xywh", (_("Left"), _("Top"), _("Width"), _("Height")), xywh.T, strict=True)
    return [Column(key.format(side), title(header), kind, values, optional=True) for side, header, values in sides]


def describe_box_units(is_normalized: bool) -> str:
    """Return a sentence on the units of boxes, which depend on `is_normalized`."""
    if is_normalized:
        return _("Boxes are in fractions of the image, from its top left corner.")
    return _("Boxes are in pixels of the image, from its top left corner.")


def get_shape_noun(options: SymmetricOptions) -> str:
    """Return the plural noun for `options.geometry`."""
    return get_wording(options.geometry).plural


def describe_overlap_rule(options: SymmetricOptions) -> str:
    """Return a sentence that states the IoU threshold of `options`."""
    return _(
        "Two {shapes} are the same object when they overlap by at least {iou:g}% (IoU).",
        get_shape_noun(options),
        options.iou * 100,
    )


def format_list(parts: Sequence[str]) -> str:
    """Join `parts` as "a, b and c"."""
    return (
        _("{first} and {second}", join_messages(", ", parts[:-1]), parts[-1])
        if len(parts) > 1
        else join_messages("", parts)
    )
