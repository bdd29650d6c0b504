"""Write the generated samples. Usage: python samples/make_samples.py [DIRECTORY]

Everything comes from one seed. The labels are the shapes that are drawn; the "models" are noise around them.
"""

import csv
import json
import random
import sys
from pathlib import Path

WIDTH, HEIGHT = 320, 240
BOX_SIZES = {"car": (64, 36), "pedestrian": (22, 54), "cyclist": (38, 50), "stop sign": (28, 28)}
COLOURS = {"car": "#2F5D9E", "pedestrian": "#3B3B3B", "cyclist": "#2E7D4F", "stop sign": "#C62828"}
CLASS_IDS = {name: number for number, name in enumerate(BOX_SIZES, 1)}
SIMILAR_CLASSES = {"pedestrian": "cyclist", "cyclist": "pedestrian"}


def draw_integer(rng, low, high):
    """Only `random()` is promised to give the same numbers in every Python version."""
    return low + int(rng.random() * (high - low + 1))


def choose_item(rng, items):
    return items[draw_integer(rng, 0, len(items) - 1)]


def generate_box(rng, name, cell):
    """A box within one of six cells, so that objects do not cover each other."""
    scale = 0.8 + 0.7 * rng.random()
    w, h = (round(side * scale) for side in BOX_SIZES[name])
    return [cell % 3 * 106 + draw_integer(rng, 2, 104 - w), 50 + cell // 3 * 94 + draw_integer(rng, 2, 92 - h), w, h]


def jitter_box(rng, box, amount):
    x, y, w, h = box
    dx, dy, dw, dh = ((rng.random() + rng.random() - 1) * amount for _ in range(4))
    return [round(value, 1) for value in (max(x + dx * w, 0), max(y + dy * h, 0), w * (1 + dw), h * (1 + dh))]


def write_coco(path, scenes):
    numbered = list(enumerate(scenes.items(), 1))
    labels = [(number, name, box) for number, (_, objects) in numbered for name, box in objects]
    used = {name for _, name, _ in labels}
    dataset = {
        "images": [{"id": n, "file_name": file, "width": WIDTH, "height": HEIGHT} for n, (file, _) in numbered],
        "categories": [{"id": number, "name": name} for name, number in CLASS_IDS.items() if name in used],
        "annotations": [
            {"id": n, "image_id": image, "category_id": CLASS_IDS[name], "bbox": b, "area": b[2] * b[3], "iscrowd": 0}
            for n, (image, name, b) in enumerate(labels, 1)
        ],
    }
    sections = (f'"{key}": {format_json_lines(records)}' for key, records in dataset.items())
    write_text(path, "{" + ",\n".join(sections) + "}\n")


def format_json_lines(records):
    return "[\n" + ",\n".join(f"  {json.dumps(record)}" for record in records) + "\n]"


def write_voc(directory, scenes):
    for file, objects in scenes.items():
        lines = [f"<filename>{file}</filename>", f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"]
        for name, (x, y, w, h) in objects:
            corners = f"<xmin>{x + 1}</xmin><ymin>{y + 1}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax>"
            lines += ["<object>", f"  <name>{name}</name>", f"  <bndbox>{corners}</bndbox>", "</object>"]
        body = "".join(f"  {line}\n" for line in lines)
        write_text(directory / f"{Path(file).stem}.xml", f"<annotation>\n{body}</annotation>\n")


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, newline="\n")


def draw_image(path, objects):
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (WIDTH, HEIGHT), "#C9CCD1")
    canvas = ImageDraw.Draw(image)
    canvas.rectangle([0, 0, WIDTH, 48], "#CFE6F7")
    for name, (x, y, w, h) in objects:
        right, bottom, colour = x + w - 1, y + h - 1, COLOURS[name]
        if name == "stop sign":
            canvas.regular_polygon((x + w / 2, y + h / 2, w * 0.53), 8, fill=colour)
            canvas.rectangle([x + w * 0.2, y + h * 0.43, x + w * 0.8, y + h * 0.57], "white")
            continue
        if name == "car":
            canvas.rounded_rectangle([x + w * 0.2, y, x + w * 0.8, y + h * 0.5], 4, colour)
            canvas.rounded_rectangle([x, y + h * 0.35, right, y + h * 0.8], 4, colour)
        else:
            canvas.ellipse([x + w / 2 - h / 9, y, x + w / 2 + h / 9, y + h / 4.5], colour)
            body = (
                [x, y + h / 4, right, bottom]
                if name == "pedestrian"
                else [x + w / 3, y + h / 4, right - w / 3, y + h * 0.8]
            )
            canvas.rounded_rectangle(body, 4, colour)
        if name != "pedestrian":
            for left in (x, right - h * 0.35):
                canvas.ellipse([left, bottom - h * 0.35, left + h * 0.35, bottom], outline="black", width=3)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.quantize(16).save(path, optimize=True)


