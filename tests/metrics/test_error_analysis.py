"""Error types, miss rates, calibration, NMS and label errors, against hotcoco and reference implementations."""

import json
import math
import random
from collections import Counter

import hotcoco
import pytest
from support import reference
from support.builders import (
    SAMPLES,
    STREET,
    A,
    B,
    C,
    assert_input_error,
    build_coco,
    build_csv,
    build_record,
    get_counts,
)
from support.scenes import generate_scene

import gtkit

CLASS_NAMES = ("cat", "dog")


def get_tide_errors(result):
    errors = result.errors.set_index("tide")
    return errors["count"].to_dict(), errors["ap_cost"].to_dict()


def generate_untied_scene(seed):
    """Return a scene without crowds or tied scores, which the tools handle differently."""
    truth, results = generate_scene(3 * seed, images=30, flood=False)
    rng = random.Random(seed)
    truth["annotations"] = [label | {"iscrowd": 0} for label in truth["annotations"]]
    return truth, [result | {"score": rng.random()} for result in results]


def run_hotcoco(truth, results):
    labels = hotcoco.COCO(str(truth))
    run = hotcoco.COCOeval(labels, labels.load_res(str(results)), "bbox")
    run.evaluate()
    return run


@pytest.mark.parametrize(("seed", "iou"), [(0, 0.5), (1, 0.5), (2, 0.5), (3, 0.75)])
def test_error_types_equal_hotcoco(write_file, seed, iou):
    paths = [write_file(part) for part in generate_untied_scene(seed)]
    result, expected = gtkit.evaluate(*paths, iou=iou), run_hotcoco(*paths).tide_errors(pos_thr=iou)
    counts, costs = get_tide_errors(result)
    assert counts == expected["counts"]
    assert all(counts.values()) or iou > 0.5
    assert costs == pytest.approx({key: expected["delta_ap"][key] for key in costs}, abs=1e-9)
    assert result.to_dict()["errors"]["ap"] == pytest.approx(expected["ap_base"])


def test_error_types_of_real_files_equal_hotcoco(shared_data_directory):
    directory = shared_data_directory / "coco-val2014-100"
    paths = directory / "instances_val2014_100.json", directory / "instances_val2014_fakebbox100_results.json"
    (counts, costs), expected = get_tide_errors(gtkit.evaluate(*paths)), run_hotcoco(*paths).tide_errors()
    assert counts == expected["counts"]
    assert costs == pytest.approx({key: expected["delta_ap"][key] for key in costs}, abs=1e-9)


def test_false_positive_reasons_equal_tide_types(write_file):
    boxes = [(100 * i, 0, 100 * i + 40, 40) for i in range(6)]
    predictions = [
        build_record(boxes[0], 0.99),
        build_record(boxes[0], 0.9),
        build_record(boxes[1], 0.8, category=2),
        build_record((200, 0, 240, 10), 0.7),
        build_record((300, 0, 340, 10), 0.6, category=2),
        build_record(boxes[5], 0.55),
        build_record((110, 110, 130, 130), 0.95),
    ]
    truth = build_coco(*boxes[:5], build_record((100, 100, 300, 300), iscrowd=1), classes=CLASS_NAMES)
    result = gtkit.evaluate(write_file(truth), write_file(predictions))
    reasons = ["Duplicate", "Wrong class", "Poor box", "Wrong class and poor box", "Background"]
    assert result.mistakes.reason.tolist()[:5] == reasons
    assert result.errors.set_index("type")["count"].to_dict() == dict.fromkeys(reasons, 1) | {"Missed": 2}
    assert (result.reasons.fp.sum(), result.reasons.fn.sum()) == (5, 4)


def test_error_costs_follow_the_protocol(write_file):
    result = gtkit.evaluate(
        write_file(build_coco(A, B)), write_file([build_record(C, 0.9), build_record(A, 0.8)]), protocol="voc"
    )
    assert result.to_dict()["errors"]["ap"] == 0.25
    assert {key: cost for key, cost in get_tide_errors(result)[1].items() if cost} == {"Bkg": 0.25, "Miss": 0.25}


