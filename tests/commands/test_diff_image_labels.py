"""`diff` on sets without boxes."""

import pytest
from support.builders import A, assert_input_error, build_coco, build_record
from support.image_labels import build_label_table, find_box_terms

import gtkit


def run_diff(old_labels, new_labels, **options):
    return gtkit.diff(build_label_table(old_labels), build_label_table(new_labels), **options)


def get_change_counts(result):
    return tuple(result.counts[key] for key in ("unchanged", "relabelled", "added", "removed"))


@pytest.fixture
def write_directory(write_file, tmp_path):
    def write_images(name, content_by_path):
        for path, content in content_by_path.items():
            write_file(content, f"{name}/{path}")
        return tmp_path / name

    return write_images


def test_tables_give_each_kind_of_change(tmp_path, validate_schema):
    result = run_diff(["cat", "dog", "dog", "cat", None, "cat"], ["cat", "dog", "cat", None, "dog", ""])
    assert get_change_counts(result) == (2, 1, 1, 2)
    assert result.changes.fillna("").to_numpy().tolist() == [
        ["2.jpg", "Relabelled", "dog", "cat"],
        ["5.jpg", "Removed", "cat", ""],
        ["3.jpg", "Removed with its image", "cat", ""],
        ["4.jpg", "Added with its image", "", "dog"],
    ]
    assert validate_schema("diff", result.to_dict())["unit"] == "label"
    result.save(*(tmp_path / f"report.{suffix}" for suffix in ("xlsx", "html", "csv")))
    assert find_box_terms(tmp_path / "report.xlsx") == []


def test_multi_label_pairs_only_one_lost_with_one_gained_label():
    result = run_diff([["cat", "dog"], ["cat", "dog"], ["cat"]], [["cat", "ant"], ["ant"], ["cat", "cat", "dog"]])
    assert get_change_counts(result) == (2, 1, 2, 2)


def test_renamed_class_is_one_change():
    result = run_diff(["cat"] * 3 + ["dog"], ["feline"] * 3 + ["dog"])
    assert result.class_changes.to_numpy().tolist() == [["renamed", "cat", "feline", 3]]


def test_image_in_another_class_directory_is_relabelled(write_directory):
    old = write_directory("old", {"cat/0.jpg": "a", "cat/1.jpg": "b", "dog/2.jpg": "c", "dog/3.jpg": "d"})
    new = write_directory("new", {"cat/0.jpg": "a", "dog/1.jpg": "b", "dog/2.jpg": "c", "cat/4.jpg": "e"})
    assert get_change_counts(gtkit.diff(old, new)) == (2, 1, 1, 1)
    assert get_change_counts(gtkit.diff(old, build_label_table(["cat", "dog", "dog", "dog"]))) == (3, 1, 0, 0)


def test_repeated_file_names_are_matched_by_content(write_directory):
    old = write_directory("old", {"cat/1.jpg": "a", "cat/2.jpg": "b", "dog/1.jpg": "c"})
    new = write_directory("new", {"cat/1.jpg": "a", "dog/2.jpg": "b", "dog/1.jpg": "c"})
    assert get_change_counts(gtkit.diff(old, new)) == (2, 1, 0, 0)


def test_version_with_boxes_is_rejected(write_file):
    with assert_input_error("no-boxes", "t.json"):
        gtkit.diff(build_label_table(["cat"]), write_file(build_coco(build_record(A)), "t.json"))
