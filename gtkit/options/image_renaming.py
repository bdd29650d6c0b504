"""The value of --rename-images."""

import re
from dataclasses import dataclass
from typing import Self

_NUMBER_FIELD = r"\{(\d)([+-]\d{1,9})?(?::(\d{1,2}))?\}"


@dataclass(frozen=True)
class RenameRule:
    """A regular expression and its replacement.

    Besides the `\\1` of `re.sub`, the replacement may hold `{GROUP+OFFSET:WIDTH}`: `{1-1:6}` is the number in group 1,
    minus 1, padded with zeros to 6 digits.
    """

    pattern: re.Pattern[str]
    replacement: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Parse `text` as PATTERN=REPLACEMENT, split at the last `=`. Return None if it is invalid."""
        pattern_text, _separator, replacement = text.rpartition("=")
        try:
            pattern = re.compile(pattern_text)
            pattern.sub(re.sub(_NUMBER_FIELD, r"\\g<\1>", replacement), "")  # validates the group references
        except re.PatternError, IndexError, OverflowError:
            return None
        return cls(pattern, replacement) if pattern_text else None

    def apply(self, name: str) -> str:
        """Return `name` with each match of the pattern replaced."""
        return self.pattern.sub(self._expand_match if "{" in self.replacement else self.replacement, name)

    def _expand_match(self, match: re.Match[str]) -> str:
        def format_number(field: re.Match[str]) -> str:
            text = match[int(field[1])] or ""
            return str(int(text) + int(field[2] or 0)).zfill(int(field[3] or 0)) if text.isdecimal() else text

        # Splitting at the fields leaves the literal parts at every fourth index.
        literals = re.split(_NUMBER_FIELD, self.replacement)[::4]
        numbers = [*map(format_number, re.finditer(_NUMBER_FIELD, self.replacement)), ""]
        return "".join(
            (match.expand(literal) if "\\" in literal else literal) + number
            for literal, number in zip(literals, numbers, strict=True)
        )
