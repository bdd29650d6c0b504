"""The engine against live pycocotools, scikit-learn and the slow matchers, on seeded data."""

import random
from collections import Counter

import numpy as np
import pytest
from sklearn import metrics as sk
from support import reference
from support.builders import build_coco, build_record
from support.pycocotools_reference import run_pycocotools
from support.reference import BACKGROUND
from support.scenes import generate_scene

import gtkit
from gtkit.utils.arrays import argsort_by_keys


def get_confusion_cells(result):
    confusion = result.to_dict()["confusion"]
    keys = [name if name == BACKGROUND else int(name.split()[-1]) for name in confusion["labels"]]
    rows = zip(keys, confusion["matrix"], strict=True)
    return {(a, b): count for a, row in rows for b, count in zip(keys, row, strict=True) if count}


def test_scenes_cover_edge_cases():
    seen = Counter()
    for seed in range(12):
        truth, results = generate_scene(seed)
        labels = truth["annotations"]
        seen["crowd"] += any(x["iscrowd"] and reference.compute_overlap(r, x) >= 0.5 for r in results for x in labels)
        seen["empty image"] += len({x["image_id"] for x in labels}) < len(truth["images"])
        seen["tied score"] += len({r["score"] for r in results}) < len(results) / 2
        seen["edge area"] += any(x["area"] in (32**2, 96**2) for x in labels)
        seen["over the cap"] += max(Counter((r["image_id"], r["category_id"]) for r in results).values()) > 100
        overlaps = [
            [reference.compute_overlap(r, x) for x in labels if x["category_id"] == r["category_id"]] for r in results
        ]
        seen["overlap on a threshold"] += any(0.5 in row for row in overlaps)
        seen["tied overlap"] += any(max(row, default=0) >= 0.5 and row.count(max(row)) > 1 for row in overlaps)
    assert len(seen) == 7
    assert min(seen.values()) >= 5, seen


@pytest.mark.parametrize(("seed", "images"), [*((seed, 12) for seed in range(24)), (100, 400), (101, 400)])
def test_coco_metrics_equal_pycocotools(write_file, seed, images):
    truth, results = generate_scene(seed, images=images)
    expected = [None if value == -1 else value for value in run_pycocotools(truth, results).stats]
    assert list(gtkit.evaluate(write_file(truth), write_file(results)).coco.values()) == pytest.approx(
        expected, abs=1e-12
    )


def test_block_size_does_not_affect_metrics(write_file, monkeypatch):
    monkeypatch.setattr("gtkit.geometry.boxes._BLOCK_SIZE", 50)
    monkeypatch.setattr("gtkit.geometry.boxes._CANDIDATE_BATCH_SIZE", 7)
    truth, results = generate_scene(5)
    expected = run_pycocotools(truth, results).stats
    assert list(gtkit.evaluate(write_file(truth), write_file(results)).coco.values()) == pytest.approx(
        expected, abs=1e-12
    )


def test_text_ids_break_ties_as_in_pycocotools(write_file):
    truth, results = generate_scene(4)
    for record in [*truth["annotations"], *results]:
        record["image_id"] = str(record["image_id"])
    for image in truth["images"]:
        image["id"] = str(image["id"])
    expected = run_pycocotools(truth, results).stats
    assert list(gtkit.evaluate(write_file(truth), write_file(results)).coco.values()) == pytest.approx(
        expected, abs=1e-12
    )


@pytest.mark.parametrize("seed", range(4))
def test_class_ap_equals_pycocotools_without_its_cap(write_file, seed):
    truth, results = generate_scene(seed)
    precision = run_pycocotools(truth, results, cap=10_000).eval["precision"][..., 0, -1]
    precision[precision == -1] = np.nan
    classes = gtkit.evaluate(write_file(truth), write_file(results)).classes
    np.testing.assert_allclose(classes["ap"], precision.mean(axis=(0, 1)), atol=1e-12)
    np.testing.assert_allclose(classes["ap50"], precision[0].mean(axis=0), atol=1e-12)


@pytest.mark.parametrize("protocol", ["coco", "voc"])
@pytest.mark.parametrize("seed", range(12))
def test_confusion_equals_reference_matcher(write_file, seed, protocol):
    truth, results = generate_scene(seed, ignore=True)
    iou, score = [0.5, 0.25, 0.75, 0.05][seed % 4], [0.5, 0, 0.3][seed % 3]
    cells, ignored = reference.count_confusion_cells(truth["annotations"], results, protocol, iou, score)
    result = gtkit.evaluate(write_file(truth), write_file(results), protocol=protocol, iou=iou, score=score)
    assert get_confusion_cells(result) == cells
    counts = result.counts
    assert counts["ignored"] == ignored
    assert counts["tp"] + counts["fp"] + ignored == sum(r["score"] >= score for r in results)
    assert counts["tp"] + counts["fn"] == sum(not reference.is_ignored(x) for x in truth["annotations"])


