"""One join of image names for every command, and absolute paths that stay out of every output."""

import zipfile

import pytest
from support.builders import A, B, assert_input_error, build_coco, build_csv, build_record, get_counts

import gtkit


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("001.jpg", "1.jpg", True),
        ("a/X.jpg", "x.png", True),
        ("/data/val/images/x.jpg", "val/x.jpg", True),
        ("1_11.jpg", "11_1.jpg", False),
        ("11_1.jpg", "1_11", False),
        ("day1/x.jpg", "day2/x.jpg", False),
    ],
)
def test_evaluate_and_diff_join_names_alike(write_file, first, second, is_same):
    shared = "day1/shared.jpg" if "day" in first else "shared.jpg"
    old, new = (write_file(build_coco(A, build_record(B, image=2), images=[shared, name])) for name in (first, second))
    assert gtkit.diff(old, new).counts["unchanged"] == 1 + is_same
    assert get_counts(gtkit.evaluate(old, new, unknown_images="empty", missing_images="empty")) == (
        1 + is_same,
        1 - is_same,
        1 - is_same,
    )


def test_ambiguous_name_lists_its_candidates(write_file):
    with assert_input_error("ambiguous-image", "'a/1.jpg', 'b/1.jpg'"):
        gtkit.evaluate(
            write_file(build_coco(A, images=["a/1.jpg", "b/1.jpg"])),
            write_file(build_csv("file,x,y,w,h", ("1.jpg", A))),
        )


def test_file_and_frame_columns_name_an_image_together(write_file):
    labels = write_file(build_csv("filename,frame,xmin,ymin,xmax,ymax", ("a.mp4", 1, A), ("a.mp4", 2, B)))
    swapped = write_file(build_csv("filename,frame,xmin,ymin,xmax,ymax", ("a.mp4", 2, A), ("a.mp4", 1, B)))
    with assert_input_error("ambiguous-image", "--column image=filename --column image=frame"):
        gtkit.evaluate(labels, swapped)
    assert get_counts(gtkit.evaluate(labels, swapped, columns=["image=filename", "image=frame"])) == (0, 2, 2)


def read_all_text(path):
    if path.suffix != ".xlsx":
        return path.read_text("utf-8")
    with zipfile.ZipFile(path) as workbook:
        return "".join(workbook.read(name).decode("latin-1") for name in workbook.namelist())


@pytest.mark.parametrize(
    "directory",
    ["/home/account1/", "C:\\Users\\account1\\data\\", "/mnt/c/Users/account1/", "/scratch/account1/", "../account1/"],
)
@pytest.mark.parametrize("command", ["evaluate", "compare", "agree", "diff", "check"])
def test_absolute_paths_reach_no_output(write_file, tmp_path, command, directory):
    names = [f"{directory}{number}.jpg" for number in (1, 2, 3)]
    first = write_file(build_coco(A, build_record(B, image=2), build_record((600, 10, 700, 50), image=3), images=names))
    second = write_file(build_coco(B, build_record(B, image=2), images=names[:2]))
    result = getattr(gtkit, command)(first, second, missing_images="empty")
    outputs = ("r.json", "r.csv", "r.html", "r.xlsx") if "Users" in directory else ("r.json", "r.csv")
    paths = result.save(*(tmp_path / "out" / name for name in outputs))
    if command == "agree":
        paths += result.save_consensus(tmp_path / "out" / "consensus.json")
    text = "".join(map(read_all_text, paths))
    assert "3.jpg" in text
    assert "account1" not in text
