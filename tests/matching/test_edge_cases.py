"""Small cases that other evaluators get wrong, with manually computed expected values."""

import pytest
from pytest import approx  # noqa: PT013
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

CLASS_NAMES = ("cat", "dog", "frog")


@pytest.fixture
def run_evaluate(write_file):
    return lambda truth, predictions, **options: gtkit.evaluate(write_file(truth), write_file(predictions), **options)


def test_annotation_id_zero_counts(run_evaluate):
    result = run_evaluate(
        build_coco(build_record(A, id=0), build_record(B, id=1)), [build_record(A, 0.9), build_record(B, 0.8)]
    )
    assert result.coco["AP"] == 1
    assert "annotation-id-zero" in get_finding_codes(result)


def test_repeated_annotation_ids_count(run_evaluate):
    result = run_evaluate(
        build_coco(build_record(A, id=7), build_record(B, id=7, image=2), images=2),
        [build_record(A, 0.9), build_record(B, 0.8, image=2)],
    )
    assert result.coco["AP"] == 1
    assert "repeated-annotation-id" in get_finding_codes(result)


def test_an_image_without_objects_still_has_false_positives(run_evaluate):
    result = run_evaluate(build_coco(A, images=2), [build_record(A, 0.8), build_record(A, 0.9, image=2)])
    assert (get_counts(result), result.coco["AP"]) == ((1, 1, 0), 0.5)


def test_disjoint_box_is_false_positive_and_false_negative(run_evaluate):
    assert get_counts(run_evaluate(build_coco(A), [build_record(B, 0.9)])) == (0, 1, 1)


def test_empty_predictions_give_zero_recall(run_evaluate):
    result = run_evaluate(build_coco(A), [])
    assert get_counts(result) == (0, 0, 1)
    assert (result.metrics["recall"], result.coco["AP"], result.metrics["precision"]) == (0, 0, None)


def test_a_class_without_objects_has_false_positives_and_no_ap(run_evaluate):
    result = run_evaluate(build_coco(A, classes=CLASS_NAMES), [build_record(A, 0.9), build_record(B, 0.99, category=2)])
    assert (result.coco["AP"], result.metrics["precision"]) == (1, 0.5)
    assert [(row["fp"], row["ap"]) for row in result.to_dict()["classes"]] == [(0, 1), (1, None), (0, None)]


def test_same_class_match_precedes_higher_iou_cross_class_match(run_evaluate):
    result = run_evaluate(
        build_coco((0, 0, 100, 100), classes=CLASS_NAMES),
        [build_record((0, 0, 100, 80), 0.9), build_record((0, 0, 100, 95), 0.95, 2)],
    )
    assert result.confusion.loc["cat", "cat"] == result.confusion.loc["background", "dog"] == 1
    assert get_counts(result) == (1, 1, 0)


def test_a_wrong_class_is_one_count_off_the_diagonal(run_evaluate):
    result = run_evaluate(build_coco(A, classes=CLASS_NAMES[:2]), [build_record(A, 0.9, category=2)])
    assert result.to_dict()["confusion"]["matrix"] == [[0, 1, 0], [0, 0, 0], [0, 0, None]]


def test_score_has_priority_over_iou(run_evaluate):
    result = run_evaluate(
        build_coco((0, 0, 100, 100)), [build_record((0, 0, 100, 60), 0.9), build_record((0, 0, 100, 90), 0.6)]
    )
    assert result.coco["AP50"] == 1
    assert result.mistakes[["score", "reason"]].values.tolist() == [[0.6, "Duplicate"]]


@pytest.mark.parametrize(("protocol", "expected"), [("coco", (2, 0, 0)), ("voc", (1, 1, 1))])
def test_only_coco_falls_back_to_a_second_object(run_evaluate, protocol, expected):
    predictions = [build_record((0, 0, 100, 100), 0.9), build_record((10, 0, 110, 100), 0.8)]
    assert (
        get_counts(run_evaluate(build_coco((0, 0, 100, 100), (30, 0, 130, 100)), predictions, protocol=protocol))
        == expected
    )


@pytest.mark.parametrize("protocol", ["coco", "voc"])
def test_iou_and_score_thresholds_are_inclusive(run_evaluate, protocol):
    result = run_evaluate(build_coco((0, 0, 100, 100)), [build_record((0, 0, 100, 50), 0.5)], protocol=protocol)
    assert get_counts(result) == (1, 0, 0)


