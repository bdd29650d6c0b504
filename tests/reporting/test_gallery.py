"""Gallery contents, image lookup, and findings for unusable image files."""

import io
import subprocess
import sys
import zipfile
from collections import Counter
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from PIL import Image, ImageOps
from support.builders import (
    SAMPLES,
    STREET,
    A,
    B,
    C,
    assert_input_error,
    build_coco,
    build_csv,
    build_record,
    get_finding_codes,
)

import gtkit
from gtkit.options.input import InputOptions
from gtkit.reporting.gallery import image_store
from gtkit.reporting.gallery.cases import Case, CaseSource
from gtkit.reporting.gallery.thumbnails import render_thumbnails
from gtkit.reporting.model import Gallery, Matrix, Table

RED, GREY = (230, 20, 20), (120, 120, 120)
RED_BOX = (400, 100, 480, 160)


def make_image(size=(640, 480), red_box=RED_BOX):
    image = Image.new("RGB", size, GREY)
    image.paste(RED, red_box)
    return image


def encode_image(image, image_format="JPEG", orientation=1):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    image.save(file, image_format, **({"exif": exif, "quality": 95} if image_format == "JPEG" else {}))
    return file.getvalue()


def get_thumbnails(result, sheet="Gallery"):
    (blocks,) = [candidate.blocks for candidate in result.report.build_sheets(100) if candidate.name == sheet]
    return next(block for block in blocks if isinstance(block, Gallery)).build_thumbnails()


def list_blocks(result, block_type, max_rows=10):
    sheets = result.report.build_sheets(max_rows)
    return [block for sheet in sheets for block in sheet.iter_blocks() if isinstance(block, block_type)]


def compute_bounds(points):
    return [*np.min(points, axis=0), *np.max(points, axis=0)]


def find_red_bounds(thumbnail):
    pixels = np.asarray(Image.open(io.BytesIO(thumbnail.jpeg)), int)
    left, top, right, bottom = compute_bounds(np.argwhere(pixels[..., 0] - pixels[..., 1] > 100)[:, ::-1])
    return [left, top, right + 1, bottom + 1]


@pytest.fixture
def evaluate_with_image(write_file, tmp_path):
    """Return a function that evaluates one false negative, which is red in the given image file."""

    def evaluate(content, name="1.jpg"):
        (tmp_path / "pictures").mkdir(exist_ok=True)
        if content is not None:
            write_file(content, "pictures/1.jpg")
        return gtkit.evaluate(
            write_file(build_coco(RED_BOX, images=[name])), write_file([]), images=tmp_path / "pictures"
        )

    return evaluate


@pytest.mark.parametrize(
    ("content", "expected_codes"),
    [
        (encode_image(make_image()), set()),
        (encode_image(make_image().convert("P"), "PNG"), set()),
        (encode_image(make_image().convert("CMYK")), set()),
        (encode_image(make_image().rotate(90, expand=True), orientation=6), set()),
        (encode_image(make_image().rotate(180), orientation=3), set()),
        (encode_image(make_image(), orientation=6), {"turned-picture"}),
        (encode_image(make_image().resize((2560, 1920))), {"scaled-picture"}),
    ],
    ids=["plain", "palette", "cmyk", "exif 90", "exif 180", "labelled without exif", "larger"],
)
def test_overlay_aligns_with_object_and_has_margin(evaluate_with_image, content, expected_codes):
    result = evaluate_with_image(content)
    (thumbnail,) = get_thumbnails(result)
    ((_, ring),) = thumbnail.overlays
    assert find_red_bounds(thumbnail) == pytest.approx(compute_bounds(ring), abs=3)
    assert compute_bounds(ring) == pytest.approx([160 - 89, 120 - 67, 160 + 89, 120 + 67], abs=1)  # 320 / 1.8 wide
    assert {code for code in get_finding_codes(result) if "picture" in code} == expected_codes


