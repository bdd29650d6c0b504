"""Alignment of inputs with unusual ids, names or box formats, and of inputs that do not belong together."""

import json
import random
import unicodedata

import pytest
from support.builders import (
    A,
    B,
    C,
    assert_input_error,
    build_coco,
    build_csv,
    build_record,
    build_voc,
    build_voc_object,
    get_counts,
    get_finding_codes,
)

import gtkit


def generate_objects(seed=0, image_count=12, class_count=3):
    """Yield (corners, class id, image id) for five objects per image."""
    rng = random.Random(seed)
    for image in range(1, image_count + 1):
        for _ in range(5):
            left, top = rng.randrange(60, 480), rng.randrange(60, 330)
            yield (
                (left, top, left + rng.randrange(30, 150), top + rng.randrange(30, 140)),
                rng.randint(1, class_count),
                image,
            )


@pytest.fixture
def truth(write_file):
    return write_file(
        build_coco(
            *(build_record(box, None, class_id, image_id) for box, class_id, image_id in generate_objects()),
            classes=("a", "b", "c"),
            images=12,
        )
    )


def build_results(to_bbox=None, ids=None):
    records = [
        build_record(box, 0.9, ids[class_id] if ids else class_id, image_id)
        for box, class_id, image_id in generate_objects()
    ]
    return (
        [record | {"bbox": to_bbox(*box)} for record, (box, _, _) in zip(records, generate_objects(), strict=True)]
        if to_bbox
        else records
    )


@pytest.mark.parametrize("text", ["NaN", "null", "Infinity", "1e999"])
@pytest.mark.parametrize("old", ["0.8", "100"])
def test_non_finite_number_raises_with_record(write_file, old, text):
    predictions = write_file(
        json.dumps([build_record(A, 0.9), build_record(B, 0.8)]).replace(old, text), "predictions.json"
    )
    with pytest.raises(gtkit.InputError, match="result 2"):
        gtkit.evaluate(write_file(build_coco(A)), predictions)


def test_zero_based_class_ids_require_shift(write_file):
    inputs = (
        write_file(build_coco(A, build_record(B, category=2), classes=("a", "b"))),
        write_file([build_record(A, 0.9, 0), build_record(B, 0.9, 1)]),
    )
    with assert_input_error("unknown-class", "--shift-ids 1"):
        gtkit.evaluate(*inputs)
    assert get_counts(gtkit.evaluate(*inputs, shift_ids=1)) == (2, 0, 0)


def test_80_class_ids_against_91_require_names(write_file):
    document = build_coco(
        *(build_record(box, None, (1, 3, 7)[class_id - 1], image_id) for box, class_id, image_id in generate_objects()),
        images=12,
    )
    document["categories"] = [{"id": id_, "name": name} for id_, name in zip((1, 3, 7), "abc", strict=True)]
    inputs = write_file(document), write_file(build_results(ids={1: 0, 2: 1, 3: 2}))
    with assert_input_error("shifted-classes", "80-class", "--names"):
        gtkit.evaluate(*inputs)
    assert get_counts(gtkit.evaluate(*inputs, names=write_file("a\nb\nc\n", "names.txt"))) == (60, 0, 0)


def test_permuted_class_ids_raise(truth, write_file):
    predictions = write_file(build_results(ids={1: 3, 2: 2, 3: 1}))
    with assert_input_error("shifted-classes", "3 = a"):
        gtkit.evaluate(truth, predictions)
    assert gtkit.evaluate(truth, predictions, shift_ids=0).counts["tp"] == sum(
        class_id == 2 for _, class_id, _ in generate_objects()
    )


def test_unknown_image_raises(write_file):
    inputs = write_file(build_coco(A)), write_file([build_record(A, 0.9), build_record(A, 0.9, image=77)])
    with assert_input_error("unknown-image", "77", "--unknown-images"):
        gtkit.evaluate(*inputs)
    assert get_counts(gtkit.evaluate(*inputs, common_images=True)) == (1, 0, 0)


