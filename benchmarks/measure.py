"""Run processes in rotation, and measure their median times and their peak memory."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

# An installed package is compiled once, not at every start.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


@dataclass
class Measurement:
    seconds: float
    mebibytes: float
    outputs: list[dict]
    """The JSON that each run printed last, where it printed any."""

    def compute_median(self, key):
        return statistics.median(output[key] for output in self.outputs)


def measure_commands(commands, runs, pythons=frozendict()):
    """Measure each of `commands`. The first run warms the caches and measures memory; timed runs are interleaved."""
    commands = {name: [pythons.get(name, sys.executable), *map(str, arguments)] for name, arguments in commands.items()}
    peaks = {name: measure_peak_memory(command) for name, command in commands.items()}
    rounds = [{name: time_command(command) for name, command in commands.items()} for _ in range(runs)]
    return {
        name: Measurement(
            statistics.median(results[name][0] for results in rounds), peak, [results[name][1] for results in rounds]
        )
        for name, peak in peaks.items()
    }


def time_command(command):
    start = time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True, check=True, env=ENVIRONMENT).stdout
    seconds, last_line = time.perf_counter() - start, output.strip().rpartition("\n")[2]
    return seconds, json.loads(last_line) if last_line.startswith("{") else {}


def measure_peak_memory(command):
    """Return the peak MiB of `command` and its children, with shared pages counted once."""
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=ENVIRONMENT)
    combined_peak = 0
    while not (wait_result := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            if children := process.children():
                combined_peak = max(
                    combined_peak, sum(member.memory_full_info().pss for member in (process, *children))
                )
        time.sleep(0.01)
    return max(combined_peak / 2**20, wait_result[2].ru_maxrss / 2**10)
