"""Read a command's options from the TOML file that --config names."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from gtkit.commands.config_values import OUTPUT_FIELDS, OptionField, parse_value
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.formats.loading import convert_os_errors
from gtkit.i18n.message import NO_MESSAGE, _
from gtkit.io.text import read_text
from gtkit.options.base import Options
from gtkit.options.compare import CompareOptions
from gtkit.options.convert import PREDICTION_OPTIONS, ConvertOptions
from gtkit.options.input import InputOptions
from gtkit.options.sample import SampleOptions
from gtkit.options.scoring import EvaluateOptions, WindowsOptions
from gtkit.options.symmetric import AgreeOptions, DiffOptions

OPTIONS_BY_COMMAND: dict[str, type[Options]] = {
    "evaluate": EvaluateOptions,
    "windows": WindowsOptions,
    "compare": CompareOptions,
    "agree": AgreeOptions,
    "diff": DiffOptions,
    "check": InputOptions,
    "convert": ConvertOptions,
    "sample": SampleOptions,
}
# These commands write datasets. They reject these options of an evaluation, or give them another meaning.
_UNSHARED_OPTIONS = {"convert": ("output", *PREDICTION_OPTIONS), "sample": ("output", "score", "nms", "unsure")}
_MAX_CONFIG_BYTES = 1 << 20


class _Entry(NamedTuple):
    value: Any
    location: str
    """The dotted key in the file."""


def read_config(path: PathLike, command: str) -> dict[str, Any]:
    """Return the values that the file `path` sets for `command`, by field name, including those of `OUTPUT_FIELDS`."""
    return {name: entry.value for name, entry in _read_entries(Path(path), command).items()}


def build_options[T: Options](command: str, options_class: type[T], values: Mapping[str, Any]) -> T:
    """Return the options of `command` from the keywords `values`, and for the rest from the file `values["config"]`."""
    if (path := values.get("config")) is None:
        return options_class(**values)
    if not isinstance(path, str | os.PathLike):
        raise Options(config=path).make_option_error("config", _("the path of a TOML file"))
    entries = {name: entry for name, entry in _read_entries(Path(path), command).items() if name not in OUTPUT_FIELDS}
    merged_values = {name: entry.value for name, entry in entries.items()} | dict(values)
    try:
        return options_class(**merged_values)
    except InputError as error:
        for name, entry in entries.items():
            # The command line passes the file's values back, some as strings.
            is_from_file = str(merged_values[name]) == str(entry.value) or merged_values[name] == entry.value
            if is_from_file and error.finding.message.startswith(f"{options_class.get_flag(name)} "):
                raise error.relocate(path, entry.location) from None
        raise


def _read_entries(path: Path, command: str) -> dict[str, _Entry]:
    """Validate the whole file `path`, and return the shared entries for `command`, overridden by those of its table."""
    document, prefix = _read_document(path)
    tables = {key: value for key, value in document.items() if key in OPTIONS_BY_COMMAND}
    shared_values = {key: value for key, value in document.items() if key not in tables}
    fields_by_command = {name: _index_fields(options_class) for name, options_class in OPTIONS_BY_COMMAND.items()}
    all_keys = {key for index in fields_by_command.values() for key in index}
    _check_keys(shared_values, all_keys | set(OPTIONS_BY_COMMAND), path, prefix)
    entries_by_command = {}
    for name, table in tables.items():
        if not isinstance(table, dict):
            message = _("{key} is {value}.", format_value(name), format_value(table))
            remedy = _("Give a table of options, under the header {header}.", f"[{prefix}{name}]")
            raise InputError(FindingCode.BAD_OPTION, message, remedy, path, prefix + name)
        _check_keys(table, fields_by_command[name], path, f"{prefix}{name}.")
        entries_by_command[name] = _parse_table(table, fields_by_command[name], path, f"{prefix}{name}.")
    own_entries = entries_by_command.get(command, {})
    excluded_names = {*_UNSHARED_OPTIONS.get(command, ()), *own_entries}
    shared_fields = {key: item for key, item in fields_by_command[command].items() if item.name not in excluded_names}
    return _parse_table(shared_values, shared_fields, path, prefix) | own_entries


def _read_document(path: Path) -> tuple[dict[str, Any], str]:
    """Return gtkit's table in the file `path`, and the prefix of its keys."""
    with convert_os_errors(path):
        text = read_text(path, _MAX_CONFIG_BYTES)
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        remedy = _("Correct it. Strings need quotes, and a Windows path needs single quotes.")
        raise InputError(FindingCode.BAD_OPTION, _("This is not valid TOML: {error}.", error), remedy, path) from None
    tools = document.get("tool")
    if isinstance(tools, dict) and isinstance(tools.get("gtkit"), dict):
        return tools["gtkit"], "tool.gtkit."
    if tools is not None or path.name.lower() == "pyproject.toml":
        remedy = _("Give a table of options, under the header {header}.", "[tool.gtkit]")
        raise InputError(FindingCode.BAD_OPTION, _("The file has no options for gtkit."), remedy, path)
    return document, ""


def _index_fields(options_class: type[Options]) -> dict[str, OptionField]:
    """Return the options of `options_class` by normalized key. Each has two keys: its keyword and its flag."""
    option_fields = [OptionField.from_field(item) for item in fields(options_class) if item.name != "config"]
    by_flag = {_normalize_key(options_class.get_flag(item.name).removeprefix("--")): item for item in option_fields}
    output_fields = {"json" if name == "as_json" else name: item for name, item in OUTPUT_FIELDS.items()}
    return {item.name: item for item in option_fields} | by_flag | output_fields


def _normalize_key(key: str) -> str:
    return key.replace("-", "_")


def _check_keys(table: Mapping[str, Any], known_keys: Iterable[str], path: Path, prefix: str) -> None:
    known_keys = sorted(known_keys)
    for key in table:
        if _normalize_key(key) not in known_keys:
            matches = difflib.get_close_matches(_normalize_key(key).lower().lstrip("_"), known_keys, 1)
            suggestion = _("Did you mean {key}? ", format_value(matches[0])) if matches else NO_MESSAGE
            remedy = suggestion + _("The keys are the command's options, as --help lists them.")
            message = _("The key {key} is unknown.", format_value(key))
            raise InputError(FindingCode.BAD_OPTION, message, remedy, path, prefix + key)


def _parse_table(
    table: Mapping[str, Any], field_by_key: Mapping[str, OptionField], path: Path, prefix: str
) -> dict[str, _Entry]:
    """Parse the items of `table` that `field_by_key` has. `prefix` is the table's dotted name in the file `path`."""
    entries: dict[str, _Entry] = {}
    for key, value in table.items():
        if (option := field_by_key.get(_normalize_key(key))) is None:
            continue
        if option.name in entries:
            message = _("This sets the same option as {key}.", format_value(entries[option.name].location))
            raise InputError(FindingCode.BAD_OPTION, message, _("Leave it out."), path, prefix + key)
        entries[option.name] = _Entry(parse_value(value, option, path, prefix + key), prefix + key)
    return entries