@pytest.mark.parametrize(
    ("to_bbox", "option", "value"),
    [
        (lambda x1, y1, x2, y2: [x1, y1, x2, y2], "pred_boxes", "xyxy"),
        (lambda x1, y1, x2, y2: [y1, x1, y2, x2], "pred_boxes", "yxyx"),
        (lambda x1, y1, x2, y2: [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1], "pred_boxes", "cxcywh"),
        (lambda x1, y1, x2, y2: [x1 / 640, y1 / 480, (x2 - x1) / 640, (y2 - y1) / 480], "pred_units", "fractions"),
        (lambda x1, y1, x2, y2: [x1 / 6.4, y1 / 4.8, (x2 - x1) / 6.4, (y2 - y1) / 4.8], "pred_units", "100x100"),
        (lambda x1, y1, x2, y2: [x1, y1 / 0.75, x2 - x1, (y2 - y1) / 0.75], "pred_units", "640x640"),
    ],
)
def test_wrong_box_format_or_scale_raises_with_working_remedy(truth, write_file, to_bbox, option, value):
    predictions = write_file(build_results(to_bbox))
    with assert_input_error(
        "wrong-layout" if option == "pred_boxes" else "wrong-scale", f"--{option.replace('_', '-')} {value}"
    ):
        gtkit.evaluate(truth, predictions)
    assert get_counts(gtkit.evaluate(truth, predictions, iou=0.999, **{option: value})) == (60, 0, 0)


@pytest.mark.parametrize(
    "to_bbox",
    [
        lambda x1, y1, x2, y2: [x1, y1 + 80, x2 - x1, y2 - y1],
        lambda x1, y1, x2, y2: [x1 / 2, y1 / 2, (x2 - x1) / 2, (y2 - y1) / 2],
    ],
)
def test_boxes_on_padded_or_halved_image_raise(truth, write_file, to_bbox):
    with assert_input_error("wrong-scale", "--pred-units pixels"):
        gtkit.evaluate(truth, write_file(build_results(to_bbox)))


def test_file_stems_read_as_ids_raise(write_file):
    names = [f"{13 - image:06}.jpg" for image in range(1, 13)]
    labels = write_file(
        build_coco(*(build_record(box, None, 1, image_id) for box, _, image_id in generate_objects()), images=names)
    )
    predictions = write_file([build_record(box, 0.9, 1, 13 - image_id) for box, _, image_id in generate_objects()])
    with assert_input_error("wrong-image-ids", "--image-ids stems"):
        gtkit.evaluate(labels, predictions)
    assert get_counts(gtkit.evaluate(labels, predictions, image_ids="stems")) == (60, 0, 0)


@pytest.mark.parametrize("seed", range(24))
def test_random_or_poor_model_is_evaluated(truth, write_file, tmp_path, seed):
    rng, count = random.Random(seed), (3, 20, 100, 3000)[seed % 4]
    max_side = rng.choice([20, 100, 300])
    rows = []
    for _ in range(count):
        left, top = rng.uniform(0, 640 - max_side), rng.uniform(0, 480 - max_side)
        corners = left, top, left + rng.uniform(5, max_side), top + rng.uniform(5, max_side)
        rows.append((corners, rng.random(), rng.randint(1, 3), rng.randint(1, 12)))
    if seed >= 12:  # on the objects, but loosely and with any class
        rows += [
            (tuple(value + rng.uniform(-14, 14) for value in box), rng.random(), rng.randint(1, 3), image_id)
            for box, _, image_id in generate_objects()
        ]
    for image in range(1, 13):
        yolo_rows = (
            (class_id, (x1 + x2) / 1280, (y1 + y2) / 960, (x2 - x1) / 640, (y2 - y1) / 480, score)
            for (x1, y1, x2, y2), score, class_id, image_id in rows
            if image_id == image
        )
        write_file("\n".join(" ".join(map(str, row)) for row in yolo_rows), f"yolo/{image}.txt")
    inputs = (
        write_file([build_record(*row) for row in rows]),
        write_file(build_csv("xmin,ymin,xmax,ymax,score,class_id,image_id", *rows)),
        tmp_path / "yolo",
    )
    for predictions in inputs:
        assert sum(get_counts(gtkit.evaluate(truth, predictions, score=0))[:2]) == len(rows)


