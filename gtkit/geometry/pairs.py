"""The sparse result of an overlap search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gtkit.utils.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Pairs:
    """Row indices of predictions and of truth, with their overlap: IoU, or the fraction inside a crowd region."""

    prediction: IntArray
    truth: IntArray
    overlap: FloatArray

    def __len__(self) -> int:
        return len(self.overlap)

    def __getitem__(self, rows: IntArray | BoolArray) -> Self:
        return type(self)(self.prediction[rows], self.truth[rows], self.overlap[rows])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Concatenate `parts`, which may be empty."""
        return cls(
            np.concatenate([np.empty(0, np.intp), *(part.prediction for part in parts)]),
            np.concatenate([np.empty(0, np.intp), *(part.truth for part in parts)]),
            np.concatenate([np.empty(0), *(part.overlap for part in parts)]),
        )


def clamp_iou_threshold(iou: float) -> float:
    """Return `iou` capped just below 1, since rounding may give identical boxes an IoU below 1."""
    return min(iou, 1 - 1e-10)
