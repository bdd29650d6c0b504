"""Replace the files of an earlier run in an output directory, and no other file.

A hidden manifest lists each file that the last run wrote. New files are staged in a hidden
subdirectory, and moved to their paths only when all are complete.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import BinaryIO

from gtkit.commands.overwrite import check_not_inputs
from gtkit.commands.sample.naming import TABLE_NAME
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.i18n.message import _
from gtkit.io.manifest import compute_checksum, make_conflict_error, read_manifest, write_manifest
from gtkit.io.sample_manifest import MANIFEST_NAME

_STAGING_PREFIX = ".gtkit-sample-staging-"


class StagingDirectory:
    """The new files of a run, under `path` until they are committed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: list[str] = []

    def create_file(self, name: str) -> BinaryIO:
        """Open a new file at the relative POSIX path `name`."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.names.append(name)
        return path.open("xb")


@contextmanager
def replace_outputs(directory: Path, inputs: Sequence[PathLike]) -> Iterator[StagingDirectory]:
    """Yield a staging directory whose files replace those of the last run in `directory` if the block succeeds.

    Raise `InputError` rather than replace one of `inputs`, or a file that gtkit did not write.
    """
    try:
        check_not_inputs([directory / name for name in _list_replaceable_files(directory, [TABLE_NAME])], inputs)
        with ExitStack() as stack:
            for path in reversed([path for path in (directory, *directory.parents) if not path.exists()]):
                stack.callback(_remove_if_empty, path)
            directory.mkdir(parents=True, exist_ok=True)
            for path in directory.glob(f"{_STAGING_PREFIX}*"):  # left by a run that was killed
                shutil.rmtree(path, ignore_errors=True)
            temporary_path = Path(mkdtemp(prefix=_STAGING_PREFIX, dir=directory))
            stack.callback(shutil.rmtree, temporary_path, ignore_errors=True)
            yield (staging := StagingDirectory(temporary_path / "new"))
            _commit_files(staging, directory, temporary_path / "old")
    except OSError as error:
        message = _("This cannot be written: {error}.", error.strerror or error)
        remedy = _("Close it if it is open in Excel, check that the disk has room, or choose another path.")
        raise InputError(FindingCode.UNWRITABLE, message, remedy, directory) from None


def _commit_files(staging: StagingDirectory, directory: Path, backup_directory: Path) -> None:
    """Move the old files from `directory` to `backup_directory`, and the new ones from `staging`. Undo on failure.

    The order keeps every file in the manifest at all times, and `windows.csv` absent while the crops are incomplete.
    """
    with (staging.path / MANIFEST_NAME).open("xb") as file:
        write_manifest({name: compute_checksum(staging.path / name) for name in staging.names}, file)
    old_names = _list_replaceable_files(directory, staging.names)
    new_names = [MANIFEST_NAME, *sorted(staging.names, key=lambda name: name == TABLE_NAME)]
    with ExitStack() as rollback:
        rollback.callback(_move_files, old_names[::-1], backup_directory, directory)
        _move_files(old_names, directory, backup_directory)
        rollback.callback(_move_files, new_names[::-1], directory, staging.path)
        _move_files(new_names, staging.path, directory)
        rollback.pop_all()


def _move_files(names: Sequence[str], source: Path, target: Path) -> None:
    """Move each of `names` that `target` lacks from `source`, and remove the subdirectories that become empty."""
    subdirectories = _list_subdirectories(names)
    for name in subdirectories:
        (target / name).mkdir(parents=True, exist_ok=True)
    target.mkdir(exist_ok=True)
    for name in names:
        if not os.path.lexists(target / name):  # in a rollback, only some of `names` have been moved
            os.rename(source / name, target / name)
    for name in reversed(subdirectories):
        _remove_if_empty(source / name)


def _list_replaceable_files(directory: Path, new_names: Sequence[str]) -> list[str]:
    """Return the files of the last run in `directory`, with the manifest last.

    Raise `InputError` if one has been modified, or if another file occupies a path that `new_names` need.
    """
    if os.path.lexists(directory) and not directory.is_dir():
        raise make_conflict_error(_("This is not a directory."), directory)
    foreign_file_message = _("The sample would replace this file, which gtkit did not write.")
    if (checksums := read_manifest(directory / MANIFEST_NAME)) is None:
        raise make_conflict_error(foreign_file_message, directory / MANIFEST_NAME)
    for path in (directory / name for name in _list_subdirectories([*checksums, *new_names])):
        if path.is_symlink() or path.is_file():
            raise make_conflict_error(foreign_file_message, path)
    old_names = [name for name in checksums if os.path.lexists(directory / name)]
    for name in old_names:
        if compute_checksum(directory / name) != checksums[name]:
            raise make_conflict_error(_("This file has been modified since gtkit wrote it."), directory / name)
    old_keys = {name.casefold(): name for name in old_names}
    for path, old_name in ((directory / name, old_keys.get(name.casefold())) for name in new_names):
        # On a case-insensitive file system, an old file may be at a path that differs in case.
        if os.path.lexists(path) and not (old_name and os.path.samestat(path.lstat(), (directory / old_name).lstat())):
            raise make_conflict_error(foreign_file_message, path)
    return old_names + [MANIFEST_NAME] * (directory / MANIFEST_NAME).exists()


def _list_subdirectories(names: Iterable[str]) -> list[str]:
    """Return the directories of the relative paths `names`, each after its parent."""
    paths = [PurePosixPath(name) for name in {name.rpartition("/")[0] for name in names}]
    return sorted({str(parent) for path in paths for parent in (path, *path.parents)} - {"."})


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()
