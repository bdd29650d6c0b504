"""`check` on injected errors, valid sets and real datasets."""

import copy
import json
import random

import openpyxl
import pytest
from support.builders import (
    SAMPLES,
    STREET,
    A,
    B,
    C,
    build_coco,
    build_csv,
    build_record,
    build_voc,
    build_voc_object,
    get_finding_codes,
)

import gtkit

SQUARE = [10, 10, 50, 10, 50, 50, 10, 50]


def get_records_by_code(result, severity=None):
    """Map each finding code of `severity` to its records. By default, include errors and warnings."""
    records_by_code = {}
    for problem in result.to_dict()["problems"]:
        if problem["severity"] == severity or (severity is None and problem["severity"] != "info"):
            assert problem["remedy"]
            records_by_code.setdefault(problem["code"], []).append(problem["record"].partition(" (")[0])
    return records_by_code


def test_all_problems_are_listed_in_one_run(write_file, validate_schema):
    truth = build_coco(
        A,
        build_record(B, image=9),
        build_record(B, category=9),
        build_record(B) | {"bbox": [1, 2, None, 4]},
        build_record(B) | {"bbox": [1, 2, float("nan"), 4]},
        build_record(B) | {"image_id": None},
        (140, 50, 100, 10),
        (5, 5, 5, 9),
        (700, 10, 720, 50),
        (600, 10, 660, 50),
        (10, 10, 50, 50.5),
        build_record(C, id=1),
        build_record(C, category=2),
        build_record((300, 300, 340, 340), segmentation=[SQUARE]),
        build_record(A, image=2, segmentation=[[10, 10, 50, 50, 50, 10, 10, 50]]),
        build_record(B, image=2, segmentation=[[1, 2, 3]]),
        build_record(C, image=2, segmentation={"size": [2, 2], "counts": [0, 4]}),
        classes=("cat", "Cats"),
        images=2,
    )
    truth["images"] += [{"id": 2, "file_name": "other.jpg"}, {"id": 3, "file_name": "1.jpg"}, {"file_name": "x.jpg"}]
    result = gtkit.check(write_file(truth))
    validate_schema("check", result.to_dict())
    assert result.exit_code == 1
    assert {code: sorted(records) for code, records in get_records_by_code(result, "error").items()} == {
        "dangling-id": ["annotation 2", "annotation 3"],
        "bad-record": ["annotation 4", "annotation 6", "image 5"],
        "bad-number": ["annotation 5"],
        "inverted-box": ["annotation 7"],
        "empty-box": ["annotation 8"],
        "outside-image": ["annotation 9"],
        "repeated-annotation-id": ["annotation 12"],
        "box-outline-mismatch": ["annotation 14", "annotation 17"],
        "bad-outline": ["annotation 16"],
        "mask-size": ["annotation 17"],
        "repeated-id": ["image 3"],
    }
    assert get_records_by_code(result, "warning") == {
        "crosses-edge": ["annotation 10"],
        "duplicate": ["annotation 11"],
        "conflicting-classes": ["annotation 13"],
        "invalid-polygon": ["annotation 15"],
        "similar-classes": ["class Cats"],
        "repeated-name": ["image 1.jpg"],
    }


def test_invalid_voc_and_csv_records_are_counted(write_file):
    write_file(build_voc(build_voc_object((1, 1, 40, 40)), build_voc_object((1, "x", 40, 40))), "voc/1.xml")
    voc_directory = write_file("<annotation><object>", "voc/2.xml").parent
    csv_path = write_file(
        build_csv("image,class,x,y,w,h", (1, "cat", A), (1, "cat", 1, "x", 3, 4), (1, "cat", 1, "nan", 3, 4))
    )
    for path in (voc_directory, csv_path):
        result = gtkit.check(path)
        assert (result.counts["annotations"], result.counts["errors"]) == (1, 2)


