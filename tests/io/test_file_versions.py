"""A run uses one version of each input file, or raises."""

import hashlib
import os
import shutil

import pandas as pd
import pytest
from support.builders import A, assert_input_error, build_coco, build_voc, build_voc_object

import gtkit
from gtkit.core.file_versions import get_version
from gtkit.evaluation.streaming import sampling
from gtkit.formats.coco import decoder
from gtkit.formats.tabular.csv import CsvFile
from gtkit.formats.voc import reader as voc_reader

TABLE = "image,x,y,w,h,score,note\n" + "a,1,1,5,5,0.5,1\n" * 200


def replace_file(path):
    """Replace the file by one with the same size and mtime."""
    shutil.copy2(path, copy_path := path.with_suffix(".new"))
    copy_path.replace(path)


def overwrite_file(path):
    """Change the content in place and restore the mtime, as `cp -p` can."""
    status, data = path.stat(), path.read_bytes()
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # the clock may be coarse
        path.write_bytes(data.replace(b"1", b"2"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def truncate_file(path):
    os.truncate(path, 40)


@pytest.fixture(params=[replace_file, overwrite_file, truncate_file])
def change_file(request):
    return request.param


@pytest.fixture
def change_before(monkeypatch, change_file):
    """Change `path` once, just before the first call of `owner.name`."""

    def install_hook(owner, name, path):
        function = getattr(owner, name)

        def call_after_change(*arguments):
            monkeypatch.setattr(owner, name, function)
            change_file(path)
            return function(*arguments)

        monkeypatch.setattr(owner, name, call_after_change)

    return install_hook


def test_change_during_coco_parsing_keeps_result_and_drops_hash(write_file, change_before):
    path = write_file(build_coco(*[A] * 20_000))
    change_before(decoder, "_decode_typed", path)
    annotations = gtkit.load(path)
    assert (annotations.boxes.tolist(), annotations.source.sha256) == ([[10, 10, 40, 40]] * 20_000, None)


def test_change_after_header_raises(write_file, change_before):
    change_before(CsvFile, "read_columns", path := write_file(TABLE))
    with assert_input_error("unreadable", "changed"):
        gtkit.load(path)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(("owner", "name"), [(sampling.ChunkedTable, "read_sample"), (sampling, "build_from_batch")])
def test_change_between_chunks_raises(write_file, monkeypatch, change_before, suffix, owner, name):
    monkeypatch.setattr("gtkit.formats.tabular.byte_ranges.CHUNK_BYTES", 10)
    monkeypatch.setattr("gtkit.formats.tabular.parquet.CHUNK_ROWS", 50)
    path = write_file(TABLE, f"windows.{suffix}")
    if suffix == "parquet":
        pd.read_csv(path).to_parquet(path, row_group_size=50)
    change_before(owner, name, path)
    with assert_input_error("unreadable", "changed"):
        gtkit.windows(write_file("image,x,y,w,h\na,1,1,5,5\n"), path)


@pytest.mark.parametrize("is_zip", [False, True])
def test_change_after_listing_raises(write_file, tmp_path, change_before, is_zip):
    paths = [write_file(build_voc(build_voc_object(A)), f"voc/{index}.xml") for index in range(3)]
    archive_path = tmp_path / shutil.make_archive(tmp_path / "voc", "zip", tmp_path / "voc")
    change_before(voc_reader, "parse_xml", archive_path if is_zip else paths[-1])
    with assert_input_error("unreadable", "changed"):
        gtkit.load(archive_path if is_zip else tmp_path / "voc")


@pytest.mark.parametrize("content", [TABLE, build_coco(A)], ids=["csv", "coco"])
def test_change_after_loading_drops_hash_and_blocks_fields(write_file, change_file, content):
    path = write_file(content)
    assert gtkit.load(path).source.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    annotations = gtkit.load(path)
    change_file(path)
    assert annotations.source.sha256 is None
    with assert_input_error("unreadable", "changed"):
        annotations.fields.get("note")


def test_copy_on_another_host_is_the_same_version(write_file):
    version = get_version(path := write_file(TABLE))._replace(host="another host")
    replace_file(path)
    assert version.is_current()
    truncate_file(path)
    assert not version.is_current()
