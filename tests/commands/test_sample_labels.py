"""The windows that `sample` selects and their labels, against slow references and `gtkit windows`."""

import itertools
import json
import random

import pandas as pd
import pytest
from support.builders import SAMPLES, assert_input_error, get_finding_codes
from support.sample_datasets import (
    IMAGE_SIZE,
    compute_intersection,
    compute_iou,
    read_tree,
    read_windows,
    write_dataset,
)

import gtkit
from gtkit.commands.sample import scan

CLASS_LISTS = [["car"], ["car", "person", "train"], ["0"], ["1", "2"], ["mirror", "stop sign"]]
CAR = (0, "car", [8, 8, 16, 16])


def generate_objects(rng, classes, image_count):
    """The last image is empty. Some objects cross the border, are ignored, or overlap one of another class."""
    objects = [(0, classes[0], [8, 8, 20, 20], False)]
    for image in range(image_count - 1):
        for _ in range(rng.randint(0, 3)):
            box = [rng.randint(-3, 70), rng.randint(-3, 40), rng.randint(6, 30), rng.randint(6, 26)]
            objects.append((image, rng.choice(classes), box, rng.random() < 0.2))
            if rng.random() < 0.4:
                objects.append((image, rng.choice(classes), [box[0] + rng.randint(0, 2), *box[1:]], False))
    return objects


def generate_options(rng, mode, image_count):
    options = {
        "size": rng.choice(["16x16", "12x24", "30x20"]),
        "padding": rng.choice([0, 0.125, 0.6]),
        "test_fraction": rng.choice([0, 0.3]),
        "seed": rng.randrange(100),
    }
    if mode == "scan":
        return options | {"scan": True, "stride": rng.choice([5, 9]), "unsure": rng.choice([None, 0.3])}
    options |= {"keep_aspect": rng.random() < 0.5, "negatives": rng.choice([0, 3, 12])}
    if mode == "crops":
        jitter_options = {"jitter": rng.choice([0, 2]), "jitter_amount": rng.choice([0.1, 0.5])}
        return options | jitter_options | {"mirror": rng.random() < 0.5}
    rows = [
        (f"image{image}.png", x, y, 20, 20, rng.random())
        for image in range(image_count - 1)
        for x in range(0, 76, 8)
        for y in range(0, 44, 8)
    ]
    return options | {"hard_negatives": pd.DataFrame(rows, columns=["image", *"xywh", "score"])}


@pytest.mark.parametrize("mode", ["crops", "scan", "hard-negatives"])
@pytest.mark.parametrize("seed", range(20))
def test_windows_command_finds_no_error_in_table(mode, seed, tmp_path):
    rng, truth_format = random.Random(f"{mode} {seed}"), ["coco", "voc", "yolo", "table"][seed % 4]
    classes, image_count = CLASS_LISTS[seed % 5], rng.randint(3, 7)
    objects = generate_objects(rng, classes, image_count)
    unused_classes = ["background"] * (truth_format == "coco" and rng.random() < 0.5)
    truth, images = write_dataset(tmp_path, objects, image_count, truth_format, unused_classes)
    options = generate_options(rng, mode, image_count)
    if mode == "hard-negatives" or rng.random() < 0.3:
        options["classes"] = "0" if truth_format == "yolo" else classes[0]
    result = gtkit.sample(truth, tmp_path / "out", images=images, **options)
    rows = read_windows(tmp_path / "out")
    counts = gtkit.windows(truth, result.table_path).counts
    assert (counts["fp"], counts["fn"], counts["ignored"]) == (0, 0, 0)
    assert (counts["tp"], counts["tn"]) == (result.counts["positives"], result.counts["negatives"])
    assert counts["tp"] + counts["tn"] == len(rows)
    assert len({(row["image"], row.get("split")) for row in rows}) == len({row["image"] for row in rows})


@pytest.mark.parametrize("truth_format", ["coco", "voc"])
def test_negatives_touch_no_annotation_of_any_class(truth_format, tmp_path):
    objects = [*generate_objects(random.Random(1), ["car", "person"], 5), (1, "person", [40, 0, 20, 64], True)]
    truth, images = write_dataset(tmp_path, objects, 5, truth_format)
    gtkit.sample(truth, tmp_path / "out", images=images, size="12x16", padding=0.25, negatives=100, classes="car")
    rows = read_windows(tmp_path / "out")
    negatives = [row for row in rows if row["label"] == "background"]
    assert {row["label"] for row in rows} == {"car", "background"}
    assert len({(row["image"], *row["box"]) for row in negatives}) == len(negatives) == 100
    assert [sum(row["image"] == f"image{index}.png" for row in negatives) for index in range(5)] == [20] * 5
    for row in negatives:
        assert compute_intersection(row["region"], [0, 0, *IMAGE_SIZE]) == row["region"][2] * row["region"][3]
        boxes = [box for image, _, box, _ in objects if row["image"] == f"image{image}.png"]
        assert not any(compute_intersection(row["region"], box) for box in boxes)


