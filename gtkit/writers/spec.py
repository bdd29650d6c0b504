"""The interface between the writer registry and the module of each output type."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a dataclass resolves lazy imports in its annotations, which would load NumPy for --help
    from gtkit.io.atomic import Writer
    from gtkit.reporting.localization import Language
    from gtkit.reporting.model import Report


@dataclass(frozen=True)
class OutputRequest:
    """A request to save `report` as `path`, in `language`, with at most `max_rows` rows in a sheet's table."""

    report: Report
    path: Path
    max_rows: int
    language: Language


@dataclass(frozen=True)
class WriterSpec:
    """An output type."""

    extension: str
    """In lower case and with its dot, such as ".xlsx"."""
    build_writers: Callable[[OutputRequest], Mapping[Path, Writer]]
    """Returns a writer for each output file. It opens no file: the caller checks all paths, then writes atomically."""
    is_own_file: Callable[[Path], bool] | None = None
    """Returns whether gtkit wrote an existing file, which it may then replace. By default, any file is replaced."""
