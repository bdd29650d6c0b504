"""User text is escaped, truncated tables carry a warning, and a failed write preserves existing files."""

import csv
import errno
import json
import os
import shutil
import zipfile

import openpyxl
import pytest
from support.builders import SAMPLES, STREET, A, B, assert_input_error, build_coco, build_record

import gtkit

SPECIAL_NAMES = [
    "=1+1",
    "#N/A",
    "+1",
    "-2",
    "@x",
    "external:a",
    "http://a.b",
    "<script>",
    "[red]",
    "<r>x</r>",
    "{tp}",
    "007",
]


@pytest.fixture
def street_result():
    return gtkit.evaluate(STREET / "truth.json", STREET / "detections.json")


def write_false_negative_inputs(write_file, names):
    """Write inputs in which each of `names` is a class and an image with one false negative."""
    labels = [build_record(A, category=index, image=index) for index in range(1, len(names) + 1)]
    return write_file(build_coco(*labels, classes=names, images=names)), write_file([build_record(B, 0.9)])


def list_cells(sheet):
    return [cell for row in sheet.iter_rows() for cell in row if cell.value is not None]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_workbook_stores_names_as_strings(write_file, tmp_path):
    (path,) = gtkit.evaluate(*write_false_negative_inputs(write_file, SPECIAL_NAMES)).save(tmp_path / "r.xlsx")
    workbook = openpyxl.load_workbook(path)
    for name in ("Confusion", "Classes", "Images", "Mistakes"):
        texts = {cell.value for cell in list_cells(workbook[name]) if cell.data_type == "s" and not cell.hyperlink}
        assert texts >= set(SPECIAL_NAMES), name


def test_names_cannot_start_a_formula_in_csv(write_file, tmp_path):
    gtkit.evaluate(*write_false_negative_inputs(write_file, SPECIAL_NAMES)).save(tmp_path / "r.csv")
    assert [row["name"].removeprefix("'") for row in read_csv(tmp_path / "r-classes.csv")] == SPECIAL_NAMES
    for path in tmp_path.glob("r*.csv"):
        rows = read_csv(path)
        assert not {text for row in rows for text in (*row, *row.values())} & {"=1+1", "#N/A", "+1", "@x"}


def test_names_are_exact_in_json(write_file, run_cli):
    names = [*SPECIAL_NAMES, "a\x1b[31m\x00b"]
    report = json.loads(run_cli("evaluate", *write_false_negative_inputs(write_file, names), "--json").stdout)
    assert [row["name"] for row in report["classes"]] == names


@pytest.mark.parametrize(("name", "expected"), [("[red]x", "[red]x"), ("a\x1b[2Jb", r"a\x1b[2Jb"), ("a\nb", r"a\nb")])
def test_terminal_and_workbook_escape_control_characters(write_file, run_cli, tmp_path, name, expected):
    run = run_cli("evaluate", *write_false_negative_inputs(write_file, [name]), "-o", tmp_path / "r.xlsx")
    assert expected in run.stdout
    assert "\x1b" not in run.output
    assert expected in {cell.value for cell in list_cells(openpyxl.load_workbook(tmp_path / "r.xlsx")["Classes"])}


def test_class_named_background_is_disambiguated(write_file):
    truth = write_file(build_coco(build_record(A), build_record(B, category=2), classes=["background", "car*"]))
    confusion = gtkit.evaluate(truth, write_file([build_record(A, 0.9)])).to_dict()["confusion"]
    assert confusion["labels"] == ["background (class)", "car*", "background"]
    assert confusion["matrix"] == [[1, 0, 0], [0, 0, 1], [0, 0, None]]


def test_formulas_contain_no_class_names(write_file, tmp_path):
    (path,) = gtkit.evaluate(*write_false_negative_inputs(write_file, ["car*", "cart"])).save(tmp_path / "r.xlsx")
    formulas = [
        cell.value for sheet in openpyxl.load_workbook(path) for cell in list_cells(sheet) if cell.data_type == "f"
    ]
    assert formulas
    assert not [formula for formula in formulas if "car" in formula]


