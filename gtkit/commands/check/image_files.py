"""Locate the image files of a split, and find those with identical content."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gtkit.commands.check.splits import get_split_role
from gtkit.core.annotation_set import AnnotationSet
from gtkit.formats.loading import convert_os_errors
from gtkit.io.filesystem import is_file, open_file
from gtkit.transforms.image_sizes import find_image_files, list_image_files
from gtkit.utils.arrays import IntArray

UNKNOWN_CONTENT = -1
_EMPTY_DIGEST = hashlib.sha256().digest()


def find_split_directory(labels: AnnotationSet, split: str, directory: Path) -> Path:
    """Return the subdirectory of `directory` with the images of `labels`, the split `split`, or else `directory`.

    Two splits may each have a `0001.jpg`, which is ambiguous in the whole of `directory`.
    """
    with convert_os_errors(directory):
        parents = {Path(parent) for parent in set(map(os.path.dirname, list_image_files(directory)))}
        candidates = sorted(
            path
            for path in parents.union(*(parent.parents for parent in parents))
            if directory in path.parents and get_split_role(path.name) == get_split_role(split)
        )
        return min([*candidates, directory], key=lambda path: find_image_files(labels, path).count(None))


def identify_contents(paths: Sequence[str | None]) -> IntArray:
    """Return an id for each of `paths`, equal where the files are identical. Only files of equal size are hashed.

    The id is UNKNOWN_CONTENT for a missing or empty file, and for a path that several images resolve to: at most
    one of those need be right.
    """
    path_counts, ids = Counter(paths), np.full(len(paths), UNKNOWN_CONTENT)
    with convert_os_errors(Path()):
        sizes = {index: _get_file_size(path) for index, path in enumerate(paths) if path and path_counts[path] == 1}
        size_counts, first_index_by_digest = Counter(sizes.values()), dict[bytes, int]()
        for index, size in sizes.items():
            if size and size_counts[size] == 1:
                ids[index] = index
            elif size != 0 and (digest := _hash_file(str(paths[index]))) != _EMPTY_DIGEST:
                ids[index] = first_index_by_digest.setdefault(digest, index)
    return ids


def _get_file_size(path: str) -> int | None:
    """Return the size of `path`: 0 if it is missing, and None if it is in an archive."""
    return os.path.getsize(path) if os.path.isfile(path) else None if is_file(path) else 0


def _hash_file(path: str) -> bytes:
    digest = hashlib.sha256()
    with open_file(path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.digest()
