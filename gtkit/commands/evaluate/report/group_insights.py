"""Candidate insights on the classes and slices where a model is weak."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gtkit.commands.evaluate.report import advice
from gtkit.commands.evaluate.report.tables import RATE_LABELS
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.error_analysis import ErrorAnalysis
from gtkit.evaluation.slicing import DIRECTORY_SLICING, SIZE_SLICING
from gtkit.i18n.message import _, format_count, join_messages, make_noun, make_plural
from gtkit.matching.match_table import SIZE_BUCKETS
from gtkit.metrics.intervals import FAILURE_KEYS, GroupIntervals
from gtkit.metrics.slices import SliceResults
from gtkit.reporting.metric_definitions import (
    format_number,
    format_percent,
    quote_name,
    truncate_text,
)
from gtkit.utils.arrays import Array, IntArray, argsort_by_keys

_MAX_NAMED_CLASSES = 3
_MIN_UNFOUND_CLASS_PROPORTION = 0.25
_SIGNIFICANCE_LEVEL = 0.05
_MIN_CONFUSIONS = 3
_MIN_RATE_GAP = 0.05
_CLASS_WEIGHT = 1.5  # a class is easier to act on than a slice
_FAILURE_NOUNS = {"recall": make_noun("miss"), "precision": make_noun("false alarm")}
_SIZE_TEMPLATES = {"small": _("small {things}"), "medium": _("medium-sized {things}"), "large": _("large {things}")}


class Candidate(NamedTuple):
    weight: float
    """Roughly the number of errors explained. Infinite for what must be said first."""
    text: str
    advice: str


def format_proportion(count: float, total: float, noun: str) -> str:
    """Return the subject and verb of a sentence on `count` of `total` cases, which are called `noun`."""
    if total == 1:
        return _("The one {case} is", make_noun(noun))
    if count == total:
        return _("All {cases} are", format_count(total, noun))
    if total < 10:
        return _("{part} of the {cases} {part:is|are}", int(count), format_count(total, noun))
    proportion = format_number(count / total, ".0%") if 0.01 <= count / total <= 0.99 else format_percent(count / total)
    return _("{share} of the {cases} {part:is|are}", proportion, format_count(total, noun), count)


def describe_weak_slices(analysis: ErrorAnalysis, class_rates: set[str]) -> Iterator[Candidate]:
    """Yield, per slicing, the slice with the most errors among those significantly worse than the rest.

    For `class_rates`, on which another insight names a class, a slice that its classes explain is omitted.
    """
    for result in analysis.slices:
        candidates = [
            candidate
            for rate in FAILURE_KEYS
            for candidate in _describe_weak_slice(analysis, result, rate, rate in class_rates)
        ]
        yield from sorted(candidates)[-1:]


def _find_weak_group(successes: Array, failures: Array, intervals: GroupIntervals) -> tuple[int, str, str] | None:
    """Among the groups whose interval lies below that of the rest, find the one with the most `failures`.

    Returns its index, its formatted rate and that of the rest.
    """
    candidates = np.flatnonzero(intervals.inside.high < intervals.outside.low)
    totals = successes + failures
    rate = successes[candidates] / totals[candidates]
    rest_rate = (successes.sum() - successes[candidates]) / (totals.sum() - totals[candidates])
    if not (weak_indices := np.flatnonzero(rest_rate - rate >= _MIN_RATE_GAP)).size:
        return None
    index = weak_indices[failures[candidates[weak_indices]].argmax()]
    return int(candidates[index]), format_percent(rate[index]), format_percent(rest_rate[index])


def _describe_weak_slice(
    analysis: ErrorAnalysis, result: SliceResults, rate: str, has_class_insight: bool
) -> Iterator[Candidate]:
    slicing, failures = result.slicing, result.counts[FAILURE_KEYS[rate]]
    if not (weak_group := _find_weak_group(result.counts["tp"], failures, result.intervals[rate])):
        return
    index, slice_rate, rest_rate = weak_group
    if has_class_insight and analysis.is_explained_by_class(slicing, index, rate):
        return
    value, unit, action = truncate_text(slicing.values[index]), analysis.evaluation.unit, advice.WEAK_SLICE[rate]
    location = _('where {field} is "{value}"', truncate_text(slicing.by), value)
    if slicing.by == SIZE_SLICING and slicing.values is SIZE_BUCKETS:
        location = _SIZE_TEMPLATES[value].format(make_plural("object" if rate == "recall" else "box"))
        location = _("windows on {objects}", location) if rate == "recall" and unit == "window" else location
        action = advice.SMALL_OBJECTS if (value, rate, unit) == ("small", "recall", "object") else action
    elif slicing.by == DIRECTORY_SLICING:
        location = _('in the folder "{name}"', value)
    contrast = _("{rate} is {here} for those, and {rest} for the rest", RATE_LABELS[rate], slice_rate, rest_rate)
    proportion = format_proportion(failures[index], failures.sum(), _FAILURE_NOUNS[rate])
    yield Candidate(failures[index], proportion + " " + location + ": " + contrast + ".", action)


def _find_unfound_classes(evaluation: BaseEvaluation) -> IntArray:
    """Return the classes that have positives and no true positive, by descending size. Empty if all are such."""
    positives, tp = evaluation.table.positives, evaluation.confusion.by_class["tp"]
    indices = np.flatnonzero((positives > 0) & (tp == 0) & tp.any())
    return indices[argsort_by_keys(-positives[indices])]


def describe_unfound_classes(evaluation: BaseEvaluation) -> Iterator[Candidate]:
    """Yield an insight on the classes of `evaluation` that have no true positive."""
    if not len(indices := _find_unfound_classes(evaluation)):
        return
    positives, names = evaluation.table.positives, evaluation.truth.classes.display_names
    class_count, fn, total_fn = np.count_nonzero(positives), int(positives[indices].sum()), evaluation.counts.fn.value
    listed_names = join_messages(", ", [quote_name(names[index]) for index in indices[:_MAX_NAMED_CLASSES]])
    if len(indices) > _MAX_NAMED_CLASSES:
        listed_names += " " + _("and {count:,} more", len(indices) - _MAX_NAMED_CLASSES)
    sentence = _(
        "{count:,} of {classes} {count:is|are} never found: {names}. That is {misses:,} of the {total}.",
        len(indices),
        format_count(class_count, "class"),
        listed_names,
        fn,
        format_count(total_fn, "miss"),
    )
    # The advice addresses the cause that applies to the most objects.
    labels = evaluation.predictions.label
    is_predicted = np.isin(indices, labels)
    has_match = np.isin(indices, labels[evaluation.matches.same_class_pairs.prediction]) & bool(evaluation.curves)
    causes = np.bincount(np.where(has_match, 0, np.where(is_predicted, 1, 2)), positives[indices])
    action = (advice.LOW_SCORING_CLASSES, advice.UNMATCHED_CLASSES, advice.UNPREDICTED_CLASSES)[int(causes.argmax())]
    # A few rare classes may be unfound by chance, at the miss rate of the others.
    chance = ((total_fn - fn) / (positives.sum() - fn)) ** positives[indices[0]]
    is_notable = chance < _SIGNIFICANCE_LEVEL or len(indices) >= _MIN_UNFOUND_CLASS_PROPORTION * class_count
    yield Candidate(math.inf if is_notable else 2 * fn, sentence, action)


def describe_weak_class(evaluation: BaseEvaluation, rate: str) -> Iterator[Candidate]:
    """Yield the class with the most errors among those whose `rate` is significantly below that of the others."""
    counts = evaluation.confusion.by_class
    failures = counts[FAILURE_KEYS[rate]]
    if not (weak_group := _find_weak_group(counts["tp"], failures, evaluation.confusion.class_intervals[rate])):
        return
    index, class_rate, rest_rate = weak_group
    if rate == "recall" and not counts["tp"][index]:  # reported as never found
        return
    proportion = format_proportion(int(failures[index]), int(failures.sum()), _FAILURE_NOUNS[rate])
    sentence = _(
        "{share} of the class {name}: {rate} is {here} for it, and {rest} for the other classes.",
        proportion,
        quote_name(evaluation.truth.classes.display_names[index]),
        RATE_LABELS[rate],
        class_rate,
        rest_rate,
    )
    yield Candidate(failures[index] * _CLASS_WEIGHT, sentence, advice.WEAK_CLASS[rate])


def describe_confused_pair(evaluation: BaseEvaluation) -> Iterator[Candidate]:
    """Yield an insight on the most frequent confusion of two classes in `evaluation`."""
    names = evaluation.truth.classes.display_names
    true_label, predicted_label, count = evaluation.confusion.cells
    count = count * ((true_label != predicted_label) & (np.maximum(true_label, predicted_label) < len(names)))
    if count.max(initial=0) >= _MIN_CONFUSIONS:
        cell = count.argmax()
        pair = _(
            "{actual} taken for {predicted}",
            quote_name(names[true_label[cell]]),
            quote_name(names[predicted_label[cell]]),
        )
        template = (
            _("The commonest mix-up is {pair} ({times}).")
            if np.count_nonzero(count == count[cell]) == 1
            else _("One of the commonest mix-ups is {pair} ({times}).")
        )
        yield Candidate(2 * count[cell], template.format(pair, format_count(count[cell], "time")), advice.CONFUSED_PAIR)
