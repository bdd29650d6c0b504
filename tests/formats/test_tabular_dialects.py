"""Input files in the dialects that spreadsheets and annotation tools write."""

import numpy as np
import pandas as pd
import pytest
from support.builders import (
    SAMPLES,
    A,
    B,
    assert_input_error,
    build_coco,
    build_csv,
    build_voc,
    build_voc_object,
    get_counts,
    get_finding_codes,
)

import gtkit
from gtkit.formats.loading import load_image_attributes, load_input
from gtkit.options.input import InputOptions

FORMATS_DIRECTORY = SAMPLES / "formats"


VOC_PART = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>"


@pytest.mark.parametrize(
    "text",
    [
        build_voc(build_voc_object(A, extra=VOC_PART)),
        build_voc(build_voc_object(A).replace("</object>", f"{VOC_PART}</object>")),
        build_voc(build_voc_object(A, extra="<difficult/>")),
        build_voc(
            "<size><width>0</width><height/></size>", build_voc_object(A, extra="<difficult>Unspecified</difficult>")
        ),
    ],
)
def test_voc_parts_and_empty_elements_are_tolerated(write_file, text):
    annotations = gtkit.load(write_file(text, "1.xml"))
    assert (annotations.boxes.tolist(), annotations.class_counts, annotations.ignored.tolist()) == (
        [list(A)],
        {"cat": 1},
        [False],
    )
    assert annotations.images.is_unsized.all()