@pytest.mark.parametrize("seed", range(10))
def test_voc_ap_equals_reference(write_file, seed):
    truth, results = generate_scene(seed, ignore=True)
    labels, iou = truth["annotations"], [0.5, 0.3, 0.7][seed % 3]
    result = gtkit.evaluate(write_file(truth), write_file(results), protocol="voc", iou=iou)
    assert tuple(result.voc.values()) == pytest.approx(reference.compute_voc_ap(labels, results, iou), abs=1e-12)
    assert result.metrics["ap50"] == pytest.approx(reference.compute_voc_ap(labels, results, 0.5)[0], abs=1e-12)


@pytest.mark.parametrize("protocol", ["coco", "voc"])
def test_threshold_sweep_equals_rematching(write_file, protocol):
    truth, results = generate_scene(2, flood=False, ignore=True)
    sweep = gtkit.evaluate(write_file(truth), write_file(results), protocol=protocol).thresholds
    assert len(sweep) > 20
    for row in sweep[::3].itertuples():
        cells, _ = reference.count_confusion_cells(truth["annotations"], results, protocol, 0.5, row.threshold)
        tp = sum(count for (a, b), count in cells.items() if a == b)
        fp, fn = (sum(n for cell, n in cells.items() if cell[side] != BACKGROUND) - tp for side in (1, 0))
        assert (row.tp, row.fp, row.fn) == (tp, fp, fn)


@pytest.mark.parametrize("seed", range(4))
def test_presence_counts_images(write_file, seed):
    truth, results = generate_scene(seed, ignore=True)
    for row in gtkit.evaluate(write_file(truth), write_file(results)).presence.itertuples():
        expected, category = Counter(), int(row.name.split()[-1])
        for image in truth["images"]:
            key = image["id"], category
            labels = [x for x in truth["annotations"] if (x["image_id"], x["category_id"]) == key]
            is_predicted = any((r["image_id"], r["category_id"]) == key and r["score"] >= 0.5 for r in results)
            expected[
                "ignored" if labels and all(map(reference.is_ignored, labels)) else (bool(labels), is_predicted)
            ] += 1
        keys = (True, True), (False, True), (True, False), (False, False), "ignored"
        assert (row.tp, row.fp, row.fn, row.tn, row.ignored) == tuple(expected[key] for key in keys)


def label_windows(labels, windows, iou=0.5, unsure=None):
    labelled = [(reference.find_window_class(window, labels, iou, unsure), window) for window in windows]
    return [(actual, window) for actual, window in labelled if actual is not None]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(8))
def test_windows_equal_reference_and_scikit_learn(write_file, seed):
    truth, windows = generate_scene(seed, ignore=True)
    unsure = 0.3 if seed % 2 else None
    labelled_windows = label_windows(truth["annotations"], windows, unsure=unsure)
    pairs = [(actual, w["category_id"] if w["score"] >= 0.5 else BACKGROUND) for actual, w in labelled_windows]
    result = gtkit.windows(write_file(truth), write_file(windows), unsure=unsure)
    assert get_confusion_cells(result) == Counter(pairs)
    assert result.counts["ignored"] == len(windows) - len(labelled_windows)
    actual, predicted = (list(map(str, side)) for side in zip(*pairs, strict=True))
    classes = sorted({*actual, *predicted} - {BACKGROUND})
    expected = {
        "accuracy": sk.accuracy_score(actual, predicted),
        "precision": sk.precision_score(actual, predicted, labels=classes, average="micro"),
        "recall": sk.recall_score(actual, predicted, labels=classes, average="micro"),
        "f1": sk.f1_score(actual, predicted, labels=classes, average="micro"),
        "specificity": sk.recall_score(actual, predicted, labels=[BACKGROUND], average="micro"),
        "npv": sk.precision_score(actual, predicted, labels=[BACKGROUND], average="micro"),
        "balanced_accuracy": sk.balanced_accuracy_score(actual, predicted),
        "mcc": sk.matthews_corrcoef(actual, predicted),
        "kappa": sk.cohen_kappa_score(actual, predicted),
    }
    assert {key: result.metrics[key] for key in expected} == pytest.approx(expected)
    macro = sk.precision_recall_fscore_support(actual, predicted, labels=classes, average="macro", zero_division=np.nan)
    assert tuple(result.macro.values()) == pytest.approx(macro[:3])
    for row in result.classes.dropna(subset="ap").itertuples():
        category = int(row.name.split()[-1])
        is_positive, scores = zip(
            *((a == category, w["score"]) for a, w in labelled_windows if w["category_id"] == category), strict=True
        )
        reachable = sum(is_positive) / actual.count(str(category))
        assert row.ap == pytest.approx(sk.average_precision_score(is_positive, scores) * reachable)


