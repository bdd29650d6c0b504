"""From bytes to records: encodings, JSON dialects, CSV quotes, nested records and number syntax."""

import csv
import io
import json
import random
import subprocess
import sys
import zipfile

import pytest
from support.builders import ROOT, A, assert_input_error, build_voc, build_voc_object

import gtkit
from gtkit.formats.coco.reader import read_coco
from gtkit.formats.context import LoadContext
from gtkit.formats.loading import load_input
from gtkit.formats.tabular.column_mapping import ColumnMapper
from gtkit.formats.tabular.reader import open_table
from gtkit.io.text import decode_text
from gtkit.options.expressions import parse_finite_float
from gtkit.options.input import InputOptions

BOX = {"x": 1, "y": 1, "w": 5, "h": 5}
RESULT = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5]}


def make_dataset(class_name, **fields):
    document = {"images": [{"id": 1}], "categories": [{"id": 1, "name": class_name}], "annotations": [RESULT | fields]}
    return json.dumps(document, ensure_ascii=False)


def make_documents(class_name):
    record = json.dumps({"image": "a", "class": class_name} | BOX, ensure_ascii=False)
    shape = {"label": class_name, "points": [[1, 1], [5, 5]], "shape_type": "rectangle"}
    return {
        "coco.json": make_dataset(class_name),
        "table.csv": f"image,class,x,y,w,h\na,{class_name},1,1,5,5\n",
        "table.jsonl": record + "\n",
        "records.json": f"[{record}]",
        "a.txt": f"{class_name} 1 1 5 5\n",
        "a.xml": build_voc(build_voc_object(A, class_name)),
        "labelme.json": json.dumps({"shapes": [shape], "imagePath": "a.jpg"}, ensure_ascii=False),
    }


@pytest.mark.parametrize("file_name", make_documents(""))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_common_encodings_need_no_option(write_file, file_name, encoding):
    annotations = gtkit.load(write_file(make_documents("señal")[file_name].encode(encoding), file_name))
    assert annotations.class_counts == {"señal": 1}
    if not file_name.startswith(("table", "records")):
        assert annotations.source.encoding == ("cp1252" if encoding == "cp1252" else None)


@pytest.mark.parametrize("file_name", ["table.csv", "table.jsonl"])
@pytest.mark.parametrize(
    ("encoding", "option", "expected"), [("utf-16", None, None), ("cp1252", None, "cp1252"), ("cp1252", "cp1252", None)]
)
def test_table_exposes_inferred_encoding(write_file, file_name, encoding, option, expected):
    path = write_file(make_documents("señal")[file_name].encode(encoding), file_name)
    assert open_table(str(path), ColumnMapper(), LoadContext(path, InputOptions(encoding=option))).encoding == expected


def test_inferred_encoding_of_zip_members(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "labels.zip", "w") as archive:
        archive.writestr("a.txt", "señal 1 1 5 5".encode("cp1252"))
    assert gtkit.load(path).source.encoding == "cp1252"


@pytest.mark.parametrize("file_name", ["table.csv", "table.jsonl", "a.txt"])
@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
def test_encoding_option_applies_only_to_non_unicode_input(write_file, file_name, encoding):
    path = write_file(make_documents("汽车")[file_name].encode(encoding), file_name)
    assert gtkit.load(path, encoding="gbk").class_counts == {"汽车": 1}


def test_coco_fields_use_encoding_option(write_file):
    path = write_file(make_dataset("汽车", note="标志").encode("gbk"), "coco.json")
    annotations = read_coco(path, encoding="gbk")
    assert (annotations.class_counts, annotations.fields.get("note")) == ({"汽车": 1}, ["标志"])


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        ("señal\n".encode() + b"caf\xe9", None),
        (b"\xef\xbb\xbfsign\ncaf\xe9", None),
        (b"sign\n\x81", None),
        (b"sign\ncaf\xe9", "gbk"),
    ],
)
def test_invalid_byte_raises_with_line_number(data, encoding):
    with assert_input_error("unknown-format", "line 2", "--encoding"):
        decode_text(data, "a.txt", encoding)


def test_encoding_option_resolves_ambiguous_bytes():
    data = "„groß“".encode("cp1252")  # the last two bytes are also one UTF-8 character
    with assert_input_error("unknown-format", "--encoding"):
        decode_text(data, "a.txt")
    assert decode_text(data, "a.txt", "cp1252").text == "„groß“"


def test_utf8_input_does_not_import_bs4(write_file):
    paths = [write_file(text, name) for name, text in make_documents("señal").items()]
    program = "import sys, gtkit; [gtkit.load(path) for path in sys.argv[1:]]; sys.exit('bs4' in sys.modules)"
    subprocess.run([sys.executable, "-c", program, *paths], cwd=ROOT, check=True)


@pytest.mark.parametrize("file_name", ["coco.json", "table.jsonl", "records.json"])
@pytest.mark.parametrize(
    ("escape", "expected"), [(r"a\udce9", r"a\udce9"), (r"\ud83d\ude97\ud83d", "🚗\\ud83d"), (r"\\ud800", r"\ud800")]
)
def test_lone_surrogate_becomes_its_escape(write_file, file_name, escape, expected):
    assert gtkit.load(
        write_file(make_documents("NAME")[file_name].replace("NAME", escape), file_name)
    ).class_counts == {expected: 1}


