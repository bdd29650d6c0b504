"""OKS against pycocotools, sigmas, the join of skeletons, and the checks of scale and order."""

import copy
import json

import numpy as np
import pytest
from support.builders import A, assert_input_error, build_coco, build_record, get_counts, get_finding_codes
from support.poses import COCO_NAMES, assert_equals_reference, generate_poses, map_points, run_keypoint_reference

import gtkit
from gtkit.geometry.registry import find_overlapping_pairs

NAMES = ["head", "tail", "paw", "hoof"]
SIGMAS = [0.03, 0.05, 0.07, 0.1]


@pytest.fixture
def evaluate(write_file):
    return lambda truth, results, **options: gtkit.evaluate(
        write_file(truth), write_file(results), **{"geometry": "keypoints"} | options
    )


def reorder_dataset(truth, order):
    names = [truth["categories"][0]["keypoints"][index] for index in order]
    return truth | {
        "categories": [truth["categories"][0] | {"keypoints": names}],
        "annotations": map_points(truth["annotations"], lambda points: points[order]),
    }


def test_real_data_equals_pycocotools(shared_data_directory):
    paths = [shared_data_directory / f"coco-keypoints/example_coco_{name}.json" for name in ("val", "preds")]
    result = gtkit.evaluate(*paths, geometry="keypoints")
    assert list(result.coco) == ["AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl"]
    assert_equals_reference(result, *(json.loads(path.read_text()) for path in paths))
    assert [finding.code for finding in result.findings if finding.severity == "warning"] == ["coco-cap"]


