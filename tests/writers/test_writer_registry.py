"""A new output type needs one module and one call of `register_writer`."""

import subprocess
import sys

import pytest
from support.builders import ROOT, A, assert_input_error, build_coco, build_record
from support.toy_writer import TOY_WRITER, build_toy_writers

import gtkit
from gtkit.writers.registry import list_extensions, register_writer, unregister_writer
from gtkit.writers.spec import WriterSpec

BUILT_IN_EXTENSIONS = [".xlsx", ".html", ".json", ".csv", ".md", ".png", ".svg", ".pdf"]


@pytest.fixture
def toy_writer():
    register_writer(TOY_WRITER)
    yield
    unregister_writer(TOY_WRITER.extension)
    assert list_extensions() == BUILT_IN_EXTENSIONS


@pytest.fixture
def input_paths(write_file):
    return write_file(build_coco(A)), write_file([build_record(A, 0.9)])


def test_save_uses_registered_writer(toy_writer, input_paths, tmp_path):
    result, paths = gtkit.evaluate(*input_paths), [tmp_path / "r.TOY", tmp_path / "r.json"]
    assert result.save(*paths) == paths
    title, *lines = paths[0].read_text("utf-8").splitlines()
    assert title == "Detection report"
    assert result.to_dict()["summary"][0] in lines


def test_output_option_uses_registered_writer(toy_writer, input_paths, run_cli, tmp_path):
    run = run_cli("evaluate", *input_paths, "--lang", "es", "-o", tmp_path / "r.toy")
    assert run.exit_code == 0
    assert (tmp_path / "r.toy").read_text("utf-8").startswith("Informe")


def test_unknown_extension_error_lists_registered_extensions(toy_writer, input_paths, tmp_path):
    with assert_input_error("bad-output", "'.docx'", ".xlsx, .html, .json, .csv, .md, .png, .svg, .pdf or .toy"):
        gtkit.evaluate(*input_paths).save(tmp_path / "r.toy", tmp_path / "r.docx")
    assert not (tmp_path / "r.toy").exists()


@pytest.mark.parametrize("extension", [".csv", "", "toy", ".TOY", ".toy.gz"])
def test_duplicate_or_malformed_extension_raises(extension):
    with pytest.raises(ValueError, match=repr(extension)):
        register_writer(WriterSpec(extension, build_toy_writers))
    assert list_extensions() == BUILT_IN_EXTENSIONS


def test_listing_extensions_imports_no_writer():
    program = "import sys; from gtkit.writers.registry import list_extensions; list_extensions(); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split())
    assert "gtkit.writers.registry" in modules
    assert modules.isdisjoint({"numpy", "jinja2", "xlsxwriter", "matplotlib", "gtkit.writers.text"})
