"""Charts refer to the cells of their tables, and Excel finds nothing to repair."""

import io
import re
import warnings
import zipfile
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange
from support.builders import SAMPLES, STREET, build_coco, build_record

import gtkit
from gtkit.reporting.localization import ENGLISH
from gtkit.reporting.model import Chart, Column, Matrix, Series, Sheet, Table, Text
from gtkit.writers.excel.workbook import write_workbook
from gtkit.writers.html.svg_charts import lay_out_chart

TRUTH = STREET / "truth.json"
RESULTS = {
    "evaluate": lambda: gtkit.evaluate(TRUTH, STREET / "detections.json"),
    "windows": lambda: gtkit.windows(TRUTH, STREET / "windows.csv", classes="car", nms=0.5),
    "compare": lambda: gtkit.compare(TRUTH, STREET / "models", resamples=0),
    "agree": lambda: gtkit.agree(SAMPLES / "labellers/*.json"),
    "diff": lambda: gtkit.diff(*sorted((SAMPLES / "versions").iterdir())),
    "check": lambda: gtkit.check(TRUTH),
}


def write_sheets(sheets):
    write_workbook(sheets, file := io.BytesIO())
    return file


def read_parts(file, prefix):
    """Return the XML parts named `prefix` and a number, in numerical order."""
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if re.fullmatch(rf"xl/{prefix}\d*\.xml", name)]
        return [ElementTree.fromstring(archive.read(name)) for name in sorted(names, key=lambda n: (len(n), n))]


def decode_escapes(text):
    """Decode `text` as the ST_Xstring type of ECMA-376."""
    return re.sub("_x([0-9A-Fa-f]{4})_", lambda match: chr(int(match[1], 16)), text)


def read_points(file):
    """Return the (x, y) pairs of each series as Excel draws them: bars take the first series' categories."""
    workbook, points = openpyxl.load_workbook(file, data_only=True), []

    def read_range(series, tag):
        sheet_name, cells = series.findtext(f"{{*}}{tag}//{{*}}f").rsplit("!", 1)
        start, _, end = cells.partition(":")
        return [cell.value for (cell,) in workbook[sheet_name.strip("'")][f"{start}:{end or start}"]]

    for chart in read_parts(file, "charts/chart"):
        all_series = chart.findall(".//{*}ser")
        for series in all_series:
            if chart.find(".//{*}barChart") is None:  # an "n/a" would be drawn at 0, so it stays in the comparison
                points.append(list(zip(read_range(series, "xVal"), read_range(series, "yVal"), strict=True)))
            else:
                pairs = zip(read_range(all_series[0], "cat"), read_range(series, "val"), strict=True)
                points.append([(x, y) for x, y in pairs if y != "n/a"])
    return points


def assert_charts_match_tables(sheets):
    expected = []
    for chart in (block for sheet in sheets for block in sheet.iter_blocks() if isinstance(block, Chart)):
        for series in chart.series:
            pairs = list(zip(*(series.table.get_column(key).to_list() for key in (series.x, series.y)), strict=True))
            if defined := [pairs[row] for row in series.rows or range(len(pairs)) if None not in pairs[row]]:
                expected.append([pytest.approx(pair) for pair in defined])
        if chart.marker:
            expected.append([pytest.approx((chart.marker.x, chart.marker.y))])
    assert read_points(write_sheets(sheets)) == expected


@pytest.mark.parametrize("command", RESULTS)
def test_charts_match_their_tables(command):
    assert_charts_match_tables(RESULTS[command]().report.build_sheets(3))


def test_charts_match_tables_with_undefined_slices(write_file):
    small, medium, large = (0, 0, 9, 9), (20, 20, 70, 70), (100, 100, 300, 300)
    truth = build_coco(build_record(medium), build_record(medium, image=2), build_record(large), images=2)
    result = gtkit.evaluate(
        write_file(truth), write_file([build_record(small, 0.9), build_record(medium, 0.8), build_record(large, 0.7)])
    )
    assert np.isnan(result.table("slices").recall[0])
    assert_charts_match_tables(result.report.build_sheets(100))


