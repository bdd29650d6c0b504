"""The reports of evaluate, compare and agree on keypoints."""

import json
import math

import openpyxl
import pytest
from support.builders import SAMPLES, A, build_coco, build_record
from support.poses import generate_poses, run_keypoint_reference

import gtkit
from gtkit.geometry.registry import get_wording
from gtkit.i18n.catalog import read_translations
from gtkit.i18n.message import list_placeholders
from gtkit.reporting.gallery.skeletons import trace_skeleton

TRUTH, RESULTS = SAMPLES / "poses/truth.json", SAMPLES / "poses/results.json"


def test_error_per_keypoint(write_file, validate_schema):
    truth = build_coco(build_record(A, keypoints=[20, 20, 2, 30, 30, 1, 0, 0, 0, 40, 40, 2], area=400))
    results = [build_record(A, 0.9, keypoints=[20, 20, 1, 33, 34, 1, 9, 9, 1, 0, 0, 0])]
    result = gtkit.evaluate(write_file(truth), write_file(results), geometry="keypoints", sigmas=0.2)
    records = validate_schema("evaluate", result.to_dict())["keypoints"]
    assert [record["mean_error"] for record in records] == [0, 5, None, None]
    assert [(record["labelled"], record["absent"]) for record in records] == [(1, 0), (1, 0), (0, 0), (1, 1)]
    assert [record["correct"] for record in records] == [1, 1, None, 0]
    assert records[1]["similarity"] == pytest.approx(math.exp(-25 / (2 * 400 * 0.4**2)))
    assert records[1]["relative_error"] == 5 / 20


@pytest.mark.parametrize("command", ["evaluate", "compare", "agree"])
def test_outputs_say_oks(write_file, tmp_path, validate_schema, command):
    other = write_file((TRUTH if command == "agree" else RESULTS).read_text(), "other.json")
    inputs = {"evaluate": [RESULTS], "compare": [RESULTS, other], "agree": [other]}[command]
    result = getattr(gtkit, command)(TRUTH, *inputs, geometry="keypoints")
    paths = result.save(*(tmp_path / f"report.{suffix}" for suffix in ("xlsx", "html", "json", "csv")))
    workbook = openpyxl.load_workbook(paths[0])
    cells = " ".join(str(value) for sheet in workbook for row in sheet.values for value in row)
    for text in (cells, paths[1].read_text(), json.dumps(validate_schema(command, result.to_dict()))):
        assert "IoU" not in text
    assert "OKS" in cells
    assert command != "evaluate" or ("Keypoints" in workbook and tmp_path / "report-keypoints.csv" in paths)


def test_compare_equals_pycocotools(write_file):
    (truth, first), (_truth, second) = generate_poses(0), generate_poses(0, noise=0.05)
    report = gtkit.compare(*map(write_file, (truth, first, second)), geometry="keypoints").to_dict()
    expected = [run_keypoint_reference(truth, results).stats[0] for results in (first, second)]
    assert sorted(entry["coco"]["AP"] for entry in report["sets"]) == pytest.approx(sorted(expected), abs=1e-12)


def test_headline_of_boxes_names_the_option(write_file):
    result = gtkit.evaluate(*map(write_file, generate_poses(0, has_boxes=True)))
    assert "--geometry keypoints" in result.to_dict()["summary"][0]


def test_overridden_templates_exist():
    templates = read_translations("es")
    for template, override in get_wording("keypoints").overrides.items():
        assert template in templates
        assert set(list_placeholders(override)) <= set(list_placeholders(template))


def test_skeleton_is_drawn_between_present_keypoints(write_file):
    truth = build_coco(build_record(A, keypoints=[10, 10, 2, 20, 20, 2, 0, 0, 0, 40, 40, 2]))
    truth["categories"][0] |= {"keypoints": list("abcd"), "skeleton": [[1, 2], [2, 3], [3, 4]]}
    edge, marker = trace_skeleton(gtkit.load(write_file(truth)).keypoints, 0, 1)
    assert edge.tolist() == [[10, 10], [20, 20]]
    assert marker[:-1].mean(axis=0).tolist() == [40, 40]
