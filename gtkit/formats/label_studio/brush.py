"""Label Studio's brush masks: the RGBA pixels of the image in the bit-packed run lengths of `@thi.ng/rle-pack`."""

import numpy as np

from gtkit.utils.arrays import BoolArray

_CHANNEL_COUNT = 4


def decode_brush(data: bytes, width: int, height: int) -> BoolArray:
    """Return the (height, width) mask of the pixels in `data` with a nonzero alpha. Raise `ValueError` if invalid."""
    bits, offset = f"{int.from_bytes(data):0{8 * len(data)}b}", 0

    def read_bits(count: int) -> int:
        nonlocal offset
        offset += count
        return int(bits[offset - count : offset], 2)

    value_count, word_size = read_bits(32), read_bits(5) + 1
    if value_count != width * height * _CHANNEL_COUNT:
        raise ValueError(f"`rle` holds {value_count} values for {width}x{height} pixels")
    length_sizes = [read_bits(4) + 1 for _index in range(4)]
    mask, start = np.zeros(width * height, bool), 0
    while start < value_count:
        is_repeated, length = read_bits(1), read_bits(length_sizes[read_bits(2)]) + 1
        for run_length in [length] if is_repeated else [1] * length:
            if read_bits(word_size):  # alpha is the last channel, so these are the pixels whose alpha is in the run
                mask[start // _CHANNEL_COUNT : (start + run_length) // _CHANNEL_COUNT] = True
            start += run_length
    return mask.reshape(height, width)
