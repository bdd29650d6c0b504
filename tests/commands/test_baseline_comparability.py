"""Which truths and settings `--baseline` accepts, and which it refuses."""

import json
from dataclasses import dataclass, fields

import numpy as np
import pytest
from support.builders import SAMPLES, STREET, A, B, assert_input_error, build_coco, build_csv, build_record

import gtkit
from gtkit.commands.evaluate.baseline.settings import READING_OPTIONS, describe_setting_differences
from gtkit.commands.evaluate.baseline.stored_report import load_report
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.options.base import define_option
from gtkit.options.scoring import EvaluateOptions, WindowsOptions

TRUTH, DETECTIONS, WINDOWS = STREET / "truth.json", STREET / "detections.json", STREET / "windows.csv"


@pytest.fixture(scope="module")
def baseline():
    return gtkit.evaluate(TRUTH, DETECTIONS).to_dict()


@pytest.fixture
def dataset():
    return json.loads(TRUTH.read_text())


def assert_refused(*phrases):
    return assert_input_error("incomparable-baseline", *phrases)


def assert_unchanged(result):
    assert set(result.deltas.delta.dropna()) == {0}


def test_reexported_truth_is_accepted(baseline, dataset, write_file):
    for key in ("images", "annotations", "categories"):
        dataset[key].reverse()
    for image in dataset["images"]:
        image["file_name"] = "C:\\export\\" + image["file_name"].replace(".png", "_png.rf.0123456789abcdef.jpg")
    for category in dataset["categories"]:
        category["name"] = category["name"].upper()
    dataset["categories"].append({"id": 99, "name": "unused"})
    path = write_file(json.dumps(dataset, indent=1).replace("\n", "\r\n"), "export.json")
    result = gtkit.evaluate(path, DETECTIONS, baseline=baseline, require="*:delta.recall==0")
    assert list(result.gates.result) == ["PASS"] * 4


def test_truth_in_another_format_is_accepted():
    directory = SAMPLES / "formats"
    predictions = directory / "predictions/voc"
    baseline = gtkit.evaluate(directory / "truth/coco.json", predictions)
    assert_unchanged(gtkit.evaluate(directory / "truth/cvat.xml", predictions, baseline=baseline))


def test_float32_targets_are_accepted_and_one_moved_box_is_not(write_file):
    generator = np.random.default_rng(0)
    corners = generator.uniform(0, 300, (20, 250, 2))
    boxes = np.concatenate([corners, corners + generator.uniform(20, 150, corners.shape)], axis=2)
    records = [build_record(box, image=index + 1) for index in range(20) for box in boxes[index].tolist()]
    truth = write_file(build_coco(*records, images=20))
    baseline = gtkit.evaluate(truth, write_file([records[0] | {"score": 0.9}])).to_dict()

    def evaluate_targets(targets):
        evaluator = gtkit.Evaluator(class_names=["cat"], baseline=baseline)
        predictions = [{"boxes": targets[0, :1], "scores": [0.9], "labels": [0]}]
        predictions += [{"boxes": [], "scores": [], "labels": []}] * 19
        evaluator.update(predictions, [{"boxes": item, "labels": [0] * 250} for item in targets], image_ids=range(20))
        return evaluator.result()

    assert_unchanged(evaluate_targets(boxes.astype(np.float32)))
    for coordinate in range(4):
        moved_boxes = boxes.copy()
        moved_boxes[5, coordinate, coordinate] += 1
        with assert_refused("other coordinates"):
            evaluate_targets(moved_boxes)


@pytest.mark.parametrize(
    ("edit", "phrase"),
    [
        (lambda dataset: dataset["annotations"].pop(0), "truth of the class"),
        (lambda dataset: dataset["annotations"][0].update(iscrowd=1), "truth of the class"),
        (lambda dataset: dataset["annotations"][0].update(image_id=2), "other labels"),
        (lambda dataset: dataset["categories"][0].update(name="van"), "'van': 0 in the baseline, 41 here"),
        (lambda dataset: dataset["images"].append({"id": 99, "file_name": "a.png"}), "24 in the baseline, 25 here"),
        (lambda dataset: dataset["images"][0].update(file_name="other.png"), "other image names"),
    ],
)
def test_edited_truth_is_refused(baseline, dataset, write_file, edit, phrase):
    edit(dataset)
    with assert_refused(phrase):
        gtkit.evaluate(write_file(dataset), DETECTIONS, baseline=baseline)


def test_boxes_swapped_between_images_are_refused(write_file):
    first, second = (
        write_file(build_coco(build_record(A, image=index), build_record(B, image=3 - index), images=2))
        for index in (1, 2)
    )
    predictions = write_file([build_record(A, 0.9)])
    with assert_refused("other image names"):
        gtkit.evaluate(second, predictions, baseline=gtkit.evaluate(first, predictions))


@pytest.mark.parametrize("geometry", ["mask", "polygon"])
def test_mirrored_shape_is_refused(write_file, geometry):
    rings = [10, 10, 50, 10, 10, 50], [50, 10, 10, 50, 10, 10], [10, 10, 50, 10, 50, 50]
    truth, reordered, mirrored = (write_file(build_coco(build_record(A, segmentation=[ring]))) for ring in rings)
    predictions = write_file([build_record(A, 0.9, segmentation=[rings[0]])])
    baseline = gtkit.evaluate(truth, predictions, geometry=geometry)
    assert_unchanged(gtkit.evaluate(reordered, predictions, geometry=geometry, baseline=baseline))
    with assert_refused("the truth has other"):
        gtkit.evaluate(mirrored, predictions, geometry=geometry, baseline=baseline)


