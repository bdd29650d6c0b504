"""Find the files of a directory or an archive that hold its annotations."""

import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import count_common_directories
from gtkit.formats.detection import match_signature
from gtkit.formats.file_head import read_ascii_head, starts_with_box
from gtkit.formats.registry import FormatSpec, list_formats
from gtkit.i18n.message import _
from gtkit.io.text import read_text

type FilesByFormat = dict[FormatSpec, list[str]]

_LABEL_DIRECTORY = re.compile(r"(^|/)(annotations|labels|labeltxt|obj_[^/]*data)(/|$)", re.IGNORECASE)
_METADATA_PATH = re.compile(
    r"(^|/)ImageSets/|class-descriptions|classes-description|(^|/)_?classes\.csv$|-imagelabels|hierarchy\.json$"
)
_METADATA_STEM = re.compile(
    r"readme.*|licen[cs]e.*|requirements|_?classes|predefined_classes|label_?map|labels|(class_)?names|notes|default"
    r"|(train|val|valid|validation|trainval|test)(\d{4}|-dev\d*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class AnnotationFiles:
    """The files of one set, as paths relative to its directory."""

    spec: FormatSpec
    names: list[str]
    skipped_names: list[str]
    """Other annotation files, which are not read."""


def find_annotation_files(directory: Path, names: list[str], explicit_format: FormatSpec | None) -> AnnotationFiles:
    """Return the one set among the `names` of `directory`, in `explicit_format` if that is given.

    Raise `InputError` if there is no set, or more than one.
    """
    if explicit_format:
        all_groups = {explicit_format: _select_explicit_files(directory, names, explicit_format)}
    elif not (all_groups := group_by_format(directory, names)):
        remedy = _("Give a directory of VOC, LabelMe, YOLO or text files, or one file.")
        raise InputError(FindingCode.NO_ANNOTATIONS, _("The directory holds no annotation files."), remedy, directory)
    max_priority = max(spec.priority for spec in all_groups)
    groups = {spec: files for spec, files in all_groups.items() if spec.priority == max_priority}
    _check_single_set(directory, groups)
    skipped_names = [name for spec, files in all_groups.items() if spec not in groups for name in files]
    ((spec, files),) = groups.items()
    if spec.is_file_per_image and (labels := [name for name in files if is_label_directory(name.rpartition("/")[0])]):
        return AnnotationFiles(spec, labels, skipped_names + sorted(set(files) - set(labels)))
    return AnnotationFiles(spec, files, skipped_names)


def _select_explicit_files(directory: Path, names: list[str], spec: FormatSpec) -> list[str]:
    names_by_suffix = _group_by_suffix(directory, names)
    files = [name for suffix in spec.suffixes for name in names_by_suffix[suffix]]
    if not files:
        message = _(
            "The directory holds no files of the format {name} ({suffixes}).", spec.name, ", ".join(spec.suffixes)
        )
        raise InputError(
            FindingCode.NO_ANNOTATIONS, message, _("Check the format, or give the path of a file."), directory
        )
    if detected_files := _group_text_files(directory, names_by_suffix[".txt"]).get(spec):
        return detected_files
    if spec.is_file_per_image or spec.select_files:
        return files
    return [name for name in files if _detect_file(directory / name) is spec] or files


def _check_single_set(directory: Path, groups: FilesByFormat) -> None:
    spec, files = next(iter(groups.items()))
    roots = sorted({name.partition("Annotations/")[0] for name in files if "Annotations/" in name})
    if len(groups) == 1 and (spec.is_file_per_image or len(files) == 1) and len(roots) <= 1:
        return
    examples = [name for key, names in groups.items() for name in (names[:1] if key.is_file_per_image else names)]
    message = _(
        "The directory holds several datasets: {examples}.", format_examples(roots if len(examples) < 2 else examples)
    )
    first_path = os.path.dirname(examples[0]) if spec.is_file_per_image else examples[0]
    remedy = _(
        "Give one of them, such as {name}/{first}, or choose a split with --image-set.", directory.name, first_path
    )
    raise InputError(FindingCode.SEVERAL_DATASETS, message, remedy, directory)


def group_by_format(directory: Path, names: list[str]) -> FilesByFormat:
    """Group the annotation files among the `names` of `directory` by their detected format."""
    names_by_suffix, specs = _group_by_suffix(directory, names), list_formats()
    groups: FilesByFormat = defaultdict(list)
    suffixes = (suffix for spec in specs if spec.detect and not spec.select_files for suffix in spec.suffixes)
    for suffix in dict.fromkeys(suffixes):
        group_files = _group_text_files if suffix == ".txt" else _group_by_signature
        for spec, files in group_files(directory, names_by_suffix[suffix]).items():
            groups[spec] += files
    assigned_names = {name for files in groups.values() for name in files}
    for spec in specs:
        if spec.select_files:
            files = [name for suffix in spec.suffixes for name in names_by_suffix[suffix] if name not in assigned_names]
            if files := spec.select_files(directory, files, bool(groups)):
                groups[spec] += files
    return dict(groups)


def _group_by_suffix(directory: Path, names: list[str]) -> defaultdict[str, list[str]]:
    """Group `names` by lowercase extension, without metadata files."""
    names_by_suffix = defaultdict(list)
    for name in names:
        if not _METADATA_PATH.search(name):
            names_by_suffix[name[name.rfind(".") :].lower()].append(name)
    names_by_suffix[".txt"] = [name for name in names_by_suffix[".txt"] if not is_metadata_text(directory, name)]
    return names_by_suffix


def _group_by_signature(directory: Path, names: list[str]) -> FilesByFormat:
    groups: FilesByFormat = defaultdict(list)
    undetected_names = []
    for index, name in enumerate(names):
        if (spec := _detect_file(directory / name)) is None:
            undetected_names.append(name)
        elif spec.is_file_per_image:
            # The remaining files are assumed to have this format, and its reader reports any that does not.
            # An undetected file that is not valid JSON may be damaged labels, so it must not be skipped.
            groups[spec] += [other for other in undetected_names if not is_valid_json(directory / other)]
            groups[spec] += names[index:]
            break
        else:
            groups[spec].append(name)
    return groups


def _group_text_files(directory: Path, names: list[str]) -> FilesByFormat:
    """Group the .txt files `names` by format, without those that are left to a `select_files`.

    Datasets keep other text beside their labels, so the first per-image file decides for its own directory only.
    """
    names_by_parent = defaultdict(list)
    for name in names:
        names_by_parent[name.rpartition("/")[0]].append(name)
    groups: FilesByFormat = defaultdict(list)
    for siblings in names_by_parent.values():
        detected_names = set()
        for name in siblings:
            if (spec := match_signature(directory / name, read_ascii_head(directory / name))) is None:
                continue
            if spec.select_files:
                break
            if spec.is_file_per_image:
                groups[spec] += [sibling for sibling in siblings if sibling not in detected_names]
                break
            groups[spec].append(name)
            detected_names.add(name)
    return groups


def _detect_file(path: Path) -> FormatSpec | None:
    """Return the format of `path`, or None if it has none or is left to that format's `select_files`."""
    spec = match_signature(path, read_ascii_head(path))
    return None if spec and spec.select_files and path.suffix.lower() in spec.suffixes else spec


def is_valid_json(path: Path) -> bool:
    """Return whether the file `path` holds a JSON value other than null."""
    try:
        return json.loads(read_text(path)) is not None
    except ValueError, RecursionError:
        return False


def is_label_directory(path: str) -> bool:
    """Return whether a component of the relative `path` is a conventional name such as `labels`."""
    return _LABEL_DIRECTORY.search(path) is not None


def is_run_output(name: str) -> bool:
    """Return whether the relative path `name` is in `runs`, where Ultralytics writes its predictions."""
    parent, separator, _tail = f"/{name}".partition("/runs/")
    return bool(separator) and not is_label_directory(parent)


def is_metadata_text(directory: Path, name: str) -> bool:
    """Return whether the .txt file `name` in `directory` is a readme, a class list or a split list.

    An image may be named `test.jpg`, so a file that holds boxes is never metadata.
    """
    stem = name.rpartition("/")[2][:-4]
    if not is_metadata_stem(stem):
        return False
    head = read_ascii_head(directory / name)
    return not starts_with_box(head) and match_signature(directory / name, head) is None


def is_metadata_stem(stem: str) -> bool:
    """Return whether `stem` is that of a readme, a class list or a split list."""
    return _METADATA_STEM.fullmatch(stem) is not None


def derive_image_keys(files: list[str]) -> list[str]:
    """Return the paths in `files` without extension, common parent directories, or a component such as `labels`."""
    paths = [name.split("/") for name in files]
    common_count = count_common_directories([path[:-1] for path in paths])
    keys = ["/".join([*path[common_count:-1], os.path.splitext(path[-1])[0]]) for path in paths]
    short_keys = [
        re.sub(r"(?i)(?<![^/])(labels|labeltxt|annotations)/", "", key) if "/" in key else key for key in keys
    ]
    return short_keys if len(set(short_keys)) == len(short_keys) else keys
