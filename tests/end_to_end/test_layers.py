"""A layer imports only from the layers before it, and a command loads only what it uses."""

import ast
import importlib
import inspect
import pkgutil
import subprocess
import sys

import pytest
from support.builders import ROOT

import gtkit

LAYERS = (
    "version", "utils", "i18n", "core", "options", "io", "transforms", "geometry", "formats", "alignment", "matching",
    "metrics", "evaluation", "reporting", "writers", "commands", "cli",
)  # fmt: skip


def get_layer_index(module):
    return LAYERS.index(module.split(".")[1])


def test_no_layer_imports_a_higher_layer():
    package, imports = ROOT / "gtkit", []
    assert {path.parent.name for path in package.glob("*/__init__.py")} == set(LAYERS[1:])
    for path in set(package.rglob("*.py")) - {package / "__init__.py", package / "__main__.py"}:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        nodes = [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom)]
        imports += [
            (module, f"{node.module}.{node.names[0].name}") for node in nodes if node.module.startswith("gtkit")
        ]
    assert imports
    assert [
        (importer, imported) for importer, imported in imports if get_layer_index(imported) > get_layer_index(importer)
    ] == []


@pytest.mark.parametrize(
    ("command_line", "unused_libraries"),
    [
        ("--help", "numpy"),
        ("evaluate --help", "numpy"),
        ("evaluate samples/street/truth.json samples/street/detections.json", "lxml pyarrow xlsxwriter"),
        ("windows samples/pedestrians/truth.json samples/pedestrians/windows.csv", "lxml xlsxwriter"),
    ],
)
def test_command_imports_no_unused_library(command_line, unused_libraries):
    program = "import atexit, sys, gtkit.cli; atexit.register(lambda: print(*sys.modules)); gtkit.cli.main()"
    output = subprocess.check_output([sys.executable, "-c", program, *command_line.split()], cwd=ROOT, text=True)
    module_names = set(output.splitlines()[-1].split())
    assert "typer" in module_names
    assert module_names.isdisjoint(
        {"PIL", "jinja2", "openpyxl", "pandas", "scipy", "shapely", *unused_libraries.split()}
    )


def test_lazy_imports_resolve():
    """A lazy import that is wrong would otherwise fail only when a user needs it."""
    for module in pkgutil.walk_packages(gtkit.__path__, "gtkit."):
        if module.name != "gtkit.__main__":
            assert inspect.getmembers(importlib.import_module(module.name))
    assert all(getattr(gtkit, name) for name in gtkit.__all__)