@pytest.mark.parametrize("seed", range(3))
def test_miss_rates_equal_matching_at_every_score(write_file, seed):
    truth, results = generate_scene(seed, images=40, flood=False)
    labels = truth["annotations"]
    matches = reference.match_detections(labels, results, "coco", 0.5)
    true_positive_scores = [record["score"] for record, label in matches if label and not reference.is_ignored(label)]
    false_positive_scores = [record["score"] for record, label in matches if not label]
    total, expected = sum(not reference.is_ignored(label) for label in labels), []
    for step in range(9):
        allowed = [
            score
            for score in true_positive_scores
            if sum(other_score >= score for other_score in false_positive_scores) / 40 <= 10 ** (step / 4 - 2)
        ]
        expected.append(1 - len(allowed) / total)
    result = gtkit.evaluate(write_file(truth), write_file(results))
    assert result.miss_rates.miss_rate.tolist() == pytest.approx(expected)
    assert len(set(expected)) > 1
    assert result.log_average_miss_rate == pytest.approx(math.prod(expected) ** (1 / 9))


def test_window_miss_rates_use_fppi_and_fppw(write_file):
    empty = [("1.jpg", C, 0.7), *[("1.jpg", C, 0.1)] * 99]
    rows = build_csv("image,xmin,ymin,xmax,ymax,score", ("1.jpg", A, 0.9), ("1.jpg", A, 0.6), *empty)
    result = gtkit.windows(write_file(build_coco(A, B, (300, 0, 340, 40), (400, 0, 440, 40))), write_file(rows))
    per_window = result.window_miss_rates.set_index("fp_per_window")
    assert per_window.loc[[1e-4, 0.003, 0.01], ["threshold", "miss_rate"]].values.tolist() == [
        [0.9, 0.5],
        [0.9, 0.5],
        [0.6, 0],
    ]
    assert result.log_average_miss_rate == pytest.approx(0.75)


def test_calibration_equals_hotcoco(write_file):
    paths = [write_file(part) for part in generate_untied_scene(0)]
    result, expected = gtkit.evaluate(*paths), run_hotcoco(*paths).calibration()
    assert result.calibration["count"].tolist() == [score_bin["count"] for score_bin in expected["bins"]]
    assert result.calibration.share_right.tolist() == pytest.approx(
        [score_bin["avg_accuracy"] for score_bin in expected["bins"]]
    )
    assert result.calibration_error == pytest.approx(expected["ece"])


def test_calibration_needs_probabilities(write_file):
    truth = write_file(build_coco(A))
    probabilities = write_file([build_record(A, 1.0), build_record(B, 0.2)])
    assert gtkit.evaluate(truth, probabilities).calibration_error == pytest.approx(0.1)
    logits = write_file([build_record(A, 0.9), build_record(B, -0.2)])
    assert gtkit.evaluate(truth, logits, score=0).calibration_error is None
    assert gtkit.evaluate(truth, write_file([build_record(A)])).calibration_error is None


def apply_reference_nms(results, iou):
    kept = []
    for result in sorted(results, key=lambda result: -result["score"]):
        same_class = (other for other in kept if other["category_id"] == result["category_id"])
        if all(reference.compute_overlap(result, other) <= iou for other in same_class):
            kept.append(result)
    return [result for result in results if any(result is other for other in kept)]


@pytest.mark.parametrize(("seed", "nms"), [(0, 0.3), (1, 0.5), (2, 0), (4, 0.8)])
def test_detector_equals_evaluation_of_reference_nms(write_file, monkeypatch, seed, nms):
    monkeypatch.setattr("gtkit.matching.nms._MAX_TOTAL_PAIRS", 0)
    truth, results = generate_scene(seed)
    kept, truth = apply_reference_nms(results, nms), write_file(truth)
    result = gtkit.windows(truth, write_file(results), nms=nms, score=0.3, missing_images="empty")
    expected = gtkit.evaluate(truth, write_file(kept), score=0.3)
    data = result.to_dict()
    assert data["detector"]["kept"] == len(kept) < len(results)
    assert (result.detector.counts, result.detector.coco) == (expected.counts, expected.coco)
    assert (data["detector"]["counts"], data["errors"]) == (expected.counts, expected.to_dict()["errors"])
    assert result.counts == gtkit.windows(truth, write_file(results), score=0.3, missing_images="empty").counts


