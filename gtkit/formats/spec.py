"""The interface that a format implements."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from gtkit.core.annotation_set import AnnotationSet
from gtkit.formats.context import LoadContext
lazy from gtkit.formats.writing.losses import Loss

type Losses = list[Loss]
type FileWriters = dict[Path, Callable[[BinaryIO], None]]
"""For each output path, the function that writes its content."""


@dataclass(frozen=True)
class Dataset:
    """A directory whose manifest, such as a data.yaml, defines its splits."""

    split_names: Collection[str]
    read: Callable[[str | None], AnnotationSet]
    """Read the named split, or all splits for None."""


@dataclass(frozen=True, kw_only=True, eq=False)
class FormatSpec:
    """How to detect, read and write one format. What later stages need to know is in the set's `FormatTraits`.

    Every run imports every spec, so the module that defines one must import its parser lazily.
    """

    name: str
    """The value of --truth-format and --pred-format."""
    read: Callable[[Mapping[str, str], LoadContext], AnnotationSet]
    """Read the file paths, which are given by image key. There is exactly one unless `is_file_per_image`."""
    suffixes: tuple[str, ...]
    """The lowercase extensions of its files in a directory, and of an output path."""
    detect: Callable[[Path, bytes], bool] | None = None
    """Whether a file has this format, given its path without `.gz` and `read_ascii_head`. No two formats may detect
    one file. If None, the format must be named."""
    is_file_per_image: bool = False
    build_writers: Callable[[AnnotationSet, Path], FileWriters] | None = None
    """Return the writers for an output path, which is a directory if `is_file_per_image`."""
    list_losses: Callable[[AnnotationSet], Losses] = lambda _labels: []
    """Return the data of a set that `build_writers` drops."""
    is_fallback: Callable[[bytes], bool] | None = None
    """Whether to read a file with this head that no format detects. Its reader then explains what the file lacks."""
    select_files: Callable[[Path, list[str], bool], list[str]] | None = None
    """Replaces `detect` in a directory. Takes it, its files with `suffixes`, and whether another format was found."""
    find_dataset: Callable[[Path, list[str], LoadContext], Dataset | None] | None = None
    """Return the dataset that a manifest defines, given a directory and its files."""
    priority: float = 0
    """Of several formats in one directory, only those of the highest priority are considered."""
    can_skip_unlisted_files: bool = False
    """Files whose image key is not in the --image-set list need not be read."""
    encoding_suffixes: tuple[str, ...] = (".xml", ".txt", ".names", ".yaml", ".yml")
    """The extensions of the files from which `Source.encoding` is inferred, if the reader does not set it."""
