"""A load uses one version of each file: it records the version before the first read, and checks it after each."""

import os
import platform
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.i18n.message import _

_HOST = platform.node()


class FileVersion(NamedTuple):
    path: str
    """Absolute, and with `.gz` if only that file exists. A member of an archive has the version of the archive."""
    host: str
    size: int | None = None
    """None unless the file exists and is a regular file."""
    mtime: int = 0
    inode: int = 0
    ctime: int = 0
    """With `inode`, it reveals a replacement that preserves `size` and `mtime`."""

    def is_current(self) -> bool:
        current = _stat_file(self.path)
        # A cluster worker may hold a copy of the file, with an inode of its own.
        return current == self if self.host == _HOST else (current.size, current.mtime) == (self.size, self.mtime)

    def check_current(self, path: PathLike) -> None:
        """Raise an `InputError` that names `path` if the file has changed."""
        if not self.is_current():
            raise InputError(
                FindingCode.UNREADABLE, _("The file has changed since it was loaded."), _("Load it again."), path
            )

    @contextmanager
    def guard_read(self, path: PathLike) -> Iterator[None]:
        """Check the version of `path` after the block, even if it raises: a change is the likely cause of the error."""
        try:
            yield
        finally:
            self.check_current(path)


_pinned_versions: ContextVar[dict[str, FileVersion] | None] = ContextVar("pinned_versions", default=None)


@contextmanager
def pin_versions(versions: Mapping[str, FileVersion] | None = None) -> Iterator[None]:
    """Within the block, `get_version` returns the entry of `versions`, or else the first version that it saw."""
    token = _pinned_versions.set({**(_pinned_versions.get() or {}), **(versions or {})})
    try:
        yield
    finally:
        _pinned_versions.reset(token)


def get_version(path: PathLike) -> FileVersion:
    """Return the pinned version of the file at `path`, or else its current version."""
    key, pinned = os.path.abspath(path), _pinned_versions.get()
    if pinned is None:
        return _stat_file(key)
    return pinned.get(key) or pinned.setdefault(key, _stat_file(key))


def _stat_file(path: str) -> FileVersion:
    existing_path = path
    while True:
        try:
            status = os.stat(existing_path)
            break
        except OSError, ValueError:  # the file may be gzipped, or the path may lead into an archive
            if existing_path == path and os.path.isfile(f"{path}.gz"):
                return _stat_file(f"{path}.gz")
            if existing_path == (existing_path := os.path.dirname(existing_path)):
                return FileVersion(path, _HOST)
    if not stat.S_ISREG(status.st_mode):
        return FileVersion(path, _HOST)
    return FileVersion(path, _HOST, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)
