"""Seeded COCO data with the edge cases on which matchers differ."""

import random

SIDES = (4, 8, 16, 24, 32, 32, 48, 96, 96, 128)  # 32 and 96 give areas on the edges of COCO's size ranges


def generate_scene(seed, *, images=12, flood=True, ignore=False):
    """Return a truth and its results. Boxes lie on a coarse grid and scores take few values, so ties are common.

    `flood` adds 130 results to one image and class, which exceeds COCO's limit. `ignore` adds ignore flags.
    """
    rng = random.Random(seed)
    ids = rng.sample(range(1, 10 * images), images)
    classes = [7, 2, 5, 11]  # 11 never has an object
    is_on_grid = seed % 3 > 0
    labels, results = [], []

    def generate_box():
        side = rng.choice(SIDES)
        return [rng.randrange(0, 64, 8), rng.randrange(0, 64, 8), side, rng.choice([side, side, rng.choice(SIDES)])]

    def jitter_box(bbox):
        offsets = [rng.choice([0, 0, 0, -0.125, 0.125, 0.25, -0.5]) * side for side in bbox[2:] * 2]
        return [
            value + offset + (0 if is_on_grid else rng.random()) for value, offset in zip(bbox, offsets, strict=True)
        ]

    def add_result(image, category, bbox):
        score = rng.randrange(11) / 10 if rng.random() < 0.7 else rng.random()
        results.append({"image_id": image, "category_id": category, "bbox": bbox, "score": score})

    for image in ids[1:]:
        previous = None
        for _ in range(rng.choice([0, 1, 3, 8, 14])):
            is_near_duplicate = previous and rng.random() < 0.35
            bbox = jitter_box(previous["bbox"]) if is_near_duplicate else generate_box()
            previous = {
                "id": len(labels) + 1,
                "image_id": image,
                "category_id": previous["category_id"] if is_near_duplicate else rng.choice(classes[:3]),
                "bbox": bbox,
                "area": rng.choice([bbox[2] * bbox[3]] * 3 + [bbox[2] * bbox[3] * 0.6]),
                "iscrowd": int(rng.random() < 0.1),
                **({"ignore": int(rng.random() < 0.15)} if ignore else {}),
            }
            labels.append(previous)
            for _ in range(rng.choice([0, 1, 1, 2, 4])):
                add_result(
                    image, previous["category_id"] if rng.random() < 0.8 else rng.choice(classes), jitter_box(bbox)
                )
        for _ in range(rng.choice([0, 0, 2, 5])):
            add_result(image, rng.choice(classes), generate_box())
    for _ in range(130 if flood else 0):
        add_result(
            labels[0]["image_id"], labels[0]["category_id"], rng.choice([jitter_box(labels[0]["bbox"]), generate_box()])
        )
    rng.shuffle(results)
    rng.shuffle(labels)
    truth = {
        "info": {},
        "images": [{"id": id_, "file_name": f"{id_:05}.jpg", "width": 256, "height": 256} for id_ in ids],
        "categories": [{"id": id_, "name": f"class {id_}"} for id_ in classes],
        "annotations": labels,
    }
    return truth, results
