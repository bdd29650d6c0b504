"""VIA, CreateML, SageMaker, Hugging Face and Darknet, and what all the JSON formats of labelling tools share."""

import json
import math
import runpy

import numpy as np
import pytest
from support.builders import SAMPLES, assert_input_error, get_counts

import gtkit
from gtkit.formats.file_head import read_ascii_head
from gtkit.formats.registry import list_formats

FORMATS = SAMPLES / "formats"
FORMAT_BY_SAMPLE = {
    "tools/label-studio.json": "label-studio",
    "tools/via.json": "via",
    "tools/via3.json": "via",
    "tools/via.csv": "via",
    "tools/createml.json": "createml",
    "tools/sagemaker.manifest": "sagemaker",
    "tools/huggingface/metadata.jsonl": "huggingface",
    "tools/darknet.json": "darknet",
}
OTHER_JSON_SAMPLES = {
    "truth/coco.json": "coco",
    "predictions/coco.json": "coco",
    "predictions/table.jsonl": "table",
    "truth/labelme/lot_1.json": "labelme",
}
RECTANGLE = {"name": "rect", "x": 10, "y": 20, "width": 30, "height": 40}


def format_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def list_class_names(annotations):
    return [annotations.classes.display_names[index] for index in annotations.label]


def build_via_export(*attributes, shapes=None):
    regions = [
        {"shape_attributes": shape, "region_attributes": values}
        for shape, values in zip(shapes or [RECTANGLE] * len(attributes), attributes, strict=True)
    ]
    return {"a.jpg1": {"filename": "a.jpg", "size": 1, "regions": regions, "file_attributes": {}}}


def build_sagemaker_job(name, left, **metadata):
    box = {"class_id": 0, "left": left, "top": 2, "width": 3, "height": 4}
    return {
        name: {"annotations": [box], "image_size": [{"width": 100, "height": 50}]},
        f"{name}-metadata": {"class-map": {"0": "car"}, "objects": [{"confidence": 0.4}]} | metadata,
    }


def test_tool_samples_match_their_script(tmp_path):
    runpy.run_path(FORMATS / "make_tool_formats.py")["main"](tmp_path)
    for name in FORMAT_BY_SAMPLE:
        assert (tmp_path / name).read_text() == (FORMATS / name).read_text()


@pytest.mark.parametrize(("name", "expected"), (FORMAT_BY_SAMPLE | OTHER_JSON_SAMPLES).items())
def test_exactly_one_detector_claims_a_json_sample(name, expected):
    path = FORMATS / name
    assert [spec.name for spec in list_formats() if spec.detect and spec.detect(path, read_ascii_head(path))] == [
        expected
    ]


@pytest.mark.parametrize("name", [name for name in FORMAT_BY_SAMPLE if "darknet" not in name])
def test_truth_sample_equals_the_coco_sample(name):
    expected, actual = gtkit.load(FORMATS / "truth/coco.json"), gtkit.load(FORMATS / name)
    np.testing.assert_allclose(actual.xywh, expected.xywh)
    assert actual.score is None
    assert gtkit.diff(expected, actual).counts["unchanged"] == 9


@pytest.mark.parametrize(
    ("truth", "predictions"),
    [("truth/coco.json", "tools/darknet.json"), ("tools/label-studio.json", "tools/label-studio.json")],
)
def test_prediction_sample_scores_as_the_coco_sample(truth, predictions):
    expected = gtkit.evaluate(FORMATS / "truth/coco.json", FORMATS / "predictions/coco.json")
    actual = gtkit.evaluate(FORMATS / truth, FORMATS / predictions)
    assert get_counts(actual) == get_counts(expected)
    assert actual.metrics == pytest.approx(expected.metrics)


@pytest.mark.parametrize(
    "name",
    [
        "createml-plates/_annotations.createml.json",
        "darknet-result-dog/result.json",
        "hf-jeans-vest/metadata.jsonl",
        "label-studio-fire-polygons/exported.json",
        "label-studio-two-passes/data.json",
        "sagemaker-logos/output.manifest",
        "via-project/via_region_data.json",
    ],
)
def test_real_set_has_the_expected_counts(shared_data_directory, name):
    path = shared_data_directory / name
    expected = json.loads(path.with_name("expected.json").read_text())["counts"]
    for annotations in map(gtkit.load, (path, path.parent)):
        assert annotations.counts == {key: expected[key] for key in ("images", "annotations", "classes")}
        assert annotations.class_counts == expected["per_class"]


