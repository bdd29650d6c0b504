"""Read a path with the reader of its format, and apply --image-set."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.formats import splits
from gtkit.formats.class_names import is_yaml
from gtkit.formats.context import LoadContext
from gtkit.formats.detection import get_explicit_format, infer_format
from gtkit.formats.discovery import AnnotationFiles, derive_image_keys, find_annotation_files, is_run_output
from gtkit.formats.encodings import add_inferred_encoding, record_encoding
from gtkit.formats.file_head import read_ascii_head
from gtkit.formats.registry import list_formats
from gtkit.formats.spec import Dataset, FormatSpec
from gtkit.i18n.message import _
from gtkit.io.filesystem import find_disk_path, is_directory, walk_files
from gtkit.io.member_names import strip_gzip_suffix
from gtkit.transforms.image_sizes import attach_adjacent_images

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


def read_path(context: LoadContext) -> AnnotationSet:
    """Read the file, directory or archive `context.path`, restricted to the images that --image-set selects."""
    path, image_set = context.path, context.image_set
    if path.absolute().parent.parent.name == "ImageSets" and not is_directory(path):
        path, image_set = path.absolute().parents[2], path
    elif is_yaml(path) and read_ascii_head(path):
        path = path.parent
    if is_directory_input := is_directory(path):
        spec, result, image_list, split_name = _read_directory(path, image_set, context)
    else:
        image_list, split_name = _resolve_image_set(path, [], image_set)
        spec = _select_file_format(path, context)
        result = _read_files(spec, {Path(strip_gzip_suffix(path.name)).stem: str(path)}, context)
    if not (archive := find_disk_path(path)).is_dir() and (archive != path or is_directory_input):
        result = replace(result, source=replace(result.source, files=(str(archive),)))
    result = _use_stored_paths(_select_images(result, image_list, split_name, context))
    return record_encoding(add_inferred_encoding(result, spec.encoding_suffixes, context))


def _use_stored_paths(annotations: AnnotationSet) -> AnnotationSet:
    """Give each gzipped file of the source its path on disk, which hashing and the overwrite check need."""
    source = annotations.source
    if all(file == version.path for file, version in source.versions.items()):
        return annotations
    versions = {version.path: version for version in source.versions.values()}
    return replace(annotations, source=replace(source, files=tuple(versions), versions=versions))


def apply_image_set(annotations: AnnotationSet, context: LoadContext) -> AnnotationSet:
    """Restrict `annotations`, which are already loaded, to the images that `context.image_set` selects."""
    return _select_images(annotations, *_resolve_image_set(context.path, [], context.image_set), context)


def _resolve_image_set(path: Path, names: list[str], image_set: PathLike | None) -> tuple[Path | None, str | None]:
    """Return the image list or the split name that `image_set` denotes. At most one of them is not None."""
    if image_set is None:
        return None, None
    image_list = splits.find_image_list(path, names, image_set)
    return image_list, None if image_list else str(image_set)


def _select_images(
    annotations: AnnotationSet, image_list: Path | None, split_name: str | None, context: LoadContext
) -> AnnotationSet:
    if image_list is not None:
        subset = splits.select_listed_images(annotations, image_list, context)
    else:
        subset = annotations if split_name is None else splits.select_split(annotations, split_name)
    return _add_excluded_images(subset, len(annotations.images) - len(subset.images))


def _add_excluded_images(annotations: AnnotationSet, image_count: int) -> AnnotationSet:
    if image_count <= 0:
        return annotations
    return replace(annotations, excluded_image_count=annotations.excluded_image_count + image_count)


def _select_file_format(path: Path, context: LoadContext) -> FormatSpec:
    head = read_ascii_head(path)
    if not head:
        remedy = _("Export it again. No detections is written [].")
        raise InputError(FindingCode.EMPTY_FILE, _("The file is empty."), remedy, path)
    if head.startswith(_OLE_SIGNATURE):
        message = _("This is an old or locked Excel file.")
        raise InputError(FindingCode.UNKNOWN_FORMAT, message, _("Save it as .xlsx or CSV."), path)
    return get_explicit_format(context) or infer_format(path, head)


def _read_directory(
    directory: Path, image_set: PathLike | None, context: LoadContext
) -> tuple[FormatSpec, AnnotationSet, Path | None, str | None]:
    """Return the format, the set, and the image list or split name that remains to be applied to it."""
    names, explicit_format = _list_files(directory, context), get_explicit_format(context)
    for spec in [explicit_format] if explicit_format else list_formats():
        if spec.find_dataset and (dataset := spec.find_dataset(directory, names, context)):
            image_list, split_name = _resolve_dataset_split(dataset, directory, names, image_set)
            return spec, dataset.read(split_name), image_list, split_name
    image_list, split_name = _resolve_image_set(directory, names, image_set)
    if split_name and (split_files := splits.select_split_files(directory, names, split_name)):
        names, split_name = split_files, None
    files = find_annotation_files(directory, names, explicit_format)
    return files.spec, _read_annotation_files(directory, files, image_list, context), image_list, split_name


def _resolve_dataset_split(
    dataset: Dataset, directory: Path, names: list[str], image_set: PathLike | None
) -> tuple[Path | None, str | None]:
    """As `_resolve_image_set`, except that a split of `dataset` takes precedence over a list of the same name."""
    if splits.match_splits(dataset.split_names, image_set):
        return None, str(image_set)
    return _resolve_image_set(directory, names, image_set)


def _list_files(directory: Path, context: LoadContext) -> list[str]:
    """List the files that may hold the set. The predictions in a project's `runs` are never its labels."""
    names = walk_files(directory)
    if is_yaml(context.path):
        return [name for name in names if name.lower().endswith(".txt") and not is_run_output(name)]
    if context.role == "predictions":
        return names
    outside_runs = [name for name in names if not is_run_output(name)]
    return outside_runs if outside_runs or context.role == "labels" else names


def _read_annotation_files(
    directory: Path, files: AnnotationFiles, image_list: Path | None, context: LoadContext
) -> AnnotationSet:
    relative_paths = dict(zip(derive_image_keys(files.names), files.names, strict=True))
    paths = {key: f"{directory}{os.sep}{name}" for key, name in relative_paths.items()}
    if len(paths) < len(files.names):
        message = _("Some label files have the same name, and differ only in the case of their extension.")
        raise InputError(FindingCode.REPEATED_IMAGE, message, _("Keep one file for each image."), directory)
    if image_list is not None and files.spec.can_skip_unlisted_files:
        paths = splits.select_listed_files(paths, image_list, context.options.encoding)
    result = _read_files(files.spec, dict(sorted(paths.items())), context)
    if files.spec.is_file_per_image:
        result = _add_excluded_images(result, len(relative_paths) - len(paths))
        result = splits.add_directory_splits(result, relative_paths)
    if not files.skipped_names:
        return result
    skipped_files = format_examples(files.skipped_names)
    message = _("The directory was read as {format}, without {files}.", result.source.format, skipped_files)
    return result.add_finding(FindingCode.UNREAD_FILE, "info", message, _("To read those, give their own path."))


def _read_files(spec: FormatSpec, paths: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    result = spec.read(paths, context)
    return attach_adjacent_images(result, paths) if result.source.traits.omits_empty_label_files else result
