"""One scene in every format, and the behaviour specific to each format."""

import base64
import hashlib
import io
import json
import runpy
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pycocotools import mask as reference_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.builders import (
    SAMPLES,
    A,
    B,
    assert_input_error,
    build_coco,
    build_record,
    build_voc,
    build_voc_object,
    get_counts,
    get_finding_codes,
)

import gtkit
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.formats.set_discovery import discover_sets

FORMATS = SAMPLES / "formats"
TRUTHS = ["coco.json", "voc", "yolo", "text", "dota", "labelme", "cvat.xml", "open-images", "table.csv"]
PREDICTIONS = ["ultralytics.json", "yolo", "text", "voc", "table.jsonl"]
OPTIONS = {"names": FORMATS / "names.txt", "image_size": "640x400", "protocol": "coco"}
YOLO_A = "0 0.046875 0.0625 0.0625 0.08333333333333333"  # A in 640x480


@pytest.fixture(scope="module")
def reference_metrics():
    truth = COCO(FORMATS / "truth/coco.json")
    truth.dataset["info"] = {}
    for label in truth.dataset["annotations"]:
        label.update(iscrowd=0, area=label["bbox"][2] * label["bbox"][3])
    evaluation = COCOeval(truth, truth.loadRes(str(FORMATS / "predictions/coco.json")), "bbox")
    for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        step()
    assert 0.3 < evaluation.stats[0] < 0.9
    return [None if value == -1 else value for value in evaluation.stats]


@pytest.fixture
def write_directory(tmp_path, write_file):
    """Return a function that writes `files` into the new directory `name` and returns its path."""

    def write_directory(name, files):
        for path, content in files.items():
            write_file(content, f"{name}/{path}")
        return tmp_path / name

    return write_directory


def encode_jpeg(width, height, orientation=None):
    stream, exif = io.BytesIO(), Image.Exif()
    if orientation:
        exif[0x0112] = orientation
    Image.new("L", (width, height)).save(stream, "JPEG", exif=exif)
    return stream.getvalue()


def test_format_samples_match_their_script(tmp_path):
    runpy.run_path(FORMATS / "make_formats.py")["main"](tmp_path)
    files = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) > 30
    assert all((tmp_path / file).read_text() == (FORMATS / file).read_text() for file in files)


@pytest.mark.parametrize("predictions", PREDICTIONS)
@pytest.mark.parametrize("truth", TRUTHS)
def test_format_pairs_match_reference_metrics(reference_metrics, truth, predictions):
    result = gtkit.evaluate(FORMATS / "truth" / truth, FORMATS / "predictions" / predictions, **OPTIONS)
    assert list(result.coco.values()) == pytest.approx(reference_metrics, abs=1e-12)


@pytest.mark.parametrize("name", TRUTHS)
def test_truth_formats_load_as_predictions_and_from_zip(name, tmp_path):
    path = FORMATS / "truth" / name
    export = shutil.make_archive(tmp_path / "export", "zip", path.parent, name)
    with zipfile.ZipFile(export, "a") as archive:
        archive.writestr(f"__MACOSX/._{name}", b"\0\5\x16\7")
        archive.writestr("README.roboflow.txt", "Exported on 1 2 2024")
    for source in (path, export, f"{export}/{name}"):
        result = gtkit.evaluate(FORMATS / "truth/coco.json", source, iou=0.999)
        assert get_counts(result) == (9, 0, 0)
        assert result.to_dict()["settings"]["predictions"]["sha256"]


@pytest.mark.parametrize("table_type", ["frame", "indexed", "xlsx", "parquet", "tsv", "jsonl", "json"])
def test_table_types_match_reference_metrics(reference_metrics, table_type, tmp_path):
    frame = pd.read_csv(FORMATS / "predictions/table.csv").assign(note=lambda f: f["x"] % 2)
    writers = {
        "xlsx": lambda path: frame.to_excel(path, index=False, startrow=2, startcol=1),
        "parquet": frame.to_parquet,
        "tsv": lambda path: frame.to_csv(path, sep="\t", index=False),
        "jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
        "json": lambda path: frame.to_json(path, orient="records"),
    }
    source = {"frame": frame, "indexed": frame.set_index("photo")}.get(table_type, tmp_path / f"table.{table_type}")
    writers.get(table_type, id)(source)
    columns = {"class": "kind", "score": "p"}
    result = gtkit.evaluate(FORMATS / "truth/coco.json", source, columns=columns)
    assert list(result.coco.values()) == pytest.approx(reference_metrics, abs=1e-12)
    assert list(gtkit.load(source, columns=columns).fields.get("note")) == frame["note"].tolist()


