"""In-memory inputs give the results of the same data in COCO files."""

import copy
import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.builders import STREET, A, B, assert_input_error, build_coco, build_record, get_counts
from support.memory_inputs import (
    CLASS_NAMES,
    HEIGHT,
    WIDTH,
    FakeTensor,
    build_coco_dataset,
    build_coco_records,
    build_ultralytics_result,
    draw_masks,
    generate_images,
    get_scores,
)

import gtkit

pytestmark = pytest.mark.filterwarnings("ignore:OpenCV")

PREDICTIONS, TARGETS = generate_images()
DATASET, RESULTS = build_coco_dataset(TARGETS), build_coco_records(PREDICTIONS)
FILE_NAMES = [image["file_name"] for image in DATASET["images"]]


@pytest.fixture
def supervision():
    return pytest.importorskip("supervision")


@pytest.fixture
def truth_path(write_file):
    return write_file(DATASET)


@pytest.fixture
def expected(truth_path, write_file):
    result = gtkit.evaluate(truth_path, write_file(RESULTS))
    assert min(get_counts(result)) > 0
    return get_scores(result)


def add_ids(images):
    return [image | {"image_id": np.array([image_id])} for image_id, image in enumerate(images, 1)]


def convert_to_xywh(boxes):
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def build_coco_object(dataset):
    coco = COCO()
    coco.dataset = copy.deepcopy(dataset) | {"info": {}}
    coco.createIndex()
    return coco


def build_pipeline_output(image):
    return [
        {
            "score": score,
            "label": CLASS_NAMES[label],
            "box": dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)),
        }
        for box, label, score in zip(*(image[key].tolist() for key in ("boxes", "labels", "scores")), strict=True)
    ]


def build_rows(images):
    return [
        {
            "image_id": image_id,
            "image": SimpleNamespace(width=WIDTH, height=HEIGHT, filename=""),
            "objects": {"bbox": convert_to_xywh(image["boxes"]).tolist(), "category": image["labels"].tolist()},
        }
        for image_id, image in enumerate(images, 1)
    ]


class FakeRowDataset(list):
    features = {"objects": {"category": SimpleNamespace(feature=SimpleNamespace(names=CLASS_NAMES))}}  # noqa: RUF012


def build_processor_targets(images):
    boxes = [(image["boxes"][:, :2], image["boxes"][:, 2:]) for image in images]
    return [
        {
            "image_id": [image_id],
            "class_labels": image["labels"],
            "boxes": np.hstack([(start + end) / 2, end - start]) / 1024,
            "orig_size": np.array([1024, 1024]),
        }
        for image_id, (image, (start, end)) in enumerate(zip(images, boxes, strict=True), 1)
    ]


def build_detections(supervision, image, **fields):
    return supervision.Detections(
        image["boxes"].astype(np.float32),
        class_id=image["labels"],
        confidence=image["scores"].astype(np.float32) if "scores" in image else None,
        **fields,
    )


PREDICTION_BUILDERS = {
    "results": lambda: copy.deepcopy(RESULTS),
    "numpy results": lambda: [
        {
            "image_id": np.int64(record["image_id"]),
            "category_id": np.uint8(record["category_id"]),
            "bbox": np.array(record["bbox"], np.float32),
            "score": np.float32(record["score"]),
        }
        for record in RESULTS
    ],
    "tensor results": lambda: [
        record | {"image_id": FakeTensor([record["image_id"]], "int64"), "bbox": FakeTensor(record["bbox"])}
        for record in RESULTS
    ],
    "loadRes": lambda: build_coco_object(DATASET).loadRes(copy.deepcopy(RESULTS)),
    "torchvision": lambda: add_ids(PREDICTIONS)[::-1],
    "dict by id": lambda: dict(enumerate(PREDICTIONS, 1)),
    "dict by name": lambda: dict(zip(FILE_NAMES, PREDICTIONS, strict=True)),
    "bfloat16": lambda: add_ids([image | {"scores": FakeTensor(image["scores"], "bfloat16")} for image in PREDICTIONS]),
    "float16": lambda: add_ids([{key: value.astype("f2") for key, value in image.items()} for image in PREDICTIONS]),
    "pipeline": lambda: dict(zip(FILE_NAMES, map(build_pipeline_output, PREDICTIONS), strict=True)),
    "ultralytics generator": lambda: (
        build_ultralytics_result(image | {"labels": 2 - image["labels"]}, f"/data/{name}", CLASS_NAMES[::-1])
        for image, name in zip(PREDICTIONS, FILE_NAMES, strict=True)
    ),
}
TRUTH_BUILDERS = {
    "dict": lambda: copy.deepcopy(DATASET),
    "COCO": lambda: build_coco_object(DATASET),
    "CocoDetection": lambda: SimpleNamespace(coco=build_coco_object(DATASET)),
    "torchvision": lambda: add_ids(TARGETS),
    "rows": lambda: build_rows(TARGETS),
    "row slice": lambda: {key: [row[key] for row in build_rows(TARGETS)] for key in ("image_id", "objects")},
    "row dataset": lambda: FakeRowDataset(build_rows(TARGETS)),
    "processor": lambda: build_processor_targets(TARGETS),
    "BoundingBoxes": lambda: add_ids([image | {"boxes": build_bounding_boxes(image["boxes"])} for image in TARGETS]),
}


