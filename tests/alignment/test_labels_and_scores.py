"""The interpretation of labels, verdicts and scores."""

import random

import pytest
from sklearn.metrics import roc_auc_score
from support.builders import A, B, assert_input_error, build_coco, build_csv, build_record, get_counts
from support.generated import build_table, build_truth, generate_objects

import gtkit

NAMES = ("cat", "dog", "fox")
ANIMALS = generate_objects(image_count=12, per_image=1, class_count=3)
BACKGROUND = [((0, 0, 10, 10), 0, image) for image in range(1, 13)]


def get_inferences(result):
    return {entry["question"]: entry["value"] for entry in result.to_dict()["inferences"]}


def test_top_label_overrides_default_threshold(write_file):
    truth = write_file(build_truth(ANIMALS, NAMES))
    whole_images = build_csv(
        "image,label,confidence", *((f"{image}.jpg", NAMES[class_id - 1], 0.4) for _, class_id, image in ANIMALS)
    )
    labels = ("background", *NAMES)
    for rows in (ANIMALS, ANIMALS + BACKGROUND):
        windows = build_table(rows, "label,confidence", lambda _, class_id: (labels[class_id], 0.4))
        assert gtkit.windows(truth, write_file(windows)).metrics["accuracy"] == 1
    assert gtkit.windows(truth, write_file(whole_images)).metrics["accuracy"] == 1
    assert gtkit.windows(truth, write_file(whole_images), score=0.5).metrics["accuracy"] == 0


def test_threshold_applies_without_negative_labels(write_file):
    windows = build_table(
        ANIMALS + BACKGROUND, "label,score", lambda _, class_id: (NAMES[class_id - 1], 0.9 if class_id else 0.2)
    )
    assert get_counts(gtkit.windows(write_file(build_truth(ANIMALS, NAMES)), write_file(windows))) == (12, 0, 0, 12)


@pytest.mark.parametrize("negative_label", ["0", "-1", "no", "background", "not_cat"])
def test_all_negative_classifier_has_no_positives(write_file, negative_label):
    objects = [(corners, 1, image) for corners, _, image in ANIMALS]
    windows = build_table(objects + BACKGROUND, "label", lambda *_: (negative_label,))
    assert get_counts(gtkit.windows(write_file(build_truth(objects, ["cat"])), write_file(windows))) == (0, 0, 12, 12)


@pytest.mark.parametrize(("maximum", "outlier_confidence"), [(1, 0.7), (1, 0.49), (100, 0.7), (100, 0.1)])
def test_confidence_of_negative_verdict_is_inverted_on_any_scale(write_file, maximum, outlier_confidence):
    rng = random.Random(3)
    is_positive = [image <= 20 for image in range(1, 41)]
    predictions = [(positive != (rng.random() < 0.2), rng.uniform(0.5, 1)) for positive in is_positive]
    predictions[0] = False, outlier_confidence
    rows = (
        (f"{n}.jpg", ("no", "yes")[is_accepted], confidence * maximum)
        for n, (is_accepted, confidence) in enumerate(predictions, 1)
    )
    truth = write_file(build_coco(*(build_record(A, image=image) for image in range(1, 21)), images=40))
    result = gtkit.windows(truth, write_file(build_csv("image,verdict,confidence", *rows)))
    expected = roc_auc_score(
        is_positive, [confidence if is_accepted else 1 - confidence for is_accepted, confidence in predictions]
    )
    assert (result.metrics["roc_auc"], get_inferences(result)) == (pytest.approx(expected), {"score_meaning": "answer"})


@pytest.mark.parametrize(
    ("scores", "threshold"), [((0.2, 0.9), 50), ((0.2, 0.9), -1), ((20, 90), 0.5), ((20, 90), 500)]
)
def test_threshold_outside_score_scale_raises(write_file, scores, threshold):
    inputs = write_file(build_coco(A, B)), write_file([build_record(A, scores[0]), build_record(B, scores[1])])
    with assert_input_error("bad-threshold"):
        get_counts(gtkit.evaluate(*inputs, score=threshold))
    with assert_input_error("bad-threshold"):
        get_counts(gtkit.evaluate(*inputs, score="best-f1", class_score={"cat": threshold}))


def test_class_named_none_is_a_class_in_compare(write_file):
    truth = write_file(build_coco(A, build_record(B, category=2), classes=["helmet", "none"]))
    detections = write_file(
        build_csv("image,xmin,ymin,xmax,ymax,class,score", ("1.jpg", A, "helmet", 0.9), ("1.jpg", B, "none", 0.9))
    )
    report = gtkit.compare(truth, detections).to_dict()
    assert (report["unit"], report["sets"][0]["counts"]["tp"]) == ("object", 2)


def test_detector_ids_0_and_1_are_never_verdicts(write_file):
    detections = write_file(
        build_csv("image,xmin,ymin,xmax,ymax,class,score", ("1.jpg", A, 0, 0.9), ("1.jpg", B, 1, 0.9))
    )
    with assert_input_error("unknown-class"):
        gtkit.evaluate(write_file(build_coco(A)), detections)


@pytest.mark.parametrize(
    ("truth_name", "predicted_name", "is_same"),
    [("stop sign", "Stop-Sign", True), ("camión", "camion", True), ("A+", "A-", False), ("x1.5", "x15", None)],
)
def test_only_equivalent_class_names_are_joined(write_file, truth_name, predicted_name, is_same):
    truth = write_file(build_coco(A, build_record(B, category=2), classes=[truth_name, "car"]))
    rows = ("1.jpg", A, predicted_name, 0.9), ("1.jpg", B, "car", 0.9)
    predictions = write_file(build_csv("image,xmin,ymin,xmax,ymax,class,score", *rows))
    if is_same is None:
        with assert_input_error("unknown-class", "--rename"):
            gtkit.evaluate(truth, predictions)
    else:
        assert gtkit.evaluate(truth, predictions).counts["tp"] == 1 + is_same


@pytest.mark.parametrize(
    ("column", "cells"),
    [("correct", ("True", "False")), ("incorrect", ("False", "True")), ("logits", ("[2 1 0]", "[0 1 2]"))],
)
def test_true_labels_beside_evidence_of_errors_raise(write_file, column, cells):
    rows = ((f"{image}.jpg", NAMES[class_id - 1], cells[image % 2]) for _, class_id, image in ANIMALS)
    inputs = write_file(build_truth(ANIMALS, NAMES)), write_file(build_csv(f"image,label,{column}", *rows))
    with assert_input_error("two-answers", f"--column none={column}"):
        gtkit.windows(*inputs).to_dict()
    assert get_counts(gtkit.windows(*inputs, columns=f"none={column}"))[:3] == (12, 0, 0)


@pytest.mark.parametrize(("column", "cell"), [("correct", "True"), ("incorrect", "False")])
def test_perfect_labels_without_evidence_of_errors_are_scored(write_file, column, cell):
    rows = ((f"{image}.jpg", NAMES[class_id - 1], cell) for _, class_id, image in ANIMALS)
    inputs = write_file(build_truth(ANIMALS, NAMES)), write_file(build_csv(f"image,label,{column}", *rows))
    assert get_counts(gtkit.windows(*inputs))[:3] == (12, 0, 0)