@pytest.mark.parametrize("key", ['size"', "a\\b", "a\tb"])
def test_coco_field_name_may_hold_any_character(write_file, key):
    assert gtkit.load(write_file(make_dataset("cat", **{key: 3}), "a.json")).fields.get(key) == [3]
    assert gtkit.load(write_file(make_dataset("cat"), "b.json")).fields.get(key) is None


def make_table(notes, note_index=5, newline="\n"):
    rows = [["image", "x", "y", "w", "h"], *(["a", str(index), "1", "5", "5"] for index in range(len(notes)))]
    for row, note in zip(rows, ["note", *notes], strict=True):
        row.insert(note_index, note)
    return newline.join(map(",".join, rows)) + newline


@pytest.mark.parametrize("note_index", [0, 2, 5])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "notes",
    [
        ["", '"big', "", ""],
        ["", '"big'],
        ["", '"big', "", '"small', ""],
        ["", '"big', '5"', ""],
        ["", '"', '"', ""],
        ["", '"big, red', "", '5"'],
        ['5"', '"big', '"small, red"'],
    ],
)
def test_stray_quote_raises_with_line_number(write_file, notes, note_index, newline):
    path = write_file(make_table(notes, note_index, newline))
    for lenient in (False, True):
        with assert_input_error("bad-table", "line 3", "quote"):
            load_input(path, InputOptions(), "labels", lenient=lenient)


@pytest.mark.parametrize("note_index", [0, 2, 5])
def test_valid_quotes_preserve_every_row(write_file, note_index):
    rng, notes = random.Random(note_index), ['5" nail', '3" x 4"', '"a, b\nc, d, e, f, g, h"' if note_index else ""]
    for _ in range(200):
        csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(["".join(rng.choices('ab ,"\n', k=7))])
        notes.append(text.getvalue().removesuffix("\r\n"))
    assert gtkit.load(write_file(make_table(notes, note_index))).boxes[:, 0].tolist() == list(range(len(notes)))


@pytest.mark.parametrize("row", ['a,1,1,5,5,0.5,,"big', 'a,1,1,5,5,0.5,5","big'])
def test_stray_quote_raises_in_chunked_table(write_file, monkeypatch, row):
    monkeypatch.setattr("gtkit.formats.tabular.byte_ranges.CHUNK_BYTES", 500)
    rows = "a,1,1,5,5,0.5,,\n" * 100
    with assert_input_error("bad-table", "line 102"):
        gtkit.windows(
            write_file("image,x,y,w,h\na,1,1,5,5\n"), write_file(f"image,x,y,w,h,score,size,note\n{rows}{row}\n{rows}")
        )


@pytest.mark.parametrize(
    "record",
    [
        {"image": "a", "annotations": [{"label": "car", "box": BOX}]},
        {"image": "a", "detections": []},
        {"image": "a", "boxes": [[1, 1, 5, 5], [2, 2, 5, 5]]},
        {"image": "a", "job": {"annotations": [BOX]}},
        {"file_name": "a", "image_id": 1, "annotations": [{"bbox": [1, 1, 5, 5], "category_id": 0}]},
    ],
)
def test_nested_records_are_an_unknown_format(write_file, record):
    for path in (write_file([record]), write_file(json.dumps(record), "a.jsonl")):
        with assert_input_error("unknown-format", "nest"):
            load_input(path, InputOptions(), "labels", lenient=True)


@pytest.mark.parametrize("fields", [BOX | {"points": [{"x": 1}]}, {"bbox": [[1, 1, 5, 5]]}, {"label": "a", "tags": []}])
def test_flat_records_may_hold_lists(write_file, fields):
    assert len(gtkit.load(write_file([{"image": "a"} | fields]))) == 1


@pytest.mark.parametrize("coordinate", [1, float("nan")])  # NaN takes the slow path
def test_has_keypoints(write_file, coordinate):
    fields = {"keypoints": [coordinate, 1, 2], "score": 0.5}
    assert gtkit.load(write_file([RESULT | {"score": 0.5}, RESULT | fields])).source.has_keypoints
    assert gtkit.load(write_file(make_dataset("a", **fields), "scored.json")).source.has_keypoints
    assert not gtkit.load(
        write_file(make_dataset("a", keypoints=fields["keypoints"]), "truth.json")
    ).source.has_keypoints
    assert not gtkit.load(write_file([RESULT | {"score": 0.5, "keypoints": []}])).source.has_keypoints
    assert gtkit.load(write_file([{"image_id": 1, "category_id": 1} | fields])).keypoints is not None


@pytest.mark.parametrize(("text", "expected"), [("1,200", None), ("0,5", 0.5), ("1_000", None), ("90%", 0.9)])
def test_number_syntax_is_the_same_everywhere(write_file, text, expected):
    assert parse_finite_float(text) == expected
    for path in (
        write_file(f"cat 1 5 7 8\ncat {text} 5 7 8\n", "a.txt"),
        write_file(f'image,x,y,w,h\na,"{text}",5,7,8\n'),
        write_file([{"image": "a"} | BOX | {"x": text}]),
    ):
        if expected is None:
            with pytest.raises(gtkit.InputError):
                gtkit.load(path)
        else:
            assert gtkit.load(path).boxes[-1, 0] == expected
