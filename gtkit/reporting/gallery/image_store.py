"""Find, validate and decode the image files under --images."""

import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
lazy from PIL import ExifTags, Image

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import to_display_path
from gtkit.core.types import PathLike
from gtkit.i18n.message import Message, _, format_count
from gtkit.transforms.image_sizes import find_image_files, get_oriented_size, open_image

Size = tuple[float, float]
type DecodedImage = tuple[Image.Image, Size]

MAX_PIXELS = 120_000_000
# finding code: the state of the image file, the consequence, and the remedy
_ERROR_MESSAGES = {
    FindingCode.MISSING_PICTURE: (
        _("is missing"),
        _("Boxes are drawn on a blank frame."),
        _("Give --images a directory with one image file of each name. Links that lead out of it are not followed."),
    ),
    FindingCode.BAD_PICTURE: (_("cannot be read"), _("Boxes are drawn on a blank frame."), _("Replace it.")),
    FindingCode.LARGE_PICTURE: (
        _("has over {limit:,} pixels", MAX_PIXELS),
        _("Boxes are drawn on a blank frame."),
        _("Give a smaller copy."),
    ),
    FindingCode.TURNED_PICTURE: (
        _("was labelled without its EXIF rotation"),
        _("It is shown as labelled. A model that is given it upright sees the boxes in the wrong places."),
        _("Remove the rotation from the file, or turn the labels."),
    ),
    FindingCode.SCALED_PICTURE: (
        _("has another size than the labels say"),
        _("It is scaled to fit."),
        _("Check that it is the same."),
    ),
    FindingCode.PICTURE_SIZE: (
        _("has another shape than the labels say"),
        _("Boxes are drawn on a blank frame."),
        _("Check whether it was rotated or cropped after it was labelled."),
    ),
}
_TRANSPOSE_BY_EXIF_ORIENTATION = dict(
    enumerate(
        ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"], 2
    )
)
_DISPLAYABLE_CODES = (None, FindingCode.TURNED_PICTURE, FindingCode.SCALED_PICTURE)


class ImageStore:
    """The image files of an annotation set. Names are looked up in a listing, so none can escape `directory`.

    Without `directory`, the files are those that the reader of `annotations` found.
    """

    def __init__(self, annotations: AnnotationSet, directory: PathLike | None) -> None:
        self._annotations, self._directory = annotations, directory
        self._sizes: dict[int, Size] = {}
        self._errors: dict[int, tuple[str, str]] = {}
        """By image index: a finding code and a sentence of detail."""
        self._checked_indices: set[int] = set()

    def load_image(self, image_index: int, compute_zoom: Callable[[Size], float]) -> DecodedImage | None:
        """Return the image at `image_index` and its size in annotation pixels, or None if it is unusable.

        `compute_zoom` maps that size to the scale that is needed, so that a JPEG can be decoded at a lower
        resolution.
        """

        def decode_image(image: Image.Image) -> DecodedImage:
            size = self._sizes[image_index]
            scale = compute_zoom(size) * max(size) / max(image.size)
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
            if self._get_error_code(image_index) != FindingCode.TURNED_PICTURE:
                image = _apply_exif_orientation(image)
            return _convert_to_rgb(image), size

        return self._read_image(image_index, decode_image)

    def read_size(self, image_index: int) -> Size | None:
        """Return the size in annotation pixels of the image at `image_index`, or None if its header is unusable."""
        if image_index not in self._checked_indices:
            self._read_image(image_index)
        return self._sizes[image_index] if self._get_error_code(image_index) in _DISPLAYABLE_CODES else None

    def describe_error(self, image_index: int) -> Message | None:
        """Return why `load_image` returns None for `image_index`, or None if the file is usable."""
        error_code = self._get_error_code(image_index)
        if error_code in _DISPLAYABLE_CODES:
            return None
        return _("The picture {state}.", _ERROR_MESSAGES[FindingCode(str(error_code))][0])

    def collect_findings(self) -> dict[Finding, list[str]]:
        """Return each finding with its image names. Files that were not decoded are checked by header only."""
        for image_index in set(range(len(self._image_paths))) - self._checked_indices:
            self._read_image(image_index)
        findings, display_names = {}, self._annotations.images.display_names
        for code, (state, consequence, remedy) in _ERROR_MESSAGES.items():
            if image_indices := sorted(index for index in self._errors if self._get_error_code(index) == code):
                names = [display_names[image_index] for image_index in image_indices]
                message = _(
                    "For {count:,} of {images}, the image file {state}: {examples}.{sizes} {outcome}",
                    len(image_indices),
                    format_count(len(display_names), "image"),
                    state,
                    format_examples(names),
                    self._errors[image_indices[0]][1],
                    consequence,
                )
                findings[Finding(code, "warning", message, to_display_path(self._directory or ""), remedy=remedy)] = (
                    names
                )
        return findings

    @cached_property
    def _image_paths(self) -> list[str | None]:
        if self._directory is None:
            return list(self._annotations.images.image_paths or [None] * len(self._annotations.images))
        return find_image_files(self._annotations, Path(self._directory))

    def _get_error_code(self, image_index: int) -> str | None:
        return self._errors[image_index][0] if image_index in self._errors else None

    def _read_image(
        self, image_index: int, decode_image: Callable[[Image.Image], DecodedImage] | None = None
    ) -> DecodedImage | None:
        """Record any error of the file at `image_index`, and apply `decode_image` if it can be displayed."""
        self._checked_indices.add(image_index)
        if (path := self._image_paths[image_index]) is None:
            self._errors[image_index] = FindingCode.MISSING_PICTURE, ""
            return None
        try:
            with open_image(path) as image:
                declared_size = get_declared_size(self._annotations, image_index)
                self._sizes[image_index] = declared_size or get_oriented_size(image)
                if size_error := _find_size_error(image, declared_size):
                    self._errors[image_index] = size_error
                is_displayable = self._get_error_code(image_index) in _DISPLAYABLE_CODES
                return decode_image(image) if decode_image and is_displayable else None
        except InputError as error:
            self._errors[image_index] = (
                FindingCode.LARGE_PICTURE if error.finding.code == FindingCode.TOO_LARGE else FindingCode.BAD_PICTURE,
                "",
            )
            return None


