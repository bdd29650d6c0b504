"""Report text and sheets depend on the kind of input."""

import openpyxl
import pytest
from support.builders import SAMPLES, A, B, C, assert_input_error, build_coco, build_csv, build_record
from support.workbooks import find_cell, read_table_rows

import gtkit


@pytest.fixture
def load_workbook(tmp_path):
    return lambda result: openpyxl.load_workbook(*result.save(tmp_path / "r.xlsx"), data_only=True)


def test_unreached_objects_are_listed(write_file, load_workbook):
    result = gtkit.windows(
        write_file(build_coco(A, B)), write_file(build_csv("image,xmin,ymin,xmax,ymax,verdict", ("1.jpg", A, "yes")))
    )
    assert [list(row.values()) for row in read_table_rows(load_workbook(result), "Unreached")] == [
        ["1.jpg", "cat", 100, 10, 40, 40]
    ]


@pytest.mark.parametrize(("geometry", "expected_noun"), [("box", "box"), ("mask", "mask"), ("polygon", "outline")])
def test_localization_error_names_the_geometry(write_file, geometry, expected_noun):
    truth = write_file(build_coco(build_record(A, segmentation=[[10, 10, 50, 10, 50, 50, 10, 50]])))
    narrow = write_file([build_record((10, 10, 20, 50), 0.9, segmentation=[[10, 10, 20, 10, 20, 50, 10, 50]])])
    result = gtkit.evaluate(truth, narrow, geometry=geometry)
    assert set(result.mistakes.reason) == {f"Poor {expected_noun}"}
    assert f"with a poor {expected_noun}." in result.insights[0]


def test_requirements_format_counts_and_highlight_failures(write_file, load_workbook, tmp_path):
    result = gtkit.evaluate(
        write_file(build_coco(A, B, C)), write_file([build_record(A, 0.9)]), require=["fn<=2", "recall>=0.9"]
    )
    sheet = load_workbook(result)["Requirements"]
    passed, failed = find_cell(sheet, "PASS"), find_cell(sheet, "FAIL")
    assert [cell.offset(column=-1).number_format.split("_")[0] for cell in (passed, failed)] == ["#,##0", "0.000"]
    assert (passed.font.bold, failed.font.bold) == (False, True)
    html = result.save(tmp_path / "r.html")[0].read_text("utf-8")
    assert all(part in html for part in ('"text alert">FAIL<', '"number">2<', '"number">0.333<'))


def test_sheets_mention_scores_and_calibration_only_if_present(write_file, load_workbook):
    truth = write_file(build_coco(A, B))
    unscored, probabilities = (
        load_workbook(gtkit.evaluate(truth, write_file([build_record(A, score)]))) for score in (None, 0.9)
    )
    unbounded = load_workbook(gtkit.evaluate(truth, write_file([build_record(A, 7)]), score=0))
    assert ["confident" in workbook["Mistakes"]["A2"].value for workbook in (unscored, probabilities)] == [False, True]
    assert ["calibration" in workbook["Curves"]["A1"].value for workbook in (unbounded, probabilities)] == [False, True]


def test_slice_field_names_are_case_insensitive():
    paths = SAMPLES / "street" / "truth.json", SAMPLES / "street" / "detections.json"
    result = gtkit.evaluate(*paths, by=["Class", "SIZE"])
    slices = result.slices
    assert sorted(slices[slices.by == "size"].value) == ["medium", "small"]
    by_class = slices[slices.by == "class"]
    assert dict(zip(by_class.value, by_class.fn, strict=True)) == result.classes.set_index("name").fn.to_dict()
    with assert_input_error("unknown-field", "'class', 'size', 'folder'"):
        gtkit.evaluate(*paths, by="colour").to_dict()


def test_data_checks_sheet_states_absence_of_findings(write_file, load_workbook):
    sheet = load_workbook(gtkit.evaluate(write_file(build_coco(A)), write_file([build_record(A, 0.9)])))["Data checks"]
    assert sheet["A2"].value == "Nothing odd was found in the input files."
