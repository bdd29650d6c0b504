"""Update the PO files from the source: `python -m gtkit.i18n.extraction`."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import write_po

from gtkit.i18n.catalog import CATALOG_DIRECTORY, read_catalog
from gtkit.i18n.message import make_plural

_NOUN_ARGUMENT_INDEX = {"make_noun": 0, "make_plural": 0, "format_count": 1}


def extract_catalog() -> Catalog:
    """Return a catalog of the templates in the package's source, without translations."""
    catalog = Catalog(project="gtkit")
    methods: Any = [("**.py", _extract_templates)]
    for path, _line, template, _comments, context in extract_from_dir(CATALOG_DIRECTORY.parent, methods):
        catalog.add(template, locations=[(f"gtkit/{path}", 0)], context=context)
    return catalog


def needs_translation(template: str) -> bool:
    """Return whether `template` has any word, as opposed to only placeholders and punctuation."""
    return re.search("[A-Za-z]", re.sub(r"\{[^}|]*\}", "", template)) is not None


def update_catalog(language_code: str) -> Catalog:
    """Return the catalog of `language_code` with new templates added and unused ones marked obsolete."""
    catalog = read_catalog(language_code)
    catalog.update(extract_catalog(), no_fuzzy_matching=True, update_creation_date=False)
    return catalog


def write_catalog(catalog: Catalog, language_code: str) -> None:
    """Write `catalog` to the PO file of `language_code`, without its obsolete entries."""
    for entry in catalog:
        entry.flags &= {"fuzzy"}  # Babel infers format flags, whose checks would reject `{count:is|are}`
    with (CATALOG_DIRECTORY / f"{language_code}.po").open("wb") as file:
        write_po(file, catalog, width=120, ignore_obsolete=True, include_lineno=False)


def _extract_templates(
    file: Any, *_arguments: object, **_options: object
) -> Iterator[tuple[int, str, tuple[str, ...], list[str]]]:
    """Yield the templates of `file`, as a Babel extraction method.

    Babel's method for Python cannot read `context=`, conditional expressions or derived plurals.
    """
    calls = [node for node in ast.walk(ast.parse(file.read())) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        context = [
            text for keyword in call.keywords if keyword.arg == "context" for text in _list_literals(keyword.value)
        ]
        for template in filter(None, _list_templates(call)):
            yield call.lineno, "pgettext" if context else "gettext", (*context, template), []


def _list_templates(call: ast.Call) -> list[str]:
    name = getattr(call.func, "id", "")
    if name in ("_", "make_locale_only_message"):
        return _list_literals(call.args[0])
    if name in _NOUN_ARGUMENT_INDEX:
        nouns = _list_literals(call.args[_NOUN_ARGUMENT_INDEX[name]])
        return [form for noun in nouns for form in (noun, str(make_plural(noun)))]
    return [text for argument in call.args for text in _list_literals(argument)] if name == "make_message_table" else []


def _list_literals(node: ast.expr) -> list[str]:
    """Return the string literals that `node` can evaluate to."""
    if isinstance(node, ast.IfExp):
        return _list_literals(node.body) + _list_literals(node.orelse)
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


if __name__ == "__main__":
    for po_path in sorted(CATALOG_DIRECTORY.glob("*.po")):
        write_catalog(update_catalog(po_path.stem), po_path.stem)
