"""Worst-case layouts give the reference results, with work that grows linearly."""

from dataclasses import replace

import numpy as np
import pytest
from support import reference
from support.builders import assert_input_error, get_counts
from support.layouts import LAYOUTS, generate_layout
from support.pycocotools_reference import run_pycocotools
from support.scenes import generate_scene

import gtkit
from gtkit.geometry import box_tree, boxes
from gtkit.geometry.registry import find_overlapping_pairs
from gtkit.matching import greedy
from gtkit.matching.protocols import match_coco, match_voc


@pytest.fixture
def load_sets(write_file):
    """A function that loads a truth and its results, with the same image and class indices."""

    def load(truth, results):
        unscored = truth | {"annotations": [result | {"id": index} for index, result in enumerate(results, 1)]}
        return gtkit.load(write_file(truth)), gtkit.load(write_file(unscored))

    return load


@pytest.fixture
def force_tree(monkeypatch):
    monkeypatch.setattr(boxes, "_MAX_SWEEP_CANDIDATES", 0)
    monkeypatch.setattr(boxes, "_MIN_SWEEP_HIT_RATE", 2)
    monkeypatch.setattr(box_tree, "_BATCH_SIZE", 50)


def record_sizes(monkeypatch, owner, name, get_size):
    """Wrap the function `name` of `owner`, and return a list that receives `get_size` of each call's arguments."""
    sizes, function = [], getattr(owner, name)

    def record_call(*arguments):
        sizes.append(get_size(*arguments))
        return function(*arguments)

    monkeypatch.setattr(owner, name, record_call)
    return sizes


def list_pairs(pairs):
    return list(zip(pairs.prediction.tolist(), pairs.truth.tolist(), strict=True))


@pytest.mark.usefixtures("force_tree")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_tree_finds_the_reference_pairs(load_sets, layout):
    truth, results = generate_layout(layout, 70, crowd_rate=0.2)
    overlaps = np.array([[reference.compute_overlap(r, x) for x in truth["annotations"]] for r in results])
    sets = load_sets(truth, results)
    for min_iou in (1e-15, 0.1, 0.5, 0.95):
        pairs = find_overlapping_pairs(*sets, min_iou, same_class=True)
        assert sorted(list_pairs(pairs)) == list(map(tuple, np.argwhere(overlaps >= min_iou).tolist()))
        assert pairs.overlap == pytest.approx(overlaps[pairs.prediction, pairs.truth])


@pytest.mark.parametrize("same_class", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_tree_keeps_the_pair_order_of_the_sweep(load_sets, request, seed, same_class):
    sets = load_sets(*generate_scene(seed))
    expected = list_pairs(find_overlapping_pairs(*sets, 0.1, same_class=same_class))
    request.getfixturevalue("force_tree")
    assert list_pairs(find_overlapping_pairs(*sets, 0.1, same_class=same_class)) == expected != []


@pytest.mark.usefixtures("force_tree")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_metrics_equal_pycocotools(write_file, layout):
    truth, results = generate_layout(layout, 60, seed=1, crowd_rate=0.1)
    expected = [None if value == -1 else value for value in run_pycocotools(truth, results).stats]
    result = gtkit.evaluate(write_file(truth), write_file(results))
    assert list(result.coco.values()) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("protocol", "match_pairs"), [("coco", match_coco), ("voc", match_voc)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_matches_equal_the_reference(load_sets, layout, protocol, match_pairs):
    truth, results = generate_layout(layout, 90, seed=2, crowd_rate=0.1)
    results = [result | {"id": index} for index, result in enumerate(results)]
    truth_set, predictions = load_sets(truth, results)
    pairs = find_overlapping_pairs(truth_set, predictions, 0.5, same_class=True)
    matches = match_pairs(pairs, np.array([result["score"] for result in results]), truth_set, 0.5)
    expected = reference.match_detections(truth["annotations"], results, protocol, 0.5)
    assert sorted(list_pairs(matches)) == sorted((result["id"], x["id"] - 1) for result, x in expected if x)


@pytest.mark.parametrize("seed", range(6))
def test_sequential_pass_equals_pycocotools(write_file, monkeypatch, seed):
    monkeypatch.setattr(greedy, "_MAX_PENDING_FRACTION", 0)
    pair_counts = record_sizes(monkeypatch, greedy, "_match_sequentially", lambda prediction, *_: len(prediction))
    truth, results = generate_scene(seed)
    expected = [None if value == -1 else value for value in run_pycocotools(truth, results).stats]
    result = gtkit.evaluate(write_file(truth), write_file(results))
    assert list(result.coco.values()) == pytest.approx(expected, abs=1e-12)
    assert sum(pair_counts) > 0


@pytest.mark.parametrize("min_iou", [1e-15, 0.5])
@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if layout != "overlapping"])
def test_search_work_is_linear(load_sets, monkeypatch, layout, min_iou):
    box_count = 3_000
    truth, predictions = load_sets(*generate_layout(layout, box_count))
    pair_counts = record_sizes(monkeypatch, boxes._BoxIndex, "_compute_overlaps", lambda *call: len(call[2]))
    node_counts = record_sizes(monkeypatch, box_tree, "_mark_possible", lambda queries, *_: queries.shape[1])
    for is_crowd in (False, True):
        find_overlapping_pairs(
            replace(truth, crowd=np.full(box_count, is_crowd)), predictions, min_iou, same_class=True
        )
        # A sweep along x alone tests 1,500 to 3,000 pairs per box in most of these cases.
        assert box_count <= sum(pair_counts) + sum(node_counts) <= 260 * box_count
        pair_counts.clear()
        node_counts.clear()


