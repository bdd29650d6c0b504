"""Access to the public datasets."""

import json


def read_expected(directory):
    """Return the reference results that come with the dataset in `directory`."""
    return json.loads((directory / "expected.json").read_text())
