"""Recognize in-memory inputs by duck typing, and tell one set from a collection of sets."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from gtkit.utils.normalization import is_image_file

_COLUMN_KEYS = ("boxes", "masks", "labels", "scores")


def has_attributes(value: object, *names: str) -> bool:
    """Return whether the attributes `names` all exist on `value`."""
    return all(hasattr(value, name) for name in names)


def is_detections(value: object) -> bool:
    """Return whether `value` is supervision's `Detections`."""
    return has_attributes(value, "xyxy", "confidence", "class_id")


def is_key_points(value: object) -> bool:
    """Return whether `value` is supervision's `KeyPoints`."""
    return has_attributes(value, "xy", "class_id", "data")


def is_detection_dataset(value: object) -> bool:
    """Return whether `value` is supervision's `DetectionDataset` or `KeyPointsDataset`."""
    return hasattr(value, "classes") and isinstance(getattr(value, "annotations", None), Mapping)


def is_ultralytics_result(value: object) -> bool:
    """Return whether `value` is Ultralytics' `Results`."""
    return has_attributes(value, "boxes", "names", "orig_shape")


def is_row_dataset(value: object) -> bool:
    """Return whether `value` is a Hugging Face `Dataset` of images with objects."""
    features = getattr(value, "features", None)
    return isinstance(features, Mapping) and "objects" in features


def get_coco_dataset(value: object) -> Mapping[str, Any] | None:
    """Return the COCO dict that `value` is or holds, as `pycocotools.COCO` and torchvision's `CocoDetection` do."""
    dataset = getattr(getattr(value, "coco", value), "dataset", value)
    if not isinstance(dataset, Mapping) or not isinstance(dataset.get("annotations"), list | tuple):
        return None
    return dataset if len(dataset) == 1 or "images" in dataset or "categories" in dataset else None


def is_coco_record(value: object) -> bool:
    """Return whether `value` is one COCO result or annotation."""
    has_coco_key = isinstance(value, Mapping) and any(key in value for key in ("category_id", "bbox", "segmentation"))
    return has_coco_key and not is_image(value)


def is_pipeline_record(value: object) -> bool:
    """Return whether `value` is one object from a Hugging Face detection pipeline."""
    return isinstance(value, Mapping) and isinstance(box := value.get("box"), Mapping) and "xmin" in box


def is_image(value: Any) -> bool:
    """Return whether `value` holds the objects of one image, or is a dict of arrays stacked over images."""
    if isinstance(value, list | tuple):
        return bool(value) and is_pipeline_record(value[0])
    if not isinstance(value, Mapping):
        return is_detections(value) or is_key_points(value) or is_ultralytics_result(value)
    # A dict of sets may have the same keys, but its values are inputs.
    if "objects" in value or ("annotations" in value and "image_id" in value):
        return not _is_input(value.get("objects"))
    keys = [key for key in _COLUMN_KEYS if key in value]
    return bool(keys) and not any(_is_input(value[key]) for key in keys)


def is_image_key(key: object) -> bool:
    """Return whether `key` is an integer, or a file name with an image extension."""
    return isinstance(key, Integral) or is_image_file(str(key))


def is_single_set(value: Any) -> bool:
    """Return whether `value` is one in-memory set, as opposed to a path or a list or dict of sets."""
    if is_image(value) or is_detection_dataset(value) or is_row_dataset(value) or get_coco_dataset(value) is not None:
        return True
    if isinstance(value, Mapping):
        has_file_names = all(is_image_key(key) and not isinstance(key, Integral) for key in value)
        first_item = _find_first_item(value.values())
        return is_image(first_item) or (bool(value) and has_file_names and isinstance(first_item, list | tuple))
    if not isinstance(value, list | tuple) or not value:
        return False
    first_item = _find_first_item(value)
    return is_empty_list(first_item) or is_coco_record(first_item) or is_image(first_item)


def is_annotation_object(value: object) -> bool:
    """Return whether `value` is an in-memory set of annotations, as opposed to a table or an array of labels."""
    # pandas exposes any column or index label as an attribute.
    return not hasattr(value, "iloc") and is_single_set(value)


def is_empty_list(value: object) -> bool:
    """Return whether `value` is a list or tuple without items."""
    return isinstance(value, list | tuple) and not value


def _is_input(value: Any) -> bool:
    """Return whether `value` is a path, a table, a loaded set or an in-memory set, and so no column of an image."""
    if isinstance(value, list | tuple):
        first_item = _find_first_item(value)
        return is_image(first_item) or (is_coco_record(first_item) and "image_id" in first_item)
    is_loaded = hasattr(value, "source") or hasattr(value, "columns")
    return isinstance(value, str | os.PathLike) or is_loaded or get_coco_dataset(value) is not None


def _find_first_item(items: Iterable[Any]) -> Any:
    """Return the first of `items` that is not an empty list, which may be either an image or a set."""
    return next((item for item in items if not is_empty_list(item)), [])
