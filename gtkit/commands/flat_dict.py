"""Flatten a JSON report to the scalar metrics that experiment trackers such as MLflow and Weights & Biases log."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any

_MAX_KEY_LENGTH = 250  # MLflow's limit
_MAX_SEGMENT_LENGTH = 80
_HASH_LENGTH = 8
_METADATA_KEYS = ("gate_data", "schema", "settings", "inferences")
_SETTING_KEYS = ("min_area", "max_area", "sigma", "chosen_on_this_data")
# The tables whose rows have stable names, with the columns that name a row. The others are curves and lists of errors.
_NAME_COLUMNS = dict.fromkeys(("classes", "sets", "annotators", "presence"), ("name",)) | {
    "keypoints": ("class", "keypoint"),
    "pairs": ("a", "b"),
    "slices": ("by", "value"),
}


def flatten_report(report: Mapping[str, Any], prefix: str) -> dict[str, float]:
    """Return the finite numbers in `report`, keyed by `prefix` and their paths joined with "/"."""
    separator = "" if prefix.endswith(("_", "-")) else "/"
    prefix = "/".join(_replace_invalid_characters(segment) for segment in prefix.split("/") if segment)
    prefix += separator if prefix else ""
    body = {key: value for key, value in report.items() if key not in _METADATA_KEYS}
    if isinstance(baseline := report.get("baseline"), Mapping) and "deltas" in baseline:
        body["delta"] = _nest_deltas(baseline["deltas"])
    numbers = _walk_numbers(body, ())
    items = ((prefix + "/".join(path), number) for path, number in numbers if path[-1] not in _SETTING_KEYS)
    return {
        key if len(key) <= _MAX_KEY_LENGTH else _append_hash(key, key, _MAX_KEY_LENGTH): number for key, number in items
    }


def _nest_deltas(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the changes in `rows` as nested dicts, by class and by the parts of each metric's name in --require."""
    tree: dict[str, Any] = {}
    for row in rows:
        *groups, metric = row["metric"].split(".")
        node = tree
        for key in groups if row["class"] is None else ["classes", row["class"], *groups]:
            node = node.setdefault(key, {})
        node[metric] = row["delta"]
    return tree


def _walk_numbers(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], float]]:
    if isinstance(value, int | float):
        if math.isfinite(value):
            yield path, float(value) if isinstance(value, float) else int(value)
        return
    if isinstance(value, list):
        value = _index_items(value, path)
    if isinstance(value, Mapping):
        for segment, child in zip(_make_segments(list(map(str, value))), value.values(), strict=True):
            yield from _walk_numbers(child, (*path, segment))


def _index_items(items: list[Any], path: tuple[str, ...]) -> dict[str, Any]:
    """Return the list `items` at `path` as nested dicts, or an empty dict if its items have no names."""
    if "intervals" in path:
        return dict(zip(("low", "high"), items, strict=False))
    columns = _NAME_COLUMNS.get(path[-1], ())
    rows_by_name: dict[str, Any] = {}
    for row in items if columns else ():
        if isinstance(row, Mapping) and all(column in row for column in columns):
            node = rows_by_name
            for column in columns:
                node = node.setdefault(str(row[column]), {})
            node.update((key, value) for key, value in row.items() if key not in columns)
    return rows_by_name


def _make_segments(names: list[str]) -> list[str]:
    """Return a valid key segment for each of `names`, distinct even on a case-insensitive file system."""
    segments = list(map(_replace_invalid_characters, names))
    counts = Counter(map(str.casefold, segments))
    return [
        segment
        if 0 < len(segment) <= _MAX_SEGMENT_LENGTH and counts[segment.casefold()] == 1
        else _append_hash(segment, name, _MAX_SEGMENT_LENGTH)
        for name, segment in zip(names, segments, strict=True)
    ]


def _replace_invalid_characters(name: str) -> str:
    """MLflow also allows periods and spaces, but not at the end of a segment, and W&B nests keys at periods."""
    return re.sub(r"[^\w-]", "_", name)


def _append_hash(text: str, original: str, max_length: int) -> str:
    digest = sha256(original.encode(errors="backslashreplace")).hexdigest()[:_HASH_LENGTH]
    return f"{text[: max_length - _HASH_LENGTH - 1]}_{digest}"
