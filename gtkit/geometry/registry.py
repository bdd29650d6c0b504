"""The registry of geometries, and the functions that dispatch on a set's geometry.

To add a geometry, write a module that implements `GeometryBackend`, add its entry to `GEOMETRIES`, and add its name to
`gtkit.core.types.Geometry`, from which `--geometry` takes its choices.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.types import Geometry
from gtkit.geometry.pairs import Pairs
from gtkit.geometry.wording import GeometryWording
from gtkit.utils.arrays import FloatArray, IntArray
lazy from gtkit.geometry import boxes, keypoints, masks, polygons


class GeometryBackend(Protocol):
    """The names that a geometry's module defines."""

    WORDING: GeometryWording

    def prepare_shapes(self, annotations: AnnotationSet) -> AnnotationSet:
        """Return `annotations` with `shapes` set: None, or a record per row that has a "box" field in xywh format."""

    def find_pairs(
        self,
        truth: AnnotationSet,
        predictions: AnnotationSet,
        min_iou: float,
        *,
        same_class: bool,
        among: IntArray | None = None,
    ) -> Pairs:
        """Implement `find_overlapping_pairs` for two prepared sets. The overlap may be any similarity in [0, 1]."""

    def compute_areas(self, annotations: AnnotationSet) -> FloatArray:
        """Return the area of each row of the prepared set `annotations`."""


@dataclass(frozen=True)
class GeometrySpec:
    """A geometry's implementation, and the traits that other packages read instead of testing its name."""

    load_backend: Callable[[], GeometryBackend]
    """Imports the module on first use, so that a run on boxes loads neither shapely nor pycocotools."""
    is_box_only: bool = False
    """The overlap depends on the boxes alone, so inputs that keep only boxes (chunks, arrays) are sufficient."""
    uses_segmentations: bool = False
    """The shapes are built from the segmentation field."""
    is_rasterized: bool = False
    """Areas are pixel counts, as in the "segm" evaluation of pycocotools."""
    coco_variant: str = "coco"
    """The key of its COCO metrics in `metrics.coco.SUMMARY_KEYS` and `MAX_DETECTIONS`."""


GEOMETRIES: dict[Geometry, GeometrySpec] = {
    "box": GeometrySpec(lambda: boxes, is_box_only=True),
    "mask": GeometrySpec(lambda: masks, uses_segmentations=True, is_rasterized=True),
    "polygon": GeometrySpec(lambda: polygons, uses_segmentations=True),
    "keypoints": GeometrySpec(lambda: keypoints, coco_variant="keypoints"),
}


def get_wording(geometry: Geometry) -> GeometryWording:
    """Return the terms in which reports describe `geometry`."""
    return GEOMETRIES[geometry].load_backend().WORDING


def prepare_geometry(annotations: AnnotationSet, geometry: Geometry) -> AnnotationSet:
    """Return `annotations` with the shapes of `geometry`. Its image sizes and pixel convention must be final."""
    if geometry == annotations.geometry or annotations.boxes is None:
        return annotations
    return GEOMETRIES[geometry].load_backend().prepare_shapes(replace(annotations, geometry=geometry))


def find_overlapping_pairs(
    truth: AnnotationSet, predictions: AnnotationSet, min_iou: float, *, same_class: bool, among: IntArray | None = None
) -> Pairs:
    """Return the pairs of rows of `truth` and `predictions` that share an image and have an overlap >= `min_iou`.

    If `same_class`, they must also share a class. `among` restricts `predictions` to those row indices. Sets whose
    geometries differ are compared by their boxes.
    """
    backend = GEOMETRIES[truth.geometry if truth.geometry == predictions.geometry else "box"].load_backend()
    return backend.find_pairs(truth, predictions, min_iou, same_class=same_class, among=among)