def test_other_images_compensate_for_full_image(tmp_path):
    truth, images = write_dataset(tmp_path, [(0, "car", [0, 0, *IMAGE_SIZE])], 2)
    result = gtkit.sample(truth, tmp_path / "out", images=images, size="8x8")
    assert [row["image"] for row in read_windows(tmp_path / "out")] == ["image0.png", *["image1.png"] * 20]
    assert not result.findings


def test_shortfall_of_negatives_is_reported(tmp_path):
    truth, images = write_dataset(tmp_path, [(0, "car", [0, 0, *IMAGE_SIZE])])
    result = gtkit.sample(truth, tmp_path / "out", images=images, size="8x8")
    assert (result.counts["negatives"], get_finding_codes(result)) == (0, {"few-negatives"})


def test_jittered_windows_differ_and_match_their_object(tmp_path):
    truth, images = write_dataset(tmp_path, [CAR])
    gtkit.sample(truth, tmp_path / "out", images=images, size="8x8", jitter=30, jitter_amount=0.5, negatives=0)
    boxes = [tuple(row["box"]) for row in read_windows(tmp_path / "out")]
    assert len(set(boxes)) == 31
    assert 0.5 <= min(compute_iou(box, CAR[2]) for box in boxes) < 0.6


def test_seed_determines_output_and_split_is_same_in_every_mode(tmp_path):
    truth, images = write_dataset(tmp_path, [CAR], 10)
    options = {"images": images, "size": "16x16", "test_fraction": 0.3}
    for name, seed in (("first", 1), ("second", 1), ("third", 2)):
        gtkit.sample(truth, tmp_path / name, seed=seed, jitter=1, negatives=10, **options)
    gtkit.sample(truth, tmp_path / "scan", seed=1, scan=True, stride=40, **options)
    assert read_tree(tmp_path / "first") == read_tree(tmp_path / "second") != read_tree(tmp_path / "third")
    first, third, scanned = (
        {row["image"] for row in read_windows(tmp_path / name) if row["split"] == "test"}
        for name in ("first", "third", "scan")
    )
    assert len(first) == 3
    assert first == scanned != third
    assert all(row["crop"].startswith(f"{row['split']}/{row['label']}/") for row in read_windows(tmp_path / "first"))


def test_scan_equals_nested_loops(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "_BLOCK_SIZE", 97)
    objects = [*generate_objects(random.Random(3), ["car", "person"], 4), (2, "car", [60, 30, 16, 24], True)]
    objects.append((1, "car", [2, 2, 5, 5], False))  # too small for any window
    truth, _ = write_dataset(tmp_path, objects, 4, "voc")
    result = gtkit.sample(truth, tmp_path / "out", scan=True, size="16x24", stride=4, scale_step=1.5)
    expected_rows, reached_indices, ignored_count = [], set(), 0
    for image, (width, height, stride) in itertools.product(range(4), [(16, 24, 4), (24, 36, 6), (36, 54, 9)]):
        for y, x in itertools.product(range(0, 64 - height + 1, stride), range(0, 96 - width + 1, stride)):
            box = [x, y, width, height]
            ious = {i: compute_iou(box, record[2]) for i, record in enumerate(objects) if record[0] == image}
            matches = [index for index, iou in ious.items() if iou >= 0.5 and not objects[index][3]]
            reached_indices.update(matches)
            best_iou = max((ious[index] for index in matches), default=None)
            if matches or max(ious.values(), default=0) < 0.5:
                labels = {objects[index][1] for index in matches if ious[index] == best_iou} or {"background"}
                expected_rows.append((f"image{image}.png", box, labels))
            else:
                ignored_count += 1
    for row, (image_name, box, labels) in zip(read_windows(tmp_path / "out"), expected_rows, strict=True):
        assert (row["image"], row["box"]) == (image_name, box)
        assert row["label"] in labels
    assert 0 < result.counts["reached_objects"] == len(reached_indices) < result.counts["objects"]
    assert 0 < result.counts["ignored_windows"] == ignored_count
    assert "unreached-objects" in get_finding_codes(result)
    assert set(read_tree(tmp_path / "out")) == {"windows.csv", ".gtkit-sample"}


