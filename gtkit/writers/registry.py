"""The registry of output types, by file extension. `gtkit --help` can import it without loading any writer."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.writers.signatures import is_own_image, is_own_markdown, is_own_pdf
from gtkit.writers.spec import OutputRequest, WriterSpec
lazy from gtkit.io.atomic import Writer
lazy from gtkit.reporting.localization import Language
lazy from gtkit.reporting.model import Report
lazy from gtkit.writers.excel.workbook import build_excel_writers
lazy from gtkit.writers.figure.page import build_figure_writers
lazy from gtkit.writers.html.page import build_html_writers
lazy from gtkit.writers.markdown import build_markdown_writers
lazy from gtkit.writers.text import build_csv_writers, build_json_writers

_SPECS: dict[str, WriterSpec] = {}


def register_writer(spec: WriterSpec) -> None:
    """Add the output type `spec`. Raise `ValueError` if its extension is malformed or already registered."""
    if not spec.extension or Path(f"report{spec.extension}").suffix.lower() != spec.extension:
        raise ValueError(f"extension must be one lower-case suffix such as '.xlsx', not {spec.extension!r}")
    if spec.extension in _SPECS:
        raise ValueError(f"extension {spec.extension!r} is already registered")
    _SPECS[spec.extension] = spec


def unregister_writer(extension: str) -> None:
    """Remove the output type that is registered for `extension`."""
    del _SPECS[extension]


def list_extensions() -> list[str]:
    """Return the registered extensions, such as ".xlsx", in order of registration."""
    return list(_SPECS)


def check_outputs(paths: Iterable[Path]) -> None:
    """Raise `InputError` if any of `paths` has no registered extension."""
    for path in paths:
        _get_spec(path)


def check_own_file(path: Path) -> None:
    """Raise `InputError` if the output `path` would replace another program's file, such as a README or a photo."""
    is_own_file = _get_spec(path).is_own_file
    if not (is_own_file and os.path.isfile(path) and os.path.getsize(path)):
        return
    if not (os.access(path, os.R_OK) and is_own_file(path)):
        message = _("The output {output} would replace this file, which gtkit did not write.", path.name)
        remedy = _("Choose another name for the output, or move this file.")
        raise InputError(FindingCode.BAD_OUTPUT, message, remedy, path)


def build_report_writers(
    report: Report, paths: Sequence[Path], max_rows: int, language: Language
) -> list[tuple[Path, Writer]]:
    """Return a (path, writer) pair for each file that saves `report` to `paths`.

    All but JSON and CSV are in `language`. The tables of the workbook and the HTML page have at most `max_rows` rows.
    """
    check_outputs(paths)
    requests = (OutputRequest(report, path, max_rows, language) for path in paths)
    return [item for request in requests for item in _get_spec(request.path).build_writers(request).items()]


def _get_spec(path: Path) -> WriterSpec:
    if spec := _SPECS.get(path.suffix.lower()):
        return spec
    *extensions, last_extension = list_extensions()
    message = _("There is no output with the extension {extension}.", format_value(path.suffix))
    remedy = _("End the name with {extensions} or {last_extension}.", ", ".join(extensions), last_extension)
    raise InputError(FindingCode.BAD_OUTPUT, message, remedy, path)


# Each lambda defers the lazy import of its module until that output type is used.
register_writer(WriterSpec(".xlsx", lambda request: build_excel_writers(request)))
register_writer(WriterSpec(".html", lambda request: build_html_writers(request)))
register_writer(WriterSpec(".json", lambda request: build_json_writers(request)))
register_writer(WriterSpec(".csv", lambda request: build_csv_writers(request)))
register_writer(WriterSpec(".md", lambda request: build_markdown_writers(request), is_own_markdown))
register_writer(WriterSpec(".png", lambda request: build_figure_writers(request), is_own_image))
register_writer(WriterSpec(".svg", lambda request: build_figure_writers(request), is_own_image))
register_writer(WriterSpec(".pdf", lambda request: build_figure_writers(request), is_own_pdf))
