"""The data model: ground truth, detections and windows are parallel columns that index an image and a class catalog."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any, Literal, Self

import numpy as np

from gtkit.core.diagnostics import Finding, InputError, Severity, format_examples, format_value
from gtkit.core.extra_fields import ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import shorten_absolute_paths
from gtkit.core.inference import Inference, Question
from gtkit.core.source import Source
from gtkit.core.types import BoxFormat, Geometry, PathLike, PixelConvention
from gtkit.i18n.message import NO_MESSAGE, Message, _, join_messages
from gtkit.utils.arrays import Array, BoolArray, FloatArray, IntArray, take_with_fill
from gtkit.utils.normalization import casefold_name, normalize_id
lazy from gtkit.core.keypoints import Keypoints

type OptionalKeypoints = Keypoints | None
Id = int | str
NO_CLASS = -1


@dataclass(frozen=True)
class Catalog:
    """The images or the classes of a set. A file may give their names, their ids, or both."""

    names: Sequence[str] | None = None
    ids: Sequence[Id] | None = None
    is_explicit: bool = False
    """The file lists them itself, so the list may hold some that no annotation uses."""
    fields: ExtraFields = field(default_factory=ExtraFields)
    merged_ids: Mapping[Id, int] | None = field(default=None, kw_only=True)
    """After entries were merged: the index for each of their original ids."""
    identifier_type: Literal["explicit", "ambiguous"] = field(default="explicit", kw_only=True)
    """It is "ambiguous" where the file does not say whether its values are names or ids, so both fields hold them."""

    @classmethod
    def from_ambiguous(cls, values: Sequence[str]) -> Self:
        """Return a catalog of `values` that may be either names or ids."""
        return cls(values, values, identifier_type="ambiguous")

    @property
    def is_ambiguous(self) -> bool:
        """Whether the values may still be either names or ids. Clearing either field resolves that."""
        return self.identifier_type == "ambiguous" and self.names is not None and self.ids is not None

    def __len__(self) -> int:
        return len(self.names or self.ids or ())

    @cached_property
    def identifiers(self) -> Sequence[str]:
        """The names as the file has them, or else the ids as text. Joins use these."""
        return self.names or [str(id_) for id_ in self.ids or ()]

    @cached_property
    def display_names(self) -> Sequence[str]:
        """The names that reports show."""
        return self.identifiers

    @property
    def index_by_id(self) -> Mapping[Id, int]:
        return self.merged_ids or {normalize_id(id_): row for row, id_ in enumerate(self.ids or ())}


@dataclass(frozen=True)
class ImageCatalog(Catalog):
    sizes: FloatArray | None = None
    """(images, 2): width and height, 0 where unknown."""
    aliases: Sequence[str] | None = None
    """Alternative image names, tried when `names` do not match."""
    image_paths: Sequence[str | None] | None = None
    """The paths of the image files that were found beside the annotations."""
    splits: Mapping[str, BoolArray] = field(default_factory=dict)
    """For each split that the input declares, a mask of its images. An image may be in several splits, or in none."""
    read_metadata: Callable[[], Mapping[str, Any]] = dict
    """Returns the fields that describe the images as a whole, such as COCO's `info` and `licenses`."""

    @cached_property
    def display_names(self) -> Sequence[str]:
        return shorten_absolute_paths(self.identifiers)

    @property
    def is_unsized(self) -> BoolArray:
        return np.ones(len(self), bool) if self.sizes is None else (self.sizes[:, 0] <= 0) | (self.sizes[:, 1] <= 0)

    def take(self, rows: IntArray) -> ImageCatalog:
        """Return the catalog of the images at the indices `rows`."""
        indices = rows.tolist()
        lists = {name: getattr(self, name) for name in ("names", "ids", "aliases", "image_paths")}
        selected: dict[str, Any] = {name: values and [values[row] for row in indices] for name, values in lists.items()}
        sizes = None if self.sizes is None else self.sizes[rows]
        splits = {name: mask[rows] for name, mask in self.splits.items()}
        return replace(self, sizes=sizes, splits=splits, fields=self.fields.take(rows), **selected)

    def append_images(self, names: Sequence[str]) -> ImageCatalog:
        """Return this catalog extended by images of which only the `names` are known."""
        if not names:
            return self
        identifiers, rows = [*self.identifiers, *names], np.append(np.arange(len(self)), np.full(len(names), -1))
        return replace(
            self,
            names=None if self.names is None else identifiers,
            ids=self.ids and [*self.ids, *names],
            aliases=self.aliases and [*self.aliases, *names],
            image_paths=self.image_paths and [*self.image_paths, *[None] * len(names)],
            sizes=None if self.sizes is None else take_with_fill(self.sizes, rows, 0),
            splits={name: take_with_fill(mask, rows, False) for name, mask in self.splits.items()},
            fields=self.fields.take(rows),
        )


