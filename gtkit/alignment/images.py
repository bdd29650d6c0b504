"""The image join, for two sets or many: by name or by id, and by position only on request."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gtkit.alignment.catalogs import argsort_by_completeness, sort_merged_catalog
from gtkit.core.annotation_set import AnnotationSet, Catalog, ImageCatalog
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import AMBIGUOUS, UNKNOWN, find_candidate_names, find_copy_indices, match_ids, match_names
from gtkit.core.inference import Inference
from gtkit.core.original_names import derive_original_names, has_renamed_images
from gtkit.i18n.message import _, format_count
from gtkit.options.input import ImageIds
from gtkit.utils.arrays import BoolArray, IntArray, indices_to_mask
from gtkit.utils.normalization import normalize_id, split_path, strip_image_extension


def join_images(
    reference: AnnotationSet,
    other: AnnotationSet,
    is_required: BoolArray | None = None,
    related: Sequence[ImageCatalog] = (),
) -> IntArray:
    """Return the index in `reference.images` of each image of `other`, or UNKNOWN.

    Raises InputError if an image that `is_required` (by default, any) is ambiguous. `related` are the images of
    further sets, which may show that two directories differ.
    """
    is_required = np.ones(len(other.images), bool) if is_required is None else is_required
    indices = match_images(reference.images, other.images, is_required, related)
    _check_names_against_ids(reference, other, indices)
    if len(ambiguous := np.flatnonzero(is_required & (indices == AMBIGUOUS))):
        index = int(ambiguous[0])
        display_names = dict(zip(reference.images.identifiers, reference.images.display_names, strict=True))
        candidates = find_candidate_names(reference.images.identifiers, other.images.identifiers[index])
        if not candidates:
            _check_copies(reference, other, index)
        message = _(
            "Image {name} fits more than one image of {file}: {examples}.",
            format_value(other.images.display_names[index]),
            reference.source.name,
            format_examples(display_names[name] for name in candidates),
        )
        remedy = _("Use each image's full name, or choose a split with --image-set.")
        raise InputError(FindingCode.AMBIGUOUS_IMAGE, message, remedy, other.source.path, locate_image(other, index))
    return _resolve_collisions(reference, other, np.maximum(indices, UNKNOWN), is_required)


def match_images(
    reference: ImageCatalog,
    other: ImageCatalog,
    is_required: BoolArray | None = None,
    related: Sequence[ImageCatalog] = (),
) -> IntArray:
    """Return the index in `reference` of each image of `other`, or UNKNOWN or AMBIGUOUS.

    One naming scheme applies to all images. `is_required` and `related` are as in `join_images`.
    """
    required = slice(None) if is_required is None or not is_required.any() else is_required
    best: IntArray = np.full(len(other), UNKNOWN, np.int32)
    for indices in _try_naming_schemes(reference, other, [images.identifiers for images in related]):
        if (indices[required] != UNKNOWN).sum() > (best[required] != UNKNOWN).sum():
            best = indices
        if (best[required] != UNKNOWN).all():
            break
    return best


def merge_images(annotation_sets: Sequence[AnnotationSet]) -> tuple[Catalog, list[IntArray]]:
    """Return the image catalog of `annotation_sets` sorted by name, and each set's indices into it."""
    catalogs = [annotation_set.images for annotation_set in annotation_sets]
    # Original names come first, so that the merged catalog has them instead of hashes.
    first, *others = sorted(
        argsort_by_completeness(catalogs), key=lambda index: has_renamed_images(catalogs[index].identifiers)
    )
    merged = annotation_sets[first]
    indices_by_set: dict[int, IntArray] = {first: np.arange(len(merged.images))}
    for set_index in others:
        merged_images, set_images = merged.images, catalogs[set_index]
        indices = indices_by_set[set_index] = join_images(merged, annotation_sets[set_index], related=catalogs)
        if len(new_indices := np.flatnonzero(indices < 0)):
            indices[new_indices] = len(merged_images) + np.arange(len(new_indices))
            merged = replace(
                merged,
                images=merged_images.append_images([set_images.identifiers[index] for index in new_indices.tolist()]),
            )
    return sort_merged_catalog(merged.images.identifiers, catalogs, indices_by_set)


def record_renamed_join(reference: ImageCatalog, other: AnnotationSet, indices: IntArray) -> AnnotationSet:
    """Return `other` with an inference if some of its images joined `reference`, at `indices`, by original name."""
    images = other.images
    if images.names is None and reference.ids and images.ids and isinstance(images.ids[0], int):
        return other
    if not (has_renamed_images(images.identifiers) or has_renamed_images(reference.identifiers)):
        return other
    names, reference_names = images.identifiers, reference.identifiers
    rows = [
        row
        for row, index in enumerate(indices.tolist())
        if index >= 0
        and names[row] != reference_names[index]
        and not _is_same_file(
            *(strip_image_extension(split_path(name)[-1]) for name in (names[row], reference_names[index]))
        )
        and has_renamed_images([names[row], reference_names[index]])
    ]
    if not rows:
        return other
    evidence = _(
        "The names of {images} are joined without the hash that Label Studio or Roboflow added: {name} is {original}.",
        format_count(len(rows), "image"),
        format_value(images.display_names[rows[0]]),
        format_value(reference.display_names[indices[rows[0]]]),
    )
    return other.add_inference(Inference("image_names", "original", evidence, "--rename-images"))


