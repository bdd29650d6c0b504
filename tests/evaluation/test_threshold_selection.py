"""Rules that choose a threshold, and the requirements that gate a build."""

import math
from fractions import Fraction

import pytest
from support import reference
from support.builders import (
    SAMPLES,
    STREET,
    A,
    B,
    C,
    assert_input_error,
    build_coco,
    build_record,
    get_counts,
    get_finding_codes,
)
from support.scenes import generate_scene

import gtkit

PET_CLASSES = ("cat", "dog")
RULES = {
    "best-f1": lambda tp, fp, fn: Fraction(2 * tp, 2 * tp + fp + fn) if tp else None,
    "precision>=0.5": lambda tp, fp, fn: (tp, -fp) if tp and tp >= fp else None,
    "recall>=0.25": lambda tp, fp, fn: (Fraction(tp, tp + fp), tp) if 3 * tp >= fn else None,
    "lowest-cost": lambda tp, fp, fn: -(3 * fn + 2 * fp),
}


@pytest.fixture
def evaluate_pets(write_file):
    """Both cats are detected (0.9, 0.8) above a false positive (0.4). One of two dogs is detected (0.3)."""
    truth = build_coco(
        A,
        B,
        build_record(A, category=2, image=2),
        build_record(B, category=2, image=2),
        classes=(*PET_CLASSES, "frog"),
        images=2,
    )
    paths = (
        write_file(truth),
        write_file(
            [
                build_record(A, 0.9),
                build_record(B, 0.8),
                build_record(C, 0.4),
                build_record(A, 0.3, category=2, image=2),
            ]
        ),
    )
    return lambda **options: gtkit.evaluate(*paths, **options)


def search_best_counts(tp_scores, fp_scores, total, rule):
    """Return the counts at the best threshold for `rule`, the highest among ties, or None if none meets it."""
    counts = []
    for threshold in sorted({math.inf, *tp_scores, *fp_scores}, reverse=True):
        tp = sum(score >= threshold for score in tp_scores)
        counts.append((tp, sum(score >= threshold for score in fp_scores), total - tp))
    return max((c for c in counts if RULES[rule](*c) is not None), key=lambda c: RULES[rule](*c), default=None)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("evaluate", [gtkit.evaluate, gtkit.windows])
def test_advice_matches_exhaustive_search(write_file, seed, evaluate):
    truth, results = generate_scene(seed, flood=False)
    labels = [label | {"iscrowd": 0} for label in truth["annotations"]]
    if evaluate is gtkit.evaluate:
        matches = [
            (r, label and label["category_id"]) for r, label in reference.match_detections(labels, results, "coco", 0.5)
        ]
        true_labels = [label["category_id"] for label in labels]
    else:
        matches = []
        for result in results:
            overlaps = [
                (x["category_id"], reference.compute_overlap(result, x))
                for x in labels
                if reference.compute_overlap(result, x) >= 0.5
            ]
            overlaps.sort(key=lambda s, predicted=result["category_id"]: (s[0] != predicted, -s[1], s[0]))
            matches.append((result, overlaps[0][0] if overlaps else None))
        true_labels = [true_label for _, true_label in matches if true_label]

    def compute_expected_counts(classes, rule):
        outcomes = [
            (r["score"], r["category_id"] == true_label) for r, true_label in matches if r["category_id"] in classes
        ]
        tp_scores, fp_scores = (
            [score for score, is_correct in outcomes if is_correct == expected_outcome]
            for expected_outcome in (True, False)
        )
        return search_best_counts(tp_scores, fp_scores, sum(label in classes for label in true_labels), rule)

    paths = (write_file(truth | {"annotations": labels}), write_file(results))
    options = {"miss_cost": 3, "alarm_cost": 2, "missing_images": "empty"}
    result = evaluate(*paths, advise=list(RULES), **options)
    assert len(result.class_advice) == len(set(true_labels)) * len(RULES)
    for row in result.class_advice.itertuples():
        advised = None if math.isnan(row.threshold) else (row.tp, row.fp, row.fn)
        assert advised == compute_expected_counts([int(row.name.split()[1])], row.rule)
    for row in result.advice.dropna(subset="threshold").itertuples():
        assert (row.tp, row.fp, row.fn) == compute_expected_counts([7, 2, 5, 11], row.rule)
        for score in (row.rule, f"{row.threshold:.12g}"):
            assert get_counts(evaluate(*paths, score=score, **options))[:3] == (row.tp, row.fp, row.fn)


def test_rule_selects_overall_or_per_class_thresholds(evaluate_pets):
    overall, per_class = evaluate_pets(score="best-f1"), evaluate_pets(score="best-f1", per_class=True)
    assert (overall.threshold, get_counts(overall)) == (0.3, (3, 1, 1))
    assert (per_class.classes.threshold.tolist(), get_counts(per_class)) == ([0.8, 0.3, 0.3], (3, 0, 1))
    assert per_class.to_dict()["threshold"]["classes"] == {"cat": 0.8, "dog": 0.3, "frog": 0.3}
    assert get_counts(evaluate_pets(class_score={"Dog": 0.3})) == (3, 0, 1)


def test_report_flags_fitted_threshold(evaluate_pets):
    for score, is_fitted in (("precision >= 90%", True), (0.8, False)):
        data = evaluate_pets(score=score).to_dict()
        assert (data["settings"]["score"], data["threshold"]["chosen_on_this_data"]) == (0.8, is_fitted)
        assert ("chosen on this same data" in " ".join(data["summary"])) == is_fitted


