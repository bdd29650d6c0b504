"""Translate each library's representation of one image to a dict with the keys of `ImageObjects`. Nothing is copied."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gtkit.core.format_traits import FormatTraits
from gtkit.formats.huggingface import KEYS_BY_FIELD
from gtkit.formats.memory.detection import (
    is_detections,
    is_image_key,
    is_key_points,
    is_pipeline_record,
    is_ultralytics_result,
)
from gtkit.formats.memory.masks import undo_letterbox
from gtkit.formats.memory.tensors import ARRAY_TRAITS, convert_to_numpy

type Fields = dict[str, Any]

_ROW_TRAITS = FormatTraits("Hugging Face", has_continuous_pixels=True)
_PIPELINE_TRAITS, _SUPERVISION_TRAITS, _ULTRALYTICS_TRAITS = (
    FormatTraits(name, has_fixed_box_format=True, has_continuous_pixels=True)
    for name in ("Hugging Face", "supervision", "Ultralytics")
)
_FLAG_KEYS = ("iscrowd", "difficult", "area")
_ARRAY_KEYS = ("boxes", "labels", "scores", "masks", "keypoints", *_FLAG_KEYS)
_ROW_KEYS = {
    "boxes": KEYS_BY_FIELD["bbox"],
    "labels": KEYS_BY_FIELD["category"],
    "scores": KEYS_BY_FIELD["score"],
    "segmentations": ["segmentation"],
} | {key: [key] for key in ("keypoints", *_FLAG_KEYS)}


RESERVED_KEYS = frozenset({"image_id", "size", "orig_size", *_ARRAY_KEYS}.union(*_ROW_KEYS.values()))
"""The keys that are no extra fields."""


def adapt_image(image: Any) -> Fields | None:
    """Return the fields of `image`, or None if its type is not supported. An absent field is None or omitted."""
    if is_detections(image):
        return _adapt_detections(image)
    if is_key_points(image):
        return _adapt_key_points(image)
    if is_ultralytics_result(image):
        return _adapt_ultralytics_result(image)
    if isinstance(image, Mapping):
        objects_key = next((key for key in ("objects", "annotations") if key in image), None)
        fields = _adapt_arrays(image) if objects_key is None else _adapt_objects(image[objects_key])
        return _get_image_metadata(image) | fields
    if not isinstance(image, list | tuple):
        return None
    if len(image) == 1 and is_ultralytics_result(image[0]):  # a model returns a list even for one image
        return _adapt_ultralytics_result(image[0])
    if not all(isinstance(record, Mapping) for record in image):
        return None
    if image and is_pipeline_record(image[0]):
        return _adapt_pipeline_output(image)
    return _adapt_objects(image)  # its image id is not used, as the list of an empty image has none


def get_feature_class_names(features: Mapping[str, Any]) -> list[str] | None:
    """Return the names of the `ClassLabel` under `objects` in the `features` of a Hugging Face dataset."""

    def unwrap_list(feature: Any) -> Any:
        return feature[0] if isinstance(feature, list) else getattr(feature, "feature", feature)

    return getattr(unwrap_list(_get_first_value(unwrap_list(features["objects"]), _ROW_KEYS["labels"])), "names", None)


def _get_first_value(record: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _get_image_metadata(image: Mapping[str, Any]) -> Fields:
    image_file = image.get("image")  # a PIL image, or its path if the dataset does not decode it
    path = image_file.get("path") if isinstance(image_file, Mapping) else getattr(image_file, "filename", None)
    size = [image.get(key, getattr(image_file, key, None)) for key in ("width", "height")]
    return {
        "image_id": image.get("image_id"),
        "name": image.get("file_name") or (image_file if isinstance(image_file, str) else path) or None,
        "image_fields": image,
        "size": None if any(side is None for side in size) else size,
    }


def _adapt_arrays(image: Mapping[str, Any]) -> Fields:
    """Adapt the dicts of torchvision, torchmetrics and Transformers."""
    fields: Fields = {key: image.get(key) for key in _ARRAY_KEYS} | {"object_fields": image, "traits": ARRAY_TRAITS}
    if "class_labels" in image and "orig_size" in image:
        # An image processor's targets: normalized centre boxes. Their masks and areas are those of the resized image.
        size = convert_to_numpy(image["orig_size"])[::-1]
        boxes = convert_to_numpy(image["boxes"]).reshape(-1, 4).astype(float) * np.tile(size, 2)
        fields |= {"boxes": boxes, "box_format": "cxcywh", "size": size, "masks": None, "area": None}
        return fields | {"labels": image["class_labels"], "traits": _PIPELINE_TRAITS}
    if hasattr(fields["boxes"], "canvas_size"):  # torchvision's BoundingBoxes
        fields["box_format"] = fields["boxes"].format.name.lower()
    return fields | {"labels": _get_first_value(image, ("text_labels", "labels"))}


def _adapt_objects(objects: Any) -> Fields:
    """Adapt the `objects` of a dataset row: a dict of parallel lists, or a list of dicts such as COCO annotations."""
    if not isinstance(objects, Mapping):
        keys = dict.fromkeys(key for record in objects or () for key in record)
        defaults = {"iscrowd": 0, "difficult": 0, "area": np.nan}
        objects = {key: [record.get(key, defaults.get(key)) for record in objects] for key in keys} or {"bbox": []}
    fields = {name: _get_first_value(objects, keys) for name, keys in _ROW_KEYS.items()}
    return fields | {"object_fields": objects, "box_format": "xywh", "traits": _ROW_TRAITS}


def _adapt_pipeline_output(records: Sequence[Mapping[str, Any]]) -> Fields:
    return {
        "boxes": [[record["box"][key] for key in ("xmin", "ymin", "xmax", "ymax")] for record in records],
        "labels": [record["label"] for record in records],
        "scores": [record["score"] for record in records] if "score" in records[0] else None,
        "traits": _PIPELINE_TRAITS,
    }


def _adapt_detections(detections: Any) -> Fields:
    data = getattr(detections, "data", {})
    return _adapt_supervision_data(data, detections.class_id) | {
        "boxes": detections.xyxy,
        "scores": detections.confidence,
        "masks": getattr(detections, "mask", None),
        "segmentations": _convert_corners_to_rings(data.get("xyxyxyxy")),
        "image_fields": getattr(detections, "metadata", None),
        "object_fields": {"tracker_id": getattr(detections, "tracker_id", None), **data},
    }


def _adapt_key_points(key_points: Any) -> Fields:
    data, is_visible = key_points.data, getattr(key_points, "visible", None)
    return _adapt_supervision_data(data, key_points.class_id) | {
        "boxes": data.get("xyxy"),
        "scores": getattr(key_points, "detection_confidence", None),
        "keypoints": key_points.xy if is_visible is None else np.dstack([key_points.xy, 2.0 * is_visible]),
        "object_fields": data,
    }


def _adapt_supervision_data(data: Mapping[str, Any], class_ids: Any) -> Fields:
    """Return the fields that `Detections` and `KeyPoints` hold alike, in their `data` and their `class_ids`."""
    names = data.get("class_name")
    return {key: data.get(key) for key in _FLAG_KEYS} | {
        "labels": names if class_ids is None else class_ids,
        "label_names": None if class_ids is None else names,
        "traits": _SUPERVISION_TRAITS,
    }


def _adapt_ultralytics_result(result: Any) -> Fields | None:
    oriented_boxes, masks, keypoints = (getattr(result, name, None) for name in ("obb", "masks", "keypoints"))
    boxes = result.boxes if oriented_boxes is None else oriented_boxes
    if boxes is None:  # a classifier's result
        return None
    height, width = result.orig_shape
    path, labels = str(getattr(result, "path", "")), convert_to_numpy(boxes.cls)
    # Arrays are named image0.jpg, image1.jpg and so on in each call, and every frame of a video has the video's path.
    is_placeholder = path.startswith("image") and path.removeprefix("image").removesuffix(".jpg").isdecimal()
    return {
        "name": path if is_image_key(path) and not is_placeholder else None,
        "size": (width, height),
        "boxes": boxes.xyxy,
        "labels": labels,
        "label_names": [result.names[int(label)] for label in labels.tolist()],
        "scores": boxes.conf,
        "masks": None if masks is None else undo_letterbox(masks.data, height, width),
        "segmentations": None if oriented_boxes is None else _convert_corners_to_rings(oriented_boxes.xyxyxyxy),
        "keypoints": None if keypoints is None else keypoints.data,
        "traits": _ULTRALYTICS_TRAITS,
    }


def _convert_corners_to_rings(corners: Any) -> Any:
    """Return a polygon segmentation for each oriented box in `corners`, of shape (boxes, 4, 2)."""
    return None if corners is None else convert_to_numpy(corners).reshape(-1, 1, 8)
