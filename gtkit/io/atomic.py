"""Write a group of files so that a failure leaves the file system as it was."""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _

type Writer = Callable[[BinaryIO], None]


def delete_file(_file: BinaryIO) -> None:
    """The sentinel `Writer` of a path that `write_atomically` deletes, with any directories that this leaves empty."""


def write_atomically(writers: Mapping[Path, Writer]) -> None:
    """Call each of `writers`, in order, on a temporary file, and rename the files once all are complete."""
    transaction, path = _Transaction(), Path()
    try:
        for path, write in writers.items():
            transaction.stage(path, write)
        transaction.commit()
    except OSError as error:
        message = _("This cannot be written: {error}.", error.strerror or error)
        remedy = _("Close it if it is open in Excel, check that the disk has room, or choose another path.")
        raise InputError(FindingCode.UNWRITABLE, message, remedy, path) from None
    finally:
        transaction.delete_temporary_paths()


class _Transaction:
    """A new directory is staged as a whole, so that thousands of files need one rename."""

    def __init__(self) -> None:
        self._temporary_paths: dict[str, str] = {}
        """By target, which is a file or the outermost new directory."""
        self._staged_directories: dict[str, str | None] = {}
        self._deleted_paths: list[str] = []
        self._backup_paths: list[str] = []

    def stage(self, path: Path, write: Writer) -> None:
        directory, name = os.path.split(path)
        if write is delete_file:
            self._deleted_paths.append(os.path.abspath(path))
        elif staged_directory := self._stage_directory(directory):
            with open(os.path.join(staged_directory, name), "xb") as file:
                write(file)
        else:
            self._stage_file(os.path.realpath(path), write)

    def _stage_directory(self, directory: str) -> str | None:
        """Return the temporary directory that will become `directory`, or None if `directory` exists."""
        if directory not in self._staged_directories:
            target, staged_directory = os.path.realpath(directory), None
            if target != directory:
                staged_directory = self._stage_directory(target)
            elif not os.path.exists(target):
                parent, name = os.path.split(target)
                if parent != target and (staged_parent := self._stage_directory(parent)):
                    staged_directory = os.path.join(staged_parent, name)
                else:
                    staged_directory = self._temporary_paths[target] = _make_temporary_path(target)
                os.makedirs(staged_directory, exist_ok=True)
            self._staged_directories[directory] = staged_directory
        return self._staged_directories[directory]

    def _stage_file(self, target: str, write: Writer) -> None:
        temporary_path = self._temporary_paths[target] = _make_temporary_path(target)
        with open(temporary_path, "xb") as file:
            if target_exists := os.path.exists(target):
                open(target, "r+b").close()  # fails while Excel holds the file, before anything is replaced
                shutil.copymode(target, temporary_path)
            write(file)
            if target_exists:  # a power failure must not leave an empty file in place of a complete one
                file.flush()
                os.fsync(file.fileno())

    def commit(self) -> None:
        """Rename the staged paths. If a rename fails or is interrupted, undo the earlier ones."""
        # The last target needs no backup, since nothing can fail after it is replaced.
        old_paths = [*self._deleted_paths, *filter(os.path.exists, list(self._temporary_paths)[:-1])]
        backup_paths = list(map(_make_temporary_path, old_paths))
        renames = list(zip(old_paths, backup_paths, strict=True))
        renames += [(temporary_path, target) for target, temporary_path in self._temporary_paths.items()]
        completed_renames = []
        try:
            for source, target in renames:
                # On a case-insensitive file system, a replaced file may also be listed as deleted.
                if os.path.lexists(source):
                    os.replace(source, target)
                    completed_renames.append((source, target))
        except BaseException:
            for source, target in reversed(completed_renames):
                with suppress(OSError):
                    os.replace(target, source)
            raise
        self._backup_paths, self._temporary_paths = backup_paths, {}

    def delete_temporary_paths(self) -> None:
        for path in (*self._temporary_paths.values(), *self._backup_paths):
            with suppress(OSError):
                shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)
        for directory in set(map(os.path.dirname, self._deleted_paths)):
            with suppress(OSError):
                os.removedirs(directory)


def _make_temporary_path(target: str) -> str:
    return os.path.join(os.path.dirname(target), f".gtkit-{os.getpid()}-{os.urandom(8).hex()}.tmp")
