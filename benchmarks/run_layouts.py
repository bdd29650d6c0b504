"""Print the CPU seconds of each command on generated boxes whose layout is a worst case for a search or a matcher.

Every layout is one image, measured at each box count. The time should grow with the boxes, and for `overlapping` with
the pairs, which are their square.

    python benchmarks/run_layouts.py text-lines tied-chain --counts 10000 40000
    python benchmarks/run_layouts.py overlapping --counts 300 900 --commands coco agree
"""

import argparse
import json
import math
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import gtkit


def generate_text_lines(count, rng):
    return np.outer(np.arange(count), [0, 9, 0, 0]) + [20, 2, 900, 8] + rng.random((count, 4)) * [10, 0, 20, 0]


def generate_grid(count, _rng):
    row, column = np.divmod(np.arange(count), math.isqrt(count))
    return np.column_stack([2 + 12 * column, 2 + 12 * row, np.full((count, 2), 10)])


def generate_cross(count, rng):
    lines = generate_text_lines(count // 2, rng) + np.array([0, 1000, 0, 0])
    return np.vstack([lines, lines[:, [1, 0, 3, 2]]])


def generate_huge_box(count, rng):
    boxes = generate_grid(count - 1, rng)
    return np.vstack([boxes, [1, 1, *(boxes[:, :2].max(axis=0) + 12)]])


def generate_chain(count, _rng):
    return np.outer(np.arange(count), [4, 0, 0, 0]) + np.array([2, 10, 40, 40])


LAYOUTS = {
    "text-lines": generate_text_lines,
    "text-columns": lambda count, rng: generate_text_lines(count, rng)[:, [1, 0, 3, 2]],
    "cross": generate_cross,
    "grid": generate_grid,
    "huge-box": generate_huge_box,
    "tied-chain": generate_chain,  # all scores are equal
    "shifted-chain": generate_chain,  # each prediction is about halfway between two objects
    "overlapping": lambda count, rng: rng.random((count, 4)) * 20 + [400, 400, 200, 200],
}
COMMANDS = {
    "coco": lambda paths: gtkit.evaluate(paths["truth"], paths["scored"]),
    "voc": lambda paths: gtkit.evaluate(paths["truth"], paths["scored"], protocol="voc"),
    "nms": lambda paths: gtkit.evaluate(paths["truth"], paths["scored"], nms=0.5),
    "polygon": lambda paths: gtkit.evaluate(paths["truth"], paths["scored"], geometry="polygon"),
    "mask": lambda paths: gtkit.evaluate(paths["truth"], paths["scored"], geometry="mask"),
    "unscored": lambda paths: gtkit.evaluate(paths["truth"], paths["second"]),
    "windows": lambda paths: gtkit.windows(paths["truth"], paths["scored"]),
    "compare": lambda paths: gtkit.compare(paths["truth"], [paths["scored"], paths["rescored"]]),
    "agree": lambda paths: gtkit.agree([paths["truth"], paths["second"], paths["third"]]),
    "diff": lambda paths: gtkit.diff(paths["truth"], paths["second"]),
    "check": lambda paths: gtkit.check(paths["truth"]),
}


def write_layout(layout, count, seed, directory):
    """Write a truth, two unscored copies and two scored copies with jitter, and return their paths by name."""
    rng = np.random.default_rng(seed)
    boxes = LAYOUTS[layout](count, rng)
    width, height = (int(side) + 10 for side in (boxes[:, :2] + boxes[:, 2:]).max(axis=0))
    offset = [2 * (layout == "shifted-chain"), 0, 0, 0]
    copies = [boxes + offset + rng.uniform(-0.5, 0.5, boxes.shape) for _ in range(2)]

    def build_records(xywh):
        return [{"image_id": 1, "category_id": 1, "bbox": box} for box in xywh.tolist()]

    def build_dataset(xywh):
        return {
            "images": [{"id": 1, "file_name": "1.jpg", "width": width, "height": height}],
            "categories": [{"id": 1, "name": "object"}],
            "annotations": [record | {"id": index} for index, record in enumerate(build_records(xywh), 1)],
        }

    def build_results(xywh):
        return [record | {"score": 0.9 if layout == "tied-chain" else rng.random()} for record in build_records(xywh)]

    documents = dict(zip(("truth", "second", "third"), map(build_dataset, [boxes, *copies]), strict=True))
    documents |= dict(zip(("scored", "rescored"), map(build_results, copies), strict=True))
    paths = {name: directory / f"{name}.json" for name in documents}
    for name, document in documents.items():
        paths[name].write_text(json.dumps(document))
    return paths


def measure_command(command, paths):
    """Return the CPU seconds of `command` and its JSON report as text, or the code of its `InputError`."""
    start = time.process_time()
    try:
        COMMANDS[command](paths).to_dict()
    except gtkit.InputError as error:
        return error.finding.code
    return f"{time.process_time() - start:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("layouts", nargs="+", choices=LAYOUTS)
    parser.add_argument("--counts", nargs="+", type=int, required=True)
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        paths = write_layout("grid", 16, arguments.seed, Path(directory))
        for command in arguments.commands:  # the first run of a command includes its imports
            measure_command(command, paths)
        print("layout", "boxes", *arguments.commands, sep="\t")
        for layout in arguments.layouts:
            for count in arguments.counts:
                paths = write_layout(layout, count, arguments.seed, Path(directory))
                seconds = [measure_command(command, paths) for command in arguments.commands]
                print(layout, count, *seconds, sep="\t", flush=True)


if __name__ == "__main__":
    main()
