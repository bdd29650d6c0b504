"""Statistics of one set: class frequencies, object sizes and objects per image."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gtkit.core.annotation_set import NO_CLASS, AnnotationSet
from gtkit.geometry.areas import compute_object_areas
from gtkit.matching.match_table import SIZE_BUCKETS, assign_size_buckets
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, sort_unique

SIDE_BIN_EDGES = np.array([0, 8, 16, 32, 64, 96, 128, 256, 512, 1024])
"""The lower edge of each size bin, as the square root of an object's area."""
COUNT_BIN_EDGES = np.array([0, 1, 2, 3, 4, 5, 10, 20, 50, 100, 200, 500])


@dataclass(frozen=True)
class DatasetStatistics:
    annotations: AnnotationSet

    @cached_property
    def per_image(self) -> IntArray:
        return np.bincount(self.annotations.image, minlength=len(self.annotations.images))

    @cached_property
    def sides(self) -> FloatArray | None:
        """The square root of each object's area, or None if sizes in pixels are unknown."""
        if self.annotations.boxes is None or self.annotations.is_normalized:
            return None
        return np.sqrt(np.abs(compute_object_areas(self.annotations)))

    @property
    def count_histogram(self) -> IntArray:
        return _compute_histogram(self.per_image, COUNT_BIN_EDGES)

    @property
    def side_histogram(self) -> IntArray:
        return _compute_histogram(np.empty(0) if self.sides is None else self.sides, SIDE_BIN_EDGES)

    def count_classes(self, image_mask: BoolArray) -> IntArray:
        """Return the number of annotations of each class in the images that `image_mask` selects."""
        label = self.annotations.label[image_mask[self.annotations.image]]
        return np.bincount(label[label != NO_CLASS], minlength=len(self.annotations.classes))

    @cached_property
    def by_class(self) -> dict[str, FloatArray]:
        annotations, class_count = self.annotations, len(self.annotations.classes)
        has_class = annotations.label != NO_CLASS
        label = annotations.label[has_class]
        cells = sort_unique(annotations.image[has_class].astype(np.int64) * class_count + label)
        counts = {
            "annotations": np.bincount(label, minlength=class_count),
            "images": np.bincount(cells % max(class_count, 1), minlength=class_count),
            "ignored": np.bincount(label[annotations.ignored[has_class]], minlength=class_count),
        }
        size = None if self.sides is None else assign_size_buckets(np.abs(compute_object_areas(annotations))[has_class])
        for bucket, key in enumerate(SIZE_BUCKETS):
            counts[key] = (
                np.full(class_count, np.nan)
                if size is None
                else np.bincount(label[size == bucket], minlength=class_count)
            )
        return {key: values.astype(float) for key, values in counts.items()}


def _compute_histogram(values: FloatArray | IntArray, bin_edges: IntArray) -> IntArray:
    """Count `values` per bin, up to the last non-empty bin."""
    return np.bincount(np.digitize(values, bin_edges) - 1)
