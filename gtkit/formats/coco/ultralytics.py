"""Ultralytics' predictions.json: COCO results whose image ids are file stems, and which may name the file too."""

from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, ImageCatalog
from gtkit.io.filesystem import read_head
from gtkit.utils.arrays import factorize_values
from gtkit.utils.normalization import normalize_id, split_path, strip_image_extension


def apply_file_names(results: AnnotationSet, file: str) -> AnnotationSet:
    """Return `results` with images named by the "file_name" field of `file`, if the image ids are their stems.

    Otherwise the ids refer to the truth's ids, and `results` is unchanged.
    """
    head = (results.source.content or read_head(file, 4096))[:4096]
    file_names = results.fields.get("file_name") if b'"file_name"' in head else None
    if not file_names or set(map(type, file_names)) != {str}:
        return results
    names, image_indices = factorize_values(file_names)
    stems = np.array([normalize_id(strip_image_extension(split_path(name)[-1])) for name in names], object)
    ids = np.array([normalize_id(id_) for id_ in results.images.ids or ()], object)
    return (
        replace(results, images=ImageCatalog(names), image=image_indices)
        if (stems[image_indices] == ids[results.image]).all()
        else results
    )
