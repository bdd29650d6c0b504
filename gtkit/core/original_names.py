"""Recover the original names of images that Label Studio or Roboflow renamed."""

import re
import unicodedata
from collections.abc import Sequence

from gtkit.utils.normalization import is_image_file, is_split, split_path, strip_image_extension

_HASH_PREFIX = re.compile(r"([0-9a-f]{8})(?:-|__)(?=.)")
_ROBOFLOW_SUFFIX = re.compile(r"\.rf\.[0-9A-Za-z]{6,}(\.\w+)?$")
_TOKEN = re.compile(r"[^\W\d_]+|\d+")


def has_renamed_images(names: Sequence[str]) -> bool:
    """Return whether any of `names` may have been renamed, in two scans of their text and no loop over them."""
    text = "/" + "/".join(names).replace("\\", "/")
    return ".rf." in text or re.search("/" + _HASH_PREFIX.pattern, text) is not None


def derive_original_names(names: Sequence[str]) -> list[str]:
    """Return each of `names`, the images of one set, without Label Studio's hash prefix and Roboflow's suffix.

    `1a2b3c4d-cat.png` and `cat_png.rf.<hash>.jpg` both become `cat.png`. Directories remain. The tools also replace
    punctuation, which cannot be restored, so compare the results of different tools through `normalize_punctuation`.
    """
    return [_strip_roboflow_suffix(name) for name in strip_hash_prefixes(names)]


def derive_original_keys(names: Sequence[str]) -> list[str]:
    """Return a key for each of `names` that copies of one original share, whichever split's directory holds them."""
    paths = map(split_path, derive_original_names(names) if has_renamed_images(names) else names)
    return [
        "/".join(
            [*(part for part in path[:-1] if not is_split(part) and part != "images"), strip_image_extension(path[-1])]
        )
        for path in paths
    ]


def strip_hash_prefixes(names: Sequence[str]) -> list[str]:
    """Return `names` without the hash prefix of Label Studio.

    Eight decimal digits may be a date or a counter, so they are a hash only if most prefixes in `names` have a letter.
    """
    paths = list(map(_split_directory, names))
    matches = [_HASH_PREFIX.match(file_name) for _directory, file_name in paths]
    is_decimal = [match[1].isdecimal() for match in matches if match]
    are_all_hashes = 2 * sum(is_decimal) <= len(is_decimal)
    return [
        directory + file_name[match.end() if match and (are_all_hashes or not match[1].isdecimal()) else 0 :]
        for (directory, file_name), match in zip(paths, matches, strict=True)
    ]


def normalize_punctuation(name: str) -> str:
    """Return `name` with `-` between the words and numbers of its stem: `a (1).jpg` and `a_1.jpg` become `a-1.jpg`."""
    directory, file_name = _split_directory(unicodedata.normalize("NFC", name))
    stem = strip_image_extension(file_name)
    return directory + ("-".join(_TOKEN.findall(stem)) or stem) + file_name[len(stem) :]


def _split_directory(name: str) -> tuple[str, str]:
    index = max(name.rfind("/"), name.rfind("\\")) + 1
    return name[:index], name[index:]


def _strip_roboflow_suffix(name: str) -> str:
    """Roboflow turns `a.png` into `a_png.rf.<hash>.jpg`, and that into `a_png_jpg.rf.<hash>.jpg` on a second upload."""
    if not (match := _ROBOFLOW_SUFFIX.search(name)):
        return name
    stem, extension = name[: match.start()], match[1] or ""
    while (parts := stem.rpartition("_"))[0] and is_image_file(f".{parts[2]}") and "." not in parts[2]:
        stem, extension = parts[0], f".{parts[2]}"
    return stem + extension
