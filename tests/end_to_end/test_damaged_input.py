"""Oversized input, and valid files with seeded corruption, give a correct result or a specific `InputError`."""

import io
import json
import random
import re
import shutil
import struct
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest
from support.builders import SAMPLES, A, assert_input_error, build_coco, build_voc, build_voc_object

import gtkit
from gtkit.core import limits
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.formats.loading import load_input
from gtkit.options.input import InputOptions

FORMATS_DIRECTORY = SAMPLES / "formats"
ROUND_COUNT = 25
SAMPLE_NAMES = sorted(
    path.relative_to(FORMATS_DIRECTORY).as_posix()
    for side in ("truth", "predictions")
    for path in (FORMATS_DIRECTORY / side).iterdir()
)
COLUMNS = {"class": "kind", "score": "p"}
NUMBER_PATTERN = re.compile(rb"(?<![\w./-])\d+(\.\d+)?(?![\w./-])")
INVALID_TOKENS = [
    b"NaN",
    b"inf",
    b"null",
    b"",
    b"-",
    b"1e999",
    b"x",
    b"[]",
    b'"',
    b"\0",
    b"\xff",
    b"9" * 400,
    b"<",
    b"{}",
    b"\n",
]
PARSE_CODES = {
    ".json": {"bad-json", "bad-record"},
    ".jsonl": {"bad-json", "bad-header", "bad-cell"},
    ".csv": {"bad-table", "bad-header", "ragged-row"},
    ".txt": {"bad-line"},
    ".xml": {"bad-xml"},
    ".yaml": {"bad-names"},
    # A corrupted directory may hide the members.
    ".zip": {"bad-zip", "no-annotations", "unknown-format"},
    ".xlsx": {"bad-zip", "bad-table"},
    ".parquet": {"bad-table"},
}
VALUE_CODES = {"bad-number", "too-large", "score-needed"}
# A corrupted name still parses, and then matches nothing in the truth. The error names the input as a whole.
ALIGNMENT_CODES = {"unknown-class", "unknown-image", "unknown-encoding"}


def copy_sample(name, directory):
    """Copy the sample `name` into `directory`. Return the copy's path and its files."""
    source, path = FORMATS_DIRECTORY / name, directory / name.partition("/")[2]
    (shutil.copytree if source.is_dir() else shutil.copy)(source, path)
    return path, sorted(file for file in (path, *path.rglob("*")) if file.is_file())


def load_objects(path):
    annotations = gtkit.load(path, columns=COLUMNS, image_size="640x400")
    scores = [None] * len(annotations) if annotations.score is None else annotations.score.tolist()
    names = (
        [annotations.images.display_names[row] for row in annotations.image],
        [annotations.classes.display_names[row] for row in annotations.label],
    )
    return sorted(zip(*names, annotations.xywh.tolist(), scores, strict=True))


def corrupt_bytes(data, rng):
    offset, numbers = rng.randrange(len(data)), list(NUMBER_PATTERN.finditer(data))
    start, end = rng.choice(numbers).span() if numbers else (offset, offset)
    return rng.choice(
        [
            data[:offset],
            data[:offset] + data[offset + rng.randint(1, 20) :],
            data[:offset] + rng.choice(INVALID_TOKENS) + data[offset:],
            data[:offset] + bytes([rng.randrange(256)]) + data[offset + 1 :],
            data[:start] + rng.choice(INVALID_TOKENS) + data[end:],
            data[:start] + rng.choice(INVALID_TOKENS) + data[end:],
        ]
    )


def evaluate_or_get_error(path):
    """Evaluate `path` and return None, or return the finding of its `InputError`. Other exceptions propagate."""
    try:
        annotations = load_input(path, InputOptions(columns=COLUMNS), "labels", lenient=True)
        assert annotations.boxes is None or np.isfinite(annotations.boxes).all()
        annotations.fields.get(SEGMENTATION_FIELD), annotations.fields.get("other")
        result = gtkit.evaluate(
            FORMATS_DIRECTORY / "truth/coco.json",
            gtkit.load(
                path, columns=COLUMNS, names=FORMATS_DIRECTORY / "names.txt" if "coco" not in path.name else None
            ),
        )
        assert result.counts["tp"] <= 9  # computed lazily, so this may raise too
    except gtkit.InputError as error:
        return error.finding
    return None


