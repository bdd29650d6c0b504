"""Read the decisions on a workbook's Disputes sheet.

This is a stored format. Each row has a key, `d1-<labels>-<object>-<proposal>`: the format version, and hashes of all
the labels, the object and the proposal. Rows can therefore be reordered, and an edited proposal can be detected.

The decision is in the column named "Decision" and the proposal in "Proposed". If those were renamed, they are the two
columns to the left of the key, provided that the hashes confirm it. A workbook in another language has its own column
names and fixed answers. They are mapped to English, and only the English text is hashed.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.io.xlsx import Row, Rows, read_sheets
from gtkit.utils.normalization import casefold_name

VERSION = 1
PROPOSED, DECISION, KEY = _("Proposed"), _("Decision"), _("Key")
ACCEPT, NO_OBJECT, NO_LABEL = _("(as proposed)"), _("(no object)"), _("(no label)")
# Not taken from the catalogues: text in existing workbooks must stay readable after a translation changes.
TRANSLATED_COLUMN_NAMES = {"Propuesta": PROPOSED, "Decisión": DECISION}
TRANSLATED_ANSWERS = {"(según la propuesta)": ACCEPT, "(sin objeto)": NO_OBJECT, "(sin etiqueta)": NO_LABEL}

_KEY_PATTERN = re.compile(r"d([0-9]+)-([0-9a-f]{6})-([0-9a-f.]+)-([0-9a-f]+)")
_KEY_COLUMN_NAMES = {"key", "clave"}
_OBJECT_COLUMN_NAMES = ({"image", "dispute"}, {"imagen", "desacuerdo"})


@dataclass(frozen=True)
class DisputeEntry:
    """One row of a Disputes sheet."""

    labels_hash: str
    object_hash: str
    decision: str
    """Empty if the dispute is undecided."""
    proposed: str
    """Empty where the cell or its column was deleted."""
    proposal_hash: str
    is_proposal_edited: bool
    """Whether the decision was entered in the Proposed column."""
    location: str


def format_key(labels_hash: str, object_hash: str, proposed: str) -> str:
    """Return the dispute key for `labels_hash`, `object_hash` and the `proposed` answer."""
    return f"d{VERSION}-{labels_hash}-{object_hash}-{hash_proposal(proposed)}"


def parse_object_hash(dispute_key: str) -> str:
    """Return the object hash in `dispute_key`, or "" if the key is malformed."""
    return match[3] if (match := _KEY_PATTERN.fullmatch(dispute_key)) else ""


def list_spellings(text: str) -> list[str]:
    """Return `text`, a column name or a fixed answer, in every language, with English first."""
    return [
        text,
        *(
            translation
            for translation, english in (TRANSLATED_COLUMN_NAMES | TRANSLATED_ANSWERS).items()
            if english == text
        ),
    ]


def hash_proposal(proposed: str) -> str:
    """Return the case-insensitive hash of `proposed`, which ends a dispute key."""
    return compute_digest([ascii(casefold_name(proposed)).encode()], 4)


def compute_digest(parts: Iterable[bytes], length: int) -> str:
    """Return the first `length` hexadecimal digits of the SHA-256 of `parts`, joined by NUL bytes."""
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:length]


def read_entries(path: Path) -> list[DisputeEntry]:
    """Read every row that has a dispute key, from all sheets of the workbook at `path`."""
    return parse_entries(read_sheets(path, lambda _name, texts: is_dispute_sheet(texts)), path)


def is_dispute_sheet(texts: set[str]) -> bool:
    """Return whether a sheet whose text cells are `texts` may hold decisions."""
    return any(map(_KEY_PATTERN.fullmatch, texts)) or _is_dispute_header(texts)


def parse_entries(sheets: Mapping[str, Rows], path: Path) -> list[DisputeEntry]:
    """Return the entries in `sheets`. Raise `InputError` about `path` if a decision cannot be attributed."""
    return [entry for name, rows in sheets.items() for entry in _parse_sheet(name, rows, path)]


def _parse_sheet(sheet_name: str, rows: Rows, path: Path) -> list[DisputeEntry]:
    key_cells = [
        (row_number, column)
        for row_number, row in rows.items()
        for column, text in row.items()
        if _KEY_PATTERN.fullmatch(text)
    ]
    key_column = Counter(column for _row_number, column in key_cells).most_common(1)[0][0] if key_cells else -1
    keys = {
        row_number: match
        for row_number, row in rows.items()
        if (match := _KEY_PATTERN.fullmatch(row.get(key_column, "")))
    }
    header_number = _find_header(rows, keys, key_column)
    if not keys and header_number is None:
        return []
    locations = {row_number: _("sheet {sheet}, row {row}", sheet_name, row_number) for row_number in rows}
    for row_number, match in keys.items():
        if int(match[1]) > VERSION:
            message = _("A later version of gtkit wrote this.")
            raise InputError(FindingCode.NEWER_FORMAT, message, _("Upgrade gtkit."), path, locations[row_number])
    columns = _find_answer_columns(rows, rows.get(header_number or 0, {}), keys, key_column)
    if columns is None:
        remedy = _("Name the column of decisions {name}, and no other column.", format_value(str(DECISION)))
        message = _("The column of decisions cannot be found.")
        raise InputError(FindingCode.BAD_DECISION, message, remedy, path, _("sheet {sheet}", sheet_name))
    entries, first_number = [], header_number or min(keys)
    for row_number, row in rows.items():
        decision, proposed = (_get_answer(row, column) for column in columns)
        if row_number in keys:
            _version, labels_hash, object_hash, proposal_hash = keys[row_number].groups()
            is_proposal_edited = not decision and proposed != "" and hash_proposal(proposed) != proposal_hash
            answer = proposed if is_proposal_edited else decision
            entries.append(
                DisputeEntry(
                    labels_hash, object_hash, answer, proposed, proposal_hash, is_proposal_edited, locations[row_number]
                )
            )
        elif decision and row_number > first_number:
            message = _(
                "The decision {decision} is in a row without a key, so its object is unknown.", format_value(decision)
            )
            remedy = _("Restore the row's Key cell, or clear the row.")
            raise InputError(FindingCode.BAD_DECISION, message, remedy, path, locations[row_number])
    return entries


def _is_dispute_header(texts: Iterable[str]) -> bool:
    """Return whether `texts` is the header of a disputes table, even without keys, and not of a user's own table."""
    column_names = set(map(casefold_name, texts))
    has_objects = not column_names.isdisjoint(_KEY_COLUMN_NAMES) or any(
        expected <= column_names for expected in _OBJECT_COLUMN_NAMES
    )
    return has_objects and not column_names.isdisjoint(map(casefold_name, list_spellings(DECISION)))


