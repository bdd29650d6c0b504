"""Intervals over images, against Wilson's, a slow reference and a simulated population."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest
from support import reference
from support.builders import A, build_coco, build_csv, build_record

import gtkit
from gtkit.metrics.intervals import GroupedCases, compute_group_intervals


def compute_recall_intervals(groups, images, is_success, group_count):
    cases = {key: GroupedCases(groups[mask], images[mask]) for key, mask in (("tp", is_success), ("fn", ~is_success))}
    return compute_group_intervals(cases, group_count)["recall"]


@pytest.mark.parametrize(("successes", "image_count"), [(0, 1), (1, 1), (0, 7), (1, 7), (4, 7), (7, 7), (90, 100)])
@pytest.mark.parametrize("cases_per_image", [1, 25])
def test_identical_cases_in_an_image_count_as_one(successes, image_count, cases_per_image):
    images = np.repeat(np.arange(image_count), cases_per_image)
    low, high = compute_recall_intervals(0 * images, images, images < successes, 1).inside
    expected = binomtest(successes, image_count).proportion_ci(method="wilson")
    assert [*low, *high] == pytest.approx([expected.low, expected.high])


def test_groups_and_their_complements_equal_the_reference():
    rng = np.random.default_rng(0)
    groups, images = rng.integers(4, size=300), rng.geometric(0.1, 300)
    is_success = rng.random(300) < rng.random(images.max() + 1)[images]
    intervals = compute_recall_intervals(groups, images, is_success, 5)
    for group in range(4):
        for interval, mask in ((intervals.inside, groups == group), (intervals.outside, groups != group)):
            expected = reference.compute_interval(list(zip(images[mask], is_success[mask], strict=True)))
            assert (interval.low[group], interval.high[group]) == pytest.approx(expected)
    assert np.isnan(intervals.inside.low[4])


def test_intervals_cover_the_population_proportion():
    rng, trial_count, coverages = np.random.default_rng(0), 1000, []
    for image_count, proportion, correlation in product((3, 10, 30, 100), (0.5, 0.9, 0.99), (0.01, 0.3, 0.9)):
        sizes, concentration = rng.geometric(0.15, trial_count * image_count), 1 / correlation - 1
        image_rates = rng.beta(proportion * concentration, (1 - proportion) * concentration, len(sizes))
        images = np.repeat(np.arange(len(sizes)), sizes)
        is_success = rng.random(len(images)) < image_rates[images]
        low, high = compute_recall_intervals(images // image_count, images, is_success, trial_count).inside
        coverages.append(np.mean((low <= proportion) & (proportion <= high)))
    assert min(coverages) >= 0.89
    assert 0.95 <= np.mean(coverages) <= 0.98


@pytest.mark.parametrize(("rain_image_count", "is_reported"), [(1, False), (10, True)])
def test_a_slice_is_reported_on_the_evidence_of_images(write_file, rain_image_count, is_reported):
    images = range(1, rain_image_count + 6)
    truth = build_coco(*(build_record(A, image=image) for image in images), images=len(images))
    for image in truth["images"]:
        image["weather"] = "rain" if image["id"] <= rain_image_count else "sun"
    rows = [
        (f"{image}.jpg", 8 + step // 5, 8 + step % 5, 40, 40, "no" if image <= rain_image_count else "yes")
        for image in images
        for step in range(25)
    ]
    result = gtkit.windows(write_file(truth), write_file(build_csv("image,x,y,w,h,verdict", *rows)), by="weather")
    assert any("where weather" in sentence for sentence in result.insights) == is_reported
    expected = list(binomtest(5, len(images)).proportion_ci(method="wilson"))
    assert result.intervals["recall"] == pytest.approx(expected)
    assert result.classes.loc[0, ["recall_low", "recall_high"]].tolist() == pytest.approx(expected)
