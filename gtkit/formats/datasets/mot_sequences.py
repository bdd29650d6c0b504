"""The sequences of a MOTChallenge set: their files, their names and their frames."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from gtkit.core.annotation_set import ImageCatalog
from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import MAX_FILES, MAX_LIST_BYTES, check_limit
from gtkit.formats.context import LoadContext
from gtkit.formats.datasets.column_fields import build_column_fields
from gtkit.i18n.message import _
from gtkit.io.filesystem import is_file
from gtkit.io.member_names import strip_gzip_suffix
from gtkit.io.text import read_text
from gtkit.utils.arrays import FloatArray, IntArray

_ROLE_NAMES = ("gt", "det")
_INFO_ENTRY = re.compile(r"^(\w+)[ \t]*=[ \t]*(\S+)", re.MULTILINE)


def is_truth_file(file: str) -> bool:
    """Return whether `file` has the benchmark's name for ground truth."""
    return Path(strip_gzip_suffix(file)).stem.lower() == "gt"


def select_sequence_files(files: list[str], context: LoadContext) -> dict[str, str]:
    """Return the `files` that `context.role` calls for, by sequence name: a sequence may have `gt.txt` and others."""
    files = [file for file in files if is_truth_file(file) != (context.role == "predictions")] or files
    paths: dict[str, str] = {}
    for file in files:
        if (other_file := paths.setdefault(_parse_sequence_name(file, context.path), file)) != file:
            names = [Path(os.path.relpath(path, context.path)).as_posix() for path in (other_file, file)]
            message = _("The directory holds several datasets: {examples}.", format_examples(names))
            raise InputError(FindingCode.SEVERAL_DATASETS, message, _("Give the path of a file."), context.path)
    return paths


def _parse_sequence_name(file: str, input_path: Path) -> str:
    """Return NAME for `NAME.txt` or `NAME/gt/gt.txt` below `input_path`, or an empty string if there is none."""
    parts = list(Path(file).relative_to(input_path).parts)
    parts[-1:] = [Path(part).stem for part in parts[-1:]]
    if parts[-2:-1] == ["det"] or (parts[-2:-1] == ["gt"] and parts[-1].startswith("gt")):
        parts.pop()
    return next((part for part in reversed(parts) if part.lower() not in _ROLE_NAMES), "")


def build_frame_catalog(
    paths: Mapping[str, str], sequence_indices: IntArray, frames: FloatArray, context: LoadContext
) -> tuple[ImageCatalog, IntArray, list[str]]:
    """Return the frames of the sequences in `paths`, each row's image index, and the `seqinfo.ini` files read.

    `sequence_indices` and `frames` have a value per row. A frame with no row is an empty image.
    """
    info_files = [_find_info_file(Path(file)) for file in paths.values()]
    infos = [_read_info(file, context) for file in info_files]
    starts, stops = np.ones(len(paths)), np.array([_get_number(info, "seqlength") for info in infos])
    np.minimum.at(starts, sequence_indices, frames)
    np.maximum.at(stops, sequence_indices, frames)
    remedy = _("Number the frames from 1, or give fewer sequences.")
    check_limit((stops - starts + 1).sum(), MAX_FILES, _("The sequences have {count} frames"), remedy, context.path)
    counts = (stops - starts + 1).astype(np.intp)
    names: list[str] = []
    for name, info, start, count in zip(paths, infos, starts.astype(int).tolist(), counts.tolist(), strict=True):
        prefix, suffix = name and f"{name}/{info.get('imdir', 'img1')}/", info.get("imext", ".jpg")
        names += [f"{prefix}{frame:06}{suffix}" for frame in range(start, start + count)]
    sizes = np.array([[_get_number(info, "imwidth"), _get_number(info, "imheight")] for info in infos])
    offsets = np.cumsum(counts) - counts - starts
    fields = {"sequence": np.repeat(np.array(list(paths), object), counts)} if any(paths) else {}
    images = ImageCatalog(
        names,
        is_explicit=True,
        sizes=np.repeat(sizes, counts, axis=0) if sizes.any() else None,
        fields=build_column_fields(fields),
    )
    return images, (offsets[sequence_indices] + frames).astype(np.int32), [str(file) for file in info_files if file]


def _find_info_file(file: Path) -> Path | None:
    directory = Path(os.path.abspath(file)).parent
    if directory.name in _ROLE_NAMES:
        directory = directory.parent
    return directory / "seqinfo.ini" if is_file(directory / "seqinfo.ini") else None


def _read_info(file: Path | None, context: LoadContext) -> dict[str, str]:
    text = read_text(file, MAX_LIST_BYTES, encoding=context.options.encoding) if file else ""
    return {key.lower(): value for key, value in _INFO_ENTRY.findall(text)}


def _get_number(info: Mapping[str, str], key: str) -> float:
    return float(info[key]) if info.get(key, "").isdecimal() else 0.0
