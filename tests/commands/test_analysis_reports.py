"""The analysis conforms to its JSON schema for any input, and the workbook has no empty sheets."""

import openpyxl
import pytest
from support.builders import SAMPLES, STREET, A, B, C, build_coco, build_csv, build_record

import gtkit

CLASS_NAMES = ("cat", "dog", "frog")
BOX_HEADER = "image,xmin,ymin,xmax,ymax,"
INPUTS = {
    "perfect": (build_coco(A), [build_record(A, 0.9)], {}),
    "no predictions": (build_coco(A), [], {"require": "*:precision>=0.5"}),
    "no objects": (
        build_coco(classes=CLASS_NAMES),
        [build_record(A, 0.9)],
        {"score": "lowest-cost", "per_class": True, "require": "*:fn<1"},
    ),
    "both empty": (build_coco(), [], {"score": "recall>=0.5"}),
    "only a crowd": (build_coco(build_record(A, iscrowd=1)), [build_record(A, 0.9)], {}),
    "no scores": (
        build_coco(A, B, classes=CLASS_NAMES),
        [build_record(A), build_record(B, category=2)],
        {"by": "size"},
    ),
    "unbounded scores": (
        build_coco(A, B),
        [build_record(A, 1e6), build_record(C, -3)],
        {"score": "best-f1", "protocol": "voc"},
    ),
    "background labels": (
        build_coco(A, build_record(B, category=2), classes=CLASS_NAMES),
        build_csv(
            BOX_HEADER + "label,score",
            ("1.jpg", A, "dog", 0.9),
            ("1.jpg", B, "background", 0.9),
            ("1.jpg", C, "cat", 0.8),
        ),
        {"score": "precision>=0.9", "per_class": True},
    ),
}


def save_and_load_workbook(result, tmp_path):
    result.save(tmp_path / "report.xlsx", tmp_path / "report.csv")
    return openpyxl.load_workbook(tmp_path / "report.xlsx", data_only=True)


@pytest.mark.parametrize("command", ["evaluate", "windows"])
@pytest.mark.parametrize("name", INPUTS)
def test_edge_case_input_produces_valid_outputs(write_file, validate_schema, tmp_path, command, name):
    truth, predictions, options = INPUTS[name]
    nms_options = {"nms": 0.3} if command == "windows" and name != "no scores" else {}
    result = getattr(gtkit, command)(
        write_file(truth), write_file(predictions), **options, **nms_options, missing_images="empty"
    )
    report = validate_schema(command, result.to_dict())
    assert [sum(row[key] for row in report["reasons"]) for key in ("fp", "fn")] == [
        report["counts"]["fp"],
        report["counts"]["fn"],
    ]
    result.save(tmp_path / "report.xlsx", tmp_path / "report.csv")


@pytest.mark.parametrize(
    ("command", "truth", "predictions", "options"),
    [
        ("evaluate", "street/truth.json", "street/detections.json", {"score": "f1", "per_class": True}),
        ("evaluate", "street/truth.json", "street/voc", {"require": "car:recall>=0.9"}),
        ("evaluate", "street/truth.json", "street/detections.json", {"protocol": "openimages"}),
        ("windows", "street/truth.json", "street/windows.csv", {"classes": "stop sign", "nms": 0.3}),
        ("windows", "pedestrians/truth.json", "pedestrians/windows.csv", {}),
        ("windows", "stop-signs/truth.json", "stop-signs/verdicts.csv", {}),
    ],
)
def test_sample_reports_match_schema(validate_schema, command, truth, predictions, options):
    assert validate_schema(
        command, getattr(gtkit, command)(SAMPLES / truth, SAMPLES / predictions, **options).to_dict()
    )


def test_empty_sheets_are_omitted(write_file, tmp_path):
    workbook = save_and_load_workbook(
        gtkit.evaluate(write_file(build_coco(A)), write_file([build_record(A)])), tmp_path
    )
    assert not {"Requirements", "Errors", "Slices", "Thresholds", "Curves", "Mistakes", "Label review"} & {
        *workbook.sheetnames
    }


def test_analysis_sheets_have_charts_and_summary_states_insights(tmp_path):
    result = gtkit.evaluate(STREET / "truth.json", STREET / "detections.json", require="*:recall>=0.99")
    workbook = save_and_load_workbook(result, tmp_path)
    assert all(workbook[name]._charts for name in ("Summary", "Errors", "Slices", "Thresholds", "Curves"))
    texts = [row[0] for row in workbook["Summary"].values]
    assert 1 <= len(result.insights) <= 4
    assert {*result.insights, "FAIL: 4 of 4 requirements not met."} <= {*texts}


def test_unused_classes_are_listed_apart_on_the_sheet(write_file, tmp_path):
    result = gtkit.evaluate(
        write_file(build_coco(A, classes=CLASS_NAMES)),
        write_file([build_record(A, 0.9), build_record(B, 0.1, category=3)]),
    )
    cells = [row[0] or "" for row in save_and_load_workbook(result, tmp_path)["Classes"].values]
    unused_title = "Unused: 1 class with no objects and no predictions"
    assert cells[-6:] == ["cat", "frog", "", unused_title, "Class", "dog"]
    assert [row["name"] for row in result.to_dict()["classes"]] == list(CLASS_NAMES)
