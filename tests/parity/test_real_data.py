"""Public files, against their reference results."""

import pytest
from support.builders import get_finding_codes
from support.real_data import read_expected

import gtkit


@pytest.mark.parametrize(
    ("name", "truth", "results"),
    [
        ("coco-val2014-100", "instances_val2014_100.json", "instances_val2014_fakebbox100_results.json"),
        ("coco-val2014-100-boxarea", "sampled_gts_bbox_area.json", "sampled_bbox_results.json"),
        ("detectron2-fruits", "fruit_val_coco_format.json", "coco_instances_results.json"),
        ("roboflow-medical-waste", "test/_annotations.coco.json", "coco_instances_results.json"),
        ("padilla-toy-cats", "gts_coco_format/toy_example_coco.JSON", "dets_coco_format/coco_dets.json"),
    ],
)
def test_coco_metrics_equal_pycocotools(shared_data_directory, name, truth, results):
    references = read_expected(shared_data_directory / name)["pycocotools"]
    references = references.get("bbox") or references["coco_files"]
    stats = [
        None if v == -1 else v for v in references.get("stats_annotation_ids_plus_1", references["stats"]).values()
    ]
    result = gtkit.evaluate(shared_data_directory / name / truth, shared_data_directory / name / results)
    assert list(result.coco.values()) == pytest.approx(stats, abs=1e-12)


def test_voc_ap_from_corners(shared_data_directory, write_file):
    directory = shared_data_directory / "voc2012-100-multiformat"
    files = sorted((directory / "dets/abs_xyx2y2").glob("*.txt"))
    rows = [",".join([file.stem, *line.split()]) for file in files for line in file.read_text().splitlines()]
    detections = write_file("\n".join(["image,class,score,xmin,ymin,xmax,ymax", *rows]))
    result = gtkit.evaluate(directory / "gts/pascalvoc_format", detections, names=directory / "voc.names", score=0)
    reference = read_expected(directory)["voc"][0]
    assert result.voc == pytest.approx(
        {"AP": reference["map_all_points"], "AP11": reference["map_11_points"]}, abs=1e-12
    )
    for row in result.classes.itertuples():
        class_reference = reference["per_class"][row.name]
        assert (row.tp, row.fp, row.total, row.ap) == pytest.approx(
            [class_reference[k] for k in ("tp", "fp", "gt", "ap_all_points")]
        )


def test_voc_ap_from_coco_results_with_voc_coordinates(shared_data_directory):
    directory = shared_data_directory / "voc2012-100-multiformat"
    inputs = directory / "gts/pascalvoc_format", directory / "dets/coco_format/coco_dets.json"
    reference = read_expected(directory)["voc"][2]
    assert gtkit.evaluate(*inputs, pixels="continuous").voc["AP"] == pytest.approx(
        reference["map_all_points"], abs=1e-12
    )
    assert "mixed-pixels" in get_finding_codes(gtkit.evaluate(*inputs))


@pytest.mark.parametrize(
    ("name", "path", "key"),
    [
        ("bccd-voc", ".", None),
        ("road-signs-voc", ".", None),
        ("road-signs-voc", "annotations", None),
        ("voc2012-100-multiformat", "gts/pascalvoc_format", None),
        ("voc2012-100-multiformat", "gts/imagenet_format", None),
        ("voc2012-100-multiformat", "gts/coco_format_v1/instances_default.json", None),
        ("voc2012-100-multiformat", "gts/coco_format_v2/instances_v2.json", None),
        ("padilla-toy-cats", "gts_vocpascal_format", None),
        ("lvis-two-annotators", "lvis_v1.0_val_doubly_annos_subset200.json", None),
        ("datumaro-format-samples", "voc", "voc"),
        ("datumaro-format-samples", "coco/instances_val.json", "coco/instances_val.json"),
        ("labelme-examples", "bbox/voc", "bbox/voc"),
        ("label-studio-furniture", "coco/result.json", "coco/result.json"),
        ("detectron2-fruits", "trainval.json", "trainval.json"),
        ("taco-versions", "annotations_2019-12-19.json", "annotations_2019-12-19.json"),
        ("bccd-voc", "test.csv", None),
        ("cartucho-map", "ground-truth", None),
        ("coco-val2014-100", "instances_val2014_100.json", None),
        ("coco-val2014-100-boxarea", "sampled_gts_bbox_area.json", None),
        ("datumaro-format-samples", "coco/instances_train.json", "coco/instances_train.json"),
        ("detectron2-fruits", "fruit_val_coco_format.json", "fruit_val_coco_format.json"),
        ("label-studio-furniture", "yolo", "yolo"),
        ("label-studio-furniture", "yolo/labels", "yolo"),
        ("labelme-examples", "bbox/labelme", "bbox/labelme"),
        ("labelme-examples", "instance/coco", "instance/coco/annotations.json"),
        ("labelme-examples", "instance/labelme", "instance/coco/annotations.json"),
        ("lvis-two-annotators", ".", None),
        ("padilla-paper-example", "groundtruths", None),
        ("padilla-paper-example", "groundtruths_rel", None),
        ("padilla-toy-cats", "gts_coco_format", None),
        ("roboflow-medical-waste", "test", "test/_annotations.coco.json"),
        ("roboflow-medical-waste", "valid", "valid/_annotations.coco.json"),
        ("taco-versions", "annotations_2019-06-10.json", "annotations_2019-06-10.json"),
        ("taco-versions", "annotations_2019-06-26.json", "annotations_2019-06-26.json"),
        ("voc2012-100-multiformat", "gts/openimages_format", None),
        ("voc2012-100-multiformat", "gts/yolo_format", None),
        ("voc2012-100-multiformat", "gts/yolo_format/obj_train_data", None),
    ],
)
def test_loaded_counts_equal_reference(shared_data_directory, name, path, key):
    counts = read_expected(shared_data_directory / name)["counts"]
    counts = counts[key] if key else counts
    loaded = gtkit.load(shared_data_directory / name / path)
    assert (loaded.counts["images"], loaded.counts["annotations"]) == (counts["images"], counts["annotations"])
    assert {name: count for name, count in loaded.class_counts.items() if count} == counts["per_class"]


def test_image_set_selects_listed_images(shared_data_directory):
    list_path = shared_data_directory / "bccd-voc/ImageSets/Main/val.txt"
    for loaded in (gtkit.load(shared_data_directory / "bccd-voc", image_set="val"), gtkit.load(list_path)):
        assert loaded.counts["images"] == len(list_path.read_text().split())


def test_copies_with_other_ids_join_by_name(shared_data_directory):
    directory = shared_data_directory / "voc2012-100-multiformat/gts"
    result = gtkit.evaluate(
        directory / "coco_format_v1/instances_default.json", directory / "coco_format_v2/instances_v2.json"
    )
    assert (result.counts["tp"], result.counts["fp"], result.counts["fn"]) == (273, 0, 0)
