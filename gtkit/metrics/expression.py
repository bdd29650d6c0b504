"""Values that record their formula, so that each metric is defined once for both NumPy and spreadsheets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gtkit.utils.arrays import FloatArray

_SUM, _PRODUCT, _ATOM = range(3)


@dataclass(frozen=True)
class Expression:
    """A value, NaN where undefined, and the formula behind it, with each input's name in braces."""

    value: FloatArray
    formula: str
    precedence: int = _ATOM

    @classmethod
    def from_variable(cls, name: str, value: ArrayLike) -> Expression:
        """Return an input called `name` that has `value`."""
        return cls(np.asarray(value, float), f"{{{name}}}")

    def __add__(self, other: Expression | float) -> Expression:
        return self._apply_operator("+", np.add, _SUM, other)

    def __sub__(self, other: Expression | float) -> Expression:
        return self._apply_operator("-", np.subtract, _SUM, other)

    def __mul__(self, other: Expression | float) -> Expression:
        return self._apply_operator("*", np.multiply, _PRODUCT, other)

    def __rmul__(self, factor: float) -> Expression:
        return _to_expression(factor) * self

    def __truediv__(self, other: Expression | float) -> Expression:
        divisor = _to_expression(other)
        safe_divisor = Expression(
            np.where(divisor.value == 0, np.nan, divisor.value), divisor.formula, divisor.precedence
        )
        return self._apply_operator("/", np.divide, _PRODUCT, safe_divisor)

    def sqrt(self) -> Expression:
        return Expression(np.sqrt(self.value), f"SQRT({self.formula})")

    def dot(self, other: Expression) -> Expression:
        """Return the dot product with `other`."""
        if self.value.ndim == 0:
            return self * other
        return Expression(np.asarray(self.value @ other.value), f"SUMPRODUCT({self.formula},{other.formula})")

    def _apply_operator(
        self, symbol: str, operation: np.ufunc, precedence: int, other: Expression | float
    ) -> Expression:
        other = _to_expression(other)
        left = self.formula if self.precedence >= precedence else f"({self.formula})"
        right = other.formula if other.precedence > precedence else f"({other.formula})"
        return Expression(np.asarray(operation(self.value, other.value)), left + symbol + right, precedence)


def compute_nanmean(values: FloatArray) -> float:
    """Return the mean of the `values` that are not NaN, or NaN (without a warning) if there are none."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def build_mean(*parts: Expression) -> Expression:
    """Return the mean of the values in `parts` that are not NaN."""
    values = np.concatenate([part.value.ravel() for part in parts])
    return Expression(np.asarray(compute_nanmean(values)), f"AVERAGE({','.join(part.formula for part in parts)})")


def _to_expression(number: Expression | float) -> Expression:
    return number if isinstance(number, Expression) else Expression(np.asarray(float(number)), repr(number))
