"""`--baseline` with keypoints, size ranges, Open Images files, a config file and `to_flat_dict`."""

import json

import numpy as np
import pytest
from support.builders import STREET, assert_input_error, build_csv, get_finding_codes
from support.poses import generate_poses, map_points, write_yolo_poses

import gtkit

TRUTH, CURRENT, RETRAINED = STREET / "truth.json", STREET / "models/current.json", STREET / "models/retrained.json"
POSES, POSE_RESULTS = generate_poses(0)
BOX_HEADER = "ImageID,LabelName,XMin,XMax,YMin,YMax"
DOG, CAT = "/m/0ddd", "/m/0ccc"


def assert_refused(*phrases):
    return assert_input_error("incomparable-baseline", *phrases)


def assert_unchanged(result):
    assert set(result.deltas.delta.dropna()) == {0}


def evaluate_poses(annotations=POSES["annotations"], **options):
    return gtkit.evaluate(POSES | {"annotations": annotations}, POSE_RESULTS, geometry="keypoints", **options)


@pytest.fixture(scope="module")
def pose_baseline():
    return evaluate_poses().to_dict()


def test_keypoint_fingerprint_covers_what_oks_reads(pose_baseline):
    first, *others = POSES["annotations"]
    for change in (lambda points: points[[1, 0, *range(2, 17)]], lambda points: points * [1, 1, 0] + np.eye(17, 3, 2)):
        with assert_refused("the truth has other"):
            evaluate_poses([*map_points([first], change), *others], baseline=pose_baseline)
    with assert_refused("areas"):
        evaluate_poses([first | {"area": 2 * first["area"]}, *others], baseline=pose_baseline)


def test_keypoint_fingerprint_ignores_occlusion_and_unlabelled_positions(pose_baseline):
    def reexport(points):
        return np.where(points[:, 2:] > 0, points * [1, 1, 0] + [0, 0, 2], [5, 7, 0])

    assert_unchanged(evaluate_poses(map_points(POSES["annotations"], reexport), baseline=pose_baseline))


def test_effective_sigmas_are_compared(pose_baseline, write_file):
    assert_unchanged(evaluate_poses(sigmas="coco", baseline=pose_baseline))
    with assert_refused("--sigmas"):
        evaluate_poses(sigmas=0.05, baseline=pose_baseline)
    truth = write_yolo_poses(write_file, "poses", POSES["annotations"])

    def evaluate_yolo(sigma, **options):
        write_file(f"names: [person]\nkpt_shape: [17, 3]\nkpt_oks_sigmas: {[sigma] * 17}", "poses/data.yaml")
        results = [record | {"category_id": 0} for record in POSE_RESULTS]
        return gtkit.evaluate(truth, results, geometry="keypoints", image_size="800x600", **options)

    baseline = evaluate_yolo(0.05).to_dict()
    assert_unchanged(evaluate_yolo(0.05, baseline=baseline))
    with assert_refused("--sigmas"):
        evaluate_yolo(0.1, baseline=baseline)


def test_size_ranges_may_be_added_but_not_redefined():
    baseline = gtkit.evaluate(TRUTH, CURRENT, size_range="far=0:40x40").to_dict()
    requirements = ["delta.far.recall>=0", "delta.near.recall>=0"]
    result = gtkit.evaluate(
        TRUTH, CURRENT, baseline=baseline, size_range=["near=1600:", "far=:1600"], require=requirements
    )
    assert list(result.gates.result) == ["PASS", "FAIL"]
    assert_unchanged(gtkit.evaluate(TRUTH, CURRENT, baseline=baseline))
    with assert_refused("--size-range"):
        gtkit.evaluate(TRUTH, CURRENT, baseline=baseline, size_range="far=0:50x50")


