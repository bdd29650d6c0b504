"""The output directory of `sample` as an input of `gtkit windows`, and the splits that a truth declares."""

import pandas as pd
import pytest
from support.builders import SAMPLES, assert_input_error, get_finding_codes
from support.sample_datasets import read_windows, write_dataset

import gtkit


@pytest.mark.parametrize("test_fraction", [0, 0.5])
def test_output_directory_is_a_truth_of_class_directories(tmp_path, test_fraction):
    truth, images = write_dataset(tmp_path, [(image, "car", [8, 8, 16, 16]) for image in range(2)], 2)
    gtkit.sample(truth, tmp_path / "out", images=images, size="8x8", negatives=6, test_fraction=test_fraction)
    predictions = pd.DataFrame({"image": [row["crop"] for row in read_windows(tmp_path / "out")], "verdict": "yes"})
    counts = gtkit.windows(tmp_path / "out", predictions).counts
    assert [counts[key] for key in ("tp", "fp", "fn", "tn")] == [2, 6, 0, 0]


@pytest.mark.parametrize("negatives", [0, 4])
@pytest.mark.parametrize("classes", [("0", "1"), ("background", "car"), ("no", "yes")])
def test_class_that_could_mark_negatives_needs_no_option(tmp_path, classes, negatives):
    truth, images = write_dataset(tmp_path, [(image, name, [8, 8, 16, 16]) for image, name in enumerate(classes)], 2)
    result = gtkit.sample(truth, tmp_path / "out", images=images, size="8x8", negatives=negatives)
    counts = gtkit.windows(truth, result.table_path).counts
    assert [counts[key] for key in ("tp", "fp", "fn", "tn")] == [2, 0, 0, negatives]


def test_table_of_negatives_is_no_poor_fit(tmp_path):
    street = SAMPLES / "street"
    options = {"images": street / "pictures", "size": "8x8", "classes": "stop sign", "score": 0.1}
    result = gtkit.sample(street / "truth.json", tmp_path, hard_negatives=street / "windows.csv", **options)
    assert "poor-fit" not in get_finding_codes(gtkit.windows(street / "truth.json", result.table_path))


def test_declared_splits_are_kept(tmp_path, validate_schema):
    _, images = write_dataset(tmp_path, [(0, "car", [8, 8, 16, 16])], 4)
    names, splits = [f"image{index}.png" for index in range(4)], ["train", "valid", "test", "train"]
    truth = pd.DataFrame({"image": names, "x": 8, "y": 8, "w": 16, "h": 16, "class": "car", "split": splits})
    options = {"images": images, "size": "8x8", "negatives": 4}
    result = gtkit.sample(truth, tmp_path / "out", **options)
    directories = {(row["image"], row["crop"].split("/")[0]) for row in read_windows(tmp_path / "out")}
    assert directories == set(zip(names, ["train", "val", "test", "train"], strict=True))
    assert validate_schema("sample", result.to_dict())["counts"]["val_images"] == 1
    counts = gtkit.windows(truth, result.table_path).counts
    assert (counts["fp"], counts["fn"]) == (0, 0)
    with assert_input_error("bad-option", "--image-set"):
        gtkit.sample(truth, tmp_path / "out", test_fraction=0.5, **options)
    assert gtkit.sample(truth, tmp_path / "out", test_fraction=0.5, image_set="train", **options).counts["images"] == 2
