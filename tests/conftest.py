import itertools
import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource
from typer.testing import CliRunner

from gtkit.cli import app

ROOT = Path(__file__).parent.parent


@pytest.fixture
def shared_data_directory():
    """Real public files with known answers. They are not part of the repository."""
    directory = ROOT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("../shared/data is absent")
    return directory


@pytest.fixture
def write_file(tmp_path):
    """Write text, bytes or JSON to a new file, and return its path."""
    counter = itertools.count()

    def write_file(content, name=None):
        is_json = not isinstance(content, str | bytes)
        path = tmp_path / (name or f"input{next(counter)}.{'json' if is_json else 'csv'}")
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if is_json else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture(scope="session")
def validate_schema():
    """Validate data against schemas/NAME.schema.json, and return it."""
    schemas = {path.name: json.loads(path.read_text("utf-8")) for path in (ROOT / "schemas").glob("*.json")}
    registry = Registry().with_resources((name, Resource.from_contents(schema)) for name, schema in schemas.items())

    def validate_schema(name, data):
        Draft202012Validator(schemas[f"{name}.schema.json"], registry=registry).validate(data)
        return data

    return validate_schema


@pytest.fixture
def run_cli():
    return lambda *arguments: CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
