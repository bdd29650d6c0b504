"""Whether a classifier's table has one row per window or image, or one for each of its classes."""

from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, compute_fingerprints
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.options.input import InputOptions
from gtkit.options.scoring import WindowMatchingOptions
from gtkit.utils.arrays import (
    Array,
    BoolArray,
    IntArray,
    argsort_by_keys,
    indices_to_mask,
    mark_group_starts,
    scatter_with_fill,
    sort_unique,
    take_with_fill,
)

_SAMPLE_ROWS = 200_000
_MIN_IMAGES = 5  # from which one repeated image looks like a slip


def is_multi_label(truth: AnnotationSet, windows: AnnotationSet, options: InputOptions) -> bool:
    """Return whether each row of `windows` is a prediction for its class alone.

    That is inferred if most windows, or some images, have rows of several classes.
    """
    if isinstance(options, WindowMatchingOptions) and options.multi_label:
        return True
    if len(windows.used_classes) < 2:
        return False
    if windows.boxes is not None:
        return _measure_repeated_windows(windows) > 0.5
    is_repeated = _find_multi_class_keys(windows.image, windows.label)
    repeated_count, image_count = len(sort_unique(windows.image[is_repeated])), len(sort_unique(windows.image))
    is_slip = repeated_count == 1 or not _find_multi_class_keys(truth.image, truth.label).any()
    if repeated_count and is_slip and image_count >= _MIN_IMAGES and 2 * repeated_count <= image_count:
        message = _("This image is listed under several classes, and most others under one.")
        remedy = _("Keep one row per image. If an image may have several labels, give --multi-label.")
        raise InputError(
            FindingCode.REPEATED_IMAGE, message, remedy, windows.source.path, windows.locate_row(is_repeated.argmax())
        )
    return repeated_count > 0


def check_one_row_per_image(verdicts: AnnotationSet, *, per_class: bool) -> None:
    """Raise `InputError` if `verdicts` repeats an image, or with `per_class`, an image and class."""
    keys = verdicts.image, verdicts.label * per_class
    order = argsort_by_keys(*keys)
    if len(repeats := order[~mark_group_starts(*(key[order] for key in keys))]):
        message = _("The table has no box columns, so it judges whole images, but this image is listed twice.")
        remedy = _("Keep one row per image and class. If the rows are windows, name the box columns x, y, w, h.")
        raise InputError(
            FindingCode.REPEATED_IMAGE, message, remedy, verdicts.source.path, verdicts.locate_row(repeats.min())
        )


def fill_missing_rows(verdicts: AnnotationSet) -> AnnotationSet:
    """Return `verdicts` with a row per image. Added rows are negative."""
    images = np.flatnonzero(~indices_to_mask(verdicts.image, len(verdicts.images)))
    return append_negative_rows(verdicts, images, np.zeros_like(images))


def append_negative_rows(verdicts: AnnotationSet, images: IntArray, labels: IntArray) -> AnnotationSet:
    """Return `verdicts` followed by a negative row for each pair of `images` and `labels`."""
    if not len(images):
        return verdicts
    rows = np.append(np.arange(len(verdicts)), np.full(len(images), -1))
    return replace(
        verdicts,
        image=np.append(verdicts.image, images),
        label=np.append(verdicts.label, labels),
        record=take_with_fill(verdicts.record, rows, 0),
        crowd=np.zeros(len(rows), bool),
        ignored=np.zeros(len(rows), bool),
        score=None if verdicts.score is None else take_with_fill(verdicts.score, rows, -np.inf),
        verdict=None if verdicts.verdict is None else take_with_fill(verdicts.verdict, rows, False),
        fields=verdicts.fields.take(rows),
    )


def _measure_repeated_windows(windows: AnnotationSet) -> float:
    """Return the proportion of rows whose window is also listed under another class."""
    assert windows.boxes is not None
    if windows.fingerprint is None or windows.weight is None:
        rows = np.flatnonzero(
            windows.image % (len(windows) // _SAMPLE_ROWS + 1) == windows.image[0] % (len(windows) // _SAMPLE_ROWS + 1)
        )
        keys = compute_fingerprints([windows.image[rows], *windows.boxes[rows].T])
        return float(_find_multi_class_keys(keys.view(np.int64), windows.label[rows]).mean())
    # The sample of a chunked table has only sums, so all of an image's windows of a class are compared at once.
    if not len(windows := windows.take(windows.fingerprint != 0)):  # only some images have sums
        return 0.0
    assert windows.fingerprint is not None
    cells, cell_indices = np.unique(windows.image.astype(np.int64) << 32 | (windows.label + 1), return_inverse=True)
    sums = compute_fingerprints([cells >> 32])
    np.add.at(sums, cell_indices, windows.fingerprint)
    is_repeated = _find_multi_class_keys(sums.view(np.int64), (cells & 0xFFFFFFFF) - 1)
    return float(np.average(is_repeated[cell_indices], weights=windows.weight))


def _find_multi_class_keys(keys: Array, labels: IntArray) -> BoolArray:
    """Return, per row, whether its key occurs with more than one class."""
    rows = np.flatnonzero(labels != NO_CLASS)
    rows = rows[np.argsort(keys[rows], kind="stable")]
    is_start = mark_group_starts(keys[rows])
    starts = np.flatnonzero(is_start)
    varies = np.minimum.reduceat(labels[rows], starts) != np.maximum.reduceat(labels[rows], starts)
    return scatter_with_fill(varies[np.cumsum(is_start) - 1], rows, len(keys), False)