@pytest.mark.parametrize(
    ("content", "code", "phrase"),
    [
        (None, "missing-picture", "is missing"),
        (b"<html>Not found</html>", "bad-picture", "cannot be read"),
        (encode_image(make_image())[:2000], "bad-picture", "cannot be read"),
        (encode_image(make_image((480, 640))), "picture-size", "480x640, and its labels say 640x480"),
        (encode_image(make_image((1280, 960))), "large-picture", "pixels"),
    ],
    ids=["missing", "not an image", "truncated", "rotated", "too large"],
)
def test_unusable_image_file_is_reported(evaluate_with_image, monkeypatch, tmp_path, content, code, phrase):
    monkeypatch.setattr(image_store, "MAX_PIXELS", 1_000_000)
    result = evaluate_with_image(content)
    (finding,) = [record for record in result.to_dict()["findings"] if "picture" in record["code"]]
    assert (finding["code"], finding["severity"], finding["file"]) == (code, "warning", "pictures")
    assert phrase in finding["message"]
    assert "'1.jpg'" in finding["message"]
    (thumbnail,) = get_thumbnails(result)
    assert (thumbnail.jpeg, len(thumbnail.overlays)) == (None, 1)
    assert len(openpyxl.load_workbook(result.save(tmp_path / "r.xlsx")[0])["Gallery"]._images) == 2


@pytest.mark.parametrize("escape_method", ["dots", "absolute", "link", "linked directory"])
def test_files_outside_image_directory_are_not_read(evaluate_with_image, write_file, tmp_path, escape_method):
    outside = write_file(encode_image(make_image()), "private/1.jpg")
    (tmp_path / "pictures").mkdir()
    if escape_method == "link":
        (tmp_path / "pictures/1.jpg").symlink_to(outside)
    elif escape_method == "linked directory":
        (tmp_path / "pictures/more").symlink_to(outside.parent)
    result = evaluate_with_image(
        None, {"dots": "../private/1.jpg", "absolute": str(outside)}.get(escape_method, "1.jpg")
    )
    assert "missing-picture" in get_finding_codes(result)
    assert get_thumbnails(result)[0].jpeg is None


def test_image_directory_must_exist_and_may_be_zip(write_file, tmp_path):
    inputs = write_file(build_coco(RED_BOX)), write_file([])
    with assert_input_error("unreadable", "no such directory"):
        gtkit.evaluate(*inputs, images=tmp_path / "absent").save(tmp_path / "r.html")
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as archive:
        archive.writestr("all/1.jpg", encode_image(make_image()))
    assert get_thumbnails(gtkit.evaluate(*inputs, images=tmp_path / "p.zip"))[0].jpeg


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_pillow(write_file, orientation):
    file = write_file(encode_image(make_image((480, 480)), orientation=orientation), "p/1.jpg")
    labels = build_coco(A)
    labels["images"][0]["width"] = 480
    image, _ = image_store.ImageStore(gtkit.load(write_file(labels)), file.parent).load_image(0, lambda size: 1)
    assert image.tobytes() == ImageOps.exif_transpose(Image.open(file)).tobytes()


def test_16_bit_greyscale_is_not_clipped(evaluate_with_image):
    values = np.full((480, 640), 1000, np.uint16)
    values[100:160, 400:480] = 3000
    image = Image.open(
        io.BytesIO(get_thumbnails(evaluate_with_image(encode_image(Image.fromarray(values), "PNG")))[0].jpeg)
    )
    assert image.getpixel((10, 10))[0] < 10 < 245 < image.getpixel((160, 120))[0]


def test_out_of_bounds_box_is_not_cropped(write_file, tmp_path):
    write_file(encode_image(make_image(red_box=(600, 0, 640, 40))), "p/1.jpg")
    (thumbnail,) = get_thumbnails(
        gtkit.evaluate(write_file(build_coco((600, -20, 680, 40))), write_file([]), images=tmp_path / "p")
    )
    left, top, right, bottom = compute_bounds(thumbnail.overlays[0][1])
    assert 0 < left < right < 320
    assert 0 < top < bottom < 240
    assert find_red_bounds(thumbnail) == pytest.approx(
        [left, top + (bottom - top) / 3, (left + right) / 2, bottom], abs=3
    )


