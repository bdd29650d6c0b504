"""Read the extra fields of a COCO file on demand, by parsing the file again."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, get_origin

import msgspec

from gtkit.core.diagnostics import InputError
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.file_versions import pin_versions
from gtkit.core.source import Source
from gtkit.io.filesystem import read_buffer
from gtkit.io.json import decode_json
from gtkit.io.text import convert_to_utf8

PARSED_KEYS = {
    "annotations": ("image_id", "category_id", "bbox", "area", "score", SEGMENTATION_FIELD, "poly"),
    "results": ("image_id", "category_id", "bbox", "score", SEGMENTATION_FIELD, "poly", "file_name"),
    "images": ("id", "file_name", "width", "height", "split"),
    "categories": ("id", "name"),
}
"""By section, the keys that are not extra fields."""


@dataclass(frozen=True)
class SectionReader:
    """Reads a field of every record in one of the file's lists."""

    source: Source
    name: str
    """The list's key, or "results" where the file is one list."""
    cached_fields: dict[str, Sequence[Any]] = field(default_factory=dict)
    """Field values that are already in memory."""
    rotated_corners: dict[int, list[float]] = field(default_factory=dict)
    """The corners of the rotated boxes, by row."""
    encoding: str | None = None
    """The value of --encoding."""

    def __call__(self, name: str) -> Sequence[Any] | None:
        values = self.cached_fields[name] if name in self.cached_fields else self._read_field(name)
        return values if any(value is not None for value in values) else None

    def read_all(self) -> dict[str, list[Any]]:
        """Return the values of each key of the section's records, except its `PARSED_KEYS`."""
        data = self._read_data()
        try:  # leaves the polygons unparsed
            records = self._decode_records(data, dict[str, msgspec.Raw])
        except InputError:  # NaN needs the fallback parser, which yields no raw text
            records = self._decode_records(data, dict)
        keys = [key for key in dict.fromkeys(chain.from_iterable(records)) if key not in PARSED_KEYS[self.name]]
        return {key: msgspec.json.decode(msgspec.json.encode([record.get(key) for record in records])) for key in keys}

    def read_metadata(self) -> dict[str, Any]:
        """Return the nonempty top-level values of a dataset, other than its sections."""
        data = self._read_data()
        try:
            values = decode_json(data, dict[str, msgspec.Raw], self.source.path)
        except InputError:
            values = decode_json(data, dict, self.source.path)
        values = msgspec.json.decode(
            msgspec.json.encode({key: values[key] for key in values if key not in PARSED_KEYS})
        )
        return {key: value for key, value in values.items() if value and value != {"generator": "gtkit"}}

    def _read_data(self) -> memoryview:
        if self.source.content:
            return memoryview(self.source.content)
        self.source.check_unchanged()
        with pin_versions(self.source.versions):
            return convert_to_utf8(read_buffer(self.source.files[0]), self.source.path, self.encoding)[0]

    def _read_field(self, name: str) -> list[Any]:
        if name == SEGMENTATION_FIELD:  # Ultralytics writes a rotated box's corners as "poly"
            records = self._read_records(SEGMENTATION_FIELD, "poly")
            values = [record.value or ([record.fallback] if record.fallback else None) for record in records]
            for row, corners in self.rotated_corners.items():
                values[row] = values[row] or [corners]
            return values
        # CVAT keeps user-defined fields under "attributes".
        return [
            record.fallback.get(name) if record.value is None and isinstance(record.fallback, dict) else record.value
            for record in self._read_records(name, "attributes" if name != "attributes" else "")
        ]

    def _read_records(self, key: str, fallback_key: str) -> list[Any]:
        """Decode the section into structs whose `value` holds `key`, and whose `fallback` holds `fallback_key`."""
        data = self._read_data()
        keys = {"value": key, "fallback": fallback_key}
        fields = [(name, Any, None) for name in keys]
        try:
            record_type: Any = msgspec.defstruct("Record", fields, rename=keys, gc=False)
        except ValueError:  # msgspec allows no quote, backslash or control character in a key
            record_type = msgspec.defstruct("Record", fields)
            return [record_type(item.get(key), item.get(fallback_key)) for item in self._decode_records(data, dict)]
        return self._decode_records(data, record_type)

    def _decode_records(self, data: memoryview, record_type: Any) -> list[Any]:
        """An item that is not a JSON object, which lenient loading skips, becomes an empty record."""
        item_type = record_type | list | str | float | bool | None
        schema: Any = list[item_type]  # type: ignore[valid-type]
        if self.name == "results":
            items = decode_json(data, schema, self.source.path)
        else:
            document_type = msgspec.defstruct("Document", [(self.name, schema)])
            items = getattr(decode_json(data, document_type, self.source.path), self.name)
        record_class = get_origin(record_type) or record_type
        return [item if type(item) is record_class else record_class() for item in items]
