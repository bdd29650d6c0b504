"""KITTI, MOTChallenge, PASCAL 1.00, dlib, OpenCV, the Keras lists and roLabelImg."""

import math
import runpy

import numpy as np
import pytest
from support.builders import SAMPLES, A, B, assert_input_error, build_coco, build_csv, build_voc, get_counts
from support.real_data import read_expected

import gtkit

FORMATS = SAMPLES / "formats"
PREDICTION_HEADER = "image,class,xmin,ymin,xmax,ymax,score"
PASCAL_TEXT = """Image size (X x Y x C) : 640 x 480 x 3
Objects with ground truth : {count} {{ "PASperson" }}
# Top left pixel co-ordinates : ({origin}, {origin})
Original label for object 1 "PASperson" : "UprightPerson"
Center point on object 1 "PASperson" (X, Y) : (20, 15)
Bounding box for object 1 "PASperson" (Xmin, Ymin) - (Xmax, Ymax) : (10, 10) - (49, 49)
"""


def format_kitti_line(name, corners, score="", truncation=0, occlusion=0):
    return f"{name} {truncation} {occlusion} 1.5 {' '.join(map(str, corners))} 1.6 1.7 3.9 2 1 20 -1.5 {score}\n"


def test_samples_match_their_generator(tmp_path):
    runpy.run_path(FORMATS / "make_dataset_formats.py")["main"](tmp_path)
    files = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert files
    assert all((tmp_path / file).read_text() == (FORMATS / file).read_text() for file in files)


@pytest.mark.parametrize(
    "name", ["kitti", "mot", "pascal-text", "dlib.xml", "opencv", "retinanet.csv", "keras-yolo3", "rolabelimg"]
)
def test_truth_samples_hold_the_scene(name):
    objects, _ = runpy.run_path(FORMATS / "make_formats.py")["generate_scene"]()
    labels = gtkit.load(FORMATS / "datasets" / name)
    assert labels.xywh.tolist() == [[x1, y1, x2 - x1, y2 - y1] for *_, x1, y1, x2, y2 in objects]
    assert (labels.image.tolist(), labels.score) == ([0, 0, 0, 1, 1, 1, 2, 2, 2], None)
    if name not in ("mot", "opencv"):
        assert [labels.classes.display_names[label] for label in labels.label] == [row[1] for row in objects]


@pytest.mark.parametrize("name", ["kitti-results", "mot-results", "dlib-results.xml", "retinanet-results.csv"])
def test_prediction_samples_hold_the_detections(name):
    _, detections = runpy.run_path(FORMATS / "make_formats.py")["generate_scene"]()
    predictions = gtkit.load(FORMATS / "datasets" / name)
    assert predictions.xywh.tolist() == [[x1, y1, x2 - x1, y2 - y1] for *_, x1, y1, x2, y2, _ in detections]
    assert predictions.score.tolist() == [row[-1] for row in detections]


@pytest.mark.parametrize(
    "path",
    [
        "dlib-faces/testing.xml",
        "dlib-faces/training.xml",
        "inria-person",
        "keras-yolo3-gestures",
        "kitti-tiny",
        "mot-tud-campus/gt.txt",
        "opencv-stop-signs/info.dat",
        "retinanet-drone",
    ],
)
def test_real_sets_have_expected_counts(shared_data_directory, path):
    directory_name, _, filename = path.partition("/")
    expected = read_expected(shared_data_directory / directory_name)["counts"]
    expected = expected.get(filename, expected)
    if directory_name == "keras-yolo3-gestures":  # the reference counts lines, and one path is listed twice
        lines = (shared_data_directory / path / "2007_val.txt").read_text().splitlines()
        assert len(lines) == expected["images"]
        expected["images"] = len({line.split()[0] for line in lines})
    labels = gtkit.load(shared_data_directory / path)
    assert labels.counts == {key: expected[key] for key in ("images", "annotations", "classes")}
    assert labels.class_counts == expected.get("per_class", labels.class_counts)


