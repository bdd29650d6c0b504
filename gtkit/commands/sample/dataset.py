"""The ground truth as `sample` needs it: boxes in pixels, usable images, chosen classes and the split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from gtkit.alignment.labels import resolve_truth_labels
from gtkit.alignment.preprocessing import preprocess_sets
from gtkit.commands.sample.naming import choose_negative_label, derive_directory_names
from gtkit.commands.sample.split import Split, split_images
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet
from gtkit.core.diagnostics import Finding, InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.loading import Input, convert_os_errors, load_input
from gtkit.geometry.boxes import compute_intersection_areas
from gtkit.i18n.message import Message, _, format_count
from gtkit.options.input import parse_pairs
from gtkit.options.sample import SampleOptions
from gtkit.options.scoring import WindowMatchingOptions
from gtkit.reporting.gallery.image_store import ImageStore
from gtkit.transforms.image_sizes import fill_sizes_from_options, find_image_files
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, indices_to_mask
from gtkit.utils.normalization import casefold_name, to_alphanumeric_key


def load_truth(source: Input, options: SampleOptions) -> AnnotationSet:
    """Load `source`. If `options.images` is set, image sizes are read only from files inside that directory."""
    truth = load_input(source, options, "labels")
    if truth.source.traits.has_result_areas or truth.boxes is None or truth.verdict is not None:
        message = _("This holds predictions, or labels without boxes, but was given as the truth.")
        raise InputError(FindingCode.NOT_TRUTH, message, _("Give the labelled boxes."), truth.source.path)
    if not len(truth.images):
        raise InputError(
            FindingCode.NOT_TRUTH, _("The truth holds no images."), _("Export it again."), truth.source.path
        )
    with convert_os_errors(Path(options.images or "")):
        if options.images is not None:
            image_paths = find_image_files(truth, Path(options.images))
            truth = replace(truth, images=replace(truth.images, image_paths=image_paths))
        # Normalized boxes get their sizes in `preprocess_sets`, which first validates their format.
        return truth if truth.is_normalized else fill_sizes_from_options(truth, options.matching_options)


@dataclass(frozen=True)
class Dataset:
    truth: AnnotationSet
    """The objects of all classes, since a negative must avoid those that --class omits too."""
    options: SampleOptions
    image_store: ImageStore | None
    """None for a scan, which decodes no image."""

    @classmethod
    def from_truth(cls, truth: AnnotationSet, options: SampleOptions) -> Dataset:
        """Apply `options` to `truth`, a set from `load_truth`. Raise `InputError` if no image is usable."""
        matching_options = options.matching_options
        if options.mode == "hard-negatives":  # these may name a column or a class that only the scored windows have
            matching_options = _restrict_to_truth(matching_options, truth)
        (truth,) = preprocess_sets([truth], [], matching_options, truth.source.traits.default_protocol)
        truth = resolve_truth_labels(truth, options, is_classifier=False)
        image_store = None if options.scan or options.images is None else ImageStore(truth, options.images)
        dataset = cls(truth, options, image_store)
        dataset.check_usable_images()
        return dataset

    def check_usable_images(self) -> None:
        """Raise `InputError` if every image is known to be unusable."""
        if not self._mask_usable_images().any():
            finding = self.collect_image_findings()[0]
            raise InputError(finding.code, finding.message, finding.remedy, finding.file)

    @cached_property
    def image_sizes(self) -> FloatArray:
        """(images, 2): width and height in the pixels of the boxes, 0 where unknown."""
        sizes = self.truth.images.sizes
        return np.zeros((len(self.truth.images), 2)) if sizes is None else sizes

    @cached_property
    def is_usable(self) -> BoolArray:
        """Per image: its size is known and, unless this is a scan, its file has a valid header."""
        return self._mask_usable_images()

    def _mask_usable_images(self) -> BoolArray:
        is_usable = ~self.truth.images.is_unsized
        if self.image_store:
            self.collect_image_findings()  # reads every header
            is_usable &= [self.image_store.describe_error(index) is None for index in range(len(is_usable))]
        return is_usable

    @cached_property
    def labels(self) -> list[str]:
        """The class names, and then the label of the negatives, which NO_CLASS therefore indexes."""
        class_names = self.truth.classes.display_names
        return [*class_names, choose_negative_label(class_names)]

    @cached_property
    def directory_names(self) -> list[str]:
        """The directory of each of `labels`."""
        return derive_directory_names(self.labels[:-1], self.labels[-1])

    @cached_property
    def is_chosen_class(self) -> BoolArray:
        indices = np.array([self.truth.find_class_index(name) for name in self.options.classes], np.intp)
        return indices_to_mask(indices, len(self.truth.classes)) | (not self.options.classes)

    @cached_property
    def is_target(self) -> BoolArray:
        """Per object: it is of a chosen class, in a usable image, and neither crowd nor difficult."""
        return self.is_chosen_class[self.truth.label] & self.is_usable[self.truth.image] & ~self.truth.ignored

    @cached_property
    def split(self) -> Split:
        return split_images(self.truth.images, self.options)

    def make_windows(self, image: IntArray, boxes: FloatArray, label: IntArray | int = NO_CLASS) -> AnnotationSet:
        """Return a set over the catalogs of `truth`, with a row per item of `image`, `boxes` (xywh) and `label`."""
        truth, flags = self.truth, np.zeros(len(image), bool)
        labels = np.full(len(image), label, np.int32)
        return AnnotationSet(
            truth.source, truth.images, truth.classes, image, labels, np.arange(len(image)), boxes, flags, flags
        )

    def mask_visible(self, annotations: AnnotationSet) -> BoolArray:
        """Return a mask of the rows of `annotations` whose box covers a positive area of its image."""
        sizes = self.image_sizes[annotations.image]
        return compute_intersection_areas(annotations.xywh, np.hstack([np.zeros_like(sizes), sizes])) > 0

    def collect_image_findings(self) -> list[Finding]:
        """Return the findings on images that are skipped, rescaled, or used without their EXIF rotation."""
        images, findings = self.truth.images, []
        if self.image_store is None:
            names = [images.display_names[index] for index in np.flatnonzero(images.is_unsized).tolist()]
            message = _describe_skipped_images(names) + " " + _("The image size is unknown.")
            remedy = _("Give --images DIR or --image-size WxH.")
            finding = Finding(FindingCode.SIZE_NEEDED, "warning", message, self.truth.source.name, remedy=remedy)
            return [finding] if names else []
        for finding, names in self.image_store.collect_findings().items():
            # The store describes what a gallery does with an unusable file.
            if cause := self.image_store.describe_error(images.display_names.index(names[0])):
                finding = replace(finding, message=_describe_skipped_images(names) + " " + cause)
            findings.append(finding)
        return findings


def _describe_skipped_images(names: Sequence[str]) -> Message:
    return _("Skipped {images}: {examples}.", format_count(len(names), "image"), format_examples(names))


def _restrict_to_truth(options: WindowMatchingOptions, truth: AnnotationSet) -> WindowMatchingOptions:
    """Return `options` without the items of `columns` and `rename` whose column or class `truth` lacks."""
    column_keys = set(map(to_alphanumeric_key, truth.source.column_names))
    class_keys = set(map(casefold_name, truth.classes.display_names))
    columns = [
        f"{role}={name}" for role, name in parse_pairs(options.columns) if to_alphanumeric_key(name) in column_keys
    ]
    rename = [
        f"{old}={new}" for old, new in parse_pairs(options.rename) if options.names or casefold_name(old) in class_keys
    ]
    return replace(options, columns=columns, rename=rename)
