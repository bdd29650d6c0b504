"""The readers accept what the input schemas allow, and reject what they forbid."""

import copy
import json

import pytest
from jsonschema import ValidationError
from support.builders import SAMPLES

import gtkit

FORMATS = SAMPLES / "formats"
EXAMPLES = {
    "coco": json.loads((FORMATS / "truth/coco.json").read_text()),
    "coco-results": json.loads((FORMATS / "predictions/ultralytics.json").read_text()),
    "labelme": json.loads((FORMATS / "truth/labelme/lot_1.json").read_text()),
    "table-row": {"image": "a.jpg", "class": "cat", "x": 1, "y": 2, "w": 3, "h": 4, "score": 0.5},
}
ABSENT = object()


def list_key_paths(value, path=()):
    """Return the path of every key in `value`, and of the first item of each list."""
    keys = value if isinstance(value, dict) else range(1) if isinstance(value, list) else ()
    return [key_path for key in keys for key_path in ((*path, key), *list_key_paths(value[key], (*path, key)))]


def replace_value(document, key_path, value):
    parent = document = copy.deepcopy(document)
    for key in key_path[:-1]:
        parent = parent[key]
    if value is ABSENT:
        del parent[key_path[-1]]
    else:
        parent[key_path[-1]] = value
    return document


@pytest.mark.parametrize("name", EXAMPLES)
def test_reader_and_schema_accept_same_documents(name, validate_schema, write_file):
    example, disagreements, outcomes = EXAMPLES[name], [], set()
    documents = [
        (key_path, replace_value(example, key_path, value))
        for key_path in list_key_paths(example)
        for value in (ABSENT, [[["x"]]])
    ]
    for key_path, document in [((), example), *documents]:
        try:
            is_valid = validate_schema(name, document) is document
        except ValidationError:
            is_valid = False
        try:
            is_loaded = (
                gtkit.load(write_file(json.dumps(document), "a.jsonl" if name == "table-row" else "a.json")) is not None
            )
        except gtkit.InputError:
            is_loaded = False
        outcomes.add(is_loaded)
        # No schema can say that a score is on all records or none, or how many points each kind of shape has.
        if (
            is_valid != is_loaded
            and not (is_valid and key_path[-1:] == ("score",))
            and key_path != ("shapes", 0, "points", 0)
        ):
            disagreements.append((key_path, is_valid))
    assert (disagreements, outcomes) == ([], {True, False})
