"""For each error whose remedy names an option, passing that option as printed gives the expected counts."""

import ast
import json
import re
import shlex

import pytest
from support.builders import ROOT, build_coco, build_csv, build_record
from support.generated import build_table, build_truth, build_voc_files, build_yolo_files, generate_objects

OBJECTS, PETS = generate_objects(), generate_objects(class_count=2)
TRUTH, PET_TRUTH = build_truth(OBJECTS), build_truth(PETS, ("cat", "dog"))
PREDICTIONS, PERFECT_COUNTS = build_table(OBJECTS), {"tp": 40, "fp": 0, "fn": 0}
FIRST_HALF = OBJECTS[:20]
BACKGROUND_BOX = (0, 0, 10, 10)
BACKGROUND = [(BACKGROUND_BOX, 0, image) for image in range(1, 21)]
# Ten images with an object and ten without, of which a classifier gets the first three of each wrong.
IMAGE_LEVEL_TRUTH = build_truth(OBJECTS[:20:2], images=20)
IMAGE_LEVEL_ROWS = [
    (f"{image}.jpg", int(image <= 10), int((image <= 10) != ((image - 1) % 10 < 3))) for image in range(1, 21)
]
IMAGE_LEVEL_COUNTS = {"tp": 7, "fp": 3, "fn": 3, "tn": 7}


def build_case(remedy, expected, command="evaluate truth.json pred.csv", arguments=None, **files):
    """Build a case whose error must contain `remedy`. `arguments` replace it if it has a placeholder, such as FILE."""
    files = (
        {"truth.json": TRUTH, "pred.csv": PREDICTIONS}
        | files.pop("extra_files", {})
        | {name.replace("_", "."): content for name, content in files.items()}
    )
    return pytest.param(command, files, remedy, arguments or remedy, expected, id=f"{command.split()[0]} {remedy}")


def build_results(objects, class_shift=0, image_shift=0):
    return [
        build_record(corners, 0.9, class_id + class_shift, image + image_shift) for corners, class_id, image in objects
    ]


def build_pet_table(*names):
    return build_table(PETS, "class,score", lambda _, class_id: (names[class_id - 1], 0.9))


def make_scaler(x_factor, y_factor, y_offset=0):
    return lambda corners: (
        corners[0] * x_factor,
        corners[1] * y_factor + y_offset,
        corners[2] * x_factor,
        corners[3] * y_factor + y_offset,
    )


def build_frames(videos):
    rows = ((videos[image > 10], image % 10, corners) for corners, _, image in OBJECTS)
    return build_csv("video,frame,xmin,ymin,xmax,ymax", *rows)


def resize_images(dataset, width, height):
    return dataset | {"images": [image | {"width": width, "height": height} for image in dataset["images"]]}


