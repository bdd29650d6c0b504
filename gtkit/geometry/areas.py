"""The areas that assign annotations to the small, medium and large size buckets."""

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.registry import GEOMETRIES
from gtkit.utils.arrays import FloatArray


def compute_shape_areas(annotations: AnnotationSet) -> FloatArray:
    """Return the area of each row of `annotations`, measured in its geometry."""
    return GEOMETRIES[annotations.geometry].load_backend().compute_areas(annotations)


def compute_object_areas(truth: AnnotationSet) -> FloatArray:
    """Return the stored area of each row of `truth`, or its shape's area where none is stored."""
    shape_areas = compute_shape_areas(truth)
    return shape_areas if truth.area is None else np.where(np.isnan(truth.area), shape_areas, truth.area)


def compute_prediction_areas(predictions: AnnotationSet) -> FloatArray:
    """Return the shape area of each row of `predictions`, ignoring stored areas.

    The exception is COCO results compared as boxes: they have an area only where the box was derived from a mask.
    """
    uses_stored_areas = predictions.source.traits.has_result_areas and predictions.shapes is None
    return compute_object_areas(predictions) if uses_stored_areas else compute_shape_areas(predictions)
