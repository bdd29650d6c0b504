"""The array operations that the engine is built from."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gtkit.utils.parallel import CORE_COUNT

Array = NDArray[Any]
FloatArray = NDArray[np.float64]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]


def map_in_threads[Item, Value](function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """Apply `function` to each of `items` in a thread pool. This suits NumPy code, which releases the GIL."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(CORE_COUNT) as pool:
        return list(pool.map(function, items))


def factorize_values[Key: Hashable](values: Sequence[Key]) -> tuple[list[Key], IntArray]:
    """Return the distinct `values` in order of first occurrence, and the index of each value among them."""
    index_by_value = {value: index for index, value in enumerate(dict.fromkeys(values))}
    return list(index_by_value), np.fromiter(map(index_by_value.__getitem__, values), np.int32, len(values))


def argsort_by_keys(*keys: Array) -> IntArray:
    """Return the indices that stably sort the rows by `keys`, most significant first.

    Sorting plain integers is many times faster than `lexsort`. So this is a radix sort: each pass packs as many key
    bits as fit above the row index into one integer, and sorts those, from the least significant bits up.
    """
    row_count = len(keys[0])
    if row_count < 2_000:
        return np.lexsort(keys[::-1])
    row_bits = row_count.bit_length()
    order: IntArray | None = None
    for digit in _pack_digits(keys, 64 - row_bits):
        packed = (digit if order is None else digit.take(order)) << row_bits
        packed |= np.arange(row_count, dtype=np.uint64)
        packed.sort()
        packed &= (1 << row_bits) - 1
        order = packed.view(np.int64) if order is None else order.take(packed.view(np.int64))
    return np.arange(row_count) if order is None else order


def _pack_digits(keys: Sequence[Array], digit_bits: int) -> Iterator[Array]:
    """Yield the concatenated bits of `keys` in digits of `digit_bits` bits. The caller discards any higher bits."""
    digit: Any = 0
    used_bits = 0
    for key in reversed(keys):
        bits = _to_ordered_bits(key)
        width = int(bits.max()).bit_length()
        while width:
            bit_count = min(width, digit_bits - used_bits)
            digit = digit | bits << used_bits if used_bits else bits
            used_bits, width = used_bits + bit_count, width - bit_count
            if width:
                bits = bits >> bit_count
            if used_bits == digit_bits:
                yield digit
                used_bits = 0
    if used_bits:
        yield digit


def _to_ordered_bits(key: Array) -> Array:
    """Return unsigned integers that sort as `key` does, without the high and low bits that are common to all."""
    if key.dtype.kind == "f":
        raw = np.asarray(key, np.float64).view(np.int64)
        signed = np.abs(key, dtype=np.float64).view(np.int64)
        signed *= (raw >> 63) | 1
    else:
        signed = key.astype(np.int64)
    signed -= signed.min()
    bits = signed.view(np.uint64)
    if key.dtype.kind == "f" and (varying := int(np.bitwise_or.reduce(bits))):
        bits >>= (varying & -varying).bit_length() - 1
    return bits


def mark_group_starts(*keys: Array) -> BoolArray:
    """Return a mask that is true at the first row of each run of equal `keys`."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def sort_unique(values: IntArray) -> IntArray:
    """Return the distinct `values`, sorted. `np.unique` hashes them, which is 60 times slower for a few million."""
    values = np.sort(values)
    return values.compress(mark_group_starts(values))


def rank_within_group(starts: BoolArray) -> IntArray:
    """Return each row's zero-based index within its group, where the mask `starts` marks each group's first row."""
    start_indices = np.flatnonzero(starts)
    return np.arange(len(starts)) - np.repeat(start_indices, np.diff(start_indices, append=len(starts)))


def compute_prefix_counts(flags: BoolArray) -> IntArray:
    """Return the number of true `flags` before each index, followed by the total."""
    counts = np.zeros(len(flags) + 1, np.int32)
    np.cumsum(flags, out=counts[1:])
    return counts


def argmin_by_group(group: IntArray, *sort_keys: Array) -> IntArray:
    """Return, for each distinct value of `group`, the index of the row that sorts first by `sort_keys`."""
    order = argsort_by_keys(group, *sort_keys)
    return order[mark_group_starts(group[order])]


def concatenate_ranges(starts: IntArray, counts: IntArray) -> IntArray:
    """Concatenate `arange(start, start + count)` for each pair of `starts` and `counts`."""
    ranges: IntArray = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return ranges


def split_into_batches(weights: IntArray, batch_weight: int) -> list[slice]:
    """Return consecutive slices of `weights` that each sum to about `batch_weight`."""
    cumulative = np.cumsum(weights)
    boundaries = (
        np.searchsorted(cumulative, np.arange(batch_weight, cumulative[-1] if len(cumulative) else 0, batch_weight)) + 1
    )
    return [slice(start, stop) for start, stop in pairwise(sorted({0, *boundaries.tolist(), len(weights)}))]


def indices_to_mask(indices: IntArray, length: int) -> BoolArray:
    """Return a mask of `length` items that is true at `indices`."""
    mask = np.zeros(length, bool)
    mask[indices] = True
    return mask


def scatter_with_fill(values: Array, indices: IntArray, length: int, fill_value: float) -> Array:
    """Return an array of `length` items with `values` at `indices`, and `fill_value` elsewhere."""
    result = np.full(length, fill_value, values.dtype)
    result[indices] = values
    return result


def take_with_fill(values: Array, indices: IntArray, fill_value: float = np.nan) -> Array:
    """Return `values[indices]`, with `fill_value` wherever `indices` is -1."""
    result = np.full((len(indices), *values.shape[1:]), fill_value, values.dtype)
    result[indices >= 0] = values[indices[indices >= 0]]
    return result
