"""What survives a conversion to each format."""

import csv
import json
import random

import globox
import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from support.builders import STREET, A, B, C, assert_input_error, build_coco, build_record
from support.conversion import OUTPUT_NAMES, assert_no_difference, convert_to, get_dropped_counts, list_objects

import gtkit
from gtkit.core.object_flags import get_flag

CLASSES = ("cat", "a & <b>", "=1+1", "'-x", 'no, "yes"', "señal", "007")
IMAGES = ["a.jpg", "a.png", "day 1/b.jpg", "day 2/b.jpg", "@c.jpg", "año.jpg", "test.jpg", "classes.jpg"]
TRIANGLE = [10, 10, 50, 10, 30, 50]


def generate_dataset(seed):
    generator, records = random.Random(seed), []
    for _record in range(40):
        left, top = generator.uniform(0, 500), generator.uniform(0, 380)
        right, bottom = left + generator.uniform(2, 130), top + generator.uniform(2, 90)
        polygon = {"segmentation": [[left, top, right, top, right, bottom]]} if seed % 2 or left < 200 else {}
        image, category = generator.choice([1, 2, 3, 4, 5, 6, 8]), generator.randint(1, len(CLASSES))
        flags = {"ignore": int(generator.random() < 0.2), "attributes": {"occluded": generator.random() < 0.3}}
        records.append(build_record((left, top, right, bottom), image=image, category=category, **polygon, **flags))
    return build_coco(*records, classes=CLASSES, images=IMAGES)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("target", OUTPUT_NAMES)
def test_generated_sets_round_trip(write_file, tmp_path, target, seed):
    source = write_file(generate_dataset(seed))
    assert_no_difference(source, convert_to(target, source, tmp_path).path, 40)


@pytest.mark.parametrize("target", OUTPUT_NAMES)
def test_real_set_round_trips(shared_data_directory, tmp_path, target):
    source = shared_data_directory / "coco-val2014-100" / "instances_val2014_100.json"
    assert_no_difference(source, convert_to(target, source, tmp_path).path, 839)


@pytest.mark.parametrize("target", OUTPUT_NAMES)
def test_scores_survive(write_file, tmp_path, target):
    source = write_file(build_coco(build_record(A, 0.123456789), build_record(B, 1.0)))
    assert gtkit.load(convert_to(target, source, tmp_path).path).score.tolist() == [0.123456789, 1]


@pytest.mark.parametrize("target", OUTPUT_NAMES)
def test_flags_and_fields_survive_or_are_listed(write_file, tmp_path, target):
    records = [build_record(A, iscrowd=1, color="red"), build_record(B, ignore=1, attributes={"occluded": True})]
    result = convert_to(target, write_file(build_coco(*records, build_record(C, tags=[1]))), tmp_path)
    output, dropped = gtkit.load(result.path), get_dropped_counts(result)
    assert output.crowd.tolist() == ["crowd" not in dropped, False, False]
    assert ("crowd" in dropped, "tags" in dropped) == (target in ("voc", "yolo"), target not in ("coco", "labelme"))
    if target == "yolo":
        assert dropped.items() >= {"difficult": 1, "color": 1, "occluded": 1, "image_size": 1}.items()
    else:
        assert output.ignored.tolist() == [True, True, False]
        assert output.fields.get("color") == ["red", None, None]
        assert get_flag(output, "occluded").tolist() == [False, True, False]
        assert output.images.sizes.tolist() == [[640, 480]]


@pytest.mark.parametrize("target", ["coco", "cvat", "labelme"])
def test_masks_and_polygon_parts_survive(write_file, tmp_path, target):
    pixels = np.zeros((480, 640), np.uint8, order="F")
    pixels[10:50, 100:140], pixels[20:30, 110:130] = 1, 0
    mask = {"size": [480, 640], "counts": coco_mask.encode(pixels)["counts"].decode()}
    parts = [[10, 10, 20, 10, 20, 20], [40, 40, 50, 40, 50, 50]]
    source = write_file(build_coco(build_record(A, segmentation=parts), build_record(B, segmentation=mask)))
    dataset = COCO(gtkit.convert(convert_to(target, source, tmp_path).path, output=tmp_path / "back.json").path)
    polygon_record, mask_record = dataset.dataset["annotations"]
    assert (polygon_record["segmentation"], polygon_record["area"], mask_record["area"]) == (parts, 100, 1400)
    assert (dataset.annToMask(mask_record) == pixels).all()


