"""Decode the tasks of a JSON or JSON-MIN export."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import msgspec

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.context import LoadContext
from gtkit.formats.image_records import Record, convert_record, convert_url_to_path, omit_keys, read_json_records
from gtkit.i18n.message import _, make_noun
from gtkit.utils.normalization import is_image_file

_LOCAL_FILE = re.compile(r"/data/local-files/?\?d=([^&]*)")
_STORAGE_PROXY = re.compile(r"/(?:presign|resolve)/?\?fileuri=([^&]*)")
_UPLOAD_DIRECTORY = re.compile(r"(^|.*/)(data|storage-data/uploaded/\?filepath=)/?upload/(\d+/)?")
_MINIMAL_KEYS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


class Result(msgspec.Struct, gc=False):
    """The output of one control tag. The results that describe one region share its `id`."""

    value: dict[str, Any] = {}
    type: str = ""
    id: str | int | None = None
    from_name: str = ""
    to_name: str = ""
    original_width: float | None = None
    original_height: float | None = None
    score: float | None = None
    item_index: int | None = None


class Annotation(msgspec.Struct, gc=False):
    """One annotator's work on a task, or one model's prediction for it."""

    result: list[Result] | None = None
    id: int | str | None = None
    completed_by: int | str | dict[str, Any] | None = None
    model_version: Any = None
    score: float | None = None
    was_cancelled: bool | None = False
    skipped: bool | None = False
    ground_truth: bool | None = False
    created_at: Any = None
    updated_at: Any = None

    @property
    def author(self) -> str:
        """The annotator's id, or else the model version."""
        user = self.completed_by
        author = user.get("id", user.get("email")) if isinstance(user, dict) else user
        return str(self.model_version or "") if author is None else str(author)


class _TaskRecord(msgspec.Struct, gc=False):
    data: dict[str, Any]
    id: int | str | None = None
    annotations: list[Annotation] | None = None
    completions: list[Annotation] | None = None
    """The name of `annotations` before Label Studio 1.0."""
    predictions: list[Annotation | int] | None = None
    """A snapshot export may list only their ids."""


@dataclass
class Task:
    """An image with its submitted annotations. Drafts and cancelled annotations are not among them."""

    name: str
    fields: Record
    annotations: list[Annotation] = field(default_factory=list)
    predictions: list[Annotation] = field(default_factory=list)

    @property
    def size(self) -> tuple[float, float]:
        """The image's width and height, which only its results state, or zeros."""
        results = (result for item in (*self.annotations, *self.predictions) for result in item.result or ())
        sizes = ((result.original_width or 0, result.original_height or 0) for result in results)
        return next(filter(all, sizes), (0, 0))


def decode_tasks(file: str, context: LoadContext) -> list[Task]:
    """Return a task per image of `file`, reporting invalid records to `context`. Tasks of one image are merged."""
    records = list(read_json_records(file, context))
    if records and not any(isinstance(record.get("data"), dict) for _number, record in records):
        records = _expand_minimal_records(records, file)
    tasks: dict[str, Task] = {}

    def add_task(item: tuple[int, Record]) -> None:
        record = convert_record(item[1], _TaskRecord, file, _("{record} {number}", make_noun("task"), item[0]))
        key = _find_image_key(record.data)
        name = _parse_image_name(record.data[key]) if key else f"task-{record.id or item[0]}"
        task = tasks.setdefault(name, Task(name, omit_keys(record.data, [key]) | {"task_id": record.id}))
        annotations = record.annotations or record.completions or ()
        task.annotations += [entry for entry in annotations if not (entry.was_cancelled or entry.skipped)]
        task.predictions += [entry for entry in record.predictions or () if isinstance(entry, Annotation)]

    context.map_valid(add_task, records)
    return list(tasks.values())


def _find_image_key(data: Record) -> str:
    """Return the key of the image in a task's `data`, which the project's configuration chooses, or ""."""
    urls = {key: value for key, value in data.items() if isinstance(value, str) and not value.startswith("data:")}
    if "image" in urls:
        return "image"
    image_keys = (key for key, url in urls.items() if is_image_file(_parse_image_name(url)))
    return next(image_keys, None) or next((key for key, url in urls.items() if "/" in url), "")


def _parse_image_name(url: str) -> str:
    if match := _STORAGE_PROXY.search(url):  # the API replaces a cloud URI by a link that holds it, usually in Base64
        url = unquote(match[1])
        with suppress(ValueError):
            url = base64.b64decode(url, altchars=b"-_", validate=True).decode()
    if match := _LOCAL_FILE.search(url):
        return unquote(match[1])
    if match := _UPLOAD_DIRECTORY.match(url):
        return unquote(url[match.end() :].partition("?")[0])
    return convert_url_to_path(url)


def _expand_minimal_records(records: list[tuple[int, Record]], file: str) -> list[tuple[int, Record]]:
    """Convert JSON-MIN, which has a record per annotation and a list of regions per control tag, to tasks."""
    controls = {key for _number, record in records for key, value in record.items() if _is_region_list(value)}
    if not controls or any("result" in record for _number, record in records):
        message = _("This is neither a list of Label Studio tasks nor a JSON-MIN export with regions.")
        raise InputError(FindingCode.UNKNOWN_FORMAT, message, _("Export the project as JSON, not JSON-MIN."), file)
    tasks = []
    for number, record in records:
        results = [
            {**value, "value": value, "from_name": key, "id": index}
            for key, values in record.items()
            if key in controls and _is_region_list(values)
            for index, value in enumerate(values)
        ]
        annotation = {"id": record.get("annotation_id"), "completed_by": record.get("annotator"), "result": results}
        annotation |= {key: record.get(key) for key in ("created_at", "updated_at")}
        annotations = [annotation] if results or annotation["id"] else []
        data = omit_keys(record, {*controls, *_MINIMAL_KEYS})
        tasks.append((number, {"id": record.get("id"), "data": data, "annotations": annotations}))
    return tasks


def _is_region_list(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, dict) and not item.keys().isdisjoint(("x", "points", "rle")) for item in value)
    )
