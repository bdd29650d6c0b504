"""Expand and name the inputs of a command that takes many sets."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, ValuesView
from pathlib import Path
from typing import Any

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import find_home_end
from gtkit.formats.class_names import is_yaml
from gtkit.formats.loading import Input, is_data_frame
from gtkit.formats.memory.detection import is_empty_list, is_image, is_image_key, is_single_set
from gtkit.i18n.message import _
from gtkit.io.member_names import strip_compression_suffix
from gtkit.utils.natural_order import make_natural_sort_key
from gtkit.utils.unique_names import deduplicate_names


def expand_inputs(inputs: Iterable[Any]) -> list[Input]:
    """Flatten the lists in `inputs` and expand glob patterns, which Windows leaves to the program."""
    # An iterator is materialized, since only its items show whether it is one set.
    sources = [list(source) if isinstance(source, Iterator | ValuesView) else source for source in inputs]
    has_memory_set = any(map(is_single_set, sources))  # beside one, an empty list is a set without predictions
    return [
        expanded
        for source in sources
        for expanded in ([source] if has_memory_set and is_empty_list(source) else _expand_input(source))
    ]


def get_named_inputs(sets: Sequence[Any]) -> dict[str, Input]:
    """Return the inputs by name if `sets` holds a single mapping of sets, and otherwise an empty dict."""
    is_dict = len(sets) == 1 and isinstance(sets[0], Mapping) and not is_single_set(sets[0])
    return {str(name): source for name, source in sets[0].items()} if is_dict else {}


def wrap_single_images(sets: Sequence[Any]) -> Sequence[Any]:
    """Return `sets` for a truth with one image, where a list or dict of several images can only be several sets."""
    if len(sets) != 1 or not isinstance(sets[0], list | tuple | Mapping) or len(sets[0]) < 2:
        return sets
    images = sets[0].values() if isinstance(sets[0], Mapping) else sets[0]
    if not all(is_image(image) and not (isinstance(image, Mapping) and "image_id" in image) for image in images):
        return sets
    if isinstance(sets[0], Mapping):
        return sets if any(map(is_image_key, sets[0])) else [{name: [image] for name, image in sets[0].items()}]
    return list(images)


def is_same_path(first: object, second: object) -> bool:
    paths = [path for path in (first, second) if isinstance(path, str | os.PathLike) and os.path.exists(path)]
    return len(paths) == 2 and os.path.samefile(*paths)


def is_same_dataset(first: object, second: object) -> bool:
    """Whether two inputs are one path, or a data.yaml and its directory."""
    return any(
        is_same_path(one, other)
        or (isinstance(one, str | os.PathLike) and is_yaml(Path(one)) and is_same_path(Path(one).parent, other))
        for one, other in ((first, second), (second, first))
    )


def _expand_input(source: Any) -> Sequence[Input]:
    if isinstance(source, list | tuple) and not is_single_set(source):
        return expand_inputs(source)
    if not isinstance(source, str | os.PathLike) or os.path.lexists(source) or not glob.has_magic(os.fspath(source)):
        return [source]
    if matches := sorted(glob.glob(os.fspath(source), recursive=True), key=make_natural_sort_key):
        return matches
    raise InputError(FindingCode.UNREADABLE, _("No file matches this pattern."), _("Check the pattern."), source)


def derive_set_names(inputs: Sequence[Input]) -> list[str]:
    """Return the shortest unique name for each of `inputs`: `yolo`, or `run1/predictions` and `run2/predictions`."""
    candidate_lists = list(map(_list_candidate_names, inputs))
    names = []
    for candidates in candidate_lists:
        conflicting_names = {name for other in candidate_lists if other != candidates for name in other}
        names.append(next((name for name in candidates if name not in conflicting_names), candidates[-1]))
    return deduplicate_names(names)


def _list_candidate_names(source: Input) -> list[str]:
    """Return the names for `source`, from the shortest to the longest."""
    location = source.source.path if isinstance(source, AnnotationSet) else source
    if not isinstance(location, str | os.PathLike):
        return ["table" if is_data_frame(source) else "set"]
    path = Path(os.path.abspath(location))
    parts = path.parts[max(1, find_home_end(path.parts)) :]  # a name must not show the account
    prefixes = ["".join(f"{part}/" for part in parts[start:-1]) for start in reversed(range(len(parts)))]
    short_name = path.name if path.is_dir() else Path(strip_compression_suffix(path.name)).stem
    return [prefix + name for prefix in prefixes or [""] for name in (short_name, path.name)]
