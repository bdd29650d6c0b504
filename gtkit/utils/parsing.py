"""Parse numbers with decimal points or commas, thousands separators and percent signs."""

import math
import re
from collections.abc import Iterable, Sequence

_AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_NUMBER = re.compile(r"[-+]?[\d\s.,']*?([.,])\d+([eE][-+]?\d+)?\s?%?")
_GROUPED_NUMBER = re.compile(r"[-+]?\d{1,3}(?:([\s'])\d{3})+([.,]\d+)?|[-+]?\d{1,3}(?:([.,])\d{3})+(?!\3)[.,]\d+")
_MAX_NUMBER_LENGTH = 50  # bounds the backtracking of the patterns


def parse_float(text: str) -> float:
    """Parse one number. Return NaN if `text` is not a number, or is ambiguous as `1,234` is."""
    return parse_floats([text.strip()])[0]


def parse_floats(texts: Sequence[str]) -> list[float]:
    """Parse the `texts` of one file, where an unambiguous number such as `0,5` determines the separators of the rest.

    An item that is invalid or still ambiguous becomes NaN.
    """
    decimal_separator = find_decimal_separator(texts) or "."
    matches = (_GROUPED_NUMBER.fullmatch(text[:_MAX_NUMBER_LENGTH]) for text in texts if "," in text and "." in text)
    thousands_separator = next((match[3] for match in matches if match and match[3]), None)
    return [_parse_with_separators(text, decimal_separator, thousands_separator) for text in texts]


def is_ambiguous_number(text: str) -> bool:
    """Whether the separator in `text` may mark either thousands or decimals, as in `1,234`."""
    return _AMBIGUOUS_NUMBER.fullmatch(text) is not None


def find_decimal_separator(texts: Iterable[str]) -> str | None:
    """Return the decimal separator of the first of `texts` that has an unambiguous one."""
    matches = (_DECIMAL_NUMBER.fullmatch(text[:_MAX_NUMBER_LENGTH]) for text in texts if not is_ambiguous_number(text))
    return next((match[1] for match in matches if match and match[0].count(match[1]) == 1), None)


def _parse_with_separators(text: str, decimal_separator: str, thousands_separator: str | None) -> float:
    if "_" in text:  # `float` would read the class name 1_2 as 12
        return math.nan
    if decimal_separator not in text and is_ambiguous_number(text):
        is_grouped = thousands_separator and thousands_separator in text
        return float(text.replace(thousands_separator or "", "")) if is_grouped else math.nan
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return _parse_formatted_number(text)


def _parse_formatted_number(text: str) -> float:
    """Parse a number with thousands separators or a percent sign."""
    if match := _GROUPED_NUMBER.fullmatch(text[:_MAX_NUMBER_LENGTH].rstrip("% ")):
        text = text.replace(match[1] or match[3], "")
    try:
        return float(text.replace(",", ".").removesuffix("%").strip() + "e-2" * text.endswith("%"))
    except ValueError:
        return math.nan
