"""Inputs whose images or files could be mistaken for others: copied datasets, splits, and paths with account names."""

import csv
import json

import pytest
from support.builders import build_csv

import gtkit

LABEL_LINE, PREDICTION_LINE = "0 0.5 0.5 0.2 0.2\n", "0 0.5 0.5 0.2 0.2 0.9\n"
BOX = (10, 10, 40, 40)


def build_split_table(column_name, values):
    return build_csv(f"image,x,y,w,h,{column_name}", *((f"{n}.jpg", *BOX, value) for n, value in enumerate(values)))


def build_detections(count):
    return build_csv("image,x,y,w,h,score", *((f"{n}.jpg", *BOX, 0.9) for n in range(count)))


@pytest.mark.parametrize("paths", ["path: {root}/v1\nval: images/val", "val: ../v1/images/val"])
def test_copied_dataset_is_not_read_from_the_original(write_file, tmp_path, paths):
    for directory in ("v1", "v2", "v2/v1"):
        write_file(LABEL_LINE, f"{directory}/labels/val/a.txt")
    yaml_path = write_file(paths.format(root=tmp_path) + "\nnames: [car]\n", "v2/data.yaml")
    with pytest.raises(gtkit.InputError, match="both beside this file"):
        gtkit.load(yaml_path)


@pytest.mark.parametrize(("entry", "image_name"), [("val.txt", "b.dng"), ("images/val", "runs/b.jpg")])
def test_every_labelled_image_of_a_split_is_read(write_file, entry, image_name):
    write_file(LABEL_LINE, "labels/val/a.txt")
    write_file(LABEL_LINE, f"labels/val/{image_name[:-4]}.txt")
    write_file(f"./images/val/a.jpg\n./images/val/{image_name}\n", "val.txt")
    assert len(gtkit.load(write_file(f"val: {entry}\nnames: [car]\n", "data.yaml"))) == 2


def test_directory_of_the_truth_is_not_ranked(write_file, tmp_path):
    write_file(LABEL_LINE, "v1/labels/val/a.txt")
    write_file(PREDICTION_LINE, "model/a.txt")
    truth = write_file("val: images/val\nnames: [car]\n", "v1/data.yaml")
    assert list(gtkit.compare(truth, [tmp_path / "v1", tmp_path / "model"]).leaderboard["set"]) == ["model"]


@pytest.mark.parametrize(("column_name", "first", "second"), [("set", "day", "night"), ("split", "val", "valid")])
def test_values_that_are_not_distinct_splits_keep_all_images(write_file, column_name, first, second):
    truth = write_file(build_split_table(column_name, [first] * 4 + [second] * 6), "truth.csv")
    counts = gtkit.evaluate(truth, write_file(build_detections(4), "predictions.csv")).counts
    assert (counts["tp"], counts["fn"]) == (4, 6)


def test_image_name_in_two_splits_requires_column_option(write_file):
    path = write_file(
        build_csv("image,x,y,w,h,split", ("a.jpg", *BOX, "train"), ("a.jpg", 99, 0, 9, 9, "val")), "truth.csv"
    )
    with pytest.raises(gtkit.InputError, match="--column image=split --column image=image"):
        gtkit.evaluate(path, path)
    assert gtkit.evaluate(path, path, columns="none=split").to_dict()["images"] == {"scored": 1, "total": 1}
    report = gtkit.evaluate(path, path, columns=["image=split", "image=image"], image_set="val").to_dict()
    assert (report["images"], report["counts"]["tp"]) == ({"scored": 1, "total": 2}, 1)


def test_unknown_images_do_not_hide_skipped_images(write_file):
    truth = write_file(build_split_table("note", "abc"), "truth.csv")
    rows = [("0.jpg", *BOX, 0.9), ("y.jpg", *BOX, 0.1), ("z.jpg", *BOX, 0.1)]
    predictions = write_file(build_csv("image,x,y,w,h,score", *rows), "predictions.csv")
    report = gtkit.evaluate(truth, predictions, missing_images="skip", unknown_images="empty").to_dict()
    assert report["images"] == {"scored": 3, "total": 5}


def test_account_name_is_in_no_image_key_or_set_name(write_file):
    content = build_csv(
        "camera,image,x,y,w,h", ("c1", "/home/account1/a.jpg", *BOX), ("c2", "/home/account1/b.jpg", *BOX)
    )
    truth, *sets = (
        write_file(content, f"home/account1/{name}.csv") for name in ("truth", "predictions", "runs/predictions")
    )
    columns = ["image=camera", "image=image"]
    assert "account1" not in json.dumps(gtkit.compare(truth, sets, columns=columns).to_dict())
    assert list(gtkit.evaluate(truth, sets[0], columns=columns).images["image"]) == ["c1/a.jpg", "c2/b.jpg"]


def test_multiline_note_with_commas_is_one_cell(write_file):
    truth = write_file(build_split_table("note", "ab"), "truth.csv")
    verdicts = write_file('image,verdict,note\n0.jpg,yes,"dark\nblurry, far, small"\n1.jpg,yes,ok\n', "verdicts.csv")
    assert gtkit.windows(truth, verdicts).counts["tp"] == 2


def test_decisions_typed_into_a_csv_are_not_overwritten(write_file, tmp_path):
    sets = [
        write_file(build_csv("image,class,x,y,w,h", ("a.jpg", name, *BOX), ("b.jpg", other, *BOX)), f"{name}.csv")
        for name, other in (("car", "bus"), ("bus", "car"))
    ]
    agreement = gtkit.agree(*sets)
    agreement.save(tmp_path / "report.csv")
    agreement.save(tmp_path / "report.csv")
    path = tmp_path / "report-disputes.csv"
    header, *rows = csv.reader(path.read_text("utf-8-sig").splitlines())
    rows[0][header.index("decision")] = "car"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    with pytest.raises(gtkit.InputError, match="holds 1 decision"):
        agreement.save(tmp_path / "report.csv")


@pytest.mark.parametrize("paths", ["path: ../data\nval: images", "path: ../data/labels\nval: ."])
def test_project_directory_without_labels_is_not_a_copy(write_file, paths):
    write_file(LABEL_LINE, "data/labels/a.txt")
    write_file(b"", "project/images/logo.jpg")
    assert len(gtkit.load(write_file(f"{paths}\nnames: [car]\n", "project/data.yaml"))) == 1
