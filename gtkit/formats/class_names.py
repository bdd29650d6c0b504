"""Read names for class ids, and rename classes."""

import csv
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
lazy import yaml

from gtkit.core.annotation_set import AnnotationSet, Catalog, Id
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.labels import is_background_name
from gtkit.core.limits import MAX_YAML_BYTES
from gtkit.formats.context import LoadContext
from gtkit.i18n.message import NO_MESSAGE, _
from gtkit.io.filesystem import is_file
from gtkit.io.text import read_lines, read_text
from gtkit.utils.normalization import casefold_name, is_split, normalize_id

YAML_FILE_NAMES = ("data.yaml", "dataset.yaml", "data.yml")
_NAMES_FILE_NAMES = (*YAML_FILE_NAMES, "classes.txt", "obj.names", "classes.names", "_darknet.labels")
_YAML_REMEDY = _("Write names: [cat, dog], or a line such as '  0: cat' for each class below 'names:'.")


def read_names(path: Path, encoding: str | None = None) -> dict[Id, str]:
    """Read the class names by id from `path`, in `encoding`.

    The file is a YOLO dataset's YAML, a CSV of ids and names as in Open Images, or one name per line from id 0.
    """
    if is_yaml(path) and is_file(path):
        return _read_yaml_names(path, encoding)
    lines = read_lines(path, encoding=encoding)
    if path.suffix.lower() == ".csv" and lines and all("," in line for line in lines if line):
        return {
            normalize_id(row[0]): row[1].strip() for row in csv.reader(line[:1000] for line in lines) if len(row) > 1
        }
    if not lines:
        raise InputError(
            FindingCode.EMPTY_FILE,
            _("The list of class names is empty."),
            _("Write one name per line, starting at id 0."),
            path,
        )
    return dict(enumerate(lines))


def read_yaml(path: Path, encoding: str | None) -> dict[str, Any]:
    """Parse the YAML file `path` in `encoding`. Return an empty dict if it is not a mapping."""
    text = read_text(path, MAX_YAML_BYTES, encoding=encoding)
    try:
        # The base loader builds only text, lists and mappings, so a class called "no" or "007" stays as it is.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(
            FindingCode.BAD_NAMES, _("This is not valid YAML: {error}.", format_value(str(error))), _YAML_REMEDY, path
        ) from None
    return document if isinstance(document, dict) else {}


def _read_yaml_names(path: Path, encoding: str | None) -> dict[Id, str]:
    names = read_yaml(path, encoding).get("names")
    names = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise InputError(
            FindingCode.BAD_NAMES, _("The file has no list of class names under 'names'."), _YAML_REMEDY, path
        )
    return {normalize_id(id_): name.strip() for id_, name in names.items()}


def read_keypoint_shape(path: Path, encoding: str | None) -> tuple[int, int] | None:
    """Return the `kpt_shape` of the YAML file `path` in `encoding`, or None if it is not a pose dataset's."""
    shape = read_yaml(path, encoding).get("kpt_shape") if is_yaml(path) and is_file(path) else None
    match [normalize_id(value) for value in shape if isinstance(value, str)] if isinstance(shape, list) else None:
        case [int(keypoint_count), int(dimension)] if 0 < keypoint_count < 1 << 20 and dimension in (2, 3):
            return keypoint_count, dimension
        case _:
            return None


def is_yaml(path: Path) -> bool:
    """Return whether `path` has a YAML extension."""
    return path.suffix.lower() in (".yaml", ".yml")


def find_names_file(label_file: str, input_path: Path) -> Path | None:
    """Find the class names file in the parent directories of `label_file`.

    The search goes above `input_path` only through conventional directories such as `labels/val`.
    """
    input_path = input_path.absolute()
    if is_yaml(input_path):
        return input_path
    for directory in Path(label_file).absolute().parents:
        if names_file := next((directory / name for name in _NAMES_FILE_NAMES if is_file(directory / name)), None):
            return names_file
        is_conventional = (
            directory.name.lower() == "labels" or is_split(directory.name) or directory.name.startswith("obj_")
        )
        if not is_conventional and input_path not in directory.parents:
            return None
    return None


def is_numbered(classes: Catalog) -> bool:
    """Return whether `classes` are identified by ids, as are those of a table column that holds only integers."""
    if classes.names is None:
        return True
    is_id = (isinstance(normalize_id(name), int) or is_background_name(name) for name in classes.names)
    return classes.is_ambiguous and all(is_id)