def build_bounding_boxes(corners):
    boxes = FakeTensor(convert_to_xywh(corners))
    boxes.format, boxes.canvas_size = SimpleNamespace(name="XYWH"), (HEIGHT, WIDTH)
    return boxes


@pytest.mark.parametrize("build_predictions", PREDICTION_BUILDERS.values(), ids=PREDICTION_BUILDERS)
def test_predictions_equal_file(build_predictions, truth_path, expected):
    assert get_scores(gtkit.evaluate(truth_path, build_predictions())) == expected
    assert get_scores(gtkit.evaluate(truth_path, gtkit.load(build_predictions()))) == expected
    evaluator = gtkit.Evaluator(DATASET)
    evaluator.update(build_predictions())
    assert get_scores(evaluator.result()) == expected
    (record,) = gtkit.compare(DATASET, build_predictions(), resamples=0).sets
    assert record["counts"] == expected[0]


@pytest.mark.parametrize("build_truth", TRUTH_BUILDERS.values(), ids=TRUTH_BUILDERS)
def test_truth_equals_file(build_truth, truth_path, expected):
    assert get_scores(gtkit.evaluate(build_truth(), RESULTS)) == expected
    evaluator = gtkit.Evaluator()
    evaluator.update(RESULTS, build_truth())
    assert get_scores(evaluator.result()) == expected


def test_every_command_accepts_dicts(tmp_path, validate_schema):
    truth_path, results_path = STREET / "truth.json", STREET / "detections.json"
    dataset, results = (json.loads(path.read_text()) for path in (truth_path, results_path))
    for command in (gtkit.evaluate, gtkit.windows, gtkit.check, gtkit.diff, gtkit.agree):
        result = command(dataset, results)
        assert result.counts == command(truth_path, results_path).counts
        assert result.to_dict()["command"]
    assert gtkit.convert(dataset, output=tmp_path / "copy.json").counts == gtkit.load(truth_path).counts
    assert gtkit.sample(dataset, tmp_path / "scan", scan=True, size="64x64", stride=64).counts["objects"] == 94
    result = gtkit.evaluate(add_ids(TARGETS), PREDICTIONS)
    validate_schema("evaluate", result.to_dict())
    assert len(result.save(tmp_path / "report.xlsx", tmp_path / "report.html")) == 2


def test_supervision_objects_equal_file(supervision, truth_path, expected, tmp_path):
    predictions = [build_detections(supervision, image) for image in PREDICTIONS]
    targets = [build_detections(supervision, image) for image in TARGETS]
    dataset = supervision.DetectionDataset.from_coco(str(tmp_path), str(truth_path))
    assert get_scores(gtkit.evaluate(truth_path, dict(zip(FILE_NAMES, predictions, strict=True)))) == expected
    assert get_scores(gtkit.evaluate(targets, predictions, pred_boxes="xywh")) == expected
    assert gtkit.evaluate(dataset, predictions).counts == expected[0]
    assert gtkit.load(dataset).class_counts == gtkit.load(truth_path).class_counts
    assert gtkit.load(predictions[0]).counts["annotations"] == 4
    assert get_counts(gtkit.evaluate(targets[1], supervision.Detections.empty())) == (0, 0, 1)
    assert len(gtkit.compare(dataset, [predictions, predictions], resamples=0).sets) == 2


