"""The requirements of `compare` that refer to the baseline."""

import pytest
from support.builders import A, B, assert_input_error, build_coco, build_record

import gtkit


@pytest.fixture
def run_gate(write_file):
    """Return a function that compares sets, each given as the numbers of cats and dogs that it finds of 20 each."""

    def build_records(cat_count, dog_count, *score):
        groups = ((A, 1, cat_count), (B, 2, dog_count))
        return [
            build_record(box, *score, category=category, image=image)
            for box, category, count in groups
            for image in range(1, count + 1)
        ]

    def compare_sets(require, *counts, **options):
        truth = write_file(build_coco(*build_records(20, 20), classes=["cat", "dog"], images=20))
        sets = [write_file(build_records(*pair, 0.9) if pair else "[{") for pair in counts]
        return gtkit.compare(truth, sets, require=[require], **{"resamples": 100, **options})

    return compare_sets


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("delta.recall>=-0.025", [True, False, True]),  # 31/40 - 32/40 is below the limit before rounding
        ("*:delta.recall>=-0.05", [True, False, False]),
        ("cat:delta.fn<=0", [False, False, True]),
        ("delta.recall>0", [False, False, True]),
        ("verdict!=worse", [True, False, True]),
        ("Verdict.recall == better", [False, False, False]),
    ],
)
def test_requirement_is_against_the_baseline(requirement, expected, run_gate, validate_schema):
    result = run_gate(requirement, (16, 16), (15, 16), (1, 1), (20, 14))
    baseline, *others = validate_schema("compare", result.to_dict())["sets"]
    assert (baseline["gates"], [entry["passed"] for entry in others], result.exit_code) == ([], expected, 1)


def test_significant_gain_passes(run_gate, tmp_path):
    result = run_gate("verdict==better", (2, 2), (20, 20))
    assert (result.exit_code, result.table("gates")["result"].tolist()) == (0, ["PASS"])
    for _attempt in range(2):  # gtkit recognizes its own tables, and replaces them
        result.save(tmp_path / "r.csv")


@pytest.mark.parametrize("requirement", ["verdict!=worse", "delta.recall>=-1"])
def test_requirement_fails_without_a_comparable_baseline(requirement, run_gate):
    result = run_gate(requirement, None, (20, 20), (20, 20))
    assert (result.exit_code, [entry["passed"] for entry in result.sets]) == (2, [False, False])
    assert run_gate(requirement, (20, 20), (10, 10), missing_images="skip").exit_code == 1
    with assert_input_error("bad-option", "no other set"):
        run_gate(requirement, (20, 20))


def test_verdict_never_passes_without_a_test(run_gate):
    assert run_gate("verdict!=worse", (5, 5), (5, 0), missing_images="skip").exit_code == 1
    with assert_input_error("bad-option", "--resamples"):
        run_gate("verdict!=worse", (20, 20), (1, 1), resamples=0)
    with assert_input_error("bad-option", "precision"):
        run_gate("verdict.ap50!=worse", (20, 20), (1, 1))
    with assert_input_error("bad-option", "verdict!=worse"):
        run_gate("verdict!=better", (20, 20), (1, 1))
