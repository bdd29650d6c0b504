"""The command line: arguments in, one call to the Python API."""

import atexit
import gc
import os
import warnings
from importlib import import_module
from typing import Annotated

import typer

import gtkit
from gtkit.cli.command import app
from gtkit.cli.process import exit_on_failure, guard_streams, install_signal_handlers

__all__ = ["app", "main"]

for _module_name in ("evaluate", "compare", "agree", "diff", "check", "convert", "sample"):  # in the order of the help
    import_module(f"gtkit.cli.{_module_name}")


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the cores that loaders use
    gc.set_threshold(100_000)  # records and cells come by the hundred thousand, and hold no cycles
    atexit.register(gc.freeze)  # the operating system frees memory faster than a final collection
    # Only the command owns its process. The library leaves the warning filters to its host.
    warnings.filterwarnings("ignore", module=r"(openpyxl|PIL|distributed|gtkit\.utils\.parallel)\b")
    warnings.filterwarnings("ignore", "Glyph .* missing from font")  # an SVG keeps such characters as text
    install_signal_handlers()
    with guard_streams(), exit_on_failure():
        # gtkit expands patterns itself. On Windows, Typer would expand even quoted ones, and ~ and variables.
        app(prog_name="gtkit", windows_expand_args=False)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"gtkit {gtkit.__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Turn ground truth and a model's windows or detections into a report."""
