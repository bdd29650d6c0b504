"""CVAT XML, for images and for video."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, ImageCatalog
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.image_index import shorten_absolute_paths
from gtkit.core.segmentation import rotate_box
from gtkit.core.source import Source
from gtkit.formats.builder import Shape, build_extra_fields, build_from_shapes, compute_bounding_box
from gtkit.formats.context import LoadContext
from gtkit.formats.cvat.video import Frame, Task, is_outside, parse_unsigned_int, read_frames, read_tasks
from gtkit.formats.drawing import approximate_ellipse, check_mask_size, encode_mask_patch
from gtkit.formats.splits import build_split_masks, match_splits
from gtkit.i18n.message import _, make_noun
from gtkit.io.xml import Element, make_xml_parser, parse_image_size, parse_xml, parse_xml_number
from gtkit.utils.normalization import parse_scalar
lazy from gtkit.core.keypoints import Skeleton
lazy from gtkit.formats.cvat.skeletons import attach_poses, parse_pose, read_skeletons

TRAITS = FormatTraits("CVAT", has_fixed_box_format=True, has_continuous_pixels=True)

_TAGS_WITH_AREA = ("box", "polygon", "ellipse", "mask")
_Size = tuple[float, float]


def read_cvat(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read the one path in `files`, reporting invalid shapes to `context`."""
    (file,) = files.values()
    root = parse_xml(file, make_xml_parser(), context.options.encoding)
    if root.tag != "annotations":
        message = _("This XML is not CVAT: its root element is <{tag}>, not <annotations>.", root.tag)
        raise InputError(FindingCode.UNKNOWN_FORMAT, message, _("Check --truth-format and --pred-format."), file)
    if root.find("image") is not None:
        frames, omitted_numbers = _select_subset(_read_images(root), context), []
    else:
        videos = [read_frames(task, file, context) for task in _select_subset(read_tasks(root, file), context)]
        frames = [frame for task_frames, _numbers in videos for frame in task_frames]
        omitted_numbers = [number for _frames, numbers in videos for number in numbers]
    skipped_counts: Counter[str] = Counter()
    skeletons = read_skeletons(root) if context.options.uses_keypoints else {}
    tags = (*_TAGS_WITH_AREA, "skeleton") if skeletons else _TAGS_WITH_AREA
    shapes = [
        context.map_valid(
            partial(_parse_shape, size=frame.size, file=file, skeletons=skeletons),
            _filter_objects(frame.shapes, tags, skipped_counts),
        )
        for frame in frames
    ]
    shapes = list(map(attach_poses, shapes)) if skeletons else shapes
    labels = [child for child in root.iterfind("meta/*/labels/label") if child.find("parent") is None]
    declared_classes = list(filter(None, (child.findtext("name", "").strip() for child in labels)))
    source = Source(context.path, TRAITS, (file,), make_noun("line"))
    result = build_from_shapes(
        source, _build_images(frames, file), shapes, skipped_counts, context, declared_classes=declared_classes
    )
    if not omitted_numbers:
        return result
    message = _("The frames {frames} were deleted or not labelled, and are left out.", format_examples(omitted_numbers))
    return result.add_finding(FindingCode.MISSING_ANNOTATION, "warning", message)


def _select_subset[Item: (Frame, Task)](items: list[Item], context: LoadContext) -> list[Item]:
    """Keep the subset that --image-set names, so that nothing in the others can stop the run."""
    subsets = match_splits({item.subset for item in items}, context.image_set)
    return [item for item in items if item.subset in subsets] if subsets else items


def _read_images(root: Element) -> list[Frame]:
    task_subset = root.findtext("meta/*/subset", "").strip()
    return [
        Frame(
            name=image.get("name") or f"frame_{image.get('id', ''):0>6}",
            subset=image.get("subset") or task_subset,
            task_id=image.get("task_id", ""),
            size=parse_image_size(image.get("width"), image.get("height")),
            shapes=[child for child in image if child.tag != "tag"],
            image_element=image,
        )
        for image in root.iterfind("image")
    ]


def _build_images(frames: list[Frame], file: str) -> ImageCatalog:
    names = _make_unique_names(frames, file)
    numbers = [frame.number for frame in frames if frame.number is not None]
    return ImageCatalog(
        names,
        numbers if len(set(numbers)) == len(frames) else None,
        is_explicit=True,
        sizes=np.array([frame.size for frame in frames], float).reshape(-1, 2),
        fields=build_extra_fields(list(map(_read_image_fields, frames))),
        splits=build_split_masks([frame.subset for frame in frames]),
    )


