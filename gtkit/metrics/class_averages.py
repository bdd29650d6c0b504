"""Averages of per-class rates, as in scikit-learn's `classification_report`.

A class that is never predicted has no precision. Omitting it would reward a classifier for ignoring a class, so it
counts as 0. A class that is neither true nor predicted has no F1, and is omitted.
"""

import numpy as np

from gtkit.metrics.expression import Expression


def build_macro_average(rates: Expression, f1: Expression) -> Expression:
    """Return the mean of `rates` over the classes whose `f1` is defined."""
    class_count = Expression(np.asarray(np.count_nonzero(~np.isnan(f1.value))), f"COUNT({f1.formula})")
    return _sum_defined(rates) / class_count


def build_weighted_average(rates: Expression, weights: Expression) -> Expression:
    """Return the mean of `rates` by `weights`."""
    return Expression(np.nan_to_num(rates.value), rates.formula).dot(weights) / _sum_defined(weights)


def _sum_defined(values: Expression) -> Expression:
    return Expression(np.asarray(np.nansum(values.value)), f"SUM({values.formula})")
