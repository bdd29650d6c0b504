"""Validate one set and its predictions. Errors in the data are collected instead of raised."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gtkit.alignment.boxes import apply_pixel_convention, report_degenerate_boxes
from gtkit.alignment.classes import align_classes
from gtkit.alignment.images import join_images
from gtkit.alignment.labels import resolve_truth_labels
from gtkit.alignment.pipeline import align_sets
from gtkit.alignment.preprocessing import preprocess_sets
from gtkit.commands.check.problems import Problem, build_row_problems, collect_recorded_problems
from gtkit.commands.check.rules.boxes import check_box_conventions, find_duplicates, find_out_of_bounds_boxes
from gtkit.commands.check.rules.labels import add_empty_directories
from gtkit.commands.check.rules.names import find_repeated_image_names, find_similar_classes
from gtkit.commands.check.rules.segmentations import (
    find_box_segmentation_mismatches,
    find_invalid_segmentations,
    find_malformed_segmentations,
)
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, InputError, Severity, format_value
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.finding_codes import FindingCode
from gtkit.core.segmentation import parse_segmentations
from gtkit.core.source import to_display_path
from gtkit.formats.class_names import is_numbered
from gtkit.formats.loading import convert_os_errors
from gtkit.i18n.message import _
from gtkit.options.input import InputOptions
from gtkit.options.matching import MatchingOptions
from gtkit.options.scoring import WindowMatchingOptions
from gtkit.reporting.gallery.image_store import open_image_store
from gtkit.transforms.image_sizes import find_image_files
from gtkit.utils.arrays import BoolArray, IntArray, take_with_fill
from gtkit.utils.normalization import normalize_id

# Other commands tolerate these findings. In ground truth, they have the following severities.
_GROUND_TRUTH_SEVERITIES: dict[str, Severity] = {
    FindingCode.INVERTED_BOX: "error",
    FindingCode.EMPTY_BOX: "error",
    FindingCode.REPEATED_ANNOTATION_ID: "error",
    FindingCode.DANGLING_ID: "error",
    FindingCode.PIXEL_CONVENTION: "warning",
    FindingCode.ROTATED_BOX: "info",
}
_NO_ROWS = np.empty(0, np.intp)


class SetCheck:
    """The problems of `subject`, and the problems of `predictions` against it."""

    def __init__(self, subject: AnnotationSet, predictions: AnnotationSet | None, options: InputOptions) -> None:
        self.options, self._loaded_sets = options, [subject] if predictions is None else [subject, predictions]
        self._errors: list[Finding] = []
        # A single set may be a model's output, to which fewer rules apply.
        has_no_predictions = subject.verdict is None and (subject.score is None or len(np.unique(subject.score)) == 1)
        self.is_ground_truth = has_no_predictions and not subject.source.traits.holds_results
        self.subject, *others = self._preprocess_sets()
        self.predictions = others[0] if others else None
        if self.subject.boxes is None:
            self.subject = add_empty_directories(self.subject)
        if options.classes:
            resolved = resolve_truth_labels(self.subject, options, is_classifier=False)
            self.subject = align_classes(resolved, resolved.take(_NO_ROWS), options)[0]
        self.image_store = open_image_store(self.subject, options.images)

    @cached_property
    def image_paths(self) -> Sequence[str | None]:
        """The file of each image of `subject`: under `options.images`, or else where the reader found it."""
        if self.options.images is None:
            return self.subject.images.image_paths or [None] * len(self.subject.images)
        with convert_os_errors(Path(self.options.images)):
            return find_image_files(self.subject, Path(self.options.images), follow_symlinks=True)

    def find_problems(self) -> list[Problem]:
        """Return the problems that need no other file of the dataset."""
        problems = [*self._check_set(self.subject, self.is_ground_truth)]
        if self.predictions is not None:
            problems += self._check_predictions(self.predictions)
        problems += [Problem.from_findings([finding]) for finding in self._errors]
        if self.image_store:
            problems += [
                Problem(finding, [""] * len(images), images)
                for finding, images in self.image_store.collect_findings().items()
            ]
        return problems

    def _preprocess_sets(self) -> list[AnnotationSet]:
        """Preprocess the sets jointly, to share image sizes and names. On error, do so separately or not at all."""
        sets = self._loaded_sets
        truth_count = int(self.is_ground_truth)
        protocol = self._loaded_sets[0].source.traits.default_protocol
        try:
            return preprocess_sets(sets[:truth_count], sets[truth_count:], self.options, protocol)
        except InputError as error:
            self._record_error(error)
        preprocessed = []
        for index, annotation_set in enumerate(sets):
            try:
                preprocessed += preprocess_sets(
                    [annotation_set] * (index < truth_count),
                    [annotation_set] * (index >= truth_count),
                    self.options,
                    protocol,
                )
            except InputError as error:
                self._record_error(error)
                preprocessed.append(apply_pixel_convention(annotation_set, protocol))
        return preprocessed

    def _record_error(self, error: InputError) -> None:
        # These are errors in the call, not in the data.
        if error.finding.code in (FindingCode.BAD_OPTION, FindingCode.UNREADABLE) or not error.finding.file:
            raise error
        finding = replace(error.finding, file=to_display_path(error.finding.file))
        # Several steps may raise for the same cause.
        if all((recorded.code, recorded.file) != (finding.code, finding.file) for recorded in self._errors):
            self._errors.append(finding)

    def _check_set(self, annotations: AnnotationSet, is_ground_truth: bool) -> Iterator[Problem]:
        empty_set, is_inverted = annotations.take(_NO_ROWS), annotations.xywh[:, 2:].min(axis=1) < 0
        if is_ground_truth:  # inverted corners were already swapped, unless there were too many
            message = _("The width or height is negative in {records}.")
            remedy = _("Correct the corners, or the layout.")
            rows = np.flatnonzero(is_inverted)
            yield from build_row_problems(
                annotations, rows, FindingCode.INVERTED_BOX, "error", message, remedy, [""] * len(rows)
            )
            annotations = annotations.take(~is_inverted)
        try:
            checked_sets = report_degenerate_boxes(
                *((annotations, empty_set) if is_ground_truth else (empty_set, annotations))
            )
            annotations = checked_sets[not is_ground_truth]
        except InputError as error:
            self._record_error(error)
        for problem in collect_recorded_problems(annotations):
            severity = _GROUND_TRUTH_SEVERITIES.get(problem.finding.code) if is_ground_truth else None
            yield replace(problem, finding=replace(problem.finding, severity=severity or problem.finding.severity))
        yield from find_repeated_image_names(annotations)
        if annotations.score is not None:
            rows = np.flatnonzero((annotations.score < 0) | (annotations.score > 1 + 1e-6))
            message = _("The score is outside 0..1 in {records}.")
            remedy = _("Give other commands a threshold with --score.")
            details = (_("The score is {score:g}.", score) for score in annotations.score[rows].tolist())
            yield from build_row_problems(
                annotations, rows, FindingCode.SCORE_NEEDED, "warning", message, remedy, details
            )
        if annotations.boxes is None:
            return
        segmentations = parse_segmentations(annotations.fields.get(SEGMENTATION_FIELD) or [None] * len(annotations))
        yield from find_out_of_bounds_boxes(annotations, is_ground_truth)
        yield from find_duplicates(annotations, segmentations, is_ground_truth)
        yield from find_malformed_segmentations(annotations, segmentations)
        if is_ground_truth:
            yield from check_box_conventions(annotations)
            yield from find_invalid_segmentations(annotations, segmentations)
            yield from find_box_segmentation_mismatches(annotations, segmentations)

    def _check_predictions(self, predictions: AnnotationSet) -> list[Problem]:
        alignment_problems = self._check_alignment(predictions)
        try:
            images = join_images(self.subject, predictions)
        except InputError:  # the alignment has already recorded this error
            images = np.full(len(predictions.images), -1)
        if predictions.images.sizes is None and self.subject.images.sizes is not None:
            sizes = take_with_fill(self.subject.images.sizes, images, 0)
            predictions = replace(predictions, images=replace(predictions.images, sizes=sizes))
        problems = [*self._check_set(predictions, False), *find_similar_classes(predictions)]
        index_by_id = self._loaded_sets[0].classes.index_by_id
        is_unknown_class = np.array(
            [normalize_id(id_) not in index_by_id for id_ in predictions.classes.display_names], bool
        )
        problems += self._expand_unknown_error(
            "image", predictions, images < 0, predictions.images.display_names, predictions.image
        )
        if index_by_id and is_numbered(predictions.classes):
            problems += self._expand_unknown_error(
                "class", predictions, is_unknown_class, predictions.classes.display_names, predictions.label
            )
        reported_codes = {FindingCode.EXTRA_IMAGES, *(problem.finding.code for problem in problems)}
        return problems + [problem for problem in alignment_problems if problem.finding.code not in reported_codes]

    def _expand_unknown_error(
        self,
        entity: str,
        predictions: AnnotationSet,
        is_unknown: BoolArray,
        display_names: Sequence[str],
        indices: IntArray,
    ) -> Iterator[Problem]:
        """Replace the recorded unknown-image or unknown-class error by a problem with one row per prediction."""
        rows = np.flatnonzero(take_with_fill(is_unknown, indices, False))
        for error in [finding for finding in self._errors if finding.code == f"unknown-{entity}" and len(rows)]:
            self._errors.remove(error)
            template = _("The truth has no image {name}.") if entity == "image" else _("The truth has no class {name}.")
            details = [template.format(format_value(display_names[index])) for index in indices[rows].tolist()]
            yield Problem(error, details, annotations=predictions, rows=rows)

    def _check_alignment(self, predictions: AnnotationSet) -> list[Problem]:
        """Align the sets as `evaluate` does. After an error, retry with options that bypass it."""
        truth, loaded_predictions = self._loaded_sets
        options: dict[str, Any] = {field.name: getattr(self.options, field.name) for field in fields(self.options)}
        retry_options: dict[str, dict[str, Any]] = {
            FindingCode.UNKNOWN_IMAGE: {"unknown_images": "skip"},
            FindingCode.MISSING_IMAGES: {"missing_images": "empty"},
            FindingCode.SIZE_CONFLICT: {"pred_units": "pixels"},
            FindingCode.SHIFTED_CLASSES: {"shift_ids": 0},
            FindingCode.UNKNOWN_CLASS: {
                "classes": self.subject.classes.display_names,
                "shift_ids": self.options.shift_ids or 0,
            },
            FindingCode.WRONG_LAYOUT: {"truth_boxes": self.subject.box_format, "pred_boxes": predictions.box_format},
        }
        is_classifier = loaded_predictions.boxes is None or loaded_predictions.verdict is not None
        options_class = WindowMatchingOptions if truth.boxes is None else MatchingOptions
        if truth.boxes is None and len(self.subject.used_classes) == 2 and not len(loaded_predictions.classes):
            # Whichever class the bare scores are for, the sets join alike.
            options["positive"] = self.subject.classes.display_names[self.subject.used_classes[-1]]
        while True:
            try:
                aligned = align_sets(truth, loaded_predictions, options_class(**options), is_classifier=is_classifier)
                return list(collect_recorded_problems(aligned.predictions))
            except InputError as error:
                if error.finding.code not in {finding.code for finding in self._errors}:
                    self._record_error(error)
                if error.finding.code not in retry_options:
                    return []
                options |= retry_options.pop(error.finding.code)
