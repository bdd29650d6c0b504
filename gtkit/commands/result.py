"""The base class of every command's result. Metrics are computed on first access."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
lazy from pandas import DataFrame

from gtkit.commands.plotting import PlotMixin
from gtkit.core.diagnostics import Finding, InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import Source
from gtkit.core.types import PathLike
from gtkit.i18n.message import _
from gtkit.options.base import DEFAULT_MAX_ROWS
from gtkit.options.input import InputOptions
from gtkit.utils.stages import log_stage
lazy from gtkit.commands.flat_dict import flatten_report
lazy from gtkit.commands.overwrite import check_not_inputs, check_replaceable
lazy from gtkit.io.atomic import Writer, write_atomically
lazy from gtkit.reporting.localization import Language, load_language
lazy from gtkit.writers.html.page import render_fragment
lazy from gtkit.writers.registry import build_report_writers, check_own_file


@contextmanager
def translate_errors(lang: str) -> Iterator[None]:
    """Translate the finding of an `InputError` into the language `lang`, and re-raise the error."""
    try:
        yield
    except InputError as error:
        error.finding = load_language(lang).translate_blocks(error.finding)
        raise


def _escape_surrogates(text: str) -> str:
    """pandas stores text as UTF-8, which has no lone surrogates."""
    return text.encode(errors="backslashreplace").decode()


class Result(PlotMixin):
    """The report of a command, with methods to save, plot and export it."""

    def __init__(self, sources: Iterable[Source], options: InputOptions) -> None:
        self._sources, self._options = list(sources), options

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {', '.join(source.name for source in self._sources)}>"

    def __getstate__(self) -> dict[str, Any]:
        """Omit the report, which holds closures and is rebuilt on access."""
        return {name: value for name, value in vars(self).items() if name != "report"}

    def _repr_html_(self) -> str:
        """Render the Summary sheet for a notebook."""
        return render_fragment(self.report.summary, self.language)

    @property
    def language(self) -> Language:
        """The language of every output but JSON and CSV, as `lang` selects it."""
        return load_language(self._options.lang).adapt_to_geometry(getattr(self._options, "geometry", "box"))

    @property
    def exit_code(self) -> int:
        """The exit code of the equivalent command line."""
        return 0

    @property
    def findings(self) -> list[Finding]:
        """The errors, warnings and notes about the input, by descending severity."""
        return list(self.report.findings)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON report as a dict."""
        return self.report.to_dict()

    def to_flat_dict(self, prefix: str = "") -> dict[str, float]:
        """Return the report's metrics as a flat dict of numbers, for `mlflow.log_metrics` or `wandb.log`.

        Args:
            prefix: The start of every key, such as "val".

        Returns:
            The numbers by key, such as "coco/AP" or "classes/car/recall". Undefined metrics are omitted.

        Example:
            >>> mean_ap = gtkit.evaluate("truth.json", "detections.json").to_flat_dict("val")["val/coco/AP"]
        """
        return flatten_report(self.to_dict(), prefix)

    def save(self, *paths: PathLike, max_rows: int = DEFAULT_MAX_ROWS) -> list[Path]:
        """Write the report to each of `paths`. Either all files are written or none is.

        Args:
            paths: Output paths that end in `.xlsx`, `.html`, `.json`, `.csv`, `.md`, `.png`, `.svg` or `.pdf`. CSV has
                a file per table.
            max_rows: The maximum number of rows on a sheet.

        Returns:
            The paths of the files written.

        Raises:
            InputError: A path cannot be written, or would replace an input or a user's work.
        """
        with translate_errors(self.language.code):
            return self._write_outputs(paths, max_rows)

    def _write_outputs(self, paths: Iterable[PathLike], max_rows: int) -> list[Path]:
        outputs = list({Path(path).resolve(): Path(path) for path in paths}.values())
        files = [
            *build_report_writers(self.report, outputs, max_rows, self.language),
            *self._build_extra_writers().items(),
        ]
        for target, count in Counter(path.resolve() for path, _unused in files).items():
            if count > 1:
                raise InputError(
                    FindingCode.BAD_OUTPUT, _("Two outputs have this name."), _("Rename one."), target.name
                )
        writers = dict(files)
        check_not_inputs(writers, self._inputs)
        for path in outputs:
            check_replaceable(path, self.report, self._decisions)
            check_own_file(path)
        with log_stage(f"Writing {', '.join(map(str, outputs))}".strip()):
            write_atomically(writers)
        return list(writers)

    def table(self, key: str) -> DataFrame:
        """Return the table `key` with all its rows. The keys are the suffixes of the CSV file names.

        Raises:
            KeyError: There is no such table. The message lists the valid keys.
        """
        if key not in self.report.tables:
            raise KeyError(
                f"{key!r} is not a table of this result. Its tables are: {', '.join(sorted(self.report.tables))}"
            )
        columns = self.report.tables[key]().columns
        values = (
            column.values if column.names is None else np.array(column.to_list(_escape_surrogates), object)
            for column in columns
        )
        return DataFrame(dict(zip((_escape_surrogates(column.key) for column in columns), values, strict=True)))

    def _build_extra_writers(self) -> dict[Path, Writer]:
        """Return the writers of the files that options request, such as the consensus."""
        return {}

    @property
    def _default_name(self) -> str:
        return self._sources[-1].name

    @property
    def _decisions(self) -> Container[tuple[str, str]]:
        """The decisions on disputes that the report holds. A workbook with any others is not overwritten."""
        return ()

    @property
    def _inputs(self) -> list[PathLike]:
        """The files that no output may replace."""
        return [*(file for source in self._sources for file in source.files), *self._options.paths.values()]