def test_masks_equal_file(supervision, write_file):
    predictions, targets = PREDICTIONS[:4], TARGETS[:4]
    dataset, records = build_coco_dataset(targets, has_masks=True), build_coco_records(predictions, has_masks=True)
    expected = get_scores(gtkit.evaluate(write_file(dataset), write_file(records), geometry="mask"))
    assert expected[0]["tp"] > 0
    for record in records:
        record["segmentation"]["counts"] = record["segmentation"]["counts"].encode()
    masks = [draw_masks(image["boxes"]) for image in predictions]
    pairs = list(zip(predictions, masks, strict=True))
    inputs = [
        records,
        build_coco_object(dataset).loadRes(copy.deepcopy(records)),
        add_ids([image | {"masks": FakeTensor(mask[:, None] * 0.4 + 0.3)} for image, mask in pairs]),
        {index: build_detections(supervision, image, mask=mask) for index, (image, mask) in enumerate(pairs, 1)},
    ]
    for source in inputs:
        assert get_scores(gtkit.evaluate(dataset, source, geometry="mask")) == expected
        assert get_scores(gtkit.evaluate(dataset, gtkit.load(source), geometry="mask")) == expected
    assert isinstance(records[0]["segmentation"]["counts"], bytes)


def add_keypoints(images, confidence):
    """Put a keypoint at two corners and at the centre of each box."""
    corners = [image["boxes"].reshape(-1, 2, 2) for image in images]
    points = [np.concatenate([pair, pair.mean(axis=1, keepdims=True)], axis=1) for pair in corners]
    return [
        image | {"keypoints": np.dstack([xy, np.full((len(xy), 3), confidence)])}
        for image, xy in zip(images, points, strict=True)
    ]


def test_keypoints_equal_file(write_file):
    predictions, targets = add_keypoints(PREDICTIONS, 0.5), add_keypoints(TARGETS, 2)
    dataset, records = build_coco_dataset(targets), build_coco_records(predictions)
    options = {"geometry": "keypoints", "sigmas": 0.06}
    expected = get_scores(gtkit.evaluate(write_file(dataset), write_file(records), **options))
    assert 0 < expected[2]["AP"] < expected[2]["AP50"]
    results = [
        build_ultralytics_result(image, "", keypoints=SimpleNamespace(data=FakeTensor(image["keypoints"])))
        for image in predictions
    ]
    without_boxes = [image | {"boxes": None, "keypoints": image["keypoints"][..., :2]} for image in predictions]
    for truth, source in ((dataset, records), (targets, predictions), (targets, results), (targets, without_boxes)):
        assert get_scores(gtkit.evaluate(truth, source, **options)) == expected
        evaluator = gtkit.Evaluator(**options)
        evaluator.update(source, truth)
        assert get_scores(evaluator.result()) == expected


def test_keypoint_objects_match_pycocotools(shared_data_directory):
    directory = shared_data_directory / "coco-keypoints"
    truth = build_coco_object(json.loads((directory / "example_coco_val.json").read_text()))
    results = truth.loadRes(str(directory / "example_coco_preds.json"))
    result, evaluator = gtkit.evaluate(truth, results, geometry="keypoints"), gtkit.Evaluator(geometry="keypoints")
    evaluator.update(results, truth)
    reference = COCOeval(truth, results, "keypoints")
    for step in (reference.evaluate, reference.accumulate, reference.summarize):
        step()
    for coco in (result.coco, evaluator.result().coco):
        assert [-1 if value is None else value for value in coco.values()] == pytest.approx(reference.stats, abs=1e-12)


def test_ultralytics_masks_are_mapped_from_letterbox():
    letterboxed_mask = np.zeros((1, 320, 320))  # half the size, below 40 rows of padding
    letterboxed_mask[0, 45:65, 5:25] = 1
    image = {"boxes": [A], "scores": [0.9], "labels": [0]}
    result = build_ultralytics_result(image, "1.jpg", masks=SimpleNamespace(data=FakeTensor(letterboxed_mask)))
    (segmentation,) = gtkit.load([result]).fields.get("segmentation")
    assert segmentation["size"] == [HEIGHT, WIDTH]
    assert coco_mask.toBbox(segmentation).tolist() == [10, 10, 40, 40]


