"""Memory and output grow with the rows, not with classes squared or with images times classes."""

import json
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import multilabel_confusion_matrix
from support.builders import build_coco, build_record
from support.window_tables import count_aggregated_negatives, serialize_result

import gtkit
from gtkit.commands.evaluate.report import serialization, tables
from gtkit.evaluation import implicit_negatives
from gtkit.evaluation.streaming import accumulator, sampling
from gtkit.formats.tabular import byte_ranges

BOX = (10, 10, 70, 70)


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def list_names(class_count):
    return [f"kind{index}x" for index in range(class_count)]


@pytest.fixture
def write_detections(write_file):
    """Write an object per class, each in its own image. The first is taken for the second, and the last is missed."""

    def write_detections(class_count):
        numbers = range(1, class_count + 1)
        objects = [build_record(BOX, category=number, image=number) for number in numbers]
        detections = [build_record(BOX, 0.9, category=max(number, 2), image=number) for number in numbers[:-1]]
        return write_file(build_coco(*objects, classes=list_names(class_count), images=class_count)), write_file(
            detections
        )

    return write_detections


def test_matrix_of_lvis_size_is_dense(write_detections):
    result = gtkit.evaluate(*write_detections(1203))
    assert result.confusion.shape == np.shape(result.to_dict()["confusion"]["matrix"]) == (1204, 1204)


def test_matrix_past_limit_is_linear_in_size(write_detections):
    confusion = gtkit.evaluate(*write_detections(2000)).to_dict()["confusion"]
    assert confusion["cells"] == [[0, 1, 1], *([index, index, 1] for index in range(1, 1999)), [1999, 2000, 1]]
    assert len(json.dumps(confusion)) < 40 * 2000


def test_sparse_matrix_in_every_output(write_detections, validate_schema, monkeypatch, tmp_path):
    for module in (tables, serialization):
        monkeypatch.setattr(module, "MAX_DENSE_LABELS", 3)
    truth, detections = write_detections(3)
    result = gtkit.evaluate(truth, detections)
    expected = {("kind0x", "kind1x"): 1, ("kind1x", "kind1x"): 1, ("kind2x", "background"): 1}
    assert result.confusion["count"].to_dict() == expected
    for _attempt in range(2):  # the second must recognize the files as its own
        result.save(tmp_path / "report.csv")
    assert pd.read_csv(tmp_path / "report-confusion.csv", index_col=[0, 1])["count"].to_dict() == expected
    cells = [[0, 1, 1], [1, 1, 1], [2, 3, 1]]
    assert validate_schema("evaluate", result.to_dict())["confusion"]["cells"] == cells
    comparison = gtkit.compare(truth, {"a": detections, "b": detections}, resamples=0).to_dict()
    assert validate_schema("compare", comparison)["sets"][0]["confusion"]["cells"] == cells


def generate_labels(image_count, class_count, seed):
    """Generate two labels for each image. The first is the same for every `seed`."""
    images = np.arange(image_count)
    offsets = np.append(np.zeros(image_count, int), np.random.default_rng(seed).integers(1, 3, image_count))
    labels = np.array(list_names(class_count))[(np.tile(images, 2) + offsets) % class_count]
    return pd.DataFrame({"image": [f"{'ab'[image % 2]}/{image}.jpg" for image in images] * 2, "label": labels})


@pytest.mark.parametrize("has_scores", [False, True])
def test_omitted_labels_are_true_negatives(monkeypatch, has_scores):
    truth, predictions = generate_labels(40, 9, 0), generate_labels(40, 9, 1)
    if has_scores:
        predictions["score"] = np.random.default_rng(2).uniform(0.5, 1, len(predictions)).round(2)
    expected = serialize_result(gtkit.windows(truth, predictions, by=["class", "folder"]))
    monkeypatch.setattr(implicit_negatives, "MIN_NEGATIVE_ROWS", 0)
    result = gtkit.windows(truth, predictions, by=["class", "folder"])
    assert count_aggregated_negatives(result) > 100
    assert serialize_result(result) == expected
    indicators = (pd.crosstab(frame.image, frame.label) for frame in (truth, predictions))
    counts = multilabel_confusion_matrix(*indicators).sum(axis=0).ravel().tolist()
    assert [result.counts[key] for key in ("tn", "fp", "fn", "tp")] == counts


