"""`diff`: change types, tolerance, class renames and global shifts."""

import json
import random
import subprocess
import sys
import zipfile
from itertools import permutations

import pytest
from support import agreement_reference
from support.builders import (
    SAMPLES,
    A,
    B,
    C,
    assert_input_error,
    build_coco,
    build_record,
    build_voc,
    build_voc_object,
    get_finding_codes,
)

import gtkit

CLASSES = ("cat", "dog")
D = (300, 10, 340, 50)


@pytest.fixture
def run_diff(write_file):
    return lambda old, new, **options: gtkit.diff(write_file(old), write_file(new), **options)


def get_nonzero_counts(result):
    return {key: count for key, count in result.counts.items() if count}


def get_class_changes(result):
    return [tuple(change.values()) for change in result.to_dict()["class_changes"]]


def test_each_change_type_lists_old_and_new_values(run_diff, validate_schema):
    lower_box = (10, 200, 50, 240)
    old = build_coco(A, B, C, D, lower_box, classes=CLASSES)
    new = build_coco(
        A,
        (104, 10, 140, 50),
        build_record(C, category=2),
        (400, 10, 430, 50),
        build_record(lower_box, iscrowd=1),
        classes=CLASSES,
    )
    data = validate_schema("diff", run_diff(old, new).to_dict())
    assert data["counts"] == {"unchanged": 2, "moved": 1, "relabelled": 1, "added": 1, "removed": 1}
    keys = ("change", "old_class", "new_class", "old_x", "new_x", "shift", "iou", "new_flags")
    assert [tuple(row[key] for key in keys) for row in data["changes"]] == [
        ("Relabelled", "cat", "dog", 200, 200, None, None, None),
        ("Moved", "cat", "cat", 100, 104, 4, 0.9, None),
        ("Flag changed", "cat", "cat", 10, 10, None, None, "crowd"),
        ("Removed", "cat", None, 300, None, None, None, None),
        ("Added", None, "cat", None, 400, None, None, None),
    ]


def test_tolerance_applies_to_tiny_boxes(run_diff):
    old = build_coco(A, (5, 5, 7, 7), (90, 90, 90, 90))
    new = build_coco((11, 9.4, 51, 50.3), (6, 6, 8, 8), (90, 90, 90, 90))
    assert get_nonzero_counts(run_diff(old, new)) == {"unchanged": 3}
    assert get_nonzero_counts(run_diff(old, new, tolerance=0)) == {"unchanged": 1, "moved": 1, "added": 1, "removed": 1}
    assert get_nonzero_counts(run_diff(build_coco(A), build_coco((10, 10, 51.1, 50)))) == {"moved": 1}
    with assert_input_error("bad-option", "--tolerance"):
        run_diff(old, new, tolerance=-1)


def test_moves_are_detected_in_normalized_boxes_without_image_size(write_file):
    old = write_file("0 0.5 0.5 0.2 0.2\n0 0.2 0.2 0.1 0.1\n", "old/1.txt")
    new = write_file("0 0.5002 0.5 0.2 0.2\n0 0.21 0.2 0.1 0.1\n3 0.8 0.8 0.1 0.1\n", "new/1.txt")
    assert get_nonzero_counts(gtkit.diff(old.parent, new.parent)) == {"unchanged": 1, "moved": 1, "added": 1}
    assert get_nonzero_counts(gtkit.diff(old.parent, new.parent, image_size="50x50")) == {"unchanged": 2, "added": 1}
    with assert_input_error("no-image-size"):
        gtkit.agree(old.parent, new.parent).save_consensus(old.parent.parent / "out.json")


