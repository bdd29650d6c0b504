"""Make names unique."""

from collections.abc import Callable, Iterable
from itertools import chain, count


def deduplicate_names(names: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """Return `names`, with " (2)", " (3)" and so on appended to each whose `key` has already occurred."""
    name_by_key: dict[str, str] = {}
    for name in names:
        candidates = chain([name], (f"{name} ({number})" for number in count(2)))
        unique_name = next(candidate for candidate in candidates if key(candidate) not in name_by_key)
        name_by_key[key(unique_name)] = unique_name
    return list(name_by_key.values())
