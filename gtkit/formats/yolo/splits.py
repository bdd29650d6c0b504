"""An Ultralytics dataset as one set, with the keys of its data.yaml as splits."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import shorten_absolute_paths
from gtkit.formats.class_names import YAML_FILE_NAMES, is_yaml
from gtkit.formats.context import LoadContext
from gtkit.formats.detection import get_explicit_format
from gtkit.formats.discovery import derive_image_keys, group_by_format, is_label_directory
from gtkit.formats.spec import Dataset
from gtkit.formats.splits import make_unknown_set_error, match_splits
from gtkit.formats.text_files import AUTO_FORMAT
from gtkit.formats.yolo.dataset import Split, make_location_error, read_splits
from gtkit.i18n.message import _
from gtkit.transforms.image_sizes import report_empty_images


def find_dataset(directory: Path, names: list[str], context: LoadContext) -> Dataset | None:
    """Return the dataset of the YAML file `context.path`, or of one among the `names` of `directory`.

    Return None if there are no splits, or if `directory` was given and holds labels that they do not cover.
    """
    if is_yaml(context.path):
        yaml_path = context.path
    elif context.role != "predictions" and (yaml_names := [name for name in YAML_FILE_NAMES if name in names]):
        yaml_path = directory / yaml_names[0]
    else:
        return None
    splits = read_splits(yaml_path, context.options.encoding)
    if not splits or (context.path != yaml_path and _has_other_labels(directory, names, splits)):
        return None
    return Dataset(splits, partial(_read_dataset, yaml_path, splits, context))


def _has_other_labels(directory: Path, names: list[str], splits: dict[str, Split]) -> bool:
    files_by_format = group_by_format(directory, names)
    text_names = files_by_format.pop(AUTO_FORMAT, [])
    if not text_names or any(spec.priority >= AUTO_FORMAT.priority for spec in files_by_format):
        return bool(files_by_format)
    covered_files = {file for split in splits.values() for file in (*split.label_files, *split.list_files)}
    label_names = [name for name in text_names if is_label_directory(name.rpartition("/")[0])] or text_names
    return any(os.path.normpath(f"{directory}/{name}") not in covered_files for name in label_names)


def _read_dataset(
    yaml_path: Path, splits: dict[str, Split], context: LoadContext, split_name: str | None
) -> AnnotationSet:
    """Read the labels of the split `split_name`, or of all `splits`."""
    if split_name is not None:
        if not (matches := match_splits(splits, split_name)):
            raise make_unknown_set_error(split_name, splits, yaml_path)
        splits = {name: splits[name] for name in matches}
    label_files = {file: exists for split in splits.values() for file, exists in split.label_files.items()}
    for name, split in splits.items():
        # Exports list splits that they do not ship, and test sets often have no labels.
        is_required = not label_files or split.label_files or (split.has_unlocated_labels and name.startswith("val"))
        if split.unresolved and is_required:
            raise make_location_error(yaml_path, name, split)

    absolute_paths = [os.path.abspath(file).replace(os.sep, "/") for file in label_files]
    keys = derive_image_keys(list(shorten_absolute_paths(absolute_paths)))
    files_by_key = dict(sorted(zip(keys, label_files, strict=True)))
    existing_files = {key: file for key, file in files_by_key.items() if label_files[file]}
    empty_keys = [key for key in files_by_key if key not in existing_files]
    # The class names are searched for within `context.path`, which need not hold the labels.
    first_file = Path(os.path.abspath(next(iter(existing_files.values()), os.sep)))
    is_inside = first_file.is_relative_to(os.path.abspath(context.path))
    spec = get_explicit_format(context) or AUTO_FORMAT
    result = spec.read(existing_files, context if is_inside else replace(context, path=yaml_path))
    row_files = [*existing_files.values(), *map(files_by_key.__getitem__, empty_keys)]
    image_files = {label: image for split in splits.values() for label, image in split.image_files.items()}
    images = replace(
        result.images.append_images(empty_keys),
        image_paths=[image_files.get(file) for file in row_files] if image_files else None,
        splits={
            name: np.array([file in split.label_files for file in row_files], bool)
            for name, split in splits.items()
            if not split.unresolved
        },
    )
    list_files = [file for split in splits.values() for file in split.list_files]
    source_files = dict.fromkeys(map(os.path.abspath, [*result.source.files, str(yaml_path), *list_files]))
    result = replace(result, images=images, source=replace(result.source, path=context.path, files=tuple(source_files)))
    if unread_names := [name for name, split in splits.items() if split.unresolved]:
        message = _(
            "The labels of the splits {splits} cannot be located, and are not read.", format_examples(unread_names)
        )
        result = result.add_finding(
            FindingCode.UNREAD_FILE, "warning", message, _("Check their paths in the YAML file.")
        )
    return report_empty_images(result, empty_keys)
