"""Cell styles. A style is a tuple of keys of `_STYLE_PARTS` and number formats; later parts override earlier ones."""

import math
import re
from functools import cache
from typing import Any

from gtkit.reporting.metric_definitions import MIN_SHOWN_P_VALUE, get_number_spec
from gtkit.reporting.model import ValueType
from gtkit.writers.theme import BORDER_COLOR, GREY, NAVY, SERIES_COLORS, SHADES, TILE_COLOR

Style = tuple[str, ...]

_STYLE_PARTS: dict[str, dict[str, Any]] = {
    "title": {"font_size": 18, "bold": True, "font_color": NAVY},
    "subtitle": {"font_size": 11.5, "bold": True, "font_color": GREY, "text_wrap": True},
    "lead": {"font_size": 14, "bold": True, "text_wrap": True},
    "body": {"text_wrap": True},
    "note": {"font_size": 10, "font_color": GREY, "text_wrap": True},
    "warning": {"font_color": "#7F3F00", "bg_color": "#FFE9CC", "text_wrap": True},
    "heading": {"font_size": 12, "bold": True, "font_color": NAVY},
    "header": {"bold": True, "font_color": "#FFFFFF", "bg_color": NAVY},
    "axis": {"bold": True, "bg_color": "#E7EBF3", "font_color": NAVY, "border": 1, "border_color": "#FFFFFF"},
    "cell": {"bottom": 1, "bottom_color": BORDER_COLOR},
    "matrix cell": {"border": 1, "border_color": "#EDEDED", "align": "center"},
    "input": {"bg_color": "#FFF59D", "border": 1, "bottom_color": "#000000", "bold": True},
    "choice": {"bg_color": "#FFF59D", "num_format": "@"},
    "alert": {"font_color": "#9C0006", "bg_color": "#FFC7CE", "bold": True},
    "tile": {"bg_color": TILE_COLOR, "align": "left", "indent": 1},
    "tile label": {"bold": True, "font_color": NAVY, "top": 2, "top_color": NAVY},
    "tile value": {"font_size": 26, "bold": True, "font_color": NAVY},
    "link": {"font_color": SERIES_COLORS[0], "underline": 1},
    "small": {"font_size": 9},
    "hidden value": {"num_format": ";;;"},
    "shrink": {"shrink": True},
    "bold": {"bold": True},
    "muted": {"font_color": GREY},
    "faint": {"font_color": "#BFBFBF"},
    "wrap": {"text_wrap": True},
    "top": {"valign": "top"},
    "bottom": {"valign": "bottom"},
    "left": {"align": "left"},
    "right": {"align": "right"},
    "centre": {"align": "center"},
    "indent": {"indent": 1},
    "no indent": {"indent": 0},
    "filter button indent": {"indent": 2},
    "swatch indent": {"indent": 6},
    "rotated": {"rotation": 90, "align": "center", "valign": "bottom"},
    **{
        f"{outcome} {level}": {"bg_color": color, "font_color": "#FFFFFF" if level == len(colors) - 1 else "#000000"}
        for outcome, colors in SHADES.items()
        for level, color in enumerate(colors)
    },
}


def build_number_style(kind: ValueType, value: float = 0.5, caption: str = "") -> str:
    """Return the style part with the number format for `value` of the type `kind`, prefixed by `caption`."""
    pattern = _build_pattern(kind, _get_spec(kind, value))
    return f'#"{caption}  "{pattern}' if caption else f"#{pattern}"


def hide_zero(number_style: str) -> str:
    """Return the style part `number_style` with 0 shown as a dot, which a large matrix is easier to scan with."""
    return f'{number_style};-{number_style[1:]};"·"'


def build_column_style(kind: ValueType, value: float | None = None) -> str:
    """Return the number format for `value` of the type `kind`, padded to align with a header's filter button."""
    return _build_padded_style(kind, _get_spec(kind, value))


def _get_spec(kind: ValueType, value: float | None) -> str:
    return get_number_spec(value if value is not None and math.isfinite(value) else 0.5, kind)


@cache
def _build_padded_style(kind: ValueType, spec: str) -> str:
    pattern = _build_pattern(kind, spec)
    sections = pattern.split(";") if ";" in pattern else [pattern, f"-{pattern}", pattern]
    return "#" + ";".join(f"{part}_W_i" for part in [*sections, "@"])


@cache
def _build_pattern(kind: ValueType, spec: str) -> str:
    """Return the Excel number format for a Python format `spec`."""
    decimals = "0" * int(re.sub(r"\D", "", spec))
    if kind == "threshold":  # with optional digits for a value that the reader types, or that a formula returns
        decimals = decimals.ljust(15, "#")
    pattern = (f"0.{decimals}" if decimals else "#,##0") + {"%": "%", "e": "E+00", "f": ""}[spec[-1]]
    if kind == "p_value":
        return f'[<{MIN_SHOWN_P_VALUE}]"<{MIN_SHOWN_P_VALUE}";[<1]{pattern};{pattern}'
    return f"+{pattern};-{pattern};{pattern}" if spec.startswith("+") else pattern


def get_font_size(style: Style) -> float:
    """Return the font size of `style` in points."""
    return float(_merge_properties(style).get("font_size", 11))


def has_text_wrap(style: Style) -> bool:
    """Return whether `style` wraps text."""
    return "text_wrap" in _merge_properties(style)


@cache
def _merge_properties(style: Style) -> dict[str, Any]:
    properties: dict[str, Any] = {"valign": "vcenter"}
    for part in style:
        properties |= {"num_format": part[1:], "shrink": True} if part.startswith("#") else _STYLE_PARTS[part]
    return properties


class FormatCache(dict[Style, Any]):
    """The workbook's format for each style, made on first use."""

    def __init__(self, workbook: Any) -> None:
        self.workbook = workbook

    def __missing__(self, style: Style) -> Any:
        return self.setdefault(style, self.workbook.add_format(_merge_properties(style)))
