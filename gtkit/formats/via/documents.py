"""Decode the files of VIA 1, 2 and 3 into the image entries of VIA 2."""

import csv
import io
import re
from typing import Any

import msgspec

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.context import LoadContext
from gtkit.formats.image_records import Record, convert_record, make_record_error, read_utf8
from gtkit.i18n.message import NO_MESSAGE, _, make_noun
from gtkit.io.json import decode_json

_SHAPE_NAMES = {1: "point", 2: "rect", 3: "circle", 4: "ellipse", 5: "line", 6: "polyline", 7: "polygon"}
_EXTREME_RECTANGLE, _EXTREME_CIRCLE = 8, 9
_SHAPE_KEYS = {"rect": ("x", "y", "width", "height"), "circle": ("cx", "cy", "r"), "ellipse": ("cx", "cy", "rx", "ry")}


class Region(msgspec.Struct, gc=False):
    shape_attributes: dict[str, Any]
    region_attributes: dict[str, Any] | None = None


class Entry(msgspec.Struct):
    filename: str
    regions: list[Region | None] | dict[str, Region | None] = []
    """VIA 1 keys the regions by their index."""
    file_attributes: dict[str, Any] | None = None


class _Attribute(msgspec.Struct, gc=False):
    aname: str
    options: dict[str, str] | None = None


class _File(msgspec.Struct, gc=False):
    fname: str


class _View(msgspec.Struct, gc=False):
    fid_list: list[int | str]


class _Metadata(msgspec.Struct, gc=False):
    vid: int | str
    xy: list[float] = []
    z: list[float] = []
    av: dict[str, Any] = {}


class _Project(msgspec.Struct):
    """A project of VIA 3."""

    file: dict[str, _File]
    metadata: dict[str, _Metadata]
    attribute: dict[str, _Attribute] = {}
    view: dict[str, _View] = {}


def read_entries(file: str, context: LoadContext) -> list[Entry]:
    """Return an entry per image of the project, JSON export or CSV export `file`. `context` takes invalid entries."""
    data = read_utf8(file, context)
    document = decode_json(data, dict | list, file) if re.match(rb"\s*[\[{]", data) else _parse_csv(data, file)
    if isinstance(document, dict) and {"file", "metadata"} <= document.keys():
        return _convert_project(convert_record(document, _Project, file, NO_MESSAGE), file)
    if isinstance(document, dict):
        document = [document] if "filename" in document else document.get("_via_img_metadata", document)
    return context.map_valid(
        lambda item: convert_record(item[1], Entry, file, _("{record} {number}", make_noun("image"), item[0])),
        enumerate(document.values() if isinstance(document, dict) else document or (), 1),
    )


def _parse_csv(data: bytes, file: str) -> list[Record]:
    """Group the rows of a CSV export, which has a row per region and JSON in its cells, by image."""
    text = data.decode().lstrip()
    delimiter = match[0] if (match := re.search(r"[,;\t]", text)) else ","
    rows = csv.DictReader(io.StringIO(text, newline=""), restval="", delimiter=delimiter, strict=True)
    entries: dict[tuple[str, str], Record] = {}

    def decode_cell(cell: str | None) -> Any:
        return decode_json((cell or "{}").encode(), Any, file, rows.line_num)

    try:
        rows.fieldnames = [name.strip("# ").lower() for name in rows.fieldnames or ()]
        for row in rows:
            name, shape = row["filename"].strip(), decode_cell(row["region_shape_attributes"])
            if shape and not name:
                raise csv.Error("`filename` is empty")
            if name:
                entry = entries.setdefault((name, row.get("file_size", "")), {"filename": name, "regions": []})
                entry["file_attributes"] = decode_cell(row.get("file_attributes")) or None
                attributes = decode_cell(row.get("region_attributes")) or None
                entry["regions"].append({"shape_attributes": shape or {}, "region_attributes": attributes})
    except (csv.Error, KeyError) as error:
        message = _("This is not a CSV export of VIA: {error}.", error)
        location = _("line {number}", rows.line_num)
        raise InputError(FindingCode.BAD_TABLE, message, _("Export it again."), file, location) from None
    return list(entries.values())


def _convert_project(project: _Project, file: str) -> list[Entry]:
    regions: dict[str, list[Region | None]] = {file_id: [] for file_id in project.file}
    file_attributes: dict[str, Record] = {file_id: {} for file_id in project.file}
    for key, metadata in project.metadata.items():
        view = project.view.get(str(metadata.vid), _View([metadata.vid]))
        if metadata.z or len(view.fid_list) != 1:
            message = _("This VIA project annotates video, audio or image pairs.")
            raise InputError(FindingCode.UNKNOWN_FORMAT, message, _("Give a project of single images."), file)
        attributes = dict(
            _resolve_attribute(project.attribute[attribute_id], value)
            for attribute_id, value in metadata.av.items()
            if attribute_id in project.attribute
        )
        if (file_id := str(view.fid_list[0])) not in project.file:
            continue  # the file was removed from the project
        if not metadata.xy:
            file_attributes[file_id] |= attributes
            continue
        try:
            regions[file_id].append(Region(_convert_shape(*metadata.xy), attributes))
        except ValueError, ArithmeticError:
            raise make_record_error(f"xy = {metadata.xy[:9]}", file, _("shape {number}", key)) from None
    return [Entry(item.fname, regions[file_id], file_attributes[file_id]) for file_id, item in project.file.items()]


def _resolve_attribute(attribute: _Attribute, value: Any) -> tuple[str, Any]:
    """Return the name of `attribute` and its `value`, in which option ids are replaced by the options' text."""
    if not attribute.options:
        return attribute.aname, value
    option_ids = filter(None, str(value).split(","))
    return attribute.aname, {attribute.options.get(option_id, option_id): True for option_id in option_ids}


def _convert_shape(shape_id: float, *values: float) -> Record:
    """Return the shape attributes of VIA 2 for the `xy` list of VIA 3."""
    xs, ys = values[0::2], values[1::2]
    if shape_id == _EXTREME_RECTANGLE:
        return {"name": "rect", "x": min(xs), "y": min(ys), "width": max(xs) - min(xs), "height": max(ys) - min(ys)}
    if shape_id == _EXTREME_CIRCLE:  # the circle through three points
        first, second, third = map(complex, xs, ys, strict=True)
        ratio = (third - first) / (second - first)
        center = first + (second - first) * (ratio - abs(ratio) ** 2) / (2j * ratio.imag)
        return {"name": "circle", "cx": center.real, "cy": center.imag, "r": abs(center - first)}
    name = _SHAPE_NAMES.get(int(shape_id), f"{shape_id:g}")
    if name in _SHAPE_KEYS:
        return {"name": name, **dict(zip(_SHAPE_KEYS[name], values, strict=False))}
    return {"name": name, "all_points_x": xs, "all_points_y": ys}