def apply_image_ids(truth_images: ImageCatalog, images: ImageCatalog, image_ids: ImageIds | None) -> ImageCatalog:
    """Return `images` with numeric ids resolved against `truth_images` as `image_ids` (--image-ids) states."""
    if image_ids is None or not images.ids or (images.names and not images.is_ambiguous):
        return images
    if image_ids == "stems":
        return replace(images, names=images.identifiers, ids=None)
    if image_ids == "ids":
        return replace(images, names=None)
    by_position = dict(enumerate(truth_images.ids or truth_images.identifiers, start=int(image_ids == "from-1")))
    keys = [by_position.get(key, f"#{key}") if isinstance(key, int) else key for key in map(normalize_id, images.ids)]
    return (
        replace(images, names=None, ids=keys)
        if truth_images.ids
        else replace(images, names=list(map(str, keys)), ids=None)
    )


def locate_image(annotation_set: AnnotationSet, image_index: int) -> str:
    """Return the file location of the first record of `annotation_set` for the image at `image_index`."""
    rows = np.flatnonzero(annotation_set.image == image_index)
    return annotation_set.locate_row(rows[0]) if len(rows) else ""


def _try_naming_schemes(
    reference: ImageCatalog, other: ImageCatalog, related: Sequence[Sequence[str]]
) -> Iterator[IntArray]:
    if reference.is_explicit and (reference.names, reference.ids) == (other.names, other.ids):
        yield np.arange(len(reference), dtype=np.int32)
    are_named = reference.names is not None and other.names is not None
    if are_named:
        for names in filter(None, (reference.names, reference.aliases)):
            yield from (match_names(names, queries, related) for queries in filter(None, (other.names, other.aliases)))
    if reference.ids is not None and other.ids is not None and (not are_named or other.is_ambiguous):
        yield match_ids(reference.ids, other.ids)
        if reference.is_explicit and all(isinstance(normalize_id(image_id), int) for image_id in other.ids):
            # Numbers are the reference's own ids, unless all are its file stems.
            if not are_named and ((by_stem := match_names(reference.identifiers, other.identifiers)) >= 0).all():
                yield by_stem
            return
    if not are_named:
        for names in filter(None, (reference.identifiers, reference.aliases)):
            yield match_names(names, other.identifiers, related)


def _check_copies(reference: AnnotationSet, other: AnnotationSet, index: int) -> None:
    """Raise if several images of either set have the same original as the image of `other` at `index`."""
    for annotation_set in (other, reference):
        images = annotation_set.images
        if len(copies := find_copy_indices(images.identifiers, other.images.identifiers[index])) > 1:
            message = _(
                "Several images fit the original name {name}: {examples}. They may be augmented copies, whose boxes "
                "differ from the original's.",
                format_value(derive_original_names(other.images.display_names)[index]),
                format_examples(images.display_names[copy] for copy in copies),
            )
            remedy = _("Export the set without augmentation, or give each image its own name with --rename-images.")
            raise InputError(FindingCode.AMBIGUOUS_IMAGE, message, remedy, annotation_set.source.path)


def _check_names_against_ids(reference: AnnotationSet, other: AnnotationSet, indices: IntArray) -> None:
    """A column called `image` may hold names or ids. Raise if both match, with different results."""
    if not other.images.is_ambiguous or not reference.images.is_explicit or (indices < 0).any():
        return
    by_id = match_ids(reference.images.ids or (), other.images.identifiers)
    if (by_id >= 0).all() and len(conflicts := np.flatnonzero(by_id != indices)):
        index = int(conflicts[0])
        by_name, of_id = (
            format_value(reference.images.display_names[int(matches[index])]) for matches in (indices, by_id)
        )
        name = format_value(other.images.display_names[index])
        message = _("Image {name} may be {named} or the id of {numbered}.", name, by_name, of_id)
        raise InputError(
            FindingCode.AMBIGUOUS_IMAGE, message, _("Give --image-ids stems or --image-ids ids."), other.source.path
        )


def _resolve_collisions(
    reference: AnnotationSet, other: AnnotationSet, indices: IntArray, is_required: BoolArray
) -> IntArray:
    """Of several names that fit one image, keep the exact one and any that merely abbreviate it."""
    joined = np.flatnonzero(is_required & (indices >= 0))
    is_shared = np.bincount(indices[joined], minlength=len(reference.images)) > 1
    groups, names = defaultdict(list), other.images.identifiers
    for index in joined[is_shared[indices[joined]]].tolist():
        groups[int(indices[index])].append(index)
    unknown = []
    for target, group in groups.items():
        exact = next((index for index in group if names[index] == reference.images.identifiers[target]), None)
        retained_index = group[0] if exact is None else exact
        distinct = [index for index in group if not _is_same_file(names[index], names[retained_index])]
        if distinct and exact is None:
            first, second = (format_value(other.images.display_names[index]) for index in (retained_index, distinct[0]))
            message = _(
                "Both {first} and {second} fit {image}.",
                first,
                second,
                format_value(reference.images.display_names[target]),
            )
            remedy = _("Give each image one name in all sets.")
            raise InputError(
                FindingCode.AMBIGUOUS_IMAGE, message, remedy, other.source.path, locate_image(other, distinct[0])
            )
        unknown += distinct
    return np.where(indices_to_mask(np.array(unknown, np.intp), len(indices)), UNKNOWN, indices)


def _is_same_file(first: str, second: str) -> bool:
    """Return whether two names differ only in case, in leading zeros, or in that one omits the extension."""
    shorter, longer = sorted(("/".join(split_path(name.casefold())) for name in (first, second)), key=len)
    return normalize_id(first) == normalize_id(second) or shorter in (longer, strip_image_extension(longer))
