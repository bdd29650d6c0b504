"""`Evaluator` gives the same result as `evaluate` on files, for any batch size and order."""

import json
import pickle

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.builders import A, B, assert_input_error, build_coco, build_record, get_counts, get_finding_codes
from support.memory_inputs import (
    FakeTensor,
    build_coco_dataset,
    build_coco_records,
    draw_masks,
    generate_images,
    get_scores,
)

import gtkit

NAMES = {1: "cat", 2: "dog", 3: "owl"}


def generate_epoch(image_count=40):
    """Generate predictions and targets with tied scores across images, and some images empty on one side."""
    rng, predictions, targets = np.random.default_rng(0), [], []
    for image in range(1, image_count + 1):
        object_count, prediction_count = rng.integers(0, 5), rng.integers(0, 9)
        start = rng.integers(0, 300, (object_count + 1, 2))
        boxes = np.hstack([start, start + rng.integers(20, 120, (object_count + 1, 2))])
        labels, target_indices = (
            rng.integers(1, 4, object_count + 1),
            rng.integers(0, object_count + 1, prediction_count),
        )
        is_crowd = rng.random(object_count) < 0.1
        targets.append({"image_id": image, "boxes": boxes[:-1], "labels": labels[:-1], "iscrowd": is_crowd})
        predicted_boxes = boxes[target_indices] + rng.integers(-6, 7, (prediction_count, 4))
        predictions.append(
            {
                "boxes": predicted_boxes,
                "labels": labels[target_indices],
                "scores": rng.integers(1, 10, prediction_count) / 10,
            }
        )
    return predictions, targets


PREDICTIONS, TARGETS = generate_epoch()


@pytest.fixture
def input_paths(write_file):
    labels, results = [], []
    for prediction, image_target in zip(PREDICTIONS, TARGETS, strict=True):
        image = image_target["image_id"]
        for corners, label, is_crowd in zip(
            *(image_target[key].tolist() for key in ("boxes", "labels", "iscrowd")), strict=True
        ):
            area = (corners[2] - corners[0]) * (corners[3] - corners[1])
            labels.append(build_record(corners, None, label, image, iscrowd=int(is_crowd), area=area))
        rows = zip(*(prediction[key].tolist() for key in ("boxes", "scores", "labels")), strict=True)
        results += [build_record(*row, image) for row in rows]
    return write_file(build_coco(*labels, classes=NAMES.values(), images=len(TARGETS))), write_file(results)


def build_evaluator(image_indices, batch_size=7, **options):
    evaluator = gtkit.Evaluator(class_names=NAMES, **options)
    for start in range(0, len(image_indices), batch_size):
        evaluator.update(
            *(
                [records[index] for index in image_indices[start : start + batch_size]]
                for records in (PREDICTIONS, TARGETS)
            )
        )
    return evaluator


def get_metrics(result):
    keys = ("counts", "metrics", "coco", "confusion", "classes", "thresholds", "calibration", "errors", "slices")
    return {key: value for key, value in result.to_dict().items() if key in keys}


@pytest.mark.parametrize("size", [1, 7, 40])
def test_result_is_independent_of_batch_size_and_order(input_paths, size):
    rows = np.random.default_rng(size).permutation(40)
    assert get_metrics(build_evaluator(rows, size).result()) == get_metrics(gtkit.evaluate(*input_paths))


def test_coco_metrics_match_pycocotools(input_paths):
    truth = COCO(input_paths[0])
    truth.dataset["info"] = {}
    reference = COCOeval(truth, truth.loadRes(json.loads(input_paths[1].read_text())), "bbox")
    for step in (reference.evaluate, reference.accumulate, reference.summarize):
        step()
    assert list(build_evaluator(range(40)[::-1]).result().coco.values()) == pytest.approx(reference.stats, abs=1e-12)


def test_merged_evaluators_count_padding_images_once(input_paths, validate_schema, tmp_path):
    evaluators = [pickle.loads(pickle.dumps(build_evaluator([*range(40), 0, 1][rank::3]))) for rank in range(3)]
    result = evaluators[2].merge(*evaluators[:2]).result()
    assert get_metrics(result) == get_metrics(gtkit.evaluate(*input_paths))
    assert "repeated-image" in get_finding_codes(result)
    validate_schema("evaluate", result.to_dict())
    assert len(result.save(tmp_path / "report.xlsx", tmp_path / "report.html")) == 2


def test_truth_can_be_a_file(input_paths):
    evaluator = gtkit.Evaluator(input_paths[0], score=0.3)
    evaluator.update(PREDICTIONS[::-1], image_ids=np.arange(40, 0, -1))
    assert get_metrics(pickle.loads(pickle.dumps(evaluator)).result()) == get_metrics(
        gtkit.evaluate(*input_paths, score=0.3)
    )


