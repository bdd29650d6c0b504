"""Write input files by relative path, for tests that change to a temporary directory."""

from pathlib import Path


def write_files(contents_by_path):
    for path, content in contents_by_path.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)
