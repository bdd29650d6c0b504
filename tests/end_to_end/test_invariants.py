"""Seeded properties that hold whatever is inferred about an input."""

import random

import pytest
from support.builders import build_coco, build_csv, build_record
from support.generated import build_table, build_truth, build_voc_files, build_yolo_files, generate_objects

import gtkit

IMAGE_COUNT = 12
LABEL_STYLES = {
    "verdict": ("verdict", lambda name, score: ("yes" if name else "no",)),
    "binary label": ("label", lambda name, score: (int(bool(name)),)),
    "binary label and confidence": ("label,confidence", lambda name, score: (int(bool(name)), max(score, 1 - score))),
    "name": ("label", lambda name, score: (name or "background",)),
    "name and confidence": ("label,confidence", lambda name, score: (name or "background", score)),
    "class and score": ("class,score", lambda name, score: (name or "cat", score)),
    "score": ("score", lambda name, score: (score,)),
}
EDGE_CASE_CELLS = ["yes", "no", "0", "1", "-1", "2", "cat", "dog", "background", "none", "", "0.49", "87", "-3"]


def get_counts_or_none(command, *inputs, **options):
    """Return the counts, or None if `command` raises `InputError`."""
    try:
        return command(*inputs, **options).counts
    except gtkit.InputError:
        return None


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("file_format", ["results", "dataset", "table", "yolo", "voc"])
def test_dropping_detections_never_increases_recall(write_file, tmp_path, file_format, seed):
    rng, objects = random.Random(seed), generate_objects(seed, IMAGE_COUNT)
    truth, shuffled = write_file(build_truth(objects)), rng.sample(objects, len(objects))
    options = {"missing_images": "empty"} if file_format == "voc" and seed % 2 else {}
    for count in (24, 20, 12, 5, 1):
        detections = shuffled[:count]
        results = [build_record(corners, 0.9, 1, image) for corners, _, image in detections]
        dataset = build_coco(*results, classes=["stop"], images=IMAGE_COUNT)
        dataset["images"] = [
            image for image in dataset["images"] if image["id"] in {image_id for *_, image_id in detections}
        ]
        content = {"results": results, "dataset": dataset, "table": build_table(detections, "", lambda *_: ())}.get(
            file_format
        )
        files = {"yolo": build_yolo_files, "voc": build_voc_files}.get(file_format, lambda *_: {})(
            str(count), detections
        )
        for name, text in files.items():
            write_file(text, name)
        counts = get_counts_or_none(
            gtkit.evaluate, truth, tmp_path / str(count) if files else write_file(content), **options
        )
        assert counts is not None or (file_format == "voc" and not options)
        assert counts is None or (counts["tp"], counts["fn"]) == (count, 24 - count)


def generate_predictions(rng, objects, names, has_boxes, positive_rate):
    """Return a classifier's rows, as the leading cells, the predicted name or None, and the score."""
    cells = [(f"{image}.jpg", *corners * has_boxes) for corners, _, image in objects]
    cells += [(f"{image}.jpg", *(0, 0, 9, 9) * has_boxes) for image in range(IMAGE_COUNT + 1, IMAGE_COUNT + 7)]
    return [
        (key_cells, rng.choice(names) if rng.random() < positive_rate else None, round(rng.random(), 2))
        for key_cells in cells
    ]


@pytest.mark.parametrize("positive_rate", [0, 0.5, 1])
@pytest.mark.parametrize("has_boxes", [False, True])
@pytest.mark.parametrize("style", LABEL_STYLES)
def test_one_window_changes_counts_by_at_most_one(write_file, style, has_boxes, positive_rate):
    rng, (columns, get_cells) = random.Random(f"{style}{has_boxes}{positive_rate}"), LABEL_STYLES[style]
    names = ["cat", "dog"] if style.startswith(("name", "class")) and rng.random() < 0.5 else ["cat"]
    objects = generate_objects(1, IMAGE_COUNT, per_image=1, class_count=len(names))
    truth = gtkit.load(write_file(build_truth(objects, names, IMAGE_COUNT + 6)))
    header = "image," + "xmin,ymin,xmax,ymax," * has_boxes + columns
    rows = [
        (*key_cells, *get_cells(name, score))
        for key_cells, name, score in generate_predictions(rng, objects, names, has_boxes, positive_rate)
    ]
    before = get_counts_or_none(gtkit.windows, truth, write_file(build_csv(header, *rows)))
    assert before is not None or positive_rate != 0.5
    for cell in EDGE_CASE_CELLS if before else ():
        index, column = rng.randrange(len(rows)), -1 - rng.randrange(columns.count(",") + 1)
        changed = list(rows[index])
        changed[column] = cell
        for variant in ([*rows, changed], [*rows[:index], changed, *rows[index + 1 :]]):
            after = get_counts_or_none(gtkit.windows, truth, write_file(build_csv(header, *variant)))
            assert after is None or max(abs(after[key] - before[key]) for key in before) <= 1, changed


@pytest.mark.parametrize("seed", range(3))
def test_one_detection_changes_counts_by_at_most_one(write_file, seed):
    rng, objects = random.Random(seed), generate_objects(seed, IMAGE_COUNT)
    truth, label = gtkit.load(write_file(build_truth(objects))), ("stop", 0, 1)[seed]
    rows = [(f"{image}.jpg", *corners, label, round(rng.random(), 2)) for corners, _, image in objects]
    header = "image,xmin,ymin,xmax,ymax,label,score"
    before = gtkit.evaluate(truth, write_file(build_csv(header, *rows))).counts
    for cell in EDGE_CASE_CELLS:
        for column in (1, 4, 5, 6):
            changed = [*rows[0][:column], cell, *rows[0][column + 1 :]]
            after = get_counts_or_none(gtkit.evaluate, truth, write_file(build_csv(header, changed, *rows[1:])))
            assert after is None or max(abs(after[key] - before[key]) for key in ("tp", "fp", "fn")) <= 1, changed


@pytest.mark.parametrize("style", [style for style in LABEL_STYLES if style != "class and score"])
@pytest.mark.parametrize("command", ["evaluate", "windows"])
def test_compare_agrees_with_the_single_command(write_file, command, style):
    rng, objects = random.Random(style), generate_objects(2, IMAGE_COUNT, per_image=1)
    truth, sets = write_file(build_truth(objects, ["cat"], IMAGE_COUNT + 6)), {}
    columns, get_cells = LABEL_STYLES[style if command == "windows" else "class and score"]
    for name in "abc":
        predictions = rng.sample(generate_predictions(rng, objects, ["cat"], True, 0.6), 14)
        rows = [(*key_cells, *get_cells(label, score)) for key_cells, label, score in predictions]
        sets[name] = write_file(build_csv(f"image,xmin,ymin,xmax,ymax,{columns}", *rows))
    options = {"missing_images": rng.choice(["empty", "skip"])}
    kind = "windows" if command == "windows" and style == "score" else None
    comparison = gtkit.compare(truth, sets, resamples=0, kind=kind, **options)
    assert not comparison.failed
    for entry in comparison.sets:
        single = getattr(gtkit, command)(truth, sets[entry["name"]], **options)
        assert (entry["counts"], entry["metrics"]) == (single.counts, single.metrics)
