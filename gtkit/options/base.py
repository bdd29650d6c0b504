"""Each option is defined once, as a dataclass field that the command line, the Python API and the reports read.

This module has no heavy imports, so that `--help` is fast.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Literal, get_args, get_origin

from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.i18n.message import Message, _

OptionGroup = Literal[
    "Input",
    "Images",
    "Classes",
    "Matching",
    "Thresholds",
    "Comparison",
    "Consensus",
    "Conversion",
    "Sampling",
    "Report",
    "Execution",
]

DEFAULT_MAX_ROWS = 10_000


def define_option[T](
    default: T,
    help: str,
    *,
    group: OptionGroup,
    flag: str = "",
    metavar: str = "",
    cli_type: object = None,
    is_input_path: bool = False,
) -> T:
    """Return a dataclass field that is also a command-line option.

    Args:
        default: the default value. An option whose default is `()` is repeatable.
        help: the help text.
        group: the heading under which `--help` lists the option.
        flag: the command-line flag, if it is not derived from the field's name.
        metavar: the placeholder for the value in `--help`.
        cli_type: the type on the command line, if it differs from the field's.
        is_input_path: whether the value names an input, which no output may overwrite.
    """
    metadata = {
        "help": help,
        "group": group,
        "flag": flag,
        "metavar": metavar,
        "cli_type": cli_type,
        "path": is_input_path,
    }
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The caller's options, validated on construction. `None` means that the value is inferred from the input."""

    config: PathLike | None = define_option(
        None,
        "Read options from this TOML file, or from [tool.gtkit] in a pyproject.toml. Other options take precedence.",
        group="Input",
        metavar="FILE",
        is_input_path=True,
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if option.default == ():
                object.__setattr__(self, option.name, convert_to_strings(value))
            elif (choices := _get_choices(option.type)) and value not in (*choices, option.default):
                raise self.make_option_error(option.name, _("one of {choices}", format_examples(choices)))
            elif option.type == PathLike | None and isinstance(value, Iterable) and not isinstance(value, str):
                raise self.make_option_error(option.name, _("a path"))
            elif option.type in (float, float | None) and not isinstance(value, Real | option.type):
                raise self.make_option_error(option.name, _("a number"))

    @classmethod
    def get_flag(cls, name: str) -> str:
        """Return the command-line flag of the field `name`."""
        return cls.__dataclass_fields__[name].metadata["flag"] or f"--{name.replace('_', '-')}"

    def make_option_error(self, name: str, expected: Message, item: str | None = None) -> InputError:
        """Return the error for an invalid value of the field `name`, whose remedy describes the `expected` value.

        `item` is the invalid item of a repeatable option, which is then shown instead of the whole value.
        """
        value = getattr(self, name) if item is None else item
        message = _("{option} is {value}.", self.get_flag(name), format_value(value))
        return InputError(FindingCode.BAD_OPTION, message, _("Give {expected}.", expected))

    @property
    def paths(self) -> dict[str, PathLike]:
        """The input paths among the options, by field name."""
        values = {option.name: getattr(self, option.name) for option in fields(self) if option.metadata["path"]}
        return {name: value for name, value in values.items() if isinstance(value, str | os.PathLike)}


def convert_to_strings(value: Any) -> tuple[str, ...]:
    """Convert a scalar or an iterable to strings, and a mapping to `key=value` strings as on the command line."""
    if isinstance(value, dict):
        return tuple(
            f"{key}={','.join(map(str, item)) if isinstance(item, list) else item}" for key, item in value.items()
        )
    is_collection = isinstance(value, Iterable) and not isinstance(value, str)
    return () if value is None else tuple(map(str, value if is_collection else [value]))


def _get_choices(annotation: Any) -> tuple[object, ...]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return next((get_args(part) for part in get_args(annotation) if get_origin(part) is Literal), ())
