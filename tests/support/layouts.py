"""Seeded COCO data in the layouts that are worst cases for the overlap search and the greedy matcher."""

import math
import random

LAYOUTS = ("text-lines", "text-columns", "cross", "grid", "huge-box", "tied-chain", "overlapping")


def generate_box(layout, index, count, rng):
    """Return box `index` of `count` in `layout`, in xywh format."""
    if layout in ("grid", "huge-box"):
        side = math.isqrt(count) + 1
        is_huge = layout == "huge-box" and index == 0
        return [2, 2, 12 * side, 12 * side] if is_huge else [2 + index % side * 12, 2 + index // side * 12, 10, 10]
    if layout == "tied-chain":
        return [2 + 4 * index, 10, 40, 40]
    if layout == "overlapping":
        return [base + rng.randrange(20) for base in (400, 400, 200, 200)]
    x, y, width, height = 20 + rng.randrange(10), 2 + 9 * index, 900 + rng.randrange(20), 8
    is_transposed = layout == "text-columns" or (layout == "cross" and index % 2)
    return [y, x, height, width] if is_transposed else [x, y, width, height]


def generate_layout(layout, count, seed=0, *, crowd_rate=0.0):
    """Return a truth of `count` objects in one image, and a result near each. Coordinates are coarse, so IoUs tie."""
    rng = random.Random(seed)
    boxes = [generate_box(layout, index, count, rng) for index in range(count)]
    records = [{"image_id": 1, "category_id": 1, "bbox": box} for box in boxes]
    width, height = (max(box[axis] + box[axis + 2] for box in boxes) + 10 for axis in (0, 1))
    truth = {
        "info": {},
        "images": [{"id": 1, "file_name": "1.jpg", "width": width, "height": height}],
        "categories": [{"id": 1, "name": "object"}],
        "annotations": [
            record | {"id": index, "area": math.prod(record["bbox"][2:]), "iscrowd": int(rng.random() < crowd_rate)}
            for index, record in enumerate(records, 1)
        ],
    }
    results = [
        record
        | {"bbox": [value + rng.choice([-2, -0.5, 0, 0, 0.5, 2]) for value in record["bbox"]]}
        | {"score": 0.9 if layout == "tied-chain" else rng.random()}
        for record in records
    ]
    return truth, results
