"""Write the generated samples in this directory: polygons, a model's masks, and a copy of the labels with errors."""

import copy
import json
import random
from math import cos, sin, tau
from pathlib import Path

from pycocotools import mask

SAMPLE_DIRECTORY = Path(__file__).parent
WIDTH, HEIGHT = 320, 240
CLASSES = {1: ("leaf", 9), 2: ("crystal", 5)}  # name and corners


def generate_polygon(rng, x, y, radius, corners, rotation):
    ring = []
    for corner in range(corners):
        angle, distance = tau * corner / corners, radius * rng.uniform(0.85, 1)
        along, across = distance * cos(angle), distance * sin(angle) / 2
        ring += [x + along * cos(rotation) - across * sin(rotation), y + along * sin(rotation) + across * cos(rotation)]
    return [round(number, 1) for number in ring]


def rasterize_polygon(ring):
    return mask.frPyObjects([ring], HEIGHT, WIDTH)[0]


def generate_scene(rng):
    labels, results = [], []
    for image in range(1, 7):
        for x, y in rng.sample([(x, y) for x in (55, 160, 265) for y in (60, 180)], rng.randint(2, 6)):
            category, radius, rotation = rng.choice([1, 1, 2]), rng.uniform(14, 52), rng.uniform(0, tau)
            ring = generate_polygon(rng, x, y, radius, CLASSES[category][1], rotation)
            left, top = min(ring[::2]), min(ring[1::2])
            box = [left, top, round(max(ring[::2]) - left, 1), round(max(ring[1::2]) - top, 1)]
            ids = {"image_id": image, "category_id": category}
            measures = {"bbox": box, "area": int(mask.area(rasterize_polygon(ring))), "iscrowd": 0}
            labels.append({"id": len(labels) + 1, **ids, **measures, "segmentation": [ring]})
            if rng.random() < 0.9:  # a prediction at the wrong angle may still have the right box
                predicted_mask = rasterize_polygon(
                    generate_polygon(rng, x, y, radius, 9, -rotation if rng.random() < 0.25 else rotation)
                )
                shape = {"size": predicted_mask["size"], "counts": predicted_mask["counts"].decode()}
                results.append({**ids, "segmentation": shape, "score": round(rng.uniform(0.4, 1), 3)})
    images = [{"id": n, "file_name": f"slide_{n}.png", "width": WIDTH, "height": HEIGHT} for n in range(1, 7)]
    categories = [{"id": id_, "name": name} for id_, (name, _) in CLASSES.items()]
    return {"images": images, "categories": categories, "annotations": labels}, results


def inject_errors(truth):
    truth = copy.deepcopy(truth)
    labels = truth["annotations"]
    truth["categories"].append({"id": 3, "name": "Crystals"})
    next(label for label in labels if label["category_id"] == 2)["category_id"] = 3
    labels[1]["bbox"][1] = round(HEIGHT - labels[1]["bbox"][1] - labels[1]["bbox"][3], 1)
    labels[4]["image_id"] = 70
    labels[7]["bbox"][2] = None
    labels.append(labels[10] | {"id": len(labels) + 1})
    return truth


if __name__ == "__main__":
    truth, results = generate_scene(random.Random(4))
    for name, content in (("truth", truth), ("masks", results), ("faulty", inject_errors(truth))):
        text = json.dumps(content).replace("}, {", "},\n{")
        (SAMPLE_DIRECTORY / f"{name}.json").write_text(text + "\n", "utf-8")