def test_check_reports_an_error_whenever_evaluate_rejects_corrupted_input(write_file):
    rng = random.Random(0)
    invalid_values = [None, [], {}, "a", -1, 0, 1e300, float("nan"), [[]], [1, 2], True, "\ud800"]
    valid_texts = [(SAMPLES / "shapes" / name).read_text() for name in ("truth.json", "masks.json")]
    for _ in range(80):
        documents = [json.loads(text) for text in valid_texts]
        for _ in range(4):
            parent = rng.choice([*documents[0].values(), documents[1]])
            while True:
                key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
                if not (isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85):
                    break
                parent = parent[key]
            parent[key] = copy.deepcopy(rng.choice(invalid_values))
        paths = list(map(write_file, documents))
        inspection = gtkit.check(*paths)
        error_count = inspection.to_dict()["counts"]["errors"]
        for options in ({"geometry": "polygon", "score": 0.5}, {"geometry": "mask"}):
            try:
                true_positive_count, error_code = gtkit.evaluate(*paths, **options).counts["tp"], None
            except gtkit.InputError as error:
                true_positive_count, error_code = None, error.finding.code
            if error_code is None:
                assert true_positive_count <= 24
            elif error_code == "score-needed" and "score" not in options:  # only a warning in `check`
                assert error_code in get_finding_codes(inspection)
            else:
                assert error_count > 0, error_code


def test_every_occurrence_has_a_row_and_truncation_keeps_each_type(write_file, tmp_path):
    result = gtkit.check(write_file(build_coco(*[A] * 3_000, *[(n, 5, n, 9) for n in range(25)])))
    assert {code: len(records) for code, records in get_records_by_code(result).items()} == {
        "duplicate": 2_999,
        "empty-box": 25,
    }
    assert (result.counts["errors"], result.counts["warnings"], len(result.findings)) == (25, 2_999, 2)
    sheet = openpyxl.load_workbook(result.save(tmp_path / "r.xlsx", max_rows=4)[0])["Problems"]
    assert [cell.value for cell in sheet["A"]][-4:] == ["Empty box"] * 2 + ["Duplicate"] * 2


def test_dataset_statistics_match_expected_values(write_file):
    large, crowd = (0, 100, 200, 300), build_record((300, 300, 320, 320), category=2, image=2, iscrowd=1)
    data = gtkit.check(write_file(build_coco(A, B, large, crowd, classes=("cat", "dog", "owl"), images=3))).to_dict()
    assert data["counts"] == {"images": 3, "annotations": 4, "classes": 3, "errors": 0, "warnings": 0}
    assert [list(row.values()) for row in data["classes"]] == [
        ["cat", 3, 0.75, 1, 0, 2, 1, 0],
        ["dog", 1, 0.25, 1, 1, 0, 0, 1],
        ["owl", 0, 0, 0, 0, 0, 0, 0],
    ]
    assert {row["annotations"]: row["images"] for row in data["per_image"]} == {"0": 1, "1": 1, "2": 0, "3": 1}
    sizes = {row["side"]: row["annotations"] for row in data["sizes"] if row["annotations"]}
    assert sizes == {"16 to 32": 1, "32 to 64": 2, "128 to 256": 1}


@pytest.mark.parametrize(
    "files",
    [
        [STREET / "truth.json"],
        [STREET / "detections.json"],
        [STREET / "truth.json", STREET / "detections.json"],
        [SAMPLES / "pedestrians/truth.json", SAMPLES / "pedestrians/windows.csv"],
        [SAMPLES / "shapes/truth.json", SAMPLES / "shapes/masks.json"],
    ],
)
def test_valid_sets_have_no_problems(files, run_cli, validate_schema, tmp_path):
    run = run_cli("check", *files, "--json", "-o", tmp_path / "r.xlsx", "-o", tmp_path / "r.csv")
    assert run.exit_code == 0
    assert validate_schema("check", json.loads(run.stdout))["summary"][0] == "No problems were found."


@pytest.mark.parametrize(
    "content", [[], build_coco(), build_coco(build_record(A, image=7)), build_coco(classes=(), images=0)]
)
def test_sets_without_valid_annotations_produce_a_report(content, write_file, validate_schema, tmp_path):
    result = gtkit.check(write_file(content))
    result.save(tmp_path / "r.xlsx")
    assert validate_schema("check", result.to_dict())["counts"]["annotations"] == 0


