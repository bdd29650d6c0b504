"""Validate and copy the objects of one in-memory image."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from gtkit.core.annotation_set import Id
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.keypoints import Keypoints, Skeleton
from gtkit.core.segmentation import SEGMENTATION_REMEDY, parse_segmentations
from gtkit.core.types import BoxFormat
from gtkit.formats.memory.adapters import RESERVED_KEYS, Fields, adapt_image
from gtkit.formats.memory.masks import copy_segmentation, encode_masks
from gtkit.formats.memory.tensors import ARRAY_TRAITS, convert_to_numpy, count_dimensions, round_scores
from gtkit.formats.validation import MISSING_BOX_TEXTS
from gtkit.i18n.message import Message, _, format_count
from gtkit.utils.arrays import Array
from gtkit.utils.normalization import normalize_id

_VECTOR_KEYS = ("labels", "label_names", "scores", "iscrowd", "difficult", "area")
_TEXT_KEYS = ("labels", "label_names", "image_id")


@dataclass(frozen=True, eq=False)
class ImageObjects:
    """The objects of one image. No memory is shared with the caller, who may overwrite its arrays."""

    columns: Mapping[str, Array] = field(default_factory=lambda: {"boxes": np.empty((0, 4))})
    """Parallel arrays: "boxes", and those of `_VECTOR_KEYS` and "segmentations" that the image has."""
    image_id: Id | None = None
    name: str | None = None
    size: tuple[float, float] = (0, 0)
    box_format: BoxFormat = "xyxy"
    traits: FormatTraits = ARRAY_TRAITS
    image_fields: Mapping[str, Any] = field(default_factory=dict)
    """Other scalars of the image, for `by`."""
    object_fields: Mapping[str, list[Any]] = field(default_factory=dict)
    """Other vectors with a scalar per object, for `by`."""
    keypoints: Keypoints | None = None

    def __len__(self) -> int:
        return len(self.columns["boxes"])

    @property
    def key(self) -> Id | None:
        """The id of the image, or else its name."""
        return self.name if self.image_id is None else self.image_id

    def serialize_columns(self) -> str:
        """Return a string that is equal for images with equal objects."""
        columns = {**self.columns, **({} if self.keypoints is None else {"keypoints": self.keypoints.points})}
        return repr(sorted((key, column.tolist()) for key, column in columns.items() if len(self)))


def parse_image(image: Any, *, keeps_masks: bool, keeps_keypoints: bool) -> ImageObjects:
    """Return the objects of `image`, or raise an `InputError` without a location.

    Unless `keeps_masks`, masks are read only if the image has no boxes. Keypoints are read only if `keeps_keypoints`.
    """
    try:
        fields = adapt_image(image)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        message = _("This {name} is malformed: {error}.", type(image).__name__, repr(error))
        raise InputError(FindingCode.BAD_RECORD, message, _("Correct or remove it.")) from None
    if fields is None:
        remedy = _("Give each image as a dict of boxes, labels and scores, as Detections, or as Results with boxes.")
        raise InputError(FindingCode.UNKNOWN_FORMAT, _("A {type} cannot be read.", type(image).__name__), remedy)
    fields = {key: value for key, value in fields.items() if value is not None}
    keypoints = _parse_keypoints(fields) if keeps_keypoints else None
    columns = _parse_shapes(fields, keypoints, keeps_masks)
    box_count = len(columns["boxes"])
    if box_count and "labels" not in fields:
        raise make_missing_key_error("labels")
    columns |= {key: _copy_array(fields[key], key) for key in _VECTOR_KEYS if key in fields}
    for key, column in (columns | ({} if keypoints is None else {"keypoints": keypoints.points})).items():
        if (column.size if key in _VECTOR_KEYS else len(column)) != box_count:
            message = _(
                "{key} has the shape {shape}, for {boxes}.",
                format_value(key),
                column.shape,
                format_count(box_count, "box"),
            )
            raise _make_value_error(message, _("Give one value for each box."))
    columns |= {key: columns[key].ravel() for key in _VECTOR_KEYS if key in columns}
    if "labels" in columns:
        columns["labels"] = _parse_labels(columns["labels"])
    if "scores" in columns:
        columns["scores"] = round_scores(columns["scores"], fields["scores"])
    if (box_format := fields.get("box_format", "xyxy")) not in get_args(BoxFormat):
        raise _make_box_shape_error(columns["boxes"])
    return ImageObjects(
        columns,
        parse_image_id(fields["image_id"]) if "image_id" in fields else None,
        str(fields["name"]) if "name" in fields else None,
        tuple(_copy_array(fields.get("size", _get_mask_size(columns)), "size").ravel().tolist()),
        box_format if "boxes" in fields else "xywh",
        fields["traits"] if "boxes" in fields else replace(fields["traits"], has_fixed_box_format=True),
        _copy_extra_fields(fields.get("image_fields", {}), ()),
        _copy_extra_fields(fields.get("object_fields", {}), (box_count,)),
        keypoints,
    )


def parse_image_id(value: Any) -> Id:
    """Convert `value`, a path, a scalar or an array of one element, to an image id."""
    values = _copy_array(str(value) if hasattr(value, "__fspath__") else value, "image_id").ravel().tolist()
    if len(values) != 1 or values[0] != values[0]:
        message = _("An image's id is {value}.", format_value(value))
        raise _make_value_error(message, _("Give each image one number or name."))
    image_id: Id = normalize_id(values[0]) if isinstance(values[0], float) else values[0]
    return image_id


def make_missing_key_error(key: str, file: object = "", location: str = "") -> InputError:
    """Return the error for the image at `location` in `file`, which lacks the column `key`."""
    message = _("The image has no {key}.", format_value(key))
    return InputError(FindingCode.BAD_CELL, message, _("Give one value for each box."), file, location)


def _get_mask_size(columns: Mapping[str, Array]) -> Any:
    """Return the width and height of the first mask in `columns`, so that sets with different sizes conflict."""
    first_segmentation = next(iter(columns.get("segmentations", ())), None)
    return first_segmentation.get("size", (0, 0))[::-1] if isinstance(first_segmentation, dict) else (0, 0)


def _copy_extra_fields(values: Mapping[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    """Return the unreserved `values` that are numbers or strings in an array of `shape`, as Python objects."""
    fields = {}
    for key, value in values.items():
        is_array = isinstance(value, str | int | float | list | tuple) or hasattr(value, "dtype")
        if key not in RESERVED_KEYS and is_array and count_dimensions(value) == len(shape):
            with suppress(TypeError, ValueError):
                if (array := convert_to_numpy(value)).shape == shape and array.dtype.kind in "biufU":
                    fields[key] = array.tolist()
    return fields


def _parse_shapes(fields: Fields, keypoints: Keypoints | None, keeps_masks: bool) -> dict[str, Array]:
    """Return the columns "boxes" and "segmentations". Missing boxes are derived from the latter, or `keypoints`."""
    columns: dict[str, Array] = {}
    if (keeps_masks or "boxes" not in fields) and (segmentations := _copy_segmentations(fields)) is not None:
        columns["segmentations"] = np.fromiter(segmentations, object, len(segmentations))
    if "boxes" in fields:
        boxes = _copy_array(fields["boxes"], "boxes")
    elif "segmentations" in columns:
        parsed = parse_segmentations(columns["segmentations"].tolist())
        for message in parsed.errors.values():
            raise InputError(FindingCode.BAD_OUTLINE, message, SEGMENTATION_REMEDY)
        boxes = parsed.boxes
    elif keypoints is not None:
        boxes = keypoints.compute_extents(keypoints.is_present if "scores" in fields else keypoints.is_labelled)
    elif "keypoints" in fields:
        if _parse_keypoints(fields) is not None:  # their extent must not be scored as a box
            raise InputError(FindingCode.BAD_RECORD, *MISSING_BOX_TEXTS)
        boxes = np.empty(0)
    else:
        raise make_missing_key_error("boxes")
    if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
        raise _make_box_shape_error(boxes)
    return {"boxes": boxes.reshape(-1, 4)} | columns


def _copy_segmentations(fields: Fields) -> list[Any] | None:
    if "masks" not in fields:
        return copy_segmentation(fields.get("segmentations"))  # type: ignore[no-any-return]
    try:
        return encode_masks(fields["masks"])
    except TypeError, ValueError:
        message = _("{key} is {value}.", "'masks'", format_value(getattr(fields["masks"], "shape", fields["masks"])))
        raise _make_value_error(message, _("Give an array of shape (N, H, W) or (N, 1, H, W), or RLEs.")) from None


def _parse_keypoints(fields: Fields) -> Keypoints | None:
    if not (points := _copy_array(fields.get("keypoints", ()), "keypoints")).size:
        return None
    if points.ndim == 2 and points.shape[1] % 3 == 0:  # COCO's flat layout
        points = points.reshape(len(points), -1, 3)
    if points.ndim != 3 or points.shape[2] not in (2, 3):
        message = _("{key} is {value}.", "'keypoints'", points.shape)
        raise _make_value_error(message, _("Give an array of shape (N, K, 3) or (N, K, 2)."))
    keypoints = Keypoints.from_arrays(points, np.zeros(len(points), np.intp), [Skeleton(points.shape[1])])
    return replace(keypoints, lacks_box=np.full(len(points), "boxes" not in fields))


def _parse_labels(labels: Array) -> Array:
    if labels.dtype.kind == "U" and len(labels):
        return labels
    numbers = labels.astype(float)
    if not (is_integer := (np.abs(numbers) < 2**53) & (numbers.round() == numbers)).all():
        raise _make_value_error(_("A label is {label}.", labels[~is_integer][0]), _("Give whole numbers or names."))
    return numbers.astype(np.int64)


def _copy_array(value: Any, key: str) -> Array:
    """Return a copy of `value` in float64, or in its own type if the field `key` may hold names."""
    try:
        array = np.array(convert_to_numpy(value), None if key in _TEXT_KEYS else float)
        if array.dtype.kind in "biufU":
            return array
    except TypeError, ValueError, AttributeError:
        pass
    message = _("{key} is {value}.", format_value(key), format_value(value))
    raise _make_value_error(message, _("Give an array, a tensor or a list of numbers."))


def _make_box_shape_error(boxes: Array) -> InputError:
    message = _("'boxes' has the shape {shape}.", boxes.shape)
    return _make_value_error(message, _("Give a row of four numbers for each box."))


def _make_value_error(message: Message, remedy: Message) -> InputError:
    return InputError(FindingCode.BAD_CELL, message, remedy)
