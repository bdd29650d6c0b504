"""`gtkit check`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import gtkit
from gtkit.cli.command import CommandResult, register_command
from gtkit.options.input import InputOptions


@register_command(InputOptions)
def check(
    annotations: Annotated[Path, Argument(metavar="SET", help="An annotation set in any format.", readable=False)],
    predictions: Annotated[Path | None, Argument(help="Predictions to validate against it.", readable=False)] = None,
    **options: Any,
) -> CommandResult:
    """Describe and validate an annotation set. Exits with 1 if it has errors."""
    return gtkit.check(annotations, predictions, **options)