def test_omitted_label_uses_under_4_bytes():
    truth, predictions = (generate_labels(6000, 1000, seed) for seed in (0, 1))
    gtkit.windows(truth[:1], predictions[:1])  # loads the modules
    assert measure_peak_bytes(lambda: gtkit.windows(truth, predictions).metrics) < 4 * 6000 * 1000


@pytest.fixture
def write_windows(write_file, monkeypatch):
    """Write a truth of 80 classes and a chunked table of windows, of which one per image is accepted."""
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 200)
    monkeypatch.setattr(sampling, "DETAILED_IMAGE_COUNT", 3)
    monkeypatch.setattr(sampling, "_MAX_CACHED_ROWS", 0)
    monkeypatch.setattr(accumulator, "MAX_RETAINED_NEGATIVES", 5)

    def write_windows(image_count, row_count, *, is_multi_label=False):
        rng, names = np.random.default_rng(0), np.array(list_names(80))
        objects = [build_record(BOX, category=index % 80 + 1, image=index + 1) for index in range(image_count)]
        image = np.append(np.arange(image_count), rng.integers(image_count, size=row_count))
        frame = pd.DataFrame({"image": [f"{index + 1}.jpg" for index in image], "x": 10, "y": 10, "w": 60, "h": 60})
        frame["label"], frame["score"] = names[image % 80], 0.9
        frame.loc[image_count:, "x"] = rng.integers(100, 500, row_count)
        frame.loc[image_count:, "label"] = rng.choice(names, row_count)
        frame.loc[image_count:, "score"] = rng.uniform(0, 0.4, row_count).round(3)
        if is_multi_label:
            frame = frame.merge(pd.DataFrame({"name": names}), how="cross")
            frame = frame.assign(score=frame.score.where(frame.label == frame.name, 0.01), label=frame.pop("name"))
        truth = build_coco(*objects, classes=names.tolist(), images=image_count)
        return write_file(truth), write_file(frame.to_csv(index=False)), frame

    return write_windows


def test_rejected_window_of_80_classes_uses_under_32_bytes(write_windows, monkeypatch):
    monkeypatch.setattr(byte_ranges, "CHUNK_BYTES", 100_000)
    peaks = []
    for row_count in (5_000, 20_000, 70_000):  # the first run loads the modules
        paths = write_windows(300, row_count)[:2]
        peaks.append(measure_peak_bytes(lambda paths=paths: gtkit.windows(*paths, score=0.5).counts))
    assert peaks[2] - peaks[1] < 32 * 50_000


@pytest.mark.parametrize("is_multi_label", [False, True])
@pytest.mark.parametrize("selects_subset", [False, True])
def test_chunked_report_of_80_classes_equals_unchunked_report(
    write_windows, write_file, monkeypatch, is_multi_label, selects_subset
):
    *paths, frame = write_windows(30, 40 if is_multi_label else 4000, is_multi_label=is_multi_label)
    options = {"score": 0.5, "by": "class"}
    if selects_subset:
        images = ["7.jpg", "12.jpg", "20.jpg", "29.jpg"]
        options |= {"image_set": write_file("\n".join(images), "images.txt"), "classes": list_names(30)[5:]}
    expected = serialize_result(gtkit.windows(*paths, **options))
    monkeypatch.setattr(byte_ranges, "CHUNK_BYTES", 30_000)
    result = gtkit.windows(*paths, **options)
    assert count_aggregated_negatives(result) > 50
    assert serialize_result(result) == expected
    if not selects_subset:
        assert result.images.set_index("image").tn.to_dict() == Counter(frame.image[frame.score < 0.5])
