"""`compare` evaluates several sets against one ground truth."""

import gc
import json
import shutil

import openpyxl
import pytest
from support.builders import (
    SAMPLES,
    STREET,
    A,
    B,
    C,
    assert_input_error,
    build_coco,
    build_csv,
    build_record,
    get_finding_codes,
)
from support.workbooks import read_table_rows, recalculate_workbooks

import gtkit
from gtkit.matching.match_table import MatchTable

TRUTH, MODELS = STREET / "truth.json", STREET / "models"


@pytest.fixture
def dataset(write_file):
    """Return a truth of 20 images with objects A, B and C, and a function that writes predictions for given boxes."""
    images = range(1, 21)
    truth = write_file(
        build_coco(*(build_record(corners, image=image) for image in images for corners in (A, B, C)), images=20),
        "t.json",
    )

    def write_predictions(name, *boxes, image_ids=images):
        return write_file([build_record(corners, 0.9, image=image) for image in image_ids for corners in boxes], name)

    return truth, write_predictions


def test_set_metrics_match_standalone_evaluation(run_cli, validate_schema):
    paths = [MODELS / "small.json", STREET / "voc", MODELS / "current.json"]
    report = validate_schema("compare", json.loads(run_cli("compare", TRUTH, *paths, "--json").stdout))
    assert [entry["name"] for entry in report["sets"]] == ["small", "voc", "current"]
    for path, entry in zip(paths, report["sets"], strict=True):
        expected = gtkit.evaluate(TRUTH, path).to_dict()
        assert all(entry[key] == expected[key] for key in ("counts", "metrics", "coco", "confusion"))
    assert (report["ranked_by"], report["ranking"][0]) == ("f1", "voc")
    assert report["sets"][2]["differences"]["ap"]["value"] == pytest.approx(
        report["sets"][2]["metrics"]["ap"], abs=1e-12
    )


def test_identical_sets_have_zero_difference():
    _, duplicate = gtkit.compare(TRUTH, MODELS / "current.json", MODELS / "current.json").sets
    assert (duplicate["name"], duplicate["verdict"]) == ("current (2)", "cannot tell")
    assert {
        (difference["difference"], difference["low"], difference["high"])
        for difference in duplicate["differences"].values()
    } == {(0, 0, 0)}


def test_degraded_copy_is_worse_and_original_is_better(shared_data_directory, write_file):
    directory = shared_data_directory / "coco-val2014-100"
    truth, results = directory / "instances_val2014_100.json", directory / "instances_val2014_fakebbox100_results.json"
    half = write_file(json.loads(results.read_text())[::2], "half.json")
    assert gtkit.compare(truth, [results, half]).sets[1]["verdict"] == "worse"
    assert gtkit.compare(truth, [results, half], baseline="half").sets[0]["verdict"] == "better"


def test_changes_list_newly_found_and_newly_missed_objects(dataset):
    truth, write_predictions = dataset
    result = gtkit.compare(
        truth, write_predictions("old.json", A), write_predictions("new.json", B, image_ids=range(1, 6))
    )
    changes = result.changes.groupby(["set", "change", "x"]).size().to_dict()
    assert changes == {("new", "Newly found", B[0]): 5, ("new", "Newly missed", A[0]): 20}
    assert result.never_found.groupby("x").size().to_dict() == {B[0]: 15, C[0]: 20}
    recall = result.sets[1]["differences"]["recall"]
    assert (recall["difference"], recall["verdict"]) == (pytest.approx(5 / 60 - 20 / 60), "worse")


def test_difference_on_few_images_is_not_significant(dataset):
    truth, write_predictions = dataset
    result = gtkit.compare(
        truth, write_predictions("none.json"), write_predictions("some.json", A, B, C, image_ids=range(1, 6))
    )
    assert {difference["verdict"] for difference in result.sets[1]["differences"].values()} == {"cannot tell", None}


