"""Run gtkit and its peers in turn, check that their metrics agree, and print the ratios. Needs Linux."""

import argparse
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from measure import measure_commands

BENCHMARK_DIRECTORY = Path(__file__).parent
RUST = ["hotcoco", "vernier"]
ULTRAFAST = "ultrafast_pycocotools"
SLOW = ["faster_coco_eval", "pycocotools"]
GTKIT = ["-m", "gtkit"]
TIMED_LOAD = "import time; {}; t = time.perf_counter(); {}; print('{{\"s\": %f}}' % (time.perf_counter() - t))"


def ensure_workload(workload, *options):
    directory = ARGS.directory / "-".join([workload, *(word.strip("-") for word in options), str(ARGS.seed)])
    if not (directory / "done").exists():
        command = [BENCHMARK_DIRECTORY / "make_workload.py", workload, directory, "--seed", str(ARGS.seed), *options]
        subprocess.run([sys.executable, *command], check=True)
        (directory / "done").touch()
    return directory


def print_row(task, subject, name, peer, memory=True):
    sizes = f"{subject.mebibytes:,.0f} MiB against {peer.mebibytes:,.0f}" if memory else ""
    ratio = subject.seconds / peer.seconds
    print(f"| {task} | {name} | {subject.seconds:.3f} s | {peer.seconds:.3f} s | {ratio:.2f} | {sizes} |", flush=True)


def compare_commands(task, subject, name, peer):
    results = measure_commands({"gtkit": subject, name: peer}, ARGS.runs)
    print_row(task, results["gtkit"], name, results[name])


def compare_evaluators(workload, peers, kind="bbox"):
    files = [ensure_workload(workload) / name for name in ("gt.json", "pred.json")]
    pythons = {ULTRAFAST: ARGS.ultrafast} if ARGS.ultrafast else {}
    peers = [*peers, *pythons]
    commands = {name: [BENCHMARK_DIRECTORY / "run_evaluator.py", name, *files, kind] for name in ["gtkit", *peers]}
    results = measure_commands(commands, ARGS.runs, pythons)
    for name in peers:
        pairs = zip(results["gtkit"].outputs[0]["stats"], results[name].outputs[0]["stats"], strict=True)
        if (difference := max(abs(subject - peer) for subject, peer in pairs)) > 1e-9:
            sys.exit(f"On {workload}, the metrics of {name} differ from gtkit's by {difference}.")
    steps = {name: replace(result, seconds=result.compute_median("evaluate_s")) for name, result in results.items()}
    for task, measurements in (("from loaded sets", steps), ("whole process", results)):
        fastest = min(peers, key=lambda name, measurements=measurements: measurements[name].seconds)
        for name in [fastest, *(name for name in peers if name in SLOW and name != fastest)]:
            print_row(
                f"12 metrics, `{workload}`, {task}",
                measurements["gtkit"],
                name,
                measurements[name],
                measurements is results,
            )


def benchmark_boxes():
    for workload in ("coco", "dense", "manyclass", "coco10x"):
        compare_evaluators(workload, RUST + SLOW * (ARGS.slow_peers and workload == "coco"))


def benchmark_masks():
    compare_evaluators("masks", ["hotcoco", "faster_coco_eval"], "segm")  # vernier wants a box with each mask


def benchmark_workbook():
    files, output = (
        [ensure_workload("coco") / name for name in ("gt.json", "pred.json")],
        ARGS.directory / "report.xlsx",
    )
    subject = [*GTKIT, "evaluate", *files, "-o", output]
    compare_commands(
        "`evaluate -o report.xlsx`, `coco`",
        subject,
        "`peer_report.py`",
        [BENCHMARK_DIRECTORY / "peer_report.py", *files, output],
    )


def benchmark_windows():
    directory = ensure_workload("small", "--windows", "50000")
    table, output = directory / "windows.csv", ARGS.directory / "report.xlsx"
    subject = [*GTKIT, "windows", directory / "gt.json", table, "--class", "class_1", "-o", output]
    peer = ["-c", f"import pandas; pandas.read_csv({str(table)!r})"]
    compare_commands("`windows -o report.xlsx`, 10 million windows", subject, "`pandas.read_csv`", peer)


def benchmark_voc():
    directory = repr(str(ensure_workload("coco", "--voc") / "voc"))
    programs = {
        "gtkit": ("from gtkit import load", f"load({directory})"),
        "globox": ("import globox", f"globox.AnnotationSet.from_pascal_voc({directory})"),
    }
    results = measure_commands({name: ["-c", TIMED_LOAD.format(*parts)] for name, parts in programs.items()}, ARGS.runs)
    subject, peer = (replace(result, seconds=result.compute_median("s")) for result in results.values())
    print_row("Loading 5,000 VOC files", subject, "globox", peer, memory=False)


def benchmark_compare():
    directory, output = ensure_workload("coco"), ARGS.directory / "report.xlsx"
    truth, predictions = directory / "gt.json", directory / "pred.json"
    subject = [*GTKIT, "compare", truth, *[predictions] * 10, "--resamples", 0, "-o", output]
    results = measure_commands(
        {"compare": subject, "evaluate": [*GTKIT, "evaluate", truth, predictions, "-o", output]}, ARGS.runs
    )
    ten_runs = replace(results["evaluate"], seconds=10 * results["evaluate"].seconds)
    print_row("`compare` of 10 sets, `coco`, no bootstrap", results["compare"], "10 runs of `evaluate`", ten_runs)


