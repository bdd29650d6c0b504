"""The Summary as GitHub Flavored Markdown, for a pull request comment or a CI job summary."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from gtkit.i18n.message import _
from gtkit.io.atomic import Writer
from gtkit.reporting.inferences import format_inference_lines
from gtkit.reporting.localization import ENGLISH, Language
from gtkit.reporting.model import Block, InsightList, MetricList, MetricTiles, Report, Table, Text
from gtkit.version import __version__
from gtkit.writers.digest import TextTable, format_interval, format_metric, merge_blocks, shorten_text, tabulate_block
from gtkit.writers.signatures import MARKDOWN_END, MARKDOWN_START
from gtkit.writers.spec import OutputRequest

_MAX_BODY_BYTES = 60_000  # GitHub's limit is 65,536 characters, and a CI job may add its own
_ROW_LIMITS = (100, 30, 10, 3)
_MAX_EXPANDED_ROWS = 15
_MAX_CELL_WIDTH, _MAX_PARAGRAPH_WIDTH = 100, 1000
_MAX_INFERENCES = 20

# GitHub finds mentions, references, emoji, math and URLs after it resolves escapes, so only a code span disables them.
_TOKEN = re.compile(r"""[^\s|`\\"]+|.""")
_ACTIVE_TOKEN = re.compile(r"@\w|#\d|\bGH-\d|:[\w+-]+:|\$|://|\bwww\.", re.IGNORECASE)
_INLINE_SYNTAX = re.compile(r"[\\*_\[\]<>|&~#]")
_BLOCK_MARKER = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+=]))")


def build_markdown_writers(request: OutputRequest) -> dict[Path, Writer]:
    """Return the writer of the Markdown file for `request`."""
    return {request.path: partial(_write_markdown, request)}


def _write_markdown(request: OutputRequest, file: BinaryIO) -> None:
    file.write(format_markdown(request.report, request.language).encode())


def format_markdown(report: Report, language: Language = ENGLISH) -> str:
    """Return the Summary of `report` in `language`. Tables are truncated until it fits in a GitHub comment."""
    blocks = merge_blocks(report.summary.iter_blocks(), report.build_details())
    for max_rows in _ROW_LIMITS:
        sections = list(_render_sections(report, blocks, language, max_rows))
        if _count_bytes(sections) <= _MAX_BODY_BYTES:
            break
    footer = f"gtkit {__version__}"
    if _count_bytes(sections) > _MAX_BODY_BYTES:
        footer += ". " + language(_("The rest is too long for a comment: see the workbook."))
    while _count_bytes(sections) > _MAX_BODY_BYTES:
        sections.pop()
    return "\n\n".join([MARKDOWN_START, *sections, f"<sub>{footer}</sub>", MARKDOWN_END]) + "\n"


def _count_bytes(sections: Iterable[str]) -> int:
    return sum(len(section.encode()) + 2 for section in sections)


def _escape_text(text: str, max_width: int = _MAX_CELL_WIDTH) -> str:
    """Return inline Markdown that renders as `text`, shortened to `max_width`."""

    def escape_token(match: re.Match[str]) -> str:
        if _ACTIVE_TOKEN.search(match[0]):
            return f"`{match[0]}`"
        return _INLINE_SYNTAX.sub(r"\\\g<0>", match[0]).replace("`", "&#96;")

    return _TOKEN.sub(escape_token, shorten_text(text, max_width).strip())


def _escape_paragraph(text: str) -> str:
    return _BLOCK_MARKER.sub(r"\g<0>\\", _escape_text(text, _MAX_PARAGRAPH_WIDTH))


def _escape_html(text: str) -> str:
    """Return HTML that renders as `text`, for an element in which Markdown is not parsed."""
    escaped = html.escape(shorten_text(text, _MAX_CELL_WIDTH), quote=False)
    return f"<code>{escaped}</code>" if _ACTIVE_TOKEN.search(text) else escaped


def _render_sections(report: Report, blocks: Sequence[Block], language: Language, max_rows: int) -> Iterator[str]:
    """Yield the title, the sentences, the expanded blocks, the collapsed blocks and the notes, in that order."""
    summary = report.summary
    yield f"## {_escape_text(language(summary.title))}"
    texts = [block for block in summary.blocks if isinstance(block, Text)]
    if summary.subtitle:
        yield _escape_paragraph(language(summary.subtitle))
    yield from (_render_text(language.translate_blocks(text)) for text in texts)
    # Without tiles, the first list of metrics is the headline.
    headline = next((block for kind in (MetricTiles, MetricList) for block in blocks if isinstance(block, kind)), None)
    collapsed, has_table = [], False
    for block in blocks:
        if isinstance(block, MetricTiles) and block.items:
            yield _render_tiles(block, language)
        elif isinstance(block, InsightList):
            yield _render_insights(language.translate_blocks(block))
        elif table := tabulate_block(block, language, max_rows):
            is_main_table = isinstance(block, Table) and len(block) <= _MAX_EXPANDED_ROWS and not has_table
            has_table |= is_main_table
            if block is headline or is_main_table:
                yield f"### {_escape_text(table.title)}\n\n" * bool(table.title) + _render_table(table, language)
            else:
                collapsed.append(_render_details(table.title or language(_("Details")), _render_table(table, language)))
    yield from collapsed
    if lines := list(map(language, format_inference_lines(report.inferences))):
        if len(lines) > _MAX_INFERENCES:
            lines[_MAX_INFERENCES:] = [language(_("and {count:,} more", len(lines) - _MAX_INFERENCES))]
        items = "\n".join(f"- {_escape_paragraph(line)}" for line in lines)
        yield _render_details(language(_("Inferred from the data")), items)


def _render_text(block: Text) -> str:
    text = _escape_paragraph(block.text)
    return {"lead": f"**{text}**", "heading": f"### {text}", "warning": f"> ⚠️ {text}"}.get(block.style, text)


def _render_details(title: str, content: str) -> str:
    return f"<details>\n<summary>{_escape_html(title)}</summary>\n\n{content}\n\n</details>"


def _join_rows(rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def _render_tiles(tiles: MetricTiles, language: Language) -> str:
    rows = [
        [_escape_text(language(metric.label)) for metric in tiles.items],
        [":-:"] * len(tiles.items),
        [f"**{_escape_text(format_metric(metric, language))}**" for metric in tiles.items],
    ]
    notes = []
    for metric in tiles.items:
        interval = format_interval(metric, language)
        lines = [language(_("95% interval") + ": " + interval) * bool(interval), language(metric.meaning)]
        notes.append("<br>".join(f"<sub>{_escape_text(line, _MAX_PARAGRAPH_WIDTH)}</sub>" for line in lines if line))
    return _join_rows([*rows, notes])


def _render_insights(insights: InsightList) -> str:
    items = (
        f"{number}. {_escape_paragraph(insight.text)}"
        + f" *{_escape_paragraph(insight.advice)}*" * bool(insight.advice)
        for number, insight in enumerate(insights.items, 1)
    )
    return f"### {_escape_text(insights.title)}\n\n" + "\n".join(items)


def _render_table(table: TextTable, language: Language) -> str:
    header = table.header or ["", language(_("Value"))]
    alignments = ["--:" if is_numeric else ":--" for is_numeric in table.is_numeric]
    rows = _join_rows([map(_escape_text, header), alignments, *(map(_escape_text, row) for row in table.rows)])
    return rows + f"\n\n{_escape_paragraph(table.note)}" * bool(table.note)
