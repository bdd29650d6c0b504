"""Recognize negative labels, in the same way for every command."""

from collections.abc import Collection

from gtkit.utils.normalization import parse_bool, to_alphanumeric_key

_BACKGROUND_NAMES = {"background", "bg", "fondo"}
_OTHER_NEGATIVE_NAMES = {"none", "nothing", "nada", "negatives", "negativos"}
_NEGATION_PREFIXES = ("not", "non", "no", "sin")


def is_background_name(label: str) -> bool:
    """Return whether `label` is empty or denotes the background, and so is unlikely to be an object class."""
    return not label.strip() or to_alphanumeric_key(label) in _BACKGROUND_NAMES


def is_negative_label(label: str, class_names: Collection[str] = ()) -> bool:
    """Return whether `label` is negative and not one of `class_names`. `not_stop` negates the class `stop sign`."""
    key, class_keys = to_alphanumeric_key(label), set(map(to_alphanumeric_key, class_names))
    if key and key in class_keys:
        return False
    if is_background_name(label) or key in _OTHER_NEGATIVE_NAMES or (key[1:].isalpha() and parse_bool(label) is False):
        return True
    negated_keys = [key.removeprefix(prefix) for prefix in _NEGATION_PREFIXES if key.startswith(prefix)]
    pairs = (sorted((negated_key, class_key), key=len) for negated_key in negated_keys for class_key in class_keys)
    return any(len(shorter) > 2 and longer.startswith(shorter) for shorter, longer in pairs)
