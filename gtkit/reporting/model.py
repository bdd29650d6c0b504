"""The document model. A command describes its report once with these classes, and every writer renders them.

Formulas name their inputs in braces: `{tp}` is a column of the same row, or else a metric; `{classes.tp}` is a whole
column of a table.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from gtkit.core.diagnostics import Finding
from gtkit.core.inference import Inference
from gtkit.i18n.message import _
from gtkit.metrics.expression import Expression
from gtkit.utils.arrays import Array, BoolArray, FloatArray, IntArray, argsort_by_keys, sort_unique

if TYPE_CHECKING:  # that module imports this one
    from gtkit.reporting.gallery.cases import CaseSource

ValueType = Literal[
    "text", "prose", "count", "percent", "ratio", "difference", "score", "threshold", "p_value", "pixels", "mixed"
]


def resolve_value_type(value: float, kind: ValueType) -> ValueType:
    """Return `kind`, or for "mixed" either "count" or "ratio", depending on whether `value` is an integer."""
    return kind if kind != "mixed" else "ratio" if value % 1 else "count"


def keep_message(text: str) -> str:
    """Return `text` unchanged. Pass this to `Column.to_list` to keep each `Message` translatable."""
    return text


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["lead", "body", "note", "warning", "heading"] = "body"


@dataclass(frozen=True)
class MetricValue:
    """A scalar metric."""

    key: str
    label: str
    kind: ValueType
    value: float
    """NaN where undefined."""
    formula: str | None = None
    meaning: str = ""
    interval: tuple[Expression, Expression] | None = None
    editable: bool = False

    @property
    def json_value(self) -> int | float | None:
        """The value as a JSON number, or None if it is undefined."""
        return None if math.isnan(self.value) else int(self.value) if self.kind == "count" else self.value

    @property
    def bounds(self) -> list[float] | None:
        """The bounds of the confidence interval, or None if it is absent or undefined."""
        bounds = [float(bound.value) for bound in self.interval or ()]
        return bounds if bounds and np.isfinite([self.value, *bounds]).all() else None


@dataclass(frozen=True)
class MetricList:
    title: str
    items: Sequence[MetricValue]
    brief: bool = False
    """Labels and values only."""
    sweep: Table | None = None
    """The metrics as a function of the editable one: its values first, then one column per metric key."""


@dataclass(frozen=True)
class MetricTiles:
    """The headline metrics, in one row of equal tiles.

    A tile shows the `label`, the `value` in large type, and in small type the `meaning` and the `bounds`, if any.
    """

    items: Sequence[MetricValue]


@dataclass(frozen=True)
class Insight:
    text: str
    advice: str = ""
    """The action that `text` suggests."""


@dataclass(frozen=True)
class InsightList:
    """Conclusions by descending importance. Each `advice` goes beside or below its `text`."""

    items: Sequence[Insight]
    title: str = _("What matters most")
    advice_title: str = _("What to try next")


@dataclass(frozen=True)
class Contents:
    """A link to each other sheet of the output: its `name`, described by its `title`.

    The writer supplies the entries. One that has its own navigation, or only this sheet, omits the block.
    """

    title: str = _("Contents")


@dataclass(frozen=True)
class KeyValueTable:
    title: str
    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    kind: ValueType
    values: Array
    names: Sequence[str] | None = None
    """For a text column, `values` holds indices into this list, or -1 for an empty cell."""
    formula: str | None = None
    optional: bool = False
    """NaN means that there is nothing to show, rather than an undefined metric."""
    is_heat_map: bool = False
    """Shade each cell by its value, from 0 to 1."""
    has_bars: bool = False
    """Draw a bar in each cell, from 0 to `bar_limit`."""
    choices: Sequence[str] | None = None
    """The options of a dropdown, for a column that the user fills in."""
    alert: str = ""
    """Cells with this text are highlighted."""

    @classmethod
    def from_text(cls, key: str, title: str, texts: Sequence[str], kind: ValueType = "text") -> Column:
        """Return the column `key` with the header `title`, the value type `kind` and one row for each of `texts`."""
        return cls(key, title, kind, np.arange(len(texts)), texts)

    @property
    def bar_limit(self) -> float:
        """The value of a bar that fills its cell: 1 for a percentage or a ratio, otherwise the maximum."""
        return 1.0 if self.kind in ("percent", "ratio") else float(np.nanmax(self.values, initial=1))

    def to_list(self, convert_text: Callable[[str], str] = str) -> list[Any]:
        """Return Python values, with None for NaN. `convert_text` is applied once to each distinct string."""
        if self.names is not None:
            texts = {
                index: convert_text(self.names[index]) for index in sort_unique(self.values).tolist() if index >= 0
            }
            return list(map(texts.get, self.values.tolist()))
        if self.values.dtype == object:
            return list(self.values)
        is_defined = np.isfinite(self.values)
        numbers = np.where(is_defined, self.values, 0).astype(int) if self.kind == "count" else self.values
        values: list[Any] = (
            numbers if is_defined.all() else np.where(is_defined, numbers.astype(object), np.array(None))
        ).tolist()
        return values


@dataclass(frozen=True)
class Table:
    key: str
    columns: Sequence[Column]
    title: str = ""
    priority: IntArray | None = None
    """The sort key for `truncate_rows`, which keeps the rows with the lowest values."""
    empty: str = _("None.")
    source_rows: IntArray | None = None
    """Each row's index in `cases`, or -1 if it has no case."""
    cases: CaseSource | None = None
    is_printed: bool = True
    """If False, printing omits the table. Such blocks come last on their sheet."""

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def get_column(self, key: str) -> Column:
        """Return the column with `key`."""
        return next(column for column in self.columns if column.key == key)

    def take(self, row_indices: IntArray) -> Table:
        """Return a table of the rows at `row_indices`."""
        columns = [replace(column, values=column.values[row_indices]) for column in self.columns]
        priority, source_rows = (
            None if array is None else array[row_indices] for array in (self.priority, self.source_rows)
        )
        return replace(self, columns=columns, priority=priority, source_rows=source_rows)

    def truncate_rows(self, max_rows: int) -> Table:
        """Return the `max_rows` rows with the lowest `priority` (or else the first), in their original order."""
        if len(self) <= max_rows:
            return self
        return self.take(
            np.arange(max_rows) if self.priority is None else np.sort(argsort_by_keys(self.priority)[:max_rows])
        )

    def to_records(self, convert_text: Callable[[str], str] = str) -> list[dict[str, Any]]:
        """Return one dict per row, with `convert_text` applied to the strings."""
        keys = [str(column.key) for column in self.columns]
        rows = zip(*(column.to_list(convert_text) for column in self.columns), strict=True)
        return [dict(zip(keys, row, strict=True)) for row in rows]


THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT = 320, 240  # pixels
PLACEHOLDER_COLOR, PADDING_COLOR = "#FAFAFA", "#D0D4DA"  # an image without a file; the area outside the image


@dataclass(frozen=True)
class Thumbnail:
    """A captioned crop of an image. Coordinates are in thumbnail pixels."""

    heading: str
    lines: Sequence[str]
    overlays: Sequence[tuple[int, FloatArray]]
    """Pairs of a legend index and a polyline. A closed ring repeats its first point."""
    frame: Sequence[float]
    """The left, top, right and bottom of the part that the image covers."""
    jpeg: bytes | None = None
    """The whole thumbnail, without the overlays."""


@dataclass(frozen=True)
class CaseSelection:
    """Up to a limit of the `total` cases of a gallery. The first `featured_count` are those that it shows at once."""

    case_indices: IntArray
    featured_count: int
    total: int


@dataclass(frozen=True)
class Gallery:
    legend: Sequence[str]
    build_thumbnails: Callable[[], Sequence[Thumbnail]]
    """Renders the featured cases. Only a writer that shows them calls it."""
    has_images: bool
    """Whether there are image files. If not, only the HTML page shows the gallery."""
    cases: CaseSource
    select_cases: Callable[[], CaseSelection]


class CellSample(NamedTuple):
    """Parallel arrays: the first entry of each pair of labels, then the second, and so on."""

    case_indices: IntArray
    true_label: IntArray
    predicted_label: IntArray


@dataclass(frozen=True)
class CellEntries:
    """The cases that a matrix counts."""

    cases: CaseSource
    sample_cases: Callable[[], CellSample]
    cell: Callable[[int, int], tuple[int, int]]
    """Maps a true and a predicted label to a row and a column."""