def assert_error_locates_corruption(finding, path, corrupted_file):
    """Assert that `finding` has a code for the type of `corrupted_file`, a remedy, and a location within `path`."""
    assert finding.code in PARSE_CODES[corrupted_file.suffix] | VALUE_CODES | ALIGNMENT_CODES, finding
    assert finding.remedy, finding
    assert finding.file.startswith(str(path)), finding
    if path.is_dir() and finding.file == str(path) and finding.code in VALUE_CODES:
        # Values are validated after a directory's files are merged, so the image name identifies the file.
        assert corrupted_file.stem in finding.record, finding
    elif finding.code not in ALIGNMENT_CODES:
        assert corrupted_file.name in finding.file, finding


@pytest.mark.parametrize("name", SAMPLE_NAMES)
def test_corrupted_text_file_evaluates_or_raises_specific_error(name, tmp_path):
    rng, (path, files) = random.Random(name), copy_sample(name, tmp_path)
    error_count = 0
    for _ in range(ROUND_COUNT):
        data = (file := rng.choice(files)).read_bytes()
        file.write_bytes(corrupt_bytes(data, rng))
        if finding := evaluate_or_get_error(path):
            assert_error_locates_corruption(finding, path, file)
            error_count += 1
        file.write_bytes(data)
    assert error_count > 0


@pytest.mark.parametrize(
    "name",
    sorted(f"{group}/{path.name}" for group in ("datasets", "tools") for path in (FORMATS_DIRECTORY / group).iterdir()),
)
def test_corrupted_tool_or_dataset_file_converts_or_raises_input_error(name, tmp_path):
    rng, (path, files) = random.Random(name), copy_sample(name, tmp_path)
    for _ in range(ROUND_COUNT // 2):
        data = (file := rng.choice(files)).read_bytes()
        file.write_bytes(corrupt_bytes(data, rng))
        try:
            result = gtkit.convert(path, output=tmp_path / "out.json", image_size="640x400")
        except gtkit.InputError as error:
            finding = error.finding
        else:
            finding = None
            assert np.isfinite(result.annotations.xywh).all()
        assert finding is None or finding.remedy, finding
        file.write_bytes(data)


@pytest.mark.parametrize("extension", ["zip", "xlsx", "parquet"])
def test_corrupted_binary_file_evaluates_or_raises_specific_error(extension, tmp_path):
    rng, path, frame = (
        random.Random(extension),
        tmp_path / f"set.{extension}",
        pd.read_csv(FORMATS_DIRECTORY / "truth/table.csv"),
    )
    if extension == "zip":
        shutil.make_archive(tmp_path / "set", "zip", FORMATS_DIRECTORY / "truth/yolo")
    else:
        (frame.to_excel if extension == "xlsx" else frame.to_parquet)(path)
    data = path.read_bytes()
    assert evaluate_or_get_error(path) is None
    for _ in range(ROUND_COUNT):
        path.write_bytes(corrupt_bytes(data, rng))
        if finding := evaluate_or_get_error(path):
            assert_error_locates_corruption(finding, path, path)


@pytest.mark.parametrize("name", SAMPLE_NAMES)
def test_corrupted_number_never_changes_objects_silently(name, tmp_path):
    """Corrupting any one number either leaves the objects unchanged or raises `InputError`."""
    rng, (path, files) = random.Random(name), copy_sample(name, tmp_path)
    expected = load_objects(path)
    files = [file for file in files if file.suffix != ".yaml" and "descriptions" not in file.name]
    for _ in range(ROUND_COUNT):
        data = (file := rng.choice(files)).read_bytes()
        numbers = [
            match
            for match in NUMBER_PATTERN.finditer(data)
            if not data[: match.start()].endswith((b'id": ', b'name": "'))
        ]
        start, end = rng.choice(numbers).span()
        file.write_bytes(data[:start] + rng.choice([b"NaN", b"null", b"1e999", b"12abc"]) + data[end:])
        try:
            actual = load_objects(path)
        except gtkit.InputError:
            actual = expected
        assert actual == expected
        file.write_bytes(data)


@pytest.mark.parametrize("name", SAMPLE_NAMES)
@pytest.mark.parametrize(
    "encode",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", " \n\n").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_encoding_and_whitespace_do_not_change_objects(name, encode, tmp_path):
    path, files = copy_sample(name, tmp_path)
    expected = load_objects(path)
    for file in files:
        file.write_bytes(encode(file.read_text()))
    assert load_objects(path) == expected


@pytest.mark.parametrize("root", ["annotation", "annotations"])
def test_xml_entities_are_neither_expanded_nor_fetched(write_file, root):
    secret = write_file("secret", "other.txt")
    body = build_voc_object(A).replace("cat", "&e;") if root == "annotation" else '<image name="&e;"/>'
    nested_entities = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(9))
    for entities in (
        f'<!ENTITY e SYSTEM "{secret.as_uri()}">',
        '<!ENTITY e "cat">',
        f'<!ENTITY a0 "ha">{nested_entities}<!ENTITY e "&a9;">',
    ):
        with pytest.raises(gtkit.InputError) as error_info:
            gtkit.load(write_file(f"<!DOCTYPE {root} [{entities}]><{root}>{body}</{root}>", "a.xml"))
        assert error_info.value.finding.code in ("xml-entity", "bad-xml")
        assert "secret" not in str(error_info.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", "<annotation>" + "<a>" * 300 + "</a>" * 300 + "</annotation>"),
        ("a.json", '{"shapes": ' + "[" * 10**5 + "]" * 10**5 + "}"),
        ("a.json", "[" * 10**5 + "]" * 10**5),
        ("a.jsonl", '{"image": ' + "[" * 10**5 + "]" * 10**5 + "}"),
        ("data.yaml", "names: " + "[" * 1000 + "]" * 1000),
    ],
    ids=lambda value: value[:12],
)
def test_deep_nesting_raises(write_file, name, text):
    write_file("0 .5 .5 .2 .2", "labels/a.txt")
    with pytest.raises(gtkit.InputError):
        gtkit.load(write_file(text, name))


