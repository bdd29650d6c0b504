"""`gtkit windows` and `gtkit evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import gtkit
from gtkit.cli.command import CommandResult, TruthArgument, register_command
from gtkit.options.scoring import EvaluateOptions, WindowsOptions


@register_command(WindowsOptions)
def windows(
    truth: Annotated[
        Path,
        Argument(help="The ground truth in any format, or one table of true and predicted labels.", readable=False),
    ],
    windows: Annotated[
        Path | None, Argument(help="A table with a row per window or per image.", readable=False)
    ] = None,
    **options: Any,
) -> CommandResult:
    """Evaluate a classifier on windows or whole images."""
    return gtkit.windows(truth, windows, **options)


@register_command(EvaluateOptions)
def evaluate(
    truth: TruthArgument,
    predictions: Annotated[Path, Argument(help="COCO results, a table or any annotation set.", readable=False)],
    **options: Any,
) -> CommandResult:
    """Evaluate a detector: match its predictions one to one with the ground truth."""
    return gtkit.evaluate(truth, predictions, **options)
