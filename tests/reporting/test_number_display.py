"""A displayed number makes no false claim, and a displayed threshold reproduces its counts."""

import math
import random
import re

import openpyxl
import pytest
from support.builders import A, B, C, build_coco, build_record
from support.workbooks import find_value_cell, read_table_rows

import gtkit
from gtkit.reporting.localization import ENGLISH, load_language
from gtkit.utils.parsing import parse_float
from gtkit.writers.excel.styles import build_column_style
from gtkit.writers.html.values import format_cell_value

SCORE_FUNCTIONS = {
    "float64": lambda value: value,
    "near 1": lambda value: 1 - value * 1e-9,
    "adjacent floats": lambda value: 1 - int(value * 9) * 2**-53,
    "near 0": lambda value: value * 1e-25,
    "margins": lambda value: 8 * value - 4,
}


def read_displayed_number(cell):
    """Return the number that Excel shows: at most 15 digits, in the cell's number format."""
    if isinstance(cell.value, str):
        return float(cell.value)
    decimals = len(re.search(r"\.([0#]+)", cell.number_format)[1])
    return float(format(float(f"{cell.value:.15g}"), f".{decimals}{'e' if 'E+' in cell.number_format else 'f'}"))


@pytest.mark.parametrize("name", SCORE_FUNCTIONS)
def test_every_displayed_threshold_reproduces_its_counts(write_file, tmp_path, name):
    rng, images = random.Random(0), range(1, 9)
    tp_scores, fp_scores = ([SCORE_FUNCTIONS[name](rng.random()) for _ in images] for _ in range(2))
    predictions = [
        build_record(corners, score, image=image)
        for corners, scores in ((A, tp_scores), (B, fp_scores))
        for image, score in zip(images, scores, strict=True)
    ]
    truth = write_file(build_coco(*(build_record(A, image=image) for image in images), images=len(images)))
    result = gtkit.evaluate(truth, write_file(predictions), score="best-f1")

    def count_accepted(threshold):
        return [sum(score >= threshold for score in scores) for scores in (tp_scores, fp_scores)]

    displayed_threshold = re.search(r"A score of (\S+) or more", " ".join(result.to_dict()["summary"]))[1]
    assert count_accepted(float(displayed_threshold)) == [result.counts["tp"], result.counts["fp"]]
    workbook = openpyxl.load_workbook(result.save(tmp_path / "r.xlsx")[0], data_only=True)
    for sheet, table_name in ((workbook["Curves"], "Thresholds"), (workbook["Thresholds"], "Advice")):
        header, *rows = sheet[sheet.tables[table_name].ref]
        column = [cell.value for cell in header].index("Score threshold")
        for row, values in zip(rows, read_table_rows(workbook, table_name), strict=True):
            if row[column].value != "n/a":
                expected = [values["Hits (TP)"], values["False alarms (FP)"]]
                assert count_accepted(read_displayed_number(row[column])) == expected
    labels = "Score threshold", "True positives (TP)", "False positives (FP)"
    threshold_cell, *count_cells = (find_value_cell(workbook["Thresholds"], label) for label in labels)
    assert count_accepted(read_displayed_number(threshold_cell)) == [cell.value for cell in count_cells]


@pytest.mark.parametrize("threshold", [0, 0.5, 1.5, -1.234, 100, 0.1 + 0.2, 1 - 2**-53, 1.25e-30, 3e20])
def test_html_threshold_round_trips_through_score_option(threshold):
    for language in (ENGLISH, load_language("es")):
        assert parse_float(format_cell_value(threshold, "threshold", language)) == threshold


@pytest.mark.parametrize(
    ("value", "kind", "page_text", "excel_pattern"),
    [
        (0.99996, "percent", "99.996%", "0.000%"),
        (0.0004, "percent", "0.04%", "0.00%"),
        (1, "percent", "100.0%", "0.0%"),
        (0.9996, "ratio", "0.9996", "0.0000"),
        (-0.0002, "difference", "-0.0002", "+0.0000"),
        (1e-9, "p_value", "<0.001", '[<0.001]"<0.001"'),
        (math.nan, "ratio", "n/a", "0.000"),
    ],
)
def test_rounding_never_reaches_0_or_1(value, kind, page_text, excel_pattern):
    assert format_cell_value(value, kind, ENGLISH) == page_text
    assert build_column_style(kind, value).startswith(f"#{excel_pattern}_")


def test_undefined_interval_is_omitted(write_file, run_cli):
    first, second = (
        build_coco(A, build_record(B, category=2), build_record(C, category=n), classes=["cat", "dog"]) for n in (1, 2)
    )
    output = run_cli("agree", write_file(first), write_file(second)).stdout
    assert "Krippendorff's alpha" in output
    assert not re.search(r"\bnan\b", output)
