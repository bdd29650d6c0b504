"""`agree` on sets without boxes."""

from itertools import combinations

import krippendorff
import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, cohen_kappa_score
from support.builders import A, assert_input_error, build_coco, build_record
from support.image_labels import build_label_table, find_box_terms
from support.workbooks import find_cell

import gtkit

CLASSES = np.array(["ant", "cat", "dog", "horse"])


def run_agree(*label_lists, **options):
    return gtkit.agree(dict(zip("abcd", map(build_label_table, label_lists), strict=False)), **options)


def compute_reference_alpha(answers):
    return krippendorff.alpha(answers, level_of_measurement="nominal")


def assert_matches_references(result, answers):
    """`answers` has shape (annotators, units), with NaN where an annotator gave none."""
    for pair, (first, second) in zip(result.pairs.itertuples(), combinations(answers, 2), strict=True):
        is_shared = ~np.isnan(first + second)
        assert pair.same_label == pytest.approx(accuracy_score(first[is_shared], second[is_shared]))
        assert pair.kappa == pytest.approx(cohen_kappa_score(first[is_shared], second[is_shared]))
    assert result.alpha == pytest.approx(compute_reference_alpha(answers))


@pytest.mark.parametrize("all_images", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_single_label_metrics_match_references(seed, all_images):
    generator, shape = np.random.default_rng(seed), (2 + seed % 3, 60)
    answers = np.where(generator.random(shape) < 0.6, generator.integers(4, size=60), generator.integers(4, size=shape))
    answers = np.where(generator.random(shape) < 0.2, np.nan, answers)
    blank = "" if all_images or seed % 2 else None
    result = run_agree(
        *([blank if np.isnan(value) else CLASSES[int(value)] for value in row] for row in answers),
        all_images=all_images,
    )
    answers = np.nan_to_num(answers, nan=4) if all_images else answers
    assert_matches_references(result, answers)
    expected = [compute_reference_alpha(np.where(np.isnan(answers), np.nan, answers == index)) for index in range(4)]
    assert result.classes["alpha"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_multi_label_metrics_match_references(seed):
    generator, shape = np.random.default_rng(seed), (2 + seed % 3, 50, 4)
    answers = ((generator.random(shape[1:]) < 0.3) ^ (generator.random(shape) < 0.1)).astype(float)
    answers[generator.random(shape[:2]) < 0.2] = np.nan
    label_lists = ([None if np.isnan(row[0]) else list(CLASSES[row == 1]) for row in rows] for rows in answers)
    result = run_agree(*label_lists, missing_images="skip")
    assert_matches_references(result, answers.reshape(len(answers), -1))
    expected = [compute_reference_alpha(answers[:, :, index]) for index in range(4)]
    assert result.classes["alpha"].tolist() == pytest.approx(expected)


def test_by_splits_one_table():
    label_lists = ["cat", "dog", "cat", "dog"], ["cat", "dog", "dog", None]
    table = pd.concat(
        build_label_table(labels).assign(annotator=name) for name, labels in zip("ab", label_lists, strict=True)
    )
    result = gtkit.agree(table, by="annotator")
    assert result.metrics["kappa"] == pytest.approx(cohen_kappa_score(label_lists[0][:3], label_lists[1][:3]))
    assert result.counts == {"objects": 3, "unanimous": 2, "disputes": 1, "decided": 0, "consensus": 4}


def test_class_filter_keeps_the_images_of_other_classes():
    result = run_agree(["cat", "cat", "dog", "ant"], ["cat", "dog", "ant", "ant"], classes="cat")
    assert result.metrics["kappa"] == pytest.approx(cohen_kappa_score([1, 1, 0, 0], [1, 0, 0, 0]))


def test_one_image_with_two_labels_requires_multi_label():
    labels = ["cat", "dog"] * 4
    with assert_input_error("repeated-image", "--multi-label"):
        run_agree([*labels, ["cat", "dog"]], [*labels, "cat"])
    assert run_agree([*labels, ["cat", "dog"]], [*labels, "cat"], multi_label=True).metrics["same_label"] == 17 / 18
    assert run_agree([*labels, ["cat", "cat"]], [*labels, "cat"]).metrics["same_label"] == 1


def test_missing_image_is_ambiguous_with_several_labels():
    with assert_input_error("missing-images", "--all-images"):
        run_agree([["cat", "dog"], "cat"], [["cat", "dog"], None])


def test_set_with_boxes_is_rejected(write_file):
    with assert_input_error("no-boxes", "t.json"):
        gtkit.agree(write_file(build_coco(build_record(A)), "t.json"), build_label_table(["cat"]))


@pytest.mark.parametrize("lang", ["en", "es"])
def test_decisions_override_the_consensus_table(tmp_path, lang):
    label_lists = ["cat", "dog", "dog", "ant"], ["cat", "dog", "cat", "cat"], ["cat", "cat", "cat", "cat"]
    path, consensus_path = tmp_path / "report.xlsx", tmp_path / "consensus.csv"
    run_agree(*label_lists, lang=lang).save(path)
    workbook = openpyxl.load_workbook(path)
    sheet, header, no_label = {
        "en": ("Disputes", "Decision", "(no label)"),
        "es": ("Desacuerdos", "Decisión", "(sin etiqueta)"),
    }[lang]
    header_cell = find_cell(workbook[sheet], header)
    header_cell.offset(row=2).value, header_cell.offset(row=3).value = "dog", no_label
    workbook.save(path)
    result = run_agree(*label_lists, decisions=path, consensus=consensus_path)
    result.save()
    expected = ["image,label", "0.jpg,cat", "1.jpg,dog", "2.jpg,dog", "3.jpg,"]
    assert consensus_path.read_text("utf-8-sig").splitlines() == expected
    with assert_input_error("bad-output", ".csv"):
        result.save_consensus(tmp_path / "consensus.json")


def test_consensus_table_escapes_only_formulas(tmp_path):
    run_agree(["-1", "=A1"], ["-1", "=A1"]).save_consensus(tmp_path / "consensus.csv")
    assert (tmp_path / "consensus.csv").read_text("utf-8-sig").splitlines()[1:] == ["0.jpg,-1", "1.jpg,'=A1"]


@pytest.mark.parametrize("multi_label", [False, True])
def test_reports_do_not_refer_to_boxes(tmp_path, validate_schema, multi_label):
    result = run_agree(["cat", "dog", "dog", "dog"], ["cat", "dog", "cat", "cat"], multi_label=multi_label)
    result.save(*(tmp_path / f"report.{suffix}" for suffix in ("xlsx", "html", "csv")))
    assert validate_schema("agree", result.to_dict())["unit"] == ("label" if multi_label else "image")
    assert find_box_terms(tmp_path / "report.xlsx") == []
    assert "agree on 2 of 4 images" in result.report.summary.blocks[0].text
