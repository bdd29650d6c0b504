"""The image files that `sample` reads, and the crops and directories that it writes."""

import json
import os

import numpy as np
import pytest
from PIL import Image
from support.builders import assert_input_error, get_finding_codes
from support.sample_datasets import build_coordinate_image, read_crop, read_tree, read_windows, write_dataset

import gtkit
from gtkit.commands.sample import crops

BOX = [10, 20, 16, 8]
PIXELS = np.asarray(build_coordinate_image())


@pytest.fixture
def run_sample(tmp_path):
    """Write a dataset on the first call. Sample it into `out`, by default without negatives."""
    paths = []

    def run_sample(objects=((0, "car", BOX),), image_count=1, truth_format="coco", **options):
        paths[:] = paths or write_dataset(tmp_path, objects, image_count, truth_format)
        return gtkit.sample(paths[0], tmp_path / "out", images=paths[1], **{"size": "16x8", "negatives": 0} | options)

    return run_sample


def read_crops(tmp_path):
    return [read_crop(tmp_path / "out", row) for row in read_windows(tmp_path / "out")]


@pytest.mark.parametrize("truth_format", ["coco", "voc", "yolo", "table"])
def test_crop_and_mirrored_copy_hold_pixels_of_object(truth_format, run_sample, tmp_path):
    run_sample(truth_format=truth_format, mirror=True)
    np.testing.assert_array_equal(read_crops(tmp_path), [PIXELS[20:28, 10:26], PIXELS[20:28, 10:26][:, ::-1]])


@pytest.mark.parametrize(
    ("options", "expected_pixels"),
    [
        ({"size": "24x12", "padding": 0.25}, PIXELS[18:30, 6:30]),
        ({"size": "16x16", "keep_aspect": True}, PIXELS[16:32, 10:26]),
        ({"size": "24x24", "padding": 0.25, "keep_aspect": True}, PIXELS[12:36, 6:30]),
    ],
)
def test_region_grows_and_window_does_not(options, expected_pixels, run_sample, tmp_path):
    run_sample(**options)
    np.testing.assert_array_equal(read_crops(tmp_path), [expected_pixels])
    assert read_windows(tmp_path / "out")[0]["box"] == BOX


def test_border_is_replicated_and_invisible_objects_are_skipped(run_sample, tmp_path):
    boxes = [[-4, 60, 16, 8], [-1e8, -1e8, 2e8, 2e8], [5, 5, 0.2, 0.2], [200, 5, 9, 9], [5, 5, 0, 9]]
    result = run_sample([(0, "car", box) for box in boxes])
    border_crop, *other_crops = read_crops(tmp_path)
    np.testing.assert_array_equal(border_crop, PIXELS[np.ix_(np.arange(60, 68).clip(0, 63), np.arange(-4, 12).clip(0))])
    assert [crop.shape for crop in other_crops] == [(8, 16, 3)] * 2
    assert {"outside-image", "empty-box"} <= get_finding_codes(result)
    assert (result.counts["reached_objects"], result.counts["objects"]) == (3, 5)


@pytest.mark.parametrize("is_labelled_upright", [True, False])
def test_exif_orientation_follows_labels(is_labelled_upright, run_sample, tmp_path):
    run_sample()
    image, exif = build_coordinate_image(), Image.Exif()
    exif[0x0112] = 6  # viewers rotate the stored pixels clockwise
    stored_image = image.transpose(Image.Transpose.ROTATE_90) if is_labelled_upright else image
    stored_image.save(tmp_path / "pictures" / "image0.png", exif=exif)
    assert get_finding_codes(run_sample()) == (set() if is_labelled_upright else {"turned-picture"})
    np.testing.assert_array_equal(read_crops(tmp_path), [PIXELS[20:28, 10:26]])


def test_scaled_image_is_cropped_at_its_own_resolution(run_sample, tmp_path):
    run_sample()
    (large_image := build_coordinate_image((192, 128))).save(tmp_path / "pictures" / "image0.png")
    assert get_finding_codes(run_sample(size="32x16")) == {"scaled-picture"}
    np.testing.assert_array_equal(read_crops(tmp_path), [np.asarray(large_image)[40:56, 20:52]])


@pytest.mark.parametrize("mode", ["L", "P", "LA", "I;16"])
def test_pixel_formats_become_rgb(mode, run_sample, tmp_path):
    run_sample()
    values = PIXELS[..., 0].copy()
    values[0, 0] = 255
    image = Image.fromarray(values.astype(np.uint16) * 257) if mode == "I;16" else Image.fromarray(values).convert(mode)
    image.save(tmp_path / "pictures" / "image0.png")
    run_sample()
    np.testing.assert_allclose(read_crops(tmp_path), [np.dstack([values[20:28, 10:26]] * 3)], atol=mode == "I;16")


def test_unusable_images_are_skipped_with_warning(run_sample, tmp_path):
    run_sample([(index, "car", BOX) for index in range(4)], 4)
    paths = sorted((tmp_path / "pictures").iterdir())
    paths[1].unlink()
    paths[2].write_bytes(paths[2].read_bytes()[:70])  # the header is intact
    build_coordinate_image((64, 64)).save(paths[3])
    result = run_sample()
    assert [row["image"] for row in read_windows(tmp_path / "out")] == ["image0.png"]
    assert get_finding_codes(result) == {"missing-picture", "bad-picture", "picture-size"}
    assert all(finding.message.startswith("Skipped 1 image") for finding in result.findings)
    assert gtkit.windows(tmp_path / "truth.json", result.table_path).counts["fn"] == 0
    paths[0].unlink()
    with assert_input_error("missing-picture"):
        run_sample()
    assert len(read_crops(tmp_path)) == 1


