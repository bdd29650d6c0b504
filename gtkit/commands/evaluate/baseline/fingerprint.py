"""A fingerprint of the scored ground truth that is independent of its file, format, ids and row order.

Classes and flags are hashed exactly. Coordinates cannot be: float32 and unit conversions perturb them, and any rounding
has boundaries that a perturbation crosses. They get a checksum that is compared with a tolerance instead.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Annotated
from zlib import crc32

import msgspec
import numpy as np
lazy import shapely

from gtkit.core.annotation_set import AnnotationSet, compute_fingerprints
from gtkit.core.original_names import derive_original_names, has_renamed_images
from gtkit.evaluation.base import BaseEvaluation
from gtkit.formats.class_names import is_numbered
from gtkit.geometry.areas import compute_object_areas
from gtkit.matching.lvis import LvisLabelCoverage
from gtkit.utils.arrays import Array, FloatArray, IntArray
from gtkit.utils.normalization import casefold_name, strip_image_extension

# Stored format: a change to the hashes or to these constants makes every earlier report incomparable.
_CHECKSUM_LENGTH = 6
_NORMALIZED_SCALE = 1000  # the image side, in pixels, that stands in for an unknown one

_CHECKSUM_TOLERANCE = 0.2  # one coordinate that moves by a pixel changes a component by up to 1.4

Checksum = Annotated[list[float], msgspec.Meta(min_length=_CHECKSUM_LENGTH, max_length=_CHECKSUM_LENGTH)]


class Digest(msgspec.Struct, frozen=True):
    labels: str
    """The hash of each image's classes and flags."""
    coordinates: Checksum

    def matches(self, other: Digest) -> bool:
        """Return whether `other` describes the same annotations."""
        return self.labels == other.labels and are_checksums_close(self.coordinates, other.coordinates)


class Fingerprint(msgspec.Struct, frozen=True):
    image_count: int
    object_counts: dict[str, int]
    """The number of scored objects of each class that has any."""
    unnamed: Digest
    """Ignores which image is which, since a training loop may have no image names."""
    named: Digest | None
    areas: Checksum
    """Separate, since the stored areas affect only OKS and the metrics by size."""


def are_checksums_close(first: Sequence[float], second: Sequence[float]) -> bool:
    """Return whether the checksums `first` and `second` differ by no more than rounding errors."""
    return np.allclose(first, second, rtol=0, atol=_CHECKSUM_TOLERANCE)


def compute_fingerprint(evaluation: BaseEvaluation) -> Fingerprint:
    """Return the fingerprint of the ground truth that `evaluation` scores."""
    truth = evaluation.truth
    class_hashes = _hash_texts(map(casefold_name, truth.classes.display_names))
    is_lvis = evaluation.aligned.protocol == "lvis"
    if is_lvis and (frequencies := truth.classes.fields.get("frequency")):  # they define APr, APc and APf
        class_hashes = _hash_columns(class_hashes, _hash_texts(map(str, frequencies)))
    row_hashes = _hash_columns(class_hashes[truth.label], truth.crowd, truth.ignored, *_hash_shapes(truth))
    coverage_hashes = _hash_label_coverage(truth, class_hashes) if is_lvis or "image_labels" in truth.inferences else []
    image_hashes = _hash_columns(np.bincount(truth.image, row_hashes, len(truth.images)), *coverage_hashes)
    scale = _NORMALIZED_SCALE if truth.is_normalized else 1
    coordinates = scale * _list_coordinates(truth)
    sides = scale * np.sqrt(np.abs(compute_object_areas(truth)))

    def compute_digest(image_keys: IntArray) -> Digest:
        checksum = _compute_checksum(coordinates, _hash_columns(row_hashes, image_keys[truth.image]))
        return Digest(f"{int(compute_fingerprints([image_keys]).sum()):016x}", checksum)

    # Beside boxes, numbers are no names: they may be positions in a shuffled data loader.
    has_names = evaluation.case_noun == "image" and (truth.boxes is None or not is_numbered(truth.images))
    named = compute_digest(_hash_columns(image_hashes, _hash_stems(truth.images.identifiers))) if has_names else None
    areas = _compute_checksum(sides[None], _hash_columns(row_hashes, image_hashes[truth.image]))
    return Fingerprint(len(truth.images), count_objects(truth), compute_digest(image_hashes), named, areas)