def build_target(image=1, corners=A, label=0):
    return {"image_id": image, "boxes": [corners], "labels": [label]}


def build_prediction(score=0.9, corners=A, label=0):
    return {"boxes": [corners], "scores": [score], "labels": [label]}


def evaluate_batch(predictions, targets, **options):
    evaluator = gtkit.Evaluator(**options)
    evaluator.update(predictions, targets)
    return evaluator.result()


def test_conflicting_duplicate_image_counts_once_in_any_order():
    predictions, targets = (
        [build_prediction(), build_prediction(corners=B), build_prediction()],
        [build_target(1), build_target(1), build_target(2)],
    )
    first, second = evaluate_batch(predictions, targets), evaluate_batch(predictions[::-1], targets[::-1])
    assert get_counts(first) == get_counts(second)
    assert first.counts["tp"] + first.counts["fp"] == 2
    assert [finding.severity for finding in first.findings if finding.code == "repeated-image"] == ["warning"]


def test_second_epoch_requires_reset():
    evaluator = gtkit.Evaluator()
    for score in (0.2, 0.9):
        evaluator.update([build_prediction(score)] * 2, [build_target(1), build_target(2)])
    with assert_input_error("repeated-image", "reset()"):
        evaluator.result()
    evaluator.reset()
    evaluator.update([build_prediction()], [build_target()])
    assert get_counts(evaluator.result()) == (1, 0, 0)


class FakeGpuTensor:
    """A tensor on a GPU, which NumPy cannot convert."""

    dtype = "torch.float32"

    def __init__(self, values):
        self.tolist = np.array(values, np.float32).tolist

    def __array__(self, *_, **__):
        raise TypeError("can't convert a tensor on another device")


def test_accepts_tensors_stacked_arrays_and_empty_images():
    gpu_prediction = {key: FakeGpuTensor(value) for key, value in build_prediction(0.7).items()}
    assert get_counts(evaluate_batch([gpu_prediction], [build_target(FakeGpuTensor([5]))], score=0.7)) == (1, 0, 0)
    stacked = {"boxes": np.array([[A], [B]]), "scores": np.ones((2, 1)), "labels": np.zeros((2, 1))}
    assert get_counts(evaluate_batch(stacked, [build_target("a.jpg"), build_target("b.jpg")])) == (1, 1, 1)
    empty_record = {"boxes": [], "scores": [], "labels": []}
    named_result = evaluate_batch(
        [build_prediction(label="cat"), empty_record], [build_target(1, label="cat"), build_target(2, label="dog")]
    )
    assert named_result.classes.set_index("name").tp.to_dict() == {"cat": 1, "dog": 0}
    assert get_counts(evaluate_batch([build_prediction(label=4)], [build_target()])) == (0, 1, 1)
    assert get_counts(evaluate_batch([empty_record], [build_target()])) == (0, 0, 1)
    assert get_counts(evaluate_batch([build_prediction()], [empty_record | {"image_id": 1}])) == (0, 1, 0)
    assert get_counts(
        evaluate_batch([build_prediction(corners=(30, 30, 40, 40))], [build_target()], pred_boxes="cxcywh")
    ) == (1, 0, 0)


def test_update_copies_input_arrays():
    evaluator, boxes = gtkit.Evaluator(), np.array([A], float)
    evaluator.update([build_prediction() | {"boxes": boxes}], [build_target()])
    boxes += 500
    assert get_counts(evaluator.result()) == (1, 0, 0)


@pytest.mark.parametrize(
    ("predictions", "targets", "code", "phrase"),
    [
        ([build_prediction(np.nan)], [build_target(7)], "bad-number", "box 1 (image 7)"),
        ([build_prediction()], [build_target(7, (1, 2, np.inf, 4))], "bad-number", "targets, box 1 (image 7)"),
        ([build_prediction(corners=(1, 2, 3))], [build_target()], "bad-cell", "(1, 3)"),
        ([build_prediction() | {"scores": [1, 2]}], [build_target()], "bad-cell", "for 1 box"),
        ([build_prediction("high")], [build_target()], "bad-cell", "high"),
        ([build_prediction(label=0.5)], [build_target()], "bad-cell", "0.5"),
        ([build_prediction(label=None)], [build_target()], "bad-cell", "None"),
        ([build_prediction(label=3)], [build_target()], "unknown-class", "label 3"),
        ([build_target()], [build_prediction()], "bad-cell", "'scores'"),
        ([build_prediction(1)], [build_prediction(0.4)], "bad-cell", "swapped"),
        ([{"boxes": [], "labels": []}], [build_prediction()], "bad-cell", "swapped"),
        ([build_prediction()] * 2, [build_target(None), build_target(2)], "unknown-image", "others do not"),
        ([build_record(A, 0.9, 0, 2)], [build_target(1)], "unknown-image", "do not each match"),
        ([build_prediction() | {"image_id": 2}], [build_target(1)], "unknown-image", "differ"),
        ([build_prediction()] * 2, [build_target()], "bad-cell", "2 predictions and 1 targets"),
        ([build_prediction()] * 2, [build_target(1), build_target(1, B)], "repeated-image", "different targets"),
        (np.zeros((2, 6)), [build_target()], "unknown-format", "ndarray"),
        ([build_prediction()], None, "not-truth", "no truth"),
    ],
)
def test_invalid_batch_raises_and_adds_no_images(predictions, targets, code, phrase):
    evaluator = gtkit.Evaluator(class_names=["cat"])
    with assert_input_error(code, phrase):
        evaluator.update(predictions, targets)
    assert len(evaluator) == 0


