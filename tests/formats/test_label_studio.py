"""Label Studio's JSON and JSON-MIN exports."""

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from support.builders import assert_input_error, get_counts

import gtkit

BOX = {"x": 10, "y": 20, "width": 20, "height": 40}
BOX_PIXELS = [20, 20, 40, 40]
TRUTH_CSV = "image,class,x,y,w,h\na.jpg,car,20,20,40,40\n"


def build_result(value=None, **fields):
    value = BOX | {"rectanglelabels": ["car"]} if value is None else value
    return {"from_name": "label", "original_width": 200, "original_height": 100, "value": value} | fields


def build_annotation(*results, author=1, **fields):
    return {"completed_by": author, "result": list(results)} | fields


def build_task(*annotations, image="a.jpg", **fields):
    return {"data": {"image": image}, "annotations": list(annotations)} | fields


@pytest.fixture
def load_results(write_file):
    return lambda *results, **options: gtkit.load(write_file([build_task(build_annotation(*results))]), **options)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (BOX, BOX_PIXELS),
        (BOX | {"width": 10, "rotation": 90}, [-20, 20, 40, 20]),  # clockwise about the corner (20, 20), in pixels
        (BOX | {"rotation": 45}, [20 - 800**0.5, 20, 3200**0.5, 3200**0.5]),
        ({"points": [[10, 10], [50, 10], [30, 80]]}, [20, 10, 80, 70]),
        ({"x": 50, "y": 50, "radiusX": 10, "radiusY": 10}, [80, 40, 40, 20]),
    ],
)
def test_region_geometry(load_results, value, expected):
    np.testing.assert_allclose(load_results(build_result(value | {"labels": ["car"]})).xywh, [expected])


def test_brush_mask(load_results):
    expected = np.zeros((100, 200), np.uint8)
    expected[3, 5:9] = 1
    runs = [(605 * 4, 0), (4 * 4, 255), (40_000, 0), (80_000 - 40_000 - 609 * 4, 0)]
    bits = f"{80_000:032b}{7:05b}" + f"{15:04b}" * 4 + "".join(f"100{size - 1:016b}{value:08b}" for size, value in runs)
    data = [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]
    annotations = load_results(build_result({"rle": data, "brushlabels": ["car"]}))
    assert annotations.xywh.tolist() == [[5, 3, 4, 1]]
    actual = coco_mask.frPyObjects(annotations.fields.get("segmentation")[0], 100, 200)
    assert actual == coco_mask.encode(np.asfortranarray(expected))
    with assert_input_error("bad-record"):
        load_results(build_result({"rle": data[:-4], "brushlabels": ["car"]}))


def test_results_of_one_region_are_one_object(load_results):
    annotations = load_results(
        build_result(BOX, id="a"),
        build_result(BOX | {"labels": ["car"]}, id="a"),
        build_result(BOX | {"choices": ["red"]}, id="a", from_name="color"),
        build_result({"choices": ["night"]}, id="b", from_name="light"),
        {"type": "relation", "from_id": "a", "to_id": "a"},
    )
    assert (annotations.class_counts, annotations.findings) == ({"car": 1}, ())
    assert (annotations.fields.get("color"), annotations.images.fields.get("light")) == (["red"], ["night"])


def test_choices_give_a_set_without_boxes(load_results):
    animal = build_result({"choices": ["cat", "dog"]}, from_name="animal")
    light = build_result({"choices": ["night"]}, from_name="light")
    annotations = load_results(animal)
    assert (annotations.boxes, annotations.class_counts) == (None, {"cat": 1, "dog": 1})
    with assert_input_error("class-needed", "--label-field"):
        load_results(animal, light)
    assert load_results(animal, light, build_result(), label_fields="light").class_counts == {"night": 1}


def test_project_of_keypoints_is_refused(load_results):
    with assert_input_error("unknown-format", "keypointlabels"):
        load_results(build_result({"x": 1, "y": 1, "width": 1, "keypointlabels": ["eye"]}, type="keypointlabels"))


def test_cancelled_annotations_and_drafts_do_not_count(write_file):
    annotation, cancelled = build_annotation(build_result()), build_annotation(build_result(), was_cancelled=True)
    tasks = [
        build_task(annotation, cancelled, drafts=[annotation]),
        build_task(cancelled, image="skipped.jpg", drafts=[annotation]),
        build_task(build_annotation(), image="empty.jpg"),
    ]
    annotations = gtkit.load(write_file(tasks))
    assert (len(annotations), annotations.images.names) == (1, ["a.jpg", "empty.jpg"])
    assert "skipped.jpg" in annotations.findings[0].message


