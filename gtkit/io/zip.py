"""Random access to the members of a zip archive."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from gtkit.core.diagnostics import InputError
from gtkit.core.file_versions import FileVersion
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import check_unpacked_size
from gtkit.core.types import PathLike
from gtkit.i18n.message import _
from gtkit.io.member_names import collect_directories, normalize_member_name
from gtkit.utils.normalization import is_image_file

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


class ZipArchive:
    """An open zip archive."""

    def __init__(self, version: FileVersion) -> None:
        self.version, path = version, version.path
        with version.guard_read(path), _convert_zip_errors(path):
            self._zip = zipfile.ZipFile(path)
        entries = [entry for entry in self._zip.infolist() if not entry.is_dir()]
        self.members = {normalize_member_name(_decode_name(entry)): entry for entry in entries}
        self.directories = collect_directories(self.members)
        if any(entry.flag_bits & 1 for entry in entries):
            raise InputError(
                FindingCode.BAD_ZIP, _("The zip has a password."), _("Extract it, and give the directory."), path
            )
        non_image_entries = [entry for entry in entries if not is_image_file(entry.filename)]
        compressed_size = min(sum(entry.compress_size for entry in non_image_entries), version.size or 0)
        check_unpacked_size(sum(entry.file_size for entry in non_image_entries), compressed_size, path)

    def get_size(self, name: str) -> int:
        """Return the uncompressed size in bytes of the member `name`."""
        return self.members[name].file_size

    @contextmanager
    def open_member(self, name: str, path: PathLike) -> Iterator[IO[bytes]]:
        """Open the member `name`. Errors name `path`."""
        with _convert_zip_errors(path), self._zip.open(self.members[name]) as member:
            yield member


def _decode_name(entry: zipfile.ZipInfo) -> str:
    if entry.flag_bits & 0x800:
        return entry.filename
    # macOS and Linux write UTF-8 without setting that flag.
    utf8_name = entry.filename.encode("cp437", "replace").decode("utf-8", "replace")
    return entry.filename if "\ufffd" in utf8_name else utf8_name


@contextmanager
def _convert_zip_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise InputError(
            FindingCode.BAD_ZIP, _("The zip is damaged: {error}.", error), _("Download or export it again."), path
        ) from None