def test_real_opencv_directory_includes_background_images(shared_data_directory):
    expected = read_expected(directory := shared_data_directory / "opencv-stop-signs")["counts"]
    assert len(gtkit.load(directory).images) == expected["images"] + expected["background_images"]


def test_real_mot_sequence_gives_published_results(shared_data_directory):
    expected = read_expected(directory := shared_data_directory / "mot-tud-campus")
    published = expected["test.txt"]["published"]
    assert get_counts(gtkit.evaluate(directory / "gt.txt", directory / "test.txt"))[1:] == (
        published["fp"],
        published["fn"],
    )
    metrics = gtkit.evaluate(directory / "gt.txt", directory / "det.txt").coco.values()
    assert [-1 if value is None else value for value in metrics] == pytest.approx(expected["det.txt"]["pycocotools"])
    assert len(set(gtkit.load(directory / "gt.txt").fields.get("track_id"))) == expected["counts"]["tracks"]


@pytest.mark.parametrize(("options", "expected"), [({}, (1, 1, 1)), ({"classes": ["Van"]}, (0, 1, 1))])
def test_kitti_dont_care_applies_to_every_class(write_file, options, expected):
    region, inner_box = (200, 100, 400, 300), (210, 110, 250, 150)
    lines = [("Car", A), ("Van", B), ("DontCare", region)]
    truth = write_file("".join(format_kitti_line(*line) for line in lines), "truth/1.txt").parent
    lines = [("Car", A), ("Car", inner_box), ("Van", inner_box), ("Van", (500, 10, 540, 50))]
    predictions = write_file("".join(format_kitti_line(*line, 0.9) for line in lines), "predictions/1.txt").parent
    assert get_counts(gtkit.evaluate(truth, predictions, **options)) == expected
    assert get_counts(gtkit.evaluate(gtkit.load(truth), gtkit.load(truth))) == (2, 0, 0)


def test_kitti_tree_keeps_fields_and_empty_images(write_file, tmp_path):
    write_file("P0: 7.2e+02 0 6.1e+02 0 0 7.2e+02 1.7e+02 0 0 0 1 0", "training/calib/1.txt")
    write_file("", "training/label_2/0.txt")
    write_file(format_kitti_line("Car", A, truncation=0.5, occlusion=2), "training/label_2/1.txt")
    labels = gtkit.load(tmp_path)
    assert labels.images.names == ["0", "1"]
    expected = {"truncated": True, "occluded": True, "truncation": 0.5, "occlusion": 2, "length_3d": 3.9, "z_3d": 20}
    assert {name: labels.fields.get(name)[0] for name in expected} == expected


def test_mot_ignores_distractors_but_not_vehicles(write_file):
    rows = ["1,1,11,11,40,40,1,1,1", "1,2,101,11,40,40,0,7,1", "1,3,201,11,40,40,0,3,1"]
    truth = write_file("\n".join(rows), "gt.txt")
    predictions = write_file("".join(f"1,-1,{left},11,40,40,0.9,-1,-1,-1\n" for left in (11, 101, 201)), "det.txt")
    assert get_counts(gtkit.evaluate(truth, predictions)) == (1, 1, 0)
    table = write_file(build_csv(PREDICTION_HEADER, ("000001.jpg", "person", A, 0.9), ("000001.jpg", "person", B, 0.9)))
    assert get_counts(gtkit.evaluate(truth, table)) == (1, 0, 0)
    assert gtkit.load(truth).fields.get("mot_class") == [1, 7, 3]


def test_mot_sequences_stay_separate(write_file, tmp_path):
    for name, left in (("day", 11), ("night", 101)):
        write_file(f"2,1,{left},11,40,40,1,1,1", f"train/{name}/gt/gt.txt")
        write_file("2,-1,11,11,40,40,0.9", f"train/{name}/det/det.txt")
        write_file("[Sequence]\nseqLength=3\nimWidth=640\nimHeight=480\n", f"train/{name}/seqinfo.ini")
        write_file(f"2,5,{left},11,40,40,-1,-1,-1,-1", f"tracker/data/{name}.txt")
    truth = gtkit.load(tmp_path / "train")
    assert truth.images.names == [f"{name}/img1/00000{frame}.jpg" for name in ("day", "night") for frame in (1, 2, 3)]
    assert (truth.image.tolist(), truth.images.sizes.tolist()) == ([1, 4], [[640, 480]] * 6)
    assert get_counts(gtkit.evaluate(tmp_path / "train", tmp_path / "train")) == (1, 1, 1)
    assert get_counts(gtkit.evaluate(truth, tmp_path / "tracker")) == (2, 0, 0)
    write_file("2,5,11,11,40,40,-1,-1,-1,-1", "tracker/other/day.txt")
    with assert_input_error("several-datasets", "other/day.txt"):
        gtkit.load(tmp_path / "tracker")


