"""The number of passes over a table does not grow with its columns."""

import numpy as np
import pandas as pd
import pytest

import gtkit
from gtkit.formats.tabular.csv import CsvFile

INDICATORS = pd.DataFrame(np.eye(100, dtype=int), columns=[f"kind{index}x" for index in range(100)])
IMAGES = pd.DataFrame({"image": [f"{index}.jpg" for index in range(100)]})


@pytest.fixture
def read_headers(monkeypatch):
    """The header of each pass over a CSV file."""
    headers, read_columns = [], CsvFile.read_columns
    monkeypatch.setattr(
        CsvFile, "read_columns", lambda self, header: headers.append(header) or read_columns(self, header)
    )
    return headers


def test_extra_fields_are_read_in_one_pass(write_file, read_headers):
    path = write_file(IMAGES.assign(x=1, y=2, w=30, h=40).join(INDICATORS).to_csv(index=False))
    assert gtkit.load(path).fields.get_all() == INDICATORS.to_dict("list")
    assert len(read_headers) < 5


def test_indicator_columns_are_found_in_one_pass(write_file, read_headers):
    labels = gtkit.load(write_file(IMAGES.join(INDICATORS).to_csv(index=False)))
    assert list(labels.classes.display_names) == list(INDICATORS)
    assert len(read_headers) < 5