def test_two_normalized_sets_need_no_image_sizes(reference_metrics):
    result = gtkit.evaluate(FORMATS / "truth/yolo", FORMATS / "predictions/yolo")
    assert result.coco["AP50"] == pytest.approx(reference_metrics[1], abs=1e-12)
    assert [result.coco[key] for key in ("APs", "APm", "APl")] == [None] * 3


def test_normalized_and_pixel_sets_require_image_sizes():
    with assert_input_error("size-needed", "lot_1", "--images", "--image-size"):
        gtkit.evaluate(FORMATS / "truth/yolo", FORMATS / "predictions/text")


def test_yolo_image_sizes_follow_exif_orientation(write_directory):
    files = {"labels/val/a.txt": "0 0.5 0.5 0.5 0.5", "data.yaml": "names: [no]", "images/val/b.jpg": encode_jpeg(8, 8)}
    root = write_directory("set", files | {"images/val/a.jpg": encode_jpeg(40, 20, orientation=6)})
    for path in (root, root / "data.yaml", root / "labels/val"):
        labels = gtkit.load(path)
        assert (labels.xywh.tolist(), labels.images.display_names) == ([[5, 10, 10, 20]], ["a", "b"])
        assert labels.class_counts == {"no": 1}


def test_image_without_yolo_file_is_empty(write_directory):
    truth, predictions = (
        write_directory("truth", {"a.txt": YOLO_A}),
        write_directory("predictions", {f"{n}.txt": f"{YOLO_A} .9" for n in "ab"}),
    )
    with assert_input_error("unknown-image", "--unknown-images empty"):
        gtkit.evaluate(truth, predictions)
    image_directory = write_directory("image_files", {f"{name}.jpg": encode_jpeg(64, 48) for name in "abc"})
    assert get_counts(gtkit.evaluate(truth, predictions, images=image_directory)) == (1, 1, 0)


def test_unscored_yolo_predictions_treat_missing_files_as_empty(write_file, write_directory):
    truth = write_file(build_coco(A, build_record(A, image=2), images=2))
    assert get_counts(gtkit.evaluate(truth, write_directory("predictions", {"1.txt": YOLO_A}))) == (1, 0, 1)


def test_split_without_predictions_is_excluded(write_directory):
    files = {"train/labels/a.txt": YOLO_A, "valid/labels/b.txt": YOLO_A, "valid/labels/c.txt": YOLO_A}
    truth, predictions = write_directory("set", files), write_directory("predictions", {"b.txt": f"{YOLO_A} .9"})
    assert (
        get_counts(gtkit.evaluate(truth, predictions))
        == get_counts(gtkit.evaluate(truth, predictions, image_set="val"))
        == (1, 0, 1)
    )
    assert "unpredicted-split" in get_finding_codes(gtkit.evaluate(truth, predictions))


def test_yolo_polygons_rotated_boxes_and_poses_load(write_directory):
    mixed = gtkit.load(
        write_directory("a", {"a.txt": "0 .1 .2 .5 .2 .3 .6 0.9\n1 .5 .5 .2 .2 0.8"}), image_size=(100, 50)
    )
    assert mixed.xywh == pytest.approx(np.array([[10, 10, 40, 20], [40, 20, 20, 10]]))
    assert (mixed.score.tolist(), mixed.fields.get(SEGMENTATION_FIELD)) == (
        [0.9, 0.8],
        [[[10, 10, 50, 10, 30, 30]], None],
    )
    rotated = gtkit.load(write_directory("b", {"a.txt": "0 .5 .1 .9 .5 .5 .9 .1 .5"}), image_size="10x10")
    assert (rotated.xywh.tolist(), get_finding_codes(rotated)) == ([[1, 1, 8, 8]], {"rotated-box"})
    pose = gtkit.load(write_directory("c", {"a.txt": "0 .5 .5 .2 .2 .1 .1 2 0 0 0"}), image_size="10x10")
    assert pose.xywh.tolist() == [[4, 4, 2, 2]]


def test_declared_yolo_poses_are_not_polygons(write_directory):
    files = {"labels/a.txt": "0 .5 .5 .2 .2 .1 .1 .9 .9", "data.yaml": "names: [cat]\nkpt_shape: [2, 2]"}
    assert gtkit.load(write_directory("set", files), image_size="10x10").xywh.tolist() == [[4, 4, 2, 2]]


