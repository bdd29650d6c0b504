"""The error of each keypoint of each class, over the true positives."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gtkit.geometry.keypoints import compute_areas, compute_offsets, compute_similarities, get_keypoints
from gtkit.geometry.pairs import Pairs
from gtkit.matching.match_table import MatchTable
from gtkit.metrics.expression import compute_nanmean
from gtkit.utils.arrays import argsort_by_keys, mark_group_starts

CORRECT_SIMILARITY = 0.5


class KeypointError(NamedTuple):
    """One keypoint of one class. The means are NaN if it has no case."""

    label: int
    name: str
    sigma: float
    labelled_count: int
    """The matched objects in which it is labelled."""
    absent_count: int
    """Those of them whose prediction has no position for it. They are left out of the distances."""
    correct_count: int
    """Those of them in which its similarity is at least `CORRECT_SIMILARITY`."""
    mean_similarity: float
    mean_distance: float
    median_distance: float
    mean_relative_distance: float
    """As a fraction of the square root of the object's area."""


def compute_keypoint_errors(table: MatchTable) -> Iterator[KeypointError]:
    """Yield the errors of the true positives of `table`, for each class that has one."""
    truth, predictions, entries = table.truth, table.predictions, table.entries
    matches = Pairs(entries.prediction, entries.truth, entries.overlap)[entries.tp]
    matches = matches[argsort_by_keys(truth.label[matches.truth])]
    starts = np.flatnonzero(mark_group_starts(truth.label[matches.truth]))
    for indices in np.split(np.arange(len(matches)), starts)[1:]:
        pairs, keypoints = matches[indices], get_keypoints(truth)
        skeleton = keypoints.skeletons[keypoints.skeleton[pairs.truth[0]]]
        similarities, is_labelled = compute_similarities(truth, predictions, pairs)
        is_measured = is_labelled & get_keypoints(predictions).is_present[pairs.prediction]
        distances = np.linalg.norm(compute_offsets(truth, predictions, pairs)[..., :2], axis=2)
        areas = compute_areas(truth)[pairs.truth, None].clip(min=1)
        relative_distances = distances / np.sqrt(areas)
        for index, (name, sigma) in enumerate(zip(skeleton.display_names, skeleton.sigmas or (), strict=True)):
            values, measured = similarities[is_labelled[:, index], index], distances[is_measured[:, index], index]
            yield KeypointError(
                int(truth.label[pairs.truth[0]]),
                name,
                sigma,
                len(values),
                len(values) - len(measured),
                int(np.count_nonzero(values >= CORRECT_SIMILARITY)),
                compute_nanmean(values),
                compute_nanmean(measured),
                float(np.median(measured)) if len(measured) else np.nan,
                compute_nanmean(relative_distances[is_measured[:, index], index]),
            )
