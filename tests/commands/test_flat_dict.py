"""`to_flat_dict` returns what MLflow and Weights & Biases accept."""

import math
import posixpath
import re

import pytest
from support.builders import SAMPLES, STREET, A, build_coco, build_record

import gtkit


def assert_loggable(values):
    """Apply the rules of `mlflow.utils.validation`, for Windows."""
    for key, value in values.items():
        assert re.fullmatch(r"[/\w.\- ]{1,250}", key)
        assert posixpath.normpath(key) == key.lstrip("/.")
        assert type(value) in (int, float)
        assert math.isfinite(value)
    assert len(set(map(str.casefold, values))) == len(values)


@pytest.mark.parametrize(
    ("command", "inputs", "key", "expected"),
    [
        ("evaluate", [STREET / "truth.json", STREET / "detections.json"], "classes/car/total", 41),
        ("windows", [["cat", "dog", "owl"], ["cat", "dog", "dog"]], "classes/dog/fp", 1),
        ("compare", [STREET / "truth.json", STREET / "models"], "sets/small/classes/car/total", 41),
        ("agree", [SAMPLES / "labellers"], "pairs/careful/hasty/images", None),
        ("diff", [STREET / "truth.json", STREET / "truth.json"], "counts/unchanged", 94),
        ("check", [STREET / "truth.json"], "counts/annotations", 94),
    ],
)
def test_every_result_is_loggable(command, inputs, key, expected):
    values = getattr(gtkit, command)(*inputs).to_flat_dict()
    assert_loggable(values)
    assert values[key] > 0 if expected is None else values[key] == expected


def test_class_names_never_collide():
    names = ["a/b", "a_b", "a:b", "..", "c++", "c#", "猫", "x" * 300 + "1", "x" * 300 + "2"]
    records = [build_record(A, category=index) for index in range(1, len(names) + 1) for _copy in range(index)]
    values = gtkit.check(build_coco(*records, classes=names)).to_flat_dict("p" * 100)
    assert_loggable(values)
    counts = [value for key, value in values.items() if re.search("/classes/.*/annotations", key)]
    assert sorted(counts) == list(range(1, len(names) + 1))


@pytest.mark.parametrize(("prefix", "start"), [("", ""), ("val", "val/"), ("val/", "val/"), ("val_", "val_")])
def test_prefix_starts_every_key(prefix, start):
    result = gtkit.evaluate(build_coco(A), [build_record(A, 0.9)], require="recall>=1")
    values = result.to_flat_dict(prefix)
    assert all(key.startswith(start) for key in values)
    assert (values[start + "metrics/recall"], values[start + "passed"]) == (1, 1)
    assert start + "counts/tn" not in values
    assert_loggable(result.to_flat_dict("p" * 300))
