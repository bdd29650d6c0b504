"""Labelled windows, their true labels, and the image regions that their crops cover."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gtkit.core.annotation_set import NO_CLASS, AnnotationSet
from gtkit.geometry.pairs import Pairs
from gtkit.matching.windows import match_windows
from gtkit.options.sample import SampleOptions
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray

JITTERED, MIRRORED = 1, 2
AUGMENTATION_NAMES = (None, "jittered", "mirrored", "jittered+mirrored")


@dataclass(frozen=True)
class Windows:
    """Parallel columns with a row per window."""

    image: IntArray
    boxes: FloatArray
    """(rows, 4): left, top, width and height, without padding."""
    label: IntArray
    """A class index, or NO_CLASS for a negative."""
    augmentation: IntArray
    """A bit field of JITTERED and MIRRORED."""

    def __len__(self) -> int:
        return len(self.image)

    @classmethod
    def from_annotations(cls, annotations: AnnotationSet, augmentation: int = 0) -> Self:
        """Return the rows of `annotations`, all with the bit field `augmentation`."""
        return cls(
            annotations.image, annotations.xywh, annotations.label, np.full(len(annotations), augmentation, np.int8)
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the rows of `parts`, of which there is at least one."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: IntArray | BoolArray | slice) -> Self:
        """Return the windows that `rows` selects."""
        return type(self)(*(column[rows] for column in vars(self).values()))


def match_labels(pairs: Pairs, truth: AnnotationSet, windows: AnnotationSet, iou: float) -> tuple[IntArray, BoolArray]:
    """Return the true label of each of `windows`, and whether it is ignored, by the matcher of `gtkit windows`.

    `pairs` are their overlaps with `truth`, and `iou` is the threshold of a match.
    """
    table = match_windows(pairs, truth, windows, iou)
    labels = np.full(len(windows), NO_CLASS, np.int32)
    labels[table.pairs.prediction] = truth.label[table.pairs.truth]
    return labels, table.ignored


def compute_regions(boxes: FloatArray, options: SampleOptions) -> IntArray:
    """Return the region to crop for each of `boxes`, with the padding and aspect ratio of `options`.

    Both are in xywh format. A region consists of whole pixels, and may extend outside its image.
    """
    sizes = boxes[:, 2:] * (1 + 2 * options.padding)
    if options.keep_aspect:
        sizes = (sizes / options.crop_size).max(axis=1, keepdims=True) * options.crop_size
    sizes = np.maximum(np.rint(sizes), 1)
    origins = np.floor(boxes[:, :2] + (boxes[:, 2:] - sizes) / 2 + 0.5)
    return np.hstack([origins, sizes]).astype(np.int64)


def compute_window_size(options: SampleOptions) -> FloatArray:
    """Return the width and height of the window whose padded region has the size `options.crop_size`."""
    size: FloatArray = np.divide(options.crop_size, 1 + 2 * options.padding)
    return size
