"""The LVIS and Open Images rules, and the ranked matches behind each protocol's AP."""

import json

import hotcoco
import numpy as np
import pytest
from support.builders import (
    A,
    B,
    C,
    assert_input_error,
    build_coco,
    build_csv,
    build_record,
    get_counts,
    get_finding_codes,
)

import gtkit
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.options.scoring import ScoringOptions


def build_lvis(*boxes, negative_ids=(), not_exhaustive_ids=(), **options):
    truth = build_coco(*boxes, **options)
    for image in truth["images"]:
        image |= {"neg_category_ids": list(negative_ids), "not_exhaustive_category_ids": list(not_exhaustive_ids)}
    return truth


def generate_lvis_scene(seed):
    """Return twelve classes in eight images, one of which has more than 300 predictions."""
    rng = np.random.default_rng(seed)
    truth, results = build_lvis(classes=[f"class {n}" for n in range(12)], images=8), []
    for category in truth["categories"]:
        category["frequency"] = "rcf"[category["id"] % 3]
    for image in truth["images"]:
        classes = (rng.permutation(12) + 1).tolist()
        image |= {"neg_category_ids": classes[4:7], "not_exhaustive_category_ids": classes[:2]}
        boxes = np.hstack([rng.integers(0, 300, (15, 2)), rng.integers(8, 150, (15, 2))])
        labels = rng.choice(classes[:4], 15).tolist()
        for bbox, label in zip(boxes.tolist(), labels, strict=True):
            record = {"image_id": image["id"], "category_id": label, "bbox": bbox, "area": bbox[2] * bbox[3]}
            truth["annotations"].append(record | {"id": len(truth["annotations"]) + 1})
        for row in rng.integers(0, 15, 400 if image["id"] == 1 else 40).tolist():
            label = labels[row] if rng.random() < 0.5 else int(rng.integers(1, 13))
            bbox = (boxes[row] + rng.integers(-6, 7, 4)).tolist()
            results.append({"image_id": image["id"], "category_id": label, "bbox": bbox, "score": rng.random()})
    return truth, results


@pytest.mark.parametrize("seed", range(3))
def test_lvis_metrics_equal_hotcoco(write_file, seed):
    truth, results = map(write_file, generate_lvis_scene(seed))
    reference = hotcoco.COCO(str(truth))
    evaluation = hotcoco.LVISeval(reference, hotcoco.LVISResults(reference, str(results)), "bbox")
    evaluation.run()
    expected = {key.replace("AR@", "AR").replace("@300", ""): value for key, value in evaluation.get_results().items()}
    result = gtkit.evaluate(truth, results)
    assert result.to_dict()["lvis"] == pytest.approx(expected, abs=1e-12)
    assert "lvis-cap" in get_finding_codes(result)


def test_lvis_ignores_unverified_classes(write_file, tmp_path):
    truth = write_file(
        build_lvis(
            A,
            build_record(B, category=2),
            negative_ids=[3],
            not_exhaustive_ids=[2],
            classes=("cat", "dog", "fox", "owl"),
        )
    )
    results = write_file(
        [build_record(A, 0.6), build_record(B, 0.6, 2), *(build_record(C, 0.9, category) for category in (1, 2, 3, 4))]
    )
    result = gtkit.evaluate(truth, results)
    assert (get_counts(result), result.counts["ignored"]) == ((2, 2, 0), 2)
    assert result.metrics["ap"] == pytest.approx((0.5 + 1) / 2)
    assert result.presence[["tp", "fp", "tn"]].sum().tolist() == [2, 1, 0]
    json_path = result.save(tmp_path / "r.json", tmp_path / "r.xlsx")[0]
    assert json.loads(json_path.read_text())["settings"]["protocol"] == "lvis"
    assert get_counts(gtkit.evaluate(truth, results, classes=["fox", "owl"])) == (0, 1, 0)
    coco_result = gtkit.evaluate(truth, results, protocol="coco")
    assert get_counts(coco_result) == (2, 4, 0)
    assert "lvis-rules" in {finding.code for finding in coco_result.findings if finding.severity == "warning"}


def test_lvis_drops_zero_area_objects(write_file):
    truth = write_file(build_lvis(A, build_record(B, area=0)))
    assert get_counts(gtkit.evaluate(truth, write_file([build_record(A, 0.9)]))) == (1, 0, 0)


def test_lvis_rules_need_an_lvis_truth(write_file):
    with assert_input_error("bad-option", "neg_category_ids"):
        gtkit.evaluate(write_file(build_coco(A)), write_file([]), protocol="lvis")


def test_open_images_group_boxes_count_only_in_group_ap(write_file):
    header = "ImageID,LabelName,XMin,YMin,XMax,YMax,"
    single, group = (0.1, 0.1, 0.2, 0.2), (0.3, 0.3, 0.6, 0.6)
    labels = [(single, 0), (group, 1), ((0.7, 0.7, 0.9, 0.9), 1)]
    results = [((0.3, 0.3, 0.4, 0.4), 0.95), ((0.5, 0.5, 0.6, 0.6), 0.9), ((0.8, 0.1, 0.9, 0.2), 0.85), (single, 0.8)]
    truth, results = (
        write_file(build_csv(header + last_column, *(("a", "cat", *row) for row in rows)))
        for last_column, rows in (("IsGroupOf", labels), ("Score", results))
    )
    result = gtkit.evaluate(truth, results)
    assert result.coco["APs"] is None  # sizes in pixels are unknown
    assert (get_counts(result), result.counts["ignored"], result.metrics["ap"]) == ((1, 1, 0), 2, 0.5)
    # With groups counted, the ranking is TP, FP, TP, and there are three positives.
    assert result.to_dict()["openimages"] == pytest.approx({"AP": 0.5, "APgroups": (1 + 2 / 3) / 3})


@pytest.mark.parametrize("protocol", ["coco", "voc", "lvis", "openimages"])
def test_ranked_matches_reproduce_class_ap(write_file, protocol):
    truth, results = generate_lvis_scene(0)
    for annotation in truth["annotations"][::9]:
        annotation["iscrowd"] = 1
    evaluation = DetectionEvaluation(
        gtkit.load(write_file(truth)), gtkit.load(write_file(results)), ScoringOptions(protocol=protocol)
    )
    ranked = evaluation.ranked
    for label in np.unique(evaluation.truth.label[ranked.is_evaluated]):
        rows, areas = ranked.order[evaluation.predictions.label[ranked.order] == label], []
        for bit in range(len(ranked.thresholds)):
            true_positives = np.cumsum(ranked.true_positive_bits[rows[ranked.ignored[rows] >> bit & 1 == 0]] >> bit & 1)
            recall = true_positives / np.sum(evaluation.truth.label[ranked.is_evaluated] == label)
            interpolated = np.maximum.accumulate((true_positives / np.arange(1, len(true_positives) + 1))[::-1])[::-1]
            if ranked.recalls is None:
                areas.append(interpolated @ np.diff(recall, prepend=0))
            else:
                areas.append(np.append(interpolated, 0)[recall.searchsorted(ranked.recalls)].mean())
        assert evaluation.class_ap[label] == pytest.approx(np.mean(areas))