@pytest.mark.parametrize(
    ("written", "name", "encoding"),
    [
        ("stop &amp; go", "stop & go", "utf-8"),
        ("arr&#234;t", "arrêt", "utf-8"),
        ("arrêt", "arrêt", "ISO-8859-1"),
        ("停车", "停车", "GBK"),
        ("arrêt", "arrêt", "UTF-16"),
    ],
)
def test_voc_class_names_are_decoded(write_file, written, name, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + build_voc(build_voc_object(A).replace("cat", written))
    assert gtkit.load(write_file(text.encode(encoding), "1.xml")).class_counts == {name: 1}


def test_voc_files_with_same_stale_filename_stay_separate(write_file, tmp_path):
    write_file(build_voc(build_voc_object(A), filename="old.jpg"), "voc/a.xml")
    write_file(build_voc(build_voc_object(B), filename="old.jpg"), "voc/b.xml")
    predictions = write_file(build_csv("image,xmin,ymin,xmax,ymax,score", ("a.jpg", A, 0.9), ("b.jpg", B, 0.9)))
    assert get_counts(gtkit.evaluate(tmp_path / "voc", predictions)) == (2, 0, 0)


def test_yolo_score_position_defaults_to_last(write_file):
    path = write_file("0 0.5 0.5 0.2 0.2 0.9", "a.txt")
    last, second = gtkit.load(path), gtkit.load(path, score_position="second")
    assert (last.score.tolist(), last.boxes.tolist()) == ([0.9], [[0.5, 0.5, 0.2, 0.2]])
    assert (second.score.tolist(), second.boxes.tolist()) == ([0.5], [[0.5, 0.2, 0.2, 0.9]])


def test_normalized_tables_ignore_inclusive_pixel_convention(write_file):
    header = "image,xmin,ymin,xmax,ymax"
    inputs = (
        write_file(build_csv(header, ("a", 0.1, 0.1, 0.2, 0.2))),
        write_file(build_csv(header, ("a", 0.25, 0.1, 0.35, 0.2))),
    )
    assert get_counts(gtkit.evaluate(*inputs, protocol="voc")) == (0, 1, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_spreadsheet_csv_export_is_read(write_file, encoding):
    rows = ["1.jpg;10,0;10,5;50;50;Sí", ";;;;;", "1.jpg;10;100;140;50;No"]
    text = "\r\n".join(["Año 2;;;;;", "", "Imagen;Y_Min;X_Min;X_Max;Y_Max;Veredicto", *rows])
    assert get_counts(gtkit.windows(write_file(build_coco(A)), write_file(text.encode(encoding)))) == (1, 0, 0, 1)


@pytest.mark.parametrize(
    "text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\n1.jpg,640,480,cat,10,10,50,50",
        '"image","xmin","ymin","xmax","ymax","label"\n"1.jpg",10,10,50,50,"cat"',
        "Image,rect.x,rect.y,rect.width,rect.height,Label\n1.jpg,10,10,40,40,cat",
        "image,x0,y0,x1,y1,width,height,label\n1.jpg,10,10,50,50,40,40,cat",
        "image,window,x,y,width,height,label\n1.jpg,7,10,10,40,40,cat",
        'image,bbox,label\n1.jpg,"[10, 10, 40, 40]",cat',
        "image,xmin,ymin,xmax,ymax,confidence,class,name\n1.jpg,10,10,50,50,0.9,15,cat",
        '{"image": "1.jpg", "label": "cat", "box": {"x1": 10, "y1": 10, "x2": 50, "y2": 50}}\n',
    ],
)
def test_column_name_variants_are_recognized(write_file, text):
    path = write_file(text, "a.jsonl" if text.startswith("{") else "a.csv")
    assert get_counts(gtkit.evaluate(write_file(build_coco(A, classes=("cat", "dog"))), path, iou=1)) == (1, 0, 0)


def test_columns_are_mapped_by_option(write_file):
    truth, predictions = write_file(build_coco(A)), write_file(build_csv("pic,a,b,c,d,score,p", ("1.jpg", A, 0.1, 0.9)))
    columns = dict(zip(["image", "xmin", "ymin", "xmax", "ymax", "score"], ["pic", *"abcdp"], strict=True))
    assert get_counts(gtkit.evaluate(truth, predictions, columns=columns)) == (1, 0, 0)
    with assert_input_error("bad-option", "'q'"):
        gtkit.evaluate(truth, predictions, columns=columns | {"class": "q"})


def test_row_with_only_image_name_declares_empty_image(write_file):
    labels = write_file("image,class,x,y,w,h\na,cat,10,10,40,40\nb,,,,,\n")
    assert get_counts(gtkit.evaluate(labels, write_file("image,x,y,w,h,score\nb,10,10,40,40,.9\n"))) == (0, 1, 1)


def test_workbook_with_several_tables_requires_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        pd.DataFrame({"note": ["read me"]}).to_excel(writer, sheet_name="Notes")
        for count, name in enumerate(["May", "June"], 1):
            pd.DataFrame({"image": ["a"] * count, **dict.fromkeys("xywh", 1.234)}).to_excel(writer, sheet_name=name)
    with assert_input_error("sheet-needed", "'May', 'June'"):
        gtkit.load(path)
    assert gtkit.load(path, sheet="june").boxes.tolist() == [[1.234] * 4] * 2


@pytest.mark.parametrize("name", ["coco.json", "voc", "yolo", "text", "cvat.xml", "open-images", "table.csv"])
def test_image_set_filters_every_format(name):
    inputs = FORMATS_DIRECTORY / "truth" / name, FORMATS_DIRECTORY / "truth/labelme"
    assert get_counts(gtkit.evaluate(*inputs, image_set=FORMATS_DIRECTORY / "first-two.txt")) == (6, 0, 0)


def test_listed_image_without_labels_raises_for_voc_but_not_yolo(write_file):
    image_set = write_file("lot_1.jpg\nlot_9.jpg\n", "list.txt")
    with assert_input_error("missing-annotation", "lot_9"):
        gtkit.load(FORMATS_DIRECTORY / "truth/voc", image_set=image_set)
    assert gtkit.load(FORMATS_DIRECTORY / "truth/yolo", image_set=image_set).counts["images"] == 2


def test_lenient_loading_reports_each_bad_record(write_file, tmp_path):
    objects = build_voc_object(A), build_voc_object(("x", 1, 2, 2)), build_voc_object(("nan", 1, 2, 2))
    write_file(build_voc(*objects), "voc/a.xml")
    write_file("<a", "voc/b.xml")
    write_file("cat 1 1 5 5\ncat 1 1 5\ncat 2 2 6 6\ncat\n", "text/a.txt")
    rows = write_file("image,x,y,w,h,difficult\na,1,1,5,5,0\na,one,1,5,5,0\na,1\n,1,1,5,5,0\na,1,1,5,5,maybe\n")
    for path, expected_count, expected_codes in (
        (tmp_path / "voc", 1, ["bad-number", "bad-number", "bad-xml"]),
        (tmp_path / "text", 2, ["bad-line", "bad-line"]),
        (rows, 1, ["bad-cell", "bad-cell", "bad-number", "ragged-row"]),
    ):
        annotations = load_input(path, InputOptions(), "labels", lenient=True)
        assert (len(annotations), sorted(f.code for f in annotations.findings if f.severity == "error")) == (
            expected_count,
            expected_codes,
        )
        assert str(tmp_path) not in str(annotations.findings)


def test_attribute_table_uses_first_column_as_image(write_file):
    rows, columns = load_image_attributes(write_file("Survey\nshot;label;width\na.jpg;rain;3\nb.jpg;;4\n"))
    assert (rows.images.display_names, columns) == (["a.jpg", "b.jpg"], {"label": ["rain", None], "width": [3, 4]})


def test_data_frame_is_copied_and_errors_name_row():
    frame = pd.DataFrame({"image": ["a", "b"], "x": [1, np.nan], "y": 1, "w": 2, "h": 2})
    with assert_input_error("bad-number", "row 2"):
        gtkit.load(frame)
    annotations = gtkit.load(frame := frame.fillna(3))
    frame.loc[0, "x"] = 99
    assert annotations.boxes[:, 0].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ("1.035,5;0,5", [1035.5, 0.5]),
        ("1,035.5;90%", [1035.5, 0.9]),
        ("1\xa0035;7,5 %", [1035, 0.075]),
        ("1,035;0,5", [1.035, 0.5]),
        ("1,600;1,000.5", [1600, 1000.5]),
        ("1,035;1", None),
        ("1,035;0.5", None),
        ("1.035;0,5", None),
        ("1.035.000;1", None),
    ],
)
def test_localized_numbers_are_parsed_unless_ambiguous(write_file, cells, numbers):
    path = write_file(f"image;y;w;h;x;score\na;1;1;1;{cells}\n")
    if numbers is None:
        with pytest.raises(gtkit.InputError, match="line 2"):
            gtkit.load(path)
    else:
        assert [(annotations := gtkit.load(path)).boxes[0, 0], annotations.score[0]] == numbers


