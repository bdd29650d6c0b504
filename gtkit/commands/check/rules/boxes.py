"""Rules for boxes: out of bounds, duplicated, or in the wrong coordinate convention."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gtkit.commands.check.problems import Problem, build_row_problems
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.segmentation import Segmentations
from gtkit.core.types import BoxFormat
from gtkit.geometry.pairs import Pairs
from gtkit.geometry.registry import find_overlapping_pairs, prepare_geometry
from gtkit.i18n.message import _, format_count
from gtkit.options.input import BOX_FORMAT_DESCRIPTIONS
from gtkit.transforms.units import is_normalized
from gtkit.utils.arrays import (
    FloatArray,
    IntArray,
    argmin_by_group,
    argsort_by_keys,
    indices_to_mask,
    mark_group_starts,
    rank_within_group,
)

DUPLICATE_IOU = 0.95
_PIXEL_TOLERANCE = 0.05  # pixels
_NORMALIZED_TOLERANCE = 0.001
_BOX_FORMATS: tuple[BoxFormat, ...] = ("xyxy", "cxcywh", "xywh")
_STRIDES = (1 << 15, 1 << 10, 1 << 5, 1)


def get_image_extents(annotations: AnnotationSet) -> FloatArray:
    """Return the image (width, height) for each row of `annotations`, in box units. Unknown sizes are infinite."""
    sizes = annotations.images.sizes
    sizes = np.zeros((len(annotations), 2)) if sizes is None else sizes[annotations.image]
    return np.where(sizes > 0, sizes, 1 if annotations.is_normalized else np.inf)


def _compute_overshoot(xywh: FloatArray, extents: FloatArray) -> FloatArray:
    excess = np.maximum(-xywh[:, :2], xywh[:, :2] + xywh[:, 2:] - extents)
    return np.maximum(excess[:, 0], excess[:, 1])


def clip_boxes(xywh: FloatArray, extents: FloatArray) -> FloatArray:
    """Return the boxes `xywh` clipped to images of the sizes `extents`."""
    top_left, bottom_right = (np.clip(corner, 0, extents) for corner in (xywh[:, :2], xywh[:, :2] + xywh[:, 2:]))
    return np.hstack([top_left, bottom_right - top_left])


def find_out_of_bounds_boxes(annotations: AnnotationSet, is_ground_truth: bool) -> Iterator[Problem]:
    """Yield the boxes of `annotations` that exceed their image.

    Predicted boxes often cross the edge, so unless `is_ground_truth`, only those fully outside are reported.
    """
    xywh, extents = annotations.xywh, get_image_extents(annotations)
    overshoot = _compute_overshoot(xywh, extents)
    is_out_of_bounds = overshoot > np.where(extents[:, 0] == 1, _NORMALIZED_TOLERANCE, _PIXEL_TOLERANCE)
    is_fully_outside = is_out_of_bounds & ((xywh[:, :2] >= extents) | (xywh[:, :2] + xywh[:, 2:] <= 0)).any(axis=1)
    if annotations.pixel_convention == "inclusive":  # a corner at 0 is reported separately
        is_out_of_bounds &= (overshoot != 1) | (xywh[:, :2] + xywh[:, 2:] > extents).any(axis=1)

    def describe_rows(rows: IntArray) -> Iterator[str]:
        for distance, (width, height) in zip(overshoot[rows].tolist(), extents[rows].tolist(), strict=True):
            if max(width, height) < np.inf:
                yield _(
                    "It reaches {distance:.4g} beyond the image, which is {width:g} by {height:g}.",
                    distance,
                    width,
                    height,
                )
            else:
                yield _("It reaches {distance:.4g} beyond the image.", distance)

    rows, message = np.flatnonzero(is_fully_outside), _("The box lies wholly outside its image in {records}.")
    remedy = _("Correct the box, or the image's width and height.")
    yield from build_row_problems(
        annotations,
        rows,
        FindingCode.OUTSIDE_IMAGE,
        "error" if is_ground_truth else "warning",
        message,
        remedy,
        describe_rows(rows),
    )
    if is_ground_truth:
        rows, message = (
            np.flatnonzero(is_out_of_bounds & ~is_fully_outside),
            _("The box crosses the edge of its image in {records}."),
        )
        remedy = _("Clip the box, or correct the image's width and height.")
        yield from build_row_problems(
            annotations, rows, FindingCode.CROSSES_EDGE, "warning", message, remedy, describe_rows(rows)
        )


def check_box_conventions(labels: AnnotationSet) -> Iterator[Problem]:
    """Yield evidence that all boxes of `labels` use other units, another box format or 1-based coordinates."""
    xywh, extents = labels.xywh, get_image_extents(labels)
    if labels.boxes is None or labels.is_normalized or not len(labels):
        return
    if is_normalized(labels.boxes):
        message = _("The boxes lie within 0..1, so they are fractions of the image.")
        finding = Finding(
            FindingCode.WRONG_SCALE, "error", message, labels.source.name, "", _("Give --truth-units fractions.")
        )
        yield Problem.from_findings([finding])
    out_of_bounds_count = int(np.count_nonzero(_compute_overshoot(xywh, extents) > 1))
    for box_format in _BOX_FORMATS if out_of_bounds_count >= max(3, 0.1 * len(labels)) else ():
        reinterpreted = replace(labels, box_format=box_format).xywh
        if (
            np.count_nonzero((_compute_overshoot(reinterpreted, extents) > 1) | (reinterpreted[:, 2:] < 0).any(axis=1))
            <= out_of_bounds_count // 20
        ):
            message = _(
                "{count:,} of {boxes} leave their image, but they fit if read as {layout}.",
                out_of_bounds_count,
                format_count(len(labels), "box"),
                BOX_FORMAT_DESCRIPTIONS[box_format],
            )
            remedy = _("Give --truth-boxes {layout}, or correct the boxes.", box_format)
            yield Problem.from_findings(
                [Finding(FindingCode.WRONG_LAYOUT, "error", message, labels.source.name, "", remedy)]
            )
            return
    # With 1-based coordinates, boxes at the far edge exceed it by exactly one pixel, and none starts at 0.
    rows = np.flatnonzero((xywh[:, :2] + xywh[:, 2:] == extents + 1).any(axis=1))
    if len(rows) > max(1, out_of_bounds_count) and xywh[:, :2].min() >= (labels.pixel_convention != "inclusive"):
        message = _(
            "The box ends one pixel beyond its image in {records}, and none starts before the first: all may be "
            "shifted."
        )
        remedy = _("If the labelling tool added 1 to every corner, take it off again.")
        yield from build_row_problems(
            labels, rows, FindingCode.PIXEL_CONVENTION, "warning", message, remedy, [""] * len(rows)
        )


def find_duplicates(
    annotations: AnnotationSet, segmentations: Segmentations, is_ground_truth: bool
) -> Iterator[Problem]:
    """Yield the rows of `annotations` that repeat an earlier box and its entry in `segmentations`.

    Exact copies are found by sorting, which avoids a quadratic number of pairs. If `is_ground_truth`, near duplicates
    are reported too.
    """
    count, (rows, earlier) = len(annotations), find_exact_duplicates(annotations, segmentations)
    if is_ground_truth:
        is_candidate = ~indices_to_mask(np.array([*rows, *segmentations.errors], np.intp), count) & ~annotations.crowd
        near_rows, near_earlier = _find_near_duplicates(annotations, np.flatnonzero(is_candidate))
        rows, earlier = np.append(rows, near_rows), np.append(earlier, near_earlier)
    order = argsort_by_keys(rows)
    rows, earlier = rows[order], earlier[order]
    is_same_class = annotations.label[rows] == annotations.label[earlier]
    record_noun = annotations.source.record_noun
    names = annotations.classes.display_names
    details = (
        _("It repeats {word} {record}.", record_noun, record)
        for record in annotations.record[earlier[is_same_class]].tolist()
    )
    message = _("The same object is there twice, with the same class, in {records}.")
    remedy = _("Keep one of each.")
    yield from build_row_problems(
        annotations, rows[is_same_class], FindingCode.DUPLICATE, "warning", message, remedy, details
    )
    details = (
        _(
            "{word} {record} calls it {name}.",
            record_noun.capitalize(),
            annotations.record[row],
            repr(names[annotations.label[row]]),
        )
        for row in earlier[~is_same_class]
    )
    message = _("The same place has two classes in {records}.")
    remedy = _("Keep the right one, unless the object is both.")
    yield from build_row_problems(
        annotations, rows[~is_same_class], FindingCode.CONFLICTING_CLASSES, "warning", message, remedy, details
    )


def find_exact_duplicates(annotations: AnnotationSet, segmentations: Segmentations) -> tuple[IntArray, IntArray]:
    """Return the rows of `annotations` that repeat a box and its entry in `segmentations`, and the originals."""
    rings = segmentations.rings
    fingerprint = np.bincount(np.repeat(rings.rows, rings.sizes), rings.points.prod(axis=1), len(annotations))
    keys = (
        annotations.image,
        annotations.label,
        *annotations.xywh.T,
        fingerprint + np.nan_to_num(segmentations.mask_area),
    )
    order = argsort_by_keys(*keys)
    rank = rank_within_group(mark_group_starts(*(key[order] for key in keys)))
    copies = np.flatnonzero(rank)
    return order[copies], order[copies - rank[copies]]


def _find_near_duplicates(labels: AnnotationSet, rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return the `rows` that nearly coincide with an earlier row, and that row. Boxes preselect; polygons confirm."""
    for geometry in ("box", "polygon"):
        candidates = labels.take(rows)
        with suppress(InputError):  # fall back to boxes if a polygon cannot be repaired
            candidates = prepare_geometry(candidates, geometry)
        pairs = _pair_with_earlier_rows(candidates)
        later, earlier = rows[pairs.prediction], rows[pairs.truth]
        if not len(rows := np.union1d(later, earlier)):
            break
    return later, earlier


def _pair_with_earlier_rows(labels: AnnotationSet) -> Pairs:
    """Pair each row with an earlier row that nearly coincides with it, of the same class if possible.

    A cluster of near duplicates has a quadratic number of pairs. So a sparse sample is tried first, which resolves most
    rows, and then denser samples.
    """
    unresolved, pairs = np.arange(len(labels)), Pairs.concatenate([])
    for stride in _STRIDES:
        sample = labels.take(np.arange(0, len(labels), stride))
        overlapping = find_overlapping_pairs(sample, labels, DUPLICATE_IOU, same_class=False, among=unresolved)
        overlapping = Pairs(overlapping.prediction, overlapping.truth * stride, overlapping.overlap)
        pairs = Pairs.concatenate([pairs, overlapping[overlapping.truth < overlapping.prediction]])
        is_other_class = labels.label[pairs.truth] != labels.label[pairs.prediction]
        best = argmin_by_group(pairs.prediction, is_other_class, pairs.truth)
        unresolved = unresolved[~indices_to_mask(pairs.prediction[~is_other_class], len(labels))[unresolved]]
        pairs = pairs[best]
    return pairs