def test_a_suppressed_window_suppresses_nothing(write_file):
    row = [build_record((20 * i, 0, 20 * i + 40, 40), 0.99 - i / 1000) for i in range(25)]
    result = gtkit.windows(write_file(build_coco((0, 0, 40, 40))), write_file(row), nms=0.3)
    assert get_counts(result.detector) == (1, 12, 0)


def test_detector_uses_only_accepted_windows(write_file):
    rows = build_csv(
        "image,xmin,ymin,xmax,ymax,verdict,score", ("1.jpg", A, "no", 3), ("1.jpg", A, "yes", -1), ("1.jpg", C, "no", 2)
    )
    assert get_counts(gtkit.windows(write_file(build_coco(A)), write_file(rows), nms=0.3).detector) == (1, 0, 0)


def test_detector_uses_protocol_of_truth(write_file):
    truth = build_coco(A)
    truth["images"][0] |= {"neg_category_ids": [], "not_exhaustive_category_ids": [1]}
    detector = gtkit.windows(
        write_file(truth), write_file([build_record(A, 0.8), build_record(B, 0.9)]), nms=0.3
    ).detector
    assert (get_counts(detector), detector.counts["ignored"], len(detector.label_errors)) == ((1, 0, 0), 1, 0)


def test_nms_requires_scores_and_boxes():
    with assert_input_error("bad-option", "--nms", "no scores"):
        gtkit.windows(SAMPLES / "pedestrians/truth.json", SAMPLES / "pedestrians/windows.csv", nms=0.3).to_dict()
    with assert_input_error("bad-option", "--nms", "no boxes"):
        gtkit.windows(SAMPLES / "stop-signs/truth.json", SAMPLES / "stop-signs/verdicts.csv", nms=0.3).to_dict()


def test_confident_false_positives_are_listed_as_label_errors(write_file):
    distant_box = (300, 10, 340, 50)
    predictions = [
        build_record(A, 0.99),
        build_record(A, 0.98),  # a duplicate
        build_record(A, 0.97, category=2),  # "cat" has a higher score for this box
        build_record(B, 0.9, category=2),
        build_record(C, 0.95),
        build_record(C, 0.94),  # a duplicate of the previous box
        build_record(distant_box, 0.6),  # not confident
    ]
    result = gtkit.evaluate(write_file(build_coco(A, B, classes=CLASS_NAMES)), write_file(predictions))
    assert result.label_errors.empty  # only 1 of 6 predictions is correct
    other_objects = [build_record(A, image=image) for image in range(2, 6)]
    predictions += [label | {"score": 0.9} for label in other_objects]
    truth = build_coco(A, B, *other_objects, classes=CLASS_NAMES, images=5)
    label_errors = gtkit.evaluate(write_file(truth), write_file(predictions)).label_errors.fillna("")
    assert label_errors[["suspicion", "predicted", "labelled", "score", "x"]].values.tolist() == [
        ["Missing label", "cat", "", 0.95, 200],
        ["Wrong label", "dog", "cat", 0.9, 100],
    ]


def test_removed_labels_are_listed_as_label_errors(write_file):
    truth = json.loads((STREET / "truth.json").read_text())
    results = [label | {"score": 0.9} for label in truth["annotations"]]
    removed = truth["annotations"][::20]
    truth["annotations"] = [annotation for index, annotation in enumerate(truth["annotations"]) if index % 20]
    result = gtkit.evaluate(write_file(truth), write_file(results))
    assert Counter(map(tuple, result.label_errors[["x", "y", "w", "h"]].values)) == Counter(
        tuple(annotation["bbox"]) for annotation in removed
    )
    assert any(f"{len(removed)} confident false alarms" in sentence for sentence in result.insights)


def test_counts_and_coco_figures_pay_for_no_analysis(monkeypatch):
    for name in (
        "base.Curves",
        "base.compute_calibration",
        "error_analysis.compute_tide_errors",
        "error_analysis.build_slicings",
        "detection.attribute_errors",
    ):
        monkeypatch.setattr(f"gtkit.evaluation.{name}", None)
    result = gtkit.evaluate(STREET / "truth.json", STREET / "detections.json", by="size")
    assert result.counts["tp"] + result.counts["fn"] == 94
    assert (result.coco["AP"] > 0, result.exit_code) == (True, 0)
