"""Estimate the width of a table, from which the print style sheet derives a font size at which every column fits."""

from collections.abc import Mapping, Sequence
from typing import Any

from gtkit.reporting.model import Matrix
from gtkit.writers.theme import MAX_HORIZONTAL_HEADERS

# The Content-Security-Policy forbids inline styles, so a width is one of these CSS classes. Widths are in em.
WIDTH_BY_CLASS = {f"width-{step}": round(40 * 1.05**step, 1) for step in range(90)}
_CHARACTER_WIDTH, _PADDING = 0.68, 1.4
_MAX_LABEL_WIDTH = 14  # blocks.css truncates a longer matrix label
_MIN_PROSE_WIDTH = 16  # blocks.css wraps prose at this width or more
_BAR_WIDTH = 4.4  # the padding that blocks.css adds for a bar
_ROTATED_HEADER_WIDTH, _NARROW_PADDING, _MIN_CELL_WIDTH = 1.6, 0.65, 3.5


def get_matrix_width_class(matrix: Matrix, cell_texts: Sequence[Sequence[str]]) -> str:
    """Return the width class of `matrix`, whose cells show `cell_texts`."""
    widths = [_CHARACTER_WIDTH * max(map(len, texts)) for texts in zip(*cell_texts, strict=True)]
    if len(matrix.columns) > MAX_HORIZONTAL_HEADERS:
        widths = [max(width, _ROTATED_HEADER_WIDTH) + _NARROW_PADDING for width in widths]
    else:
        header_widths = (min(_measure_longest_word(name), _MAX_LABEL_WIDTH) for name in matrix.columns)
        widths = [max(*pair, _MIN_CELL_WIDTH) + _PADDING for pair in zip(widths, header_widths, strict=True)]
    return _find_width_class(_MAX_LABEL_WIDTH + _PADDING + sum(widths))


def get_table_width_class(titles: Sequence[str], columns: Sequence[Mapping[str, Any]]) -> str:
    """Return the width class of the table with `titles` and the serialized `columns`."""
    widths = (
        _MIN_PROSE_WIDTH if column["css_class"] == "prose" else _measure_text(max(column["texts"], key=len))
        for column in columns
    )
    pairs = zip(map(_measure_longest_word, titles), widths, strict=True)
    bar_count = sum(column["css_class"] == "number bar" for column in columns)
    return _find_width_class(sum(max(pair) + _PADDING for pair in pairs) + bar_count * _BAR_WIDTH)


def _measure_longest_word(text: str) -> float:
    return max(map(_measure_text, text.split()), default=0)


def _measure_text(text: str) -> float:
    """Return the width of `text`. A character beyond the Latin scripts may be 1 em wide."""
    return sum(_CHARACTER_WIDTH if ord(character) < 0x250 else 1 for character in text)


def _find_width_class(width: float) -> str:
    return min(WIDTH_BY_CLASS, key=lambda name: (WIDTH_BY_CLASS[name] < width, abs(WIDTH_BY_CLASS[name] - width)))
