"""The class hierarchy and image-level labels of Open Images, against a brute-force version of the challenge's rules."""

import pickle
import random
import shutil

import hotcoco
import pytest
from support.builders import assert_input_error, build_coco, build_csv, build_record, get_counts, get_finding_codes
from support.reference import compute_overlap, interpolate_precision

import gtkit

CODES = ANIMAL, PET, DOG, CAT, BEAR, CAR, WHEEL = [f"/m/0{letter * 3}" for letter in "apdcbvw"]
NAMES = dict(zip(CODES, ["Animal", "Pet", "Dog", "Cat", "Bear", "Car", "Wheel"], strict=True))
ANCESTORS = {PET: [ANIMAL], DOG: [PET, ANIMAL], CAT: [PET, ANIMAL], BEAR: [ANIMAL]}
LABELS_NAME = "validation-annotations-human-imagelabels-boxable.csv"
BOX = (0.125, 0.125, 0.25, 0.25)


def build_node(code, *children):
    return {"LabelName": code} | ({"Subcategory": list(children)} if children else {})


# Dog occurs twice, and Wheel is a part of Car, which does not make it a Car.
HIERARCHY = build_node(
    "/m/0bl9f",
    build_node(ANIMAL, build_node(PET, build_node(DOG), build_node(CAT)), build_node(DOG), build_node(BEAR)),
    build_node(CAR) | {"Part": [build_node(WHEEL)]},
    build_node(WHEEL),
)


def make_record(image, code, bbox=BOX, **fields):
    return {"image_id": image, "category_id": code, "bbox": bbox, **fields}


def build_box_csv(records, column, key):
    rows = [
        (record["image_id"], record["category_id"], x, x + w, y, y + h, record.get(key, 0))
        for record in records
        for x, y, w, h in [record["bbox"]]
    ]
    return build_csv(f"ImageID,LabelName,XMin,XMax,YMin,YMax,{column}", *rows)


@pytest.fixture
def write_dataset(write_file):
    """Write the files under their official names, and return the paths of the boxes and the predictions."""

    def write_dataset(boxes, labels, predictions, hierarchy=HIERARCHY):
        if hierarchy:
            write_file(hierarchy, "data/bbox_labels_600_hierarchy.json")
        if labels is not None:
            rows = [(image, "verification", code, flag) for image, code, flag in labels]
            write_file(build_csv("ImageID,Source,LabelName,Confidence", *rows), f"data/{LABELS_NAME}")
        write_file("".join(f"{code},{name}\n" for code, name in NAMES.items()), "data/class-descriptions-boxable.csv")
        return (
            write_file(build_box_csv(boxes, "IsGroupOf", "iscrowd"), "data/validation-annotations-bbox.csv"),
            write_file(build_box_csv(predictions, "Score", "score")),
        )

    return write_dataset


def generate_dataset(seed):
    """Return boxes, labels and predictions. The last two images have labels and no box."""
    rng, boxes, labels, predictions = random.Random(seed), [], [], []
    for index in range(14):
        image = f"{index:015x}a"
        for _ in range(rng.randint(1, 4) * (index < 12)):
            bbox = [rng.uniform(0.1, 0.4) for _coordinate in range(4)]
            code = rng.choice([DOG, CAT, BEAR, PET, CAR, WHEEL])
            boxes.append(make_record(image, code, bbox, iscrowd=int(rng.random() < 0.2)))
            for predicted_code in [code, *ANCESTORS.get(code, []), *rng.sample(CODES, 2)]:
                shifted = [value + rng.uniform(-0.04, 0.04) for value in bbox]
                predictions.append(make_record(image, predicted_code, shifted, score=rng.random()))
        labels += [(image, code, rng.randint(0, 1)) for code in rng.sample(CODES, 2)]
        predictions += [make_record(image, code, score=rng.random()) for code in rng.sample(CODES, 3)]
    return boxes, labels, predictions


def expand_boxes(boxes):
    return [
        box | {"category_id": code}
        for box in boxes
        for code in [box["category_id"], *ANCESTORS.get(box["category_id"], [])]
    ]


