"""SageMaker Ground Truth manifests: a line per image, with the labels of each job under the job's attribute name."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from typing import Any

import msgspec

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import Shape
from gtkit.formats.context import LoadContext
from gtkit.formats.image_records import (
    NO_BOX,
    ImageRecord,
    Record,
    build_from_images,
    convert_numeric_classes,
    convert_record,
    convert_url_to_path,
    drop_repeated_images,
    omit_keys,
    read_json_records,
    report_unlabelled_images,
    select_label_field,
)
from gtkit.i18n.message import Message, _, make_noun

TRAITS = FormatTraits("SageMaker", has_fixed_box_format=True, has_continuous_pixels=True)


class _Line(msgspec.Struct, gc=False, rename="kebab"):
    source_ref: str


class _Size(msgspec.Struct, gc=False):
    width: float
    height: float


class _Box(msgspec.Struct, gc=False):
    class_id: int | str
    left: float
    top: float
    width: float
    height: float


class _Detections(msgspec.Struct, gc=False):
    annotations: list[_Box]
    image_size: list[_Size] | _Size = []


class _Metadata(msgspec.Struct, gc=False, rename="kebab"):
    class_map: Mapping[str, str] = {}
    class_name: str | None = None
    confidence: float | None = None
    confidence_map: dict[str, float] = {}
    objects: list[dict[str, Any]] = []
    human_annotated: Any = None


def read_manifest(files: Mapping[str, str], context: LoadContext) -> AnnotationSet:
    """Read the one path in `files`, reporting invalid lines to `context`."""
    (file,) = files.values()
    lines = list(read_json_records(file, context))
    attributes, has_boxes = _list_label_attributes([record for _number, record in lines], file, context)
    unlabelled_names = []
    class_maps: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by metadata key; a line lists only some classes
    for key, value in (item for _number, record in lines for item in record.items()):
        if isinstance(value, dict) and isinstance(class_map := value.get("class-map"), dict):
            class_maps[key] |= {class_id: name for class_id, name in class_map.items() if isinstance(name, str)}

    def parse_line(item: tuple[int, Record]) -> ImageRecord | None:
        number, record = item
        name = convert_url_to_path(convert_record(record, _Line, file, _("line {number}", number)).source_ref)
        if candidates := [key for key in record if key in attributes and _get_label_type(record, key)]:
            attribute = select_label_field(candidates, file, context)
            return _parse_labels(name, number, record, attribute, class_maps[f"{attribute}-metadata"], file)
        unlabelled_names.append(name)
        return None

    images = drop_repeated_images(filter(None, context.map_valid(parse_line, lines)), context)
    # The confidence of a human label is an estimate of annotator agreement, not a detection score.
    if context.role == "predictions" and all(image.fields["human_annotated"] == "no" for image in images):
        for shape in (shape for image in images for shape in image.shapes):
            shape.fields["score"] = shape.fields["label_confidence"]
    source = Source(context.path, TRAITS, (file,), make_noun("line"))
    result = convert_numeric_classes(build_from_images(source, images, context, has_boxes=has_boxes))
    return report_unlabelled_images(result, unlabelled_names)


def _list_label_attributes(records: list[Record], file: str, context: LoadContext) -> tuple[set[str], bool]:
    """Return the label attributes to read, and whether they hold boxes, which take precedence over image classes."""
    types = {key: label_type for record in records for key in record if (label_type := _get_label_type(record, key))}
    if not types:
        message = _("The manifest holds no bounding boxes and no image classes.")
        remedy = _("Give the output manifest of a bounding box job or of an image classification job.")
        raise InputError(FindingCode.NO_ANNOTATIONS, message, remedy, file)
    types = {key: types[key] for key in context.options.label_fields if key in types} or types
    box_attributes = {key for key, label_type in types.items() if label_type == "boxes"}
    return box_attributes or set(types), bool(box_attributes)


def _get_label_type(record: Record, key: str) -> str | None:
    """Return "boxes" or "classes" if `key` is a label attribute of `record` whose job succeeded."""
    value, metadata = record[key], record.get(f"{key}-metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    if "failure-reason" in metadata:
        return None
    if isinstance(value, dict) and "annotations" in value:
        return "boxes"
    return "classes" if "image-classification" in str(metadata.get("type")) else None


def _parse_labels(
    name: str, number: int, record: Record, attribute: str, class_map: dict[str, str], file: str
) -> ImageRecord:
    location, value = _("line {number}", number), record[attribute]
    metadata = convert_record(record.get(f"{attribute}-metadata") or {}, _Metadata, file, location)
    metadata.class_map = ChainMap(dict(metadata.class_map), class_map)
    fields = {key: item for key, item in record.items() if key != "source-ref" and not isinstance(item, dict)}
    image = ImageRecord(name, [], fields=omit_keys(fields, [attribute]) | {"human_annotated": metadata.human_annotated})
    if _get_label_type(record, attribute) == "boxes":
        _add_boxes(image, number, value, metadata, file, location)
        return image
    for class_id in map(str, value if isinstance(value, list) else [value]):
        class_name = metadata.class_name or metadata.class_map.get(class_id, class_id)
        confidence = metadata.confidence_map.get(class_id, metadata.confidence)
        image.shapes.append(Shape(class_name.strip(), number, NO_BOX, fields={"label_confidence": confidence}))
    return image


def _add_boxes(
    image: ImageRecord, number: int, value: Record, metadata: _Metadata, file: str, location: Message
) -> None:
    detections = convert_record(value, _Detections, file, location)
    if sizes := detections.image_size if isinstance(detections.image_size, list) else [detections.image_size]:
        image.size = sizes[0].width, sizes[0].height
    for index, box in enumerate(detections.annotations):
        confidence = metadata.objects[index].get("confidence") if index < len(metadata.objects) else None
        fields = omit_keys(value["annotations"][index], _Box.__struct_fields__) | {"label_confidence": confidence}
        class_name = metadata.class_map.get(str(box.class_id), str(box.class_id)).strip()
        corners = box.left, box.top, box.left + box.width, box.top + box.height
        image.shapes.append(Shape(class_name, number, corners, fields=fields))
