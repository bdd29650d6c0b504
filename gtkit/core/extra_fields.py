"""Fields beyond the core columns, which are read on demand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gtkit.utils.arrays import IntArray, take_with_fill

SEGMENTATION_FIELD = "segmentation"
"""The field that holds an annotation's segmentation, as in COCO: a list of rings [x, y, x, y, ...] in continuous
pixels, a run-length mask {"size": [height, width], "counts": ...}, or None for a plain box."""
LIST_INDEX_FIELD = "list index"
"""The field that holds an image's index in the in-memory list that it came from."""

type FieldColumns = dict[str, Sequence[Any]]


@dataclass(frozen=True, eq=False)
class ExtraFields:
    """The extra fields of a set's annotations, images or classes."""

    read: Callable[[str], Sequence[Any] | None] | None = None
    """Returns a field's value for each row as it was loaded, or None if no row has that field."""
    rows: IntArray | None = None
    """The indices of the loaded rows that remain; -1 for a row that is not from the file."""
    read_all: Callable[[], Mapping[str, Sequence[Any]]] | None = None
    """Returns every field but the segmentation, as `read` would. Without it, writers cannot enumerate the fields."""

    def get(self, name: str) -> Sequence[Any] | None:
        """Return the value of the field `name` for each row, or None if no row has it."""
        values = self.read(name) if self.read else None
        return None if values is None else self._select_rows(values)

    def get_all(self) -> FieldColumns:
        """Return the values of every field that a row has, except the segmentation, by name."""
        columns = {name: self._select_rows(values) for name, values in (self.read_all or dict)().items()}
        return {name: values for name, values in columns.items() if values.count(None) < len(values)}

    def _select_rows(self, values: Sequence[Any]) -> Sequence[Any]:
        if self.rows is None:
            return values
        return [values[row] if row >= 0 else None for row in self.rows.tolist()]

    def take(self, rows: IntArray) -> ExtraFields:
        """Return the fields of the rows at the indices `rows`."""
        if self.read is None:
            return self
        return replace(self, rows=rows if self.rows is None else take_with_fill(self.rows, rows, -1))


def read_named_fields(read: Callable[[str], Sequence[Any] | None], names: Sequence[str]) -> FieldColumns:
    """Return the fields `names` that `read` finds. This is the `read_all` of a format whose field names are known."""
    return {name: values for name in names if (values := read(name))}
