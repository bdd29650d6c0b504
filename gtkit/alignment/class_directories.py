"""Decide which files of a directory per class are one image, so that the image join can go by name.

A path such as `cat/1.jpg` holds the label. Another set may have that image as `dog/1.jpg`, or `dog/1.jpg` may be a
different image. Where a file name repeats, only the content can tell.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.extra_fields import ExtraFields
from gtkit.formats.directories.reader import CLASS_FREE_NAME_FIELD
from gtkit.formats.loading import convert_os_errors
from gtkit.io.filesystem import read_bytes
from gtkit.utils.arrays import factorize_values
from gtkit.utils.normalization import split_path


def identify_image_files(sets: Sequence[AnnotationSet]) -> list[AnnotationSet]:
    """Return `sets`, with the images of class directories named so that equal names denote one image."""
    names_by_set = {
        index: names
        for index, annotations in enumerate(sets)
        if annotations.boxes is None and (names := annotations.images.fields.get(CLASS_FREE_NAME_FIELD))
    }
    repeated = {
        _get_file_name(name) for names in names_by_set.values() for name, count in Counter(names).items() if count > 1
    }
    is_only_set = len(names_by_set) == 1
    if is_only_set and (not repeated or _have_class_paths(sets, *names_by_set)):
        return list(sets)
    digests_by_set = {index: _hash_files(sets[index], names, repeated) for index, names in names_by_set.items()}
    versions = defaultdict(set)
    for index, digests in digests_by_set.items():
        for row, digest in digests.items():
            versions[_get_file_name(names_by_set[index][row])].add(digest)
    result = list(sets)
    for index, names in names_by_set.items():
        new_names, paths = list(names), sets[index].images.identifiers
        for row, digest in digests_by_set[index].items():
            if len(versions[_get_file_name(names[row])]) > 1:
                # A table cannot name a file by content, so the paths remain, and the join rejects a bare name.
                new_names[row] = paths[row] if is_only_set else f"{names[row]} [{digest[:12]}]"
        result[index] = _rename_images(sets[index], new_names)
    return result


def _get_file_name(path: str) -> str:
    return path.rpartition("/")[2]


def _have_class_paths(sets: Sequence[AnnotationSet], directory_index: int) -> bool:
    """Return whether the other `sets`, if any, name images with the class directories of `sets[directory_index]`."""
    directories = sets[directory_index]
    class_parents = {split_path(name.casefold())[-2:-1] for name in directories.images.identifiers}
    return all(
        any(split_path(name.casefold())[-2:-1] in class_parents for name in other.images.identifiers)
        for other in sets
        if other is not directories
    )


def _hash_files(annotations: AnnotationSet, names: Sequence[str], file_names: set[str]) -> dict[int, str]:
    """Return the content hash, by image index, of each of `names` that ends in one of `file_names`."""
    with convert_os_errors(annotations.source.path):
        return {
            # An empty placeholder file is no evidence of a copy.
            row: sha256(read_bytes(path) or annotations.images.identifiers[row].encode(errors="replace")).hexdigest()
            for row, (name, path) in enumerate(zip(names, annotations.images.image_paths or (), strict=True))
            if path and _get_file_name(name) in file_names
        }


def _rename_images(annotations: AnnotationSet, new_names: Sequence[str]) -> AnnotationSet:
    """Apply `new_names` to the images of `annotations`. Images with equal names become one with several labels."""
    names, indices = factorize_values(new_names)
    images = annotations.images.take(np.unique(indices, return_index=True)[1])
    return replace(
        annotations, images=replace(images, names=names, fields=ExtraFields()), image=indices[annotations.image]
    )
