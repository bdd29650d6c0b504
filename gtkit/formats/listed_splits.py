"""Declare the splits that image lists define, such as VOC's `ImageSets/Main/val.txt`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.image_index import match_names
from gtkit.formats.loading import convert_os_errors
from gtkit.formats.splits import find_image_list
from gtkit.io.filesystem import is_directory, walk_files
from gtkit.io.text import read_lines
from gtkit.utils.arrays import indices_to_mask


def add_listed_splits(labels: AnnotationSet, split_names: Sequence[str], encoding: str | None) -> AnnotationSet:
    """Declare those `split_names` that have an image list, read in `encoding`, unless `labels` has splits."""
    path, splits = labels.source.path, {}
    with convert_os_errors(path):
        if labels.images.splits or not labels.source.files or not is_directory(path):
            return labels
        names = walk_files(path)
        for split_name in split_names:
            # A file that is merely named after the split, in the working directory, is not a list of this set.
            if (image_list := find_image_list(path, names, split_name)) and image_list != Path(split_name):
                rows = match_names(labels.images.identifiers, read_lines(image_list, encoding=encoding))
                splits[split_name] = indices_to_mask(rows[rows >= 0], len(labels.images))
    splits = {name: mask for name, mask in splits.items() if mask.any()}
    return replace(labels, images=replace(labels.images, splits=splits))