def _make_unique_names(frames: list[Frame], file: str) -> list[str]:
    """Return unique names. A project's tasks may reuse names, which get the subset, then the task id, as a prefix."""
    full_names = [frame.name for frame in frames]
    for depth in range(3):
        base_names = shorten_absolute_paths(full_names) if depth else full_names
        paths = ((*(frame.subset, frame.task_id)[:depth], name) for frame, name in zip(frames, base_names, strict=True))
        names = ["/".join(filter(None, path)).replace("//", "/").lstrip("/") for path in paths]
        if len(set(names)) == len(names):
            return names
    ((name, count),) = Counter(names).most_common(1)
    message = _("The image {name} is listed {count} times.", format_value(name.rpartition("/")[2]), count)
    raise InputError(FindingCode.REPEATED_IMAGE, message, _("Keep one <image> element for each image file."), file)


def _read_image_fields(frame: Frame) -> dict[str, Any]:
    fields = {"subset": parse_scalar(frame.subset), "task_id": parse_scalar(frame.task_id)}
    if (image := frame.image_element) is None:
        return fields
    tags = {tag.get("label", ""): True for tag in image.iterfind("tag")}
    return {**fields, "tag": ", ".join(tags) or None, **tags, **_read_fields(image)}


def _get_track_attributes(element: Element) -> Mapping[str, str]:
    parent = element.getparent()
    return dict(parent.items()) if parent is not None and parent.tag == "track" else {}  # type: ignore[arg-type]


def _get_class_name(element: Element) -> str:
    return (element.get("label") or _get_track_attributes(element).get("label", "")).strip()


def _filter_objects(elements: list[Element], tags: tuple[str, ...], skipped_counts: Counter[str]) -> Iterable[Element]:
    for element in (child for child in elements if not is_outside(child)):
        if element.tag in tags and _get_class_name(element):
            yield element
        else:
            skipped_counts[element.tag] += 1


def _read_fields(element: Element) -> dict[str, Any]:
    track = _get_track_attributes(element)
    keys = ("occluded", "source", "z_order", "group_id", "subset", "task_id")
    standard_fields = {key: element.get(key) or track.get(key) for key in keys}
    custom_fields = {child.get("name", ""): child.text for child in element.iterfind("attribute")}
    return {
        key: parse_scalar(text)
        for key, text in {**standard_fields, "track_id": track.get("id"), **custom_fields}.items()
        if text
    }


def _parse_shape(element: Element, size: _Size, file: str, skeletons: Mapping[str, Skeleton]) -> Shape:
    def parse_numbers(*keys: str) -> list[float]:
        return [parse_xml_number(element.get(key), f"'{key}'", element, file) for key in keys]

    shape = Shape(_get_class_name(element), element.sourceline or 0, (), fields=_read_fields(element))  # type: ignore[arg-type]
    degrees = parse_xml_number(element.get("rotation", "0"), "'rotation'", element, file) % 360
    shape.group, shape.is_box = shape.fields.get("group_id") or None, element.tag == "box"
    if element.tag == "box":
        left, top, right, bottom = shape.corners = parse_numbers("xtl", "ytl", "xbr", "ybr")
        if degrees % 180:
            ring = rotate_box((left, top, right - left, bottom - top), degrees)
            shape.corners, shape.segmentation, shape.is_rotated = compute_bounding_box(ring), [ring], True
    elif element.tag == "skeleton":
        shape.pose = parse_pose(element, skeletons[shape.name], file)
    elif element.tag == "ellipse":
        x, y, radius_x, radius_y = parse_numbers("cx", "cy", "rx", "ry")
        shape.corners, ring = approximate_ellipse(x, y, radius_x, radius_y, degrees)
        shape.segmentation = [ring]
    elif element.tag == "mask":
        left, top, width, height = (
            parse_unsigned_int(element.get(key), key, element, file) for key in ("left", "top", "width", "height")
        )
        check_mask_size(width, height, file, _("line {number}", shape.record))
        shape.corners = left, top, left + width, top + height
        shape.segmentation = partial(
            _decode_mask, element.get("rle", ""), (left, top, width, height), size, file, shape.record
        )
    else:
        points = [point.split(",") for point in element.get("points", "").strip("; ").split(";")]
        if any(len(point) != 2 for point in points):
            message, remedy = (
                _("'points' is {points}.", format_value(element.get("points"))),
                _("Write them as x,y;x,y;x,y."),
            )
            raise InputError(FindingCode.BAD_RECORD, message, remedy, file, _("line {number}", shape.record))
        ring = [parse_xml_number(coordinate, _("A point"), element, file) for point in points for coordinate in point]
        shape.corners, shape.segmentation = compute_bounding_box(ring), [ring]
    return shape


def _decode_mask(text: str, box: tuple[int, int, int, int], size: _Size, file: str, line: int) -> dict[str, Any]:
    """Decode CVAT's run lengths, which are row-major within `box` and start with background."""
    left, top, width, height = box
    runs = [int(run) if run.strip().isdecimal() and len(run) < 12 else -1 for run in text.split(",")]
    if min(runs) < 0 or sum(runs) != width * height:
        message = _("The runs {text} do not fill a mask of {width}x{height}.", format_value(text), width, height)
        raise InputError(FindingCode.BAD_MASK, message, _("Export the file again."), file, _("line {number}", line))
    return encode_mask_patch(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width), left, top, size)
