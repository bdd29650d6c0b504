"""YOLO lines, generated as Ultralytics' `save_txt` composes them."""

import numpy as np
import pytest
from support.builders import assert_input_error, get_counts

import gtkit

BOX = "0 .5 .5 .2 .2"


def generate_geometry(task, box, rng):
    """Return the coordinates of a line whose bounding box is `box`, as (cx, cy, w, h)."""
    centre, size = box[:2], box[2:]
    if task == "detect":
        return box
    if task.startswith("pose"):
        keypoints = np.hstack([centre + size * rng.uniform(-0.5, 0.5, (17, 2)), rng.uniform(0.3, 0.99, (17, 1))])
        return np.append(box, keypoints[:, : int(task[-1])])
    vertices = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    if task == "segment":
        vertices += [(-1, y) for y in np.linspace(0.9, -0.9, rng.integers(1, 30))]
    return (centre + size * np.array(vertices) / 2).ravel()


@pytest.mark.parametrize("tracking", ["none", "all", "some", "constant"])
@pytest.mark.parametrize("save_conf", [True, False])
@pytest.mark.parametrize("task", ["detect", "obb", "segment", "pose3", "pose2", "undeclared-pose3"])
def test_save_txt_variants_load(write_file, tmp_path, task, save_conf, tracking):
    rng = np.random.default_rng(0)
    boxes = np.hstack([rng.uniform(0.3, 0.7, (8, 2)), rng.uniform(0.05, 0.5, (8, 2))])
    scores = rng.uniform(0.5, 0.99, 8)
    for index, box in enumerate(boxes):
        track_id = {"all": [index + 1], "some": [index + 1] * (index % 3 > 0), "constant": [1]}.get(tracking, [])
        values = [0, *generate_geometry(task.removeprefix("undeclared-"), box, rng), *[scores[index]] * save_conf]
        write_file(" ".join(f"{value:g}" for value in [*values, *track_id]), f"predictions/{index}.txt")
        write_file(" ".join(f"{value:g}" for value in [0, *box]), f"truth/labels/{index}.txt")
    write_file("names: [cat]\n" + f"kpt_shape: [17, {task[-1]}]" * task.startswith("pose"), "truth/data.yaml")
    truth, predictions = tmp_path / "truth/data.yaml", tmp_path / "predictions"
    assert get_counts(gtkit.evaluate(truth, predictions, iou=0.99)) == (8, 0, 0)
    if save_conf:
        assert get_counts(gtkit.evaluate(truth, predictions, score=0.75))[0] == np.count_nonzero(scores >= 0.75)


def test_pose_sets_keypoint_shape_and_inference(write_file):
    loaded = gtkit.load(write_file(f"{BOX} .5 .5 2 0 0 0", "a.txt"))
    assert (loaded.source.has_keypoints, loaded.source.keypoint_shape) == (True, (2, 3))
    assert loaded.inferences["line_format"].value == "pose"


@pytest.mark.parametrize(("line_format", "expected"), [("shape-score", [90, 30]), ("shape", None)])
def test_percentage_or_track_id_requires_line_format(write_file, line_format, expected):
    path = write_file(f"{BOX} 90\n{BOX} 30", "a.txt")
    with assert_input_error("bad-line", f"--line-format {line_format} "):
        gtkit.load(path)
    scores = gtkit.load(path, line_format=line_format).score
    assert (scores if scores is None else scores.tolist()) == expected


def test_undeclared_xy_keypoints_require_line_format(write_file):
    truth = write_file("0 .7 .7 .1 .1", "truth/a.txt").parent
    predictions = write_file("0 .7 .7 .1 .1 .68 .68 .72 .68 .7 .72 .9", "predictions/a.txt").parent
    with assert_input_error("bad-line", "--line-format pose-score"):
        gtkit.evaluate(truth, predictions)
    assert get_counts(gtkit.evaluate(truth, predictions, line_format="pose-score")) == (1, 0, 0)


@pytest.mark.parametrize("last_value", ["1", "1.0", "0"])
def test_polygon_on_image_edge_is_not_a_track(write_file, last_value):
    loaded = gtkit.load(write_file(f"0 .1 .5 .9 .5 .9 {last_value} .1 {last_value}", "a.txt"), image_size="10x10")
    assert (loaded.score, loaded.xywh[0, 2:].tolist()) == (None, [8, 5])


@pytest.mark.parametrize("suffix", [".9 1", "90", ".9"])
def test_one_unscored_line_never_changes_the_format(write_file, tmp_path, suffix):
    for index in range(5):
        write_file(BOX, f"truth/{index}.txt")
        write_file(f"{BOX} {suffix}" if index else BOX, f"predictions/{index}.txt")
    with assert_input_error("bad-line"):
        gtkit.evaluate(tmp_path / "truth", tmp_path / "predictions")


@pytest.mark.parametrize(
    "line",
    [
        "0 1 Car 0 0 -1.57 10 10 50 50 1.5 1.6 3.9 2.1 1.7 20.3 -1.52",
        "684,8,273,116,1,4,0,0",
    ],
)
def test_kitti_tracking_and_visdrone_are_unknown_formats(write_file, line):
    with assert_input_error("unknown-format", "format of these text files is unknown"):
        gtkit.load(write_file(line, "labels/a.txt").parent)