def benchmark_bootstrap():
    files = [ensure_workload("coco") / name for name in ("gt.json", "pred.json")]
    results = measure_commands(
        {name: [BENCHMARK_DIRECTORY / "run_bootstrap.py", name, *files] for name in ("gtkit", "hotcoco")}, ARGS.runs
    )
    subject, peer = (replace(result, seconds=result.compute_median("s")) for result in results.values())
    print_row("One resample of two sets, `coco`", subject, "hotcoco", peer, memory=False)


def benchmark_help():
    compare_commands("`gtkit --help`", [*GTKIT, "--help"], "`import numpy`", ["-c", "import numpy"])


def benchmark_growth():
    """Every command and output, at one size and at ten times that."""
    print("\n| Command | `coco` | `coco10x` | Growth | Memory |\n|---|---|---|---|---|")
    output = str(ARGS.directory / "report")
    lines = [f"evaluate gt.json pred.json -o {output}.{kind}" for kind in ("xlsx", "html", "csv", "json")]
    lines += ["evaluate gt.json gt.json --geometry polygon", "compare gt.json pred.json pred.json"]
    lines += ["agree gt.json copy.json", "diff gt.json copy.json", "check gt.json pred.json"]
    directories = [ensure_workload(workload) for workload in ("coco", "coco10x")]
    for directory in directories:
        shutil.copy(directory / "gt.json", directory / "copy.json")
    for line in lines:
        commands = {f: [*GTKIT, *(f / w if w.endswith(".json") else w for w in line.split())] for f in directories}
        small, large = measure_commands(commands, min(ARGS.runs, 3)).values()
        times = f"{small.seconds:.1f} s | {large.seconds:.1f} s | {large.seconds / small.seconds:.1f}"
        label = line.replace(output, "report")
        print(f"| `{label}` | {times} | {small.mebibytes:,.0f} and {large.mebibytes:,.0f} MiB |", flush=True)
    files = [ensure_workload("satellite") / name for name in ("gt.json", "pred.json")]
    (result,) = measure_commands({"": [*GTKIT, "evaluate", *files, "-o", f"{output}.xlsx"]}, 1).values()
    print(f"\nOne image with 100,000 objects, to a workbook: {result.seconds:.1f} s, {result.mebibytes:,.0f} MiB.")


def benchmark_loaders():
    """`gtkit.load` on each format, in Python, at one size and at ten times that."""
    print("\n| Input | `coco` | `coco10x` | Growth |\n|---|---|---|---|")
    directories = [ensure_workload(workload) for workload in ("coco", "coco10x")]
    for directory in directories:
        if not (directory / "formats/table.xlsx").exists():
            subprocess.run([sys.executable, BENCHMARK_DIRECTORY / "make_formats.py", directory], check=True)
    for name in ["gt.json", *(f"formats/{path.name}" for path in sorted((directories[0] / "formats").iterdir()))]:
        loads = {
            f: ["-c", TIMED_LOAD.format("from gtkit import load", f"load({str(f / name)!r})")] for f in directories
        }
        small, large = (result.compute_median("s") for result in measure_commands(loads, 1).values())
        print(f"| `{Path(name).name}` | {small:.2f} s | {large:.2f} s | {large / small:.1f} |", flush=True)


def benchmark_long_table():
    """The 10 million windows, ten times over."""
    directory = ensure_workload("small", "--windows", "50000")
    header, _, rows = (directory / "windows.csv").read_bytes().partition(b"\n")
    with (table := directory / "long.csv").open("wb") as file:
        file.writelines([header, b"\n", *[rows] * 10])
    del rows
    command = [
        *GTKIT,
        "windows",
        directory / "gt.json",
        table,
        "--class",
        "class_1",
        "-o",
        ARGS.directory / "report.xlsx",
    ]
    (result,) = measure_commands({"": command}, 1).values()
    table.unlink()
    print(f"\n100 million windows, to a workbook: {result.seconds:.0f} s, {result.mebibytes:,.0f} MiB.")


PEER_BENCHMARKS = (
    benchmark_boxes,
    benchmark_masks,
    benchmark_workbook,
    benchmark_windows,
    benchmark_voc,
    benchmark_compare,
    benchmark_bootstrap,
    benchmark_help,
)
PARTS = {
    part.__name__.removeprefix("benchmark_"): part
    for part in (*PEER_BENCHMARKS, benchmark_growth, benchmark_loaders, benchmark_long_table)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Some of {', '.join(PARTS)}. By default, all.")
    parser.add_argument(
        "--directory", type=Path, default=BENCHMARK_DIRECTORY / "workloads", help="Where workloads are kept: 8 GB."
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--slow-peers", action="store_true", help=f"Also run {' and '.join(SLOW)} on coco.")
    parser.add_argument("--ultrafast", metavar="PYTHON", help=f"Also run {ULTRAFAST}, which needs Python 3.14.")
    ARGS = parser.parse_args()
    ARGS.directory = ARGS.directory.resolve()
    print(", ".join(f"{name} {version(name)}" for name in [*RUST, *SLOW, "globox", "numpy", "pandas"]))
    print("\n| Work | Peer | gtkit | Peer's time | Ratio | Peak memory |\n|---|---|---|---|---|---|")
    for name in ARGS.parts or PARTS:
        PARTS[name]()
