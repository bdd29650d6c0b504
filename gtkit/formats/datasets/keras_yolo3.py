"""The list of keras-yolo3: a line per image, with its path and then `x1,y1,x2,y2,class_id` for each box."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.format_traits import FormatTraits
from gtkit.formats.class_names import apply_class_names, find_names_file
from gtkit.formats.context import LoadContext
from gtkit.formats.datasets.image_lists import ListedBox, parse_numbers, read_image_list, split_image_path
from gtkit.io.filesystem import is_file
from gtkit.utils.normalization import is_image_file

TRAITS = FormatTraits("keras-yolo3")

_MAX_CLASS_ID = 2**31 - 1


def read_keras_yolo3(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read the one list in `files`, reporting invalid lines to `context`."""
    (file,) = files.values()
    result = read_image_list(file, _parse_line, "path x1,y1,x2,y2,class_id ...", TRAITS, context)
    # Its converters copy the corners of VOC or of COCO unchanged, so the file has no pixel convention of its own.
    result = replace(result, pixel_convention="auto")
    roboflow_file = Path(file).with_name("_classes.txt")
    names_file = roboflow_file if is_file(roboflow_file) else find_names_file(file, context.path)
    return apply_class_names(result, names_file, context) if names_file and context.options.names is None else result


def _parse_line(line: str) -> tuple[str, list[ListedBox]]:
    image_name, tokens = split_image_path(line)
    if not tokens and not is_image_file(image_name):
        raise ValueError(f"line {line!r} is neither an image path nor has a box")
    return image_name, list(map(_parse_box, tokens))


def _parse_box(token: str) -> ListedBox:
    numbers = parse_numbers(token.split(","))
    if len(numbers) not in (5, 6) or numbers[4] % 1 or abs(numbers[4]) > _MAX_CLASS_ID:
        raise ValueError(f"token {token!r} is not four corners, a class id and an optional score")
    return ListedBox(str(int(numbers[4])), numbers[:4], *numbers[5:])
