"""Give a command's inputs distinct display names where their file names are equal."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from gtkit.commands.inputs import derive_set_names
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.source import QUALIFIED_NAMES, to_display_path

type CallArguments = tuple[tuple[Any, ...], dict[str, Any]]


@contextmanager
def qualify_input_names(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Iterator[CallArguments]:
    """Within the block, name inputs that share a file name with the directories that tell them apart.

    Yield `arguments` and `keywords`, in which each set that is already loaded has its new name.
    """
    paths_by_name: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def record_path(value: Any) -> None:
        path = value.source.path if isinstance(value, AnnotationSet) else value
        if isinstance(path, str | os.PathLike):
            paths_by_name[to_display_path(path)][os.path.abspath(path)] = None

    for value in (*arguments, *keywords.values()):
        _map_inputs(record_path, value)
    names = {
        path: posixpath.join(directory, os.path.basename(path)) if (directory := posixpath.dirname(name)) else name
        for paths in paths_by_name.values()
        if len(paths) > 1
        for path, name in zip(paths, derive_set_names(list(paths)), strict=True)
    }
    with QUALIFIED_NAMES.set(names):
        if names:
            arguments = tuple(_map_inputs(_rename_set, value) for value in arguments)
            keywords = {key: _map_inputs(_rename_set, value) for key, value in keywords.items()}
        yield arguments, keywords


def _map_inputs(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to `value`, or to each item if it is a collection of inputs rather than of labels."""
    if isinstance(value, Mapping) and _is_input(next(iter(value.values()), None)):
        return {key: function(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and _is_input(next(iter(value), None)):
        return list(map(function, value))
    return function(value)


def _is_input(value: Any) -> bool:
    return isinstance(value, AnnotationSet | os.PathLike) or (isinstance(value, str) and os.path.lexists(value))


def _rename_set(value: Any) -> Any:
    if not isinstance(value, AnnotationSet):
        return value
    source = replace(value.source, qualified_name=to_display_path(value.source.path))
    findings = (
        replace(finding, file=source.name) if finding.file == value.source.name else finding
        for finding in value.findings
    )
    return replace(value, source=source, findings=tuple(findings))
