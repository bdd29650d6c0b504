"""Findings and errors about the input, and helpers that format their messages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import NO_MESSAGE, Message

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    """One observation about the input. A warning may affect the metrics; an info states how something was read."""

    code: FindingCode
    severity: Severity
    message: Message
    file: str = ""
    record: str = ""
    remedy: Message = NO_MESSAGE

    def __str__(self) -> str:
        location = ", ".join(part for part in (self.file, self.record) if part)
        return f"{location}{': ' if location else ''}{self.message} {self.remedy}".strip()


class InputError(ValueError):
    """The input or the call cannot be used. `finding` holds the file, the record, the cause and the remedy."""

    def __init__(
        self, code: FindingCode, message: Message, remedy: Message, file: object = "", record: str = ""
    ) -> None:
        super().__init__(code, message, remedy, str(file), record)
        self.finding = Finding(code, "error", message, str(file), record, remedy)

    def __str__(self) -> str:
        return str(self.finding)

    def relocate(self, file: object, record: str) -> InputError:
        """Return this error as one about `record` in `file`."""
        return InputError(self.finding.code, self.finding.message, self.finding.remedy, file, record)


def format_value(value: object) -> str:
    """Return the `repr` of `value`, truncated for a message."""
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def format_examples(values: Iterable[object], limit: int = 5) -> str:
    """Format the first `limit` of `values` as a comma-separated list."""
    texts = [format_value(value) for value in islice(values, limit + 1)]
    return ", ".join(texts[:limit]) + (", ..." if len(texts) > limit else "")


def format_option(flag: str, value: str) -> str:
    """Return `flag` and `value` as command-line text, quoted if necessary for both POSIX shells and Windows."""
    return f"{flag} {value}" if re.fullmatch(r"[\w=./:+-]+", value) else f'{flag} "{value}"'
