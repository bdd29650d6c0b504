"""The Markdown summary, checked by rendering it."""

import re
from dataclasses import replace

import lxml.html
import numpy as np
import pytest
from markdown_it import MarkdownIt
from support.builders import STREET, A, B, assert_input_error, build_coco, build_record

import gtkit
from gtkit.reporting.model import Column, Sheet, Table, Text
from gtkit.writers.markdown import format_markdown

NAMES = [
    "a|b", "a\\|b", "`x`", "``@x``", "<img src=x>", "</details>", "<!-- x", "[x](http://x.test)", "![x](y)", "*x* _y_",
    "~~x~~", "@octocat", "@org/team", "#123", "GH-1", "a/b#1", ":cat:", "$x^2$", "www.x.test", "&amp;", "x\\", "1. x",
    "- x", "> x", "# x", "===", "[^1]", "猫",
]  # fmt: skip
# What GitHub transforms in text outside code.
GITHUB_SYNTAX = re.compile(r"@\w|#\d|GH-\d|:\w+:|\$|://|www\.")


def render_markdown(text):
    return lxml.html.fromstring(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def list_rows(document):
    return [[cell.text_content() for cell in row] for row in document.iter("tr")]


@pytest.fixture
def build_result(write_file):
    def build_result(classes, **options):
        """Each class has two objects, of which one is found."""
        truth = build_coco(classes=classes)
        categories = range(1, len(classes) + 1)
        records = [build_record(box, category=category) for category in categories for box in (A, B)]
        truth["annotations"] = [record | {"id": index} for index, record in enumerate(records, 1)]
        predictions = [build_record(A, 0.9, category) for category in categories]
        return gtkit.evaluate(write_file(truth), write_file(predictions), **options)

    return build_result


def replace_summary(result, blocks, title="Title"):
    result.report.summary = Sheet("Summary", title, blocks)
    return result.report


def test_summary_has_metrics_and_class_table(build_result):
    text = format_markdown(build_result(["cat", "dog"]).report)
    rows = list_rows(render_markdown(text))
    assert rows[0][3] == "Mean average precision (mAP)"
    assert rows[1][:3] == ["100.0%", "50.0%", "66.7%"]
    assert ["dog", "2", "100.0%", "50.0%", "66.7%", "0.505", "0.505"] in rows  # 51 of COCO's 101 recall points
    assert text.index("| dog |") < text.index("<details>") < text.index("AR100")


def test_class_names_render_as_text(build_result):
    names = [f"{name} {index}" for index, name in enumerate(NAMES)]
    document = render_markdown(format_markdown(build_result([*names, "two\nlines"]).report))
    assert {row[0] for row in list_rows(document) if len(row) == 7} == {"Class", *names, "two\\nlines"}
    assert not document.xpath("//a | //img | //s")
    assert not GITHUB_SYNTAX.search(" ".join(document.xpath("//text()[not(ancestor::code)]")))


@pytest.mark.parametrize("name", NAMES)
def test_paragraphs_and_titles_render_as_text(build_result, name):
    table = Table("long", [Column("count", "Count", "count", np.arange(20))], name)
    report = replace_summary(build_result(["cat"]), [Text(name, "lead"), Text(name), table], name)
    document = render_markdown(format_markdown(report))
    elements = document.xpath("//h2 | //p | //summary")[:4]
    assert [(element.tag, element.text_content()) for element in elements] == [
        (tag, name) for tag in ("h2", "p", "p", "summary")
    ]
    assert not GITHUB_SYNTAX.search(" ".join(document.xpath("//text()[not(ancestor::code)]")))


@pytest.mark.parametrize("table_count", [1, 12])
def test_size_is_below_comment_limit(build_result, table_count):
    table = Table("", [Column.from_text("name", "Name", ["`" * 500] * 150)] * 4)
    blocks = [Text("*" * 100_000), *(replace(table, title=f"Table {index}") for index in range(table_count))]
    text = format_markdown(replace_summary(build_result(["cat"]), blocks))
    assert len(text.encode()) < 65_536
    assert text.count("<details>") == text.count("</details>") > 0
    assert "of 150 rows" in text
    assert ("too long for a comment" in text) == (table_count > 1)


def test_output_follows_lang(run_cli, tmp_path):
    path = tmp_path / "report.md"
    assert (
        run_cli("evaluate", STREET / "truth.json", STREET / "detections.json", "--lang", "es", "-o", path).exit_code
        == 0
    )
    text = path.read_text("utf-8")
    assert "## Informe de detección" in text
    assert re.search(r"\d,\d%", text)
    assert not re.search(r"\d\.\d%|Precision|Value", text)


@pytest.mark.parametrize("template", ["# My project\n", "# Results\n\n{report}", "{report}\nMy notes\n"])
def test_foreign_or_extended_file_is_not_replaced(build_result, tmp_path, template):
    result, path = build_result(["cat"]), tmp_path / "README.md"
    result.save(path)
    result.save(path)
    text = template.format(report=path.read_text("utf-8"))
    path.write_text(text, "utf-8")
    with assert_input_error("bad-output", "gtkit did not write"):
        result.save(tmp_path / "report.json", path)
    assert path.read_text("utf-8") == text
    assert not (tmp_path / "report.json").exists()
