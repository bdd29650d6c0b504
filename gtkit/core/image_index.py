"""Look images up by name or by id. Every join of images goes through these functions."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import compress, takewhile

import numpy as np

from gtkit.core.original_names import (
    derive_original_names,
    has_renamed_images,
    normalize_punctuation,
    strip_hash_prefixes,
)
from gtkit.utils.arrays import IntArray
from gtkit.utils.normalization import normalize_id, split_path, strip_image_extension
from gtkit.utils.unique_names import deduplicate_names

UNKNOWN, AMBIGUOUS = -1, -2

_MAX_CANDIDATES = 16  # per name, so that a lookup stays constant in time when thousands of directories hold a 1.jpg
_ABSOLUTE_PATH = re.compile(r"(?:[A-Za-z]:|file:|~[^/\\]*|\.\.)?[/\\]")
_HOME_PARENTS = {"home", "users", "documents and settings"}

_Path = tuple[str, ...]


def match_ids(reference_ids: Sequence[int | str], queries: Sequence[int | str]) -> IntArray:
    """Return the index in `reference_ids` of each of `queries`, or UNKNOWN or AMBIGUOUS. 12 matches "012"."""
    exact = {image_id: index for index, image_id in enumerate(reference_ids)}
    if all(query in exact for query in queries):
        return np.array([exact[query] for query in queries], np.int32)
    normalized = _index_keys(map(normalize_id, reference_ids))
    return np.array([exact.get(query, normalized.get(normalize_id(query), UNKNOWN)) for query in queries], np.int32)


def match_names(
    reference_names: Sequence[str], queries: Sequence[str], other_name_lists: Iterable[Sequence[str]] = ()
) -> IntArray:
    """Return the index in `reference_names` of each of `queries`, or UNKNOWN or AMBIGUOUS.

    Extension, case, leading zeros and outer directories may differ. But `day1/5.jpg` is not `day2/5.jpg` where the two
    lists name some directory alike, or where one of `other_name_lists` has both directories. An image that Label
    Studio or Roboflow renamed matches its original, unless several images have that original.
    """
    name_lists = list(other_name_lists)
    indices = _match_paths(reference_names, queries, name_lists)
    if (indices == UNKNOWN).any() and (has_renamed_images(reference_names) or has_renamed_images(queries)):
        # First the prefix alone, since the images that were uploaded may be augmented copies from Roboflow.
        for restore_names in (strip_hash_prefixes, derive_original_names):
            _match_restored_names(indices, reference_names, queries, restore_names, name_lists)
    return indices


def _match_restored_names(
    indices: IntArray,
    reference_names: Sequence[str],
    queries: Sequence[str],
    restore_names: Callable[[Sequence[str]], list[str]],
    name_lists: Sequence[Sequence[str]],
) -> None:
    """Fill the UNKNOWN entries of `indices`, in place, by matching the names that `restore_names` returns."""
    originals, query_originals = restore_names(reference_names), restore_names(queries)
    is_reference_renamed, is_query_renamed = (
        np.array(list(map(operator.ne, *pair, strict=True)), bool)
        for pair in ((reference_names, originals), (queries, query_originals))
    )
    rows = np.flatnonzero(indices == UNKNOWN)
    if not len(rows) or not len(originals) or not (is_reference_renamed.any() or is_query_renamed.any()):
        return
    keys = list(map(normalize_punctuation, originals))
    query_keys = [normalize_punctuation(query_originals[row]) for row in rows.tolist()]
    matches = _match_paths(keys, query_keys, name_lists)
    renamed_keys = list(compress(keys, is_reference_renamed))
    has_renamed_match = (matches != UNKNOWN) & (_match_paths(renamed_keys, query_keys, name_lists) != UNKNOWN)
    is_accepted = np.where(is_query_renamed[rows], matches != UNKNOWN, has_renamed_match)
    # Two hashes denote one image only in separate exports of the same images. If the sets share a hash, or few
    # originals, they are parts of one export, where a repeated original is an augmented copy or another upload.
    are_both_renamed = is_query_renamed[rows] & has_renamed_match
    shares_hash = (is_query_renamed & (indices >= 0) & is_reference_renamed[np.maximum(indices, 0)]).any()
    if shares_hash or 2 * are_both_renamed.sum() < min(len(renamed_keys), is_query_renamed.sum()):
        is_accepted &= ~are_both_renamed
    is_accepted &= ~np.isin(matches, indices[indices >= 0])
    rows, matches = rows[is_accepted], matches[is_accepted]
    _targets, inverse, counts = np.unique(matches, return_inverse=True, return_counts=True)
    indices[rows] = np.where(counts[inverse] > 1, AMBIGUOUS, matches)


def _match_paths(
    reference_names: Sequence[str], queries: Sequence[str], other_name_lists: Iterable[Sequence[str]]
) -> IntArray:
    exact = _index_keys(reference_names)
    indices = np.array([exact.get(query, UNKNOWN) for query in queries], np.int32)
    if len(unmatched := np.flatnonzero(indices == UNKNOWN)):
        lookup = _SuffixIndex(reference_names, queries, other_name_lists)
        candidate_lists = [lookup.find_candidates(queries[index]) for index in unmatched.tolist()]
        indices[unmatched] = [
            AMBIGUOUS if matches[1:] else matches[0] if matches else UNKNOWN for matches in candidate_lists
        ]
        # `1` is `1.jpg` rather than `negatives/1.jpg` if another query matches the latter.
        matched_indices = set(indices.tolist())
        for index, matches in zip(unmatched.tolist(), candidate_lists, strict=True):
            if 1 < len(matches) < _MAX_CANDIDATES and len(remaining := set(matches) - matched_indices) == 1:
                candidate = remaining.pop()
                if split_path(strip_image_extension(reference_names[candidate])) == split_path(queries[index]):
                    indices[index] = candidate
    return indices


def find_candidate_names(reference_names: Sequence[str], query: str) -> list[str]:
    """Return the `reference_names` that match an ambiguous `query` equally well."""
    return [reference_names[index] for index in _SuffixIndex(reference_names, (), ()).find_candidates(query)]


def find_copy_indices(names: Sequence[str], query: str) -> list[int]:
    """Return the indices of the `names` that have the same original as `query`."""
    *keys, query_key = map(normalize_punctuation, derive_original_names([*names, query]))
    stem = _list_suffixes(split_path(query_key))[-1]
    return [index for index, key in enumerate(keys) if _list_suffixes(split_path(key))[-1] == stem]


def _index_keys(keys: Iterable[Hashable]) -> dict[Hashable, int]:
    indices: dict[Hashable, int] = {}
    for index, key in enumerate(keys):
        indices[key] = AMBIGUOUS if key in indices else index
    return indices


class _SuffixIndex:
    """Finds the names that share the longest path suffix with a query."""

    def __init__(self, names: Sequence[str], queries: Sequence[str], name_lists: Iterable[Sequence[str]]) -> None:
        self._paths = list(map(split_path, names))
        self._indices: dict[Hashable, list[int]] = defaultdict(list)
        for index, path in enumerate(self._paths):
            for key in [*_list_suffixes(path), *_list_numbers(strip_image_extension(path[-1]))]:
                self._indices[key].append(index)
        self._common_depths = {depth for depth, _ in _collect_directories(names) & _collect_directories(queries)}
        self._directory_sets = list(map(_collect_directories, name_lists))

    def find_candidates(self, query: str) -> list[int]:
        path = split_path(query)
        # An integer may stand for a stem with underscores, and the reverse. Two such stems stay apart.
        keys = [*_list_suffixes(path), normalize_id(query), *((number,) for number in _list_numbers(query))]
        key = next((key for key in keys if key in self._indices), None)
        indices = self._indices.get(key, [])
        candidates = [index for index in indices[:_MAX_CANDIDATES] if not self._are_siblings(path, self._paths[index])]
        if len(candidates) < 2 or len(indices) > _MAX_CANDIDATES:
            return candidates
        similarities = [_compute_similarity(path, self._paths[index]) for index in candidates]
        return [index for index, value in zip(candidates, similarities, strict=True) if value == max(similarities)]

    def _are_siblings(self, first: _Path, second: _Path) -> bool:
        """Whether the innermost directories in which the paths differ are known to be two directories."""
        for depth, directories in enumerate(zip(first[-2::-1], second[-2::-1], strict=False)):
            if len(pair := {(depth, directory.casefold()) for directory in directories}) > 1:
                return depth in self._common_depths or any(
                    pair <= directory_set for directory_set in self._directory_sets
                )
        return False


def _list_suffixes(path: _Path) -> list[Hashable]:
    """The path's suffixes, longest first, without case, extension or leading zeros."""
    *directories, file_name = map(str.casefold, path)
    return [
        (*directories[start:], normalize_id(strip_image_extension(file_name))) for start in range(len(directories) + 1)
    ]


