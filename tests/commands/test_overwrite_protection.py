"""An output never replaces a user's work, and always replaces a plain earlier report."""

import re
import zipfile

import openpyxl
import pytest
from support.builders import (
    SAMPLES,
    STREET,
    A,
    B,
    assert_input_error,
    build_coco,
    build_record,
    build_voc,
    build_voc_object,
)
from support.workbooks import find_cell

import gtkit
from gtkit.commands.overwrite import is_table_header
from gtkit.io import xlsx

STREET_INPUTS = STREET / "truth.json", STREET / "detections.json"
LABELLERS = SAMPLES / "labellers" / "*.json"
STRICT_NAMESPACES = {
    b"spreadsheetml/2006/main": b"spreadsheetml/main",
    b"officeDocument/2006/relationships": b"officeDocument/relationships",
}


@pytest.fixture
def result(write_file):
    return gtkit.evaluate(write_file(build_coco(A)), write_file([build_record(A, 0.9)]))


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def rewrite_parts(path, transform):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, transform(data))


def convert_to_strict(data):
    for transitional, strict in STRICT_NAMESPACES.items():
        data = data.replace(b"schemas.openxmlformats.org/" + transitional, b"purl.oclc.org/ooxml/" + strict)
    return data


def fill_cell(path, sheet_name, column_name, value, new_column_name=None):
    workbook = openpyxl.load_workbook(path)
    header = find_cell(workbook[sheet_name], column_name)
    header.offset(row=1).value, header.value = value, new_column_name or column_name
    workbook.save(path)


@pytest.mark.parametrize("has_earlier_report", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        "image,width,height\n1.jpg,640,480\n",
        "\ufeffimage,objects\r\n1.jpg,2\r\n",
        "\ufeffimage,mistakes,objects,tp,fp,fn,precision,recall,notes\r\n",
        b"\xef\xbb\xbf\xff\r\n",
        "",
    ],
)
def test_user_csv_is_kept(result, write_file, tmp_path, content, has_earlier_report):
    if has_earlier_report:
        result.save(tmp_path / "val.csv")
    write_file(content, "val-images.csv")
    expected = read_files(tmp_path)
    with assert_input_error("bad-output", "val-images.csv", "did not write"):
        result.save(tmp_path / "val.json", tmp_path / "val.csv")
    assert read_files(tmp_path) == expected


def test_every_table_header_is_recognized(write_file):
    """A header that is missing from the registry would stop a later run whose options give other columns."""
    windows = STREET / "truth.json", STREET / "windows.csv"
    results = [
        gtkit.evaluate(*STREET_INPUTS, score="best-f1", require="recall>=0.1"),
        gtkit.evaluate(write_file(build_coco(A, build_record(B, iscrowd=1))), write_file([build_record(B, 0.9)])),
        gtkit.windows(*windows, classes="car", nms=0.5),
        gtkit.windows(SAMPLES / "pedestrians/truth.json", SAMPLES / "pedestrians/windows.csv"),
        gtkit.windows(SAMPLES / "stop-signs/truth.json", SAMPLES / "stop-signs/verdicts.csv"),
        gtkit.compare(STREET / "truth.json", STREET / "models", resamples=100, require="recall>=0.1"),
        gtkit.compare(*windows, classes="car", kind="windows", resamples=0),
        gtkit.agree(LABELLERS),
        gtkit.diff(*sorted((SAMPLES / "versions").iterdir())),
        gtkit.check(STREET / "truth.json"),
    ]
    headers = [
        (key, [column.key for column in build_table().columns])
        for result in results
        for key, build_table in result.report.tables.items()
    ]
    assert [(key, header) for key, header in headers if not is_table_header(key, header)] == []


def test_csv_of_another_command_is_replaced(result, write_file, tmp_path):
    path = write_file("\ufeffimage,disputes,objects,disputed_share,annotators\r\n1.jpg,0,1,0.0,2\r\n", "val-images.csv")
    result.save(tmp_path / "val.csv")
    result.save(tmp_path / "val.csv", tmp_path / "val.csv")
    assert path.read_text("utf-8-sig").startswith("image,mistakes,")


