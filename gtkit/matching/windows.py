"""True labels for windows and whole images. Each is evaluated independently, so several may match one object."""

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.geometry.pairs import Pairs
from gtkit.matching.match_table import MatchTable
from gtkit.matching.thresholds import IouThreshold, get_pair_thresholds
from gtkit.utils.arrays import argmin_by_group, argsort_by_keys, concatenate_ranges, indices_to_mask


def find_whole_image_pairs(truth: AnnotationSet, verdicts: AnnotationSet, *, same_class: bool) -> Pairs:
    """Pair each of `verdicts` with every object of `truth` in its image (and its class, if `same_class`)."""
    class_count = len(truth.classes)
    truth_keys, query_keys = (
        side.image.astype(np.int64) * class_count + side.label * same_class for side in (truth, verdicts)
    )
    order = argsort_by_keys(truth_keys)
    first = np.searchsorted(truth_keys[order], query_keys)
    counts = np.searchsorted(truth_keys[order], query_keys, "right") - first
    return Pairs(
        np.repeat(np.arange(len(verdicts)), counts), order[concatenate_ranges(first, counts)], np.ones(counts.sum())
    )


def select_matching_pairs(pairs: Pairs, truth: AnnotationSet, iou: IouThreshold) -> Pairs:
    """Return the `pairs` with an overlap >= `iou` whose object in `truth` is not ignored."""
    return pairs[(pairs.overlap >= get_pair_thresholds(pairs, truth, iou)) & ~truth.ignored[pairs.truth]]


def match_windows(pairs: Pairs, truth: AnnotationSet, windows: AnnotationSet, iou: IouThreshold) -> MatchTable:
    """Build the match table of `windows` against `truth`, with every window accepted.

    A window is ignored if all its `pairs` are below `iou` or have an ignored object.
    """
    matches = select_matching_pairs(pairs, truth, iou)
    label = truth.label[matches.truth]
    matches = matches[
        argmin_by_group(matches.prediction, label != windows.label[matches.prediction], -matches.overlap, label)
    ]
    ignored = indices_to_mask(pairs.prediction, len(windows))
    ignored[matches.prediction] = False
    return MatchTable(truth, windows, matches, ignored, np.ones(len(windows), bool), is_one_to_one=False)
