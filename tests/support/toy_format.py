"""A complete format defined outside the package: a header, then lines of `image|class|x1|y1|x2|y2[|score]`."""

from functools import partial

import numpy as np

from gtkit.core.annotation_set import ImageCatalog
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import build_annotation_set
from gtkit.formats.registry import FormatSpec
from gtkit.io.text import read_text
from gtkit.utils.arrays import factorize_values

HEADER = "TOY 1"
TRAITS = FormatTraits("Toy", has_fixed_box_format=True, has_continuous_pixels=True)


def read_toy(files, context):
    (path,) = files.values()
    rows = [line.split("|") for line in read_text(path).splitlines() if line != HEADER]
    image_names, image_indices = factorize_values([row[0] for row in rows])
    numbers = np.array([row[2:] for row in rows], float)
    return build_annotation_set(
        Source(context.path, TRAITS, (path,), "line"),
        ImageCatalog(image_names),
        image_indices,
        [row[1] for row in rows],
        np.arange(1, len(rows) + 1),
        numbers[:, :4].copy(),
        score=numbers[:, 4].copy() if numbers.shape[1] > 4 else None,
    )


def write_toy(labels, file):
    lines = [HEADER]
    for image, label, (x, y, width, height) in zip(labels.image, labels.label, labels.xywh.tolist(), strict=True):
        names = labels.images.display_names[image], labels.classes.display_names[label]
        lines.append("|".join(map(str, [*names, x, y, x + width, y + height])))
    file.write("\n".join(lines).encode())


TOY_FORMAT = FormatSpec(
    name="toy",
    read=read_toy,
    suffixes=(".toy",),
    detect=lambda _path, head: head.startswith(HEADER.encode()),
    build_writers=lambda labels, path: {path: partial(write_toy, labels)},
)
