"""The same keypoints give the same result from COCO, YOLO and CVAT."""

import pytest
from support.builders import assert_input_error
from support.poses import (
    COCO_NAMES,
    assert_equals_reference,
    build_cvat_poses,
    format_cvat_points,
    generate_poses,
    write_yolo_poses,
)

import gtkit

FLIP_INDICES = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]


@pytest.mark.parametrize(
    ("declaration", "sigmas"),
    [
        (f"kpt_names: {{0: {COCO_NAMES}}}", None),
        (f"flip_idx: {FLIP_INDICES}", None),
        (f"kpt_oks_sigmas: {[0.04] * 17}", [0.04] * 17),
    ],
)
def test_yolo_equals_pycocotools(write_file, declaration, sigmas):
    truth, results = generate_poses(0, has_boxes=True)
    write_file(f"names: [person]\nkpt_shape: [17, 3]\n{declaration}", "truth/data.yaml")
    paths = write_yolo_poses(write_file, "truth", truth["annotations"]), write_yolo_poses(write_file, "run", results)
    assert_equals_reference(gtkit.evaluate(*paths, geometry="keypoints", image_size="800x600"), truth, results, sigmas)


def test_yolo_needs_image_sizes_and_a_known_skeleton(write_file):
    truth, results = generate_poses(0, has_boxes=True)
    paths = write_yolo_poses(write_file, "truth", truth["annotations"]), write_yolo_poses(write_file, "run", results)
    with assert_input_error("size-needed", "--image-size"):
        gtkit.evaluate(*paths, geometry="keypoints")
    with assert_input_error("sigmas-needed", "--sigmas coco"):
        gtkit.evaluate(*paths, geometry="keypoints", image_size="800x600")
    result = gtkit.evaluate(*paths, geometry="keypoints", image_size="800x600", sigmas="coco")
    assert_equals_reference(result, truth, results)


def test_cvat_equals_pycocotools(write_file):
    truth, results = generate_poses(0, has_boxes=True)
    paths = write_file(build_cvat_poses(truth), "truth.xml"), write_file(truth | {"annotations": results})
    assert_equals_reference(gtkit.evaluate(*paths, geometry="keypoints"), truth, results)


def test_cvat_video(write_file):
    frames = [[10, 20, 2, 30, 60, 1], [11, 21, 2, 0, 0, 0], [0] * 6]
    skeletons = "".join(
        f'<skeleton frame="{number}" keyframe="1">{format_cvat_points("ba", values)}</skeleton>'
        for number, values in enumerate(frames)
    )
    path = write_file(f'<annotations><track id="0" label="fish">{skeletons}</track></annotations>', "video.xml")
    loaded = gtkit.load(path, geometry="keypoints")
    assert loaded.keypoints.skeletons[0].names == ("a", "b")
    assert loaded.keypoints.points.tolist() == [[[30, 60, 1], [10, 20, 2]], [[0, 0, 0], [11, 21, 2]]]
    assert (loaded.xywh[0].tolist(), len(loaded.images), len(gtkit.load(path))) == ([10, 20, 20, 40], 3, 0)


def test_real_cvat_video_with_a_track_per_keypoint(shared_data_directory):
    path = shared_data_directory / "datumaro-format-samples/cvat/for_video/annotations.xml"
    keypoints = gtkit.load(path, geometry="keypoints").keypoints
    assert keypoints.is_labelled[keypoints.skeleton >= 0].sum(axis=1).tolist() == [4, 3, 3]
    assert (2, 1) in keypoints.skeletons[0].edges


def test_diff_finds_a_keypoint_that_moved_within_its_box(write_file):
    truth, _results = generate_poses(0)
    old = write_file(truth)
    truth["annotations"][0]["keypoints"][0] += 4
    counts = gtkit.diff(old, write_file(truth), geometry="keypoints").counts
    assert {name: count for name, count in counts.items() if count} == {
        "moved": 1,
        "unchanged": len(truth["annotations"]) - 1,
    }


@pytest.mark.parametrize("targets", [["coco"], ["yolo"], ["cvat"], ["yolo", "coco"], ["cvat", "yolo", "cvat"]])
def test_keypoints_survive_conversion(write_file, tmp_path, targets):
    truth, results = generate_poses(0, has_boxes=True)
    path, predictions = write_file(truth), write_file(truth | {"annotations": results})
    for index, target in enumerate(targets):
        output = tmp_path / f"step{index}{ {'coco': '.json', 'cvat': '.xml'}.get(target, '') }"
        assert "keypoints" not in str(gtkit.convert(path, output=output, to=target, image_size="800x600").dropped)
        path = output
    result = gtkit.evaluate(path, predictions, geometry="keypoints", image_size="800x600")
    assert_equals_reference(result, truth, results)


def test_conversion_lists_dropped_keypoints(write_file, tmp_path):
    conversion = gtkit.convert(write_file(generate_poses(0)[0]), output=tmp_path / "voc", to="voc")
    assert "keypoints" in str(conversion.dropped)
