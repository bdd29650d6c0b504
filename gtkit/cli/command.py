"""Build a Typer command from a function's arguments and the fields of an options class."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import Field, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer
from typer.core import TyperCommand

from gtkit.cli.process import exit_on_failure
from gtkit.options.base import DEFAULT_MAX_ROWS, Options
from gtkit.writers.registry import list_extensions
lazy from gtkit.cli.config import load_defaults
lazy from gtkit.cli.runner import run_command
lazy from gtkit.commands.result import Result

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

type CommandResult = Result  # an alias is not evaluated with a signature, so the help needs no NumPy
TruthArgument = Annotated[Path, Argument(help="The ground truth: COCO, Pascal VOC or another format.", readable=False)]

_OUTPUT_GROUP = "Output"
_OutputOption = Annotated[
    list[Path] | None,
    Option(
        "--output",
        "-o",
        metavar="PATH",
        readable=False,
        help=f"Write the report as {', '.join(list_extensions())}. Repeatable.",
        rich_help_panel=_OUTPUT_GROUP,
    ),
]
_JsonOption = Annotated[
    bool, Option("--json", help="Print the JSON report instead of the summary.", rich_help_panel=_OUTPUT_GROUP)
]
_MaxRowsOption = Annotated[
    int, Option(min=1, metavar="N", help="The maximum number of rows on a sheet.", rich_help_panel=_OUTPUT_GROUP)
]


class _GroupedHelpCommand(TyperCommand):
    """A command whose help has a heading per group of options. Typer groups them only through Rich, which is slow."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        records_by_heading = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                default_heading = "Arguments" if parameter.param_type_name == "argument" else "Options"
                records_by_heading[getattr(parameter, "rich_help_panel", None) or default_heading].append(record)
        for heading, records in records_by_heading.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def register_command(
    options_class: type[Options], *, output_help: str = "", output_metavar: str = "PATH"
) -> Callable[[Callable[..., CommandResult]], None]:
    """Register a function as a command, with an option per field of `options_class` in place of its `**options`.

    By default, `-o` saves the result's report. With `output_help`, the command writes data instead: `-o` is one
    required path, which `--help` shows as `output_metavar` and the function receives as the keyword `output`.
    """

    def register(function: Callable[..., CommandResult]) -> None:
        @wraps(function, assigned=("__name__", "__doc__"))
        def invoke(**arguments: Any) -> None:
            report_paths = () if output_help else arguments.pop("output") or ()
            as_json, max_rows = arguments.pop("as_json"), arguments.pop("max_rows", DEFAULT_MAX_ROWS)
            with exit_on_failure():  # Typer would turn EOFError and BrokenPipeError into exit code 1
                sys.exit(run_command(lambda: function(**arguments), report_paths, as_json, max_rows, arguments["lang"]))

        *positional_parameters, _ = inspect.signature(function).parameters.values()
        # The options that are particular to the command come first.
        field_names = [name for base in options_class.__mro__ for name in inspect.get_annotations(base)]
        option_fields = sorted(fields(options_class), key=lambda field: field_names.index(field.name))
        del vars(invoke)["__wrapped__"]
        vars(invoke)["__signature__"] = inspect.Signature(
            [
                *positional_parameters,
                *_make_output_options(output_help, output_metavar),
                *(_make_option(options_class, field) for field in option_fields),
            ]
        )
        app.command(cls=_GroupedHelpCommand)(invoke)

    return register


def _make_output_options(output_help: str, metavar: str) -> list[inspect.Parameter]:
    json_option = _make_keyword("as_json", _JsonOption, False)
    if not output_help:
        max_rows_option = _make_keyword("max_rows", _MaxRowsOption, DEFAULT_MAX_ROWS)
        return [_make_keyword("output", _OutputOption, None), json_option, max_rows_option]
    option = Option("--output", "-o", metavar=metavar, readable=False, help=output_help, rich_help_panel=_OUTPUT_GROUP)
    return [_make_keyword("output", Annotated[Path, option], inspect.Parameter.empty), json_option]


def _make_option(options_class: type[Options], field: Field[Any]) -> inspect.Parameter:
    metadata, is_repeatable = field.metadata, field.default == ()
    value_type = metadata["cli_type"] or (
        list[str] | None if is_repeatable else str | None if metadata["path"] else field.type
    )
    flag, is_config = options_class.get_flag(field.name), field.name == "config"
    option = Option(
        f"{flag}/--no-{flag[2:]}" if field.type is bool else flag,  # the negation overrides --config
        is_eager=is_config,
        callback=_apply_config if is_config else None,
        show_default=field.type is not bool,
        help=metadata["help"] + " Repeatable." * is_repeatable,
        metavar=metadata["metavar"] or None,
        rich_help_panel=metadata.get("group"),
    )
    return _make_keyword(field.name, Annotated[value_type, option], None if is_repeatable else field.default)


def _apply_config(context: Context, path: str | None) -> str | None:
    if path is not None:
        load_defaults(context, path)
    return path


def _make_keyword(name: str, annotation: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
