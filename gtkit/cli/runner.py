"""Run a command: show its progress, write its outputs, print its findings and return its exit code."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console

from gtkit.cli.process import EXIT_INPUT_ERROR, describe_missing_directory, has_working_directory
from gtkit.cli.progress import show_progress
from gtkit.commands.result import Result, translate_errors
from gtkit.core.diagnostics import Finding, InputError
from gtkit.i18n.message import _
from gtkit.reporting.builders import SEVERITY_LABELS
from gtkit.utils.escaping import escape_control_characters
from gtkit.writers.registry import check_outputs
from gtkit.writers.terminal import render_summary
from gtkit.writers.text import format_json


def run_command(
    compute_result: Callable[[], Result], report_paths: Sequence[Path], as_json: bool, max_rows: int, lang: str
) -> int:
    """Print the result of `compute_result`, save its report to `report_paths` and return the exit code."""
    try:
        with show_progress(), translate_errors(lang):
            check_outputs(report_paths)
            result = compute_result()
            summary = format_json(result.report) if as_json else render_summary(result.report, result.language)
            written_paths = result.save(*report_paths, max_rows=max_rows)
    except InputError as error:
        _print_stderr(f"Error: {error}" + ("" if has_working_directory() else f" {describe_missing_directory()}"))
        return EXIT_INPUT_ERROR
    if isinstance(summary, str):
        sys.stdout.write(summary)
    else:
        Console(width=None if sys.stdout.isatty() else 160).print(summary)
    language = result.language
    for finding in result.findings:
        if finding.severity != "info":
            severity = language(SEVERITY_LABELS[finding.severity]).capitalize()
            for line in _format_finding(severity, language.translate_blocks(finding)):
                _print_stderr(line)
    for path in written_paths:
        _print_stderr(language(_("Wrote {path}", path)))
    return result.exit_code


def _format_finding(severity: str, finding: Finding) -> list[str]:
    """Return the lines for `finding`. Its records may be many, so they follow the message."""
    if not finding.record:
        return [f"{severity}: {finding}"]
    location = ": ".join(filter(None, (finding.file, finding.record)))
    return [f"{severity}: {finding.message} {finding.remedy}".rstrip(), f"  {location}"]


def _print_stderr(message: str) -> None:
    print(escape_control_characters(message), file=sys.stderr)
