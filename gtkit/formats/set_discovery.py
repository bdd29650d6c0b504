"""Determine whether a directory is one set or holds several, such as a file or a subdirectory per model."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from gtkit.core.diagnostics import InputError
from gtkit.core.types import PathLike
from gtkit.formats.directories.nested_sets import are_class_directory_sets
from gtkit.formats.discovery import FilesByFormat, group_by_format, is_label_directory, is_valid_json
from gtkit.formats.file_head import read_ascii_head
from gtkit.io.filesystem import find_stored_path, is_directory, is_file, read_head, walk_files
from gtkit.io.member_names import is_tar_name
from gtkit.utils.normalization import is_split

_REPORT_SIGNATURES = {".csv": b"key,label,value,low,high\r\n", ".json": b'{\n  "schema": '}


def discover_sets(path: PathLike) -> list[Path]:
    """Return the paths of the sets in the directory `path`, or `path` itself if it is one set."""
    directory = Path(path)
    if not is_directory(directory):
        return [directory]
    children = defaultdict(list)
    for name in walk_files(directory):
        child, _separator, remainder = name.partition("/")
        children[child if remainder else ""].append(remainder or child)
    top_level_files = children.pop("", [])
    if any(spec.is_file_per_image for spec in group_by_format(directory, top_level_files)):
        return [directory]
    top_level_files = _exclude_reports(directory, top_level_files)
    file_sets = [name for files in group_by_format(directory, top_level_files).values() for name in files]
    if are_class_directory_sets(children):
        return [directory / name for name in sorted([*file_sets, *children])]
    if not file_sets and any(map(is_label_directory, children)):
        return [directory]
    file_sets += [name for name in top_level_files if name.lower().endswith(".zip") or is_tar_name(name)]
    directory_sets = {
        child: groups for child, files in children.items() if (groups := group_by_format(directory / child, files))
    }
    is_one_set = all(map(is_split, directory_sets)) or _are_parts_of_one_set(list(directory_sets.values()))
    if directory_sets.keys() & {"Annotations", "labels"} or (is_one_set and not file_sets):
        return [directory]
    # The output of a crashed run must fail as a set. Beside a single set, other valid JSON is its configuration.
    invalid_sets = [
        name
        for name in _filter_json_files(top_level_files)
        if name not in file_sets and (len(file_sets) > 1 or not is_valid_json(directory / name))
    ]
    for child in children.keys() - directory_sets.keys():
        if not all(is_valid_json(directory / child / name) for name in _filter_json_files(children[child])):
            invalid_sets.append(child)
    return [Path(find_stored_path(directory / name)) for name in sorted([*file_sets, *directory_sets, *invalid_sets])]


def _filter_json_files(names: list[str]) -> list[str]:
    return [name for name in names if name.lower().endswith(".json")]


def _are_parts_of_one_set(subdirectories: list[FilesByFormat]) -> bool:
    """Return whether `subdirectories` hold one format, with a file per image, for disjoint images."""
    specs = {spec for groups in subdirectories for spec in groups}
    stems = [{Path(name).stem for files in groups.values() for name in files} for groups in subdirectories]
    return len(specs) == 1 and specs.pop().is_file_per_image and sum(map(len, stems)) == len(set().union(*stems))


def _exclude_reports(directory: Path, names: list[str]) -> list[str]:
    """Remove gtkit's own outputs, which list boxes too and would be detected as sets."""
    reports = {name for name in names if _is_report(directory / name)}
    stems = {name[:-4] for name in reports if name.lower().endswith(".csv")}
    tables = {name for name in names if name.lower().endswith(".csv") and name.rpartition("-")[0] in stems}
    return [name for name in names if name not in reports and name not in tables]


def _is_report(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        properties = path / "docProps/core.xml"
        with suppress(InputError):  # a damaged workbook is reported when it is loaded
            return is_file(properties) and b"<dc:creator>gtkit<" in read_head(properties)
    return suffix in _REPORT_SIGNATURES and read_ascii_head(path).startswith(_REPORT_SIGNATURES[suffix])
