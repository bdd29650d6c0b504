"""Spanish reports: all report text is translated, and no user data is."""

import json
import re
import string
import subprocess
import sys
import zipfile
from functools import cache
from string import Formatter

import lxml.html
import openpyxl
import pytest
from lxml import etree
from support.builders import ROOT, SAMPLES, STREET, A, B, C, assert_input_error, build_coco, build_record
from support.workbooks import find_value_cell, read_table_rows, recalculate_workbooks

import gtkit
from gtkit.i18n.extraction import extract_catalog, needs_translation
from gtkit.i18n.message import _, make_catalog_key
from gtkit.reporting.localization import Language, load_language

SPANISH = load_language("es")
DETECTIONS = STREET / "truth.json", STREET / "detections.json"
WINDOWS = SAMPLES / "pedestrians" / "truth.json", SAMPLES / "pedestrians" / "windows.csv"
COMMANDS = [
    "evaluate street/truth.json street/detections.json --images street/pictures --require recall>=0.9 --require *:fp<9 "
    "--score precision>=0.999 --per-class --by class --max-rows 5",
    "evaluate street/truth.json street/models/small.json --score best-f1 --advise recall>=0.99 --class car",
    "evaluate shapes/truth.json shapes/masks.json --geometry mask --require tp>1",
    "evaluate formats/truth/open-images formats/truth/coco.json",
    "windows street/truth.json street/windows.csv --class pedestrian --nms 0.3 --unsure 0.3 --iou 0.7",
    "windows pedestrians/truth.json pedestrians/windows.csv",
    "windows stop-signs/truth.json stop-signs/verdicts.csv",
    "compare street/truth.json street/models --resamples 100 --require recall>=0.7 --images street/pictures",
    "agree labellers --quorum 2",
    "diff versions/v1.json versions/v2.json",
    "check shapes/faulty.json",
    "check street/voc street/detections.json --images street/pictures",
]
UNTRANSLATED = (
    "AP mAP AR FP FN IoU SHA COCO Pascal VOC Open Images CSV gtkit Cls Loc Both Dupe Bkg Miss None best-f1 lowest-cost "
    "precision>= recall>= fp<"
)
# Commands, options, hashes, dispute keys, quoted fields, the JSON parser's words, and the keys given to --require.
VERBATIM = (
    r"^gtkit .*|--[-a-z]+(?: from-1| stems)?|[0-9a-f]{64}|^d\d[-0-9a-f]+$|'\w+'|Expected `.*`"
    r"|(?<=[:;] )(?:recall|tp|fp) "
)


def get_format_specs(template):
    """Return each placeholder of `template` with its format spec, except plural choices, which vary by language."""
    return {
        (name, spec) for _literal, name, spec, _conversion in Formatter().parse(template) if name and "|" not in spec
    }


def get_placeholder_names(template):
    return {name for _literal, name, _spec, _conversion in Formatter().parse(template) if name}


def test_catalog_matches_source_templates():
    templates = {make_catalog_key(entry.id, entry.context): entry.id for entry in extract_catalog() if entry.id}
    required_keys = {key for key, template in templates.items() if needs_translation(template)}
    assert sorted(required_keys - set(SPANISH.translations)) == []
    assert sorted(set(SPANISH.translations) - set(templates)) == []


def test_context_selects_translation():
    assert SPANISH(_("Missed", context="an object")) == "No detectado"
    assert SPANISH(_("Missed", context="by an annotator")) == "Omitidos"
    assert SPANISH(_("Missed", context="not in the catalog")) == "Missed"


def test_numbers_use_catalog_separators():
    assert SPANISH(_("{value:,.1f}", 1234.5)) == "1\u00a0234,5"


def test_option_error_is_translatable():
    with pytest.raises(gtkit.InputError) as raised:
        gtkit.evaluate(*DETECTIONS, miss_cost=0)
    finding = SPANISH.translate_blocks(raised.value.finding)
    assert (finding.message, finding.remedy) == ("--miss-cost es 0.", "Indique un número mayor que 0.")


def test_english_run_does_not_import_babel():
    program = "import sys, gtkit; str(gtkit.evaluate(*sys.argv[1:])); sys.exit('babel' in sys.modules)"
    subprocess.run([sys.executable, "-c", program, *DETECTIONS], cwd=ROOT, check=True)


def test_translations_preserve_placeholders():
    pairs = SPANISH.translations.items()
    assert [
        key
        for key, text in pairs
        if get_format_specs(key) != get_format_specs(text) or get_placeholder_names(text) - get_placeholder_names(key)
    ] == []


def pseudolocalize(template):
    """Replace the ASCII letters of `template` outside its placeholders with fullwidth ones."""
    fullwidth = {ord(letter): ord(letter) + 0xFEE0 for letter in string.ascii_letters}
    parts = re.split(r"(\{\w+(?=[^}]*\|)|\{[^}]*\})", template)
    return "".join(part if part.startswith("{") else part.translate(fullwidth) for part in parts)


def iter_workbook_texts(path):
    with zipfile.ZipFile(path) as workbook:
        for name in workbook.namelist():
            if re.search(r"sharedStrings|workbook\.xml$|/(chart|drawing|sheet)\d+\.xml$", name):
                xpath = "//*[local-name()='t' or local-name()='v']/text() | //@descr | //@error | //*[@sheetId]/@name"
                yield from etree.fromstring(workbook.read(name)).xpath(xpath)


