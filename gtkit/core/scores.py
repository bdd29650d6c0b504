"""The scale that a set's scores are on."""

import numpy as np

from gtkit.core.types import ScoreScale
from gtkit.utils.arrays import FloatArray

MAX_SCORES: dict[ScoreScale, float] = {"unit": 1, "percent": 100}
_ROUNDING_ERROR = 1e-6


def infer_score_scale(scores: FloatArray) -> ScoreScale:
    """Return "unit" for 0..1, "percent" for `scores` that exceed 50 within 0..100, and otherwise "raw".

    Scores of -inf mark rows that no threshold accepts, and are ignored.
    """
    lowest, highest = scores.min(initial=0, where=scores > -np.inf), scores.max(initial=0)
    if lowest < 0 or highest > 100 + _ROUNDING_ERROR:
        return "raw"
    return "unit" if highest <= 1 + _ROUNDING_ERROR else "percent" if highest > 50 else "raw"
