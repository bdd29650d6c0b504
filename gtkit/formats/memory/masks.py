"""Convert in-memory masks to COCO segmentations, which need far less memory than their pixels."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
lazy from PIL import Image
lazy from pycocotools import mask as coco_mask

from gtkit.core.rle import is_valid_mask_size
from gtkit.formats.memory.tensors import convert_to_numpy
from gtkit.utils.arrays import Array

_MASK_THRESHOLD = 0.5


def encode_masks(masks: Any) -> list[dict[str, Any]]:
    """Return an RLE for each of `masks`: (H, W) or (1, H, W) arrays of flags or probabilities, or RLEs.

    Masks are converted one at a time. Raise `ValueError` for any other shape.
    """
    encoded_masks = []
    for mask in convert_to_numpy(masks) if hasattr(masks, "detach") else masks:
        if not isinstance(mask, Mapping):
            pixels = convert_to_numpy(mask)
            pixels = pixels[0] if pixels.ndim == 3 and len(pixels) == 1 else pixels
            if pixels.ndim != 2 or not is_valid_mask_size(*pixels.shape):
                raise ValueError(f"invalid mask shape {pixels.shape}")
            pixels = pixels if pixels.dtype == bool else pixels > _MASK_THRESHOLD
            mask = coco_mask.encode(np.asfortranarray(pixels).view(np.uint8))
        encoded_masks.append(copy_segmentation(mask))
    return encoded_masks


def copy_segmentation(segmentation: Any) -> Any:
    """Return a copy of the COCO `segmentation` in the types of decoded JSON: `bytes` counts become a string."""
    if isinstance(segmentation, Mapping):
        return {key: copy_segmentation(value) for key, value in segmentation.items()}
    if isinstance(segmentation, bytes):
        return segmentation.decode("latin-1")
    if isinstance(segmentation, list | tuple):
        return list(map(copy_segmentation, segmentation))
    return convert_to_numpy(segmentation).tolist() if hasattr(segmentation, "dtype") else segmentation


def undo_letterbox(masks: Any, height: int, width: int) -> Iterator[Array]:
    """Yield each of `masks`, which cover a centred letterbox of an image, at that image's `height` and `width`."""
    for mask in convert_to_numpy(masks):
        if mask.shape == (height, width):
            yield mask
            continue
        gain = min(mask.shape[0] / height, mask.shape[1] / width)
        content_height, content_width = (max(round(side * gain), 1) for side in (height, width))
        top, left = (mask.shape[0] - content_height) // 2, (mask.shape[1] - content_width) // 2
        content = mask[top : top + content_height, left : left + content_width].astype(np.float32)
        yield np.asarray(Image.fromarray(content).resize((width, height), Image.Resampling.BILINEAR))
