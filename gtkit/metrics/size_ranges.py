"""Counts, rates, AP and AR within the user's own ranges of object area."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.geometry.areas import compute_object_areas, compute_prediction_areas
from gtkit.i18n.message import _
from gtkit.matching.match_table import MatchTable
from gtkit.metrics.class_metrics import ClassMetrics
from gtkit.metrics.expression import compute_nanmean
from gtkit.metrics.rates import Counts, compute_rates
from gtkit.options.size_ranges import SizeRange
from gtkit.utils.arrays import Array, BoolArray, FloatArray

AVERAGE_KEYS = ("ap", "ap50", "ar")


@dataclass(frozen=True)
class SizeMasks:
    """The rows of each set whose area is in one range."""

    truth: BoolArray
    predictions: BoolArray


def evaluate_size_ranges(
    table: MatchTable, size_ranges: list[SizeRange], compute_averages: Callable[[SizeMasks], dict[str, FloatArray]]
) -> dict[str, ClassMetrics]:
    """Return the metrics of `table` in each of `size_ranges`, by name.

    `compute_averages` returns the `AVERAGE_KEYS` per class, or no keys where they are undefined.
    """
    if table.truth.is_normalized or table.predictions.is_normalized:
        message = _("--size-range needs areas in pixels, but the boxes are fractions of images of unknown size.")
        raise InputError(FindingCode.BAD_OPTION, message, _("Give --images DIR or --image-size WxH."))
    areas = compute_object_areas(table.truth), compute_prediction_areas(table.predictions)
    undefined = dict.fromkeys(AVERAGE_KEYS, np.full(len(table.truth.classes), np.nan))
    results = {}
    for size_range in size_ranges:
        masks = SizeMasks(*((area >= size_range.min_area) & (area <= size_range.max_area) for area in areas))
        counts, averages = _count_outcomes(table, masks), undefined | compute_averages(masks)
        totals = _add_rates({key: values.sum() for key, values in counts.items()})
        results[size_range.name] = ClassMetrics(
            {key: value.item() for key, value in totals.items()}
            | {key: compute_nanmean(values) for key, values in averages.items()},
            _add_rates(counts) | averages,
        )
    return results


def _count_outcomes(table: MatchTable, masks: SizeMasks) -> dict[str, Array]:
    """As in a slice, a true positive or a false negative has its object's area, and a false positive its own."""
    entries, truth, predictions = table.entries, table.truth, table.predictions
    outcomes = {
        "tp": (truth.label, masks.truth, entries.truth[entries.tp]),
        "fp": (predictions.label, masks.predictions, entries.prediction[entries.fp]),
        "fn": (truth.label, masks.truth, entries.truth[entries.fn]),
    }
    return {
        key: np.bincount(labels[rows[is_in_range[rows]]], minlength=len(truth.classes))
        for key, (labels, is_in_range, rows) in outcomes.items()
    }


def _add_rates(counts: dict[str, Array]) -> dict[str, Array]:
    rates = compute_rates(Counts.from_table(counts))
    total = counts["tp"] + counts["fn"]
    return {"total": total, **counts, **{key: rates[key].value for key in ("precision", "recall", "f1")}}