def _find_header(rows: Rows, keys: Mapping[int, re.Match[str]], key_column: int) -> int | None:
    """Return the number of the row that names the key column, else of the nearest above with an answer column."""
    if not keys:
        return next((row_number for row_number, row in rows.items() if _is_dispute_header(row.values())), None)
    first_number = min(keys)
    row_numbers = [
        row_number for row_number, row in rows.items() if casefold_name(row.get(key_column, "")) in _KEY_COLUMN_NAMES
    ] or [
        row_number
        for row_number, row in reversed(rows.items())
        if row_number < first_number and (_find_columns(row, DECISION) or _find_columns(row, PROPOSED))
    ]
    return next(iter(row_numbers), None)


def _find_answer_columns(
    rows: Rows, header: Row, keys: Mapping[int, re.Match[str]], key_column: int
) -> tuple[int, int | None] | None:
    """Return the columns of the decisions and of the proposals, or None if they are ambiguous."""
    # An empty header cell to the right of the keys ends the table. A user's own table may follow it.
    last_column = max(takewhile(header.__contains__, count(key_column + 1)), default=key_column)
    table_header = {column: text for column, text in header.items() if column <= last_column}
    if _find_columns(table_header, DECISION) or _find_columns(table_header, PROPOSED):
        header = table_header
    decisions, proposals = _find_columns(header, DECISION), _find_columns(header, PROPOSED)

    def has_proposals(column: int) -> bool:
        return all(
            hash_proposal(_get_answer(rows[row_number], column)) == match[4] for row_number, match in keys.items()
        )

    if len(proposals) > 1 or len(decisions) > 1:
        return None
    if decisions:
        return decisions[0], next(iter(proposals), None)
    if proposals:
        is_original_layout = proposals == [key_column - 2]
    else:
        is_original_layout = has_proposals(key_column - 2) and not has_proposals(key_column - 1)
    return (key_column - 1, key_column - 2) if is_original_layout else None


def _find_columns(header: Row, column_name: str) -> list[int]:
    column_names = set(map(casefold_name, list_spellings(column_name)))
    return [column for column, text in header.items() if casefold_name(text) in column_names]


def _get_answer(row: Row, column: int | None) -> str:
    text = "" if column is None else row.get(column, "")
    return TRANSLATED_ANSWERS.get(casefold_name(text), text)
