"""A table of image attributes, such as `image,weather,camera`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog
from gtkit.core.source import Source
from gtkit.formats.tabular.column_mapping import IMAGE_ROLES, Header, infer_column_role
from gtkit.formats.tabular.columns import Table
from gtkit.formats.tabular.extra_fields import parse_column_values
from gtkit.formats.tabular.reader import build_image_catalog


def read_attributes(table: Table, source: Source) -> tuple[AnnotationSet, dict[str, Sequence[Any]]]:
    """Return a set from `source` with one row per row of `table`, and the values of each attribute column.

    The image column is recognized by its name, or else is the first. All other columns are attributes.
    """
    roles = [infer_column_role(column_name) for column_name in table.column_names]
    role = next((role for role in IMAGE_ROLES if role in roles), "image")
    image_index = roles.index(role) if role in roles else 0
    attribute_indices = {
        f"column {index}": index
        for index, column_name in enumerate(table.column_names)
        if index != image_index and column_name.strip()
    }
    batch = table.read_columns(Header(table.column_names, {role: image_index, **attribute_indices}))
    batch = batch.take(~batch.mask_empty_rows([role]))
    all_rows = np.ones(len(batch.line_numbers), bool)
    image_rows = AnnotationSet(
        source=source,
        images=build_image_catalog(batch, role),
        classes=Catalog(),
        image=batch.categorical[role].codes,
        label=np.full(len(all_rows), NO_CLASS, np.int32),
        record=batch.line_numbers,
        boxes=None,
        crowd=~all_rows,
        ignored=~all_rows,
    )
    return image_rows, {
        table.column_names[index].strip(): parse_column_values(batch.categorical[name], all_rows)
        for name, index in attribute_indices.items()
    }
