"""`convert` writes all files or none, and only its own."""

import os

import pytest
from support.builders import A, B, assert_input_error, build_coco, build_record
from support.conversion import OUTPUT_NAMES, convert_to, get_dropped_counts

import gtkit


def read_tree(directory):
    return {
        path.relative_to(directory).as_posix(): path.is_file() and path.read_bytes() for path in directory.rglob("*")
    }


@pytest.mark.parametrize("target", ["voc", "yolo", "labelme"])
def test_image_names_become_distinct_portable_files(write_file, tmp_path, target):
    names = ["../../up.jpg", "/data/x.jpg", "C:\\y.jpg", "CON.jpg", "nul/aux.png", "a.jpg", "A.jpg", "a.png", ".b.jpg"]
    names += ["q?.jpg", "q*.jpg", "labels/z.jpg", "runs/z.jpg", "n" * 300 + ".jpg", "same.jpg", "same.jpg"]
    source = write_file(build_coco(*(build_record(A, image=image + 1) for image in range(len(names))), images=names))
    result = convert_to(target, source, tmp_path / "one" / "two")
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path != source]
    assert all(path.is_relative_to(result.path) for path in files)
    assert len({str(path).casefold() for path in files}) == len(files)
    assert {part.partition(".")[0].lower() for path in files for part in path.parts}.isdisjoint({"con", "nul", "aux"})
    assert gtkit.load(result.path).counts == {"images": len(names), "annotations": len(names), "classes": 1}
    assert get_dropped_counts(result)["image_name"] >= 10


def test_stale_files_are_deleted_and_image_files_kept(write_file, tmp_path):
    convert_to("yolo", write_file(build_coco(A, images=4)), tmp_path, split="50/50")
    write_file(b"pixels", "out/images/1.jpg")
    path = convert_to("voc", write_file(build_coco(A)), tmp_path).path
    assert sorted(read_tree(path)) == [".gtkit-manifest", "1.xml", "images", "images/1.jpg"]


@pytest.mark.parametrize("target", OUTPUT_NAMES)
def test_input_and_user_files_are_not_replaced(write_file, tmp_path, target):
    source = write_file(build_coco(A))
    convert_to(target, source, tmp_path)
    path = convert_to(target, source, tmp_path).path
    with assert_input_error("bad-output", "inputs"):
        convert_to(target, path, tmp_path, image_size="640x480")
    (next(path.rglob("1.*")) if path.is_dir() else path).write_text("edited")
    expected = read_tree(tmp_path)
    with assert_input_error("bad-output", "changed since" if path.is_dir() else "modified since"):
        convert_to(target, source, tmp_path)
    assert read_tree(tmp_path) == expected


@pytest.mark.parametrize("target", ["coco", "cvat", "csv"])
def test_edited_or_copied_file_is_not_replaced(write_file, tmp_path, target):
    source = write_file(build_coco(A, classes=["cat"]))
    path = convert_to(target, source, tmp_path).path
    content = path.read_bytes()
    copy = write_file(content, f"copy{path.suffix}")
    path.write_bytes(content.replace(b"cat", b"dog"))
    expected = read_tree(tmp_path)
    for output, cause in ((path, "modified since"), (copy, "did not write")):
        with assert_input_error("bad-output", cause):
            gtkit.convert(source, output=output)
    assert read_tree(tmp_path) == expected
    path.write_bytes(content)
    convert_to(target, source, tmp_path, rename={"cat": "lynx"})
    assert gtkit.load(path).class_counts == {"lynx": 1}


def test_symbolic_link_does_not_redirect_output(write_file, tmp_path):
    for name in ("out", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "out" / "labels").symlink_to(tmp_path / "elsewhere")
    with assert_input_error("bad-output", "labels"):
        convert_to("yolo", write_file(build_coco(A)), tmp_path)


@pytest.mark.parametrize("failing_call", range(5))  # two backups, a file, a directory and the manifest
def test_failed_rename_restores_earlier_output(write_file, tmp_path, monkeypatch, failing_call):
    convert_to("voc", write_file(build_coco(A, images=2)), tmp_path)
    source = write_file(build_coco(B, images=["1.jpg", "new/3.jpg"]))
    expected, calls, replace_file = read_tree(tmp_path), iter(range(100)), os.replace

    def replace_or_fail(*paths):
        if next(calls) == failing_call:
            raise OSError("disk failure")
        replace_file(*paths)

    monkeypatch.setattr(os, "replace", replace_or_fail)
    with assert_input_error("unwritable"):
        convert_to("voc", source, tmp_path)
    assert read_tree(tmp_path) == expected


@pytest.mark.parametrize(
    ("target", "name"), [(None, "out"), (None, "out.xlsx"), ("voc", "out.json"), ("csv", "out.xlsx")]
)
def test_unsuitable_output_path_raises(write_file, tmp_path, target, name):
    with assert_input_error("bad-output"):
        gtkit.convert(write_file(build_coco(A)), to=target, output=tmp_path / name)
