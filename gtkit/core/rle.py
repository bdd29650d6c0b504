"""Validate and measure COCO's compressed run-length encoded (RLE) masks in batches.

pycocotools trusts its input: it reads past the end of a truncated string, and hangs on two masks whose runs sum to
different totals. So each mask is decoded here first.
"""

from collections.abc import Sequence

import numpy as np

from gtkit.core.limits import MAX_IMAGE_SIDE, MAX_MASK_PIXELS
from gtkit.i18n.message import _
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, map_in_threads, sort_unique, split_into_batches

MASK_SIZE_RULE = _(
    "A mask has 1 to {side:,} pixels a side, and fewer than {pixels:,} in all", MAX_IMAGE_SIDE, MAX_MASK_PIXELS
)
_MAX_DIGITS = 6  # enough for any run below the limit, and all that pycocotools allocates
_BATCH_CHARACTERS = 1 << 17  # small enough for the CPU cache


def is_valid_mask_size(height: float, width: float) -> bool:
    """Return whether a mask of `height` by `width` pixels is within the limits."""
    return 0 < height <= MAX_IMAGE_SIDE and 0 < width <= MAX_IMAGE_SIDE and height * width < MAX_MASK_PIXELS


def measure_masks(texts: Sequence[str], sizes: IntArray) -> tuple[BoolArray, FloatArray, FloatArray]:
    """Return the validity, area and xywh box of each RLE string in `texts`, given its height and width in `sizes`."""
    is_valid, area, boxes = np.zeros(len(texts), bool), np.zeros(len(texts)), np.zeros((len(texts), 4))

    def measure_batch(batch: slice) -> None:
        counts, first_runs, is_well_formed = decode_run_lengths(texts[batch])
        height, pixels = sizes[batch, 0], sizes[batch].prod(axis=1)
        is_valid[batch] = (
            is_well_formed
            & (np.minimum.reduceat(counts, first_runs) >= 0)
            & (np.add.reduceat(counts, first_runs) == pixels)
        )
        area[batch], boxes[batch] = _compute_areas_and_boxes(counts, first_runs, height)

    map_in_threads(
        measure_batch, split_into_batches(np.fromiter(map(len, texts), np.intp, len(texts)) + 1, _BATCH_CHARACTERS)
    )
    return is_valid, area, boxes


def decode_run_lengths(texts: Sequence[str]) -> tuple[IntArray, IntArray, BoolArray]:
    """Return the concatenated run lengths of `texts`, the index of each mask's first run, and its well-formedness.

    Each character holds five bits of a number, lowest first, and a continuation bit.
    """
    # The "0" after each text ends a number that was truncated, and gives an empty text a valid index.
    codes = np.frombuffer(("0".join(texts) + "0").encode("ascii", "replace"), np.uint8) - np.uint8(48)
    ends = np.cumsum(np.fromiter(map(len, texts), np.intp, len(texts)) + 1) - 1
    last_digits = np.flatnonzero(codes < 32)
    numbers = ((codes.take(last_digits).view(np.int8) ^ 16) - 16).astype(np.int64)
    multi_digit = np.flatnonzero(codes.take(last_digits - 1) >= 32)
    digit_indices = last_digits.take(multi_digit) - 1
    for _digit in range(_MAX_DIGITS - 1):
        numbers[multi_digit] = numbers.take(multi_digit) * 32 + (codes.take(digit_indices) & 31)
        continuing = np.flatnonzero(codes.take(digit_indices - 1) >= 32)
        multi_digit, digit_indices = multi_digit.take(continuing), digit_indices.take(continuing) - 1
    is_well_formed = (codes.take(ends - 1) < 32) & np.fromiter(map(str.isascii, texts), bool, len(texts))
    is_well_formed[ends.searchsorted(np.concatenate([digit_indices, np.flatnonzero(codes > 63)]))] = False
    last_runs = last_digits.searchsorted(ends)
    first_runs = np.append(0, last_runs[:-1] + 1)
    # From a mask's fourth run on, a number is the difference from the run two before.
    absolute_runs = sort_unique(
        np.concatenate([np.minimum(first_runs + step, last_runs) for step in range(3)] + [last_runs])
    )
    for parity in (0, 1):
        _accumulate_segments(numbers[parity::2], absolute_runs[absolute_runs % 2 == parity] // 2)
    return numbers, first_runs, is_well_formed


def _accumulate_segments(numbers: IntArray, starts: IntArray) -> None:
    """Replace `numbers` in place by cumulative sums that restart at each of `starts`."""
    if len(starts):
        numbers[starts[1:]] -= np.add.reduceat(numbers, starts)[:-1]
        np.cumsum(numbers, out=numbers)


def _compute_areas_and_boxes(counts: IntArray, first_runs: IntArray, height: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return each mask's area and xywh box. Runs are in column-major order, and every second one is foreground."""
    area, boxes = np.zeros(len(first_runs)), np.zeros((len(first_runs), 4))
    run_counts = np.diff(first_runs, append=len(counts)) // 2
    foreground = 2 * np.arange(run_counts.sum()) + np.repeat(
        first_runs + 1 - 2 * (np.cumsum(run_counts) - run_counts), run_counts
    )
    foreground = foreground[counts.take(foreground) > 0]
    starts = foreground.searchsorted(first_runs)
    run_counts = np.diff(starts, append=len(foreground))
    if not len(non_empty := np.flatnonzero(run_counts)):
        return area, boxes
    stop, length = np.cumsum(counts), counts.take(foreground)
    start = stop.take(foreground - 1) - np.repeat(stop[first_runs] - counts[first_runs], run_counts)
    run_heights = np.repeat(height.astype(float), run_counts)
    column = np.floor(start / run_heights)
    top = start - column * run_heights
    starts, height = starts[non_empty], height[non_empty]
    last_runs = starts + run_counts[non_empty] - 1
    left, right = column[starts], (start[last_runs] + length[last_runs] - 1) // height + 1
    bottom = np.maximum.reduceat(top + length, starts)
    top = np.where(bottom > height, 0, np.minimum.reduceat(top, starts))  # a run that continues in the next column
    area[non_empty] = np.add.reduceat(length, starts)
    boxes[non_empty] = np.column_stack([left, top, right - left, np.minimum(bottom, height) - top])
    return area, boxes