def test_mot_classes_are_named_by_labels_file(write_file, tmp_path):
    write_file("1,1,11,11,40,40,1,2,1\n1,2,101,11,40,40,1,1,1", "gt/gt.txt")
    assert gtkit.load(tmp_path).class_counts == {"1": 1, "2": 1}
    write_file("cat\ndog\nbird\n", "gt/labels.txt")
    labels = gtkit.load(tmp_path)
    assert (labels.classes.names, labels.label.tolist()) == (["cat", "dog", "bird"], [1, 0])


@pytest.mark.parametrize("delimiter", [",", ", ", ";", "\t", " "])
def test_mot_delimiters_and_empty_rows(write_file, delimiter):
    rows = [[1, 1, 11.5, 11, 40, 40, 1, -1, -1, -1], [""] * 10, [2, 1, 11, 11, 40, 40, 0, -1, -1, -1, ""]]
    labels = gtkit.load(write_file("\r\n".join(delimiter.join(map(str, row)) for row in rows), "gt.txt"))
    assert (labels.xywh.tolist(), labels.ignored.tolist()) == ([[10.5, 10, 40, 40], [10, 10, 40, 40]], [False, True])


def test_mot_frame_count_is_limited(write_file):
    with assert_input_error("too-large", "frames"):
        gtkit.load(write_file("1700000000,1,11,11,40,40,1,1,1", "gt.txt"))


@pytest.mark.parametrize(("origin", "expected"), [(0, [10, 10, 40, 40]), (1, [9, 9, 40, 40])])
def test_pascal_text_counts_from_stated_origin(write_file, origin, expected):
    labels = gtkit.load(write_file(PASCAL_TEXT.format(count=1, origin=origin), "a.txt"))
    assert (labels.xywh.tolist(), labels.images.sizes.tolist()) == ([expected], [[640, 480]])
    assert [labels.fields.get(name) for name in ("original_label", "center_x")] == [["UprightPerson"], [20]]


def test_pascal_text_with_missing_box_raises(write_file):
    with assert_input_error("bad-record", "objects is 2", "boxes is 1"):
        gtkit.load(write_file(PASCAL_TEXT.format(count=2, origin=0), "a.txt"))


def test_pascal_text_with_invalid_origin_raises(write_file):
    with assert_input_error("bad-line", "line 3"):
        gtkit.load(write_file(PASCAL_TEXT.format(count=1, origin="x"), "a.txt"))


def test_dlib_flags_parts_and_utf8_names(write_file):
    path = write_file(
        "<?xml version='1.0' encoding='ISO-8859-1'?><dataset><images><image file='año.jpg'>"
        "<box top='10' left='10' width='40' height='40' occluded='1'><label>niño</label>"
        "<part name='eye' x='20' y='21'/></box><box top='10' left='100' width='40' height='40' ignore='1'/>"
        "</image><image file='empty.jpg'/></images></dataset>",
        "faces.xml",
    )
    labels = gtkit.load(path)
    assert (labels.images.names, labels.ignored.tolist()) == (["año.jpg", "empty.jpg"], [False, True])
    assert [labels.fields.get(name) for name in ("occluded", "parts")] == [[1, None], [{"eye": [20, 21]}, None]]
    predictions = write_file(build_csv(PREDICTION_HEADER, ("año.jpg", "niño", A, 0.9), ("año.jpg", "niño", B, 0.9)))
    assert get_counts(gtkit.evaluate(path, predictions)) == (1, 0, 0)


