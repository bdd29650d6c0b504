"""Images that Label Studio or Roboflow renamed, and --rename-images."""

import json
import re
import shlex

import pytest
from support.builders import assert_input_error, get_counts

import gtkit
from gtkit.core.image_index import AMBIGUOUS, UNKNOWN, match_names
from gtkit.core.original_names import derive_original_names

HASH, OTHER_HASH = "0a" * 16, "1b" * 16


@pytest.fixture
def write_set(write_file):
    """Return a function that writes a set with one box per image. The box's position follows the image's index."""

    def write_set(names):
        images = [{"id": index, "file_name": name} for index, name in enumerate(names, 1)]
        annotations = [
            {"id": index, "image_id": index, "category_id": 1, "bbox": [50 * index, 10, 40, 40]}
            for index in range(1, len(names) + 1)
        ]
        return write_file({"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "car"}]})

    return write_set


def test_derive_original_names():
    names = ["val/1a2b3c4d-a.png", "12345678-b.png", "ab12cd34__c.jpg", f"d_png_jpg.rf.{HASH}.jpg", "e_jpg.jpg"]
    assert derive_original_names(names) == ["val/a.png", "b.png", "c.jpg", "d.png", "e_jpg.jpg"]
    assert derive_original_names(["20240101-a.jpg"]) == ["20240101-a.jpg"]


@pytest.mark.parametrize(
    ("references", "queries", "expected"),
    [
        (["my photo (1).v2.jpg"], [f"my-photo-1-v2_jpg.rf.{HASH}"], [0]),
        (["my photo(1).jpg"], ["images\\1a2b3c4d-my_photo1.jpg"], [0]),
        (["a.jpg", "a.png"], [f"a_png.rf.{HASH}.jpg"], [1]),
        (["1a2b3c4d-a.jpg"], ["ffff0000-a.jpg"], [0]),
        (["1a2b3c4d-a.jpg"], [f"a_jpg.rf.{HASH}.jpg"], [0]),
        ([f"a_jpg.rf.{HASH}.jpg", f"a_jpg.rf.{OTHER_HASH}.jpg"], [f"1a2b3c4d-a_jpg.rf.{OTHER_HASH}.jpg"], [1]),
        (["a b.jpg", "a.b.jpg"], [f"a-b_jpg.rf.{HASH}.jpg"], [AMBIGUOUS]),
        (["day1/a.jpg", "day2/a.jpg"], ["1a2b3c4d-a.jpg"], [AMBIGUOUS]),
        (["20240101-a.jpg"], ["20240102-a.jpg"], [UNKNOWN]),
        (["1_11.jpg"], ["1a2b3c4d-11_1.jpg"], [UNKNOWN]),
        (["a b.jpg", "1a2b3c4d-c.jpg"], ["a-b.jpg"], [UNKNOWN]),
        (["a.jpg"], ["a.jpg", f"a_jpg.rf.{HASH}.jpg"], [0, UNKNOWN]),
        (["1a2b3c4d-a.jpg", "2a2b3c4d-b.jpg"], ["1a2b3c4d-a.jpg", "ffff0000-b.jpg"], [0, UNKNOWN]),
        (
            [f"{stem}_jpg.rf.{HASH}.jpg" for stem in "abc"],
            [f"{stem}_jpg.rf.{OTHER_HASH}.jpg" for stem in "ade"],
            [UNKNOWN] * 3,
        ),
    ],
)
def test_match_renamed_names(references, queries, expected):
    assert match_names(references, queries).tolist() == expected


@pytest.mark.parametrize("template", ["1a2b3c4d-{}.jpg", f"{{}}_jpg.rf.{HASH}.jpg"])
def test_renamed_images_join_in_every_command(write_set, template, tmp_path):
    original, renamed = write_set(["a.jpg", "b.jpg"]), write_set([template.format(stem) for stem in "ab"])
    assert get_counts(gtkit.evaluate(renamed, original)) == (2, 0, 0)
    results = gtkit.evaluate(original, renamed), gtkit.diff(renamed, original), gtkit.agree(original, renamed)
    assert get_counts(results[0]) == (2, 0, 0)
    assert results[1].counts["unchanged"] == results[2].counts["unanimous"] == 2
    assert results[2].consensus.images.names == ["a.jpg", "b.jpg"]
    for index, result in enumerate(results):
        (path,) = result.save(tmp_path / f"report{index}.json")
        assert [entry["question"] for entry in json.loads(path.read_text())["inferences"]] == ["image_names"]


@pytest.mark.parametrize("command", [gtkit.evaluate, gtkit.diff, gtkit.agree])
def test_augmented_copies_stop(write_set, command):
    paths = write_set(["a.jpg"]), write_set([f"a_jpg.rf.{HASH}.jpg", f"a_jpg.rf.{OTHER_HASH}.jpg"])
    for first, second in (paths, paths[::-1]):
        with assert_input_error("ambiguous-image", "'a.jpg'", "augmented", HASH, OTHER_HASH):
            command(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["frame_000000.png", "frame_000001.png"], ["clip_0", "clip_1"]),
        (["frame_000000.png", "frame_000001.png"], ["my clip (2)_1.jpg", "my clip (2)_2.jpg"]),
        (["img9.jpg", "img10.jpg"], ["out/9.jpg", "out/10.jpg"]),
        (["img_1_gt.jpg", "img_2_gt.jpg"], ["img_1.jpg", "img_2.jpg"]),
        (["cat.jpg", "dog.jpg"], ["cat_pred.png", "dog_pred.png"]),
        (["gold-cat.jpg", "gold-dog.jpg"], ["cat.jpg", "dog.jpg"]),
    ],
)
@pytest.mark.parametrize("command", ["evaluate", "diff"])
def test_proposed_pattern_joins_the_sets(write_set, first, second, command):
    paths, run_command = (write_set(first), write_set(second)), getattr(gtkit, command)
    with pytest.raises(gtkit.InputError) as caught:
        run_command(*paths)
    (option,) = re.findall(r'--rename-images ("[^"]*"|\S+) joins', caught.value.finding.remedy)
    result = run_command(*paths, rename_images=shlex.split(option))
    assert result.counts["tp" if command == "evaluate" else "unchanged"] == 2


def test_unrelated_names_get_no_proposal(write_set):
    with pytest.raises(gtkit.InputError) as caught:
        gtkit.evaluate(write_set(["cat.jpg", "dog.jpg"]), write_set(["x_1.jpg", "x_2.jpg"]))
    assert "--rename-images" not in str(caught.value)


def test_load_renames_images(write_set):
    path = write_set(["clip_1.jpg", "clip_2.jpg"])
    assert gtkit.load(path, rename_images={r"(\w+)_(\d+)": r"\1/{2-1:3}"}).images.names == [
        "clip/000.jpg",
        "clip/001.jpg",
    ]
    with assert_input_error("ambiguous-image", "same name"):
        gtkit.load(path, rename_images=r"_\d=")


@pytest.mark.parametrize("text", ["clip", "(=a", r"a=\1", "(a)={2}"])
def test_invalid_rename_rule(write_set, text):
    with assert_input_error("bad-option", "--rename-images"):
        gtkit.load(write_set(["a.jpg"]), rename_images=text)
