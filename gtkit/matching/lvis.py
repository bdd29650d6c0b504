"""Federated labels, as in LVIS and Open Images: predictions of a class that an image does not verify are ignored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.finding_codes import FindingCode
from gtkit.geometry.areas import compute_object_areas
from gtkit.i18n.message import _, format_count
from gtkit.utils.arrays import BoolArray, IntArray, sort_unique
from gtkit.utils.normalization import normalize_id

VERIFIED_CLASSES_FIELD, CLASS_KEY_FIELD = "verified_class_keys", "class_key"
"""The image field and the class field that hold image-level labels, in place of LVIS's lists and class ids."""


def drop_empty_objects(truth: AnnotationSet) -> AnnotationSet:
    """Return `truth` without its zero-area objects, as LVIS does, and with a finding if there were any."""
    if not len(rows := np.flatnonzero(compute_object_areas(truth) <= 0)):
        return truth
    message = _("Left out, as LVIS does: {annotations} with no area.", format_count(len(rows), "annotation"))
    return truth.add_finding(FindingCode.NO_AREA, "info", message, rows=rows).take(compute_object_areas(truth) > 0)


@dataclass(frozen=True)
class LvisLabelCoverage:
    """The (image, class) cells that `truth` verifies, each encoded as one integer."""

    truth: AnnotationSet

    def is_verified(self, predictions: AnnotationSet) -> BoolArray:
        """Mark the `predictions` whose class is annotated in their image, or is listed as absent from it."""
        return np.isin(self._encode_cells(predictions), self._verified_cells)

    def is_exhaustive(self, predictions: AnnotationSet) -> BoolArray:
        """Mark the `predictions` whose class is exhaustively annotated in their image."""
        return np.isin(self._encode_cells(predictions), self.exhaustive_cells)

    @cached_property
    def exhaustive_cells(self) -> IntArray:
        """The cells in which every object is annotated."""
        partial_cells = self._read_listed_cells("not_exhaustive_category_ids", "id")
        return self._verified_cells[~np.isin(self._verified_cells, partial_cells)]

    @property
    def unverified_image_counts(self) -> IntArray:
        """Per class, the number of images in which it is not verified."""
        class_count = len(self.truth.classes)
        return len(self.truth.images) - np.bincount(self._verified_cells % class_count, minlength=class_count)

    @cached_property
    def _verified_cells(self) -> IntArray:
        has_image_labels = "image_labels" in self.truth.inferences
        fields = (VERIFIED_CLASSES_FIELD, CLASS_KEY_FIELD) if has_image_labels else ("neg_category_ids", "id")
        return sort_unique(np.append(self._encode_cells(self.truth), self._read_listed_cells(*fields)))

    def _encode_cells(self, annotations: AnnotationSet) -> IntArray:
        cells: IntArray = annotations.image.astype(np.int64) * len(self.truth.classes) + annotations.label
        return cells

    def _read_listed_cells(self, field: str, id_field: str) -> IntArray:
        classes, id_lists = self.truth.classes, self.truth.images.fields.get(field) or ()
        labels = {
            normalize_id(id_): label for label, id_ in enumerate(classes.fields.get(id_field) or ()) if id_ is not None
        }
        cells = ((image, labels.get(normalize_id(id_))) for image, ids in enumerate(id_lists) for id_ in ids or ())
        return np.array([image * len(classes) + label for image, label in cells if label is not None], np.int64)
