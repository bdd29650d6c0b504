"""The order in which people read names that contain numbers."""

import re

_DIGITS = re.compile(r"[0-9]+")


def make_natural_sort_key(name: object) -> str:
    """Return a key for the text of `name` that sorts "img2" before "img10"."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), str(name).casefold())
