"""Read values from workbooks, and recalculate workbooks with LibreOffice."""

import shutil
import subprocess
import warnings

import openpyxl
import pytest


def read_table_rows(workbook, table_name):
    """Return the rows of the Excel table `table_name` in `workbook`, as dicts keyed by header."""
    sheet = next(sheet for sheet in workbook if table_name in sheet.tables)
    header, *rows = ([cell.value for cell in row] for row in sheet[sheet.tables[table_name].ref])
    return [dict(zip(header, row, strict=True)) for row in rows]


def find_cell(sheet, text):
    """Return the first cell of `sheet` whose value is `text`."""
    return next(cell for row in sheet.iter_rows() for cell in row if cell.value == text)


def find_value_cell(sheet, label):
    """Return the cell of `sheet` to the right of `label`."""
    cell = find_cell(sheet, label)
    merged_range = next((cells for cells in sheet.merged_cells.ranges if cell.coordinate in cells), None)
    return cell.offset(column=merged_range.size["columns"] if merged_range else 1)


def recalculate_workbooks(paths, output_directory):
    """Return the workbooks at `paths` as LibreOffice recalculates them into `output_directory`.

    Saving with openpyxl first drops every cached value.
    """
    if not (soffice := shutil.which("soffice")):
        pytest.skip("LibreOffice is absent")
    stripped_paths = [output_directory / f"bare-{index}.xlsx" for index in range(len(paths))]
    for path, stripped_path in zip(paths, stripped_paths, strict=True):
        openpyxl.load_workbook(path).save(stripped_path)
    profile = f"-env:UserInstallation={(output_directory / 'profile').as_uri()}"
    command = [
        soffice,
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        output_directory / "computed",
        *stripped_paths,
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    with warnings.catch_warnings():  # LibreOffice saves data bars with an extension that openpyxl warns about
        warnings.filterwarnings("ignore", ".* extension is not supported")
        return [
            openpyxl.load_workbook(output_directory / "computed" / stripped_path.name, data_only=True)
            for stripped_path in stripped_paths
        ]