def compute_challenge_map(boxes, labels, predictions):
    boxes = expand_boxes(boxes)
    verified = {(box["image_id"], box["category_id"]) for box in boxes}
    for image, code, is_present in labels:
        descendants = [other for other, ancestors in ANCESTORS.items() if code in ancestors]
        verified |= {(image, other) for other in [code, *(ANCESTORS.get(code, []) if is_present else descendants)]}
    aps = []
    for code in {box["category_id"] for box in boxes}:
        objects, found, outcomes = [box for box in boxes if box["category_id"] == code], set(), []
        for prediction in sorted(predictions, key=lambda record: -record["score"]):
            if prediction["category_id"] != code or (prediction["image_id"], code) not in verified:
                continue
            overlaps = [(compute_overlap(prediction, box), index) for index, box in enumerate(objects)]
            single, group = (
                max((x for x in overlaps if x[0] >= 0.5 and objects[x[1]]["iscrowd"] == flag), default=(0, None))[1]
                for flag in (0, 1)
            )
            target = group if single is None or single in found else single
            if target not in found:  # a further prediction inside a group is ignored
                outcomes.append(target is not None)
            found |= {target} - {None}
        total = len(objects)
        curve = [(sum(outcomes[:n]) / total, sum(outcomes[:n]) / n) for n in range(1, len(outcomes) + 1)]
        aps.append(sum(interpolate_precision(curve, count / total) for count in range(1, total + 1)) / total)
    return sum(aps) / len(aps)


@pytest.mark.parametrize("seed", range(6))
def test_challenge_map_equals_the_reference(write_dataset, seed):
    boxes, labels, predictions = generate_dataset(seed)
    # An odd seed starts from a file that the official tool has already expanded.
    result = gtkit.evaluate(*write_dataset(expand_boxes(boxes) if seed % 2 else boxes, labels, predictions))
    assert result.openimages["APgroups"] == pytest.approx(compute_challenge_map(boxes, labels, predictions))
    assert (len(result.images), set(result.classes["name"])) == (14, set(NAMES.values()))


# hotcoco lets a prediction whose best object is taken match the next best, which the challenge's evaluator does not.
# These seeds have no such prediction.
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.filterwarnings("ignore:hotcoco")  # it warns that it has no image-level labels
def test_hierarchy_equals_hotcoco(write_file, seed):
    boxes, _labels, predictions = generate_dataset(seed)

    def convert_record(record):
        x, y, w, h = (400 * value for value in record["bbox"])
        class_id, image_id = CODES.index(record["category_id"]) + 1, int(record["image_id"][:-1], 16) + 1
        return build_record((x, y, x + w, y + h), record.get("score"), class_id, image_id, area=w * h, iscrowd=0)

    truth = write_file(build_coco(*map(convert_record, boxes), classes=CODES, images=14))
    results = write_file(list(map(convert_record, predictions)))
    # hotcoco gives a class one parent, so Dog is only below Pet here.
    parents = {CODES.index(code) + 1: CODES.index(ancestors[0]) + 1 for code, ancestors in ANCESTORS.items()}
    dataset, hierarchy = hotcoco.COCO(str(truth)), hotcoco.Hierarchy.from_parent_map(parents)
    reference = hotcoco.COCOeval(dataset, dataset.load_res(str(results)), "bbox", oid_style=True, hierarchy=hierarchy)
    reference.run()
    result = gtkit.evaluate(truth, results, protocol="openimages", hierarchy=write_file(HIERARCHY))
    assert result.openimages["APgroups"] == pytest.approx(reference.stats[0])


@pytest.fixture
def small_dataset():
    """A dog in image a, where Car is unverified, and no animal in image b."""
    predictions = [make_record(*key, score=0.9) for key in [("a", DOG), ("a", PET), ("a", CAR), ("b", CAT), ("b", CAR)]]
    return [make_record("a", DOG)], [("a", DOG, 1), ("b", ANIMAL, 0)], predictions


