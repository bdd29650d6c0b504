"""The data of a set that an output format cannot hold."""

from collections.abc import Container, Iterator
from typing import NamedTuple, SupportsInt

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import format_value
from gtkit.core.extra_fields import SEGMENTATION_FIELD, FieldColumns
from gtkit.formats.splits import match_splits
from gtkit.formats.writing.fields import collect_image_fields, collect_object_fields
from gtkit.formats.writing.file_names import assign_splits
from gtkit.i18n.message import Message, _

_DESCRIPTIONS = {
    "area": _("Stored areas"),
    "box": _("Boxes replaced by the bounds of their outline"),
    "box_size": _("Box sides below one pixel"),
    "class": _("Classes without objects"),
    "class_field": _("Class field {name}"),
    "crowd": _("Crowd flags"),
    "difficult": _("Difficult flags"),
    "empty_image": _("Images without labels"),
    "field": _("Object field {name}"),
    "file_field": _("File field {name}"),
    "ignore_region": _("Ignore regions"),
    "image_directory": _("Common directories of image names"),
    "image_extension": _("Extensions of image names"),
    "image_field": _("Image field {name}"),
    "image_name": _("Image names that had to change"),
    "image_size": _("Image sizes"),
    "keypoint_score": _("Confidences of keypoints"),
    "keypoints": _("Keypoints"),
    "rejected": _("Rows with a negative verdict"),
    "score": _("Scores"),
    "segmentation": _("Outlines and masks"),
    "split": _("Membership of the split {name}"),
}


class Loss(NamedTuple):
    """One type of dropped data."""

    kind: str
    row_count: int
    """The number of objects, images or classes that had it."""
    name: str = ""
    """The name of the field or the split."""

    @property
    def description(self) -> Message:
        template = _DESCRIPTIONS[self.kind]
        return template.format(format_value(self.name)) if "{" in template else template


def make_losses(**counts: SupportsInt) -> list[Loss]:
    """Return a loss for each nonzero item of `counts`, whose keys are kinds."""
    return [Loss(kind, int(count)) for kind, count in counts.items() if int(count)]


def count_segmentations(labels: AnnotationSet) -> int:
    """Count the objects of `labels` that have a segmentation."""
    return sum(map(bool, labels.fields.get(SEGMENTATION_FIELD) or ()))


def count_unused_classes(labels: AnnotationSet) -> int:
    """Count the classes of `labels` that no object has."""
    return len(labels.classes) - len(labels.used_classes)


def list_field_losses(
    labels: AnnotationSet,
    object_fields: Container[str] = (),
    image_fields: Container[str] = (),
    class_fields: Container[str] = (),
) -> Iterator[Loss]:
    """Yield the stored areas and extra fields of `labels`, except those that the other arguments name."""
    yield from _list_column_losses("field", collect_object_fields(labels), object_fields)
    yield from _list_column_losses("image_field", collect_image_fields(labels), image_fields)
    yield from _list_column_losses("class_field", labels.classes.fields.get_all(), class_fields)
    yield from (Loss("file_field", 1, name) for name in labels.images.read_metadata())
    yield from make_losses(area=0 if labels.area is None else np.isfinite(labels.area).sum())


def _list_column_losses(kind: str, columns: FieldColumns, written_names: Container[str]) -> Iterator[Loss]:
    for name, values in columns.items():
        if name not in written_names:
            yield Loss(kind, len(values) - values.count(None), name)


def list_split_losses(labels: AnnotationSet, *, is_standard: bool) -> Iterator[Loss]:
    """Yield the split memberships of `labels` that `assign_splits` omits with `is_standard`."""
    assigned_names = np.array(assign_splits(labels, is_standard=is_standard), object)
    for name, mask in labels.images.splits.items():
        synonyms = [assigned for assigned in set(assigned_names) if assigned and match_splits([name], assigned)]
        if image_count := np.count_nonzero(mask & ~np.isin(assigned_names, synonyms)):
            yield Loss("split", int(image_count), name)
