"""Align label sets, none of which is the ground truth, to one image catalog and one class catalog."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gtkit.alignment.boxes import sort_box_corners
from gtkit.alignment.checks.box_format import check_box_format
from gtkit.alignment.checks.class_names import check_encoding
from gtkit.alignment.checks.id_mapping import check_image_ids
from gtkit.alignment.classes import merge_classes
from gtkit.alignment.coverage import describe_size, find_size_conflicts, list_image_names, make_size_conflict_error
from gtkit.alignment.images import merge_images, record_renamed_join
from gtkit.alignment.label_sets import check_same_kind, drop_empty_labels, drop_repeated_labels, resolve_image_labels
from gtkit.alignment.labels import assign_class, check_classes_are_named, choose_only_class
from gtkit.alignment.preprocessing import preprocess_sets
from gtkit.core.annotation_set import AnnotationSet, Catalog, ImageCatalog
from gtkit.core.diagnostics import Finding, InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.geometry.registry import prepare_geometry
from gtkit.i18n.message import Message, _, format_count, join_messages
from gtkit.options.symmetric import SymmetricOptions
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, argsort_by_keys, indices_to_mask, mark_group_starts
lazy from gtkit.alignment.keypoints.pipeline import align_symmetric_keypoints
lazy from gtkit.alignment.rename_proposals import propose_renaming

# These findings say how pycocotools would score a set, and no COCO metric is computed for symmetric sets.
_PYCOCOTOOLS_CODES = (FindingCode.ANNOTATION_ID_ZERO, FindingCode.IGNORE_FLAG, FindingCode.REPEATED_ANNOTATION_ID)


@dataclass(frozen=True)
class SymmetricAlignment:
    """Aligned label sets. Images and classes are sorted by name, and the rows of each set by content."""

    sets: Sequence[AnnotationSet]
    lists_image: BoolArray
    """(sets, images): whether the set lists the image, even with no objects."""
    lists_class: BoolArray
    """(sets, classes): whether the set lists the class, even with no objects."""
    has_size_conflict: BoolArray
    """Per image, whether its size differs between the sets, which excludes its objects."""
    image_findings: Sequence[Finding]

    @property
    def images(self) -> ImageCatalog:
        return self.sets[0].images

    @property
    def classes(self) -> Catalog:
        return self.sets[0].classes

    @property
    def has_boxes(self) -> bool:
        """False if the sets label whole images."""
        return self.sets[0].boxes is not None

    @property
    def is_normalized(self) -> BoolArray:
        """Per image, whether its size is unknown and its boxes have normalized coordinates."""
        sizes, has_normalized_set = self.images.sizes, any(labels.is_normalized for labels in self.sets)
        return (
            np.zeros(len(self.images), bool)
            if sizes is None
            else np.asarray(has_normalized_set & (sizes.min(axis=1) <= 0))
        )

    @property
    def findings(self) -> list[Finding]:
        """All findings without duplicates: the sets split from one file all carry that file's findings."""
        return list(
            dict.fromkeys([*self.image_findings, *(finding for labels in self.sets for finding in labels.findings)])
        )


def prepare_label_sets(sets: Sequence[AnnotationSet], options: SymmetricOptions) -> list[AnnotationSet]:
    """Return `sets` preprocessed with `options`: every row is an object with a class, and all share one scale."""
    check_same_kind(sets)
    if sets[0].boxes is None:
        if options.geometry != "box":
            raise options.make_option_error("geometry", _("it only for sets with boxes"))
        return list(map(resolve_image_labels, preprocess_sets(sets[:1], sets[1:], options, "coco")))
    has_voc_set = any(labels.source.traits.default_protocol == "voc" for labels in sets)
    protocol = options.protocol or ("voc" if has_voc_set else "coco")
    first, *others = preprocess_sets(sets[:1], sets[1:], options, protocol)
    sets = [
        _strip_predictions(labels) for labels in (first, *(sort_box_corners(other, "--pred-boxes") for other in others))
    ]
    return [
        labels if len(labels.classes) or not len(labels) else _assign_only_class(labels, sets, options)
        for labels in sets
    ]


