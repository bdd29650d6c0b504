"""A truth without boxes: a directory per class, or a table of image and label."""

import shutil

import pytest

import gtkit
from gtkit.core.diagnostics import InputError


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write_files(tmp_path):
    def write_all(contents_by_path):
        for name, content in contents_by_path.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    return write_all


def get_counts(result):
    return [result.counts[key] for key in ("tp", "fn", "fp", "tn")]


@pytest.mark.parametrize("is_zip", [False, True])
@pytest.mark.parametrize(
    ("header", "yes", "no"),
    [("verdict", "yes", "no"), ("label", "stop sign", "background"), ("score", 0.9, 0.2), ("prediction", 1, 0)],
)
def test_stop_sign_table_from_two_directories_with_equal_file_names(write_files, is_zip, header, yes, no):
    paths = [f"{name}/{index}.png" for name in ("pos", "neg") for index in range(50)]
    answers = [yes] * 49 + [no] + [yes] * 2 + [no] * 48
    rows = "".join(f"{path},{answer}\n" for path, answer in zip(paths, answers, strict=True))
    write_files({f"truth/{path}": "same" for path in paths} | {"verdicts.csv": f"image,{header}\n{rows}"})
    result = gtkit.windows(shutil.make_archive("truth", "zip", ".", "truth") if is_zip else "truth", "verdicts.csv")
    assert get_counts(result) == [49, 1, 2, 48]
    assert ("positive_class", "pos") in [(item["question"], item["value"]) for item in result.to_dict()["inferences"]]


def test_bare_name_of_two_different_files_is_rejected(write_files):
    write_files({"t/cat/1.png": "a", "t/dog/1.png": "b", "p.csv": "image,label\n1.png,cat\n1.png,dog\n"})
    with pytest.raises(InputError, match="more than one image"):
        gtkit.windows("t", "p.csv")


def test_path_in_another_class_directory_is_not_joined(write_files):
    write_files({"t/cat/1.png": "a", "t/dog/2.png": "b", "p.csv": "image,label\ndog/1.png,cat\ndog/2.png,dog\n"})
    with pytest.raises(InputError, match="The truth lacks 1 image"):
        gtkit.windows("t", "p.csv")


def test_copies_are_one_image_with_several_labels(write_files):
    write_files({"t/cat/1.png": "a", "t/dog/1.png": "a", "t/dog/2.png": "b"})
    write_files({"p.csv": "image,cat,dog\n1.png,0.9,0.4\n2.png,0.1,0.8\n"})
    assert get_counts(gtkit.windows("t", "p.csv")) == [2, 1, 0, 1]


def test_two_directory_sets_are_joined_by_content_where_names_repeat(write_files):
    write_files({"t/pos/1.png": "a", "t/neg/1.png": "b", "t/pos/2.png": "c", "t/neg/3.png": "d"})
    write_files({"p/neg/1.png": "a", "p/pos/1.png": "b", "p/pos/2.png": "c", "p/pos/3.png": "d"})
    assert get_counts(gtkit.windows("t", "p")) == [1, 1, 2, 0]


@pytest.mark.parametrize("template", ["t/{split}/{name}", "t/{name}/{split}", "t/data/seg_{split}/{name}"])
def test_only_the_predicted_split_is_scored(write_files, template):
    for split in ("train", "test"):
        write_files({template.format(split=split, name=name) + f"/{split}{name}.png": "" for name in ("car", "bus")})
    write_files({"p.csv": "image,label\ntestcar.png,car\ntestbus.png,car\n"})
    report = gtkit.windows("t", "p.csv").to_dict()
    assert (report["images"], report["metrics"]["accuracy"]) == ({"scored": 2, "total": 4}, 0.5)


def test_class_named_train_is_not_a_split(write_files):
    write_files({"t/train/1.png": "", "t/car/2.png": ""})
    labels = gtkit.load("t")
    assert labels.boxes is None
    assert labels.class_counts == {"car": 1, "train": 1}


def test_table_beside_class_directories_needs_a_choice(write_files):
    write_files({"t/cat/1.png": "", "t/dog/2.png": "", "t/p.csv": "image,label\n1.png,dog\n2.png,dog\n"})
    with pytest.raises(InputError, match="--truth-format directories"):
        gtkit.windows("t", "t/p.csv")
    assert gtkit.windows("t", "t/p.csv", truth_format="directories").metrics["accuracy"] == 0.5


@pytest.mark.parametrize(
    "table",
    [
        "image,label,a,b,c,d\n1.png,cat,1,2,30,40\n",
        "image,label,px,py,w,h\n1.png,cat,1,2,30,40\n",
        'image,label,where\n1.png,cat,"[1, 2, 30, 40]"\n',
        "image,predicted_label\n1.png,cat\n",
        "image,label,score\n1.png,cat,0.4\n",
    ],
)
def test_table_that_may_be_detections_or_predictions_is_not_a_truth(write_files, table):
    write_files({"t.csv": table, "p.csv": "image,label\n1.png,cat\n"})
    with pytest.raises(InputError) as error:
        gtkit.windows("t.csv", "p.csv")
    assert error.value.finding.code == "not-truth"


def test_evaluate_points_to_windows(write_files):
    write_files({"t.csv": "image,label\n1.png,cat\n", "p.csv": "image,label,x,y,w,h\n1.png,cat,1,1,5,5\n"})
    with pytest.raises(InputError, match="gtkit windows"):
        gtkit.evaluate("t.csv", "p.csv")


def test_check_accepts_predictions_for_class_directories(write_files):
    write_files({"t/cat/1.png": "", "t/dog/2.png": "", "p.csv": "image,label\n1.png,dog\n2.png,dog\n"})
    assert gtkit.check("t", "p.csv").exit_code == 0
