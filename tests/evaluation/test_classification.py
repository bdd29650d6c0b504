import pytest
from support.builders import SAMPLES, A, B, C, assert_input_error, build_coco, build_csv, build_record, get_counts

import gtkit

BOX_COLUMNS = "image,xmin,ymin,xmax,ymax,"
NEAR_A = (12, 12, 52, 52)
PET_TRUTH = build_coco(A, build_record(B, category=2), classes=("cat", "dog"))
PET_IMAGE_TRUTH = build_coco(
    A, build_record(B, category=2), build_record(A, category=2, image=2), classes=("cat", "dog"), images=3
)


@pytest.fixture
def evaluate_rows(write_file):
    def evaluate_rows(truth, columns, *rows, **options):
        if columns.startswith("image"):
            return gtkit.windows(write_file(truth), write_file(build_csv(columns, *rows)), **options)
        return gtkit.windows(
            write_file(truth),
            write_file(build_csv(BOX_COLUMNS + columns, *(("1.jpg", *row) for row in rows))),
            **options,
        )

    return evaluate_rows


def test_pedestrian_sample_matches_textbook_counts():
    result = gtkit.windows(SAMPLES / "pedestrians/truth.json", SAMPLES / "pedestrians/windows.csv")
    assert (result.unit, get_counts(result)) == ("window", (9, 10, 10, 15))
    assert (result.metrics["precision"], result.metrics["accuracy"]) == pytest.approx((9 / 19, 24 / 44))


def test_stop_sign_sample_matches_textbook_metrics():
    result = gtkit.windows(SAMPLES / "stop-signs/truth.json", SAMPLES / "stop-signs/verdicts.csv")
    assert (result.unit, get_counts(result)) == ("image", (49, 2, 1, 48))
    metrics = [result.metrics[key] for key in ("accuracy", "precision", "recall", "specificity")]
    assert metrics == pytest.approx([0.97, 49 / 51, 0.98, 0.96])
    assert result.to_dict()["summary"][0] == "Found 49 of 50 stop signs, with 2 false alarms."


@pytest.mark.parametrize(
    ("column", "positive", "negative"),
    [
        ("verdict", "yes", "no"),
        ("verdict", "Sí", "No"),
        ("prediction", 1, -1),
        ("predicted", "TRUE", "FALSE"),
        ("prediction", "cat", "background"),
        ("prediction", 0.5, 0.49),
        ("label", "cat", "background"),
        ("label", "Cat", ""),
        ("label", 1, 0),
        ("class", "positive", "negative"),
        ("confidence", 0.5, 0.49),
    ],
)
def test_verdict_notations_give_same_counts(evaluate_rows, column, positive, negative):
    result = evaluate_rows(
        build_coco(A, B),
        column,
        (A, positive),
        (NEAR_A, positive),
        (B, negative),
        (C, positive),
        (C, negative),
        ((0, 90, 9, 99), negative),
    )
    assert get_counts(result) == (2, 1, 1, 2)
    assert result.objects == {"total": 2, "found": 1, "rejected": 1, "unreached": 0}


def test_unreached_objects_are_reported(evaluate_rows):
    result = evaluate_rows(build_coco(A, B), "verdict", (A, "yes"), (C, "no"), (C, "no"), (C, "no"))
    assert (result.metrics["recall"], result.metrics["always_no_accuracy"]) == (1, 0.75)
    assert result.objects == {"total": 2, "found": 1, "rejected": 0, "unreached": 1}
    assert "No window reached 1 of the 2 objects" in " ".join(result.to_dict()["summary"])


def test_margin_scores_require_threshold(evaluate_rows):
    rows = (A, 0.3), (C, -1.2)
    with assert_input_error("score-needed", "-1.2", "line 3", "--score"):
        get_counts(evaluate_rows(build_coco(A), "score", *rows))
    assert get_counts(evaluate_rows(build_coco(A), "score", *rows, score=0)) == (1, 0, 0, 1)


def test_threshold_overrides_verdict(evaluate_rows):
    rows = (A, "yes", 0.3), (C, "no", -1.2)
    assert get_counts(evaluate_rows(build_coco(A), "verdict,score", *rows)) == (1, 0, 0, 1)
    assert get_counts(evaluate_rows(build_coco(A), "verdict,score", *rows, score=1)) == (0, 0, 1, 1)


def test_high_scoring_background_label_is_negative(evaluate_rows):
    result = evaluate_rows(build_coco(A), "label,score", (A, "cat", 0.8), (C, "background", 0.99))
    assert (get_counts(result), result.metrics["roc_auc"]) == ((1, 0, 0, 1), 1)


def test_thresholded_labels_keep_all_scores_for_curves(evaluate_rows):
    rows = (A, "cat", 2), (NEAR_A, "background", -0.1), (C, "background", -3)
    result = evaluate_rows(build_coco(A), "label,score", *rows)
    assert (get_counts(result), result.metrics["roc_auc"]) == ((1, 0, 1, 1), 1)
    assert get_counts(evaluate_rows(build_coco(A), "label,score", *rows, score=-1)) == (2, 0, 0, 1)


