"""The PNG, SVG and PDF outputs."""

import subprocess
import sys
from itertools import combinations

import matplotlib as mpl
import pandas as pd
import pytest
from lxml import etree
from PIL import Image
from support.builders import ROOT, SAMPLES, STREET, A, assert_input_error, build_coco, build_record

import gtkit
from gtkit.reporting.localization import ENGLISH
from gtkit.writers.figure.labels import Labeler
from gtkit.writers.figure.page import build_figure

UNASSIGNED = "\U0003fff0"  # no font has this code point


def read_svg_texts(path):
    return [element.text for element in etree.parse(path).iter("{*}text")]


def evaluate_classes(names, **options):
    """Each class has one object, which is found."""
    truth = pd.DataFrame({"image": [f"{index}.jpg" for index in range(len(names))], "label": names}).assign(
        x=1, y=1, w=9, h=9
    )
    return gtkit.evaluate(truth, truth.assign(score=0.9), **options)


@pytest.fixture
def unscored_result(write_file):
    return gtkit.evaluate(write_file(build_coco(A)), write_file(build_coco(A)))


@pytest.mark.parametrize(("extension", "header"), [(".png", b"\x89PNG"), (".SVG", b"<?xml"), (".pdf", b"%PDF")])
def test_bytes_are_independent_of_time_and_host_style(unscored_result, tmp_path, monkeypatch, extension, header):
    path = tmp_path / f"report{extension}"
    unscored_result.save(path)
    expected = path.read_bytes()
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with mpl.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        host_style = mpl.rcParams.copy()
        unscored_result.save(path)
        assert dict.items(mpl.rcParams) == dict.items(host_style)
    assert path.read_bytes() == expected
    assert expected.startswith(header)


def test_save_uses_no_pyplot_or_backend(tmp_path):
    program = (
        "import sys, gtkit; result = gtkit.diff('samples/versions/v1.json', 'samples/versions/v2.json');"
        "result.save(sys.argv[1] + '.md'); assert 'matplotlib' not in sys.modules;"
        "result.save(sys.argv[1] + '.png'); assert 'matplotlib.pyplot' not in sys.modules;"
        "import matplotlib; print(matplotlib.get_backend(auto_select=False))"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "report"], cwd=ROOT, text=True)
    assert output.strip() == "None"


@pytest.mark.filterwarnings("error")
def test_names_stay_text_and_labels_follow_lang(tmp_path):
    names = ["$x^2$", "$\\bad{$", "_private", "<b>&", "猫", "пешеход"]
    evaluate_classes(names, title="$5 and $6", lang="es").save(tmp_path / "report.svg")
    assert {*names, "$5 and $6", "Matriz de confusión", "100,0%"} <= set(read_svg_texts(tmp_path / "report.svg"))


def test_character_without_font_becomes_escape():
    labeler = Labeler(ENGLISH)
    assert labeler.format_names(["é", UNASSIGNED]) == ["é", "\\U0003fff0"]
    assert labeler.has_missing_glyphs


def test_shortened_names_are_distinct():
    assert len(set(Labeler(ENGLISH).format_names(f"{'a' * 50}{index}{'z' * 50}" for index in range(3)))) == 3


@pytest.mark.parametrize("class_count", [2, 80])
def test_panels_fit_without_overlap(class_count):
    result = evaluate_classes([f"{'a long class name ' * 5}{index}" for index in range(class_count)], score=0.95)
    with mpl.rc_context({"axes.titlelocation": "left"}):
        figure = build_figure(result.report, Labeler(ENGLISH))
    boxes = [axes.get_tightbbox() for axes in figure.axes]
    assert len(boxes) == 4
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


@pytest.mark.parametrize(
    ("arguments", "expected_texts"),
    [
        (["compare", STREET / "truth.json", *sorted((STREET / "models").iterdir())], {"small", "F1 at each threshold"}),
        (
            ["agree", *sorted((SAMPLES / "versions").glob("v?.json"))],
            {"Krippendorff's alpha", "Classes, the most disputed first"},
        ),
        (["diff", *sorted((SAMPLES / "versions").glob("v?.json"))], {"Unchanged", "Classes, the most changed first"}),
        (["check", STREET / "truth.json"], {"Annotations", "The commonest classes"}),
    ],
)
def test_command_writes_figure(run_cli, tmp_path, arguments, expected_texts):
    assert run_cli(*arguments, "-o", tmp_path / "report.svg").exit_code == 0
    assert expected_texts <= set(read_svg_texts(tmp_path / "report.svg"))


def test_result_without_hits_has_figure(write_file, tmp_path):
    gtkit.evaluate(write_file(build_coco(A)), write_file([build_record(A, 0.1)])).save(tmp_path / "report.svg")
    assert {"n/a", "0.0%"} <= set(read_svg_texts(tmp_path / "report.svg"))


@pytest.mark.parametrize("extension", [".png", ".pdf"])
def test_foreign_image_is_not_replaced(unscored_result, tmp_path, extension):
    path = tmp_path / f"1{extension}"
    Image.new("RGB", (4, 4)).save(path)
    expected = path.read_bytes()
    with assert_input_error("bad-output", "gtkit did not write"):
        unscored_result.save(path)
    assert path.read_bytes() == expected
