"""Tables of labels as Kaggle, pandas and NumPy write them, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support.builders import SAMPLES, assert_input_error

import gtkit

NAMES = np.array(["cat", "dog", "fox"])
IDS = np.arange(1, 31)
LABELS = IDS % 3
LOGITS = np.random.default_rng(0).normal(size=(30, 3)) + np.eye(3)[LABELS]
PROBABILITIES = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True)
PREDICTED = LOGITS.argmax(axis=1)
ACCURACY = metrics.accuracy_score(LABELS, PREDICTED)


@pytest.fixture
def write_table(write_file):
    return lambda columns, index=False: write_file(pd.DataFrame(columns).to_csv(index=index))


@pytest.mark.parametrize(
    ("key", "label"), [("id", "label"), ("PassengerId", "Survived"), ("id_code", "diagnosis"), ("image_name", "target")]
)
def test_kaggle_submission(write_table, key, label):
    truth, submission = write_table({key: IDS, label: LABELS}), write_table({key: IDS[::-1], label: PREDICTED[::-1]})
    assert gtkit.windows(truth, submission).metrics["accuracy"] == ACCURACY
    is_cat, scores = (LABELS == 0).astype(int), PROBABILITIES[:, 0]
    result = gtkit.windows(write_table({key: IDS, label: is_cat}), write_table({key: IDS, label: scores}))
    assert result.metrics["roc_auc"] == pytest.approx(metrics.roc_auc_score(is_cat, scores))


def test_unknown_column_of_predictions_is_not_the_answer(write_table):
    with pytest.raises(gtkit.InputError, match="No column holds"):
        gtkit.windows(write_table({"id": IDS, "label": IDS % 2}), write_table({"id": IDS, "correct": IDS % 2}))


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    ("names", "columns"), [(NAMES, NAMES), (range(3), range(3)), (range(3), ["class_0", "class_1", "class_2"])]
)
def test_probability_columns_include_classes_that_the_truth_lacks(write_table, names, columns, class_count):
    rows = class_count > LABELS
    table = {"y_true": np.array(names)[LABELS[rows]], **dict(zip(columns, PROBABILITIES[rows].T, strict=True))}
    expected = metrics.accuracy_score(LABELS[rows], PREDICTED[rows])
    assert gtkit.windows(write_table(table, index=True)).metrics["accuracy"] == expected


@pytest.mark.parametrize(
    "scores", ["cat,dog,image\n0.7,0.3,1.jpg\n0.6,0.4,2.jpg\n", "image,cat,dog,\n1.jpg,0.7,0.3,\n2.jpg,0.6,0.4,\n"]
)
def test_header_of_class_names_in_any_layout(write_file, scores):
    assert (
        gtkit.windows(write_file("image,label\n1.jpg,cat\n2.jpg,dog\n"), write_file(scores)).metrics["accuracy"] == 0.5
    )


def test_unread_column_beside_logits_stops(write_table):
    table = write_table({"y_true": NAMES[LABELS], **dict(zip(NAMES, LOGITS.T, strict=True)), "owl": IDS / 7})
    with assert_input_error("unread-score", "none=owl"):
        gtkit.windows(table)
    assert gtkit.windows(table, columns="none=owl").metrics["accuracy"] == ACCURACY


def test_two_logits_rank_as_their_softmax():
    expected = metrics.roc_auc_score(LABELS % 2, 1 / (1 + np.exp(LOGITS[:, 0] - LOGITS[:, 1])))
    assert gtkit.windows(LABELS % 2, LOGITS[:, :2]).metrics["roc_auc"] == pytest.approx(expected)


def test_labels_from_1_without_the_last_class_are_not_column_indices():
    rows = LABELS < 2
    scores = np.eye(3)[LABELS[rows]] * 0.7 + 0.1
    with assert_input_error("bad-cell", "count from 1"):
        gtkit.windows(LABELS[rows] + 1, scores)
    assert gtkit.windows(LABELS[rows] + 1, pd.DataFrame(scores, columns=[1, 2, 3])).metrics["accuracy"] == 1


def test_ranked_class_ids_are_not_scores():
    with assert_input_error("bad-cell", "ranks"):
        gtkit.windows(LABELS, np.argsort(-LOGITS))


@pytest.mark.parametrize("positive", [None, "0"])
@pytest.mark.parametrize("y_pred", [[-1, 1, 1, 1], [False, True, True, True]])
def test_two_notations_of_yes_and_no(y_pred, positive):
    assert gtkit.windows([0, 0, 1, 1], y_pred, positive=positive).metrics["accuracy"] == 0.75


def test_missing_value_marker_stops_unless_it_is_declared_a_class(write_file):
    table = write_file("y_true,y_pred\nEU,EU\nNA,NA\nAS,EU\nAS,AS\n")
    with assert_input_error("bad-cell", "line 3", "--rename NA=NA"):
        gtkit.windows(table)
    assert gtkit.windows(table, rename="NA=NA").metrics["accuracy"] == 0.75


def test_one_hot_cells(write_table):
    y_true, y_pred = ([str(row) for row in np.eye(3, dtype=int)[labels].tolist()] for labels in (LABELS, PREDICTED))
    assert gtkit.windows(write_table({"y_true": y_true, "y_pred": y_pred})).metrics["accuracy"] == ACCURACY


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(("separator", "names"), [(" ", NAMES), (" ", np.array(["0", "1", "2"])), (";", NAMES)])
def test_label_lists_keep_rows_without_labels(write_table, separator, names, index):
    y_true, y_pred = LOGITS > 0.3, LOGITS > 0.8
    y_true[3] = y_pred[3] = False
    y_true[-1] = True
    y_true_cells, y_pred_cells = ([separator.join(names[row]) for row in matrix] for matrix in (y_true, y_pred))
    result = gtkit.windows(write_table({"y_true": y_true_cells, "y_pred": y_pred_cells}, index))
    assert result.metrics["subset_accuracy"] == pytest.approx(metrics.accuracy_score(y_true, y_pred))


@pytest.mark.parametrize(
    "names",
    [
        ["dog", "hot dog", "cat", "wild cat"],
        [
            "joker",
            *(f"{rank} of {suit}" for rank in ("ace", "two", "six", "ten") for suit in ("cups", "coins", "clubs")),
        ],
    ],
)
def test_names_with_spaces_are_not_lists(write_table, names):
    assert set(gtkit.windows(write_table({"y_true": names, "y_pred": names})).classes["name"]) == set(names)


def test_class_that_is_never_predicted_lowers_the_averages():
    result = gtkit.windows([*"aabbc"], [*"aabbb"])
    assert result.macro["precision"] == pytest.approx((1 + 2 / 3 + 0) / 3)
    assert result.weighted["precision"] == pytest.approx((2 + 2 * 2 / 3 + 0) / 5)
    assert "precision of 0 in the averages: 'c'" in result.to_dict()["summary"][1]


def test_compare_asks_about_windows_of_one_size():
    inputs = SAMPLES / "street/truth.json", SAMPLES / "street/windows.csv"
    with assert_input_error("mixed-units", "same size", "--kind windows"):
        gtkit.compare(*inputs, classes="stop sign")
