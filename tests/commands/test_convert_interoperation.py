"""`convert` together with the readers of other tools' formats, and with renamed images."""

import json

import globox
import pandas as pd
import pytest
from PIL import Image
from support.builders import SAMPLES, A, B, assert_input_error, build_coco, build_record
from support.conversion import OUTPUT_NAMES, assert_no_difference, convert_to, get_dropped_counts, list_objects

import gtkit

FORMATS = SAMPLES / "formats"
KITTI_LINE = "{} 0 0 0 {} {} {} {} 1 1 1 0 0 0 0\n"
FLAG_TARGETS = [target for target in OUTPUT_NAMES if target != "yolo"]


def get_counts(result):
    return tuple(result.counts[key] for key in ("tp", "fp", "fn"))


@pytest.mark.parametrize("target", FLAG_TARGETS)
@pytest.mark.parametrize("region_name", ["DontCare", "region"])
def test_converted_ignore_region_applies_to_every_class(write_file, tmp_path, target, region_name):
    rows = [("Car", 10, 10, 50, 50), ("DontCare", 100, 100, 200, 200), ("Van", 300, 10, 350, 50)]
    source = write_file("".join(KITTI_LINE.format(*row) for row in rows), "label_2/1.txt").parent
    lines = "image,class,x,y,w,h,score\n1,Car,10,10,40,40,0.9\n1,Car,100,100,99,99,0.9\n1,Van,101,101,99,99,0.9\n"
    predictions = write_file(lines, "predictions.csv")
    output = convert_to(target, source, tmp_path, rename={"DontCare": region_name}).path
    assert get_counts(gtkit.evaluate(source, predictions)) == (1, 0, 1)
    assert get_counts(gtkit.evaluate(output, predictions)) == (1, 0, 1)


def test_crowd_class_without_marker_is_not_a_region(write_file):
    records = build_record(A), build_record(B, category=2, iscrowd=1)
    truth = write_file(build_coco(*records, classes=["Car", "DontCare"]))
    predictions = write_file([build_record(B, score=0.9)], "predictions.json")
    assert get_counts(gtkit.evaluate(truth, predictions)) == (0, 1, 1)  # as in pycocotools


@pytest.mark.parametrize("target", FLAG_TARGETS)
def test_converted_mot_rows_stay_ignored(write_file, tmp_path, target):
    source = write_file("1,1,11,11,40,40,1,1,1\n1,2,101,11,40,40,0,7,1\n1,3,201,11,40,40,0,3,1\n", "gt.txt")
    lines = "".join(f"1,-1,{left},11,40,40,0.9,-1,-1,-1\n" for left in (11, 101, 201))
    predictions = write_file(lines, "det.txt")
    # A detection of the static person is ignored, and one of the car is a false positive.
    assert get_counts(gtkit.evaluate(source, predictions)) == (1, 1, 0)
    assert get_counts(gtkit.evaluate(convert_to(target, source, tmp_path).path, predictions)) == (1, 1, 0)


@pytest.mark.parametrize("name", ["1a2b3c4d-my_photo.png", "my-photo_png.rf.0123456789abcdef.jpg"])
def test_merge_joins_renamed_image_to_its_original(write_file, tmp_path, name):
    gold = write_file(build_coco(A, images=["my photo.png", "other.png"]), "gold.json")
    delivery = write_file(build_coco(A, B, images=[name]), "delivery.json")
    with assert_input_error("repeated-image", "--shared-images"):
        convert_to("coco", [gold, delivery], tmp_path)
    result = convert_to("coco", [gold, delivery], tmp_path, shared_images="merge")
    assert result.counts["images"] == 2
    assert [image for image, *_ in list_objects(result.path)] == ["my photo.png"] * 2


@pytest.mark.parametrize("names", [["a_jpg.rf.111aaa.jpg", "a_jpg.rf.222bbb.jpg"], ["day1/a.jpg", "day2/a.jpg"]])
def test_merge_keeps_several_candidates_for_one_image_separate(write_file, tmp_path, names):
    sets = write_file(build_coco(A, images=["a.jpg"]), "a.json"), write_file(build_coco(B, images=names), "b.json")
    assert convert_to("coco", sets, tmp_path, shared_images="merge").counts["images"] == 3


def test_yolo_round_trip_with_one_file_name_at_two_depths(write_file, tmp_path):
    source = write_file(build_coco(A, images=["1.jpg", "negatives/1.jpg"]))
    assert_no_difference(source, convert_to("yolo", source, tmp_path).path, 1)


