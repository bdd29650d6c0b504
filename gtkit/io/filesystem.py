"""Uniform access to files on disk and in archives.

A path may continue into a zip or a tar archive, as in `export.zip/labels/a.txt`. A gzipped file `a.txt.gz` is listed
as `a.txt`, and either name opens its decompressed content.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from gtkit.core import limits
from gtkit.core.diagnostics import InputError
from gtkit.core.file_versions import FileVersion, get_version
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import check_limit
from gtkit.core.types import PathLike
from gtkit.i18n.message import _
from gtkit.io.member_names import GZIP_SUFFIX, is_gzip_name, is_tar_name
from gtkit.utils.normalization import is_image_file
lazy from gtkit.io.compression import Expansion, decompress_stream, open_buffer
lazy from gtkit.io.tar import TarArchive, open_tar
lazy from gtkit.io.zip import ZipArchive

type _Archive = TarArchive | ZipArchive


class _ArchivePath(NamedTuple):
    archive: _Archive
    member: str
    """The path within the archive. Empty for the archive itself."""


class _Readers:
    """The open zips, and the last decompressed files, of one `cache_archives` block."""

    def __init__(self) -> None:
        self.open_zip = lru_cache(maxsize=4)(lambda version: ZipArchive(version))  # a lambda keeps the import lazy
        self.decompress_file = lru_cache(maxsize=2)(self._decompress_file)
        self._expansion: Expansion | None = None

    def _decompress_file(self, path: str, location: _ArchivePath | None, _version: FileVersion) -> memoryview | None:
        self._expansion = self._expansion or Expansion()
        with _open_stored_file(path, location, None) as file:
            return decompress_stream(file, path, self._expansion)


_readers: ContextVar[_Readers | None] = ContextVar("readers", default=None)


@contextmanager
def cache_archives() -> Iterator[None]:
    """Keep recently used zips open within the block. Outside it, every access parses the zip's directory again.

    The gzipped files that the block reads count together towards the limits on decompression.
    """
    readers = _Readers()
    try:
        with _readers.set(readers):
            yield
    finally:
        readers.open_zip.cache_clear()  # a ZipFile closes with its last reference
        readers.decompress_file.cache_clear()


def _find_archive(path: PathLike) -> _ArchivePath | None:
    """Split `path` into an archive and the path within it. Return None if it involves no archive."""
    disk_path, parts = os.fspath(path), list[str]()
    while disk_path and not os.path.exists(disk_path):
        disk_path, part = os.path.split(disk_path)
        if not part:
            return None
        parts.insert(0, part)
    if not os.path.isfile(disk_path):
        return None
    version = get_version(disk_path)
    with open(disk_path, "rb", buffering=0) as file:
        is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    if is_zip:
        return _ArchivePath((_readers.get() or _Readers()).open_zip(version), "/".join(parts))
    return _ArchivePath(open_tar(version), "/".join(parts)) if is_tar_name(disk_path) else None


def find_disk_path(path: Path) -> Path:
    """Return `path`, or the archive that contains it."""
    if os.path.isfile(f"{path}{GZIP_SUFFIX}"):
        return path
    return next((candidate for candidate in (path, *path.parents) if candidate.exists()), path)


def find_stored_path(path: PathLike) -> str:
    """Return `path` with `.gz` appended if only that file exists, or else unchanged."""
    return _locate_file(path)[0]


def _locate_file(path: PathLike) -> tuple[str, _ArchivePath | None]:
    """Return the stored path of the file `path`, and its location if it is a member of an archive."""
    name = os.fspath(path)
    if os.path.isfile(name):
        return name, None
    if (location := _find_archive(name)) is None:
        return name + GZIP_SUFFIX if os.path.isfile(name + GZIP_SUFFIX) else name, None
    for suffix in ("", GZIP_SUFFIX):
        if location.member + suffix in location.archive.members:
            return name + suffix, _ArchivePath(location.archive, location.member + suffix)
    return name, None


def is_packed(path: PathLike) -> bool:
    """Return whether the name of `path` is that of a gzipped file or a tar archive, so it has no byte ranges."""
    return is_gzip_name(os.fspath(path)) or is_tar_name(os.fspath(path))


def is_workbook(path: PathLike) -> bool:
    """Return whether the content of `path` is an Excel workbook."""
    location = _find_archive(path)
    return location is not None and not location.member and "xl/workbook.xml" in location.archive.members


def is_directory(path: PathLike) -> bool:
    """Return whether `path` is a directory, an archive other than a workbook, or a directory in such an archive."""
    if os.path.isdir(path):
        return True
    location = _find_archive(path)
    return (
        location is not None
        and (not location.member or location.member in location.archive.directories)
        and not is_workbook(path)
    )


def is_file(path: PathLike) -> bool:
    """Return whether `path` is a regular file or a member of an archive, or is one with `.gz` appended."""
    stored_path, location = _locate_file(path)
    return location is not None or os.path.isfile(stored_path)


def walk_files(directory: Path) -> list[str]:
    """Return the sorted relative paths of all files below `directory`, except hidden ones such as Office lock files."""
    if not directory.is_dir() and (location := _find_archive(directory)):
        prefix = location.member and f"{location.member}/"
        relative_paths = [name.removeprefix(prefix) for name in location.archive.members if name.startswith(prefix)]
        return _sort_listed_names([name for name in relative_paths if not any(map(_is_hidden, name.split("/")))])
    files: list[str] = []
    visited = set()
    for parent, directories, names in os.walk(directory, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited:  # a symbolic link cycle
            directories.clear()
            continue
        visited.add(real_path)
        directories[:] = sorted(name for name in directories if not _is_hidden(name))
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(directory).parts)
        files += [prefix + name for name in names if not _is_hidden(name)]
        check_limit(
            len(files),
            limits.MAX_FILES,
            _("The directory holds {count} files or more"),
            _("Give a smaller directory."),
            directory,
        )
    files = _sort_listed_names(files)
    for name in files:  # pinned together, and before any parser forks
        if not is_image_file(name):
            get_version(os.path.join(directory, name))
    return files


def _sort_listed_names(stored_names: list[str]) -> list[str]:
    """Sort `stored_names`, each gzipped file under its name without `.gz`."""
    return sorted(
        dict.fromkeys(name[:-3] if name.endswith(GZIP_SUFFIX) and is_gzip_name(name) else name for name in stored_names)
    )


def list_directory(directory: Path) -> list[str]:
    """Return the sorted names directly in `directory`, except hidden ones."""
    names = os.listdir(directory) if directory.is_dir() else [name for name in walk_files(directory) if "/" not in name]
    return _sort_listed_names([name for name in names if not _is_hidden(name)])


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__MACOSX"


@contextmanager
def open_file(path: PathLike, limit: int | None = None) -> Iterator[IO[bytes]]:
    """Open `path` as a binary stream. Raise `InputError` if its content is larger than `limit` bytes."""
    stored_path, location = _locate_file(path)
    if is_gzip_name(stored_path):
        version = get_version(stored_path)
        # There is no buffer if a download has decompressed the file and kept its name.
        if (buffer := (_readers.get() or _Readers()).decompress_file(stored_path, location, version)) is not None:
            _check_file_size(len(buffer), limit, stored_path)
            with open_buffer(buffer) as file:
                yield file
            return
    with _open_stored_file(stored_path, location, limit) as file:
        yield file


def _check_file_size(size: int, limit: int | None, path: PathLike) -> None:
    if limit:
        remedy = _("Split it, or check that it is the right file.")
        check_limit(size, limit, _("The file has {count} bytes"), remedy, path)


@contextmanager
def _open_stored_file(path: str, location: _ArchivePath | None, limit: int | None) -> Iterator[IO[bytes]]:
    if os.path.isfile(path):
        version = get_version(path)
        with open(path, "rb") as file, version.guard_read(path):
            _check_file_size(os.fstat(file.fileno()).st_size, limit, path)
            yield file
    elif location:
        archive, name = location
        _check_file_size(archive.get_size(name), limit, path)
        with archive.version.guard_read(path), archive.open_member(name, path) as member:
            yield member
    elif os.path.exists(path):
        raise InputError(
            FindingCode.UNREADABLE, _("This is a directory, a pipe or a device."), _("Give the path of a file."), path
        )
    else:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def read_bytes(path: PathLike, limit: int = limits.MAX_DOCUMENT_BYTES) -> bytes:
    """Return the content of `path`. Raise `InputError` if it is larger than `limit` bytes."""
    with suppress(OSError):  # a fast path, as datasets have thousands of small files
        version = get_version(path)
        if version.size is not None and version.size <= limit and not is_gzip_name(version.path):
            with open(path, "rb", buffering=0) as raw_file:
                data = raw_file.readall()
            version.check_current(path)
            return data
    with open_file(path, limit) as file:
        return file.read()


def read_buffer(path: PathLike) -> memoryview:
    """Read the large file `path`. NumPy allocates huge pages, which fill and fork several times faster than `bytes`.

    Not mmap: truncating a mapped file kills the process with SIGBUS.
    """
    if not os.path.isfile(path) or is_gzip_name(os.fspath(path)):
        return memoryview(read_bytes(path))
    with open_file(path, limits.MAX_DOCUMENT_BYTES) as file:
        buffer = np.empty(os.fstat(file.fileno()).st_size, np.uint8).data
        return buffer[: file.readinto(buffer)]  # type: ignore[attr-defined]


def read_head(path: PathLike, byte_count: int = 1 << 16) -> bytes:
    """Return the first `byte_count` bytes of `path`."""
    with open_file(path) as file:
        return file.read(byte_count)
