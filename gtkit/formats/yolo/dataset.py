"""The label files that an Ultralytics data.yaml selects with `path`, `train`, `val` and `test`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import shorten_absolute_paths
from gtkit.formats.class_names import read_yaml
from gtkit.formats.discovery import is_metadata_text, is_run_output
from gtkit.i18n.message import _
from gtkit.io.filesystem import find_disk_path, is_directory, is_file, list_directory, walk_files
from gtkit.io.text import read_lines
from gtkit.utils.normalization import is_image_file

_SPLIT_KEYS = ("train", "val", "valid", "validation", "test", "minival")
_NULLS = ("", "~", "null", "None")
_ROOT_REMEDY = _("Set 'path' to the root directory of the dataset, or give the directory of the labels instead.")


@dataclass
class Split:
    """The files of one split."""

    label_files: dict[str, bool] = field(default_factory=dict)
    """The label path of each image, and whether that file exists."""
    image_files: dict[str, str] = field(default_factory=dict)
    """The image file for a label path, where it exists."""
    list_files: list[str] = field(default_factory=list)
    unresolved: list[str] = field(default_factory=list)
    """The paths, as written, whose labels cannot be located."""
    has_unlocated_labels: bool = False
    """One of those paths leads to images."""


def read_splits(yaml_path: Path, encoding: str | None) -> dict[str, Split]:
    """Locate the labels of each split that `yaml_path`, read in `encoding`, declares."""
    document = read_yaml(yaml_path, encoding)
    entries = {key: paths for key in _SPLIT_KEYS if (paths := _get_paths(document, key, yaml_path))}
    declared_roots = _get_paths(document, "path", yaml_path)
    locator = _LabelLocator(yaml_path, declared_roots[0] if declared_roots else ".", encoding)
    return {name: locator.read_split(paths) for name, paths in entries.items()}


def make_location_error(yaml_path: Path, name: str, split: Split) -> InputError:
    """Return the error for the `split` called `name` in `yaml_path`, whose labels cannot be located."""
    message = _("The labels for '{split}: {path}' cannot be located.", name, _shorten_entry(split.unresolved[0]))
    return InputError(FindingCode.NO_ANNOTATIONS, message, _ROOT_REMEDY, yaml_path)


def _shorten_entry(entry: str) -> str:
    return entry if entry.startswith("../") else shorten_absolute_paths([entry])[0]


def _get_paths(document: dict[str, Any], key: str, yaml_path: Path) -> list[str]:
    value = document.get(key, [])
    paths = value if isinstance(value, list) else [value]
    if not all(isinstance(path, str) and "\0" not in path for path in paths):
        message = _("'{what}' is {value}.", key, format_value(value))
        raise InputError(FindingCode.BAD_RECORD, message, _("Write a path, or a list of paths."), yaml_path)
    return [path.strip().replace("\\", "/") for path in paths if path.strip() not in _NULLS]


class _LabelLocator:
    """Resolves paths as Ultralytics does, and then relative to the YAML file, in case the dataset was moved."""

    def __init__(self, yaml_path: Path, declared_root: str, encoding: str | None) -> None:
        self._directory, self._declared_root, self._encoding = yaml_path.parent, Path(declared_root), encoding
        self._yaml_path = yaml_path
        container = find_disk_path(yaml_path)
        self._archive = None if container == yaml_path else container
        # Ultralytics' default datasets directory is `datasets`, in or beside the project.
        bases = [self._directory, self._directory / "datasets", self._directory / "../datasets", Path()]
        self._roots = [base / declared_root for base in bases] if self._declared_root != Path() else []
        self._roots.append(self._directory)

    def read_split(self, entries: list[str]) -> Split:
        split = Split()
        for entry in entries:
            paths = list(self._list_candidates(Path(entry), self._roots))
            if (path := next(filter(_has_images_or_labels, paths), None)) is None:
                split.unresolved.append(entry)
                continue
            self._check_not_copy(entry, path)
            if is_file(path):
                self._add_list(split, path)
            elif not self._add_directory(split, path):
                split.unresolved.append(entry)
                split.has_unlocated_labels |= any(map(is_image_file, walk_files(path)))
        return split

    def _check_not_copy(self, entry: str, path: Path) -> None:
        """Stop if `entry` leads to `path` elsewhere, but also to labels beside the YAML file, as in a copy."""
        adjacent_path = self._directory / entry.removeprefix("../")
        if (
            _has_images_or_labels(adjacent_path)
            and not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self._directory))
            and os.path.realpath(path) != os.path.realpath(adjacent_path)
            and (is_file(adjacent_path) or self._add_directory(Split(), adjacent_path))
        ):
            message = _(
                "{path} exists both beside this file and where the file points.", format_value(_shorten_entry(entry))
            )
            raise InputError(FindingCode.SEVERAL_DATASETS, message, _ROOT_REMEDY, self._yaml_path)

    def _list_candidates(self, path: Path, roots: list[Path]) -> Iterator[Path]:
        candidates = [root / variant for root in roots for variant in (path, str(path).removeprefix(f"..{os.sep}"))]
        # A single trailing component, such as `images`, would no longer identify a split.
        parts = (self._declared_root / path).parts
        candidates += [self._directory.joinpath(*parts[start:]) for start in range(1, len(parts) - 1)]
        for candidate in map(Path, map(os.path.normpath, candidates)):
            if self._archive is None or candidate.is_relative_to(os.path.normpath(self._archive)):
                yield candidate

    def _add_directory(self, split: Split, directory: Path) -> bool:
        """Add the images and the label files below `directory`. Return whether their labels were located."""
        label_directory = _find_label_directory(directory)
        names = [name for name in walk_files(label_directory) if name.lower().endswith(".txt")]
        names = [name for name in names if not is_metadata_text(label_directory, name)]
        image_names = list(filter(is_image_file, walk_files(directory)))
        if label_directory == directory:
            names, image_names = ([name for name in paths if not is_run_output(name)] for paths in (names, image_names))
        if not names and (label_directory == directory or not image_names):
            return False
        split.label_files |= {os.path.normpath(f"{label_directory}/{name}"): True for name in names}
        for parent, file_names in _group_by_directory(image_names).items():
            self._add_images(split, directory / parent, file_names)
        return True

    def _add_list(self, split: Split, list_file: Path) -> None:
        split.list_files.append(str(list_file))
        lines = filter(is_image_file, read_lines(list_file, encoding=self._encoding))
        names_by_directory = _group_by_directory(line.replace("\\", "/").replace("\0", "") for line in lines)
        if not names_by_directory:
            split.unresolved.append(list_file.name)
        for declared_directory, names in names_by_directory.items():
            path, roots = Path(declared_directory), [list_file.parent, *self._roots]
            parts = [part for part in path.parts if part != ".."]
            suffixes = [list_file.parent.joinpath(*parts[start:]) for start in range(1, len(parts))]
            directory = next(filter(_has_images_or_labels, [*self._list_candidates(path, roots), *suffixes]), None)
            if directory is None or not self._has_labels(directory):
                split.unresolved.append(f"{declared_directory}/{names[0]}")
                split.has_unlocated_labels = True
                continue
            self._add_images(split, directory, names)

    def _has_labels(self, image_directory: Path) -> bool:
        label_directory = _find_label_directory(image_directory)
        names = (name for name in _list_names(label_directory) if name.endswith(".txt"))
        return label_directory != image_directory or any(not is_metadata_text(label_directory, name) for name in names)

    def _add_images(self, split: Split, directory: Path, names: list[str]) -> None:
        label_directory = _find_label_directory(directory)
        label_names, image_names = _list_names(label_directory), _list_names(directory)
        for name in names:
            label_name = name.rpartition(".")[0] + ".txt"
            label_file = os.path.normpath(f"{label_directory}/{label_name}")
            split.label_files[label_file] = label_name in label_names
            if name in image_names:
                split.image_files[label_file] = f"{directory}/{name}"


def _group_by_directory(paths: Iterable[str]) -> dict[str, list[str]]:
    names_by_directory: dict[str, list[str]] = {}
    for path in paths:
        directory, _, name = path.rpartition("/")
        names_by_directory.setdefault(directory, []).append(name)
    return names_by_directory


def _list_names(directory: Path) -> set[str]:
    return set(list_directory(directory)) if is_directory(directory) else set()


def _has_images_or_labels(path: Path) -> bool:
    """Return whether `path` or its label directory exists. Labels are often copied without their images."""
    with suppress(OSError):
        return is_file(path) or is_directory(path) or is_directory(_find_label_directory(path))
    return False


def _find_label_directory(image_directory: Path) -> Path:
    """Replace the last `images` component by `labels`. If that does not exist, return `image_directory`."""
    parts = image_directory.parts
    if "images" not in parts:
        return image_directory
    index = len(parts) - 1 - parts[::-1].index("images")
    label_directory = Path(*parts[:index], "labels", *parts[index + 1 :])
    # A subdirectory of a split needs no counterpart if it holds only background images.
    split_directory = Path(*label_directory.parts[: index + 2])
    return label_directory if is_directory(split_directory) else image_directory
