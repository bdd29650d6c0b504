"""The command line's output streams, help and exit codes, and the documentation of the Python API."""

import inspect
import json
import re
import subprocess
import sys

import pytest
from support.builders import ROOT, STREET, A, B, build_coco, build_record

import gtkit

COMMANDS = ["evaluate", "windows", "compare", "agree", "diff", "check"]
INPUTS = STREET / "truth.json", STREET / "detections.json"


def run_python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=ROOT)


def test_stdout_holds_only_json(write_file, run_cli, tmp_path):
    truth, inverted = write_file(build_coco(A)), build_record((50, 50, 10, 10), 0.6)
    run = run_cli(
        "evaluate",
        truth,
        write_file([build_record(A, 0.9), build_record(B, 0.7), inverted]),
        "--json",
        "-o",
        tmp_path / "r.json",
    )
    assert json.loads(run.stdout) == json.loads((tmp_path / "r.json").read_text())
    assert json.loads(run.stdout)["counts"] == {"tp": 1, "fp": 2, "fn": 0, "tn": None, "ignored": 0}
    assert "Warning" in run.stderr


def test_cli_matches_python_api(run_cli):
    run = run_cli("evaluate", *INPUTS, "--json", "--iou", 0.6, "--class", "car", "--class", "cyclist")
    assert json.loads(run.stdout) == gtkit.evaluate(*INPUTS, iou=0.6, classes=["car", "cyclist"]).to_dict()


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["absent.json", INPUTS[1]], "absent.json"),
        (INPUTS[::-1], "given as the truth"),
        ([*INPUTS, "--iou", "50"], "--iou is 50.0"),
        ([*INPUTS, "--protocol", "yolo"], "--protocol"),
        ([*INPUTS, "--class", "lorry"], "no class 'lorry'"),
        ([*INPUTS, "-o", "r.docx"], "'.docx'"),
    ],
)
def test_invalid_arguments_exit_2_without_output(run_cli, tmp_path, arguments, expected_text):
    run = run_cli("evaluate", *arguments, "-o", tmp_path / "r.xlsx")
    assert (run.exit_code, run.stdout) == (2, "")
    assert expected_text in run.stderr
    assert not list(tmp_path.iterdir())


def test_input_error_exits_2_without_traceback(write_file):
    run = run_python("-m", "gtkit", "evaluate", write_file("{", "t.json"), INPUTS[1])
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr.startswith("Error: ")
    assert len(run.stderr.splitlines()) == 1


def test_help_does_not_import_numpy():
    run = run_python("-X", "importtime", "-m", "gtkit", "evaluate", "--help")
    assert "--iou" in run.stdout
    assert "numpy" not in run.stderr


def test_signature_lists_options_and_rejects_unknown_keywords():
    assert inspect.signature(gtkit.evaluate).parameters["iou"].default == 0.5
    with pytest.raises(TypeError, match="iuo"):
        gtkit.evaluate(*INPUTS, iuo=0.5)


@pytest.mark.parametrize("name", COMMANDS)
def test_docstring_documents_every_parameter(name):
    function = getattr(gtkit, name)
    documented_names = set(re.findall(r"^ +\*?(\w+):", function.__doc__, re.MULTILINE))
    assert documented_names >= set(inspect.signature(function).parameters)
    assert all(heading in function.__doc__ for heading in ("Args:", "Returns:", "Example"))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_groups_options_under_headings(run_cli, name):
    sections = dict(re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", run_cli(name, "--help").stdout, re.MULTILINE))
    assert "--json" in sections["Output"]
    assert re.findall(r"--\w+", sections["Options"]) == ["--help"]


@pytest.mark.parametrize("arguments", [["absent.json", INPUTS[1]], [*INPUTS, "--iou", "50"], [*INPUTS, "-o", "r.doc"]])
def test_errors_follow_lang(run_cli, arguments):
    english, spanish = (run_cli("evaluate", *arguments, "--lang", lang).stderr for lang in ("en", "es"))
    assert spanish != english
    assert not {"is", "the", "cannot", "Give"} & set(spanish.split())


def test_python_errors_follow_lang():
    with pytest.raises(gtkit.InputError, match="Indique"):
        gtkit.evaluate(*INPUTS, iou=50, lang="es")
