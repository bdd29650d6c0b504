"""`gtkit compare`."""

from typing import Annotated, Any

from typer import Argument

import gtkit
from gtkit.cli.command import CommandResult, TruthArgument, register_command
from gtkit.options.compare import CompareOptions


@register_command(CompareOptions)
def compare(
    truth: TruthArgument,
    sets: Annotated[
        list[str] | None, Argument(help="Detections, windows or labels: files, directories or glob patterns.")
    ] = None,
    **options: Any,
) -> CommandResult:
    """Rank many sets against one ground truth, and test their differences for significance."""
    return gtkit.compare(truth, *[sets] if sets else [], **options)
