"""Match the annotations of several annotators, none of whom is the ground truth, and build their consensus."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gtkit.alignment.checks.relatedness import check_class_names, check_relatedness
from gtkit.alignment.coverage import get_image_listing, list_image_names
from gtkit.alignment.label_sets import count_image_labels, drop_empty_labels, infer_multi_label
from gtkit.alignment.symmetric import SymmetricAlignment, align_symmetric, prepare_label_sets
from gtkit.commands.agree.disputes import UNDECIDED, Disputes
from gtkit.commands.agree.split import MISSING_IMAGES_REMEDY, check_annotator_count, split_by_annotator
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, InputError, format_examples
from gtkit.core.extra_fields import SEGMENTATION_FIELD, ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.object_flags import FIELD_FLAGS, get_flag
from gtkit.core.source import Source
from gtkit.geometry.registry import GEOMETRIES
from gtkit.i18n.message import _, format_count, make_noun
from gtkit.matching.image_labels import PooledLabels, PooledMultiLabels
from gtkit.matching.multi_annotator import PooledAnnotations
from gtkit.metrics.agreement.image_labels import LabelAlpha, PairwiseLabelAgreement
from gtkit.metrics.agreement.krippendorff import KrippendorffAlpha
from gtkit.metrics.agreement.pairwise import PairwiseAgreement
from gtkit.metrics.agreement.voting import NO_OBJECT_LABEL, Votes
from gtkit.options.symmetric import AgreeOptions
from gtkit.utils.arrays import IntArray, indices_to_mask


class AgreementAnalysis:
    """The agreement statistics, disputes and consensus of `sets`. Annotators are sorted by name."""

    def __init__(self, sets: Mapping[str, AnnotationSet], options: AgreeOptions) -> None:
        self.options = options
        self.inputs = dict(zip(sets, prepare_label_sets(list(sets.values()), options), strict=True))
        self._has_boxes = next(iter(sets.values())).boxes is not None
        annotator_sets = self._resolve_annotator_sets()
        self.is_multi_label = requires_label = False
        if not self._has_boxes:
            annotator_sets = {name: drop_empty_labels(labels) for name, labels in annotator_sets.items()}
            self.is_multi_label = options.multi_label or infer_multi_label(annotator_sets.values())
            has_choice = any(len(labels.used_classes) > 1 for labels in annotator_sets.values())
            requires_label = has_choice and not self.is_multi_label and options.missing_policy != "empty"
        if requires_label:  # each image takes one of several classes, so one without a label was not annotated
            annotator_sets = {
                name: labels.select_images(count_image_labels(labels) > 0) for name, labels in annotator_sets.items()
            }
        alignment = align_symmetric(list(annotator_sets.values()), options, is_scored=True)
        self.names = sorted(annotator_sets)
        order = [list(annotator_sets).index(name) for name in self.names]
        self.alignment = replace(
            alignment,
            sets=[alignment.sets[index] for index in order],
            lists_image=alignment.lists_image[order],
            lists_class=alignment.lists_class[order],
        )
        if options.missing_policy is None and not requires_label and not (options.by and self._has_boxes):
            _check_missing_files([annotator_sets[name] for name in self.names], self.alignment)
        pool_class = PooledAnnotations
        if not self._has_boxes:
            # Two spellings of one image's name may have given it a second label.
            self.is_multi_label = self.is_multi_label or infer_multi_label(alignment.sets)
            pool_class = PooledMultiLabels if self.is_multi_label else PooledLabels
        self.pooled = pool_class.from_sets(self.alignment.sets, self.alignment.lists_image, options.iou)
        self.votes = Votes(self.pooled)
        self.pairwise, self.alpha = _compute_statistics(self.votes)
        self.disputes = Disputes(self.votes)
        findings = [*self._check_relatedness(), *self._check_coverage(), *self._check_empty_boxes()]
        has_explicit_classes = all(annotation_set.classes.is_explicit for annotation_set in annotator_sets.values())
        check_class_names(alignment, has_explicit_classes, options)
        workbook_path = None if options.decisions is None else Path(options.decisions)
        self.decisions = self.disputes.read_decisions(workbook_path, options.carry_over)
        self.findings = [*self.decisions.findings, *findings, *self.alignment.findings]

    @cached_property
    def proposed_labels(self) -> IntArray:
        """Per object, the class index that the vote proposes, or `NO_OBJECT_LABEL`."""
        return self.votes.compute_proposals(self.options.quorum)

    @cached_property
    def consensus_labels(self) -> IntArray:
        """Per object, the class index or `NO_OBJECT_LABEL`, after the decisions are applied."""
        labels, is_decided = self.proposed_labels.copy(), self.decisions.labels != UNDECIDED
        labels[self.disputes.object_indices[is_decided]] = self.decisions.labels[is_decided]
        return labels

    @cached_property
    def consensus(self) -> AnnotationSet:
        """The consensus set. Boxes are medians. Segmentations cannot be averaged, so the medoid is used."""
        pooled, votes, uses_segmentations = (
            self.pooled,
            self.votes,
            GEOMETRIES[self.options.geometry].uses_segmentations,
        )
        medoids = pooled.boxes.take(votes.medoid_rows)
        sources = [annotation_set.source for annotation_set in self.inputs.values()]
        files = tuple(file for source in sources for file in source.files)
        versions = {file: version for source in sources for file, version in source.versions.items()}
        objects = replace(
            medoids,
            source=Source(Path("consensus"), FormatTraits("consensus"), files, make_noun("object"), versions=versions),
            record=np.arange(1, len(medoids) + 1),
            label=self.consensus_labels,
            boxes=medoids.boxes
            if uses_segmentations or medoids.keypoints or medoids.boxes is None
            else votes.median_boxes,
            crowd=votes.compute_majority(pooled.boxes.crowd),
            ignored=votes.compute_majority(pooled.boxes.ignored),
            fields=ExtraFields(self._get_consensus_field),
            findings=(),
        )
        is_covered = pooled.image_coverage.sum(axis=0) > 0
        return objects.take(self.consensus_labels != NO_OBJECT_LABEL).select_images(is_covered)

    def _get_consensus_field(self, field: str) -> Sequence[Any] | None:
        if field in FIELD_FLAGS:
            return self._compute_majority_flag(field)
        if field == SEGMENTATION_FIELD and GEOMETRIES[self.options.geometry].uses_segmentations:
            return self._get_medoid_segmentations()
        return None

    def _compute_majority_flag(self, flag: str) -> list[bool] | None:
        """Return the majority value of `flag` per object. Only the sets that record `flag` vote."""
        pooled, flags = self.pooled, [get_flag(annotation_set, flag) for annotation_set in self.alignment.sets]
        if all(values is None for values in flags):
            return None
        ballots = np.zeros(len(pooled.boxes))
        for index, values in enumerate(flags):
            if values is not None:
                rows = np.flatnonzero(pooled.annotator == index)
                ballots[rows] = np.where(values[pooled.source_row[rows]], 1, -1)
        majority: list[bool] = (
            (np.bincount(pooled.object_index, ballots) >= 0) & (np.bincount(pooled.object_index, ballots > 0) > 0)
        ).tolist()
        return majority

    def _get_medoid_segmentations(self) -> Sequence[Any]:
        segmentations = [
            annotation_set.fields.get(SEGMENTATION_FIELD) or [None] * len(annotation_set)
            for annotation_set in self.alignment.sets
        ]
        rows = self.votes.medoid_rows
        return [
            segmentations[index][row]
            for index, row in zip(self.pooled.annotator[rows], self.pooled.source_row[rows], strict=True)
        ]

    def _resolve_annotator_sets(self) -> Mapping[str, AnnotationSet]:
        options, annotator_sets = self.options, self.inputs
        if options.by is not None:
            if len(annotator_sets) > 1:
                message = _("--by splits one set, and {count} were given.", len(annotator_sets))
                remedy = _("Omit --by to treat each set as one annotator.")
                raise InputError(FindingCode.BAD_OPTION, message, remedy)
            # For labels, whether a missing image is ambiguous depends on the sets that result.
            missing_policy = options.missing_policy or (None if self._has_boxes else "skip")
            annotator_sets = split_by_annotator(next(iter(annotator_sets.values())), options.by, missing_policy)
        check_annotator_count(len(annotator_sets))
        if (options.quorum or 0) > len(annotator_sets):
            valid_values = _("at most {count}, the number of annotators", len(annotator_sets))
            raise options.make_option_error("quorum", valid_values)
        return annotator_sets

    def _check_relatedness(self) -> list[Finding]:
        if not self._has_boxes:
            return []
        counts = self.pairwise.by_pair
        paired_count = int(np.sum(counts["matched"] + counts["relabelled"]))
        max_paired_count = paired_count + int(np.minimum(counts["only_a"], counts["only_b"]).sum())
        return check_relatedness(
            self.alignment, paired_count, max_paired_count, self.options.iou, requires_same_images=True
        )

    def _check_empty_boxes(self) -> list[Finding]:
        findings = []
        for annotation_set in self.alignment.sets if GEOMETRIES[self.options.geometry].is_box_only else ():
            if len(rows := np.flatnonzero(annotation_set.xywh[:, 2:].min(axis=1) <= 0)):
                message = _("Boxes with no width or height match nothing: {boxes}.", format_count(len(rows), "box"))
                remedy = _("Correct or remove them.", context="boxes")
                findings.append(
                    annotation_set.add_finding(FindingCode.EMPTY_BOX, "warning", message, remedy, rows).findings[-1]
                )
        return findings

    def _check_coverage(self) -> list[Finding]:
        coverage, findings = self.pooled.image_coverage, []
        annotator_counts = coverage.sum(axis=0)
        if isolated_names := [
            name
            for name, has_image in zip(self.names, coverage, strict=True)
            if not (annotator_counts[has_image] > 1).any()
        ]:
            message = _(
                "Nothing can be said of {names}, who had no image that another annotator had.",
                format_examples(isolated_names),
            )
            remedy = _("Check the images' names.")
            findings.append(Finding(FindingCode.LONE_ANNOTATOR, "warning", message, remedy=remedy))
        if len(rows := np.flatnonzero((annotator_counts > 0) & (annotator_counts < len(coverage)))):
            names = format_examples(self.alignment.images.display_names[row] for row in rows.tolist())
            message = _(
                "Not every annotator had {images}: {examples}. Each counts for those who did.",
                format_count(len(rows), "image"),
                names,
            )
            remedy = _("If a set leaves out the images in which nothing was found, give --all-images.")
            findings.append(Finding(FindingCode.ABSENT_IMAGES, "info", message, remedy=remedy))
        return findings


def _compute_statistics(votes: Votes) -> tuple[PairwiseAgreement, KrippendorffAlpha]:
    if isinstance(votes.pool, PooledLabels):
        return PairwiseLabelAgreement(votes.pool), LabelAlpha(votes, votes.pool)
    return PairwiseAgreement(votes.pool), KrippendorffAlpha(votes)


def _check_missing_files(annotation_sets: Sequence[AnnotationSet], alignment: SymmetricAlignment) -> None:
    """Raise `InputError` if a set lacks annotated images, and its format does not list the images that it covers."""
    has_objects = np.any([indices_to_mask(aligned.image, len(alignment.images)) for aligned in alignment.sets], axis=0)
    for annotation_set, is_listed in zip(annotation_sets, alignment.lists_image, strict=True):
        if get_image_listing(annotation_set) != "complete" and (
            names := list_image_names(alignment.images, has_objects & ~is_listed)
        ):
            message = _(
                "This lacks {images} that others have labelled: {examples}.",
                format_count(len(names), "image"),
                format_examples(names),
            )
            raise InputError(FindingCode.MISSING_IMAGES, message, MISSING_IMAGES_REMEDY, annotation_set.source.path)