@pytest.mark.parametrize("geometry", ["mask", "polygon"])
def test_overlay_follows_segmentation(write_file, geometry):
    import shapely

    triangle = build_record(RED_BOX, segmentation=[[400, 100, 480, 100, 400, 160]])
    ((_, ring),) = get_thumbnails(gtkit.evaluate(write_file(build_coco(triangle)), write_file([]), geometry=geometry))[
        0
    ].overlays
    assert shapely.Polygon(ring).area / shapely.box(*compute_bounds(ring)).area == pytest.approx(0.5, abs=0.03)


def test_errors_are_unique_and_interleaved_by_type(write_file):
    truth = build_coco(A, B, C, classes=["cat", "dog"])
    low_iou_box, background_box = (10, 10, 50, 25), (300, 300, 340, 340)
    result = gtkit.evaluate(
        write_file(truth),
        write_file([build_record(low_iou_box, 0.7), build_record(B, 0.9, 2), build_record(background_box, 0.8)]),
    )
    assert [(thumbnail.heading, len(thumbnail.overlays)) for thumbnail in get_thumbnails(result)] == [
        ("Mix-up: cat taken for dog", 2),
        ("Miss: cat", 1),
        ("False alarm: cat", 1),
        ("False alarm: cat", 2),
    ]


@pytest.mark.parametrize("scenario", ["evaluate", "windows", "images", "many classes"])
def test_thumbnail_counts_match_matrix_cells(write_file, scenario):
    rng = np.random.default_rng(1)
    count = 9 if scenario == "many classes" else 3
    names = [f"c{index}" for index in range(1, count + 1)]

    def generate_boxes(box_count):
        for _ in range(box_count):
            left, top = 50 * rng.integers(6) + rng.integers(20), 50 * rng.integers(2)
            yield (
                (int(left), int(top), int(left + 40), int(top + 40)),
                int(rng.integers(count)),
                int(rng.integers(9)),
            )

    labels = [
        build_record(box, None, class_index + 1, image_index + 1, iscrowd=int(rng.random() < 0.1))
        for box, class_index, image_index in generate_boxes(60)
    ]
    truth = write_file(build_coco(*labels, classes=names, images=9))
    rows = [
        (f"{image_index + 1}.jpg", box, names[class_index], rng.random())
        for box, class_index, image_index in generate_boxes(200)
    ]
    if scenario == "images":
        rows = [(f"{image_index}.jpg", name, rng.random()) for image_index in range(1, 10) for name in names]
    predictions = write_file(
        build_csv("image,label,score" if scenario == "images" else "image,x1,y1,x2,y2,label,score", *rows)
    )
    result = (gtkit.windows if scenario in ("windows", "images") else gtkit.evaluate)(truth, predictions)
    matrices, options = list_blocks(result, Matrix), {"kind": "windows"} if scenario == "windows" else {}
    matrices += list_blocks(gtkit.compare(truth, {"a": predictions, "b": predictions}, **options), Matrix)
    assert len(matrices) == 5
    for matrix in matrices:
        sample = matrix.members.sample_cases()
        thumbnail_counts = Counter(map(matrix.members.cell, sample.true_label, sample.predicted_label, strict=True))
        assert thumbnail_counts == {
            (row, column): matrix.counts[row, column] for row, column in np.argwhere(matrix.counts > 0).tolist()
        }
        assert len(thumbnail_counts) > 3