@pytest.mark.parametrize("seed", range(16))
def test_generated_data_equals_pycocotools(evaluate, seed):
    names, sigmas = (NAMES, SIGMAS) if seed % 4 == 3 else (COCO_NAMES, None)
    truth, results = generate_poses(seed, names, is_hard=True, has_boxes=seed % 2, class_count=1 + seed % 3 // 2)
    assert_equals_reference(evaluate(truth, results, sigmas=sigmas), truth, results, sigmas)


def test_generated_data_has_the_hard_cases(evaluate):
    truth, results = generate_poses(0, is_hard=True)
    assert {0, 1} <= {record["num_keypoints"] for record in truth["annotations"]}
    assert any(record["iscrowd"] for record in truth["annotations"])
    assert len({record["score"] for record in results}) < len(results) / 2
    assert "coco-cap" in get_finding_codes(evaluate(truth, results))


@pytest.mark.parametrize("min_oks", [1e-6, 0.1, 0.5, 0.9])
def test_index_finds_every_pair(evaluate, min_oks):
    truth, results = generate_poses(1, NAMES, is_hard=True, noise=0.3)
    results = sorted(results, key=lambda record: (record["image_id"], -record["score"]))
    results = [record for record in results if record["image_id"] != 3]  # pycocotools truncates that image
    values = np.concatenate([np.ravel(oks) for oks in run_keypoint_reference(truth, results, [0.3] * 4).ious.values()])
    evaluation = evaluate(truth, results, sigmas=0.3)._evaluation
    pairs = find_overlapping_pairs(evaluation.truth, evaluation.predictions, min_oks, same_class=True)
    assert np.sort(pairs.overlap) == pytest.approx(np.sort(values[values >= min_oks]), abs=1e-14)


def test_pair_needs_no_box_overlap(evaluate):
    truth = build_coco(build_record((10, 10, 12, 12), keypoints=[11, 11, 2], area=10_000))
    results = [build_record((20, 20, 22, 22), 0.9, keypoints=[21, 21, 1])]
    # exp(-200 / (2 * 10,000 * 0.2²)) is 0.779.
    assert get_counts(evaluate(truth, results, sigmas=0.1, iou=0.77)) == (1, 0, 0)
    assert get_counts(evaluate(truth, results, sigmas=0.1, iou=0.78)) == (0, 1, 1)


@pytest.mark.parametrize(
    "names", [NAMES, COCO_NAMES[::-1], [f"joint {index}" for index in range(17)]], ids=["size", "order", "names"]
)
def test_coco_sigmas_are_not_applied_to_another_skeleton(evaluate, names):
    with assert_input_error("sigmas-needed", "--sigmas"):
        evaluate(*generate_poses(0, names))


def test_stated_coco_sigmas_follow_the_names(evaluate):
    truth, results = generate_poses(0)
    reversed_results = map_points(results, lambda points: points[::-1])
    result = evaluate(reorder_dataset(truth, list(range(17))[::-1]), reversed_results, sigmas="coco")
    assert_equals_reference(result, truth, results)


@pytest.mark.parametrize(
    "sigmas",
    [
        np.array(SIGMAS),
        "0.03,0.05,0.07,0.1",
        {"person": np.array(SIGMAS)},
        ("sigmas.txt", "0.03\n0.05\n0.07\n0.1\n"),
        ("sigmas.json", json.dumps({"person": SIGMAS}, indent="\t")),
        ("sigmas.yaml", "hoof: 0.1\nhead: 0.03\ntail: 0.05\npaw: 7e-2"),
    ],
)
def test_forms_of_sigmas(evaluate, write_file, sigmas):
    truth, results = generate_poses(0, NAMES)
    sigmas = write_file(sigmas[1], sigmas[0]) if isinstance(sigmas, tuple) else sigmas
    assert_equals_reference(evaluate(truth, results, sigmas=sigmas), truth, results, SIGMAS)


@pytest.mark.parametrize("sigmas", ["0.1,0.2", 0, 5, "abc", "coco", "horse=0.1"])
def test_invalid_sigmas_are_refused(evaluate, sigmas):
    with assert_input_error("bad-option", "--sigmas"):
        evaluate(*generate_poses(0, NAMES), sigmas=sigmas)


def test_each_class_has_its_own_skeleton(evaluate):
    (people, people_results), (dogs, dog_results) = generate_poses(0), generate_poses(1, NAMES)
    truth = copy.deepcopy(people)
    truth["categories"].append(dogs["categories"][0] | {"id": 2, "name": "dog"})
    truth["annotations"] += [record | {"category_id": 2, "id": 99 + record["id"]} for record in dogs["annotations"]]
    results = people_results + [record | {"category_id": 2} for record in dog_results]
    with assert_input_error("sigmas-needed", "'dog'"):
        evaluate(truth, results)
    references = run_keypoint_reference(people, people_results), run_keypoint_reference(dogs, dog_results, SIGMAS)
    expected = np.mean([reference.stats[0] for reference in references])
    assert evaluate(truth, results, sigmas={"dog": SIGMAS}).coco["AP"] == pytest.approx(expected, abs=1e-12)


def test_named_keypoints_are_joined_by_name(evaluate):
    truth, results = generate_poses(0, has_boxes=True)
    predictions = reorder_dataset(truth | {"annotations": results}, np.random.default_rng(0).permutation(17))
    assert_equals_reference(evaluate(truth, predictions), truth, results)
    predictions["categories"][0]["keypoints"][0] = "chin"
    with assert_input_error("skeleton-mismatch", "'chin'"):
        evaluate(truth, predictions)


@pytest.mark.parametrize(
    "order", [np.roll(np.arange(17), 3), np.r_[0, np.arange(1, 17).reshape(8, 2)[:, ::-1].ravel()]]
)
def test_unnamed_keypoints_in_another_order_stop(evaluate, order):
    truth, results = generate_poses(0)
    reordered, names = map_points(results, lambda points: points[order]), ",".join(np.array(COCO_NAMES)[order])
    with assert_input_error("skeleton-mismatch", names):
        evaluate(truth, reordered)
    assert_equals_reference(evaluate(truth, reordered, keypoint_order=names), truth, results)
    assert_equals_reference(evaluate(truth, reordered, keypoint_order="same"), truth, reordered)


@pytest.mark.parametrize(
    ("factors", "offsets", "units"),
    [
        ((0.5, 0.5), (0, 0), "400x300"),
        ((0.8, 0.8), (0, 80), "letterbox:640"),
        ((1 / 800, 1 / 600), (0, 0), "fractions"),
    ],
)
def test_wrong_scale_stops(evaluate, factors, offsets, units):
    truth, results = generate_poses(0, noise=0.005)
    scaled = map_points(results, lambda points: (points * (*factors, 1) + (*offsets, 0)) * (points[:, :1] != 0))
    with assert_input_error("wrong-scale", f"--pred-units {units}"):
        evaluate(truth, scaled)
    expected = run_keypoint_reference(truth, results).stats[0]
    assert evaluate(truth, scaled, pred_units=units).coco["AP"] == pytest.approx(expected)


def test_keypoints_and_boxes_in_different_units_stop(evaluate):
    truth, results = generate_poses(0, has_boxes=True)
    with assert_input_error("wrong-scale", "different units"):
        evaluate(truth, map_points(results, lambda points: points / (800, 600, 1)))


def test_corner_boxes_that_would_scale_oks_stop(evaluate):
    truth, results = generate_poses(0)
    changed = copy.deepcopy(truth)
    for record in changed["annotations"]:
        x, y, width, height = record["bbox"]
        record.update(bbox=[x, y, x + width, y + height], area=None)
    with assert_input_error("wrong-layout", "--truth-boxes xyxy"):
        evaluate(changed, results)
    assert_equals_reference(evaluate(changed, results, truth_boxes="xyxy"), truth, results)


@pytest.mark.parametrize("noise", [0.1, 0.3, 3])
def test_poor_model_is_evaluated(evaluate, noise):
    truth, results = generate_poses(2, noise=noise)
    result = evaluate(truth, results)
    assert_equals_reference(result, truth, results)
    assert noise < 1 or "poor-fit" in get_finding_codes(result)


@pytest.mark.parametrize(
    ("keypoints", "code"),
    [
        ([1, 2], "bad-keypoints"),
        ([np.nan, 1, 2] * 17, "bad-keypoints"),
        (None, "bad-keypoints"),
        ([1] * 6, "skeleton-mismatch"),
    ],
)
def test_invalid_record_is_located(evaluate, keypoints, code):
    truth, results = generate_poses(0, has_boxes=True)
    results[2]["keypoints"] = keypoints
    with assert_input_error(code, "result 3"):
        evaluate(truth, results)


def test_findings_on_unlabelled_objects_and_missing_areas(evaluate):
    truth = build_coco(build_record(A, keypoints=[20, 20, 2]), build_record(A, keypoints=[None, None, 0]))
    result = evaluate(truth, [build_record(A, 0.9, keypoints=[20, 20, 1])], sigmas=0.1)
    assert get_counts(result) == (1, 0, 0)
    assert {"no-keypoints", "estimated-area"} <= get_finding_codes(result)
    assert get_counts(evaluate(truth, [], sigmas=0.1)) == (0, 0, 1)


def test_results_without_boxes_name_the_option(write_file):
    truth, results = map(write_file, generate_poses(0))
    for predictions in (results, gtkit.load(results)):
        with assert_input_error("bad-record", "--geometry keypoints"):
            gtkit.evaluate(truth, predictions)


def test_agreement_is_symmetric(write_file):
    first = build_coco(build_record(A, keypoints=[20, 20, 2, 30, 30, 2], area=1000))
    second = build_coco(build_record(A, keypoints=[26, 28, 2, 0, 0, 0], area=4000))
    paths = write_file(first), write_file(second)
    # Only the first keypoint is shared: exp(-100 / (2 * 2,500 * 0.2²)) is 0.607.
    for inputs in (paths, paths[::-1]):
        for threshold, object_count in ((0.6, 1), (0.61, 2)):
            result = gtkit.agree(*inputs, geometry="keypoints", sigmas=0.1, iou=threshold, quorum=1)
            assert len(result.consensus) == object_count
