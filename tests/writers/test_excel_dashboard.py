"""The Summary's size and links, matrix shading, the views of many classes, and what prints."""

import numpy as np
import openpyxl
import pytest
from openpyxl.utils import range_boundaries
from support.builders import SAMPLES, STREET, A, B, build_coco, build_record
from support.workbooks import find_cell, read_table_rows

import gtkit
from gtkit.reporting.model import Chart, Contents, Matrix, Sheet, Text
from gtkit.writers.excel.workbook import write_workbook

TRUTH = STREET / "truth.json"
COMMANDS = {
    "evaluate": lambda **options: gtkit.evaluate(TRUTH, STREET / "detections.json", **options),
    "windows": lambda **options: gtkit.windows(TRUTH, STREET / "windows.csv", classes="car", **options),
    "compare": lambda **options: gtkit.compare(TRUTH, STREET / "models", resamples=0, **options),
    "agree": lambda **options: gtkit.agree(SAMPLES / "labellers/*.json", **options),
    "diff": lambda **options: gtkit.diff(*sorted((SAMPLES / "versions").iterdir()), **options),
    "check": lambda **options: gtkit.check(TRUTH, **options),
}
CLASS_NAMES = [f"class {number}" for number in range(1, 16)]


@pytest.fixture
def load_workbook(tmp_path):
    return lambda result: openpyxl.load_workbook(*result.save(tmp_path / "r.xlsx"))


@pytest.fixture
def many_class_result(write_file):
    """Class n has an object in each of n + 1 images. Only that of the first image is found."""
    objects = [build_record(A, image=image, category=n) for n in range(1, 16) for image in range(1, n + 2)]
    predictions = [build_record(A, 0.9, category=n) for n in range(1, 16)]
    return gtkit.evaluate(write_file(build_coco(*objects, classes=CLASS_NAMES, images=16)), write_file(predictions))


def list_link_targets(sheet):
    return [cell.hyperlink.location for row in sheet.iter_rows() for cell in row if cell.hyperlink]


def list_charts(result, sheet_name):
    (sheet,) = (sheet for sheet in result.report.build_sheets(10) if sheet.name == sheet_name)
    return [block for block in sheet.iter_blocks() if isinstance(block, Chart)]


@pytest.mark.parametrize("command", COMMANDS)
def test_title_is_text_and_every_sheet_links_back(load_workbook, command):
    title = '=HYPERLINK("x") &G'
    summary, *other_sheets = (s for s in load_workbook(COMMANDS[command](title=title)) if s.sheet_state == "visible")
    assert (summary["A1"].value, summary["A1"].data_type) == (title, "s")
    assert [list_link_targets(sheet) for sheet in other_sheets] == [["'Summary'!A1"]] * len(other_sheets)


@pytest.mark.parametrize("command", ["evaluate", "windows", "agree", "diff"])
def test_summary_fits_a_screen_and_links_to_every_sheet(load_workbook, command):
    summary, *other_sheets = (sheet for sheet in load_workbook(COMMANDS[command]()) if sheet.sheet_state == "visible")
    assert list_link_targets(summary) == [f"'{sheet.title}'!A1" for sheet in other_sheets]
    _left, _top, column_count, row_count = range_boundaries(summary.print_area.rpartition("!")[2])
    height = sum(summary.row_dimensions[row + 1].height for row in range(row_count)) / 0.75
    assert height <= 850
    assert height / (column_count * summary.column_dimensions["A"].width * 7) > 0.55  # the printable area has 0.65
    assert all(cell.column > column_count for row in summary.iter_rows() for cell in row if cell.hyperlink)
    assert summary.max_column * summary.column_dimensions["A"].width * 7 <= 1800


def test_summary_bar_is_beside_its_value(load_workbook):
    summary = load_workbook(COMMANDS["evaluate"]())["Summary"]
    (formatting,) = summary.conditional_formatting
    bar_cell = summary[str(formatting.sqref).partition(":")[0]]
    value_cell = [cell for cell in summary[bar_cell.row][: bar_cell.column - 1] if cell.value is not None][-1]
    assert (bar_cell.value, bar_cell.number_format) == (value_cell.value, ";;;")
    assert (formatting.rules[0].dataBar.minLength, formatting.rules[0].dataBar.maxLength) == (0, 100)


