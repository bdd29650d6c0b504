"""Write the generated scene of make_formats.py in the formats of public datasets and of training tools.

Run it from anywhere: python samples/formats/make_dataset_formats.py [DIRECTORY]
"""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

scene = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("make_formats.py")))


def group_by_image(rows):
    return {f"{image}.jpg": [row[1:] for row in rows if row[0] == image] for image in scene.IMAGES}


def format_kitti(_, rows):
    unknown_3d_values = [-1, -1, -1, -1000, -1000, -1000, -10]
    return scene.format_lines([name, 0, 0, -10, *rest[:4], *unknown_3d_values, *rest[4:]] for name, *rest in rows)


def format_mot(rows):
    """Each image is a frame. Detections have no track id and no class."""
    lines = []
    for track_id, (image, _, left, top, right, bottom, *score) in enumerate(rows, 1):
        frame, box = scene.IMAGES.index(image) + 1, [left + 1, top + 1, right - left, bottom - top]
        lines.append([frame, -1, *box, *score, -1, -1, -1] if score else [frame, track_id, *box, 1, 1, 1])
    return scene.format_lines(lines, ",")


def format_pascal_text(image, rows):
    names = " ".join(f'"{row[0]}"' for row in rows)
    return (
        f'# PASCAL Annotation Version 1.00\n\nImage filename : "pos/{image}.jpg"\n'
        f"Image size (X x Y x C) : {scene.WIDTH} x {scene.HEIGHT} x 3\n"
        f"Objects with ground truth : {len(rows)} {{ {names} }}\n\n# Top left pixel co-ordinates : (0, 0)\n\n"
    ) + "".join(
        f'Bounding box for object {number} "{name}" (Xmin, Ymin) - (Xmax, Ymax) : ({x1}, {y1}) - ({x2 - 1}, {y2 - 1})\n'
        for number, (name, x1, y1, x2, y2) in enumerate(rows, 1)
    )


def format_dlib(rows):
    text = "<?xml version='1.0' encoding='ISO-8859-1'?>\n<dataset>\n<images>\n"
    for filename, boxes in group_by_image(rows).items():
        text += f"  <image file='{filename}' width='{scene.WIDTH}' height='{scene.HEIGHT}'>\n"
        for name, x1, y1, x2, y2, *score in boxes:
            score_attribute = f" detection_score='{score[0]}'" if score else ""
            text += f"    <box top='{y1}' left='{x1}' width='{x2 - x1}' height='{y2 - y1}'{score_attribute}>"
            text += f"<label>{name}</label></box>\n"
        text += "  </image>\n"
    return text + "</images>\n</dataset>\n"


def format_rolabelimg(image, rows):
    objects = "".join(
        f"  <object>\n    <type>robndbox</type>\n    <name>{name}</name>\n    <robndbox><cx>{(x1 + x2) / 2}</cx>"
        f"<cy>{(y1 + y2) / 2}</cy><w>{x2 - x1}</w><h>{y2 - y1}</h><angle>0.0</angle></robndbox>\n  </object>\n"
        for name, x1, y1, x2, y2 in rows
    )
    return f"<annotation>\n  <filename>{image}</filename>\n{objects}</annotation>\n"


def format_opencv(rows):
    return scene.format_lines(
        [filename, len(boxes), *(number for box in boxes for number in scene.to_xywh(*box[1:]))]
        for filename, boxes in group_by_image(rows).items()
    )


def format_keras_yolo3(rows):
    return scene.format_lines(
        [filename, *(",".join(map(str, [*box, scene.CLASSES.index(name)])) for name, *box in boxes)]
        for filename, boxes in group_by_image(rows).items()
    )


def format_retinanet(rows):
    return scene.format_lines(([f"{image}.jpg", *rest[:4], name, *rest[4:]] for image, name, *rest in rows), ",")


def main(directory):
    objects, detections = scene.generate_scene()
    files = {
        **scene.build_files_per_image("kitti/label_2", "txt", objects, format_kitti),
        **scene.build_files_per_image("pascal-text", "txt", objects, format_pascal_text),
        **scene.build_files_per_image("rolabelimg", "xml", objects, format_rolabelimg),
        "mot/lot/gt/gt.txt": format_mot(objects),
        "dlib.xml": format_dlib(objects),
        "opencv/info.dat": format_opencv(objects),
        "opencv/bg.txt": "empty_lot.jpg\n",
        "keras-yolo3/train.txt": format_keras_yolo3(objects),
        "keras-yolo3/classes.txt": scene.format_lines([name] for name in scene.CLASSES),
        "retinanet.csv": format_retinanet(objects),
        **scene.build_files_per_image("kitti-results", "txt", detections, format_kitti),
        "mot-results/lot.txt": format_mot(detections),
        "dlib-results.xml": format_dlib(detections),
        "retinanet-results.csv": format_retinanet(detections),
    }
    for name, text in files.items():
        (directory / "datasets" / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / "datasets" / name).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
