"""Code shared by masks and polygons, whose bounding boxes and areas exclude most pairs before any exact overlap."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.finding_codes import FindingCode
from gtkit.core.segmentation import SEGMENTATION_REMEDY, Segmentations, parse_segmentations
from gtkit.geometry.boxes import compute_intersection_areas, find_overlapping_boxes
from gtkit.geometry.pairs import Pairs, clamp_iou_threshold
from gtkit.i18n.message import _, format_count
from gtkit.utils.arrays import Array, FloatArray, IntArray

_MIN_POSITIVE_IOU = 1e-15


def prepare_regions(
    annotations: AnnotationSet,
    build_shapes: Callable[[AnnotationSet, Segmentations, IntArray], AnnotationSet],
    *,
    allows_boxes: bool,
) -> AnnotationSet:
    """Parse the segmentations of `annotations`, and set `shapes` to records with a "box" and an "area" field.

    `build_shapes` receives the set, its segmentations and the indices of the rows that have only a box. Those rows get
    a warning, which is reduced to a note if `allows_boxes` and some other row has a segmentation.
    """
    segmentations = parse_segmentations(annotations.fields.get(SEGMENTATION_FIELD) or [None] * len(annotations))
    if segmentations.errors:
        row = min(segmentations.errors)
        path, location = annotations.source.path, annotations.locate_row(row)
        raise InputError(FindingCode.BAD_OUTLINE, segmentations.errors[row], SEGMENTATION_REMEDY, path, location)
    box_rows = np.flatnonzero(np.isnan(segmentations.boxes[:, 0]))
    findings = tuple(finding for finding in annotations.findings if finding.code != FindingCode.ROTATED_BOX)
    result = build_shapes(replace(annotations, findings=findings), segmentations, box_rows)
    if len(box_rows):
        is_expected = allows_boxes and len(box_rows) < len(result)
        message = _(
            "There is no segmentation in {count:,} of {annotations}. The box is used instead.",
            len(box_rows),
            format_count(len(result), "annotation"),
        )
        remedy = _("To compare boxes with boxes, leave out --geometry.")
        result = result.add_finding(
            FindingCode.NO_OUTLINE, "info" if is_expected else "warning", message, remedy, box_rows
        )
    if len(empty_rows := np.setdiff1d(np.flatnonzero(get_shapes(result)["area"] == 0), box_rows)):
        message = _(
            "Segmentations with zero area cannot be matched: {annotations}.",
            format_count(len(empty_rows), "annotation"),
        )
        remedy = _("Correct or remove them.")
        result = result.add_finding(FindingCode.EMPTY_OUTLINE, "warning", message, remedy, empty_rows)
    return result


def find_overlapping_regions(
    intersect_shapes: Callable[[AnnotationSet, AnnotationSet, Pairs], FloatArray],
    truth: AnnotationSet,
    predictions: AnnotationSet,
    min_iou: float,
    *,
    same_class: bool,
    among: IntArray | None = None,
) -> Pairs:
    """Implement `find_overlapping_pairs`, given `intersect_shapes`, which returns each pair's intersection area."""
    truth_shapes, prediction_shapes = get_shapes(truth), get_shapes(predictions)
    pairs = find_overlapping_boxes(
        _use_shape_boxes(truth), _use_shape_boxes(predictions), _MIN_POSITIVE_IOU, same_class=same_class, among=among
    )

    def compute_overlap(pairs: Pairs, intersection: FloatArray) -> FloatArray:
        prediction_area, truth_area = prediction_shapes["area"][pairs.prediction], truth_shapes["area"][pairs.truth]
        intersection = np.minimum(intersection, np.minimum(prediction_area, truth_area))
        union = np.where(truth.crowd[pairs.truth], prediction_area, prediction_area + truth_area - intersection)
        overlap: FloatArray = np.divide(intersection, union, out=np.zeros(len(union)), where=union > 0)
        return overlap

    # The intersection of two bounding boxes is an upper bound on that of their shapes.
    upper_bound = compute_intersection_areas(
        prediction_shapes["box"][pairs.prediction], truth_shapes["box"][pairs.truth]
    )
    pairs = pairs[compute_overlap(pairs, upper_bound) >= min_iou * 0.999]
    pairs = replace(pairs, overlap=compute_overlap(pairs, intersect_shapes(truth, predictions, pairs)))
    return pairs[pairs.overlap >= clamp_iou_threshold(min_iou)]


def get_shapes(annotations: AnnotationSet) -> Array:
    """Return the shape records of the prepared set `annotations`."""
    assert annotations.shapes is not None
    return annotations.shapes


def get_region_areas(annotations: AnnotationSet) -> FloatArray:
    """Return the area of each mask or polygon of `annotations`."""
    return get_shapes(annotations)["area"]


def _use_shape_boxes(annotations: AnnotationSet) -> AnnotationSet:
    """Replace each stored box, which need not contain its segmentation, with the shape's bounding box."""
    return replace(annotations, boxes=get_shapes(annotations)["box"], box_format="xywh", pixel_convention="continuous")