def test_equal_boxes_reach_an_iou_of_one(run_evaluate):
    corners = (0.1, 0.7, 33.3, 41.9)
    assert get_counts(run_evaluate(build_coco(corners), [build_record(corners, 0.9)], iou=1)) == (1, 0, 0)


@pytest.mark.parametrize("protocol", ["coco", "voc"])
def test_crowd_matches_multiple_predictions(run_evaluate, protocol):
    predictions = [
        build_record((110, 110, 130, 130), 0.95),
        build_record((150, 150, 170, 170), 0.9),
        build_record(A, 0.8),
    ]
    result = run_evaluate(build_coco(A, build_record((100, 100, 300, 300), iscrowd=1)), predictions, protocol=protocol)
    assert (get_counts(result), result.counts["ignored"], result.metrics["ap"]) == ((1, 0, 0), 2, 1)


def test_difficult_objects_are_ignored(run_evaluate):
    difficult_tag = "<difficult>1</difficult>"
    truth = build_voc(
        build_voc_object(A), build_voc_object(B, extra=difficult_tag), build_voc_object(C, extra=difficult_tag)
    )
    result = run_evaluate(truth, build_csv("image,xmin,ymin,xmax,ymax,score", ("1.jpg", B, 0.9), ("1.jpg", A, 0.8)))
    assert (get_counts(result), result.counts["ignored"], result.voc["AP"]) == ((1, 0, 0), 1, 1)


def test_the_ignore_field_is_honoured(run_evaluate):
    result = run_evaluate(build_coco(A, build_record(B, ignore=1)), [build_record(A, 0.9)])
    assert result.coco["AP"] == 1
    assert "ignore-flag" in get_finding_codes(result)


def test_max_detections_applies_only_to_coco_metrics(run_evaluate):
    boxes = [(20 * i, 0, 20 * i + 10, 10) for i in range(150)]
    result = run_evaluate(build_coco(*boxes), [build_record(box, 0.9) for box in boxes])
    assert (result.counts["tp"], result.metrics["ap"]) == (150, 1)
    assert result.coco["AP"] == approx(67 / 101)
    assert "coco-cap" in get_finding_codes(result)


def test_all_point_11_point_and_101_point_ap_differ(run_evaluate):
    result = run_evaluate(build_coco(A, B, C, (300, 10, 340, 50)), [build_record(A, 0.9)])
    assert (result.voc["AP"], result.voc["AP11"], result.coco["AP"]) == approx((1 / 4, 3 / 11, 26 / 101))


def test_all_tables_use_same_score_threshold(run_evaluate):
    result = run_evaluate(build_coco(A), [build_record(A, 0.9), build_record(B, 0.5), build_record(C, 0.4)], score=0.3)
    sweep = result.thresholds.set_index("threshold")["precision"]
    precisions = [
        result.metrics["precision"],
        result.classes["precision"][0],
        result.images["precision"][0],
        sweep[0.3],
    ]
    assert precisions == approx([1 / 3] * 4)


def test_confusion_matrix_rows_are_true_classes(run_evaluate):
    result = run_evaluate(build_coco(A, B, C), [build_record(A, 0.9), build_record((300, 10, 340, 50), 0.8)])
    assert (result.metrics["precision"], result.metrics["recall"]) == approx((1 / 2, 1 / 3))
    assert result.to_dict()["confusion"]["matrix"] == [[1, 2], [1, None]]
    assert (result.counts["tn"], result.metrics["accuracy"], result.metrics["specificity"]) == (None, None, None)


@pytest.mark.parametrize("boxes", [(A, B), (B, A)])
def test_ap_is_undefined_without_scores(run_evaluate, boxes):
    result = run_evaluate(build_coco(A), [build_record(box) for box in boxes])
    assert [result.metrics[key] for key in ("precision", "recall", "ap")] == [0.5, 1, None]
    assert set(result.coco.values()) == {None}


@pytest.mark.parametrize(("iou", "tp"), [(0.5, 1), (20 / 36, 1), (0.556, 0)])
def test_voc_pixels_are_inclusive(run_evaluate, iou, tp):
    predictions = build_csv("image,xmin,ymin,xmax,ymax,score", ("1.jpg", (1, 1, 5, 4), 0.9))
    assert run_evaluate(build_voc(build_voc_object((1, 1, 6, 6))), predictions, iou=iou).counts["tp"] == tp


