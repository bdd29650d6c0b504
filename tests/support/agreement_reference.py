"""Seeded annotators, and brute-force agreement on their COCO records. It imports nothing from gtkit."""

import random
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

from support.builders import build_coco, build_record
from support.reference import compute_overlap

CLASSES = ("cat", "dog", "owl")


def generate_annotators(seed, count, *, grid=False, images=6):
    """Return `count` annotators' datasets of dense scenes. Overlaps are often tied if `grid`, and never otherwise."""
    rng = random.Random(seed)
    noise = (lambda: rng.choice([-4, 0, 4])) if grid else lambda: rng.uniform(-5, 5)
    scenes = [[(8 * rng.randrange(1, 6), rng.randint(1, 3)) for _ in range(rng.randrange(7))] for _ in range(images)]
    sets = []
    for _ in range(count):
        image_numbers = [number for number in range(images) if number < 2 or rng.random() < 0.8]
        boxes = []
        for image, number in enumerate(image_numbers, 1):
            for x, label in scenes[number]:
                if rng.random() < 0.85:
                    left, top = x + noise(), 10 + noise() * (not grid)
                    label = label if rng.random() < 0.8 else rng.randint(1, 3)
                    boxes.append(build_record((left, top, left + 40, top + 40), category=label, image=image))
        sets.append(build_coco(*boxes, classes=CLASSES, images=[f"{number}.jpg" for number in image_numbers]))
    return sets


def shuffle_dataset(dataset, seed):
    """Return `dataset` with its records shuffled and its ids reassigned."""
    rng = random.Random(seed)
    images, classes = (rng.sample(range(100, 200), len(dataset[key])) for key in ("images", "categories"))
    changed = {
        "images": [record | {"id": images[record["id"] - 1]} for record in dataset["images"]],
        "categories": [record | {"id": classes[record["id"] - 1]} for record in dataset["categories"]],
        "annotations": [
            record | {"image_id": images[record["image_id"] - 1], "category_id": classes[record["category_id"] - 1]}
            for record in dataset["annotations"]
        ],
    }
    return {key: rng.sample(records, len(records)) for key, records in changed.items()}


def list_image_names(dataset):
    return {image["file_name"] for image in dataset["images"]}


def list_objects(dataset, annotator):
    names = {image["id"]: image["file_name"] for image in dataset["images"]}
    return [
        record | {"image_id": names[record["image_id"]], "annotator": annotator} for record in dataset["annotations"]
    ]


def match_objects(first_records, second_records, iou=0.5):
    matches = []
    for is_same_class in (True, False):
        gain = np.zeros((len(first_records), len(second_records)))
        for (row, a), (column, b) in ((a, b) for a in enumerate(first_records) for b in enumerate(second_records)):
            if (a["category_id"] == b["category_id"]) == is_same_class and compute_overlap(a, b) >= iou:
                gain[row, column] = 1000 + compute_overlap(a, b)
        assignment = zip(*linear_sum_assignment(gain, maximize=True), strict=True)
        matches += [(first_records[row], second_records[column]) for row, column in assignment if gain[row, column]]
        first_records, second_records = (
            [x for x in side if not any(x in pair for pair in matches)] for side in (first_records, second_records)
        )
    return matches


def group_objects(sets):
    """Return each object in `sets` as {annotator: record}."""
    record_lists = [list_objects(dataset, annotator) for annotator, dataset in enumerate(sets)]
    matches = [
        pair
        for first_records, second_records in combinations(record_lists, 2)
        for pair in match_objects(first_records, second_records)
    ]
    groups = [{record["annotator"]: record} for records in record_lists for record in records]
    for pair in sorted(
        matches, key=lambda pair: (pair[0]["category_id"] != pair[1]["category_id"], -compute_overlap(*pair))
    ):
        first, second = (next(group for group in groups if record in group.values()) for record in pair)
        if not first.keys() & second.keys():
            groups.remove(second)
            first.update(second)
    return groups


def build_reliability_matrix(sets):
    """Return an (annotators, objects) array: a class id, 0 for no object, or NaN if the annotator lacks the image."""
    table = [
        [
            unit[annotator]["category_id"] if annotator in unit else 0 if image in list_image_names(dataset) else np.nan
            for annotator, dataset in enumerate(sets)
        ]
        for unit in group_objects(sets)
        for image in [next(iter(unit.values()))["image_id"]]
    ]
    return np.array(table, float).T
