"""Masks against pycocotools, polygons against a brute-force reference, and invalid segmentations."""

import json

import numpy as np
import pytest
import shapely
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.builders import (
    A,
    B,
    assert_input_error,
    build_coco,
    build_csv,
    build_record,
    get_counts,
    get_finding_codes,
)

import gtkit
from gtkit.core import rle
from gtkit.geometry.polygons import extract_contours
from gtkit.geometry.registry import find_overlapping_pairs, prepare_geometry

SQUARE = [10, 10, 50, 10, 50, 50, 10, 50]
TRIANGLE = [10, 10, 50, 10, 10, 50]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # raised by pycocotools


def encode_mask(pixels):
    mask = coco_mask.encode(np.asfortranarray(pixels, np.uint8))
    return mask | {"counts": mask["counts"].decode()}


def rasterize_rings(rings, height=480, width=640):
    mask = coco_mask.merge(coco_mask.frPyObjects(rings, height, width))
    return mask | {"counts": mask["counts"].decode()}


def to_uncompressed_rle(mask):
    changes = np.flatnonzero(np.diff(coco_mask.decode(mask).ravel("F"), prepend=0, append=2))
    return mask | {"counts": np.diff(changes, prepend=0).tolist()}


def generate_star_polygon(rng, centre, radius):
    angles = np.linspace(0, 2 * np.pi, rng.integers(4, 12), endpoint=False)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.7, 1, (len(angles), 1))
    return (centre + radius * points).round(2).ravel().tolist()


def generate_mask_scene(seed):
    """Return polygons of one or two parts, some outside the image or crowds, and mask results without boxes."""
    rng = np.random.default_rng(seed)
    labels, results = [], []
    for number in range(50):
        centre, radius = rng.uniform(0, [640, 480]), rng.choice([10, 30, 90])
        rings = [generate_star_polygon(rng, centre + part * radius * 1.2, radius) for part in range(rng.integers(1, 3))]
        mask, crowd = rasterize_rings(rings), number % 10 == 0
        ids = {"image_id": int(rng.integers(1, 4)), "category_id": int(rng.integers(1, 3))}
        attributes = {"bbox": coco_mask.toBbox(mask).tolist(), "area": int(coco_mask.area(mask)), "iscrowd": int(crowd)}
        labels.append(ids | attributes | {"segmentation": to_uncompressed_rle(mask) if crowd else rings})
        for _ in range(rng.integers(4)):
            moved = [(ring + rng.normal(0, radius / 10, len(ring))).tolist() for ring in rings]
            results.append(ids | {"segmentation": rasterize_rings(moved), "score": round(rng.random(), 1)})
    return build_coco(*labels, classes=("cat", "dog"), images=3) | {"info": {}}, results


def compute_reference_stats(truth, results, iou_type):
    labels = COCO(str(truth))
    evaluation = COCOeval(labels, labels.loadRes(str(results)), iou_type)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return pytest.approx([None if value == -1 else value for value in evaluation.stats], abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("geometry", "iou_type"), [("mask", "segm"), ("box", "bbox")])
def test_results_with_only_masks_equal_pycocotools(write_file, seed, geometry, iou_type):
    truth, results = map(write_file, generate_mask_scene(seed))
    assert list(gtkit.evaluate(truth, results, geometry=geometry).coco.values()) == compute_reference_stats(
        truth, results, iou_type
    )


@pytest.mark.parametrize(("geometry", "iou_type"), [("mask", "segm"), ("box", "bbox")])
def test_real_masks_equal_pycocotools(shared_data_directory, geometry, iou_type):
    truth = shared_data_directory / "coco-val2014-100/instances_val2014_100.json"
    results = truth.with_name("instances_val2014_fakesegm100_results.json")
    assert list(gtkit.evaluate(truth, results, geometry=geometry).coco.values()) == compute_reference_stats(
        truth, results, iou_type
    )


def test_mask_size_bucket_ignores_box_area(write_file):
    truth, results = generate_mask_scene(0)
    boxed = write_file([result | {"bbox": coco_mask.toBbox(result["segmentation"]).tolist()} for result in results])
    result = gtkit.evaluate(write_file(truth), boxed, geometry="mask")
    assert list(result.coco.values()) == compute_reference_stats(write_file(truth), write_file(results), "segm")
    assert "mask-area" in get_finding_codes(result)


