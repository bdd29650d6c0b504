"""MOTChallenge ground truth, detections and tracker results: a file per sequence, whose frames are the images."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog
from gtkit.core.diagnostics import format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.class_names import read_names
from gtkit.formats.context import LoadContext
from gtkit.formats.datasets.column_fields import build_column_fields
from gtkit.formats.datasets.mot_sequences import build_frame_catalog, is_truth_file, select_sequence_files
from gtkit.formats.datasets.signatures import split_cells
from gtkit.formats.line_parser import Lines, read_data_lines, tokenize_lines
from gtkit.i18n.message import _, make_noun
from gtkit.io.filesystem import is_file
from gtkit.utils.arrays import Array, BoolArray, FloatArray, IntArray

_PEDESTRIAN = "pedestrian"
TRAITS = FormatTraits("MOTChallenge", "objects_only", has_fixed_box_format=True, has_continuous_pixels=True)

_LINE_FORM = "frame,id,left,top,width,height,confidence,..."
_FRAME, _TRACK_ID, _CONFIDENCE, _CLASS, _VISIBILITY, _COLUMN_COUNT = 0, 1, 6, 7, 8, 10
_IRREGULAR_ROW = re.compile(r'[;"\t]|,\s*,|^,')
_FILLER = -1
_MAX_ID = 2.0**63
# The benchmark does not count a prediction on these as a false positive: a person on a vehicle, a static person,
# a distractor and a reflection.
_DISTRACTOR_IDS = (2, 7, 8, 12)
_OTHER_CLASS_NAMES = {
    3: "car",
    4: "bicycle",
    5: "motorbike",
    6: "non-motorized vehicle",
    9: "occluder",
    10: "occluder on the ground",
    11: "full occluder",
    13: "crowd",
}


def read_mot(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read `files`, each of which is a sequence, reporting invalid lines to `context`."""
    paths = select_sequence_files(list(files.values()), context)
    lines = _parse_rows(list(paths.values()), context)
    numbers = lines.take_columns(0, _COLUMN_COUNT)
    numbers[(np.arange(_COLUMN_COUNT) >= lines.count[:, None]) | np.isnan(numbers)] = _FILLER
    images, image_indices, info_files = build_frame_catalog(paths, lines.file, numbers[:, _FRAME], context)
    score, is_ignored = _interpret_confidences(numbers, all(map(is_truth_file, paths.values())), context)
    # The eighth column of MOT15 is a world coordinate.
    has_class_ids = bool(((numbers[:, _CLASS] % 1 == 0) & (np.abs(numbers[:, _CLASS]) < _MAX_ID)).all())
    class_ids = numbers[:, _CLASS].astype(np.int64) if has_class_ids else np.full(len(numbers), _FILLER)
    names_file = Path(lines.files[0]).with_name("labels.txt")  # CVAT exports it
    has_names_file = is_file(names_file) and bool((class_ids > 0).all())
    if has_names_file:
        classes, labels = _read_classes(class_ids, names_file, context)
    else:
        classes, labels = _infer_classes(class_ids, is_ignored)
    traits = TRAITS if has_names_file else replace(TRAITS, placeholder_class=_PEDESTRIAN)
    source_files = (*lines.files, *info_files, *[str(names_file)] * has_names_file)
    result = AnnotationSet(
        source=Source(context.path, traits, source_files, make_noun("line")),
        images=images,
        classes=classes,
        image=image_indices,
        label=labels,
        record=lines.line,
        boxes=numbers[:, 2:6] - (1, 1, 0, 0),  # the top left pixel is (1, 1)
        crowd=np.zeros(len(numbers), bool),
        ignored=is_ignored,
        score=score,
        fields=build_column_fields(_extract_field_columns(numbers, has_class_ids), _FILLER),
    )
    if skipped_keys := [key for key, file in files.items() if file not in paths.values()]:
        message = _("The directory was read as {format}, without {files}.", TRAITS.name, format_examples(skipped_keys))
        return result.add_finding(FindingCode.UNREAD_FILE, "info", message, _("To read those, give their own path."))
    return result


