"""Write the report as a self-contained HTML file, and the Summary as a fragment for a notebook.

All text and numbers are formatted in Python. The templates position them, and the script only selects among them.
"""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

from jinja2 import Environment, PackageLoader, StrictUndefined

from gtkit.io.atomic import Writer
from gtkit.reporting import model
from gtkit.reporting.localization import ENGLISH, Language
from gtkit.reporting.model import Sheet
from gtkit.utils.escaping import escape_control_characters
from gtkit.writers import theme
from gtkit.writers.html.messages import UI_MESSAGES
from gtkit.writers.html.payload import BAR_STEPS, PAGE_SIZE, PayloadBuilder
from gtkit.writers.html.print_widths import WIDTH_BY_CLASS
from gtkit.writers.html.svg_charts import lay_out_chart
from gtkit.writers.html.values import format_cell_value
from gtkit.writers.spec import OutputRequest

_STYLE_SHEETS = "blocks.css", "page.css", "print.css"
_SCRIPTS = "page.js", "slider.js", "dialogs.js", "cases.js", "gallery.js", "matrix.js", "tables.js"


def build_html_writers(request: OutputRequest) -> dict[Path, Writer]:
    """Return the writer of the HTML page for `request`."""
    sheets = request.report.build_sheets(request.max_rows)
    return {request.path: partial(write_page, sheets, language=request.language)}


def write_page(sheets: Sequence[Sheet], file: BinaryIO, language: Language = ENGLISH) -> None:
    """Write `sheets` to `file` as an HTML page in `language`."""
    environment = _create_environment(language)
    style = "".join(environment.get_template(name).render() for name in _STYLE_SHEETS)
    script = "".join(environment.get_template(name).render() for name in _SCRIPTS)
    policy = (
        "default-src 'none'; img-src data:; "
        f"style-src {_compute_csp_hash(style)}; script-src {_compute_csp_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    page = environment.get_template("page.html").render(
        sheets=language.translate_blocks(sheets),
        payload=PayloadBuilder(True, language),
        style=style,
        script=script,
        policy=policy,
    )
    file.write(page.encode())


def render_fragment(sheet: Sheet, language: Language = ENGLISH) -> str:
    """Return `sheet` in `language` as HTML to embed in another page, with no script and only scoped styles."""
    template = _create_environment(language).get_template("fragment.html")
    return template.render(sheet=language.translate_blocks(sheet), payload=PayloadBuilder(False, language))


@cache
def _create_environment(language: Language) -> Environment:
    environment = Environment(
        loader=PackageLoader("gtkit.writers.html"),
        autoescape=lambda name: str(name).endswith(".html"),
        undefined=StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else escape_control_characters(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    messages = {key: language(text) for key, text in UI_MESSAGES.items()}
    messages |= {"language": language.code, "thousands": language.digits(",")}
    environment.globals |= {"messages": messages, "theme": theme, "page_size": PAGE_SIZE, "model": model}
    environment.globals |= {"bar_steps": BAR_STEPS, "width_by_class": WIDTH_BY_CLASS}
    environment.filters |= {
        "format_value": partial(format_cell_value, language=language),
        "lay_out_chart": partial(lay_out_chart, language=language),
        "class_name": lambda block: type(block).__name__,
    }
    return environment


def _compute_csp_hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
