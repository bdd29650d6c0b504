"""Read the gettext catalogs beside this module: one PO file for each language other than English."""

from pathlib import Path

lazy from babel.messages import Catalog
lazy from babel.messages.pofile import read_po

from gtkit.i18n.message import make_catalog_key

CATALOG_DIRECTORY = Path(__file__).parent


def read_catalog(language_code: str) -> Catalog:
    """Parse the PO file of `language_code`."""
    with (CATALOG_DIRECTORY / f"{language_code}.po").open("rb") as file:
        return read_po(file, abort_invalid=True)


def read_translations(language_code: str) -> dict[str, str]:
    """Return the translations of `language_code` by catalog key. As in gettext, fuzzy entries are omitted."""
    return {
        make_catalog_key(str(entry.id), entry.context): str(entry.string)
        for entry in read_catalog(language_code)
        if entry.id and entry.string and not entry.fuzzy
    }