def test_exit_codes(write_file, run_cli):
    paths = [
        write_file(build_coco(A, A)),
        write_file(build_coco(A, build_record(B, image=5))),
        write_file('{"images": [', "cut.json"),
    ]
    assert [run_cli("check", path).exit_code for path in paths] == [0, 1, 2]


def test_crossing_rotated_boxes_are_not_duplicates(write_file):
    rotated = [build_record((50, 90, 150, 110), attributes={"rotation": degrees}) for degrees in (45, -45, 45.1)]
    assert get_records_by_code(gtkit.check(write_file(build_coco(*rotated)))) == {"duplicate": ["annotation 3"]}


@pytest.mark.parametrize(
    ("common", "rare", "similar"),
    [
        ("traffic light", "Traffic_Light", True),
        ("car", "cars", True),
        ("pedestrian", "pedestrain", True),
        ("bicycle", "bicyle", True),
        ("mouse", "house", False),
        ("class_11", "class_12", False),
        ("C++", "C#", False),
        ("a", "A", False),
        ("glass", "glasses", False),
    ],
)
def test_similar_class_names_are_detected(write_file, common, rare, similar):
    boxes = [build_record((n * 50, 0, n * 50 + 40, 40), category=1 + (n == 0)) for n in range(8)]
    assert (
        "similar-classes" in get_finding_codes(gtkit.check(write_file(build_coco(*boxes, classes=(common, rare)))))
    ) == similar


def test_wrong_coordinate_conventions_are_detected(write_file):
    def check_boxes(boxes):
        return get_records_by_code(
            gtkit.check(write_file(build_coco(*(build_record(A) | {"bbox": bbox} for bbox in boxes))))
        )

    assert "wrong-layout" in check_boxes([[300 + 50 * n, 300, 340 + 50 * n, 400] for n in range(5)])
    assert "wrong-scale" in check_boxes([[0.1, 0.2, 0.3, 0.3], [0.5, 0.2, 0.1, 0.3]])
    assert "pixel-convention" in check_boxes([[1, 1, 40, 40], [601, 1, 40, 40], [1, 441, 40, 40]])
    assert list(get_records_by_code(gtkit.check(write_file(build_voc(build_voc_object((0, 5, 40, 40))), "1.xml")))) == [
        "pixel-convention"
    ]


def test_predictions_inconsistent_with_truth_are_reported(write_file):
    results = [
        build_record(A, 0.9),
        build_record(B, 0.8, image=7),
        build_record(C, 0.8, image=8),
        build_record(C, 0.7, 44),
        build_record(B, float("nan")),
        build_record(A, 3),
    ]
    result = gtkit.check(
        write_file(build_coco(A, build_record(B, category=2), (5, 5, 5, 9), classes=("cat", "dog"))),
        write_file(results),
    )
    errors = get_records_by_code(result, "error")
    assert set(errors) == {"empty-box", "unknown-image", "unknown-class", "bad-number"}
    assert errors["unknown-image"] == ["result 2", "result 3"]
    assert errors["unknown-class"] == ["result 4"]
    assert get_records_by_code(result, "warning") == {"score-needed": ["result 6"], "duplicate": ["result 6"]}


def test_xyxy_predictions_are_reported_as_wrong_layout(write_file):
    boxes = [(30 + 60 * n, 200, 70 + 60 * n, 240) for n in range(8)]
    result = gtkit.check(
        write_file(build_coco(*boxes)), write_file([build_record(A, 0.9) | {"bbox": corners} for corners in boxes])
    )
    assert list(get_records_by_code(result, "error")) == ["wrong-layout"]


def test_set_with_wrong_box_format_still_has_statistics(write_file, tmp_path):
    result = gtkit.check(write_file(build_csv("image,x1,y1,x2,y2", *((n, 100, 100, 20, 20) for n in range(9)))))
    result.save(tmp_path / "r.xlsx")
    assert (list(get_records_by_code(result, "error")), result.counts["annotations"]) == (
        ["inverted-box", "wrong-layout"],
        9,
    )