def _list_numbers(text: str) -> list[Hashable]:
    """The integer that a text such as `2007_000027` stands for, if there is one."""
    number = normalize_id(text.replace("_", ""))
    return [number] if isinstance(number, int) else []


def _collect_directories(names: Sequence[str]) -> set[tuple[int, str]]:
    """Each directory's name, with its distance from the file."""
    parents = {name.replace("\\", "/").rpartition("/")[0].casefold() for name in names} - {""}
    return {entry for parent in parents for entry in enumerate(reversed(split_path(parent)))}


def _compute_similarity(first: _Path, second: _Path) -> list[bool]:
    """A sort key: equal as written, then without the extension, then likewise without case."""
    length = min(len(first), len(second))
    texts = "/".join(first[-length:]), "/".join(second[-length:])
    return [
        convert(a) == convert(b)
        for a, b in (texts, map(str.casefold, texts))
        for convert in (str, strip_image_extension)
    ]


def count_common_directories(directory_paths: Sequence[Sequence[str]]) -> int:
    """Count the outer directories that all of `directory_paths` have in common."""
    return len(list(takewhile(lambda level: len(set(level)) == 1, zip(*directory_paths, strict=False))))


def is_absolute_path(name: str) -> bool:
    """Whether `name` starts outside the dataset, on any operating system."""
    return _ABSOLUTE_PATH.match(name) is not None


def shorten_absolute_paths(names: Sequence[str]) -> Sequence[str]:
    """Strip the outer directories of each absolute path in `names`, so that a shared report reveals no user name."""
    paths = {name: split_path(_ABSOLUTE_PATH.sub("", name, 1)) for name in filter(is_absolute_path, names)}
    if not paths:
        return names
    common_count = count_common_directories([path[:-1] for path in paths.values()])
    short_names = {name: _strip_directories(path, common_count) for name, path in paths.items()}
    unique_names = list(dict.fromkeys(names))
    display_names = dict(
        zip(unique_names, deduplicate_names(short_names.get(name, name) for name in unique_names), strict=True)
    )
    return [display_names[name] for name in names]


def _strip_directories(path: _Path, common_count: int) -> str:
    """Drop the common directories, and any home directory. Paths with no common root keep just their own directory."""
    return "/".join(path[max(0, common_count or len(path) - 2, find_home_end(path)) :])


def find_home_end(path: Sequence[str]) -> int:
    """Return the index of the first component of `path` below a home directory, or 0."""
    return max((index + 2 for index, part in enumerate(path[:-2]) if part.casefold() in _HOME_PARENTS), default=0)
