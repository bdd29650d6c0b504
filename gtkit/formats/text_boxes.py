"""A text file per image, with lines of `class [score] x1 y1 x2 y2 [difficult]`."""

from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog, ImageCatalog
from gtkit.core.format_traits import FormatTraits
from gtkit.core.inference import Inference
from gtkit.core.source import Source
from gtkit.formats.builder import build_annotation_set
from gtkit.formats.class_names import apply_class_names, find_names_file
from gtkit.formats.context import LoadContext
from gtkit.formats.line_parser import Lines, find_most_common
from gtkit.i18n.message import _, make_noun
from gtkit.transforms.units import is_normalized
from gtkit.utils.arrays import FloatArray
from gtkit.utils.normalization import normalize_id

TRAITS = FormatTraits(_("text"), "objects_only", has_guessed_box_format=True)

_NON_FINITE_TOKENS = ("nan", "-nan", "inf", "-inf", "null")
"""In the position of the score, these are invalid scores rather than the end of the class name."""


def read_text_boxes(lines: Lines, images: ImageCatalog, context: LoadContext) -> AnnotationSet:
    """Build a set on `images` from `lines`, reporting invalid lines to `context`."""
    is_flagged = lines.trailing_number_count == 0
    is_flagged[is_flagged] = [
        lines.text[row].lower().split()[-1] == "difficult" for row in np.flatnonzero(is_flagged).tolist()
    ]
    texts = [
        text[: -len("difficult")] if flag else text for text, flag in zip(lines.text, is_flagged.tolist(), strict=True)
    ]
    all_lines, lines = lines, replace(lines, count=lines.count - is_flagged, text=texts)
    number_count = _infer_number_count(lines, context)
    # A class name may end in an integer, as "speed limit 30" does.
    preceding_values = lines.take_columns(lines.count - number_count - 1, 1)[:, 0]
    has_extra_number = (lines.trailing_number_count > number_count) & (
        (preceding_values % 1 != 0) | (preceding_values <= 1) | ~np.isnan(lines.take_columns(0, 1)[:, 0])
    )
    expected_form = "class x1 y1 x2 y2" if number_count == 4 else "class score x1 y1 x2 y2"
    multiword_indices = np.flatnonzero(lines.count > number_count + 1).tolist()
    has_extra_number[multiword_indices] |= np.array(
        [lines.text[row].split()[-number_count - 1].lower() in _NON_FINITE_TOKENS for row in multiword_indices], bool
    )
    lines = lines.reject_lines(
        (lines.trailing_number_count < number_count)
        | has_extra_number
        | (lines.trailing_number_count > number_count + 1),
        expected_form,
        context,
    )
    names = [text.rsplit(None, number_count)[0].strip('"') for text in lines.text]
    numbers, is_difficult = (
        lines.take_columns(lines.count - number_count, number_count),
        is_flagged[np.searchsorted(all_lines.start, lines.start)],
    )
    score, position = None, context.options.score_position
    if number_count == 5:
        position = position or ("last" if _are_scores(numbers[:, 4]) and not _are_scores(numbers[:, 0]) else "second")
        score, numbers = (numbers[:, 4], numbers[:, :4]) if position == "last" else (numbers[:, 0], numbers[:, 1:])
        if position == "last" and np.isin(score, (0, 1)).all() and not score.all():
            is_difficult, score = np.equal(score, 1), None
    source = Source(context.path, TRAITS, tuple(lines.files), make_noun("line"), score_position=position)
    result = build_annotation_set(
        source, images, lines.file, names, lines.line, numbers.copy(), ignored=is_difficult, pixel_convention="auto"
    )
    if all(isinstance(normalize_id(name), int) for name in result.classes.display_names):
        result = replace(result, classes=Catalog.from_ambiguous(result.classes.display_names))
        names_file = find_names_file(lines.files[0], context.path) if context.options.names is None else None
        result = apply_class_names(result, names_file, context) if names_file else result
    if is_normalized(numbers):
        evidence = _("The boxes lie within 0..1, so they are read as centre and size, in fractions of the image.")
        option = "--pred-boxes" if context.role == "predictions" else "--truth-boxes"
        result = replace(result, is_normalized=True, box_format="cxcywh", pixel_convention="continuous")
        result = result.add_inference(Inference("units", "fractions", evidence, option))
    return replace(result, score=score if score is None else score.copy())


def _infer_number_count(lines: Lines, context: LoadContext) -> int:
    """Return 5 with a score, 4 without. Integers above 1 are not scores in labels, or if other lines lack them."""
    fifth_last_values = lines.take_columns(lines.count - 5, 1)[lines.trailing_number_count == 5, 0]
    last_values = lines.take_columns(lines.count - 1, 1)[:, 0]
    starts_with_name = np.isnan(lines.take_columns(0, 1)).all() and not _are_scores(last_values)
    if (
        starts_with_name
        and ((fifth_last_values % 1 == 0) & (fifth_last_values > 1)).all()
        and (context.role == "labels" or (lines.trailing_number_count == 4).any())
    ):
        return 4
    return find_most_common(lines.trailing_number_count, (4, 5))


def _are_scores(values: FloatArray) -> bool:
    return bool(np.count_nonzero(~((values >= 0) & (values <= 1))) <= len(values) // 20)
