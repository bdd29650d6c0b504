"""IoU thresholds that may differ by class. A pair is tested against the threshold of its object's class."""

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.pairs import Pairs, clamp_iou_threshold
from gtkit.utils.arrays import FloatArray

type IouThreshold = float | FloatArray
"""One threshold for all classes, or one per class."""


def resolve_iou_threshold(truth: AnnotationSet, iou: float, class_ious: list[tuple[str, float]]) -> IouThreshold:
    """Return `iou`, or a threshold per class of `truth` if `class_ious` overrides it for some class names."""
    if not class_ious:
        return iou
    thresholds = np.full(len(truth.classes), iou, float)
    for name, threshold in class_ious:
        thresholds[truth.find_class_index(name, option="--class-iou")] = threshold
    return thresholds


def get_pair_thresholds(pairs: Pairs, truth: AnnotationSet, iou: IouThreshold) -> float | FloatArray:
    """Return the threshold in `iou` that applies to each of `pairs`, whose objects are rows of `truth`."""
    if not isinstance(iou, np.ndarray):
        return clamp_iou_threshold(iou)
    thresholds: FloatArray = np.minimum(iou, clamp_iou_threshold(1))[truth.label[pairs.truth]]
    return thresholds


def filter_pairs(pairs: Pairs, truth: AnnotationSet, iou: IouThreshold) -> Pairs:
    """Return the `pairs` whose overlap with their object in `truth` is at least its threshold in `iou`."""
    return pairs[pairs.overlap >= get_pair_thresholds(pairs, truth, iou)]
