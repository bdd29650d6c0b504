"""Files that could be read in a way that gives a plausible wrong number."""

import json
import random

import pytest
from sklearn.metrics import roc_auc_score
from support.builders import (
    A,
    B,
    C,
    assert_input_error,
    build_coco,
    build_csv,
    build_record,
    get_counts,
    get_finding_codes,
)

import gtkit

IMAGES = range(1, 31)
BACKGROUND_BOX = (300, 300, 340, 340)


@pytest.fixture
def sign_truth(write_file):
    """Thirty images, each with a car at A and a stop sign at B."""
    labels = [
        build_record(box, category=class_id, image=image) for image in IMAGES for class_id, box in ((1, A), (2, B))
    ]
    return write_file(build_coco(*labels, classes=["car", "stop"], images=30))


def generate_windows():
    """Return (image, box, is_sign, noisy score) for one window on each sign and two on background."""
    rng = random.Random(1)
    candidates = [(image, box, box == B) for image in IMAGES for box in (B, C, BACKGROUND_BOX)]
    return [
        (f"{image}.jpg", box, is_sign, round(rng.uniform(0, 0.7) + 0.3 * is_sign, 3))
        for image, box, is_sign in candidates
    ]


def write_windows(write_file, header, get_cells):
    rows = [(image, box, *get_cells(is_sign, score)) for image, box, is_sign, score in generate_windows()]
    return write_file(build_csv(f"image,xmin,ymin,xmax,ymax,{header}", *rows))


def compute_expected_counts():
    outcomes = [(is_sign, score >= 0.5) for *_, is_sign, score in generate_windows()]
    return tuple(outcomes.count(cell) for cell in ((True, True), (False, True), (True, False), (False, False)))


@pytest.mark.parametrize(
    ("header", "get_cells"),
    [
        ("label,score", lambda _, score: (int(score >= 0.5), score)),
        ("label,score", lambda _, score: (1 if score >= 0.5 else -1, score)),
        ("label,score", lambda _, score: ("stop" if score >= 0.5 else "not_stop", score)),
        ("label,score", lambda _, score: ("stop" if score >= 0.5 else "No stop sign", score)),
        ("Detectado,Puntaje", lambda _, score: ("Sí" if score >= 0.5 else "No", score)),
        ("prediction,confidence", lambda _, score: ("yes" if score >= 0.5 else "no", max(score, 1 - score))),
        ("label,confidence", lambda _, score: ("stop" if score >= 0.5 else "background", max(score, 1 - score))),
        (
            "label,prediction,score",
            lambda is_sign, score: (*("stop" if yes else "background" for yes in (is_sign, score >= 0.5)), score),
        ),
    ],
)
def test_equivalent_label_encodings_give_same_metrics(write_file, sign_truth, header, get_cells):
    result = gtkit.windows(sign_truth, write_windows(write_file, header, get_cells), classes="stop")
    assert get_counts(result) == compute_expected_counts()
    assert result.metrics["roc_auc"] == pytest.approx(
        roc_auc_score(*zip(*(row[2:] for row in generate_windows()), strict=True))
    )


@pytest.mark.parametrize(
    ("header", "get_cells"),
    [
        ("label,score", lambda is_sign, score: ("stop" if is_sign else "background", score)),
        ("label,score", lambda is_sign, score: (int(is_sign), score)),
        ("label,prediction", lambda is_sign, score: (int(is_sign), int(score >= 0.5))),
    ],
)
def test_true_label_column_in_predictions_raises(write_file, sign_truth, header, get_cells):
    path = write_windows(write_file, header, get_cells)
    with assert_input_error("two-answers", "--column none="):
        gtkit.windows(sign_truth, path, classes="stop")
    assert (
        get_counts(gtkit.windows(sign_truth, path, classes="stop", columns="none=label")) == compute_expected_counts()
    )


def test_labels_0_and_1_are_ambiguous_where_0_is_the_chosen_class(write_file):
    truth = write_file(build_csv("image,class_id,xmin,ymin,xmax,ymax", ("1.jpg", 0, A), ("1.jpg", 1, B)))
    path = write_file(build_csv("image,xmin,ymin,xmax,ymax,label", ("1.jpg", A, 1), ("1.jpg", C, 0)))
    with assert_input_error("two-answers", "--column verdict="):
        gtkit.windows(truth, path, classes="0")
    assert get_counts(gtkit.windows(truth, path, classes="0", columns="verdict=label")) == (1, 0, 0, 1)


def test_window_grid_in_wrong_box_format_raises(write_file):
    grid = [(x, y, x + 40, y + 40) for x in range(0, 300, 10) for y in range(0, 60, 10)]
    boxes = dict(zip(IMAGES, random.Random(2).sample(grid, len(IMAGES)), strict=True))
    sign_truth = write_file(
        build_coco(*(build_record(boxes[image], image=image) for image in IMAGES), classes=["stop"], images=30)
    )
    rows = [(f"{image}.jpg", box, 0.9 if box == boxes[image] else 0.1) for image in IMAGES for box in grid]
    centres = [(image, (x + 20, y + 20, 40, 40), score) for image, (x, y, _, _), score in rows]
    with assert_input_error("wrong-layout", "--pred-boxes cxcywh"):
        gtkit.windows(sign_truth, write_file(build_csv("image,x,y,w,h,score", *centres)), classes="stop")
    rng = random.Random(1)
    random_predictions = write_file(
        build_csv("image,xmin,ymin,xmax,ymax,score", *((*row[:2], rng.random()) for row in rows))
    )
    assert gtkit.windows(sign_truth, random_predictions, classes="stop").metrics["roc_auc"] == pytest.approx(
        0.5, abs=0.1
    )