def test_via_shapes(write_file):
    shapes = [
        {"name": "circle", "cx": 50, "cy": 50, "r": 10},
        {"name": "ellipse", "cx": 50, "cy": 50, "rx": 20, "ry": 10, "theta": math.pi / 2},
        {"name": "polygon", "all_points_x": [1, 9, 5], "all_points_y": [2, 2, 8]},
        {"name": "point", "cx": 1, "cy": 1},
    ]
    annotations = gtkit.load(write_file(build_via_export(*[{"kind": "car"}] * 4, shapes=shapes)))
    np.testing.assert_allclose(annotations.xywh, [[40, 40, 20, 20], [40, 30, 20, 40], [1, 2, 8, 6]])
    assert annotations.fields.get("segmentation")[2] == [[1, 2, 9, 2, 5, 8]]
    assert [finding.code for finding in annotations.findings] == ["unread-shape"]


def test_via1_export_without_attributes_takes_the_class_of_the_other_set(write_file):
    export = build_via_export({})
    export["a.jpg1"]["regions"] = dict(enumerate(export["a.jpg1"]["regions"]))
    paths = write_file(export), write_file("image,class,x,y,w,h\na.jpg,balloon,10,20,30,40\n")
    assert get_counts(gtkit.evaluate(*paths)) == get_counts(gtkit.evaluate(*paths[::-1])) == (1, 0, 0)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ([{"pose": "left", "Label": "cat"}], ["cat"]),
        ([{"kind": {"dog": True, "cat": False}}], ["dog"]),
        ([{"cat": "1", "dog": ""}, {"dog": "1"}], ["cat", "dog"]),
        ([{"kind": "cat"}, {}], ["cat"]),
    ],
)
def test_via_class_attribute_is_inferred(write_file, attributes, expected):
    assert list_class_names(gtkit.load(write_file(build_via_export(*attributes)))) == expected


def test_via_with_two_possible_class_attributes_needs_label_field(write_file):
    path = write_file(build_via_export({"name": "Tom", "type": "cat"}))
    with assert_input_error("class-needed", "'name', 'type'", "--label-field"):
        gtkit.load(path)
    annotations = gtkit.load(path, label_fields="type")
    assert (list_class_names(annotations), annotations.fields.get("name")) == (["cat"], ["Tom"])


def test_via3_extreme_shapes_and_video(write_file):
    project = {
        "project": {"vid_list": ["1"]},
        "file": {"7": {"fname": "a.jpg"}, "8": {"fname": "empty.jpg"}},
        "view": {"1": {"fid_list": [7]}},
        "metadata": {
            "a": {"vid": "1", "xy": [8, 0, 5, 4, 1, 9, 6, 3, 11]},
            "b": {"vid": "1", "xy": [9, 15, 20, 10, 25, 5, 20]},
        },
    }
    annotations = gtkit.load(write_file(project))
    np.testing.assert_allclose(annotations.xywh, [[0, 1, 9, 10], [5, 15, 10, 10]])
    assert annotations.images.names == ["a.jpg", "empty.jpg"]
    project["metadata"]["a"]["z"] = [1.5]
    with assert_input_error("unknown-format", "video"):
        gtkit.load(write_file(project))


def test_createml_directory_with_a_file_per_image(write_file):
    annotation = {"label": "car", "coordinates": {"x": 30, "y": 30, "width": 20, "height": 10}, "confidence": 0.8}
    write_file([{"imagefilename": "a.jpg", "annotation": [annotation]}], "labels/a.json")
    directory = write_file([{"image": "b.jpg", "verified": False, "annotations": []}], "labels/b.json").parent
    annotations = gtkit.load(directory)
    assert annotations.images.names == ["a.jpg", "b.jpg"]
    assert (annotations.xywh.tolist(), annotations.score.tolist()) == ([[20, 25, 20, 10]], [0.8])
    write_file("", "labels/c.json")
    with assert_input_error("bad-json", "c.json"):
        gtkit.load(directory)


def test_repeated_image_record_stops(write_file):
    with assert_input_error("repeated-image", "a.jpg"):
        gtkit.load(write_file([{"image": "a.jpg", "annotations": []}] * 2))


def test_invalid_record_stops_loading_and_is_listed_by_check(write_file):
    boxes = [{"x": 30, "y": 30, "width": 20, "height": 10}, {"x": 1}]
    path = write_file([{"image": "a.jpg", "annotations": [{"label": "car", "coordinates": box} for box in boxes]}])
    with assert_input_error("bad-record", "`y`", "image 1"):
        gtkit.load(path)
    assert gtkit.check(path).counts["annotations"] == 1