def test_other_areas_leave_only_the_metrics_by_size_uncompared(baseline, dataset, write_file):
    for annotation in dataset["annotations"]:
        annotation["area"] = annotation["bbox"][2] * annotation["bbox"][3] / 2
    result = gtkit.evaluate(
        write_file(dataset), DETECTIONS, baseline=baseline, require=["delta.ap==0", "delta.APs>=-1"]
    )
    assert list(result.gates.result) == ["PASS", "FAIL"]


def test_other_images_with_the_same_class_sizes_are_refused(write_file):
    first, second = (
        write_file(build_csv("image,label", (f"{start}.jpg", "cat"), (f"{start + 1}.jpg", "dog"))) for start in (1, 3)
    )
    with assert_refused("other image names"):
        gtkit.windows(second, second, baseline=gtkit.windows(first, first))


def test_other_command_is_refused(baseline):
    with assert_refused("`gtkit evaluate`", "`gtkit windows`"):
        gtkit.windows(TRUTH, WINDOWS, classes="stop sign", baseline=baseline)
    with assert_input_error("bad-baseline", "gtkit check"):
        gtkit.evaluate(TRUTH, DETECTIONS, baseline=gtkit.check(TRUTH))


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"iou": 0.75}, "--iou: 0.5 in the baseline, 0.75 here"),
        ({"score": 0}, "--score: 0.5 in the baseline"),
        ({"score": "best-f1"}, "--score"),
        ({"class_score": {"car": 0.3}}, "--class-score"),
        ({"protocol": "voc"}, "--protocol: 'coco' in the baseline, 'voc' here"),
        ({"classes": "car"}, "--class"),
        ({"nms": 0}, "--nms"),
        ({"rename": {"cyclist": "pedestrian"}}, "'cyclist'"),
    ],
)
def test_setting_that_changes_the_metrics_is_refused(baseline, options, phrase):
    with assert_refused(phrase):
        gtkit.evaluate(TRUTH, DETECTIONS, baseline=baseline, **options)


@pytest.mark.parametrize(
    ("old_options", "new_options"),
    [
        ({}, {"score": 0.5, "protocol": "coco", "pred_boxes": "xywh", "missing_images": "empty", "shift_ids": 0}),
        (
            {"lang": "es", "title": "Old", "require": "ap>0"},
            {"advise": "recall>=0.5", "miss_cost": 3, "gallery_size": 0},
        ),
        ({"score": "f1", "classes": ["car", "cyclist"]}, {"score": "best-f1", "classes": ["Cyclist", "car"]}),
        ({"class_score": ["car=0.30", "cyclist=.4"]}, {"class_score": {"cyclist": 0.4, "Car": 0.3}}),
    ],
)
def test_equivalent_or_irrelevant_settings_are_accepted(old_options, new_options):
    baseline = gtkit.evaluate(TRUTH, DETECTIONS, **old_options)
    assert_unchanged(gtkit.evaluate(TRUTH, DETECTIONS, baseline=baseline, **new_options))


def test_costs_are_compared_where_they_select_the_threshold():
    baseline = gtkit.evaluate(TRUTH, DETECTIONS, score="lowest-cost")
    with assert_refused("--miss-cost"):
        gtkit.evaluate(TRUTH, DETECTIONS, score="lowest-cost", miss_cost=5, baseline=baseline)


def test_percent_scores_are_comparable_with_proportions(baseline, write_file):
    predictions = write_file([row | {"score": row["score"] * 100} for row in json.loads(DETECTIONS.read_text())])
    assert gtkit.evaluate(TRUTH, predictions, score=50, baseline=baseline, require="delta.tp==0").exit_code == 0


def test_unscored_baseline_has_a_recall_but_no_ap():
    baseline = gtkit.evaluate(TRUTH, TRUTH)
    result = gtkit.evaluate(TRUTH, DETECTIONS, baseline=baseline, require=["delta.recall>=-1", "delta.ap>=-1"])
    assert list(result.gates.result) == ["PASS", "FAIL"]


def test_undeclared_options_are_compared(baseline):
    @dataclass(frozen=True, kw_only=True)
    class LaterOptions(EvaluateOptions):
        margin: int = define_option(1, "", group="Report")

    def describe_differences(report, **options):
        evaluation = DetectionEvaluation(gtkit.load(TRUTH), gtkit.load(DETECTIONS), LaterOptions(**options))
        return list(describe_setting_differences(evaluation, load_report(report)))

    assert describe_differences(baseline) == []
    assert describe_differences(baseline, margin=2) == ["--margin: 1 in the baseline, 2 here"]
    assert len(describe_differences(baseline | {"settings": baseline["settings"] | {"unknown": 3}})) == 1


def test_no_matching_or_threshold_option_is_declared_as_reading():
    groups = {
        field.metadata["group"]
        for field in fields(WindowsOptions)
        if field.name in READING_OPTIONS - {"keypoint_order"}
    }
    assert groups == {"Input", "Images", "Classes"}
