"""`gtkit sample`."""

from pathlib import Path
from typing import Any

import gtkit
from gtkit.cli.command import CommandResult, TruthArgument, register_command
from gtkit.options.sample import SampleOptions


@register_command(SampleOptions, output_help="The directory for the crops and windows.csv.", output_metavar="DIR")
def sample(truth: TruthArgument, **options: Any) -> CommandResult:
    """Crop labelled windows to train a classifier, or list the windows of a scan."""
    output_directory: Path = options.pop("output")
    return gtkit.sample(truth, output_directory, **options)
