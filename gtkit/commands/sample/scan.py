"""Generate and label the windows of a sliding-window pyramid, in blocks of constant size."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gtkit.commands.sample.dataset import Dataset
from gtkit.commands.sample.progress import Progress
from gtkit.commands.sample.windows import Windows, compute_window_size, match_labels
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet
from gtkit.core.limits import check_limit
from gtkit.evaluation.classification import find_window_pairs
from gtkit.i18n.message import _
from gtkit.matching.windows import select_matching_pairs
from gtkit.utils.arrays import FloatArray, argsort_by_keys, mark_group_starts

MAX_SCAN_WINDOWS = 1_000_000_000
_BLOCK_SIZE = 1 << 17


class Scan:
    """The pyramid of each usable image of `dataset`. A grid is one level of one image."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, options = dataset, dataset.options
        image_sizes, base_size = np.floor(dataset.image_sizes), compute_window_size(options)
        max_scale = max((image_sizes / base_size).min(axis=1).max(), 1)
        scales = options.scale_step ** np.arange(math.log(max_scale, options.scale_step) + 2)
        exact_sizes: FloatArray = scales[:, None] * base_size
        sizes = np.rint(exact_sizes).clip(min=1)
        is_distinct = mark_group_starts(*sizes.T)  # rounding may give consecutive levels the same size
        self._level_sizes, self._level_strides = sizes[is_distinct], scales[is_distinct] * options.stride
        fits = (self._level_sizes <= image_sizes[:, None]).all(axis=2) & dataset.is_usable[:, None]
        self._grid_images, self._grid_levels = np.nonzero(fits)
        free_space = image_sizes[self._grid_images] - self._level_sizes[self._grid_levels]
        shapes = np.floor(free_space / self._level_strides[self._grid_levels, None] + 1e-9) + 1
        remedy = _("Increase --stride or --scale-step, or choose images with --image-set.")
        check_limit(shapes.prod(axis=1).sum(), MAX_SCAN_WINDOWS, _("The scan would have {count} windows"), remedy, "")
        self._column_counts = shapes[:, 0].astype(np.int64)
        self._grid_starts = np.append(0, np.cumsum(shapes.prod(axis=1).astype(np.int64)))
        self.window_count = int(self._grid_starts[-1])
        self.is_reached = np.zeros(len(dataset.truth), bool)
        """Per object: a window that has been generated matches it."""

    def iterate_blocks(self) -> Iterator[Windows]:
        """Yield the windows with their true labels, except those that the matcher ignores, and set `is_reached`."""
        dataset, options = self._dataset, self._dataset.options.matching_options
        object_order = argsort_by_keys(dataset.truth.image)
        object_images = dataset.truth.image[object_order]
        progress = Progress("Windows", self.window_count)
        for start in range(0, self.window_count, _BLOCK_SIZE):
            windows = self._generate_windows(start, min(start + _BLOCK_SIZE, self.window_count))
            object_rows = object_order[slice(*object_images.searchsorted([windows.image[0], windows.image[-1] + 1]))]
            truth = dataset.truth.take(object_rows)
            pairs = find_window_pairs(truth, windows, options, is_multi_label=False)
            self.is_reached[object_rows[select_matching_pairs(pairs, truth, options.iou).truth]] = True
            labels, is_ignored = match_labels(pairs, truth, windows, options.iou)
            if options.classes:  # a chosen class takes priority, so that the labels hold with and without --class
                chosen_pairs = pairs[dataset.is_chosen_class[truth.label[pairs.truth]]]
                chosen_labels, _is_ignored = match_labels(chosen_pairs, truth, windows, options.iou)
                labels = np.where(chosen_labels == NO_CLASS, labels, chosen_labels)
            yield Windows.from_annotations(replace(windows, label=labels).take(~is_ignored))
            progress.add_count(len(windows))

    def _generate_windows(self, start: int, stop: int) -> AnnotationSet:
        """Return the windows with indices from `start` to `stop`, in order of image, level, row and column."""
        indices = np.arange(start, stop)
        grids = self._grid_starts.searchsorted(indices, "right") - 1
        rows, columns = np.divmod(indices - self._grid_starts[grids], self._column_counts[grids])
        levels = self._grid_levels[grids]
        origins = np.rint(np.column_stack([columns, rows]) * self._level_strides[levels, None])
        return self._dataset.make_windows(self._grid_images[grids], np.hstack([origins, self._level_sizes[levels]]))
