"""Builders of the parts that every report has: single-table sheets and findings."""

from collections.abc import Iterable, Sequence

from gtkit.core.diagnostics import Finding, InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _, make_message_table
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Block, Column, Sheet, Table, Text

MAX_ROWS = 1_000_000  # just below Excel's limit of 1,048,576
SEVERITY_LABELS = make_message_table("error", "warning", "info")
_MAX_SUMMARY_WARNINGS = 3


def build_table_sheet(name: str, title: str, note: str, table: Table, max_rows: int = MAX_ROWS) -> Sheet:
    """Return the sheet `name` with `title`, `note` and at most `max_rows` rows of `table`."""
    if max_rows < 1:
        raise InputError(FindingCode.BAD_OPTION, _("--max-rows is {rows}.", max_rows), _("Give 1 or more."))
    truncated_table = table.truncate_rows(min(max_rows, MAX_ROWS))
    blocks: list[Block] = [Text(note, "note")] if len(table) else []
    if len(truncated_table) < len(table):
        truncation_warning = _(
            "This sheet holds the worst {count:,} of {total:,} rows, so it adds up to less than the Summary. The CSV "
            "output (-o report.csv) holds every row.",
            len(truncated_table),
            len(table),
        )
        blocks.append(Text(truncation_warning, "warning"))
    return Sheet(name, title, [*blocks, truncated_table])


def build_findings_sheet(findings: Table) -> Sheet:
    """Return the "Data checks" sheet for the table `findings`."""
    note = _("A warning may change the figures. An info line says how something was read.")
    return build_table_sheet(_("Data checks"), _("Checks on the input files"), note, findings)


def sort_by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """Return `findings` in a stable order: errors, warnings, then info."""
    return sorted(findings, key=lambda finding: ("error", "warning", "info").index(finding.severity))


def build_findings_table(findings: Sequence[Finding]) -> Table:
    """Return a table with one row for each of `findings`."""
    columns = [
        Column.from_text("severity", _("Level"), [SEVERITY_LABELS[finding.severity] for finding in findings]),
        Column.from_text("message", _("What was found"), [finding.message for finding in findings], "prose"),
        Column.from_text("remedy", _("What to do"), [finding.remedy for finding in findings], "prose"),
        Column.from_text("file", _("File"), [finding.file for finding in findings], "prose"),
        Column.from_text("record", _("Where"), [finding.record for finding in findings], "prose"),
        Column.from_text("code", _("Code"), [finding.code for finding in findings]),
    ]
    return Table("findings", columns, empty=_("Nothing odd was found in the input files."))


def build_warning_blocks(findings: Sequence[Finding]) -> list[Text]:
    """Return the Summary's blocks for the errors and warnings in `findings`. Any excess is only counted."""
    texts = [
        _("Check {file}: {message}", finding.file or _("the inputs"), truncate_text(finding.message, 260))
        for finding in findings
        if finding.severity != "info"
    ]
    if len(texts) > _MAX_SUMMARY_WARNINGS:
        texts[_MAX_SUMMARY_WARNINGS - 1 :] = [
            _("There are {count} more warnings on the Data checks sheet.", len(texts) - _MAX_SUMMARY_WARNINGS + 1)
        ]
    return [Text(text, "warning") for text in texts]
