"""Public files in every format, against their reference results, and the quirks that they have."""

import shutil

import numpy as np
import pytest
from support.builders import assert_input_error, get_counts, get_finding_codes
from support.real_data import read_expected

import gtkit
from gtkit.core.extra_fields import SEGMENTATION_FIELD

MULTIFORMAT = "voc2012-100-multiformat"


@pytest.mark.parametrize(
    ("path", "objects"),
    [
        ("coco_format_v1", 273),
        ("coco_format_v2", 273),
        ("imagenet_format", 273),
        ("openimages_format/all_bounding_boxes.csv", 273),
        ("yolo_format", 273),
        ("labelme_format", None),
    ],
)
def test_every_truth_format_describes_the_same_objects(shared_data_directory, path, objects):
    directory = shared_data_directory / MULTIFORMAT / "gts"
    if objects is None:
        stems = [file.stem for file in (directory / path).glob("*.json")]
        objects = sum((directory / f"pascalvoc_format/{stem}.xml").read_text().count("<object>") for stem in stems)
    result = gtkit.evaluate(
        directory / "pascalvoc_format", directory / path, pixels="continuous", iou=0.999, missing_images="skip"
    )
    assert (result.counts["tp"] + result.counts["ignored"], result.counts["fp"], result.counts["fn"]) == (objects, 0, 0)


@pytest.mark.parametrize(
    ("path", "options", "reference"),
    [
        ("abs_xyx2y2", {}, 0),
        ("abs_xywh", {"pred_boxes": "xywh", "pixels": "inclusive"}, 0),
        ("rel_xywh", {"score_position": "second", "pixels": "continuous"}, 2),
    ],
)
def test_text_detections_equal_reference_ap(shared_data_directory, path, options, reference):
    directory = shared_data_directory / MULTIFORMAT
    inputs = directory / "gts/pascalvoc_format", directory / "dets" / path
    result = gtkit.evaluate(*inputs, names=directory / "voc.names", **options)
    assert result.voc["AP"] == pytest.approx(read_expected(directory)["voc"][reference]["map_all_points"], abs=1e-12)
    if options:
        with assert_input_error(
            "wrong-layout", "--pred-boxes xywh" if "pred_boxes" in options else "--score-position second"
        ):
            gtkit.evaluate(*inputs, names=directory / "voc.names")


def test_class_ids_of_another_name_list_raise(shared_data_directory):
    directory = shared_data_directory / MULTIFORMAT
    inputs = directory / "gts/yolo_format", directory / "dets/rel_xywh"
    with assert_input_error("shifted-classes", "14 = person", "--names"):
        gtkit.evaluate(*inputs, score_position="second")
    result = gtkit.evaluate(*inputs, score_position="second", names=directory / "voc.names", protocol="voc")
    assert result.voc["AP"] == pytest.approx(read_expected(directory)["voc"][1]["map_all_points"], abs=1e-12)


def test_cartucho_map_equals_reference(shared_data_directory):
    directory = shared_data_directory / "cartucho-map"
    inputs, references = (directory / "ground-truth", directory / "detection-results"), read_expected(directory)
    result = gtkit.evaluate(*inputs, protocol="voc")
    assert result.voc["AP"] == pytest.approx(0.310477, abs=5e-7)
    assert "extra-class" in get_finding_codes(result)
    plain = gtkit.evaluate(*inputs, protocol="voc", pixels="continuous")
    assert plain.voc["AP"] == pytest.approx(references["voc"][1]["map_all_points"], abs=1e-12)
    assert gtkit.evaluate(*inputs).coco["AP"] == pytest.approx(
        references["pycocotools"]["bbox"]["stats"]["AP"], abs=1e-12
    )


@pytest.mark.parametrize(
    ("suffix", "options"), [("", {"truth_boxes": "xywh", "pred_boxes": "xywh"}), ("_rel", {"image_size": "200x200"})]
)
def test_padilla_example_equals_published_ap(shared_data_directory, suffix, options):
    inputs = [
        shared_data_directory / "padilla-paper-example" / f"{name}{suffix}" for name in ("groundtruths", "detections")
    ]
    result = gtkit.evaluate(*inputs, iou=0.3, protocol="voc", pixels="inclusive", **options)
    assert result.voc == pytest.approx({"AP": 0.2457, "AP11": 0.2684}, abs=5e-5)


def test_xywh_read_as_xyxy_raises(shared_data_directory):
    inputs = [shared_data_directory / "padilla-paper-example" / name for name in ("groundtruths", "detections")]
    with assert_input_error("wrong-layout", "--truth-boxes xywh"):
        gtkit.evaluate(*inputs)
    with assert_input_error("wrong-layout", "--pred-boxes xywh"):
        gtkit.evaluate(*inputs, truth_boxes="xywh")