def test_ultralytics_oriented_boxes_are_polygons():
    corners = [[30, 10], [50, 30], [30, 50], [10, 30]]
    boxes = SimpleNamespace(xyxy=[A], xyxyxyxy=FakeTensor([corners]), conf=[0.9], cls=[0])
    result = build_ultralytics_result({"boxes": [], "scores": [], "labels": []}, "1.jpg", boxes=None, obb=boxes)
    truth = build_coco(build_record(A, segmentation=[np.ravel(corners).tolist()]))
    assert get_counts(gtkit.evaluate(truth, result, geometry="polygon", iou=0.99)) == (1, 0, 0)


def test_inputs_are_not_mutated_and_later_mutation_changes_nothing():
    dataset, predictions = copy.deepcopy(DATASET), copy.deepcopy(add_ids(PREDICTIONS))
    for image in dataset["images"]:
        image["weather"] = "rain"
    predictions = [image | {"boxes": image["boxes"].astype(float)} for image in predictions]
    snapshot = pickle.dumps((dataset, predictions))
    expected = gtkit.evaluate(dataset, predictions, by="weather").to_dict()
    result, evaluator = gtkit.evaluate(dataset, predictions, by="weather"), gtkit.Evaluator(dataset)
    evaluator.update(predictions)
    assert pickle.dumps((dataset, predictions)) == snapshot
    for image in predictions:
        image["boxes"] += 100
        image["scores"] *= 0
    for record in (*dataset["images"], *dataset["annotations"]):
        record.clear()
    assert result.to_dict() == expected
    assert pickle.loads(pickle.dumps(evaluator)).result().counts == expected["counts"]


def test_lists_join_by_index(expected):
    assert get_scores(gtkit.evaluate(TARGETS, PREDICTIONS)) == expected
    assert get_scores(gtkit.evaluate(add_ids(TARGETS)[::-1], PREDICTIONS[::-1])) == expected
    assert (
        get_scores(gtkit.evaluate(FakeRowDataset(build_rows(TARGETS)), map(build_pipeline_output, PREDICTIONS)))
        == expected
    )
    assert gtkit.evaluate(TARGETS[::-1], add_ids(PREDICTIONS)[::-1]).counts == expected[0]
    frames = [build_ultralytics_result(image, "image0.jpg") for image in PREDICTIONS]
    assert get_scores(gtkit.evaluate(TARGETS, frames)) == expected
    assert gtkit.diff(add_ids(TARGETS)[::-1], TARGETS[::-1]).counts["unchanged"] == len(DATASET["annotations"])


def test_ambiguous_order_is_rejected(truth_path, expected):
    with assert_input_error("unknown-image", "from-0"):
        gtkit.evaluate(truth_path, PREDICTIONS)
    assert get_scores(gtkit.evaluate(truth_path, PREDICTIONS, image_ids="from-0")) == expected
    with assert_input_error("unknown-image", "12", "11"):
        gtkit.evaluate(TARGETS, PREDICTIONS[1:])
    with assert_input_error("unknown-image", "order"):
        gtkit.agree(TARGETS, add_ids(TARGETS), add_ids(TARGETS)[::-1])


@pytest.mark.parametrize(
    ("sets", "names"),
    [
        ([RESULTS], ["set"]),
        ([RESULTS, []], ["set", "set (2)"]),
        ([[RESULTS, RESULTS]], ["set", "set (2)"]),
        ([{"old": RESULTS, "new": []}], ["old", "new"]),
        ([{"boxes": RESULTS, "masks": add_ids(PREDICTIONS), "objects": RESULTS}], ["boxes", "masks", "objects"]),
        ([{"annotations": RESULTS, "new": RESULTS}], ["annotations", "new"]),
        ([{1: RESULTS, 2: dict(enumerate(PREDICTIONS, 1))}], ["1", "2"]),
        ([DATASET | {"annotations": RESULTS}], ["set"]),
    ],
)
def test_compare_tells_one_set_from_several(sets, names):
    result = gtkit.compare(DATASET, *sets, resamples=0)
    assert [record["name"] for record in result.sets] == names


