"""VIA's regions and attributes. VIA has no class field, so one of the user's attributes serves as the class."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.format_traits import FormatTraits
from gtkit.core.inference import Inference
from gtkit.core.source import Source
from gtkit.formats.builder import Shape, compute_bounding_box
from gtkit.formats.context import LoadContext
from gtkit.formats.drawing import approximate_ellipse
from gtkit.formats.image_records import (
    NO_BOX,
    ImageRecord,
    Record,
    build_from_images,
    convert_record,
    convert_url_to_path,
    drop_repeated_images,
    select_label_field,
)
from gtkit.formats.via.documents import Entry, Region, read_entries
from gtkit.i18n.message import _, make_noun
from gtkit.utils.normalization import parse_bool, to_alphanumeric_key

TRAITS = FormatTraits("VIA", has_fixed_box_format=True, has_continuous_pixels=True)

_SHAPES_WITHOUT_AREA = ("point", "line", "polyline")
# In order of precedence.
_CLASS_ATTRIBUTES = (
    {"class", "classes", "classname", "label", "labels", "category", "clase", "etiqueta", "categoria"},
    {"name", "names", "type", "object", "objects", "objectname", "objecttype", "nombre", "tipo"},
)
_NON_CLASS_ATTRIBUTES = {"score", "confidence", "conf", "difficult", "iscrowd", "occluded", "truncated"}


class _Geometry(msgspec.Struct, gc=False, tag_field="name"):
    pass


class _Rectangle(_Geometry, tag="rect"):
    x: float
    y: float
    width: float
    height: float


class _Circle(_Geometry, tag="circle"):
    cx: float
    cy: float
    r: float


class _Ellipse(_Geometry, tag="ellipse"):
    cx: float
    cy: float
    rx: float
    ry: float
    theta: Annotated[float, msgspec.Meta(ge=-360, le=360)] = 0
    """In radians."""


class _Polygon(_Geometry, tag="polygon"):
    all_points_x: list[float]
    all_points_y: list[float]

    def __post_init__(self) -> None:
        if not 0 < len(self.all_points_x) == len(self.all_points_y):
            raise ValueError("`all_points_x` and `all_points_y` are empty or differ in length")


_ANY_GEOMETRY: Any = _Rectangle | _Circle | _Ellipse | _Polygon


def read_via(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read the one path in `files`, reporting invalid regions to `context`."""
    (file,) = files.values()
    skipped_counts: Counter[str] = Counter()
    images = [_parse_entry(entry, file, skipped_counts, context) for entry in read_entries(file, context)]
    images = drop_repeated_images(images, context)
    has_regions = bool(skipped_counts) or any(image.shapes for image in images)
    has_boxes = has_regions or not any(image.fields for image in images)
    for image in () if has_boxes else images:
        image.shapes = [Shape("", 1, NO_BOX, fields=dict(image.fields))] if image.fields else []
    inference = _assign_classes([shape for image in images for shape in image.shapes], file, context)
    source = Source(context.path, TRAITS, (file,), make_noun("shape"))
    result = build_from_images(source, images, context, skipped_counts, has_boxes=has_boxes)
    return result.add_inference(inference) if inference else result


def _parse_entry(entry: Entry, file: str, skipped_counts: Counter[str], context: LoadContext) -> ImageRecord:
    name = convert_url_to_path(entry.filename)
    numbered_regions = []
    for number, region in enumerate(entry.regions.values() if isinstance(entry.regions, dict) else entry.regions, 1):
        if region and (shape_name := region.shape_attributes.get("name")) in _SHAPES_WITHOUT_AREA:
            skipped_counts[shape_name] += 1
        elif region and region.shape_attributes:
            numbered_regions.append((number, region))
    shapes = context.map_valid(lambda item: _parse_region(*item, name, file), numbered_regions)
    return ImageRecord(name, shapes, fields=_parse_attributes(entry.file_attributes))


def _parse_region(number: int, region: Region, image_name: str, file: str) -> Shape:
    location = _("{record} {number} (image {image})", make_noun("shape"), number, image_name)
    ring = None
    match convert_record(region.shape_attributes, _ANY_GEOMETRY, file, location):
        case _Rectangle(x, y, width, height):  # VIA 3 keeps the direction of the drag in the signs
            corners = compute_bounding_box([x, y, x + width, y + height])
        case _Circle(x, y, radius):
            corners, ring = approximate_ellipse(x, y, radius, radius)
        case _Ellipse(x, y, radius_x, radius_y, radians):
            corners, ring = approximate_ellipse(x, y, radius_x, radius_y, math.degrees(radians))
        case _Polygon(xs, ys):
            ring = [coordinate for point in zip(xs, ys, strict=True) for coordinate in point]
            corners = compute_bounding_box(ring)
    return Shape("", number, corners, [ring] if ring else None, fields=_parse_attributes(region.region_attributes))


def _parse_attributes(attributes: Record | None) -> Record:
    """Return the `attributes` that have a value. The selected options of a checkbox are joined with `+`."""
    fields = {}
    for name, value in (attributes or {}).items():
        if isinstance(value, dict):
            value = "+".join(sorted(option for option, is_selected in value.items() if is_selected))
        if (value := value.strip() if isinstance(value, str) else value) not in ("", None):
            fields[name] = value
    return fields


def _assign_classes(shapes: Sequence[Shape], file: str, context: LoadContext) -> Inference | None:
    """Name each of `shapes` after its class attribute. Return the inference, if several attributes were possible."""
    counts = Counter(name for shape in shapes for name in shape.fields if name not in _NON_CLASS_ATTRIBUTES)
    if not counts:
        return None
    is_stated = not counts.keys().isdisjoint(context.options.label_fields)
    if not is_stated and len(counts) > 1 and _assign_flag_classes(shapes, counts):
        return None
    groups = ([name for name in counts if to_alphanumeric_key(name) in names] for names in _CLASS_ATTRIBUTES)
    candidates = list(counts) if context.options.label_fields else next(filter(None, groups), list(counts))
    attribute = select_label_field(candidates, file, context)
    for shape in shapes:
        shape.name = str(shape.fields.pop(attribute, ""))
    if is_stated or len(counts) == 1:
        return None
    return Inference("column_roles", attribute, _("The class is the attribute {name}.", attribute), "--label-field")


def _assign_flag_classes(shapes: Sequence[Shape], attributes: Mapping[str, int]) -> bool:
    """If each of `shapes` sets at most one of `attributes`, as in `{"cat": "1"}`, name it so and return True."""
    name_lists = [[name for name in shape.fields if name in attributes] for shape in shapes]
    pairs = list(zip(shapes, name_lists, strict=True))
    if any(names[1:] or not parse_bool(str(shape.fields[names[0]])) for shape, names in pairs if names):
        return False
    for shape, names in pairs:
        shape.name = "".join(names)
    return True
