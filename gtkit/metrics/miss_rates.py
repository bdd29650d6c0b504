"""The miss rate at fixed false positive rates (FPPI and FPPW), as pedestrian detection benchmarks define it."""

import math
from dataclasses import dataclass

import numpy as np

from gtkit.metrics.curves import Curves
from gtkit.utils.arrays import FloatArray, IntArray, take_with_fill

_FPPI_POINTS = 10.0 ** np.linspace(-2, 0, 9)
_FPPW_POINTS = np.array([1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1])


@dataclass(frozen=True)
class MissRates:
    false_positive_rate: FloatArray
    """False positives per image, or per background window."""
    threshold: FloatArray
    """The threshold with the highest recall at that rate, or NaN if none gives a true positive."""
    miss_rate: FloatArray

    @property
    def log_average(self) -> float:
        if not len(self.miss_rate):
            return math.nan
        return float(np.exp(np.log(np.maximum(self.miss_rate, 1e-10)).mean()))


_NO_MISS_RATES = MissRates(np.empty(0), np.empty(0), np.empty(0))


def compute_miss_rates_per_image(curves: Curves | None) -> MissRates:
    """Return the miss rates of `curves` by false positives per image, counting images without objects too."""
    return (
        _sample_miss_rates(curves, _FPPI_POINTS, len(curves.table.truth.images), curves.points.fp)
        if curves
        else _NO_MISS_RATES
    )


def compute_miss_rates_per_window(curves: Curves | None) -> MissRates:
    """Return the miss rates of `curves` by false positives per window, counting only background windows."""
    if not curves or not (negatives := curves.background_count):
        return _NO_MISS_RATES
    return _sample_miss_rates(
        curves, _FPPW_POINTS, negatives, negatives - curves.count_at_thresholds(curves.points.score)["tn"]
    )


def _sample_miss_rates(curves: Curves, max_rates: FloatArray, trial_count: int, false_positives: IntArray) -> MissRates:
    """Return the miss rate at the last point within each of `max_rates`, without interpolation."""
    points, positives = curves.points, curves.table.positives.sum()
    if not positives:
        return _NO_MISS_RATES
    last = false_positives.searchsorted(max_rates * trial_count + 1e-9, "right") - 1
    return MissRates(
        max_rates,
        curves.round_thresholds(take_with_fill(points.score, last)),
        1 - take_with_fill(points.tp, last, 0) / positives,
    )
