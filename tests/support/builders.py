"""Builders of small inputs, and shared assertions. Boxes are continuous corners."""

from contextlib import contextmanager
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

import gtkit

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "samples"
STREET = SAMPLES / "street"
A, B, C = (10, 10, 50, 50), (100, 10, 140, 50), (200, 10, 240, 50)


def build_record(corners, score=None, category=1, image=1, **fields):
    left, top, right, bottom = corners
    record = {"image_id": image, "category_id": category, "bbox": [left, top, right - left, bottom - top], **fields}
    return record if score is None else record | {"score": score}


def build_coco(*boxes, classes=("cat",), images=1):
    names = [f"{number}.jpg" for number in range(1, images + 1)] if isinstance(images, int) else images
    return {
        "images": [{"id": n, "file_name": name, "width": 640, "height": 480} for n, name in enumerate(names, 1)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(classes, 1)],
        "annotations": [{"id": n} | (b if isinstance(b, dict) else build_record(b)) for n, b in enumerate(boxes, 1)],
    }


def build_voc_object(corners, name="cat", extra=""):
    """Write `corners` unchanged, so they are 1-based and inclusive."""
    sides = "".join(f"<{tag}>{v}</{tag}>" for tag, v in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True))
    return f"<object><name>{escape(name)}</name>{extra}<bndbox>{sides}</bndbox></object>"


def build_voc(*objects, filename="1.jpg"):
    return f"<annotation><filename>{filename}</filename>{''.join(objects)}</annotation>"


def build_csv(header, *rows):
    """Tuples within a row are flattened into several cells."""
    cells = ([part for cell in row for part in (cell if isinstance(cell, tuple) else [cell])] for row in rows)
    return "\n".join([header, *(",".join(map(str, row)) for row in cells)]) + "\n"


def get_counts(result):
    return tuple(result.counts[key] for key in ("tp", "fp", "fn", "tn") if result.counts[key] is not None)


def get_finding_codes(result):
    return {finding.code for finding in result.findings}


@contextmanager
def assert_input_error(code, *phrases):
    with pytest.raises(gtkit.InputError) as caught:
        yield
    assert caught.value.finding.code == code
    assert caught.value.finding.remedy
    for phrase in phrases:
        assert phrase in str(caught.value)