def test_opencv_objects_take_the_class_of_the_other_set(write_file):
    path = write_file("my images/1.jpg  2  10 10 40 40   100 10 40 40\n", "cascade/pos.txt")
    write_file("street.jpg\n", "cascade/neg.txt")
    predictions = write_file(build_csv(PREDICTION_HEADER, ("1.jpg", "cat", A, 0.9), ("street.jpg", "cat", A, 0.9)))
    assert get_counts(gtkit.evaluate(path.parent, predictions)) == (1, 1, 1)
    assert get_counts(gtkit.evaluate(write_file(build_coco(A)), path)) == (1, 1, 0)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", '"a, b.jpg",10,10,50,50,cat,0.9\nempty.jpg,,,,,\n'),
        ("a.csv", "a, b.jpg;10;10;50;50;cat;0.9\nempty.jpg;;;;;\n"),
        ("a.csv", "a, b.jpg\t10\t10\t50\t50\tcat\t0.9\nempty.jpg\t\t\t\t\t\n"),
        ("a.txt", "a, b.jpg 10,10,50,50,3,0.9\nempty.jpg\n"),
    ],
)
def test_keras_lists_keep_scores_and_empty_images(write_file, name, text):
    labels = gtkit.load(write_file(text, name))
    assert labels.images.names == ["a, b.jpg", "empty.jpg"]
    assert (labels.xywh.tolist(), labels.score.tolist()) == ([[10, 10, 40, 40]], [0.9])


@pytest.mark.parametrize(
    ("name", "valid_line", "invalid_line"),
    [
        ("a.txt", format_kitti_line("Car", A).strip(), "Car 0 0 1.5 10 10 50"),
        ("gt.txt", "1,1,11,11,40,40,1,1,1", "2,1,11,11,40,4"),
        ("gt.txt", "1,1,11,11,40,40,1,1,1", "2,1,,11,40,40,1,1,1"),
        ("gt.txt", "1,1,11,11,40,40,1,1,1", "2,1,11,11,40,40,0,null,1"),
        ("info.dat", "a.jpg 1 10 10 40 40", "b.jpg 2 10 10 40 40"),
        ("a.csv", "a.jpg,10,10,50,50,cat", "b.jpg,10,nan,50,50,cat"),
        ("a.txt", "a.jpg 10,10,50,50,0", "b.jpg 10,10,50,50"),
    ],
)
def test_invalid_line_is_located(write_file, name, valid_line, invalid_line):
    path = write_file("\n".join([valid_line, valid_line, invalid_line]), name)
    with assert_input_error("bad-line", "line 3"):
        gtkit.load(path)
    assert [finding.code for finding in gtkit.check(path).findings].count("bad-line") == 1


def test_robndbox_rotates_clockwise(write_file):
    box = f"<cx>100</cx><cy>100</cy><w>100</w><h>10</h><angle>{math.atan2(3, 4)}</angle>"
    truth = write_file(build_voc(f"<object><name>ship</name><robndbox>{box}</robndbox></object>"), "truth/1.xml")
    # The half axes are (40, 30) and (-3, 4).
    expected_ring = [63, 66, 143, 126, 137, 134, 57, 74]
    labels = gtkit.load(truth)
    np.testing.assert_allclose(labels.fields.get("segmentation"), [[expected_ring]])
    np.testing.assert_allclose(labels.xywh, [[57, 66, 86, 68]])
    mirrored_ring = [200 - value if index % 2 else value for index, value in enumerate(expected_ring)]
    for ring, expected in ((expected_ring, (1, 0, 0)), (mirrored_ring, (0, 1, 1))):
        predictions = write_file(f"{' '.join(map(str, ring))} ship 0.9", "predictions/1.txt")
        assert get_counts(gtkit.evaluate(truth, predictions, geometry="polygon")) == expected


def test_keras_class_id_out_of_range_raises(write_file):
    write_file("cat", "classes.txt")
    with assert_input_error("bad-line"):
        gtkit.load(write_file("a.jpg 1,1,9,9,0\nb.jpg 1,1,9,9,1e300", "train.txt"))
