"""Format numbers and dictionary-encode columns for the HTML page."""

import math
from dataclasses import dataclass

import numpy as np

from gtkit.reporting.localization import Language
from gtkit.reporting.metric_definitions import MIN_SHOWN_P_VALUE, UNDEFINED, get_number_spec
from gtkit.reporting.model import Column, ValueType
from gtkit.utils.escaping import escape_control_characters
from gtkit.utils.natural_order import make_natural_sort_key


@dataclass(frozen=True)
class EncodedColumn:
    """A column as indices into its sorted distinct values, so that sorting by `codes` sorts by value."""

    texts: list[str]
    codes: list[int]
    null_code: int
    """The code of a missing value, which is the last index of `texts`."""


def format_cell_value(value: float, kind: ValueType, language: Language) -> str:
    """Format `value` of the type `kind` in `language`."""
    if not math.isfinite(value):
        return language(UNDEFINED)
    if kind == "p_value" and value < MIN_SHOWN_P_VALUE:
        return language.digits(f"<{MIN_SHOWN_P_VALUE}")
    return language.digits(format(value, get_number_spec(value, kind)))


def encode_column(column: Column, language: Language) -> EncodedColumn:
    """Dictionary-encode `column`, with its values formatted in `language`."""
    if column.names is None:
        values = column.values.astype(float)
        numbers = np.unique(values[np.isfinite(values)])
        codes = np.where(np.isfinite(values), numbers.searchsorted(values), len(numbers))
        texts = [format_cell_value(number, column.kind, language) for number in numbers.tolist()]
        return EncodedColumn([*texts, "" if column.optional else language(UNDEFINED)], codes.tolist(), len(texts))
    cells = column.to_list(escape_control_characters)
    texts = sorted(dict.fromkeys(filter(None, cells)), key=make_natural_sort_key)
    code_by_text = {text: code for code, text in enumerate(texts)}
    return EncodedColumn([*texts, ""], [code_by_text.get(cell, len(texts)) for cell in cells], len(texts))
