"""Decode a COCO file into columns and catalog entries, and locate invalid records."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.coco.columns import RecordColumns
from gtkit.formats.coco.schema import Annotation, Attributes, Category, Dataset, DatasetAnnotation, Image
from gtkit.i18n.message import _, make_noun
from gtkit.io.filesystem import read_buffer
from gtkit.io.json import decode_json, has_nested_list, make_nesting_error
from gtkit.io.json_chunks import decode_in_chunks
from gtkit.io.text import convert_to_utf8
from gtkit.utils.arrays import IntArray

RECORD_NOUNS = {
    "results": make_noun("result"),
    "annotations": make_noun("annotation"),
    "images": make_noun("image"),
    "categories": _("category"),
}
_SHAPE_KEYS = ("bbox", "segmentation", "keypoints")
_RECORD_TYPES = {"results": Annotation, "annotations": DatasetAnnotation, "images": Image, "categories": Category}
_REMEDIES = {
    "images": _("An image needs an id; its width and height are numbers."),
    "categories": _("A category needs an id and a name."),
}
RECORD_REMEDY = _("Each record needs image_id, category_id and bbox as four numbers: x, y, width, height.")


@dataclass(frozen=True)
class DecodedFile:
    """The valid records of a COCO file, and an error for each invalid one."""

    columns: RecordColumns
    is_dataset: bool
    images: list[Image] | None = None
    categories: list[Category] | None = None
    score_like_keys: tuple[str, ...] = ()
    """Keys of the first records that hold a value between 0 and 1, and that COCO does not define."""
    errors: list[InputError] = field(default_factory=list)
    valid_indices: dict[str, list[int]] = field(default_factory=dict)
    encoding: str | None = None
    """The value of --encoding."""
    inferred_encoding: str | None = None

    def get_record_indices(self, section: str, count: int) -> IntArray:
        """Return the index in the file of each of the `count` valid records of `section`."""
        indices = self.valid_indices.get(section)
        return np.arange(count, dtype=np.int32) if indices is None else np.array(indices, np.int32)


def decode_coco(
    path: Path, lenient: bool, encoding: str | None, reads_keypoints: bool, content: bytes | None
) -> DecodedFile:
    """Decode `content`, or else the COCO file at `path`, with `encoding` as the value of --encoding.

    If `lenient`, collect an error for each invalid record. Otherwise raise the first. Keypoints are parsed only if
    `reads_keypoints`.
    """
    text, inferred_encoding = convert_to_utf8(memoryview(content) if content else read_buffer(path), path, encoding)
    try:
        decoded = _decode_typed(text, reads_keypoints)
    except ValueError, RecursionError:  # the slow path finds the invalid record, and shows its value
        decoded = _convert_records(decode_json(text, Any, path), path, lenient, reads_keypoints)
    return replace(decoded, encoding=encoding, inferred_encoding=inferred_encoding)


def _decode_typed(text: memoryview, reads_keypoints: bool) -> DecodedFile:
    if re.match(rb"\s*\[", text):
        chunks = decode_in_chunks(text, Annotation, partial(RecordColumns.from_chunks, False, reads_keypoints))
        return DecodedFile(RecordColumns.concatenate(chunks), False, score_like_keys=_find_score_like_keys(text))
    dataset = msgspec.json.decode(text, type=Dataset, strict=False)
    chunks = decode_in_chunks(
        memoryview(dataset.annotations), DatasetAnnotation, partial(RecordColumns.from_chunks, True, reads_keypoints)
    )
    return DecodedFile(
        RecordColumns.concatenate(chunks),
        True,
        dataset.images,
        dataset.categories,
        _find_score_like_keys(memoryview(dataset.annotations)),
    )


def _find_score_like_keys(text: memoryview) -> tuple[str, ...]:
    keys = dict.fromkeys(key.decode() for key in re.findall(rb'"(\w+)"\s*:\s*"?0\.\d*[1-9]', text[: 1 << 14]))
    return tuple(
        key for key in keys if key not in (*DatasetAnnotation.__struct_fields__, *Attributes.__struct_fields__)
    )


def _convert_records(document: Any, path: Path, lenient: bool, reads_keypoints: bool) -> DecodedFile:
    if isinstance(document, dict) and not isinstance(document.get("annotations"), list):
        message = _(
            "This JSON is not COCO: it has the keys {keys} and no list of 'annotations'.", format_value(list(document))
        )
        raise InputError(FindingCode.NOT_COCO, message, _("Give a COCO dataset or a list of COCO results."), path)
    if isinstance(document, list) and all(
        isinstance(record, dict) and "category_id" not in record for record in document
    ):
        items = (item for record in document for item in record.items() if item[0] not in _SHAPE_KEYS)
        if key := next((key for key, value in items if has_nested_list(value)), None):
            raise make_nesting_error(key, path)
    sections = (
        {"results": document}
        if isinstance(document, list)
        else {name: document.get(name) or [] for name in list(RECORD_NOUNS)[1:]}
    )
    records: dict[str, dict[int, Any]] = {section: {} for section in sections}
    errors = []
    for section, values in sections.items():
        if not isinstance(values, list):
            raise InputError(
                FindingCode.BAD_RECORD,
                _("'{key}' holds {value}.", section, format_value(values)),
                _("Make it a list."),
                path,
                section,
            )
        for index, value in enumerate(values):
            if isinstance(value, dict) and value.get("bbox") == []:
                del value["bbox"]
            try:
                records[section][index] = msgspec.convert(_wrap_keypoints(value), _RECORD_TYPES[section], strict=False)
            except msgspec.ValidationError as error:
                errors.append(_make_record_error(str(error), value, section, index, path))
                if not lenient:
                    raise errors[0] from None
    record_lists = {section: list(by_index.values()) for section, by_index in records.items()}
    valid_indices = {section: list(by_index) for section, by_index in records.items()}
    is_dataset = "results" not in record_lists
    columns = RecordColumns.from_chunks(
        is_dataset, reads_keypoints, [record_lists["annotations" if is_dataset else "results"]]
    )
    return DecodedFile(
        columns,
        is_dataset,
        record_lists.get("images"),
        record_lists.get("categories"),
        errors=errors,
        valid_indices=valid_indices,
    )


def _wrap_keypoints(record: Any) -> Any:
    """`msgspec.convert` fills a `Raw` field only from a `Raw` value."""
    if not isinstance(record, dict) or "keypoints" not in record:
        return record
    return record | {"keypoints": msgspec.Raw(msgspec.json.encode(record["keypoints"]))}


def _make_record_error(description: str, record: Any, section: str, index: int, path: Path) -> InputError:
    """Convert msgspec's `description` of the invalid `record` to an error that shows the value and its location."""
    description, _separator, json_path = description.partition(" - at `$.")
    key = re.split(r"\W", json_path)[0]
    subject = (
        _("'{key}' holds {value}", key, format_value(record[key]))
        if key
        else _("The record holds {value}", format_value(record))
    )
    remedy = _REMEDIES.get(section, RECORD_REMEDY)
    return InputError(
        FindingCode.BAD_RECORD,
        subject + f". {description}.",
        remedy,
        path,
        _("{record} {number}", RECORD_NOUNS[section], index + 1),
    )