@pytest.mark.parametrize("seed", range(6))
def test_one_class_of_windows_equals_scikit_learn(write_file, seed):
    truth, windows = generate_scene(seed)
    labels = [label for label in truth["annotations"] if label["category_id"] == 5]
    labelled_windows = label_windows(labels, windows)
    actual, scores = [a != BACKGROUND for a, _ in labelled_windows], np.array([w["score"] for _, w in labelled_windows])
    rows = "".join(f"{w['image_id']},{','.join(map(repr, w['bbox']))},{w['score']!r}\n" for w in windows)
    result = gtkit.windows(write_file(truth), write_file("image_id,x,y,w,h,score\n" + rows), classes="class 5")
    tn, fp, fn, tp = sk.confusion_matrix(actual, scores >= 0.5).ravel().tolist()
    assert result.counts == {"tp": tp, "fp": fp, "fn": fn, "tn": tn, "ignored": len(windows) - len(labelled_windows)}
    expected = {
        "roc_auc": sk.roc_auc_score(actual, scores),
        "ap": sk.average_precision_score(actual, scores),
        "mcc": sk.matthews_corrcoef(actual, scores >= 0.5),
        "kappa": sk.cohen_kappa_score(actual, scores >= 0.5),
        "balanced_accuracy": sk.balanced_accuracy_score(actual, scores >= 0.5),
    }
    assert {key: result.metrics[key] for key in expected} == pytest.approx(expected)
    false_positive_rate, recall, thresholds = (c[1:] for c in sk.roc_curve(actual, scores, drop_intermediate=False))
    sweep = result.thresholds.set_index("threshold").loc[thresholds]
    np.testing.assert_allclose(sweep[["false_positive_rate", "recall"]], np.column_stack([false_positive_rate, recall]))
    cases = [(w["image_id"], truth_class != BACKGROUND, w["score"] >= 0.5) for truth_class, w in labelled_windows]
    outcomes = {
        "precision": [(image, is_positive) for image, is_positive, is_accepted in cases if is_accepted],
        "specificity": [(image, not is_accepted) for image, is_positive, is_accepted in cases if not is_positive],
        "accuracy": [(image, is_positive == is_accepted) for image, is_positive, is_accepted in cases],
    }
    for key, key_outcomes in outcomes.items():
        assert result.intervals[key] == pytest.approx(reference.compute_interval(key_outcomes))
    ordinary = [label for label in labels if not label["iscrowd"]]
    reaching = [[w["score"] for w in windows if reference.compute_overlap(w, label) >= 0.5] for label in ordinary]
    found, unreached = sum(max(object_scores, default=0) >= 0.5 for object_scores in reaching), reaching.count([])
    total = len(ordinary)
    assert result.objects == {
        "total": total,
        "found": found,
        "rejected": total - found - unreached,
        "unreached": unreached,
    }


@pytest.mark.parametrize("seed", range(20))
def test_unscored_matching_is_optimal_in_any_row_order(write_file, seed):
    rng = random.Random(seed)

    def generate_overlapping_boxes():
        corners = [(x, 0, x + 40, 40) for x in rng.choices(range(0, 40, 5), k=7)]
        return [build_record(box, category=rng.choice([1, 1, 2])) for box in corners]

    labels, results = generate_overlapping_boxes(), generate_overlapping_boxes()
    count, total = reference.find_best_assignment(labels, results, 0.5)
    outcomes = []
    for _ in range(4):
        rng.shuffle(labels)
        rng.shuffle(results)
        result = gtkit.evaluate(write_file(build_coco(*labels, classes=("cat", "dog"))), write_file(results))
        assert result.counts["tp"] == count
        assert result._evaluation.table.pairs.overlap.sum() == pytest.approx(total)
        outcomes.append((result.confusion.to_json(), sorted(result.mistakes.to_csv(index=False).splitlines())))
    assert all(outcome == outcomes[0] for outcome in outcomes)


@pytest.mark.parametrize("seed", range(6))
def test_argsort_by_keys_equals_lexsort(seed):
    rng = np.random.default_rng(seed)
    edges = [0.0, -0.0, np.inf, -np.inf, 5e-324, -1e308, 1e308, 0.5, np.nextafter(0.5, 1)]
    columns = [
        rng.integers(-3, 4, 5000),
        rng.choice(edges, 5000),
        rng.random(5000) < 0.5,
        rng.random(5000).astype(np.float32).astype(float).round(seed),
        rng.choice([-(2**63), 2**63 - 1, 0], 5000),
        np.zeros(5000),
    ]
    keys = [columns[index] for index in rng.permutation(len(columns))[: seed + 1]]
    np.testing.assert_array_equal(argsort_by_keys(*keys), np.lexsort(keys[::-1]))
