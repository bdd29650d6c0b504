"""Crop windows from their images, and write them as PNG files in a directory per class."""

import io
from itertools import pairwise

import numpy as np
lazy from PIL import Image

from gtkit.commands.sample.dataset import Dataset
from gtkit.commands.sample.naming import derive_crop_stem
from gtkit.commands.sample.output_directory import StagingDirectory
from gtkit.commands.sample.progress import Progress
from gtkit.commands.sample.table import WindowTable
from gtkit.commands.sample.windows import MIRRORED, Windows, compute_regions
from gtkit.core.limits import MAX_IMAGE_SIDE
from gtkit.reporting.gallery.image_store import Size
from gtkit.utils.arrays import FloatArray, IntArray, argsort_by_keys, mark_group_starts


def write_crops(windows: Windows, dataset: Dataset, staging: StagingDirectory, table: WindowTable) -> None:
    """Write a file to `staging` and a row to `table` for each of `windows`, with one decoded image in memory."""
    assert dataset.image_store is not None
    options, windows = dataset.options, windows.take(argsort_by_keys(windows.image))
    # Hard negatives are often copied into the directory of another run.
    infix = "-hard" * (options.mode == "hard-negatives")
    progress = Progress("Crops", len(windows))
    for start, stop in pairwise([*np.flatnonzero(mark_group_starts(windows.image)).tolist(), len(windows)]):
        batch, image_index = windows.take(slice(start, stop)), int(windows.image[start])
        # The maximum zoom requests the full resolution.
        if decoded_image := dataset.image_store.load_image(image_index, lambda _size: MAX_IMAGE_SIDE):
            prefix = f"{split.names[split.indices[image_index]]}/" if (split := dataset.split).names else ""
            stem = derive_crop_stem(dataset.truth.images.display_names[image_index]) + infix
            paths = [
                f"{prefix}{dataset.directory_names[label]}/{stem}-{number:06}.png"
                for number, label in enumerate(batch.label.tolist(), start + 1)
            ]
            regions, are_mirrored = compute_regions(batch.boxes, options), batch.augmentation & MIRRORED > 0
            for path, region, is_mirrored in zip(paths, regions, are_mirrored, strict=True):
                with staging.create_file(path) as file:
                    file.write(_encode_crop(*decoded_image, region, options.crop_size, is_mirrored=is_mirrored))
                progress.add_count(1)
            table.append_windows(batch, paths)


def _encode_crop(
    image: Image.Image, image_size: Size, region: IntArray, crop_size: tuple[int, int], *, is_mirrored: bool
) -> bytes:
    """Return `region` (xywh) of the RGB `image` as a PNG of `crop_size`, flipped left to right if `is_mirrored`.

    `image_size` is the size of `image` in the units of `region`. Outside the image, the edge pixels are replicated.
    That follows the resize, so that memory does not depend on the size of `region`.
    """
    corners = np.array([region[:2], region[:2] + region[2:]]) * np.divide(image.size, image_size)
    source = _clip_corners(corners, image.size)
    target = _clip_corners((source - corners[0]) / (corners[1] - corners[0]) * crop_size, crop_size)
    (left, top), (right, bottom) = target.tolist()
    source_start, source_end = source.tolist()
    visible_part = image.crop((source_start[0], source_start[1], source_end[0], source_end[1]))
    resized_part = np.asarray(visible_part.resize((right - left, bottom - top), Image.Resampling.BILINEAR))
    pixels = np.pad(resized_part, [(top, crop_size[1] - bottom), (left, crop_size[0] - right), (0, 0)], "edge")
    buffer = io.BytesIO()
    Image.fromarray(pixels[:, ::-1] if is_mirrored else pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _clip_corners(corners: FloatArray, size: tuple[int, int]) -> IntArray:
    """Round the top left and bottom right `corners` to a rectangle of at least one pixel within `size`."""
    start = np.clip(np.rint(corners[0]), 0, np.subtract(size, 1))
    return np.array([start, np.clip(np.rint(corners[1]), start + 1, size)], np.int64)
