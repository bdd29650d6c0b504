"""Convert the tensors of any framework and device to NumPy arrays."""

from typing import Any

import numpy as np

from gtkit.core.format_traits import FormatTraits
from gtkit.i18n.message import _
from gtkit.utils.arrays import Array, FloatArray

ARRAY_TRAITS = FormatTraits(_("arrays"))
_SIGNIFICAND_BITS = {"bfloat16": 8, "float16": 11, "float32": 24}
_DECIMAL_SCALES = 10.0 ** np.arange(13)


def convert_to_numpy(value: Any) -> Array:
    """Return `value`, a tensor, an array, a scalar or a nested list of those, as an array that may share its memory."""
    if isinstance(value, list | tuple):
        has_tensors = not {int, float, str}.issuperset(map(type, value))
        return np.array(list(map(convert_to_numpy, value)) if has_tensors else value)
    for method_name in ("detach", "cpu"):
        value = getattr(value, method_name)() if hasattr(value, method_name) else value
    if "bfloat16" in str(getattr(value, "dtype", "")):  # NumPy has no such type
        value = value.float() if hasattr(value, "float") else np.asarray(value, np.float32)
    try:
        array = np.asarray(value.numpy() if hasattr(value, "numpy") else value)
    except TypeError, RuntimeError:  # a device array without `cpu`, such as CuPy's
        array = np.asarray(value.tolist())
    return np.array(array.tolist()) if array.dtype == object else array


def count_dimensions(value: Any) -> int:
    """Return the number of dimensions of `value` without converting it. A list is measured by its first item."""
    if isinstance(value, list | tuple):
        return 1 + (count_dimensions(value[0]) if value else 0)
    return len(value.shape) if hasattr(value, "shape") else 0


def round_scores(scores: FloatArray, original: Any) -> FloatArray:
    """Round `scores` to the shortest decimals that identify them in the floating-point type of `original`.

    Otherwise float32(0.7), which is below 0.7, would fail that threshold. The order of the scores is preserved.
    """
    original = original[0] if isinstance(original, list | tuple) and original else original
    dtype_name = str(getattr(original, "dtype", ""))
    bit_count = next((count for name, count in _SIGNIFICAND_BITS.items() if name in dtype_name), None)
    if bit_count is None:
        return scores
    candidates = np.rint(scores[:, None] * _DECIMAL_SCALES) / _DECIMAL_SCALES
    significands, exponents = np.frexp(candidates)
    is_equivalent = np.ldexp(np.rint(np.ldexp(significands, bit_count)), exponents - bit_count) == scores[:, None]
    shortest = candidates[np.arange(len(scores)), is_equivalent.argmax(axis=1)]
    return np.where(is_equivalent.any(axis=1), shortest, scores)
