"""Stand-ins for the classes of libraries that need PyTorch, and a generated dataset in each library's layout."""

from types import SimpleNamespace

import numpy as np
from pycocotools import mask as coco_mask

from support.builders import build_coco, build_record

CLASS_NAMES = ["cat", "dog", "owl"]
HEIGHT, WIDTH = 480, 640


class FakeTensor:
    """Like `torch.Tensor`, it refuses conversion while it is on a GPU, requires grad, or is bfloat16."""

    def __init__(self, values, dtype="float32", *, is_on_gpu=True, requires_grad=True):
        self._values = np.array(values, "float32" if dtype == "bfloat16" else dtype)
        if dtype == "bfloat16":  # round to the upper 16 bits
            self._values = ((self._values.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
        self._dtype_name, self._state = dtype, {"is_on_gpu": is_on_gpu, "requires_grad": requires_grad}
        self.dtype, self.shape = f"torch.{dtype}", self._values.shape

    def __len__(self):
        return len(self._values)

    def __getitem__(self, index):
        return FakeTensor(self._values[index], self._dtype_name, **self._state)

    def __array__(self, *_arguments, **_keywords):
        return self.numpy()

    def detach(self):
        return FakeTensor(self._values, self._dtype_name, **self._state | {"requires_grad": False})

    def cpu(self):
        return FakeTensor(self._values, self._dtype_name, **self._state | {"is_on_gpu": False})

    def float(self):
        return FakeTensor(self._values, "float32", **self._state)

    def numpy(self):
        if any(self._state.values()) or self._dtype_name == "bfloat16":
            raise TypeError("cannot convert this tensor")
        return self._values


def build_ultralytics_result(image, path, names=CLASS_NAMES, **attributes):
    boxes = SimpleNamespace(
        xyxy=FakeTensor(image["boxes"]), conf=FakeTensor(image["scores"]), cls=FakeTensor(image["labels"])
    )
    defaults = {"boxes": boxes, "masks": None, "keypoints": None, "obb": None, "orig_shape": (HEIGHT, WIDTH)}
    return SimpleNamespace(names=dict(enumerate(names)), path=path, **defaults | attributes)


def generate_images(image_count=12, seed=0):
    """Return predictions and targets in torchvision's layout, without ids. Scores tie, and some images are empty."""
    rng, predictions, targets = np.random.default_rng(seed), [], []
    for index in range(image_count):
        object_count, prediction_count = index % 4, (index + 4) % 5
        start = rng.integers(10, 300, (object_count + 1, 2))
        boxes = np.hstack([start, start + rng.integers(30, 120, start.shape)])
        labels, rows = rng.integers(0, 3, len(boxes)), rng.integers(0, len(boxes), prediction_count)
        targets.append({"boxes": boxes[:-1], "labels": labels[:-1]})
        predicted_boxes = boxes[rows] + rng.integers(-6, 7, (prediction_count, 4))
        scores = rng.integers(3, 10, prediction_count) / 10
        predictions.append({"boxes": predicted_boxes, "labels": labels[rows], "scores": scores})
    return predictions, targets


def draw_masks(boxes):
    """Return a triangular mask within each of `boxes`."""
    masks = np.zeros((len(boxes), HEIGHT, WIDTH), bool)
    for mask, (left, top, right, bottom) in zip(masks, boxes, strict=True):
        mask[top:bottom, left:right] = np.tri(bottom - top, right - left)
    return masks


def build_coco_records(images, *, has_masks=False):
    """Return a COCO record per object of `images`, whose ids start at 1. Class ids are the labels."""
    records = []
    for image_id, image in enumerate(images, 1):
        for row, (box, label) in enumerate(zip(image["boxes"].tolist(), image["labels"].tolist(), strict=True)):
            record = build_record(box, float(image["scores"][row]) if "scores" in image else None, label, image_id)
            if has_masks:
                rle = coco_mask.encode(np.asfortranarray(draw_masks([box])[0], np.uint8))
                record["segmentation"] = rle | {"counts": rle["counts"].decode()}
                del record["bbox"]
            if "keypoints" in image:
                record["keypoints"] = image["keypoints"][row].ravel().tolist()
            records.append(record)
    return records


def build_coco_dataset(images, *, has_masks=False):
    dataset = build_coco(*build_coco_records(images, has_masks=has_masks), images=len(images))
    return dataset | {"categories": [{"id": index, "name": name} for index, name in enumerate(CLASS_NAMES)]}


def get_scores(result):
    """Return the figures of an evaluation that do not depend on how images and classes are named."""
    return result.counts, result.metrics, result.coco
