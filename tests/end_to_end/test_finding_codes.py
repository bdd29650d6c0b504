"""Every finding code is documented and tested. The cases here cover the codes that no other test asserts."""

import re

import pytest
from support.builders import ROOT, A, B, assert_input_error, build_coco, build_csv, build_record, get_finding_codes
from support.generated import build_table, build_truth, generate_objects

import gtkit
from gtkit.core.finding_codes import FindingCode

TRUTH, RESULTS = build_coco(A, images=2), [build_record(A, 0.9)]
OBJECTS = generate_objects()
CORNERS = "image,xmin,ymin,xmax,ymax"
YOLO_LINE = "0 0.5 0.5 0.2 0.2\n"
LVIS_IMAGES = [image | {"neg_category_ids": []} for image in TRUTH["images"]]
MASK_SHAPE = {"label": "cat", "shape_type": "mask", "points": [[0, 0], [4, 4]], "mask": "AAAA"}


def build_case(code, command, files, *paths, **options):
    """`paths` are the arguments of `command`, and default to the names in `files`."""
    return pytest.param(code, command, files, paths or tuple(files), options, id=code)


@pytest.fixture
def run_case(write_file, tmp_path, monkeypatch):
    def run_case(command, files, paths, options):
        for name, content in files.items():
            write_file(content, name)
        monkeypatch.chdir(tmp_path)
        return getattr(gtkit, command)(*paths, **options)

    return run_case


ERROR_CASES = [
    build_case("ambiguous-number", "load", {"t.csv": 'image,x,y,w,h\n1.jpg,"1,234",1,5,5\n'}),
    build_case(
        "bad-mask",
        "evaluate",
        {"t.json": {"imagePath": "1.jpg", "imageWidth": 9, "imageHeight": 9, "shapes": [MASK_SHAPE]}},
        "t.json",
        "t.json",
        geometry="mask",
    ),
    build_case("bad-names", "load", {"t/1.txt": YOLO_LINE, "names.yaml": "names: [a"}, "t", names="names.yaml"),
    build_case("bad-zip", "load", {"t.zip": b"PK\x03\x04 truncated"}),
    build_case("empty-file", "load", {"t.json": ""}),
    build_case(
        "several-datasets",
        "load",
        {
            "data.yaml": "val: ../images/val\nnames: [a]",
            "labels/val/1.txt": YOLO_LINE,
            "copy/data.yaml": "val: ../images/val\nnames: [a]",
            "copy/labels/val/1.txt": YOLO_LINE,
        },
        "copy/data.yaml",
    ),
    build_case("no-boxes", "evaluate", {"t.json": TRUTH, "p.csv": "image,score\n1.jpg,0.9\n"}),
    build_case("no-scores", "evaluate", {"t.json": TRUTH, "p.json": TRUTH}, score=0.5),
    build_case("not-coco", "load", {"t.json": {"images": [], "licenses": []}}),
    build_case(
        "not-voc",
        "load",
        {"t/1.xml": "<annotation><filename>1.jpg</filename></annotation>", "t/2.xml": "<html><object/></html>"},
        "t",
    ),
    build_case(
        "several-sets",
        "evaluate",
        {"t.json": TRUTH, "p.csv": build_csv(f"{CORNERS},model", ("1.jpg", A, "a"), ("1.jpg", A, "b"))},
    ),
    build_case(
        "unknown-encoding",
        "evaluate",
        {
            "t.json": build_coco(A, classes=["汽车"]),
            "p.csv": build_csv(f"{CORNERS},class", ("1.jpg", A, "汽车")).encode("gbk"),
        },
    ),
]
FINDING_CASES = [
    build_case(
        "all-accepted",
        "windows",
        {
            "t.json": build_coco(A),
            "p.csv": build_csv(f"{CORNERS},verdict", ("1.jpg", A, "yes"), *[("1.jpg", B, "yes")] * 50),
        },
    ),
    build_case(
        "confidence-in-answer",
        "windows",
        {"t.json": TRUTH, "p.csv": "image,verdict,score\n1.jpg,yes,0.9\n2.jpg,no,0.9\n"},
        score_meaning="answer",
    ),
    build_case("empty-images", "load", {"t/1.txt": YOLO_LINE, "list.txt": "1\n2\n"}, "t", image_set="list.txt"),
    build_case(
        "extra-images",
        "evaluate",
        {"t.json": TRUTH, "p.csv": build_csv(CORNERS, ("1.jpg", A), ("other.jpg", A))},
        unknown_images="skip",
    ),
    build_case(
        "lone-annotator", "agree", {"a.json": TRUTH, "b.json": TRUTH, "c.json": build_coco(A, images=["other.jpg"])}
    ),
    build_case("negative-label", "windows", {"t.json": TRUTH, "p.csv": "image,label\n1.jpg,cat\n2.jpg,not_cat\n"}),
    build_case(
        "no-area",
        "evaluate",
        {"t.json": build_coco(A, build_record(B, area=0), images=2) | {"images": LVIS_IMAGES}, "p.json": RESULTS},
    ),
    build_case("other-baseline", "compare", {"t.json": TRUTH, "a.json": "{", "b.json": RESULTS, "c.json": RESULTS}),
    build_case(
        "own-class-ids",
        "compare",
        {"t.json": TRUTH, "a.json": RESULTS, "b.json": [build_record(A, 0.9, category=0)]},
        shift_ids=1,
    ),
    build_case("score-key", "evaluate", {"t.json": TRUTH, "p.json": [build_record(A, confidence=0.9)]}),
    build_case(
        "stem-ids",
        "evaluate",
        {"t.json": build_coco(A, images=["000123.jpg"]), "p.json": [build_record(A, 0.9, image=123)]},
    ),
    build_case("unknown-size", "evaluate", {"t/1.txt": YOLO_LINE}, "t", "t"),
    build_case(
        "unread-column",
        "evaluate",
        {"t.json": build_truth(OBJECTS), "p.csv": build_table(OBJECTS, "score,note", lambda *_: (0.9, "ok"))},
    ),
    build_case("unused-rename", "evaluate", {"t.json": TRUTH, "p.json": RESULTS}, rename="kitten=cat"),
    build_case(
        "unused-scores",
        "diff",
        {"t.json": TRUTH, "p.json": build_coco(build_record(A, 0.9), build_record(B, 0.1), images=2)},
    ),
]


@pytest.mark.parametrize(("code", "command", "files", "paths", "options"), ERROR_CASES)
def test_input_raises_code(run_case, code, command, files, paths, options):
    with assert_input_error(code):
        run_case(command, files, paths, options).to_dict()  # results are lazy


@pytest.mark.parametrize(("code", "command", "files", "paths", "options"), FINDING_CASES)
def test_input_reports_code(run_case, code, command, files, paths, options):
    assert code in get_finding_codes(run_case(command, files, paths, options))


def test_manual_lists_exactly_the_codes():
    documented_codes = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/findings.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(documented_codes) == sorted(FindingCode)


def test_every_code_occurs_in_a_test():
    test_source = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [code for code in FindingCode if f'"{code}"' not in test_source] == []
