"""`check` on exports with several splits."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from support.working_directory import write_files

import gtkit


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build_split(names, offset=0, size=(64, 48), classes=("cat", "dog")):
    """Return a COCO document with one box in each image of `names`. `offset` makes the boxes differ between splits."""
    return json.dumps(
        {
            "images": [
                {"id": index, "file_name": name, "width": size[0], "height": size[1]}
                for index, name in enumerate(names)
            ],
            "categories": [{"id": index, "name": name} for index, name in enumerate(classes, 1)],
            "annotations": [
                {"id": index + 1, "image_id": index, "category_id": 1 + index % 2, "bbox": [offset + 2, 2, 9, 9]}
                for index in range(len(names))
            ],
        }
    )


def rename_as_roboflow(stems, salt):
    return [f"{stem}_jpg.rf.{salt}{index:031x}.jpg" for index, stem in enumerate(stems)]


def get_leaks(result):
    """Map the image of each leak in `result` to its detail."""
    return {row["image"]: row["detail"] for row in result.to_dict()["problems"] if row["code"] == "split-leak"}


def write_images(colors_by_path):
    for path, color in colors_by_path.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (64, 48), color).save(path)


@pytest.mark.parametrize("target", ["zip", "coco", "voc", "yolo", "cvat", "labelme", "csv"])
def test_augmented_copy_in_another_split_is_a_leak(validate_schema, target):
    train, valid = rename_as_roboflow(["pier", "pier", "yard"], "a"), rename_as_roboflow(["yard", "roof"], "b")
    write_files(
        {
            "set/train/_annotations.coco.json": build_split(train),
            "set/valid/_annotations.coco.json": build_split(valid, offset=5),
        }
    )
    output = {"cvat": "out.xml", "csv": "out.csv", "zip": "out.zip"}.get(target, "out")
    if target == "zip":
        shutil.make_archive("out", "zip", "set")
    else:
        gtkit.convert("set", output=output, to=target)
    result = gtkit.check(output)
    ((image, detail),) = get_leaks(result).items()
    assert "yard_jpg.rf.b" in image
    assert "original name" in detail
    data = validate_schema("check", result.to_dict())
    assert [(row["images"], row["leaked"]) for row in data["splits"]] == [(3, 0), (2, 1)]
    assert [row["annotations"] for row in data["split_classes"]] == [2, 1, 1, 1]


@pytest.mark.parametrize(
    ("validation", "expected"),
    [
        (build_split(["01.jpg", "02.jpg"], offset=5), []),
        (build_split(["01.jpg", "02.jpg"], size=(80, 60)), []),
        (build_split(["01.jpg", "02.jpg"]), ["01.jpg", "02.jpg"]),
        (build_split(["04.jpg", "05.jpg"], offset=5), ["04.jpg"]),
    ],
    ids=["other boxes", "other sizes", "same boxes", "continued numbering"],
)
def test_shared_counters_need_further_evidence(validation, expected):
    write_files(
        {
            "set/annotations/instances_train2017.json": build_split(["01.jpg", "02.jpg", "03.jpg", "04.jpg"]),
            "set/annotations/instances_val2017.json": validation,
            "set/annotations/person_keypoints_train2017.json": build_split(["01.jpg"]),
            "set/annotations/person_keypoints_val2017.json": build_split(["01.jpg"]),
        }
    )
    assert list(get_leaks(gtkit.check("set"))) == expected


def test_content_decides_with_image_files():
    names = ["1.bmp", "2.bmp"]
    write_files({"set/train/labels.json": build_split(names), "set/val/labels.json": build_split(names)})
    write_images({"set/train/1.bmp": 1, "set/train/2.bmp": 2, "set/val/1.bmp": 2, "set/val/2.bmp": 3})
    result = gtkit.check("set", images="set")
    assert get_leaks(result) == {"1.bmp": "The file is identical to '2.bmp' in train."}
    assert [finding.code for finding in result.findings] == ["split-leak"]


@pytest.mark.parametrize("path", ["set", "set.zip"])
def test_class_directories_leak_by_content_only(path):
    files = {"train/cat/1.png": "a", "train/dog/1.png": "b", "val/cat/1.png": "c", "val/dog/9.png": "b"}
    write_files({f"set/{name}": content for name, content in files.items()})
    shutil.make_archive("set", "zip", "set")
    result = gtkit.check(path)
    assert (list(get_leaks(result)), result.counts["warnings"]) == (["val/dog/9.png"], 1)


def test_image_in_two_lists_is_a_leak():
    files = {f"set/labels/{name}.txt": "0 0.5 0.5 0.2 0.2\n" for name in "abc"}
    write_images({f"set/images/{name}.png": ord(name) for name in "abc"})
    lists = {"set/train.txt": "./images/a.png\n./images/b.png\n", "set/val.txt": "./images/b.png\n./images/c.png\n"}
    write_files(files | lists | {"set/data.yaml": "train: train.txt\nval: val.txt\nnames: [cat]\n"})
    assert get_leaks(gtkit.check("set/data.yaml")) == {"b": "The same image is listed in train too."}


def test_hugging_face_splits_are_compared():
    def build_lines(*names):
        objects = {"bbox": [[1, 1, 5, 5]], "category": ["cat"]}
        return "".join(json.dumps({"file_name": name, "objects": objects}) + "\n" for name in names)

    write_files(
        {
            "set/train/metadata.jsonl": build_lines("pier.jpg", "yard.jpg"),
            "set/test/metadata.jsonl": build_lines("yard.jpg", "roof.jpg"),
        }
    )
    assert [Path(name).name for name in get_leaks(gtkit.check("set"))] == ["yard.jpg"]


@pytest.mark.parametrize("header", ["image,label,split", "image,y_true,split,y_pred"])
def test_table_with_an_image_in_two_splits_leaks(header):
    rows = ["pier.png,cat,train", "yard.png,dog,train", "yard.png,dog,test", "roof.png,cat,test"]
    write_files({"t.csv": "\n".join([header, *(row + ",cat" * ("y_pred" in header) for row in rows)])})
    result = gtkit.check("t.csv")
    assert [Path(name).name for name in get_leaks(result)] == ["yard.png"]
    assert (result.counts["warnings"], result.exit_code) == (1, 0)


def test_problems_name_their_file_and_classes_are_compared():
    write_files(
        {
            "set/train/labels.json": build_split(["pier.jpg", "yard.jpg"]),
            "set/val/labels.json": build_split(["roof.jpg", "wall.jpg"], offset=99, classes=("cat", "owl")),
        }
    )
    result = gtkit.check("set")
    assert {(finding.code, finding.file) for finding in result.findings} == {
        ("outside-image", "val/labels.json"),
        ("shifted-classes", "val/labels.json"),
        ("empty-class", "set"),
    }
    assert list(result.table("splits")["errors"]) == [0, 2]
    result.save("r.xlsx", "r.html", "r.csv")


def test_convert_keeps_augmented_copies_in_one_split():
    write_files({"all.json": build_split(rename_as_roboflow([f"{letter}-view" for letter in "abcdefghij" * 3], "a"))})
    gtkit.convert("all.json", output="out", to="coco", split="0.6,0.2,0.2")
    assert gtkit.check("out").table("splits")[["images", "leaked"]].values.tolist() == [[18, 0], [6, 0], [6, 0]]


def test_real_exports_have_their_published_splits_and_no_leak(shared_data_directory):
    splits = gtkit.check(shared_data_directory / "roboflow-medical-waste").table("splits")
    expected_rows = [["valid", 50, 141, 0], ["test", 25, 140, 0]]
    assert splits[["split", "images", "annotations", "leaked"]].values.tolist() == expected_rows
    splits = gtkit.check(shared_data_directory / "bccd-voc").table("splits")
    assert (list(splits["split"]), splits["images"].sum(), splits["leaked"].sum()) == (["train", "val", "test"], 364, 0)
