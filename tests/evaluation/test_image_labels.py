"""One table or two arrays of labels: what is read, what is rejected, and the reports."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support.workbooks import recalculate_workbooks

import gtkit
from gtkit.formats.row_labels import LazyNames

SCORES = "y_true,prob_a,prob_b,prob_c\na,.6,.3,.1\nb,.5,.4,.1\nc,.1,.2,.7\nc,.5,.3,.2\n"
TRUTH = "image,label\n1.jpg,cat\n2.jpg,dog\n3.jpg,dog\n"


class FakeTensor:
    """Like a tensor on a GPU, it converts only through `tolist`."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        raise TypeError("The tensor is on another device.")

    def tolist(self):
        return self.values


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("y_true,y_pred", ()),
        ("True Label,Predicted Label", ()),
        ("label,prediction", ()),
        ("ground_truth,label", ()),
        ("diagnosis,prediction", "truth=diagnosis"),
        ("diagnosis,guess", ["truth=diagnosis", "class=guess"]),
    ],
)
def test_headers_of_one_table(write_file, header, columns):
    result = gtkit.windows(write_file(f"{header}\na,a\na,b\nb,b\nc,b\n"), columns=columns)
    assert result.to_dict()["confusion"] == {"labels": ["a", "b", "c"], "matrix": [[1, 1, 0], [0, 1, 0], [0, 1, 0]]}


@pytest.mark.parametrize(
    ("table", "remedy", "options", "accuracy"),
    [
        ("y_true,y_pred\n0,1\n1,2\n2,3\n", "--shift-ids -1", {"shift_ids": -1}, 1),
        ("y_true,y_pred\ncat,cat\ndog,dogs\n", "--rename dogs=dog", {"rename": "dogs=dog"}, 1),
        ("y_true,y_pred\ncat.,cat\ncat,cat\n", "--rename cat.=cat", {"rename": "cat.=cat"}, 1),
        ("y_true,y_pred\ncat,0.8\ndog,0.1\n", "--positive", {"positive": "cat"}, 1),
        ("y_true,y_pred\ncat,1\ndog,0\n", "--positive", {"positive": "cat"}, 1),
        ("label,score\n1,0.9\n0,0.1\n", "truth=label", {"columns": "truth=label"}, 1),
        ("true,pred,model\na,a,x\nb,a,y\n", "none=model", {"columns": "none=model"}, 0.5),
        ("true,pred\na,a\nb,\n", "--multi-label", {"multi_label": True}, 0.75),
    ],
)
def test_ambiguous_table_stops_with_a_remedy_that_works(write_file, table, remedy, options, accuracy):
    with pytest.raises(gtkit.InputError, match=remedy):
        gtkit.windows(write_file(table))
    assert gtkit.windows(write_file(table), **options).metrics["accuracy"] == accuracy


@pytest.mark.parametrize("positive", [None, "cat", "dog"])
@pytest.mark.parametrize(
    "predictions",
    [
        "image,label,score\n1.jpg,cat,0.9\n2.jpg,cat,0.2\n3.jpg,cat,0.7\n",
        "image,p_dog\n1.jpg,0.1\n2.jpg,0.8\n3.jpg,0.3\n",
        "image,prediction,score\n1.jpg,cat,0.9\n2.jpg,dog,0.2\n3.jpg,cat,0.7\n",
        "image,prediction,score\n1.jpg,cat,0.9\n2.jpg,dog,0.8\n3.jpg,cat,0.7\n",
    ],
)
def test_score_of_either_class_gives_the_same_result(write_file, predictions, positive):
    metrics = gtkit.windows(write_file(TRUTH), write_file(predictions), positive=positive).metrics
    assert (metrics["accuracy"], metrics["roc_auc"]) == (2 / 3, 1)


def test_truth_with_only_negatives_has_no_true_positives():
    assert gtkit.windows([0, 0], [0.9, 0.1]).counts == {"tp": 0, "fp": 1, "fn": 0, "tn": 1, "ignored": 0}


def test_one_image_with_two_labels_does_not_make_the_problem_multi_label(write_file):
    with pytest.raises(gtkit.InputError, match="--multi-label"):
        gtkit.windows(write_file(TRUTH + "1.jpg,dog\n"), write_file(TRUTH))


def test_split_and_slice_columns(write_file):
    table = write_file("true,pred,split,site\na,b,train,x\nb,a,test,x\na,a,test,y\n")
    result = gtkit.windows(table, image_set="test", by="site")
    assert result.metrics["accuracy"] == 0.5
    assert sorted(result.slices["value"]) == ["x", "y"]


