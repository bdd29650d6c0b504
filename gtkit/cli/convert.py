"""`gtkit convert`."""

from typing import Annotated, Any

from typer import Argument

import gtkit
from gtkit.cli.command import CommandResult, register_command
from gtkit.options.convert import ConvertOptions


@register_command(ConvertOptions, output_help="The file or directory to write the annotations to.")
def convert(
    sets: Annotated[list[str], Argument(metavar="SET...", help="Annotation sets in any format. Several are merged.")],
    **options: Any,
) -> CommandResult:
    """Write annotations in another format, and merge, split or repair them.

    Options for the ground truth apply to every SET.
    """
    return gtkit.convert(sets, **options)
