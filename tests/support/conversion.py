"""Shared data and assertions for the tests of `convert`."""

import gtkit

OUTPUT_NAMES = {"coco": "out.json", "voc": "out", "yolo": "out", "cvat": "out.xml", "labelme": "out", "csv": "out.csv"}


def convert_to(target, source, directory, **options):
    """Convert `source` to the format `target` in `directory`."""
    return gtkit.convert(source, to=target, output=directory / OUTPUT_NAMES[target], **options)


def get_dropped_counts(result):
    return {row["name"] or row["kind"]: row["count"] for row in result.to_dict()["dropped"]}


def list_change_codes(result):
    return sorted(row["code"] for row in result.to_dict()["changes"])


def list_objects(path):
    """Return the sorted (image, class, left, top, width, height) of each object at `path`."""
    labels = gtkit.load(path)
    rows = zip(labels.image, labels.label, labels.xywh.tolist(), strict=True)
    return sorted((labels.images.display_names[i], labels.classes.display_names[c], *box) for i, c, box in rows)


def assert_no_difference(source, output, object_count):
    difference = gtkit.diff(source, output)
    assert difference.counts == {"unchanged": object_count, "moved": 0, "relabelled": 0, "added": 0, "removed": 0}
    assert difference.details["flag_changed"] == 0
    assert difference.to_dict()["images"] == {"added": [], "removed": [], "resized": []}
