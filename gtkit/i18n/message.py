"""Translatable text.

Findings are created before the language of a report is known, so a `Message` is its English text plus the template and
values that produced it. A plain `str` is user data, a number or a code, and is never translated.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from string import Formatter
from typing import Any, SupportsIndex, SupportsInt

CONTEXT_SEPARATOR = "\x04"  # as in gettext


class Message(str):
    """English text that retains its template and values for later translation."""

    __slots__ = ("template", "values")
    template: str | Callable[..., str]
    """A catalog key, or a function of `values`."""
    values: tuple[Any, ...]

    def format(self, *values: object, **named_values: object) -> Message:
        """Fill a template that was created without values, from either `values` or `named_values`."""
        assert isinstance(self.template, str)
        return _(self.template, *values or [named_values[name] for name in list_placeholders(self.template)])

    def capitalize(self) -> Message:
        return derive_message(_convert_first_letter, self, str.upper)

    def __add__(self, other: str) -> Message:
        return derive_message(operator.add, self, other)

    def __radd__(self, other: str) -> Message:
        return derive_message(operator.add, other, self)

    def __mul__(self, times: SupportsIndex) -> Message:
        return join_messages("", [self] * times)


def _(template: str, *values: object, context: str = "") -> Message:
    """Return `template` filled with `values`, which follow the order in which it first names its placeholders.

    Example: `_("{boxes} of {total:,} {boxes:is|are} empty.", format_count(2, "box"), 9)`, where `is|are` selects by
    count. `context` is the gettext msgctxt of a template without values: it separates two uses of the same text.
    """
    if not values:
        return _make_message(template, make_catalog_key(template, context), ())
    stored_values = tuple(
        [value if isinstance(value, str) or hasattr(value, "__float__") else str(value) for value in values]
    )
    return _make_message(
        fill_template(template, dict(zip(list_placeholders(template), stored_values, strict=True))),
        template,
        stored_values,
    )


def make_catalog_key(template: str, context: str | None) -> str:
    """Return the key of `template` among a language's translations, qualified by `context` if there is one."""
    return f"{context}{CONTEXT_SEPARATOR}{template}" if context else template


def make_message_table(*keys: str) -> dict[str, Message]:
    """Map each of `keys` to a message with the same text, for codes that reports also display."""
    return {key: _(key) for key in keys}


def make_noun(singular: str) -> Message:
    """Return the noun `singular`. Extraction adds its plural to the catalog too."""
    return _(str(singular))


def make_plural(singular: str) -> Message:
    """Return the plural of the noun `singular`."""
    return _(str(singular) + ("es" if singular.endswith(("s", "x")) else "s"))


def format_count(count: SupportsInt, singular: str) -> Message:
    """Return `count` with the matching form of the noun `singular`: `1 box`, `1,200 boxes`."""
    return _("{count:,} {noun}", int(count), make_noun(singular) if int(count) == 1 else make_plural(singular))


def derive_message(function: Callable[..., str], *values: Any) -> Message:
    """Return `function(*values)`, which is recomputed from the translated `values`. `function` must be picklable."""
    return _make_message(
        function(*(str(value) if isinstance(value, Message) else value for value in values)), function, values
    )


def join_messages(separator: str, parts: Iterable[str]) -> Message:
    """Join the non-empty `parts` with `separator`."""
    return derive_message(_join_parts, separator, *filter(None, parts))


def lowercase_first(text: str) -> Message:
    """Return `text` with its first letter in lower case, in every language."""
    return derive_message(_convert_first_letter, text, str.lower)


def make_english_only_message(text: str, fallback: str) -> Message:
    """Return `text` in English and `fallback` in other languages, as for the plural of a user's class name."""
    return _make_message(text, str, (fallback,))


def make_locale_only_message(template: str) -> Message:
    """Return a message that is empty in English, and the translation of `template` in other languages."""
    return _make_message("", template, ())


@cache
def list_placeholders(template: str) -> tuple[str, ...]:
    """Return the distinct placeholder names of `template`, in order of first occurrence."""
    return tuple(dict.fromkeys(name for _, name, _ in _parse_template(template) if name))


def fill_template(template: str, values: Mapping[str, Any], format_field: Callable[[Any, str], str] = format) -> str:
    """Substitute `values` into `template`, formatting each with `format_field(value, format_spec)`."""
    text = ""
    for literal, name, spec in _parse_template(template):
        text += literal
        if name:
            text += (
                spec.split("|")[bool(_get_count(values[name]) != 1)]
                if "|" in spec
                else str(format_field(values[name], spec))
            )
    return text


@cache
def _parse_template(template: str) -> list[tuple[str, str | None, str]]:
    return [(literal, name, spec or "") for literal, name, spec, _ in Formatter().parse(template)]


def _make_message(text: str, template: str | Callable[..., str], values: tuple[Any, ...]) -> Message:
    message = Message(text)
    message.template, message.values = template, values
    return message


def _get_count(value: Any) -> Any:
    return value.values[0] if isinstance(value, Message) else value


def _convert_first_letter(text: str, convert: Callable[[str], str]) -> str:
    return convert(text[:1]) + text[1:]


def _join_parts(separator: str, *parts: str) -> str:
    return separator.join(parts)


NO_MESSAGE = _("")
