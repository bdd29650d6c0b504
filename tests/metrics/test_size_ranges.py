"""`--size-range`, against pycocotools with the same `areaRng`."""

import numpy as np
import openpyxl
import pytest
from support.builders import STREET, A, assert_input_error, build_coco, build_csv, build_record
from support.pycocotools_reference import run_pycocotools
from support.reference import is_ignored, match_detections
from support.scenes import generate_scene

import gtkit

OPTION = {"tiny": ":16x16", "overlapping": "64:2304", "huge": "96x96:", "empty": "1e6:2e6"}
AREAS = {"tiny": (0, 256), "overlapping": (64, 2304), "huge": (9216, 1e10), "empty": (1e6, 2e6)}


def compute_defined_mean(values):
    return values[values > -1].mean() if (values > -1).any() else None


@pytest.mark.parametrize("seed", range(4))
def test_size_ranges_equal_pycocotools_and_the_reference(write_file, validate_schema, seed):
    truth, results = generate_scene(seed)
    result = gtkit.evaluate(write_file(truth), write_file(results), size_range=OPTION)
    report, reference = validate_schema("evaluate", result.to_dict()), run_pycocotools(truth, results)
    assert list(result.coco.values()) == pytest.approx([None if x < 0 else x for x in reference.stats], abs=1e-12)
    reference.params.areaRng, reference.params.areaRngLbl = list(map(list, AREAS.values())), list(AREAS)
    reference.evaluate()
    reference.accumulate()
    matches = match_detections(truth["annotations"], [r for r in results if r["score"] >= 0.5], "coco", 0.5)
    matched_ids = {label["id"] for _result, label in matches if label}
    class_records = {record["name"]: record for record in report["classes"]}
    for range_index, (name, (low, high)) in enumerate(AREAS.items()):
        assert result.size_ranges[name].items() <= report["size_ranges"][name].items()
        for class_ids in [reference.params.catIds, *([class_id] for class_id in reference.params.catIds)]:
            is_selected = np.isin(reference.params.catIds, class_ids)
            precision = reference.eval["precision"][..., range_index, -1][..., is_selected]
            labels = [x for x in truth["annotations"] if x["category_id"] in class_ids and not is_ignored(x)]
            is_found = [label["id"] in matched_ids for label in labels if low <= label["area"] <= high]
            fp = sum(
                not label and r["category_id"] in class_ids and low <= r["bbox"][2] * r["bbox"][3] <= high
                for r, label in matches
            )
            expected = {
                "ap": compute_defined_mean(precision),
                "ap50": compute_defined_mean(precision[0]),
                "ar": compute_defined_mean(reference.eval["recall"][:, is_selected, range_index, -1]),
                "fp": fp,
                "recall": np.mean(is_found) if is_found else None,
                "precision": sum(is_found) / (sum(is_found) + fp) if sum(is_found) + fp else None,
            }
            actual = (report if len(class_ids) > 1 else class_records[f"class {class_ids[0]}"])["size_ranges"][name]
            assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-12)


def test_size_ranges_reach_requirements_tables_and_workbook(write_file, tmp_path):
    truth = build_coco(A, build_record((100, 100, 110, 110), category=2), classes=("cat", "dog"))
    requirements = ["size_ranges.big.ap>=1", "tiny.recall>0", "dog:tiny.fn<=1", "cat:size_ranges.tiny.ar>=0"]
    result = gtkit.evaluate(
        write_file(truth),
        write_file([build_record(A, 0.9)]),
        size_range=["tiny=:100", "big=101:"],
        require=requirements,
    )
    assert result.gates["result"].tolist() == ["PASS", "FAIL", "PASS", "FAIL"]
    rows = result.table("class_size_ranges")[["name", "range", "tp", "fn"]].to_numpy().tolist()
    assert rows == [["cat", "tiny", 0, 0], ["cat", "big", 1, 0], ["dog", "tiny", 0, 1], ["dog", "big", 0, 0]]
    for _attempt in range(2):  # the second replaces the first
        paths = result.save(tmp_path / "report.xlsx", tmp_path / "report.csv")
    assert "Size ranges" in openpyxl.load_workbook(paths[0]).sheetnames


def test_a_range_of_all_windows_has_their_counts_and_no_ap(validate_schema):
    result = gtkit.windows(
        STREET / "truth.json", STREET / "windows.csv", classes="stop sign", size_range="all=:", nms=0.3
    )
    report = validate_schema("windows", result.to_dict())
    assert all(report["size_ranges"]["all"][key] == result.counts[key] for key in ("tp", "fp", "fn"))
    assert report["size_ranges"]["all"]["ap"] is None
    assert result.detector.size_ranges["all"]["ap"] == pytest.approx(result.detector.coco["AP"])


@pytest.mark.parametrize("value", ["0:256", "a=9:4", "a=-1:4", "a=x:4", "a b=0:4", "a=256", ["a=0:4", "A=4:9"]])
def test_invalid_size_range_is_rejected(value):
    with assert_input_error("bad-option", "--size-range"):
        gtkit.evaluate("truth.json", "results.json", size_range=value)


def test_size_range_needs_image_sizes(write_file):
    path = write_file(build_csv("image,class,xmin,ymin,xmax,ymax", ("a.jpg", "cat", 0.1, 0.1, 0.2, 0.2)))
    with assert_input_error("bad-option", "--image-size"):
        gtkit.evaluate(path, path, size_range="tiny=0:256").to_dict()
    assert gtkit.evaluate(path, path, size_range="tiny=0:256", image_size="100x100").size_ranges["tiny"]["tp"] == 1
