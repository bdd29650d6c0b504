"""What the readers share whose files hold one JSON record per image."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

import msgspec
import numpy as np

from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog, ImageCatalog
from gtkit.core.diagnostics import InputError, format_examples, format_option, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import Source
from gtkit.formats.builder import Shape, build_extra_fields, build_from_shapes
from gtkit.formats.context import LoadContext
from gtkit.formats.splits import build_split_masks
from gtkit.i18n.message import Message, _, format_count
from gtkit.io.filesystem import read_bytes
from gtkit.io.json import decode_json
from gtkit.io.text import convert_to_utf8
from gtkit.utils.normalization import find_split_name, normalize_id

type Record = dict[str, Any]

NO_BOX = (0.0, 0.0, 0.0, 0.0)
"""The corners of a `Shape` that labels a whole image."""


@dataclass
class ImageRecord:
    """An image with its objects."""

    name: str
    shapes: list[Shape]
    size: tuple[float, float] = (0, 0)
    fields: Record = field(default_factory=dict)


def read_utf8(file: str, context: LoadContext) -> bytes:
    """Return the content of `file` as UTF-8, decoded with the encoding in `context` if it is not Unicode."""
    return bytes(convert_to_utf8(read_bytes(file), file, context.options.encoding)[0])


def read_json_records(file: str, context: LoadContext) -> Iterator[tuple[int, Record]]:
    """Yield the number, from 1, and the content of each object in `file`: JSON Lines, an array, or one object."""
    data = read_utf8(file, context)
    lines = data.strip().splitlines()
    if len(lines) > 1 and lines[0].startswith(b"{") and lines[0].rstrip().endswith(b"}"):
        for number, line in enumerate(data.splitlines(), 1):
            if line.strip():
                yield number, decode_json(line, dict[str, Any], file, number)
    else:
        document = decode_json(data, list[dict[str, Any]] | dict[str, Any], file)
        yield from enumerate(document if isinstance(document, list) else [document], 1)


def convert_record[T](value: Any, schema: type[T], file: str, location: Message) -> T:
    """Convert the decoded `value` to the msgspec type `schema`, or raise `InputError` about `location` in `file`."""
    try:
        return msgspec.convert(value, schema, strict=False)
    except msgspec.ValidationError as error:
        raise make_record_error(error, file, location) from None


def make_record_error(problem: object, file: str, location: Message) -> InputError:
    """Return the error for the record at `location` in `file`, which has `problem`."""
    message = _("This is not a valid JSON record: {error}.", problem)
    return InputError(FindingCode.BAD_RECORD, message, _("Correct or remove it."), file, location)


def omit_keys(record: Mapping[str, Any], keys: Collection[str]) -> Record:
    """Return the items of `record` other than `keys`, which are its extra fields."""
    return {key: value for key, value in record.items() if key not in keys}


def convert_url_to_path(url: str) -> str:
    """Return the path of `url` without scheme, host and query, which may hold an access token. A path is unchanged."""
    scheme, separator, remainder = url.partition("://")
    if not separator:
        return url
    path = remainder.partition("/")[2]
    if scheme.lower() == "file":
        return "/" + unquote(path)
    return unquote(path.partition("?")[0]) if scheme.lower() in ("http", "https") else path


def prefix_directory(file_key: str, image_name: str) -> str:
    """Return `image_name` relative to the set's root, given the key of its label file, such as `train/metadata`."""
    return file_key[: file_key.rfind("/") + 1] + image_name


def find_path_split(path: str) -> str:
    """Return the directory of the relative `path` that names a split, or an empty string."""
    return find_split_name(path.split("/")[:-1])


def select_label_field(candidates: Collection[str], file: str, context: LoadContext) -> str:
    """Return the one of `candidates` that --label-field names, or the only one. Otherwise raise `InputError`."""
    selected = [name for name in candidates if name in context.options.label_fields] or list(candidates)
    if len(selected) > 1:
        message = _("Several fields may hold the labels: {examples}.", format_examples(selected, 20))
        remedy = _("Name one, as in {option}.", format_option("--label-field", selected[0]))
        raise InputError(FindingCode.CLASS_NEEDED, message, remedy, file)
    return selected[0]


def drop_repeated_images(images: Iterable[ImageRecord], context: LoadContext) -> list[ImageRecord]:
    """Return the first of `images` with each name. Any other is reported to `context`, as it would count twice."""
    image_by_name: dict[str, ImageRecord] = {}
    for image in images:
        if image_by_name.setdefault(image.name, image) is not image:
            message = _("Image {name} has more than one record.", format_value(image.name))
            remedy = _("Keep one record for each image.")
            context.report_error(InputError(FindingCode.REPEATED_IMAGE, message, remedy, context.path))
    return list(image_by_name.values())


def build_from_images(
    source: Source,
    images: Sequence[ImageRecord],
    context: LoadContext,
    skipped_counts: Counter[str] | None = None,
    *,
    has_boxes: bool = True,
) -> AnnotationSet:
    """Build a set from `source` and `images`. `skipped_counts` and `context` are as in `build_from_shapes`.

    If no shape has a class name, the set has no classes. Otherwise the shapes without one are skipped.
    """
    skipped_counts, shapes = skipped_counts or Counter(), [image.shapes for image in images]
    has_classes = any(shape.name for image_shapes in shapes for shape in image_shapes)
    if has_classes:
        shapes = [[shape for shape in image.shapes if shape.name] for image in images]
        unnamed_count = sum(len(image.shapes) for image in images) - sum(map(len, shapes))
        skipped_counts = skipped_counts + Counter[str]({_("without a class"): unnamed_count})
    catalog = ImageCatalog(
        [image.name for image in images],
        is_explicit=True,
        fields=build_extra_fields([image.fields for image in images]),
        sizes=np.array([image.size for image in images], float).reshape(-1, 2),
    )
    result = build_from_shapes(source, catalog, shapes, skipped_counts, context)
    if not has_classes:
        result = replace(result, classes=Catalog(), label=np.full(len(result), NO_CLASS, np.int32))
    return result if has_boxes else replace(result, boxes=None)


def add_path_splits(annotations: AnnotationSet) -> AnnotationSet:
    """Set the splits of `annotations` if the name of every image has a directory such as `train`."""
    split_names = list(map(find_path_split, annotations.images.identifiers))
    splits = build_split_masks(split_names) if all(split_names) else {}
    return replace(annotations, images=replace(annotations.images, splits=splits))


def convert_numeric_classes(annotations: AnnotationSet) -> AnnotationSet:
    """Return `annotations` with class ids instead of names, if all its class names are integers."""
    ids = [normalize_id(name) for name in annotations.classes.identifiers]
    is_numeric = ids and all(isinstance(id_, int) for id_ in ids)
    return replace(annotations, classes=Catalog(ids=ids)) if is_numeric else annotations


def report_unlabelled_images(annotations: AnnotationSet, names: Sequence[str]) -> AnnotationSet:
    """Add a warning to `annotations` for the images `names`, which were never labelled and so are not empty."""
    if not names:
        return annotations
    if not len(annotations.images):
        message, remedy = _("No image in this file has been labelled."), _("Export it again.")
        raise InputError(FindingCode.NO_ANNOTATIONS, message, remedy, annotations.source.path)
    message = _(
        "Left out: {images} with no submitted annotation: {examples}.",
        format_count(len(names), "image"),
        format_examples(ImageCatalog(names).display_names),
    )
    result = replace(annotations, excluded_image_count=annotations.excluded_image_count + len(names))
    return result.add_finding(FindingCode.ABSENT_IMAGES, "warning", message)