def test_pixels_can_be_overridden(run_evaluate):
    truth, header = build_voc(build_voc_object((1, 1, 6, 6))), "image,xmin,ymin,xmax,ymax,score"
    assert (
        run_evaluate(truth, build_csv(header, ("1.jpg", (1, 1, 5, 4), 0.9)), pixels="continuous").counts["tp"] == 0
    )  # 12/25
    xywh_predictions = build_csv("image,x,y,w,h,score", ("1.jpg", (1, 1, 5, 5), 0.9))
    assert [
        run_evaluate(truth, xywh_predictions, iou=1, pixels=pixels).counts["tp"] for pixels in ("auto", "inclusive")
    ] == [0, 1]


def test_a_box_without_area_matches_nothing(run_evaluate):
    result = run_evaluate(build_coco((5, 5, 5, 5)), [build_record((5, 5, 5, 5), 0.9)])
    assert get_counts(result) == (0, 1, 1)
    assert "empty-box" in get_finding_codes(result)


def test_size_comes_from_the_stored_area(run_evaluate):
    result = run_evaluate(build_coco(build_record(A, area=900)), [build_record(A, 0.9)])
    assert (result.coco["APs"], result.coco["APm"], get_finding_codes(result)) == (1, None, set())
    assert "absurd-area" in get_finding_codes(
        run_evaluate(build_coco(build_record(A, area=900_000)), [build_record(A, 0.9)])
    )


def test_rotation_is_applied_and_reported(run_evaluate):
    result = run_evaluate(
        build_coco(build_record((50, 90, 150, 110), attributes={"rotation": 90})),
        [build_record((90, 50, 110, 150), 0.9)],
    )
    assert result.coco["AP"] == 1
    assert "rotated-box" in get_finding_codes(result)


def test_scores_outside_0_to_1_need_a_threshold_for_counts_but_not_for_ap(run_evaluate):
    result = run_evaluate(build_coco(A), [build_record(A, 90), build_record(B, 20)])
    assert result.coco["AP"] == 1
    with assert_input_error("score-needed", "--score"):
        get_counts(result)
    assert get_counts(run_evaluate(build_coco(A), [build_record(A, 90), build_record(B, 20)], score=50)) == (1, 0, 0)


def test_unselected_classes_are_excluded(run_evaluate):
    truth = build_coco(A, build_record(B, category=2), classes=CLASS_NAMES)
    assert get_counts(
        run_evaluate(truth, [build_record(A, 0.9), build_record(B, 0.9), build_record(C, 0.9, 2)], classes="cat")
    ) == (1, 1, 0)


def test_each_error_has_expected_reason(run_evaluate):
    boxes = [(100 * i, 0, 100 * i + 40, 40) for i in range(7)]
    truth = build_coco(*boxes[:6], (502, 0, 542, 40), classes=CLASS_NAMES)
    predictions = [
        build_record(boxes[0], 0.99),
        build_record(boxes[0], 0.9),
        build_record(boxes[1], 0.8, category=2),
        build_record((200, 0, 240, 10), 0.7),
        build_record(boxes[6], 0.6),
        build_record(boxes[3], 0.2),
        build_record(boxes[5], 0.95),
    ]
    mistakes = run_evaluate(truth, predictions).mistakes.fillna({"score": -1, "iou": -1})
    assert mistakes[["mistake", "reason", "x", "score", "iou"]].values.tolist() == [
        ["False alarm (FP)", "Duplicate", 0, 0.9, 1],
        ["False alarm (FP)", "Wrong class", 100, 0.8, 1],
        ["False alarm (FP)", "Poor box", 200, 0.7, 0.25],
        ["False alarm (FP)", "Background", 600, 0.6, -1],
        ["Miss (FN)", "Missed", 400, -1, -1],
        ["Miss (FN)", "Score too low", 300, 0.2, 1],
        ["Miss (FN)", "Poor box", 200, 0.7, 0.25],
        ["Miss (FN)", "Wrong class", 100, 0.8, 1],
        ["Miss (FN)", "Box went to a neighbour", 502, 0.95, 38 / 42],
    ]
