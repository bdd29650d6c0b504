"""The registry of formats. A built-in format is a module that defines a `FormatSpec`, and a line in `_FORMATS`."""

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.formats import text_files, tool_specs
from gtkit.formats.coco import spec as coco_spec
from gtkit.formats.cvat import spec as cvat_spec
from gtkit.formats.datasets import spec as datasets_spec
from gtkit.formats.directories import spec as directories_spec
from gtkit.formats.labelme import spec as labelme_spec
from gtkit.formats.spec import FormatSpec
from gtkit.formats.tabular import spec as tabular_spec
from gtkit.formats.voc import spec as voc_spec
from gtkit.i18n.message import _

__all__ = ["FormatSpec", "get_format", "list_formats", "register_format", "unregister_format"]

# No two of these detect the same file.
_FORMATS = [
    voc_spec.FORMAT,
    cvat_spec.FORMAT,
    text_files.AUTO_FORMAT,
    text_files.YOLO_FORMAT,
    text_files.DOTA_FORMAT,
    text_files.BOXES_FORMAT,
    text_files.PER_CLASS_FORMAT,
    *datasets_spec.FORMATS,
    tabular_spec.FORMAT,
    coco_spec.FORMAT,
    labelme_spec.FORMAT,
    *tool_specs.FORMATS,
    directories_spec.FORMAT,
]


def register_format(spec: FormatSpec) -> None:
    """Add `spec` to this process's registry, first in detection order. Raise `ValueError` if its name is in use."""
    if any(registered.name == spec.name for registered in _FORMATS):
        raise ValueError(f"A format named {spec.name!r} is already registered.")
    _FORMATS.insert(0, spec)


def unregister_format(name: str) -> None:
    """Remove the format `name`."""
    _FORMATS.remove(get_format(name))


def list_formats() -> tuple[FormatSpec, ...]:
    """Return the registered formats in detection order."""
    return tuple(_FORMATS)


def get_format(name: str, option: str = "format") -> FormatSpec:
    """Return the format `name`. If there is none, raise an `InputError` that names `option` and lists the formats."""
    for spec in _FORMATS:
        if spec.name == name:
            return spec
    message = _("{option} is {value}, which is not a registered format.", option, format_value(name))
    remedy = _("Give one of these formats: {formats}.", ", ".join(sorted(spec.name for spec in _FORMATS)))
    raise InputError(FindingCode.BAD_OPTION, message, remedy)
