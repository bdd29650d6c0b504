"""`compare` orders checkpoints, tests the pairs that it selects, and splits a table with `--by`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from support.builders import STREET, A, B, assert_input_error, build_coco, build_record
from support.image_labels import build_label_table

import gtkit
from gtkit.commands.compare.series import find_series
from gtkit.metrics.bootstrap import compute_sign_tests
from gtkit.reporting.model import Chart, InsightList, Matrix

IMAGE_COUNT = 40


@pytest.fixture
def write_run(write_file):
    """Return a function that writes a truth with one object per image, and sets that find the first `count`."""

    def write_sets(found_counts):
        records = [build_record(A, image=image) for image in range(1, IMAGE_COUNT + 1)]
        truth = write_file(build_coco(*records, images=IMAGE_COUNT), "truth.json")
        return truth, [
            write_file([build_record(A, 0.9, image=image) for image in range(1, count + 1)], f"run/{name}.json")
            for name, count in found_counts.items()
        ]

    return write_sets


def list_blocks(sheet, block_type):
    return [block for block in sheet.iter_blocks() if isinstance(block, block_type)]


def test_directories_and_patterns_are_in_natural_order_and_lists_are_not(write_run):
    truth, paths = write_run({"epoch_10": 1, "epoch_2": 1})
    assert gtkit.compare(truth, paths[0].parent, resamples=0).baseline == "epoch_2"
    assert gtkit.compare(truth, paths[0].parent / "*.json", resamples=0).baseline == "epoch_2"
    assert gtkit.compare(truth, paths, resamples=0).baseline == "epoch_10"


@pytest.mark.parametrize(
    ("names", "expected_steps"),
    [
        ("e10 e2 best e1", {"e1": 1, "e2": 2, "e10": 10}),
        ("v8/e=3-l=0.2 v8/e=1-l=0.5 v8/e=2-l=0.3", {"v8/e=1-l=0.5": 1, "v8/e=2-l=0.3": 2, "v8/e=3-l=0.2": 3}),
        ("e1 e2", None),
        ("e1 e01 e2", None),
        ("fold_1 fold_2 fold_3", None),
        ("resnet18 resnet34 resnet50", None),
        ("lr0.1 lr0.2 lr0.3", None),
        ("a1 a2 a3 b1 b2 b3", None),
    ],
)
def test_series_is_recognized_by_names(names, expected_steps):
    series = find_series(names.split())
    assert (series and list(series.steps.items())) == (expected_steps and list(expected_steps.items()))


def test_series_has_trend_best_checkpoint_and_decline(write_run, validate_schema):
    counts = {"epoch_1": 4, "epoch_2": 39, "epoch_3": 20, "epoch_4": 40, "epoch_5": 30, "epoch_10": 10}
    truth, paths = write_run(counts)
    result = gtkit.compare(truth, paths[::-1], baseline="epoch_1", resamples=100)
    report = validate_schema("compare", result.to_dict())
    expected_aps = [(np.linspace(0, 1, 101) <= count / IMAGE_COUNT).mean() for count in counts.values()]
    assert [report["lead"][key] for key in ("set", "reference", "verdict")] == ["epoch_4", "epoch_2", "cannot tell"]
    assert (result.series["best"], result.series["decline"]["set"]) == ("epoch_4", "epoch_10")
    assert result.series["decline"]["difference"] == pytest.approx(expected_aps[-1] - 1)
    (chart,) = list_blocks(result.report.summary, Chart)
    steps, values = (column.to_list() for column in chart.series[0].table.columns)
    assert (chart.key, steps, chart.marker.x) == ("trend", [1, 2, 3, 4, 5, 10], 4)
    assert values == pytest.approx(expected_aps)


def test_decline_within_chance_is_not_reported(write_run):
    result = gtkit.compare(*write_run({"epoch_1": 4, "epoch_2": 40, "epoch_3": 38}), resamples=100)
    assert (result.series["best"], result.series["decline"]) == ("epoch_2", None)
    assert "declines" not in " ".join(result.to_dict()["summary"])


def test_lead_is_adjusted_for_every_pair_of_sets(write_run):
    truth, paths = write_run({"a": 28, "b": 28, "c": 28, "d": 40, "e": 29})
    unadjusted = gtkit.compare(truth, paths[4], paths[3], resamples=100).lead
    lead = gtkit.compare(truth, paths, resamples=100).lead
    assert (lead["set"], lead["reference"]) == ("d", "e")
    assert [lead[key] for key in ("low", "high")] == pytest.approx([unadjusted[key] for key in ("low", "high")])
    # The family has 4 x 4 tests against the baseline and 6 other pairs, and the 3 of "d" are more significant.
    # Alone, the pair has 4 tests, so its factor is at most 4.
    assert lead["p"] >= unadjusted["p"] * (22 - 3) / 4


def test_sign_test_counts_each_image_once():
    images, changes = np.array([0] * 20 + [*range(9)]), np.array([-1] * 28 + [1])
    p_values = compute_sign_tests(images, np.repeat([0, 1], [20, 9]), changes)
    assert p_values.tolist() == pytest.approx([np.nan, binomtest(1, 9).pvalue], nan_ok=True)


def test_summary_names_class_on_which_best_set_is_worse(write_file):
    images = range(1, 31)
    records = [build_record(box, category=label, image=image) for image in images for label, box in ((1, A), (2, B))]
    truth = write_file(build_coco(*records, classes=["cat", "dog"], images=30))
    old = [build_record(B, 0.9, category=2, image=image) for image in images[:10]]
    new = [build_record(A, 0.9, image=image) for image in images]
    summary = gtkit.compare(truth, {"old": write_file(old), "new": write_file(new)}, resamples=100).report.summary
    (insights,) = list_blocks(summary, InsightList)
    assert insights.items[0].advice == 'Use "new".'
    assert any('"new" finds 10 fewer of "dog"' in insight.text for insight in insights.items)


@pytest.mark.parametrize("column", ["model", "epoch"])
def test_by_equals_a_file_per_model(column, write_file, run_cli):
    paths = dict(zip(("10", "2", "3"), sorted((STREET / "models").iterdir()), strict=True))
    lines = [
        ",".join(map(str, [name, row["image_id"], row["category_id"], *row["bbox"], row["score"]]))
        for name, path in paths.items()
        for row in json.loads(path.read_text())
    ]
    table = write_file("\n".join([f"{column.title()},image_id,category_id,x,y,w,h,score", *lines]), "all.csv")
    result = gtkit.compare(STREET / "truth.json", table, by=column, resamples=0)
    assert list(result.series["steps"]) == [entry["name"] for entry in result.sets] == ["2", "3", "10"]
    for entry in result.sets:
        assert entry["coco"] == gtkit.evaluate(STREET / "truth.json", paths[entry["name"]]).to_dict()["coco"]
    assert "give --by" in run_cli("compare", STREET / "truth.json", table).stderr


@pytest.mark.parametrize("image_columns", [{}, {"image": ["a.jpg", "b.jpg", "c.jpg"] * 2}])
def test_by_splits_table_of_true_and_predicted_labels(image_columns, write_file, run_cli):
    labels = {"y_true": ["cat", "dog", "fox"] * 2, "y_pred": ["cat", "dog", "fox", "cat", "cat", "cat"]}
    table = pd.DataFrame({"model": [*"bbbaaa"], **image_columns, **labels})
    run = run_cli("compare", write_file(table.to_csv(index=False), "all.csv"), "--by", "model", "--json")
    accuracies = {entry["name"]: entry["metrics"]["accuracy"] for entry in json.loads(run.stdout)["sets"]}
    assert accuracies == pytest.approx({"a": 1 / 3, "b": 1})
    with assert_input_error("unrelated-sets", "'b'"):
        gtkit.compare(table.iloc[[1, 0, 2, 3, 4, 5]], by="model")
    with assert_input_error("unknown-field", "'run'"):
        gtkit.compare(table, by="run")
    with assert_input_error("bad-field"):
        gtkit.compare(table.assign(model=[*"bbbaa", None]), by="model")


@pytest.mark.parametrize("class_count", [3, 15])
def test_label_matrix_has_no_background_and_cells_link_to_their_cases(class_count, tmp_path):
    truth = np.array([f"class_{index}" for index in range(class_count)] * 4)
    sets = {"old": build_label_table(np.roll(truth, 1)), "new": build_label_table(np.append(truth[1], truth[1:]))}
    result = gtkit.compare(build_label_table(truth), sets, resamples=0)
    result.save(tmp_path / "r.xlsx", tmp_path / "r.html")
    matrices = [matrix for sheet in result.report.build_sheets(100) for matrix in list_blocks(sheet, Matrix)]
    assert [len(matrix.rows) for matrix in matrices] == ([3, 3] if class_count == 3 else [13, 13, 15])
    for matrix in matrices:
        sample, linked_counts = matrix.members.sample_cases(), np.zeros_like(matrix.counts)
        for labels in zip(sample.true_label, sample.predicted_label, strict=True):
            linked_counts[matrix.members.cell(*labels)] += 1
        assert (linked_counts.tolist(), matrix.counts.sum()) == (matrix.counts.tolist(), len(truth))
    assert np.trace(result.sets[1]["confusion"]["matrix"]) == len(truth) - 1
