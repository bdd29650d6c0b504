"""Reports and workbooks that release 0.1.0 wrote stay valid, and today's code reproduces their results."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.builders import ROOT, STREET, A, B, assert_input_error, build_csv, get_finding_codes

import gtkit

RELEASED = ROOT / "tests/fixtures/released-0.1.0"
DISPUTES = RELEASED / "disputes"
ANNOTATOR_SETS = sorted(DISPUTES.glob("*.json"))
COMMANDS = ["evaluate", "windows", "compare", "agree", "diff", "check"]
# Prose may be reworded. CHANGELOG.md lists the changes to intervals, p-values and the reasons for misses.
PROSE_KEYS = {"summary", "insights", "findings", "meaning", "version"}
CHANGED_KEYS = {"intervals", "p", "reasons", "precision_low", "precision_high", "recall_low", "recall_high"}


def load_released_report(command):
    return json.loads((RELEASED / f"{command}.json").read_text("utf-8"))


def assert_contains(actual, expected, key_path=()):
    """Assert that `actual` has every key and value of `expected`. It may have further keys."""
    if isinstance(expected, dict):
        assert actual.keys() >= expected.keys(), key_path
        for key in expected.keys() - PROSE_KEYS - CHANGED_KEYS:
            assert_contains(actual[key], expected[key], (*key_path, key))
    elif isinstance(expected, list):
        assert len(actual) == len(expected), key_path
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item, key_path)
    else:
        assert actual == pytest.approx(expected), key_path


@pytest.mark.parametrize("command", COMMANDS)
def test_released_report_is_valid_and_reproduced(run_cli, validate_schema, monkeypatch, command):
    released_report = validate_schema(command, load_released_report(command))
    for row in released_report["changes"] if command == "diff" else []:  # an upgrade step in CHANGELOG.md
        if row["change"] == "Moved" and row["old_class"] != row["new_class"]:
            row["change"] = "Relabelled and moved"
    monkeypatch.chdir(ROOT)
    assert_contains(json.loads(run_cli(*released_report["command"].split()[1:], "--json").stdout), released_report)


@pytest.mark.parametrize("name", ["plain", "tally", "no-proposed-col"])
def test_released_decisions_are_applied(name):
    disputes = gtkit.agree(ANNOTATOR_SETS, decisions=DISPUTES / f"{name}.xlsx").disputes.set_index("key")
    assert disputes.decision[disputes.decision.fillna("") != ""].to_dict() == {
        "d1-56c9b8-ba88bbd02632-edc0": "(no object)",
        "d1-56c9b8-a9ad96358c51-3ff8": "pedestrian",
    }


def test_released_workbook_without_decision_column_raises():
    with assert_input_error("bad-decision"):
        gtkit.agree(ANNOTATOR_SETS, decisions=DISPUTES / "no-decision-col.xlsx")


@pytest.mark.parametrize("path", [RELEASED / "label-review.xlsx", DISPUTES / "plain.xlsx"], ids=lambda path: path.name)
def test_released_workbook_with_user_input_is_not_overwritten(tmp_path, path):
    copy_path = shutil.copy(path, tmp_path / "report.xlsx")
    with assert_input_error("holds-decisions"):
        gtkit.evaluate(STREET / "truth.json", STREET / "detections.json").save(copy_path)
    assert copy_path.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("command", ["evaluate", "windows"])
def test_released_report_is_a_baseline_without_changes(run_cli, monkeypatch, command):
    monkeypatch.chdir(ROOT)
    arguments = load_released_report(command)["command"].split()[1:]
    options = ["--baseline", RELEASED / f"{command}.json", "--require", "*:delta.recall==0", "--json"]
    report = json.loads(run_cli(*arguments, *options).stdout)
    assert report["passed"]
    assert {row["delta"] for row in report["baseline"]["deltas"]} - {None} == {0}


def test_released_baseline_accepts_other_line_endings_and_refuses_other_content(write_file):
    content, predictions = (STREET / "truth.json").read_bytes(), STREET / "models/retrained.json"
    options = {"baseline": RELEASED / "evaluate.json", "require": "delta.tp==10"}  # from 68 to 78
    assert (
        gtkit.evaluate(write_file(content.replace(b"\n", b"\r\n"), "crlf.json"), predictions, **options).exit_code == 0
    )
    dataset = json.loads(content)
    dataset["annotations"][0]["bbox"][0] += 5
    with assert_input_error("incomparable-baseline", "SHA-256"):
        gtkit.evaluate(write_file(dataset), predictions, **options)
    with assert_input_error("incomparable-baseline", "scored images: 24 in the baseline, 23 here"):
        gtkit.evaluate(STREET / "truth.json", STREET / "models/current.json", missing_images="skip", **options)


def test_released_baseline_checks_a_truth_in_memory_by_its_counts():
    truth = gtkit.load(STREET / "truth.json")
    truth = replace(truth, source=replace(truth.source, files=()))
    options = {"baseline": RELEASED / "evaluate.json"}
    assert "baseline-caveat" in get_finding_codes(gtkit.evaluate(truth, STREET / "models/retrained.json", **options))
    with assert_input_error("incomparable-baseline", "truth of the class"):
        gtkit.evaluate(truth.take(np.arange(1, len(truth))), STREET / "models/retrained.json", **options)


def test_released_baseline_with_two_spellings_of_a_class_is_refused():
    report = load_released_report("evaluate")
    report["classes"].append({"name": "stop_sign", "total": 0})
    with assert_input_error("incomparable-baseline", "'stop_sign' as different classes"):
        gtkit.evaluate(STREET / "truth.json", STREET / "models/retrained.json", baseline=report)


def test_released_baseline_with_other_metrics_for_the_same_predictions_is_refused():
    report = load_released_report("evaluate")
    report["counts"]["fp"] += 1
    with assert_input_error("incomparable-baseline", "same predictions"):
        gtkit.evaluate(STREET / "truth.json", STREET / "detections.json", baseline=report)


def test_released_baseline_that_scored_rejected_rows_is_refused(write_file):
    report = load_released_report("evaluate")
    report["settings"]["predictions"]["format"] = "CSV"
    rows = [("street_01.png", "car", A, 0.9, "yes"), ("street_01.png", "car", B, 0.8, "no")]
    predictions = write_file(build_csv("image,class,x1,y1,x2,y2,score,verdict", *rows))
    with assert_input_error("incomparable-baseline", "verdict is no"):
        gtkit.evaluate(STREET / "truth.json", predictions, score=0.5, baseline=report)


def test_released_baseline_of_tracked_yolo_predictions_is_refused(write_file):
    report = load_released_report("evaluate")
    report["settings"]["predictions"]["format"] = "YOLO"
    options = {"baseline": report, "shift_ids": 1}
    plain_path = write_file("0 0.5 0.5 0.2 0.2 0.9\n", "plain/street_01.txt")
    assert len(gtkit.evaluate(STREET / "truth.json", plain_path.parent, **options).deltas)
    tracked_path = write_file("0 0.5 0.5 0.2 0.2 0.9 7\n", "tracked/street_01.txt")
    with assert_input_error("incomparable-baseline", "track ids"):
        gtkit.evaluate(STREET / "truth.json", tracked_path.parent, **options)
