"""`agree`: pairwise metrics, alpha, alignment of the sets, and splitting one set by annotator."""

import json
from collections import Counter
from itertools import combinations, permutations

import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score
from support import agreement_reference
from support.builders import (
    SAMPLES,
    A,
    B,
    C,
    assert_input_error,
    build_coco,
    build_csv,
    build_record,
    build_voc,
    build_voc_object,
    get_finding_codes,
)
from support.reference import compute_overlap

import gtkit

CLASSES = ("cat", "dog")


@pytest.fixture
def run_agree(write_file):
    def run_on_datasets(*sets, **options):
        return gtkit.agree(
            [write_file(dataset, f"{name}.json") for name, dataset in zip("abcdefg", sets, strict=False)], **options
        )

    return run_on_datasets


def get_pair_counts(result):
    keys = ("matched", "relabelled", "only_a", "only_b")
    return {(pair["a"], pair["b"]): tuple(pair[key] for key in keys) for pair in result.to_dict()["pairs"]}


def serialize_results(result):
    data = result.to_dict()
    return {key: data[key] for key in data.keys() - {"command", "settings", "findings"}}, result.disputes.to_csv()


def test_metrics_match_hand_computed_values(run_agree):
    first = build_coco(A, B, C, build_record((10, 100, 50, 140), category=2), classes=CLASSES)
    second = build_coco(
        (10, 10, 50, 40), build_record(B, category=2), build_record((10, 100, 50, 140), category=2), classes=CLASSES
    )
    result = run_agree(first, second)
    assert get_pair_counts(result) == {("a", "b"): (2, 1, 1, 0)}
    chance = 2 / 3 * 1 / 3 + 1 / 3 * 2 / 3
    expected = {"f1": 6 / 7, "same_label": 2 / 3, "kappa": (2 / 3 - chance) / (1 - chance), "mean_iou": 2.75 / 3}
    assert result.metrics == pytest.approx(expected | {"alpha": 1 - 7 * 4 / (64 - 16 - 9 - 1)})
    assert result.counts == {"objects": 4, "unanimous": 2, "disputes": 2, "decided": 0, "consensus": 3}
    dispute_rows = result.disputes[["dispute", "a", "b", "proposed"]].values.tolist()
    assert dispute_rows == [["Class, tied", "cat", "dog", "cat"], ["Presence", "cat", "(no object)", "(no object)"]]


@pytest.mark.parametrize("seed", range(8))
def test_pair_metrics_match_reference_matcher_and_scikit_learn(run_agree, seed):
    sets = agreement_reference.generate_annotators(seed, 3)
    for pair, (first_set, second_set) in zip(run_agree(*sets).to_dict()["pairs"], combinations(sets, 2), strict=True):
        shared_images = agreement_reference.list_image_names(first_set) & agreement_reference.list_image_names(
            second_set
        )
        first_objects = [
            record for record in agreement_reference.list_objects(first_set, 0) if record["image_id"] in shared_images
        ]
        second_objects = [
            record for record in agreement_reference.list_objects(second_set, 1) if record["image_id"] in shared_images
        ]
        matches = agreement_reference.match_objects(first_objects, second_objects)
        labels = [[record["category_id"] for record in side] for side in zip(*matches, strict=True)]
        assert pair["matched"] == sum(np.equal(*labels))
        assert (pair["only_a"], pair["only_b"]) == (
            len(first_objects) - len(matches),
            len(second_objects) - len(matches),
        )
        assert pair["mean_iou"] == pytest.approx(np.mean([compute_overlap(*match) for match in matches]))
        assert pair["kappa"] == pytest.approx(cohen_kappa_score(*labels))


