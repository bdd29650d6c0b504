"""Write `windows.csv`, which `gtkit windows` reads as a perfect classifier's answers.

That command stops if such a table has an unread column of numbers or of yes/no values, which may be the real answers.
So the crop's region and augmentation are text columns.
"""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gtkit.commands.sample.dataset import Dataset
from gtkit.commands.sample.windows import AUGMENTATION_NAMES, Windows, compute_regions
from gtkit.core.annotation_set import NO_CLASS, ImageCatalog
from gtkit.core.image_index import match_names
from gtkit.utils.arrays import IntArray


class WindowTable:
    """Appends the windows of `dataset` to `file`, and counts them."""

    def __init__(self, file: BinaryIO, dataset: Dataset) -> None:
        truth, options = dataset.truth, dataset.options
        self._file, self._dataset = file, dataset
        self._image_names = _to_text_array(_choose_image_names(truth.images))
        self._labels = _to_text_array(dataset.labels)
        used_names = {dataset.labels[index] for index in truth.used_classes}
        self._column_names = [
            *("image", "x", "y", "w", "h", "label"),
            *["verdict"] * (used_names in ({"0"}, {"1"})),  # by itself, such a label could be a no or a yes
            *["split"] * bool(dataset.split.names),
            *["crop", "augmentation"] * (not options.scan),
            *["region"] * (not options.scan or options.padding > 0),
            *["image_width", "image_height"] * truth.was_normalized,  # such a truth has no sizes of its own
        ]
        self.image_counts = np.zeros(len(truth.images), np.int64)
        self.label_counts = np.zeros((len(dataset.split.names) or 1, len(self._labels)), np.int64)
        """(splits, classes + 1): the number of windows. The last column counts the negatives."""
        file.write(",".join(self._column_names).encode() + b"\n")

    def append_windows(self, windows: Windows, crop_paths: Sequence[str] = ()) -> None:
        """Write a row for each of `windows`. `crop_paths` has an item per row, except in a scan."""
        labels = np.where(windows.label == NO_CLASS, len(self._labels) - 1, windows.label)
        boxes = windows.boxes if (windows.boxes % 1).any() else windows.boxes.astype(np.int64)  # faster to format
        columns = dict(zip("xywh", boxes.T, strict=True)) | {"label": self._labels.take(labels)}
        if "verdict" in self._column_names:
            columns["verdict"] = windows.label != NO_CLASS
        if "crop" in self._column_names:
            columns["crop"] = _to_text_array(crop_paths)
            columns["augmentation"] = pa.array(AUGMENTATION_NAMES).take(windows.augmentation)
        if "region" in self._column_names:
            regions = compute_regions(windows.boxes, self._dataset.options)
            columns["region"] = pc.binary_join_element_wise(
                *(pc.cast(column, pa.string()) for column in regions.T), " "
            )
        self._write_rows(windows.image, columns)
        np.add.at(self.image_counts, windows.image, 1)
        np.add.at(self.label_counts, (self._dataset.split.indices[windows.image], labels), 1)

    def append_empty_images(self) -> None:
        """Write a row without a box for each image that has no window, so that the table covers the whole truth."""
        self._write_rows(np.flatnonzero(self.image_counts == 0), {})

    def _write_rows(self, image: IntArray, window_columns: dict[str, Any]) -> None:
        columns = window_columns | {"image": self._image_names.take(image)}
        if "split" in self._column_names:
            columns["split"] = pa.array(self._dataset.split.names).take(self._dataset.split.indices[image])
        if "image_width" in self._column_names:
            columns["image_width"], columns["image_height"] = self._dataset.image_sizes[image].T
        empty_column = pa.nulls(len(image), pa.string())
        table = pa.table({name: columns.get(name, empty_column) for name in self._column_names})
        csv.write_csv(table, self._file, csv.WriteOptions(include_header=False))


def _choose_image_names(images: ImageCatalog) -> Sequence[str]:
    """Return the names without their absolute directories, unless those are needed to identify the `images`."""
    indices = match_names(images.identifiers, images.display_names)
    return images.display_names if (indices == np.arange(len(images))).all() else images.identifiers


def _to_text_array(texts: Sequence[str]) -> Any:
    """Return `texts` in UTF-8. A space, which gtkit's reader strips, keeps a spreadsheet from parsing a formula."""
    cells = (" " * text.startswith(("=", "+", "-", "@")) + text for text in texts)
    return pa.array([cell.encode(errors="backslashreplace") for cell in cells], pa.string())
