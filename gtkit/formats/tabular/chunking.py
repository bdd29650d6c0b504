"""Decide from a file's size and first bytes whether to read it in chunks."""

from gtkit.formats.context import LoadContext
from gtkit.formats.detection import get_explicit_format, infer_format
from gtkit.formats.file_head import read_ascii_head
from gtkit.formats.tabular import byte_ranges
from gtkit.formats.tabular.spec import FORMAT
from gtkit.io.filesystem import is_packed


def is_chunkable(context: LoadContext) -> bool:
    """Return whether `context.path` is Parquet, or delimited text that is larger than one chunk.

    Workbooks, JSON, gzipped files and archives are not chunkable: opening one already reads all of it.
    """
    if is_packed(context.path):
        return False
    path, head = context.path, read_ascii_head(context.path)
    if (get_explicit_format(context) or infer_format(path, head)) is not FORMAT:
        return False
    if head.startswith(b"PAR1"):
        return True
    is_delimited = not head.startswith((b"PK", b"{", b"[", b"\xd0\xcf"))
    return is_delimited and path.stat().st_size > byte_ranges.CHUNK_BYTES