@pytest.mark.parametrize("target", ["yolo", "cvat", "labelme"])
def test_polygon_that_would_move_box_is_dropped(write_file, tmp_path, target):
    source = write_file(build_coco(build_record(B, segmentation=[TRIANGLE])))
    result = convert_to(target, source, tmp_path)
    assert get_dropped_counts(result)["segmentation"] == 1
    assert_no_difference(source, result.path, 1)


def test_shapes_option_selects_yolo_line_type(write_file, tmp_path):
    source = write_file(build_coco(build_record(A, segmentation=[TRIANGLE]), B))
    for shapes, expected_counts in ((None, [5, 5]), ("polygons", [7, 9]), ("boxes", [5, 5])):
        text = (convert_to("yolo", source, tmp_path, shapes=shapes).path / "labels" / "1.txt").read_text()
        assert [len(line.split()) for line in text.splitlines()] == expected_counts


def test_coco_keeps_ids_fields_and_metadata(write_file, tmp_path):
    dataset = build_coco(
        build_record(A, image=7, category=3, id=9, area=5, iscrowd=0, keypoints=[1, 2, 2]), classes="é"
    )
    dataset["images"][0] |= {"id": 7, "license": 1}
    dataset["categories"][0] |= {"id": 3, "supercategory": "animal"}
    dataset |= {"licenses": [{"id": 1}], "info": {"year": 2020}}
    content = convert_to("coco", write_file(dataset), tmp_path).path.read_text("ascii")
    assert json.loads(content) == dataset | {"info": {"year": 2020, "generator": "gtkit"}}


def test_rotated_box_is_not_rotated_twice(write_file, tmp_path):
    source = write_file(build_coco(build_record((100, 100, 200, 140), attributes={"rotation": 30})))
    assert_no_difference(source, convert_to("coco", source, tmp_path).path, 1)


def test_output_loads_in_globox(tmp_path):
    loaders = {
        "coco": globox.AnnotationSet.from_coco,
        "voc": globox.AnnotationSet.from_pascal_voc,
        "cvat": globox.AnnotationSet.from_cvat,
        "labelme": globox.AnnotationSet.from_labelme,
        "yolo": lambda path: globox.AnnotationSet.from_yolo_v5(
            path / "labels", image_folder=STREET / "pictures", image_extension=".png"
        ),
    }
    expected = sorted(record["bbox"][2] for record in json.loads((STREET / "truth.json").read_text())["annotations"])
    for target, load in loaders.items():
        boxes = load(convert_to(target, STREET / "truth.json", tmp_path / target).path).all_boxes
        assert sorted(box.width + (target == "voc") for box in boxes) == pytest.approx(expected, abs=0.01)


def test_csv_text_is_not_a_formula(write_file, tmp_path):
    source = write_file(build_coco(build_record(A, note="+1+1", label="x"), classes=["=A1"], images=["@a.jpg"]))
    path = convert_to("csv", source, tmp_path).path
    (row,) = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    assert row.items() >= {"image_name": "'@a.jpg", "class": "'=A1", "note": "'+1+1", "attribute_label": "x"}.items()
    assert list_objects(path) == list_objects(source)


def test_yolo_keeps_class_ids_and_needs_sizes_for_pixels(write_file, tmp_path):
    source = write_file("2 0.5 0.5 0.25 0.5\n", "yolo/a.txt").parent
    for names in (None, write_file("x\ny\nz\n", "list.names")):
        path = convert_to("yolo", source, tmp_path, names=names).path
        assert (path / "labels" / "a.txt").read_text() == "2 0.500000 0.500000 0.250000 0.500000\n"
    with assert_input_error("no-image-size", "--image-size"):
        convert_to("coco", source, tmp_path)
    assert list_objects(convert_to("coco", source, tmp_path, image_size="200x100").path) == [("a", "2", 75, 25, 50, 50)]


def test_set_without_boxes_converts_only_to_csv(write_file, tmp_path):
    source = write_file("image,class\na.jpg,cat\nb.jpg,dog\n")
    output = gtkit.load(convert_to("csv", source, tmp_path).path)
    assert (output.boxes, output.class_counts) == (None, {"cat": 1, "dog": 1})
    with assert_input_error("no-boxes", "--to csv"):
        convert_to("voc", source, tmp_path)


@pytest.mark.parametrize("target", OUTPUT_NAMES)
def test_set_without_objects_keeps_its_images(write_file, tmp_path, target):
    output = gtkit.load(convert_to(target, write_file(build_coco(images=2)), tmp_path).path)
    assert (len(output.images), len(output)) == (2, 0)


def test_annotation_set_saves_itself(tmp_path):
    labels = gtkit.load(STREET / "truth.json")
    assert_no_difference(labels, labels.save(tmp_path / "out.csv").path, len(labels))
