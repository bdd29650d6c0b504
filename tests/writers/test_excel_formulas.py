"""Counts agree across sheets, and every formula evaluates to its cached value."""

import openpyxl
import pytest
from support.builders import SAMPLES, STREET, A, B, C, build_coco, build_csv, build_record
from support.workbooks import find_cell, find_value_cell, read_table_rows, recalculate_workbooks

import gtkit

COUNT_LABELS = {"tp": ("True positives (TP)", "Hits (TP)"), "fp": ("False positives (FP)", "False alarms (FP)")}
COUNT_LABELS["fn"] = "False negatives (FN)", "Misses (FN)"


@pytest.fixture
def results(write_file):
    two_class_truth = write_file(
        build_coco(
            build_record(A), build_record(B, category=2), build_record(C, category=2), classes=["cat", "dog"], images=2
        )
    )
    window_rows = [
        ("1.jpg", A, "cat", 0.9),
        ("1.jpg", B, "cat", 0.8),
        ("1.jpg", C, "dog", 0.2),
        ("2.jpg", A, "dog", 0.1),
    ]
    return {
        "detections": gtkit.evaluate(STREET / "truth.json", STREET / "detections.json"),
        "voc": gtkit.evaluate(STREET / "voc", STREET / "truth.json"),
        "windows": gtkit.windows(STREET / "truth.json", STREET / "windows.csv", classes="stop sign"),
        "classes": gtkit.windows(
            two_class_truth, write_file(build_csv("image,xmin,ymin,xmax,ymax,label,score", *window_rows)), score=0.5
        ),
        "verdicts": gtkit.windows(SAMPLES / "pedestrians/truth.json", SAMPLES / "pedestrians/windows.csv"),
        "images": gtkit.windows(SAMPLES / "stop-signs/truth.json", SAMPLES / "stop-signs/verdicts.csv"),
        "no predictions": gtkit.evaluate(two_class_truth, write_file([])),
        "no objects": gtkit.evaluate(write_file(build_coco()), write_file([build_record(A, 0.9)])),
        "nothing": gtkit.evaluate(write_file(build_coco()), write_file([])),
        "no windows": gtkit.windows(
            write_file(build_coco(A)), write_file("image,x,y,w,h,score\n"), missing_images="empty"
        ),
    }


def test_counts_agree_across_sheets(results, tmp_path):
    for name, result in results.items():
        path, *_ = result.save(tmp_path / "r.xlsx", tmp_path / "r.json", tmp_path / "r.csv")
        workbook = openpyxl.load_workbook(path, data_only=True)
        tables = {table: read_table_rows(workbook, table) for sheet in workbook for table in sheet.tables}
        for key, (label, column) in COUNT_LABELS.items():
            count = result.counts[key]
            assert find_value_cell(workbook["Summary"], label).value == count, name
            assert sum(row[column] for row in tables.get("Classes", [])) == count, name
            assert sum(row[column] for row in tables["Images"]) == count, name
            assert key == "tp" or sum(key.upper() in row["Mistake"] for row in tables.get("Mistakes", [])) == count
            assert "Thresholds" not in workbook or find_value_cell(workbook["Thresholds"], label).value == count, name
        corner, size = find_cell(workbook["Confusion"], "What is really there"), len(result.confusion)
        assert sum(corner.offset(index, index).value for index in range(1, size)) == result.counts["tp"], name


def test_long_sheets_are_tables_with_filters_and_frozen_headers(results, tmp_path):
    workbook = openpyxl.load_workbook(results["detections"].save(tmp_path / "r.xlsx")[0])
    assert workbook.sheetnames[0] == "Summary"
    for name in ("Classes", "Images", "Mistakes"):
        assert workbook[name].tables[name].autoFilter is not None
        assert (
            workbook[name][workbook[name].freeze_panes].row == workbook[name][workbook[name].tables[name].ref][1][0].row
        )
    assert find_cell(workbook["Summary"], "Precision").offset(row=1).data_type == "f"


def test_undefined_shows_as_n_a(results, tmp_path):
    workbook = openpyxl.load_workbook(results["no predictions"].save(tmp_path / "r.xlsx")[0], data_only=True)
    assert find_cell(workbook["Summary"], "Precision").offset(row=1).value == "n/a"
    assert find_cell(workbook["Summary"], "Recall (sensitivity)").offset(row=1).value == 0


def test_recalculated_values_match_cached_values(results, tmp_path):
    paths = [result.save(tmp_path / f"{name}.xlsx")[0] for name, result in results.items()]
    for path, computed in zip(paths, recalculate_workbooks(paths, tmp_path), strict=True):
        stored = openpyxl.load_workbook(path, data_only=True)
        formulas = [
            cell
            for sheet in openpyxl.load_workbook(path)
            for row in sheet.iter_rows()
            for cell in row
            if cell.data_type == "f"
        ]
        assert formulas
        for cell in formulas:
            expected, actual = (workbook[cell.parent.title][cell.coordinate].value for workbook in (stored, computed))
            assert actual == pytest.approx(expected, abs=1e-9), (path.name, cell.parent.title, cell.coordinate)


def test_edited_threshold_matches_evaluation_at_that_threshold(tmp_path):
    inputs, thresholds = (STREET / "truth.json", STREET / "windows.csv"), (-1, 0.123, 0.8, 2)
    workbook = openpyxl.load_workbook(gtkit.windows(*inputs, classes="stop sign").save(tmp_path / "r.xlsx")[0])
    for threshold in thresholds:
        find_value_cell(workbook["Thresholds"], "Score threshold").value = threshold
        workbook.save(tmp_path / f"{threshold}.xlsx")
    computed = recalculate_workbooks([tmp_path / f"{threshold}.xlsx" for threshold in thresholds], tmp_path)
    for threshold, workbook in zip(thresholds, computed, strict=True):
        run = gtkit.windows(*inputs, classes="stop sign", score=threshold, score_scale="raw")
        for key, label in [*((key, labels[0]) for key, labels in COUNT_LABELS.items()), ("tn", "True negatives (TN)")]:
            assert find_value_cell(workbook["Thresholds"], label).value == run.counts[key]
        assert find_value_cell(workbook["Thresholds"], "F1").value == pytest.approx(run.metrics["f1"])