@pytest.mark.parametrize(("seed", "count"), [(seed, 2 + seed % 4) for seed in range(12)])
def test_alpha_matches_krippendorff_package(run_agree, seed, count):
    sets = agreement_reference.generate_annotators(seed, count)
    result, reliability_matrix = run_agree(*sets), agreement_reference.build_reliability_matrix(sets)
    assert result.alpha == pytest.approx(krippendorff.alpha(reliability_matrix, level_of_measurement="nominal"))
    for name, alpha in result.classes[["name", "alpha"]].values:
        binary_matrix = np.where(
            np.isnan(reliability_matrix), np.nan, reliability_matrix == agreement_reference.CLASSES.index(name) + 1
        )
        assert alpha == pytest.approx(krippendorff.alpha(binary_matrix, level_of_measurement="nominal"))


@pytest.mark.parametrize("seed", range(6))
def test_annotator_is_scored_against_other_annotators_only(run_agree, seed):
    sets = agreement_reference.generate_annotators(seed, 3 + seed % 3)
    reliability_matrix = agreement_reference.build_reliability_matrix(sets)
    for annotator, row in enumerate(run_agree(*sets).to_dict()["annotators"]):
        expected = Counter()
        for label, others in zip(
            reliability_matrix[annotator], np.delete(reliability_matrix, annotator, axis=0).T, strict=True
        ):
            votes, voter_count = Counter(others[others > 0]), np.sum(others >= 0)
            if 2 * votes.total() > voter_count and label >= 0:
                expected[
                    "missed" if not label else "agreed" if votes[label] == max(votes.values()) else "relabelled"
                ] += 1
            elif label > 0 and voter_count:
                expected["extra" if 2 * votes.total() < voter_count else "undecided"] += 1
        assert Counter({key: row[key] for key in ("missed", "agreed", "relabelled", "extra", "undecided")}) == expected


@pytest.mark.parametrize("seed", range(10))
def test_results_are_independent_of_input_order_with_ties(write_file, seed):
    sets = agreement_reference.generate_annotators(seed, 3, grid=True, images=12)
    expected = serialize_results(gtkit.agree([write_file(dataset, f"{n}.json") for n, dataset in enumerate(sets)]))
    paths = [
        write_file(agreement_reference.shuffle_dataset(dataset, seed + n), f"again/{n}.json")
        for n, dataset in enumerate(sets)
    ]
    assert serialize_results(gtkit.agree(*paths[::-1])) == expected
    renamed = gtkit.agree([write_file(dataset, f"renamed/{2 - n}.json") for n, dataset in enumerate(sets)])
    assert renamed.metrics == pytest.approx(expected[0]["metrics"])
    assert renamed.counts == expected[0]["counts"]


def test_confidence_interval_covers_population_alpha(run_agree):
    """Each of two annotators gives the true one of two classes 90% of the time, so alpha is 1 - 0.18 / 0.5."""
    rng, covered_count = np.random.default_rng(0), 0
    for _ in range(40):
        true_labels = rng.integers(2, size=100)
        labels = [1 + (true_labels + (rng.random(100) < 0.1)) % 2 for _ in "ab"]
        boxes = ([build_record(A, category=c, image=n) for n, c in enumerate(values.tolist(), 1)] for values in labels)
        low, high = run_agree(*(build_coco(*values, classes=CLASSES, images=100) for values in boxes)).intervals[
            "alpha"
        ]
        assert 0.15 < high - low < 0.45
        covered_count += low <= 0.64 <= high
    assert covered_count >= 35


def test_undefined_metrics_are_null(run_agree, validate_schema):
    report = validate_schema("agree", run_agree(build_coco(A), build_coco(A)).to_dict())
    assert report["metrics"] == {"f1": 1, "same_label": 1, "kappa": None, "mean_iou": 1, "alpha": None}
    assert report["intervals"] == {"alpha": None}
    assert set(validate_schema("agree", run_agree(build_coco(), build_coco()).to_dict())["metrics"].values()) == {None}


def test_zero_area_box_is_reported(run_agree):
    result = run_agree(build_coco((5, 5, 5, 5)), build_coco((5, 5, 5, 5)))
    assert (get_pair_counts(result), get_finding_codes(result)) == ({("a", "b"): (0, 0, 1, 1)}, {"empty-box"})


