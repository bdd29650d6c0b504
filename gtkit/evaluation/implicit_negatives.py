"""The true negatives that a multi-label table implies by omitting a pair of image and class."""

import numpy as np

from gtkit.alignment.multi_label import append_negative_rows
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet
from gtkit.matching.match_table import SIZE_BUCKETS, AggregatedNegatives
from gtkit.utils.arrays import IntArray, argsort_by_keys, mark_group_starts, rank_within_group, sort_unique

MIN_NEGATIVE_ROWS = 10_000  # a report's gallery may show this many


def complete_label_rows(
    truth: AnnotationSet, verdicts: AnnotationSet
) -> tuple[AnnotationSet, AggregatedNegatives | None]:
    """Return `verdicts` with a negative row for omitted pairs of image and class, and the aggregate of the rest.

    A pair gets a row if it is in `truth`, among the first `MIN_NEGATIVE_ROWS` true negatives, or the first true
    negative of its class. A row for every pair would take memory for images times classes.
    """
    image_count, class_count = len(verdicts.images), len(verdicts.classes)
    listed, labelled = (side.image.astype(np.int64) * class_count + side.label for side in (verdicts, truth))
    occupied = sort_unique(np.append(listed, labelled))
    first_images = _find_first_free_images(occupied, class_count)
    first_negatives = (first_images * class_count + np.arange(class_count))[first_images < image_count]
    leading = np.arange(min(len(occupied) + MIN_NEGATIVE_ROWS, image_count * class_count))
    cells = sort_unique(np.concatenate([occupied, first_negatives, leading]))
    added = np.setdiff1d(cells, listed, assume_unique=True)
    completed = append_negative_rows(verdicts, added // class_count, added % class_count)
    if not (total := image_count * class_count - len(cells)):
        return completed, None
    class_counts = image_count - np.bincount(completed.label, minlength=class_count)
    counts = np.zeros((len(completed), len(SIZE_BUCKETS)), np.int64)
    counts[len(verdicts) + added.searchsorted(first_negatives), 0] = class_counts[first_negatives % class_count]
    image_counts = class_count - np.bincount(completed.image, minlength=image_count)
    # No threshold accepts an omitted pair, so its score needs neither memory nor a class, and it is never ranked.
    scores = {} if verdicts.score is None else {NO_CLASS: np.broadcast_to(-np.inf, total)}
    return completed, AggregatedNegatives(counts, image_counts, scores, tuple)


def _find_first_free_images(cells: IntArray, class_count: int) -> IntArray:
    """Return, per class, the lowest image index that none of the ascending, distinct `cells` has."""
    image, label = np.divmod(cells[argsort_by_keys(cells % class_count)], class_count)
    return np.bincount(label[image == rank_within_group(mark_group_starts(label))], minlength=class_count)
