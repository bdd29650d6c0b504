"""Format numbers and text for label files."""

import re
from functools import partial
from typing import BinaryIO

from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.io.atomic import Writer

DECIMALS = 6

_XML_FORBIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_XML_ENTITIES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
)


def format_coordinate(value: float) -> str:
    """Format `value` with at most `DECIMALS` decimals."""
    return f"{round(value, DECIMALS):z.15g}"


def escape_xml(value: object) -> str:
    """Return the scalar `value` as XML text or an attribute value. Raise `InputError` if XML cannot represent it."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if _XML_FORBIDDEN_CHARACTER.search(text):
        message = _("XML cannot hold the name {name}.", format_examples([text]))
        raise InputError(FindingCode.BAD_OUTPUT, message, _("Rename it, or write COCO instead, to a .json file."))
    return text.translate(_XML_ENTITIES)


def make_text_writer(text: str) -> Writer:
    """Return the writer of a file that holds `text` in UTF-8."""
    return partial(_write_text, text)


def _write_text(text: str, file: BinaryIO) -> None:
    file.write(text.encode(errors="backslashreplace"))
