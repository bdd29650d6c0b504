"""Options from a TOML file, on the command line and in Python."""

import json
import shlex
import shutil
from dataclasses import fields
from pathlib import Path

import pytest
from support.builders import STREET, assert_input_error

import gtkit
from gtkit.cli import app
from gtkit.commands.config import OPTIONS_BY_COMMAND, read_config

INPUTS = ("truth.json", "detections.json")


@pytest.fixture(autouse=True)
def _enter_project_directory(tmp_path, monkeypatch):
    for name in INPUTS:
        shutil.copy(STREET / name, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_evaluate(run_cli):
    def run_evaluate(*arguments):
        run = run_cli("evaluate", *INPUTS, "--json", *arguments)
        assert run.exit_code == 0, run.stderr
        return json.loads(run.stdout)

    return run_evaluate


def test_file_equals_flags(write_file, run_evaluate):
    text = 'iou = 0.6\nclass = ["car", "auto"]\nimage-size = [640, 480]\nmiss_cost = 2\n[rename]\ncyclist = "auto"'
    path = write_file(text, "gtkit.toml")
    flags = "--iou 0.6 --class car --class auto --image-size 640x480 --miss-cost 2 --rename cyclist=auto"
    expected = run_evaluate(*flags.split())
    assert run_evaluate("--config", path) == expected
    assert gtkit.evaluate(*INPUTS, config=path).to_dict() == expected
    evaluator = gtkit.Evaluator(INPUTS[0], config=path)
    path.unlink()
    evaluator.update(json.loads(Path(INPUTS[1]).read_text()))
    assert evaluator.result().counts == expected["counts"]


def test_flags_win_even_with_default_values(write_file, run_evaluate):
    path = write_file('iou = 0.75\nclasses = ["car"]\nscore = "best-f1"\nper_class = true', "gtkit.toml")
    flags = ["--iou", "0.5", "--class", "cyclist", "--score", "0.3"]
    expected = run_evaluate(*flags)
    assert run_evaluate(*flags, "--no-per-class", "--config", path) == expected
    assert (
        gtkit.evaluate(*INPUTS, config=path, iou=0.5, classes="cyclist", score=0.3, per_class=False).to_dict()
        == expected
    )


def test_one_file_serves_every_command(write_file, run_cli):
    text = """
        [project]
        name = "detector"
        [tool.gtkit]
        iou = 0.6
        score = 0.3
        missing_images = "empty"
        compare = {resamples = 0, iou = 0.7}
        convert = {output = "copy", split = [80, 20], to = "yolo"}
        sample = {output = "scan", scan = true, size = [64, 64], stride = 64}
    """
    path = write_file(text, "pyproject.toml")
    assert {command.callback.__name__ for command in app.registered_commands} == set(OPTIONS_BY_COMMAND)
    thresholds = {}
    for command in OPTIONS_BY_COMMAND:
        inputs = INPUTS[:1] if command in ("convert", "sample") else INPUTS
        run = run_cli(command, *inputs, "--config", path, "--json")
        assert run.exit_code == 0, run.stderr
        thresholds[command] = json.loads(run.stdout)["settings"].get("iou")
    assert thresholds == dict.fromkeys(thresholds, 0.6) | {"compare": 0.7, "check": None, "convert": None}
    assert Path("scan/windows.csv").is_file()


@pytest.mark.parametrize("command", OPTIONS_BY_COMMAND)
def test_every_default_is_valid_in_a_file(command, write_file):
    defaults = {field.name: field.default for field in fields(OPTIONS_BY_COMMAND[command]) if field.default is not None}
    path = write_file("".join(f"{command}.{name} = {json.dumps(value)}\n" for name, value in defaults.items()))
    assert read_config(path, command) == json.loads(json.dumps(defaults))


def test_paths_are_relative_to_file_and_recorded_command_reproduces_run(write_file, run_evaluate, run_cli):
    write_file("street_01.png\nstreet_02.png\n", "lists/val.txt")
    path = write_file('image_set = "../lists/val.txt"\niou = 0.7\n[evaluate]\noutput = "out.json"', "conf/gtkit.toml")
    report = run_evaluate("--config", path, "--iou", "0.5")
    assert report["images"]["scored"] == 2
    assert json.loads(Path("conf/out.json").read_text()) == report
    path.unlink()
    assert json.loads(run_cli(*shlex.split(report["command"])[1:], "--json").stdout) == report


def test_names_are_not_resolved_as_paths(write_file):
    write_file("", "conf/val/placeholder.txt")
    path = write_file('image_set = "val"\nbaseline = "current"', "conf/gtkit.toml")
    assert read_config(path, "compare") == {"image_set": "val", "baseline": "current"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [("[0.1, 0.2]", ["0.1", "0.2"]), ("{hand = [0.1, 0.2]}", ["hand=0.1,0.2"]), ('"s.txt"', [str(Path("conf/s.txt"))])],
)
def test_sigmas_are_values_or_a_path(text, expected, write_file):
    write_file("0.1", "conf/s.txt")
    assert read_config(write_file(f"sigmas = {text}", "conf/gtkit.toml"), "evaluate") == {"sigmas": expected}


def test_no_file_is_read_unasked(write_file, run_evaluate):
    write_file("[tool.gtkit]\niou = 0.9", "pyproject.toml")
    write_file("iou = 0.9", "gtkit.toml")
    assert run_evaluate()["settings"]["iou"] == 0.5


def test_file_is_not_overwritten(write_file, run_cli):
    path = write_file("iou = 0.6", "options.json")
    for arguments in (["evaluate", *INPUTS], ["convert", INPUTS[0]]):
        assert run_cli(*arguments, "--config", path, "-o", path).exit_code == 2
    assert path.read_text() == "iou = 0.6"


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("scor = 0.3", ["scor", "Did you mean 'score'?"]),
        ("[evalute]\niou = 0.5", ["Did you mean 'evaluate'?"]),
        ("[check]\niou = 0.5", ["check.iou", "unknown"]),
        ('config = "other.toml"', ["'config' is unknown"]),
        ('iou = "0.5"', ["iou", "a number"]),
        ("iou = true", ["iou", "a number"]),
        ("iou = 50", ["iou", "at most 1"]),
        ("score = nan", ["score", "finite"]),
        ('per_class = "yes"', ["per_class", "true or false"]),
        ("[compare]\nseed = 1.5", ["compare.seed", "an integer"]),
        ('geometry = "circle"', ["geometry", "'mask'"]),
        ("classes = [[1]]", ["classes", "an array of strings"]),
        ("names = 3", ["names", "a string"]),
        ('class = "car"\nclasses = "car"', ["same option"]),
        ("evaluate = 1", ["[evaluate]"]),
        ("[tool.ruff]", ["[tool.gtkit]"]),
        ("iou = ", ["not valid TOML"]),
    ],
)
def test_invalid_file_is_rejected_with_file_and_key(text, phrases, write_file, run_cli):
    path = write_file(text, "gtkit.toml")
    with assert_input_error("bad-option", "gtkit.toml", *phrases):
        gtkit.evaluate(*INPUTS, config=path)
    run = run_cli("evaluate", *INPUTS, "--config", path)
    assert run.exit_code == 2
    assert all(phrase in run.stderr for phrase in ["gtkit.toml", *phrases])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings_are_read(encoding, write_file):
    assert read_config(write_file('class = "camión"\r\n'.encode(encoding)), "check") == {"classes": ["camión"]}


def test_missing_file_is_rejected():
    with assert_input_error("unreadable", "absent.toml"):
        gtkit.check(INPUTS[0], config="absent.toml")
