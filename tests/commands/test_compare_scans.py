"""Sliding-window scans and `--nms` in `compare` and `evaluate`."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support.builders import assert_input_error, build_coco, build_csv, build_record, get_counts, get_finding_codes
from support.workbooks import read_table_rows

import gtkit
from gtkit.geometry.scan_grid import infer_scan_kind

OBJECT = (40, 40, 80, 80)
IMAGE_NAMES = [f"{number}.jpg" for number in range(1, 9)]


@pytest.fixture
def truth(write_file):
    return write_file(build_coco(*(build_record(OBJECT, image=image) for image in range(1, 9)), images=8), "t.json")


def build_scan(*accepted_positions):
    """Return 40x40 windows at stride 10. Five per image have an IoU of at least 0.6 with OBJECT, and the rest < 0.4."""
    scores = {position: 0.9 - index / 100 for index, position in enumerate(accepted_positions)}
    rows = [
        (image, x, y, 40, 40, scores.get((x, y), 0.1))
        for image in IMAGE_NAMES
        for y in range(0, 130, 10)
        for x in range(0, 130, 10)
    ]
    return pd.DataFrame(rows, columns=["image", "x", "y", "w", "h", "score"])


@pytest.fixture
def scans():
    return {
        "before": build_scan((120, 120), (110, 120), (0, 120), (40, 40), (50, 40)),
        "after": build_scan((40, 40), (50, 40), (40, 50)),
    }


def infer_boxes_kind(corners):
    frame = pd.DataFrame(corners, columns=["xmin", "ymin", "xmax", "ymax"]).assign(image="1.jpg", score=0.5)
    return infer_scan_kind(gtkit.load(frame))


def test_report_has_window_and_detector_results(truth, scans, validate_schema, tmp_path):
    result = gtkit.compare(truth, scans, nms=0.3, require="detector.precision>=0.9")
    report = validate_schema("compare", result.to_dict())
    before, after = report["sets"]
    assert [(entry["counts"]["tp"], entry["counts"]["fp"]) for entry in (before, after)] == [(16, 24), (24, 0)]
    detector_counts = [entry["detector"]["counts"] for entry in (before, after)]
    assert [(counts["tp"], counts["fp"], counts["fn"]) for counts in detector_counts] == [(8, 16, 0), (8, 0, 0)]
    assert after["detector"]["differences"]["precision"]["difference"] == pytest.approx(2 / 3)
    assert report["detector"]["ranking"] == result.detector_leaderboard["set"].tolist() == ["after", "before"]
    assert (before["passed"], after["passed"], result.exit_code) == (False, True, 1)
    assert result.differences.set_index("metric").loc["F1 after NMS", "verdict"] == "better"
    for _attempt in range(2):  # the second call must recognize its own files
        result.save(tmp_path / "report.xlsx", tmp_path / "report.csv", tmp_path / "report.html")
    rows = read_table_rows(openpyxl.load_workbook(tmp_path / "report.xlsx", data_only=True), "Detector_leaderboard")
    assert [row["False alarms (FP)"] for row in rows] == [0, 16]


def test_complete_scan_is_evaluated_as_windows_unless_kind_is_given(truth, scans):
    report = gtkit.compare(truth, scans, resamples=0).to_dict()
    assert (report["unit"], report["sets"][1]["counts"]["tp"]) == ("window", 24)
    assert "kind" in {inference["question"] for inference in report["inferences"]}
    result = gtkit.compare(truth, scans, kind="detections", resamples=0)
    assert (result.sets[1]["counts"]["fp"], result.detector_leaderboard) == (16, None)
    assert gtkit.compare(truth, scans, kind="detections", nms=0.3, resamples=0).sets[1]["counts"]["fp"] == 0


def test_partial_scan_requires_kind_or_nms(truth, scans):
    region = scans["after"].query("30 <= x <= 60 and 30 <= y <= 60")
    with assert_input_error("mixed-units", "--kind windows", "--nms"):
        gtkit.compare(truth, region)
    for options, expected_tp in (({"kind": "windows"}, 24), ({"kind": "detections"}, 8), ({"nms": 0.3}, 24)):
        assert gtkit.compare(truth, region, **options).sets[0]["counts"]["tp"] == expected_tp


def test_evaluate_applies_nms_and_warns_about_a_scan_without_it(truth, scans):
    raw, suppressed = (gtkit.evaluate(truth, scans["before"], nms=nms) for nms in (None, 0.3))
    assert (get_counts(raw), get_counts(suppressed)) == ((8, 32, 0), (8, 16, 0))
    assert get_finding_codes(raw) & {"dense-scan", "nms-applied"} == {"dense-scan"}
    assert get_finding_codes(suppressed) & {"dense-scan", "nms-applied"} == {"nms-applied"}
    assert suppressed.metrics == gtkit.windows(truth, scans["before"], nms=0.3).detector.metrics


def test_evaluate_with_nms_requires_scores(truth, write_file):
    with assert_input_error("bad-option", "--nms", "no scores"):
        gtkit.evaluate(truth, write_file(build_csv("image,x,y,w,h", ("1.jpg", 40, 40, 40, 40))), nms=0.3)


@pytest.mark.parametrize("decimals", [0, 2])
def test_pyramid_with_rounded_corners_is_a_complete_scan(decimals):
    corners = [
        np.array([x, y, x + 64, y + 128]) * scale
        for scale in 1.15 ** np.arange(4)
        for y in range(0, int(260 / scale) - 128, 8)
        for x in range(0, int(260 / scale) - 64, 8)
    ]
    assert infer_boxes_kind(np.round(corners * 2, decimals)) == "complete"  # two rows per window, as for two classes


@pytest.mark.parametrize("decimals", [0, 2])
@pytest.mark.parametrize(
    ("object_count", "boxes_per_object", "jitter"), [(100, 1, 0), (10, 30, 1), (10, 30, 0), (5, 200, 2), (300, 10, 1)]
)
def test_raw_detector_output_is_not_a_scan(object_count, boxes_per_object, jitter, decimals):
    generator = np.random.default_rng(0)
    origins = generator.uniform(-50, 500, (object_count, 2))
    corners = np.hstack([origins, origins + generator.uniform(60, 300, (object_count, 2))]).repeat(boxes_per_object, 0)
    assert infer_boxes_kind((corners + generator.normal(0, jitter, corners.shape)).clip(0, 640).round(decimals)) is None


def test_disjoint_objects_on_a_grid_are_not_a_scan():
    assert infer_boxes_kind([(x, y, x + 20, y + 20) for x in range(0, 240, 20) for y in range(0, 160, 20)]) is None


def test_hog_cat_scan_gives_the_expected_counts(shared_data_directory):
    directory = shared_data_directory / "hog-cat-scan"
    expected = json.loads((directory / "expected.json").read_text())["window_counts_at_score_0_iou_0.5"]
    result = gtkit.compare(
        shared_data_directory / "padilla-toy-cats" / "gts_vocpascal_format",
        {name: directory / name for name in expected},
        image_set=directory / "test.txt",
        score=0,
        nms=0.3,
    )
    counts = {entry["name"]: {key: entry["counts"][key] for key in ("tp", "fp", "fn", "tn")} for entry in result.sets}
    assert counts == expected
    assert all(entry["detector"]["counts"]["tp"] + entry["detector"]["counts"]["fn"] == 6 for entry in result.sets)