@pytest.mark.parametrize(
    "convert", [tuple, np.array, pd.Series, FakeTensor, lambda values: [FakeTensor(value) for value in values]]
)
@pytest.mark.parametrize("y_pred", [[0, 1, 0], [0.2, 0.7, 0.4], [[0.2], [0.7], [0.4]], [[3, -1], [0, 2], [5, 4]]])
def test_array_types(convert, y_pred):
    counts = gtkit.windows(convert([0, 1, 1]), convert(y_pred)).counts
    assert [counts[key] for key in ("tp", "fn", "fp", "tn")] == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        (pd.Series([0, 1], [1, 0]), pd.Series([0, 1]), "different indexes"),
        ([0, 1], [0], "2 items"),
        ([0.2, 0.7], [0, 1], "not labels"),
        (["a", None], ["a", "b"], "empty"),
        ([0, 1], [0.2, float("nan")], "NaN"),
        (["a", "b"], np.full((2, 3), 0.3), "3 columns"),
    ],
)
def test_invalid_arrays(y_true, y_pred, message):
    with pytest.raises(gtkit.InputError, match=message):
        gtkit.windows(y_true, y_pred)


def test_summary_builds_no_image_names(write_file, monkeypatch):
    monkeypatch.setattr(LazyNames, "_names", property(lambda _names: pytest.fail("The names were built.")))
    report = gtkit.windows(write_file("image,true,pred\n1.jpg,a,a\n2.jpg,b,c\n3.jpg,c,c\n")).report
    assert report.summary.list_sentences()[0] == "The classifier got 2 of 3 images right (66.7%)."


@pytest.mark.parametrize(
    ("requirement", "exit_code"),
    [("top_2_accuracy>=0.75", 0), ("top2>0.75", 1), ("c:roc_auc>=1", 0), ("*:ap>=1", 0), ("weighted.recall>0.5", 1)],
)
def test_requirements_on_the_command_line(write_file, run_cli, requirement, exit_code):
    assert run_cli("windows", write_file(SCORES), "--require", requirement).exit_code == exit_code


@pytest.mark.filterwarnings("ignore:.*extension is not supported")  # LibreOffice writes those
def test_reports(write_file, tmp_path, validate_schema):
    results = [
        gtkit.windows(write_file(SCORES)),
        gtkit.windows(write_file(SCORES), score=0.55),
        gtkit.windows([*"abcdefg", "a"], [*"abcdeff", "b"]),
        gtkit.windows(["cat", "dog", "none", "none"], ["cat", "cat", "none", "dog"]),
        gtkit.windows([0, 1, 1, 0], [0.2, 0.7, 0.4, 0.1]),
        gtkit.windows([[1, 1], [0, 1], [0, 0]], [[0.9, 0.2], [0.6, 0.7], [0.1, 0.1]]),
    ]
    paths = [tmp_path / f"{index}.xlsx" for index in range(len(results))]
    for result, path in zip(results, paths, strict=True):
        validate_schema("windows", result.to_dict())
        result.save(path, path.with_suffix(".csv"))
        result.save(path.with_suffix(".csv"))  # it must recognize these files as its own
    forbidden = re.compile(r"\b(objects?|box(es)?|IoU|overlap by|windows? (that|is)|background|(?-i:images))\b", re.I)
    for path, computed in zip(paths, recalculate_workbooks(paths, tmp_path), strict=True):
        for sheet in openpyxl.load_workbook(path, data_only=True, read_only=True):
            for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value is not None):
                value = computed[sheet.title].cell(cell.row, cell.column).value
                assert value == cell.value or value == pytest.approx(cell.value), (path, cell)
                assert not forbidden.search(str(cell.value)), (path, cell, cell.value)


def test_integer_scores_are_not_read_as_classes():
    y_true, y_pred = [0, 0, 1, 1, 1], [0, 35, 80, 1, 97]
    with pytest.raises(gtkit.InputError, match="decimals from 0 to 1"):
        gtkit.windows(y_true, y_pred)
    assert gtkit.windows(y_true, np.divide(y_pred, 100)).metrics["accuracy"] == 4 / 5
    assert gtkit.windows(y_true, y_pred, shift_ids=0).metrics["accuracy"] == 2 / 5
    assert gtkit.windows(y_true, [0, 0, 1, 1, 7]).metrics["accuracy"] == 4 / 5