def apply_class_names(
    annotations: AnnotationSet,
    names_source: Path | Mapping[str, str],
    context: LoadContext | None = None,
    *,
    encoding: str | None = None,
) -> AnnotationSet:
    """Name the class ids of `annotations` from `names_source`, a file or the names by id.

    With `context`, the file belongs to the set and declares its classes. Without it, the file is read in `encoding`.
    """
    names_file = names_source if isinstance(names_source, Path) else None
    names = (
        read_names(names_source, context.options.encoding if context else encoding)
        if isinstance(names_source, Path)
        else {normalize_id(id_): name for id_, name in names_source.items()}
    )
    ids = [normalize_id(id_) for id_ in annotations.classes.ids or ()]
    has_named_codes = annotations.classes.is_ambiguous and not names.keys().isdisjoint(ids)
    if not (context or (ids and (is_numbered(annotations.classes) or has_named_codes))):
        return annotations
    for row, id_ in enumerate(ids):
        if isinstance(id_, int) and not names.get(id_):
            message = _(
                "Class id {id} has no name in {name}, which has ids {list}.",
                id_,
                names_file.name if names_file else "names",
                format_value(list(names)),
            )
            remedy = _("List every class. If the predictions' ids start at 1, give --shift-ids -1.")
            rows = np.flatnonzero(annotations.label == row)
            location = annotations.locate_row(rows[0]) if len(rows) else NO_MESSAGE
            error = InputError(FindingCode.UNKNOWN_CLASS, message, remedy, annotations.source.path, location)
            if context is None:
                raise error
            context.report_error(error)
    class_ids = list({**names, **dict.fromkeys(ids)}) if context else ids
    index_by_key = {id_: row for row, id_ in enumerate(class_ids)}
    label = np.array([index_by_key[id_] for id_ in ids], np.int32)[annotations.label]
    display_names = [names.get(id_) or str(id_) for id_ in class_ids]
    source = (
        replace(annotations.source, files=(*annotations.source.files, str(names_file)))
        if context and names_file
        else None
    )
    classes = Catalog(display_names, class_ids, is_explicit=context is not None)
    return _merge_classes(
        replace(annotations, classes=classes, label=label, source=source or annotations.source), display_names
    )


def shift_class_ids(annotation_set: AnnotationSet, shift: int | None) -> AnnotationSet:
    """Add `shift` to each class id of `annotation_set`, if its classes are identified by ids."""
    if not shift or not is_numbered(annotation_set.classes):
        return annotation_set
    ids = [key + shift if isinstance(key, int) else key for key in map(normalize_id, annotation_set.classes.ids or ())]
    return replace(annotation_set, classes=Catalog(ids=ids))


def rename_classes(annotations: AnnotationSet, new_names: Mapping[str, str]) -> AnnotationSet:
    """Apply `new_names` to the classes of `annotations`, matching exactly, or else ignoring case and whitespace."""
    display_names, new_names_by_casefold = (
        annotations.classes.display_names,
        {casefold_name(old): new for old, new in new_names.items()},
    )
    name_counts = Counter(map(casefold_name, display_names))
    names = [
        new_names.get(old)
        or (name_counts[casefold_name(old)] == 1 and new_names_by_casefold.get(casefold_name(old)))
        or old
        for old in display_names
    ]
    return annotations if names == list(display_names) else _merge_classes(annotations, names)


def _merge_classes(annotations: AnnotationSet, names: list[str]) -> AnnotationSet:
    """Assign `names` to the classes. Classes with the same name are merged into one that keeps all their ids."""
    classes = annotations.classes
    first_indices = sorted({name: row for row, name in reversed(list(enumerate(names)))}.values())
    index_by_key = {names[row]: merged_index for merged_index, row in enumerate(first_indices)}
    rows = [index_by_key[name] for name in names]
    merged = Catalog(
        list(index_by_key),
        classes.ids and [classes.ids[row] for row in first_indices],
        classes.is_explicit,
        classes.fields.take(np.array(first_indices, np.intp)),
        merged_ids={id_: rows[row] for id_, row in classes.index_by_id.items()},
    )
    return replace(annotations, classes=merged, label=np.array([*rows, -1], np.int32)[annotations.label])