def test_zip_over_uncompressed_size_limit_raises(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", b" " * (limits.SMALL_ZIP_BYTES + 1))
    with assert_input_error("too-large", "unpacks to 33,554,433 bytes"):
        gtkit.load(path)


def test_zip_member_path_traversal_writes_no_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../a.xml", build_voc(build_voc_object(A), filename="a.jpg"))
    assert gtkit.load(path).images.display_names == ["a.jpg"]
    assert list(tmp_path.iterdir()) == [path]


def test_file_over_size_limit_raises(tmp_path):
    with open(path := tmp_path / "a.xml", "wb") as file:
        file.write(b"<annotation>")
        file.truncate(limits.MAX_DOCUMENT_BYTES + 1)  # sparse, so it uses no disk space
    with assert_input_error("too-large", "4,294,967,296"):
        gtkit.load(path)


def test_dimensions_over_limit_raise(write_file, tmp_path):
    document = build_coco(A)
    document["images"][0]["width"] = 10**9
    mask = '<mask label="a" rle="1" left="0" top="0" width="900000" height="900000"/>'
    frames = "<meta><task><start_frame>0</start_frame><stop_frame>99999999999</stop_frame></task></meta>"
    for text in (
        json.dumps(document),
        f'<annotations><image name="a">{mask}</image></annotations>',
        f"<annotations>{frames}</annotations>",
    ):
        with assert_input_error("too-large"):
            gtkit.load(write_file(text, "a"))
    png = io.BytesIO()
    png.write(b"\x89PNG\r\n\x1a\n")
    for chunk in (b"IHDR" + struct.pack(">IIBBBBB", 2 * 10**6, 2 * 10**6, 8, 0, 0, 0, 0), b"IDAT"):
        png.write(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)))
    write_file(png.getvalue(), "image_files/a.png")
    with assert_input_error("too-large", "a.png"):
        gtkit.load(write_file("0 .5 .5 .2 .2", "a.txt"), images=tmp_path / "image_files")
