"""Which labels a data.yaml selects, and the splits of directories."""

import shutil

import pytest
from support.builders import A, assert_input_error, build_voc, build_voc_object, get_counts, get_finding_codes

import gtkit

BOX = "0 .5 .5 .2 .2"


@pytest.fixture
def write_files(write_file, tmp_path):
    def write_files(files):
        for name, content in files.items():
            write_file(content, name)
        return tmp_path

    return write_files


def get_splits(annotations):
    image_names = annotations.images.display_names
    return {
        name: sorted(
            image_name.rpartition("/")[2] for image_name, is_member in zip(image_names, mask, strict=True) if is_member
        )
        for name, mask in annotations.images.splits.items()
    }


@pytest.mark.parametrize(
    ("yaml_name", "content"),
    [
        ("project/data.yaml", "path: ../datasets/cars\ntrain: images/train\nval: images/val"),
        ("project/data.yaml", "path: cars\ntrain: [images/train]\nval: [images/val]\ntest:"),
        ("project/data.yaml", "path: {root}/datasets/cars\ntrain: train.txt\nval: val.txt"),
        ("datasets/cars/data.yaml", "path: /content/cars\ntrain: images/train\nval: images/val"),
        ("datasets/cars/data.yaml", "train: ../images/train\nval: ../images/val"),
        ("datasets/cars/data.yaml", "train: C:\\cars\\images\\train\nval: /content/cars/images/val"),
    ],
)
def test_yaml_paths_select_the_labels(write_files, yaml_name, content):
    files = {"labels/train/a.txt": BOX, "labels/val/b.txt": BOX, "labels/val/c.txt": BOX, "images/val/d.jpg": ""}
    files |= {"train.txt": "data/images/train/a.jpg", "val.txt": "".join(f"./images/val/{n}.jpg\n" for n in "bcd")}
    root = write_files({f"datasets/cars/{name}": text for name, text in files.items()})
    yaml_path = root / yaml_name
    write_files({yaml_name: content.format(root=root) + "\nnames: [car]\ndownload: exit(1)"})
    predictions = yaml_path.parent / "runs/detect/val/labels"
    write_files({predictions / "b.txt": f"{BOX} .9", predictions / "d.txt": f"{BOX} .9"})
    for path in (yaml_path, yaml_path.parent):
        assert get_splits(gtkit.load(path)) == {"train": ["a"], "val": ["b", "c", "d"]}
        assert gtkit.load(path).class_counts == {"car": 3}
        assert get_counts(gtkit.evaluate(path, predictions, image_set="Validation")) == (1, 1, 1)


@pytest.mark.parametrize("content", ["", "path: /content/cars\nval: images/val", "val: ."])
def test_predictions_in_runs_are_never_the_truth(write_files, content):
    root = write_files({"data.yaml": f"names: [car]\n{content}", "runs/detect/val/labels/a.txt": f"{BOX} .9"})
    for path in (root, root / "data.yaml"):
        with assert_input_error("no-annotations"):
            gtkit.evaluate(path, root / "runs/detect/val/labels")


def test_roboflow_zip_with_absent_test_split(write_files):
    yaml = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [car]"
    root = write_files({"set/data.yaml": yaml, "set/train/labels/a.txt": BOX, "set/valid/labels/a.txt": BOX})
    write_files({"train/labels/outside.txt": BOX})
    archive = shutil.make_archive(root / "export", "zip", root / "set")
    loaded = gtkit.load(archive)
    assert (loaded.images.display_names, get_finding_codes(loaded)) == (["train/a", "valid/a"], {"unread-file"})
    assert gtkit.load(archive, image_set="valid").images.display_names == ["a"]
    with assert_input_error("no-annotations", "../test/images"):
        gtkit.load(archive, image_set="test")
    with assert_input_error("unknown-image-set", "'val'", "'train'"):
        gtkit.load(archive, image_set="dev")


@pytest.mark.parametrize("value", ["images/val", "[images/train, images/train/absent]"])
def test_unlocated_validation_labels_raise(write_files, value):
    yaml = f"train: images/train\nval: {value}\nnames: [car]"
    root = write_files({"data.yaml": yaml, "labels/train/a.txt": BOX, "images/val/b.jpg": ""})
    with assert_input_error("no-annotations", "val: images/"):
        gtkit.load(root / "data.yaml")


@pytest.mark.parametrize(
    ("pattern", "content"),
    [("labels/{}.txt", BOX), ("{}.txt", "cat 1 1 5 5"), ("{}.xml", build_voc(build_voc_object(A)))],
)
def test_subdirectories_are_splits(write_files, pattern, content):
    root = write_files({pattern.format(name): content for name in ("train/a", "train/b", "valid/a")})
    loaded = gtkit.load(root)
    assert get_splits(loaded) == {"train": ["a", "b"], "valid": ["a"]}
    assert gtkit.load(loaded, image_set="VAL").images.display_names == ["valid/a"]
    with assert_input_error("unknown-image-set", "'train', 'valid'"):
        gtkit.load(loaded, image_set="test")
