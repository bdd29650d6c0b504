"""Merging, selecting, splitting and repairing in `convert`."""

import json
import random

import pytest
import shapely
from support.builders import A, B, C, assert_input_error, build_coco, build_record, build_voc, get_finding_codes
from support.conversion import OUTPUT_NAMES, convert_to, get_dropped_counts, list_change_codes, list_objects

import gtkit


def get_split_members(path):
    images = gtkit.load(path).images
    stems = [name.rpartition("/")[2].removesuffix(".jpg") for name in images.display_names]
    return {
        name: {stem for stem, is_in in zip(stems, mask, strict=True) if is_in} for name, mask in images.splits.items()
    }


def test_merge_joins_classes_by_name_and_renumbers_ids(write_file, tmp_path):
    first = write_file(build_coco(build_record(A, category=2), classes=("dog", "cat")))
    second = write_file(build_coco(B, build_record(C, category=2), classes=("cat", "ant"), images=["2.jpg"]))
    result = convert_to("coco", [first, second], tmp_path)
    dataset = json.loads(result.path.read_text())
    assert [(item["id"], item["name"]) for item in dataset["categories"]] == [(1, "dog"), (2, "cat"), (3, "ant")]
    assert [(item["id"], item["image_id"], item["category_id"]) for item in dataset["annotations"]] == [
        (1, 1, 2),
        (3, 2, 2),
        (2, 2, 3),
    ]
    assert list_change_codes(result) == ["class-id", "id", "image-id"]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("merge", [("1.jpg", 10), ("1.jpg", 100), ("1.jpg", 200)]),
        ("first", [("1.jpg", 10), ("1.jpg", 100)]),
        ("last", [("1.jpg", 10), ("1.jpg", 200)]),
        ("separate", [("a/1.jpg", 10), ("a/1.jpg", 100), ("b/1.jpg", 10), ("b/1.jpg", 200)]),
    ],
)
def test_shared_image_needs_policy(write_file, tmp_path, policy, expected):
    sets = [write_file(build_coco(A, B), "a.json"), write_file(build_coco(A, C), "b.json")]
    with assert_input_error("repeated-image", "--shared-images"):
        convert_to("coco", sets, tmp_path)
    objects = list_objects(convert_to("coco", sets, tmp_path, shared_images=policy).path)
    assert [(image, left) for image, _name, left, *_rest in objects] == expected


def test_identical_image_is_written_once_unless_sizes_differ(write_file, tmp_path):
    source = write_file(build_coco(A, B))
    result = convert_to("coco", [source, convert_to("yolo", source, tmp_path).path], tmp_path)
    assert (list_objects(result.path), "shared-image" in list_change_codes(result)) == (list_objects(source), True)
    resized = build_coco(A, B)
    resized["images"][0]["width"] = 800
    with assert_input_error("size-conflict", "separate"):
        convert_to("coco", [source, write_file(resized)], tmp_path, shared_images="merge")


def test_similar_names_are_different_images(write_file, tmp_path):
    sets = [write_file(build_coco(A, images=[name])) for name in ("x/1.jpg", "y/1.jpg", "x/1.png", "x/01.jpg")]
    assert convert_to("coco", sets, tmp_path).counts == {"images": 4, "annotations": 4, "classes": 1}


def test_partial_scores_are_listed_as_dropped(write_file, tmp_path):
    sets = [write_file(build_coco(A)), write_file(build_coco(build_record(B, 0.5), images=["2.jpg"]))]
    result = convert_to("coco", sets, tmp_path)
    assert (get_dropped_counts(result), "dropped-data" in get_finding_codes(result)) == ({"score": 1}, True)


def test_classes_are_renamed_and_selected(write_file, tmp_path):
    records = [build_record(box, category=number) for number, box in enumerate((A, B, C), 1)]
    source = write_file(build_coco(*records, classes=("ant", "cat", "dog")))
    result = convert_to("yolo", source, tmp_path, rename={"cat": "pet", "dog": "pet"}, classes=["pet"])
    assert gtkit.load(result.path).class_counts == {"pet": 2}


@pytest.fixture
def imbalanced_dataset():
    """Images 1-10 have a rare class, 1-80 a common one, and 81-100 are empty."""
    records = [build_record(A, image=image) for image in range(1, 81)]
    records += [build_record(B, image=image, category=2) for image in range(1, 11)]
    return build_coco(*records, classes=("common", "rare"), images=100)


@pytest.mark.parametrize("target", OUTPUT_NAMES)
def test_split_is_stratified_and_survives_conversion(imbalanced_dataset, write_file, tmp_path, target):
    path = convert_to(target, write_file(imbalanced_dataset), tmp_path, split="80/10/10").path
    members = get_split_members(path)
    counts = {
        name: [sum(int(stem) <= limit for stem in stems) for limit in (10, 80, 100)] for name, stems in members.items()
    }
    assert counts == {"train": [8, 64, 80], "val": [1, 8, 10], "test": [1, 8, 10]}
    assert len(gtkit.load(path, image_set="val").images) == 10
    assert get_split_members(convert_to("csv", path, tmp_path / "again").path) == members


