"""The sample lists of OpenCV's cascade trainer: `info.dat` for the objects, and `bg.txt` for the empty images."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.formats.context import LoadContext
from gtkit.formats.datasets.image_lists import ListedBox, parse_numbers, read_image_list, split_image_path
from gtkit.formats.line_parser import read_data_lines
from gtkit.i18n.message import _
from gtkit.io.filesystem import is_file

_CLASS_NAME = "object"
TRAITS = FormatTraits(
    "OpenCV", "objects_only", has_fixed_box_format=True, has_continuous_pixels=True, placeholder_class=_CLASS_NAME
)

_BACKGROUND_FILE_NAMES = ("bg.txt", "bg.dat", "neg.txt", "negative.txt", "negatives.txt")


def read_opencv(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read the one list in `files`, and the background list beside it if `context.path` is a directory."""
    (file,) = files.values()
    result = read_image_list(file, _parse_line, "path count x y width height ...", TRAITS, context)
    result = replace(result, box_format="xywh")
    background_file = next(filter(is_file, map(Path(file).with_name, _BACKGROUND_FILE_NAMES)), None)
    if background_file is None:
        return result
    if Path(file) == context.path:
        message = _("The background images in {file} are not included.", background_file.name)
        return result.add_finding(FindingCode.UNREAD_FILE, "info", message, _("To include them, give the directory."))
    listed_names = set(result.images.identifiers)
    background_names = dict.fromkeys(read_data_lines([str(background_file)], context)[0])
    return replace(
        result,
        images=result.images.append_images([name for name in background_names if name not in listed_names]),
        source=replace(result.source, files=(file, str(background_file))),
    )


def _parse_line(line: str) -> tuple[str, list[ListedBox]]:
    image_name, tokens = split_image_path(line)
    box_count, *numbers = parse_numbers(tokens)
    if len(numbers) != 4 * box_count or box_count % 1:
        raise ValueError(f"{len(numbers)} numbers follow a box count of {box_count}")
    return image_name, [ListedBox(_CLASS_NAME, numbers[start : start + 4]) for start in range(0, len(numbers), 4)]
