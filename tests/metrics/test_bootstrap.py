"""Weighted metrics against duplicated images, and interval coverage against a simulated population."""

import random

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from support import reference
from support.builders import build_coco, build_record
from support.pycocotools_reference import run_pycocotools
from support.scenes import generate_scene

import gtkit
from gtkit.commands.compare.set_result import build_weighted_metrics
from gtkit.metrics.bootstrap import apply_holm_correction


def duplicate_images(truth, results, weights):
    """Return `truth` and `results` with each image repeated as many times as its entry in `weights`."""
    ids = sorted(image["id"] for image in truth["images"])
    copies = [(id_, 100 * id_ + copy) for id_, weight in zip(ids, weights, strict=True) for copy in range(weight)]
    labels, results = (
        [record | {"image_id": new} for old, new in copies for record in records if record["image_id"] == old]
        for records in (truth["annotations"], results)
    )
    labels = [label | {"id": number} for number, label in enumerate(labels, 1)]
    return truth | {"images": [{"id": new} for _, new in copies], "annotations": labels}, results


@pytest.mark.parametrize("seed", range(8))
def test_weighted_detection_metrics_equal_duplicated_images(write_file, seed):
    truth, results = generate_scene(seed, flood=False)
    rng = np.random.default_rng(seed)
    results = [result | {"score": rng.random()} for result in results]
    weights = np.array([np.ones(12, int), *rng.multinomial(12, [1 / 12] * 12, 2)])
    inputs = write_file(truth), write_file(results)
    metrics = {
        protocol: build_weighted_metrics(gtkit.evaluate(*inputs, protocol=protocol).report.evaluation).compute_metrics(
            weights
        )
        for protocol in ("coco", "voc")
    }
    for index, image_weights in enumerate(weights):
        dataset, resampled_results = duplicate_images(truth, results, image_weights)
        labels = dataset["annotations"]
        cells, _ = reference.count_confusion_cells(labels, resampled_results, "coco", 0.5, 0.5)
        tp = sum(count for (actual, predicted), count in cells.items() if actual == predicted)
        assert metrics["coco"]["recall"][index] == pytest.approx(tp / sum(not label["iscrowd"] for label in labels))
        assert metrics["coco"]["ap"][index] == pytest.approx(
            run_pycocotools(dataset, resampled_results).stats[0], abs=1e-12
        )
        assert metrics["voc"]["ap"][index] == pytest.approx(
            reference.compute_voc_ap(labels, resampled_results, 0.5)[0], abs=1e-12
        )


@pytest.mark.parametrize("seed", range(4))
def test_weighted_window_ap_equals_scikit_learn(write_file, seed):
    truth, windows = generate_scene(seed, flood=False)
    weights = np.random.default_rng(seed).multinomial(12, [1 / 12] * 12)
    weighted_ap = build_weighted_metrics(
        gtkit.windows(write_file(truth), write_file(windows), missing_images="empty").report.evaluation
    ).compute_metrics(weights[None])["ap"]
    dataset, windows = duplicate_images(truth, windows, weights)
    labeled_windows = [(window, reference.find_window_class(window, dataset["annotations"], 0.5)) for window in windows]
    expected = []
    for category in {actual for _, actual in labeled_windows} - {None, reference.BACKGROUND}:
        class_samples = [
            (actual == category, window["score"])
            for window, actual in labeled_windows
            if actual and window["category_id"] == category
        ]
        true_positive_count = sum(is_positive for is_positive, _ in class_samples)
        total = sum(actual == category for _, actual in labeled_windows)
        expected.append(
            average_precision_score(*zip(*class_samples, strict=True)) * true_positive_count / total
            if true_positive_count
            else 0
        )
    assert weighted_ap[0] == pytest.approx(np.mean(expected))


def test_holm_correction_adjusts_p_values_and_skips_nan():
    assert apply_holm_correction([0.01, np.nan, 0.04, 0.03, 0.005]) == pytest.approx(
        [0.03, np.nan, 0.06, 0.06, 0.02], nan_ok=True
    )


def simulate_detectors(rng, image_count):
    """Simulate two detectors on the same images. Each image has a difficulty, so its objects are correlated."""
    labels, models = [], ([], [])
    for image in range(1, image_count + 1):
        base_recall, boxes = rng.random(), [(60 * n, 0, 60 * n + 40, 40) for n in range(rng.randint(1, 5))]
        labels += [build_record(box, image=image) for box in boxes]
        for model, model_recall in zip(models, (0.35, 0.5), strict=True):
            model += [
                build_record(box, rng.uniform(0.4, 1), image=image)
                for box in boxes
                if rng.random() < model_recall + base_recall / 2
            ]
            model += [
                build_record((0, 99, 40, 139), rng.uniform(0, 0.9), image=image) for _ in range(rng.randint(0, 2))
            ]
    return build_coco(*labels, images=image_count), *models


def test_difference_intervals_have_95_percent_coverage(write_file):
    rng, trial_count = random.Random(5), 200
    population = [gtkit.load(write_file(dataset)) for dataset in simulate_detectors(rng, 10_000)]
    before, after = (gtkit.evaluate(population[0], model).metrics for model in population[1:])
    covered = dict.fromkeys(("ap", "f1", "precision", "recall"), 0)
    for trial in range(trial_count):
        result = gtkit.compare(*map(write_file, simulate_detectors(rng, 60)), resamples=100, seed=trial)
        for key, difference in result.sets[1]["differences"].items():
            covered[key] += difference["low"] <= after[key] - before[key] <= difference["high"]
    assert all(0.91 <= count / trial_count <= 0.99 for count in covered.values()), covered
