"""Write a consensus of image labels as a CSV table. COCO and Pascal VOC need boxes."""

import csv
import io
import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.io.atomic import Writer
from gtkit.utils.arrays import indices_to_mask

# Programs read this table, so a label such as -1 stays as it is. Only text that can call a function is escaped.
_FORMULA = re.compile(r"\s*(=|[-+@].*[(|!])", re.DOTALL)


def build_label_table_writers(labels: AnnotationSet, path: Path) -> dict[Path, Writer]:
    """Return the writer of `labels` to `path`: a row per label, and an empty label for an image that has none."""
    if path.suffix.lower() != ".csv":
        message = _("Labels cannot be written as {name}.", format_value(path.name))
        raise InputError(FindingCode.BAD_OUTPUT, message, _("Name a .csv file, as the labels have no boxes."), path)
    images, classes = (
        [f"'{name}" if _FORMULA.match(name) else name for name in catalog.display_names]
        for catalog in (labels.images, labels.classes)
    )
    rows = {(images[image], classes[label]) for image, label in zip(labels.image, labels.label, strict=True)}
    rows |= {(images[image], "") for image in np.flatnonzero(~indices_to_mask(labels.image, len(images)))}
    text = io.StringIO()
    csv.writer(text).writerows([("image", "label"), *sorted(rows)])

    def write_table(file: BinaryIO) -> None:
        file.write(text.getvalue().encode("utf-8-sig", "backslashreplace"))

    return {path: write_table}