def test_images_are_sets_for_a_truth_with_one_image():
    old, new = ({"boxes": [corners], "labels": [1], "scores": [0.9]} for corners in (B, A))
    for sets in ({"old": old, "new": new}, [old, new]):
        assert [record["counts"]["tp"] for record in gtkit.compare(build_coco(A), sets, resamples=0).sets] == [0, 1]


def test_other_keys_are_fields():
    targets = [
        {"boxes": [A, B], "labels": [0, 0], "weather": "rain", "pose": ["side", "front"]},
        {"boxes": [A], "labels": [0], "weather": "sun", "pose": np.array(["side"])},
    ]
    result = gtkit.evaluate(targets, [{"boxes": [A], "labels": [0], "scores": [0.9]}] * 2, by=["weather", "pose"])
    miss_counts = result.slices.query("by != 'size'").set_index("value").fn.to_dict()
    assert miss_counts == {"rain": 1, "sun": 0, "front": 1, "side": 0}


def test_agree_tells_one_set_from_several():
    assert gtkit.agree({"first": TARGETS, "second": TARGETS}).annotators["name"].tolist() == ["first", "second"]
    assert len(gtkit.agree([DATASET, DATASET, DATASET]).annotators) == 3
    records = [build_record(A, annotator="first"), build_record(A, annotator="second")]
    assert len(gtkit.agree(build_coco(*records), by="annotator").annotators) == 2
    for one_set in (DATASET, TARGETS, dict(zip(FILE_NAMES, TARGETS, strict=True))):
        with assert_input_error("annotator-count"):
            gtkit.agree(one_set)


@pytest.mark.parametrize(
    ("source", "code", "phrase"),
    [
        (7, "unknown-format", "int"),
        (np.zeros((2, 6)), "unknown-format", "ndarray"),
        ([None], "unknown-format", "item 1"),
        ({"images": []}, "not-coco", "'annotations'"),
        ([build_record(A, np.nan)], "bad-number", "score"),
        ([{"image_id": 1, "bbox": A}], "bad-record", "category_id"),
        ([{"boxes": [A]}], "bad-cell", "'labels'"),
        ([{"labels": [0], "masks": np.zeros((1, 2, 3, 4))}], "bad-cell", "(1, 2, 3, 4)"),
        ([{"objects": 3}], "bad-record", "item 1"),
        ([TARGETS[1], PREDICTIONS[0]], "bad-cell", "'scores'"),
        ([TARGETS[1], TARGETS[2] | {"image_id": 1}], "unknown-image", "others do not"),
        ([TARGETS[1] | {"image_id": 1}] * 2, "repeated-image", "more than one"),
    ],
)
def test_invalid_input_is_rejected(source, code, phrase):
    with assert_input_error(code, phrase):
        gtkit.load(source)


def test_swapped_arguments_are_rejected():
    with assert_input_error("not-truth", "swapped"):
        gtkit.evaluate([{"boxes": [A], "labels": [0], "scores": [0.9]}], [{"boxes": [A], "labels": [0]}])


def test_check_reports_each_invalid_image():
    images = [{"image_id": 1, "boxes": [A, B], "labels": [0]}, {"image_id": 2, "boxes": [A], "labels": [0]}]
    result = gtkit.check(images)
    assert (result.counts["errors"], result.counts["annotations"]) == (1, 1)


@pytest.mark.parametrize(("geometry", "iou_type"), [("box", "bbox"), ("mask", "segm")])
def test_loaded_results_match_pycocotools(geometry, iou_type, shared_data_directory):
    directory = shared_data_directory / "coco-val2014-100"
    truth = build_coco_object(json.loads((directory / "instances_val2014_100.json").read_text()))
    results = truth.loadRes(str(directory / f"instances_val2014_fake{iou_type}100_results.json"))
    reference = COCOeval(truth, results, iou_type)
    for step in (reference.evaluate, reference.accumulate, reference.summarize):
        step()  # for masks, this replaces the truth's polygons by RLEs with bytes counts
    assert list(gtkit.evaluate(truth, results, geometry=geometry).coco.values()) == pytest.approx(
        reference.stats, abs=1e-12
    )
