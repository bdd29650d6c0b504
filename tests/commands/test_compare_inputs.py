"""`compare` on directories of training runs, and with options that apply to only some sets."""

import json

import pytest
from support.builders import A, B, assert_input_error, build_coco, build_csv, build_record

import gtkit

IMAGES = range(1, 21)
NAMES = ["cat", "dog", "cow"]
PREDICTIONS = [
    build_record(corners, 0.9, category, image) for image in IMAGES for category, corners in ((1, A), (2, B))
]


@pytest.fixture
def truth(write_file):
    """Return a truth of 40 objects with class ids from 1. The class "cow" has no objects."""
    labels = (
        build_record(corners, category=category, image=image)
        for image in IMAGES
        for category, corners in ((1, A), (2, B))
    )
    return write_file(build_coco(*labels, classes=NAMES, images=20))


@pytest.fixture
def write_runs(tmp_path):
    def write_files(files):
        for name, content in files.items():
            (path := tmp_path / "runs" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / "runs"

    return write_files


def get_true_positives(result):
    return {entry["name"]: entry["counts"]["tp"] for entry in result.sets}


def build_cat_csv(count):
    return build_csv(
        "image,xmin,ymin,xmax,ymax,label,score", *((f"{image_id}.jpg", A, "cat", 0.9) for image_id in IMAGES[:count])
    )


@pytest.mark.parametrize("option", ["names", "shift_ids"])
def test_zero_based_and_one_based_class_ids_can_be_mixed(truth, write_file, option):
    options = {"names": write_file("\n".join(NAMES), "names.txt")} if option == "names" else {"shift_ids": 1}
    zero_based = [record | {"category_id": record["category_id"] - 1} for record in PREDICTIONS]
    assert get_true_positives(
        gtkit.compare(truth, {"a": write_file(PREDICTIONS), "b": write_file(zero_based)}, **options)
    ) == {
        "a": 40,
        "b": 40,
    }
    with assert_input_error("shifted-classes"):
        gtkit.evaluate(truth, write_file(PREDICTIONS), **options)


def test_evaluator_rejects_off_by_one_labels():
    evaluator = gtkit.Evaluator(class_names=NAMES)
    for image in IMAGES:
        predictions = {"boxes": [A, B], "labels": [1, 2], "scores": [0.9, 0.9]}
        evaluator.update([predictions], [{"boxes": [A, B], "labels": [0, 1]}], image_ids=[image])
    with assert_input_error("shifted-classes"):
        evaluator.result()


def test_renamed_classes_are_not_reported_as_shifted(truth, write_file):
    with assert_input_error("unknown-class", "--rename gato=cat --rename perro=dog"):
        gtkit.evaluate(truth, write_file(build_coco(*PREDICTIONS, classes=["gato", "perro"], images=20)))


def test_outputs_of_crashed_runs_are_listed_as_failed(truth, write_runs):
    files = {
        "a.json": PREDICTIONS,
        "b.json": PREDICTIONS[:30],
        "c.json": "",
        "d.json": {"error": "oom"},
        "e/out.json": "",
    }
    result = gtkit.compare(truth, write_runs(files))
    assert (get_true_positives(result), sorted(result.failed), result.exit_code) == (
        {"a": 40, "b": 30},
        ["c", "d", "e"],
        2,
    )


def test_run_configuration_file_is_skipped(truth, write_runs):
    result = gtkit.compare(truth, write_runs({"out.json": PREDICTIONS, "args.json": {"epochs": 3}}))
    assert (list(get_true_positives(result).values()), result.exit_code) == ([40], 0)


def test_run_directory_named_val_is_a_set(truth, write_runs):
    directory = write_runs({"val/out.json": PREDICTIONS, "val2/out.json": PREDICTIONS[:30]})
    assert get_true_positives(gtkit.compare(truth, directory)) == {"val": 40, "val2": 30}
    assert get_true_positives(gtkit.compare(truth, write_runs({"m.csv": build_cat_csv(5)}))) == {
        "m": 5,
        "val": 40,
        "val2": 30,
    }


@pytest.mark.parametrize("name", ["report.xlsx", "report.csv", "report.json"])
def test_report_in_model_directory_is_skipped(truth, write_runs, name):
    directory = write_runs({"a.csv": build_cat_csv(20), "b.csv": build_cat_csv(10)})
    for _ in range(2):
        result = gtkit.compare(truth, directory, resamples=0)
        assert (get_true_positives(result), result.exit_code) == ({"a": 20, "b": 10}, 0)
        result.save(directory / name)


@pytest.mark.parametrize(("score", "expected_tp"), [(0.95, 0), ("best-f1", 40)])
def test_score_threshold_applies_only_to_scored_sets(truth, write_file, score, expected_tp):
    result = gtkit.compare(truth, {"model": write_file(PREDICTIONS), "labels": truth}, score=score)
    assert get_true_positives(result) == {"model": expected_tp, "labels": 40}
