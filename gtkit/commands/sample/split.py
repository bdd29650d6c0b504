"""The split of each image: the one that the truth declares, or else a seeded one."""

import hashlib
from dataclasses import dataclass

import numpy as np

from gtkit.core.annotation_set import ImageCatalog
from gtkit.formats.splits import match_splits
from gtkit.i18n.message import _
from gtkit.options.sample import SampleOptions
from gtkit.utils.arrays import IntArray, indices_to_mask

_NAMES = ("train", "val", "test")


@dataclass(frozen=True)
class Split:
    names: tuple[str, ...]
    """Empty if the images are not split."""
    indices: IntArray
    """Per image, an index into `names`, or else 0."""


def split_images(images: ImageCatalog, options: SampleOptions) -> Split:
    """Return the split that `images` declare, or else the one that `options.test_fraction` asks for."""
    used_indices, indices = np.unique(_read_declared_splits(images), return_inverse=True)
    if not options.test_fraction:
        return Split(tuple(_NAMES[index] for index in used_indices.tolist()) * (len(used_indices) > 1), indices)
    if len(used_indices) > 1:
        raise options.make_option_error("test_fraction", _("it only with --image-set, as the truth declares splits"))
    if len(images) < 2:
        raise options.make_option_error("test_fraction", _("0 for a truth with one image"))
    # A hash of the name does not depend on the order of the images, or on which files exist.
    digests = [hashlib.sha256(f"{options.seed} {name!a}".encode()).hexdigest() for name in images.display_names]
    test_count = min(max(round(options.test_fraction * len(images)), 1), len(images) - 1)
    is_test = indices_to_mask(np.argsort(digests, kind="stable")[:test_count], len(images))
    return Split(("train", "test"), is_test.astype(np.intp))


def _read_declared_splits(images: ImageCatalog) -> IntArray:
    """Return, per image, an index into `_NAMES`. An unknown split counts as `test`, and no split as `train`."""
    index_by_split = {
        split: index
        for name, index in (("train", 0), ("trainval", 0), ("val", 1))
        for split in match_splits(images.splits, name)
    }
    indices = np.zeros(len(images), np.intp)
    for split, mask in images.splits.items():
        indices[mask] = np.maximum(indices[mask], index_by_split.get(split, 2))
    return indices
