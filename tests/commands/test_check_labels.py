"""`check` on sets without boxes."""

import openpyxl
import pytest
from support.working_directory import write_files

import gtkit

ROWS = "".join(f"{index}.png,{'cat' if index % 2 else 'dog'}\n" for index in range(10))


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def list_problems(result):
    """Return the code and the image or record of each error and warning in `result`."""
    rows = result.to_dict()["problems"]
    return sorted((row["code"], row["image"] or row["record"]) for row in rows if row["severity"] != "info")


def test_table_problems_are_listed(validate_schema):
    write_files({"t.csv": f"image,label\n{ROWS}1.png,dog\n2.png,dog\nx.png,cats\ny.png,\n"})
    result = gtkit.check("t.csv")
    validate_schema("check", result.to_dict())
    assert list_problems(result) == [
        ("conflicting-classes", "1.png"),
        ("duplicate", "2.png"),
        ("no-class", "y.png"),
        ("similar-classes", "class cats"),
    ]


@pytest.mark.parametrize("extra_rows", ["x.png,cat;dog\n", "0.png,cat\n2.png,cat\n4.png,cat\n6.png,cat\n"])
def test_multi_label_table_has_no_conflicts(extra_rows):
    write_files({"t.csv": f"image,label\n{ROWS}{extra_rows}"})
    assert list_problems(gtkit.check("t.csv")) == []


def test_class_directories_are_compared_by_content(tmp_path):
    files = {"cat/1.png": "a", "cat/2.png": "b", "cat/3.png": "b", "dog/1.png": "c", "dog/7.png": "a"}
    write_files({f"t/{name}": content for name, content in (files | {"cat/8.png": "", "dog/8.png": ""}).items()})
    (tmp_path / "t/fox").mkdir()
    result = gtkit.check("t")
    assert list_problems(result) == [
        ("conflicting-classes", "dog/7.png"),
        ("duplicate", "cat/3.png"),
        ("empty-class", "class fox"),
    ]
    assert result.classes.set_index("name")["annotations"].to_dict() == {"cat": 4, "dog": 3, "fox": 0}
    workbook = openpyxl.load_workbook(result.save("r.xlsx", "r.html")[0])
    texts = {cell for name in ("Summary", "Problems", "Classes") for row in workbook[name].values for cell in row}
    assert "Labels" in texts
    assert texts.isdisjoint({"Annotations", "Small", "Left", "Median size in pixels"})


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("y_true,y_pred\ncat,cat\ncat,cat\ndog,cat\n", []),
        ("y_true,score\ncat,0.2\ncat,0.2\ndog,0.7\n", []),
        ("image,y_true,prob_cat,prob_dog\na,cat,0.8,0.2\nb,cat,0.8,0.2\nc,dog,0.3,0.7\n", []),
        ("image,y_true,y_pred\na,cat,cat\nb,cat,dog\na,dog,cat\n", [("conflicting-classes", "a")]),
    ],
)
def test_table_with_both_labels_is_checked(table, expected):
    write_files({"t.csv": table})
    result = gtkit.check("t.csv")
    assert list_problems(result) == expected
    assert list(result.classes["annotations"]) == [2, 1]
    result.save("r.xlsx")


def test_predictions_for_unknown_images_are_errors():
    write_files({"t.csv": f"image,label\n{ROWS}", "p.csv": f"image,predicted\n{ROWS}z.png,cat\n"})
    assert list_problems(gtkit.check("t.csv", "p.csv")) == [("unknown-image", "z.png")]


def test_imbalance_is_an_insight_with_the_majority_baseline():
    write_files({"t.csv": "image,label\nx.png,pos\n" + "".join(f"{index}.png,neg\n" for index in range(19))})
    result = gtkit.check("t.csv")
    assert result.counts["warnings"] == 0
    assert "would score 95" in result._repr_html_()
