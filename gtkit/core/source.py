"""The provenance of an annotation set."""

import hashlib
import os
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gtkit.core.diagnostics import format_option
from gtkit.core.file_versions import FileVersion, get_version
from gtkit.core.format_traits import FormatTraits
from gtkit.core.types import PathLike, ScorePosition

QUALIFIED_NAMES: ContextVar[Mapping[str, str]] = ContextVar("QUALIFIED_NAMES")
"""By absolute path, the display names of the running command's inputs that have the same file name."""


class GroupColumn(NamedTuple):
    """A table's column that is not part of the image key, and that may tell images or sets apart."""

    name: str
    kind: str
    """One of video, model and annotator, or a role that names an image."""
    key_name: str
    """The column that names the image."""
    values: tuple[str, ...]
    varies_within_image: bool
    qualifies_frames: bool
    """The images are named by frame numbers, which mean little without it."""


@dataclass(frozen=True)
class Source:
    path: Path
    traits: FormatTraits
    files: tuple[str, ...]
    record_noun: str
    column_names: tuple[str, ...] = ()
    """A table's header."""
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The name of the column that each role is read from."""
    group_columns: tuple[GroupColumn, ...] = ()
    score_position: ScorePosition | None = None
    """Where the score was taken from, in lines of text that do not say."""
    encoding: str | None = None
    """The encoding that the text was decoded with, if it is neither Unicode nor given by --encoding."""
    has_keypoints: bool = False
    """The records hold keypoints. In a COCO file, only those with a score count."""
    keypoint_shape: tuple[int, int] | None = None
    """The `kpt_shape` of a YOLO dataset: the number of keypoints, and of values per keypoint."""
    content: bytes | None = field(default=None, repr=False, compare=False)
    """For a COCO document in memory, its JSON, which stands in for `files`."""
    rename_rules: tuple[str, ...] = ()
    """The values of --rename-images that were applied to the image names. They apply to image files too."""
    versions: Mapping[str, FileVersion] = field(default_factory=dict, repr=False, hash=False)
    """The version of each of `files` that was read. `replace` preserves it."""
    qualified_name: str = field(default="", compare=False)
    """The entry of `QUALIFIED_NAMES`, if any. It is stored, since the report is built after the command returns."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "qualified_name", self.qualified_name or _get_qualified_name(self.path))
        object.__setattr__(self, "files", tuple(map(os.path.abspath, self.files)))
        object.__setattr__(
            self, "versions", {file: self.versions.get(file) or get_version(file) for file in self.files}
        )

    @property
    def format(self) -> str:
        return self.traits.name

    @property
    def name(self) -> str:
        return self.qualified_name or to_display_path(self.path)

    @property
    def changed(self) -> bool:
        return not all(version.is_current() for version in self.versions.values())

    def check_unchanged(self) -> None:
        """Raise `InputError` if a file has changed since it was loaded. Call this before reading from it again."""
        for version in self.versions.values():
            version.check_current(self.path)

    def format_column_option(self, new_role: str, role: str) -> str:
        """Return the `--column` option that gives `new_role` to the column that now has `role`."""
        return format_option("--column", f"{new_role}={self.columns.get(role, 'NAME')}")

    @cached_property
    def sha256(self) -> str | None:
        """The hash of the files' bytes, joined in order; None if one has changed since it was read."""
        digest = hashlib.sha256()
        try:
            for name in self.files:
                with open(name, "rb", buffering=0) as file:
                    while block := file.read(1 << 20):
                        digest.update(block)
        except OSError:
            return None
        return digest.hexdigest() if self.files and not self.changed else None


def _get_qualified_name(path: PathLike) -> str:
    names = QUALIFIED_NAMES.get(None)
    return names.get(os.path.abspath(path), "") if names else ""


def to_display_path(path: PathLike) -> str:
    """Return `path` for a report. Reports are shared, so directories outside the working directory are omitted."""
    if name := _get_qualified_name(path):
        return name
    path = Path(path)
    is_below_cwd = path.parts and not path.is_absolute() and ".." not in path.parts
    return path.as_posix() if is_below_cwd else os.path.basename(os.path.abspath(path))
