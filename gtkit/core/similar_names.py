"""Find class names that differ only in punctuation, a plural ending or a typo."""

import re
from collections.abc import Iterable

from gtkit.utils.normalization import to_alphanumeric_key

_MIN_TYPO_LENGTH = 6  # shorter names are often one letter from another word: mouse, house, horse
_MAX_TYPO_LENGTH = 60


def find_similar_names(names: Iterable[str], candidates: Iterable[str]) -> dict[str, str]:
    """Map each of `names` that nearly matches one of `candidates` to that candidate."""
    index = {key: candidate for candidate in candidates for key in _list_keys(candidate)}
    return {name: index[key] for name in names for key in reversed(_list_keys(name)) if key in index}


def to_singular_key(name: str) -> str:
    """Return `name` without case, accents, separators, a plural s, or the id suffix of a duplicate category name."""
    name = re.sub(r" \(id [^)]*\)$", "", name)
    key = to_alphanumeric_key(name)
    if len(key) < 2 or key.isdigit():
        return name.strip()
    return re.sub(r"(?<=\w\w[^s])s$", "", key) + "".join(re.findall(r"[+#<>=%*]|-$", name))


def list_typo_keys(name: str) -> list[str]:
    """Return keys that `name` shares with any name that is one edit away, after the first letter.

    An edit is an insertion, deletion, substitution or transposition.
    """
    key = to_alphanumeric_key(name)
    if not (key.isalpha() and _MIN_TYPO_LENGTH - 1 <= len(key) <= _MAX_TYPO_LENGTH):
        return []
    return [key, *(key[:index] + key[index + 1 :] for index in range(1, len(key)) if len(key) >= _MIN_TYPO_LENGTH)]


def _list_keys(name: str) -> list[str]:
    key = to_singular_key(name)
    return [key, re.sub(r"(?<=s|x|z|h)e$", "", re.sub(r"ie$", "y", key)), *list_typo_keys(name)]
