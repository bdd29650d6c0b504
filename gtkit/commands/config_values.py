"""Check the type of a value in a config file, and resolve the paths in it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import Message, _, join_messages
from gtkit.options.base import convert_to_strings

# These take either a name or a path, so a value is a path only if it exists.
_NAME_OR_PATH_TESTS = {"image_set": os.path.isfile, "baseline": os.path.exists, "sigmas": os.path.isfile}
_TYPE_DESCRIPTIONS = {
    bool: _("true or false"),
    int: _("an integer"),
    float: _("a number"),
    str: _("a string"),
    tuple: _("[width, height]"),
    list: _("an array of numbers"),
}


@dataclass(frozen=True)
class OptionField:
    """The values that an option accepts in TOML."""

    name: str
    types: tuple[type, ...]
    """The types of the value or, if `is_repeatable`, of each item. `dict` allows a table of pairs instead."""
    choices: tuple[str, ...] = ()
    is_repeatable: bool = False
    is_path: bool = False

    @classmethod
    def from_field(cls, field: Field[Any]) -> OptionField:
        """Derive the accepted values from the annotation of the dataclass `field`."""
        members = get_args(field.type) if get_origin(field.type) is UnionType else (field.type,)
        origins = [get_origin(member) or member for member in members]
        if field.metadata["path"] or os.PathLike in origins:
            return cls(field.name, (str,), is_repeatable=field.default == (), is_path=True)
        if field.default == ():  # a class name may be a number
            item_types = (str, int) if origins == [Sequence] else (str, int, float, dict)
            return cls(field.name, item_types, is_repeatable=True)
        choices = [choice for member in members if get_origin(member) is Literal for choice in get_args(member)]
        types = [list if origin is Sequence else origin for origin in origins]
        return cls(field.name, tuple(filter(_TYPE_DESCRIPTIONS.__contains__, types)) or (str,), tuple(choices))


OUTPUT_FIELDS = {
    "output": OptionField("output", (str,), is_repeatable=True, is_path=True),
    "as_json": OptionField("as_json", (bool,)),
    "max_rows": OptionField("max_rows", (int,)),
}
"""The options that only the command line has."""


def parse_value(value: Any, option: OptionField, config_path: Path, location: str) -> Any:
    """Return `value`, from `location` in the file `config_path`, as the command line would give it to `option`."""
    is_collection = option.is_repeatable and (
        isinstance(value, list) or (isinstance(value, dict) and dict in option.types)
    )
    items = (value.values() if isinstance(value, dict) else value) if is_collection else [value]
    if not all(_is_valid_item(item, option, is_table_value=isinstance(value, dict)) for item in items):
        message, remedy = (
            _("The value is {value}.", format_value(value)),
            _("Give {expected}.", _describe_values(option)),
        )
        raise InputError(FindingCode.BAD_OPTION, message, remedy, config_path, location)
    if option.is_repeatable:
        return [_resolve_path(text, option, config_path.parent) for text in convert_to_strings(value)]
    if isinstance(value, list):
        return ("x" if tuple in option.types else "/").join(map(str, value))
    if isinstance(value, str):
        return _resolve_path(value, option, config_path.parent)
    return float(value) if float in option.types else value


def _is_valid_item(item: Any, option: OptionField, *, is_table_value: bool) -> bool:
    if option.choices:
        return item in option.choices
    if isinstance(item, list):
        is_allowed = not {list, tuple}.isdisjoint(option.types) or (is_table_value and option.name == "sigmas")
        return is_allowed and all(type(number) in (int, float) for number in item)
    if isinstance(item, Mapping) or (isinstance(item, str) and "\0" in item):
        return False
    return type(item) in option.types or (type(item) is int and float in option.types and abs(item) < 2**63)


def _describe_values(option: OptionField) -> Message:
    if option.choices:
        return _("one of {choices}", format_examples(option.choices, 20))
    if option.is_repeatable:
        return _("an array of strings") + (_(", or a table of pairs") if dict in option.types else "")
    return join_messages(_(" or "), (_TYPE_DESCRIPTIONS[value_type] for value_type in option.types))


def _resolve_path(text: str, option: OptionField, directory: Path) -> str:
    """Return `text`, made relative to the working directory if it is a path from `directory` for `option`."""
    if not text:
        return text
    path = os.path.join(directory, os.path.expanduser(text))
    if exists := _NAME_OR_PATH_TESTS.get(option.name):
        # A file that exists only in the working directory must not be read instead.
        if not (exists(path) or os.path.isfile(text)):
            return text
    elif not option.is_path:
        return text
    # A report records only relative paths in full. The path's last component stays, in case it is a symbolic link.
    resolved = Path(path).parent.resolve() / Path(path).name
    return str(resolved.relative_to(Path.cwd()) if resolved.is_relative_to(Path.cwd()) else path)