def test_gallery_spreads_over_images_and_classes(write_file):
    # The 20 most confident false positives are of one class on one image.
    predictions = [build_record((30 * n, 100, 30 * n + 20, 120), 0.99) for n in range(20)]
    predictions += [build_record(B, 0.9 - image / 100, image=image) for image in range(2, 10)]
    predictions += [build_record(C, 0.6, category, image=10 + category) for category in (2, 3)]
    labels = [build_record(A, category=category, image=14) for category in (1, 2, 3)]
    predictions += [label | {"score": 0.9} for label in labels]
    truth = build_coco(*labels, classes=["cat", "dog", "fox"], images=14)
    thumbnails = get_thumbnails(gtkit.evaluate(write_file(truth), write_file(predictions), gallery_size=5))
    assert [(thumbnail.heading.split()[-1], thumbnail.lines[-1]) for thumbnail in thumbnails] == [
        ("cat", "1.jpg"),
        ("dog", "12.jpg"),
        ("fox", "13.jpg"),
        ("cat", "2.jpg"),
        ("cat", "3.jpg"),
    ]


def test_gallery_skips_near_duplicates_and_states_total(write_file, tmp_path):
    write_file(encode_image(make_image()), "p/1.jpg")
    predictions = [build_record((300 + n, 300, 400 + n, 400), 0.9 - n / 100) for n in range(10)]
    predictions += [build_record(C, 0.6), build_record(A, 0.9)]
    result = gtkit.evaluate(write_file(build_coco(A)), write_file(predictions), images=tmp_path / "p")
    assert [thumbnail.lines[0][-5:] for thumbnail in get_thumbnails(result)] == ["0.900", "0.600"]
    sheet = openpyxl.load_workbook(result.save(tmp_path / "r.xlsx")[0])["Gallery"]
    assert any(str(cell.value).startswith("These are 2 of 11 cases") for row in sheet for cell in row)


def test_gallery_size_sets_thumbnail_count(write_file):
    inputs = write_file(build_coco(*(build_record(A, image=n) for n in range(1, 71)), images=70)), write_file([])
    assert len(get_thumbnails(gtkit.evaluate(*inputs))) == 48
    assert len(get_thumbnails(gtkit.evaluate(*inputs, gallery_size=60))) == 60
    assert list_blocks(gtkit.evaluate(*inputs, gallery_size=0), Gallery) == []
    for size in (-1, 1001, 2.5):
        with assert_input_error("bad-option", "--gallery-size"):
            gtkit.evaluate(*inputs, gallery_size=size)


def test_whole_view_shows_entire_image(write_file, tmp_path):
    write_file(encode_image(make_image()), "p/1.jpg")
    inputs = write_file(build_coco(RED_BOX)), write_file([])
    (thumbnail,) = get_thumbnails(gtkit.evaluate(*inputs, images=tmp_path / "p", gallery_view="whole"))
    assert find_red_bounds(thumbnail) == pytest.approx([side / 2 for side in RED_BOX], abs=4)
    assert find_red_bounds(thumbnail) == pytest.approx(compute_bounds(thumbnail.overlays[0][1]), abs=2)


def test_row_without_box_shows_whole_image_from_image_paths(write_file):
    path, labels = write_file(encode_image(make_image()), "cat/1.jpg"), gtkit.load(write_file(build_coco(A)))
    labels = replace(labels, boxes=None, images=replace(labels.images, sizes=None, image_paths=[str(path)]))
    source = CaseSource(["Truth"], labels, image_store.ImageStore(labels, None), InputOptions(), list)
    (thumbnail,) = render_thumbnails([Case(0, "", "cat", "cat", "", [(0, labels, 0)])], source)
    assert find_red_bounds(thumbnail) == pytest.approx([side / 2 for side in RED_BOX], abs=4)
    assert thumbnail.overlays == []


