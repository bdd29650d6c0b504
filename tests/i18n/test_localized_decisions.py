"""Decisions are read back alike from a workbook in any language."""

import openpyxl
import pytest
from support.builders import A, B, C, assert_input_error, build_coco, build_record, get_finding_codes
from support.workbooks import find_cell

import gtkit
from gtkit.commands.decision_workbook import ACCEPT, DECISION, NO_OBJECT, PROPOSED, list_spellings
from gtkit.reporting.localization import load_language

D = (300, 10, 340, 50)
SHEET_AND_COLUMN_NAMES = {"en": ("Disputes", "Decision"), "es": ("Desacuerdos", "Decisión")}


def write_annotator_sets(write_file, classes=("cat", "dog"), names="abc"):
    """Write three sets: all have A, two of three give B the first class, only the first has C, and the last lacks D."""
    record_lists = [(A, B, C, D), (A, B, D), (A, build_record(B, category=2))]
    return {
        name: write_file(build_coco(*records, classes=classes), f"{name}.json")
        for name, records in zip(names, record_lists, strict=True)
    }


def write_decisions(sets, path, lang, select_decisions, column_name=None, column_offset=0):
    """Save a workbook whose decisions on B, C and D are `select_decisions(dropdown_choices)`."""
    workbook = openpyxl.load_workbook(gtkit.agree(sets, lang=lang).save(path)[0])
    sheet = workbook[SHEET_AND_COLUMN_NAMES[lang][0]]
    (dropdown,) = sheet.data_validations.dataValidation
    lists, cells = dropdown.formula1.lstrip("=").split("!")
    header = find_cell(sheet, SHEET_AND_COLUMN_NAMES[lang][1])
    for row, decision in enumerate(
        select_decisions([cell.value for (cell,) in workbook[lists.strip("'")][cells]]), header.row + 1
    ):
        sheet.cell(row, header.column + column_offset, decision)
    header.value = column_name or header.value
    workbook.save(path)
    return path


def get_consensus_objects(result):
    labels = result.consensus
    return sorted(
        zip(labels.xywh[:, 0].tolist(), (labels.classes.display_names[row] for row in labels.label), strict=True)
    )[1:]


@pytest.mark.parametrize("column_name", [None, "Mine"])
@pytest.mark.parametrize("read_language", SHEET_AND_COLUMN_NAMES)
@pytest.mark.parametrize("write_language", SHEET_AND_COLUMN_NAMES)
def test_decisions_round_trip_between_languages(write_file, tmp_path, write_language, read_language, column_name):
    sets = write_annotator_sets(write_file)
    path = write_decisions(
        sets, tmp_path / "r.xlsx", write_language, lambda choices: [choices[3], choices[0], choices[1]], column_name
    )
    for iteration in range(2):  # the second time, from the workbook that the first wrote
        result = gtkit.agree(sets, decisions=path, lang=read_language)
        assert (get_consensus_objects(result), result.counts["decided"]) == ([(100, "dog")], 3)
        assert not {"edited-proposals", "no-decisions"} & set(get_finding_codes(result))
        (path,) = result.save(tmp_path / f"{iteration}.xlsx")


def test_spanish_proposal_is_decision_only_if_edited(write_file, tmp_path):
    sets = write_annotator_sets(write_file)
    untouched = gtkit.agree(sets, decisions=write_decisions(sets, tmp_path / "a.xlsx", "es", lambda _: []))
    assert untouched.counts["decided"] == 0
    edited = gtkit.agree(
        sets, decisions=write_decisions(sets, tmp_path / "b.xlsx", "es", lambda choices: [choices[1]], column_offset=-1)
    )
    assert get_consensus_objects(edited) == [(300, "cat")]
    assert "edited-proposals" in get_finding_codes(edited)


def test_spanish_decisions_ignore_case_and_spacing(write_file, tmp_path):
    sets = write_annotator_sets(write_file)
    path = write_decisions(
        sets, tmp_path / "r.xlsx", "es", lambda _: ["Según la propuesta", "(SIN  OBJETO)", "sin objeto"]
    )
    assert get_consensus_objects(gtkit.agree(sets, decisions=path)) == [(100, "cat")]


@pytest.mark.parametrize("name", ["(sin objeto)", "sin objeto", "(no object)", "Decisión"])
def test_user_names_may_equal_workbook_keywords(write_file, tmp_path, name):
    sets = write_annotator_sets(write_file, ("cat", name), ["Propuesta", "Decisión", "Imagen"])
    path = write_decisions(
        sets,
        tmp_path / "r.xlsx",
        "es",
        lambda choices: [next(choice for choice in choices[2:] if choice != "cat"), choices[0], choices[1]],
    )
    assert get_consensus_objects(gtkit.agree(sets, decisions=path)) == [(100, name)]


def test_spanish_decisions_are_not_overwritten(write_file, tmp_path):
    sets = write_annotator_sets(write_file)
    path = write_decisions(sets, tmp_path / "r.xlsx", "es", lambda choices: [choices[1]])
    with assert_input_error("holds-decisions"):
        gtkit.agree(sets).save(path)


@pytest.mark.parametrize("word", [PROPOSED, DECISION, ACCEPT, NO_OBJECT])
def test_reader_accepts_catalog_translations(word):
    assert load_language("es")(word) in list_spellings(word)[1:]