def test_official_files_are_found_and_reported(write_dataset, write_file, small_dataset, validate_schema):
    truth, predictions = write_dataset(*small_dataset)
    for name in ("test-annotations-human-imagelabels-boxable.csv", "validation-annotations-machine-imagelabels.csv"):
        write_file("ImageID,Source,LabelName,Confidence\n", f"data/{name}")
    result = pickle.loads(pickle.dumps(gtkit.evaluate(truth, predictions)))
    assert (get_counts(result), result.counts["ignored"]) == ((2, 1, 1), 2)
    report = validate_schema("evaluate", result.to_dict())
    assert {"hierarchy", "image_labels"} <= {inference["question"] for inference in report["inferences"]}
    assert not {"lvis-rules", "extra-class"} & get_finding_codes(result)
    with assert_input_error("bad-output"):
        result.save(truth.with_name("bbox_labels_600_hierarchy.json"))


def test_rules_hold_for_directories_archives_subsets_and_compare(write_dataset, write_file, small_dataset, tmp_path):
    truth, predictions = write_dataset(*small_dataset)
    archive = shutil.make_archive(tmp_path / "dataset", "zip", truth.parent)
    for source in (truth.parent, archive, gtkit.load(truth)):
        result = gtkit.evaluate(source, predictions)
        assert (get_counts(result), set(result.classes["name"])) == ((2, 1, 1), set(NAMES.values()))
    assert get_counts(gtkit.evaluate(truth, predictions, classes=["Cat", "Animal"])) == (0, 1, 1)
    assert get_counts(gtkit.evaluate(truth, predictions, image_set=write_file("a\n", "subset.txt"))) == (2, 0, 1)
    comparison = gtkit.compare(truth, {"first": predictions, "second": predictions}, resamples=0)
    assert comparison.leaderboard[["tp", "fp", "fn"]].to_numpy().tolist() == [[2, 1, 1]] * 2


def test_official_boxes_alone_stop_unless_declined(write_dataset):
    paths = write_dataset([make_record("a", DOG)], None, [make_record("a", DOG, score=0.9)], hierarchy=None)
    with assert_input_error("open-images-files", "--hierarchy FILE --image-labels FILE", "--image-labels none"):
        gtkit.evaluate(*paths)
    with assert_input_error("open-images-files", "give --image-labels none"):
        gtkit.evaluate(*paths, hierarchy="none")
    for options in ({"hierarchy": "none", "image_labels": "none"}, {"protocol": "coco"}):
        assert get_counts(gtkit.evaluate(*paths, **options)) == (1, 0, 0)


def test_labels_without_a_hierarchy_verify_only_their_own_class(write_dataset, small_dataset):
    boxes, _labels, predictions = small_dataset
    result = gtkit.evaluate(*write_dataset(boxes, [("a", PET, 1), ("b", CAR, 0)], predictions), hierarchy="none")
    assert (get_counts(result), result.counts["ignored"]) == ((1, 2, 0), 2)


@pytest.mark.parametrize(
    ("option", "content", "phrase"),
    [
        ("hierarchy", {"name": "animal"}, "not a class hierarchy"),
        ("hierarchy", build_node("root", build_node("other")), "lacks 1 class"),
        ("hierarchy", build_node("root", build_node(DOG, build_node(DOG))), "own ancestor"),
        ("image_labels", "ImageID,weather\na,rain\n", "not a table of image-level labels"),
        ("image_labels", f"ImageID,LabelName,Confidence\na,{DOG},1\na,{CAT},0.8\n", "line 3"),
        ("image_labels", f"ImageID,LabelName,Confidence\nz,{DOG},1\n", "No label has"),
        ("image_labels", "ImageID,LabelName,Confidence\na,Unknown,1\n", "No label has"),
    ],
)
def test_unusable_files_are_rejected(write_dataset, write_file, small_dataset, option, content, phrase):
    with assert_input_error("open-images-files", phrase):
        gtkit.evaluate(*write_dataset(*small_dataset), **{option: write_file(content)})


def test_ambiguous_files_and_windows_are_rejected(write_dataset, write_file, small_dataset):
    paths = write_dataset(*small_dataset)
    hierarchy = write_file(HIERARCHY, "data/challenge-2019-label500-hierarchy.json")
    with assert_input_error("open-images-files", "Several files", "--hierarchy FILE"):
        gtkit.evaluate(*paths)
    with assert_input_error("bad-option", "only to detections"):
        gtkit.windows(*paths, hierarchy=hierarchy)