def test_colliding_outputs_raise(result, tmp_path):
    with assert_input_error("bad-output", "Two outputs"):
        result.save(tmp_path / "val.csv", tmp_path / "val-images.csv")


def test_consensus_replaces_only_its_own_xml(write_file, tmp_path):
    flagged = build_voc(build_voc_object(A, "a & b", "<occluded>1</occluded><truncated>1</truncated>"))
    agreement = gtkit.agree(*(write_file(flagged, f"{name}/1.xml").parent for name in "ab"))
    agreement.save_consensus(tmp_path / "voc")
    agreement.save_consensus(tmp_path / "voc")
    write_file(build_voc(build_voc_object(B)), "voc/1.xml")
    expected = read_files(tmp_path)
    with assert_input_error("bad-output", "did not write", "1.xml"):
        agreement.save_consensus(tmp_path / "voc")
    assert read_files(tmp_path) == expected


@pytest.mark.parametrize(
    ("lang", "sheet_name", "column_name", "verdict", "new_column_name"),
    [
        ("en", "Label review", "Your verdict", "Unsure", None),
        ("es", "Revisión de etiquetas", "Su veredicto", "preguntar", None),
        ("en", "Label review", "Your verdict", "ask again", "Notes"),
    ],
)
def test_verdicts_are_kept(result, tmp_path, lang, sheet_name, column_name, verdict, new_column_name):
    (path,) = gtkit.evaluate(*STREET_INPUTS, lang=lang).save(tmp_path / "r.xlsx")
    result.save(path.copy(tmp_path / "unfilled.xlsx"))
    fill_cell(path, sheet_name, column_name, verdict, new_column_name)
    expected = path.read_bytes()
    with assert_input_error("holds-decisions", "verdict"):
        result.save(path)
    assert path.read_bytes() == expected


def test_strict_workbook_is_read_and_kept(result, tmp_path):
    (path,) = gtkit.agree(LABELLERS).save(tmp_path / "r.xlsx")
    fill_cell(path, "Disputes", "Decision", "car")
    rewrite_parts(path, convert_to_strict)
    assert gtkit.agree(LABELLERS, decisions=path).counts["decided"] == 1
    with assert_input_error("holds-decisions", "1 decision"):
        result.save(path)


@pytest.mark.parametrize("damage", ["encrypted", "truncated", "malformed"])
def test_uncheckable_workbook_is_kept(result, tmp_path, damage):
    (path,) = result.save(tmp_path / "r.xlsx")
    if damage == "malformed":
        rewrite_parts(path, lambda data: data.replace(b"</sheetData>", b""))
    else:  # an encrypted workbook is an OLE compound file
        path.write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") if damage == "encrypted" else path.read_bytes()[:-100])
    expected = path.read_bytes()
    with assert_input_error("holds-decisions", "may hold"):
        result.save(path)
    assert path.read_bytes() == expected


def test_plain_report_is_replaced_without_parsing_its_cells(result, write_file, monkeypatch):
    (path,) = result.save(write_file(b"", "r.xlsx"))
    monkeypatch.delattr(xlsx, "_parse_rows")
    assert result.save(path) == [path]


def test_cells_are_read_in_every_encoding(tmp_path):
    cells = (
        b'<row r="2"><c r="AB2" t="inlineStr"><is><r><t>a</t></r><r><t>_x005F_x0041_</t></r><rPh><t>z</t></rPh></is>'
        b'</c><c><v>7</v></c></row><row><c><f>A1</f></c><c t="b"><v>1</v></c><c t="s"/></row>'
    )
    openpyxl.Workbook().save(path := tmp_path / "r.xlsx")
    rewrite_parts(path, lambda data: re.sub(rb"<sheetData.*?(?=<page)", b"<sheetData>%b</sheetData>" % cells, data))
    expected = {"Sheet": {2: {27: "a_x0041_", 28: "7"}, 3: {0: "=A1", 1: "True"}}}
    assert xlsx.read_sheets(path, lambda name, texts: False) == expected
