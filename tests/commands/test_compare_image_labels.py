"""`compare` on a truth without boxes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score
from support.builders import assert_input_error
from support.image_labels import build_label_table, find_box_terms

import gtkit

CLASSES = np.array(["ant", "cat", "dog"])


def generate_labels(seed, proportions):
    """Return the true labels, and those of a weak and a strong classifier."""
    generator, classes = np.random.default_rng(seed), CLASSES[: len(proportions)]
    truth = generator.choice(classes, 200, p=proportions)
    return truth, {
        name: np.where(generator.random(200) < rate, truth, generator.choice(classes, 200))
        for name, rate in (("weak", 0.3), ("strong", 0.9))
    }


def run_compare(truth, sets, **options):
    tables = {name: build_label_table(labels) for name, labels in sets.items()}
    return gtkit.compare(build_label_table(truth), tables, resamples=100, **options)


@pytest.mark.parametrize(
    ("proportions", "expected_key"),
    [([0.3, 0.3, 0.4], "accuracy"), ([0.8, 0.1, 0.1], "macro_f1"), ([0.5, 0.5], "accuracy"), ([0.9, 0.1], "f1")],
)
def test_ranking_and_differences_match_scikit_learn(proportions, expected_key, validate_schema):
    truth, sets = generate_labels(1, proportions)
    result = run_compare(truth, sets)
    report = validate_schema("compare", result.to_dict())
    assert (report["ranked_by"], report["ranking"]) == (expected_key, ["strong", "weak"])
    f1_key, f1_options = ("f1", {"pos_label": "cat"}) if len(proportions) == 2 else ("macro_f1", {"average": "macro"})
    strong = report["sets"][1]
    for key, expected in {
        "accuracy": [accuracy_score(truth, labels) for labels in sets.values()],
        f1_key: [f1_score(truth, labels, **f1_options) for labels in sets.values()],
    }.items():
        assert [strong["differences"][key][side] for side in ("baseline", "value")] == pytest.approx(expected)
        assert result.leaderboard[key].tolist() == pytest.approx(expected[::-1])
    is_weak_right, is_strong_right = (labels == truth for labels in sets.values())
    assert (strong["verdict"], strong["newly_found"], strong["newly_missed"]) == (
        "better",
        np.sum(is_strong_right & ~is_weak_right),
        np.sum(is_weak_right & ~is_strong_right),
    )
    rows = np.flatnonzero(~is_weak_right & ~is_strong_right)
    assert result.never_found.to_numpy().tolist() == [[f"{row}.jpg", truth[row]] for row in rows]
    confusion = strong["confusion"]
    assert sorted(confusion["labels"]) == list(CLASSES[: len(proportions)])
    assert confusion["matrix"] == confusion_matrix(truth, sets["strong"], labels=confusion["labels"]).tolist()


def test_accuracy_interval_matches_the_paired_standard_error():
    truth, sets = generate_labels(0, [0.3, 0.3, 0.4])
    gains = (sets["strong"] == truth).astype(int) - (sets["weak"] == truth)
    difference = run_compare(truth, sets).sets[1]["differences"]["accuracy"]
    assert difference["high"] - difference["low"] == pytest.approx(2 * 1.96 * gains.std() / 200**0.5, rel=0.2)


def test_multi_label_is_ranked_by_macro_f1():
    generator = np.random.default_rng(0)
    truth = generator.random((80, 3)) < 0.4
    sets = {name: truth ^ (generator.random((80, 3)) < rate) for name, rate in (("weak", 0.3), ("strong", 0.05))}
    label_lists = {name: [list(CLASSES[row]) for row in rows] for name, rows in {"truth": truth, **sets}.items()}
    result = run_compare(label_lists.pop("truth"), label_lists)
    expected = [f1_score(truth, rows, average="macro") for rows in sets.values()]
    difference = result.sets[1]["differences"]["macro_f1"]
    assert [difference["baseline"], difference["value"]] == pytest.approx(expected)
    assert result.leaderboard["macro_f1"].tolist() == pytest.approx(expected[::-1])
    assert result.to_dict()["ranked_by"] == "macro_f1"


def test_sets_on_different_images_are_ranked_on_the_common_ones():
    sets = {"first": ["ant", "cat", "dog", "ant", None], "second": [None, "cat", "ant", "ant", "cat"]}
    result = run_compare(["ant", "cat", "dog", "ant", "cat"], sets, missing_images="skip")
    assert result.leaderboard["ranking_value"].tolist() == pytest.approx([1, 2 / 3])
    assert result.changes["image"].tolist() == ["2.jpg"]


def test_class_directories_and_probability_columns(write_file, tmp_path):
    for index, name in enumerate(CLASSES):
        write_file(name, f"truth/{name}/{index}.jpg")
    scores = pd.DataFrame([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.5, 0.2, 0.3]], columns=CLASSES)
    sets = {"scores": scores.assign(image=["0.jpg", "1.jpg", "2.jpg"]), "labels": build_label_table(CLASSES)}
    result = gtkit.compare(tmp_path / "truth", sets)
    assert result.leaderboard["accuracy"].tolist() == pytest.approx([1, 2 / 3])
    assert result.changes.to_numpy().tolist() == [["labels", "Newly right", "dog/2.jpg", "dog"]]
    result.save(*(tmp_path / f"report.{suffix}" for suffix in ("xlsx", "html", "csv")))
    assert find_box_terms(tmp_path / "report.xlsx") == []


def test_sets_need_the_same_positive_class():
    truth = build_label_table(["cat", "dog", "cat", "dog"])
    sets = {
        name: truth[["image"]].assign(**{f"prob_{name}": 0.9 * (truth["label"] == name)}) for name in ("cat", "dog")
    }
    assert "--positive" in gtkit.compare(truth, sets).failed["dog"].remedy
    assert gtkit.compare(truth, sets, positive="cat").leaderboard["accuracy"].tolist() == [1, 1]


def test_set_with_boxes_is_rejected():
    truth = build_label_table(["cat", "dog"])
    with assert_input_error("no-boxes", "whole images"):
        gtkit.compare(truth, truth.assign(x=0, y=0, w=5, h=5, score=0.9))


def test_arrays_are_joined_by_row():
    truth, sets = generate_labels(0, [0.3, 0.3, 0.4])
    probabilities = (sets["strong"][:, None] == CLASSES) * 0.7 + 0.1
    result = gtkit.compare(list(truth), probabilities, list(sets["weak"]), sets["weak"][:5], resamples=0)
    expected = [accuracy_score(truth, sets[name]) for name in ("strong", "weak")]
    assert result.leaderboard["accuracy"].tolist() == pytest.approx(expected)
    assert (len(result.classes), len(result.failed)) == (6, 1)


@pytest.mark.parametrize("has_image_column", [False, True])
def test_first_table_of_true_and_predicted_labels_is_also_a_set(tmp_path, has_image_column):
    truth, sets = generate_labels(0, [0.3, 0.3, 0.4])
    for name, labels in sets.items():
        table = pd.DataFrame({"y_true": truth, "y_pred": labels}, [f"{index}.jpg" for index in range(len(truth))])
        table.to_csv(tmp_path / f"{name}.csv", index=has_image_column, index_label="image")
    table[::-1].to_csv(tmp_path / "reversed.csv", index=has_image_column, index_label="image")
    result = gtkit.compare(*(tmp_path / f"{name}.csv" for name in (*sets, "reversed")), resamples=0)
    accuracies = {entry["name"]: entry["metrics"]["accuracy"] for entry in result.sets}
    expected = {name: accuracy_score(truth, labels) for name, labels in sets.items()}
    assert accuracies == pytest.approx(expected | ({"reversed": expected["strong"]} if has_image_column else {}))
    assert list(result.failed) == ([] if has_image_column else ["reversed"])


def test_directory_of_sets_with_class_directories(write_file, tmp_path):
    for name, labels in {"truth": "aabb", "sets/first": "aabb", "sets/second": "abbb"}.items():
        for index, label in enumerate(labels):
            write_file(str(index), f"{name}/{label}/{index}.jpg")
    result = gtkit.compare(tmp_path / "truth", tmp_path / "sets")
    assert result.leaderboard[["set", "accuracy"]].to_numpy().tolist() == [["first", 1], ["second", 0.75]]
    assert gtkit.agree(tmp_path / "sets").metrics["same_label"] == 0.75