def test_mask_areas_and_boxes_equal_pycocotools():
    rng = np.random.default_rng(0)
    masks = [encode_mask(rng.random(rng.integers(1, 9, 2)) < rng.choice([0, 0.1, 0.5, 1])) for _ in range(300)]
    masks.append(rasterize_rings([[5, 5, 19_000, 40, 900, 19_000]], 20_000, 20_000))
    is_valid, area, boxes = rle.measure_masks([m["counts"] for m in masks], np.array([m["size"] for m in masks]))
    assert is_valid.all()
    assert area.tolist() == [coco_mask.area(mask) for mask in masks]
    assert boxes.tolist() == coco_mask.toBbox(masks).tolist()


def decode_rle_reference(text):
    counts, number, digits = [], 0, 0
    for code in (ord(character) - 48 for character in text):
        if not 0 <= code < 64 or digits == 6:
            return None
        number, digits = number + ((code & 31) << 5 * digits), digits + 1
        if code < 32:
            counts.append(number - (code >> 4 << 5 * digits) + (counts[-2] if len(counts) > 2 else 0))
            number = digits = 0
    return None if digits else counts


def test_corrupt_rle_is_detected_per_mask():
    rng = np.random.default_rng(1)
    texts = []
    for _ in range(2_000):
        text = encode_mask(rng.random((6, 30)) < rng.choice([0, 0.02, 0.5]))["counts"]
        index = rng.integers(len(text) + 1)
        texts.append(
            text[:index] + rng.choice(["", "", "0", "P", "o" * 9, "é", "\x01", "~"]) + text[index + rng.integers(2) :]
        )
    expected = [bool(counts) and sum(counts) == 180 and min(counts) >= 0 for counts in map(decode_rle_reference, texts)]
    assert 100 < sum(expected) < 1_000
    assert rle.measure_masks(texts, np.tile([6, 30], (len(texts), 1)))[0].tolist() == expected


@pytest.mark.parametrize("min_iou", [0.05, 0.5])
def test_polygon_overlaps_equal_brute_force(write_file, min_iou):
    rng = np.random.default_rng(2)
    rings = [
        [generate_star_polygon(rng, rng.uniform(50, 200, 2), rng.uniform(10, 60)) for _ in range(40)] for _ in range(2)
    ]
    # Every stored box is wrong, so only the segmentations can give the expected overlaps.
    sets = [
        gtkit.load(write_file(build_coco(*(build_record(A, segmentation=[ring]) for ring in ring_set))))
        for ring_set in rings
    ]
    pairs = find_overlapping_pairs(
        *(prepare_geometry(annotations, "polygon") for annotations in sets), min_iou, same_class=True
    )
    left, right = ([shapely.Polygon(np.reshape(ring, (-1, 2))) for ring in ring_set] for ring_set in rings)
    expected = {(i, j): (a & b).area / (a | b).area for i, a in enumerate(left) for j, b in enumerate(right)}
    actual = dict(zip(zip(pairs.truth.tolist(), pairs.prediction.tolist(), strict=True), pairs.overlap, strict=True))
    assert actual
    assert actual == pytest.approx({pair: iou for pair, iou in expected.items() if iou >= min_iou})


def test_mask_to_polygon_conversion_preserves_iou(write_file):
    rng = np.random.default_rng(3)
    masks = [encode_mask(rng.random((5, 9)) < density) for density in (0.3, 0.6, 0.9, 1) * 3]
    labels = prepare_geometry(gtkit.load(write_file([build_record(A, segmentation=mask) for mask in masks])), "polygon")
    pairs = find_overlapping_pairs(labels, labels, 0.01, same_class=True)
    expected = coco_mask.iou(masks, masks, [0] * len(masks))
    assert len(pairs) == np.count_nonzero(expected)
    assert pairs.overlap == pytest.approx(expected[pairs.prediction, pairs.truth])


@pytest.mark.parametrize("geometry", ["polygon", "mask"])
@pytest.mark.parametrize("rotation", [90, "90", -270.0])
def test_rotated_box_is_used_as_segmentation(write_file, geometry, rotation):
    truth = write_file(build_coco(build_record((50, 90, 150, 110), attributes={"rotation": rotation})))
    result = gtkit.evaluate(truth, write_file([build_record((90, 50, 110, 150), 0.9)]), geometry=geometry, iou=1)
    assert get_counts(result) == (1, 0, 0)
    assert "rotated-box" not in get_finding_codes(result)


