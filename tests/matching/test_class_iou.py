"""`--class-iou`, against the brute-force matchers."""

from collections import Counter

import pytest
from support.builders import A, B, assert_input_error, build_coco, build_csv, build_record, get_counts
from support.reference import (
    BACKGROUND,
    compute_overlap,
    compute_voc_ap,
    find_best_match,
    is_ignored,
    match_detections,
)
from support.scenes import generate_scene

import gtkit

THRESHOLDS = {7: 0.75, 2: 0.25, 5: 0.5, 11: 0.5}
OPTION = {"class 7": 0.75, "CLASS 2": 0.25}
LOOSE_A, LOOSE_B = (10, 10, 50, 34), (100, 10, 140, 34)  # IoU 0.6 with A and B


def select_class(records, class_id):
    return [record for record in records if record["category_id"] == class_id]


def count_cells(result):
    cells = result.confusion.stack().dropna()
    return Counter({key: int(count) for key, count in cells.items() if count})


def get_name(record):
    return f"class {record['category_id']}" if record else BACKGROUND


@pytest.mark.parametrize(("seed", "protocol"), list(enumerate(["coco", "voc"] * 3)))
def test_detections_equal_the_reference(write_file, seed, protocol):
    truth, results = generate_scene(seed, flood=False, ignore=True)
    paths, labels = (write_file(truth), write_file(results)), truth["annotations"]
    result, plain = (gtkit.evaluate(*paths, protocol=protocol, class_iou=option) for option in (OPTION, ()))
    matches = [
        match
        for class_id, iou in THRESHOLDS.items()
        for match in match_detections(labels, select_class(results, class_id), protocol, iou)
        if match[0]["score"] >= 0.5
    ]
    expected = Counter((get_name(label),) * 2 for _result, label in matches if label and not is_ignored(label))
    missed = [x for x in labels if not is_ignored(x) and x not in [label for _result, label in matches]]
    unmatched = [prediction for prediction, label in matches if not label]
    for prediction in sorted(unmatched, key=lambda record: (-record["score"], results.index(record))):
        candidates = [x for x in missed if compute_overlap(prediction, x) >= THRESHOLDS[x["category_id"]]]
        candidates = [x for x in candidates if x["category_id"] != prediction["category_id"]]
        label = find_best_match(prediction, candidates, 0, prefer_last=True)
        expected[get_name(label), get_name(prediction)] += 1
        missed = [other for other in missed if other is not label]
    expected.update((get_name(label), BACKGROUND) for label in missed)
    assert count_cells(result) == expected != count_cells(plain)
    assert result.thresholds.query("threshold == 0.5")[["tp", "fp", "fn"]].to_numpy().tolist() == [
        [*get_counts(result)]
    ]
    assert (result.coco, result.metrics["ap50"]) == (plain.coco, plain.metrics["ap50"])
    voc_aps = [compute_voc_ap(select_class(labels, c), select_class(results, c), THRESHOLDS[c])[0] for c in (7, 2, 5)]
    assert result.voc["AP"] == pytest.approx(sum(voc_aps) / 3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("unsure", [None, 0.2])
def test_windows_equal_the_reference(write_file, seed, unsure):
    truth, windows = generate_scene(seed, flood=False)
    options = {"class_iou": OPTION, "score": 0, "unsure": unsure, "missing_images": "empty"}
    result = gtkit.windows(write_file(truth), write_file(windows), **options)
    expected = Counter()
    for window in windows:
        overlaps = [(compute_overlap(window, label), label) for label in truth["annotations"]]
        class_ids = {
            x["category_id"] for overlap, x in overlaps if overlap >= THRESHOLDS[x["category_id"]] and not is_ignored(x)
        }
        is_near = any(overlap >= (unsure or THRESHOLDS[x["category_id"]]) for overlap, x in overlaps)
        expected["tp" if window["category_id"] in class_ids else "ignored" if is_near and not class_ids else "fp"] += 1
    assert {key: result.counts[key] for key in expected} == expected


@pytest.fixture
def loose_inputs(write_file):
    truth = build_coco(A, build_record(B, category=2), classes=("cat", "dog"))
    return write_file(truth), write_file([build_record(LOOSE_A, 0.9), build_record(LOOSE_B, 0.9, category=2)])


def test_mistakes_and_sentences_follow_the_class_threshold(loose_inputs, validate_schema):
    result = gtkit.evaluate(*loose_inputs, class_iou="cat=0.7")
    assert result.mistakes[["class", "reason"]].to_numpy().tolist() == [["cat", "Poor box"]] * 2
    assert result.errors.query("count > 0")["tide"].tolist() == ["Loc"]
    report = validate_schema("evaluate", result.to_dict())
    assert [record["iou_threshold"] for record in report["classes"]] == [0.7, 0.5]
    assert '70% for "cat"' in " ".join(report["summary"])


def test_compare_and_unscored_sets_follow_the_class_threshold(loose_inputs, write_file, validate_schema):
    truth, scored = loose_inputs
    rows = ("1.jpg", "cat", LOOSE_A), ("1.jpg", "dog", LOOSE_B)
    unscored = write_file(build_csv("image,class,xmin,ymin,xmax,ymax", *rows))
    result = gtkit.compare(truth, scored, unscored, class_iou={"cat": 0.7}, size_range="all=:", resamples=0)
    assert result.leaderboard[["tp", "fp", "fn"]].to_numpy().tolist() == [[1, 1, 1]] * 2
    validate_schema("compare", result.to_dict())


def test_invalid_class_iou_is_rejected(loose_inputs):
    for value in ("cat=70", "cat=0", "0.7"):
        with assert_input_error("bad-option", "--class-iou"):
            gtkit.evaluate(*loose_inputs, class_iou=value)
    with assert_input_error("unknown-class", "--class-iou"):
        gtkit.evaluate(*loose_inputs, class_iou="cow=0.7").to_dict()
    with assert_input_error("bad-option", "--unsure"):
        gtkit.windows(*loose_inputs, class_iou="cat=0.2", unsure=0.3)
