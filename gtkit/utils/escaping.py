"""Escape untrusted text for output."""

import re

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"'*\s*[=+@#-]")


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would parse it as a formula or an error value."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Reverse `escape_formula` on `text`."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


def escape_control_characters(text: str) -> str:
    """Escape the control characters in `text`, which could corrupt a file or act as terminal commands."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)