@pytest.fixture
def open_images_paths(write_file):
    boxes = build_csv(f"{BOX_HEADER},IsGroupOf", ("a", DOG, 0.1, 0.5, 0.1, 0.5, 0), ("b", CAT, 0.1, 0.5, 0.1, 0.5, 0))
    rows = [("a", DOG, 0.1, 0.5, 0.1, 0.5, 0.8), ("b", DOG, 0.1, 0.5, 0.1, 0.5, 0.9)]
    predictions = build_csv(f"{BOX_HEADER},Score", *rows)
    return write_file(boxes, "data/validation-annotations-bbox.csv"), write_file(predictions, "predictions.csv")


def test_found_image_labels_are_part_of_the_truth(open_images_paths, write_file):
    def write_labels(*rows):
        labels = build_csv("ImageID,Source,LabelName,Confidence", ("a", "verification", DOG, 1), *rows)
        return write_file(labels, "data/validation-annotations-human-imagelabels-boxable.csv")

    path = write_labels(("b", "verification", DOG, 0))
    baseline = gtkit.evaluate(*open_images_paths, hierarchy="none").to_dict()
    assert baseline["counts"]["fp"] == 1
    assert_unchanged(gtkit.evaluate(*open_images_paths, hierarchy="none", image_labels=path, baseline=baseline))
    write_labels(("b", "verification", CAT, 1))  # the false positive is now ignored
    with assert_refused("other labels"):
        gtkit.evaluate(*open_images_paths, hierarchy="none", baseline=baseline)


def test_windows_stops_on_official_open_images_boxes(open_images_paths):
    with assert_input_error("bad-option", "official", "--hierarchy none --image-labels none"):
        gtkit.windows(*open_images_paths)
    assert gtkit.windows(*open_images_paths, hierarchy="none", image_labels="none").counts["tp"] == 1


def test_evaluator_reads_the_baseline_of_a_config_file_at_once(write_file):
    config = write_file('baseline = "baseline.json"\nrequire = ["delta.recall>=0"]', "gtkit.toml")
    with assert_input_error("unreadable", "baseline.json"):
        gtkit.Evaluator(TRUTH, config=config)
    gtkit.evaluate(TRUTH, RETRAINED).save(config.with_name("baseline.json"))
    evaluator = gtkit.Evaluator(TRUTH, config=config)
    evaluator.update(json.loads(CURRENT.read_text()))
    assert evaluator.result().exit_code == 1


def test_labels_without_names_have_a_caveat():
    labels = ["cat", "dog", "owl"]
    result = gtkit.windows(labels, labels, baseline=gtkit.windows(labels, labels))
    assert "baseline-caveat" in get_finding_codes(result)


def test_predictions_that_lost_their_scores_have_a_caveat():
    baseline, results = gtkit.evaluate(TRUTH, CURRENT).to_dict(), json.loads(CURRENT.read_text())
    assert "baseline-caveat" not in get_finding_codes(gtkit.evaluate(TRUTH, results, baseline=baseline))
    unscored = [{key: value for key, value in record.items() if key != "score"} for record in results]
    assert "baseline-caveat" in get_finding_codes(gtkit.evaluate(TRUTH, unscored, baseline=baseline))


def test_flat_dict_has_deltas_and_no_settings():
    baseline = gtkit.evaluate(TRUTH, CURRENT, size_range="far=0:40x40")
    old = baseline.to_flat_dict()
    new = gtkit.evaluate(TRUTH, RETRAINED, size_range="far=0:40x40", baseline=baseline).to_flat_dict()
    for key in ("coco/AP75", "counting/mae", "classes/stop_sign/recall", "classes/car/size_ranges/far/ap"):
        assert new[f"delta/{key}"] == pytest.approx(new[key] - old[key])
    assert new["delta/ap"] == pytest.approx(new["metrics/ap"] - old["metrics/ap"])
    assert not [key for key in new if key.startswith(("gate_data", "baseline")) or key.endswith("_area")]


def test_flat_dict_has_the_error_per_keypoint():
    values = evaluate_poses(iou=0.01).to_flat_dict()
    assert values["keypoints/person/nose/labelled"] == len(POSES["annotations"])
