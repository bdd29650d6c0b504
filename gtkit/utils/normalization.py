"""Normalize class names, image names, ids and booleans, so that equivalent spellings compare equal."""

import re
import unicodedata
from collections.abc import Iterable

_IMAGE_EXTENSIONS = "jpe?g|jfif|jp2|jpeg2000|png|bmp|gif|tiff?|webp|p[bgpnf]m|hei[cf]|avif|dcm|dng|mpo"
_IMAGE_SUFFIX = re.compile(rf"\.({_IMAGE_EXTENSIONS})$", re.IGNORECASE)
_IMAGE_OR_XML_SUFFIX = re.compile(rf"\.({_IMAGE_EXTENSIONS}|xml)$", re.IGNORECASE)
_SPLIT_NAME = re.compile(r"(train|training|val|valid|validation|trainval|test|testing)(\d{4})?", re.IGNORECASE)
_INTEGER = re.compile(r"(-?[0-9]{1,30})(\.0*)?")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_TRUE_VALUES = ("yes", "y", "true", "t", "1", "+1", "1.0", "positive", "pos", "si", "sí", "s", "verdadero", "positivo")
_FALSE_VALUES = ("no", "n", "false", "f", "0", "-1", "0.0", "-1.0", "negative", "neg", "falso", "negativo")
_BOOL_BY_TEXT = dict.fromkeys(_TRUE_VALUES, True) | dict.fromkeys(_FALSE_VALUES, False)


def normalize_whitespace(name: str) -> str:
    """Return `name` in Unicode NFC, with whitespace trimmed and collapsed."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def casefold_name(name: str) -> str:
    """Return `name` case-folded and in Unicode NFC, with whitespace trimmed and collapsed."""
    return normalize_whitespace(name).casefold()


def to_alphanumeric_key(name: str) -> str:
    """Return the case-folded letters and digits of `name`, without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def strip_image_extension(name: str) -> str:
    """Remove an image or XML extension from `name`. Other suffixes remain, as in `frame.rf.3b16`."""
    return _IMAGE_OR_XML_SUFFIX.sub("", name)


def is_image_file(name: str) -> bool:
    """Return whether `name` has an image extension."""
    return _IMAGE_SUFFIX.search(name) is not None


def find_split_name(tokens: Iterable[str]) -> str:
    """Return the first of `tokens` that is the name of a split, or "" if there is none."""
    return next(filter(is_split, tokens), "")


def is_split(name: str) -> bool:
    """Return whether `name` is that of a dataset split, such as `train` or `val2017`."""
    return _SPLIT_NAME.fullmatch(name) is not None


def split_path(name: str) -> tuple[str, ...]:
    """Split the POSIX or Windows path `name` into its components."""
    parts = unicodedata.normalize("NFC", name.strip()).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".")) or ("",)


def normalize_id(id_: int | float | str) -> int | str:
    """Return the canonical form of `id_`: 12, 12.0, "12" and "0012" all become 12."""
    if isinstance(id_, int):
        return id_
    text = str(id_).strip()
    number = _INTEGER.fullmatch(text)
    return int(number[1]) if number else text


def parse_scalar(text: str | None) -> bool | int | float | str | None:
    """Parse `text` as a number or a boolean, or else return it. `007` is a name, and remains a string."""
    text = (text or "").strip()
    if _PLAIN_NUMBER.fullmatch(text):
        return float(text) if "." in text else int(text)
    return {"": None, "true": True, "false": False}.get(text.lower(), text)


def parse_bool(text: str) -> bool | None:
    """Parse `text` as an English or Spanish yes/no value. Return None if it is neither."""
    return _BOOL_BY_TEXT.get(casefold_name(text))