@pytest.mark.parametrize("geometry", ["polygon", "mask"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels/1.txt", "0 0.25 0.125 0.34375 0.25 0.25 0.375 0.15625 0.25\n"),
        ("labelTxt/1.txt", "160 60 220 120 160 180 100 120 cat 0\n"),
        (
            "annotations.xml",
            '<annotations><image id="0" name="1.jpg" width="640" height="480"><box label="cat" rotation="45" '
            'xtl="117.5736" ytl="77.5736" xbr="202.4264" ybr="162.4264"/></image></annotations>',
        ),
    ],
)
def test_rotated_box_is_equal_across_formats(write_file, geometry, name, content):
    truth = write_file(
        build_coco(build_record((100, 60, 220, 180), segmentation=[[160, 60, 220, 120, 160, 180, 100, 120]]))
    )
    other = write_file(content, f"other/{name}").parent
    result = gtkit.evaluate(truth, other, geometry=geometry, iou=0.999)
    assert get_counts(result) == (1, 0, 0)
    assert not {"rotated-box", "no-outline"} & get_finding_codes(result)
    assert gtkit.diff(truth, other, geometry=geometry, iou=0.999).counts["added"] == 0


def test_perpendicular_rotated_boxes_have_exact_iou(write_file):
    truth = write_file(build_coco(build_record((50, 90, 150, 110), attributes={"rotation": 45})))
    results = write_file([build_record((50, 90, 150, 110), 0.9, attributes={"rotation": -45})])
    assert get_counts(gtkit.evaluate(truth, results)) == (1, 0, 0)
    assert gtkit.evaluate(truth, results, geometry="polygon").mistakes.iou[0] == pytest.approx(400 / 3600)


def test_convoluted_polygon_raises(write_file):
    convoluted = build_record(A, segmentation=[np.random.default_rng(0).uniform(10, 50, 20_000).tolist()])
    truth = write_file(build_coco(convoluted, convoluted | {"bbox": [10, 10, 40, 40.1]}))
    with assert_input_error("bad-outline", "annotation 1", "crosses itself"):
        gtkit.evaluate(truth, write_file([]), geometry="polygon")
    assert {"invalid-polygon", "duplicate"} <= get_finding_codes(gtkit.check(truth))


def test_self_intersection_repair_keeps_both_parts(write_file):
    truth = write_file(build_coco(build_record(A, segmentation=[[10, 10, 50, 50, 50, 10, 10, 50]])))
    results = write_file([build_record(A, 0.9, segmentation=[SQUARE])])
    assert [get_counts(gtkit.evaluate(truth, results, geometry="polygon", iou=iou))[0] for iou in (0.5, 0.51)] == [1, 0]
    assert "invalid-polygon" in get_finding_codes(gtkit.evaluate(truth, results, geometry="polygon"))


@pytest.mark.parametrize("geometry", ["polygon", "mask"])
@pytest.mark.parametrize(
    "segmentation", [TRIANGLE, [[10, 10], [50, 10], [10, 50]], [[1, 1, 9, 9], TRIANGLE], [TRIANGLE, []]]
)
def test_unambiguous_polygon_variants_are_parsed(write_file, geometry, segmentation):
    results = write_file([{"image_id": 1, "category_id": 1, "bbox": [], "poly": TRIANGLE, "score": 0.9}])
    truth = write_file(build_coco(build_record(A, segmentation=segmentation)))
    assert get_counts(gtkit.evaluate(truth, results, geometry=geometry, iou=1))[0] == 1


@pytest.mark.parametrize("geometry", ["polygon", "mask"])
def test_zero_area_shapes_match_nothing(write_file, geometry):
    truth = write_file(
        build_coco(build_record(A, segmentation=[[10, 10, 50, 50]]), build_record(B, segmentation=[[1, 1, 5, 5, 1, 1]]))
    )
    result = gtkit.evaluate(
        truth, write_file([build_record(A, 0.9), build_record((-900, 0, -5, 1e8), 0.9)]), geometry=geometry
    )
    assert get_counts(result) == (0, 2, 2)
    assert {"empty-outline", "no-outline"} <= get_finding_codes(result)
    assert get_counts(gtkit.evaluate(truth, write_file([]), geometry=geometry)) == (0, 0, 2)


