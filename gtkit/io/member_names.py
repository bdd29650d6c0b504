"""The names of archives, of compressed files, and of archive members."""

import re
from collections.abc import Iterable

GZIP_SUFFIX = ".gz"
_TAR_SUFFIX = r"(?i)\.(tar(\.(gz|bz2|xz|zst))?|tgz|tbz2?|txz|tzst)$"


def is_tar_name(name: str) -> bool:
    """Return whether `name` has the extension of a tar archive."""
    return ".t" in name[-8:].lower() and re.search(_TAR_SUFFIX, name) is not None


def is_gzip_name(name: str) -> bool:
    """Return whether `name` has the extension of a gzipped file other than a tar archive."""
    return name[-3:].lower() == GZIP_SUFFIX and not is_tar_name(name)


def strip_gzip_suffix(name: str) -> str:
    """Return `name` without `.gz`, unless it is a tar archive's."""
    return name[:-3] if is_gzip_name(name) else name


def strip_compression_suffix(name: str) -> str:
    """Return `name` with one extension for its content: `a.json.gz` becomes `a.json`, and `a.tar.xz` `a.tar`."""
    return re.sub(_TAR_SUFFIX, ".tar", strip_gzip_suffix(name))


def normalize_member_name(name: str) -> str:
    """Return `name` as a relative POSIX path that cannot lead outside its archive."""
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def collect_directories(member_names: Iterable[str]) -> set[str]:
    """Return all ancestor directories of `member_names`."""
    directories = set()
    for name in member_names:
        while (name := name.rpartition("/")[0]) not in directories:
            directories.add(name)
    return directories
