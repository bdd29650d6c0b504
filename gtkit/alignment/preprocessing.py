"""Apply the input options to each annotation set, before the sets are joined."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gtkit.alignment.boxes import apply_pixel_convention, sort_box_corners
from gtkit.alignment.checks.annotation_passes import resolve_annotation_passes
from gtkit.alignment.checks.box_format import check_normalized_boxes
from gtkit.alignment.checks.unmapped_columns import check_group_columns
from gtkit.alignment.images import apply_image_ids
from gtkit.alignment.list_order import join_lists_by_index
from gtkit.alignment.scale import add_unlabelled_images, unify_scale
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import Protocol
from gtkit.formats.class_names import apply_class_names, rename_classes, shift_class_ids
from gtkit.formats.loading import convert_os_errors
from gtkit.i18n.message import _
from gtkit.options.input import InputOptions, parse_pairs
from gtkit.transforms.image_names import rename_images
from gtkit.transforms.image_sizes import apply_box_options
from gtkit.utils.normalization import casefold_name, to_alphanumeric_key
lazy from gtkit.alignment.checks.label_tables import check_unread_coordinates
lazy from gtkit.alignment.class_directories import identify_image_files


def preprocess_sets(
    labels: Sequence[AnnotationSet], predictions: Sequence[AnnotationSet], options: InputOptions, protocol: Protocol
) -> list[AnnotationSet]:
    """Return `labels` and then `predictions`, with class names applied and all boxes in one scale.

    The scale is pixels if the image sizes are known. `protocol` sets the pixel convention unless `options` does.
    """
    sets = join_lists_by_index([*labels, *predictions], options)
    labels, predictions = sets[: len(labels)], sets[len(labels) :]
    _check_column_options(sets, options)
    for index, annotation_set in enumerate([*labels, *predictions]):
        check_group_columns(annotation_set, options, is_prediction=index >= len(labels))
    if any(annotation_set.boxes is None for annotation_set in labels):
        for annotation_set in labels:
            if annotation_set.boxes is None:
                check_unread_coordinates(annotation_set, options)
        sets = identify_image_files([*labels, *predictions])
        labels, predictions = sets[: len(labels)], sets[len(labels) :]
    for annotation_set in labels if options.truth_boxes is None else ():
        check_normalized_boxes(annotation_set, "--truth-boxes", options)
    for annotation_set in predictions if options.pred_boxes is None else ():
        check_normalized_boxes(annotation_set, "--pred-boxes", options)
    labels = [
        apply_box_options(annotation_set, options.truth_boxes, options.truth_units, options.pixels)
        for annotation_set in labels
    ]
    predictions = [
        apply_box_options(annotation_set, options.pred_boxes, options.pred_units, options.pixels)
        for annotation_set in predictions
    ]
    predictions = [_apply_id_options(annotation_set, labels, options) for annotation_set in predictions]
    labels, predictions = (
        [
            rename_images(resolve_annotation_passes(annotation_set, options), options.rename_images)
            for annotation_set in sets
        ]
        for sets in (labels, predictions)
    )
    with convert_os_errors(Path(options.images or "")):
        labels = [add_unlabelled_images(annotation_set, predictions, options) for annotation_set in labels]
        sets = _apply_name_options(unify_scale(labels, predictions, options), options)
    sets = [apply_pixel_convention(annotation_set, protocol) for annotation_set in sets]
    return [
        *(sort_box_corners(annotation_set, "--truth-boxes") for annotation_set in sets[: len(labels)]),
        *sets[len(labels) :],
    ]


def _check_column_options(sets: Sequence[AnnotationSet], options: InputOptions) -> None:
    """Raise `InputError` if --column names a column that none of `sets` has."""
    column_names = [column_name for annotation_set in sets for column_name in annotation_set.source.column_names]
    for role, column_name in parse_pairs(options.columns):
        if (
            column_names
            and (role, column_name) != ("none", "score")
            and to_alphanumeric_key(column_name) not in map(to_alphanumeric_key, column_names)
        ):
            remedy = _("Give --column one of {examples}.", format_examples(column_names, 20))
            raise InputError(
                FindingCode.BAD_OPTION, _("No table has a column {title}.", format_value(column_name)), remedy
            )


def _apply_id_options(
    predictions: AnnotationSet, labels: Sequence[AnnotationSet], options: InputOptions
) -> AnnotationSet:
    """Apply --image-ids and --shift-ids to `predictions`."""
    if labels:
        predictions = replace(
            predictions, images=apply_image_ids(labels[0].images, predictions.images, options.image_ids)
        )
    return shift_class_ids(predictions, options.shift_ids)


def _apply_name_options(sets: list[AnnotationSet], options: InputOptions) -> list[AnnotationSet]:
    """Apply --names and --rename to `sets`."""
    if (names := options.names_source) is not None:
        named_sets = [apply_class_names(annotation_set, names, encoding=options.encoding) for annotation_set in sets]
        if all(map(operator.is_, named_sets, sets, strict=True)) and any(
            annotation_set.source.traits.has_class_list_file for annotation_set in sets
        ):
            message = _("--names was not used, as every input has class names of its own.")
            named_sets[0] = named_sets[0].add_finding(
                FindingCode.UNUSED_NAMES, "warning", message, _("To change a name, give --rename OLD=NEW.")
            )
        sets = named_sets
    new_names = dict(parse_pairs(options.rename))
    class_names = (
        list(dict.fromkeys(name for annotation_set in sets for name in annotation_set.classes.display_names))
        if new_names
        else []
    )
    for old_name, new_name in new_names.items():
        # If the model never predicted the class, only the new name occurs, in the truth.
        if {casefold_name(old_name), casefold_name(new_name)}.isdisjoint(map(casefold_name, class_names)):
            remedy = _("Give --rename one of {examples}.", format_examples(class_names, 20))
            raise InputError(
                FindingCode.UNKNOWN_CLASS, _("There is no class {name} to rename.", format_value(old_name)), remedy
            )
        if casefold_name(old_name) not in map(casefold_name, class_names):
            message = _("No input has the class {name} that --rename names.", format_value(old_name))
            sets[0] = sets[0].add_finding(
                FindingCode.UNUSED_RENAME,
                "warning",
                message,
                _("The classes are {examples}.", format_examples(class_names, 20)),
            )
    return [rename_classes(annotation_set, new_names) for annotation_set in sets] if new_names else sets
