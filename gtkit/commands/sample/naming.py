"""The names of labels, directories and crops. File names are valid on Linux, macOS and Windows."""

import ntpath
import re
from collections.abc import Sequence
from itertools import chain

from gtkit.core.labels import is_negative_label
from gtkit.utils.normalization import casefold_name, normalize_whitespace, split_path, strip_image_extension
from gtkit.utils.unique_names import deduplicate_names

TABLE_NAME = "windows.csv"
_NEGATIVE_LABELS = ("background", "bg", "negatives", "none", "nothing", "negative", "fondo", "nada")
_MAX_NAME_BYTES = 100
# A leading dot or tilde hides a file from readers, and Windows drops a trailing dot or space.
_UNSAFE_CHARACTER = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[.~]|[. ]$')


def choose_negative_label(class_names: Sequence[str]) -> str:
    """Return a label that gtkit reads as negative, and that is not one of `class_names`."""
    candidates = chain(_NEGATIVE_LABELS, (f"not {name}" for name in class_names))
    return next((label for label in candidates if is_negative_label(label, class_names)), _NEGATIVE_LABELS[0])


def derive_directory_names(class_names: Sequence[str], negative_label: str) -> list[str]:
    """Return a distinct directory name for each of `class_names`, and then `negative_label`.

    A name that is already valid takes priority over one that is changed into it.
    """
    safe_names = list(map(sanitize_file_name, class_names))
    order = sorted(range(len(class_names)), key=lambda index: safe_names[index] != class_names[index])
    unique_names = deduplicate_names(
        [TABLE_NAME, negative_label, *(safe_names[index] for index in order)], casefold_name
    )
    return [*(name for _index, name in sorted(zip(order, unique_names[2:], strict=True))), negative_label]


def derive_crop_stem(image_name: str) -> str:
    """Return the part of a crop's file name that identifies the image `image_name`."""
    return sanitize_file_name(strip_image_extension(split_path(image_name)[-1]))


def sanitize_file_name(name: str) -> str:
    """Return `name` truncated, with `_` for each unsafe character and before a name that Windows reserves."""
    truncated_name = normalize_whitespace(name).encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore")
    safe_name = _UNSAFE_CHARACTER.sub("_", truncated_name)
    return f"_{safe_name}" if not safe_name or ntpath.isreserved(safe_name) else safe_name