def test_classes_join_by_name_whatever_their_ids(write_file):
    first = build_coco(A, build_record(B, category=2), classes=("cat", "dog"))
    second = build_coco(build_record(A, category=2), B, classes=("dog", "cat"))
    assert get_counts(gtkit.evaluate(write_file(first), write_file(second))) == (2, 0, 0)


def test_names_that_differ_in_separators_are_one_class(write_file):
    inputs = (
        write_file(build_coco(A, classes=["traffic light"])),
        write_file(build_coco(build_record(A, 0.9), classes=["trafficlight"])),
    )
    assert get_counts(gtkit.evaluate(*inputs)) == (1, 0, 0)


@pytest.mark.parametrize(
    ("truth_name", "predicted_name"), [("stop", "Stop "), ("arrêt", unicodedata.normalize("NFD", "arrêt"))]
)
def test_two_spellings_are_one_class(write_file, truth_name, predicted_name):
    result = gtkit.evaluate(
        write_file(build_coco(A, classes=[truth_name])),
        write_file(build_coco(build_record(A, 0.9), classes=[predicted_name])),
    )
    assert (get_counts(result), "class-spelling" in get_finding_codes(result)) == ((1, 0, 0), True)
    both = write_file(build_coco(A, classes=[truth_name, predicted_name]))
    assert get_counts(gtkit.evaluate(both, write_file(build_coco(build_record(A, 0.9), classes=[predicted_name])))) == (
        0,
        1,
        1,
    )


def write_table(write_file, *rows):
    return write_file(build_csv("image,class,xmin,ymin,xmax,ymax", *rows))


@pytest.mark.parametrize(("image", "spelling"), [("2.jpg", "Stop Sign"), ("1.jpg", "stop\N{NO-BREAK SPACE}sign")])
def test_table_merges_class_spellings(write_file, image, spelling):
    truth = write_table(write_file, ("1.jpg", "stop sign", A), (image, spelling, B))
    result = gtkit.evaluate(truth, write_table(write_file, ("1.jpg", "stop sign", A), (image, "stop sign", B)))
    assert (get_counts(result), len(result.classes)) == ((2, 0, 0), 1)


def test_case_is_significant_for_letters_and_within_one_image(write_file):
    letters = write_table(write_file, ("1.jpg", "a", A), ("2.jpg", "A", B))
    assert get_counts(gtkit.evaluate(letters, write_table(write_file, ("1.jpg", "a", A), ("2.jpg", "a", B)))) == (
        1,
        1,
        1,
    )
    inputs = [write_table(write_file, ("1.jpg", "delta", A), ("1.jpg", name, B)) for name in ("Delta", "delta")]
    result = gtkit.evaluate(*inputs)
    assert (get_counts(result), "class-spelling" in get_finding_codes(result)) == ((1, 1, 1), True)
    assert get_counts(gtkit.evaluate(*inputs, rename={"Delta": "delta"})) == (2, 0, 0)


def test_merged_class_matches_all_its_ids(write_file):
    labels = write_file(
        build_coco(A, build_record(B, category=2), build_record(C, category=3), classes=("car", "bus", "cat"))
    )
    predictions = write_file([build_record(A, 0.9, 2), build_record(B, 0.9, 1), build_record(C, 0.9, 3)])
    result = gtkit.evaluate(labels, predictions, rename=["car=vehicle", "Bus=vehicle"], classes=["vehicle"])
    assert (get_counts(result), list(result.classes["name"])) == ((2, 0, 0), ["vehicle"])
    assert gtkit.load(labels, rename={"bus": "car"}, classes="car").class_counts == {"car": 2, "cat": 0}
    with assert_input_error("unknown-class", "'lorry'"):
        gtkit.evaluate(labels, predictions, rename=["lorry=vehicle"])


def test_string_id_matches_integer_id(write_file):
    document = build_coco(build_record(A, image="2299"))
    document["images"][0]["id"] = 2299
    assert get_counts(gtkit.evaluate(write_file(document), write_file([build_record(A, 0.9, image="2299")]))) == (
        1,
        0,
        0,
    )


