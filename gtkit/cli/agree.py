"""`gtkit agree`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import gtkit
from gtkit.cli.command import CommandResult, register_command
from gtkit.options.symmetric import AgreeOptions


@register_command(AgreeOptions)
def agree(
    sets: Annotated[
        list[Path], Argument(help="One set per annotator, a directory of sets, or one set with --by.", readable=False)
    ],
    **options: Any,
) -> CommandResult:
    """Measure how well annotators agree, and build their consensus.

    Options for the ground truth apply to the first set, and options for predictions apply to the others.
    """
    return gtkit.agree(sets, **options)