def test_leading_undefined_value_does_not_shift_bars():
    recall, precision = np.array([np.nan, 0.21, 0.88]), np.array([0.1, 0.5, np.nan])
    columns = [Column("recall", "Recall", "percent", recall), Column("precision", "Precision", "percent", precision)]
    table = Table("slices", [Column.from_text("size", "Size", ["small", "medium", "large"]), *columns])
    chart = Chart("By size", [Series(table, "size", column.key) for column in columns], kind="bars")
    expected = [[("medium", 0.21), ("large", 0.88)], [("small", 0.1), ("medium", 0.5)]]
    assert read_points(write_sheets([Sheet("Slices", "Slices", [chart, table])])) == expected

    svg = lay_out_chart(chart, ENGLISH)
    for series, points in zip(svg["series"], expected, strict=True):
        lefts = [float(shape[1:].split()[0]) for shape in series["shapes"]]
        labels = [min(svg["x_ticks"], key=lambda tick: abs(tick[0] - left))[1] for left in lefts]
        assert list(zip(labels, series["tooltips"], strict=True)) == [
            (label, f"{value:.1%}") for label, value in points
        ]


@pytest.mark.parametrize("name", ["yolo_x1280_best", "a_x1280_x0720_b", "_x005F_", "<r>_x0041_</r>x", "_x0041_x0042_"])
def test_escape_sequences_stay_literal(name):
    cell_text = f"<r>{name}</r>"
    file = write_sheets([Sheet("Sets", "Sets", [Table("sets", [Column.from_text("set", name, [cell_text])])])])
    (strings,), (sheet,), (table,) = (
        read_parts(file, p) for p in ("sharedStrings", "worksheets/sheet", "tables/table")
    )
    texts = ["".join(decode_escapes(run.text) for run in item.iterfind(".//{*}t")) for item in strings]
    assert [texts[int(value.text)] for value in sheet.iterfind(".//{*}v")] == ["Sets", name, cell_text]
    assert decode_escapes(table.find(".//{*}tableColumn").get("name")) == name


def test_row_heights_stay_within_409_points():
    names = ["猫" * 200 + str(index) for index in range(12)]
    blocks = [Text("word " * 5000), Matrix("matrix", "Matrix", names, names, np.eye(12))]
    (sheet,) = read_parts(write_sheets([Sheet("Tall", "Tall", blocks)]), "worksheets/sheet")
    assert 400 < max(float(row.get("ht", 0)) for row in sheet.iterfind(".//{*}row")) <= 409


@pytest.mark.parametrize("command", RESULTS)
def test_workbook_loads_without_warnings_and_merges_are_disjoint(command):
    file = write_sheets(RESULTS[command]().report.build_sheets(3))
    with warnings.catch_warnings(action="error"):
        pd.read_excel(file, sheet_name=None)
    for sheet in read_parts(file, "worksheets/sheet"):
        ranges = [list(CellRange(merge.get("ref")).cells) for merge in sheet.iterfind(".//{*}mergeCell")]
        assert sum(map(len, ranges)) == len({cell for cells in ranges for cell in cells})
        filled = {coordinate_to_tuple(cell.get("r")) for cell in sheet.iterfind(".//{*}c") if len(cell)}
        assert filled.isdisjoint(cell for cells in ranges for cell in cells[1:])


def test_sheet_name_is_quoted_in_defined_names_and_absent_from_the_footer():
    table = Table("rows", [Column("count", "Count", "count", np.arange(50))])
    file = write_sheets([Sheet("R&D's set", "R&D", [table], is_printed=False)])
    (workbook,), (sheet,) = read_parts(file, "workbook"), read_parts(file, "worksheets/sheet")
    references = [part for name in workbook.iterfind(".//{*}definedName") for part in name.text.split(",")]
    assert {reference.partition("!")[0] for reference in references} == {"'R&D''s set'"}
    assert set(re.findall("&(.)", sheet.findtext(".//{*}oddFooter"))) == set("LCRAPN")


@pytest.mark.parametrize("character", ["a", "!", "🐈"])
def test_text_stays_within_limits_in_utf16_code_units(character):
    text = character * 20_000
    table = Table("rows", [Column.from_text("name", "Name", [text]), Column("count", text, "count", np.ones(1))])
    chart = Chart(text, [Series(table, "name", "count")], text, "bars")
    file = write_sheets([Sheet("Rows", "Rows", [chart, table])])
    (strings,), (chart_part,) = read_parts(file, "sharedStrings"), read_parts(file, "charts/chart")
    labels = [*chart_part.iterfind(".//{*}t"), *chart_part.iterfind(".//{*}tx/{*}v")]
    for elements, limit in ((labels, 255), (strings.iterfind(".//{*}t"), 32_767)):
        assert limit / 3 < max(len(element.text.encode("utf-16-le")) // 2 for element in elements) <= limit
