"""The first bytes of a file, and the tests on them that several formats share."""

import re
from pathlib import Path

from gtkit.io.filesystem import read_head

_HEAD_BYTES = 1 << 16
_PADDING = b" \t\r\n\xef\xbb\xbf\xff\xfe"  # whitespace and byte-order marks
_XML_ROOT = re.compile(rb"<([A-Za-z_][\w.:-]*)")
_XML_COMMENT = re.compile(rb"<!--.*?(-->|\Z)", re.DOTALL)
_BOX_LINE = re.compile(rb"(^|[\s,])([-+]?[\d.][\d.eE+-]{0,40}%?[\s,]+){3}[-+]?[\d.]|^(imagesource|gsd):")


def read_ascii_head(path: Path | str) -> bytes:
    """Return the first bytes of `path` without leading whitespace, as ASCII even if the file is UTF-16."""
    return read_head(path, _HEAD_BYTES).replace(b"\0", b"").lstrip(_PADDING)


def is_json_or_xml(head: bytes) -> bool:
    """Return whether `head` starts a JSON or an XML document."""
    return head.startswith((b"{", b"[", b"<"))


def find_xml_root_tag(head: bytes) -> bytes | None:
    """Return the tag of the root element, or None if `head` does not start an XML document."""
    match = _XML_ROOT.search(_XML_COMMENT.sub(b"", head)) if head.startswith(b"<") else None
    return match[1] if match else None


def starts_with_box(head: bytes) -> bool:
    """Return whether the first line of `head` that is not a comment has four consecutive numbers."""
    line = next((line for line in head.splitlines() if line.strip() and not line.startswith(b"#")), b"")
    return _BOX_LINE.search(line[:1000]) is not None
