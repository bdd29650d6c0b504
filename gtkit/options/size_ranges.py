"""Parse the values of `--size-range`."""

import math
import re
from dataclasses import dataclass

from gtkit.utils.parsing import parse_float

# A name has no space, hyphen or dot, so that it can be part of a metric's key in --require.
_SIZE_RANGE = re.compile(r"(\w+)\s*=([^:]*):([^:]*)")


@dataclass(frozen=True)
class SizeRange:
    """A range of areas in square pixels. As in COCO, it includes both bounds."""

    name: str
    min_area: float
    max_area: float


def parse_size_range(text: str) -> SizeRange | None:
    """Parse `text` such as `tiny=0:256`, `tiny=:16x16` or `huge=200x200:`. Return None if it is invalid."""
    if not (match := _SIZE_RANGE.fullmatch(text.strip())):
        return None
    min_area, max_area = _parse_area(match[2], 0), _parse_area(match[3], math.inf)
    return SizeRange(match[1], min_area, max_area) if min_area < max_area else None


def _parse_area(text: str, default: float) -> float:
    """Return the area that `text` gives as a number or as WxH, `default` if it is blank, or NaN if it is invalid."""
    if not text.strip():
        return default
    factors = [parse_float(factor.strip()) for factor in re.split("[xX*]", text, maxsplit=1)]
    return math.prod(factors) if all(factor >= 0 for factor in factors) else math.nan