def test_differences_use_common_images(dataset, write_file):
    truth, write_predictions = dataset
    subset = write_file(build_coco(*(build_record(A, image=image) for image in range(1, 11)), images=10), "part.json")
    result = gtkit.compare(
        truth, write_predictions("all.json", A, image_ids=range(1, 21)), subset, missing_images="skip"
    )
    assert [entry["images"] for entry in result.sets] == [20, 10]
    assert result.sets[1]["differences"]["recall"]["difference"] == 0
    assert "different-images" in get_finding_codes(result)


def test_invalid_set_is_listed_and_other_sets_are_reported(run_cli, write_file, tmp_path, validate_schema):
    invalid_path = write_file('[{"image_id": 1', "private/broken.json")
    run = run_cli(
        "compare", TRUTH, invalid_path, MODELS / "*.json", "-o", tmp_path / "r.json", "-o", tmp_path / "r.xlsx"
    )
    report = validate_schema("compare", json.loads((tmp_path / "r.json").read_text()))
    assert run.exit_code == 2
    assert "Set 4 of 4: small" in run.stderr
    assert [entry["name"] for entry in report["sets"]] == ["current", "retrained", "small"]
    assert [(entry["name"], entry["code"]) for entry in report["failed"]] == [("broken", "bad-json")]
    assert "private" not in json.dumps(report)
    assert run_cli("compare", TRUTH, invalid_path, MODELS / "small.json", "-o", invalid_path).exit_code == 2
    assert invalid_path.read_text() == '[{"image_id": 1'


def test_no_valid_set_or_baseline_raises(write_file):
    with assert_input_error("bad-json"):
        gtkit.compare(TRUTH, write_file("{", "a.json"), write_file("[", "b.json"))
    with assert_input_error("bad-option", "--baseline", "'current'"):
        gtkit.compare(TRUTH, MODELS, baseline="best")
    with assert_input_error("unreadable", "No file matches"):
        gtkit.compare(TRUTH, MODELS / "*.txt")


def test_directory_and_glob_exclude_truth(tmp_path):
    truth = shutil.copy(TRUTH, shutil.copytree(MODELS, tmp_path / "runs"))
    for sets in (tmp_path / "runs", tmp_path / "runs" / "*.json"):
        assert [entry["name"] for entry in gtkit.compare(truth, sets, resamples=0).sets] == [
            "current",
            "retrained",
            "small",
        ]


def test_duplicate_file_names_are_disambiguated_by_directory(dataset):
    truth, write_predictions = dataset
    paths = [write_predictions(name, A) for name in ("x/v1/p.json", "x/v2/p.json", "x/q.json")]
    assert [entry["name"] for entry in gtkit.compare(truth, paths).sets] == ["v1/p", "v2/p", "q"]


def test_window_sets_are_evaluated_as_classification(write_file):
    directory = SAMPLES / "pedestrians"
    all_negative = write_file((directory / "windows.csv").read_text().replace("yes", "no"), "cautious.csv")
    result = gtkit.compare(directory / "truth.json", directory / "windows.csv", all_negative)
    assert [tuple(entry["counts"].values()) for entry in result.sets] == [(9, 10, 10, 15, 0), (0, 0, 19, 25, 0)]
    assert result.sets[1]["newly_missed"] == 9


def test_mixed_windows_and_detections_require_kind(write_file):
    verdicts = write_file(
        build_csv("image,xmin,ymin,xmax,ymax,verdict", ("1.jpg", A, "yes"), ("1.jpg", B, "no")), "a.csv"
    )
    scores = write_file(build_csv("image,xmin,ymin,xmax,ymax,score", ("1.jpg", A, 0.9), ("1.jpg", B, 0.1)), "b.csv")
    truth = write_file(build_coco(A))
    assert gtkit.compare(truth, verdicts, scores).failed["b"].code == "mixed-units"
    assert [entry["counts"]["tn"] for entry in gtkit.compare(truth, verdicts, scores, kind="windows").sets] == [1, 1]


