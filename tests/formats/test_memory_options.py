"""Python objects as the values of options, and as the images of several annotators."""

import numpy as np
import pytest
from support.builders import assert_input_error
from support.memory_inputs import CLASS_NAMES, build_coco_dataset, generate_images, get_scores

import gtkit

PREDICTIONS, TARGETS = generate_images()


@pytest.mark.parametrize("names", [CLASS_NAMES, np.array(CLASS_NAMES), dict(enumerate(CLASS_NAMES))])
def test_names_in_memory_equal_a_names_file(names, write_file, tmp_path, validate_schema):
    expected = gtkit.evaluate(TARGETS, PREDICTIONS, names=write_file("\n".join(CLASS_NAMES), "names.txt"))
    result = gtkit.evaluate(TARGETS, PREDICTIONS, names=names)
    assert result.classes.equals(expected.classes)
    assert list(result.classes.name) == list(gtkit.load(TARGETS, names=names).classes.display_names) == CLASS_NAMES
    validate_schema("evaluate", result.to_dict())


def test_names_in_memory_apply_in_every_command(tmp_path):
    gtkit.convert(TARGETS, output=tmp_path / "truth.json", names=CLASS_NAMES)
    assert list(gtkit.load(tmp_path / "truth.json").classes.display_names) == CLASS_NAMES
    comparison = gtkit.compare(TARGETS, {"old": PREDICTIONS, "new": PREDICTIONS}, names=CLASS_NAMES, resamples=0)
    assert "sets/new/classes/owl/total" in comparison.to_flat_dict()
    assert list(gtkit.windows([0, 1, 2], [0, 1, 1], names=CLASS_NAMES).classes.name) == CLASS_NAMES
    shifted = [image | {"labels": image["labels"] + 5} for image in PREDICTIONS]
    names = dict(enumerate(CLASS_NAMES, 5))
    result = gtkit.evaluate(build_coco_dataset(TARGETS), shifted, names=names, image_ids="from-0")
    assert get_scores(result) == get_scores(gtkit.evaluate(TARGETS, PREDICTIONS))
    with assert_input_error("unknown-class", "Class id 2"):
        gtkit.evaluate(TARGETS, PREDICTIONS, names=CLASS_NAMES[:2])


@pytest.mark.parametrize(
    ("name", "value"),
    [("image_set", [1, 2]), ("images", ["a.png"]), ("hierarchy", {}), ("iou", [0.5, 0.75]), ("nms", "0.5")],
)
def test_option_of_another_type_is_an_input_error(name, value):
    with assert_input_error("bad-option", name.replace("_", "-")):
        gtkit.evaluate(TARGETS, PREDICTIONS, **{name: value})


def test_dict_of_single_images_names_the_annotators():
    result = gtkit.agree({"first": TARGETS[3], "second": TARGETS[3]})
    assert result.annotators["name"].tolist() == ["first", "second"]