@pytest.mark.parametrize("has_sizes", [True, False])
def test_no_file_outside_image_directory_is_opened(has_sizes, tmp_path, monkeypatch):
    truth, images = write_dataset(tmp_path, [(index, "car", BOX) for index in range(5)], 5)
    (outside := tmp_path / "outside").mkdir()
    for index in range(1, 5):
        (images / f"image{index}.png").rename(outside / f"image{index}.png")
    (images / "image1.png").symlink_to(outside / "image1.png")
    (images / "linked").symlink_to(outside)
    document = json.loads(truth.read_text())
    names = ["image0.png", "image1.png", "../outside/image2.png", str(outside / "image3.png"), "linked/image4.png"]
    document["images"] = [
        (record if has_sizes else {"id": record["id"]}) | {"file_name": name}
        for record, name in zip(document["images"], names, strict=True)
    ]
    truth.write_text(json.dumps(document))
    opened_names, open_image = set(), Image.open
    monkeypatch.setattr(Image, "open", lambda file, *args: opened_names.add(file.name) or open_image(file, *args))
    result = gtkit.sample(truth, tmp_path / "out", images=images, size="8x8")
    assert opened_names == {str(images / "image0.png")}
    assert result.counts["sampled_images"] == 1
    assert str(tmp_path) not in result.table_path.read_text()


def test_class_names_become_distinct_portable_directories(run_sample, tmp_path):
    expected_directories = {
        "a/b": "a_b (2)",
        "a_b": "a_b",
        "..": "__",
        "../up": "_._up",
        "CON": "_CON",
        "nul.txt": "_nul.txt",
        "Car": "Car",
        "car": "car (2)",
        "etc.": "etc_",
        "windows.csv": "windows.csv (2)",
        "Background": "Background",
        '=1+"2",3': "=1+_2_,3",
        "ñ" * 200: "ñ" * 50,
    }
    objects = [(0, name, [5 * index, 0, 4, 4]) for index, name in enumerate(expected_directories)]
    result = run_sample(objects, negatives=2)
    directories = {row["label"].strip(): row["crop"].split("/")[0].strip() for row in read_windows(tmp_path / "out")}
    assert directories == expected_directories | {"bg": "bg"}
    assert {path.name for path in (tmp_path / "out").iterdir() if path.is_dir()} == set(directories.values())
    assert '"=' not in result.table_path.read_text("utf-8")
    counts = gtkit.windows(tmp_path / "truth.json", result.table_path, classes=list(expected_directories)).counts
    assert (counts["tp"], counts["tn"], counts["fp"], counts["fn"]) == (len(objects), 2, 0, 0)
    run_sample(classes="a_b")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [".gtkit-sample", "a_b", "windows.csv"]


def test_second_run_removes_own_files_and_keeps_others(run_sample, tmp_path):
    run_sample(image_count=3, negatives=6, mirror=True, test_fraction=0.5)
    (tmp_path / "out" / "train" / "background" / "mine.png").write_text("mine")
    (tmp_path / "out" / ".gtkit-sample-staging-killed" / "new").mkdir(parents=True)
    run_sample()
    own_names = {".gtkit-sample", "windows.csv", "car", "car/image0-000001.png"}
    assert set(read_tree(tmp_path / "out")) == own_names | {"train", "train/background", "train/background/mine.png"}


@pytest.mark.parametrize("name", ["windows.csv", "car/image0-000001.png", "car", ".gtkit-sample"])
def test_foreign_file_is_not_replaced(name, run_sample, write_file, tmp_path):
    write_file("mine", f"out/{name}")
    original_tree = read_tree(tmp_path / "out")
    with assert_input_error("bad-output", "gtkit did not write"):
        run_sample()
    assert read_tree(tmp_path / "out") == original_tree


def test_modified_table_is_not_replaced(run_sample):
    result = run_sample()
    with assert_input_error("bad-output"):
        result.save(result.table_path)
    result.table_path.write_text("image,x,y,w,h,score\n")
    with assert_input_error("bad-output", "modified"):
        run_sample()


def test_linked_class_directory_is_not_written(run_sample, tmp_path):
    for name in ("out", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "out" / "car").symlink_to(tmp_path / "elsewhere")
    with assert_input_error("bad-output"):
        run_sample()
    assert read_tree(tmp_path / "elsewhere") == {}


@pytest.mark.parametrize(
    ("module", "function_name", "call_number"),
    [(crops, "_encode_crop", 2), *((os, "rename", number) for number in range(1, 10))],
)
def test_interrupted_run_leaves_previous_output(module, function_name, call_number, run_sample, tmp_path, monkeypatch):
    run_sample(negatives=1)
    original_tree, function, calls = read_tree(tmp_path / "out"), getattr(module, function_name), []

    def interrupt_call(*arguments, **keywords):
        calls.append(function(*arguments, **keywords))
        if len(calls) == call_number:
            raise KeyboardInterrupt
        return calls[-1]

    monkeypatch.setattr(module, function_name, interrupt_call)
    with pytest.raises(KeyboardInterrupt):
        run_sample(size="8x8", jitter=2)
    assert read_tree(tmp_path / "out") == original_tree


def test_report_is_saved_in_each_format(run_sample, tmp_path):
    result = run_sample(negatives=2)
    paths = result.save(*(tmp_path / f"report.{extension}" for extension in ("xlsx", "html", "json", "csv")))
    assert all(path.stat().st_size for path in paths)
    assert result.classes[["name", "windows"]].to_numpy().tolist() == [["car", 1], ["background", 2]]
