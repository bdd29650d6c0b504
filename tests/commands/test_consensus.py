"""The consensus, and the workbook decisions that override it."""

import json

import openpyxl
import pytest
from support.builders import (
    SAMPLES,
    A,
    B,
    C,
    assert_input_error,
    build_coco,
    build_record,
    build_voc,
    build_voc_object,
    get_finding_codes,
)
from support.workbooks import find_cell, recalculate_workbooks

import gtkit

CLASSES = ("cat", "dog")
D = (300, 10, 340, 50)
KEYS = ("d1-b5cdc5-ee2aa31a4779-2eb1", "d1-b5cdc5-e1358f11994e-2eb1", "d1-b5cdc5-cd8fd733c96e-2eb1")


@pytest.fixture
def sets(write_file):
    """All drew A. B is a cat by two votes to one, only the first drew C, and the last missed D."""
    annotations = [(A, B, C, D), ((12, 10, 50, 54), B, D), ((16, 12, 52, 50), build_record(B, category=2))]
    return [
        write_file(build_coco(*records, classes=CLASSES, images=2), f"{name}.json")
        for name, records in zip("abc", annotations, strict=True)
    ]


@pytest.fixture
def write_decisions(sets, tmp_path):
    """Fill in the decisions on B, C and D, edit the sheet further, and return the workbook's path."""

    def write_workbook(*decisions, edit=lambda sheet, header_row, column: None):
        path = tmp_path / "filled.xlsx"
        path.unlink(missing_ok=True)
        workbook = openpyxl.load_workbook(gtkit.agree(sets).save(path)[0])
        header_cell = find_cell(workbook["Disputes"], "Decision")
        for row, decision in enumerate(decisions, header_cell.row + 1):
            workbook["Disputes"].cell(row, header_cell.column, decision)
        edit(workbook["Disputes"], header_cell.row, header_cell.column)
        workbook.save(path)
        return path

    return write_workbook


def list_objects(labels):
    rows = zip(labels.image, labels.label, labels.xywh.tolist(), strict=True)
    return sorted(
        (labels.images.display_names[image], *xywh, labels.classes.display_names[label]) for image, label, xywh in rows
    )


def summarize_consensus(result):
    return [(left, name) for _, left, *_, name in list_objects(result.consensus)]


DECISIONS, EXPECTED_CONSENSUS = ("dog", "cat", "(no object)"), [(12, "cat"), (100, "dog"), (200, "cat")]


def test_consensus_applies_quorum_and_median_box(sets):
    assert list_objects(gtkit.agree(sets).consensus)[0] == ("1.jpg", 12, 10, 38, 40, "cat")
    left_edges = {
        quorum: [left for left, _ in summarize_consensus(gtkit.agree(sets, quorum=quorum))] for quorum in (None, 1, 3)
    }
    assert left_edges == {None: [12, 100, 300], 1: [12, 100, 200, 300], 3: [12, 100]}


@pytest.mark.parametrize("name", ["out.json", "out"])
def test_consensus_round_trips(write_file, tmp_path, name):
    images, classes = ["day 1/x.jpg", "day 1/x.png", "día/y.jpg", "empty.jpg"], ("stop & go", "=1+1")
    boxes = [
        build_record((10.25, 0, 50, 50.5), ignore=1),
        build_record(B, category=2, image=2),
        build_record(C, image=3),
    ]
    paths = [write_file(build_coco(*boxes, classes=classes, images=images)) for _ in "ab"]
    gtkit.agree(paths, consensus=tmp_path / name).save()
    reloaded = gtkit.load(tmp_path / name)
    assert list_objects(reloaded) == list_objects(gtkit.load(paths[0]))
    assert (sorted(reloaded.images.display_names), reloaded.ignored.sum()) == (images, 1)
    assert reloaded.images.sizes.tolist() == [[640, 480]] * 4


def test_consensus_preserves_ids_shared_by_all_sets(write_file, tmp_path):
    dataset = build_coco(build_record(A, image=7, category=3))
    dataset["images"][0]["id"], dataset["categories"][0]["id"] = 7, 3
    (path,) = gtkit.agree(write_file(dataset), write_file(dataset)).save_consensus(tmp_path / "out.json")
    assert json.loads(path.read_text())["annotations"][0].items() >= {"image_id": 7, "category_id": 3}.items()