def test_oversized_scan_is_refused_before_writing(tmp_path):
    truth = pd.DataFrame([["a.png", 0, 0, 9, 9, "car"]], columns=["image", *"xywh", "class"])
    with assert_input_error("too-large", "--stride"):
        gtkit.sample(truth, tmp_path / "out", scan=True, size="8x8", stride=1, image_size="90000x90000")
    with assert_input_error("size-needed", "--image-size"):
        gtkit.sample(truth, tmp_path / "out", scan=True, size="8x8")
    assert not (tmp_path / "out").exists()


def test_hard_negatives_are_top_distinct_false_positives(tmp_path, write_file):
    objects = [CAR, (0, "car", [70, 40, 16, 16], True), (0, "person", [8, 40, 16, 16]), (1, "car", [8, 8, 16, 16])]
    truth, images = write_dataset(tmp_path, objects, 2)
    windows = write_file(
        "image,x,y,w,h,p\n"
        "image0.png,9,8,16,16,0.99\n"  # a true positive
        "image0.png,70,40,16,16,0.98\n"  # on a crowd
        "image0.png,8,40,16,16,0.97\n"  # on another class
        "image0.png,40,8,16,16,0.7\n"
        "image0.png,42,8,16,16,0.9\n"  # suppresses the previous row
        "image0.png,70,8,16,16,0.8\n"
        "image0.png,40,30,16,16,0.6\n"
        "image0.png,55,46,16,16,0.4\n"  # below the threshold
    )
    options = {"images": images, "size": "8x8", "classes": "car", "hard_negatives": windows}
    result = gtkit.sample(truth, tmp_path / "out", columns={"score": "p"}, **options)
    assert [row["box"][:2] for row in read_windows(tmp_path / "out")] == [[42, 8], [70, 8], [40, 30]]
    assert (result.counts["false_positives"], result.counts["distinct_false_positives"]) == (4, 3)
    gtkit.sample(truth, tmp_path / "out", columns={"score": "p"}, negatives=2, **options)
    assert [row["box"][:2] for row in read_windows(tmp_path / "out")] == [[42, 8], [70, 8]]
    with assert_input_error("no-scores"):
        gtkit.sample(
            truth,
            tmp_path / "out",
            **options | {"hard_negatives": write_file("image,x,y,w,h,verdict\nimage0.png,40,8,16,16,yes\n")},
        )


@pytest.mark.parametrize(
    ("arguments", "mode"),
    [
        (["--negatives", "5", "--test-fraction", "0.2"], "crops"),
        (["--scan", "--stride", "32"], "scan"),
        (["--hard-negatives", SAMPLES / "street" / "windows.csv"], "hard-negatives"),
    ],
)
def test_command_prints_summary_or_json(arguments, mode, run_cli, validate_schema, tmp_path):
    street = SAMPLES / "street"
    command = ["sample", street / "truth.json", "--images", street / "pictures", "--class", "stop sign"]
    command += ["--size", "32x32", "-o", tmp_path / "out", *arguments]
    run = run_cli(*command, "--json")
    report = validate_schema("sample", json.loads(run.stdout))
    window_count = len(read_windows(tmp_path / "out"))
    assert (report["mode"], report["counts"]["windows"]) == (mode, window_count)
    assert f": {window_count:,} of {window_count:,}" in run.stderr
    assert f"Wrote {window_count:,} " in run_cli(*command).stdout
    assert "Se escribi" in run_cli(*command, "--lang", "es").stdout


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"size": None}, "--size is required"),
        ({"size": "64"}, "--size is '64'"),
        ({"images": None}, "--images is required"),
        ({"padding": float("nan")}, "--padding"),
        ({"negatives": -1}, "--negatives"),
        ({"jitter": 0.1}, "an integer"),
        ({"test_fraction": 20}, "--test-fraction"),
        ({"test_fraction": 0.5}, "one image"),
        ({"stride": 4}, "--stride requires --scan"),
        ({"scan": True, "mirror": True}, "--mirror does not apply to --scan"),
        ({"scan": True, "scale_step": 1}, "--scale-step"),
    ],
)
def test_invalid_option_is_refused(options, phrase, tmp_path):
    truth, images = write_dataset(tmp_path, [CAR])
    with assert_input_error("bad-option", phrase):
        gtkit.sample(truth, tmp_path / "out", **{"images": images, "size": (8, 8)} | options)
    assert not (tmp_path / "out").exists()
