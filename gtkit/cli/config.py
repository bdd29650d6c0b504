"""Apply --config to a command line. The file's values become the defaults, so every flag takes precedence."""

import sys
from typing import Any

from gtkit.cli.process import EXIT_INPUT_ERROR, exit_on_failure
from gtkit.commands.config import read_config
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.utils.escaping import escape_control_characters


def load_defaults(context: Any, path: str) -> None:
    """Set the defaults of the Typer `context` from the file `path`. Exit if the file is invalid."""
    with exit_on_failure():
        try:
            defaults = read_config(path, context.command.name)
            _adapt_output(defaults, context, path)
        except InputError as error:
            print(escape_control_characters(f"Error: {error}"), file=sys.stderr)
            sys.exit(EXIT_INPUT_ERROR)
    context.default_map = defaults


def _adapt_output(defaults: dict[str, Any], context: Any, path: str) -> None:
    """A command that writes a dataset takes one output path instead of a list."""
    is_repeatable = any(parameter.name == "output" and parameter.multiple for parameter in context.command.params)
    if is_repeatable or "output" not in defaults:
        return
    if len(defaults["output"]) != 1:
        message, remedy = (
            _("The value is {value}.", format_value(defaults["output"])),
            _("Give {expected}.", _("a string")),
        )
        raise InputError(FindingCode.BAD_OPTION, message, remedy, path, f"{context.command.name}.output")
    (defaults["output"],) = defaults["output"]
