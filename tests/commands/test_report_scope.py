"""Reports state which images are scored, that keypoints are not, and what was inferred."""

from dataclasses import replace

import openpyxl
import pytest
from rich.console import Console
from support.builders import A, B, build_coco, build_csv, build_record
from support.workbooks import find_value_cell

import gtkit
from gtkit.core.inference import Inference
from gtkit.writers.terminal import render_summary

TRUTH = build_coco(*(build_record(A, image=image) for image in range(1, 6)), images=5)


def run_command(command, truth, predictions, **options):
    return getattr(gtkit, command)(truth, {"model": predictions} if command == "compare" else predictions, **options)


@pytest.mark.parametrize("command", ["evaluate", "windows", "compare"])
@pytest.mark.parametrize("scored_count", [2, 5])
def test_headline_states_scored_image_count(write_file, validate_schema, command, scored_count):
    rows = [(f"{image}.jpg", A, 0.9) for image in range(1, scored_count + 1)]
    predictions = write_file(build_csv("image,xmin,ymin,xmax,ymax,score", *rows))
    report = validate_schema(
        command, run_command(command, write_file(TRUTH), predictions, common_images=True).to_dict()
    )
    assert report["images"] == {"scored": scored_count, "total": 5}
    assert (f"on {scored_count} of 5 images" in report["summary"][0]) == (scored_count < 5)


@pytest.mark.parametrize("command", ["evaluate", "compare"])
@pytest.mark.parametrize("has_keypoints", [False, True])
def test_headline_states_that_keypoints_are_not_scored(write_file, command, has_keypoints):
    predictions = gtkit.load(write_file([build_record(A, 0.9)]))
    predictions = replace(predictions, source=replace(predictions.source, has_keypoints=has_keypoints))
    headline = run_command(command, write_file(TRUTH), predictions).to_dict()["summary"][0]
    assert ("Keypoint results are scored by their boxes" in headline) == has_keypoints


@pytest.mark.parametrize("command", ["evaluate", "windows", "compare", "agree", "diff", "check"])
def test_all_outputs_list_inferences_of_all_inputs(write_file, validate_schema, tmp_path, command):
    score = None if command in ("agree", "diff") else 0.9
    paths = write_file(build_coco(A, B), "first.json"), write_file(build_coco(build_record(A, score)), "second.json")
    first, second = (
        gtkit.load(path).add_inference(Inference("image_ids", "names", f"Evidence {path.stem}.", "--image-ids"))
        for path in paths
    )
    result = gtkit.agree({"a": first, "b": second}) if command == "agree" else run_command(command, first, second)
    entries = validate_schema(command, result.to_dict())["inferences"]
    terminal = Console(width=200, record=True)
    terminal.print(render_summary(result.report))
    lines = terminal.export_text().splitlines()
    about = openpyxl.load_workbook(result.save(tmp_path / "r.xlsx")[0])["About"]
    for path in paths:
        evidence = f"Evidence {path.stem}."
        expected = {"question": "image_ids", "value": "names", "evidence": evidence, "option": "--image-ids"}
        assert entries.count({"file": path.name} | expected) == 1
        assert f"{path.name}: {evidence} Override with --image-ids." in lines
        assert find_value_cell(about, path.name).value == f"{evidence} Override with --image-ids."
