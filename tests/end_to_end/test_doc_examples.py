"""The commands and programs that the docs show, run as a reader would run them."""

import re
import shlex
import shutil

import pytest
from support.builders import ROOT, SAMPLES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, run_cli, tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    for line in "".join(extract_code_blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if command := re.search(r"(?:^|\.venv/bin/)gtkit (.*?)(?:# exit (\d))?$", line):
            run = run_cli(*shlex.split(command[1], comments=True))
            assert run.exit_code == int(command[2] or 0), (line, run.stderr)
    namespace = {}
    for program in extract_code_blocks(page, "python"):
        exec(program, namespace)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_readme_links_every_page():
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in PAGES[0].read_text("utf-8")] == []


def test_ci_runs_readme_test_command():
    (command,) = [line for line in "".join(extract_code_blocks(PAGES[0], "sh")).splitlines() if "pytest" in line]
    assert command in map(str.strip, (ROOT / ".ci" / "run").read_text().splitlines())