def test_consensus_never_overwrites_input_or_escapes_output_directory(sets, write_file, tmp_path):
    result = gtkit.agree(sets)
    result.save_consensus(tmp_path / "voc")
    with assert_input_error("bad-output", "inputs"):
        result.save_consensus(sets[0])
    with assert_input_error("bad-output", "inputs"):
        gtkit.agree(tmp_path / "voc", sets[0]).save_consensus(tmp_path / "voc" / "inner")
    traversal_input = write_file(build_coco(A, images=["../../up.jpg"]))
    write_file(build_voc(), "voc/other.xml")
    with assert_input_error("bad-output", "did not write", "other.xml"):
        gtkit.agree(traversal_input, traversal_input).save_consensus(tmp_path / "voc")
    gtkit.agree(traversal_input, traversal_input).save_consensus(tmp_path / "deep" / "er")
    assert [path.is_relative_to(tmp_path / "deep" / "er") for path in tmp_path.rglob("up.xml")] == [True]


def test_decisions_are_independent_of_input_order(sets, write_decisions):
    path = write_decisions(*DECISIONS)
    assert (
        summarize_consensus(gtkit.agree(sets, decisions=path))
        == summarize_consensus(gtkit.agree(sets[::-1], decisions=path))
        == EXPECTED_CONSENSUS
    )


def test_free_text_and_accepted_proposals_are_parsed(sets, write_decisions):
    result = gtkit.agree(sets, decisions=write_decisions(" DOG ", "(as proposed)", "No object"), quorum=1)
    assert summarize_consensus(result) == [(12, "cat"), (100, "dog")]
    assert "no-decisions" in get_finding_codes(gtkit.agree(sets, decisions=write_decisions()))


def reverse_rows(sheet, header_row, _):
    rows = list(sheet.iter_rows(min_row=header_row + 1))
    for row, values in zip(rows, [[cell.value for cell in row] for row in rows][::-1], strict=True):
        for cell, value in zip(row, values, strict=True):
            cell.value = value
    sheet.row_dimensions[header_row + 1].hidden = True


def rename_headers(sheet, header_row, _):
    sheet.title = "Disputas"
    for cell in sheet[header_row]:
        cell.value = f"Columna {cell.column}"


def add_notes(sheet, header_row, column):
    sheet.insert_cols(column + 1)
    sheet.cell(header_row + 1, column + 1, "ask again")
    sheet.insert_rows(header_row + 2)


@pytest.mark.parametrize("edit", [reverse_rows, rename_headers, add_notes])
def test_decisions_are_read_after_sheet_edits(sets, write_decisions, edit):
    assert (
        summarize_consensus(gtkit.agree(sets, decisions=write_decisions(*DECISIONS, edit=edit))) == EXPECTED_CONSENSUS
    )


def test_libreoffice_preserves_decisions_and_formula_values(sets, write_decisions, tmp_path):
    reports = [
        *gtkit.agree(SAMPLES / "labellers" / "*.json").save(tmp_path / "agree.xlsx"),
        *gtkit.diff(*sorted((SAMPLES / "versions").iterdir())).save(tmp_path / "diff.xlsx"),
    ]
    _, *computed = recalculate_workbooks([write_decisions(*DECISIONS), *reports], tmp_path)
    assert summarize_consensus(gtkit.agree(sets, decisions=tmp_path / "computed" / "bare-0.xlsx")) == EXPECTED_CONSENSUS
    for path, workbook in zip(reports, computed, strict=True):
        stored, formulas = (openpyxl.load_workbook(path, data_only=values) for values in (True, False))
        formula_cells = [
            (sheet.title, cell.coordinate)
            for sheet in formulas
            for row in sheet.rows
            for cell in row
            if cell.data_type == "f"
        ]
        assert len(formula_cells) > 10
        expected = [stored[name][address].value for name, address in formula_cells]
        assert [workbook[name][address].value for name, address in formula_cells] == pytest.approx(expected)


def test_version_1_workbook_is_readable(sets, tmp_path):
    """The keys are a stored format, so they are hard-coded here."""
    workbook = openpyxl.Workbook()
    workbook.active.append(["Proposed", "Decision", "Key"])
    for decision, key in zip(DECISIONS, KEYS, strict=True):
        workbook.active.append(["cat", decision, key])
    workbook.save(tmp_path / "old.xlsx")
    assert summarize_consensus(gtkit.agree(sets, decisions=tmp_path / "old.xlsx")) == EXPECTED_CONSENSUS


