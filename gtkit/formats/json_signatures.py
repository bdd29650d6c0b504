"""Identify the format of a JSON file from its first bytes. One function decides, so no two detectors claim a file."""

import re
from functools import lru_cache
from pathlib import Path

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")

_ARRAY, _OBJECT = rb"\[", rb"\{"


@lru_cache(maxsize=1)  # each detector asks about the same file in turn
def identify_json_format(path: Path, head: bytes) -> str | None:
    """Return the name of the format of the file `path`, which starts with `head`, or None if no JSON format fits."""
    if head.startswith(b"["):
        is_table = head[1:].lstrip().startswith(b"{") and not _has_result_keys(head)
        return _identify_tool(head, is_array=True) or ("table" if is_table else "coco")
    if not head.startswith(b"{"):
        return None
    if name := _identify_tool(head, is_array=False):
        return name
    if path.suffix.lower() in JSON_LINES_SUFFIXES or re.match(rb"\{[^\n]*\}[ \t\r]*\n\s*\{", head):
        return "table"
    if _has_key(head, b"images annotations licenses", _ARRAY) or _has_key(head, b"supercategory synset category_id"):
        return "coco"
    return "labelme" if _has_key(head, b"shapes", _ARRAY) or _has_key(head, b"imagePath imageData") else None


def _identify_tool(head: bytes, *, is_array: bool) -> str | None:
    """Identify the formats that nest the annotations of an image in one record."""
    if _has_key(head, b"source-ref") and not _has_key(head, b"images", _ARRAY):
        return "sagemaker"
    if _is_label_studio(head, is_array):
        return "label-studio"
    if _has_key(head, b"_via_settings _via_img_metadata vid_list loc_prefix") or (
        _has_key(head, b"shape_attributes file_attributes") and _has_key(head, b"regions")
    ):
        return "via"
    if not _has_key(head, b"objects", rb"[\[{]"):
        return "createml" if is_array and _is_createml(head) else None
    if _has_key(head, b"relative_coordinates") or (
        _has_key(head, b"frame_id") and not _has_key(head, b"objects", rb"(\[\s*)?\{")
    ):
        return "darknet" if is_array else None
    is_dataset = _has_key(head, b"images categories", rb"\[\s*\{")
    return "huggingface" if _has_key(head, b"file_name") and not is_dataset else None


def _is_label_studio(head: bytes, is_array: bool) -> bool:
    if _has_key(head, b"result", _ARRAY) and _has_key(head, b"from_name completed_by"):
        return True
    return is_array and (
        (_has_key(head, b"data", _OBJECT) and _has_key(head, b"annotations completions predictions", _ARRAY))
        or _has_key(head, b"rectanglelabels polygonlabels ellipselabels brushlabels", _ARRAY)  # JSON-MIN
        or (_has_key(head, b"annotation_id") and _has_key(head, b"lead_time"))
    )


def _is_createml(head: bytes) -> bool:
    keys = b"annotations annotation"
    if _has_key(head, keys, rb"\[\s*\{"):
        return _has_key(head, b"coordinates", _OBJECT)
    return _has_key(head, keys, rb"\[\s*\]") and not _has_result_keys(head)  # the first images are empty


def _has_result_keys(head: bytes) -> bool:
    """Return whether the JSON records in `head` have the keys of COCO results, rather than of a table."""
    return _has_key(head, b"segmentation poly keypoints") or (
        b'"category_id"' in head and (b'"bbox"' in head or not re.search(rb'(?i)"(x\w*|left|cx)"\s*:', head))
    )


def _has_key(head: bytes, keys: bytes, value_pattern: bytes = b"") -> bool:
    """Return whether `head` has one of the space-separated `keys`, with a value that starts with `value_pattern`."""
    # The substring test avoids compiling a pattern for each key that is absent.
    return any(key in head and re.search(rb'"%s"\s*:\s*%s' % (key, value_pattern), head) for key in keys.split())
