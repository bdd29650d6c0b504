"""The terminal's summary, and the names of inputs and tables."""

import io
import json

import pandas as pd
import pytest
from rich.cells import cell_len
from rich.console import Console
from support.builders import STREET, A, B, build_coco, build_record

import gtkit
from gtkit.writers.terminal import render_summary


def render_lines(result, width=80):
    console = Console(file=io.StringIO(), width=width)
    console.print(render_summary(result.report, result.language))
    return console.file.getvalue().splitlines()


def test_class_table_is_sorted_and_bounded():
    names = [f"class_{index}" for index in range(30)]
    truth = pd.DataFrame({"image": [f"{name}.jpg" for name in names], "label": names}).assign(x=1, y=1, w=9, h=9)
    text = "\n".join(lines := render_lines(gtkit.evaluate(truth, truth.assign(score=[0.9] * 29 + [0.1]))))
    rows = [line.split() for line in lines if line.startswith("class_")]
    assert len(rows) == 20
    assert rows[0] == ["class_29", "1", "n/a", "0.0%", "0.0%", "1.000", "1.000"]
    assert all(phrase in text for phrase in ("The first 20 of 30 rows.", "(mAP)", "AP75", "AR100"))


@pytest.mark.parametrize("width", [50, 80, 160])
def test_wide_table_keeps_numbers_whole(width):
    result = gtkit.compare(STREET / "truth.json", sorted((STREET / "models").iterdir()), lang="es", resamples=0)
    lines = render_lines(result, width)
    assert all(cell_len(line) <= width and line == line.rstrip() for line in lines)
    words = " ".join(lines).split()
    for recall in result.table("leaderboard")["recall"]:
        assert f"{recall:.1%}".replace(".", ",") in words


@pytest.mark.parametrize("convert_input", [str, gtkit.load])
@pytest.mark.parametrize("command", ["evaluate", "diff", "check"])
def test_inputs_with_equal_file_names_are_distinguished(tmp_path, command, convert_input):
    paths = [tmp_path / directory / "labels.json" for directory in ("old", "new")]
    second_content = build_coco(B) if command == "diff" else [build_record(A, 0.9)]
    for path, content in zip(paths, (build_coco(A), second_content), strict=True):
        path.parent.mkdir()
        path.write_text(json.dumps(content))
    result = getattr(gtkit, command)(*map(convert_input, paths))
    for text in (" ".join(render_lines(result, 200)), json.dumps(result.to_dict())):
        assert "old/labels.json" in text
        assert "new/labels.json" in text
        assert tmp_path.name not in text
    assert gtkit.load(paths[0]).source.name == "labels.json"


def test_unknown_table_error_lists_valid_keys():
    with pytest.raises(KeyError, match=r"'class' is not a table.*classes, confused, confusion"):
        gtkit.evaluate(STREET / "truth.json", STREET / "detections.json").table("class")
