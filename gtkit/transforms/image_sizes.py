"""Find image files, read their sizes, and convert normalized boxes to pixels."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
lazy from PIL import Image

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.image_index import match_names
from gtkit.core.limits import MAX_IMAGE_SIDE, check_limit
from gtkit.core.types import BoxFormat, PixelConvention
from gtkit.i18n.message import _, format_count
from gtkit.io.filesystem import is_directory, list_directory, open_file, walk_files
from gtkit.options.input import InputOptions, parse_size
from gtkit.transforms.image_names import apply_rename_rules
from gtkit.transforms.units import parse_deferred_resize, transform_coordinates
from gtkit.utils.arrays import BoolArray, FloatArray
from gtkit.utils.normalization import is_image_file, is_split

# Not EPS, for which Pillow would start another program.
_IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "JPEG2000", "AVIF")
_EXIF_ORIENTATION_TAG = 0x0112
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)  # these swap width and height


def list_image_files(directory: Path) -> list[str]:
    """Return the paths of all image files under `directory`, recursively."""
    if not is_directory(directory):
        raise InputError(
            FindingCode.UNREADABLE,
            _("There is no such directory."),
            _("Give --images the directory of the image files."),
            directory,
        )
    return [f"{directory}/{name}" for name in walk_files(directory) if is_image_file(name)]


def find_image_files(annotations: AnnotationSet, directory: Path, *, follow_symlinks: bool = False) -> list[str | None]:
    """Return the file in `directory` for each image of `annotations`, or None unless exactly one matches.

    Symbolic links that resolve outside `directory` count only if `follow_symlinks`.
    """
    files, root = list_image_files(directory), os.path.realpath(directory)
    names = [file[len(str(directory)) + 1 :] for file in files]
    indices = match_names(names, annotations.images.identifiers)
    if rules := annotations.source.rename_rules:
        renamed_indices = match_names(apply_rename_rules(names, rules), annotations.images.identifiers)
        indices = np.where(renamed_indices >= 0, renamed_indices, indices)
    paths = [files[index] if index >= 0 else None for index in indices.tolist()]
    if follow_symlinks:
        return paths
    return [path if path and Path(os.path.realpath(path)).is_relative_to(root) else None for path in paths]


def attach_adjacent_images(labels: AnnotationSet, label_files: Mapping[str, str]) -> AnnotationSet:
    """Return `labels` with the paths of the image files that belong to `label_files`, a path for each image key.

    YOLO stores images in `images` beside `labels`, or among the label files. An image with no label file is empty.
    """
    image_paths: dict[str, str] = {}
    unlabelled_keys: dict[str, None] = {}
    stems = {os.path.splitext(os.path.abspath(file))[0] for file in label_files.values()}
    prefixes = {os.path.dirname(os.path.abspath(file)): key[: key.rfind("/") + 1] for key, file in label_files.items()}
    for directory, prefix in prefixes.items():
        path = Path(directory)
        sibling_directory = (
            path.with_name("images") if path.name == "labels" else path.parent.with_name("images") / path.name
        )
        is_yolo_layout = "labels" in path.parts[-2:] and (path.name == "labels" or is_split(path.name))
        image_directory = sibling_directory if is_yolo_layout and is_directory(sibling_directory) else path
        names = [name for name in list_directory(image_directory) if is_image_file(name)]
        labelled_names = {name for name in names if os.path.join(directory, os.path.splitext(name)[0]) in stems}
        image_paths |= {
            prefix + os.path.splitext(name)[0]: f"{image_directory}/{name}" for name in names if labelled_names
        }
        unlabelled_keys |= {
            prefix + os.path.splitext(name)[0]: None for name in names if labelled_names and name not in labelled_names
        }
    if not image_paths:
        return labels
    images = labels.images.append_images(
        [key for key in unlabelled_keys if key not in label_files] if labels.score is None else []
    )
    added_names = images.display_names[len(labels.images) :]
    result = replace(labels, images=replace(images, image_paths=[image_paths.get(key) for key in images.display_names]))
    return report_empty_images(result, added_names)


def report_empty_images(labels: AnnotationSet, names: Sequence[str]) -> AnnotationSet:
    """Return `labels` with a finding for the images in `names`, which have no label file."""
    message = _(
        "There is no label file for {images}, read as empty: {examples}.",
        format_count(len(names), "image"),
        format_examples(names),
    )
    return labels.add_finding(FindingCode.EMPTY_IMAGES, "info", message) if names else labels


@contextmanager
def open_image(file: str) -> Iterator[Image.Image]:
    """Open the image `file`, or raise `InputError`. Only the header is read until pixels are accessed."""
    Image.init()
    formats = [name for name in _IMAGE_FORMATS if name in Image.OPEN]
    size_errors = Image.DecompressionBombError, Image.DecompressionBombWarning  # the host may raise warnings
    try:
        with open_file(file) as stream, Image.open(stream, "r", formats) as image:
            check_limit(
                max(image.size), MAX_IMAGE_SIDE, _("A side has {count} pixels"), _("Replace the image file."), file
            )
            yield image
    except InputError:
        raise
    except (IndexError, OSError, SyntaxError, ValueError, *size_errors) as error:
        code = FindingCode.TOO_LARGE if isinstance(error, size_errors) else FindingCode.BAD_PICTURE
        message = (
            _("The image has too many pixels to open.")
            if code == FindingCode.TOO_LARGE
            else _("This is not a readable image file.")
        )
        raise InputError(code, message, _("Replace it, or give --image-size."), file) from None


def get_oriented_size(image: Image.Image) -> tuple[int, int]:
    """Return the width and height of `image` after EXIF rotation, as labelling tools display it."""
    is_transposed = "exif" in image.info and image.getexif().get(_EXIF_ORIENTATION_TAG) in _TRANSPOSED_ORIENTATIONS
    return (image.height, image.width) if is_transposed else image.size


def _read_image_size(file: str, is_required: bool) -> tuple[int, int]:
    """Return the size of the image `file`. If it is unreadable, return (0, 0), or raise if `is_required`."""
    try:
        with open_image(file) as image:
            return get_oriented_size(image)
    except InputError:
        if is_required:
            raise
        return 0, 0


def fill_sizes_from_options(annotations: AnnotationSet, options: InputOptions) -> AnnotationSet:
    """Fill the unknown image sizes of `annotations` from `options.images`, adjacent files or `options.image_size`."""
    size = parse_size(options.image_size)
    if options.images is not None and annotations.images.is_unsized.any():
        files = find_image_files(annotations, Path(options.images), follow_symlinks=True)
        annotations = _fill_sizes_from_files(annotations, files, is_required=annotations.is_normalized and not size)
    if annotations.images.image_paths:
        annotations = _fill_sizes_from_files(annotations, annotations.images.image_paths, is_required=False)
    return fill_image_sizes(annotations, np.full((len(annotations.images), 2), size, float)) if size else annotations


def _fill_sizes_from_files(
    annotations: AnnotationSet, files: Sequence[str | None], *, is_required: bool
) -> AnnotationSet:
    entries = zip(files, annotations.images.is_unsized.tolist(), strict=True)
    sizes = [_read_image_size(file, is_required) if file and is_unsized else (0, 0) for file, is_unsized in entries]
    return fill_image_sizes(annotations, np.array(sizes, float).reshape(-1, 2))


def fill_image_sizes(annotations: AnnotationSet, sizes: FloatArray) -> AnnotationSet:
    """Fill the unknown image sizes of `annotations` from `sizes`, and convert normalized boxes there to pixels."""
    images = annotations.images
    is_filled: BoolArray = images.is_unsized & (sizes > 0).all(axis=1)
    if not is_filled.any():
        return annotations
    images = replace(images, sizes=np.where(is_filled[:, None], sizes, 0 if images.sizes is None else images.sizes))
    annotations = replace(annotations, images=images)
    if not annotations.is_normalized:
        return annotations
    annotations = transform_coordinates(annotations, np.where(is_filled[:, None], sizes, 1))
    return replace(annotations, was_normalized=True, is_normalized=bool(images.is_unsized[annotations.image].any()))


def apply_box_options(
    annotations: AnnotationSet, box_format: BoxFormat | None, units: str | None, pixels: PixelConvention
) -> AnnotationSet:
    """Apply the user's `box_format`, `units` and `pixels` to `annotations`, unless its file format fixes them."""
    traits = annotations.source.traits
    if box_format and not traits.has_fixed_box_format:
        annotations = replace(annotations, box_format=box_format)
    annotations = apply_units(annotations, units)
    if pixels != "auto" and not traits.has_continuous_pixels:
        annotations = replace(annotations, pixel_convention=pixels)
    return annotations


def apply_units(annotations: AnnotationSet, units: str | None) -> AnnotationSet:
    """Interpret the boxes of `annotations` in `units`: "pixels", "fractions", a size WxH, or another resize."""
    if units is None or annotations.boxes is None or not len(annotations):
        return annotations
    if units == "pixels":
        return replace(
            annotations,
            is_normalized=annotations.is_normalized and not annotations.source.traits.has_guessed_box_format,
        )
    if annotations.is_normalized or annotations.was_normalized:
        return annotations
    if parse_deferred_resize(units):  # the set's own sizes are those of the resized images
        return replace(annotations, images=replace(annotations.images, sizes=None))
    stated_sizes, reference_size = annotations.images.sizes, np.array(parse_size(units) or (1, 1), float)
    normalized = replace(
        annotations, images=replace(annotations.images, sizes=None), is_normalized=True, pixel_convention="continuous"
    )
    if (reference_size != 1).any():
        normalized = transform_coordinates(normalized, np.tile(1 / reference_size, (len(annotations.images), 1)))
    return normalized if stated_sizes is None or units != "fractions" else fill_image_sizes(normalized, stated_sizes)
