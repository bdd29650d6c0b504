"""The CSV of keras-retinanet: no header, and rows of `path,x1,y1,x2,y2,class`."""

from collections.abc import Mapping

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.format_traits import FormatTraits
from gtkit.formats.context import LoadContext
from gtkit.formats.datasets.image_lists import ListedBox, parse_numbers, read_image_list
from gtkit.formats.datasets.signatures import split_cells
from gtkit.utils.normalization import is_image_file

TRAITS = FormatTraits("keras-retinanet", "objects_only")


def read_retinanet(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read the one CSV file in `files`, reporting invalid lines to `context`."""
    (file,) = files.values()
    return read_image_list(file, _parse_line, "path,x1,y1,x2,y2,class", TRAITS, context)


def _parse_line(line: str) -> tuple[str, list[ListedBox]]:
    image_name, *cells = split_cells(line)
    if not any(cells) and (cells or is_image_file(image_name)):  # trailing tabs have been stripped
        return image_name, []
    if not image_name or len(cells) not in (5, 6) or not cells[4]:
        raise ValueError(f"cells {cells} are not four corners, a class and an optional score")
    score = parse_numbers(cells[5:]) if cells[-1] else []
    return image_name, [ListedBox(cells[4], parse_numbers(cells[:4]), *score)]
