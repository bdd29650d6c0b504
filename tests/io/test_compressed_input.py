"""Gzipped files and tar archives."""

import gzip
import hashlib
import io
import json
import tarfile
from pathlib import Path

import pytest
from support.builders import SAMPLES, A, assert_input_error, build_coco, build_voc, build_voc_object, get_counts

import gtkit
from gtkit.core import limits
from gtkit.formats.tabular import byte_ranges
from gtkit.io import tar

FORMATS = SAMPLES / "formats"
SAMPLE_PATHS = sorted(set(FORMATS.glob("*/*")) - {FORMATS / "predictions/table.csv"})  # it needs --column
VOC_DOCUMENT = build_voc(build_voc_object(A, extra="<pose>Left</pose>")).encode()


def describe_set(labels):
    return labels.source.format, labels.images.names, labels.class_counts, labels.xywh.tolist()


def compress_file(path):
    gzip_path = Path(f"{path}.gz")
    gzip_path.write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    return gzip_path


def write_tar(path, contents, mode="w", extra_entries=()):
    with tarfile.open(path, mode, format=tarfile.GNU_FORMAT) as archive:
        for name, content in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for entry in extra_entries:
            archive.addfile(entry)
    return path


@pytest.mark.parametrize("sample", SAMPLE_PATHS, ids=lambda path: path.relative_to(FORMATS).as_posix())
def test_every_sample_loads_gzipped_and_from_tar(sample, tmp_path):
    expected = describe_set(gtkit.load(sample))
    with tarfile.open(tmp_path / "export.tgz", "w:gz") as archive:
        archive.add(sample, f"./export/{sample.name}")
    assert describe_set(gtkit.load(tmp_path / "export.tgz/export" / sample.name)) == expected
    if sample.is_file():
        assert describe_set(gtkit.load(tmp_path / "export.tgz")) == expected
        path = compress_file(sample.copy_into(tmp_path))
    else:
        path = sample.copy_into(tmp_path)
        for file in list(filter(Path.is_file, path.rglob("*"))):
            compress_file(file)
    assert describe_set(gtkit.load(path)) == expected


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz", "zst"])
def test_tar_is_decompressed_once(tmp_path, monkeypatch, compression):
    paths, decompress_stream = [], tar.decompress_stream
    monkeypatch.setattr(tar, "decompress_stream", lambda *args: paths.append(args[1]) or decompress_stream(*args))
    contents = {f"{index}.xml": VOC_DOCUMENT for index in range(20, 0, -1)}
    path = write_tar(tmp_path / f"labels.tar.{compression}".rstrip("."), contents, f"w:{compression}")
    labels = gtkit.load(path)
    assert (labels.fields.get("pose"), paths) == (["Left"] * 20, [str(path)])
    assert labels.source.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()


def test_gzipped_directory_is_hashed_and_versioned(write_file):
    path = write_file(gzip.compress(VOC_DOCUMENT), "labels/1.xml.gz")
    labels = gtkit.load(path.parent)
    assert labels.source.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert labels.fields.get("pose") == ["Left"]
    path.write_bytes(gzip.compress(VOC_DOCUMENT + b"\n\n"))
    with assert_input_error("unreadable", "changed"):
        labels.fields.get("pose")


def test_named_gzip_file_is_read_instead_of_its_sibling(write_file):
    write_file(build_coco(A), "a.json")
    assert len(gtkit.load(write_file(gzip.compress(json.dumps(build_coco(A, A)).encode()), "a.json.gz"))) == 2


def test_uncompressed_file_with_gzip_suffix_loads(write_file):
    assert len(gtkit.load(write_file(build_coco(A), "a.json.gz"))) == 1


def test_long_content_is_read_from_a_temporary_file(write_file, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_ZIP_BYTES", 16)
    assert len(gtkit.load(write_file(gzip.compress(json.dumps(build_coco(A)).encode()), "a.json.gz"))) == 1


def test_compressed_window_table_is_not_read_by_byte_range(tmp_path, monkeypatch):
    truth, windows = SAMPLES / "pedestrians/truth.json", SAMPLES / "pedestrians/windows.csv"
    expected = get_counts(gtkit.windows(truth, windows))
    monkeypatch.setattr(byte_ranges, "CHUNK_BYTES", 100)
    archive_path = write_tar(tmp_path / "windows.tar", {"windows.csv": windows.read_bytes()})
    for path in (compress_file(windows.copy_into(tmp_path)), archive_path):
        assert get_counts(gtkit.windows(truth, path)) == expected


@pytest.mark.parametrize("entry_type", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_and_special_members_are_not_followed(write_file, tmp_path, entry_type):
    entry = tarfile.TarInfo("2.xml")
    entry.type, entry.linkname = entry_type, str(write_file(VOC_DOCUMENT, "outside.xml"))
    with assert_input_error("unreadable", "2.xml", "never followed"):
        gtkit.load(write_tar(tmp_path / "a.tar", {"1.xml": VOC_DOCUMENT}, extra_entries=[entry]))
    entry.name = "latest"
    assert len(gtkit.load(write_tar(tmp_path / "b.tar", {"../1.xml": VOC_DOCUMENT}, extra_entries=[entry]))) == 1


@pytest.mark.parametrize("byte_count", [100, 600, 1024, 1100, 2048])
def test_truncated_tar_raises(tmp_path, byte_count):
    path = write_tar(tmp_path / "a.tar", {f"{index}.xml": VOC_DOCUMENT for index in range(3)})
    path.write_bytes(path.read_bytes()[:byte_count])
    with assert_input_error("bad-zip", "damaged or truncated"):
        gtkit.load(path)


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz", "zst"])
def test_truncated_or_corrupt_stream_raises(tmp_path, write_file, compression):
    data = write_tar(tmp_path / "a", {"1.xml": VOC_DOCUMENT}, f"w:{compression}").read_bytes()
    for index, damaged_data in enumerate([data[:-5], data[:40] + bytes(40) + data[80:]]):
        with assert_input_error("bad-zip", "damaged or truncated"):
            gtkit.load(write_file(damaged_data, f"{index}.tar.{compression}"))


@pytest.mark.parametrize("name", ["a.json.gz", "a.tar.gz"])
def test_decompression_bomb_is_refused_early(write_file, name):
    member_count = 4096  # of 1 MiB each
    with pytest.raises(gtkit.InputError, match=r"unpacks to \d\d,\d{3},\d{3} bytes"):  # less than 100 MB
        gtkit.load(write_file(gzip.compress(bytes(1 << 20)) * member_count, name))


def test_gzipped_files_share_one_limit(write_file, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_ZIP_BYTES", 3 << 20)
    for index in range(5):
        write_file(gzip.compress(VOC_DOCUMENT + b" " * (1 << 20)), f"{index}.xml.gz")
    with assert_input_error("too-large"):
        gtkit.load(tmp_path)


def test_compare_discovers_and_names_compressed_sets(tmp_path):
    predictions = FORMATS / "predictions/coco.json"
    compress_file(predictions.copy(tmp_path / "first.json"))
    write_tar(tmp_path / "second.tar.gz", {"results.json": predictions.read_bytes()}, "w:gz")
    assert sorted(row["name"] for row in gtkit.compare(FORMATS / "truth/coco.json", tmp_path).sets) == [
        "first",
        "second",
    ]
