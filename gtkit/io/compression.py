"""Decompress a whole stream into a seekable buffer, within the size limits."""

import io
import mmap
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any
lazy import bz2
lazy import gzip
lazy import lzma
lazy from compression import zstd

from gtkit.core import limits
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.i18n.message import _

_BLOCK_BYTES = 1 << 20
# Each value returns an `open` function and the error of its library. A lambda keeps the import lazy.
_CODECS: dict[bytes, Callable[[], tuple[Callable[..., Any], type[Exception]]]] = {
    b"\x1f\x8b": lambda: (gzip.open, zlib.error),
    b"BZh": lambda: (bz2.open, OSError),
    b"\xfd7zXZ": lambda: (lzma.open, lzma.LZMAError),
    b"\x28\xb5\x2f\xfd": lambda: (zstd.open, zstd.ZstdError),
}


@dataclass
class Expansion:
    """The bytes that decompression has consumed and produced. The files of one input share one instance."""

    compressed_size: int = 0
    unpacked_size: int = 0

    def check_size(self, path: PathLike) -> None:
        """Raise an `InputError` that names `path` if `unpacked_size` exceeds a limit."""
        # Image files do not count, and are about as large compressed as uncompressed.
        limits.check_unpacked_size(self.unpacked_size, self.compressed_size, path, image_size=self.compressed_size)


def decompress_stream(file: IO[bytes], path: PathLike, expansion: Expansion) -> memoryview | None:
    """Return the decompressed content of `file`, or None if it has no known signature. Errors name `path`.

    `expansion` is updated and checked after each block, so a decompression bomb is refused early. Long content is a
    memory map of an anonymous temporary file, which threads and forked processes read without a shared file offset.
    """
    head = file.read(8)
    file.seek(0)
    if (get_codec := next((codec for prefix, codec in _CODECS.items() if head.startswith(prefix)), None)) is None:
        return None
    (open_codec, codec_error), initial_size = get_codec(), expansion.compressed_size
    with open_codec(file) as stream, SpooledTemporaryFile(limits.SMALL_ZIP_BYTES) as output:
        while True:
            try:
                block = stream.read(_BLOCK_BYTES)
            except (codec_error, EOFError, OSError) as error:
                raise make_damage_error(error, path) from None
            if not block:
                break
            expansion.compressed_size = initial_size + file.tell()
            expansion.unpacked_size += len(block)
            expansion.check_size(path)
            output.write(block)
        size = output.tell()
        output.seek(0)
        is_spooled = size > limits.SMALL_ZIP_BYTES
        return memoryview(mmap.mmap(output.fileno(), 0, access=mmap.ACCESS_READ) if is_spooled else output.read())


def make_damage_error(cause: object, path: PathLike) -> InputError:
    """Return the error for the archive or compressed file `path`, which cannot be decoded because of `cause`."""
    message = _("The archive is damaged or truncated: {error}.", cause)
    return InputError(FindingCode.BAD_ZIP, message, _("Download or export it again."), path)


def open_buffer(buffer: memoryview) -> IO[bytes]:
    """Return a seekable stream over `buffer`. `io.BytesIO` would copy it."""
    return io.BufferedReader(_BufferStream(buffer))


class _BufferStream(io.RawIOBase):
    def __init__(self, buffer: memoryview) -> None:
        self._buffer, self._offset = buffer, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = max(0, offset + (0, self._offset, len(self._buffer))[whence])
        return self._offset

    def readall(self) -> bytes:
        data = self._buffer[self._offset :].tobytes()
        self._offset += len(data)
        return data

    def readinto(self, target: Any) -> int:
        block = self._buffer[self._offset : self._offset + len(target)]
        target[: len(block)] = block
        self._offset += len(block)
        return len(block)
