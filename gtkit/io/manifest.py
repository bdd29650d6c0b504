"""Manifests, which record the files that gtkit wrote: one in an output directory, or one beside a single file.

This is a stored format: a JSON object with the CRC-32 of each file, by its relative POSIX path. A file that is not
listed, or whose checksum differs, is a user's work. It is never replaced or deleted.
"""

import io
import json
import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import Message, _, format_count
from gtkit.io.atomic import Writer, delete_file

MANIFEST_NAME = ".gtkit-manifest"

_FILE_KEY = "file"  # the only entry in the manifest of a single file, whose name may be any text
# No hidden name, parent directory or drive, so that an edited manifest cannot list a file outside its directory.
_RELATIVE_PATH = re.compile(r"(?:[^./\\:\0][^/\\:\0]*/)*[^./\\:\0][^/\\:\0]*")


def read_manifest(path: Path) -> dict[str, int] | None:
    """Return the checksums in the manifest at `path`: empty if it does not exist, and None if it is another file."""
    if not os.path.lexists(path):
        return {}
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file(follow_symlinks=False) and isinstance(checksums := json.loads(path.read_bytes()), dict):
            return {key: crc for key, crc in checksums.items() if _RELATIVE_PATH.fullmatch(key) and type(crc) is int}
    return None


def write_manifest(checksums: Mapping[str, int | None], file: BinaryIO) -> None:
    """Write `checksums`, by relative POSIX path, to `file`."""
    file.write(json.dumps(checksums, indent=0).encode())


def compute_checksum(path: Path) -> int | None:
    """Return the CRC-32 of `path`, or None unless it is a readable regular file."""
    with suppress(OSError):
        return zlib.crc32(path.read_bytes()) if path.is_file(follow_symlinks=False) else None
    return None


def make_conflict_error(message: Message, path: Path) -> InputError:
    """Return the error with `message` for the file `path`, which an output must not replace."""
    return InputError(
        FindingCode.BAD_OUTPUT, message, _("Choose another name for the output, or move this file."), path
    )


def add_file_manifest(write: Writer, path: Path) -> dict[Path, Writer]:
    """Return the writers of the file `path`, which is `write`, and of its manifest.

    Raise `InputError` if `path` holds anything but the unmodified output of an earlier run.
    """
    manifest_path = path.with_name(f".{path.name}{MANIFEST_NAME}")
    if (old_checksums := read_manifest(manifest_path)) is None:
        raise _make_foreign_file_error(path.name, manifest_path)
    if os.path.isfile(path) and os.path.getsize(path):
        if _FILE_KEY not in old_checksums:
            raise _make_foreign_file_error(path.name, path)
        if compute_checksum(path.resolve()) != old_checksums[_FILE_KEY]:
            raise make_conflict_error(_("This file has been modified since gtkit wrote it."), path)
    checksums: dict[str, int] = {}
    return {
        path: partial(_write_with_checksum, write, checksums, _FILE_KEY),
        manifest_path: partial(write_manifest, checksums),
    }


def _make_foreign_file_error(output_name: str, path: Path) -> InputError:
    message = _("The output {output} would replace this file, which gtkit did not write.", output_name)
    return make_conflict_error(message, path)


def add_directory_manifest(writers: Mapping[Path, Writer], directory: Path) -> dict[Path, Writer]:
    """Return `writers`, which write below `directory`, with its manifest and the deletion of stale files.

    Raise `InputError` if `directory` holds files of the same types that gtkit did not write, since they would be
    replaced or read as part of the output.
    """
    prefix_length = len(str(directory / "x")) - 1
    paths = {str(path)[prefix_length:].replace(os.sep, "/"): path for path in writers}
    checksums: dict[str, int] = {}
    stale_names = _find_stale_files(directory, paths) if directory.is_dir() else []
    return {
        **{directory / name: delete_file for name in stale_names},
        **{path: partial(_write_with_checksum, writers[path], checksums, name) for name, path in paths.items()},
        directory / MANIFEST_NAME: partial(write_manifest, checksums),
    }


def _find_stale_files(directory: Path, paths: Mapping[str, Path]) -> list[str]:
    """Return the files of an earlier output in `directory` that are not among `paths`."""
    if (checksums := read_manifest(directory / MANIFEST_NAME)) is None:
        raise _make_foreign_file_error(directory.name, directory / MANIFEST_NAME)
    suffixes = tuple({path.suffix for path in paths.values()})
    parents = {parent for path in {path.parent for path in paths.values()} for parent in (path, *path.parents)}
    stale_names, foreign_names = [], []
    for parent, directory_names, file_names in directory.walk():  # lists a symbolic link as a file
        directory_names[:] = [name for name in directory_names if not name.startswith(".")]
        for path in map(parent.joinpath, file_names):
            name = path.relative_to(directory).as_posix()
            if name in checksums and checksums[name] == compute_checksum(path):
                stale_names += [name] * (name not in paths)
            elif name in checksums or path in parents or (name.lower().endswith(suffixes) and path.name[0] != "."):
                foreign_names.append(name)
    if foreign_names:
        message = _(
            "The directory holds {files} that gtkit did not write, or that changed since: {examples}.",
            format_count(len(foreign_names), "file"),
            format_examples(sorted(foreign_names)),
        )
        raise InputError(FindingCode.BAD_OUTPUT, message, _("Choose a new or empty directory."), directory)
    return stale_names


def _write_with_checksum(write: Writer, checksums: dict[str, int], name: str, file: BinaryIO) -> None:
    write(buffer := io.BytesIO())
    checksums[name] = zlib.crc32(content := buffer.getvalue())
    file.write(content)
