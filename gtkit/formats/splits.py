"""Restrict a set to a split such as `val`, or to a list of images."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import AMBIGUOUS, UNKNOWN, match_ids, match_names, shorten_absolute_paths
from gtkit.core.types import PathLike
from gtkit.formats.context import LoadContext
from gtkit.i18n.message import _, format_count
from gtkit.io.filesystem import find_disk_path, is_directory, is_file, walk_files
from gtkit.io.text import read_lines
from gtkit.utils.arrays import BoolArray, factorize_values, indices_to_mask
from gtkit.utils.normalization import is_split, strip_image_extension

_CLASS_FLAG = re.compile(r"\s+(1|0|-1)$")
_SPLIT_SYNONYMS = {"valid": "val", "validation": "val", "training": "train", "testing": "test"}


def find_image_list(path: Path, names: list[str], image_set: PathLike) -> Path | None:
    """Return the image list that `image_set` denotes: a VOC set, a path, or a file among the `names` of `path`."""
    name = str(image_set)
    if voc_list := next((file for file in _list_voc_sets(path, names) if name in (file.stem, file.name)), None):
        return voc_list
    if is_file(image_set):
        return Path(image_set)
    return path / f"{name}.txt" if f"{name}.txt" in names else None


def select_split_files(path: Path, names: list[str], split_name: str) -> list[str] | None:
    """Return the `names` that contain `split_name`, or None if nothing in the directory `path` names any split."""
    file_splits = [_parse_path_splits(name) for name in names]
    selected = [name for name, splits in zip(names, file_splits, strict=True) if _normalize_split(split_name) in splits]
    split_names = {file.stem for file in _list_voc_sets(path, names)}.union(*file_splits)
    if split_names and not selected:
        raise make_unknown_set_error(split_name, split_names, path)
    return selected or None


def match_splits(split_names: Collection[str], image_set: PathLike | None) -> list[str]:
    """Return the `split_names` that match `image_set`, ignoring case and synonyms."""
    if image_set is None:
        return []
    name = str(image_set)
    return [split_name for split_name in split_names if _normalize_split(name) in _list_aliases(split_name)]


def select_split(annotations: AnnotationSet, split_name: str) -> AnnotationSet:
    """Restrict `annotations` to the images of the split `split_name`."""
    splits = annotations.images.splits
    if not (matches := match_splits(splits, split_name)):
        raise make_unknown_set_error(split_name, splits, annotations.source.path)
    return annotations.select_images(np.logical_or.reduce([splits[name] for name in matches]))


def make_unknown_set_error(name: str, split_names: Iterable[str], path: Path) -> InputError:
    """Return the error for an image set `name` that is not among the `split_names` of `path`."""
    choices = format_examples(sorted(split_names, key=lambda split_name: (len(split_name), split_name)), 10)
    remedy = (
        _("Choose from {known}, or give a list's path.", choices)
        if choices
        else _("Give the path of a list of images.")
    )
    return InputError(
        FindingCode.UNKNOWN_IMAGE_SET, _("There is no image set {name}.", format_value(name)), remedy, path
    )


def build_split_masks(split_names: Sequence[str]) -> dict[str, BoolArray]:
    """Build `ImageCatalog.splits` from `split_names`, which has the split of each image, or an empty string."""
    spellings: dict[str, str] = {}  # the first of `val`, `valid` and `Val` stands for all
    names, indices = factorize_values([spellings.setdefault(_normalize_split(name), name) for name in split_names])
    return {name: indices == index for index, name in enumerate(names) if name}


def add_directory_splits(annotations: AnnotationSet, relative_paths: Mapping[str, str]) -> AnnotationSet:
    """Set the splits of `annotations` if all `relative_paths`, by image key, are below a split's directory."""
    directories = {key.rpartition("/")[0]: path.rpartition("/")[0] for key, path in relative_paths.items()}
    splits = {prefix: _find_split_directory(directory) for prefix, directory in directories.items()}
    if not all(splits.values()):
        return annotations
    masks = build_split_masks(
        [splits.get(image_name.rpartition("/")[0], "") for image_name in annotations.images.display_names]
    )
    return replace(annotations, images=replace(annotations.images, splits=masks))


def _find_split_directory(directory: str) -> str:
    """Return the split that `directory` names, if any. Darknet and CVAT write `train` as `obj_train_data`."""
    return next(
        filter(is_split, (part.removeprefix("obj_").removesuffix("_data") for part in directory.split("/"))), ""
    )


