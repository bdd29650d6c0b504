"""Cells that list several labels, such as `cat;dog`. They become a row per image and label."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog
from gtkit.utils.arrays import concatenate_ranges, factorize_values, take_with_fill

_INDICATOR_VECTOR = re.compile(r"\[\s*[01](\.0*)?([\s,]+[01](\.0*)?)+\s*\]")


def split_label_lists(rows: AnnotationSet, class_names: Collection[str] = ()) -> AnnotationSet:
    """Return `rows` with a row per label, if their class cells are lists. `class_names` are the truth's, if known."""
    if not rows.classes.is_ambiguous or rows.score is not None:
        return rows
    if (lists := _parse_lists(rows.classes.names or (), set(class_names))) is None:
        return rows
    names, codes = factorize_values([name for names in lists for name in names])
    lengths = np.array(list(map(len, lists)))
    counts = take_with_fill(lengths, rows.label, 0)
    label = codes[concatenate_ranges((np.cumsum(lengths) - lengths)[rows.label], counts)]
    return replace(
        rows.take(np.repeat(np.arange(len(rows)), counts)), classes=Catalog.from_ambiguous(names), label=label
    )


def are_label_lists(cells: Sequence[str]) -> bool:
    """Return whether the distinct `cells` of a column are lists of labels."""
    return _parse_lists(cells, set()) is not None


def _parse_lists(cells: Sequence[str], class_names: set[str]) -> list[list[str]] | None:
    """Return the labels in each of `cells`, or None if each cell is one label. An empty list holds an empty label."""
    if cells and all(map(_INDICATOR_VECTOR.fullmatch, cells)):
        vectors = [re.findall(r"([01])(?:\.0*)?", cell) for cell in cells]
        return [[str(index) for index, bit in enumerate(vector) if bit == "1"] or [""] for vector in vectors]
    if not (separator := _find_separator(cells, class_names)):
        return None
    return [list(dict.fromkeys(part.strip("[]'\" ") for part in re.split(separator, cell))) for cell in cells]


def _find_separator(cells: Sequence[str], class_names: set[str]) -> str | None:
    """Return a regular expression for what separates the labels in `cells`, or None."""
    if cells and all(re.fullmatch(r"(\[.*\])?", cell) for cell in cells):
        return ","
    if separator := next((separator for separator in ";|" if any(separator in cell for cell in cells)), None):
        return re.escape(separator)
    # A comma may be part of a name, as in "tench, Tinca tinca". In lists, the same items recur in other cells.
    lists = [[part.strip() for part in cell.split(",")] for cell in cells]
    counts = Counter(part for parts in lists for part in parts)
    recurs = [counts[part] > 1 for parts in lists if len(parts) > 1 for part in parts]
    if recurs and 2 * sum(recurs) >= len(recurs):
        return ","
    return r"\s+" if _are_word_lists(cells, class_names) else None


def _are_word_lists(cells: Sequence[str], class_names: set[str]) -> bool:
    """Return whether spaces separate labels in `cells`, as on Kaggle, rather than the words of names like `hot dog`."""
    word_sets = {frozenset(cell.split()) for cell in cells if cell}
    phrases, words = [word_set for word_set in word_sets if len(word_set) > 1], set[str]().union(*word_sets)
    if not phrases or any(" " in name for name in class_names):
        return False
    if all(map(str.isdecimal, words)) or words <= class_names:
        return True
    # Lists combine few words in many ways, and dropping one label often gives another row's list.
    extension_count = sum(any(phrase - {word} in word_sets for word in phrase) for phrase in phrases)
    return len(word_sets) > len(words) and 2 * extension_count >= len(phrases)
