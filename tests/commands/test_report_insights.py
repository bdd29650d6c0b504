"""The selection and order of the Summary's insights, on generated scenes with one known weakness."""

import numpy as np
import pytest
from support.builders import build_coco, build_record

import gtkit
from gtkit.reporting.model import InsightList

SMALL, LARGE, BACKGROUND_BOX = (0, 0, 10, 10), (100, 100, 300, 300), (350, 0, 390, 40)
IMAGES = range(1, 41)


@pytest.fixture
def evaluate_records(write_file):
    def evaluate(objects, predictions, classes=("cat", "dog")):
        truth = build_coco(*objects, classes=list(classes), images=len(IMAGES))
        return gtkit.evaluate(write_file(truth), write_file(predictions))

    return evaluate


def list_advice(result):
    (block,) = (block for block in result.report.summary.iter_blocks() if isinstance(block, InsightList))
    return [insight.advice for insight in block.items]


@pytest.mark.parametrize(
    ("extra_predictions", "expected_advice"),
    [
        ([], "class names"),
        ([build_record(LARGE, 0.2, image=index, category=index) for index in (5, 6)], "lower threshold"),
        ([build_record(SMALL, 0.9, image=index, category=index) for index in (5, 6)], "Check their labels"),
    ],
)
def test_unfound_classes_come_first(evaluate_records, extra_predictions, expected_advice):
    objects = [build_record(LARGE, image=index, category=index) for index in range(1, 8)]
    predictions = [build_record(LARGE, 0.9, image=index, category=index) for index in range(1, 5)]
    predictions += [build_record(BACKGROUND_BOX, 0.9, image=image) for image in IMAGES]
    result = evaluate_records(objects, predictions + extra_predictions, "abcdefg")
    assert result.insights[0] == '3 of 7 classes are never found: "e", "f", "g". That is 3 of the 3 misses.'
    assert expected_advice in list_advice(result)[0]


def test_slice_that_mirrors_a_class_is_omitted(evaluate_records):
    cats = [build_record(SMALL, image=image) for image in IMAGES]
    dogs = [build_record(LARGE, image=image, category=2) for image in IMAGES]
    result = evaluate_records(cats + dogs, [record | {"score": 0.9} for record in cats[:10] + dogs])
    assert result.insights[0].startswith('All 30 misses are of the class "cat": recall is 25.0% for it, and 100.0%')
    assert not any("small" in sentence for sentence in result.insights)


def test_slice_that_is_weak_within_each_class_is_kept(evaluate_records):
    small = [build_record(SMALL, image=image, category=1 + image % 2) for image in IMAGES]
    large = [build_record(LARGE, image=image, category=1 + image % 2) for image in IMAGES]
    birds = [build_record(LARGE, image=1, category=3)]
    result = evaluate_records(
        small + large + birds, [record | {"score": 0.9} for record in small[:10] + large], ("cat", "dog", "bird")
    )
    assert "never found" in result.insights[0]
    assert "small objects" in result.insights[1]


@pytest.mark.parametrize(("min_score", "is_reported"), [(0.251, True), (0.001, False), (0.05, False)])
def test_score_cutoff(evaluate_records, min_score, is_reported):
    objects = [build_record(LARGE, image=image) for image in IMAGES]
    scores = np.linspace(min_score, 0.99, 30).tolist()
    result = evaluate_records(
        objects, [record | {"score": score} for record, score in zip(objects, scores, strict=False)]
    )
    assert result.insights[0].startswith("No score is below 0.25:") == is_reported
    assert any("cut off" in sentence for sentence in result.insights) == is_reported


def test_threshold_gain_within_chance_is_not_advised(evaluate_records):
    objects = [build_record(LARGE, image=image) for image in IMAGES]
    predictions = [record | {"score": 0.9} for record in objects[:10]] + [objects[10] | {"score": 0.01}]
    result = evaluate_records(objects, predictions)  # F1 rises from 20 / 50 to 22 / 51
    assert not any("would raise F1" in sentence for sentence in result.insights)


def test_low_best_f1_is_reported(evaluate_records):
    objects = [build_record(LARGE, image=image) for image in IMAGES]
    result = evaluate_records(objects, [record | {"score": 0.9} for record in objects[:10]])
    assert "Another threshold would not help much: the best F1 is 40.0%." in result.insights
