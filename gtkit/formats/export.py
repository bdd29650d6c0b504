"""Write an AnnotationSet as files that the readers load back to the same objects."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.formats.registry import get_format, list_formats
from gtkit.formats.spec import FileWriters, FormatSpec
from gtkit.formats.writing.file_names import assign_splits
from gtkit.i18n.message import _
from gtkit.io.manifest import add_directory_manifest, add_file_manifest

# An output path with one of these extensions is meant as a file, not as a directory.
_FILE_SUFFIXES = (".json", ".xlsx", ".csv", ".html", ".xml", ".txt", ".zip", ".parquet", ".yaml")
_TABLE_FORMAT, _TABLE_TARGET = "table", "csv"  # of all the table formats, only CSV is written


def get_target_name(spec: FormatSpec) -> str:
    """Return the value of --to that selects `spec`."""
    return _TABLE_TARGET if spec.name == _TABLE_FORMAT else spec.name


def select_output_format(path: Path, target: str | None, directory_target: str | None = None) -> FormatSpec:
    """Return the format named `target`, or else that of the extension of `path`, or else `directory_target`.

    Raise `InputError` if there is none, or if `path` does not suit it.
    """
    specs = {get_target_name(spec): spec for spec in list_formats() if spec.build_writers}
    suffix = "" if path.is_dir() else path.suffix.lower()
    # A format registered later changes no default.
    file_targets = {spec.suffixes[0]: name for name, spec in specs.items() if not spec.is_file_per_image}
    is_file = suffix in (*_FILE_SUFFIXES, *file_targets) or path.is_file()
    target = target or (file_targets.get(suffix) if is_file else directory_target)
    if target is None:
        message = _("Labels cannot be written as {name}.", format_value(path.name))
        remedy = _("Name a .json file for COCO, a .xml file for CVAT, a .csv file, or a directory.")
        if not is_file:
            message, remedy = _("The output format is not stated."), _("Give --to one of {names}.", _list_names(specs))
        raise InputError(FindingCode.BAD_OUTPUT, message, remedy, path)
    if (spec := specs.get(target)) is None:
        message = _("{option} is {value}.", "--to", format_value(target))
        raise InputError(FindingCode.BAD_OPTION, message, _("Give --to one of {names}.", _list_names(specs)))
    if is_file and (spec.is_file_per_image or suffix != spec.suffixes[0]):
        message = _("The format {format} cannot be written as {name}.", target, format_value(path.name))
        remedy = (
            _("Choose a new or empty directory.")
            if spec.is_file_per_image
            else _("Give a path that ends in {suffix}, or a directory.", spec.suffixes[0])
        )
        raise InputError(FindingCode.BAD_OUTPUT, message, remedy, path)
    return spec


def _list_names(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


def is_directory_output(path: Path, spec: FormatSpec) -> bool:
    """Return whether the output `path` in the format `spec` is a directory."""
    return spec.is_file_per_image or path.is_dir() or path.suffix.lower() != spec.suffixes[0]


def build_dataset_writers(
    labels: AnnotationSet, path: Path, inputs: Iterable[PathLike], spec: FormatSpec | None = None
) -> FileWriters:
    """Return the writers of `labels` in the format `spec`: by default that of the extension of `path`, or VOC.

    Raise `InputError` if `path` is inside a directory among `inputs`, or holds files that gtkit did not write.
    """
    inputs = [Path(source).resolve() for source in inputs]
    if any(path.resolve().is_relative_to(source) for source in inputs if source.exists()):
        message = _("This output would change one of the inputs.")
        raise InputError(FindingCode.BAD_OUTPUT, message, _("Choose another name for the output."), path)
    spec = spec or select_output_format(path, None, "voc")
    assert spec.build_writers
    if labels.boxes is None and spec is not get_format(_TABLE_FORMAT):
        message = _("The set has no boxes, which the format {format} requires.", spec.name)
        raise InputError(FindingCode.NO_BOXES, message, _("Give --to csv."), labels.source.path)
    if spec.is_file_per_image:
        return add_directory_manifest(spec.build_writers(labels, path), path)
    if not is_directory_output(path, spec):
        writers = spec.build_writers(labels, path)
        return writers | add_file_manifest(writers[path], path)
    writers = {}
    for stem, subset in _partition_by_split(labels).items():
        writers |= spec.build_writers(subset, path / f"{stem}{spec.suffixes[0]}")
    return add_directory_manifest(writers, path)


def _partition_by_split(labels: AnnotationSet) -> dict[str, AnnotationSet]:
    """Return the subset of `labels` for each file of a directory with one file per split, by file stem."""
    stems = np.array([name or "annotations" for name in assign_splits(labels, is_standard=True)] or ["annotations"])
    return {stem: labels.select_images(stems == stem) for stem in dict.fromkeys(stems.tolist())}