def test_invalid_decisions_raise(sets, write_decisions):
    def delete_key(sheet, header_row, column):
        sheet.cell(header_row + 1, column + 1).value = None

    def repeat_key(sheet, header_row, column):
        sheet.cell(header_row + 2, column + 1, sheet.cell(header_row + 1, column + 1).value)

    def obscure_decision_column(sheet, header_row, column):
        rename_headers(sheet, header_row, column)
        sheet.insert_cols(column + 1)

    for decisions, edit, phrase in [
        (["dgo"], reverse_rows, "'dgo'"),
        (["=A1"], reverse_rows, "'=A1'"),
        ([0], reverse_rows, "'0'"),
        (["dog"], delete_key, "without a key"),
        (["dog", "cat"], repeat_key, "twice"),
        (["dog"], obscure_decision_column, "cannot be found"),
    ]:
        with assert_input_error("bad-decision", phrase):
            gtkit.agree(sets, decisions=write_decisions(*decisions, edit=edit))


def test_workbook_from_other_labels_raises_without_carry_over(sets, write_decisions, write_file):
    path = write_decisions(*DECISIONS)
    with assert_input_error("other-inputs", "no longer in dispute"):
        gtkit.agree(
            sets,
            decisions=write_decisions(
                *DECISIONS,
                edit=lambda sheet, header_row, column: sheet.cell(
                    header_row + 1, column + 1, KEYS[0].replace("-ee", "-00")
                ),
            ),
        )
    with assert_input_error("newer-format"):
        gtkit.agree(
            sets,
            decisions=write_decisions(
                edit=lambda sheet, header_row, column: sheet.cell(header_row + 1, column + 1, "d2" + KEYS[0][2:])
            ),
        )
    with assert_input_error("unreadable"):
        gtkit.agree(sets, decisions=sets[0])
    write_decisions(*DECISIONS)
    write_file(build_coco((16, 12, 52, 50), build_record(B, category=2), D, classes=CLASSES, images=2), "c.json")
    with assert_input_error("other-inputs", "--carry-over"):
        gtkit.agree(sets, decisions=path)
    result = gtkit.agree(sets, decisions=path, carry_over=True)
    assert summarize_consensus(result) == [*EXPECTED_CONSENSUS, (300, "cat")]
    assert "stale-decisions" in get_finding_codes(result)


def test_truncated_sheet_preserves_decisions(sets, write_decisions, tmp_path):
    result, path = gtkit.agree(sets, decisions=write_decisions(None, "(as proposed)", "Dog")), tmp_path / "next.xlsx"
    result.save(path, max_rows=1)
    result.save(path, max_rows=1)
    assert summarize_consensus(gtkit.agree(sets, decisions=path)) == [(12, "cat"), (100, "cat"), (300, "dog")]
    gtkit.agree(sets, decisions=write_decisions(None, None, "dog")).save(tmp_path / "short.xlsx", max_rows=1)
    reloaded_result = gtkit.agree(sets, decisions=tmp_path / "short.xlsx")
    assert reloaded_result.counts["decided"] == 1


def test_agree_does_not_overwrite_decisions(sets, write_decisions, run_cli, tmp_path):
    path = write_decisions("dog")
    expected = path.read_bytes()
    for options in ([], ["--decisions", path]):
        run = run_cli("agree", *sets, "-o", path, "--consensus", tmp_path / "out.json", *options)
        assert run.exit_code == 2
    assert path.read_bytes() == expected
    assert not (tmp_path / "out.json").exists()
    assert run_cli("agree", *sets, "-o", write_decisions()).exit_code == 0


def test_special_class_names_round_trip_through_workbook(write_file, tmp_path):
    classes = ("=1+1", "(no object)", "007", "tab\there", "Decision", "_x0041_", " a", "A")
    boxes = [build_record((50 * n, 10, 50 * n + 40, 50), category=n + 1) for n in range(len(classes))]
    sets = [
        write_file(build_coco(*boxes, classes=classes), "decision.json"),
        write_file(build_coco(classes=classes), "Key.json"),
    ]
    workbook = openpyxl.load_workbook(gtkit.agree(sets, quorum=1).save(tmp_path / "out.xlsx")[0])
    assert gtkit.agree(sets, decisions=tmp_path / "out.xlsx").counts["decided"] == 0
    header_cell = find_cell(workbook["Disputes"], "Decision")
    for row in workbook["Disputes"].iter_rows(min_row=header_cell.row + 1):
        row[header_cell.column - 1].value = row[header_cell.column - 3].value
    workbook.save(tmp_path / "out.xlsx")
    assert [name for _, name in summarize_consensus(gtkit.agree(sets, decisions=tmp_path / "out.xlsx"))] == list(
        classes
    )


