"""The `FormatSpec` of each format that nests the annotations of an image in one JSON record."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from gtkit.core.annotation_set import AnnotationSet
from gtkit.formats.context import LoadContext
from gtkit.formats.file_head import is_json_or_xml, read_ascii_head
from gtkit.formats.json_signatures import JSON_LINES_SUFFIXES, identify_json_format
from gtkit.formats.spec import Dataset, FormatSpec
lazy from gtkit.formats import createml, darknet, huggingface, multi_file, sagemaker
lazy from gtkit.formats.label_studio import reader as label_studio
lazy from gtkit.formats.via import reader as via

type _Reader = Callable[[Mapping[str, str], LoadContext], AnnotationSet]


def _define_format(name: str, read: _Reader, *suffixes: str) -> FormatSpec:
    """Return the spec of the format `name`. `read` is a lambda, which keeps the reader's import lazy."""
    return FormatSpec(
        name=name,
        read=read,
        suffixes=suffixes,
        detect=lambda path, head: identify_json_format(path, head) == name,
        encoding_suffixes=suffixes,
    )


def _allow_multiple_files(spec: FormatSpec) -> FormatSpec:
    """Return `spec` with support for a directory that has a file per split or per image."""

    def find_dataset(directory: Path, names: list[str], context: LoadContext) -> Dataset | None:
        paths = [name for name in names if name.lower().endswith(spec.suffixes)]
        if len(paths) < 2 or not any(
            identify_json_format(directory / name, read_ascii_head(directory / name)) == spec.name for name in paths[:3]
        ):
            return None
        return multi_file.find_dataset(result, directory, names, context)

    result = replace(spec, find_dataset=find_dataset)
    return result


def _matches_via(path: Path, head: bytes) -> bool:
    if is_json_or_xml(head):
        return identify_json_format(path, head) == "via"
    return b"region_shape_attributes" in head[:1000].partition(b"\n")[0].lower()


_LABEL_STUDIO = _define_format("label-studio", lambda files, context: label_studio.read_tasks(files, context), ".json")
_HUGGING_FACE = _define_format(
    "huggingface", lambda files, context: huggingface.read_metadata(files, context), *JSON_LINES_SUFFIXES
)

FORMATS: tuple[FormatSpec, ...] = (
    _LABEL_STUDIO,
    replace(
        _LABEL_STUDIO,
        name="label-studio-annotations",
        read=lambda files, context: label_studio.read_tasks(files, context, "annotations"),
        detect=None,
    ),
    replace(
        _LABEL_STUDIO,
        name="label-studio-predictions",
        read=lambda files, context: label_studio.read_tasks(files, context, "predictions"),
        detect=None,
    ),
    replace(
        _define_format("via", lambda files, context: via.read_via(files, context), ".json", ".csv"), detect=_matches_via
    ),
    _allow_multiple_files(
        _define_format("createml", lambda files, context: createml.read_createml(files, context), ".json")
    ),
    _define_format("sagemaker", lambda files, context: sagemaker.read_manifest(files, context), ".manifest", ".jsonl"),
    _allow_multiple_files(replace(_HUGGING_FACE, priority=-1)),  # beside other labels, it is a copy of them
    _define_format("darknet", lambda files, context: darknet.read_results(files, context), ".json"),
)