@pytest.mark.parametrize("kind", ["classid", "classname"])
@pytest.mark.parametrize(
    ("box_format", "options"),
    [("abs_xyx2y2", {}), ("abs_xywh", {"pred_boxes": "xywh"}), ("rel_xcycwh", {"score_position": "second"})],
)
def test_text_box_formats_give_equal_ap(shared_data_directory, kind, box_format, options):
    directory = shared_data_directory / "padilla-toy-cats"
    inputs = directory / "gts_vocpascal_format", directory / f"dets_{kind}_{box_format}"
    result = gtkit.evaluate(*inputs, names=directory / "voc.names", images=directory / "images", **options)
    assert result.voc == pytest.approx({"AP": 0.8958, "AP11": 0.8864}, abs=5e-5)


def test_image_sizes_are_read_from_image_files(shared_data_directory):
    directory = shared_data_directory / "padilla-toy-cats"
    relative = gtkit.load(directory / "dets_classname_rel_xcycwh", images=directory / "images")
    assert np.abs(relative.xywh - gtkit.load(directory / "dets_classname_abs_xyx2y2").xywh).max() <= 1


def test_yolo_polygons_equal_coco_objects(shared_data_directory, tmp_path):
    directory = shared_data_directory / "label-studio-furniture"
    export = shutil.make_archive(tmp_path / "export", "zip", directory / "yolo")
    for geometry in ("box", "polygon"):
        assert get_counts(gtkit.evaluate(directory / "coco", export, iou=0.999, geometry=geometry)) == (427, 0, 0)


def test_table_with_reordered_columns_equals_xml(shared_data_directory):
    directory = shared_data_directory / "bccd-voc"
    result = gtkit.evaluate(directory, directory / "test.csv", iou=1)
    assert get_counts(result) == (4888, 0, 0)
    assert "empty-box" in get_finding_codes(result)


def test_labelme_and_its_conversions(shared_data_directory):
    directory = shared_data_directory / "labelme-examples"
    assert get_counts(
        gtkit.evaluate(directory / "bbox/voc", directory / "bbox/labelme", pixels="continuous", iou=1)
    ) == (
        9,
        0,
        0,
    )
    result = gtkit.evaluate(directory / "instance/coco", directory / "instance/labelme", geometry="polygon", iou=0.999)
    assert get_counts(result) == (12, 0, 0)
    primitives = gtkit.load(directory / "primitives.json")
    assert primitives.class_counts == {"circle": 1, "octagon": 1, "polygon": 1, "rectangle": 2}
    assert "line (1), point (1), linestrip (1)" in primitives.findings[0].message
    assert sum(primitives.fields.get(SEGMENTATION_FIELD)[-1]["counts"]) == 560 * 450


def test_datumaro_samples(shared_data_directory):
    directory = shared_data_directory / "datumaro-format-samples"
    images = gtkit.load(directory / "cvat/for_images")
    assert (images.counts["images"], images.xywh.tolist()) == (2, [[0, 2, 4, 2]])
    assert [images.fields.get(name) for name in ("a1", "a3", "a4", "occluded")] == [[True], ["0003"], [2.4], [1]]
    video = gtkit.load(directory / "cvat/for_video/annotations.xml")
    assert video.images.display_names == [f"frame_0000{frame}" for frame in (10, 13, 16, 19)]
    assert video.xywh.tolist() == [[3, 4, 7, 1]]
    group = gtkit.load(directory / "open-images-v6/test-annotations-bbox.csv")
    assert (group.class_counts, group.crowd.tolist()) == ({"Generic label #3": 1}, [True])
    plain = gtkit.load(directory / "open-images-v6", image_set="train")
    assert (plain.source.format, plain.ignored.tolist(), plain.score) == ("Open Images", [False], None)


def test_copies_with_other_class_ids_and_directories_join(shared_data_directory):
    directory = shared_data_directory / "detectron2-fruits"
    assert get_counts(gtkit.evaluate(directory / "trainval.json", directory / "fruit_val_coco_format.json")) == (
        28,
        0,
        0,
    )
    with pytest.raises(gtkit.InputError):
        gtkit.evaluate(directory / "trainval.json", directory / "coco_instances_results.json")


def test_results_of_another_split_report_poor_fit(shared_data_directory):
    directory = shared_data_directory / "roboflow-medical-waste"
    result = gtkit.evaluate(directory / "valid", directory / "coco_instances_results.json")
    assert {finding.code for finding in result.findings if finding.severity == "warning"} >= {"poor-fit"}
