"""Read CVAT's skeletons: their declarations among the labels, and the points of each shape."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.keypoints import Pose, Skeleton
from gtkit.formats.builder import Shape, compute_bounding_box
from gtkit.i18n.message import _
from gtkit.io.xml import Element, parse_xml_number


def read_skeletons(root: Element) -> dict[str, Skeleton]:
    """Return the skeleton of each class below `root`. Without a declaration, its shapes list the keypoint names."""
    labels = list(root.iterfind("meta/*/labels/label"))
    names_by_class: dict[str, dict[str, None]] = defaultdict(dict)
    for label in labels:
        if class_name := label.findtext("parent", "").strip():
            names_by_class[class_name][label.findtext("name", "").strip()] = None
    declared_classes = set(names_by_class)
    for element in root.iterfind("*/skeleton"):
        parent = element.getparent()
        assert parent is not None
        if (class_name := (element.get("label") or parent.get("label", "")).strip()) not in declared_classes:
            names_by_class[class_name] |= dict.fromkeys(map(_get_point_name, element.iterfind("points")))
    drawings = {label.findtext("name", "").strip(): svg for label in labels if (svg := label.findtext("svg"))}
    return {
        class_name: Skeleton(
            len(names), _select_names(tuple(names)), _parse_edges(drawings.get(class_name, ""), list(names))
        )
        for class_name, names in names_by_class.items()
    }


def parse_pose(element: Element, skeleton: Skeleton, file: str) -> Pose:
    """Parse the <skeleton> `element` of `file`. A point of `skeleton` that is outside, or not listed, is absent."""
    points = dict.fromkeys(skeleton.display_names, (0.0, 0.0, 0.0))
    for point in element.iterfind("points"):
        name, location = _get_point_name(point), _("line {number}", point.sourceline)
        if name not in points:
            message = _("The skeleton has no keypoint {name}.", format_value(name))
            remedy = _("Use one of {examples}, or declare it among the labels.", format_examples(points, 20))
            raise InputError(FindingCode.BAD_KEYPOINTS, message, remedy, file, location)
        if point.get("outside") != "1":
            x, y = (
                parse_xml_number(text, _("A point"), point, file)
                for text in point.get("points", "").partition(",")[::2]
            )
            points[name] = x, y, 1.0 if point.get("occluded") == "1" else 2.0
    return Pose(skeleton, [value for point in points.values() for value in point])


def attach_poses(shapes: Sequence[Shape]) -> list[Shape]:
    """Give each skeleton among one image's `shapes` a box: that of the shape it is grouped with, or its extent.

    A skeleton and a shape of one class and group become one object. A group with several skeletons is not used.
    """
    members: dict[object, tuple[list[Shape], list[Shape]]] = defaultdict(lambda: ([], []))
    for shape in shapes:
        members[shape.group][shape.pose is None].append(shape)
    objects = []
    for shape in shapes:
        if shape.pose is None or shape.corners:
            objects.append(shape)
            continue
        skeletons, outlines = members[shape.group]
        outlines = outlines if shape.group is not None and len(skeletons) == 1 else []
        if same_class := [outline for outline in outlines if outline.name == shape.name]:
            same_class[0].pose = shape.pose
        elif len(outlines) == 1:
            objects.append(replace(shape, corners=outlines[0].corners, group=None))
        else:
            values = shape.pose.values
            ring = [value for index, value in enumerate(values) if index % 3 < 2 and values[index // 3 * 3 + 2]]
            pose = shape.pose._replace(lacks_box=True)
            objects.append(replace(shape, corners=compute_bounding_box(ring or [0, 0]), group=None, pose=pose))
    return objects


def _select_names(names: tuple[str, ...]) -> tuple[str, ...] | None:
    """CVAT needs a label for each keypoint, so an unnamed skeleton is written with its zero-based indices."""
    return None if names == Skeleton(len(names)).display_names else names


def _get_point_name(point: Element) -> str:
    return point.get("label", "").strip()


def _parse_edges(svg: str, names: list[str]) -> tuple[tuple[int, int], ...]:
    """Return the edges in a label's `svg`, whose lines join the node ids of circles that have one of `names`."""
    elements = [dict(re.findall(r'\sdata-([\w-]+)="([^"]*)"', tag)) for tag in svg.split("<")]
    index_by_name = {name: index for index, name in enumerate(names)}
    index_by_node = {
        element["node-id"]: index_by_name[element["label-name"]]
        for element in elements
        if "node-id" in element and element.get("label-name") in index_by_name
    }
    return tuple(
        (index_by_node[element["node-from"]], index_by_node[element["node-to"]])
        for element in elements
        if element.get("node-from") in index_by_node and element.get("node-to") in index_by_node
    )