@dataclass(frozen=True, repr=False, eq=False)
class AnnotationSet:
    """One row per object, detection or window."""

    source: Source
    images: ImageCatalog
    classes: Catalog
    image: IntArray
    label: IntArray
    """An index into `classes`, or NO_CLASS."""
    record: IntArray
    """The row's number in its file, for messages."""
    boxes: FloatArray | None
    """(rows, 4) in `box_format`. None for image-level predictions."""
    crowd: BoolArray
    ignored: BoolArray
    """Crowd, difficult or marked to be ignored: neither a true positive nor a false negative."""
    box_format: BoxFormat = "xywh"
    pixel_convention: PixelConvention = "continuous"
    is_normalized: bool = False
    """The boxes on images of unknown size still have normalized coordinates. IoU is unaffected, but any metric that
    depends on an object's size in pixels is undefined."""
    was_normalized: bool = False
    """The file had normalized coordinates, which have been multiplied by their image's size."""
    area: FloatArray | None = None
    """The stored area, NaN where there is none."""
    score: FloatArray | None = None
    verdict: BoolArray | None = None
    weight: IntArray | None = None
    """In the sample of a streamed table, the number of source rows that each row represents."""
    fingerprint: Array | None = None
    """In such a sample, the sum of `compute_fingerprints` over those source rows."""
    geometry: Geometry = "box"
    shapes: Array | None = None
    """The masks or polygons on which IoU is computed, unless the geometry is "box"."""
    keypoints: OptionalKeypoints = None
    """Read only where they may be used: by `gtkit.load`, by `convert`, and for the geometry "keypoints"."""
    fields: ExtraFields = field(default_factory=ExtraFields)
    findings: tuple[Finding, ...] = ()
    finding_row_indices: Mapping[Finding, tuple[AnnotationSet, IntArray]] = field(default_factory=dict)
    """For each finding, the set at the time that it was added and the indices of the affected rows."""
    excluded_image_count: int = 0
    """The number of input images that are known to have been excluded."""
    inferences: Mapping[Question, Inference] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.image)

    def __repr__(self) -> str:
        counts = f"{len(self.images)} images, {len(self)} annotations, {len(self.classes)} classes"
        return f"<AnnotationSet {self.source.name} ({self.source.format}): {counts}>"

    @property
    def counts(self) -> dict[str, int]:
        return {"images": len(self.images), "annotations": len(self), "classes": len(self.classes)}

    @property
    def class_counts(self) -> dict[str, int]:
        counts = np.bincount(self.label[self.label != NO_CLASS], minlength=len(self.classes))
        return dict(zip(self.classes.display_names, counts.tolist(), strict=True))

    @property
    def used_classes(self) -> list[int]:
        """The indices of the classes that have rows."""
        return [index for index, count in enumerate(np.bincount(self.label + 1)[1:].tolist()) if count]

    @cached_property
    def xywh(self) -> FloatArray:
        """(rows, 4): left, top, width and height in continuous pixels. NaN for whole images."""
        if self.boxes is None:
            return np.full((len(self), 4), np.nan)
        if self.box_format == "xywh" and self.pixel_convention != "inclusive":
            return self.boxes
        boxes = self.boxes[:, [1, 0, 3, 2]] if self.box_format == "yxyx" else self.boxes.copy()
        if self.box_format in ("xyxy", "yxyx"):
            boxes[:, 2:] -= boxes[:, :2]
        elif self.box_format == "cxcywh":
            boxes[:, :2] -= boxes[:, 2:] / 2
        if self.pixel_convention == "inclusive":
            boxes[:, :2] -= 1
            boxes[:, 2:] += boxes[:, 2:] >= 0
        return boxes

    @property
    def without_metadata(self) -> Self:
        """A copy for a remote worker, without the data for messages and slices, which may reference a whole file."""
        images = ImageCatalog(ids=range(len(self.images)), sizes=self.images.sizes)
        source = Source(self.source.path, self.source.traits, (), self.source.record_noun)
        classes = Catalog(ids=range(len(self.classes)))
        return replace(
            self, source=source, images=images, classes=classes, fields=ExtraFields(), finding_row_indices={}
        )

    def save(self, path: PathLike, format: str | None = None, **options: Any) -> Any:
        """Write this set as a dataset. Either all files are written or none is.

        Args:
            path: The output file or directory.
            format: "coco", "voc", "yolo", "cvat", "labelme" or "csv". By default, that of the extension of `path`.
            options: The other keywords of `gtkit.convert`, such as `split` and `fix`.

        Returns:
            A `Conversion`, whose `dropped` lists the data that the format cannot hold.

        Raises:
            InputError: The output cannot be written, or would replace an input or a user's file.

        Example:
            >>> result = gtkit.load("samples/street/truth.json").save("street", "yolo")
        """
        # An import statement would make every layer part of one import cycle.
        return import_module("gtkit").convert(self, **{"output": path, "to": format, **options})

    def count_source_rows(self, rows: IntArray | slice = slice(None)) -> int:
        """Return the number of source rows that `rows` represent."""
        return len(self.image[rows]) if self.weight is None else int(self.weight[rows].sum())

    def take(self, rows: IntArray | BoolArray) -> Self:
        """Return the rows that the indices or mask `rows` select, with the same catalogs."""
        if rows.dtype == bool and rows.all():
            return self
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
        columns = {name: getattr(self, name) for name in _COLUMNS}
        selected = {name: column.take(rows, axis=0) for name, column in columns.items() if column is not None}
        return replace(self, fields=self.fields.take(rows), **selected)

    def select_images(self, image_mask: BoolArray) -> Self:
        """Return the set restricted to the images where `image_mask` is true."""
        if image_mask.all():
            return self
        selected, images = self.take(image_mask[self.image]), self.images.take(np.flatnonzero(image_mask))
        image = (np.cumsum(image_mask, dtype=np.int32) - 1)[selected.image]
        return replace(
            selected,
            images=images,
            image=image,
            is_normalized=self.is_normalized and bool(images.is_unsized[image].any()),
        )

    def find_class_index(self, name: str, names: Sequence[str] | None = None, option: str = "--class") -> int:
        """Return the index of the class `name` in `names` (default: this set's classes). An error names `option`."""
        names = self.classes.display_names if names is None else names
        indices = (
            [names.index(name)]
            if name in names
            else [index for index, candidate in enumerate(names) if casefold_name(candidate) == casefold_name(name)]
        )
        if len(indices) != 1:
            remedy = _("Give {option} one of {examples}.", option, format_examples(names, 20))
            raise InputError(
                FindingCode.UNKNOWN_CLASS, _("There is no class {name}.", format_value(name)), remedy, self.source.path
            )
        return indices[0]

    def locate_row(self, row: int | np.integer) -> Message:
        """Return the location of `row` in its source file, for messages."""
        return _(
            "{record} {number} (image {image})",
            self.source.record_noun,
            self.record[row],
            self.images.display_names[self.image[row]],
        )

    def add_inference(self, inference: Inference) -> Self:
        """Return this set with `inference` as the answer to its question."""
        return replace(self, inferences={**self.inferences, inference.question: inference})

    def add_finding(
        self,
        code: FindingCode,
        severity: Severity,
        message: Message,
        remedy: Message = NO_MESSAGE,
        rows: IntArray | None = None,
    ) -> Self:
        """Return this set with a new finding of `code`, `severity`, `message` and `remedy`.

        The finding's record lists the locations of the first ten of the affected `rows`.
        """
        locations = [] if rows is None else [self.locate_row(row) for row in rows[:10].tolist()]
        record = join_messages("; ", locations) + ("; ..." if rows is not None and len(rows) > len(locations) else "")
        finding = Finding(code, severity, message, self.source.name, record, remedy)
        row_indices = dict(self.finding_row_indices)
        if rows is not None:
            row_indices[finding] = self, rows
        return replace(self, findings=(*self.findings, finding), finding_row_indices=row_indices)


_COLUMNS = "image label record boxes crowd ignored area score verdict weight fingerprint shapes keypoints".split()  # noqa: SIM905


def compute_fingerprints(columns: Iterable[Array]) -> Array:
    """Return a 64-bit hash of each row of `columns`. Their sum identifies a set of rows regardless of order."""
    hashes: Any = np.uint64(1)
    for column in columns:
        hashes = hashes + (column + 0.0).view(np.uint64)
        for factor in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
            hashes ^= hashes >> 32
            hashes *= np.uint64(factor)
    return np.asarray(hashes ^ hashes >> 32)
