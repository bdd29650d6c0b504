"""Long COCO lists and VOC directories are read in partitions, on several processes, completely and in order."""

import json
import os
import random

import pytest
from support.builders import assert_input_error, build_coco, build_voc, build_voc_object

import gtkit
from gtkit.utils.parallel import map_in_processes

FALSE_RECORD_BOUNDARIES = {"nested": [{"image_id": 1}, {"image_id": 2}], "text": '}, {"image_id": 3'}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    limits = {
        "io.json_chunks._CHUNK_BYTES": 200,
        "io.json_chunks._MIN_PARTITION_BYTES": 1000,
        "formats.voc.reader._MIN_PARTITION_FILES": 2,
    }
    for name, value in limits.items():
        monkeypatch.setattr(f"gtkit.{name}", value)
    monkeypatch.setattr("gtkit.utils.parallel.CORE_COUNT", 3)


def generate_records(**extra_fields):
    rng = random.Random(1)
    return [
        {"image_id": rng.randint(1, 30), "category_id": rng.randint(1, 2), "bbox": [rng.random(), 2, 3, 4]}
        | {"score": rng.random(), **extra_fields}
        for _ in range(200)
    ]


@pytest.mark.parametrize("extra_fields", [{}, FALSE_RECORD_BOUNDARIES])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("is_dataset", [False, True])
def test_chunks_preserve_record_order(write_file, extra_fields, indent, is_dataset):
    records = generate_records(**extra_fields)
    document = build_coco(*records, classes=["a", "b"], images=30) if is_dataset else records
    loaded = gtkit.load(write_file("\ufeff" + json.dumps(document, indent=indent) + "\n", "p.json"))
    columns = {
        "image_id": [loaded.images.ids[row] for row in loaded.image],
        "category_id": [loaded.classes.ids[row] for row in loaded.label],
        "bbox": loaded.boxes.tolist(),
        "score": loaded.score.tolist(),
    }
    assert columns == {key: [record[key] for record in records] for key in columns}


@pytest.mark.parametrize(("change", "code"), [({"bbox": "wide"}, "bad-record"), ({"score": None}, "bad-number")])
def test_error_in_last_partition_names_its_record(write_file, change, code):
    records = generate_records()
    records[190] |= change
    with assert_input_error(code, "result 191"):
        gtkit.load(write_file(records))


def test_truncated_list_raises(write_file):
    with assert_input_error("bad-json"):
        gtkit.load(write_file(json.dumps(generate_records())[:-1], "p.json"))


def test_voc_partitions_preserve_order_and_errors(write_file, tmp_path):
    for number in range(10, 19):
        write_file(build_voc(*[build_voc_object((1, 1, number, 9), f"kind {number}")] * (number % 3)), f"{number}.xml")
    loaded = gtkit.load(tmp_path)
    rows = zip(loaded.image, loaded.label, loaded.boxes[:, 2], strict=True)
    assert [
        (loaded.images.display_names[image], loaded.classes.display_names[label], right) for image, label, right in rows
    ] == [(str(number), f"kind {number}", number) for number in range(10, 19) for _ in range(number % 3)]
    write_file(build_voc(build_voc_object((1, 1, "wide", 9))), "18.xml")
    with assert_input_error("bad-number", "18.xml"):
        gtkit.load(tmp_path)
    assert [finding.code for finding in gtkit.check(tmp_path).findings if finding.severity == "error"] == ["bad-number"]


def test_task_of_crashed_process_is_retried():
    parent = os.getpid()
    assert map_in_processes(lambda n: n * n if os.getpid() == parent else os._exit(3), [1, 2, 3]) == [1, 4, 9]


def test_tasks_run_serially_without_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    assert map_in_processes(lambda n: n * n, [1, 2, 3]) == [1, 4, 9]
