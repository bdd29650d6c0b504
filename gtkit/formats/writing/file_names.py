"""Derive portable, unique paths below an output directory from image names, which are untrusted."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.image_index import count_common_directories
from gtkit.formats.discovery import is_label_directory
from gtkit.formats.splits import match_splits
from gtkit.utils.normalization import casefold_name, is_split, split_path, strip_image_extension
from gtkit.utils.unique_names import deduplicate_names

SPLIT_NAMES = ("train", "val", "test")

# A hidden name or a parent directory, a character that Windows forbids or strips, or the end of a device name.
_UNSAFE_TEXT = re.compile(r'^[.]|^~(?=\$)|[<>:"|?*\x00-\x1f\ud800-\udfff]|[. ]$')
_DEVICE_NAME = re.compile(r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))", re.IGNORECASE)
_SKIPPED_DIRECTORIES = ("runs", "ImageSets", "__MACOSX")
_MAX_NAME_BYTES = 230  # most file systems allow 255, which leaves room for a counter and an extension


def assign_splits(labels: AnnotationSet, *, is_standard: bool) -> list[str]:
    """Return the smallest split that each image of `labels` is in, or "".

    If `is_standard`, only synonyms of `SPLIT_NAMES` count, and are returned as those.
    """
    splits, assigned_names = labels.images.splits, np.full(len(labels.images), "", object)
    new_names = (
        {name: standard_name for standard_name in SPLIT_NAMES for name in match_splits(splits, standard_name)}
        if is_standard
        else {name: name for name in splits}
    )
    for name in sorted(new_names, key=lambda name: -splits[name].sum()):
        assigned_names[splits[name]] = new_names[name]
    return list(assigned_names)


def make_file_stems(
    labels: AnnotationSet, is_reserved: Callable[[int, str], bool] = lambda _image, _stem: False
) -> tuple[list[str], int]:
    """Return a relative path without extension for each image of `labels`, and how many differ from their image's.

    The path is `x` for `x.jpg`, `x.jpg` if there is also an `x.png`, and `val/x` in a split. Directories that all
    images have in common are removed, since other tools do not search subdirectories. `is_reserved` takes an image
    index and a file stem, and returns whether the format gives that file another meaning.
    """
    split_names = assign_splits(labels, is_standard=True)
    paths = list(map(split_path, labels.images.display_names))
    common_count = count_common_directories([path[:-1] for path in paths])
    paths = [path[common_count:] for path in paths]
    paths = _move_into_splits(paths, split_names) if any(split_names) else paths
    names = ["/".join([*map(_sanitize_directory, path[:-1]), _sanitize_name(path[-1])]) for path in paths]
    plain_stems = list(map(strip_image_extension, names))
    stems, keys = plain_stems.copy(), list(map(casefold_name, plain_stems))
    key_counts = Counter(keys)
    for image, (name, stem, key) in enumerate(zip(names, stems, keys, strict=True)):
        if is_reserved(image, stem.rpartition("/")[2]):
            stems[image] = name if name != stem else f"{stem}_"
        elif key_counts[key] > 1:
            stems[image] = name
    if len(key_counts) < len(stems) or stems != plain_stems:
        stems = deduplicate_names(stems, casefold_name)
    entries = zip(stems, plain_stems, names, paths, strict=True)
    return stems, sum(stem != plain_stem or name != "/".join(path) for stem, plain_stem, name, path in entries)


def count_shortened_paths(labels: AnnotationSet) -> int:
    """Count the images of `labels` from whose paths `make_file_stems` removes common directories."""
    names = labels.images.display_names
    return len(names) if count_common_directories([split_path(name)[:-1] for name in names]) else 0


def _move_into_splits(paths: list[tuple[str, ...]], split_names: Sequence[str]) -> list[tuple[str, ...]]:
    """Put each of `paths` below its split's directory, which replaces an earlier one unless paths would collide."""
    entries = list(zip(split_names, paths, strict=True))
    short_paths = [(split, *_strip_split_directory(path)) if split else path for split, path in entries]
    if len(set(short_paths)) == len(paths):
        return short_paths
    return [(split, *path) if split else path for split, path in entries]


def _strip_split_directory(path: Sequence[str]) -> tuple[str, ...]:
    """Remove the leading directories of `path` that the output's own split directory replaces."""
    start = 0
    while start < len(path) - 1 and (is_split(path[start]) or path[start] == "images"):
        start += 1
    return tuple(path[start:])


def _sanitize_directory(name: str) -> str:
    """As `_sanitize_name`, and also avoid the directory names by which the readers select or skip files."""
    return _sanitize_name(name) + "_" * (name in _SKIPPED_DIRECTORIES or is_label_directory(name))


def _sanitize_name(name: str) -> str:
    name = _DEVICE_NAME.sub(r"\1_", _UNSAFE_TEXT.sub("_", name)) or "_"
    if len(encoded := name.encode()) <= _MAX_NAME_BYTES:
        return name
    return f"{encoded[: _MAX_NAME_BYTES - 9].decode(errors='ignore')}-{zlib.crc32(encoded):08x}"


def make_unique_image_names(labels: AnnotationSet) -> tuple[list[str], int]:
    """Return unique image names for a format that has no image ids, and how many of `labels` had to change."""
    names = deduplicate_names(labels.images.display_names)
    return names, sum(map(str.__ne__, names, labels.images.display_names, strict=True))
