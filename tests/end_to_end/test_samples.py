"""The committed samples equal the output of their generator."""

import runpy

from support.builders import SAMPLES, STREET

import gtkit


def test_script_reproduces_committed_samples(tmp_path):
    runpy.run_path(SAMPLES / "make_samples.py")["main"](tmp_path)
    generated_paths = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.*") if path.suffix != ".png"]
    assert len(generated_paths) > 30
    assert [path for path in generated_paths if (tmp_path / path).read_text() != (SAMPLES / path).read_text()] == []


def test_coco_and_voc_samples_are_equal():
    result = gtkit.evaluate(STREET / "truth.json", STREET / "voc", iou=1)
    assert (result.counts["fp"], result.counts["fn"]) == (0, 0)
    assert result.counts["tp"] == (STREET / "truth.json").read_text().count('"bbox"')