def test_flag_is_compared_only_if_both_formats_record_it(write_file, run_diff):
    def write_voc(name, extra):
        return write_file(build_voc(build_voc_object((10, 10, 50, 50), extra=extra)), f"{name}/1.xml").parent

    difficult, unflagged = write_voc("hard", "<difficult>1</difficult>"), write_voc("easy", "")
    assert gtkit.diff(difficult, unflagged).changes[["old_flags", "new_flags"]].values.tolist() == [
        ["difficult", "none"]
    ]
    exported = gtkit.diff(difficult, write_file(build_coco(A)))
    assert (get_nonzero_counts(exported), exported.details["flag_changed"]) == ({"unchanged": 1}, 0)
    assert "unrecorded-flag" in get_finding_codes(exported)
    duplicates = [build_record(A, attributes={"occluded": value}) for value in (True, False)]
    assert run_diff(build_coco(*duplicates), build_coco(*duplicates[::-1])).details["flag_changed"] == 0
    assert run_diff(build_coco(duplicates[0]), build_coco(duplicates[1])).details["flag_changed"] == 1


def test_added_and_removed_images_include_their_objects(run_diff):
    old = build_coco(A, build_record(B, image=2), images=["a/1.jpg", "a/2.jpg"])
    new = build_coco(A, build_record(B, image=2), build_record(C, image=2), images=["a/1.jpg", "b/2.jpg", "b/3.jpg"])
    result = run_diff(old, new)
    assert get_nonzero_counts(result) == {"unchanged": 1, "added": 2, "removed": 1}
    assert (result.details["added_with_image"], result.details["removed_with_image"]) == (2, 1)
    assert result.to_dict()["images"] == {"added": ["b/2.jpg", "b/3.jpg"], "removed": ["a/2.jpg"], "resized": []}
    stems = new | {"images": [image | {"file_name": image["file_name"][:-4]} for image in new["images"]]}
    assert get_nonzero_counts(run_diff(old, stems)) == get_nonzero_counts(result)
    assert get_nonzero_counts(run_diff(old, new, common_images=True)) == {"unchanged": 1}


def test_resized_image_is_excluded_from_object_changes(run_diff):
    old = build_coco(A, build_record(B, image=2), images=2)
    new = build_coco(A, build_record((50, 5, 70, 25), image=2), images=2)
    new["images"][1] |= {"width": 320, "height": 240}
    result = run_diff(old, new)
    assert (get_nonzero_counts(result), result.to_dict()["images"]["resized"]) == ({"unchanged": 1}, ["2.jpg"])


def test_class_rename_or_merge_is_reported_once(run_diff):
    old = build_coco(
        A, B, build_record(C, category=2), build_record(D, category=3), classes=("cat", "dog", "puppy", "yak")
    )
    new = build_coco(A, B, build_record(C, category=2), build_record(D, category=2), classes=("kitten", "dog", "owl"))
    result = run_diff(old, new)
    expected = [("renamed", "cat", "kitten", 2), ("merged", "puppy", "dog", 1)]
    assert get_class_changes(result) == [*expected, ("added", None, "owl", 0), ("removed", "yak", None, 0)]
    assert (get_nonzero_counts(result), len(result.changes)) == ({"unchanged": 1, "relabelled": 3}, 0)
    assert (
        get_class_changes(
            run_diff(build_coco(A, classes=CLASSES), build_coco(build_record(A, category=2), classes=CLASSES))
        )
        == []
    )
    split = run_diff(build_coco(A, B), build_coco(A, build_record(B, category=2), classes=("lion", "tiger")))
    assert ({change[0] for change in get_class_changes(split)}, len(split.changes)) == ({"added", "removed"}, 2)


def test_flipped_axis_is_reported_as_moves(run_diff):
    sizes = [(20 + n, 30 + 2 * n) for n in range(12)]
    old, new = (
        build_coco(
            *(build_record((10, top(h), 10 + w, top(h) + h), image=n) for n, (w, h) in enumerate(sizes, 1)), images=12
        )
        for top in (lambda h: 10, lambda h: 470 - h)
    )
    result = run_diff(old, new)
    assert get_nonzero_counts(result) == {"moved": 12}
    assert "Every box moved" in result.to_dict()["summary"][0]
    assert "only up or down" in result.to_dict()["summary"][2]
    repeated_sizes = [[(50 * n, top, 50 * n + 20 + n % 12, top + 40) for n in range(24)] for top in (0, 100)]
    result = run_diff(build_coco(*repeated_sizes[0]), build_coco(*repeated_sizes[1]))
    assert (get_nonzero_counts(result), result.details["possibly_moved"]) == ({"added": 24, "removed": 24}, 0)
    single = run_diff(build_coco(A), build_coco(B))
    assert (get_nonzero_counts(single), single.details["possibly_moved"]) == ({"added": 1, "removed": 1}, 1)


