"""Mean IoU, mean Dice and the counting error, against brute-force references."""

from collections import Counter

import numpy as np
import openpyxl
import pytest
from sklearn.metrics import f1_score, jaccard_score, mean_absolute_error, root_mean_squared_error
from support.builders import A, B, C, assert_input_error, build_coco, build_record
from support.reference import compute_overlap, is_ignored, match_detections
from support.scenes import generate_scene
from support.workbooks import find_value_cell

import gtkit


def compute_dice(result, label):
    (x, y, w, h), (u, v, s, t) = result["bbox"], label["bbox"]
    return 2 * (min(x + w, u + s) - max(x, u)) * (min(y + h, v + t) - max(y, v)) / (w * h + s * t)


@pytest.mark.parametrize(("seed", "protocol"), list(enumerate(["coco", "voc"] * 3)))
def test_overlap_and_counting_equal_the_reference(write_file, seed, protocol):
    truth, results = generate_scene(seed, flood=False, ignore=True)
    result = gtkit.evaluate(write_file(truth), write_file(results), protocol=protocol, score=0.3)
    matches = match_detections(truth["annotations"], [r for r in results if r["score"] >= 0.3], protocol, 0.5)
    matches = [(prediction, label) for prediction, label in matches if not (label and is_ignored(label))]
    class_rows = result.classes.set_index("name")
    for class_id in (None, 7, 2, 5, 11):
        actual = class_rows.loc[f"class {class_id}"] if class_id else result.localization | result.counting
        class_matches = [match for match in matches if class_id in (None, match[0]["category_id"])]
        labels = [x for x in truth["annotations"] if class_id in (None, x["category_id"]) and not is_ignored(x)]
        true_counts, predicted_counts = (
            [Counter(record["image_id"] for record in records)[image["id"]] for image in truth["images"]]
            for records in (labels, [prediction for prediction, _label in class_matches])
        )
        pairs = [match for match in class_matches if match[1]]
        expected = {
            "mean_iou": np.mean([compute_overlap(*pair) for pair in pairs] or np.nan),
            "mean_dice": np.mean([compute_dice(*pair) for pair in pairs] or np.nan),
            "mae": mean_absolute_error(true_counts, predicted_counts),
            "rmse": root_mean_squared_error(true_counts, predicted_counts),
            "bias": np.mean(predicted_counts) - np.mean(true_counts),
        }
        assert {key: actual[key] for key in expected} == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("geometry", ["mask", "polygon"])
def test_overlap_of_shapes_equals_pixelwise_scores(write_file, geometry):
    l_shape, square = [10, 10, 50, 10, 50, 30, 30, 30, 30, 50, 10, 50], [10, 10, 50, 10, 50, 50, 10, 50]
    truth, results = build_coco(build_record(A, segmentation=[l_shape])), [build_record(A, 0.9, segmentation=[square])]
    true_pixels, predicted_pixels = [1] * 1200 + [0] * 400, [1] * 1600
    assert gtkit.evaluate(write_file(truth), write_file(results), geometry=geometry).localization == pytest.approx(
        {"mean_iou": jaccard_score(true_pixels, predicted_pixels), "mean_dice": f1_score(true_pixels, predicted_pixels)}
    )


def test_counting_skips_classes_that_an_image_does_not_label_exhaustively(write_file):
    truth = build_coco(build_record(A), build_record(A, image=2), images=4)
    for image, (absent, partial) in zip(truth["images"], [([], []), ([], [1]), ([1], []), ([], [])], strict=True):
        image |= {"neg_category_ids": absent, "not_exhaustive_category_ids": partial}
    results = [build_record(box, 0.9, image=image) for box in (B, C) for image in (3, 4)]
    # Image 1 is off by -1 and image 3 by +2. The true counts of images 2 and 4 are unknown.
    expected = {"mae": 1.5, "rmse": 2.5**0.5, "bias": 0.5}
    result = gtkit.evaluate(write_file(truth), write_file(results))
    assert result.counting == pytest.approx(expected)
    assert result.classes.iloc[0][list(expected)].to_dict() == pytest.approx(expected)


def test_empty_sets_have_no_overlap_and_no_counting_error(write_file):
    result = gtkit.evaluate(write_file(build_coco()), write_file([]))
    assert result.localization == {"mean_iou": None, "mean_dice": None}
    assert result.counting == {"mae": 0, "rmse": 0, "bias": 0}


def test_figures_reach_requirements_json_and_workbook(write_file, validate_schema, tmp_path):
    truth, results = write_file(build_coco(A, B, C)), write_file([build_record((10, 10, 50, 40), 0.9)])
    requirements = ["mean_iou>=0.75", "cat:mean_dice>0.9", "counting.mae<=1.5", "*:rmse<=2", "bias>=-2.5"]
    result = gtkit.evaluate(truth, results, require=requirements)
    report = validate_schema("evaluate", result.to_dict())
    assert [gate["passed"] for gate in report["gates"]] == [True, False, False, True, True]
    assert (report["counting"], report["classes"][0]["mean_iou"]) == ({"mae": 2, "rmse": 2, "bias": -2}, 0.75)
    sheet = openpyxl.load_workbook(result.save(tmp_path / "report.xlsx")[0])["Fit and counting"]
    assert [find_value_cell(sheet, label).value for label in ("Mean IoU", "Count bias")] == [0.75, -2]
    with assert_input_error("bad-option", "proportion"):
        gtkit.evaluate(truth, results, require="mean_iou>=75").to_dict()
