"""Write a seeded, synthetic detection workload: gt.json and pred.json.

--voc adds the same truth as voc/*.xml; --windows N adds windows.csv, N scored windows an image.

The workloads follow public sets: `coco` has val2017's counts, skewed classes, polygons
and crowds, and 100 predictions an image; `dense` has SKU-110K's 150 boxes an image.
`masks` has run-length masks as predictions, and `satellite` is one vast image.
"""

import argparse
import json
from pathlib import Path

import numpy as np

# images, classes, mean truths an image, predictions an image
WORKLOADS = {
    "small": (200, 5, 4.0, 20),
    "coco": (5_000, 80, 7.4, 100),
    "coco10x": (50_000, 80, 7.4, 100),
    "dense": (2_000, 1, 150.0, 300),
    "manyclass": (10_000, 1_200, 12.0, 100),
    "masks": (2_000, 80, 7.4, 50),
    "satellite": (1, 3, 100_000.0, 100_000),
}
WIDTH, HEIGHT = 640, 480
SATELLITE_ZOOM = 40


def generate_boxes(rng: np.random.Generator, count: int, side: float, zoom: int = 1) -> np.ndarray:
    size = np.clip(rng.lognormal(np.log(side), 0.9, (count, 1)) * rng.lognormal(0, 0.3, (count, 2)), 2, 460)
    return np.hstack([rng.random((count, 2)) * ([WIDTH * zoom, HEIGHT * zoom] - size), size])


def generate_polygon(rng: np.random.Generator, box: np.ndarray) -> list[list[float]]:
    angle = np.linspace(0, 2 * np.pi, int(rng.integers(8, 42)), endpoint=False)
    ring = np.column_stack([np.cos(angle), np.sin(angle)]) * rng.uniform(0.8, 1, (len(angle), 1))
    return [(box[:2] + box[2:] * (ring + 1) / 2).round(2).ravel().tolist()]


def replace_box_by_mask(rng: np.random.Generator, result: dict) -> dict:
    from pycocotools import mask

    (encoded,) = mask.frPyObjects(generate_polygon(rng, np.array(result.pop("bbox"))), HEIGHT, WIDTH)
    return result | {"segmentation": {"size": encoded["size"], "counts": encoded["counts"].decode()}}


def format_voc_document(image: dict, truths: list[dict]) -> str:
    objects = "".join(
        f"\t<object>\n\t\t<name>class_{t['category_id']}</name>\n\t\t<pose>Unspecified</pose>\n"
        f"\t\t<truncated>0</truncated>\n\t\t<difficult>{t['iscrowd']}</difficult>\n\t\t<bndbox>\n"
        f"\t\t\t<xmin>{int(x) + 1}</xmin>\n\t\t\t<ymin>{int(y) + 1}</ymin>\n"
        f"\t\t\t<xmax>{int(x + w)}</xmax>\n\t\t\t<ymax>{int(y + h)}</ymax>\n\t\t</bndbox>\n\t</object>\n"
        for t in truths
        for x, y, w, h in [t["bbox"]]
    )
    return (
        f"<annotation>\n\t<filename>{image['file_name']}</filename>\n\t<size>\n\t\t<width>{WIDTH}</width>\n"
        f"\t\t<height>{HEIGHT}</height>\n\t\t<depth>3</depth>\n\t</size>\n{objects}</annotation>\n"
    )


def write_windows(rng: np.random.Generator, images: list[dict], count: int, path: Path) -> None:
    with path.open("w") as table:
        table.write("image,x,y,w,h,score\n")
        for image in images:
            boxes, scores = generate_boxes(rng, count, 60.0).astype(int).tolist(), rng.beta(1, 9, count).tolist()
            name = image["file_name"]
            table.writelines(f"{name},{x},{y},{w},{h},{s:.5f}\n" for (x, y, w, h), s in zip(boxes, scores, strict=True))


