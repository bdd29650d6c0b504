"""Sets in which each row is one case, so that the truth and the predictions join by row index and need no names."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog, ImageCatalog
from gtkit.core.image_index import shorten_absolute_paths
from gtkit.core.limits import check_limit
from gtkit.core.source import Source
from gtkit.i18n.message import _
from gtkit.utils.arrays import IntArray

MAX_CLASSES = 10_000  # more distinct labels are likely to be ids or measurements


class LazyNames(Sequence[str]):
    """Names that are built on first access. A million strings would cost more than all the metrics."""

    def __init__(self, length: int, read_values: Callable[[], Sequence[Any] | None]) -> None:
        self._length, self._read_values = length, read_values

    @cached_property
    def _names(self) -> list[str]:
        return ["" if value is None else str(value) for value in self._read_values() or ()]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._names[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)


class RowCatalog(ImageCatalog):
    """An image catalog whose display names are as lazy as its names."""

    @cached_property
    def display_names(self) -> Sequence[str]:
        return LazyNames(len(self), partial(shorten_absolute_paths, self.identifiers))


def build_row_set(
    source: Source, images: ImageCatalog, record: IntArray, labels: tuple[Sequence[str], IntArray] | None = None
) -> AnnotationSet:
    """Build a set from `source` with a row for each of `images`, numbered by `record`.

    `labels` holds the distinct labels and each row's index among them.
    """
    names, label = labels or ((), np.full(len(record), NO_CLASS, np.int32))
    remedy = _("Give class labels, not ids or measurements.")
    check_limit(len(names), MAX_CLASSES, _("There are {count} different labels"), remedy, source.path)
    return AnnotationSet(
        source=source,
        images=images,
        classes=Catalog.from_ambiguous(names),
        image=np.arange(len(record), dtype=np.int32),
        label=label,
        record=record,
        boxes=None,
        crowd=np.zeros(len(record), bool),
        ignored=np.zeros(len(record), bool),
    )