def _list_voc_sets(path: Path, names: list[str]) -> list[Path]:
    sibling = path.absolute().parent / "ImageSets"
    files = [path / name for name in names if "ImageSets/" in name]
    if path.absolute().name == "Annotations" and is_directory(sibling):
        files = [sibling / name for name in walk_files(sibling)]
    return [file for file in files if file.parent.name in ("Main", "ImageSets")]


def _list_aliases(split_name: str) -> set[str]:
    """Return the normalized names that match `split_name`: `val2017` is also `val`."""
    return {
        _normalize_split(split_name),
        _normalize_split(split_name.rstrip("0123456789") if is_split(split_name) else split_name),
    }


def _normalize_split(token: str) -> str:
    return _SPLIT_SYNONYMS.get(token.lower(), token.lower())


def _parse_path_splits(file: str) -> set[str]:
    """Return the splits that the directories of `file` name, and that its file name does unless it is per image."""
    directory, _, file_name = file.rpartition("/")
    tokens = filter(is_split, re.split(r"[/_.-]", file if file_name.endswith((".json", ".csv")) else directory))
    return {alias for token in tokens for alias in _list_aliases(token)}


def select_listed_files(files: dict[str, str], image_list: Path, encoding: str | None) -> dict[str, str]:
    """Return the `files` whose keys are in `image_list`, read in `encoding`, to avoid parsing the others.

    Return all `files` if the list identifies any image in another way.
    """
    listed_keys = {strip_image_extension(line) for line in read_lines(image_list, encoding=encoding) if line}
    return (
        {key: file for key, file in files.items() if key in listed_keys}
        if listed_keys and listed_keys <= files.keys()
        else files
    )


def select_listed_images(annotations: AnnotationSet, image_list: Path, context: LoadContext) -> AnnotationSet:
    """Restrict `annotations` to the images in `image_list`.

    A listed image that the set lacks is empty if the format cannot represent empty images. Otherwise
    `context.options.unknown_policy` applies.
    """
    images, options = annotations.images, context.options
    lines = list(dict.fromkeys(filter(None, read_lines(image_list, encoding=options.encoding))))
    if not lines:
        raise InputError(FindingCode.EMPTY_FILE, _("The image set is empty."), _("Choose another set."), image_list)
    if all(_CLASS_FLAG.search(line) for line in lines) and not set(lines) & set(images.identifiers):
        lines = [_CLASS_FLAG.sub("", line) for line in lines]  # a per-class VOC image set
    rows = match_names(images.identifiers, lines)
    if (rows == UNKNOWN).all() and images.ids:
        rows = match_ids(images.ids, lines)
    if ambiguous_names := [line for line, row in zip(lines, rows.tolist(), strict=True) if row == AMBIGUOUS]:
        message = _(
            "More than one image of {name} fits {examples}.", annotations.source.name, format_examples(ambiguous_names)
        )
        raise InputError(FindingCode.AMBIGUOUS_IMAGE, message, _("List each image with its directory."), image_list)
    missing_names = [line for line, row in zip(lines, rows.tolist(), strict=True) if row == UNKNOWN]
    result = annotations.select_images(indices_to_mask(rows[rows >= 0], len(images)))
    if files := result.source.files:
        files = tuple(dict.fromkeys([*files, os.path.abspath(find_disk_path(image_list))]))
        result = replace(result, source=replace(result.source, files=files))
    if not missing_names:
        return result
    message = _(
        "{name} lacks {images} of this set: {examples}.",
        annotations.source.name,
        format_count(len(missing_names), "image"),
        format_examples(shorten_absolute_paths(missing_names)),
    )
    policy = options.unknown_policy
    if np.any(rows >= 0) and policy == "skip":
        return result.add_finding(FindingCode.MISSING_ANNOTATION, "warning", _("{message} They are left out.", message))
    if np.any(rows >= 0) and (
        policy == "empty" or not images.is_explicit or annotations.source.traits.image_listing == "objects_only"
    ):
        result = replace(result, images=result.images.append_images(missing_names))
        return result.add_finding(
            FindingCode.EMPTY_IMAGES, "info", _("{message} They count as holding no objects.", message)
        )
    remedy = (
        _("If they hold no object, give --unknown-images empty. If they are not labelled, give --unknown-images skip.")
        if np.any(rows >= 0)
        else _("Check that the list belongs to these labels.")
    )
    context.report_error(InputError(FindingCode.MISSING_ANNOTATION, message, remedy, image_list))
    return result
