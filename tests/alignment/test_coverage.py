"""Which images and objects are scored, in every command."""

import pytest
from support.builders import assert_input_error, build_coco, build_csv, build_record, get_counts, get_finding_codes
from support.generated import build_table, build_truth, build_voc_files, build_yolo_files, generate_objects

import gtkit

OBJECTS = generate_objects(image_count=10, per_image=1)
BACKGROUND_BOX = (0, 0, 10, 10)


@pytest.fixture
def truth(write_file):
    return write_file(build_truth(OBJECTS))


@pytest.fixture
def write_files(write_file):
    def write_directory(files):
        paths = [write_file(content, name) for name, content in files.items()]
        return paths[0].parent

    return write_directory


def test_images_without_detections_count_as_false_negatives(truth, write_file, write_files):
    scored_dataset = build_coco(
        *(build_record(corners, 0.9, 1, image) for corners, _, image in OBJECTS[:4]), classes=["stop"], images=4
    )
    unscored_table = build_table(OBJECTS[:4], "", lambda *_: ())
    for predictions in (
        write_file(scored_dataset),
        write_file(unscored_table),
        write_files(build_yolo_files("yolo", OBJECTS[:4])),
    ):
        result = gtkit.evaluate(truth, predictions, require="recall>=0.9")
        assert (get_counts(result), result.exit_code) == ((4, 0, 6), 1)


def test_unscored_dataset_is_scored_on_its_own_images_unless_gated_or_ranked(truth, write_file):
    subset = write_file(build_truth(OBJECTS[:4]))
    result = gtkit.evaluate(truth, subset)
    assert get_counts(result) == (4, 0, 0)
    assert "on 4 of 10 images" in " ".join(result.to_dict()["summary"])
    with assert_input_error("missing-images", "4 of the truth's 10 images"):
        gtkit.evaluate(truth, subset, require="recall>=0.9")
    assert gtkit.compare(truth, {"all": truth, "subset": subset}).failed["subset"].code == "missing-images"


def test_missing_images_without_scored_objects_need_no_option(write_file, write_files):
    truth = write_file(build_truth([*OBJECTS[:4], (BACKGROUND_BOX, 2, 5)], classes=["stop", "car"], images=10))
    assert get_counts(gtkit.evaluate(truth, write_files(build_voc_files("voc", OBJECTS[:4])), classes="stop")) == (
        4,
        0,
        0,
    )
    assert get_counts(gtkit.windows(truth, write_file(build_table(OBJECTS[:4])), classes="stop")) == (4, 0, 0, 0)


def test_window_table_with_missing_images_raises(truth, write_file):
    windows = write_file(build_table(OBJECTS[:4]))
    with assert_input_error("missing-images", "6 objects"):
        gtkit.windows(truth, windows)
    totals = [gtkit.windows(truth, windows, missing_images=policy).objects["total"] for policy in ("empty", "skip")]
    assert totals == [10, 4]


def test_explicit_policy_overrides_common_images(truth, write_file):
    predictions = write_file(build_table([*OBJECTS[:4], (BACKGROUND_BOX, 1, 99)]))
    assert get_counts(gtkit.evaluate(truth, predictions, common_images=True)) == (4, 0, 0)
    assert get_counts(gtkit.evaluate(truth, predictions, common_images=True, missing_images="empty")) == (4, 0, 6)


@pytest.mark.parametrize(
    ("predicted", "options", "expected"),
    [
        (OBJECTS[:2], {}, (2, 0, 1)),
        (OBJECTS[2:5], {"missing_images": "empty"}, (3, 0, 7)),
        (OBJECTS[:2], {"missing_images": "empty"}, (2, 0, 8)),
        (OBJECTS[2:5], {"image_set": "Validation"}, (1, 0, 2)),
        ([], {}, (0, 0, 10)),
    ],
)
def test_split_that_holds_every_prediction_is_scored(write_file, predicted, options, expected):
    splits = ["val"] * 3 + ["test"] * 3 + ["train"] * 4
    truth = write_file(build_table(OBJECTS, "split", lambda index, _: (splits[index],)))
    assert get_counts(gtkit.evaluate(truth, write_file(build_table(predicted)), **options)) == expected