def test_truncated_sheet_has_warning_and_csv_has_all_rows(street_result, tmp_path):
    street_result.save(tmp_path / "r.xlsx", tmp_path / "r.csv", max_rows=4)
    sheet, total = (
        openpyxl.load_workbook(tmp_path / "r.xlsx")["Mistakes"],
        street_result.counts["fp"] + street_result.counts["fn"],
    )
    texts = [str(cell.value) for cell in list_cells(sheet)]
    assert any(f"worst 4 of {total} rows" in text and "CSV" in text for text in texts)
    assert texts.count("False alarm (FP)") == texts.count("Miss (FN)") == 2
    assert len(read_csv(tmp_path / "r-mistakes.csv")) == total


def test_1200_classes_are_pooled_in_workbook_and_complete_in_json(write_file, tmp_path):
    result = gtkit.evaluate(*write_false_negative_inputs(write_file, [f"kind {index}" for index in range(1200)]))
    (path,) = result.save(tmp_path / "r.xlsx")
    sheet = openpyxl.load_workbook(path, read_only=True)["Full matrix"]
    assert any("100 commonest of 1,200 classes" in str(cell.value) for cell in list_cells(sheet))
    assert sheet.max_column == 103
    assert len(result.to_dict()["confusion"]["matrix"]) == 1201


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_failed_write_preserves_existing_files(street_result, tmp_path, monkeypatch, error):
    paths = street_result.save(tmp_path / "r.json", tmp_path / "r.xlsx")
    paths[0].write_text("earlier")
    before = {path: path.read_bytes() for path in paths}
    errors = iter([None, error])

    def fsync(_):
        if next_error := next(errors):
            raise next_error

    monkeypatch.setattr(os, "fsync", fsync)
    with (
        assert_input_error("unwritable", "No space left")
        if isinstance(error, OSError)
        else pytest.raises(KeyboardInterrupt)
    ):
        street_result.save(*paths)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_locked_output_raises(street_result, tmp_path, monkeypatch):
    (path,) = street_result.save(tmp_path / "r.xlsx")

    def replace(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(os, "replace", replace)
    with assert_input_error("unwritable", "r.xlsx", "open in Excel"):
        street_result.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert zipfile.ZipFile(path).testzip() is None


@pytest.mark.parametrize(
    ("predictions", "output"), [("p.csv", "p.csv"), ("r-classes.csv", "r.csv"), ("p.csv", "t.json")]
)
def test_output_never_overwrites_input(write_file, run_cli, tmp_path, predictions, output):
    inputs = (
        write_file(build_coco(A), "t.json"),
        write_file("image,x,y,w,h,score\n1.jpg,10,10,40,40,0.9\n", predictions),
    )
    before = {path: path.read_bytes() for path in inputs}
    run = run_cli("evaluate", *inputs, "-o", tmp_path / "." / output)
    assert (run.exit_code, "would replace one of the inputs" in run.stderr) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_reports_contain_no_local_directory_names(write_file, tmp_path):
    truth = write_file(build_coco(build_record(A), build_record(B, id=0)), "private-folder/t.json")
    paths = gtkit.evaluate(truth, write_file([build_record(A, 0.9)])).save(
        *(tmp_path / f"r.{extension}" for extension in ("xlsx", "json", "csv"))
    )
    with zipfile.ZipFile(paths[0]) as workbook:
        contents = [*map(workbook.read, workbook.namelist()), *(path.read_bytes() for path in paths[1:])]
    assert not [content for content in contents if b"private-folder" in content]


def test_open_images_class_descriptions_are_not_overwritten(tmp_path):
    truth_directory = shutil.copytree(SAMPLES / "formats/truth/open-images", tmp_path / "truth")
    result = gtkit.evaluate(truth_directory / "boxes.csv", SAMPLES / "formats/predictions/text", image_size=(640, 400))
    with assert_input_error("bad-output", "one of the inputs"):
        result.save(truth_directory / "class-descriptions.csv")