def align_symmetric(sets: Sequence[AnnotationSet], options: SymmetricOptions, *, is_scored: bool) -> SymmetricAlignment:
    """Join `sets`, which come from `prepare_label_sets`, over the images and classes that `options` selects.

    If `is_scored`, the sets are scored against each other, and conflicting image sizes raise `InputError`.
    """
    has_boxes = sets[0].boxes is not None
    sets = sets if has_boxes else list(map(drop_empty_labels, sets))
    for other in sets[1:]:
        if has_boxes and other.source is not sets[0].source:
            check_image_ids(sets[0], other, options)
    all_images, index_lists = merge_images(sets)
    all_images = ImageCatalog(all_images.names, all_images.ids)
    sets = [record_renamed_join(all_images, labels, indices) for labels, indices in zip(sets, index_lists, strict=True)]
    lists_image = np.array([indices_to_mask(indices, len(all_images)) for indices in index_lists])
    is_selected = _select_images(lists_image, options, is_scored)
    _check_common_images(sets, lists_image & is_selected)
    sizes, has_size_conflict = _merge_sizes(
        sets, index_lists, all_images, (lists_image.sum(axis=0) > 1) & is_selected, options, is_scored
    )
    lists_image[0] |= options.unknown_policy == "empty"
    lists_image[0 if is_scored else 1 :] |= options.missing_policy == "empty"
    images, new_indices = _filter_catalog(all_images, is_selected)
    image_paths = None if has_boxes else _merge_image_paths(sets, index_lists, is_selected)
    images = ImageCatalog(images.names, images.ids, True, sizes=sizes[is_selected], image_paths=image_paths)
    is_compared = is_selected & ~has_size_conflict
    sets = [
        replace(labels, images=images, image=new_indices[indices][labels.image]).take(
            is_compared[indices][labels.image]
        )
        for labels, indices in zip(sets, index_lists, strict=True)
    ]
    for other in sets[1:]:
        if has_boxes and not options.uses_keypoints and other.source is not sets[0].source:
            check_box_format(sets[0], other, options)
    sets, lists_class = _align_classes(sets, options)
    _check_decoded_names(sets)
    sets = align_symmetric_keypoints(sets, options) if options.uses_keypoints else sets
    sets = [
        _sort_rows(prepare_geometry(labels, options.geometry)) if has_boxes else drop_repeated_labels(labels)
        for labels in sets
    ]
    return SymmetricAlignment(
        sets,
        lists_image[:, is_selected],
        lists_class,
        has_size_conflict[is_selected],
        _report_excluded_images(all_images, ~is_selected, has_size_conflict & is_selected),
    )


def _strip_predictions(labels: AnnotationSet) -> AnnotationSet:
    """Return `labels` without scores, verdicts and rejected rows, so that every row is an object."""
    if labels.verdict is not None:
        labels = labels.take(labels.verdict)
    if labels.score is not None and (labels.score != labels.score[:1]).any():
        message = _("The set has scores. They are not used, so every box counts, however low its score.")
        labels = labels.add_finding(
            FindingCode.UNUSED_SCORES, "warning", message, _("To judge a model, use `gtkit evaluate`.")
        )
    check_classes_are_named(labels)
    findings = tuple(finding for finding in labels.findings if finding.code not in _PYCOCOTOOLS_CODES)
    return replace(labels, score=None, verdict=None, findings=findings)


def _assign_only_class(
    labels: AnnotationSet, sets: Sequence[AnnotationSet], options: SymmetricOptions
) -> AnnotationSet:
    """Assign the only class of the other `sets` to `labels`, a table with no class column."""
    used_names = {name for other in sets for name, count in other.class_counts.items() if count}
    return assign_class(labels, choose_only_class(sorted(set(options.classes) or used_names) or ["object"], labels))


def _select_images(is_listed: BoolArray, options: SymmetricOptions, is_scored: bool) -> BoolArray:
    """Return a mask of the images that `options` keeps. In `agree`, a missing image is skipped for that set alone."""
    is_selected = is_listed[0] | (options.unknown_policy != "skip")
    if options.missing_policy == "skip" and (options.common_images or not is_scored):
        is_selected &= is_listed[1:].all(axis=0)
    return np.asarray(is_selected)


def _check_decoded_names(sets: Sequence[AnnotationSet]) -> None:
    set_counts = Counter(index for annotation_set in sets for index in annotation_set.used_classes)
    names = [sets[0].classes.display_names[index] for index, count in set_counts.items() if count == 1]
    if len(unmatched := [name for name in names if not name.isascii()]) > 1:
        check_encoding(sets, unmatched)


def _check_common_images(sets: Sequence[AnnotationSet], is_listed: BoolArray) -> None:
    if not (is_listed.sum(axis=0) > 1).any():
        examples = join_messages("; ", map(_describe_images, sets[:2]))
        message = _("The sets have no image in common: {examples}.", examples)
        remedy = _("Check that the files belong together, and that they call each image by the same name.")
        remedy += propose_renaming(sets[0].images, sets[1].images)
        raise InputError(FindingCode.NO_COMMON_IMAGES, message, remedy)


def _describe_images(labels: AnnotationSet) -> Message:
    examples = format_examples(labels.images.display_names, 3)
    file_name = labels.source.name
    return _("{file} has {examples}", file_name, examples) if examples else _("{file} has none", file_name)