@pytest.mark.parametrize("requirement", ["recall>=0.9", "stop:recall>=0.9", "*:recall>0.9", "macro.recall>=0.9"])
def test_recall_requirement_counts_unreached_objects(truth, write_file, requirement):
    windows = build_table(OBJECTS[:4] * 100 + [(BACKGROUND_BOX, 1, image) for image in range(1, 11)])
    result = gtkit.windows(truth, write_file(windows), require=requirement)
    assert (result.metrics["recall"], result.gates["value"].tolist(), result.exit_code) == (1, [1, 0.4], 1)


def test_different_windows_are_ranked_by_objects(truth, write_file, validate_schema):
    background = [(BACKGROUND_BOX, 0, image) for image in range(1, 11)]
    coarse = build_table(OBJECTS[:2] + background, "verdict", lambda _, class_id: (class_id,))
    fine = build_table(OBJECTS + background, "verdict", lambda index, class_id: (int(class_id and index > 0),))
    report = validate_schema(
        "compare", gtkit.compare(truth, {"coarse": write_file(coarse), "fine": write_file(fine)}).to_dict()
    )
    assert (report["ranking"], report["ranked_by"]) == (["fine", "coarse"], "object_f1")
    difference = report["sets"][1]["differences"]["object_f1"]
    assert (difference["baseline"], difference["value"]) == pytest.approx((4 / 12, 18 / 19))


def test_false_positives_on_unknown_images_count_in_differences(truth, write_file):
    sets = {
        "a": build_table([*OBJECTS, (BACKGROUND_BOX, 1, 98)]),
        "b": build_table(OBJECTS + [(BACKGROUND_BOX, 1, 99)] * 10),
    }
    result = gtkit.compare(truth, {name: write_file(text) for name, text in sets.items()}, unknown_images="empty")
    difference = result.sets[1]["differences"]["precision"]
    assert (difference["baseline"], difference["value"]) == pytest.approx((10 / 11, 0.5))
    assert difference["high"] > difference["low"]


def test_sets_on_different_splits_are_not_ranked(write_file):
    truth = write_file(build_table(OBJECTS, "split", lambda index, _: ("val" if index < 5 else "test",)))
    with assert_input_error("no-common-images"):
        gtkit.compare(truth, write_file(build_table(OBJECTS[:5])), write_file(build_table(OBJECTS[5:])))


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, (2, 3)), ({"missing_images": "skip"}, (2, 0)), ({"unknown_images": "skip"}, (0, 3))],
)
def test_diff_skips_added_or_removed_images_on_request(write_file, options, expected):
    old, new = (write_file(build_table(objects, "", lambda *_: ())) for objects in (OBJECTS[:8], OBJECTS[3:]))
    counts = gtkit.diff(old, new, **options).counts
    assert (counts["added"], counts["removed"], counts["unchanged"]) == (*expected, 5)


def test_missing_voc_file_raises_in_agree_and_is_reported_by_check(truth, write_files):
    partial = write_files(build_voc_files("voc", OBJECTS[:4]))
    with assert_input_error("missing-images", "--all-images", "--missing-images skip"):
        gtkit.agree(truth, partial)
    assert "missing-images" in get_finding_codes(gtkit.check(truth, partial))


def test_background_rows_in_truth_are_not_objects(write_file):
    rows = [
        ("1.jpg", OBJECTS[0][0], "stop"),
        ("1.jpg", BACKGROUND_BOX, "background"),
        ("2.jpg", BACKGROUND_BOX, "Background"),
    ]
    labels = write_file(build_csv("image,xmin,ymin,xmax,ymax,label", *rows))
    assert get_counts(gtkit.windows(labels, labels)) == (1, 0, 0, 2)
    assert get_counts(gtkit.evaluate(labels, labels)) == (1, 0, 0)
    assert get_counts(gtkit.evaluate(labels, labels, classes=["stop", "background"])) == (3, 0, 0)


def test_dataset_column_of_conditions_is_not_a_split(write_file):
    truth = write_file(build_table(OBJECTS, "dataset", lambda index, _: ("day" if index < 4 else "night",)))
    assert get_counts(gtkit.evaluate(truth, write_file(build_table(OBJECTS[:4])))) == (4, 0, 6)


def test_one_background_row_does_not_turn_detections_into_windows(truth, write_file):
    rows = build_table(
        [*OBJECTS, (BACKGROUND_BOX, 0, 1)], "label,score", lambda _, class_id: (("background", "stop")[class_id], 0.9)
    )
    with assert_input_error("mixed-units", "--kind detections"):
        gtkit.compare(truth, write_file(rows))
    assert gtkit.compare(truth, write_file(rows), kind="detections").sets[0]["counts"]["tp"] == 10