def test_sagemaker_chained_jobs_need_label_field_and_failed_lines_are_left_out(write_file):
    lines = format_json_lines(
        {"source-ref": "s3://bucket/a.jpg"} | build_sagemaker_job("first", 1) | build_sagemaker_job("adjusted", 5),
        {"source-ref": "s3://bucket/b.jpg", "adjusted-metadata": {"failure-reason": "ClientError"}},
    )
    path = write_file(lines, "output.manifest")
    with assert_input_error("class-needed", "'first', 'adjusted'"):
        gtkit.load(path)
    annotations = gtkit.load(path, label_fields="adjusted")
    assert (annotations.xywh.tolist(), annotations.images.sizes.tolist()) == ([[5, 2, 3, 4]], [[100, 50]])
    assert (annotations.score, annotations.fields.get("label_confidence")) == (None, [0.4])
    assert [finding.code for finding in annotations.findings] == ["absent-images"]


def test_sagemaker_class_id_takes_its_name_from_another_line(write_file):
    jobs = build_sagemaker_job("job", 1, **{"class-map": {}}), build_sagemaker_job("job", 1)
    lines = format_json_lines(*({"source-ref": f"s3://bucket/{index}.jpg"} | job for index, job in enumerate(jobs)))
    assert gtkit.load(write_file(lines, "output.manifest")).class_counts == {"car": 2}


def test_via_csv_region_without_file_name_stops(write_file):
    text = (FORMATS / "tools/via.csv").read_text()
    with assert_input_error("bad-table", "line 2", "filename"):
        gtkit.load(write_file(text.replace("lot_1.jpg", "", 1)))


def test_sagemaker_image_classes(write_file):
    single = {"class-name": "cat", "type": "groundtruth/image-classification"}
    multiple = {"class-map": {"0": "cat", "3": "dog"}, "type": "groundtruth/image-classification-multilabel"}
    lines = format_json_lines(
        {"source-ref": "s3://bucket/a.jpg", "job": 0, "job-metadata": single},
        {"source-ref": "s3://bucket/b.jpg", "job": [3, 0], "job-metadata": multiple},
    )
    annotations = gtkit.load(write_file(lines, "output.manifest"))
    assert (annotations.boxes, list_class_names(annotations)) == (None, ["cat", "dog", "cat"])


def test_hugging_face_split_directories(write_file, tmp_path):
    for split_name, category in (("train", 0), ("validation", 1)):
        objects = {"bbox": [[1, 2, 3, 4]], "categories": [category], "area": [7]}
        records = {"file_name": "1.jpg", "objects": objects}, {"file_name": "2.jpg", "objects": {"bbox": []}}
        write_file(format_json_lines(*records), f"data/{split_name}/metadata.jsonl")
    assert gtkit.load(tmp_path / "data").counts == {"images": 4, "annotations": 2, "classes": 2}
    names = write_file("cat\ndog\n", "names.txt")
    annotations = gtkit.load(tmp_path / "data", image_set="val", names=names)
    assert annotations.images.names == ["validation/1.jpg", "validation/2.jpg"]
    assert (list_class_names(annotations), annotations.area.tolist()) == (["dog"], [7])


def test_hugging_face_object_list_with_corners(write_file):
    record = {"file_name": "a.jpg", "objects": [{"bbox": [10, 10, 30, 40], "label": "car", "score": 0.5}]}
    annotations = gtkit.load(write_file(format_json_lines(record), "metadata.jsonl"), boxes="xyxy")
    assert (annotations.xywh.tolist(), annotations.score.tolist()) == ([[10, 10, 20, 30]], [0.5])


def test_hugging_face_lists_of_different_lengths_stop(write_file):
    record = {"file_name": "a.jpg", "objects": {"bbox": [[1, 2, 3, 4]], "category": [0, 1]}}
    with assert_input_error("bad-record", "line 1", "length"):
        gtkit.load(write_file(format_json_lines(record), "metadata.jsonl"))


def test_darknet_unescaped_windows_path(write_file):
    path = write_file('[{"frame_id":1, "filename":"data\\test\\dog.jpg", "objects": [ ]}]', "result.json")
    assert gtkit.load(path).images.names == ["data/test/dog.jpg"]
