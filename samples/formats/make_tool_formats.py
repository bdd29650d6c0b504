"""Write the generated scene of make_formats.py in the JSON formats of labelling tools.

Run it from anywhere: python samples/formats/make_tool_formats.py [DIRECTORY]
"""

import csv
import io
import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

scene = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("make_formats.py"))))
WIDTH, HEIGHT, CLASSES = scene.WIDTH, scene.HEIGHT, scene.CLASSES


def group_by_image(rows):
    """Return the (class, [x, y, width, height], *score) of `rows` by file name."""
    return {
        f"{image}.jpg": [(row[1], scene.to_xywh(*row[2:6]), *row[6:]) for row in rows if row[0] == image]
        for image in scene.IMAGES
    }


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def to_center(x, y, width, height):
    return x + width / 2, y + height / 2, width, height


def name_values(keys, values):
    return dict(zip(keys.split(), values, strict=True))


def build_label_studio_results(rows):
    return [
        {
            "id": f"region{index}",
            "type": "rectanglelabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": WIDTH,
            "original_height": HEIGHT,
            "value": name_values(
                "x y width height", (100 * value / side for value, side in zip(box, [WIDTH, HEIGHT] * 2, strict=True))
            )
            | {"rotation": 0, "rectanglelabels": [name]},
        }
        | ({"score": score[0]} if score else {})
        for index, (name, box, *score) in enumerate(rows)
    ]


def build_label_studio_tasks(objects, detections):
    return [
        {
            "id": number,
            "annotations": [{"id": number, "completed_by": 1, "result": build_label_studio_results(rows)}],
            "predictions": [{"model_version": "v1", "result": build_label_studio_results(detections[image])}],
            "data": {"image": f"/data/upload/1/{number}f3a9c0e-{image}"},
        }
        for number, (image, rows) in enumerate(objects.items(), 1)
    ]


def build_via_regions(rows):
    return [
        {
            "shape_attributes": {"name": "rect"} | name_values("x y width height", box),
            "region_attributes": {"kind": name},
        }
        for name, box in rows
    ]


def build_via_export(objects):
    return {
        f"{image}1000": {"filename": image, "size": 1000, "regions": build_via_regions(rows), "file_attributes": {}}
        for image, rows in objects.items()
    }


def format_via_csv(objects):
    stream = io.StringIO()
    stream.write(
        "filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes\n"
    )
    csv.writer(stream, lineterminator="\n").writerows(
        [image, 1000, "{}", len(rows), index, *map(json.dumps, region.values())]
        for image, rows in objects.items()
        for index, region in enumerate(build_via_regions(rows))
    )
    return stream.getvalue()


def build_via3_project(objects):
    ids = {image: str(number) for number, image in enumerate(objects, 1)}
    return {
        "project": {"pname": "Generated scene", "vid_list": list(ids.values())},
        "attribute": {
            "1": {"aname": "kind", "anchor_id": "FILE1_Z0_XY1", "type": 3, "options": dict(enumerate(CLASSES))}
        },
        "file": {id_: {"fid": id_, "fname": image, "type": 2, "loc": 1, "src": ""} for image, id_ in ids.items()},
        "metadata": {
            f"{ids[image]}_{index}": {
                "vid": ids[image],
                "z": [],
                "xy": [2, *box],
                "av": {"1": str(CLASSES.index(name))},
            }
            for image, rows in objects.items()
            for index, (name, box) in enumerate(rows)
        },
        "view": {id_: {"fid_list": [id_]} for id_ in ids.values()},
    }


def build_createml_record(image, rows):
    annotations = [
        {"label": name, "coordinates": name_values("x y width height", to_center(*box))} for name, box in rows
    ]
    return {"image": image, "annotations": annotations}


def build_sagemaker_record(image, rows):
    return {
        "source-ref": f"s3://bucket/{image}",
        "job": {
            "image_size": [{"width": WIDTH, "height": HEIGHT, "depth": 3}],
            "annotations": [
                {"class_id": CLASSES.index(name)} | name_values("left top width height", box) for name, box in rows
            ],
        },
        "job-metadata": {
            "objects": [{"confidence": 0.09}] * len(rows),
            "class-map": {CLASSES.index(name): name for name, _box in rows},
            "type": "groundtruth/object-detection",
            "human-annotated": "yes",
        },
    }


def build_hugging_face_record(image, rows):
    objects = {"bbox": [box for _name, box in rows], "category": [name for name, _box in rows]}
    return {"file_name": image, "objects": objects}


def build_darknet_record(number, image, rows):
    objects = [
        {
            "class_id": CLASSES.index(name),
            "name": name,
            "relative_coordinates": name_values(
                "center_x center_y width height", scene.normalize_coordinates(*to_center(*box))
            ),
            "confidence": score,
        }
        for name, box, score in rows
    ]
    return {"frame_id": number, "filename": f"data/{image}", "objects": objects}


def main(directory):
    objects, detections = map(group_by_image, scene.generate_scene())
    files = {
        "tools/label-studio.json": scene.format_json(build_label_studio_tasks(objects, detections)),
        "tools/via.json": scene.format_json(build_via_export(objects)),
        "tools/via3.json": scene.format_json(build_via3_project(objects)),
        "tools/via.csv": format_via_csv(objects),
        "tools/createml.json": scene.format_json([build_createml_record(*item) for item in objects.items()]),
        "tools/sagemaker.manifest": format_json_lines(build_sagemaker_record(*item) for item in objects.items()),
        "tools/huggingface/metadata.jsonl": format_json_lines(
            build_hugging_face_record(*item) for item in objects.items()
        ),
        "tools/darknet.json": scene.format_json(
            [build_darknet_record(number, *item) for number, item in enumerate(detections.items(), 1)]
        ),
    }
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
