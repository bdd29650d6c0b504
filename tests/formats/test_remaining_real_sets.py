"""The counts of the public datasets that no other test loads."""

from pathlib import Path

import pytest
from support.builders import ROOT
from support.real_data import read_expected

import gtkit


@pytest.mark.parametrize("name", ["cvat-shapes", "coco-keypoints"])
def test_real_set_loads_with_expected_counts(shared_data_directory, name):
    counts = read_expected(shared_data_directory / name)["counts"]
    for file_name, expected in ({"example_coco_val.json": counts} if "images" in counts else counts).items():
        labels = gtkit.load(shared_data_directory / name / file_name)
        assert (len(labels.images), len(labels)) == (expected["images"], expected["annotations"]), file_name


def test_check_reports_the_repeated_line_of_the_keras_list(shared_data_directory):
    """The training script reads both lines, so both boxes are kept."""
    problems = gtkit.check(shared_data_directory / "keras-yolo3-gestures").table("problems")
    assert [Path(name).name for name in problems["image"][problems["code"].str.contains("duplicate")]] == ["333.jpg"]


def test_every_real_set_is_named_in_a_test(shared_data_directory):
    text = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [path.name for path in shared_data_directory.iterdir() if path.is_dir() and path.name not in text] == []
