"""Bytes to text. Valid UTF-8 passes through, and `UnicodeDammit` decodes everything else."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy from bs4 import UnicodeDammit

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import MAX_DOCUMENT_BYTES, MAX_LIST_BYTES
from gtkit.core.types import PathLike
from gtkit.i18n.message import _
lazy from gtkit.io.filesystem import is_file, read_bytes

DEFAULT_ENCODING = "cp1252"
_DECLARED_ENCODING = re.compile(rb"""(?is).{0,3}\0|\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf-?8)|\xff\xfe|\xfe\xff""")
BLOCK_BYTES = 1 << 18


class DecodedText(NamedTuple):
    text: str
    encoding: str
    inferred_encoding: str | None
    """Equal to `encoding` if that is neither Unicode nor given by the caller."""


def is_utf8(blocks: Iterable[bytes]) -> bool:
    """Return whether `blocks` are valid UTF-8, in constant memory and without the 0.1 s that importing bs4 takes."""
    try:  # one byte stands for a whole ASCII block
        return all(codecs.iterdecode((block[:1] if block.isascii() else block for block in blocks), "utf-8"))
    except UnicodeDecodeError:
        return False


def decode_text(data: bytes, path: PathLike, encoding: str | None = None) -> DecodedText:
    """Decode `data` by its byte-order mark, or else as UTF-8, or else as `encoding` (default: Windows-1252).

    Raise an `InputError` that names `path` if it is invalid.
    """
    if data.isascii() or is_utf8([data]):
        return DecodedText(data.decode().removeprefix("\ufeff"), "utf-8", None)
    # Latin-1 accepts any bytes, so the library never goes on to guess or to replace characters.
    legacy_encoding = codecs.lookup(encoding or DEFAULT_ENCODING).name
    result = UnicodeDammit(data, user_encodings=[legacy_encoding, "latin-1"])
    expected_encoding = result.detector.sniffed_encoding or legacy_encoding
    is_inferred = not (encoding or result.detector.sniffed_encoding)
    # Windows-1252 would garble any multi-byte UTF-8 character, so a file that holds one is ambiguous.
    if result.original_encoding != expected_encoding or (is_inferred and not data.decode(errors="ignore").isascii()):
        raise _make_decoding_error(data, path, "utf-8" if is_inferred else expected_encoding)
    return DecodedText(result.unicode_markup or "", expected_encoding, expected_encoding if is_inferred else None)


def convert_to_utf8(
    data: bytes | memoryview, path: PathLike, encoding: str | None = None
) -> tuple[memoryview, str | None]:
    """Return `data` as UTF-8 with no byte-order mark, and the inferred encoding. UTF-8 input is not copied.

    `path` and `encoding` are as in `decode_text`.
    """
    view = memoryview(data)
    blocks = (bytes(view[start : start + BLOCK_BYTES]) for start in range(0, len(view), BLOCK_BYTES))
    if np.frombuffer(view, np.uint8).max(initial=0) < 128 or is_utf8(blocks):
        return view[3:] if bytes(view[:3]) == codecs.BOM_UTF8 else view, None
    decoded = decode_text(bytes(data), path, encoding)
    return memoryview(decoded.text.encode()), decoded.inferred_encoding


def read_text(path: PathLike, limit: int = MAX_DOCUMENT_BYTES, *, encoding: str | None = None) -> str:
    """Read `path`, of at most `limit` bytes, as text. `encoding` applies if the file is not Unicode."""
    return decode_text(read_bytes(path, limit), path, encoding).text


def read_lines(path: Path, *, encoding: str | None = None) -> list[str]:
    """Return the stripped lines of the list file `path`. `encoding` applies if the file is not Unicode."""
    if not is_file(path):
        raise InputError(FindingCode.UNREADABLE, _("There is no such file."), _("Check the path."), path)
    return [
        line.strip() for line in read_text(path, MAX_LIST_BYTES, encoding=encoding).rstrip("\x1a \t\r\n").splitlines()
    ]


def _make_decoding_error(data: bytes, path: PathLike, encoding: str) -> InputError:
    if encoding == "utf-8" and b"\0" in data:
        message, remedy = _("This is not a text file."), _("Give labels as JSON, XML, text or CSV.")
        return InputError(FindingCode.UNKNOWN_FORMAT, message, remedy, path)
    offset = 0
    try:
        data.decode(encoding)
    except UnicodeError as error:
        offset = getattr(error, "start", 0)
    message = _("The byte {byte} is not valid {encoding}.", f"0x{data[offset]:02X}", encoding.upper())
    remedy = _("Correct it, or give --encoding NAME if the whole file has another encoding, such as gbk or cp1252.")
    return InputError(
        FindingCode.UNKNOWN_FORMAT, message, remedy, path, _("line {number}", data.count(b"\n", 0, offset) + 1)
    )


def has_declared_encoding(data: bytes) -> bool:
    """Whether `data` itself declares an encoding other than UTF-8."""
    return _DECLARED_ENCODING.match(data) is not None
