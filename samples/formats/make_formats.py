"""Write one small generated scene, and a generated detector's output for it, in each format that gtkit reads.

Run it from anywhere: python samples/formats/make_formats.py [DIRECTORY]
"""

import json
import random
import sys
from pathlib import Path

WIDTH, HEIGHT = 640, 400
IMAGES = ["lot_1", "lot_2", "lot_3.v2"]
CLASSES = ["car", "stop sign"]


def generate_scene():
    """Objects are (image, class, left, top, right, bottom), and detections have a score after that."""
    rng, objects, detections = random.Random(4), [], []

    def draw_integer(low, high):
        """Only `random()` is promised to give the same numbers in every Python version."""
        return low + int(rng.random() * (high - low + 1))

    for image in IMAGES:
        for column in range(3):
            left, top = 200 * column + draw_integer(20, 60), draw_integer(40, 240)
            corners = left, top, left + draw_integer(40, 140), top + draw_integer(30, 110)
            objects.append((image, CLASSES[draw_integer(0, 1)], *corners))
            if draw_integer(1, 5) > 1:
                moved = [side + draw_integer(-4, 4) for side in corners]
                detections.append((*objects[-1][:2], *moved, draw_integer(40, 99) / 100))
        detections.append((image, CLASSES[draw_integer(0, 1)], 300, 360, 380, 390, draw_integer(20, 70) / 100))
    return objects, detections


def format_lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def build_files_per_image(directory, extension, rows, format_file):
    return {
        f"{directory}/{image}.{extension}": format_file(image, [r[1:] for r in rows if r[0] == image])
        for image in IMAGES
    }


def to_xywh(left, top, right, bottom):
    return [left, top, right - left, bottom - top]


def normalize_coordinates(*numbers):
    return [round(number / side, 8) for number, side in zip(numbers, [WIDTH, HEIGHT] * 2, strict=True)]


def format_yolo(_, rows):
    boxes = ((name, ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1), score) for name, x1, y1, x2, y2, *score in rows)
    return format_lines([CLASSES.index(name), *normalize_coordinates(*box), *score] for name, box, score in boxes)


def format_dota(_, rows):
    return format_lines([x1, y1, x2, y1, x2, y2, x1, y2, name, 0] for name, x1, y1, x2, y2 in rows)


def format_voc(image, rows):
    objects = "".join(
        f"  <object>\n    <name>{name}</name>\n    <truncated>0</truncated>\n    <bndbox><xmin>{x1 + 1}</xmin>"
        f"<ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox>\n  </object>\n"
        for name, x1, y1, x2, y2 in rows
    )
    size = f"  <size><width>{WIDTH}</width><height>{HEIGHT}</height></size>\n"
    return f"<annotation>\n  <filename>{image}.jpg</filename>\n{size}{objects}</annotation>\n"


def format_labelme(image, rows):
    shapes = [{"label": name, "points": [box[:2], box[2:]], "shape_type": "rectangle"} for name, *box in rows]
    return format_json({"shapes": shapes, "imagePath": f"{image}.jpg", "imageWidth": WIDTH, "imageHeight": HEIGHT})


def format_cvat(objects):
    text = "<annotations>\n  <version>1.1</version>\n"
    for number, image in enumerate(IMAGES):
        text += f'  <image id="{number}" name="{image}.jpg" width="{WIDTH}" height="{HEIGHT}">\n'
        for _, name, x1, y1, x2, y2 in (row for row in objects if row[0] == image):
            text += f'    <box label="{name}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}" occluded="0"/>\n'
        text += "  </image>\n"
    return text + "</annotations>\n"


def format_json(document):
    return json.dumps(document).replace("}, {", "},\n {") + "\n"


def build_record(image_id, category_id, row):
    return {"image_id": image_id, "category_id": category_id, "bbox": to_xywh(*row[2:6])}


def build_coco_record(row):
    return build_record(IMAGES.index(row[0]) + 1, CLASSES.index(row[1]) + 1, row)


def build_truth_files(objects):
    images = [{"id": n, "file_name": f"{i}.jpg", "width": WIDTH, "height": HEIGHT} for n, i in enumerate(IMAGES, 1)]
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    annotations = [{"id": number, **build_coco_record(row)} for number, row in enumerate(objects, 1)]
    codes = {name: f"/m/0{number}" for number, name in enumerate(CLASSES, 1)}
    open_images_rows = [(image, codes[name], 1, *normalize_coordinates(*box)) for image, name, *box in objects]
    return {
        "coco.json": format_json({"images": images, "categories": categories, "annotations": annotations}),
        **build_files_per_image("voc", "xml", objects, format_voc),
        **build_files_per_image("yolo/labels", "txt", objects, format_yolo),
        "yolo/data.yaml": "names:\n" + format_lines((f"  {number}:", name) for number, name in enumerate(CLASSES)),
        **build_files_per_image("text", "txt", objects, lambda _, rows: format_lines(rows)),
        **build_files_per_image("dota", "txt", objects, format_dota),
        **build_files_per_image("labelme", "json", objects, format_labelme),
        "cvat.xml": format_cvat(objects),
        "open-images/boxes.csv": "ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n"
        + format_lines(((*row[:3], row[3], row[5], row[4], row[6], 0) for row in open_images_rows), ","),
        "open-images/class-descriptions.csv": format_lines(((code, name) for name, code in codes.items()), ","),
        "table.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
        + format_lines(((f"{image}.jpg", WIDTH, HEIGHT, *rest) for image, *rest in objects), ","),
    }


def build_prediction_files(detections):
    by_class = {name: [row for row in detections if row[1] == name] for name in CLASSES}
    return {
        "coco.json": format_json([build_coco_record(row) | {"score": row[6]} for row in detections]),
        "ultralytics.json": format_json(
            [build_record(r[0], CLASSES.index(r[1]), r) | {"score": r[6]} for r in detections]
        ),
        **build_files_per_image("yolo", "txt", detections, format_yolo),
        **build_files_per_image(
            "text", "txt", detections, lambda _, rows: format_lines((r[0], r[5], *r[1:5]) for r in rows)
        ),
        **{
            f"voc/comp4_det_test_{name}.txt": format_lines((r[0], r[6], r[2] + 1, r[3] + 1, *r[4:6]) for r in rows)
            for name, rows in by_class.items()
        },
        "table.jsonl": format_lines(
            [json.dumps({"image": r[0], "label": r[1], "bbox": to_xywh(*r[2:6]), "score": r[6]})] for r in detections
        ),
        "table.csv": "photo,kind,x,y,w,h,p\n"
        + format_lines(((*r[:2], *to_xywh(*r[2:6]), r[6]) for r in detections), ","),
    }


def main(directory):
    objects, detections = generate_scene()
    files = {f"truth/{name}": text for name, text in build_truth_files(objects).items()}
    files |= {f"predictions/{name}": text for name, text in build_prediction_files(detections).items()}
    files |= {
        "names.txt": format_lines([name] for name in CLASSES),
        "first-two.txt": format_lines([name] for name in IMAGES[:2]),
    }
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
