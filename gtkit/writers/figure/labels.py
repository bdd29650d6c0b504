"""Literal text for matplotlib: no mathtext or TeX, and a font for each character."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, ttfFontProperty
from matplotlib.ft2font import FT2Font
from rich.cells import cell_len, chop_cells

from gtkit.reporting.localization import Language
from gtkit.utils.unique_names import deduplicate_names
from gtkit.writers.digest import shorten_text

_DEFAULT_FAMILY = "DejaVu Sans"  # matplotlib includes it
_MAX_TEXT_WIDTH = 2000
MAX_NAME_WIDTH = 28
CHARACTER_WIDTH = 0.58
"""The mean width of a character in ems, rounded up."""


@cache
def _load_default_font() -> FT2Font:
    return FT2Font(findfont(FontProperties(family=[_DEFAULT_FAMILY], style="normal", weight="normal")))


def _iter_system_fonts() -> Iterator[tuple[str, str, FT2Font]]:
    """Yield the path, family and face of each installed font. matplotlib's cache would lack a newly installed one."""
    for path in sorted(findSystemFonts(), key=lambda path: ("sans" not in path.casefold(), path)):
        with suppress(OSError, RuntimeError):  # an unreadable font, or one of bitmaps
            font = FT2Font(path)
            yield path, ttfFontProperty(font).name, font


@cache
def _index_system_fonts() -> dict[int, tuple[str, str]]:
    """Return the path and family of the first installed font that has each code point."""
    fonts: dict[int, tuple[str, str]] = {}
    for path, family, font in _iter_system_fonts():
        if "lastresort" not in family.replace(" ", "").casefold():  # it has a placeholder for every code point
            fonts |= dict.fromkeys(font.get_charmap().keys() - fonts.keys(), (path, family))
    return fonts


@cache
def _find_font_family(character: str) -> str | None:
    """Return a font family that has `character`, or None if none is installed."""
    if _load_default_font().get_char_index(ord(character)):
        return _DEFAULT_FAMILY
    if (entry := _index_system_fonts().get(ord(character))) is None:
        return None
    path, family = entry
    if family not in fontManager.get_font_names():
        fontManager.addfont(path)
    return family


@dataclass
class Labeler:
    """Prepares the text of one figure, and collects the fonts that it needs."""

    language: Language
    needs_glyphs: bool = True
    """False for SVG, whose viewer supplies the fonts. Otherwise a character without a glyph becomes its escape."""
    has_missing_glyphs: bool = field(default=False, init=False)
    _families: dict[str, None] = field(default_factory=dict, init=False)

    def format_text(self, text: str, max_width: int = _MAX_TEXT_WIDTH) -> str:
        """Return `text`, translated and shortened to `max_width` characters."""
        text = shorten_text(self.language(text), max_width)
        return text if text.isascii() else shorten_text("".join(map(self._resolve_character, text)), max_width)

    def format_names(self, names: Iterable[str], max_width: int = MAX_NAME_WIDTH) -> list[str]:
        """Return `names`, shortened to about `max_width` characters and distinct."""
        return deduplicate_names([self.format_text(name, max_width) for name in names])

    def wrap_text(self, text: str, width: int, max_lines: int = 3) -> str:
        """Return `text` in about `max_lines` lines or fewer, of at most `width` characters."""
        lines = [""]
        for word in self.format_text(text, width * max_lines).split(" "):  # not at a thousands separator
            for part in chop_cells(word, width):
                if lines[-1] and cell_len(f"{lines[-1]} {part}") > width:
                    lines.append(part)
                else:
                    lines[-1] = f"{lines[-1]} {part}".lstrip()
        return "\n".join(lines)

    @property
    def text_properties(self) -> dict[str, Any]:
        """The matplotlib properties for all the text that was formatted so far."""
        families = dict.fromkeys([*rcParams["font.family"], *self._families])
        return {"parse_math": False, "usetex": False, "fontfamily": list(families)}

    def _resolve_character(self, character: str) -> str:
        if family := _find_font_family(character):
            self._families[family] = None
        elif self.needs_glyphs:  # placeholder glyphs would make different names look the same
            self.has_missing_glyphs = True
            return ascii(character)[1:-1]
        return character
