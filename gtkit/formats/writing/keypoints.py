"""The keypoints of a set in the terms of COCO, YOLO and CVAT."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.extra_fields import FieldColumns
from gtkit.core.keypoints import INVALID_SKELETON, Skeleton
from gtkit.formats.writing.text import DECIMALS, escape_xml, format_coordinate
from gtkit.geometry.keypoints import get_keypoints
from gtkit.utils.arrays import FloatArray


def get_class_skeletons(labels: AnnotationSet) -> dict[int, Skeleton]:
    """Return the skeleton of each class of `labels` that has keypoints: that of its first such row."""
    keypoints = get_keypoints(labels)
    rows = np.flatnonzero(keypoints.skeleton >= 0)
    classes, first_indices = np.unique(labels.label[rows], return_index=True)
    indices = keypoints.skeleton[rows[first_indices]].tolist()
    return {label: keypoints.skeletons[index] for label, index in zip(classes.tolist(), indices, strict=True)}


def count_dropped_rows(labels: AnnotationSet, target: str) -> int:
    """Count the rows of `labels` with keypoints that the format `target` does not receive."""
    keypoints = get_keypoints(labels)
    is_malformed = keypoints.skeleton == INVALID_SKELETON
    if target == "coco":  # it keeps the original field of a malformed row
        return 0
    return int(np.count_nonzero(is_malformed if target in ("yolo", "cvat") else is_malformed | (keypoints.sizes > 0)))


def build_coco_fields(labels: AnnotationSet, fields: FieldColumns) -> FieldColumns:
    """Return the `keypoints` and `num_keypoints` of `labels`. Where a row has none, those of `fields` remain."""
    keypoints = get_keypoints(labels)
    values, counts = (list(fields.get(name) or [None] * len(labels)) for name in ("keypoints", "num_keypoints"))
    for row, size in enumerate(keypoints.sizes.tolist()):
        if size:
            numbers = keypoints.points[row, :size].ravel().tolist()
            if values[row] is None and labels.score is None:
                counts[row] = int(keypoints.is_labelled[row].sum())
            values[row] = [int(number) if number.is_integer() else number for number in numbers]
    return {"keypoints": values, "num_keypoints": counts}


def build_coco_category(skeleton: Skeleton) -> dict[str, Any]:
    """Return the keys of a COCO category that declare `skeleton`. Without names, there are none."""
    edges = [[start + 1, end + 1] for start, end in skeleton.edges]
    return {"keypoints": skeleton.names, "skeleton": edges} if skeleton.names else {}


def build_yolo_declaration(labels: AnnotationSet, class_ids: Sequence[int]) -> dict[str, Any]:
    """Return the keys of a data.yaml that declare the skeletons of `labels`, whose classes have `class_ids`."""
    skeletons, size = get_class_skeletons(labels), get_keypoints(labels).points.shape[1]
    document: dict[str, Any] = {"kpt_shape": [size, 3]}
    for key, name in (("flip_idx", "flip_indices"), ("kpt_oks_sigmas", "sigmas")):
        values = {getattr(skeleton, name) for skeleton in skeletons.values()}
        if len(values) == 1 and len(value := values.pop() or ()) == size:
            document[key] = list(value)
    names = {class_ids[label]: list(skeleton.names) for label, skeleton in skeletons.items() if skeleton.names}
    return document | ({"kpt_names": names} if names else {})


def format_yolo_keypoints(labels: AnnotationSet, image_sizes: FloatArray) -> Iterator[str]:
    """Yield the keypoint values of each line of `labels`, normalized by the row's `image_sizes`."""
    points = get_keypoints(labels).points / np.column_stack([image_sizes, np.ones(len(labels))])[:, None]
    template = f" %.{DECIMALS}f %.{DECIMALS}f %g" * points.shape[1]
    return (template % tuple(values.ravel().tolist()) for values in points)


def assign_cvat_groups(labels: AnnotationSet, groups: Sequence[int | None]) -> list[int | None]:
    """Return `groups` with one of its own for each row of `labels` that has keypoints, to join them with its box."""
    keys = list(zip(labels.image.tolist(), groups, strict=True))
    key_counts, new_groups = Counter(keys), count(max(filter(None, groups), default=0) + 1)
    return [
        next(new_groups) if size and (not key[1] or key_counts[key] > 1) else key[1]
        for key, size in zip(keys, get_keypoints(labels).sizes.tolist(), strict=True)
    ]


def format_cvat_points(labels: AnnotationSet, row: int) -> str:
    """Return the <points> elements of the skeleton of `row` in `labels`, or "" if it has no keypoint."""
    keypoints = get_keypoints(labels)
    is_present = (keypoints.is_labelled if labels.score is None else keypoints.is_present)[row]
    if keypoints.skeleton[row] < 0 or not is_present.any():
        return ""
    names = keypoints.skeletons[keypoints.skeleton[row]].display_names
    return "".join(
        f'<points label="{escape_xml(name)}" outside="{int(not is_present[index])}" '
        f'occluded="{int(flag == 1 and labels.score is None)}" points="{format_coordinate(x)},{format_coordinate(y)}"/>'
        for index, (name, (x, y, flag)) in enumerate(zip(names, keypoints.points[row].tolist(), strict=False))
    )


def format_cvat_label(skeleton: Skeleton, class_name: str) -> tuple[str, str]:
    """Return the children that make the label `class_name` a `skeleton`, and the labels of its keypoints.

    No other format has a template drawing, so the keypoints are laid out on a circle.
    """
    angles = [math.tau * index / skeleton.size for index in range(skeleton.size)]
    nodes = [(round(50 + 40 * math.sin(angle), 2), round(50 - 40 * math.cos(angle), 2)) for angle in angles]
    svg = "".join(
        f'<line x1="{nodes[start][0]}" y1="{nodes[start][1]}" x2="{nodes[end][0]}" y2="{nodes[end][1]}" '
        f'data-type="edge" data-node-from="{start + 1}" data-node-to="{end + 1}"></line>'
        for start, end in skeleton.edges
    ) + "".join(
        f'<circle r="0.75" cx="{x}" cy="{y}" data-type="element node" data-element-id="{number}" '
        f'data-node-id="{number}" data-label-name="{escape_xml(name)}"></circle>'
        for number, (name, (x, y)) in enumerate(zip(skeleton.display_names, nodes, strict=True), 1)
    )
    sublabels = "".join(
        f"<label><name>{escape_xml(name)}</name><type>points</type><parent>{escape_xml(class_name)}</parent></label>"
        for name in skeleton.display_names
    )
    return f"<type>skeleton</type><svg>{escape_xml(svg)}</svg>", sublabels