def test_table_without_classes_requires_class_option(evaluate_rows):
    with assert_input_error("class-needed", "--class", "'cat', 'dog'"):
        evaluate_rows(PET_TRUTH, "score", (A, 0.9))
    assert get_counts(evaluate_rows(PET_TRUTH, "score", (A, 0.9), (B, 0.9), (B, 0.1), classes="cat")) == (1, 1, 0, 1)
    assert get_counts(evaluate_rows(build_coco(A, classes=("cat", "unused")), "score", (A, 0.9))) == (1, 0, 0, 0)


def test_misclassified_window_counts_once(evaluate_rows):
    result = evaluate_rows(PET_TRUTH, "label", (A, "dog"), (B, "dog"), (C, "background"), (C, "cat"))
    assert result.to_dict()["confusion"]["matrix"] == [[0, 1, 0], [0, 1, 0], [1, 0, 1]]
    assert (get_counts(result), result.metrics["accuracy"], result.metrics["specificity"]) == ((1, 2, 1, 1), 0.5, 0.5)


def test_unselected_class_label_is_negative(evaluate_rows):
    assert get_counts(evaluate_rows(PET_TRUTH, "label", (A, "dog"), (B, "dog"), (NEAR_A, "cat"), classes="cat")) == (
        1,
        0,
        1,
        1,
    )


def test_window_prefers_object_of_predicted_class(evaluate_rows):
    assert get_counts(
        evaluate_rows(build_coco(A, build_record(NEAR_A, category=2), classes=("cat", "dog")), "label", (A, "dog"))
    ) == (1, 0, 0, 0)


def test_per_class_scores_are_counted_separately(evaluate_rows):
    rows = (A, "cat", 0.9), (A, "dog", 0.1), (B, "cat", 0.6), (B, "dog", 0.3)
    assert get_counts(evaluate_rows(PET_TRUTH, "class,score", *rows)) == (1, 1, 1, 1)
    assert get_counts(evaluate_rows(PET_TRUTH, "class,score", *rows, classes="dog")) == (0, 0, 1, 1)


def test_windows_on_ignored_objects_are_ignored(evaluate_rows):
    truth = build_coco(A, build_record(B, ignore=1), build_record((300, 0, 600, 300), iscrowd=1))
    rows = (B, "yes"), ((310, 10, 330, 30), "no"), ((10, 10, 50, 26), "yes")
    assert evaluate_rows(truth, "verdict", *rows).counts == {"tp": 0, "fp": 1, "fn": 0, "tn": 0, "ignored": 2}
    assert evaluate_rows(truth, "verdict", *rows, unsure=0.3).counts["ignored"] == 3


def test_single_label_images_fill_confusion_matrix(evaluate_rows):
    result = evaluate_rows(PET_IMAGE_TRUTH, "image,label", ("1.jpg", "dog"), ("2.jpg", "cat"), ("3.jpg", "background"))
    assert result.to_dict()["confusion"]["matrix"] == [[0, 0, 0], [1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("has_scores", [False, True])
def test_multi_label_images_are_counted_per_class(evaluate_rows, has_scores):
    rows = [
        (image, name, *[0.9] * has_scores) for image, name in (("1.jpg", "dog"), ("1.jpg", "cat"), ("2.jpg", "cat"))
    ]
    result = evaluate_rows(
        PET_IMAGE_TRUTH, "image,label" + ",score" * has_scores, *rows, ("3.jpg", "background", *[0.9] * has_scores)
    )
    assert get_counts(result) == (2, 1, 1, 2)


def test_image_with_only_ignored_objects_is_ignored(evaluate_rows):
    assert (
        evaluate_rows(build_coco(build_record(A, iscrowd=1)), "image,verdict", ("1.jpg", "no")).counts["ignored"] == 1
    )


@pytest.mark.parametrize(("policy", "expected"), [("empty", (1, 0, 1, 1)), ("skip", (1, 0, 0, 0))])
def test_image_without_a_verdict_follows_missing_images(evaluate_rows, policy, expected):
    result = evaluate_rows(
        build_coco(A, build_record(A, image=2), images=3), "image,verdict", ("1.jpg", "yes"), missing_images=policy
    )
    assert get_counts(result) == expected


def test_unmapped_box_columns_raise_repeated_image(evaluate_rows):
    with assert_input_error("repeated-image", "line 3", "x, y, w, h"):
        evaluate_rows(build_coco(A), "image,a,b,c,d,score", ("1.jpg", A, 0.9), ("1.jpg", B, 0.1))


def test_table_without_verdict_raises(evaluate_rows):
    with assert_input_error("no-verdict", "'score'"):
        evaluate_rows(build_coco(A), "svm_output", (A, 0.9))


def test_invalid_verdict_raises(evaluate_rows):
    with assert_input_error("bad-cell", "'yse'", "line 4"):
        evaluate_rows(build_coco(A), "verdict", (A, "yes"), (B, "no"), (C, "yse"))
    with assert_input_error("bad-cell", "'nope'", "line 3"):
        evaluate_rows(build_coco(A), "verdict", (A, "yes"), (B, "nope"))