def test_selected_threshold_is_rounded_between_scores(write_file):
    results = [build_record(A, 0.43716), build_record(B, 0.43654)]
    assert gtkit.evaluate(write_file(build_coco(A)), write_file(results), score="f1").threshold == 0.437


def test_costs_change_selected_threshold(evaluate_pets, write_file):
    assert get_counts(evaluate_pets(score="lowest-cost", miss_cost=2)) == (3, 1, 1)
    assert get_counts(evaluate_pets(score="lowest-cost", alarm_cost=2)) == (2, 0, 2)
    predictions = write_file([build_record(B, 1.0), build_record(C, 0.9), build_record(A, 0.1)])
    assert get_counts(gtkit.evaluate(write_file(build_coco(A)), predictions, score="lowest-cost")) == (0, 0, 1)


def test_rule_accepts_margin_scores(write_file):
    assert (
        gtkit.evaluate(
            write_file(build_coco(A)), write_file([build_record(A, -1.5), build_record(B, -7)]), score="best-f1"
        ).threshold
        == -1.5
    )


def test_unmet_rule_fails_requirements(evaluate_pets):
    result = evaluate_pets(score="recall>=0.9", require="precision>=0.5")
    assert (get_counts(result), "rule-unmet" in get_finding_codes(result), result.exit_code) == ((3, 1, 1), True, 1)
    assert result.gates.result.tolist() == ["PASS", "FAIL"]
    assert evaluate_pets(score="recall>=0.9").exit_code == 0


@pytest.mark.parametrize(("results", "counts"), [([], (0, 0, 1)), ([build_record(B, 0.1)], (0, 1, 1))])
def test_model_without_true_positives_is_evaluated(write_file, results, counts):
    result = gtkit.evaluate(write_file(build_coco(A)), write_file(results), score="best-f1", per_class=True)
    assert (get_counts(result), "rule-unmet" in get_finding_codes(result)) == (counts, True)


@pytest.mark.parametrize(
    ("requirement", "passes"),
    [
        ("recall>=0.5", True),
        ("recall>0.5", False),
        (" Recall ≥ 50 % ", True),
        ("recall>=0,51", False),
        ("fp<=0", True),
        ("fn=2", True),
        ("cat:recall>=1", True),
        ("Cat: AP >= 1", True),
        ("dog:fn<2", False),
        ("*:ap50>=0.5", True),
        ("*:recall>=0.5", False),
        ("mAP>=0.75", True),
        ("coco.AP75>=0.76", False),
        ("AR100>=0.75", True),
        ("macro.recall==0.5", True),
        ("ece<=0.36", True),
        ("accuracy>=0", False),
        ("accuracy<=1", False),
        ("dog:precision>=0", False),
        ("frog:recall>=0", False),
        ("APl>=0", False),
    ],
)
def test_requirement_sets_exit_code(evaluate_pets, requirement, passes):
    result = evaluate_pets(require=requirement)
    assert (result.exit_code, result.to_dict()["passed"]) == (int(not passes), passes)


def test_requirements_apply_to_window_metrics():
    paths = SAMPLES / "pedestrians/truth.json", SAMPLES / "pedestrians/windows.csv"
    gates = gtkit.windows(*paths, require=["specificity>=0.6", "tn>15", "objects.unreached<100", "roc_auc>0"]).gates
    assert gates.result.tolist() == ["PASS", "FAIL", "PASS", "FAIL"]


def test_requirements_apply_to_nms_detector(write_file):
    paths = (write_file(build_coco(A)), write_file([build_record(A, 0.9), build_record(A, 0.8)]))
    requirements = ["tp==2", "detector.tp==1", "cat:detector.ap>=1"]
    assert gtkit.windows(*paths, nms=0.3, require=requirements).exit_code == 0


def test_failed_requirement_exits_with_1_and_writes_report(run_cli, tmp_path):
    command = "evaluate", STREET / "truth.json", STREET / "detections.json", "--require", "precision>=0.5"
    passed, failed = run_cli(*command), run_cli(*command, "--require", "recall>=0.7235", "-o", tmp_path / "report.xlsx")
    assert (passed.exit_code, failed.exit_code, (tmp_path / "report.xlsx").exists()) == (0, 1, True)
    assert "PASS" in passed.stdout
    assert "FAIL" in failed.stdout
    assert f"recall is {68 / 94:.5f} (must be at least 0.7235)" in failed.stdout


@pytest.mark.parametrize(
    ("options", "code", "phrase"),
    [
        ({"require": "recall"}, "bad-option", "in quotes"),
        ({"require": "recal>=0.9"}, "bad-option", "recall"),
        ({"require": "recall<=90"}, "bad-option", "90%"),
        ({"require": "fp<=1,000"}, "bad-option", "1,000"),
        ({"require": "fp<=5%"}, "bad-option", "whole number"),
        ({"require": "cow:recall>=0.9"}, "unknown-class", "'cat'"),
        ({"require": "cat:mcc>=0.9"}, "bad-option", "of a class"),
        ({"score": "best"}, "bad-option", "best-f1"),
        ({"score": "precision>=90"}, "bad-option", "at most 1"),
        ({"score": math.nan}, "bad-option", "finite"),
        ({"per_class": True}, "bad-option", "--score"),
        ({"class_score": "cat"}, "bad-option", "car=0.3"),
        ({"miss_cost": 0}, "bad-option", "--miss-cost"),
        ({"advise": "fp<=3"}, "bad-option", "--advise"),
    ],
)
def test_invalid_option_raises(evaluate_pets, options, code, phrase):
    with assert_input_error(code, phrase):
        evaluate_pets(**options).to_dict()
