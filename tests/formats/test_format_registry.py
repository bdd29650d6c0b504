"""The format registry, and the options that name a format."""

import json

import pytest
from support.builders import SAMPLES, A, assert_input_error, build_coco, build_voc, build_voc_object, get_counts
from support.toy_format import HEADER, TOY_FORMAT

import gtkit
from gtkit.formats.registry import list_formats, register_format, unregister_format

FORMATS = SAMPLES / "formats"
TRUTH_PATHS = {
    "coco": "coco.json",
    "voc": "voc",
    "yolo": "yolo",
    "auto-text": "yolo",
    "text": "text",
    "dota": "dota",
    "labelme": "labelme",
    "cvat": "cvat.xml",
    "table": "table.csv",
    **{name: f"../datasets/{name}" for name in ("kitti", "mot", "pascal-text", "opencv", "keras-yolo3")},
    "dlib": "../datasets/dlib.xml",
    "retinanet": "../datasets/retinanet.csv",
}
TOY_TRUTH = "a.jpg|cat|10|10|50|50\na.jpg|cat|100|10|140|50"
TOY_PREDICTIONS = "a.jpg|cat|10|10|50|50|0.9"


@pytest.fixture
def toy_format():
    built_in_formats = list_formats()
    register_format(TOY_FORMAT)
    yield
    unregister_format("toy")
    assert list_formats() == built_in_formats


@pytest.mark.usefixtures("toy_format")
def test_registered_format_is_detected_in_files_and_directories(write_file, run_cli, tmp_path):
    truth = write_file(f"{HEADER}\n{TOY_TRUTH}", "truth/labels.toy").parent
    predictions = write_file(f"{HEADER}\n{TOY_PREDICTIONS}", "predictions.dat")
    assert get_counts(gtkit.evaluate(truth, predictions)) == (1, 0, 1)
    assert run_cli("evaluate", truth, predictions, "-o", tmp_path / "report.json").exit_code == 0
    assert json.loads((tmp_path / "report.json").read_text())["settings"]["truth"]["format"] == "Toy"


@pytest.mark.usefixtures("toy_format")
def test_registered_format_is_selected_by_name(write_file, run_cli):
    truth, predictions = write_file(TOY_TRUTH, "truth.dat"), write_file(TOY_PREDICTIONS, "predictions.dat")
    assert get_counts(gtkit.evaluate(truth, predictions, truth_format="toy", pred_format="toy")) == (1, 0, 1)
    assert run_cli("evaluate", truth, predictions, "--truth-format", "toy", "--pred-format", "toy").exit_code == 0
    assert run_cli("evaluate", truth, predictions, "--truth-format", "toy").exit_code == 2


@pytest.mark.usefixtures("toy_format")
def test_truth_format_applies_to_every_set_and_registered_writer_is_used(write_file, run_cli, tmp_path):
    paths = [write_file(TOY_TRUTH, f"{name}.dat") for name in ("first", "second")]
    assert run_cli("diff", *paths, "--truth-format", "toy").exit_code == 0
    assert run_cli("agree", *paths, "--truth-format", "toy", "--consensus", tmp_path / "merged.toy").exit_code == 0
    assert gtkit.load(tmp_path / "merged.toy").xywh.tolist() == [[10, 10, 40, 40], [100, 10, 40, 40]]


@pytest.mark.usefixtures("toy_format")
def test_duplicate_format_name_raises():
    with pytest.raises(ValueError, match="'toy' is already registered"):
        register_format(TOY_FORMAT)


@pytest.mark.parametrize(("keyword", "option"), [("truth_format", "--truth-format"), ("pred_format", "--pred-format")])
def test_unknown_format_error_lists_registered_formats(keyword, option):
    with assert_input_error("bad-option", f"{option} is 'toy'", *(spec.name for spec in list_formats())):
        gtkit.evaluate(FORMATS / "truth/coco.json", FORMATS / "predictions/coco.json", **{keyword: "toy"})


@pytest.mark.parametrize(("name", "path"), TRUTH_PATHS.items())
def test_explicit_format_matches_detected_format(name, path):
    actual, expected = gtkit.load(FORMATS / "truth" / path, format=name), gtkit.load(FORMATS / "truth" / path)
    assert (actual.source.format, actual.class_counts) == (expected.source.format, expected.class_counts)
    assert actual.boxes.tolist() == expected.boxes.tolist()


@pytest.mark.parametrize("name", [spec.name for spec in list_formats()])
@pytest.mark.parametrize("path", ["coco.json", "cvat.xml", "voc/lot_1.xml", "table.csv", "text/lot_1.txt"])
def test_wrong_explicit_format_raises(name, path):
    path = FORMATS / "truth" / path
    correct_name = path.parent.name if path.stem == "lot_1" else path.stem
    if name == correct_name or (name, correct_name) == ("auto-text", "text"):
        assert len(gtkit.load(path, format=name))
    else:
        with pytest.raises(gtkit.InputError):
            gtkit.load(path, format=name)


def test_explicit_dialect_overrides_detection(write_file):
    path = write_file("0 .5 .5 .2 .2", "a.txt")
    assert [gtkit.load(path, format=name).source.format for name in (None, "text")] == ["YOLO", "text"]


def test_explicit_per_class_format_takes_classes_from_file_stems(write_file):
    predictions = write_file("1 0.9 11 11 50 50", "results/cat.txt").parent
    assert get_counts(gtkit.evaluate(write_file(build_coco(A)), predictions, pred_format="per-class")) == (1, 0, 0)


def test_explicit_format_selects_files_in_mixed_directory(write_file, tmp_path):
    write_file(build_voc(build_voc_object(A, "dog")), "1.xml")
    write_file(build_coco(A), "labels.json")
    write_file({"epochs": 3}, "settings.json")
    assert gtkit.load(tmp_path).class_counts == {"dog": 1}
    assert gtkit.load(tmp_path, format="coco").class_counts == {"cat": 1}
    with assert_input_error("no-annotations", "yolo", ".txt"):
        gtkit.load(tmp_path, format="yolo")
