"""The format of an input: the one that an option names, or else the one that its first bytes show."""

from collections.abc import Iterator
from pathlib import Path

from gtkit.formats.context import LoadContext
from gtkit.formats.registry import FormatSpec, get_format, list_formats
from gtkit.io.member_names import strip_gzip_suffix


def get_explicit_format(context: LoadContext) -> FormatSpec | None:
    """Return the format that --truth-format or --pred-format names for `context.role`, if any.

    Both options are validated, so that an unknown name stops a command before its first input is read.
    """
    options = context.options
    truth_format, prediction_format = (
        None if name is None else get_format(name, option)
        for name, option in ((options.truth_format, "--truth-format"), (options.pred_format, "--pred-format"))
    )
    return prediction_format if context.role == "predictions" else truth_format


def match_signature(path: Path, head: bytes) -> FormatSpec | None:
    """Return the first format that detects the file `path`, which starts with `head`."""
    return next(iter_matching_formats(path, head), None)


def iter_matching_formats(path: Path, head: bytes) -> Iterator[FormatSpec]:
    """Yield each format that detects the file `path`, which starts with `head`. Built-in formats are exclusive."""
    path = Path(strip_gzip_suffix(str(path)))
    return (spec for spec in list_formats() if spec.detect and spec.detect(path, head))


def infer_format(path: Path, head: bytes) -> FormatSpec:
    """Return the format that detects the file `path`, or else the fallback format for its `head`."""
    fallbacks = (spec for spec in list_formats() if spec.is_fallback and spec.is_fallback(head))
    return match_signature(path, head) or next(fallbacks)
