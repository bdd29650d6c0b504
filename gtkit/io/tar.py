"""Random access to the members of a tar archive, which may be compressed."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO

from gtkit.core import limits
from gtkit.core.diagnostics import InputError
from gtkit.core.file_versions import FileVersion
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.i18n.message import _
from gtkit.io.compression import Expansion, decompress_stream, make_damage_error, open_buffer
from gtkit.io.member_names import collect_directories, normalize_member_name
from gtkit.utils.normalization import is_image_file


class TarArchive:
    """The index of a tar archive. A compressed one is decompressed once, as each backward seek would restart it."""

    def __init__(self, version: FileVersion) -> None:
        self.version, path = version, version.path
        with version.guard_read(path):
            with open(path, "rb") as file:
                self._buffer = decompress_stream(file, path, Expansion())
            with self._open_stream() as stream:
                entries = _read_entries(stream, path)
        self.members = {normalize_member_name(entry.name): entry for entry in entries if not entry.isdir()}
        self.directories = collect_directories(self.members)
        image_size = sum(entry.size for entry in entries if is_image_file(entry.name))
        # A sparse member is larger than the data that the archive stores for it.
        limits.check_unpacked_size(sum(entry.size for entry in entries), version.size or 0, path, image_size=image_size)

    def _open_stream(self) -> IO[bytes]:
        return open(self.version.path, "rb") if self._buffer is None else open_buffer(self._buffer)

    def get_size(self, name: str) -> int:
        """Return the size in bytes of the member `name`."""
        return self.members[name].size

    @contextmanager
    def open_member(self, name: str, path: PathLike) -> Iterator[IO[bytes]]:
        """Open the member `name`. Raise an `InputError` that names `path` unless it is a regular file."""
        entry = self.members[name]
        with self._open_stream() as stream, tarfile.TarFile(fileobj=stream) as archive:
            if not entry.isreg() or (member := archive.extractfile(entry)) is None:
                message = _("This archive member is a link or a special file, which is never followed.")
                raise InputError(FindingCode.UNREADABLE, message, _("Extract it, and give the directory."), path)
            with member:
                yield member


def _read_entries(stream: IO[bytes], path: str) -> list[tarfile.TarInfo]:
    entries: list[tarfile.TarInfo] = []
    template, remedy = _("The directory holds {count} files or more"), _("Give a smaller directory.")
    try:
        with tarfile.TarFile(fileobj=stream, encoding="utf-8", errors="backslashreplace") as archive:
            for entry in archive:
                entries.append(entry)
                limits.check_limit(len(entries), limits.MAX_FILES, template, remedy, path)
            stream.seek(archive.offset)
    except tarfile.TarError as error:
        raise make_damage_error(error, path) from None
    # tarfile takes a missing or invalid header for the end of the archive, and would omit the remaining members.
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise make_damage_error(_("the end-of-archive marker is missing"), path)
    return entries


open_tar = lru_cache(maxsize=4)(TarArchive)
"""Cached for the process, as extra fields and images are read after the load. An entry keeps no input file open."""