def test_box_size_bias(run_agree):
    wide = build_coco((10, 10, 60, 50), (100, 10, 150, 50))
    bias = run_agree(wide, build_coco(A, B), build_coco(A, B)).annotators["size_bias"].tolist()
    assert bias == pytest.approx([0.25, *[0.8**0.5 - 1] * 2])


def test_image_counts_only_for_assigned_annotators(run_agree):
    both, absent, empty = build_coco(A, build_record(B, image=2), images=2), build_coco(A), build_coco(A, images=2)
    result = run_agree(both, absent, empty)
    assert get_pair_counts(result) == {("a", "b"): (1, 0, 0, 0), ("a", "c"): (1, 0, 1, 0), ("b", "c"): (1, 0, 0, 0)}
    assert result.report.tables["disputes"]().to_records()[0]["b"] is None
    assert get_pair_counts(run_agree(both, absent, all_images=True)) == {("a", "b"): (1, 0, 1, 0)}
    assert len(run_agree(both, absent).consensus) == 2
    assert run_agree(both, absent, empty, common_images=True).counts["disputes"] == 0


def test_crowd_is_matched_as_ordinary_object(run_agree):
    crowd = build_coco(build_record((0, 0, 300, 300), iscrowd=1))
    for sets in permutations([crowd, build_coco(A)]):
        assert get_pair_counts(run_agree(*sets)) == {("a", "b"): (0, 0, 1, 1)}
    assert run_agree(crowd, crowd).consensus.crowd.tolist() == [True]


def test_mixed_formats_align_by_name(write_file):
    write_file(build_voc(build_voc_object((11, 11, 50, 50), "Cat"), filename="x.png"), "voc/x.xml")
    csv_path = write_file(build_csv("image,class,x,y,w,h", ("x", "cat", 10, 10, 40, 40)), "list.csv")
    coco_path = write_file(
        build_coco(build_record(A, category=2), classes=("dog", "cat"), images=["images\\x.jpg"]), "coco.json"
    )
    for sets in permutations([csv_path.parent / "voc", csv_path, coco_path]):
        result = gtkit.agree(*sets)
        assert set(get_pair_counts(result).values()) == {(1, 0, 0, 0)}
        assert result.metrics["mean_iou"] == 1


def test_directories_distinguish_images_with_equal_file_names(run_agree):
    first, second = (
        build_coco(
            A, build_record(value, image=2), build_record(A, image=3), images=["day0/1.jpg", f"{day}/5.jpg", last]
        )
        for value, day, last in ((B, "day1", "7.png"), (C, "day2", "pictures/7.jpg"))
    )
    assert get_pair_counts(run_agree(first, second)) == {("a", "b"): (2, 0, 0, 0)}
    days = [[f"day{day}/{n}.jpg" for n in (1, 2, 3)] for day in (1, 2)]
    sets = (build_coco(A, images=value) for value in (*days, [days[0][0], days[1][0]]))
    assert run_agree(*sets).pairs["images"].tolist() == [0, 1, 1]


def test_image_size_conflict_raises(run_agree):
    landscape = build_coco(A, build_record(B, image=2), images=2)
    portrait = build_coco(A, build_record(C, image=2), images=2)
    portrait["images"][1] |= {"width": 480, "height": 640}
    with assert_input_error("size-conflict", "640x480 in", "480x640 in"):
        run_agree(landscape, portrait)
    assert get_pair_counts(run_agree(landscape, portrait, pred_units="pixels")) == {("a", "b"): (1, 0, 1, 1)}


