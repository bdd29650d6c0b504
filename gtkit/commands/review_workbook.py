"""Read the verdicts on a workbook's Label review sheet.

This is a stored format. Its cells are found by their headers, so rows may be sorted and columns moved. The texts are
not taken from the catalogues, so that a workbook stays readable after a rewording.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import Source
from gtkit.i18n.message import Message, _
from gtkit.io.xlsx import Row, Rows, read_sheets
from gtkit.utils.normalization import casefold_name
from gtkit.utils.parsing import parse_float

SHEET_NAMES = ("Label review", "Revisión de etiquetas")
COLUMN_NAMES = {
    "verdict": ("Your verdict", "Su veredicto"),
    "image": ("Image", "Imagen"),
    "suspicion": ("Suspicion", "Sospecha"),
    "predicted": ("The model says", "El modelo dice"),
    "labelled": ("The label says", "La etiqueta dice"),
    "x": ("Left", "Izquierda"),
    "y": ("Top", "Arriba"),
    "w": ("Width", "Ancho"),
    "h": ("Height", "Alto"),
}
LABEL_IS_WRONG = ("Label is wrong", "Falla la etiqueta")
MODEL_IS_WRONG = ("Model is wrong", "Falla el modelo")
_UNSURE = ("Unsure", "No está claro")
_MISSING_LABEL, _WRONG_LABEL = ("Missing label", "Falta la etiqueta"), ("Wrong label", "Etiqueta incorrecta")

_KEY_BY_HEADER = {casefold_name(name): key for key, names in COLUMN_NAMES.items() for name in names}
_HASH_SUFFIX = ", SHA-256"


@dataclass(frozen=True)
class Correction:
    """A row whose verdict is that the label is wrong."""

    image: str
    new_class: str
    old_class: str | None
    """None if the object has no label."""
    xywh: tuple[float, ...]
    """The box of the prediction."""
    location: Message


@dataclass(frozen=True)
class Review:
    path: Path
    corrections: list[Correction]
    verdict_count: int
    truth_hash: str | None
    """The SHA-256 of the ground truth that was evaluated, if the workbook states it."""

    def is_made_for(self, source: Source) -> bool:
        """Return whether the files of `source` are those that were evaluated."""
        return self.truth_hash is not None and self.truth_hash == source.sha256


def read_review(path: Path) -> Review:
    """Read the workbook at `path`. Raise `InputError` if it has no review, or a verdict that cannot be understood."""
    sheets = read_sheets(path, lambda _name, texts: any(map(_is_relevant_text, texts)))
    headers = {name: number for name, rows in sheets.items() if (number := _find_header(rows))}
    if not headers:
        message = _("The workbook has no column {name}.", format_value(COLUMN_NAMES["verdict"][0]))
        remedy = _("Give a workbook from `gtkit evaluate` that has a Label review sheet, with its headers unchanged.")
        raise InputError(FindingCode.BAD_DECISION, message, remedy, path)
    entries = [entry for name, number in headers.items() for entry in _iter_entries(name, sheets[name], number, path)]
    corrections = [correction for entry in entries if (correction := _parse_entry(*entry, path))]
    return Review(path, corrections, len(entries), _find_truth_hash(sheets))


def _is_relevant_text(text: str) -> bool:
    return text.endswith(_HASH_SUFFIX) or _is_one_of(text, COLUMN_NAMES["verdict"])


def _is_one_of(text: str, spellings: tuple[str, ...]) -> bool:
    return casefold_name(text) in map(casefold_name, spellings)


def _list_keys(row: Row) -> list[str]:
    return [key for text in row.values() if (key := _KEY_BY_HEADER.get(casefold_name(text)))]


def _find_header(rows: Rows) -> int | None:
    return next((number for number, row in rows.items() if "verdict" in (keys := _list_keys(row)) and keys[1:]), None)


def _iter_entries(
    sheet_name: str, rows: Rows, header_number: int, path: Path
) -> Iterator[tuple[dict[str, str], Message]]:
    """Yield the cells by column key, and the location, of each row that has a verdict."""
    header = rows[header_number]
    keys = {column: _KEY_BY_HEADER.get(casefold_name(text)) for column, text in header.items()}
    if repeated_names := [header[column] for column, key in keys.items() if key and _list_keys(header).count(key) > 1]:
        message = _("The columns {first} and {second} have the same role.", *map(format_value, repeated_names[:2]))
        raise InputError(FindingCode.BAD_DECISION, message, _("Rename one."), path, _("sheet {sheet}", sheet_name))
    for number, row in rows.items():
        cells = {key: text for column, text in row.items() if (key := keys.get(column))}
        if number > header_number and "verdict" in cells:
            yield cells, _("sheet {sheet}, row {row}", sheet_name, number)


def _parse_entry(cells: Mapping[str, str], location: Message, path: Path) -> Correction | None:
    if _is_one_of(cells["verdict"], (*MODEL_IS_WRONG, *_UNSURE)):
        return None
    if not _is_one_of(cells["verdict"], LABEL_IS_WRONG):
        message = _("The verdict {verdict} cannot be understood.", format_value(cells["verdict"]))
        choices = [_("Label is wrong"), _("Model is wrong"), _("Unsure")]
        remedy = _("Choose {first}, {second} or {third}, or clear the cell.", *choices)
        raise InputError(FindingCode.BAD_DECISION, message, remedy, path, location)
    is_relabelled, box = (
        _is_one_of(cells.get("suspicion", ""), _WRONG_LABEL),
        {key: cells.get(key, "") for key in "xywh"},
    )
    validity = {
        "suspicion": is_relabelled or _is_one_of(cells.get("suspicion", ""), _MISSING_LABEL),
        "image": "image" in cells,
        "predicted": "predicted" in cells,
        "labelled": "labelled" in cells or not is_relabelled,
        **{key: math.isfinite(parse_float(text)) for key, text in box.items()},
    }
    if invalid_names := [COLUMN_NAMES[key][0] for key, is_valid in validity.items() if not is_valid]:
        message = _(
            "The verdict cannot be applied, as these cells are missing or invalid: {names}.",
            format_examples(invalid_names),
        )
        raise InputError(FindingCode.BAD_DECISION, message, _("Restore them, or clear the verdict."), path, location)
    xywh = tuple(round(parse_float(text), 9) for text in box.values())
    return Correction(cells["image"], cells["predicted"], cells["labelled"] if is_relabelled else None, xywh, location)


def _find_truth_hash(sheets: Mapping[str, Rows]) -> str | None:
    """Return the first hash on the About sheet, which is the truth's."""
    for texts in (list(row.values()) for rows in sheets.values() for row in rows.values()):
        if texts[0].endswith(_HASH_SUFFIX):
            return texts[-1] if re.fullmatch("[0-9a-f]{64}", texts[-1]) else None
    return None