def _merge_sizes(
    sets: Sequence[AnnotationSet],
    index_lists: Sequence[IntArray],
    images: ImageCatalog,
    is_shared: BoolArray,
    options: SymmetricOptions,
    is_scored: bool,
) -> tuple[FloatArray, BoolArray]:
    """Return each image's size, 0 where no set knows it, and whether the sets conflict on it."""
    sizes, is_conflicting = np.zeros((len(images), 2)), np.zeros(len(images), bool)
    sized_sets = [
        (labels, indices, labels.images.sizes)
        for labels, indices in zip(sets, index_lists, strict=True)
        if labels.images.sizes is not None
    ]
    for _labels, indices, set_sizes in sized_sets:
        is_conflicting[indices[find_size_conflicts(sizes[indices], set_sizes)]] = options.pred_units is None
        sizes[indices] = np.where(sizes[indices] > 0, sizes[indices], set_sizes)
    is_conflicting &= is_shared
    if is_conflicting.any() and (is_scored or is_conflicting[is_shared].all()):
        index = int(is_conflicting.argmax())
        descriptions = [
            describe_size(labels, size)
            for labels, indices, set_sizes in sized_sets
            for size in set_sizes[indices == index]
        ]
        raise make_size_conflict_error(
            int(is_conflicting.sum()), images.display_names[index], join_messages(", ", descriptions[:5])
        )
    return sizes, is_conflicting


def _merge_image_paths(
    sets: Sequence[AnnotationSet], index_lists: Sequence[IntArray], is_selected: BoolArray
) -> list[str | None] | None:
    """Return the file of each image where `is_selected`, from the last of `sets` that has one."""
    paths = {
        index: path
        for labels, indices in zip(sets, index_lists, strict=True)
        for index, path in zip(indices.tolist(), labels.images.image_paths or (), strict=False)
        if path
    }
    return [paths.get(index) for index in np.flatnonzero(is_selected).tolist()] if paths else None


def _filter_catalog(catalog: Catalog, is_selected: BoolArray) -> tuple[Catalog, IntArray]:
    """Return the entries of `catalog` where `is_selected`, and the new index of each entry."""
    indices = np.flatnonzero(is_selected).tolist()
    ids = catalog.ids and [catalog.ids[index] for index in indices]
    return type(catalog)([catalog.identifiers[index] for index in indices], ids, True), np.cumsum(
        is_selected, dtype=np.int32
    ) - 1


def _align_classes(sets: Sequence[AnnotationSet], options: SymmetricOptions) -> tuple[list[AnnotationSet], BoolArray]:
    """Return `sets` over one class catalog, and a (sets, classes) mask of the classes that each set lists."""
    all_classes, index_lists, sets = merge_classes(sets, options)
    chosen_indices = np.array(
        [sets[0].find_class_index(name, all_classes.display_names) for name in options.classes], np.intp
    )
    is_selected = indices_to_mask(chosen_indices, len(all_classes)) | (not options.classes)
    classes, new_indices = _filter_catalog(all_classes, is_selected)
    sets = [
        replace(labels, classes=classes, label=new_indices[indices[labels.label]]).take(
            is_selected[indices[labels.label]]
        )
        for labels, indices in zip(sets, index_lists, strict=True)
    ]
    return sets, np.array(
        [indices_to_mask(indices[indices >= 0], len(all_classes))[is_selected] for indices in index_lists]
    )


def _report_excluded_images(
    images: ImageCatalog, is_excluded: BoolArray, has_size_conflict: BoolArray
) -> list[Finding]:
    findings = []
    if names := list_image_names(images, has_size_conflict):
        message = _(
            "Left out: {images} whose size differs between the sets: {examples}.",
            format_count(len(names), "image"),
            format_examples(names),
        )
        findings.append(
            Finding(FindingCode.SIZE_CONFLICT, "warning", message, remedy=_("Check for rotated or resized images."))
        )
    if names := list_image_names(images, is_excluded):
        message = _(
            "Left out: {images} that not every set has: {examples}.",
            format_count(len(names), "image"),
            format_examples(names),
        )
        findings.append(Finding(FindingCode.ABSENT_IMAGES, "info", message))
    return findings


def _sort_rows(labels: AnnotationSet) -> AnnotationSet:
    """Sort the rows by image, box, class, flags and segmentation, so that file order cannot affect results."""
    keys = [labels.image, *labels.xywh.T, labels.label, labels.crowd, labels.ignored]
    order = argsort_by_keys(*keys)
    if labels.shapes is not None and not (is_group_start := mark_group_starts(*(key[order] for key in keys))).all():
        tied_indices = np.flatnonzero(~(is_group_start & np.roll(is_group_start, -1)))
        segmentation_ranks = np.unique(
            [str(shape) for shape in labels.shapes[order[tied_indices]]], return_inverse=True
        )[1]
        order[tied_indices] = order[tied_indices][
            argsort_by_keys(np.cumsum(is_group_start)[tied_indices], segmentation_ranks)
        ]
    return labels.take(order)
