"""Identify a line-based format from the first lines of a file. One function decides, so formats are exclusive."""

import re
from collections import Counter
from functools import lru_cache
from itertools import islice, takewhile
lazy import csv

from gtkit.utils.normalization import is_image_file
lazy from gtkit.formats.per_class_results import parse_class_name

_SAMPLE_LINE_COUNT = 20
_MAX_LINE_LENGTH = 4000
_CLASS_IDS = frozenset(map(str, range(21)))
_EMPTY_IMAGE = "empty image"
"""A line that several formats allow, and that identifies none."""


@lru_cache(maxsize=1)  # each detector asks about the same file
def identify_lines(filename: str, head: bytes) -> str | None:
    """Return the format of most sampled lines in `head`, the start of the file `filename`, or None."""
    if b"Objects with ground truth" in head and b"Image size (X x Y" in head:
        return "pascal-text"
    if head.startswith((b"P0:", b"calib_time:")):
        return "kitti-calibration"  # no reader has this name: the file is not labels
    lines = [line for line in head.decode("latin-1").replace("\r", "\n").split("\n") if line.strip(' \t,;"')]
    line_formats = (_identify_line(line.strip()) for line in lines if not line.startswith("#"))
    counts = Counter(islice((name for name in line_formats if name != _EMPTY_IMAGE), _SAMPLE_LINE_COUNT))
    name = next((name for name, count in counts.items() if 2 * count > counts.total()), None)
    if name in ("mot", "retinanet") and _has_header(lines):
        return None
    # A line of per-class results also has an image path and five numbers.
    return None if name in ("opencv", "retinanet") and parse_class_name(filename) else name


def _has_header(lines: list[str]) -> bool:
    """Return whether `lines` start with a title or a table header, which `numpy.savetxt` writes as a comment."""
    line = next(line for line in lines if not line.startswith("#") or len(re.split("[,;\t]", line)) > 4).strip()
    cells = " ".join(split_cells(line)).split()
    if len(cells) > 4 and _is_number(cells[0]):
        return cells == list(map(str, range(len(cells))))  # the default header of pandas
    return not (is_image_file(split_cells(line)[0]) or _identify_line(line))


def _identify_line(line: str) -> str | None:
    if len(line) > _MAX_LINE_LENGTH:
        line = line[:_MAX_LINE_LENGTH].rpartition(" ")[0]
    tokens, cells = line.split(), split_cells(line)
    path_token_count = next((index for index, token in enumerate(tokens, 1) if is_image_file(token)), 0)
    if path_token_count and (name := _identify_image_line(tokens[path_token_count:])):
        return name
    if is_image_file(cells[0]):
        return _identify_retinanet_cells(cells[1:])
    if len(tokens) > 14 and not _is_number(tokens[0]) and len(list(takewhile(_is_number, tokens[::-1]))) in (14, 15):
        return None if path_token_count else "kitti"
    return "mot" if _is_mot_row(_parse_numbers(" ".join(cells).split()), len(cells) > 1) else None


def split_cells(line: str) -> list[str]:
    """Split the CSV row `line` at semicolons, tabs or commas. A row with invalid quotes is one cell."""
    delimiter = ";" if line.count(";") >= 5 else "\t" if line.count("\t") >= 5 and ",\t" not in line else ","
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    try:
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
        ]
    except csv.Error:
        return [line]


def _is_number(token: str) -> bool:
    return bool(_parse_numbers([token]))


def _parse_numbers(tokens: list[str]) -> list[float]:
    """Return the values of `tokens`, or an empty list if any is not a number."""
    try:
        return list(map(float, tokens))
    except ValueError:
        return []


def _identify_retinanet_cells(cells: list[str]) -> str | None:
    if not any(cells):
        return _EMPTY_IMAGE
    if len(cells) not in (5, 6) or not (box := _parse_numbers(cells[:4])):
        return None
    # A table that has lost its header may hold a size, or a score or a coordinate in the position of the class.
    is_class = cells[4] in _CLASS_IDS or not _is_number(cells[4])
    return "retinanet" if is_class and box[2] > box[0] and box[3] > box[1] else None


def _identify_image_line(tokens: list[str]) -> str | None:
    """Identify a line from the `tokens` that follow its image path."""
    if tokens in ([], ["0"]):
        return _EMPTY_IMAGE
    if len(_parse_numbers(tokens[0].split(","))) in (5, 6):
        return "keras-yolo3"
    numbers = _parse_numbers(tokens)
    return "opencv" if numbers and tokens[0].isdigit() and len(numbers) == 1 + 4 * numbers[0] else None


def _is_mot_row(numbers: list[float], is_delimited: bool) -> bool:
    """Return whether `numbers` are a MOTChallenge row, and not VisDrone's, a quadrilateral or a YOLO polygon."""
    if not 7 <= len(numbers) <= 10:
        return False
    frame, track_id, _left, _top, width, height, confidence, *rest = numbers
    if frame % 1 or track_id % 1 or frame < 0 or track_id < -1 or max(width, height) <= 2:
        return False
    if track_id == -1 or -1 in rest:
        return True
    match rest:
        case []:
            return is_delimited and -1 <= confidence <= 1
        case [class_id, visibility]:
            return 0 <= confidence <= 1 and class_id % 1 == 0 and 0 <= visibility <= 1
        case [world_x, world_y, world_z]:
            return confidence in (0, 1) and bool(world_x % 1 or world_y % 1) and world_z == 0
        case _:
            return False
