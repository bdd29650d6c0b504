"""Generate the keypoint samples: stick figures in COCO's skeleton, and a model that is worst at the wrists."""

import json
import random
from pathlib import Path

SAMPLE_DIRECTORY = Path(__file__).parent
# The left keypoints of a standing figure, as offsets from its axis and its top in units of its height.
PARTS = {
    "eye": (0.025, 0.04),
    "ear": (0.06, 0.06),
    "shoulder": (0.12, 0.2),
    "elbow": (0.19, 0.36),
    "wrist": (0.22, 0.5),
    "hip": (0.08, 0.53),
    "knee": (0.1, 0.76),
    "ankle": (0.11, 0.98),
}
POSITIONS = {"nose": (0, 0.07)} | {
    f"{side}_{part}": (sign * x, y) for part, (x, y) in PARTS.items() for side, sign in (("left", 1), ("right", -1))
}
EDGES = [[1, 2], [2, 4], [1, 3], [3, 5], [6, 7], [12, 13], [6, 8], [8, 10], [7, 9], [9, 11]]
EDGES += [[6, 12], [12, 14], [14, 16], [7, 13], [13, 15], [15, 17]]


def draw_noise(rng, amplitude):
    return (rng.random() + rng.random() - 1) * amplitude


def generate_scene(rng):
    labels, results = [], []
    for image in range(1, 9):
        for axis in (120, 320, 520):
            top, height = 40 + int(100 * rng.random()), 120 + int(200 * rng.random())
            error = height * (0.4 if rng.random() < 0.15 else 0.05)
            labelled, predicted = [], []
            for name, (x, y) in POSITIONS.items():
                x, y = round(axis + (x + draw_noise(rng, x / 2)) * height), round(top + y * height)
                amplitude = error * (3 if "wrist" in name else 0.4 if y < top + height / 10 else 1)
                labelled += [x, y, 2] if rng.random() < 0.95 else [0, 0, 0]
                predicted += [round(x + draw_noise(rng, amplitude), 1), round(y + draw_noise(rng, amplitude), 1), 1]
            ids = {"image_id": image, "category_id": 1}
            box = {"bbox": [axis - height // 4, top, height // 2, height], "area": height**2 // 4, "iscrowd": 0}
            keypoints = {"num_keypoints": sum(labelled[2::3]) // 2, "keypoints": labelled}
            labels.append({"id": len(labels) + 1, **ids, **box, **keypoints})
            results.append({**ids, "keypoints": predicted, "score": round(0.5 + rng.random() / 2, 3)})
    images = [{"id": id_, "file_name": f"gym_{id_}.png", "width": 640, "height": 480} for id_ in range(1, 9)]
    categories = [{"id": 1, "name": "person", "keypoints": list(POSITIONS), "skeleton": EDGES}]
    return {"images": images, "categories": categories, "annotations": labels}, results


if __name__ == "__main__":
    for name, content in zip(("truth", "results"), generate_scene(random.Random(2)), strict=True):
        (SAMPLE_DIRECTORY / f"{name}.json").write_text(json.dumps(content).replace("}, {", "},\n{") + "\n", "utf-8")