def test_encoding_and_decimal_comma_are_detected_in_late_rows(write_file):
    text = "image;x;y;w;h\n" + "a;1;1;1;1\n" * 30_000 + "año;1,5;1;1;1\n"
    annotations = gtkit.load(write_file(text.encode("cp1252")))
    assert (annotations.images.display_names, annotations.boxes[-1, 0]) == (["a", "año"], 1.5)


def test_rare_utf8_characters_are_decoded(write_file):
    assert gtkit.load(write_file("第擂猜副 1 1 5 5", "a.txt")).class_counts == {"第擂猜副": 1}


def test_float32_score_reaches_equal_threshold(write_file):
    frame = pd.DataFrame({"image": ["1.jpg"], "bbox": [np.array([10, 10, 40, 40])], "score": np.float32([0.7])})
    assert get_counts(gtkit.evaluate(write_file(build_coco(A)), frame, score=0.7)) == (1, 0, 0)


def test_detection_without_class_is_reported(write_file):
    predictions = write_file("image,class,x,y,w,h,score\n1.jpg,cat,10,10,40,40,.9\n1.jpg,,99,10,40,40,.9\n")
    assert "no-class" in get_finding_codes(gtkit.evaluate(write_file(build_coco(A)), predictions))


def test_total_row_is_dropped(write_file):
    annotations = gtkit.load(write_file("image,x,y,w,h\na,1,1,5,5\nb,2,2,5,5\nTotal,3,3,10,10\n"))
    assert (annotations.images.display_names, get_finding_codes(annotations)) == (["a", "b"], {"total-row"})
