"""Split one set into a set per annotator, by a field of its annotations or of its images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _, format_count
from gtkit.options.input import ImagePolicy
from gtkit.utils.arrays import BoolArray, IntArray, factorize_values, indices_to_mask
from gtkit.utils.normalization import casefold_name, normalize_id

MAX_ANNOTATORS = 500
MISSING_IMAGES_REMEDY = _(
    "If every annotator had every image, give --all-images. If each had only those in their set, give "
    "--missing-images skip."
)


def split_by_annotator(
    labels: AnnotationSet, field: str, missing_policy: ImagePolicy | None
) -> dict[str, AnnotationSet]:
    """Split `labels` by `field` into one set per annotator, restricted to the images assigned to that annotator.

    `missing_policy` says how to treat an image that an annotator did not annotate, if the file lists no assignments.
    """
    if (values := labels.fields.get(field)) is not None:
        names, annotator = _factorize_annotators(labels, field, values, np.ones(len(labels), bool), "annotation")
        coverage = np.zeros((len(names), len(labels.images)), bool)
        coverage[annotator, labels.image] = True
        if (declared_coverage := _read_declared_coverage(labels, field, names)) is not None:
            coverage |= declared_coverage
        elif missing_policy is None and (
            partial_count := np.count_nonzero(coverage.any(axis=0) & ~coverage.all(axis=0))
        ):
            message = _(
                "The file does not say who had which image, and not every annotator drew on {images}.",
                format_count(partial_count, "image"),
            )
            raise InputError(FindingCode.MISSING_IMAGES, message, MISSING_IMAGES_REMEDY, labels.source.path)
        # An image without annotations still belongs in the consensus.
        coverage |= (missing_policy == "empty") | ~coverage.any(axis=0)
    elif (values := labels.images.fields.get(field)) is not None:
        has_objects = indices_to_mask(labels.image, len(labels.images))
        names, image_annotator = _factorize_annotators(labels, field, values, has_objects, "image")
        annotator, coverage = image_annotator[labels.image], image_annotator == np.arange(len(names))[:, None]
    else:
        message = _("No annotation or image has the field {field}.", format_value(field))
        remedy = _("Give --by the field that names the annotator.")
        raise InputError(FindingCode.UNKNOWN_FIELD, message, remedy, labels.source.path)
    return {name: labels.take(annotator == index).select_images(coverage[index]) for index, name in enumerate(names)}


def check_annotator_count(count: int, file: object = "") -> None:
    """Raise `InputError` about `file` unless `count` is from 2 to `MAX_ANNOTATORS`."""
    if not 2 <= count <= MAX_ANNOTATORS:
        message = _("Agreement requires 2 to {limit} annotators, but the input has {count:,}.", MAX_ANNOTATORS, count)
        remedy = _("Give a set per annotator, or one set and --by with the field that names the annotator.")
        raise InputError(FindingCode.ANNOTATOR_COUNT, message, remedy, file)


def _factorize_annotators(
    labels: AnnotationSet, field: str, values: Sequence[Any], is_required: BoolArray, record_noun: str
) -> tuple[list[str], IntArray]:
    """Return the annotator names, and the index of each of `values` in them, or -1. Case and spacing are ignored."""
    spellings, spelling_indices = factorize_values([_parse_name(value) for value in values])
    if "" in spellings and len(rows := np.flatnonzero(is_required & (spelling_indices == spellings.index("")))):
        examples = format_examples(dict.fromkeys(repr(values[row]) for row in rows.tolist()), 3)
        message = _(
            "The field {field} does not name one annotator in {records}: it holds {examples}.",
            format_value(field),
            format_count(len(rows), record_noun),
            examples.replace("'None'", "null"),
        )
        if record_noun == "annotation":
            location = labels.locate_row(rows[0])
        else:
            location = _("image {name}", labels.images.display_names[int(rows[0])])
        remedy = _("Set the field to the annotator's name.")
        raise InputError(FindingCode.BAD_FIELD, message, remedy, labels.source.path, location)
    display_names = {casefold_name(name): name for name in sorted(spellings, reverse=True) if name}
    check_annotator_count(len(display_names), labels.source.path)
    index_by_name = {key: index for index, key in enumerate(display_names)}
    name_indices = np.array([index_by_name.get(casefold_name(name), -1) for name in spellings])
    return list(display_names.values()), name_indices[spelling_indices]


def _parse_name(value: Any) -> str:
    """Return `value` as an annotator name, or "" unless it is a string or a number."""
    if isinstance(value, str):
        return value.strip()
    return str(normalize_id(str(value))) if isinstance(value, int | float | np.number) and value == value else ""


def _read_declared_coverage(labels: AnnotationSet, field: str, names: Sequence[str]) -> BoolArray | None:
    """Return the (annotators, images) mask that an image field declares, such as `rater_list` for `rater_id`."""
    noun, index_by_name = field.removesuffix("_id"), {casefold_name(name): index for index, name in enumerate(names)}
    for key in dict.fromkeys((f"{noun}_list", f"{noun}s", f"{field}s", field, "rater_list")):
        coverage = np.zeros((len(names), len(labels.images)), bool)
        for image, entry in enumerate(labels.images.fields.get(key) or ()):
            listed_names = (
                casefold_name(_parse_name(value)) for value in (entry if isinstance(entry, list) else [entry])
            )
            coverage[[index_by_name[name] for name in listed_names if name in index_by_name], image] = True
        if coverage.any():
            return coverage
    return None
