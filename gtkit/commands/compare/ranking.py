"""Select the metric that ranks the sets of a comparison, and order them by it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gtkit.commands.compare.report.set_summary import SetSummaries, SetSummary

_MAX_BALANCED_RATIO = 3  # of the largest class to the smallest


@dataclass(frozen=True)
class Ranking:
    key: str
    values: Mapping[str, float]
    """The metric `key` of each set, or NaN where it is undefined."""

    @cached_property
    def names(self) -> list[str]:
        """The best set first. Tied sets keep the order of `values`."""
        return sorted(self.values, key=lambda name: math.inf if math.isnan(self.values[name]) else -self.values[name])


def rank_sets(set_summaries: SetSummaries, key: str) -> Ranking:
    """Rank `set_summaries` by their own values of the metric `key`."""
    values = {name: summary.metrics[key] for name, summary in set_summaries.items()}
    return Ranking(key, {name: math.nan if value is None else value for name, value in values.items()})


def select_ranking_metric(set_summaries: SetSummaries) -> str:
    """Return "ap" if all `set_summaries` have it, as it is independent of the score threshold; otherwise "f1"."""
    return "f1" if any(set_summary.metrics["ap"] is None for set_summary in set_summaries.values()) else "ap"


def select_label_metric(baseline: SetSummary) -> str:
    """Return the ranking metric for a truth without boxes. Accuracy would reward ignoring the rare classes."""
    class_sizes = baseline.classes.get_column("total").values
    class_sizes = np.append(class_sizes, baseline.image_count - class_sizes.sum())  # the negative class
    class_sizes = class_sizes[class_sizes > 0]
    is_balanced = class_sizes.max() <= _MAX_BALANCED_RATIO * class_sizes.min()
    if not baseline.is_multiclass:
        # F1 ignores true negatives, so it suits only a rare positive class.
        return "f1" if not is_balanced and class_sizes[0] < class_sizes[-1] else "accuracy"
    return "accuracy" if is_balanced and not baseline.is_multi_label else "macro_f1"
