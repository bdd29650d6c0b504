"""Seeded objects at distinct locations, and writers of the files that hold them."""

import random

from support.builders import build_coco, build_csv, build_record, build_voc, build_voc_object


def generate_objects(seed=0, image_count=20, per_image=2, class_count=1, size=(640, 480)):
    """Return (corners, class id, image id) for objects that do not overlap: each has a column of its image."""
    rng, objects = random.Random(seed), []
    column_width = size[0] // per_image
    for image in range(1, image_count + 1):
        for column in range(per_image):
            width, height = rng.randrange(30, 90), rng.randrange(30, 110)
            left = column * column_width + rng.randrange(20, column_width - width)
            top = rng.randrange(20, size[1] - height)
            objects.append(((left, top, left + width, top + height), len(objects) % class_count + 1, image))
    return objects


def build_truth(objects, classes=("stop",), images=None):
    labels = (build_record(corners, None, class_id, image) for corners, class_id, image in objects)
    return build_coco(*labels, classes=classes, images=images or max(image for *_, image in objects))


def build_table(objects, extra_columns="score", get_cells=lambda index, class_id: (0.9,), transform=tuple):
    """A CSV with a row per object. `get_cells` fills `extra_columns`, and `transform` changes the corners."""
    rows = (
        (f"{image}.jpg", transform(corners), *get_cells(index, class_id))
        for index, (corners, class_id, image) in enumerate(objects)
    )
    return build_csv(f"image,xmin,ymin,xmax,ymax,{extra_columns}".rstrip(","), *rows)


def build_voc_files(directory, objects):
    """Map a path to the XML of each image that has objects."""
    return {
        f"{directory}/{image}.xml": build_voc(
            *(build_voc_object(corners, "stop") for corners, _, image_id in objects if image_id == image),
            filename=f"{image}.jpg",
        )
        for image in {image for *_, image in objects}
    }


def build_yolo_files(directory, objects, suffix=""):
    files = {}
    for (left, top, right, bottom), class_id, image in objects:
        numbers = (left + right) / 1280, (top + bottom) / 960, (right - left) / 640, (bottom - top) / 480
        path = f"{directory}/{image}.txt"
        files[path] = files.get(path, "") + f"{class_id - 1} {' '.join(map(str, numbers))}{suffix}\n"
    return files