def test_requirement_applies_to_each_set(dataset, run_cli):
    truth, write_predictions = dataset
    run = run_cli(
        "compare",
        truth,
        write_predictions("a.json", A),
        write_predictions("b.json", A, B),
        "--require",
        "recall>=0.5",
        "--json",
    )
    assert (run.exit_code, [entry["passed"] for entry in json.loads(run.stdout)["sets"]]) == (1, [False, True])


def test_match_tables_are_released():
    def count_match_tables():
        gc.collect()
        return sum(isinstance(instance, MatchTable) for instance in gc.get_objects())

    initial_count, result = count_match_tables(), gtkit.compare(TRUTH, MODELS, resamples=0)
    assert (len(result.sets), count_match_tables()) == (3, initial_count)


def test_special_characters_in_set_names_produce_valid_workbook(tmp_path):
    names = ["v1/v2", "x" * 40, "Model", "model", "=1+1", "Class", "Summary!A1", "<r>a</r>", "[a]#'\n"]
    result = gtkit.compare(TRUTH, dict.fromkeys(names, MODELS / "small.json"), resamples=100)
    path, *_ = result.save(tmp_path / "r.xlsx", tmp_path / "r.csv")
    workbook = openpyxl.load_workbook(path, data_only=True)
    assert [row["Set"] for row in read_table_rows(workbook, "Leaderboard")] == [
        name.replace("\n", r"\n") for name in names
    ]
    assert len({header.lower() for header in read_table_rows(workbook, "Classes_ap")[0]}) == len(names) + 2


def test_libreoffice_recalculation_matches_stored_values(tmp_path):
    (path,) = gtkit.compare(TRUTH, MODELS).save(tmp_path / "r.xlsx")
    stored, (computed,) = openpyxl.load_workbook(path, data_only=True), recalculate_workbooks([path], tmp_path)
    for name in ("Leaderboard", "Differences", "Curves"):
        assert read_table_rows(computed, name) == [pytest.approx(row) for row in read_table_rows(stored, name)]


def test_ranking_uses_common_images(dataset, write_file):
    truth, _ = dataset
    subset = build_coco(*(build_record(A, image=image) for image in range(1, 6)), images=5)
    full_set = build_coco(
        *(build_record(corners, image=image) for image in range(1, 6) for corners in (A, B, C)), images=20
    )
    report = gtkit.compare(
        truth, {"part": write_file(subset), "whole": write_file(full_set)}, missing_images="skip"
    ).to_dict()
    assert [entry["metrics"]["f1"] for entry in report["sets"]] == pytest.approx([0.5, 0.4])
    assert report["ranking"] == ["whole", "part"]
    assert "F1 100.0% against 50.0%" in report["summary"][0]


def test_findings_disambiguate_duplicate_file_names(dataset, write_file):
    truth, write_predictions = dataset
    paths = [
        write_predictions("a/p.json", A),
        write_file("[{", "b/p.json"),
        write_predictions("c/p.json", A, (5, 5, 5, 9)),
    ]
    file_by_code = {finding.code: finding.file for finding in gtkit.compare(truth, paths, resamples=0).findings}
    assert (file_by_code["bad-json"], file_by_code["empty-box"]) == ("b/p.json", "c/p.json")


def test_names_used_by_one_set_are_not_reported_as_unused(write_file):
    truth, names = write_file(build_coco(A)), write_file("cat\n", "names.txt")
    with_class_file = write_file("0 0.05 0.06 0.06 0.08\n", "own/1.txt").parent
    write_file("cat\n", "own/classes.txt")
    without_class_file = write_file("0 0.05 0.06 0.06 0.08\n", "far/bare/1.txt").parent
    assert "unused-names" in get_finding_codes(gtkit.compare(truth, with_class_file, names=names))
    assert "unused-names" not in get_finding_codes(
        gtkit.compare(truth, with_class_file, without_class_file, names=names)
    )
