"""The Summary, the class views and the print length of `agree` and `diff`."""

from collections import Counter

import numpy as np
import openpyxl
import pytest
from support.builders import STREET, A, B, build_coco, build_record
from support.image_labels import build_label_table
from support.workbooks import read_table_rows

import gtkit
from gtkit.reporting.model import InsightList, Matrix, Table

SMALL, LARGE = (0, 0, 20, 20), (100, 100, 200, 200)


def find_block(sheet, block_type):
    return next(block for block in sheet.iter_blocks() if isinstance(block, block_type))


def list_insights(result):
    return [insight.text for insight in find_block(result.report.summary, InsightList).items]


def read_cells(sheet):
    matrix = find_block(sheet, Matrix)
    cells = np.argwhere(np.nan_to_num(matrix.counts))
    return {(matrix.rows[row], matrix.columns[column]): matrix.counts[row, column] for row, column in cells}


def run_agree(*label_lists):
    return gtkit.agree({name: build_label_table(labels) for name, labels in zip("abc", label_lists, strict=False)})


def test_two_annotator_matrix_is_their_contingency_table():
    first, second = np.random.default_rng(0).choice(["cat", "dog", "fox"], (2, 50)).tolist()
    result = run_agree(first, second)
    assert read_cells(result.report.summary) == Counter(zip(first, second, strict=True))
    assert list_insights(result) == ["No annotator, class or kind of dispute stands out."]


def test_three_annotator_matrix_counts_votes_against_the_proposal(write_file):
    sets = [build_coco(*boxes, classes=["cat"]) for boxes in ([A, B], [A], [A])]
    cells = read_cells(gtkit.agree(list(map(write_file, sets))).report.summary)
    assert cells == {("cat", "cat"): 3, ("Nothing", "cat"): 1, ("Nothing", "Nothing"): 2}


def test_insights_name_the_annotator_and_the_confused_pair():
    labels = ["cat", "dog", "fox", "owl"] * 30
    insights = list_insights(run_agree(labels, labels, ["dog" if label == "fox" else label for label in labels]))
    assert insights[:2] == [
        '"c" is furthest from the others: 30 relabelled.',
        '"dog" and "fox" are often mixed up (30 images).',
    ]


def test_insights_name_skipped_small_objects_and_loose_boxes(write_file):
    def write_set(name, *boxes):
        records = [build_record(box, image=image) for image in range(1, 21) for box in boxes]
        return write_file(build_coco(*records, images=20), f"{name}.json")

    insights = list_insights(gtkit.agree(write_set("a", SMALL, LARGE), write_set("b", (100, 100, 225, 200))))
    assert insights[0] == '"a" has 20 objects that "b" lacks, against 0 the other way round.'
    assert "32 by 32 pixels, 100.0% are in dispute, and 0.0% of the rest" in insights[-2]
    assert insights[-1].endswith(("25% larger in area than the rest.", "20% smaller in area than the rest."))


@pytest.mark.parametrize("command", [gtkit.agree, gtkit.diff])
def test_many_classes_come_worst_first_and_long_sheets_print_one_page(command, tmp_path):
    """Class n keeps 20 images, and loses n of its further 15 to class 0."""
    names = [f"class {number:02}" for number in range(15)]
    old = [name for name in names for _index in range(35)]
    new = [names[0] if index < number else name for number, name in enumerate(names) for index in range(35)]
    result = command(build_label_table(old), build_label_table(new))
    sheets = {sheet.name: sheet for sheet in result.report.build_sheets(1000)}
    assert find_block(sheets["Confusion"], Matrix).rows == [names[0], *names[:3:-1], "(all other classes)"]
    assert read_cells(sheets["Full matrix"]) == Counter(zip(old, new, strict=True))
    assert read_cells(sheets["Summary"]) == {("Any class", "The same class"): 420, ("Any class", "Another class"): 105}
    workbook = openpyxl.load_workbook(*result.save(tmp_path / "r.xlsx"))
    assert [row["Class"] for row in read_table_rows(workbook, "Classes")] == [names[0], *names[:0:-1]]
    assert list(result.classes.name) == names
    assert workbook["Disputes" if command is gtkit.agree else "Changes"].print_area.endswith("$31")


def test_moved_has_one_count_when_a_renamed_class_moves_too(write_file):
    def write_version(classes, box):
        records = [build_record(box, image=image, category=1 + (image > 12)) for image in range(1, 21)]
        return write_file(build_coco(*records, classes=classes, images=20))

    result = gtkit.diff(write_version(["cat", "dog"], LARGE), write_version(["cat", "hound"], (105, 100, 205, 200)))
    assert Counter(result.changes.change) == {"Moved": 12, "Relabelled and moved": 8}
    assert (result.counts["moved"], result.details["relabelled_and_moved"]) == (12, 8)
    assert result.to_dict()["summary"][:2] == [
        "Every box moved on the images that both versions have.",
        "Objects: 12 moved and 8 relabelled; 0 unchanged. The relabelled include 8 with a new box too.",
    ]


@pytest.mark.parametrize(("command", "sheet_name"), [(gtkit.agree, "Disputes"), (gtkit.diff, "Changes")])
def test_rows_of_image_labels_link_to_their_cases(command, sheet_name, tmp_path):
    paths = sorted((STREET / "pictures").iterdir())[:4]
    for version, labels in (("v1", ["cat", "cat", "dog", "dog"]), ("v2", ["cat", "dog", "cat", "dog"])):
        for path, label in zip(paths, labels, strict=True):
            (tmp_path / version / label).mkdir(parents=True, exist_ok=True)
            path.copy_into(tmp_path / version / label)
    sheets = command(tmp_path / "v1", tmp_path / "v2").report.build_sheets(10)
    table = find_block(next(sheet for sheet in sheets if sheet.name == sheet_name), Table)
    names = table.cases.annotations.images.display_names
    assert [names[case.image] for case in table.cases.build_cases(table.source_rows)] == [p.name for p in paths[1:3]]
    assert all(table.cases.image_store.read_size(index) for index in range(len(paths)))
    assert "Gallery" in [sheet.name for sheet in sheets]