@pytest.mark.parametrize("geometry", ["polygon", "mask"])
def test_reshaped_segmentation_counts_as_moved(run_diff, geometry):
    square, concave = [10, 10, 90, 10, 90, 90, 10, 90], [10, 10, 90, 10, 90, 90, 50, 50, 10, 90]
    old, new, shifted = (
        build_coco(build_record((10, 10, 90, 90), segmentation=[ring]))
        for ring in (square, concave, [n + 1 for n in square])
    )
    assert (
        get_nonzero_counts(run_diff(old, new))
        == get_nonzero_counts(run_diff(old, shifted, geometry=geometry))
        == {"unchanged": 1}
    )
    assert get_nonzero_counts(run_diff(old, new, geometry=geometry)) == {"moved": 1}


@pytest.mark.parametrize("geometry", ["polygon", "mask"])
def test_thin_polygon_rotated_within_its_box_is_changed(run_diff, geometry):
    falling, rising = [10, 10, 11, 10, 90, 90, 89, 90], [90, 10, 89, 10, 10, 90, 11, 90]
    old, new = (build_coco(build_record((10, 10, 90, 90), segmentation=[ring])) for ring in (falling, rising))
    assert get_nonzero_counts(run_diff(old, new, geometry=geometry)) == {"added": 1, "removed": 1}


@pytest.mark.parametrize("seed", range(8))
def test_counts_match_reference_matcher(run_diff, seed):
    old, new = agreement_reference.generate_annotators(seed, 2)
    old_objects, new_objects = agreement_reference.list_objects(old, 0), agreement_reference.list_objects(new, 1)
    matches = agreement_reference.match_objects(old_objects, new_objects)
    same_class_count = sum(a["category_id"] == b["category_id"] for a, b in matches)
    expected = {
        "relabelled": len(matches) - same_class_count,
        "added": len(new_objects) - len(matches),
        "removed": len(old_objects) - len(matches),
    }
    assert run_diff(old, new, tolerance=0).counts == {"unchanged": 0, "moved": same_class_count} | expected


@pytest.mark.parametrize("seed", range(20))
def test_changes_are_symmetric_and_order_independent_with_ties(run_diff, seed):
    def list_changes(result, sides):
        columns = [f"{side}_{key}" for side in sides for key in ("class", "x", "y")]
        return sorted(map(str, result.changes[["image", *columns]].values.tolist()))

    old, new = agreement_reference.generate_annotators(seed, 2, grid=True, images=30)
    mirrored = run_diff(
        agreement_reference.shuffle_dataset(new, seed), agreement_reference.shuffle_dataset(old, seed + 1)
    )
    assert list_changes(run_diff(old, new), ("old", "new")) == list_changes(mirrored, ("new", "old"))


