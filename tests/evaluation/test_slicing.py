"""Slices, and the insights that the summary derives from the error analysis."""

from collections import Counter

import pandas as pd
import pytest
from support import reference
from support.builders import A, B, C, assert_input_error, build_coco, build_csv, build_record
from support.scenes import generate_scene

import gtkit

WEATHER = ("sun", "night", "rain")


def get_slice_counts(result, by):
    slices = result.slices[result.slices.by == by].fillna(-1)
    return {row.value: (row.tp, row.fp, row.fn) for row in slices.itertuples()}


@pytest.fixture
def evaluate_scene(write_file):
    """Image 1 has two true positives; image 2 a false negative and a false positive; image 3 one TP and one FN."""
    labels = (
        build_record(A, occluded=False),
        build_record(B, occluded=False),
        build_record(A, image=2, occluded=True),
        build_record(A, image=3),
        build_record(B, image=3, attributes={"occluded": True}),
    )
    truth = build_coco(*labels, images=["data/day/1.jpg", "data\\night\\2.jpg", "data/night/3.jpg"])
    for image, weather in zip(truth["images"], ("Sun", "rain", " sun"), strict=True):
        image["weather"] = weather
    truth["categories"][0]["supercategory"] = "animal"
    paths = (
        write_file(truth),
        write_file(
            [
                build_record(A, 0.9, model="a"),
                build_record(B, 0.9),
                build_record(C, 0.9, image=2, model="a"),
                build_record(A, 0.9, image=3),
            ]
        ),
    )
    return lambda **options: gtkit.evaluate(*paths, **options)


@pytest.mark.parametrize("seed", range(3))
def test_slices_match_reference_counts(write_file, seed):
    truth, results = generate_scene(seed, flood=False)
    for image in truth["images"]:
        image["weather"] = WEATHER[image["id"] % 3]
    labels = truth["annotations"]
    matches = reference.match_detections(labels, [r for r in results if r["score"] >= 0.5], "coco", 0.5)
    matched_labels = [label for _, label in matches if label and not reference.is_ignored(label)]
    cases = {
        "tp": matched_labels,
        "fp": [r | {"area": r["bbox"][2] * r["bbox"][3]} for r, label in matches if not label],
        "fn": [label for label in labels if label not in matched_labels and not reference.is_ignored(label)],
    }
    groups = {
        "weather": lambda record: WEATHER[record["image_id"] % 3],
        "size": lambda record: "small" if record["area"] < 1024 else "large" if record["area"] > 9216 else "medium",
    }
    slices = gtkit.evaluate(write_file(truth), write_file(results), by="weather").slices
    assert slices.by.unique().tolist() == ["weather", "size"]
    for row in slices.itertuples():
        expected = [Counter(map(groups[row.by], records))[row.value] for records in cases.values()]
        assert [row.tp, row.fp, row.fn] == expected
        if row.total:
            objects = [label for label in cases["tp"] + cases["fn"] if groups[row.by](label) == row.value]
            interval = reference.compute_interval([(label["image_id"], label in matched_labels) for label in objects])
            assert (row.recall_low, row.recall_high) == pytest.approx(interval)
    assert all(part.f1.dropna().is_monotonic_increasing for _, part in slices.groupby("by"))


def test_directories_are_sliced_by_default(evaluate_scene):
    assert list(get_slice_counts(evaluate_scene(), "folder").items()) == [("night", (1, 1, 2)), ("day", (2, 0, 0))]
    assert evaluate_scene().slices.by.unique().tolist() == ["folder"]


def test_image_class_and_annotation_fields_can_be_sliced(evaluate_scene):
    result = evaluate_scene(by=["weather", "occluded", "supercategory", "model", "size"])
    assert get_slice_counts(result, "weather") == {"rain": (0, 1, 1), "Sun": (3, 0, 1)}
    assert get_slice_counts(result, "occluded") == {"True": (0, -1, 2), "False": (2, -1, 0), "(none)": (1, -1, 0)}
    assert get_slice_counts(result, "supercategory") == {"animal": (3, 1, 2)}
    assert get_slice_counts(result, "model") == {"a": (1, 1, -1), "(none)": (2, 0, -1)}
    assert get_slice_counts(result, "size") == {"medium": (3, 1, 2)}


def test_unknown_field_raises(evaluate_scene):
    with assert_input_error("unknown-field", "'wether'", "--attributes"):
        evaluate_scene(by="wether").to_dict()


