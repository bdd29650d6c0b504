"""JSON, including what Python's `json` module writes beyond the standard."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.i18n.message import NO_MESSAGE, _

# An escaped backslash, a surrogate pair, or, in group 1, a lone surrogate.
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.IGNORECASE)


def decode_json(data: bytes | memoryview, schema: Any, path: PathLike, first_line: int | None = None) -> Any:
    """Decode the UTF-8 `data` as the msgspec type `schema`, or raise an `InputError` that names `path`.

    NaN and Infinity are accepted. A lone surrogate, which no report could encode, becomes the six characters of its
    escape, so distinct names stay distinct. `first_line` is the line number of `data` in a JSON Lines file.
    """
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(data, type=schema, strict=False)
    try:
        value = json.loads(_ESCAPE.sub(lambda match: b"\\" + match[0] if match[1] else match[0], data))
        return msgspec.convert(value, schema, strict=False)
    except json.JSONDecodeError as error:
        context = error.doc[max(error.pos - 20, 0) : error.pos + 20]
        message = _(
            "This is not valid JSON: {problem} near {text}.", error.msg.removesuffix(" at"), format_value(context)
        )
        remedy = _("Correct it, or export the file again if it was cut short.")
        location = _("line {line}, column {column}", first_line or error.lineno, error.colno)
    except (ValueError, RecursionError) as error:
        message, remedy = _("This is not a valid JSON record: {error}.", error), _("Correct or remove it.")
        location = _("line {number}", first_line) if first_line else NO_MESSAGE
    raise InputError(FindingCode.BAD_JSON, message, remedy, path, location)


def has_nested_list(value: Any) -> bool:
    """Whether the decoded `value` is, or holds at any depth, a list of objects or of lists."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, list) and not {dict, list}.isdisjoint(map(type, item)):
            return True
    return False


def make_nesting_error(key: str, path: PathLike) -> InputError:
    """Return the error for the records of `path`, which nest a list under `key`."""
    message = _("This is in no format that gtkit reads: its records nest a list under {key}.", format_value(key))
    remedy = _("Export the annotations as COCO, or as a table with one row per box.")
    return InputError(FindingCode.UNKNOWN_FORMAT, message, remedy, path)
