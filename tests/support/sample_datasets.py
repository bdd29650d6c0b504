"""Generated datasets with image files, and readers of what `gtkit sample` writes."""

import csv
import json

import numpy as np
from PIL import Image

IMAGE_SIZE = (96, 64)


def build_coordinate_image(size=IMAGE_SIZE):
    """Return an image whose red channel is the pixel's x, and whose green channel is its y."""
    x, y = np.meshgrid(np.arange(size[0]), np.arange(size[1]))
    return Image.fromarray(np.dstack([x, y, np.zeros_like(x)]).astype(np.uint8))


def write_dataset(directory, objects, image_count=1, truth_format="coco", unused_classes=()):
    """Write images and their truth, and return the paths of both.

    Each of `objects` is (image index, class, xywh) and optionally a flag for a crowd or difficult object.
    """
    image_directory, (width, height) = directory / "pictures", IMAGE_SIZE
    image_directory.mkdir(parents=True)
    names = [f"image{index}.png" for index in range(image_count)]
    for name in names:
        build_coordinate_image().save(image_directory / name)
    objects = [(image, label, box, any(flag)) for image, label, box, *flag in objects]
    classes = list(dict.fromkeys([*unused_classes, *(label for _, label, _, _ in objects)]))
    path = directory / {"coco": "truth.json", "table": "truth.csv"}.get(truth_format, "truth")
    if truth_format == "coco":
        document = {
            "images": [{"id": i, "file_name": name, "width": width, "height": height} for i, name in enumerate(names)],
            "categories": [{"id": index, "name": name} for index, name in enumerate(classes, 1)],
            "annotations": [
                {"id": i, "image_id": image, "category_id": classes.index(label) + 1, "bbox": box, "iscrowd": int(flag)}
                for i, (image, label, box, flag) in enumerate(objects, 1)
            ],
        }
        path.write_text(json.dumps(document))
    elif truth_format == "table":
        rows = [[names[image], *box, label, int(flag)] for image, label, box, flag in objects]
        with path.open("w", newline="") as file:
            header = ["image", "x", "y", "w", "h", "class", "difficult"]
            csv.writer(file).writerows([header, *([name, *[""] * 6] for name in names), *rows])
    else:
        path.mkdir()
        for index, name in enumerate(names):
            records = [record[1:] for record in objects if record[0] == index]
            if truth_format == "voc":
                (path / name).with_suffix(".xml").write_text(_format_voc(name, records))
            else:
                (path / name).with_suffix(".txt").write_text(_format_yolo(classes, records))
    return path, image_directory


def _format_voc(name, records):
    objects = "".join(
        f"<object><name>{label}</name><difficult>{int(flag)}</difficult><bndbox><xmin>{x + 1}</xmin>"
        f"<ymin>{y + 1}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for label, (x, y, w, h), flag in records
    )
    size = "<size><width>{}</width><height>{}</height></size>".format(*IMAGE_SIZE)
    return f"<annotation><filename>{name}</filename>{size}{objects}</annotation>"


def _format_yolo(classes, records):
    width, height = IMAGE_SIZE
    return "".join(
        f"{classes.index(label)} {(x + w / 2) / width:f} {(y + h / 2) / height:f} {w / width:f} {h / height:f}\n"
        for label, (x, y, w, h), _ in records
    )


def read_windows(directory):
    """Return the rows of `windows.csv` that have a box, with `box` and `region` as lists of numbers."""
    with (directory / "windows.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["x"]]
    return [
        row | {"box": [float(row[key]) for key in "xywh"], "region": list(map(int, row.get("region", "").split()))}
        for row in rows
    ]


def read_crop(directory, row):
    with Image.open(directory / row["crop"]) as image:
        return np.asarray(image)


def read_tree(directory):
    """Return the content of each file below `directory`, and None for each subdirectory."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() if path.is_file() else None
        for path in directory.rglob("*")
    }


def compute_intersection(first, second):
    width, height = (
        min(first[axis] + first[axis + 2], second[axis] + second[axis + 2]) - max(first[axis], second[axis])
        for axis in (0, 1)
    )
    return max(width, 0) * max(height, 0)


def compute_iou(first, second):
    intersection = compute_intersection(first, second)
    return intersection / (first[2] * first[3] + second[2] * second[3] - intersection)
