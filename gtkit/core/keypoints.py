"""The keypoints of an annotation set, and the skeletons that name and connect them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gtkit.core.limits import MAX_COORDINATE
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, factorize_values, scatter_with_fill

NO_SKELETON, INVALID_SKELETON = -1, -2
"""The values of `Keypoints.skeleton` for a row without keypoints, and for one whose keypoints are malformed."""
_BLOCK_ROW_COUNT = 1 << 10  # sized to fit the CPU cache


@dataclass(frozen=True)
class Skeleton:
    """What an input states about the keypoints of a class."""

    size: int
    """The number of keypoints."""
    names: tuple[str, ...] | None = None
    edges: tuple[tuple[int, int], ...] = ()
    """Pairs of zero-based keypoint indices."""
    sigmas: tuple[float, ...] | None = None
    flip_indices: tuple[int, ...] | None = None
    """The index of each keypoint's counterpart in a mirrored image."""

    @property
    def display_names(self) -> tuple[str, ...]:
        """The names, or else the zero-based indices as text."""
        return self.names or tuple(map(str, range(self.size)))


@dataclass(frozen=True, eq=False)
class Keypoints:
    """A column of `AnnotationSet`. Readers build it with `from_arrays` or `from_values`."""

    points: FloatArray
    """(rows, largest skeleton size, 3): x, y, and COCO's visibility flag or a confidence, in the units of the boxes.

    As in COCO, an absent keypoint is (0, 0, 0). So is the padding after a smaller skeleton.
    """
    skeleton: IntArray
    """Per row, an index into `skeletons`, `NO_SKELETON` or `INVALID_SKELETON`."""
    skeletons: tuple[Skeleton, ...]
    lacks_box: BoolArray
    """Per row: the input has no box, so the set's box is the extent of the keypoints."""
    is_excluded: BoolArray
    """Per row: the input states that no keypoint is labelled, as COCO's `num_keypoints` of 0 does."""
    is_truth: bool = False
    """Set by alignment for the ground truth of an evaluation, which alone determines the scale of OKS."""

    @classmethod
    def from_arrays(cls, points: FloatArray, skeleton: IntArray, skeletons: Sequence[Skeleton]) -> Keypoints:
        """Build the column from `points`, and the index in `skeletons` that `skeleton` gives for each row.

        `points` is (rows, keypoints, 3), or (rows, keypoints, 2) if all keypoints are visible. A NaN coordinate marks
        an absent keypoint, unless its third value is positive. That, or an infinite value, makes the row invalid.
        """
        if points.shape[2] == 2:
            points = np.dstack([points, 2.0 * ((points >= 0).all(axis=2) & (points > 0).any(axis=2))])
        if points.size and not -MAX_COORDINATE < points.min() <= points.max() < MAX_COORDINATE:
            is_valid = (np.abs(points) < MAX_COORDINATE).all(axis=2)
            is_absent = np.isnan(points[..., :2]).any(axis=2) & ~(points[..., 2] > 0)
            skeleton = np.where((is_valid | is_absent).all(axis=1), skeleton, INVALID_SKELETON)
            points = np.where(is_valid[..., None], points, 0)
        return cls(points, skeleton, tuple(skeletons), np.zeros(len(points), bool), np.zeros(len(points), bool))

    @classmethod
    def from_values(cls, values: FloatArray, skeleton: IntArray, skeletons: Sequence[Skeleton]) -> Keypoints:
        """Like `from_arrays`, for the concatenated x, y, visibility `values` of rows whose `skeletons` vary in size."""
        sizes = _get_row_sizes(skeleton, skeletons)
        width = int(sizes.max(initial=0))
        if (sizes == width).all():
            return cls.from_arrays(values.reshape(len(sizes), width, 3), skeleton, skeletons)
        points = np.zeros((len(sizes), width, 3))
        points[np.arange(width) < sizes[:, None]] = values.reshape(-1, 3)
        return cls.from_arrays(points, skeleton, skeletons)

    @classmethod
    def concatenate(cls, parts: Sequence[Keypoints]) -> Keypoints:
        """Concatenate the rows of `parts`. Equal skeletons are merged, and keep their order of first occurrence."""
        skeletons = list(dict.fromkeys(skeleton for part in parts for skeleton in part.skeletons))
        width = max(part.points.shape[1] for part in parts)
        new_indices = [
            np.array([*map(skeletons.index, part.skeletons), INVALID_SKELETON, NO_SKELETON]) for part in parts
        ]
        return cls(
            np.concatenate(
                [np.pad(part.points, [(0, 0), (0, width - part.points.shape[1]), (0, 0)]) for part in parts]
            ),
            np.concatenate([indices[part.skeleton] for part, indices in zip(parts, new_indices, strict=True)]),
            tuple(skeletons),
            np.concatenate([part.lacks_box for part in parts]),
            np.concatenate([part.is_excluded for part in parts]),
        )

    @classmethod
    def make_empty(cls, row_count: int) -> Keypoints:
        """Return a column of `row_count` rows without keypoints."""
        return cls.from_arrays(np.zeros((row_count, 0, 3)), np.full(row_count, NO_SKELETON), ())

    @property
    def sizes(self) -> IntArray:
        """The number of keypoints of each row."""
        return _get_row_sizes(self.skeleton, self.skeletons)

    @cached_property
    def is_labelled(self) -> BoolArray:
        """(rows, keypoints): the visibility flag is positive."""
        return self.points[..., 2] > 0

    @cached_property
    def is_present(self) -> BoolArray:
        """(rows, keypoints): the keypoint has a position. Models write any third value, so only the truth's counts."""
        return self.is_labelled if self.is_truth else (self.points[..., 0] != 0) | (self.points[..., 1] != 0)

    def compute_extents(self, mask: BoolArray | None = None) -> FloatArray:
        """Return the xywh box around each row's keypoints in `mask` (default: all), or zeros if there are none."""
        mask = np.arange(self.points.shape[1]) < self.sizes[:, None] if mask is None else mask
        boxes = np.zeros((len(mask), 4))
        for start in range(0, len(mask) if mask.size else 0, _BLOCK_ROW_COUNT):
            rows = slice(start, start + _BLOCK_ROW_COUNT)
            # With the rows as the contiguous axis, NumPy reduces with vector instructions.
            values = np.array(self.points[rows, :, :2].transpose(1, 2, 0), order="C")
            if not mask[rows].all():
                np.copyto(values, np.nan, where=~mask[rows].T[:, None])
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            boxes[rows, :2], boxes[rows, 2:] = low.T, (high - low).T
        return np.nan_to_num(boxes, copy=False)

    def take(self, rows: IntArray, axis: int = 0) -> Keypoints:
        """Return the rows at the indices `rows`. `axis` matches `ndarray.take`, as for the other columns."""
        names = ("points", "skeleton", "lacks_box", "is_excluded")
        return replace(self, **{name: getattr(self, name).take(rows, axis=axis) for name in names})

    def transform(self, factors: FloatArray, offsets: FloatArray) -> Keypoints:
        """Apply `point * factors + offsets`, both (rows, 2), to the keypoints that are not absent."""
        points, is_placed = self.points.copy(), (self.is_present | (self.points[..., 2] >= 1))[..., None]
        points[..., :2] = (points[..., :2] * factors[:, None] + offsets[:, None]).round(9) * is_placed
        return replace(self, points=points)


class Pose(NamedTuple):
    """The keypoints of one object, for readers that parse objects individually."""

    skeleton: Skeleton
    values: Sequence[float]
    """The x, y and visibility of each keypoint."""
    lacks_box: bool = False


def collect_poses(poses: Sequence[Pose | None]) -> Keypoints | None:
    """Build the column with a row for each of `poses`, or return None if all of them are None."""
    if not (present := list(filter(None, poses))):
        return None
    skeletons, indices = factorize_values([pose.skeleton for pose in present])
    rows = np.flatnonzero([pose is not None for pose in poses])
    values = np.array([value for pose in present for value in pose.values], float)
    keypoints = Keypoints.from_values(values, scatter_with_fill(indices, rows, len(poses), NO_SKELETON), skeletons)
    return replace(keypoints, lacks_box=np.array([pose is not None and pose.lacks_box for pose in poses]))


def _get_row_sizes(skeleton: IntArray, skeletons: Sequence[Skeleton]) -> IntArray:
    sizes: IntArray = np.array([*(entry.size for entry in skeletons), 0, 0])[skeleton]
    return sizes