@pytest.mark.parametrize(
    "line", ["0 .5 .5 .2", "0 .5 .5 .2 .2 .9", "0 .5 nan .2 .2", "0 320 240 50 50", "1.5 .5 .5 .2 .2"]
)
def test_inconsistent_yolo_line_raises(write_directory, line):
    with assert_input_error("bad-line", "b.txt", "line 2", line):
        gtkit.load(write_directory("set", {"a.txt": f"{YOLO_A}\n{YOLO_A}", "b.txt": f"{YOLO_A}\n{line}\n"}))


def test_class_absent_from_yolo_truth_is_false_positive(write_directory):
    truth = write_directory("truth", {"a.txt": f"{YOLO_A}\n1 .5 .5 .2 .2"})
    assert get_counts(
        gtkit.evaluate(truth, write_directory("predictions", {"a.txt": f"{YOLO_A} .9\n5 .5 .5 .2 .2 .9"}))
    ) == (1, 1, 1)


@pytest.mark.parametrize(
    ("text", "names", "scores", "difficult"),
    [
        ("traffic light 10 10 50 50 difficult\ncat 10 10 50 50", ["traffic light", "cat"], None, [True, False]),
        ("limit 30 10 10 50 50\r\n\r\nstop\t10 10 50 50", ["limit 30", "stop"], None, [False, False]),
        ("limit 30 .9 10 10 50 50\nstop .8 10 10 50 50", ["limit 30", "stop"], [0.9, 0.8], [False, False]),
        ("cat 10 10 50 50 0,9", ["cat"], [0.9], [False]),
        ("cat,0.9,10,10,50,50", ["cat"], [0.9], [False]),
        ("cat 10 10 50 50 0\ncat 10 10 50 50 1", ["cat", "cat"], None, [False, True]),
        ("\ufeffarrêt 90 10 10 50 50", ["arrêt"], [90], [False]),
    ],
)
def test_text_lines_parse_names_scores_and_flags(write_directory, text, names, scores, difficult):
    loaded = gtkit.load(write_directory("set", {"a.txt": text}))
    assert [loaded.classes.display_names[label] for label in loaded.label] == names
    assert (loaded.score if scores is None else loaded.score.tolist(), loaded.ignored.tolist()) == (scores, difficult)
    assert loaded.boxes.tolist() == [list(A)] * len(names)


def test_text_line_without_score_raises(write_directory):
    with assert_input_error("bad-line", "line 3"):
        gtkit.load(write_directory("set", {"a.txt": "cat .9 1 1 5 5\ncat .8 1 1 5 5\ncat 1 1 5 5"}))


def test_voc_results_use_inclusive_pixels(write_file, write_directory):
    truth = write_file(build_voc(build_voc_object((1, 1, 6, 6), "traffic_light")), "000004.xml")
    predictions = write_directory("results", {"VOC2007/Main/comp4_det_test_traffic_light.txt": "000004 0.9 1 1 5 4"})
    assert get_counts(gtkit.evaluate(truth, predictions, iou=20 / 36)) == (1, 0, 0)
    assert get_counts(gtkit.evaluate(truth, predictions, iou=20.1 / 36)) == (0, 1, 1)


def test_dota_labels_match_dota_results(write_directory):
    diamond = "50 10 90 50 50 90 10 50"
    truth = write_directory(
        "labelTxt", {"P1.txt": f"imagesource:GoogleEarth\ngsd:0.1\n{diamond} ship 0\n0 0 5 0 5 5 0 5 ship 2"}
    )
    predictions = write_directory("results", {"Task1_ship.txt": "P1 0.9 10 10 90 10 90 90 10 90"})
    assert gtkit.load(truth).ignored.tolist() == [False, True]
    assert get_counts(gtkit.evaluate(truth, predictions, iou=1)) == (1, 0, 0)
    assert get_counts(gtkit.evaluate(truth, predictions, iou=0.51, geometry="polygon")) == (0, 1, 1)


def build_cvat(*shapes):
    return f'<annotations><image name="a.jpg" width="6" height="4">{"".join(shapes)}</image></annotations>'


