"""A seeded split of the images, stratified by class."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.original_names import derive_original_keys, has_renamed_images
from gtkit.formats.writing.file_names import SPLIT_NAMES
from gtkit.utils.arrays import sort_unique


def split_images(labels: AnnotationSet, fractions: Sequence[float], seed: int) -> AnnotationSet:
    """Return `labels` with its images divided among train, val and test by `fractions`, in place of any splits.

    This is iterative stratification: the images of the rarest classes are assigned first, each to the split that is
    furthest below its share of the image's rarest class. The result depends on `seed`, and not on the file's order.
    Augmented copies of one original are assigned together, since they would otherwise leak.
    """
    names, strata = labels.images.display_names, _list_strata(labels)
    frequencies = np.bincount([stratum for image_strata in strata for stratum in image_strata]).tolist()
    class_names = ["", "", *labels.classes.display_names]
    rarest = [min((frequencies[index], class_names[index], index) for index in indices) for indices in strata]
    generator = random.Random(seed)  # Python guarantees the sequence of `random()` in every version
    random_keys = {image: generator.random() for image in sorted(range(len(names)), key=names.__getitem__)}
    capacities, assignments = _apportion_images(len(names), fractions), np.zeros(len(names), int)
    counts = [[0] * len(fractions) for _frequency in frequencies]
    keys, groups = derive_original_keys(names) if has_renamed_images(names) else range(len(names)), defaultdict(list)
    for image in sorted(random_keys, key=lambda image: (rarest[image][:2], random_keys[image])):
        groups[keys[image]].append(image)
    for images in groups.values():
        stratum_counts, min_capacity = counts[rarest[images[0]][2]], min(len(images), max(capacities))
        _priority, split = min(
            ((stratum_counts[split] + len(images) / 2) / fraction, split)
            for split, fraction in enumerate(fractions)
            if capacities[split] >= min_capacity
        )
        assignments[images] = split
        capacities[split] -= len(images)
        for stratum in (stratum for image in images for stratum in strata[image]):
            counts[stratum][split] += 1
    splits = {name: mask for split, name in enumerate(SPLIT_NAMES) if (mask := assignments == split).any()}
    return replace(labels, images=replace(labels.images, splits=splits))


def _list_strata(labels: AnnotationSet) -> list[list[int]]:
    """Return the strata of each image: 0 if it is empty, and otherwise the index plus 2 of each of its classes."""
    stratum_count, strata = len(labels.classes) + 2, [list[int]() for _image in range(len(labels.images))]
    for pair in sort_unique(labels.image.astype(np.int64) * stratum_count + labels.label + 2).tolist():
        strata[pair // stratum_count].append(pair % stratum_count)
    return [image_strata or [0] for image_strata in strata]


def _apportion_images(image_count: int, fractions: Sequence[float]) -> list[int]:
    """Return the size of each split, by largest remainder. No split is empty while another can spare an image."""
    quotas = np.round(np.multiply(fractions, image_count), 9)
    sizes = quotas.astype(int)
    sizes[np.argsort(sizes - quotas, kind="stable")[: image_count - sizes.sum()]] += 1
    for split in np.flatnonzero((sizes == 0) & (quotas > 0)):
        if sizes.max() > 1:
            sizes[sizes.argmax()] -= 1
            sizes[split] = 1
    return list(sizes.tolist())
