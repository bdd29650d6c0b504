"""The process's exit codes, signals and arguments, and the host's warning filters."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest
from support.builders import ROOT, STREET, A, B, assert_input_error, build_coco, build_record

import gtkit
from gtkit.utils.parallel import map_in_processes

EVALUATE = ["evaluate", STREET / "truth.json", STREET / "detections.json"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /dev/full")


def build_command(arguments, setup=""):
    return [sys.executable, "-c", f"import gtkit.cli, os, sys, time\n{setup}\ngtkit.cli.main()", *map(str, arguments)]


def run_process(arguments, setup="", redirection="", **options):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *build_command(arguments, setup)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": ROOT} | options
    return subprocess.run(command, text=True, timeout=60, **options)


def assert_failure(run, expected_text):
    assert run.returncode == 3
    assert len(run.stderr.splitlines()) == 1
    assert expected_text in run.stderr


@linux_only
@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_unwritable_stdout_exits_3(redirection):
    assert_failure(run_process(["--version"], redirection=redirection), "Standard output cannot be written")


@linux_only
@pytest.mark.parametrize("arguments", [["--help"], [*EVALUATE, "--require", "recall>=1"]])
def test_broken_pipe_exits_3(arguments):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor, "wb") as pipe:
        assert_failure(run_process(arguments, stdout=pipe), "Broken pipe")


@linux_only
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_unwritable_stderr_exits_3_with_intact_outputs(tmp_path, redirection):
    run = run_process([*EVALUATE, "--json", "-o", tmp_path / "r.json"], redirection=redirection)
    assert run.returncode == 3
    assert json.loads(run.stdout) == json.loads((tmp_path / "r.json").read_text())


@pytest.mark.parametrize(
    ("error", "expected_text"),
    [(MemoryError(), "Out of memory"), (EOFError(), "EOFError"), (BrokenPipeError(32, "a\nb"), "BrokenPipeError")],
)
def test_unexpected_exception_exits_3(run_cli, monkeypatch, error, expected_text):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr(gtkit, "evaluate", raise_error)
    run = run_cli(*EVALUATE)
    assert (run.exit_code, run.stderr.count("\n"), expected_text in run.stderr) == (3, 1, True)


@linux_only
def test_deleted_working_directory_is_named(tmp_path):
    setup = f"os.mkdir({str(tmp_path / 'gone')!r}); os.chdir({str(tmp_path / 'gone')!r}); os.rmdir('../gone')"
    assert_failure(run_process([*EVALUATE, "-o", "r.json"], setup), "working directory no longer exists")


@linux_only
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_signal_leaves_no_temporary_file_or_child(tmp_path, signal_number):
    setup = """
import signal, gtkit.utils.parallel
signal.signal(signal.SIGINT, signal.default_int_handler)
def block(is_child):
    if is_child:
        time.sleep(0.1)
        os.write(1, b"%d\\n" % os.getpid())
    time.sleep(60)
os.replace = lambda *_: gtkit.utils.parallel.map_in_processes(block, [False, True])
"""
    command = build_command([*EVALUATE, "-o", tmp_path / "r.json"], setup)
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as process:
        child_pid = int(process.stdout.readline())
        assert list(tmp_path.iterdir())
        process.send_signal(signal_number)
        assert process.wait(30) == 128 + signal_number
    assert not list(tmp_path.iterdir())
    assert not os.path.exists(f"/proc/{child_pid}")


@linux_only
def test_windows_arguments_are_not_expanded():
    setup = """
import types, typer.core
typer.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
gtkit.compare = lambda truth, sets, **options: sys.exit(repr(sets))
"""
    assert run_process(["compare", "truth.json", "*.md", "~"], setup).stderr == "['*.md', '~']\n"


def test_truth_among_the_sets_is_not_ranked(write_file, tmp_path):
    truth, model = write_file(build_coco(A, B), "truth.json"), write_file([build_record(A, 0.9)], "model.json")
    for given_truth, sets in [(truth, [model, truth]), (gtkit.load(truth), tmp_path / "*.json")]:
        assert [row["name"] for row in gtkit.compare(given_truth, sets, resamples=0).sets] == ["model"]
    with assert_input_error("bad-option", "no set"):
        gtkit.compare(truth, truth)


@linux_only
@pytest.mark.parametrize("command", ["evaluate", "compare", "agree", "diff", "check"])
def test_every_writer_survives_lone_surrogates(write_file, run_cli, tmp_path, command):
    names = {"classes": ["c\udfff", "d"], "images": ["i\ud800.jpg"]}
    inputs = [write_file(build_coco(*[A, B][:count], **names), f"{count}\udc80.json") for count in (2, 1)]
    outputs = [word for suffix in ("xlsx", "html", "json", "csv") for word in ("-o", tmp_path / f"r\udc80.{suffix}")]
    run = run_cli(command, *inputs, *outputs)
    assert run.exit_code == 0, run.stderr
    assert openpyxl.load_workbook(outputs[1]).sheetnames


def test_data_frames_escape_lone_surrogates(write_file):
    result = gtkit.evaluate(write_file(build_coco(A, classes=["c\ud800"])), write_file([build_record(A, 0.9)]))
    assert (result.classes.name[0], result.table("confusion").columns[1]) == (r"c\ud800", r"c\ud800")


def test_no_module_but_the_command_line_touches_warning_filters():
    paths = [path for path in (ROOT / "gtkit").rglob("*.py") if path.parent.name != "cli"]
    names = ("catch_warnings", "filterwarnings", "simplefilter")
    assert [path for path in paths if any(name in path.read_text("utf-8") for name in names)] == []


def test_loading_workbooks_in_threads_keeps_warning_filters(tmp_path):
    book = openpyxl.Workbook()
    for row in [["image", "x", "y", "w", "h"], *[["1.jpg", 1, 2, 3, 4]] * 50]:
        book.active.append(row)
    book.save(path := tmp_path / "t.xlsx")
    gtkit.load(path)
    expected = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert [len(annotations) for annotations in pool.map(gtkit.load, [path] * 12)] == [50] * 12
    assert warnings.filters == expected


@linux_only
@pytest.mark.filterwarnings("error")
def test_forking_works_in_a_threaded_host_that_raises_warnings():
    threading.Thread(target=time.sleep, args=(0.3,)).start()
    assert len(set(map_in_processes(lambda _: os.getpid(), [0, 1, 2]))) == 3