WINDOWS_COMMAND, RESULTS_COMMAND = "windows truth.json pred.csv", "evaluate truth.json pred.json"
AGREE_COMMAND = "agree first second --image-size 640x480"
ANNOTATORS = build_yolo_files("first", OBJECTS) | build_yolo_files("second", FIRST_HALF)
UNKNOWN_IMAGE = build_table([*FIRST_HALF, (BACKGROUND_BOX, 1, 99)])
RESIZED = [(make_scaler(0.5, 0.5)(corners), class_id, image) for corners, class_id, image in OBJECTS]
SPLIT_TRUTH = build_table(OBJECTS, "split", lambda index, _: ("val" if index < 20 else "train",))
SCORED_TRUTH = build_coco(
    *(build_record(corners, index / 50, 1, image) for index, (corners, _, image) in enumerate(OBJECTS)), images=20
)
CASES = [
    # What is scored
    build_case(
        "--missing-images empty",
        {"tp": 20, "fn": 20},
        "evaluate truth.json voc",
        extra_files=build_voc_files("voc", FIRST_HALF),
    ),
    build_case(
        "--missing-images skip",
        {"tp": 20, "fn": 0},
        "evaluate truth.json voc",
        extra_files=build_voc_files("voc", FIRST_HALF),
    ),
    build_case(
        "--missing-images empty",
        {"tp": 20, "fn": 20},
        RESULTS_COMMAND + " --require tp>0",
        pred_json=build_truth(FIRST_HALF),
    ),
    build_case(
        "--missing-images empty",
        {"tp": 1, "fn": 9, "tn": 10},
        WINDOWS_COMMAND,
        truth_json=IMAGE_LEVEL_TRUTH,
        pred_csv="image,verdict\n1.jpg,yes\n",
    ),
    build_case(
        "--missing-images empty --image-set val",
        {"tp": 1, "fn": 9},
        "windows truth.csv pred.csv",
        truth_csv=SPLIT_TRUTH,
        pred_csv="image,verdict\n1.jpg,yes\n",
    ),
    build_case("--unknown-images empty", {"tp": 20, "fp": 1, "fn": 20}, pred_csv=UNKNOWN_IMAGE),
    build_case("--unknown-images skip", {"tp": 20, "fp": 0, "fn": 20}, pred_csv=UNKNOWN_IMAGE),
    build_case("--all-images", {"objects": 40, "unanimous": 20}, AGREE_COMMAND, extra_files=ANNOTATORS),
    build_case("--missing-images skip", {"objects": 20, "unanimous": 20}, AGREE_COMMAND, extra_files=ANNOTATORS),
    build_case(
        "--pred-units WxH",
        PERFECT_COUNTS,
        RESULTS_COMMAND,
        "--pred-units 320x240",
        pred_json=resize_images(build_truth(RESIZED), 320, 240),
    ),
    build_case("--pred-units pixels", PERFECT_COUNTS, RESULTS_COMMAND, pred_json=resize_images(TRUTH, 480, 640)),
    build_case(
        "--column image=split --column image=image",
        {"tp": 1, "fn": 0},
        arguments="--column image=split --column image=image --image-set val",
        truth_csv="split,image,x,y,w,h\nval,1.jpg,0,0,9,9\ntrain,1.jpg,20,0,9,9\n",
        pred_csv="image,x,y,w,h\n1.jpg,0,0,9,9\n",
        command="evaluate truth.csv pred.csv",
    ),
    # Boxes
    build_case("--pred-boxes xyxy", PERFECT_COUNTS, pred_csv=PREDICTIONS.replace("xmin,ymin,xmax,ymax", "x,y,w,h")),
    build_case(
        "--pred-boxes xywh",
        PERFECT_COUNTS,
        pred_csv=build_table(
            OBJECTS, transform=lambda corners: (*corners[:2], corners[2] - corners[0], corners[3] - corners[1])
        ),
    ),
    build_case(
        "--truth-boxes xyxy",
        PERFECT_COUNTS,
        "evaluate truth.csv pred.csv",
        truth_csv=build_table(OBJECTS, "", lambda *_: ()).replace("xmin,ymin,xmax,ymax", "x,y,w,h"),
    ),
    build_case(
        "--pred-units fractions", PERFECT_COUNTS, pred_csv=build_table(OBJECTS, transform=make_scaler(1 / 640, 1 / 480))
    ),
    build_case(
        "--truth-units fractions",
        PERFECT_COUNTS,
        "evaluate truth.csv truth.json --image-size 640x480",
        truth_csv=build_table(OBJECTS, "", lambda *_: (), make_scaler(1 / 640, 1 / 480)),
    ),
    build_case(
        "--pred-units 672x504", PERFECT_COUNTS, pred_csv=build_table(OBJECTS, transform=make_scaler(1.05, 1.05))
    ),
    build_case(
        "--pred-units 333x333",
        PERFECT_COUNTS,
        pred_csv=build_table(OBJECTS, transform=make_scaler(333 / 640, 333 / 480)),
    ),
    build_case(
        "--pred-units letterbox:416",
        PERFECT_COUNTS,
        pred_csv=build_table(OBJECTS, transform=make_scaler(0.65, 0.65, 52)),
    ),
    build_case(
        "--pred-units scale:0.3x0.7",
        PERFECT_COUNTS,
        "evaluate truth.csv pred.csv",
        truth_csv=build_table(OBJECTS, "", lambda *_: ()),
        pred_csv=build_table(OBJECTS, transform=make_scaler(0.3, 0.7)),
    ),
    build_case(
        "--image-size WxH",
        PERFECT_COUNTS,
        "evaluate truth.csv yolo",
        "--image-size 640x480",
        truth_csv=build_table(OBJECTS, "", lambda *_: ()),
        extra_files=build_yolo_files("yolo", OBJECTS, " 0.9"),
    ),
    build_case(
        "--score-position second",
        PERFECT_COUNTS,
        "evaluate truth.json yolo",
        extra_files={
            name: re.sub("(?m)^0 ", "0 0.9 ", text) for name, text in build_yolo_files("yolo", OBJECTS).items()
        },
    ),
    # Ids and names
    build_case("--image-ids from-0", PERFECT_COUNTS, RESULTS_COMMAND, pred_json=build_results(OBJECTS, image_shift=-1)),
    build_case(
        "--image-ids stems",
        PERFECT_COUNTS,
        RESULTS_COMMAND,
        truth_json=build_truth(
            [(corners, class_id, 21 - image) for corners, class_id, image in OBJECTS],
            images=[f"{21 - n}.jpg" for n in range(1, 21)],
        ),
        pred_json=build_results(OBJECTS),
    ),
    build_case(
        "--shift-ids 1",
        PERFECT_COUNTS,
        RESULTS_COMMAND,
        truth_json=PET_TRUTH,
        pred_json=build_results(PETS, class_shift=-1),
    ),
    build_case(
        "--shift-ids 1",
        PERFECT_COUNTS,
        RESULTS_COMMAND + " --class stop",
        pred_json=build_results([*OBJECTS, (BACKGROUND_BOX, 2, 1)], class_shift=-1),
    ),
    build_case(
        "--names FILE",
        PERFECT_COUNTS,
        RESULTS_COMMAND,
        "--names names.txt",
        truth_json=PET_TRUTH,
        pred_json=build_results(PETS, class_shift=2),
        names_txt="a\nb\nc\ncat\ndog\n",
    ),
    build_case(
        "--class NAME",
        PERFECT_COUNTS,
        RESULTS_COMMAND,
        "--class stop",
        pred_json=build_results([*OBJECTS, (BACKGROUND_BOX, 7, 1)]),
    ),
    build_case("--class exactly one", {"tp": 20, "fp": 20}, arguments="--class cat", truth_json=PET_TRUTH),
    build_case("--rename dogs=dog", PERFECT_COUNTS, truth_json=PET_TRUTH, pred_csv=build_pet_table("cat", "dogs")),
    build_case(
        "--rename dogs=dogs",
        {"tp": 20, "fp": 20, "fn": 20},
        truth_json=PET_TRUTH,
        pred_csv=build_pet_table("cat", "dogs"),
    ),
    build_case(
        '--rename "house cat=cat"', PERFECT_COUNTS, truth_json=PET_TRUTH, pred_csv=build_pet_table("house cat", "dog")
    ),
    build_case(
        "--rename car=car",
        {"tp": 0, "fp": 20, "fn": 40},
        pred_csv=build_table(BACKGROUND, "class,score", lambda *_: ("car", 0.9)),
    ),
    build_case(
        "--encoding",
        PERFECT_COUNTS,
        arguments="--encoding gbk",
        truth_json=build_truth(PETS, ("汽车", "标志")),
        pred_csv=build_pet_table("汽车", "标志").encode("gbk"),
    ),
    # Columns
    build_case(
        "--column image=video --column image=frame",
        {"tp": 20, "fp": 20, "fn": 20},
        "evaluate truth.csv pred.csv",
        truth_csv=build_frames("ab"),
        pred_csv=build_frames("aa"),
    ),
    build_case(
        "--column none=model",
        {"tp": 40, "fp": 0},
        pred_csv=build_table(OBJECTS, "model,score", lambda index, _: (index // 20, 0.9)),
    ),
    build_case(
        "--column score=certainty",
        {"tp": 20, "fn": 20},
        pred_csv=build_table(OBJECTS, "certainty", lambda index, _: (0.1 + index % 2 * 0.8,)),
    ),
    build_case(
        "--column class=animal",
        {"tp": 20, "fp": 0},
        "evaluate truth.json pred.csv --class cat",
        truth_json=PET_TRUTH,
        pred_csv=build_pet_table("cat", "dog").replace("class", "animal"),
    ),
    build_case(
        "--column image=NAME",
        PERFECT_COUNTS,
        arguments="--column image=shot",
        pred_csv=PREDICTIONS.replace("image", "shot"),
    ),
    build_case(
        "--column none=score", PERFECT_COUNTS, truth_json=SCORED_TRUTH, pred_csv=build_table(OBJECTS, "", lambda *_: ())
    ),
    build_case(
        "--column verdict=result --column none=label",
        IMAGE_LEVEL_COUNTS,
        WINDOWS_COMMAND,
        truth_json=IMAGE_LEVEL_TRUTH,
        pred_csv=build_csv("image,label,result", *IMAGE_LEVEL_ROWS),
    ),
    build_case(
        "--column verdict=svm --column none=label",
        IMAGE_LEVEL_COUNTS,
        WINDOWS_COMMAND,
        truth_json=IMAGE_LEVEL_TRUTH,
        pred_csv=build_csv("image,label,svm", *IMAGE_LEVEL_ROWS),
    ),
    build_case(
        "--column none=label",
        IMAGE_LEVEL_COUNTS,
        WINDOWS_COMMAND,
        truth_json=IMAGE_LEVEL_TRUTH,
        pred_csv=build_csv("image,label,score", *((*row[:2], 0.2 + 0.6 * row[2]) for row in IMAGE_LEVEL_ROWS)),
    ),
    build_case(
        "--column verdict=result",
        IMAGE_LEVEL_COUNTS,
        WINDOWS_COMMAND,
        truth_json=IMAGE_LEVEL_TRUTH,
        pred_csv=build_csv("image,confidence,result", *((name, 0.9, verdict) for name, _, verdict in IMAGE_LEVEL_ROWS)),
    ),
    build_case(
        "--column class=model_label --column none=label",
        {"tp": 20, "fp": 20},
        truth_json=PET_TRUTH,
        pred_csv=build_table(
            PETS, "label,model_label,score", lambda _, class_id: (("cat", "dog")[class_id - 1], "cat", 0.9)
        ),
    ),
    build_case(
        "--column class=pred --column none=label",
        {"tp": 20, "fp": 20},
        WINDOWS_COMMAND,
        truth_json=PET_TRUTH,
        pred_csv=build_table(PETS, "label,pred", lambda _, class_id: (("cat", "dog")[class_id - 1], 1)),
    ),
    build_case(
        "--column image=source --column image=frame",
        {"tp": 20, "fp": 20, "fn": 20},
        "evaluate truth.csv pred.csv",
        truth_csv=build_frames("ab").replace("video", "source"),
        pred_csv=build_frames("aa").replace("video", "source"),
    ),
    build_case(
        "--column none=net",
        {"tp": 40, "fp": 40},
        pred_csv=build_table(OBJECTS * 2, "net,score", lambda index, _: (index // 40, 0.9)),
    ),
    build_case(
        "--image-set val",
        {"tp": 20, "fn": 0},
        "evaluate truth.csv pred.csv",
        truth_csv=SPLIT_TRUTH,
        pred_csv=build_table(OBJECTS[:21]),
    ),
    build_case(
        "--pred-boxes yxyx --pred-units 1000x1000",
        PERFECT_COUNTS,
        pred_csv=build_table(
            OBJECTS,
            transform=lambda corners: (corners[1] / 0.48, corners[0] / 0.64, corners[3] / 0.48, corners[2] / 0.64),
        ),
    ),
    build_case(
        "--image-ids from-0",
        IMAGE_LEVEL_COUNTS,
        WINDOWS_COMMAND,
        truth_json=IMAGE_LEVEL_TRUTH,
        pred_csv=build_csv("image_id,verdict", *((index, row[2]) for index, row in enumerate(IMAGE_LEVEL_ROWS))),
    ),
    # Labels and scores
    build_case(
        "--score-meaning answer",
        IMAGE_LEVEL_COUNTS,
        WINDOWS_COMMAND + " --score 0.5",
        truth_json=IMAGE_LEVEL_TRUTH,
        pred_csv=build_csv(
            "image,verdict,confidence", *((name, verdict, 0.8 + 0.1 * verdict) for name, _, verdict in IMAGE_LEVEL_ROWS)
        ),
    ),
    build_case(
        "--column verdict=label",
        {"tp": 0, "fn": 40, "tn": 20},
        WINDOWS_COMMAND,
        pred_csv=build_table(OBJECTS + BACKGROUND, "label,confidence", lambda *_: (0, 0.9)),
    ),
    build_case(
        "--class 1",
        {"tp": 40, "tn": 20},
        "windows pred.csv pred.csv",
        pred_csv=build_table(OBJECTS + BACKGROUND, "label", lambda _, class_id: (class_id,)),
    ),
    build_case(
        "--rename other=background",
        {"tp": 40, "tn": 20},
        WINDOWS_COMMAND,
        pred_csv=build_table(OBJECTS + BACKGROUND, "label", lambda _, class_id: (("other", "stop")[class_id],)),
    ),
    build_case(
        "--score-meaning class",
        {"tp": 10, "tn": 10},
        WINDOWS_COMMAND,
        truth_json=IMAGE_LEVEL_TRUTH,
        pred_csv=build_csv("image,label,score", *((*row[:2], 0.2 + 0.6 * row[2]) for row in IMAGE_LEVEL_ROWS)),
    ),
    build_case(
        "--multi-label",
        {"tp": 20, "fp": 1, "fn": 20},
        WINDOWS_COMMAND,
        truth_json=build_truth(PETS, ("cat", "dog", "owl")),
        pred_csv=build_csv("image,label", ("1.jpg", "owl"), *((f"{n}.jpg", "cat") for n in range(1, 21))),
    ),
    build_case(
        "--score 50",
        {"tp": 20, "fn": 20},
        pred_csv=build_table(OBJECTS, "score", lambda index, _: (10 + index % 2 * 80,)),
    ),
    build_case(
        "--score 0.5",
        {"tp": 20, "fn": 20},
        "evaluate truth.json pred.csv --score 50",
        pred_csv=build_table(OBJECTS, "score", lambda index, _: (0.1 + index % 2 * 0.8,)),
    ),
    build_case("--score-scale raw", {"tp": 0, "fn": 40}, "evaluate truth.json pred.csv --score 50"),
    build_case(
        "--score 0.3",
        {"tp": 40, "fp": 19, "tn": 1},
        WINDOWS_COMMAND,
        pred_csv=build_table(
            OBJECTS + BACKGROUND, "label,score", lambda index, _: ("background", 0.1) if index == 59 else ("stop", 0.3)
        ),
    ),
]


@pytest.mark.parametrize(("command", "files", "remedy", "arguments", "expected"), CASES)
def test_remedy_gives_expected_counts(
    run_cli, write_file, tmp_path, monkeypatch, command, files, remedy, arguments, expected
):
    for name, content in files.items():
        write_file(content, name)
    monkeypatch.chdir(tmp_path)
    failed_run = run_cli(*command.split(), "--json")
    assert failed_run.exit_code == 2, failed_run.stdout[:300]
    assert remedy in failed_run.stderr
    run = run_cli(*command.split(), *shlex.split(arguments), "--json")
    assert run.exit_code == 0, run.stderr
    counts = json.loads(run.stdout)["counts"]
    assert {key: counts[key] for key in expected} == expected


def test_no_message_recommends_common_images():
    paths = (ROOT / "gtkit").rglob("*.py")
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8"))))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    texts = [argument.value for call in calls for argument in call.args if isinstance(argument, ast.Constant)]
    assert texts
    assert [text for text in texts if "--common-images" in str(text)] == []