def test_id_0_does_not_match_roboflow_parent_category(write_file):
    truth = build_coco(*(build_record(A, image=image) for image in range(1, 5)), classes=["stop"], images=4)
    truth = write_file(truth | {"categories": [{"id": 0, "name": "signs"}, *truth["categories"]]})
    results = write_file([build_record(A, 0.9, category=0, image=image) for image in range(1, 5)])
    with assert_input_error("shifted-classes", "--shift-ids 1"):
        gtkit.evaluate(truth, results)
    assert get_counts(gtkit.evaluate(truth, results, shift_ids=1)) == (4, 0, 0)


def test_two_swapped_class_ids_raise(write_file):
    boxes = {1: A, 2: B, 3: C, 4: BACKGROUND_BOX}
    truth = write_file(
        build_coco(
            *(build_record(box, category=class_id, image=image) for image in IMAGES for class_id, box in boxes.items()),
            classes="abcd",
            images=30,
        )
    )

    def write_predictions(ids):
        return write_file(
            [
                build_record(boxes[class_id], 0.9, predicted_id, image)
                for image in IMAGES
                for class_id, predicted_id in enumerate(ids, 1)
            ]
        )

    with assert_input_error("shifted-classes", "'c', 'd'"):
        gtkit.evaluate(truth, write_predictions([1, 2, 4, 3]))
    assert get_counts(gtkit.evaluate(truth, write_predictions([1, 2, 4, 4]))) == (90, 30, 30)


def test_class_filter_does_not_hide_unknown_classes(write_file, sign_truth):
    with assert_input_error("unknown-class", "id 0"):
        gtkit.evaluate(sign_truth, write_file([build_record(B, 0.9, category=0)]), classes="stop")
    with assert_input_error("unknown-class", "'stop sign'", "--rename"):
        gtkit.evaluate(
            sign_truth,
            write_file(build_csv("image,xmin,ymin,xmax,ymax,label", ("1.jpg", B, "stop sign"))),
            classes="stop",
        )
    assert "no-chosen-class" in get_finding_codes(
        gtkit.evaluate(sign_truth, write_file([build_record(A, 0.9)]), classes="stop")
    )


def test_nonstandard_score_key_is_inferred_or_raises(write_file):
    truth = write_file(build_coco(A))
    assert get_counts(
        gtkit.evaluate(truth, write_file([build_record(A, confidence=0.9), build_record(B, confidence=0.1)]))
    ) == (1, 0, 0)
    rows = build_csv("image,xmin,ymin,xmax,ymax,belief", ("1.jpg", A, 0.9), ("1.jpg", B, 0.1))
    for path in (write_file([build_record(A, belief=0.9), build_record(B, belief=0.1)]), write_file(rows)):
        with assert_input_error("unread-score", "score=belief"):
            gtkit.evaluate(truth, path)
        assert get_counts(gtkit.evaluate(truth, path, columns="score=belief")) == (1, 0, 0)
        assert get_counts(gtkit.evaluate(truth, path, columns="none=belief")) == (1, 1, 0)


def test_unmapped_class_column_raises(write_file, sign_truth):
    path = write_file(
        build_csv("image,xmin,ymin,xmax,ymax,score,name", ("1.jpg", A, 0.9, "car"), ("1.jpg", B, 0.9, "stop"))
    )
    with assert_input_error("unread-class", "class=name"):
        gtkit.evaluate(sign_truth, path, classes="stop")
    assert get_counts(gtkit.evaluate(sign_truth, path, classes="stop", columns="class=name")) == (1, 0, 29)


def test_yolo_lines_with_track_id_are_read_as_boxes(write_file, tmp_path):
    for name in "abc":
        write_file("0 .5 .5 .2 .2\n", f"truth/{name}.txt")
        write_file("0 .5 .5 .2 .2 .9 1\n", f"tracks/{name}.txt")
    assert get_counts(gtkit.evaluate(tmp_path / "truth", tmp_path / "tracks")) == (3, 0, 0)


@pytest.mark.parametrize("directory", ["/home/someone/secret/data/", "C:\\Users\\someone\\secret\\data\\"])
def test_absolute_image_paths_stay_out_of_the_report(write_file, directory):
    names = [f"{directory}day/1.jpg", f"{directory}night/1.jpg"]
    result = gtkit.evaluate(
        write_file(build_coco(A, images=names)), write_file(build_csv("image,x,y,w,h", (names[1], (1, 1, 9, 9))))
    )
    assert sorted(result.images["image"]) == ["day/1.jpg", "night/1.jpg"]
    assert "secret" not in json.dumps(result.to_dict())


@pytest.mark.parametrize(
    "cell",
    ['"(np.int64(10), np.int64(10), np.int64(40), np.float32(40.0))"', "\"{'x1': 10, 'y1': 10, 'x2': 50, 'y2': 50}\""],
)
def test_box_cell_in_python_repr_is_parsed(write_file, cell):
    assert get_counts(
        gtkit.evaluate(write_file(build_coco(A)), write_file(f"image,box,score\n1.jpg,{cell},0.9\n"), iou=1)
    ) == (1, 0, 0)


def test_error_messages_describe_file_content(write_file):
    with assert_input_error("bad-cell", "'10 by 40'"):
        gtkit.load(write_file("image,box\n1.jpg,10 by 40\n"))
    with assert_input_error("unknown-format", "one column"):
        gtkit.load(write_file('"image,x,y,w,h"\n"1.jpg,1,1,9,9"\n'))