@pytest.mark.parametrize(("layout", "box_count"), [("tied-chain", 2_000), ("overlapping", 150)])
def test_matching_work_is_linear_in_the_pairs(load_sets, monkeypatch, layout, box_count):
    truth, predictions = load_sets(*generate_layout(layout, box_count))
    pairs = find_overlapping_pairs(truth, predictions, 0.5, same_class=True)
    pending_counts = record_sizes(monkeypatch, greedy, "mark_group_starts", len)  # called once per iteration
    match_coco(pairs, np.ones(box_count), truth, 0.5)
    assert len(pairs) <= sum(pending_counts) <= 17 * len(pairs)


@pytest.mark.parametrize("command", [gtkit.evaluate, gtkit.windows])
def test_too_many_pairs_are_refused(write_file, monkeypatch, command):
    monkeypatch.setattr("gtkit.core.limits.MAX_PAIRS", 20_000)
    truth, results = map(write_file, generate_layout("overlapping", 150))
    with assert_input_error("too-large", "overlapping pairs", "the limit is 20,000"):
        command(truth, results).to_dict()


def test_search_stops_at_the_pair_limit(load_sets, monkeypatch):
    monkeypatch.setattr("gtkit.core.limits.MAX_PAIRS", 0)
    sets = load_sets(*generate_layout("overlapping", 2_000))
    pair_counts = record_sizes(monkeypatch, boxes._BoxIndex, "_compute_overlaps", lambda *call: len(call[2]))
    with assert_input_error("too-large", "the limit is 200,000"):
        find_overlapping_pairs(*sets, 0.5, same_class=True)
    assert sum(pair_counts) < 400_000  # of 4,000,000


def test_marking_overlaps_has_no_pair_limit(load_sets, monkeypatch):
    monkeypatch.setattr("gtkit.core.limits.MAX_PAIRS", 0)
    truth, results = generate_layout("overlapping", 300)
    results[7]["bbox"] = [0, 0, 10, 10]
    assert np.flatnonzero(~boxes.mark_overlapping_boxes(*load_sets(truth, results), 1e-12)).tolist() == [7]


def test_pair_limit_grows_with_the_box_count(write_file, monkeypatch):
    monkeypatch.setattr("gtkit.core.limits.MAX_PAIRS", 0)
    truth, results = generate_layout("tied-chain", 200)
    results = [result | {"bbox": x["bbox"]} for result, x in zip(results, truth["annotations"], strict=True)]
    assert get_counts(gtkit.evaluate(write_file(truth), write_file(results))) == (200, 0, 0)
