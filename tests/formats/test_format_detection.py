"""Detectors are exclusive: at most one claims a file, and exactly one claims each file of a sample."""

from pathlib import Path

import pytest
from support.builders import ROOT, SAMPLES, assert_input_error

import gtkit
from gtkit.formats.detection import infer_format, iter_matching_formats
from gtkit.formats.discovery import group_by_format
from gtkit.formats.file_head import read_ascii_head
from gtkit.formats.registry import list_formats
from gtkit.io.filesystem import walk_files
from gtkit.utils.normalization import is_image_file

FORMATS = SAMPLES / "formats"
SAMPLE_PATHS = sorted(FORMATS.glob("*/*"))


def list_claims(path):
    """Return the names of the formats that detect `path`. Delimited tables have no signature, and are the fallback."""
    head = read_ascii_head(path)
    names = [spec.name for spec in iter_matching_formats(path, head)]
    return names or ([infer_format(path, head).name] if path.suffix in (".csv", ".tsv") else [])


def list_files(directory):
    return [directory / name for name in walk_files(directory) if not is_image_file(name)]


@pytest.mark.parametrize("path", SAMPLE_PATHS, ids=lambda path: path.relative_to(FORMATS).as_posix())
def test_exactly_one_detector_claims_each_sample(path):
    if path.is_file():
        assert len(list_claims(path)) == 1
        return
    assert all(len(list_claims(file)) <= 1 for file in list_files(path))
    groups = group_by_format(path, walk_files(path))
    assert len(groups) == 1 or (not groups and len(gtkit.load(path)))  # a directory per class has only images
    for spec, names in groups.items():
        assert all(list_claims(path / name) == [spec.name] for name in names if read_ascii_head(path / name))


def test_every_detector_has_a_sample():
    claimed_names = {name for file in list_files(FORMATS) for name in list_claims(file)}
    assert claimed_names == {spec.name for spec in list_formats() if spec.detect}


def test_no_real_file_is_claimed_twice(shared_data_directory):
    """Class lists and other metadata have no claim."""
    for directory in filter(Path.is_dir, shared_data_directory.iterdir()):
        claims = {file: list_claims(file) for file in list_files(directory) if file.name != "expected.json"}
        assert {file: names for file, names in claims.items() if len(names) > 1} == {}
        assert any(claims.values()), directory


def test_docs_list_every_format_name():
    page = (ROOT / "docs/formats.md").read_text("utf-8")
    assert [spec.name for spec in list_formats() if f"`{spec.name}`" not in page] == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("visdrone.txt", "684,8,273,116,1,4,0,0"),
        ("visdrone_video.txt", "1,5,593,43,174,190,1,4,0,0"),
        ("quadrilateral.txt", "377,117,463,117,465,130,378,130"),
        ("numbered_dota.txt", "50 10 90 50 50 90 10 50 3 0"),
        ("scores.csv", "a.jpg,10,10,50,50,0.9"),
        ("class_first.csv", "a.jpg,0,10,10,50,50"),
        ("sizes.csv", "a.jpg,100,100,40,40,cat"),
        ("image_boxes.txt", "a.jpg 29 60 109 102 0 231 74 281 121 1 450 211 578 248 1"),
        ("image_classes.txt", "a.jpg 1\nb.jpg 0"),
    ],
)
def test_similar_unknown_formats_are_refused(write_file, name, text):
    with assert_input_error("unknown-format"):
        gtkit.load(write_file(text, name))


@pytest.mark.parametrize(
    ("name", "text", "expected_format"),
    [
        ("a.csv", "image,xmin,ymin,xmax,ymax,class\n" + "a.jpg,10,10,50,50,cat\n" * 5, "CSV"),
        ("a.csv", "# image,xmin,ymin,xmax,ymax,class\n" + "a.jpg,10,10,50,50,cat\n" * 5, "CSV"),
        ("a.csv", "frame,id,x,y,w,h,score\n" + "1,-1,10,10,40,40,0.9\n" * 5, "CSV"),
        ("comp4_det_test_cat.txt", "a.jpg 1 10 10 50 50", "Pascal VOC results"),
        ("a.txt", "0 0 0.1 0.5 0.1 1 0.5 1 1", "YOLO"),
        ("a.txt", "0 1 10 10 50 50", "text"),
    ],
)
def test_similar_known_formats_keep_their_reader(write_file, name, text, expected_format):
    assert gtkit.load(write_file(text, name)).source.format == expected_format
