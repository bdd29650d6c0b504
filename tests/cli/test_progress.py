"""Stages reach a log file only in a long run."""

import logging
import time

from gtkit.cli import progress
from gtkit.utils.stages import log_items, log_stage


def wait_for_output(capsys):
    deadline = time.monotonic() + 30
    while not (output := capsys.readouterr().err) and time.monotonic() < deadline:
        time.sleep(0.005)
    return output


def test_short_run_prints_no_stage(capsys, monkeypatch):
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 3600)
    with progress.show_progress(), log_stage("Reading a.json"):
        logging.getLogger("gtkit.compare").info("Set 1 of 2")
    assert capsys.readouterr().err == "Set 1 of 2\n"


def test_long_run_prints_current_stage(capsys, monkeypatch):
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0.02)
    with progress.show_progress():
        for number in log_items("Reading chunks", [1, 2], 2):
            capsys.readouterr()
            output = wait_for_output(capsys) + wait_for_output(capsys)  # the first line may predate the stage
            assert f"Reading chunks: {number} of 2 (" in output