_SHADE_THRESHOLDS = (0.05, 0.15, 0.4, 0.75)
_MIN_SHADE_SCALE = 10  # a count of 1 or 2 is never dark


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix with ground truth in the rows. The diagonal is correct, and NaN is undefined."""

    key: str
    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    counts: FloatArray
    normalizes: str | None = None
    """Show each cell as a proportion of its row in the matrix with this key."""
    captions: Sequence[Sequence[str]] | None = None
    correct_cells: Sequence[tuple[int, int]] | None = None
    """The (row, column) of each correct cell, if those are not the diagonal."""
    row_title: str = _("What is really there")
    column_title: str = _("What the model said")
    members: CellEntries | None = None
    is_printed: bool = True
    """If False, printing omits the matrix. Such blocks come last on their sheet."""

    @cached_property
    def is_correct(self) -> BoolArray:
        """The mask of the correct cells."""
        if not self.correct_cells:
            return np.eye(len(self.rows), len(self.columns), dtype=bool)
        mask = np.zeros(self.counts.shape, bool)
        mask[tuple(np.transpose(self.correct_cells))] = True
        return mask

    @cached_property
    def shade_levels(self) -> IntArray:
        """Each cell's shade from 0 (lightest) to 4, or -1 if it is empty. `is_correct` selects the hue.

        An error's count is relative to the largest error, and a correct count to the largest cell. If `normalizes`
        is set, each count is relative to its row's total.
        """
        counts = np.nan_to_num(self.counts)
        scales = (
            counts.sum(axis=1, keepdims=True)
            if self.normalizes
            else np.where(self.is_correct, counts.max(initial=0), counts.max(initial=0, where=~self.is_correct))
        )
        levels = np.searchsorted(_SHADE_THRESHOLDS, counts / np.maximum(scales, _MIN_SHADE_SCALE))
        return np.where(counts > 0, levels, -1)

    @cached_property
    def row_proportions(self) -> FloatArray:
        totals = np.nansum(self.counts, axis=1, keepdims=True)
        return np.divide(self.counts, np.where(totals > 0, totals, np.nan))


@dataclass(frozen=True)
class Series:
    """Two columns of a table. If no sheet has a table with its key, the table is chart data only and is not shown."""

    table: Table
    x: str
    y: str
    name: str = ""
    """For the legend, if not the title of `y`."""
    rows: range | None = None
    """The rows to plot, if not all."""


@dataclass(frozen=True)
class Marker:
    """A highlighted point of a line chart, in data coordinates, with `label` beside it or in the legend."""

    x: float
    y: float
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    series: Sequence[Series]
    y_title: str = ""
    kind: Literal["lines", "points", "bars"] = "lines"
    """Points are lines with markers. For bars, `x` is a column of text."""
    log_x: bool = False
    marker: Marker | None = None
    key: str = ""
    """Identifies the chart in every language, such as "pr_curve". Charts with the same key show the same data."""


@dataclass(frozen=True)
class ColumnLayout:
    """Stacks of blocks, side by side."""

    stacks: Sequence[Sequence[Block]]


Block = (
    Text
    | MetricList
    | MetricTiles
    | InsightList
    | Contents
    | KeyValueTable
    | Table
    | Matrix
    | Chart
    | Gallery
    | ColumnLayout
)


@dataclass(frozen=True)
class Sheet:
    name: str
    title: str
    blocks: Sequence[Block]
    is_single_page: bool = False
    subtitle: str = ""
    """A line below the title that names the subject, such as the model and the dataset."""
    is_dashboard: bool = False
    """Fill one screen: each block spans the full width, which the stacks of a `ColumnLayout` share.

    Only a dashboard has a `subtitle`, `MetricTiles`, an `InsightList` or `Contents`.
    """
    is_printed: bool = True
    """If False, printing omits the sheet, or all but its first page where a sheet cannot be omitted."""

    def iter_blocks(self) -> Iterator[Block]:
        """Yield every leaf block in reading order."""
        pending = list(self.blocks)
        while pending:
            block = pending.pop(0)
            if isinstance(block, ColumnLayout):
                pending[:0] = [child for stack in block.stacks for child in stack]
            else:
                yield block

    def list_sentences(self) -> list[str]:
        """Return the statements of the result: the top-level lead and body text, then the insights."""
        texts = [block.text for block in self.blocks if isinstance(block, Text) and block.style in ("lead", "body")]
        insight_lists = [block for block in self.iter_blocks() if isinstance(block, InsightList)]
        return texts + [insight.text for block in insight_lists for insight in block.items]


class FileInference(NamedTuple):
    file: str
    inference: Inference


class Report(ABC):
    """The output of a command. Each part is built when a writer first requests it."""

    @property
    @abstractmethod
    def summary(self) -> Sheet: ...

    @property
    @abstractmethod
    def findings(self) -> Sequence[Finding]: ...

    @property
    @abstractmethod
    def inferences(self) -> Sequence[FileInference]: ...

    @property
    @abstractmethod
    def metric_values(self) -> Sequence[MetricValue]:
        """Every scalar metric, from all sheets."""

    @property
    @abstractmethod
    def tables(self) -> dict[str, Callable[[], Table]]:
        """Every table in full, by key."""

    @abstractmethod
    def build_sheets(self, max_rows: int) -> list[Sheet]:
        """Return the sheets, with each long table truncated to `max_rows` rows."""

    def build_details(self) -> list[Block]:
        """Return the blocks that the terminal and Markdown add to the Summary. One replaces a block with its key."""
        return []

    def build_panels(self) -> list[Block]:
        """Return the blocks that the figure adds to the Summary. One replaces a block with its key."""
        return []

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the JSON report."""
