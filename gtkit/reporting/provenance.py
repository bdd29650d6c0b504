"""The provenance of a report: its command line, options and inputs."""

import shlex
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding
from gtkit.core.source import to_display_path
from gtkit.i18n.message import _
from gtkit.options.base import Options
from gtkit.options.input import BOX_FORMAT_DESCRIPTIONS
from gtkit.reporting.inferences import serialize_inferences
from gtkit.reporting.localization import ENGLISH
from gtkit.reporting.model import Report
from gtkit.version import SCHEMA, __version__

_PIXEL_CONVENTION_DESCRIPTIONS = {
    "inclusive": _("pixels count from 1, and both ends are included"),
    "continuous": _("continuous pixels from 0"),
}


def format_command_line(command: str, inputs: Iterable[str], options: Options) -> str:
    """Return the command line that runs `command` on `inputs` with `options`, also for a call from Python."""
    arguments = ["gtkit", command, *inputs]
    for name, value in _collect_option_values(options).items():
        flag = options.get_flag(name)
        if value is True:
            arguments.append(flag)
        elif isinstance(value, list):
            arguments += [argument for item in value for argument in (flag, str(item))]
        elif value != getattr(type(options), name):
            arguments += [flag, str(value)]
    return shlex.join(arguments)


def serialize_options(options: Options) -> dict[str, Any]:
    """Return `options` for the JSON report, which is independent of `lang`."""
    return {name: value for name, value in _collect_option_values(options).items() if name != "lang"}


def _collect_option_values(options: Options) -> dict[str, Any]:
    option_values = {field.name: getattr(options, field.name) for field in fields(options)}
    lists = {name: list(value) for name, value in option_values.items() if isinstance(value, tuple)}
    objects = {name: f"in-memory {name}" for name, value in option_values.items() if isinstance(value, dict)}
    values = option_values | lists | objects | {name: to_display_path(path) for name, path in options.paths.items()}
    return {name: value for name, value in values.items() if name != "config"}  # its options are among the others


def serialize_input(annotations: AnnotationSet) -> dict[str, Any]:
    """Return the file, format, box conventions and hash of `annotations` for the JSON report."""
    source, has_boxes = annotations.source, annotations.boxes is not None
    box_options = {
        "boxes": annotations.box_format if has_boxes else None,
        "pixels": annotations.pixel_convention if has_boxes else None,
    }
    return {"file": source.name, "format": str(source.format), **box_options, "sha256": source.sha256}


def describe_input(annotations: AnnotationSet) -> str:
    """Return the file name and format of `annotations` as a message."""
    return _("{name}, read as {format}", annotations.source.name, annotations.source.format)


def build_input_facts(role: str, annotations: AnnotationSet) -> list[tuple[str, str]]:
    """Return the About sheet's rows for `annotations`, labelled with `role`."""
    source, text = annotations.source, describe_input(annotations) + "."
    if annotations.boxes is not None:
        scale = (
            _("fractions of the image")
            if annotations.is_normalized
            else _PIXEL_CONVENTION_DESCRIPTIONS[annotations.pixel_convention]
        )
        text += _(" Boxes are {layout}; {scale}.", BOX_FORMAT_DESCRIPTIONS[annotations.box_format], scale)
    return [
        (role, text),
        (role + ", SHA-256", source.sha256 or _("Unknown: the input is not a file as it was read.")),
    ]


def build_run_facts(command: str) -> list[tuple[str, str]]:
    """Return the About sheet's rows for the command line `command` and the version."""
    return [(_("Command"), command), (_("Version"), "gtkit" + " " + __version__)]


def build_json_report(command: str, report: Report, body: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON report: `command` and the summary of `report`, then `body`, `options` and the findings."""
    sentences = map(ENGLISH.adapt_to_geometry(options.get("geometry", "box")), report.summary.list_sentences())
    header = {"schema": SCHEMA, "version": __version__, "command": command, "summary": list(sentences)}
    return (
        header
        | body
        | {
            "settings": options,
            "inferences": serialize_inferences(report.inferences),
            "findings": list(map(serialize_finding, report.findings)),
        }
    )


def serialize_finding(finding: Finding) -> dict[str, str]:
    """Return `finding` as a JSON record."""
    return {key: str(text) for key, text in vars(finding).items()}
