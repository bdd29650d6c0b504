"""Classification without boxes against scikit-learn, on generated labels and scores."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import gtkit

SEEDS = range(3)
RATES = ("precision", "recall", "f1")


def generate_scores(seed, class_count, row_count=150):
    """Return true class indices, and probabilities with many ties."""
    generator = np.random.default_rng(seed)
    labels = generator.permutation(np.arange(row_count) ** 2 % (class_count * 7 + 1) % class_count)
    labels[:class_count] = np.arange(class_count)
    votes = generator.integers(1, 8, (row_count, class_count)) + 3 * np.eye(class_count)[labels]
    return labels, votes / votes.sum(axis=1, keepdims=True)


def assert_label_metrics(result, y_true, y_pred):
    labels = list(result.confusion.index)
    assert sorted(labels) == sorted({*y_true, *y_pred}) == sorted(result.classes["name"])
    assert result.confusion.to_numpy().tolist() == metrics.confusion_matrix(y_true, y_pred, labels=labels).tolist()
    expected = {
        "accuracy": metrics.accuracy_score(y_true, y_pred),
        "balanced_accuracy": metrics.balanced_accuracy_score(y_true, y_pred),
        "mcc": metrics.matthews_corrcoef(y_true, y_pred),
        "kappa": metrics.cohen_kappa_score(y_true, y_pred),
    }
    assert {key: result.metrics[key] for key in expected} == pytest.approx(expected)
    assert_class_metrics(result, y_true, y_pred, labels)


def assert_class_metrics(result, y_true, y_pred, labels):
    def compute_expected(average):
        return metrics.precision_recall_fscore_support(
            y_true, y_pred, labels=labels, average=average, zero_division=0 if average else np.nan
        )

    np.testing.assert_allclose(result.classes[[*RATES, "total"]].to_numpy(float).T, compute_expected(None))
    for average in ("macro", "weighted"):
        assert [getattr(result, average)[key] for key in RATES] == pytest.approx(compute_expected(average)[:3])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "names", [["cat", "dog"], ["neg", "pos"], ["0", "1"], ["cat", "dog", "none"], list("abfnty"), ["no", "up", "yes"]]
)
def test_labels(seed, names):
    labels, scores = generate_scores(seed, len(names))
    y_true, y_pred = np.array(names)[labels].tolist(), np.array(names)[scores.argmax(axis=1)].tolist()
    result = gtkit.windows(y_true, y_pred)
    assert_label_metrics(result, y_true, y_pred)
    if len(names) == 2:
        assert result.metrics["f1"] == pytest.approx(metrics.f1_score(y_true, y_pred, pos_label=names[1]))
        chosen = gtkit.windows(y_true, y_pred, positive=names[0])
        assert chosen.metrics["recall"] == pytest.approx(metrics.recall_score(y_true, y_pred, pos_label=names[0]))
    else:
        assert result.metrics["majority_accuracy"] == pytest.approx(np.bincount(labels).max() / len(labels))


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_classes_that_only_one_side_has():
    y_true, y_pred = ["ant", "ant", "bee", "cow", "cow"], ["ant", "elk", "ant", "cow", "ant"]
    assert_label_metrics(gtkit.windows(y_true, y_pred), y_true, y_pred)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", ["arrays", "one table", "two tables"])
@pytest.mark.parametrize("names", [["ant", "bee", "cow", "dog"], ["background", "cat", "dog"]])
def test_score_per_class(seed, form, names):
    labels, scores = generate_scores(seed, len(names))
    y_true, y_pred = np.array(names)[labels].tolist(), np.array(names)[scores.argmax(axis=1)].tolist()
    frame = pd.DataFrame(scores, columns=names).assign(image=[f"{index}.jpg" for index in range(len(labels))])
    inputs = {
        "arrays": (y_true, scores),
        "one table": (frame[names].add_prefix("prob_").assign(y_true=y_true),),
        "two tables": (frame[["image"]].assign(label=y_true), frame[::-1]),
    }
    result = gtkit.windows(*inputs[form])
    assert_label_metrics(result, y_true, y_pred)
    expected_top_k = [metrics.top_k_accuracy_score(labels, scores, k=k) for k in range(1, len(names))]
    assert result.top_k["accuracy"].tolist() == pytest.approx([*expected_top_k, 1])
    assert result.metrics["roc_auc"] == pytest.approx(metrics.roc_auc_score(labels, scores, multi_class="ovr"))
    assert result.metrics["ap"] == pytest.approx(metrics.average_precision_score(labels, scores))
    for name, curve in result.class_curves.groupby("name"):
        is_positive, column = labels == names.index(name), scores[:, names.index(name)]
        expected_roc = np.array(metrics.roc_curve(is_positive, column, drop_intermediate=False))[:, 1:]
        np.testing.assert_allclose(curve[["false_positive_rate", "recall", "threshold"]].T, expected_roc)
        np.testing.assert_allclose(curve["precision"], metrics.precision_recall_curve(is_positive, column)[0][-2::-1])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", ["scores", "matrix", "labels and scores", "labels and matrix", "confidence"])
def test_binary_scores(seed, form):
    labels, scores = generate_scores(seed, 2)
    scores[scores[:, 0] == 0.5] = 0.25, 0.75
    predicted = scores.argmax(axis=1)
    frame = pd.DataFrame({"y_true": labels, "y_pred": predicted})
    inputs = {
        "scores": (labels, scores[:, 1]),
        "matrix": (labels, scores),
        "labels and scores": (frame.assign(y_score=scores[:, 1]),),
        "labels and matrix": (frame.assign(prob_0=scores[:, 0], prob_1=scores[:, 1]),),
        "confidence": (frame.assign(confidence=scores.max(axis=1)),),
    }
    result = gtkit.windows(*inputs[form])
    assert_label_metrics(result, labels.astype(str), predicted.astype(str))
    tolerance = 0.01 if form == "confidence" else 1e-9  # 1 - p splits some ties
    assert result.metrics["roc_auc"] == pytest.approx(metrics.roc_auc_score(labels, scores[:, 1]), abs=tolerance)
    assert result.metrics["ap"] == pytest.approx(metrics.average_precision_score(labels, scores[:, 1]), abs=tolerance)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", ["scores", "indicators", "lists", "tables"])
def test_multi_label(seed, form):
    generator = np.random.default_rng(seed)
    y_true = generator.random((60, 4)) < 0.4
    scores = (generator.random(y_true.shape) * 0.7 + 0.3 * y_true).round(2)
    y_pred, names = scores >= 0.5, np.array(["ant", "bee", "cow", "dog"])
    images = pd.Index([f"{index}.jpg" for index in range(60)], name="image")
    inputs = {
        "scores": (y_true, scores),
        "indicators": (y_true.astype(int), y_pred.astype(int)),
        "lists": [[names[row].tolist() for row in matrix] for matrix in (y_true, y_pred)],
        "tables": (
            pd.DataFrame({"labels": [";".join(names[row]) for row in y_true]}, images),
            pd.DataFrame(scores, images, names),
        ),
    }
    result = gtkit.windows(*inputs[form])
    assert_class_metrics(result, y_true, y_pred, None)
    assert result.metrics["subset_accuracy"] == pytest.approx(metrics.accuracy_score(y_true, y_pred))
    assert result.metrics["accuracy"] == pytest.approx(1 - metrics.hamming_loss(y_true, y_pred))
    assert result.metrics["f1"] == pytest.approx(metrics.f1_score(y_true, y_pred, average="micro"))
    if form in ("scores", "tables"):
        assert result.metrics["roc_auc"] == pytest.approx(metrics.roc_auc_score(y_true, scores))
        assert result.metrics["ap"] == pytest.approx(metrics.average_precision_score(y_true, scores))


def test_published_lc25000_report(shared_data_directory):
    directory = shared_data_directory / "lc25000-classifier"
    result = gtkit.windows(directory / "test_predictions.csv")
    assert result.to_dict()["summary"][0] == "The classifier got 374 of 375 images right (99.7%)."
    published = [line.split() for line in (directory / "classification_report.txt").read_text().splitlines()[2:7]]
    rows = result.classes.to_dict("records")
    assert [[row["name"], *(f"{row[key]:.2f}" for key in RATES), str(row["total"])] for row in rows] == published