def test_edited_proposal_counts_as_decision(sets, write_decisions):
    def edit_proposals(sheet, header_row, column):
        for row, text in enumerate(("dog", "cat", "dog"), header_row + 1):
            sheet.cell(row, column - 1, text)

    path = write_decisions(None, None, "(no object)", edit=edit_proposals)
    result = gtkit.agree(sets, decisions=path)
    assert (summarize_consensus(result), "edited-proposals" in get_finding_codes(result)) == (EXPECTED_CONSENSUS, True)
    with assert_input_error("holds-decisions", "3 decisions"):
        gtkit.agree(sets).save(path)
    assert gtkit.agree(sets, decisions=write_decisions(), quorum=1).counts["decided"] == 0


@pytest.mark.parametrize("command", ["evaluate", "compare", "diff", "check"])
def test_other_commands_do_not_overwrite_decisions(sets, write_decisions, run_cli, command):
    path = write_decisions("dog")
    expected = path.read_bytes()
    assert (run_cli(command, *sets[:2], "-o", path).exit_code, path.read_bytes()) == (2, expected)
    assert run_cli(command, *sets[:2], "-o", write_decisions()).exit_code == 0


@pytest.mark.parametrize("name", ["out.json", "out"])
def test_consensus_keeps_majority_flags(write_file, tmp_path, name):
    def write_voc(annotator, *flags):
        extras = (
            f"<truncated>{is_truncated}</truncated><occluded>{1 - is_truncated}</occluded>" for is_truncated in flags
        )
        return write_file(
            build_voc(*map(build_voc_object, (A, B), ["cat"] * 2, extras, strict=True)), f"{annotator}/1.xml"
        ).parent

    gtkit.agree(
        write_voc("a", 1, 1), write_voc("b", 1, 0), write_voc("c", 0, 0), write_file(build_coco(A, B))
    ).save_consensus(tmp_path / name)
    reloaded = gtkit.load(tmp_path / name)
    assert [list(map(int, reloaded.fields.get(flag))) for flag in ("truncated", "occluded")] == [[1, 0], [0, 1]]


def delete_proposals(sheet, header_row, column):
    sheet.delete_cols(column - 1)


def add_summary_sheet(sheet, header_row, column):
    summary_sheet = sheet.parent.create_sheet("Tally")
    summary_sheet.append(["Proposed", "Decision", "Count"])
    summary_sheet.append(["cat", "dog", 1])


def add_summary_columns(sheet, header_row, column):
    for offset, texts in enumerate([("Proposed", "cat"), ("Decision", "cat")], 3):
        for row, text in enumerate(texts, header_row):
            sheet.cell(row, column + offset, text)


def add_label_above_header(sheet, header_row, column):
    sheet.cell(header_row - 1, 1, "Decision")


def rename_decisions(sheet, header_row, column):
    sheet.cell(header_row, column, "Final")


@pytest.mark.parametrize(
    "edit", [delete_proposals, add_summary_sheet, add_summary_columns, add_label_above_header, rename_decisions]
)
def test_accepted_proposals_are_read_after_sheet_edits(sets, write_decisions, edit):
    result = gtkit.agree(sets, decisions=write_decisions("dog", "(as proposed)", None, edit=edit))
    assert (summarize_consensus(result), result.counts["decided"]) == ([(12, "cat"), (100, "dog"), (300, "cat")], 2)


def delete_decisions(sheet, header_row, column):
    sheet.delete_cols(column)


def repeat_decisions(sheet, header_row, column):
    sheet.cell(header_row, column + 2, "Decision")


@pytest.mark.parametrize(
    "edits",
    [
        [delete_decisions],
        [delete_decisions, rename_headers],
        [add_summary_columns, delete_decisions],
        [repeat_decisions],
    ],
)
def test_ambiguous_decision_column_raises(sets, write_decisions, edits):
    path = write_decisions("dog", edit=lambda *arguments: [edit(*arguments) for edit in edits])
    with assert_input_error("bad-decision", "cannot be found"):
        gtkit.agree(sets, decisions=path)


def test_decisions_without_keys_are_not_overwritten(sets, write_decisions):
    path = write_decisions("dog", edit=lambda sheet, header_row, column: sheet.delete_cols(column + 1))
    with assert_input_error("holds-decisions", "without a key"):
        gtkit.agree(sets).save(path)
