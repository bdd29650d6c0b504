"""Exports of CVAT and LabelMe, as those tools write them."""

import base64
import io

import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from support.builders import A, B, assert_input_error, build_coco, build_voc, build_voc_object, get_counts

import gtkit
from gtkit.core.extra_fields import SEGMENTATION_FIELD


def make_task(task_id=1, subset="default", stop=4, width=640, size=None, start=0, step=1, tag="task"):
    size = size or (stop - start) // step + 1
    return (
        f"<{tag}><id>{task_id}</id><size>{size}</size><subset>{subset}</subset><start_frame>{start}</start_frame>"
        f"<stop_frame>{stop}</stop_frame><frame_filter>step={step}</frame_filter>"
        f"<original_size><width>{width}</width><height>480</height></original_size></{tag}>"
    )


def make_track(frames, keyframes=None, task_id=1):
    boxes = (
        f'<box frame="{frame}" keyframe="{int(frame in (keyframes or frames))}" xtl="10" ytl="10" xbr="50" ybr="50"/>'
        for frame in frames
    )
    return f'<track id="0" label="cat" task_id="{task_id}">{"".join(boxes)}</track>'


def make_export(meta, *children):
    return f"<annotations><meta>{meta}</meta>{''.join(children)}</annotations>"


def make_labelme_shape(shape_type, points, **fields):
    return {"label": "cat", "shape_type": shape_type, "points": points, **fields}


def test_project_frames_continue_across_tasks_of_a_subset(write_file):
    tasks = make_task(1, "Train", 1) + make_task(2, "Train", 4, 800, start=2, step=2) + make_task(3, "Validation", 0)
    tracks = make_track([0]), make_track([6], task_id=2), make_track([0], task_id=3)
    path = write_file(make_export(f"<project><tasks>{tasks}</tasks></project>", *tracks), "a.xml")
    train = gtkit.load(path, image_set="train")
    assert (train.images.ids, train.images.sizes[:, 0].tolist()) == ([0, 1, 4, 6], [640, 640, 800, 800])
    assert train.image.tolist() == [0, 3]
    project = gtkit.load(path)
    assert project.images.display_names[-1] == "Validation/frame_000000"
    assert project.images.splits["Validation"].tolist() == [False] * 4 + [True]


def test_subset_is_selected_before_duplicate_check(write_file):
    images = [f'<image name="a.jpg" subset="{subset}"/>' for subset in ("Train", "Train", "Test")]
    path = write_file(make_export("", *images), "export/annotations.xml")
    assert gtkit.load(path.parent, image_set="test").images.display_names == ["a.jpg"]
    with assert_input_error("repeated-image"):
        gtkit.load(path)


def test_deleted_frames_are_not_images(write_file):
    path = write_file(make_export(make_task(), make_track([0, 1, 4], keyframes=[0, 4])), "a.xml")
    assert gtkit.load(path).images.ids == [0, 1, 4]


@pytest.mark.parametrize(
    "export",
    [
        make_export(make_task(), make_track([0, 4])),
        make_export(make_task(size=3, tag="job"), make_track([0]), make_track([4])),
    ],
    ids=["keyframes", "job"],
)
def test_unstated_frames_require_an_image_list(write_file, export):
    path = write_file(export, "a.xml")
    with assert_input_error("missing-annotation", "--image-set"):
        gtkit.load(path)
    loaded = gtkit.load(path, image_set=write_file("frame_000000\nframe_000004", "frames.txt"))
    assert (loaded.images.ids, len(loaded)) == ([0, 4], 2)


def test_job_frames_are_inferred_from_shapes(write_file):
    path = write_file(make_export(make_task(size=2, tag="job"), make_track([1]), make_track([3])), "a.xml")
    assert gtkit.load(path).images.ids == [1, 3]


def test_cvat_group_merges_into_one_object(write_file):
    shapes = (
        '<mask label="a" rle="0, 4" left="0" top="0" width="2" height="2" group_id="1"/>'
        '<polygon label="a" points="5,5;8,5;8,8;5,8" group_id="1"/>'
        '<box label="a" xtl="0" ytl="0" xbr="8" ybr="8" group_id="1"/>'
    ) + '<box label="a" xtl="1" ytl="1" xbr="2" ybr="2" group_id="2"/>' * 2
    loaded = gtkit.load(write_file(make_export("", f'<image name="a" width="9" height="9">{shapes}</image>'), "a.xml"))
    assert loaded.xywh.tolist() == [[0, 0, 8, 8], [1, 1, 1, 1], [1, 1, 1, 1]]
    assert coco_mask.area(loaded.fields.get(SEGMENTATION_FIELD)[0]) == 4 + 9


def test_cvat_track_group_merges_into_one_object(write_file):
    track = '<track label="a" group_id="1"><polygon frame="0" points="{0},0;{0},4;5,2"/></track>'
    loaded = gtkit.load(write_file(make_export(make_task(), track.format(0), track.format(9)), "a.xml"))
    assert loaded.xywh.tolist() == [[0, 0, 9, 4]]


@pytest.mark.parametrize(("rotation", "expected"), [("90.0", [40, 0, 20, 100]), ("left", [0, 40, 100, 20])])
def test_cvat_voc_rotation_attribute_is_applied(write_file, rotation, expected):
    extra = f"<attributes><attribute><name>rotation</name><value>{rotation}</value></attribute></attributes>"
    loaded = gtkit.load(
        write_file(build_voc(build_voc_object((0, 40, 100, 60), extra=extra)), "a.xml"), pixels="continuous"
    )
    assert loaded.xywh.tolist() == [expected]


def test_labelme_group_merges_mixed_shapes(write_file):
    stream = io.BytesIO()
    Image.new("L", (2, 2), 255).save(stream, "PNG")
    shapes = [
        make_labelme_shape("rectangle", [[5, 5], [8, 8]], group_id=0),
        make_labelme_shape("mask", [[0, 0], [1, 1]], group_id=0, mask=base64.b64encode(stream.getvalue()).decode()),
    ]
    loaded = gtkit.load(write_file({"shapes": shapes, "imageWidth": 9, "imageHeight": 9}))
    assert (loaded.xywh.tolist(), coco_mask.area(loaded.fields.get(SEGMENTATION_FIELD)[0])) == ([[0, 0, 8, 8]], 9 + 4)


@pytest.mark.parametrize(
    "make_fields",
    [
        lambda score: {"flags": {"score": str(score)}},
        lambda score: {"flags": {"confidence": score}, "score": None},
        lambda score: {"description": f'{{"score": {score}, "text": "cat"}}'},
    ],
)
def test_labelme_scores_load_from_flags_and_description(write_file, make_fields):
    shapes = [make_labelme_shape("rectangle", [box[:2], box[2:]], **make_fields(s)) for box, s in ((A, 0.9), (B, 0.1))]
    truth = write_file(build_coco(A))
    assert get_counts(gtkit.evaluate(truth, write_file({"shapes": shapes}, "1.json"), score=0.5)) == (1, 0, 0)
    shapes.append(make_labelme_shape("rectangle", [A[:2], A[2:]]))
    with assert_input_error("bad-number", "shape 3"):
        gtkit.evaluate(truth, write_file({"shapes": shapes}, "1.json"))
