"""Generated keypoint data in COCO, YOLO and CVAT form, and pycocotools as its reference."""

import copy

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

PARTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
COCO_NAMES = ["nose", *(f"{side}_{part}" for part in PARTS for side in ("left", "right"))]
WIDTH, HEIGHT = 800, 600


def generate_poses(seed, names=COCO_NAMES, *, is_hard=False, has_boxes=False, class_count=1, noise=0.03):
    """Return a dataset and its results. If `is_hard`, they have crowds, ties, unlabelled objects and a full image."""
    rng, annotations, results = np.random.default_rng(seed), [], []

    def add_result(image, category, points):
        points = points.round(2)
        score = round(rng.random(), 1 if is_hard else 6) / 2 + 0.5
        keypoints = np.column_stack([points, rng.uniform(0.3, 0.99, len(points)).round(2)]).ravel().tolist()
        box = {"bbox": [*points.min(axis=0).tolist(), *(np.ptp(points, axis=0) + 9).tolist()]} if has_boxes else {}
        results.append({"image_id": image, "category_id": category, "keypoints": keypoints, "score": score, **box})

    for image in range(1, 9):
        for _ in range(rng.integers(0 if is_hard else 1, 5)):
            category, size = int(rng.integers(1, class_count + 1)), rng.integers(20, 200, 2)
            corner = rng.integers(30, 350, 2)
            points = (corner + size * rng.random((len(names), 2))).round()
            flags = rng.choice([0, 1, 2], len(names), p=[0.2, 0.2, 0.6])
            flags[:2] = 2
            if is_hard and rng.random() < 0.4:
                flags[rng.integers(2) :] = 0
            record = {
                "image_id": image,
                "category_id": category,
                "bbox": [*corner.tolist(), *size.tolist()],
                "area": float(rng.choice([32**2, 96**2]) if is_hard and rng.random() < 0.2 else 0.53 * size.prod()),
                "iscrowd": int(is_hard and rng.random() < 0.15),
                "num_keypoints": int(np.count_nonzero(flags)),
                "keypoints": (np.column_stack([points, flags]) * (flags > 0)[:, None]).ravel().tolist(),
            }
            for _ in range(1 + (is_hard and rng.random() < 0.1)):
                annotations.append(record | {"id": len(annotations) + 1})
            for _ in range(rng.integers(0, 4) if is_hard else 1):
                add_result(image, category, points + size * rng.normal(0, noise * rng.uniform(0.3, 2), points.shape))
        for _ in range(25 * class_count if is_hard and image == 3 else rng.integers(2)):
            points = rng.uniform(0, 400, 2) + rng.uniform(10, 150, 2) * rng.random((len(names), 2))
            add_result(image, int(rng.integers(1, class_count + 1)), points * (rng.random((len(names), 1)) > 0.1))
    categories = [
        {"id": id_, "name": name, "keypoints": list(names), "skeleton": [[1, 2], [2, 3]]}
        for id_, name in enumerate(["person", "dog"][:class_count], 1)
    ]
    images = [{"id": id_, "file_name": f"{id_}.jpg", "width": WIDTH, "height": HEIGHT} for id_ in range(1, 9)]
    return {"images": images, "categories": categories, "annotations": annotations}, results


def run_keypoint_reference(truth, results, sigmas=None):
    """Return pycocotools' summarized evaluation of the keypoints of `results`."""
    dataset = COCO()
    dataset.dataset = copy.deepcopy(truth)
    dataset.createIndex()
    evaluation = COCOeval(dataset, dataset.loadRes(copy.deepcopy(results)), "keypoints")
    if sigmas is not None:
        evaluation.params.kpt_oks_sigmas = np.array(sigmas)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


def assert_equals_reference(result, truth, results, sigmas=None):
    actual = [-1 if value is None or np.isnan(value) else value for value in result.coco.values()]
    np.testing.assert_allclose(actual, run_keypoint_reference(truth, results, sigmas).stats, rtol=0, atol=1e-12)


def map_points(records, function):
    """Return `records` with `function` applied to each (keypoints, 3) array."""
    return [
        record | {"keypoints": function(np.reshape(record["keypoints"], (-1, 3))).ravel().tolist()}
        for record in records
    ]


def write_yolo_poses(write_file, directory, records):
    for image in range(1, 9):
        lines = []
        for record in (record for record in records if record["image_id"] == image):
            box = np.reshape(record["bbox"], (2, 2)) / (WIDTH, HEIGHT)
            points = np.reshape(record["keypoints"], (-1, 3)) / (WIDTH, HEIGHT, 1)
            values = [*(box[0] + box[1] / 2), *box[1], *points.ravel(), *filter(None, [record.get("score")])]
            lines.append(" ".join(map(str, [record["category_id"] - 1, *values])))
        path = write_file("\n".join(lines), f"{directory}/labels/{image}.txt")
    return path.parents[1]


def format_cvat_points(names, keypoints):
    return "".join(
        f'<points label="{name}" outside="{int(not flag)}" occluded="{int(flag == 1)}" points="{x or 7},{y or 7}"/>'
        for name, (x, y, flag) in reversed(list(zip(names, np.reshape(keypoints, (-1, 3)).tolist(), strict=True)))
    )


def build_cvat_poses(truth):
    """Return `truth` as CVAT for images, with each skeleton grouped with a box and its points in reverse order."""
    names, images = truth["categories"][0]["keypoints"], []
    labels = "".join(f"<label><name>{name}</name><parent>person</parent></label>" for name in names)
    for image in truth["images"]:
        shapes = ""
        for record in (record for record in truth["annotations"] if record["image_id"] == image["id"]):
            (x, y, width, height), common = record["bbox"], f'label="person" group_id="{record["id"]}"'
            shapes += f"<skeleton {common}>{format_cvat_points(names, record['keypoints'])}</skeleton>"
            shapes += f'<box {common} xtl="{x}" ytl="{y}" xbr="{x + width}" ybr="{y + height}"/>'
        images.append(f'<image name="{image["file_name"]}" width="{WIDTH}" height="{HEIGHT}">{shapes}</image>')
    meta = f"<meta><task><labels><label><name>person</name></label>{labels}</labels></task></meta>"
    return f"<annotations>{meta}{''.join(images)}</annotations>"
