"""Metrics that have the same keys overall and per class."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gtkit.utils.arrays import Array, FloatArray


@dataclass(frozen=True)
class ClassMetrics:
    """An undefined value is NaN."""

    overall: dict[str, float]
    by_class: dict[str, Array]


def divide_or_nan(totals: ArrayLike, counts: ArrayLike) -> FloatArray:
    """Return `totals / counts`, with NaN where `counts` is 0."""
    is_zero = np.asarray(counts) == 0
    divisors = np.where(is_zero, np.nan, counts)
    return np.asarray(totals / divisors)
