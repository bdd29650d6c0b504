"""Build a set from one text file whose lines each start with an image path."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog, ImageCatalog
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import build_annotation_set, build_score_column
from gtkit.formats.context import LoadContext
from gtkit.formats.line_parser import make_line_error, read_data_lines
from gtkit.i18n.message import make_noun
from gtkit.utils.normalization import is_image_file, normalize_id


class ListedBox(NamedTuple):
    class_name: str
    coordinates: Sequence[float]
    score: float | None = None


type LineParser = Callable[[str], tuple[str, list[ListedBox]]]
"""Returns the image path and the boxes of a line, or raises `ValueError`."""


def read_image_list(
    file: str, parse_line: LineParser, line_form: str, traits: FormatTraits, context: LoadContext
) -> AnnotationSet:
    """Read `file` with `parse_line` as a set with `traits`. Lines without `line_form` are reported to `context`."""
    texts, _file_indices, line_numbers = read_data_lines([file], context)
    index_by_image: dict[str, int] = {}
    boxes: list[ListedBox] = []
    image_indices, record_numbers = [], []
    for text, line_number in zip(texts, line_numbers.tolist(), strict=True):
        if not text.strip(",;"):  # a spreadsheet's empty row
            continue
        try:
            image_name, line_boxes = parse_line(text)
        except ValueError:
            context.report_error(make_line_error(text, line_form, file, line_number))
            continue
        boxes += line_boxes
        image_indices += [index_by_image.setdefault(image_name, len(index_by_image))] * len(line_boxes)
        record_numbers += [line_number] * len(line_boxes)
    result = build_annotation_set(
        Source(context.path, traits, (file,), make_noun("line")),
        ImageCatalog(list(index_by_image), is_explicit=True),
        np.array(image_indices, np.int32),
        [box.class_name for box in boxes],
        np.array(record_numbers, np.int32),
        np.array([box.coordinates for box in boxes], float).reshape(-1, 4),
        score=build_score_column([box.score for box in boxes]) if boxes else None,
    )
    if boxes and all(isinstance(normalize_id(name), int) for name in result.classes.display_names):
        return replace(result, classes=Catalog.from_ambiguous(result.classes.display_names))
    return result


def split_image_path(line: str) -> tuple[str, list[str]]:
    """Return the image path that starts `line`, which may contain spaces, and the remaining tokens."""
    tokens = line.split()
    path_token_count = next((index for index, token in enumerate(tokens, 1) if is_image_file(token)), 1)
    return line.rsplit(None, len(tokens) - path_token_count)[0], tokens[path_token_count:]


def parse_numbers(tokens: Sequence[str]) -> list[float]:
    """Return the values of `tokens`. Raise `ValueError` unless each is a finite number."""
    numbers = list(map(float, tokens))
    if not math.isfinite(sum(numbers)):
        raise ValueError(f"tokens are not all finite: {tokens}")
    return numbers
