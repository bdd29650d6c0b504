"""Translate a report before it reaches the writers, using the catalogs in `gtkit.i18n`."""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from gtkit.core.diagnostics import Finding
from gtkit.core.types import Geometry
from gtkit.geometry.registry import get_wording
from gtkit.geometry.wording import GeometryWording
from gtkit.i18n.message import CONTEXT_SEPARATOR, Message, _, fill_template, list_placeholders
from gtkit.reporting import model
from gtkit.reporting.model import Column, Gallery
from gtkit.utils.arrays import sort_unique
lazy from gtkit.i18n.catalog import read_translations

# From the catalog, not from CLDR: its Spanish groups thousands with a point, which Latin America reads as a decimal.
_SEPARATORS = _(".", context="decimal separator"), _(",", context="thousands separator")


@dataclass(frozen=True, eq=False)
class Language:
    """The translations and number separators of one language."""

    code: str
    translations: dict[str, str] = field(default_factory=dict, repr=False)
    separators: dict[int, str] = field(default_factory=dict)
    """A `str.translate` table for the English decimal and thousands separators."""
    wording: GeometryWording | None = None
    """The terms of a geometry whose similarity is not IoU."""

    def __call__(self, text: str) -> str:
        """Translate `text` if it is a `Message`. Return any other string unchanged."""
        if not ((self.translations or self.wording) and isinstance(text, Message)):
            return str(text)
        if callable(text.template):
            return text.template(*(self(value) if isinstance(value, str) else value for value in text.values))
        key = str(self.wording.overrides.get(text.template, text.template)) if self.wording else text.template
        # A template without words needs no catalog entry.
        template = self.translations.get(key) or key.rpartition(CONTEXT_SEPARATOR)[2]
        template = template.replace("IoU", self.wording.similarity) if self.wording else template
        if not text.values:
            return template
        return fill_template(
            template, dict(zip(list_placeholders(text.template), text.values, strict=True)), self._format_field
        )

    def adapt_to_geometry(self, geometry: Geometry) -> Language:
        """Return this language in the terms of `geometry`."""
        wording = get_wording(geometry)
        return self if wording.similarity == "IoU" else replace(self, wording=wording)

    def digits(self, number: str) -> str:
        """Replace the English separators in the formatted `number` with those of this language."""
        return number.translate(self.separators) if self.separators else number

    def translate_blocks[T](self, node: T) -> T:
        """Return a copy of `node`, which holds findings or report blocks, with every `Message` translated."""
        result: T = self._translate_node(node) if self.translations or self.wording else node
        return result

    def _format_field(self, value: Any, spec: str) -> str:
        return format(self(value), spec) if isinstance(value, str) else self.digits(format(value, spec))

    def _translate_node(self, node: Any) -> Any:
        if isinstance(node, str):
            return self(node)
        if isinstance(node, list | tuple):
            return type(node)(map(self._translate_node, node))
        if isinstance(node, Gallery):
            build_thumbnails = node.build_thumbnails
            node = replace(node, build_thumbnails=lambda: self.translate_blocks(build_thumbnails()))
        elif isinstance(node, Column) and node.names is not None:  # a truncated table has unused names
            used_indices = sort_unique(node.values[node.values >= 0])
            indices = np.where(node.values < 0, -1, used_indices.searchsorted(node.values))
            node = replace(node, values=indices, names=[node.names[index] for index in used_indices.tolist()])
        if not (is_dataclass(node) and type(node).__module__ in (model.__name__, Finding.__module__)):
            return node
        names = (member.name for member in fields(node) if member.name != "key")
        return replace(node, **{name: self._translate_node(getattr(node, name)) for name in names})  # type: ignore[type-var]


ENGLISH = Language("en")


@cache
def load_language(code: str) -> Language:
    """Return the language with the ISO 639-1 `code`. English needs no catalog."""
    if code == ENGLISH.code:
        return ENGLISH
    language = Language(code, read_translations(code))
    return replace(language, separators={ord(separator): language(separator) for separator in _SEPARATORS})