@pytest.mark.parametrize("command", ["windows", "agree", "diff", "check"])
def test_class_directories_are_embedded_only_under_images_option(write_file, tmp_path, command):
    for version, labels in (("v1", ["cat", "cat", "dog"]), ("v2", ["cat", "dog", "dog"])):
        for index, label in enumerate(labels):
            write_file(encode_image(make_image((64 + index, 48))), f"{version}/{label}/{index}.jpg")
    old, new = tmp_path / "v1", tmp_path / "v2"
    if command == "check":  # the same file in two classes is a problem
        (new / "dog/1.jpg").copy_into(new / "cat")
    predictions = write_file("image,label\n0.jpg,cat\n1.jpg,cat\n2.jpg,dog\n", "predictions.csv")
    inputs = {"windows": (new, predictions), "check": (new,)}.get(command, (old, new))
    for images in (None, new):
        page, workbook = getattr(gtkit, command)(*inputs, images=images).save(tmp_path / "r.html", tmp_path / "r.xlsx")
        with zipfile.ZipFile(workbook) as archive:
            has_media = any("media/" in name for name in archive.namelist())
        has_jpeg = '"/9j/' in page.read_text()  # the JPEG signature in Base64
        assert (has_media, has_jpeg) == (images is not None,) * 2


def test_unreached_row_shows_its_object(write_file):
    windows = build_csv("image,x1,y1,x2,y2,score", ("1.jpg", A, 0.9), ("1.jpg", C, 0.1))
    result = gtkit.windows(write_file(build_coco(A, RED_BOX)), write_file(windows))
    (table,) = [table for table in list_blocks(result, Table) if table.key == "unreached"]
    (case,) = table.cases.build_cases(table.source_rows)
    ((_, truth, row),) = case.objects
    assert (case.heading, truth.xywh[row].tolist()) == ("Unreached: cat", [400, 100, 80, 60])


@pytest.mark.parametrize(
    ("command", "paths", "expected_keys"),
    [
        ("evaluate", ["street/truth.json", "street/detections.json"], {"mistakes", "label_errors"}),
        ("windows", ["pedestrians/truth.json", "pedestrians/windows.csv"], {"mistakes"}),
        ("compare", ["street/truth.json", "street/models/*.json"], {"changes", "never_found"}),
        ("agree", ["labellers/*.json"], {"disputes"}),
        ("diff", ["versions/v1.json", "versions/v2.json"], {"changes"}),
        ("check", ["shapes/faulty.json"], {"problems"}),
    ],
)
def test_table_row_matches_its_case(command, paths, expected_keys):
    result = getattr(gtkit, command)(*(file for path in paths for file in sorted(SAMPLES.glob(path))))
    tables = [table for table in list_blocks(result, Table, max_rows=30) if table.cases]
    assert {table.key for table in tables} >= expected_keys
    for table in tables:
        linked = table.take(np.flatnonzero(table.source_rows >= 0))
        assert len(linked) == len(table) or command == "check"
        for record, case in zip(linked.to_records(), table.cases.build_cases(linked.source_rows), strict=True):
            assert table.cases.annotations.images.display_names[case.image] == record["image"]
            boxes = np.array([annotations.xywh[row] for _, annotations, row in case.objects if row >= 0])
            lefts = [record[key] for key in ("x", "old_x", "new_x") if record.get(key) is not None]
            assert all(boxes[:, 0].min() <= left <= boxes[:, 0].max() for left in lefts)
            assert lefts or command == "check"


def test_excel_gallery_needs_images_and_dashes_predictions(write_file, tmp_path):
    write_file(encode_image(make_image()), "p/1.jpg")
    inputs = write_file(build_coco((100, 100, 200, 200))), write_file([build_record((140, 130, 240, 250), 0.9)])
    assert "Gallery" not in openpyxl.load_workbook(gtkit.evaluate(*inputs).save(tmp_path / "r.xlsx")[0])
    result = gtkit.evaluate(*inputs, images=tmp_path / "p")
    sheet = openpyxl.load_workbook(result.save(tmp_path / "r.xlsx")[0])["Gallery"]
    assert {"Truth", "Prediction", "False alarm: cat", "1.jpg"} <= {cell.value for row in sheet for cell in row}
    pixels = np.asarray(Image.open(io.BytesIO(sheet._images[-1]._data())), int)
    (_, truth), (_, prediction) = get_thumbnails(result)[0].overlays
    left, top, right, _ = map(round, compute_bounds(truth))
    assert (pixels[top, left + 3 : right - 3, 2] - pixels[top, left + 3 : right - 3, 0] > 60).all()
    left, _, right, bottom = map(round, compute_bounds(prediction))
    assert 0.4 < np.mean(pixels[bottom, left:right, 0] - pixels[bottom, left:right, 2] > 60) < 0.8


