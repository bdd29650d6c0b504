"""`convert --decisions`: the verdicts of the Label review sheet."""

import openpyxl
import pytest
from support.builders import ROOT, STREET, A, B, C, assert_input_error, build_coco, build_record, get_finding_codes
from support.conversion import convert_to, list_change_codes, list_objects
from support.workbooks import find_cell

import gtkit

CLASSES = ("cat", "dog")
MATCHED = [build_record((20 * index, 200, 20 * index + 15, 240)) for index in range(12)]
SHEETS = {"en": ("Label review", "Your verdict"), "es": ("Revisión de etiquetas", "Su veredicto")}


@pytest.fixture
def truth(write_file):
    return write_file(build_coco(A, *MATCHED, classes=CLASSES))


@pytest.fixture
def write_verdicts(truth, write_file, tmp_path):
    """Fill in the verdicts on a dog at A, which is labelled cat, and on unlabelled cats at B and C."""

    def write_workbook(*verdicts, lang="en"):
        disputed = [build_record((11, 10, 51, 50), 0.99, category=2), build_record(B, 0.98), build_record(C, 0.97)]
        predictions = write_file([*disputed, *(record | {"score": 0.9} for record in MATCHED)])
        (path,) = gtkit.evaluate(truth, predictions, lang=lang).save(predictions.with_suffix(".xlsx"))
        workbook, (sheet_name, header) = openpyxl.load_workbook(path), SHEETS[lang]
        header_cell = find_cell(workbook[sheet_name], header)
        for offset, verdict in enumerate(verdicts, 1):
            header_cell.offset(row=offset).value = verdict
        workbook[sheet_name].insert_cols(2)
        workbook.save(path)
        return path

    return write_workbook


@pytest.mark.parametrize(
    ("lang", "verdicts"),
    [
        ("en", ("Label is wrong", " label is WRONG", "Model is wrong")),
        ("es", ("Falla la etiqueta", "Falla la etiqueta", "No está claro")),
    ],
)
def test_verdicts_are_applied_once(truth, write_verdicts, tmp_path, lang, verdicts):
    workbook = write_verdicts(*verdicts, lang=lang)
    result = convert_to("coco", truth, tmp_path, decisions=workbook)
    objects = list_objects(result.path)
    assert [row[1:] for row in objects if row[3] == 10] == [("cat", 100, 10, 40, 40), ("dog", 10, 10, 40, 40)]
    assert list_change_codes(result) == ["added", "relabelled"]
    for corrected in (result.path, result.annotations):
        repeated = convert_to("coco", corrected, tmp_path / "again", decisions=workbook)
        assert (list_objects(repeated.path), list_change_codes(repeated)) == (objects, [])


def test_workbook_for_other_truth_raises(write_verdicts, write_file, tmp_path):
    workbook, edited = write_verdicts(None, "Label is wrong"), write_file(build_coco(A, classes=CLASSES))
    with assert_input_error("other-inputs", "--carry-over"):
        convert_to("coco", edited, tmp_path, decisions=workbook)
    assert convert_to("coco", edited, tmp_path, decisions=workbook, carry_over=True).counts["annotations"] == 2
    with assert_input_error("other-inputs", "1.jpg"):
        convert_to("coco", write_file(build_coco(A, images=["x.jpg"])), tmp_path, decisions=workbook, carry_over=True)


def test_unknown_verdict_raises_and_no_verdict_warns(truth, write_verdicts, tmp_path):
    with assert_input_error("bad-decision", "'yes'", "row"):
        convert_to("coco", truth, tmp_path, decisions=write_verdicts("Label is wrong", "yes"))
    assert not (tmp_path / "out.json").exists()
    assert "no-decisions" in get_finding_codes(convert_to("coco", truth, tmp_path, decisions=write_verdicts()))


def test_released_workbook_is_applied(tmp_path):
    workbook = ROOT / "tests" / "fixtures" / "released-0.1.0" / "label-review.xlsx"
    result = convert_to("coco", STREET / "truth.json", tmp_path, decisions=workbook)
    changes = gtkit.diff(STREET / "truth.json", result.path).to_dict()["changes"]
    assert [(row["image"], row["old_class"], row["new_class"]) for row in changes] == [
        ("street_02.png", "pedestrian", "cyclist")
    ]