@pytest.mark.parametrize("geometry", ["polygon", "mask"])
def test_extract_contours_returns_rings(write_file, geometry):
    labels = build_coco(
        build_record(A, segmentation=[SQUARE]),
        build_record(A, segmentation=rasterize_rings([SQUARE])),
        build_record(A, segmentation=[[1, 2]]),
    )
    labels = prepare_geometry(gtkit.load(write_file(labels)), geometry)
    areas = [[shapely.Polygon(ring).area for ring in extract_contours(labels, row)] for row in range(3)]
    assert areas == [[1600], [1600], []]


def test_window_overlap_uses_segmentation(write_file):
    truth = write_file(build_coco(build_record(A, segmentation=[TRIANGLE])))
    windows = write_file(build_csv("image,x1,y1,x2,y2,score", (1, A, 0.9)))
    assert [get_counts(gtkit.windows(truth, windows, geometry="polygon", iou=iou))[0] for iou in (0.5, 0.6)] == [1, 0]


@pytest.mark.parametrize(
    ("segmentation", "code", "phrase"),
    [
        ([[1, 2, 3, 4, 5, 6, 7]], "bad-outline", "odd count"),
        ([[1, 2, 3, 4, 5, None]], "bad-outline", "null"),
        ([[1, 2, 3, 4, 5, float("nan")]], "bad-outline", "NaN"),
        ([[1, 2, 3, 4, 5, 9e8]], "bad-outline", "times the size"),
        ([[0, 0, 6000, 0] * 400], "bad-outline", "pixels long"),
        ("round", "bad-outline", "'round'"),
        ({"counts": "0"}, "bad-outline", "size"),
        ({"size": [10**6, 10**6], "counts": [10**12]}, "bad-outline", "1,000,000 by 1,000,000"),
        ({"size": [480, 640], "counts": [5, 5]}, "bad-outline", "add up"),
        ({"size": [480, 640], "counts": [-1, 307201]}, "bad-outline", "add up"),
        ({"size": [480, 640], "counts": rasterize_rings([SQUARE])["counts"][:-1]}, "bad-outline", "damaged"),
        ({"size": [480, 640], "counts": ""}, "bad-outline", "damaged"),
        (rasterize_rings([SQUARE], 640, 480), "mask-size", "480 by 640"),
    ],
)
def test_invalid_segmentation_raises_only_when_used(write_file, segmentation, code, phrase):
    truth = write_file(build_coco(build_record(A, segmentation=[SQUARE])))
    results = write_file([build_record(B, 0.1), build_record(A, 0.9, segmentation=segmentation)])
    with assert_input_error(code, phrase, "result 2"):
        gtkit.evaluate(truth, results, geometry="mask")
    assert get_counts(gtkit.evaluate(truth, results)) == (1, 0, 0)


@pytest.mark.parametrize(("side", "phrase"), [(None, "unknown"), (90_000, "90,000 by 90,000")])
def test_masks_require_valid_image_size(write_file, side, phrase):
    truth = build_coco(build_record(A, segmentation=[SQUARE]))
    results = write_file(truth["annotations"])
    truth["images"][0] |= {"width": side, "height": side}
    with assert_input_error("bad-image-size", phrase):
        gtkit.evaluate(write_file(truth), results, geometry="mask")
    assert get_counts(gtkit.evaluate(write_file(truth), results, geometry="polygon")) == (1, 0, 0)


def test_record_requires_box_or_segmentation(write_file):
    with assert_input_error("bad-record", "result 2", "no 'bbox'"):
        gtkit.load(write_file([build_record(A, 0.9), {"image_id": 1, "category_id": 1, "score": 0.5}]))


def test_report_names_geometry(write_file, run_cli):
    report = json.loads(
        run_cli("evaluate", *map(write_file, generate_mask_scene(0)), "--geometry", "mask", "--json").stdout
    )
    assert report["settings"]["geometry"] == "mask"
    assert "A mask must overlap" in " ".join(report["summary"])