def test_merge_rejects_different_options():
    with assert_input_error("bad-option", "differ"):
        build_evaluator([0]).merge(build_evaluator([1], iou=0.75))


def test_merge_rejects_different_truth(write_file):
    first, same, other = (gtkit.Evaluator(write_file(build_coco(corners))) for corners in (A, A, B))
    assert first.merge(pickle.loads(pickle.dumps(same))) is first
    with assert_input_error("bad-option", "their truth"):
        first.merge(other)


@pytest.mark.parametrize("names", [None, range(10), np.array(["a", "b", "c", "d"])])
def test_result_is_picklable_for_any_class_names_type(names):
    evaluator = gtkit.Evaluator(class_names=names)
    evaluator.update([{"boxes": [A], "labels": [3], "scores": [0.9]}], [{"boxes": [A], "labels": [3]}], image_ids=[1])
    result = evaluator.result()
    assert get_counts(result) == get_counts(pickle.loads(pickle.dumps(result))) == (1, 0, 0)


def test_batches_without_ids_count_in_arrival_order(input_paths):
    targets = [{key: value for key, value in target.items() if key != "image_id"} for target in TARGETS]
    first, second = (pickle.loads(pickle.dumps(gtkit.Evaluator(class_names=NAMES))) for _rank in range(2))
    first.update(PREDICTIONS[:10], targets[:10])
    first.update(PREDICTIONS[10:25], targets[10:25])
    second.update(PREDICTIONS[25:], targets[25:])
    assert len(first.merge(second, second)) == 40
    assert get_metrics(first.result()) == get_metrics(gtkit.evaluate(*input_paths))
    assert "repeated-image" not in get_finding_codes(first.result())
    with assert_input_error("unknown-image", "others do not"):
        first.update(PREDICTIONS[:1], TARGETS[:1])
    first.update(PREDICTIONS, targets)
    assert "repeated-image" in get_finding_codes(first.result())


def test_truth_file_requires_image_ids(input_paths):
    with assert_input_error("unknown-image", "image_ids"):
        gtkit.Evaluator(input_paths[0]).update(PREDICTIONS)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("score", [0.7, 0.9])
def test_score_equal_to_threshold_counts_in_any_precision(dtype, score):
    stacked = {key: FakeTensor([value], dtype) for key, value in build_prediction(score).items()}
    assert get_counts(evaluate_batch(stacked, [build_target()], score=score)) == (1, 0, 0)
    assert get_counts(evaluate_batch(stacked, [build_target()], score=score + 0.001)) == (0, 0, 1)


def test_masks_without_boxes_equal_file_and_are_stored_compressed(write_file):
    predictions, targets = generate_images(8)
    evaluator = gtkit.Evaluator(geometry="mask")
    for pair in zip(predictions, targets, strict=True):
        batch = [[image | {"boxes": None, "masks": draw_masks(image["boxes"])}] for image in pair]
        evaluator.update(*batch)
    assert len(pickle.dumps(evaluator)) < 480 * 640 / 8  # less than one mask at a bit per pixel
    paths = map(
        write_file, [build_coco_dataset(targets, has_masks=True), build_coco_records(predictions, has_masks=True)]
    )
    assert get_scores(evaluator.result()) == get_scores(gtkit.evaluate(*paths, geometry="mask"))


def test_masks_of_different_sizes_are_rejected():
    prediction, target = (
        build_prediction() | {"masks": np.ones((1, 20, 20))},
        build_target() | {"masks": np.ones((1, 90, 90))},
    )
    with assert_input_error("size-conflict", "20x20"):
        evaluate_batch([prediction], [target], geometry="mask")