def test_unrelated_sets_raise(run_agree):
    with assert_input_error("no-common-images", "'1.jpg'", "'x.jpg'"):
        run_agree(build_coco(A), build_coco(A, images=["x.jpg"]))
    records, distant_records = (
        [build_record(corners, image=n) for n in range(1, 41)] for corners in (A, (300, 200, 390, 270))
    )
    with assert_input_error("unrelated-sets", "0 of 40"):
        run_agree(build_coco(*records, images=40), build_coco(*distant_records, images=40))
    with assert_input_error("unrelated-sets", "class"):
        run_agree(build_coco(*records[:6], images=6), build_coco(*distant_records[:6], images=6, classes=["car"]))
    corners = [record | {"bbox": [300, 200, 390, 270]} for record in distant_records]
    with assert_input_error("wrong-layout", "--pred-boxes xyxy"):
        run_agree(build_coco(*distant_records, images=40), build_coco(*corners, images=40))
    assert (
        run_agree(build_coco(*distant_records, images=40), build_coco(*corners, images=40), pred_boxes="xyxy").metrics[
            "f1"
        ]
        == 1
    )


def test_class_name_variants_are_merged_or_reported(run_agree):
    assert get_pair_counts(
        run_agree(build_coco(A, classes=["traffic light"]), build_coco(A, classes=["traffic_light"]))
    ) == {("a", "b"): (1, 0, 0, 0)}
    with assert_input_error("similar-classes", "--rename car=cars"):
        run_agree(build_coco(A, classes=["car"]), build_coco(A, classes=["cars"]))
    with assert_input_error("no-common-classes", "--rename"):
        run_agree(build_coco(A), build_coco(A, classes=["gato"]))


def test_rename_option_and_tables_without_classes(run_agree, write_file):
    sets = build_coco(A, classes=["traffic light"]), build_coco(A, classes=["trafficlight"])
    assert get_pair_counts(run_agree(*sets, rename={"trafficlight": "traffic light"})) == {("a", "b"): (1, 0, 0, 0)}
    classless_table = write_file(build_csv("image,x,y,w,h", ("1.jpg", 10, 10, 40, 40)), "b.csv")
    result = gtkit.agree(
        write_file(build_coco(A, build_record(B, image=2), images=2), "a.json"), classless_table, missing_images="skip"
    )
    assert (get_pair_counts(result), "absent-images" in get_finding_codes(result)) == ({("a", "b"): (1, 0, 0, 0)}, True)
    with assert_input_error("class-needed"):
        gtkit.agree(write_file(build_coco(A, build_record(B, category=2), classes=CLASSES)), classless_table)


def test_by_splits_table_by_column(write_file):
    rows = [("1.jpg", "cat", 10, 10, 40, 40, "one"), ("1.jpg", "dog", 10, 10, 40, 40, "two")]
    result = gtkit.agree(write_file(build_csv("image,class,x,y,w,h,annotator", *rows)), by="annotator")
    assert get_pair_counts(result) == {("one", "two"): (0, 1, 0, 0)}


def test_classes_option_filters_objects(run_agree):
    sets = build_coco(A, build_record(B, category=2), classes=CLASSES), build_coco(A, classes=CLASSES)
    assert get_pair_counts(run_agree(*sets, classes="Dog")) == {("a", "b"): (0, 0, 1, 0)}
    with assert_input_error("unknown-class", "'owl'"):
        run_agree(*sets, classes="owl")


def test_by_splits_on_annotation_field(run_agree):
    dataset = build_coco(
        build_record(A, rater_id=1), build_record(A, rater_id="2"), build_record(B, image=2, rater_id=1), images=2
    )
    with assert_input_error("missing-images", "--all-images"):
        run_agree(dataset, by="rater_id")
    assert get_pair_counts(run_agree(dataset, by="rater_id", missing_images="skip")) == {("1", "2"): (1, 0, 0, 0)}
    assert get_pair_counts(run_agree(dataset, by="rater_id", all_images=True)) == {("1", "2"): (1, 0, 1, 0)}
    dataset["images"] = [image | {"rater_list": [1, 2]} for image in dataset["images"]]
    assert get_pair_counts(run_agree(dataset, by="rater_id")) == {("1", "2"): (1, 0, 1, 0)}


