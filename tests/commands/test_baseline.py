"""`--baseline`: the changes, the requirements on them, and the outputs."""

import csv
import json
import pickle

import pytest
from support.builders import STREET, A, B, C, assert_input_error, build_coco, build_csv, build_record, get_finding_codes

import gtkit

TRUTH, CURRENT, RETRAINED = STREET / "truth.json", STREET / "models/current.json", STREET / "models/retrained.json"


@pytest.fixture(scope="module")
def baseline_text():
    return json.dumps(gtkit.evaluate(TRUTH, CURRENT).to_dict())


@pytest.fixture
def baseline(baseline_text):
    return json.loads(baseline_text)


@pytest.fixture
def evaluate_hits(write_file):
    """Evaluate a model that finds the given numbers of 100 cats and 100 dogs, one of each per image."""
    boxes = {1: A, 2: B}

    def build_records(counts, score):
        return [
            build_record(boxes[category], score, category, image)
            for category, count in zip(boxes, counts, strict=True)
            for image in range(1, count + 1)
        ]

    truth = write_file(build_coco(*build_records((100, 100), None), classes=("cat", "dog"), images=100))
    return lambda *counts, **options: gtkit.evaluate(truth, write_file(build_records(counts, 0.9)), **options)


def get_deltas(result):
    return {(row["class"], row["metric"]): row["delta"] for row in result.to_dict()["baseline"]["deltas"]}


def test_deltas_are_this_run_minus_the_baseline(evaluate_hits, validate_schema):
    result = evaluate_hits(79, 60, baseline=evaluate_hits(80, 50))
    validate_schema("evaluate", result.to_dict())
    deltas = get_deltas(result)
    assert [deltas[name, "recall"] for name in (None, "cat", "dog")] == [0.045, -0.01, 0.1]
    assert [deltas[name, "fn"] for name in (None, "cat", "dog")] == [-9, 1, -10]
    assert deltas["dog", "ap"] == pytest.approx(10 / 101)  # COCO samples 101 recalls


@pytest.mark.parametrize(
    ("requirement", "expected_outcomes"),
    [
        ("cat:delta.recall>=-0.01", [True]),  # 0.79 - 0.8 < -0.01 in float64
        ("cat:delta.recall>-0.01", [False]),
        ("cat:Delta.Sensitivity >= \N{MINUS SIGN}1%", [True]),
        ("*:delta.recall>=0", [False, True]),
        ("delta.fn<=-9", [True]),
        ("delta.fn<-9", [False]),
        ("delta.AP75>0", [True]),
        ("delta.coco.APl>=-1", [False]),  # there are no large objects
        ("recall>=0.695", [True]),
    ],
)
def test_requirement_on_delta(evaluate_hits, requirement, expected_outcomes):
    result = evaluate_hits(79, 60, baseline=evaluate_hits(80, 50), require=requirement)
    assert [gate["passed"] for gate in result.to_dict()["gates"]] == expected_outcomes
    assert result.exit_code == (not all(expected_outcomes))


@pytest.mark.parametrize(("old_count", "new_count"), [(0, 50), (50, 0), (0, 0)])
def test_metric_that_is_undefined_on_either_side_fails(evaluate_hits, old_count, new_count):
    result = evaluate_hits(80, new_count, baseline=evaluate_hits(80, old_count), require="*:delta.precision>=-1")
    assert list(result.gates.result) == ["PASS", "FAIL"]


def test_class_or_metric_that_the_baseline_lacks_fails(baseline):
    del baseline["classes"][0], baseline["coco"]["AP75"]
    result = gtkit.evaluate(TRUTH, CURRENT, baseline=baseline, require=["*:delta.tp>=0", "delta.AP75>=-1"])
    assert list(result.gates.result) == ["FAIL", "PASS", "PASS", "PASS", "FAIL"]


@pytest.mark.parametrize(
    ("function", "inputs", "options"),
    [
        (gtkit.evaluate, (TRUTH, CURRENT), {"protocol": "openimages"}),
        (gtkit.windows, (TRUTH, STREET / "windows.csv"), {"nms": 0.3, "classes": "stop sign"}),
        (gtkit.windows, ([0, 1, 2, 2], [[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.1, 0.2, 0.7], [0.1, 0.5, 0.4]]), {}),
        (gtkit.windows, (["yes", "no", "no"], ["yes", "yes", "no"]), {}),
    ],
)
def test_every_defined_metric_of_require_is_in_the_baseline(function, inputs, options):
    baseline = json.loads(json.dumps(function(*inputs, **options).to_dict()))
    deltas = get_deltas(function(*inputs, baseline=baseline, **options))
    assert set(deltas.values()) == {0}
    keys = [key for key in deltas if "with_unreached" not in key[1]]
    requirements = [f"{name or ''}:delta.{metric}==0".removeprefix(":") for name, metric in keys]
    assert function(*inputs, baseline=baseline, require=requirements, **options).exit_code == 0
    assert len(requirements) > 25