def test_split_depends_on_seed_and_not_on_order(imbalanced_dataset, write_file, tmp_path):
    def split_dataset(seed):
        return get_split_members(
            convert_to("csv", write_file(imbalanced_dataset), tmp_path, split=(0.7, 0.3), seed=seed).path
        )

    expected = split_dataset(1)
    random.Random(0).shuffle(imbalanced_dataset["annotations"])
    assert split_dataset(1) == expected != split_dataset(2)


def test_directory_with_file_per_split_round_trips(imbalanced_dataset, write_file, tmp_path):
    directory = gtkit.convert(write_file(imbalanced_dataset), to="coco", output=tmp_path / "coco", split="80/20").path
    assert sorted(path.name for path in directory.glob("*.json")) == ["train.json", "val.json"]
    members = get_split_members(convert_to("voc", directory, tmp_path).path)
    assert members["val"] == {name.removesuffix(".jpg") for name in gtkit.load(directory / "val.json").images.names}


def test_voc_image_lists_become_splits(write_file, tmp_path):
    for stem, split in (("a", "train"), ("b", "val")):
        write_file(build_voc(filename=f"{stem}.jpg"), f"voc/Annotations/{stem}.xml")
        write_file(f"{stem}\n", f"voc/ImageSets/Main/{split}.txt")
    assert get_split_members(convert_to("cvat", tmp_path / "voc", tmp_path).path) == {"train": {"a"}, "val": {"b"}}


@pytest.mark.parametrize("options", [{"split": "80"}, {"split": "80/30/10"}, {"split": "x/y"}, {"pred_boxes": "xyxy"}])
def test_invalid_option_raises(write_file, tmp_path, options):
    with assert_input_error("bad-option"):
        convert_to("coco", write_file(build_coco(A)), tmp_path, **options)


def test_fix_repairs_only_unambiguous_problems(write_file, tmp_path):
    records = [
        A,
        A,
        build_record(A, ignore=1),
        build_record((140, 50, 100, 10), id=1),
        build_record((600, 400, 700, 440), segmentation=[[600, 400, 700, 400, 700, 440, 600, 440]], area=4000),
        build_record(C, segmentation=[[200, 10, 240, 50, 240, 10, 200, 50]], area=0),
        build_record((700, 10, 740, 50)),
    ]
    result = convert_to("coco", write_file(build_coco(*records)), tmp_path, fix=True)
    assert list_change_codes(result) == ["clipped", "duplicate", "id", "inverted", "polygon"]
    written = json.loads(result.path.read_text())["annotations"]
    assert [(record["bbox"], record["area"]) for record in written[2:5]] == [
        ([100, 10, 40, 40], 1600),
        ([600, 400, 40, 40], 1600),
        ([200, 10, 40, 40], 800),
    ]
    remaining_codes = {"outside-image", "duplicate", "ignore-flag"}
    assert (get_finding_codes(gtkit.check(result.path)), get_finding_codes(result)) == (
        remaining_codes,
        {"outside-image"},
    )


def test_fix_keeps_hole_of_self_touching_polygon(write_file, tmp_path):
    keyhole = [10, 10, 50, 10, 50, 50, 10, 50, 10, 10, 20, 20, 20, 40, 40, 40, 40, 20, 20, 20]
    result = convert_to("coco", write_file(build_coco(build_record(A, segmentation=[keyhole]))), tmp_path, fix=True)
    (record,) = json.loads(result.path.read_text())["annotations"]
    parts = [shapely.Polygon(zip(ring[::2], ring[1::2], strict=True)) for ring in record["segmentation"]]
    assert (all(part.is_valid for part in parts), shapely.union_all(parts).area) == (True, 40 * 40 - 20 * 20)


def test_fix_does_not_clip_boxes_in_wrong_format(write_file, tmp_path):
    records = [{"image_id": 1, "category_id": 1, "bbox": [400 + shift, 300, 500 + shift, 400]} for shift in range(4)]
    with assert_input_error("wrong-layout", "--truth-boxes xyxy"):
        convert_to("coco", write_file(build_coco(*records)), tmp_path, fix=True)


def test_fix_leaves_no_repairable_problem_in_taco(shared_data_directory, tmp_path):
    source = shared_data_directory / "taco-versions" / "annotations_2019-12-19.json"
    result = convert_to("coco", source, tmp_path, fix=True)
    assert result.counts == {"images": 1500, "annotations": 4784, "classes": 60}
    assert {f.code for f in gtkit.check(result.path).findings if f.severity != "info"} == {"conflicting-classes"}


def test_command_line_reports_changes(write_file, tmp_path, run_cli, validate_schema):
    arguments = ["convert", write_file(build_coco(A, A)), "--to", "voc", "-o", tmp_path / "out", "--fix"]
    assert "Duplicate removed" in run_cli(*arguments).output
    assert "Duplicado eliminado" in run_cli(*arguments, "--lang", "es").output
    report = validate_schema("convert", json.loads(run_cli(*arguments, "--json", "--split", "50/50").stdout))
    assert [(change["code"], change["record"]) for change in report["changes"]] == [("duplicate", 2)]


def test_report_can_be_saved_but_not_over_output(write_file, tmp_path):
    result = convert_to("coco", write_file(build_coco(A, A)), tmp_path, fix=True)
    assert all(path.exists() for path in result.save(*(tmp_path / f"report.{end}" for end in ("xlsx", "html", "csv"))))
    with assert_input_error("bad-output"):
        result.save(result.path)
