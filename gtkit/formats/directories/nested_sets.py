"""Recognize a directory of several sets that each have a directory per class, such as one per annotator."""

from collections import Counter
from collections.abc import Mapping, Sequence

from gtkit.utils.normalization import is_image_file, is_split


def are_class_directory_sets(paths_by_child: Mapping[str, Sequence[str]]) -> bool:
    """Return whether the subdirectories in `paths_by_child` sort the same image files into directories of one name.

    The classes of a single set may have subdirectories too, but those are splits or are named differently.
    """
    paths = [path for child_paths in paths_by_child.values() for path in child_paths]
    if any(map(is_split, paths_by_child)) or not all("/" in path and is_image_file(path) for path in paths):
        return False
    directory_counts, file_counts = (
        Counter(
            name for child_paths in paths_by_child.values() for name in {path.split("/")[index] for path in child_paths}
        )
        for index in (0, -1)
    )
    shared_directories = [name for name, count in directory_counts.items() if count > 1 and not is_split(name)]
    return len(shared_directories) > 1 and max(file_counts.values()) > 1
