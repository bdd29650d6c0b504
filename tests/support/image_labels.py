"""Sets that label whole images, and the text of their reports."""

import re

import openpyxl
import pandas as pd

_BOX_TERMS = re.compile(r"\b(IoU|box(es)?|moved?|objects?|drew|drawn by|overlaps?|pixels?)\b", re.IGNORECASE)


def build_label_table(labels):
    """Return a table in which image N has `labels[N]`: a label, a list of labels, or None for no row."""
    rows = [
        (f"{index}.jpg", label)
        for index, value in enumerate(labels)
        if value is not None
        for label in ((value or [""]) if isinstance(value, list) else [value])
    ]
    return pd.DataFrame(rows, columns=["image", "label"])


def find_box_terms(workbook_path, skipped_sheets=()):
    """Return the cells of the workbook at `workbook_path` that refer to boxes."""
    sheets = (sheet for sheet in openpyxl.load_workbook(workbook_path) if sheet.title not in skipped_sheets)
    texts = (value for sheet in sheets for row in sheet.values for value in row if isinstance(value, str))
    return [text for text in texts if _BOX_TERMS.search(text)]
