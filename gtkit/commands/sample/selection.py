"""Select the windows to crop: objects with their augmented copies, random negatives, or hard negatives."""

import math
from dataclasses import replace

import numpy as np

from gtkit.commands.sample.dataset import Dataset
from gtkit.commands.sample.windows import (
    JITTERED,
    MIRRORED,
    Windows,
    compute_regions,
    compute_window_size,
    match_labels,
)
from gtkit.core.annotation_set import NO_CLASS, compute_fingerprints
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import match_names
from gtkit.core.limits import MAX_FILES, check_limit
from gtkit.evaluation.classification import ClassificationEvaluation, find_window_pairs
from gtkit.geometry.boxes import compute_intersection_areas, mark_overlapping_boxes
from gtkit.i18n.message import _
from gtkit.matching.nms import apply_nms
from gtkit.options.sample import SampleOptions
from gtkit.utils.arrays import (
    FloatArray,
    IntArray,
    argsort_by_keys,
    indices_to_mask,
    mark_group_starts,
    rank_within_group,
)

_MAX_JITTER_ATTEMPTS = 12
_MIN_ROUNDS, _MAX_ROUNDS = 4, 40  # of rejection sampling
_MIN_CANDIDATES = 2_000  # per round
_ANY_OVERLAP = 1e-30  # an IoU threshold that every positive intersection reaches


def check_crop_count(crop_count: int) -> None:
    """Raise `InputError` if `crop_count` exceeds the number of files that gtkit can read from a directory."""
    remedy = _("Reduce --jitter or --negatives, or choose images with --image-set.")
    check_limit(crop_count, MAX_FILES, _("The sample would have {count} crops"), remedy, "")


def select_positives(dataset: Dataset, object_rows: IntArray, generator: np.random.Generator) -> Windows:
    """Return a window for each of `object_rows` in `dataset.truth`, with jittered copies drawn from `generator`."""
    options = dataset.options
    originals = Windows.from_annotations(dataset.truth.take(object_rows))
    copies = originals.take(np.repeat(np.arange(len(originals)), options.jitter))
    windows = Windows.concatenate([originals, _jitter_windows(copies, dataset, generator)])
    if not options.mirror:
        return windows
    return Windows.concatenate([windows, replace(windows, augmentation=windows.augmentation | MIRRORED)])


def _jitter_windows(windows: Windows, dataset: Dataset, generator: np.random.Generator) -> Windows:
    """Shift and scale each of `windows`. An offset is halved until the result still matches its own object."""
    options, originals = dataset.options, windows.boxes
    min_iou = max(options.iou, SampleOptions.iou) + 1e-9  # the margin covers rounding in the matcher
    offsets = generator.uniform(-options.jitter_amount, options.jitter_amount, (len(windows), 3))
    boxes, rows = originals.copy(), np.arange(len(windows))
    for attempt in range(_MAX_JITTER_ATTEMPTS):
        old_boxes, offset = originals[rows], offsets[rows] / 2**attempt
        sizes = old_boxes[:, 2:] * (1 + offset[:, 2:])
        origins = old_boxes[:, :2] + old_boxes[:, 2:] * (0.5 + offset[:, :2]) - sizes / 2
        new_boxes = np.hstack([origins, sizes]).round(2)
        intersection = compute_intersection_areas(old_boxes, new_boxes)
        union = old_boxes[:, 2:].prod(axis=1) + new_boxes[:, 2:].prod(axis=1) - intersection
        is_valid = (intersection >= min_iou * union) & dataset.mask_visible(
            dataset.make_windows(windows.image[rows], new_boxes)
        )
        boxes[rows[is_valid]] = new_boxes[is_valid]
        rows = rows[~is_valid]
    jittered = replace(windows, boxes=boxes, augmentation=windows.augmentation | JITTERED)
    return jittered.take(~indices_to_mask(rows, len(windows)))


