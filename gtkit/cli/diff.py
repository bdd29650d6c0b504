"""`gtkit diff`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import gtkit
from gtkit.cli.command import CommandResult, register_command
from gtkit.options.symmetric import DiffOptions


@register_command(DiffOptions)
def diff(
    old: Annotated[Path, Argument(help="The earlier version of the annotations.", readable=False)],
    new: Annotated[Path, Argument(help="The later version, in any format.", readable=False)],
    **options: Any,
) -> CommandResult:
    """List what changed between two versions of an annotation set.

    Options for the ground truth apply to OLD, and options for predictions apply to NEW.
    """
    return gtkit.diff(old, new, **options)