def test_dense_image_is_fully_matched(run_diff):
    """Each box overlaps its neighbours above the IoU threshold, so every row of the grid is one connected component."""
    rng = random.Random(0)
    corners = [(5 * (n % 200), 30 * (n // 200)) for n in range(10_000)]
    old, new = ([(x + dx, y, x + dx + 30, y + 20) for x, y in rng.sample(corners, len(corners))] for dx in (0, 2))
    assert get_nonzero_counts(run_diff(build_coco(*old), build_coco(*new))) == {"moved": 10_000}


def test_cli_writes_all_output_formats(run_cli, validate_schema, tmp_path):
    outputs = [
        argument for extension in ("xlsx", "json", "csv") for argument in ("-o", tmp_path / f"report.{extension}")
    ]
    run = run_cli("diff", SAMPLES / "versions" / "v1.json", SAMPLES / "versions" / "v2.json", *outputs)
    assert '"pedestrian" was renamed to "person"' in run.stdout
    counts = validate_schema("diff", json.loads((tmp_path / "report.json").read_text()))["counts"]
    assert sum(counts.values()) - counts["added"] == len(gtkit.load(SAMPLES / "versions" / "v1.json"))
    assert (
        run_cli("diff", SAMPLES / "street" / "voc", SAMPLES / "street" / "truth.json", "-o", outputs[1]).exit_code == 0
    )


def test_samples_match_generator_output(tmp_path):
    subprocess.run([sys.executable, SAMPLES / "make_peer_samples.py", tmp_path], check=True)
    generated = {path.relative_to(tmp_path): path.read_text() for path in tmp_path.rglob("*.json")}
    assert len(generated) == 5
    assert generated == {name: (SAMPLES / name).read_text() for name in generated}


def test_taco_versions_match_expected_changes(shared_data_directory):
    first, second, third = sorted((shared_data_directory / "taco-versions").glob("annotations*.json"))
    result = gtkit.diff(first, second)
    assert get_nonzero_counts(result) == {
        "unchanged": 1787,
        "relabelled": 1795 - 1787,
        "added": 2152 - 1795,
        "removed": 1827 - 1795,
    }
    assert ("added", None, "Cigarette", 325) in get_class_changes(result)
    result = gtkit.diff(second, third)
    assert result.to_dict()["summary"][0].startswith("Nearly every box moved")
    assert get_class_changes(result) == [("renamed", "Plastic drink bottle", "Clear plastic bottle", 158)]
    assert result.details["added_with_image"] == 4784 - 2152


def test_format_conversion_is_not_a_change(shared_data_directory):
    copies = shared_data_directory / "voc2012-100-multiformat" / "gts"
    names = ("pascalvoc_format", "coco_format_v1", "coco_format_v2", "yolo_format", "imagenet_format")
    sets = [gtkit.load(copies / name) for name in names]
    assert [get_nonzero_counts(gtkit.diff(*pair)) for pair in permutations(sets, 2)] == [{"unchanged": 273}] * 20


def test_agree_and_diff_embed_gallery_with_images_option(tmp_path):
    versions, image_directory = sorted((SAMPLES / "versions").iterdir()), SAMPLES / "street" / "pictures"
    for command in (gtkit.agree, gtkit.diff):
        with zipfile.ZipFile(command(*versions, images=image_directory).save(tmp_path / "report.xlsx")[0]) as archive:
            assert any(name.startswith("xl/media/") for name in archive.namelist())


def test_size_matching_applies_only_to_global_shift(run_diff):
    def build_dataset(get_corner):
        corners = [(*get_corner(n), n) for n in range(1, 21)]
        return build_coco(*(build_record((x, y, x + 40 + n, y + 40 + n), image=n) for x, y, n in corners), images=20)

    old, unmatched_counts = build_dataset(lambda n: (10, 10)), {"added": 20, "removed": 20}
    assert get_nonzero_counts(run_diff(old, build_dataset(lambda n: (110, 90)))) == {"moved": 20}
    assert get_nonzero_counts(run_diff(old, build_dataset(lambda n: (100 + 9 * n, 300 - 7 * n)))) == unmatched_counts
    assert get_nonzero_counts(run_diff(old, build_dataset(lambda n: (14, 10)), iou=0.95)) == unmatched_counts


def test_versions_with_equal_file_names_get_distinct_names(write_file, run_cli):
    run = run_cli("diff", write_file(build_coco(A), "v1/labels.json"), write_file(build_coco(A), "v2/labels.json"))
    assert "From v1/labels.json to v2/labels.json." in run.stdout