def count_objects(truth: AnnotationSet) -> dict[str, int]:
    """Return the number of objects that are not ignored, for each class of `truth` that has any."""
    counts = np.bincount(truth.label[~truth.ignored], minlength=len(truth.classes)).tolist()
    return {name: count for name, count in zip(truth.classes.display_names, counts, strict=True) if count}


def _hash_columns(*columns: Array) -> IntArray:
    """Return a 32-bit hash of each row of `columns`, so that a sum of hashes is exact in float64."""
    return (compute_fingerprints(columns) >> 32).astype(np.int64)


def _hash_texts(texts: Iterable[str]) -> IntArray:
    return np.fromiter((crc32(text.encode(errors="surrogatepass")) for text in texts), np.int64)


def _hash_stems(names: Sequence[str]) -> IntArray:
    """Hash the image `names` without what an export changes: directories, extensions, case and a tool's affixes."""
    names = derive_original_names(names) if has_renamed_images(names) else names
    stems = (strip_image_extension(name.replace("\\", "/").rpartition("/")[2]) for name in names)
    return _hash_texts(unicodedata.normalize("NFC", stem).casefold() for stem in stems)


def _hash_shapes(truth: AnnotationSet) -> list[Array]:
    """Return the columns for the discrete parts of the shapes of `truth`: its masks, or which keypoints it labels."""
    if truth.geometry == "keypoints" and truth.keypoints is not None:
        return list(truth.keypoints.is_labelled.T)
    return [_hash_texts(truth.shapes["counts"])] if truth.shapes is not None and truth.geometry == "mask" else []


def _hash_label_coverage(truth: AnnotationSet, class_hashes: IntArray) -> list[Array]:
    """Return, per image of `truth`, the sum of the `class_hashes` of the classes that it labels exhaustively."""
    images, labels = np.divmod(LvisLabelCoverage(truth).exhaustive_cells, len(truth.classes))
    return [np.bincount(images, class_hashes[labels], len(truth.images))]


def _list_coordinates(truth: AnnotationSet) -> FloatArray:
    """Return (coordinates, rows): the box of each row of `truth`, and every other measure of its shape."""
    if (shapes := truth.shapes) is None:
        return truth.xywh.T
    if truth.geometry == "keypoints" and (keypoints := truth.keypoints) is not None:
        # OKS reads the box only of an object without labelled keypoints.
        boxes = truth.xywh * ~keypoints.is_labelled.any(axis=1, keepdims=True)
        points = keypoints.points[..., :2] * keypoints.is_labelled[..., None]
        return np.vstack([boxes.T, points[..., 0].T, points[..., 1].T])
    other_names = [name for name in shapes.dtype.names or () if name not in ("box", "area")]
    columns = [shapes[name].T for name in other_names if shapes.dtype[name].base.kind == "f"]
    if truth.geometry == "polygon":
        columns += _measure_diagonal_extents(shapes["shape"])
    side_lengths: FloatArray = abs(shapes["area"]) ** 0.5
    rows: list[FloatArray] = [shapes["box"].T, side_lengths, *columns]
    return np.vstack(rows)


def _measure_diagonal_extents(polygons: Array) -> list[FloatArray]:
    """Return the maximum of x + y and of x - y in each of `polygons`, which tell a shape from its mirror image."""
    rows = np.flatnonzero(shapely.is_geometry(polygons))  # the others are masks
    points, indices = shapely.get_coordinates(polygons[rows], return_index=True)
    extents = np.full((len(polygons), 2), -np.inf)
    np.maximum.at(extents, rows[indices], points @ [[1, 1], [1, -1]])
    return list(extents.T)


def _compute_checksum(coordinates: FloatArray, row_hashes: IntArray) -> list[float]:
    """Sum sinusoids of `coordinates` over the rows, each with its hash in `row_hashes` as the phase.

    The sum is independent of row order and continuous in the coordinates. Rounding errors mostly cancel in it, while
    a moved box changes its term by about 1, as the frequencies are 0.5 to 1.5 radians per pixel.
    """
    coordinates, phases, checksum = np.where(np.isfinite(coordinates), coordinates, 0), row_hashes / 2**32, []
    indices = np.arange(1, _CHECKSUM_LENGTH * len(coordinates) + 1).reshape(_CHECKSUM_LENGTH, -1)
    for harmonic, frequencies in enumerate(0.5 + indices**2 * np.sqrt(2) % 1, 1):
        turns = frequencies / (2 * np.pi) @ coordinates + harmonic * phases
        angles = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)  # `sin` is vectorized for float32
        checksum.append(round(float(np.sin(angles).sum(dtype=float)), 2))
    return checksum
