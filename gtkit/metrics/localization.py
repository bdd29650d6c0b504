"""The mean IoU and the mean Dice coefficient of the true positives."""

import numpy as np

from gtkit.geometry.registry import GEOMETRIES
from gtkit.matching.match_table import MatchTable
from gtkit.metrics.class_metrics import ClassMetrics, divide_or_nan


def compute_localization(table: MatchTable) -> ClassMetrics:
    """Return `mean_iou` and `mean_dice` over the true positives of `table`, each of which has the same weight.

    Both are NaN for a geometry whose overlap is not a ratio of areas.
    """
    entries, class_count, geometry = table.entries, len(table.truth.classes), GEOMETRIES[table.truth.geometry]
    is_included = entries.tp & (geometry.is_box_only or geometry.uses_segmentations)
    iou, labels = entries.overlap[is_included], entries.true_label[is_included]
    # |A| + |B| is the union plus the intersection, so Dice follows from the IoU of each pair.
    values = {"mean_iou": iou, "mean_dice": 2 * iou / (1 + iou)}
    counts = np.bincount(labels, minlength=class_count)
    return ClassMetrics(
        {key: float(divide_or_nan(value.sum(), len(value))) for key, value in values.items()},
        {key: divide_or_nan(np.bincount(labels, value, class_count), counts) for key, value in values.items()},
    )