def test_dropping_the_windows_of_a_missed_object_does_not_pass(write_file):
    truth, header = write_file(build_coco(A, B, C)), "image,x1,y1,x2,y2,verdict"
    old_windows = write_file(build_csv(header, ("1.jpg", A, "yes"), ("1.jpg", B, "yes"), ("1.jpg", C, "no")))
    new_windows = write_file(build_csv(header, ("1.jpg", A, "yes")))
    result = gtkit.windows(truth, new_windows, baseline=gtkit.windows(truth, old_windows), require="delta.recall>=0")
    assert list(result.gates.value) == pytest.approx([1 - 2 / 3, 1 / 3 - 2 / 3])
    assert result.exit_code == 1
    assert any("3 windows and this run 1" in finding.message for finding in result.findings)


def test_delta_without_baseline_raises():
    with assert_input_error("bad-option", "--baseline"):
        gtkit.Evaluator(require="delta.ap>=0")


def test_unknown_metric_raises(baseline):
    with assert_input_error("bad-option", "recal"):
        gtkit.evaluate(TRUTH, CURRENT, baseline=baseline, require="delta.recal>=0").to_dict()


@pytest.mark.parametrize(
    "content",
    ["", "{", "[]", b"PK\x03\x04\xff\0", {"images": []}, {"schema": 1, "command": "gtkit evaluate a b", "unit": 3}],
)
def test_file_that_is_no_report_raises(write_file, content):
    with assert_input_error("bad-baseline"):
        gtkit.evaluate(TRUTH, CURRENT, baseline=write_file(content, "baseline.json"))


def test_missing_or_newer_baseline_raises(baseline, tmp_path):
    with assert_input_error("unreadable"):
        gtkit.Evaluator(baseline=tmp_path / "absent.json")
    with assert_input_error("newer-format"):
        gtkit.evaluate(TRUTH, CURRENT, baseline=baseline | {"schema": 2})


def test_baseline_that_powershell_redirected_is_read(baseline_text, write_file):
    path = write_file(baseline_text.encode("utf-16"), "baseline.json")
    assert gtkit.evaluate(TRUTH, CURRENT, baseline=path, require="delta.ap==0").exit_code == 0


def test_output_never_replaces_the_baseline(run_cli, baseline_text, write_file):
    path = write_file(baseline_text, "report.json")
    assert run_cli("evaluate", TRUTH, RETRAINED, "--baseline", path, "-o", path).exit_code == 2
    evaluator = pickle.loads(pickle.dumps(gtkit.Evaluator(TRUTH, baseline=path)))
    evaluator.update([{"boxes": [], "scores": [], "labels": [], "image_id": 1}])
    with assert_input_error("bad-output"):
        evaluator.result().save(path)
    assert path.read_text() == baseline_text


def test_baseline_that_failed_its_requirements_warns():
    failed_result = gtkit.evaluate(TRUTH, CURRENT, require="recall>=1")
    assert "baseline-caveat" in get_finding_codes(gtkit.evaluate(TRUTH, RETRAINED, baseline=failed_result))


def test_outputs_show_the_changes(evaluate_hits, tmp_path):
    result = evaluate_hits(70, 60, baseline=evaluate_hits(80, 50), require="*:delta.recall>=-0.05")
    result.save(*(tmp_path / f"report.{extension}" for extension in ("csv", "md", "html", "xlsx")))
    with (tmp_path / "report-deltas.csv").open(encoding="utf-8-sig") as file:
        assert ["cat", "recall", "0.8", "0.7", "-0.1"] in list(csv.reader(file))
    for extension in ("md", "html"):
        text = (tmp_path / f"report.{extension}").read_text("utf-8").replace("\\", "")
        assert all(phrase in text for phrase in ("Recall change", "+0.100", "-0.100, from 0.800 to 0.700"))
    assert len(result.deltas) == len(get_deltas(result))


def test_summary_of_many_classes_keeps_failed_and_changed_classes(write_file):
    records = [build_record(A, 0.9, category) for category in range(1, 31)]
    objects = [build_record(A, None, category) for category in range(1, 31)]
    truth = write_file(build_coco(*objects, classes=[f"class{number}" for number in range(1, 31)]))
    baseline = gtkit.evaluate(truth, write_file(records))
    result = gtkit.evaluate(truth, write_file(records[:-1]), baseline=baseline, require="class29:delta.tp>0")
    (table,) = (
        block for block in result.report.summary.iter_blocks() if getattr(block, "title", "") == "Changes by class"
    )
    assert table.get_column("name").to_list()[:2] == ["class29", "class30"]
    assert len(table) == 20
