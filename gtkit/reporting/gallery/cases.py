"""A case is a mistake, change, dispute or problem on one image. Galleries, table rows and matrix cells show cases."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.options.input import InputOptions
from gtkit.reporting.gallery.image_store import ImageStore, open_image_store
from gtkit.reporting.model import Table
from gtkit.utils.arrays import FloatArray, IntArray

type Overlay = tuple[int, FloatArray]
"""A legend index and a polyline. A closed ring repeats its first point."""

_UNIT_RING = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]], float)


@dataclass(frozen=True)
class Case:
    """The objects to draw on the image at index `image`, and their caption."""

    image: int
    kind: str
    class_name: str
    """The HTML page filters by `kind` and `class_name`."""
    heading: str
    detail: str
    objects: Sequence[tuple[int, AnnotationSet, int]] = ()
    """Triples of a legend index, an annotation set, and a row index in that set or -1."""
    overlays: Sequence[Overlay] = ()
    """Drawn in addition to `objects`."""
    is_whole_image: bool = False
    """The case concerns the whole image, even if it has `objects`."""


@dataclass(frozen=True)
class CaseSource:
    """A sequence of cases on the images of `annotations`. Only the cases that a writer requests are built."""

    legend: Sequence[str]
    annotations: AnnotationSet
    image_store: ImageStore | None
    options: InputOptions
    build_cases: Callable[[IntArray], Sequence[Case]]
    """Returns the cases at the given indices."""
    key: Hashable = field(default_factory=object)
    """Sources with the same key have the same cases."""

    def link_table(self, table: Table) -> Table:
        """Return `table` with each row linked to the case at its `source_rows` entry, or else at its row index."""
        case_indices = np.arange(len(table)) if table.source_rows is None else table.source_rows
        return replace(table, cases=self, source_rows=case_indices)


def open_gallery_store(annotations: AnnotationSet, options: InputOptions) -> ImageStore | None:
    """Return the image files of `annotations` that a report shows under `options`, or None.

    Reports are shared, so the files that a reader found are never embedded unless `options.images` is set.
    """
    return open_image_store(annotations, options.images)


def convert_box_to_ring(xywh: FloatArray) -> FloatArray:
    """Return the corners of the box `xywh` as a closed ring."""
    return np.asarray(xywh[:2] + xywh[2:] * _UNIT_RING)
