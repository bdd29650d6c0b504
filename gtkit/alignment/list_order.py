"""The image join for in-memory lists whose images have no id and no name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.extra_fields import LIST_INDEX_FIELD
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference
from gtkit.i18n.message import _, format_count
from gtkit.options.input import InputOptions
from gtkit.utils.arrays import IntArray


def join_lists_by_index(sets: Sequence[AnnotationSet], options: InputOptions) -> list[AnnotationSet]:
    """Give all `sets` the image keys of the first, if any of them is a list of images without keys.

    Raise `InputError` unless the order is unambiguous: all are lists of one length, or all have a single image. A file
    does not qualify, since loaders iterate its images in different orders. `options.image_ids` overrides this.
    """
    unnamed_sets = [annotations for annotations in sets if annotations.source.traits.image_sequence == "unnamed"]
    if not unnamed_sets or options.image_ids == "from-0":
        return list(sets)
    first, *others = sets
    path = unnamed_sets[0].source.path
    remedy = _('Give every image an id: as "image_id" in its dict, or as its key in a dict of images.')
    for annotations in sets:
        if annotations.source.traits.image_sequence is None and len(annotations.images) != 1:
            message = _(
                "The images have no ids or names, and {file} is not a list with the same order.",
                annotations.source.name,
            )
            remedy += _(' If they are in the order of the truth\'s ids, or else of its names, give image_ids="from-0".')
            raise InputError(FindingCode.UNKNOWN_IMAGE, message, remedy, path)
        if len(annotations.images) != len(first.images):
            message = _(
                "Images without ids or names are joined by index, but one input has {first:,} and another {second:,}.",
                len(first.images),
                len(annotations.images),
            )
            raise InputError(FindingCode.UNKNOWN_IMAGE, message, remedy, path)
    named_orders = {
        tuple(annotations.images.identifiers[row] for row in _argsort_by_list_index(annotations))
        for annotations in sets
        if annotations.source.traits.image_sequence == "named"
    }
    if len(named_orders) > 1:
        message = _("The images have no ids or names, and the other lists differ in their images or their order.")
        raise InputError(FindingCode.UNKNOWN_IMAGE, message, remedy, path)
    return [first, *(_copy_image_keys(first, annotations) for annotations in others)]


def _argsort_by_list_index(annotations: AnnotationSet) -> IntArray:
    """Return the catalog indices of the images of `annotations`, in the order of the caller's list."""
    is_list = annotations.source.traits.image_sequence is not None
    return np.argsort((is_list and annotations.images.fields.get(LIST_INDEX_FIELD)) or [0])


def _copy_image_keys(reference: AnnotationSet, other: AnnotationSet) -> AnnotationSet:
    reference_rows = np.empty(len(other.images), np.intp)
    reference_rows[_argsort_by_list_index(other)] = _argsort_by_list_index(reference)
    keys = reference.images.take(reference_rows)
    images = replace(other.images, names=keys.names, ids=keys.ids, aliases=None, identifier_type="explicit")
    evidence = _("The lists are joined by index: {images}.", format_count(len(images), "image"))
    return replace(other, images=images).add_inference(Inference("image_ids", "index", evidence, "--image-ids"))