def open_image_store(annotations: AnnotationSet, directory: PathLike | None) -> ImageStore | None:
    """Return the store of the images of `annotations` in `directory`, or None if `directory` is None."""
    return None if directory is None else ImageStore(annotations, directory)


def get_declared_size(annotations: AnnotationSet, image_index: int) -> Size | None:
    """Return the width and height that `annotations` declares for `image_index`, if any."""
    sizes = annotations.images.sizes
    return (
        None
        if sizes is None or not (sizes[image_index] > 0).all()
        else (float(sizes[image_index, 0]), float(sizes[image_index, 1]))
    )


def _find_size_error(image: Image.Image, declared_size: Size | None) -> tuple[str, str] | None:
    width, height = oriented_size = get_oriented_size(image)
    if width * height > MAX_PIXELS:
        return FindingCode.LARGE_PICTURE, ""
    if declared_size is None or math.dist(oriented_size, declared_size) < 1.5:
        return None
    sizes = _(
        " The first is {width}x{height}, and its labels say {stated_width:g}x{stated_height:g}.",
        width,
        height,
        declared_size[0],
        declared_size[1],
    )
    if _has_same_aspect_ratio(oriented_size, declared_size):
        return FindingCode.SCALED_PICTURE, sizes
    return FindingCode.TURNED_PICTURE if _has_same_aspect_ratio(
        image.size, declared_size
    ) else FindingCode.PICTURE_SIZE, sizes


def _has_same_aspect_ratio(size: Size, other_size: Size) -> bool:
    return math.isclose(size[0] * other_size[1], size[1] * other_size[0], rel_tol=0.01)


def _apply_exif_orientation(image: Image.Image) -> Image.Image:
    """Avoid `ImageOps.exif_transpose`, which also rewrites the EXIF data and fails on any malformed tag."""
    transpose_name = (
        _TRANSPOSE_BY_EXIF_ORIENTATION.get(image.getexif().get(ExifTags.Base.Orientation, 1))
        if "exif" in image.info
        else None
    )
    return image.transpose(Image.Transpose[transpose_name]) if transpose_name else image


def _convert_to_rgb(image: Image.Image) -> Image.Image:
    """Rescale 16-bit and float greyscale (thermal or medical images), which Pillow would clip at 255."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        image = Image.fromarray(((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8))
    return image.convert("RGB")
