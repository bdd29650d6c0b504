"""A generated table of windows with its ground truth, for tests of chunked evaluation."""

import numpy as np
import pandas as pd

from support.builders import build_coco, build_record

CLASSES, IMAGE_COUNT = ("cat", "dog", "owl"), 6
TRUTH = build_coco(
    *(
        build_record((100 * n, 20, 100 * n + 60, 80), category=(n + i) % 3 + 1, image=i, iscrowd=int(n + i == 7))
        for i in range(1, IMAGE_COUNT)
        for n in range(4)
    ),
    classes=CLASSES,
    images=[f"{'day' if n % 2 else 'night'}/{n}.jpg" for n in range(1, IMAGE_COUNT + 1)],
)


def generate_windows(count=900, seed=0):
    """Generate `count` windows from `seed`. A tenth lie near an object, and scores have ties."""
    rng = np.random.default_rng(seed)
    is_near_object = rng.random(count) < 0.1
    object_boxes = np.column_stack([100 * rng.integers(0, 4, count), *np.tile([[20], [60], [60]], count)])
    boxes = np.where(
        is_near_object[:, None], object_boxes + rng.integers(-12, 12, (count, 4)), rng.integers(5, 150, (count, 4))
    )
    boxes[~is_near_object, 1] += 100
    images = [image["file_name"] for image in TRUTH["images"]]
    frame = pd.DataFrame(boxes, columns=["x", "y", "w", "h"])
    frame.insert(0, "image", rng.choice(images, count))
    return frame.assign(score=(rng.beta(1, 5, count) + is_near_object * rng.random(count) / 2).clip(0, 1).round(2))


def assign_random_labels(frame, *names):
    """Return `frame` with a label column drawn from `names`."""
    return frame.assign(label=np.random.default_rng(1).choice(names, len(frame)))


def serialize_result(result):
    """Return the JSON data of `result`, and its per-row tables as CSV."""
    return result.to_dict() | {key: result.table(key).to_csv() for key in ("images", "mistakes", "label_errors")}


def count_aggregated_negatives(result):
    """Count the windows of `result` that were aggregated instead of retained."""
    negatives = result._evaluation.table.aggregated_negatives
    return int(negatives.counts.sum()) if negatives else 0


WINDOWS = generate_windows()
