"""The `plot_*` methods, against scikit-learn and counts by reasoning."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_curve, roc_auc_score, roc_curve
from support.builders import STREET, assert_input_error

import gtkit

_RANDOM = np.random.default_rng(0)
IS_POSITIVE = _RANDOM.random(40) < 0.4
SCORES = (0.3 * IS_POSITIVE + 0.7 * _RANDOM.random(40)).round(4)


@pytest.fixture(scope="module")
def classifier():
    """One window per image, which fits the image's object if `IS_POSITIVE`."""
    truth = pd.DataFrame({"image": [f"{index}.jpg" for index in range(40)]}).assign(label="cat", x=10, y=10, w=50, h=50)
    return gtkit.windows(truth, truth.assign(x=np.where(IS_POSITIVE, 10, 200), score=SCORES))


@pytest.fixture(scope="module")
def detector():
    return gtkit.evaluate(STREET / "truth.json", STREET / "detections.json")


@pytest.fixture(scope="module")
def comparison():
    return gtkit.compare(STREET / "truth.json", sorted((STREET / "models").iterdir()), resamples=0)


@pytest.fixture
def axes():
    return Figure().subplots()


def get_points(x, y):
    return set(zip(np.round(x, 9), np.round(y, 9), strict=True))


def get_legend_texts(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_pr_curve_matches_sklearn(classifier, axes):
    assert classifier.plot_pr_curve(axes) is axes
    precision, recall, _thresholds = precision_recall_curve(IS_POSITIVE, SCORES)
    is_hit = np.diff(recall, append=-1) < 0  # the points that add a hit, and the one at a recall of 0
    assert (
        get_points(recall[is_hit], precision[is_hit])
        <= get_points(*axes.lines[0].get_data())
        <= get_points(recall, precision)
    )


def test_roc_curve_matches_sklearn(classifier, axes):
    false_positive_rate, recall, _thresholds = roc_curve(IS_POSITIVE, SCORES, drop_intermediate=False)
    assert get_points(*classifier.plot_roc_curve(axes).lines[0].get_data()) == get_points(false_positive_rate, recall)


def test_f1_curve_matches_sklearn(classifier, axes):
    [line] = classifier.plot_f1_curve(axes).lines
    thresholds, f1 = (values[::10] for values in line.get_data())
    assert f1 == pytest.approx([f1_score(IS_POSITIVE, threshold <= SCORES) for threshold in thresholds])


@pytest.mark.parametrize("normalize", [False, True])
def test_confusion_matrix_matches_sklearn(classifier, axes, normalize):
    expected = confusion_matrix(
        IS_POSITIVE, SCORES >= 0.5, labels=[True, False], normalize="true" if normalize else None
    )
    texts = {
        text.get_position(): text.get_text()
        for text in classifier.plot_confusion_matrix(axes, normalize=normalize).texts
    }
    for (row, column), value in np.ndenumerate(expected):
        assert texts[column, row].split()[0] == format(value, ".1%" if normalize else "d")


@pytest.mark.parametrize(("all_classes", "row_count"), [(False, 12 + 2), (True, 30 + 1)])
def test_confusion_matrix_limits_classes(axes, all_classes, row_count):
    truth = pd.DataFrame(
        {"image": [f"{index}.jpg" for index in range(30)], "label": [f"c{index}" for index in range(30)]}
    )
    truth = truth.assign(x=1, y=1, w=9, h=9)
    gtkit.evaluate(truth, truth.assign(score=0.9)).plot_confusion_matrix(axes, all_classes=all_classes)
    assert len(axes.get_yticklabels()) == row_count


def test_two_results_share_axes(classifier, detector, axes):
    classifier.plot_calibration_curve(axes, name="_$\\a$", c="red")
    detector.plot_calibration_curve(ax=axes)
    assert get_legend_texts(axes) == ["_$\\a$", "If calibrated", "detections.json"]
    assert axes.lines[0].get_color() == "red" != axes.lines[2].get_color()
    axes.figure.draw_without_rendering()  # the first name is invalid mathtext


def test_default_axes_belong_to_pyplot(detector):
    axes = detector.plot_miss_rate_curve()
    assert axes.figure is pyplot.gcf()
    assert axes.get_xscale() == "log"
    pyplot.close(axes.figure)


def test_class_curves_select_classes(detector, axes):
    assert get_legend_texts(detector.plot_class_pr_curves(axes, classes=["cyclist", "car"])) == ["cyclist", "car"]
    with assert_input_error("bad-option", "'bus'", "'cyclist'"):
        detector.plot_class_pr_curves(axes, classes="bus")


@pytest.mark.parametrize("method", ["plot_pr_curve", "plot_f1_curve"])
def test_comparison_overlays_sets(comparison, axes, method):
    assert sorted(get_legend_texts(getattr(comparison, method)(axes))) == ["current", "retrained", "small"]


def test_comparison_selects_matrix_by_set_name(comparison, axes):
    assert comparison.plot_confusion_matrix(axes, set_name="small").get_title() == "small"
    with assert_input_error("bad-option", "'large'", "'retrained'"):
        comparison.plot_confusion_matrix(set_name="large")


def test_missing_curve_raises_before_creating_figure(detector):
    figure_numbers = pyplot.get_fignums()
    with assert_input_error("bad-option", "no ROC curve", "plot_pr_curve"):
        detector.plot_roc_curve()
    with assert_input_error("bad-option", "no tiene matriz"):
        gtkit.check(STREET / "truth.json", lang="es").plot_confusion_matrix()
    assert pyplot.get_fignums() == figure_numbers


def test_class_probabilities_have_one_roc_curve_per_class(axes):
    labels, probabilities = np.arange(30) % 3, np.random.default_rng(0).dirichlet([1, 1, 1], 30)
    result = gtkit.windows(labels, probabilities)
    for index, line in enumerate(result.plot_roc_curve(axes).lines):
        expected = roc_auc_score(labels == index, probabilities[:, index])
        assert np.trapezoid(line.get_ydata(), line.get_xdata()) == pytest.approx(expected)
    assert len(axes.lines) == len(result.plot_class_pr_curves(Figure().subplots()).lines) == 3