def _parse_rows(files: list[str], context: LoadContext) -> Lines:
    texts, file_indices, line_numbers = read_data_lines(files, context)
    rows = list(map(_normalize_row, texts))
    has_cells = np.fromiter(map(bool, rows), bool, len(rows))
    lines = tokenize_lines(files, list(filter(None, rows)), file_indices[has_cells], line_numbers[has_cells])
    required_count = 7 if 2 * np.count_nonzero(lines.count > 6) > len(lines) else 6
    values = lines.take_columns(0, _CLASS + 1)
    is_invalid = (
        (lines.count < required_count)
        | (np.isnan(values) & (np.arange(_CLASS + 1) < lines.count[:, None])).any(axis=1)
        | (values[:, _FRAME] < 0)
        | (np.abs(values[:, _TRACK_ID]) >= _MAX_ID)
        | (values[:, : _TRACK_ID + 1] % 1 != 0).any(axis=1)
    )
    return lines.reject_lines(is_invalid, _LINE_FORM, context)


def _normalize_row(text: str) -> str:
    """Return the cells of `text` separated by spaces. An empty cell becomes NaN, so that no column shifts."""
    text = text.rstrip(",; \t")
    if _IRREGULAR_ROW.search(text):
        return " ".join(cell or "NaN" for cell in split_cells(text))
    return text.replace(",", " ")


def _interpret_confidences(
    numbers: FloatArray, is_truth: bool, context: LoadContext
) -> tuple[FloatArray | None, BoolArray]:
    """Return the scores and the mask of ignored rows. The seventh column is a score, a flag, or a constant filler."""
    values = numbers[:, _CONFIDENCE].copy()
    is_detection = bool((numbers[:, _TRACK_ID] == _FILLER).all())
    if is_truth or (not is_detection and np.isin(values, (0, 1)).all() and values.any()):
        return None, values == 0
    is_filler = np.isin(values, (_FILLER, 0)).all() if len(values) else context.role != "predictions"
    return None if is_filler else values, np.zeros(len(values), bool)


def _read_classes(class_ids: IntArray, names_file: Path, context: LoadContext) -> tuple[Catalog, IntArray]:
    """Return the classes of `names_file`, whose first line is id 1, and the index of each of `class_ids`."""
    names = dict(enumerate(read_names(names_file, context.options.encoding).values(), 1))
    ids = np.union1d(list(names), class_ids)
    catalog = Catalog([names.get(id_, str(id_)) for id_ in ids.tolist()], ids.tolist(), is_explicit=True)
    return catalog, np.searchsorted(ids, class_ids).astype(np.int32)


def _infer_classes(class_ids: IntArray, is_ignored: BoolArray) -> tuple[Catalog, IntArray]:
    """Return the classes and the index of each row's. They are the benchmark's unless several classes are scored."""
    scored_ids = np.unique(class_ids[~is_ignored])
    if len(scored_ids) > 1 or (scored_ids > 1).any():
        ids, labels = np.unique(class_ids, return_inverse=True)
        return Catalog(ids=ids.tolist()), labels.astype(np.int32)
    is_pedestrian = np.isin(class_ids, (*scored_ids, 1, *_DISTRACTOR_IDS)) | (class_ids < 1)
    other_ids, labels = np.unique(class_ids[~is_pedestrian]), np.zeros(len(class_ids), np.int32)
    labels[~is_pedestrian] = 1 + np.searchsorted(other_ids, class_ids[~is_pedestrian])
    return Catalog([_PEDESTRIAN, *(_OTHER_CLASS_NAMES.get(id_, str(id_)) for id_ in other_ids.tolist())]), labels


def _extract_field_columns(numbers: FloatArray, has_class_ids: bool) -> dict[str, Array]:
    columns: dict[str, Array] = {"track_id": numbers[:, _TRACK_ID].astype(np.int64)}
    if has_class_ids:
        return columns | {"mot_class": numbers[:, _CLASS].astype(np.int64), "visibility": numbers[:, _VISIBILITY]}
    return columns | {f"world_{axis}": numbers[:, index] for index, axis in enumerate("xyz", _CLASS)}