def decode_mask(shape):
    return reference_masks.decode(reference_masks.frPyObjects(shape, *shape["size"])).tolist()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_cvat_shapes_load_as_boxes_and_masks(write_file):
    shapes = [
        '<box label="a" xtl="50" ytl="90" xbr="150" ybr="110" rotation="90"><attribute name="k">v</attribute></box>',
        '<ellipse label="a" cx="10" cy="20" rx="4" ry="2" rotation="90"/>',
        '<mask label="a" rle="1, 4, 1" left="2" top="1" width="3" height="2"/>',
        '<polygon label="a" points="0,0;2,0;2,2" group_id="1"/><polygon label="a" points="5,5;7,5;7,8" group_id="1"/>',
        '<polyline label="a" points="0,0;1,1"/><tag label="night"/>',
    ]
    loaded = gtkit.load(write_file(build_cvat(*shapes), "a.xml"))
    assert loaded.xywh == pytest.approx(np.array([[90, 50, 20, 100], [8, 16, 4, 8], [2, 1, 3, 2], [0, 0, 7, 8]]))
    assert get_finding_codes(loaded) == {"rotated-box", "grouped-shapes", "unread-shape"}
    assert (loaded.fields.get("k")[0], loaded.images.fields.get("tag")) == ("v", ["night"])
    assert decode_mask(loaded.fields.get(SEGMENTATION_FIELD)[2]) == [
        [0] * 6,
        [0, 0, 0, 1, 1, 0],
        [0, 0, 1, 1, 0, 0],
        [0] * 6,
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_labelme_shapes_load_as_boxes_and_masks(write_file):
    stream = io.BytesIO()
    Image.fromarray(np.array([[0, 255], [255, 255], [255, 0]], np.uint8)).save(stream, "PNG")
    png = base64.b64encode(stream.getvalue()).decode()
    shapes = [
        {"label": "a", "shape_type": "rectangle", "points": [[50, 50], [10, 10]], "flags": {"cut": True}},
        {"label": "a", "shape_type": "circle", "points": [[10, 10], [13, 14]]},
        {"label": "a", "shape_type": "mask", "points": [[1, 0], [2, 2]], "mask": png},
    ]
    loaded = gtkit.load(write_file({"shapes": shapes, "imageWidth": 3, "imageHeight": 3}))
    assert loaded.xywh.tolist() == [[10, 10, 40, 40], [5, 5, 10, 10], [1, 0, 2, 3]]
    assert loaded.fields.get("cut") == [True, None, None]
    assert decode_mask(loaded.fields.get(SEGMENTATION_FIELD)[2]) == [[0, 0, 1], [0, 1, 1], [0, 1, 0]]


def test_open_images_codes_join_with_their_names(write_file):
    rows = (FORMATS / "truth/open-images/boxes.csv").read_text().replace("Confidence", "Score")
    result = gtkit.evaluate(FORMATS / "truth/open-images", write_file(rows))
    assert (get_counts(result), set(result.classes["name"])) == ((9, 0, 0), {"stop sign", "car"})


def test_ultralytics_image_ids_match_file_stems(write_file):
    truth = write_file(build_coco(A, build_record(B, image=2), images=["000002.jpg", "000001.jpg"]))
    results = [
        build_record(A, 0.9, image=2, file_name="000002.jpg"),
        build_record(B, 0.9, image=1, file_name="000001.jpg"),
    ]
    assert get_counts(gtkit.evaluate(truth, write_file(results))) == (2, 0, 0)
    truth = write_file(build_coco(A, build_record(B, image=2), images=["a.rf.3b.jpg", "0017.jpg"]))
    assert get_counts(
        gtkit.evaluate(truth, write_file([build_record(A, 0.9, image="a.rf.3b"), build_record(B, 0.9, image=17)]))
    ) == (2, 0, 0)


def test_ultralytics_rotated_boxes_load_as_polygons(write_file):
    corners = [50, 10, 90, 50, 50, 90, 10, 50]
    loaded = gtkit.load(write_file([{"image_id": "xray_1", "category_id": 1, "score": 0.9, "poly": corners}]))
    assert (loaded.xywh.tolist(), loaded.fields.get(SEGMENTATION_FIELD)) == ([[10, 10, 80, 80]], [[corners]])


def test_voc_elements_and_attributes_become_fields(write_directory):
    extra = "<pose>Left</pose><attributes><attribute><name>age</name><value>3</value></attribute></attributes>"
    loaded = gtkit.load(
        write_directory("set", {"a.xml": build_voc(build_voc_object(A), build_voc_object(B, extra=extra))})
    )
    assert [loaded.fields.get(name) for name in ("pose", "age", "other")] == [[None, "Left"], [None, 3], None]


def test_zip_with_several_splits_requires_image_set(tmp_path):
    path = tmp_path / "export.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("train/_annotations.coco.json", json.dumps(build_coco(A, B)))
        archive.writestr("valid/_annotations.coco.json", json.dumps(build_coco(build_record(A, colour="red"))))
    with assert_input_error("several-datasets", "valid/_annotations.coco.json", "--image-set"):
        gtkit.load(path)
    assert gtkit.load(path, image_set="val").fields.get("colour") == ["red"]
    assert len(gtkit.load(path / "train")) == 2


def test_discover_sets_distinguishes_sets_from_parts(write_directory):
    for single_set in (FORMATS / "truth" / name for name in ("voc", "yolo", "labelme", "coco.json")):
        assert discover_sets(single_set) == [single_set]
    assert [path.name for path in discover_sets(FORMATS / "truth")] == sorted(TRUTHS)
    labels = build_voc(build_voc_object(A))
    annotators = write_directory("people", {"ann/a.xml": labels, "bob/a.xml": labels})
    assert discover_sets(annotators) == [annotators / "ann", annotators / "bob"]
    cameras = write_directory("cameras", {"north/a.xml": labels, "south/b.xml": labels})
    assert discover_sets(cameras) == [cameras]
    runs = write_directory("runs", {"one/labels/a.txt": YOLO_A, "two/labels/a.txt": YOLO_A})
    assert discover_sets(runs) == [runs / "one", runs / "two"]


@pytest.mark.parametrize(
    ("name", "valid_content"), [("xml", build_voc(build_voc_object(A))), ("json", '{"shapes": []}')]
)
@pytest.mark.parametrize("damaged_content", ["", "<annot", '{"vers', "\0\0\0"])
def test_damaged_first_file_raises(write_directory, name, valid_content, damaged_content):
    with pytest.raises(gtkit.InputError, match=f"a.{name}"):
        gtkit.load(write_directory("set", {f"a.{name}": damaged_content, f"b.{name}": valid_content}))


def test_zipped_voc_tree_skips_converted_copies(write_directory, tmp_path):
    labels = {f"Annotations/{name}.xml": build_voc(build_voc_object(A)) for name in "ab"}
    other_files = {
        "old/c.xml": build_voc(),
        "labels/a.txt": YOLO_A,
        "all.csv": "image,x",
        "ImageSets/Main/val.txt": "b\n",
    }
    export = shutil.make_archive(tmp_path / "export", "zip", write_directory("tree", labels | other_files))
    assert (gtkit.load(export).images.display_names, get_finding_codes(gtkit.load(export))) == (
        ["a", "b"],
        {"unread-file"},
    )
    subset = gtkit.load(export, image_set="val")
    assert (subset.images.display_names, subset.source.sha256) == (
        ["b"],
        hashlib.sha256(Path(export).read_bytes()).hexdigest(),
    )


def test_names_option_overrides_yolo_names_only_in_load(write_file):
    names, truth = write_file("x\ny\n", "names.txt"), FORMATS / "truth/yolo"
    assert gtkit.load(truth, names=names).classes.display_names == ["x", "y"]
    assert "unused-names" in get_finding_codes(gtkit.evaluate(truth, FORMATS / "truth/voc", names=names))


def test_normalized_boxes_on_excluded_images_need_no_size():
    inputs = [FORMATS / "truth/coco.json", FORMATS / "predictions/yolo"]
    options = {"image_set": FORMATS / "first-two.txt"}
    in_pixels = gtkit.evaluate(inputs[0], FORMATS / "predictions/coco.json", **options)
    assert gtkit.evaluate(*inputs, shift_ids=1, **options).coco == pytest.approx(in_pixels.coco)
    assert in_pixels.coco["APm"] is not None


def test_empty_prediction_files_score_zero(write_directory):
    result = gtkit.evaluate(
        FORMATS / "truth/coco.json", write_directory("predictions", {"lot_1.txt": "", "lot_2.txt": "\n"})
    )
    assert (get_counts(result), result.coco["AP"], result.coco["APm"]) == ((0, 0, 9), 0, 0)


def test_text_class_ids_are_named_from_classes_file(write_directory):
    loaded = gtkit.load(write_directory("set", {"a.txt": "1 10 10 50 50", "classes.txt": "cat\ndog\n"}))
    assert loaded.class_counts == {"cat": 0, "dog": 1}


def test_nan_score_is_not_parsed_as_class_name(write_file):
    with assert_input_error("bad-line", "line 1"):
        gtkit.load(write_file("cat nan 10 10 50 50", "a.txt"))