def test_bare_ids_join_a_voc_truth_by_stem_and_never_by_position(write_file, tmp_path):
    write_file(build_voc(build_voc_object(A)), "voc/000005.xml")
    write_file(build_voc(build_voc_object(B)), "voc/000009.xml")
    assert get_counts(gtkit.evaluate(tmp_path / "voc", write_file([build_record(B, 0.9, image=9)]))) == (1, 0, 1)
    with assert_input_error("unknown-image"):
        gtkit.evaluate(tmp_path / "voc", write_file([build_record(A, 0.9, image=0), build_record(B, 0.9, image=1)]))


@pytest.mark.parametrize("name", ["x.png", "images\\x.jpg", "X.JPG", "x", "/data/val/x.jpg"])
def test_image_name_variants_match_unless_ambiguous(write_file, name):
    predictions = write_file(build_csv("file,xmin,ymin,xmax,ymax,score", (name, A, 0.9)))
    assert get_counts(gtkit.evaluate(write_file(build_coco(A, images=["x.jpg", "y.jpg"])), predictions)) == (1, 0, 0)
    with assert_input_error("ambiguous-image"):
        gtkit.evaluate(write_file(build_coco(A, images=["a/x.jpg", "b/x.jpg"])), predictions)


def test_transposed_image_size_raises(write_file):
    transposed = build_coco(A, build_record(B, image=2), images=2)
    transposed["images"][1].update(width=480, height=640)
    with assert_input_error("size-conflict", "2.jpg", "480x640"):
        gtkit.evaluate(write_file(build_coco(A, build_record(C, image=2), images=2)), write_file(transposed))


def test_minimal_coco_with_byte_order_mark_is_evaluated(write_file):
    document = build_coco(A)
    del document["annotations"][0]["id"]
    result = gtkit.evaluate(
        write_file("\ufeff" + json.dumps(document), "truth.json"), write_file([build_record(A, 0.9)])
    )
    assert [result.coco[key] for key in ("APs", "APm")] == [None, pytest.approx(1)]


def test_inverted_boxes_warn_or_raise(truth, write_file):
    inverted_box = (50, 10, 10, 50)
    result = gtkit.evaluate(
        write_file(build_coco(inverted_box, B)),
        write_file([build_record(A, 0.9), build_record((140, 10, 100, 50), 0.9)]),
    )
    assert get_counts(result) == (1, 1, 1)
    assert [finding.record.split(" (")[0] for finding in result.findings if finding.code == "inverted-box"] == [
        "annotation 1",
        "result 2",
    ]
    rows = [(image_id, box[0], box[1], box[2] - box[0], box[3] - box[1]) for box, _, image_id in generate_objects()]
    with assert_input_error("wrong-layout", "--truth-boxes xywh"):
        gtkit.evaluate(write_file(build_csv("image,xmin,ymin,xmax,ymax", *rows)), truth)


def test_wrong_normalized_box_format_raises(write_file):
    path = write_file(
        "\n".join(f"0 {x1 / 640} {y1 / 480} {x2 / 640} {y2 / 480}" for (x1, y1, x2, y2), _, _ in generate_objects()),
        "a.txt",
    )
    with assert_input_error("wrong-layout", "--truth-boxes xyxy"):
        gtkit.evaluate(path, path)


@pytest.mark.parametrize("file_name", ["labels.csv", "pycocotools.csv"])
def test_diff_findings_do_not_depend_on_file_name(write_file, file_name):
    path = write_file("image,x,y,w,h\n1.jpg,10,10,40,40\n2.jpg,10,10,40,40\nTotal,,,,\n", file_name)
    assert "total-row" in get_finding_codes(gtkit.diff(path, path))


def test_diff_omits_findings_about_pycocotools(write_file):
    document = build_coco(A, B)
    for annotation in document["annotations"]:
        annotation.update(id=0, ignore=1)
    path, codes = write_file(document), {"annotation-id-zero", "ignore-flag", "repeated-annotation-id"}
    assert codes <= set(get_finding_codes(gtkit.evaluate(path, path)))
    assert codes.isdisjoint(get_finding_codes(gtkit.diff(path, path)))