def test_continuous_field_is_binned(write_file):
    truth = build_coco(*(build_record(A, image=n, distance=n, track_id=n) for n in range(1, 51)), images=50)
    result = gtkit.evaluate(
        write_file(truth),
        write_file([build_record(A, 0.9, image=n) for n in range(1, 41)]),
        by=["distance", "track_id"],
    )
    recalls = {value: counts[0] / 10 for value, counts in get_slice_counts(result, "distance").items()}
    assert recalls == {"41 to 50": 0, "1 to 10": 1, "11 to 20": 1, "21 to 30": 1, "31 to 40": 1}
    assert len(get_slice_counts(result, "track_id")) == 50


def test_whole_images_have_true_negatives_by_slice(write_file):
    truth = build_coco(A, images=["with/1.jpg", "without/2.jpg", "without/3.jpg"])
    rows = build_csv("image,verdict", ("1.jpg", "yes"), ("2.jpg", "yes"), ("3.jpg", "no"))
    slices = gtkit.windows(write_file(truth), write_file(rows)).slices
    assert slices[["value", "tp", "fp", "fn", "tn"]].values.tolist() == [["without", 0, 1, 0, 1], ["with", 1, 0, 0, 0]]


@pytest.mark.parametrize(
    "attributes",
    [
        "image,camera,label\n1.jpg,front,x\n2.jpg,rear,x\n9.jpg,rear,x\n",
        "\ufeffcamera;Image;label\r\nfront;1.png;x\r\n;;\r\nrear ;2.png;x\r\n;3.png;x\r\n",
        pd.DataFrame({"image_id": [2, 1, 1], "camera": ["rear", "front", "front"], "label": "x"}),
    ],
)
def test_attribute_table_columns_are_sliced(evaluate_scene, write_file, attributes, validate_schema):
    attributes = write_file(attributes) if isinstance(attributes, str) else attributes
    result = evaluate_scene(attributes=attributes)
    assert get_slice_counts(result, "camera") == {"rear": (0, 1, 1), "(none)": (1, 0, 1), "front": (2, 0, 0)}
    assert [*dict.fromkeys(row["by"] for row in validate_schema("evaluate", result.to_dict())["slices"])] == [
        "camera",
        "label",
        "folder",
    ]
    assert evaluate_scene(attributes=attributes, by="Label").slices.by.unique().tolist() == ["label", "folder"]


def test_invalid_attribute_table_raises(evaluate_scene, write_file):
    with assert_input_error("unknown-image", "'x.jpg'"):
        evaluate_scene(attributes=write_file("image,camera\nx.jpg,front\n"))
    with assert_input_error("repeated-image", "line 3", "'front' and 'rear'"):
        evaluate_scene(attributes=write_file("image,camera\n1.jpg,front\n1.jpg,rear\n"))
    with assert_input_error("bad-header", "no column"):
        evaluate_scene(attributes=write_file("image\n1.jpg\n"))


def test_summary_names_lowest_recall_slice(write_file):
    small, large = (0, 0, 10, 10), (100, 100, 300, 300)
    truth = build_coco(*(build_record(corners, image=n) for n in range(1, 21) for corners in (small, large)), images=20)
    results = [build_record(small, 0.9, image=n) for n in range(1, 6)] + [
        build_record(large, 0.9, image=n) for n in range(1, 16)
    ]
    result = gtkit.evaluate(write_file(truth), write_file(results))
    sentence = "75% of the 20 misses are small objects: recall is 25.0% for those, and 75.0% for the rest."
    assert result.insights[0] == sentence
    assert sentence in result.to_dict()["summary"]


def test_insignificant_difference_gives_no_insight(evaluate_scene):
    assert not any("folder" in sentence for sentence in evaluate_scene().insights)


def test_summary_suggests_better_threshold(write_file):
    result = gtkit.evaluate(
        write_file(build_coco(A, B)), write_file([build_record(A, 0.9), build_record(B, 0.3), build_record(C, 0.1)])
    )
    assert "threshold of 0.3 would raise F1 from 66.7% to 100.0%" in result.insights[0]


def test_versions_that_are_equal_as_numbers_are_two_slices(write_file):
    truth = write_file(build_coco(A, build_record(A, image=2), images=2))
    predictions = write_file([build_record(A, 0.9)])
    result = gtkit.evaluate(
        truth, predictions, attributes=write_file(build_csv("image,version", ("1.jpg", "1.1"), ("2.jpg", "1.10")))
    )
    assert get_slice_counts(result, "version") == {"1.1": (1, 0, 0), "1.10": (0, 0, 1)}


def test_date_bins_keep_all_digits(write_file):
    truth = build_coco(*(build_record(A, image=day, day=20240100 + day) for day in range(1, 31)), images=30)
    assert "20240101 to 20240106" in get_slice_counts(
        gtkit.evaluate(write_file(truth), write_file([build_record(A, 0.9)]), by="day"), "day"
    )