def select_random_negatives(dataset: Dataset, count: int, generator: np.random.Generator) -> Windows:
    """Draw up to `count` distinct windows from `generator` whose regions touch no annotation of `dataset`.

    They are distributed evenly over the images, and images with free space compensate for those without.
    """
    truth, images = dataset.truth, np.flatnonzero(dataset.is_usable)
    # A point or a line has no area to intersect.
    obstacles = dataset.make_windows(truth.image, np.hstack([truth.xywh[:, :2], np.maximum(truth.xywh[:, 2:], 1e-3)]))
    candidate_images = np.repeat(images, math.ceil(max(2 * count, _MIN_CANDIDATES) / len(images)))
    min_scale = _compute_min_scale(dataset)
    negatives = Windows.from_annotations(dataset.make_windows(images[:0], np.zeros((0, 4))))
    for round_index in range(_MAX_ROUNDS if count else 0):
        boxes = _draw_boxes(dataset.image_sizes[candidate_images], min_scale, dataset.options, generator)
        regions = compute_regions(boxes, dataset.options).astype(float)
        is_blocked = mark_overlapping_boxes(obstacles, dataset.make_windows(candidate_images, regions), _ANY_OVERLAP)
        is_inside = (regions[:, :2] >= 0) & (regions[:, :2] + regions[:, 2:] <= dataset.image_sizes[candidate_images])
        is_free = is_inside.all(axis=1) & ~is_blocked
        drawn = Windows.from_annotations(dataset.make_windows(candidate_images, boxes)).take(is_free)
        negatives = _select_evenly(Windows.concatenate([negatives, drawn]), count, generator)
        if len(negatives) == count and round_index + 1 >= _MIN_ROUNDS:
            break
    return negatives


def _compute_min_scale(dataset: Dataset) -> float:
    """Return the scale of the smallest negatives. If only positives were upsampled, blur would reveal the label."""
    sizes = dataset.truth.xywh[dataset.is_target, 2:]
    scales = np.sqrt((sizes / compute_window_size(dataset.options)).prod(axis=1))
    return min(float(np.quantile(scales[scales > 0], 0.05)), 1) if scales.any() else 1


def _draw_boxes(
    image_sizes: FloatArray, min_scale: float, options: SampleOptions, generator: np.random.Generator
) -> FloatArray:
    """Draw a box in each of `image_sizes`: uniform in position, and log-uniform in scale from `min_scale` up."""
    max_scales = (image_sizes / options.crop_size).min(axis=1, keepdims=True)
    min_scales = np.minimum(min_scale, max_scales / 2)
    scales = min_scales * (max_scales / min_scales) ** generator.random(max_scales.shape)
    sizes = np.maximum(np.rint(scales * compute_window_size(options)), 1)
    margins = np.rint(sizes * options.padding)
    origins = margins + np.floor(generator.random(sizes.shape) * (image_sizes - sizes - 2 * margins + 1))
    return np.hstack([origins, sizes])


def _select_evenly(windows: Windows, count: int, generator: np.random.Generator) -> Windows:
    """Return up to `count` distinct `windows`: one per image, then a second per image, and so on."""
    _values, rows = np.unique(compute_fingerprints([windows.image, *windows.boxes.T]), return_index=True)
    rows = rows[argsort_by_keys(windows.image[rows], rows)]
    ranks = rank_within_group(mark_group_starts(windows.image[rows]))
    return windows.take(rows[argsort_by_keys(ranks, generator.random(len(rows)))[:count]])


def select_hard_negatives(dataset: Dataset, evaluation: ClassificationEvaluation) -> tuple[Windows, int]:
    """Return the false positives of `evaluation` that remain after NMS, by descending score, and their prior count.

    A window on an object of any class of `dataset` is not a negative, even if it is a false positive of its own.
    """
    scored, options = evaluation.predictions, dataset.options
    if scored.score is None or scored.boxes is None:
        message = _("Hard negatives need a box and a score for each window.")
        remedy = _("Name the columns x, y, w, h and score, or map them with --column.")
        raise InputError(FindingCode.NO_SCORES, message, remedy, scored.source.path)
    image = match_names(dataset.truth.images.identifiers, scored.images.identifiers)[scored.image]
    rows = np.flatnonzero(evaluation.table.accepted & evaluation.table.background & (image >= 0))
    windows = dataset.make_windows(image[rows], scored.xywh[rows])
    matching_options = options.matching_options
    pairs = find_window_pairs(dataset.truth, windows, matching_options, is_multi_label=False)
    labels, is_ignored = match_labels(pairs, dataset.truth, windows, options.iou)
    is_negative = (labels == NO_CLASS) & ~is_ignored & dataset.is_usable[windows.image] & dataset.mask_visible(windows)
    windows, scores = windows.take(is_negative), scored.score[rows[is_negative]]
    kept_rows = apply_nms(replace(windows, label=np.zeros_like(windows.label)), scores, options.nms)
    return Windows.from_annotations(windows.take(kept_rows[argsort_by_keys(-scores[kept_rows])])), len(windows)
