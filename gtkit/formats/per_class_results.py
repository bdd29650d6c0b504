"""Results with a file per class and lines of `image score box`, as the VOC and DOTA challenges take them."""

import re
from dataclasses import replace

from gtkit.core.annotation_set import AnnotationSet, ImageCatalog
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import build_annotation_set
from gtkit.formats.context import LoadContext
from gtkit.formats.dota import attach_corner_polygons
from gtkit.formats.line_parser import Lines, compute_bounding_boxes, find_most_common
from gtkit.i18n.message import _, make_noun
from gtkit.io.member_names import strip_gzip_suffix
from gtkit.utils.arrays import factorize_values

VOC_TRAITS = FormatTraits(_("Pascal VOC results"), holds_results=True)
DOTA_TRAITS = FormatTraits(_("DOTA results"), has_fixed_box_format=True, has_continuous_pixels=True, holds_results=True)

_FILE_NAME = re.compile(r"(?:comp\d.*?_det_[^_]+|det_(?:test|val|train|trainval)|Task[12])_(.+)\.txt", re.IGNORECASE)
_LINE_FORMS = {5: "image score xmin ymin xmax ymax", 9: "image score x1 y1 x2 y2 x3 y3 x4 y4"}


def parse_class_name(filename: str) -> str | None:
    """Return the class in a `filename` such as `comp4_det_test_cat.txt`, or None if it has another form."""
    match = _FILE_NAME.fullmatch(strip_gzip_suffix(filename))
    return match and match[1]


def read_per_class_results(lines: Lines, class_names: list[str], context: LoadContext) -> AnnotationSet:
    """Build a set from `lines` and the `class_names` of their files, reporting invalid lines to `context`."""
    number_count = find_most_common(lines.trailing_number_count, _LINE_FORMS)
    lines = lines.reject_lines(lines.trailing_number_count < number_count, _LINE_FORMS[number_count], context)
    lines = lines.reject_lines(
        (lines.trailing_number_count > number_count) & (lines.trailing_number_count.min(initial=99) == number_count),
        _LINE_FORMS[number_count],
        context,
    )
    image_ids, image_indices = factorize_values([text.rsplit(None, number_count)[0] for text in lines.text])
    numbers = lines.take_columns(lines.count - number_count, number_count)
    is_voc = number_count == 5 and not all("task2_" in file.lower() for file in lines.files)
    result = build_annotation_set(
        Source(context.path, VOC_TRAITS if is_voc else DOTA_TRAITS, tuple(lines.files), make_noun("line")),
        ImageCatalog.from_ambiguous(image_ids),
        image_indices,
        [class_names[file] for file in lines.file.tolist()],
        lines.line,
        numbers[:, 1:] if number_count == 5 else compute_bounding_boxes(numbers[:, 1:]),
        score=numbers[:, 0].copy(),
    )
    if number_count == 9:
        return attach_corner_polygons(result, numbers[:, 1:])
    return replace(result, pixel_convention="inclusive") if is_voc else result
