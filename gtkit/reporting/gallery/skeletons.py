"""Draw an object's keypoints as polylines."""

import numpy as np

from gtkit.core.keypoints import Keypoints
from gtkit.utils.arrays import FloatArray

_MARKER = np.array([(3, 0), (0, 3), (-3, 0), (0, -3), (3, 0)])  # in thumbnail pixels


def trace_skeleton(keypoints: Keypoints, row: int, zoom: float) -> list[FloatArray]:
    """Return the edges between the keypoints of `row`, and a marker for each keypoint without one.

    `zoom` is in thumbnail pixels per image pixel.
    """
    if keypoints.skeleton[row] < 0:
        return []
    points, is_present = keypoints.points[row, :, :2], keypoints.is_present[row]
    paths: list[list[int]] = []
    for start, end in keypoints.skeletons[keypoints.skeleton[row]].edges:
        if is_present[start] and is_present[end]:
            if paths and paths[-1][-1] == start:
                paths[-1].append(end)
            else:
                paths.append([start, end])
    isolated = sorted(set(np.flatnonzero(is_present).tolist()).difference(*paths))
    return [*(points[path] for path in paths), *(points[index] + _MARKER / zoom for index in isolated)]
