"""Load the ground truth of a comparison, and decide whether sets join it by image or by row."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.loading import Input, is_label_array, load_input, load_paired_labels
from gtkit.i18n.message import _
from gtkit.options.compare import CompareOptions
from gtkit.utils.normalization import casefold_name, normalize_id
lazy from gtkit.formats.label_arrays import load_label_arrays
lazy from gtkit.formats.tabular.column_mapping import is_prediction_column, split_class_column

type PairLoader = Callable[[Input], tuple[AnnotationSet, AnnotationSet]]


@dataclass(frozen=True)
class Truth:
    labels: AnnotationSet
    holds_predictions: bool = False
    """The input is a table of true and predicted labels, so it is also one of the sets."""
    load_pair: PairLoader | None = None
    """If rows name no image, loads a set together with its own copy of the truth."""


def load_truth(source: Input, options: CompareOptions) -> Truth:
    """Load `source`, which may also be `y_true` or a table of true and predicted labels, with `options`."""
    if is_label_array(source, source):
        return Truth(
            load_label_arrays(source, source, options)[0], load_pair=partial(load_label_arrays, source, options=options)
        )
    try:
        labels = load_input(source, options, "labels")
    except InputError as error:
        if error.finding.code == FindingCode.BAD_HEADER:  # a table with both labels needs no image column
            with suppress(InputError):
                labels = load_paired_labels(source, options)[0]
                return Truth(labels, True, partial(_load_table_pair, labels, options))
        raise
    unread_names = set(labels.source.column_names) - set(labels.source.columns.values())
    return Truth(
        labels,
        labels.boxes is None
        and not isinstance(source, AnnotationSet)
        and any(is_prediction_column(name) or split_class_column(name) for name in unread_names),
    )


def load_predictions(source: Input, truth: AnnotationSet, options: CompareOptions) -> AnnotationSet:
    """Load `source` with `options`, as a set of predictions for `truth`."""
    class_names = truth.classes.display_names if truth.boxes is None else ()
    return load_input(source, options, "predictions", truth_source=truth.source, truth_classes=class_names)


def _load_table_pair(
    truth: AnnotationSet, options: CompareOptions, source: Input
) -> tuple[AnnotationSet, AnnotationSet]:
    """Load both label columns of `source`. Raise `InputError` unless its true labels are those of `truth`, in order."""
    own_truth, predictions = load_paired_labels(source, options)
    if list_labels(own_truth) != list_labels(truth):
        message = _("The true labels of this table differ from those of {file}.", truth.source.name)
        remedy = _("List the same cases in the same order, or add an 'image' column to each table.")
        raise InputError(FindingCode.UNRELATED_SETS, message, remedy, own_truth.source.path)
    return own_truth, predictions


def list_labels(truth: AnnotationSet) -> list[tuple[int, int | str]]:
    """Return the image index and the normalized label of each row of `truth`."""
    keys = np.array([normalize_id(casefold_name(name)) for name in truth.classes.display_names], object)
    return list(zip(truth.image.tolist(), keys[truth.label].tolist(), strict=True))
