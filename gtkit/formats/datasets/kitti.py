"""KITTI object labels and results: a file per image, with a class and 14 numbers per line, and a score in results."""

from collections.abc import Mapping

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, ImageCatalog
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import build_annotation_set
from gtkit.formats.context import LoadContext
from gtkit.formats.datasets.column_fields import build_column_fields
from gtkit.formats.line_parser import find_most_common, parse_lines
from gtkit.i18n.message import make_noun
from gtkit.utils.arrays import Array, FloatArray

_DONT_CARE = "DontCare"
TRAITS = FormatTraits(
    "KITTI", "objects_only", has_fixed_box_format=True, has_continuous_pixels=True, ignore_region_class=_DONT_CARE
)

_LINE_FORM = "class truncated occluded alpha left top right bottom height width length x y z rotation_y"
_LABEL_NUMBER_COUNT = 14
_3D_FIELD_NAMES = ("height_3d", "width_3d", "length_3d", "x_3d", "y_3d", "z_3d", "rotation_y")


def read_kitti(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read `files`, which are paths by image key, reporting invalid lines to `context`."""
    lines = parse_lines(list(files.values()), context)
    number_count = find_most_common(lines.trailing_number_count, (_LABEL_NUMBER_COUNT, _LABEL_NUMBER_COUNT + 1))
    has_scores = number_count > _LABEL_NUMBER_COUNT
    lines = lines.reject_lines(lines.trailing_number_count != number_count, _LINE_FORM + " score" * has_scores, context)
    numbers = lines.take_columns(lines.count - number_count, number_count)
    names = [text.rsplit(None, number_count)[0] for text in lines.text]
    is_region = np.array([name.lower() == _DONT_CARE.lower() for name in names], bool)
    return build_annotation_set(
        Source(context.path, TRAITS, tuple(lines.files), make_noun("line")),
        ImageCatalog(list(files), is_explicit=True),
        lines.file,
        [_DONT_CARE if flag else name for name, flag in zip(names, is_region.tolist(), strict=True)],
        lines.line,
        numbers[:, 3:7].copy(),
        crowd=is_region,  # KITTI too divides the intersection with a region by the area of the prediction
        ignored=is_region,
        score=numbers[:, -1].copy() if has_scores or (not len(lines) and context.role == "predictions") else None,
        fields=build_column_fields(_extract_field_columns(numbers)),
    )


def _extract_field_columns(numbers: FloatArray) -> dict[str, Array]:
    return {
        "truncated": numbers[:, 0] > 0,
        "occluded": np.isin(numbers[:, 1], (1, 2)),  # 3 means unknown
        "truncation": numbers[:, 0],
        "occlusion": numbers[:, 1],
        "alpha": numbers[:, 2],
        **{name: numbers[:, index] for index, name in enumerate(_3D_FIELD_NAMES, 7)},
    }