def test_by_splits_on_image_field(run_agree):
    dataset = build_coco(
        A, build_record(A, image=2), build_record(B, image=3), images=["x.jpg", "x.jpg", "y.jpg", "y.jpg"]
    )
    for image, name in zip(dataset["images"], ["one", "two", "One ", "two"], strict=True):
        image["labeller"] = name
    assert get_pair_counts(run_agree(dataset, by="labeller")) == {("One", "two"): (1, 0, 1, 0)}


def test_invalid_arguments_raise(run_agree):
    with assert_input_error("annotator-count", "--by"):
        run_agree(build_coco(A))
    with assert_input_error("unknown-field", "'who'"):
        run_agree(build_coco(A), by="who")
    with assert_input_error("bad-field", "annotation 3"):
        run_agree(build_coco(build_record(A, who="x"), build_record(A, who="y"), B), by="who")
    with assert_input_error("annotator-count", "501"):
        run_agree(build_coco(*[A] * 501), by="id")
    for options in ({"by": "who"}, {"quorum": 3}, {"quorum": 0}):
        with assert_input_error("bad-option"):
            run_agree(build_coco(A), build_coco(A), **options)


@pytest.mark.parametrize("geometry", ["polygon", "mask"])
def test_segmentations_are_matched_and_written_to_consensus(run_agree, tmp_path, geometry):
    upper, lower = [[10, 10, 50, 10, 10, 50]], [[50, 50, 50, 10, 10, 50]]
    sets = [build_coco(build_record(A, segmentation=segmentation)) for segmentation in (upper, upper, lower)]
    assert run_agree(*sets).counts["disputes"] == 0
    result = run_agree(*sets, geometry=geometry)
    assert get_pair_counts(result) == {("a", "b"): (1, 0, 0, 0), ("a", "c"): (0, 0, 1, 1), ("b", "c"): (0, 0, 1, 1)}
    (written,) = json.loads(result.save_consensus(tmp_path / "out.json")[0].read_text())["annotations"]
    assert (written["segmentation"], written["area"]) == (upper, pytest.approx(800, abs=25))


def test_cli_writes_all_output_formats(run_cli, validate_schema, tmp_path):
    outputs = [
        argument for extension in ("xlsx", "json", "csv") for argument in ("-o", tmp_path / f"report.{extension}")
    ]
    run = run_cli("agree", SAMPLES / "labellers" / "*.json", *outputs, "--consensus", tmp_path / "voc", "--json")
    data = validate_schema("agree", json.loads(run.stdout))
    assert [pair["images"] for pair in data["pairs"]] == [24, 20, 20]
    assert len(gtkit.load(tmp_path / "voc")) == data["counts"]["consensus"]
    assert len((tmp_path / "report-disputes.csv").read_text().splitlines()) == data["counts"]["disputes"] + 1
    assert str(tmp_path) not in run.stdout
    assert '"hasty" is furthest from the others' in run_cli("agree", SAMPLES / "labellers").stdout


def test_lvis_results_are_independent_of_annotation_order(shared_data_directory, write_file):
    path = next((shared_data_directory / "lvis-two-annotators").glob("lvis*.json"))
    reversed_dataset = json.loads(path.read_text("utf-8"))
    reversed_dataset["annotations"].reverse()
    results = [gtkit.agree(source, by="rater_id") for source in (path, write_file(reversed_dataset))]
    assert get_pair_counts(results[0]) == {("r1", "r2"): (1398, 2, 1751 - 1400, 1770 - 1400)}
    assert serialize_results(results[0]) == serialize_results(results[1])


def test_dict_keys_name_annotators(write_file):
    result = gtkit.agree({"zoe": write_file(build_coco(A, B)), "al": write_file(build_coco(A))})
    assert get_pair_counts(result) == {("al", "zoe"): (1, 0, 0, 1)}
    assert "With a single class" in result.to_dict()["summary"][2]
