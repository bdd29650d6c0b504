"""A set that is stored in several files of a format that usually has one: a file per split, or per image."""

import os
from pathlib import Path

from gtkit.formats.context import LoadContext
from gtkit.formats.discovery import derive_image_keys, group_by_format, is_valid_json
from gtkit.formats.file_head import read_ascii_head
from gtkit.formats.image_records import find_path_split
from gtkit.formats.spec import Dataset, FormatSpec


def find_dataset(spec: FormatSpec, directory: Path, names: list[str], context: LoadContext) -> Dataset | None:
    """Return the dataset that the files of `spec` among the `names` of `directory` form, if they are one set."""
    groups = group_by_format(directory, names)
    files, split_names = groups.get(spec, []), {find_path_split(name) for name in groups.get(spec, [])}
    if len(files) < 2 or any(other is not spec and other.priority > -1 for other in groups):
        return None
    is_file_per_split = all(split_names) and len(set(map(os.path.dirname, files))) == len(files)
    if not is_file_per_split and any(read_ascii_head(directory / name).count(b'"annotation') != 1 for name in files):
        return None
    # An undetected file that is not valid JSON may be damaged labels, which the reader must report.
    undetected_names = sorted({name for name in names if name.lower().endswith(".json")} - set(files))
    files = [*files, *(name for name in undetected_names if not is_valid_json(directory / name))]
    paths = {key: str(directory / name) for key, name in zip(derive_image_keys(files), files, strict=True)}
    return Dataset(split_names - {""}, lambda _split_name: spec.read(paths, context))