def iter_page_texts(path):
    page = lxml.html.parse(path)
    yield from page.xpath("//text()[not(parent::script or parent::style)] | //@aria-label | //@placeholder")
    data = json.loads(page.xpath("//*[@id='data']/text()")[0])
    yield from (re.sub(r"\{\w+\}", "", text) for key, text in data["messages"].items() if key != "language")
    for block in data["blocks"]:
        if isinstance(block, list):
            yield from (text for column in block for text in column["texts"])
        elif "thumbnails" in block:
            yield from (text for card in block["thumbnails"] for text in card[0])
            yield from (title for title, *_style in block["legend"])


@cache
def collect_sample_names():
    """Return the names of the samples' files, images and classes."""
    texts = " ".join(path.read_text("utf-8") for path in SAMPLES.glob("*/*.json"))
    files = [name for path in SAMPLES.glob("*/**/*") for name in (path.name, path.stem, path.parent.name)]
    return {*re.findall(r'"(?:file_)?name": ?"([^"]+)"', texts), *files} - {"truth", "predictions", "text", "table"}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: " ".join(command.split()[:3]))
def test_all_report_text_is_translated(command, run_cli, tmp_path, monkeypatch):
    pseudo_language = Language("es", {key: pseudolocalize(text) for key, text in SPANISH.translations.items()})
    monkeypatch.setattr("gtkit.commands.result.load_language", lambda code: pseudo_language)
    monkeypatch.chdir(SAMPLES)
    workbook, page, data = (tmp_path / f"r.{suffix}" for suffix in ("xlsx", "html", "json"))
    run = run_cli(*command.split(), "--lang", "es", "-o", workbook, "-o", page, "-o", data)
    assert run.exit_code < 2, run.stderr
    codes = [finding["code"] for finding in json.loads(data.read_text())["findings"]]
    exempt_words = sorted(
        {*UNTRANSLATED.split(), *collect_sample_names(), *codes, *command.split()}, key=len, reverse=True
    )
    exempt = re.compile(rf"{VERBATIM}|(?<![A-Za-z])(?:{'|'.join(map(re.escape, exempt_words))})(?![a-z])")
    texts = {*iter_workbook_texts(workbook), *iter_page_texts(page), *run.stdout.splitlines()}
    assert len(texts) > 50
    untranslated = {word: text for text in texts for word in re.findall("[A-Za-z]{2,}", exempt.sub("", text))}
    assert not untranslated


def test_spanish_report_uses_textbook_terms(tmp_path):
    result = gtkit.windows(*WINDOWS, lang="es")
    workbook, page = result.save(tmp_path / "r.xlsx", tmp_path / "r.html")
    terms = ["matriz de confusión", "verdaderos positivos", "falsos negativos", "exactitud", "precisión"]
    terms += ["sensibilidad", "especificidad"]
    for text in (" ".join(iter_workbook_texts(workbook)), " ".join(iter_page_texts(page)), result._repr_html_()):
        assert [term for term in terms if term not in text.lower()] == []
    assert (
        "reales positivos"
        in find_value_cell(openpyxl.load_workbook(workbook)["Acerca de"], "Verdaderos positivos (VP)").value
    )
    assert '<html lang="es">' in page.read_text("utf-8")


def test_terminal_output_follows_lang(run_cli):
    run = run_cli("evaluate", *DETECTIONS, "--lang", "es", "--class", "car", "--score", "recall>=1")
    assert re.search(r"Sensibilidad +\d+,\d%", run.stdout)
    assert re.search("Advertencia: .*Ningún umbral cumple", run.stderr)
    assert "Check the path." not in run_cli("check", "absent.json", "--lang", "es").stderr
    with assert_input_error("bad-option", "--lang", "'es'"):
        gtkit.check(DETECTIONS[0], lang="fr")


def test_json_and_csv_are_not_translated(tmp_path):
    english, spanish = (gtkit.evaluate(*DETECTIONS, lang=lang) for lang in ("en", "es"))
    assert spanish.to_dict() == english.to_dict() | {"command": english.to_dict()["command"] + " --lang es"}
    english_paths, spanish_paths = english.save(tmp_path / "en" / "r.csv"), spanish.save(tmp_path / "es" / "r.csv")
    assert {path.name: path.read_bytes() for path in english_paths} == {
        path.name: path.read_bytes() for path in spanish_paths
    }


def test_user_text_equal_to_template_is_not_translated(write_file, tmp_path):
    classes = ("Summary", "Background", "n/a")
    boxes = [build_record(corners, category=number) for number, corners in enumerate((A, B, C), 1)]
    truth, predictions = (
        write_file(build_coco(*boxes, classes=classes), "Precision"),
        write_file([build_record(A, 0.9, category=2)]),
    )
    (path,) = gtkit.evaluate(truth, predictions, lang="es").save(tmp_path / "r.xlsx")
    workbook = openpyxl.load_workbook(path)
    assert tuple(row["Clase"] for row in read_table_rows(workbook, "Classes")) == classes
    assert "imagen de Precision." in workbook["Resumen"]["A3"].value


def test_spanish_formulas_recalculate_to_stored_values(tmp_path):
    results = [gtkit.evaluate(*DETECTIONS, lang="es", score=1.05), gtkit.windows(*WINDOWS, lang="es")]
    paths = [result.save(tmp_path / f"{number}.xlsx")[0] for number, result in enumerate(results)]
    values = []
    for path, computed in zip(paths, recalculate_workbooks(paths, tmp_path), strict=True):
        stored = openpyxl.load_workbook(path, data_only=True)
        for sheet in openpyxl.load_workbook(path):
            coordinates = [cell.coordinate for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
            values += (expected := [stored[sheet.title][coordinate].value for coordinate in coordinates])
            assert [computed[sheet.title][coordinate].value for coordinate in coordinates] == pytest.approx(expected), (
                sheet.title
            )
    assert "n/d" in values
