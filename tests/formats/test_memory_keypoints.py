"""Keypoints from each in-memory input equal pycocotools, also within size ranges."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.builders import assert_input_error
from support.memory_inputs import FakeTensor, build_ultralytics_result
from support.poses import assert_equals_reference, generate_poses, run_keypoint_reference

import gtkit

pytestmark = pytest.mark.filterwarnings("ignore:OpenCV")

OPTIONS = {"geometry": "keypoints", "sigmas": "coco"}


def build_images(truth, records):
    """Return `records` as a torchvision dict per image of `truth`."""
    images = []
    for image in truth["images"]:
        rows = [record for record in records if record["image_id"] == image["id"]]
        columns = {key: np.array([row[key] for row in rows]) for key in records[0]}
        fields = {"labels": columns["category_id"], "keypoints": columns["keypoints"].reshape(-1, 17, 3)}
        fields |= {key: columns[key] for key in ("area", "iscrowd") if key in columns}
        if "score" in columns:
            fields["scores"] = columns["score"]
        if "bbox" in columns:
            fields["boxes"] = columns["bbox"].reshape(-1, 2, 2).cumsum(axis=1).reshape(-1, 4)
        images.append(fields)
    return images


def evaluate_batch(*batch, truth=None):
    evaluator = gtkit.Evaluator(truth, **OPTIONS)
    evaluator.update(*batch)
    return evaluator.result()


@pytest.mark.parametrize("has_boxes", [False, True])
def test_dicts_equal_pycocotools(has_boxes):
    truth, results = generate_poses(2, is_hard=True, has_boxes=has_boxes)
    targets, predictions = build_images(truth, truth["annotations"]), build_images(truth, results)
    reference = run_keypoint_reference(truth, results)
    for result in (
        gtkit.evaluate(truth, results, **OPTIONS),
        gtkit.evaluate(reference.cocoGt, reference.cocoDt, **OPTIONS),
        gtkit.evaluate(targets, predictions, **OPTIONS),
        evaluate_batch(results, truth=truth),
        evaluate_batch(results, truth),
        evaluate_batch(predictions, targets),
    ):
        assert_equals_reference(result, truth, results)


def test_keypoints_without_boxes_are_not_scored_as_boxes():
    truth, results = generate_poses(0)
    with assert_input_error("bad-record", "--geometry keypoints"):
        gtkit.evaluate(build_images(truth, truth["annotations"]), build_images(truth, results))


def test_supervision_key_points_equal_pycocotools():
    supervision = pytest.importorskip("supervision")
    truth, results = generate_poses(2, is_hard=True)

    def build_key_points(image):
        if not len(image["labels"]):
            return supervision.KeyPoints.empty()
        points, class_ids = image["keypoints"], image["labels"] - 1
        if "scores" in image:
            return supervision.KeyPoints(points[..., :2], class_ids, points[..., 2], image["scores"])
        data = {"xyxy": image["boxes"], "area": image["area"], "iscrowd": image["iscrowd"]}
        return supervision.KeyPoints(points[..., :2], class_ids, visible=points[..., 2] > 0, data=data)

    targets, predictions = (
        list(map(build_key_points, build_images(truth, records))) for records in (truth["annotations"], results)
    )
    paths = [image["file_name"] for image in truth["images"]]
    dataset = supervision.KeyPointsDataset(["person"], paths, dict(zip(paths, targets, strict=True)), 17)
    for labels in (targets, dataset):
        assert_equals_reference(gtkit.evaluate(labels, predictions, **OPTIONS), truth, results)


def test_ultralytics_results_equal_pycocotools():
    truth, results = generate_poses(3, has_boxes=True)
    predictions = [
        build_ultralytics_result(
            image,
            entry["file_name"],
            ["", "person"],
            orig_shape=(600, 800),
            keypoints=SimpleNamespace(data=FakeTensor(image["keypoints"])),
        )
        for entry, image in zip(truth["images"], build_images(truth, results), strict=True)
    ]
    assert_equals_reference(gtkit.evaluate(truth, predictions, geometry="keypoints"), truth, results)


@pytest.mark.parametrize("seed", range(4))
def test_size_range_equals_pycocotools(seed):
    truth, results = generate_poses(seed, is_hard=True, has_boxes=seed % 2)
    reference = run_keypoint_reference(truth, results)
    reference.params.areaRng[0] = [2000, 12_000]
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    metrics = gtkit.evaluate(truth, results, size_range="mid=2000:12000", **OPTIONS).size_ranges["mid"]
    assert [metrics[key] for key in ("ap", "ap50", "ar")] == pytest.approx(reference.stats[[0, 1, 5]], abs=1e-12)
