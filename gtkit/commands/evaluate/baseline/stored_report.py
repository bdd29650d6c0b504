"""Read the JSON report of `evaluate` or `windows`, from a file, a dict or a result."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from gtkit.commands.evaluate.baseline.fingerprint import Fingerprint
from gtkit.commands.result import Result
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import to_display_path
from gtkit.evaluation.baseline import MetricKey
from gtkit.formats.loading import convert_os_errors
from gtkit.i18n.message import Message, _
from gtkit.io.filesystem import read_bytes
from gtkit.io.json import decode_json
from gtkit.io.text import convert_to_utf8
from gtkit.version import SCHEMA

_IN_MEMORY_NAME = "<in memory>"
_METRIC_GROUPS = ("macro", "weighted", "objects", "coco", "voc", "lvis", "openimages")
_REMEDY = _("Give --baseline the JSON report of an earlier run, as `-o report.json` writes it.")


class StoredInput(msgspec.Struct):
    file: str
    format: str
    boxes: str | None
    pixels: str | None
    sha256: str | None


class _Inputs(msgspec.Struct):
    truth: StoredInput
    predictions: StoredInput


class _Threshold(msgspec.Struct):
    score: float | None
    rule: str | None


class _ClassRow(msgspec.Struct):
    name: str
    total: int


class _PresenceRow(msgspec.Struct):
    name: str
    tp: int
    fp: int
    fn: int
    tn: int
    ignored: int


class _Confusion(msgspec.Struct):
    matrix: list[list[int | None]]


class _Finding(msgspec.Struct):
    code: str


class GateData(msgspec.Struct):
    """What a report stores only so that it can serve as a baseline."""

    truth: Fingerprint
    settings: dict[str, Any]
    """The effective values of the options whose given values do not identify them."""
    metrics: dict[str, float]
    """The metrics that --require knows, and that are nowhere else in the report."""
    class_metrics: dict[str, dict[str, float]]


class ReportFields(msgspec.Struct):
    """The validated part of a JSON report."""

    unit: Literal["object", "window", "image"]
    counts: dict[str, int | None]
    metrics: dict[str, float | None]
    classes: list[_ClassRow]
    confusion: _Confusion
    threshold: _Threshold
    thresholds: list[Any]
    inputs: _Inputs = msgspec.field(name="settings")
    findings: list[_Finding]
    passed: bool | None = None
    objects: dict[str, int] = {}
    presence: list[_PresenceRow] = []
    gate_data: GateData | None = None
    """None in a report of 0.1.0."""


@dataclass(frozen=True, repr=False)
class StoredReport:
    """An earlier report, which the option `baseline` also accepts, so that an `Evaluator` reads it only once."""

    path: Path
    fields: ReportFields
    settings: Mapping[str, Any]
    metrics: Mapping[MetricKey, float]

    def __repr__(self) -> str:
        return f"<StoredReport {self.name}>"

    @property
    def name(self) -> str:
        return to_display_path(self.path)

    @property
    def has_scores(self) -> bool:
        return self.fields.threshold.score is not None or bool(self.fields.thresholds)


def load_report(source: object) -> StoredReport:
    """Load `source`: the path of a JSON report, its dict, or a result. Raise `InputError` if it is anything else."""
    if isinstance(source, StoredReport):
        return source
    if not isinstance(source, str | os.PathLike):
        return _parse_report(source.to_dict() if isinstance(source, Result) else source, Path(_IN_MEMORY_NAME))
    path = Path(source)
    try:
        with convert_os_errors(path):
            data = decode_json(bytes(convert_to_utf8(read_bytes(path), path)[0]), Any, path)
    except InputError as error:
        if error.finding.code == FindingCode.UNREADABLE:
            raise
        raise _make_report_error(_("The baseline is not a JSON report. {cause}", error.finding.message), path) from None
    return _parse_report(data, path)


def _parse_report(data: object, path: Path) -> StoredReport:
    if not isinstance(data, Mapping) or not {"schema", "command"} <= data.keys():
        raise _make_report_error(_("The baseline is not a report of gtkit."), path)
    if data["schema"] != SCHEMA:
        message = _("The baseline has the report schema {schema}, which is unknown.", format_value(data["schema"]))
        raise InputError(FindingCode.NEWER_FORMAT, message, _("Upgrade gtkit."), path)
    if (command := " ".join(str(data["command"]).split()[:2])) not in ("gtkit evaluate", "gtkit windows"):
        raise _make_report_error(_("The baseline is a report of {command}.", format_value(command)), path)
    try:
        fields = msgspec.convert(data, ReportFields)
    except msgspec.ValidationError as error:
        raise _make_report_error(_("The baseline is incomplete or damaged: {error}.", error), path) from None
    metrics: dict[MetricKey, float] = {}
    if gate_data := fields.gate_data:
        for name, values in [(None, gate_data.metrics), *gate_data.class_metrics.items()]:
            metrics |= {(name, key): value for key, value in values.items()}
    return StoredReport(path, fields, dict(data["settings"]), metrics | read_metrics(data))


def read_metrics(report: Mapping[str, Any]) -> dict[MetricKey, float]:
    """Return the defined metrics in the documented keys of the JSON `report`, under their names in --require."""
    return {key: value for key, value in _iterate_values(report, "") if type(value) in (int, float)}


def _iterate_values(results: Mapping[str, Any], prefix: str) -> Iterator[tuple[MetricKey, Any]]:
    def get_group(name: str) -> dict[str, Any]:
        return group if isinstance(group := results.get(name), dict) else {}

    values = get_group("counts") | get_group("metrics")
    values |= {f"{name}.{key}": value for name in _METRIC_GROUPS for key, value in get_group(name).items()}
    values["calibration_error"] = get_group("calibration").get("ece")
    values["log_average_miss_rate"] = get_group("miss_rate").get("log_average")
    yield from (((None, prefix + key), value) for key, value in values.items())
    for row in rows if isinstance(rows := results.get("classes"), list) else ():
        if isinstance(row, dict):
            yield from (((str(row.get("name")), prefix + key), value) for key, value in row.items())
    if detector := get_group("detector"):
        yield from _iterate_values(detector, "detector.")


def _make_report_error(message: Message, path: Path) -> InputError:
    return InputError(FindingCode.BAD_BASELINE, message, _REMEDY, path)
