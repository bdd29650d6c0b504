"""Detect keypoints that would fit the truth far better at another scale or in another order, and boxes that do not fit.

As for boxes, the alternatives are always tested. A poor model fits no better under any of them, so it passes.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from gtkit.alignment.checks.box_format import check_box_format, count_improvements
from gtkit.alignment.checks.resize_fitting import fit_resizes, list_pairs
from gtkit.alignment.checks.sampling import sample_sets
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_option
from gtkit.core.finding_codes import FindingCode
from gtkit.geometry.keypoints import find_pairs, get_keypoints, prepare_shapes
from gtkit.geometry.pairs import Pairs
from gtkit.i18n.message import Message, _
from gtkit.options.matching import MatchingOptions
from gtkit.transforms.units import undo_resize
from gtkit.utils.arrays import BoolArray, FloatArray, argmin_by_group, mark_group_starts

_CLOSE_OKS, _MIN_MEASURED_OKS = 0.6, 0.1
_MIN_EVIDENCE = 5  # objects
_MAX_SIZE_RATIO = 30  # between a box and the extent of its keypoints
_MAX_ORDER_PAIRS, _MAX_ORDER_SIZE = 200, 300
_ORDER_ERROR_RATIO = 0.5


def check_own_boxes(annotations: AnnotationSet, options: MatchingOptions, *, is_first: bool) -> None:
    """Raise `InputError` if the boxes of `annotations` do not fit their own keypoints, and determine the areas.

    `is_first` selects the options of the truth, among `options`, instead of those of the predictions.
    """
    keypoints = get_keypoints(annotations)
    uses_box = ~keypoints.lacks_box & (True if annotations.area is None else np.isnan(annotations.area))
    rows = np.flatnonzero(uses_box & (keypoints.skeleton >= 0))
    sample = annotations.take(rows[:: len(rows) // 300 or 1])
    extents = get_keypoints(sample).compute_extents(get_keypoints(sample).is_present)
    sample, extents = sample.take(is_sized := extents[:, 2:].min(axis=1) > 0), extents[is_sized]
    if not len(sample):
        return
    ratio = np.median(np.abs(sample.xywh[:, 2:]).max(axis=1) / extents[:, 2:].max(axis=1))
    if (ratio > _MAX_SIZE_RATIO and np.median(extents) < 1) or 0 < ratio < 1 / _MAX_SIZE_RATIO:
        message = _(
            "The boxes and the keypoints are in different units: their sizes have a ratio of {ratio:.3g}.", ratio
        )
        remedy = _("Write both in pixels, or remove the boxes.")
        raise InputError(FindingCode.WRONG_SCALE, message, remedy, sample.source.path, sample.locate_row(0))
    if len(sample) < _MIN_EVIDENCE:
        return
    # Each row gets an image of its own, so that a box is compared with its own keypoints only.
    sample = replace(sample, images=sample.images.take(sample.image), image=np.arange(len(sample)), score=None)
    source = replace(sample.source, traits=replace(sample.source.traits, has_fixed_box_format=True))
    outlines = replace(sample, source=source, boxes=extents, box_format="xywh", pixel_convention="continuous")
    options = replace(options, pred_units="pixels")
    check_box_format(*((sample, outlines) if is_first else (outlines, sample)), options)


def check_keypoint_fit(truth: AnnotationSet, predictions: AnnotationSet, options: MatchingOptions) -> AnnotationSet:
    """Raise `InputError` if `predictions` fit `truth` far better at a scale or in an order that `options` leaves open.

    Both sets are prepared. Return `predictions`, with a warning if hardly any of them is near an object.
    """
    objects, sample = sample_sets(truth.take(get_keypoints(truth).is_present.any(axis=1)), predictions)
    if not (object_count := min(len(objects), len(sample))):
        return predictions
    old_oks, pairs = _compute_best_oks(objects, sample), _list_comparable_pairs(objects, sample)
    errors = []
    for varied, code, description, remedy in (
        *(_generate_scale_hypotheses(objects, sample, pairs) if options.pred_units is None else ()),
        *(_generate_order_hypotheses(objects, sample, pairs) if options.keypoint_order is None else ()),
    ):
        new_oks = _compute_best_oks(objects, prepare_shapes(varied))
        if count := count_improvements(old_oks, new_oks, _CLOSE_OKS, object_count):
            message = _(
                "{reading}. Read that way, {count} of {total} sampled objects have closer keypoints.",
                description,
                count,
                len(objects),
            )
            errors.append((round(new_oks.mean(), 2), InputError(code, message, remedy, predictions.source.path)))
    if errors:
        raise max(errors, key=lambda entry: entry[0])[1]
    if (near_count := np.count_nonzero(old_oks)) > 0.1 * object_count:
        return predictions
    message = _("Only {hits} of {total} sampled objects have keypoints near their own.", near_count, len(objects))
    remedy = _("Check that the keypoints are in the pixels of these images, and not of resized or cropped ones.")
    return predictions.add_finding(FindingCode.POOR_FIT, "warning", message, remedy)


type _Hypothesis = tuple[AnnotationSet, FindingCode, Message, Message]


def _compute_best_oks(truth: AnnotationSet, predictions: AnnotationSet) -> FloatArray:
    pairs, best_oks = find_pairs(truth, predictions, _MIN_MEASURED_OKS, same_class=False), np.zeros(len(truth))
    np.maximum.at(best_oks, pairs.truth, pairs.overlap)
    return best_oks


def _list_comparable_pairs(truth: AnnotationSet, predictions: AnnotationSet) -> Pairs:
    """Return pairs that share an image, a skeleton and at least two keypoints, at any distance."""
    truth_rows, rows = list_pairs(truth.image, predictions.image)
    step = len(rows) * get_keypoints(truth).points.shape[1] // 100_000 + 1  # limits the work, and keeps whole objects
    pairs = Pairs(rows, truth_rows, np.zeros(len(rows)))[np.cumsum(mark_group_starts(truth_rows)) % step == 1 % step]
    is_comparable = get_keypoints(truth).skeleton[pairs.truth] == get_keypoints(predictions).skeleton[pairs.prediction]
    return pairs[is_comparable & (_mark_shared_keypoints(truth, predictions, pairs).sum(axis=1) > 1)]


def _mark_shared_keypoints(truth: AnnotationSet, predictions: AnnotationSet, pairs: Pairs) -> BoolArray:
    return get_keypoints(truth).is_present[pairs.truth] & get_keypoints(predictions).is_present[pairs.prediction]


def _compute_moment_boxes(points: FloatArray, mask: BoolArray) -> FloatArray:
    """Return xywh boxes with the mean and the standard deviation of the `points` in `mask` as centre and size."""
    weights = mask / mask.sum(axis=1, keepdims=True)
    centres = np.einsum("pk,pkc->pc", weights, points[..., :2])
    sizes = np.sqrt(np.einsum("pk,pkc->pc", weights, (points[..., :2] - centres[:, None]) ** 2))
    return np.hstack([centres - sizes / 2, sizes])


def _generate_scale_hypotheses(truth: AnnotationSet, predictions: AnnotationSet, pairs: Pairs) -> Iterator[_Hypothesis]:
    """Fit each resize method to boxes that summarize the keypoints which both rows of a pair have."""
    if predictions.was_normalized or not len(pairs):
        return
    mask = _mark_shared_keypoints(truth, predictions, pairs)
    images = replace(truth.images, names=None, aliases=None, image_paths=None, ids=range(len(truth.images)))
    images = images.take(truth.image[pairs.truth])
    summaries = [
        replace(
            replace(annotations, keypoints=None).take(rows),
            images=images,
            image=np.arange(len(pairs)),
            boxes=_compute_moment_boxes(get_keypoints(annotations).points[rows], mask),
            box_format="xywh",
            pixel_convention="continuous",
        )
        for annotations, rows in ((truth, pairs.truth), (predictions, pairs.prediction))
    ]
    for resize in fit_resizes(*summaries):
        description = _("The keypoints seem to be in the pixels of resized images, about {units}", str(resize))
        remedy = _("Give {option} {other}, or {option} {given} to insist.", "--pred-units", str(resize), "pixels")
        yield undo_resize(predictions, resize), FindingCode.WRONG_SCALE, description, remedy


def _generate_order_hypotheses(truth: AnnotationSet, predictions: AnnotationSet, pairs: Pairs) -> Iterator[_Hypothesis]:
    """Assign each keypoint of the commonest skeleton the predicted keypoint that is typically nearest to it."""
    truth_keypoints, keypoints = get_keypoints(truth), get_keypoints(predictions)
    if not len(pairs):
        return
    skeleton_index = np.bincount(truth_keypoints.skeleton[pairs.truth]).argmax()
    pairs, skeleton = (
        pairs[truth_keypoints.skeleton[pairs.truth] == skeleton_index],
        keypoints.skeletons[skeleton_index],
    )
    if skeleton.size > _MAX_ORDER_SIZE:
        return
    # An extent does not depend on the order, so it identifies the object's own prediction.
    extents = [entry.compute_extents(entry.is_present) for entry in (truth_keypoints, keypoints)]
    pairs = pairs[
        argmin_by_group(pairs.truth, np.abs(extents[0][pairs.truth] - extents[1][pairs.prediction]).sum(axis=1))
    ]
    pairs = pairs[np.arange(0, len(pairs), len(pairs) * skeleton.size // (17 * _MAX_ORDER_PAIRS) + 1)]
    truth_points, points = (
        entry.points[rows, : skeleton.size] @ [1, 1j, 0]
        for entry, rows in ((truth_keypoints, pairs.truth), (keypoints, pairs.prediction))
    )
    sizes = extents[0][pairs.truth, 2:].max(axis=1) + 1
    distances = np.minimum(np.abs(truth_points[:, :, None] - points[:, None]) / sizes[:, None, None], 0.5)
    costs = (distances * truth_keypoints.is_present[pairs.truth, : skeleton.size, None]).sum(axis=0)
    if (costs.min(axis=1) >= _ORDER_ERROR_RATIO * costs.diagonal()).all():
        return
    order = linear_sum_assignment(costs - 1e-9 * np.eye(skeleton.size))[1]
    is_moved = order != np.arange(skeleton.size)
    if costs[is_moved, order[is_moved]].sum() >= _ORDER_ERROR_RATIO * costs.diagonal()[is_moved].sum():
        return
    reordered, rows = keypoints.points.copy(), np.flatnonzero(keypoints.skeleton == skeleton_index)
    reordered[rows, : skeleton.size] = keypoints.points[rows[:, None], order]
    option = format_option("--keypoint-order", ",".join(skeleton.display_names[index] for index in order.argsort()))
    yield (
        replace(predictions, keypoints=replace(keypoints, points=reordered)),
        FindingCode.SKELETON_MISMATCH,
        _("The keypoints seem to be in another order than the first set's"),
        _("Give {option}, or --keypoint-order same to insist.", option),
    )