def test_agree_gallery_shows_box_per_annotator(write_file, tmp_path):
    write_file(encode_image(make_image()), "p/1.jpg")
    sets = [
        build_coco(A, build_record(RED_BOX, category=class_index), classes=["cat", "dog"]) for class_index in (1, 2)
    ] + [build_coco(A, classes=["cat", "dog"])]
    paths = [write_file(dataset, f"{name}.json") for dataset, name in zip(sets, ("ann", "bo", "cy"), strict=True)]
    (thumbnail,) = get_thumbnails(gtkit.agree(*paths, images=tmp_path / "p"))
    assert thumbnail.lines[0] == "ann: cat · bo: dog · cy: (no object)"
    assert [legend_index for legend_index, _ in thumbnail.overlays] == [0, 1]
    assert find_red_bounds(thumbnail) == pytest.approx(compute_bounds(thumbnail.overlays[1][1]), abs=3)


def test_diff_gallery_shows_old_and_new_box(write_file):
    old, new = build_coco(A, B, RED_BOX), build_coco((14, 10, 54, 50), C, RED_BOX)
    thumbnails = {
        thumbnail.heading.split(":")[0].split(",")[0]: thumbnail
        for thumbnail in get_thumbnails(gtkit.diff(write_file(old), write_file(new)))
    }
    assert {
        change_type: [legend_index for legend_index, _ in thumbnail.overlays]
        for change_type, thumbnail in thumbnails.items()
    } == {
        "Moved": [0, 1],
        "Removed": [0],
        "Added": [1],
    }
    before, after = (compute_bounds(ring) for _, ring in thumbnails["Moved"].overlays)
    assert (after[0] - before[0]) / (before[2] - before[0]) == pytest.approx(4 / 40)


def test_compare_gallery_shows_changes_and_common_false_negatives(write_file, tmp_path):
    write_file(encode_image(make_image()), "p/1.jpg")
    sets = write_file([build_record(A, 0.9)], "old.json"), write_file([build_record(B, 0.9)], "new.json")
    result = gtkit.compare(write_file(build_coco(A, B, RED_BOX)), *sets, images=tmp_path / "p")
    changes = [(thumbnail.heading, thumbnail.lines[0]) for thumbnail in get_thumbnails(result, "Changes gallery")]
    assert changes == [("Newly missed: cat", "By new"), ("Newly found: cat", "By new")]
    (thumbnail,) = get_thumbnails(result, "Never found gallery")
    assert find_red_bounds(thumbnail) == pytest.approx(compute_bounds(thumbnail.overlays[0][1]), abs=3)


def test_check_gallery_shows_box_and_mismatched_segmentation(write_file, tmp_path):
    write_file(encode_image(make_image()), "p/1.jpg")
    mismatched_record = build_record((300, 100, 380, 160), segmentation=[[400, 100, 480, 100, 480, 160, 400, 160]])
    result = gtkit.check(
        write_file(build_coco(mismatched_record, build_record(A, image=2), images=2)), images=tmp_path / "p"
    )
    (thumbnail,) = get_thumbnails(result)
    assert find_red_bounds(thumbnail) == pytest.approx(compute_bounds(thumbnail.overlays[1][1]), abs=3)
    assert "missing-picture" in get_finding_codes(result)


def test_metrics_and_workbook_import_neither_pillow_nor_jinja(tmp_path):
    inputs = f"{str(STREET / 'truth.json')!r}, {str(STREET / 'detections.json')!r}"
    program = f"""
import sys, gtkit
result = gtkit.evaluate({inputs}, images={str(SAMPLES)!r})
result.coco, result.counts, gtkit.evaluate({inputs}).save({str(tmp_path / "r.xlsx")!r})
assert not {{"PIL", "jinja2"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=SAMPLES.parent, check=False).returncode == 0
