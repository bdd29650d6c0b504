"""Write the generated samples for `agree` and `diff`. Usage: python samples/make_peer_samples.py [DIRECTORY]

Each set is seeded noise around the labels of street/truth.json. No person labelled any of them.
"""

import json
import random
import sys
from pathlib import Path

from make_samples import (
    BOX_SIZES,
    SIMILAR_CLASSES,
    choose_item,
    draw_integer,
    format_json_lines,
    generate_box,
    write_text,
)

SAMPLE_DIRECTORY = Path(__file__).parent
# name: the chance of missing an object, of mistaking its class and of drawing one too many; the margin around a box
NOISE_PARAMETERS = {"careful": (0.03, 0.03, 0.04, 0), "generous": (0.02, 0.1, 0.3, 0.05), "hasty": (0.2, 0.3, 0.04, 0)}
UNASSIGNED_IMAGE_COUNTS = {"hasty": 4}  # the last images, which this labeller never had


def read_street_scenes():
    """{image: [(class, box, crowd)]}, and the images' sizes."""
    truth = json.loads((SAMPLE_DIRECTORY / "street" / "truth.json").read_text("utf-8"))
    classes = {entry["id"]: entry["name"] for entry in truth["categories"]}
    scenes = {
        image["file_name"]: [
            (classes[entry["category_id"]], entry["bbox"], 0)
            for entry in truth["annotations"]
            if entry["image_id"] == image["id"]
        ]
        for image in truth["images"]
    }
    return scenes, {key: truth["images"][0][key] for key in ("width", "height")}


def perturb_box(rng, box, margin):
    x, y, w, h = box
    dx, dy = round(w * margin), round(h * margin)
    left, top = (max(edge + draw_integer(rng, -2, 2), 0) for edge in (x - dx, y - dy))
    right, bottom = (edge + draw_integer(rng, -2, 2) for edge in (x + w + dx, y + h + dy))
    return [left, top, right - left, bottom - top]


def simulate_annotator(rng, objects, miss_rate, confusion_rate, extra_rate, margin):
    annotations = [
        (
            SIMILAR_CLASSES.get(name, name) if rng.random() < confusion_rate else name,
            perturb_box(rng, box, margin),
            crowd,
        )
        for name, box, crowd in objects
        if rng.random() >= miss_rate
    ]
    if rng.random() < extra_rate:
        name = choose_item(rng, list(BOX_SIZES))
        annotations.append((name, generate_box(rng, name, draw_integer(rng, 0, 5)), 0))
    return annotations


def revise_objects(rng, objects):
    """A round of corrections, in which "pedestrian" also becomes "person"."""
    revised_objects = []
    for name, (x, y, w, h), _ in objects:
        edit = draw_integer(rng, 0, 24)
        name = SIMILAR_CLASSES[name] if edit in (0, 1, 2) and name == "cyclist" else name
        box = [x + 3, y, w, h - 2] if edit in (3, 4) else [x, y, w, h]
        if edit != 5:
            revised_objects.append(("person" if name == "pedestrian" else name, box, int(edit == 6)))
    return revised_objects


def write_set(path, scenes, size):
    classes = sorted({name for objects in scenes.values() for name, _, _ in objects})
    labels = [(number, *entry) for number, objects in enumerate(scenes.values(), 1) for entry in objects]
    dataset = {
        "images": [{"id": n, "file_name": file, **size} for n, file in enumerate(scenes, 1)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(classes, 1)],
        "annotations": [
            {"id": n, "image_id": image, "category_id": classes.index(name) + 1, "bbox": box, "iscrowd": crowd}
            for n, (image, name, box, crowd) in enumerate(labels, 1)
        ],
    }
    write_text(
        path, "{" + ",\n".join(f'"{key}": {format_json_lines(records)}' for key, records in dataset.items()) + "}\n"
    )


def main(directory):
    rng, (scenes, size) = random.Random(3), read_street_scenes()
    files = list(scenes)
    for name, parameters in NOISE_PARAMETERS.items():
        assigned_files = files[: len(files) - UNASSIGNED_IMAGE_COUNTS.get(name, 0)]
        annotated_scenes = {file: simulate_annotator(rng, scenes[file], *parameters) for file in assigned_files}
        write_set(directory / "labellers" / f"{name}.json", annotated_scenes, size)
    # The first version lacks the last images and one object in every fifth; the second drops the first image.
    first = {file: scenes[file][number % 5 == 4 :] for number, file in enumerate(files[:-3])}
    write_set(directory / "versions" / "v1.json", first, size)
    write_set(directory / "versions" / "v2.json", {file: revise_objects(rng, scenes[file]) for file in files[1:]}, size)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else SAMPLE_DIRECTORY)
