"""Boxes predicted on resized images are distinguished from those of a poor model."""

import random
import re

import pytest
from support.builders import build_record, get_counts
from support.generated import build_truth, generate_objects

import gtkit

OBJECTS = generate_objects(image_count=40, size=(400, 300))
SIZES = {image: (400 + 37 * (image % 7), 300 + 53 * (image % 5)) for image in range(1, 41)}


@pytest.fixture
def truth(write_file):
    dataset = build_truth(OBJECTS)
    for image in dataset["images"]:
        image["width"], image["height"] = SIZES[image["id"]]
    return write_file(dataset)


def compute_transform(method, width, height):
    """Return the x and y factors, and the x and y offsets."""
    factor = {"longest": 900 / max(width, height), "shortest": 700 / min(width, height), "scale": 0.37}.get(method)
    if method == "letterbox":
        factor = 900 / max(width, height)
        return factor, factor, (900 - width * factor) / 2, (900 - height * factor) / 2
    return (factor, factor, 0, 0) if factor else (555 / width, 777 / height, 0, 0)


@pytest.mark.parametrize("method", ["stretch", "letterbox", "longest", "shortest", "scale"])
def test_resize_is_fitted_through_noise(truth, write_file, method):
    rng, results = random.Random(1), []
    for corners, _, image in OBJECTS:
        transform = compute_transform(method, *SIZES[image])
        noisy = [
            (value + rng.gauss(0, 1.5)) * transform[i % 2] + transform[2 + i % 2] for i, value in enumerate(corners)
        ]
        results.append(build_record(noisy, 0.9, image=image))
    with pytest.raises(gtkit.InputError) as error_info:
        gtkit.evaluate(truth, write_file(results))
    units = re.search(r"--pred-units ([^,]+),", error_info.value.finding.remedy)[1]
    assert units.startswith(method) or method == "stretch"
    assert get_counts(gtkit.evaluate(truth, write_file(results), pred_units=units)) == (80, 0, 0)


@pytest.mark.parametrize(
    "distort",
    [
        lambda rng, box: (box[0] + 12, box[1] + 9, box[2] + 12, box[3] + 9),
        lambda rng, box: (box[0] - 12, box[1] - 12, box[2] + 12, box[3] + 12),
        lambda rng, box: (box[0], box[1], box[2], (box[1] + box[3]) / 2),
        lambda rng, box: [value + rng.uniform(-14, 14) for value in box],
        lambda rng, box: (
            x := rng.uniform(0, 300),
            y := rng.uniform(0, 200),
            x + rng.uniform(9, 99),
            y + rng.uniform(9, 99),
        ),
    ],
    ids=["displaced", "inflated", "halved", "jittered", "random"],
)
@pytest.mark.parametrize("count", [6, 20, 80])
def test_poor_model_is_evaluated(truth, write_file, distort, count):
    for seed in range(3):
        rng = random.Random(seed)
        results = [
            build_record(distort(rng, corners), 0.9, image=image) for corners, _, image in rng.sample(OBJECTS, count)
        ]
        assert sum(get_counts(gtkit.evaluate(truth, write_file(results)))[:2]) == count
