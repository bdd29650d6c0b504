"""Read a directory per class, such as `pos/` and `neg/` or `train/cat/`, as a set without boxes."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog, ImageCatalog
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.extra_fields import ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.inference import Inference
from gtkit.core.source import Source
from gtkit.formats.context import LoadContext
from gtkit.formats.detection import get_explicit_format
from gtkit.formats.discovery import group_by_format
from gtkit.formats.spec import Dataset
from gtkit.formats.splits import build_split_masks
from gtkit.formats.tabular.spec import FORMAT as TABLE_FORMAT
from gtkit.i18n.message import _, format_count, make_noun
from gtkit.io.sample_manifest import MANIFEST_NAME
from gtkit.transforms.class_spellings import merge_class_spellings
from gtkit.utils.arrays import factorize_values
from gtkit.utils.normalization import find_split_name, is_image_file, is_split
lazy from gtkit.formats.tabular.reader import has_box_columns

TRAITS = FormatTraits(_("class directories"))
CLASS_FREE_NAME_FIELD = "path without class"
"""The image field with the image's path minus its class directory, which stays the same if the file is relabelled."""

_NON_CLASS_DIRECTORY = re.compile(r"(jpeg)?images|imgs|masks|labels|annotations|segmentation(class|object)", re.I)


class _ImageFile(NamedTuple):
    parts: list[str]
    class_depth: int | None
    """The index of the class directory in `parts`, or None for a file outside every class directory."""
    split: str


def find_dataset(directory: Path, names: list[str], context: LoadContext) -> Dataset | None:
    """Return the dataset of class directories among the `names` of `directory`, or None if it has another layout."""
    files = list(_locate_classes([name.split("/") for name in names if is_image_file(name)], 0, ""))
    class_names = {file.parts[file.class_depth] for file in files if file.class_depth is not None}
    if get_explicit_format(context):
        if not class_names:
            reject_input(context)
    # `gtkit sample` writes a table of boxes beside its class directories.
    elif not (class_names and (directory / MANIFEST_NAME).is_file()) and (
        len(class_names) < 2
        or any(map(_NON_CLASS_DIRECTORY.fullmatch, class_names))
        or _has_annotation_files(directory, names, context)
    ):
        return None
    return Dataset({file.split for file in files} - {""}, lambda _split: _build_set(directory, files, context))


def reject_input(context: LoadContext) -> NoReturn:
    """Raise `InputError` because `context.path` has no class directories."""
    message, remedy = _("This holds no directories of images."), _("Give the directory that contains one per class.")
    raise InputError(FindingCode.NO_ANNOTATIONS, message, remedy, context.path)


def _locate_classes(paths: Sequence[list[str]], depth: int, split: str) -> Iterator[_ImageFile]:
    """Descend from `depth` through splits and lone wrapper directories. The next level holds the classes."""
    children = defaultdict(list)
    for parts in paths:
        if len(parts) > depth + 1:
            children[parts[depth]].append(parts)
        else:
            yield _ImageFile(parts, None, split)
    splits = {name: find_split_name(re.split(r"[\s_.-]", name)) for name in children}
    for name, child_paths in children.items():
        subdirectories = {parts[depth + 1] for parts in child_paths if len(parts) > depth + 2}
        # `train` beside `car` is a class. Beside `test`, or above the classes that `extra` also has, it is a split.
        is_wrapper = len(children) == 1 and subdirectories
        if is_wrapper or all(splits.values()) or sum(map(is_split, children)) > 1:
            yield from _locate_classes(child_paths, depth + 1, splits[name] or split or name * (not is_wrapper))
        else:
            yield from (
                _ImageFile(parts, depth, split or find_split_name(parts[depth + 1 : -1])) for parts in child_paths
            )


def _has_annotation_files(directory: Path, names: list[str], context: LoadContext) -> bool:
    """Return whether files among `names` hold boxes. Raise if a table without boxes may hold the labels instead."""
    groups = group_by_format(directory, names)
    tables = groups.pop(TABLE_FORMAT, [])
    if groups or any(has_box_columns(str(directory / name), context) for name in tables):
        return True
    if not tables:
        return False
    message = _("The directory holds both class directories and the table {name}.", format_value(tables[0]))
    option = "--pred-format" if context.role == "predictions" else "--truth-format"
    remedy = _("To read the directories, give {option} directories. To read the table, give its path.", option)
    raise InputError(FindingCode.SEVERAL_DATASETS, message, remedy, directory)


def _build_set(directory: Path, files: list[_ImageFile], context: LoadContext) -> AnnotationSet:
    """Build a set with an image per file. Alignment decides whether equal names in two classes are one image."""
    labelled = [(parts, depth, split) for parts, depth, split in files if depth is not None]
    names, root = ["/".join(parts) for parts, _depth, _split in labelled], os.path.abspath(directory)
    class_names, label = factorize_values([parts[depth] for parts, depth, _split in labelled])
    class_free_names = [
        "/".join(filter(None, [split, *(part for part in parts[depth + 1 :] if part != split)]))
        for parts, depth, split in labelled
    ]
    rows = np.arange(len(names), dtype=np.int32)
    result = AnnotationSet(
        source=Source(context.path, TRAITS, (), make_noun("file")),
        images=ImageCatalog(
            names,
            is_explicit=True,
            fields=ExtraFields({CLASS_FREE_NAME_FIELD: class_free_names}.get),
            image_paths=[f"{root}/{name}" for name in names],
            splits=build_split_masks([split for _parts, _depth, split in labelled]),
        ),
        classes=Catalog.from_ambiguous(class_names),
        image=rows,
        label=label,
        record=rows + 1,
        boxes=None,
        crowd=np.zeros(len(rows), bool),
        ignored=np.zeros(len(rows), bool),
    )
    if any(len(parts) > depth + 2 for parts, depth, _split in labelled):
        evidence = _(
            "The classes are the directories {names}, with their subdirectories.", format_examples(class_names)
        )
        result = result.add_inference(Inference("class_names", "directories", evidence))
    if unlabelled := ["/".join(file.parts) for file in files if file.class_depth is None]:
        message = _(
            "Left out: {images} outside the class directories: {examples}.",
            format_count(len(unlabelled), "image"),
            format_examples(unlabelled),
        )
        result = result.add_finding(FindingCode.UNREAD_FILE, "warning", message)
    return merge_class_spellings(result)