def test_rename_images_applies_to_image_files_and_attributes(write_file, tmp_path):
    labels = write_file("0 0.5 0.5 0.5 0.5", "labels/clip_1.txt").parent
    (tmp_path / "files").mkdir()
    Image.new("L", (40, 20)).save(tmp_path / "files/clip_1.png")
    options = {"images": tmp_path / "files", "rename_images": {"clip_": "frame_"}}
    output = convert_to("coco", labels, tmp_path, **options).path
    assert list_objects(output) == [("frame_1.png", "0", 10, 5, 20, 10)]
    attributes = pd.DataFrame({"image": ["clip_1.png"], "weather": ["rain"]})
    result = gtkit.evaluate(output, labels, attributes=attributes, by="weather", **options)
    assert result.table("slices")[["value", "tp"]].to_numpy().tolist() == [["rain", 1]]


def test_label_table_keeps_its_class_column(write_file, tmp_path):
    lines = "image,true_label_idx,true_label,predicted_label_idx\na.jpg,0,cat,1\nb.jpg,1,dog,1\n"
    output = convert_to("csv", write_file(lines, "labels.csv"), tmp_path).path
    assert gtkit.load(output).class_counts == {"cat": 1, "dog": 1}


def test_class_directories_convert_to_csv(write_file, tmp_path):
    for name in ("train/cat/1.jpg", "train/dog/1.jpg", "val/dog/2.jpg"):
        write_file(b"pixels", f"photos/{name}")
    output = convert_to("csv", tmp_path / "photos", tmp_path).path
    assert gtkit.load(output).class_counts == {"cat": 1, "dog": 2}
    assert len(gtkit.load(output, image_set="val")) == 1


@pytest.mark.parametrize(
    "name", ["datasets/rolabelimg", "datasets/dlib.xml", "datasets/mot", "tools/label-studio.json", "tools/via.json"]
)
def test_sample_round_trip_has_no_difference(tmp_path, name):
    for target in FLAG_TARGETS:
        result = convert_to(target, FORMATS / name, tmp_path / target)
        assert_no_difference(FORMATS / name, result.path, result.counts["annotations"])


def test_class_option_lists_dropped_ignore_regions(write_file, tmp_path):
    text = KITTI_LINE.format("Car", 10, 10, 50, 50) + KITTI_LINE.format("DontCare", 100, 100, 200, 200)
    result = convert_to("coco", write_file(text, "label_2/1.txt").parent, tmp_path, classes="Car", image_size="640x480")
    assert get_dropped_counts(result) == {"ignore_region": 1}
    assert [finding.code for finding in result.findings] == ["dropped-data"]


def test_class_option_names_objects_without_a_class(write_file, tmp_path):
    output = convert_to("coco", write_file("a.jpg 1 10 10 40 40\n", "info.dat"), tmp_path, classes="face").path
    assert gtkit.load(output).class_counts == {"face": 1}


def test_unknown_image_size_warns_and_its_remedy_works(write_file, tmp_path):
    source = write_file("a.jpg,10,10,50,50,cat\n", "boxes.csv")
    assert [finding.code for finding in convert_to("coco", source, tmp_path).findings] == ["no-image-size"]
    result = convert_to("coco", source, tmp_path, image_size="640x480")
    assert not result.findings
    assert globox.AnnotationSet.from_coco(result.path).nb_boxes() == 1


def test_common_directories_are_removed_so_that_globox_finds_the_files(write_file, tmp_path):
    source = write_file(build_coco(A, images=["data/photos/a.jpg", "data/photos/b.jpg"]))
    result = convert_to("voc", source, tmp_path)
    assert globox.AnnotationSet.from_pascal_voc(result.path).nb_boxes() == 1
    assert get_dropped_counts(result)["image_directory"] == 2
    assert_no_difference(source, result.path, 1)


def test_stored_area_is_written_once(write_file, tmp_path):
    record = {"file_name": "a.jpg", "objects": {"bbox": [[1, 1, 5, 6]], "category": ["cat"], "area": [3]}}
    output = convert_to("coco", write_file(record, "metadata.jsonl"), tmp_path).path
    (annotation,) = json.loads(output.read_text())["annotations"]
    assert {key: value for key, value in annotation.items() if "area" in key} == {"area": 3}


@pytest.mark.parametrize("uri", ["czM6Ly9idWNrZXQvaW1hZ2UucG5n", "s3%3A%2F%2Fbucket%2Fimage.png"])
def test_label_studio_storage_link_gives_the_image_name(write_file, uri):
    annotations = [{"id": 1, "completed_by": 1, "result": []}]
    task = {"id": 1, "data": {"image": f"/tasks/1/presign/?fileuri={uri}"}, "annotations": annotations}
    assert list(gtkit.load(write_file([task])).images.display_names) == ["image.png"]


def test_yolo_polygons_load_in_globox(write_file, tmp_path):
    source = write_file(build_coco(build_record((64, 48, 128, 96), segmentation=[[64, 48, 128, 48, 96, 96]])))
    Image.new("L", (640, 480)).save(tmp_path / "1.jpg")
    path = convert_to("yolo", source, tmp_path).path
    (box,) = globox.AnnotationSet.from_yolo_seg(path / "labels", image_folder=tmp_path).all_boxes
    assert box.ltrb == pytest.approx((64, 48, 128, 96))
