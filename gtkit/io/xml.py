"""XML, with no entity ever expanded or fetched."""

from typing import Any

from lxml import etree

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.io.filesystem import read_bytes
from gtkit.io.text import convert_to_utf8, has_declared_encoding

Element = etree._Element


def make_xml_parser() -> etree.XMLParser:
    """Return a parser that resolves no entities and makes no network requests."""
    return etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True, remove_blank_text=True
    )


def parse_xml(file: str, parser: etree.XMLParser, encoding: str | None = None) -> Element:
    """Parse `file` with `parser`. `encoding` applies if the file is not Unicode and declares no encoding."""
    data = read_bytes(file)
    if not data.isascii() and not has_declared_encoding(data):
        data = bytes(convert_to_utf8(data, file, encoding)[0])
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        message = _("This is not valid XML: {error}.", error.msg)
        raise InputError(FindingCode.BAD_XML, message, _("Correct it, or export the file again."), file) from None
    doctype: Any = root.getroottree().docinfo.internalDTD
    if doctype is not None and (any(doctype.iterentities()) or next(root.iter(etree.Entity), None) is not None):
        raise InputError(
            FindingCode.XML_ENTITY, _("The file uses an XML entity."), _("Write its text in its place."), file
        )
    return root


def parse_xml_number(text: str | None, field_name: str, element: Element, file: str) -> float:
    """Parse `text` as a float, or raise an `InputError` that names `field_name` and the line of `element` in `file`."""
    try:
        return float(text or "")
    except ValueError:
        message = (
            _("{what} is {value}.", field_name, format_value(text)) if text else _("{what} is missing.", field_name)
        )
        remedy = _("Write a number there, such as 12 or 12.5.")
        raise InputError(
            FindingCode.BAD_NUMBER, message, remedy, file, _("line {number}", element.sourceline)
        ) from None


def parse_image_size(width: str | None, height: str | None) -> tuple[float, float]:
    """Parse `width` and `height`. Return zeros if either is missing or invalid."""
    try:
        return float(width or ""), float(height or "")
    except ValueError:
        return 0.0, 0.0
