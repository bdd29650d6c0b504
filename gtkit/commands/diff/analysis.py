"""Match the objects of two versions of an annotation set, and classify the changes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from gtkit.alignment.checks.relatedness import check_relatedness
from gtkit.alignment.symmetric import align_symmetric, prepare_label_sets
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding
from gtkit.core.finding_codes import FindingCode
from gtkit.core.object_flags import encode_comparable_flags
from gtkit.i18n.message import _, format_count
from gtkit.matching.assignment import clear_flags
from gtkit.matching.correspondence import VersionMatcher
from gtkit.matching.image_labels import LabelVersionMatcher
from gtkit.options.symmetric import DiffOptions
from gtkit.utils.arrays import (
    BoolArray,
    IntArray,
    argmin_by_group,
    argsort_by_keys,
    indices_to_mask,
    scatter_with_fill,
    take_with_fill,
)

CHANGE_TYPES = ("unchanged", "moved", "relabelled", "added", "removed")
UNCHANGED, MOVED, RELABELLED, ADDED, REMOVED = range(len(CHANGE_TYPES))

ASSUMED_IMAGE_SIDE = 1_000  # pixels, where an image's size is unknown
_MIN_SUCCESSOR_PROPORTION = 0.9
_MIN_SUCCESSOR_COUNT = 5


@dataclass(frozen=True)
class ClassChange:
    """A change to a whole class."""

    change: Literal["renamed", "merged", "added", "removed"]
    old: int
    new: int
    """Indices into the class catalog, or -1."""
    object_count: int


class DiffAnalysis:
    """The changes from `old` to `new`.

    Arrays have one row per object of either version: first the paired objects, then the removed, then the added.
    """

    def __init__(self, old: AnnotationSet, new: AnnotationSet, options: DiffOptions) -> None:
        self.options, self.inputs = options, prepare_label_sets([old, new], options)
        self.alignment = alignment = align_symmetric(self.inputs, options, is_scored=False)
        self.is_shared_image: BoolArray = (
            alignment.lists_image[0] & alignment.lists_image[1] & ~alignment.has_size_conflict
        )
        flags, flag_findings = encode_comparable_flags(alignment.sets)
        orders = [
            argsort_by_keys(version.image, *version.xywh.T, version.label, version_flags)
            for version, version_flags in zip(alignment.sets, flags, strict=True)
        ]
        self.old, self.new = (
            clear_flags(version.take(order)) for version, order in zip(alignment.sets, orders, strict=True)
        )
        old_flags, new_flags = (version_flags[order] for version_flags, order in zip(flags, orders, strict=True))
        pixel_size = np.where(alignment.is_normalized, 1 / ASSUMED_IMAGE_SIDE, 1)
        self.matcher = (
            VersionMatcher(
                self.old,
                self.new,
                old_flags,
                new_flags,
                pixel_size,
                self.is_shared_image,
                options.iou,
                options.tolerance,
            )
            if alignment.has_boxes
            else LabelVersionMatcher(self.old, self.new)
        )
        pairs = self.matcher.pairs
        removed = np.flatnonzero(~indices_to_mask(pairs.truth, len(self.old)))
        added = np.flatnonzero(~indices_to_mask(pairs.prediction, len(self.new)))
        self.old_index = np.concatenate([pairs.truth, removed, np.full(len(added), -1)])
        self.new_index = np.concatenate([pairs.prediction, np.full(len(removed), -1), added])
        self.image = np.concatenate([self.old.image[pairs.truth], self.old.image[removed], self.new.image[added]])
        self.old_label, self.new_label = self._take_old_and_new(self.old.label, self.new.label)
        self.old_flags, self.new_flags = self._take_old_and_new(old_flags, new_flags)
        self.findings = [*self._collect_findings(), *flag_findings, *alignment.findings]

    @cached_property
    def is_paired(self) -> BoolArray:
        return (self.old_index >= 0) & (self.new_index >= 0)

    @cached_property
    def is_moved(self) -> BoolArray:
        """Per object, whether it moved, regardless of its class."""
        return indices_to_mask(np.flatnonzero(~self.matcher.is_unmoved), len(self.image))

    @cached_property
    def is_flag_changed(self) -> BoolArray:
        is_changed: BoolArray = self.is_paired & (self.old_flags != self.new_flags)
        return is_changed

    @cached_property
    def change_type(self) -> IntArray:
        """Per object, an index into `CHANGE_TYPES`."""
        conditions = [self.old_index < 0, self.new_index < 0, self.old_label != self.new_label, self.is_moved]
        return np.select(conditions, [ADDED, REMOVED, RELABELLED, MOVED], UNCHANGED)

    @cached_property
    def is_image_change(self) -> BoolArray:
        """Per object, whether it was added or removed together with its image."""
        return ~self.is_shared_image.take(self.image)

    @cached_property
    def is_class_change(self) -> BoolArray:
        """Per object, whether its class changed only because that class was renamed or merged."""
        return self.is_paired & np.equal(take_with_fill(self._successor_class, self.old_label, -1), self.new_label)

    @cached_property
    def is_possibly_moved(self) -> BoolArray:
        """Per object, whether it is unpaired but has a same-size counterpart, and so may have moved far."""
        pairs = self.matcher.same_size_pairs
        return np.isin(self.old_index, pairs.truth) | np.isin(self.new_index, pairs.prediction)

    @cached_property
    def counts(self) -> dict[str, int]:
        return dict(zip(CHANGE_TYPES, np.bincount(self.change_type, minlength=len(CHANGE_TYPES)).tolist(), strict=True))

    @cached_property
    def details(self) -> dict[str, int]:
        """The counts that subdivide or overlap `counts`."""
        masks = {
            "flag_changed": self.is_flag_changed,
            "relabelled_and_moved": (self.change_type == RELABELLED) & self.is_moved,
            "relabelled_with_class": self.is_class_change,
            "added_with_image": (self.change_type == ADDED) & self.is_image_change,
            "removed_with_image": (self.change_type == REMOVED) & self.is_image_change,
            "possibly_moved": (self.change_type == REMOVED) & self.is_possibly_moved,
        }
        return {key: int(mask.sum()) for key, mask in masks.items()}

    @cached_property
    def relabellings(self) -> tuple[IntArray, IntArray, IntArray]:
        """The old class, the new class and the object count of each class transition."""
        class_count, rows = max(len(self.old.classes), 1), self.change_type == RELABELLED
        cell, count = np.unique(
            self.old_label[rows].astype(np.int64) * class_count + self.new_label[rows], return_counts=True
        )
        return cell // class_count, cell % class_count, count

    @cached_property
    def class_changes(self) -> list[ClassChange]:
        successor, class_count = self._successor_class, len(self._successor_class)
        old_counts, new_counts = (np.bincount(version.label, minlength=class_count) for version in (self.old, self.new))
        transferred_counts = np.bincount(self.old_label[self.is_class_change], minlength=class_count)
        predecessor_counts = np.bincount(successor[successor >= 0], minlength=class_count)
        changes = [
            ClassChange(
                "merged" if old_counts[new] or predecessor_counts[new] > 1 else "renamed",
                old,
                new,
                int(transferred_counts[old]),
            )
            for old, new in enumerate(successor.tolist())
            if new >= 0
        ]
        # A format without a list of classes cannot show one that has no objects.
        has_explicit_classes = all(version.classes.is_explicit for version in self.inputs)
        in_old, in_new = self.alignment.lists_class
        is_added = in_new & ~in_old & (predecessor_counts == 0) & (has_explicit_classes | (new_counts > 0))
        is_removed = in_old & ~in_new & (successor < 0) & (has_explicit_classes | (old_counts > 0))
        added, removed = np.flatnonzero(is_added).tolist(), np.flatnonzero(is_removed).tolist()
        changes += [ClassChange("added", -1, row, int(new_counts[row])) for row in added]
        return changes + [ClassChange("removed", row, -1, int(old_counts[row])) for row in removed]

    @cached_property
    def _successor_class(self) -> IntArray:
        """Per class that is no longer used, the class that received nearly all its objects, or -1."""
        class_count, (old, new, count) = len(self.old.classes), self.relabellings
        best = argmin_by_group(old, -count)
        old, new, count = old[best], new[best], count[best]
        paired_counts, compared_counts = (
            np.bincount(self.old_label[rows], minlength=class_count) for rows in (self.is_paired, self._is_compared)
        )
        # One relabelled object is no evidence of a rename, unless its class was also removed from the catalog.
        min_counts = np.where(
            self.alignment.lists_class[1], _MIN_SUCCESSOR_COUNT, 1 if self.inputs[1].classes.is_explicit else 2
        )
        is_successor = (
            (count >= min_counts[old])
            & (count >= _MIN_SUCCESSOR_PROPORTION * paired_counts[old])
            & (2 * count >= compared_counts[old])
        )
        is_successor &= ~indices_to_mask(self.new.label, class_count)[old]
        return scatter_with_fill(new[is_successor], old[is_successor], class_count, -1)

    @property
    def _is_compared(self) -> BoolArray:
        return (self.old_index >= 0) & ~self.is_image_change

    def _take_old_and_new(self, old: IntArray, new: IntArray) -> tuple[IntArray, IntArray]:
        return take_with_fill(old, self.old_index, -1), take_with_fill(new, self.new_index, -1)

    def _collect_findings(self) -> list[Finding]:
        if not self.alignment.has_boxes:
            return []
        max_paired_count = min(
            np.count_nonzero(self.is_shared_image[version.image]) for version in (self.old, self.new)
        )
        findings = check_relatedness(
            self.alignment,
            int(self.is_paired.sum()),
            int(max_paired_count),
            self.options.iou,
            requires_same_images=False,
        )
        if unsized_count := np.count_nonzero(self.alignment.is_normalized & self.is_shared_image):
            message = _(
                "The size of {images} is unknown, so their boxes are shown as fractions, and a pixel is taken as "
                "1/{side:,} of the image.",
                format_count(unsized_count, "image"),
                ASSUMED_IMAGE_SIDE,
            )
            findings.append(
                Finding(FindingCode.NO_IMAGE_SIZE, "info", message, remedy=_("Give --images DIR or --image-size WxH."))
            )
        return findings
