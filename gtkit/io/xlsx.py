"""The cell text of a workbook, in Transitional or Strict Open XML.

openpyxl reads a Strict workbook as empty, and takes seconds to reach the one sheet of a large workbook that matters.
"""

import posixpath
import re
from collections.abc import Callable, Sequence
from pathlib import Path
lazy from xml.etree import ElementTree
lazy from xml.parsers import expat
lazy from zipfile import ZipFile

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _

type Row = dict[int, str]
"""The stripped text of each non-empty cell, by zero-based column index."""
type Rows = dict[int, Row]
"""The non-empty rows, by their one-based number."""
type SheetFilter = Callable[[str, set[str]], bool]
type _Element = ElementTree.Element

_SHARED_STRING_CELL = re.compile(rb't="s"[^>]*><v>([0-9]+)<')
_CELL_TYPE = re.compile(rb"""\st\s*=\s*["'](s|inlineStr)["']""")


def read_sheets(path: Path, select: SheetFilter = lambda name, texts: True) -> dict[str, Rows]:
    """Return the rows of each sheet of `path`, by name. A formula is returned as its source, starting with `=`.

    A sheet may be omitted if `select(name, texts)` is false, where `texts` holds all its distinct text cells.
    """
    try:
        with ZipFile(path) as archive:
            return _read_archive(archive, select)
    except MemoryError:
        raise
    except Exception as error:  # the zip and XML parsers raise many exception types
        message = _("This cannot be read as a workbook: {error}.", getattr(error, "strerror", None) or error)
        raise InputError(
            FindingCode.UNREADABLE, message, _("Save it as an .xlsx file without a password."), path
        ) from None


def _read_archive(archive: ZipFile, select: SheetFilter) -> dict[str, Rows]:
    (workbook_part,) = _find_parts(archive, "", "officeDocument").values()
    strings = [
        _get_string(item)
        for part in _find_parts(archive, workbook_part, "sharedStrings").values()
        for item in ElementTree.fromstring(archive.read(part)).iterfind("{*}si")
    ]
    parts, sheets = _find_parts(archive, workbook_part), {}
    (sheet_list,) = ElementTree.fromstring(archive.read(workbook_part)).iterfind("{*}sheets")
    for sheet in sheet_list:
        (relationship_id,) = (value for attribute, value in sheet.items() if attribute.endswith("}id"))
        name, data = sheet.attrib["name"], archive.read(parts[relationship_id])
        texts = _scan_texts(data, strings)
        if texts is None or select(name, texts):
            sheets[name] = _parse_rows(data, strings)
        else:
            expat.ParserCreate().Parse(data, True)  # raises if the omitted sheet is malformed
    return sheets


def _find_parts(archive: ZipFile, source_part: str, relationship_type: str = "") -> dict[str, str]:
    """Return the archive member for each relationship id of `source_part` whose type ends in `relationship_type`."""
    directory, name = posixpath.split(source_part)
    relationships = ElementTree.fromstring(archive.read(posixpath.join(directory, "_rels", f"{name}.rels")))
    return {
        item.attrib["Id"]: posixpath.normpath(posixpath.join(directory, item.attrib["Target"])).lstrip("/")
        for item in relationships
        if item.attrib["Type"].endswith(relationship_type)
    }


def _scan_texts(data: bytes, strings: Sequence[str]) -> set[str] | None:
    """Return the sheet's distinct text cells without parsing it, or None if the scan may have missed one."""
    indices = _SHARED_STRING_CELL.findall(data)
    if b"<sheetData" not in data or len(indices) != len(_CELL_TYPE.findall(data)):
        return None
    return {strings[int(index)] for index in set(indices)}


def _parse_rows(data: bytes, strings: Sequence[str]) -> Rows:
    rows: Rows = {}
    row_number = 0
    for row in ElementTree.fromstring(data).iterfind("{*}sheetData/{*}row"):
        row_number, column_index = int(row.get("r", row_number + 1)), -1
        for cell in row.iterfind("{*}c"):
            reference = cell.get("r")
            column_index = _parse_column_index(reference) if reference else column_index + 1
            if text := _get_cell_text(cell, strings):
                rows.setdefault(row_number, {})[column_index] = text
    return rows


def _parse_column_index(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789"):
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def _get_cell_text(cell: _Element, strings: Sequence[str]) -> str:
    children = {child.tag.rpartition("}")[2]: child for child in cell}
    if "f" in children:  # a formula without a cached value must not pass for an empty cell
        return f"={children['f'].text or ''}"
    if "is" in children:
        return _get_string(children["is"])
    value = (children["v"].text or "").strip() if "v" in children else ""
    if value and cell.get("t") == "b":
        return str(value == "1")
    return strings[int(value)] if value and cell.get("t") == "s" else value


def _get_string(item: _Element) -> str:
    """Join the runs of a string. Only the underscore's escape is decoded, as openpyxl saves text unescaped."""
    runs = [*item.iterfind("{*}t"), *item.iterfind("{*}r/{*}t")]
    return "".join((run.text or "").replace("_x005F_", "_").replace("_x005f_", "_") for run in runs).strip()