def test_verdict_table_is_valid_and_has_no_sizes(write_file):
    verdicts = write_file(build_csv("image,verdict", ("1.jpg", "yes"), ("2.jpg", "no")))
    assert not get_records_by_code(gtkit.check(write_file(build_coco(A, images=2)), verdicts))
    assert gtkit.check(verdicts).to_dict()["sizes"] == []


def test_classes_option_filters_problems(write_file):
    result = gtkit.check(
        write_file(build_coco(A, A, build_record(B, category=2), classes=("cat", "dog"))), classes=["dog"]
    )
    assert (result.counts["annotations"], get_records_by_code(result)) == (1, {})


@pytest.mark.parametrize(("date", "has_mismatches"), [("06-10", True), ("06-26", True), ("12-19", False)])
def test_june_taco_boxes_mismatch_their_polygons(shared_data_directory, date, has_mismatches):
    result = gtkit.check(shared_data_directory / f"taco-versions/annotations_2019-{date}.json")
    records_by_code = get_records_by_code(result)
    assert (len(records_by_code.get("box-outline-mismatch", ())) > result.counts["annotations"] / 2) == has_mismatches
    assert has_mismatches or len(records_by_code["repeated-annotation-id"]) == 2


def test_real_datasets_have_expected_problems(shared_data_directory):
    assert gtkit.check(shared_data_directory / "coco-val2014-100/instances_val2014_100.json").exit_code == 0
    assert len(get_records_by_code(gtkit.check(shared_data_directory / "bccd-voc/Annotations"))["empty-box"]) == 2


def test_unknown_class_predictions_are_listed_and_alignment_continues(write_file):
    truth = build_coco(A, build_record(B, category=2), classes=("cat", "dog"), images=2)
    result = gtkit.check(
        write_file(truth), write_file([build_record(A, 0.9), build_record(B, 0.8, 44), build_record(C, 0.8, 45)])
    )
    assert get_records_by_code(result) == {"unknown-class": ["result 2", "result 3"], "unpredicted-images": [""]}


def test_wrong_box_format_is_reported_once(write_file):
    boxes = [(100 + 60 * n, 200, 140 + 60 * n, 240) for n in range(8)]
    prediction_path = write_file("".join(f"cat 0.9 {x} {y} 40 40\n" for x, y, *_ in boxes), "model/1.txt")
    assert (
        len(
            get_records_by_code(gtkit.check(write_file(build_coco(*boxes)), prediction_path.parent), "error")[
                "wrong-layout"
            ]
        )
        == 1
    )


def test_near_duplicate_search_avoids_quadratic_pairs(write_file):
    """Comparing all pairs would take 450 million comparisons."""
    near_duplicates = [(10 + n / 1e4, 10, 400, 400) for n in range(30_000)]
    assert gtkit.check(write_file(build_coco(A, *near_duplicates, B))).counts["warnings"] == 29_999


def test_summary_recommends_fix_only_if_convert_can_read_the_set(write_file):
    overhanging = (600, 10, 660, 50)
    assert "convert --fix" in gtkit.check(write_file(build_coco(A, overhanging)))._repr_html_()
    unreadable = build_record(B) | {"bbox": [1, 2, None, 4]}
    assert "convert --fix" not in gtkit.check(write_file(build_coco(A, overhanging, unreadable)))._repr_html_()


def test_terminal_states_a_problem_before_its_locations(write_file, run_cli):
    stderr = run_cli("check", write_file(build_coco(A, (600, 10, 660, 50)))).stderr
    assert stderr.index("crosses the edge") < stderr.index("annotation 2")


def test_repeated_id_is_located_by_image_and_class_name(write_file):
    (problem,) = gtkit.check(write_file(build_coco(A, build_record(B, id=1)))).to_dict()["problems"]
    assert (problem["code"], problem["image"], problem["class"]) == ("repeated-annotation-id", "1.jpg", "cat")