def write_workload(workload: str, output_directory: Path, seed: int, voc: bool, windows: int) -> None:
    image_count, class_count, mean_truths, prediction_count = WORKLOADS[workload]
    rng = np.random.default_rng(seed)
    class_weights = 1 / np.arange(1, class_count + 1)
    class_weights /= class_weights.sum()
    is_dense, zoom = workload in ("dense", "satellite"), SATELLITE_ZOOM if workload == "satellite" else 1
    side = 25.0 if is_dense else 60.0
    (output_directory / "voc" if voc else output_directory).mkdir(parents=True, exist_ok=True)
    images, annotations, chunks = [], [], []
    for image_id in rng.permutation(np.arange(1, image_count * 20, 20)).tolist():
        image = {"id": image_id, "file_name": f"{image_id:012d}.jpg", "width": WIDTH * zoom, "height": HEIGHT * zoom}
        images.append(image)
        count = int(rng.poisson(mean_truths) if is_dense else rng.geometric(1 / (mean_truths + 1)) - 1)
        boxes = generate_boxes(rng, count, side, zoom).round(2)
        labels = rng.choice(rng.choice(class_count, 4, p=class_weights), count) + 1
        truths = [
            {
                "segmentation": generate_polygon(rng, box) if workload.startswith(("coco", "masks")) else [],
                "area": float(box[2] * box[3] * 0.64),
                "iscrowd": int(rng.random() < 0.012),
                "image_id": image_id,
                "bbox": box.tolist(),
                "category_id": int(label),
                "id": len(annotations) + i + 1,
            }
            for i, (box, label) in enumerate(zip(boxes, labels, strict=True))
        ]
        annotations += truths
        if voc:
            (output_directory / "voc" / f"{image_id:012d}.xml").write_text(format_voc_document(image, truths))

        detected_indices = np.flatnonzero(rng.random(count) < 0.85)
        source_indices = np.concatenate([detected_indices, rng.integers(0, max(count, 1), 4 * count)])[
            :prediction_count
        ]
        is_first_detection = np.arange(len(source_indices)) < len(detected_indices)
        jitter = rng.normal(0, 1, (len(source_indices), 4)) * np.where(is_first_detection, 0.06, 0.25)[:, None]
        jittered_boxes = np.abs(boxes[source_indices] + jitter * np.tile(boxes[source_indices, 2:], 2))
        background_count = prediction_count - len(source_indices)
        predicted_boxes = np.vstack([jittered_boxes, generate_boxes(rng, background_count, side, zoom)]).astype(
            np.float32
        )
        predicted_labels = rng.choice(class_count, prediction_count, p=class_weights) + 1
        correct_indices = np.flatnonzero(rng.random(len(source_indices)) < 0.85)
        predicted_labels[correct_indices] = labels[source_indices[correct_indices]]
        scores = np.concatenate(
            [
                np.where(is_first_detection, rng.beta(4, 2, len(source_indices)), rng.beta(1, 6, len(source_indices))),
                rng.beta(1, 14, background_count),
            ]
        ).astype(np.float32)
        rows = [
            {"image_id": image_id, "category_id": label, "bbox": box, "score": score}
            for label, box, score in zip(
                predicted_labels.tolist(), predicted_boxes.tolist(), scores.tolist(), strict=True
            )
        ]
        if workload == "masks":
            rows = [replace_box_by_mask(rng, row) for row in rows]
        chunks.append(json.dumps(rows)[1:-1])
    categories = [{"id": i, "name": f"class_{i}"} for i in range(1, class_count + 1)]
    dataset = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (output_directory / "gt.json").write_text(json.dumps(dataset))
    (output_directory / "pred.json").write_text("[" + ", ".join(chunks) + "]")
    if windows:
        write_windows(rng, images, windows, output_directory / "windows.csv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--voc", action="store_true")
    parser.add_argument("--windows", type=int, default=0, metavar="N")
    args = parser.parse_args()
    write_workload(args.workload, args.out, args.seed, args.voc, args.windows)