def test_several_annotators_stop_scoring_and_split_for_agree(write_file):
    first = build_annotation(build_result(), updated_at="2024-01-02")
    second = build_annotation(author={"id": 2}, updated_at="2024-01-03")
    tasks = [build_task(first, second), build_task(first, build_annotation(build_result(), author=2), image="b.jpg")]
    path, predictions = write_file(tasks), write_file(TRUTH_CSV)
    for truth in (path, gtkit.load(path)):
        with assert_input_error("several-sets", "--annotator 1"):
            gtkit.evaluate(truth, predictions)
    assert get_counts(gtkit.evaluate(path, predictions, annotators="1")) == (1, 0, 1)
    assert get_counts(gtkit.evaluate(path, predictions, annotators="latest")) == (0, 1, 1)
    with assert_input_error("bad-option", "'1', '2'"):
        gtkit.load(path, annotators="3")
    for result in (gtkit.agree(path), gtkit.agree(path, by="completed_by")):
        assert (result.counts["unanimous"], result.counts["disputes"]) == (1, 1)
        assert "several-sets" not in [finding.code for finding in result.findings]
    assert "repeated-image" in [finding.code for finding in gtkit.check(path).findings]


def test_two_annotations_by_one_annotator_stop_agree(write_file):
    annotations = [build_annotation(build_result(), author=author) for author in (1, 1, 2)]
    path = write_file([build_task(annotation) for annotation in annotations])
    with assert_input_error("several-sets", "--annotator latest"):
        gtkit.agree(path)
    assert gtkit.agree(path, annotators="latest").counts["objects"] == 1


def test_annotations_beside_predictions_need_a_format_unless_the_file_is_the_truth(write_file):
    prediction = {"score": 0.9, "result": [build_result(), build_result(BOX | {"x": 70, "labels": ["car"]}, score=0.8)]}
    unlabelled = build_task(image="b.jpg", predictions=[prediction])
    path = write_file([build_task(build_annotation(build_result(score=0.9)), predictions=[prediction]), unlabelled])
    truth = write_file(TRUTH_CSV)
    assert gtkit.load(path).score is None
    assert gtkit.load(path, format="label-studio-predictions").score.tolist() == [0.9, 0.8] * 2
    assert get_counts(gtkit.evaluate(path, path)) == (1, 1, 0)
    with assert_input_error("several-sets", "--pred-format label-studio-annotations"):
        gtkit.evaluate(truth, path)
    assert get_counts(gtkit.evaluate(truth, path, pred_format="label-studio-annotations")) == (1, 0, 0)


def test_predictions_without_sizes_are_normalized(write_file):
    result = {"from_name": "label", "value": BOX | {"rectanglelabels": ["car"]}, "score": 0.9}
    path = write_file([{"data": {"image": "a.jpg"}, "predictions": [{"result": [result]}]}])
    np.testing.assert_allclose(gtkit.load(path, image_size=(200, 100)).xywh, [BOX_PIXELS])


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"image": "/data/upload/4/c0f6d592-a.jpg"}, "c0f6d592-a.jpg"),
        ({"image": "/data/local-files/?d=day%201/a.jpg"}, "day 1/a.jpg"),
        ({"caption": "A car", "photo": "https://example.com/set/a.jpg?token=secret"}, "set/a.jpg"),
        ({"img": "s3://bucket/set/a.jpg"}, "set/a.jpg"),
    ],
)
def test_image_name(write_file, data, expected):
    assert gtkit.load(write_file([build_task(build_annotation(), data=data)])).images.names == [expected]


def test_json_min_reads_regions_and_refuses_choices(write_file):
    region = BOX | {"rectanglelabels": ["car"], "original_width": 200, "original_height": 100}
    record = {"image": "a.jpg", "id": 1, "annotator": 1, "annotation_id": 1, "lead_time": 2.5}
    annotations = gtkit.load(write_file([record | {"label": [region]}, record | {"image": "b.jpg"}]))
    assert (annotations.xywh.tolist(), annotations.images.names) == ([BOX_PIXELS], ["a.jpg", "b.jpg"])
    with assert_input_error("unknown-format", "JSON-MIN"):
        gtkit.load(write_file([record | {"choice": "cat"}]))
