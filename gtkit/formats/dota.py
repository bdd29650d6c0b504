"""DOTA labels: a file per image, with lines of four corners, a class and a difficult flag."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, ImageCatalog
from gtkit.core.extra_fields import SEGMENTATION_FIELD, ExtraFields
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import build_annotation_set, report_rotated_boxes
from gtkit.formats.context import LoadContext
from gtkit.formats.line_parser import Lines, compute_bounding_boxes, is_rotated
from gtkit.i18n.message import make_noun
from gtkit.utils.arrays import BoolArray, FloatArray

TRAITS = FormatTraits("DOTA", "objects_only", has_fixed_box_format=True, has_continuous_pixels=True)


def match_lines(lines: Lines) -> BoolArray:
    """Return a mask of the `lines` that have eight numbers and then a name."""
    is_text = np.isnan(lines.take_columns(0, 9))
    is_match: BoolArray = (lines.count >= 9) & ~is_text[:, :8].any(axis=1) & is_text[:, 8]
    return is_match


def read_dota(lines: Lines, images: ImageCatalog, context: LoadContext) -> AnnotationSet:
    """Build a set on `images` from `lines`, reporting invalid lines to `context`."""
    # Where most lines have a flag, a non-numeric last token is an invalid flag, not part of the class name.
    has_invalid_flag = (
        (lines.trailing_number_count == 0) & (lines.count > 9) & (np.mean(lines.trailing_number_count == 1) > 0.5)
    )
    lines = lines.reject_lines(
        ~match_lines(lines) | (lines.trailing_number_count > 1) | has_invalid_flag,
        "x1 y1 x2 y2 x3 y3 x4 y4 class difficult",
        context,
    )
    last_values = np.where(lines.trailing_number_count == 1, lines.take_columns(lines.count - 1, 1)[:, 0], 0)
    has_scores = bool((last_values % 1 != 0).any())  # some detectors write their score instead of the flag
    if has_scores:
        last_values, lines = (
            last_values[lines.trailing_number_count == 1],
            lines.reject_lines(lines.trailing_number_count == 0, "x1 ... y4 class score", context),
        )
    names = [
        " ".join(text.split()[8 : -flag_count or None])
        for text, flag_count in zip(lines.text, lines.trailing_number_count, strict=True)
    ]
    corners, source = lines.take_columns(0, 8), Source(context.path, TRAITS, tuple(lines.files), make_noun("line"))
    result = build_annotation_set(source, images, lines.file, names, lines.line, compute_bounding_boxes(corners))
    return attach_corner_polygons(
        replace(result, score=last_values) if has_scores else replace(result, ignored=last_values != 0), corners
    )


def attach_corner_polygons(annotations: AnnotationSet, corners: FloatArray) -> AnnotationSet:
    """Set the segmentation of each row of `annotations` to the polygon of its four `corners`."""
    annotations = replace(annotations, fields=ExtraFields(partial(_get_polygon_field, corners)))
    return report_rotated_boxes(annotations, np.flatnonzero(is_rotated(corners)))


def _get_polygon_field(corners: FloatArray, name: str) -> list[Any] | None:
    return [[ring] for ring in corners.tolist()] if name == SEGMENTATION_FIELD else None