def test_link_quotes_the_sheet_name(tmp_path):
    sheets = [Sheet("Summary", "Title", [Contents()], is_dashboard=True), Sheet("=it's #1", "Set", [Text("text")])]
    with (tmp_path / "r.xlsx").open("wb") as file:
        write_workbook(sheets, file)
    cell = find_cell(openpyxl.load_workbook(tmp_path / "r.xlsx")["Summary"], "=it's #1")
    assert (cell.data_type, cell.hyperlink.location) == ("s", "'=it''s #1'!A1")


def test_shade_follows_the_count():
    counts = np.array([[329, 38, 463], [np.nan, 1, np.nan]])
    levels = Matrix("summary", "", ["a", "b"], ["x", "y", "z"], counts).shade_levels
    assert levels[0, 2] > levels[0, 1] > levels[1, 1] > levels[1, 0]
    shares = Matrix("shares", "", ["a", "b"], ["x", "y"], np.array([[10.0, 90], [1, 0]]), normalizes="counts")
    assert shares.shade_levels[0, 1] > shares.shade_levels[1, 0]


def test_many_classes_come_worst_first_and_data_keeps_its_order(load_workbook, many_class_result):
    workbook = load_workbook(many_class_result)
    assert [row["Class"] for row in read_table_rows(workbook, "Classes")] == CLASS_NAMES[::-1]
    assert list(many_class_result.classes.name) == CLASS_NAMES
    for name, labels in (("Confusion", [*CLASS_NAMES[:2:-1], "(all other classes)"]), ("Full matrix", CLASS_NAMES)):
        corner = find_cell(workbook[name], "What is really there")
        assert [corner.offset(row=index + 1).value for index in range(len(labels))] == labels
    weakest = find_cell(workbook["Summary"], "Weakest classes with 10 or more to find")
    assert [weakest.offset(row=index + 2).value for index in range(7)] == CLASS_NAMES[:7:-1]


def test_sweep_and_class_advice_are_outside_the_print_area(load_workbook, many_class_result):
    workbook = load_workbook(many_class_result)
    for name, table in (("Thresholds", "Class_advice"), ("Curves", "Thresholds")):
        last_printed_row = range_boundaries(workbook[name].print_area.rpartition("!")[2])[3]
        assert last_printed_row < range_boundaries(workbook[name].tables[table].ref)[1]
    assert workbook["Mistakes"].print_area.endswith("$31")


def test_curves_and_operating_point(write_file):
    objects = [build_record(A), build_record(B), build_record(A, image=2, category=2)]
    predictions = [build_record(A, 0.9), build_record(B, 0.6, image=2), build_record(B, 0.3)]
    predictions.append(build_record(A, 0.8, image=2, category=2))
    result = gtkit.evaluate(write_file(build_coco(*objects, classes=["cat", "dog"], images=2)), write_file(predictions))

    def list_points(series):
        rows = series.table.to_records()
        return [(rows[row]["recall"], rows[row]["precision"]) for row in series.rows or range(len(rows))]

    (pooled,), (by_class,) = list_charts(result, "Summary"), list_charts(result, "Class curves")
    assert list_points(pooled.series[0]) == [(0, 1), (1 / 3, 1), (2 / 3, 1), (2 / 3, 2 / 3), (1, 3 / 4)]
    assert (pooled.key, pooled.marker.x, pooled.marker.y) == ("pr_curve", 2 / 3, 2 / 3)
    assert {series.name: list_points(series) for series in by_class.series} == {
        "cat": [(0, 1), (1 / 2, 1), (1, 2 / 3)],
        "dog": [(0, 1), (1, 1)],
    }


def test_errors_sheet_has_one_count_named_missed(load_workbook, many_class_result):
    labels = [row[0] for row in load_workbook(many_class_result)["Errors"].values]
    assert (labels.count("Missed"), labels.count("Not found at any score")) == (1, 1)
