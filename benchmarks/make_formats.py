"""Write a workload's ground truth in each other format, into DIRECTORY/formats.

usage: make_formats.py DIRECTORY
"""

import json
import sys
from pathlib import Path

import pandas as pd

COLUMNS = ["filename", "class", "xmin", "ymin", "xmax", "ymax"]


def read_objects(path):
    data = json.loads(path.read_text())
    images = pd.DataFrame(data["images"]).set_index("id").rename(columns={"file_name": "filename"})
    rows = pd.DataFrame(data["annotations"])
    x, y, w, h = (rows.bbox.str[index] for index in range(4))
    corners = pd.DataFrame({"xmin": x, "ymin": y, "xmax": x + w, "ymax": y + h}).round(2)
    rows = rows[["image_id", "category_id"]].join(images, on="image_id").join(corners)
    return rows.assign(**{"class": "class_" + rows.category_id.astype(str)})


def write_per_image(rows, directory):
    cvat = []
    for name in ("yolo", "text", "dota", "labelme"):
        (directory / name).mkdir(exist_ok=True)
    for (image, width, height), image_rows in rows.groupby(["filename", "width", "height"]):
        stem, boxes = (
            Path(image).stem,
            list(zip(*(image_rows[key] for key in ["category_id", *COLUMNS[1:]]), strict=True)),
        )
        lines = {"yolo": [], "text": [], "dota": []}
        cvat.append(f'<image name="{image}" width="{width}" height="{height}">')
        for id_, name, a, b, c, d in boxes:
            centred = (a + c) / 2 / width, (b + d) / 2 / height, (c - a) / width, (d - b) / height
            lines["yolo"].append(f"{id_} " + " ".join(f"{number:.6f}" for number in centred))
            lines["text"].append(f"{name} {a} {b} {c} {d}")
            lines["dota"].append(f"{a} {b} {c} {b} {c} {d} {a} {d} {name} 0")
            cvat.append(f'<box label="{name}" xtl="{a}" ytl="{b}" xbr="{c}" ybr="{d}"/>')
        cvat.append("</image>")
        for format_name, text in lines.items():
            (directory / format_name / f"{stem}.txt").write_text("\n".join(text))
        shapes = [{"label": n, "shape_type": "rectangle", "points": [[a, b], [c, d]]} for _, n, a, b, c, d in boxes]
        document = {"shapes": shapes, "imagePath": image, "imageWidth": int(width), "imageHeight": int(height)}
        (directory / "labelme" / f"{stem}.json").write_text(json.dumps(document))
    (directory / "cvat.xml").write_text("\n".join(["<annotations>", *cvat, "</annotations>"]))


def write_tables(rows, directory):
    rows[COLUMNS].to_csv(directory / "table.csv", index=False)
    rows[COLUMNS].to_parquet(directory / "table.parquet", index=False)
    rows[COLUMNS].to_json(directory / "table.jsonl", orient="records", lines=True)
    rows[COLUMNS].to_excel(directory / "table.xlsx", index=False)


if __name__ == "__main__":
    workload = Path(sys.argv[1])
    (workload / "formats").mkdir(exist_ok=True)
    objects = read_objects(workload / "gt.json")
    write_per_image(objects, workload / "formats")
    write_tables(objects, workload / "formats")
