"""JSON serialization of the confusion matrix and the error analysis."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gtkit.commands.evaluate.report.requirements import serialize_requirements
from gtkit.commands.evaluate.report.tables import MAX_DENSE_LABELS
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.error_analysis import ErrorAnalysis
from gtkit.metrics.confusion import ConfusionCells, build_dense_matrix
from gtkit.metrics.rates import nan_to_none
from gtkit.reporting.model import Table

_MAX_LABEL_ERRORS = 100


def serialize_confusion(labels: Sequence[str], cells: ConfusionCells, *, has_true_negatives: bool) -> dict[str, Any]:
    """Return `labels` with the dense `matrix` of `cells`, or past `MAX_DENSE_LABELS` with the `cells` themselves."""
    names = list(map(str, labels))
    if len(labels) > MAX_DENSE_LABELS:
        return {"labels": names, "cells": np.column_stack(cells).tolist()}
    matrix = build_dense_matrix(cells, len(labels)).tolist()
    if not has_true_negatives:
        matrix[-1][-1] = None
    return {"labels": names, "matrix": matrix}


def serialize_analysis(analysis: ErrorAnalysis, tables: Mapping[str, Callable[[], Table]]) -> dict[str, Any]:
    """Return the JSON fields of `analysis`. `tables` holds the report's table builders."""
    evaluation, errors, label_errors = analysis.evaluation, analysis.errors, tables["label_errors"]()
    return {
        "passed": all(result.passed for result in evaluation.requirement_results)
        if evaluation.requirement_results
        else None,
        "gates": serialize_requirements(evaluation.requirement_results),
        "threshold": _serialize_threshold(evaluation),
        **{key: tables[key]().to_records() for key in ("advice", "class_advice", "reasons", "slices")},
        "errors": errors and {"ap": nan_to_none(errors.ap), "types": tables["errors"]().to_records()},
        "calibration": {
            "ece": nan_to_none(evaluation.calibration.expected_error),
            "bins": tables["calibration"]().to_records(),
        },
        "label_errors": {
            "count": len(label_errors),
            "first": label_errors.truncate_rows(_MAX_LABEL_ERRORS).to_records(),
        },
    }


def serialize_miss_rates(evaluation: BaseEvaluation, tables: Mapping[str, Callable[[], Table]]) -> dict[str, Any]:
    """Return the log-average miss rate of `evaluation`, and the miss rate curves in `tables`."""
    curves = {"per_image": "miss_rates", "per_window": "window_miss_rates"}
    points = {name: tables[key]().to_records() for name, key in curves.items() if key in tables}
    return {"log_average": nan_to_none(evaluation.miss_rates.log_average), **points}


def _serialize_threshold(evaluation: BaseEvaluation) -> dict[str, Any]:
    rule, by_class = evaluation.options.rule, evaluation.operating_point.by_class
    return {
        "score": evaluation.threshold,
        "classes": None
        if by_class is None
        else dict(zip(evaluation.truth.classes.display_names, by_class.tolist(), strict=True)),
        "rule": rule and str(rule),
        "chosen_on_this_data": rule is not None,
    }
