"""Bring all sets' boxes to one scale, with the image sizes that any of them has."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gtkit.alignment.images import join_images, match_images
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import UNKNOWN
from gtkit.core.inference import Inference
from gtkit.i18n.message import _, format_count
from gtkit.options.input import InputOptions
from gtkit.transforms.image_sizes import (
    apply_units,
    fill_image_sizes,
    fill_sizes_from_options,
    find_image_files,
    report_empty_images,
)
from gtkit.transforms.units import is_normalized, parse_deferred_resize, undo_resize
from gtkit.utils.arrays import IntArray, indices_to_mask, take_with_fill


def add_unlabelled_images(
    labels: AnnotationSet, predictions: Sequence[AnnotationSet], options: InputOptions
) -> AnnotationSet:
    """Return `labels` with the images of `predictions` that it lacks and that `options.images` holds.

    YOLO needs no label file for an empty image, so such an image is part of the truth.
    """
    is_stated = options.image_set is not None or options.unknown_policy is not None
    if options.images is None or is_stated or not labels.source.traits.omits_empty_label_files:
        return labels
    for other in predictions:
        is_model_output = other.score is not None or other.verdict is not None or not other.images.is_explicit
        if is_model_output and (is_unknown := match_images(labels.images, other.images) == UNKNOWN).any():
            paths = find_image_files(other, Path(options.images), follow_symlinks=True)
            names = [other.images.identifiers[index] for index in np.flatnonzero(is_unknown).tolist() if paths[index]]
            labels = replace(labels, images=labels.images.append_images(names))
            labels = report_empty_images(labels, labels.images.display_names[len(labels.images) - len(names) :])
    return labels


def unify_scale(
    labels: Sequence[AnnotationSet], predictions: Sequence[AnnotationSet], options: InputOptions
) -> list[AnnotationSet]:
    """Return `labels` and then `predictions`, all in pixels or all normalized.

    Image sizes come from the sets first, since their pixels were measured on those; then from `options` and files.
    """
    option_names = ["--truth-units"] * len(labels) + ["--pred-units"] * len(predictions)
    units = [options.truth_units] * len(labels) + [options.pred_units] * len(predictions)
    sets = _infer_units([*labels, *predictions], option_names, units)
    resizes = list(map(parse_deferred_resize, units))
    has_given_sizes = options.images is not None or options.image_size is not None
    unsized = [
        index
        for index, other in enumerate(sets)
        if other.is_normalized or resizes[index] or (has_given_sizes and index < len(labels))
    ]
    for index in unsized:
        sets[index] = fill_sizes_from_options(_copy_image_sizes(sets[index], sets), options)
    for index in unsized:
        sets[index] = _copy_image_sizes(sets[index], sets)
    sets = [undo_resize(other, resize) if resize else other for other, resize in zip(sets, resizes, strict=True)]
    for annotation_set in (other for other in sets if other.is_normalized):
        _check_sizes_are_known(
            annotation_set, [other for other in sets if not other.is_normalized and other.boxes is not None]
        )
    return sets


def _infer_units(
    sets: list[AnnotationSet], option_names: Sequence[str], units: Sequence[str | None]
) -> list[AnnotationSet]:
    """Mark boxes within 0..1 as normalized if every set's are. Raise if another set is in pixels."""
    are_normalized = [
        other.is_normalized or (not other.was_normalized and is_normalized(other.boxes)) for other in sets
    ]
    has_pixels = any(
        len(other) and other.boxes is not None and not normalized
        for other, normalized in zip(sets, are_normalized, strict=True)
    )
    for index, annotation_set in enumerate(sets):
        if (
            not are_normalized[index]
            or units[index] is not None
            or annotation_set.is_normalized
            or annotation_set.boxes is None
        ):
            continue
        if not has_pixels and annotation_set.pixel_convention != "continuous":
            evidence = _("The boxes lie within 0..1, so they are fractions of the image.")
            sets[index] = apply_units(annotation_set, "fractions").add_inference(
                Inference("units", "fractions", evidence, option_names[index])
            )
        elif has_pixels or any(other.is_normalized for other in sets):
            message = _(
                "The boxes are fractions of the image, such as {box}, not pixels.",
                format_value(annotation_set.boxes[0].tolist()),
            )
            remedy = _("Give {option} fractions, or {option} pixels to insist.", option_names[index])
            raise InputError(
                FindingCode.WRONG_SCALE, message, remedy, annotation_set.source.path, annotation_set.locate_row(0)
            )
    return sets


def _copy_image_sizes(annotation_set: AnnotationSet, others: Sequence[AnnotationSet]) -> AnnotationSet:
    for other in others:
        if (
            other.images.sizes is not None
            and other.images is not annotation_set.images
            and annotation_set.images.is_unsized.any()
        ):
            sizes = take_with_fill(other.images.sizes, _match_known_images(other, annotation_set), 0)
            annotation_set = fill_image_sizes(annotation_set, sizes)
    return annotation_set


def _match_known_images(reference: AnnotationSet, other: AnnotationSet) -> IntArray:
    return np.maximum(match_images(reference.images, other.images), UNKNOWN)


def _check_sizes_are_known(normalized: AnnotationSet, sets_in_pixels: Sequence[AnnotationSet]) -> None:
    """Raise `InputError` if normalized and pixel boxes would be compared on an image of unknown size."""
    is_unsized = normalized.images.is_unsized & indices_to_mask(normalized.image, len(normalized.images))
    for other in sets_in_pixels:
        has_boxes = indices_to_mask(other.image, len(other.images))
        # Bare ids are found only from their own side, so both directions are tried.
        indices = _match_known_images(normalized, other)[has_boxes]
        is_compared = indices_to_mask(indices[indices >= 0], len(is_unsized))
        is_compared |= take_with_fill(has_boxes, _match_known_images(other, normalized), False)
        if names := [
            normalized.images.display_names[index] for index in np.flatnonzero(is_unsized & is_compared).tolist()
        ]:
            join_images(other, normalized, is_unsized)  # an ambiguous name is the better explanation
            message = _(
                "The boxes are fractions of the image and those of {name} are pixels, but no size is known for "
                "{images}: {examples}.",
                other.source.name,
                format_count(len(names), "image"),
                format_examples(names),
            )
            remedy = _("Give --images DIR with the image files, or --image-size WxH if all have one size.")
            raise InputError(FindingCode.SIZE_NEEDED, message, remedy, normalized.source.path)
