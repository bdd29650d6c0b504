"""Load the inputs of `convert` with continuous xywh boxes, and with all their fields in memory."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gtkit.alignment.labels import assign_class, check_classes_are_named
from gtkit.alignment.preprocessing import preprocess_sets
from gtkit.alignment.special_classes import IGNORE_REGION_FIELD, find_ignore_regions
from gtkit.commands.convert.editing import read_columns, store_fields
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import Source
from gtkit.formats.class_names import apply_class_names, is_numbered, rename_classes
from gtkit.formats.context import LoadContext
from gtkit.formats.discovery import group_by_format
from gtkit.formats.listed_splits import add_listed_splits
from gtkit.formats.loading import Input, convert_os_errors, load_input
from gtkit.formats.writing.file_names import SPLIT_NAMES
from gtkit.io.filesystem import walk_files
from gtkit.options.convert import ConvertOptions
from gtkit.transforms.image_sizes import fill_sizes_from_options, find_image_files
from gtkit.utils.normalization import casefold_name, find_split_name, is_image_file, is_split


def load_sets(inputs: Sequence[Input], options: ConvertOptions) -> list[AnnotationSet]:
    """Load `inputs` with `options`. A directory with a file per split yields a set per file."""
    sets = [labels for source in inputs for labels in _load_splits(source, options)]
    split_names = [_parse_split_name(labels.source) for labels in sets]
    if len(sets) > 1 and all(split_names) and len(set(split_names)) > 1:
        sets = list(map(_declare_split, sets, split_names, strict=True))
    return sets


def prepare_sets(sets: Sequence[AnnotationSet], options: ConvertOptions) -> list[AnnotationSet]:
    """Apply the input `options` to `sets`, and bring their boxes to one convention."""
    sets = list(map(_mark_ignore_regions, sets))  # before --rename changes the class name that declares them
    has_voc_set = any(labels.source.traits.default_protocol == "voc" for labels in sets)
    if (names := options.names_source) is not None and any(labels.classes.names is None for labels in sets):
        with convert_os_errors(Path(options.paths.get("names", ""))):
            sets = [_declare_classes(labels, names, options) for labels in sets]
        options = replace(options, names=None)
    return [
        _normalize_set(labels, options)
        for labels in preprocess_sets(sets, [], options, "voc" if has_voc_set else "coco")
    ]


def _load_splits(source: Input, options: ConvertOptions) -> list[AnnotationSet]:
    try:
        return [add_listed_splits(load_input(source, options, "labels"), SPLIT_NAMES, options.encoding)]
    except InputError as error:
        if error.finding.code != FindingCode.SEVERAL_DATASETS or not (paths := _list_split_files(error.finding.file)):
            raise
    return [load_input(path, options, "labels") for path in paths]


def _list_split_files(directory: str) -> list[Path]:
    """Return the label files of `directory` if they have one format and each is another split, or else []."""
    with convert_os_errors(Path(directory)):
        groups = group_by_format(Path(directory), walk_files(Path(directory)))
    names = [
        name for spec, names in groups.items() if spec.priority == max(s.priority for s in groups) for name in names
    ]
    split_names = set(map(_find_split_token, names))
    return [Path(directory, name) for name in names] if len(split_names - {""}) == len(names) > 1 else []


def _find_split_token(path: str) -> str:
    return find_split_name(reversed(re.split(r"[/\\_.-]", path)))


def _parse_split_name(source: Source) -> str:
    """Return the split that the file name of `source` states, as in `instances_val2017.json`, or else its directory."""
    parent_name = Path(os.path.abspath(source.path)).parent.name
    return _find_split_token(source.path.name) or parent_name * is_split(parent_name)


def _declare_split(labels: AnnotationSet, split_name: str) -> AnnotationSet:
    splits = labels.images.splits or {split_name: np.ones(len(labels.images), bool)}
    return replace(labels, images=replace(labels.images, splits=splits))


def _declare_classes(labels: AnnotationSet, names: Path | Mapping[str, str], options: ConvertOptions) -> AnnotationSet:
    """Take unused classes from `names` too, so that YOLO's class ids do not shift."""
    if not (len(labels.classes) and is_numbered(labels.classes)):
        return labels
    return apply_class_names(labels, names, LoadContext(labels.source.path, options))


def _mark_ignore_regions(labels: AnnotationSet) -> AnnotationSet:
    """Add `IGNORE_REGION_FIELD`, so that a region such as KITTI's `DontCare` still applies to every class."""
    if labels.source.traits.ignore_region_class is None or not (is_region := find_ignore_regions(labels)).any():
        return labels
    marks = [flag or None for flag in is_region.tolist()]
    return replace(labels, fields=store_fields(read_columns(labels) | {IGNORE_REGION_FIELD: marks}))


def _normalize_set(labels: AnnotationSet, options: ConvertOptions) -> AnnotationSet:
    if labels.boxes is not None:
        check_classes_are_named(labels)
        if len(labels) and not len(labels.classes):
            labels = assign_class(labels, (*options.classes, "object")[0])
        labels = _name_placeholder_class(labels, options.classes)
        labels = fill_sizes_from_options(labels, options)
        labels = replace(labels, boxes=labels.xywh, box_format="xywh", pixel_convention="continuous")
    images = replace(
        labels.images,
        names=labels.images.names and _complete_image_names(labels, options),
        fields=store_fields(labels.images.fields.get_all()),
    )
    classes = replace(labels.classes, fields=store_fields(labels.classes.fields.get_all()))
    score = labels.score if len(labels) else None
    return replace(labels, images=images, classes=classes, score=score, fields=store_fields(read_columns(labels)))


def _name_placeholder_class(labels: AnnotationSet, class_names: Sequence[str]) -> AnnotationSet:
    """As in an evaluation, a single name in `class_names` is the class of a file that names none."""
    placeholder, names = labels.source.traits.placeholder_class, labels.classes.display_names
    if placeholder is None or len(class_names) != 1 or casefold_name(class_names[0]) in map(casefold_name, names):
        return labels
    is_only_class = all(names[label] == placeholder for label in np.unique(labels.label[~labels.ignored]).tolist())
    return rename_classes(labels, {placeholder: class_names[0]}) if is_only_class else labels


def _complete_image_names(labels: AnnotationSet, options: ConvertOptions) -> list[str]:
    """Append the extension of its file to each image name that has none, as in a YOLO set."""
    names, paths = labels.images.identifiers, labels.images.image_paths
    if options.images is not None and not all(map(is_image_file, names)):
        paths = find_image_files(labels, Path(options.images), follow_symlinks=True)
    return [
        name + os.path.splitext(path)[1] if path and not is_image_file(name) else name
        for name, path in zip(names, paths or [None] * len(names), strict=True)
    ]
