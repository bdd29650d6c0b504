"""The markers by which gtkit recognizes its own Markdown files and figures. They are a stored format."""

from pathlib import Path

MARKDOWN_START, MARKDOWN_END = "<!-- gtkit report -->", "<!-- end of gtkit report -->"
FIGURE_CREATOR = "gtkit report figure"

_MAX_FILE_SIZE = 1 << 25  # no such output is larger
_METADATA_SIZE = 2048
_MATPLOTLIB_PDF_HEADER = b"%PDF-1.4\n%\xac\xdc \xab\xba\n"


def _read_content(path: Path) -> bytes:
    return path.read_bytes() if path.stat().st_size <= _MAX_FILE_SIZE else b""


def is_own_markdown(path: Path) -> bool:
    """Return whether `path` holds one Markdown report, with no text before or after it."""
    text = _read_content(path).decode("utf-8-sig", "replace").strip()
    return text.startswith(MARKDOWN_START) and text.partition(MARKDOWN_END)[1:] == (MARKDOWN_END, "")


def is_own_image(path: Path) -> bool:
    """Return whether the metadata of the PNG or SVG file `path` names gtkit as its creator."""
    return FIGURE_CREATOR.encode() in _read_content(path)[:_METADATA_SIZE]


def is_own_pdf(path: Path) -> bool:
    """Return whether `path` is a figure. A document that embeds one may hold its metadata, but has another header."""
    content = _read_content(path)
    return content.startswith(_MATPLOTLIB_PDF_HEADER) and FIGURE_CREATOR.encode() in content