def generate_detections(rng, scenes, recall):
    """A detector that finds about `recall` of the objects, and makes each kind of mistake now and then."""
    for number, objects in enumerate(scenes.values(), 1):
        predictions = []
        for name, box in objects:
            if rng.random() < recall:
                predicted_name = SIMILAR_CLASSES.get(name, name) if rng.random() > recall - 0.05 else name
                predictions.append(
                    (
                        predicted_name,
                        jitter_box(rng, box, 0.12 if rng.random() < recall else 0.6),
                        1 - 0.6 * rng.random() ** 2,
                    )
                )
            if rng.random() < 0.15:
                predictions.append((name, jitter_box(rng, box, 0.2), 0.2 + 0.45 * rng.random()))
        for _ in range(draw_integer(rng, 0, 3)):
            name = choose_item(rng, list(BOX_SIZES))
            predictions.append(
                (name, generate_box(rng, name, draw_integer(rng, 0, 5)), 0.05 + 0.65 * rng.random() ** 2)
            )
        for name, box, score in predictions:
            yield {"image_id": number, "category_id": CLASS_IDS[name], "bbox": box, "score": round(score, 3)}


def generate_scored_windows(rng, scenes):
    """A stop-sign classifier's scores: on a coarse grid, and on a few proposals near each object."""
    for file, objects in scenes.items():
        for x in range(16, WIDTH - 32, 64):
            for y in range(56, HEIGHT - 32, 72):
                yield [file, x, y, 32, 32, round(0.6 * rng.random() ** 6, 3)]
        for name, box in objects:
            for _ in range(3 if rng.random() < 0.9 else 0):
                score = 1 - 0.7 * rng.random() ** 2 if name == "stop sign" else 0.7 * rng.random() ** 4
                yield [file, *map(round, jitter_box(rng, box, 0.2)), round(score, 3)]


def write_street_samples(rng, directory):
    class_names = ["car", "car", "pedestrian", "pedestrian", "cyclist", "stop sign"]
    scenes = {}
    for number in range(1, 25):
        names = [(cell, choose_item(rng, class_names)) for cell in range(6) if rng.random() < 0.7 and number != 24]
        scenes[f"street_{number:02}.png"] = [(name, generate_box(rng, name, cell)) for cell, name in names]
    write_coco(directory / "truth.json", scenes)
    write_voc(directory / "voc", scenes)
    write_text(directory / "detections.json", format_json_lines(generate_detections(rng, scenes, 0.9)) + "\n")
    write_csv(directory / "windows.csv", "image,x,y,w,h,score", generate_scored_windows(rng, scenes))
    for file, objects in scenes.items():
        draw_image(directory / "pictures" / file, objects)
    return scenes


def write_pedestrian_samples(rng, directory):
    """44 windows: 19 on a pedestrian, of which 9 are accepted, and 25 on nothing, of which 10 are."""
    scenes, rows = {f"crossing_{number}.png": [] for number in range(1, 9)}, []
    cells = sorted(((file, cell) for file in scenes for cell in range(6)), key=lambda _: rng.random())
    plan = [(True, "yes")] * 9 + [(True, "no")] * 10 + [(False, "yes")] * 10 + [(False, "no")] * 15
    for (file, cell), (is_present, verdict) in sorted(zip(cells[: len(plan)], plan, strict=True)):
        box = generate_box(rng, "pedestrian", cell)
        scenes[file] += [("pedestrian", box)] * is_present
        rows.append([file, *map(round, jitter_box(rng, box, 0.1)), verdict])
    write_coco(directory / "truth.json", scenes)
    write_csv(directory / "windows.csv", "image,x,y,w,h,verdict", rows)


def write_stop_sign_samples(rng, directory):
    """100 images judged whole: 50 with a sign, of which 49 are accepted, and 50 without, of which 2 are."""
    plan = [(True, "yes")] * 49 + [(True, "no")] + [(False, "yes")] * 2 + [(False, "no")] * 48
    scenes, rows = {}, []
    for number, (is_present, verdict) in enumerate(sorted(plan, key=lambda _: rng.random()), 1):
        file = f"road_{number:03}.png"
        scenes[file] = [("stop sign", generate_box(rng, "stop sign", draw_integer(rng, 0, 5)))] * is_present
        rows.append([file, verdict])
    write_coco(directory / "truth.json", scenes)
    write_csv(directory / "verdicts.csv", "image,verdict", rows)


def write_model_samples(rng, directory, scenes):
    for name, recall in {"current": 0.8, "retrained": 0.95, "small": 0.55}.items():
        write_text(directory / f"{name}.json", format_json_lines(generate_detections(rng, scenes, recall)) + "\n")


def main(directory):
    scenes = write_street_samples(random.Random(1), directory / "street")
    write_model_samples(random.Random(4), directory / "street" / "models", scenes)
    write_pedestrian_samples(random.Random(2), directory / "pedestrians")
    write_stop_sign_samples(random.Random(3), directory / "stop-signs")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
