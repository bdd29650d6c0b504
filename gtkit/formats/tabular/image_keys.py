"""The columns that identify the image, the split and the set of a row."""

import re
from dataclasses import replace

import numpy as np

from gtkit.core.image_index import shorten_absolute_paths
from gtkit.core.source import GroupColumn
from gtkit.formats.splits import build_split_masks
from gtkit.formats.tabular.column_mapping import GROUP_ROLES, IMAGE_ROLES, KEY_PART_ROLE
from gtkit.formats.tabular.columns import CategoricalColumn, ColumnBatch
from gtkit.utils.arrays import BoolArray, scatter_with_fill
from gtkit.utils.normalization import casefold_name, is_split, to_alphanumeric_key

_MAX_SPLITS = 100
_FRAME_NAME = re.compile(r"\d+|frame[ _-]?\d+(\.\w+)?", re.IGNORECASE)


def resolve_image_key(batch: ColumnBatch) -> tuple[ColumnBatch, str]:
    """Return `batch` with each row's complete image key in one column, and that column's role."""
    key_role = next(role for role in IMAGE_ROLES if role in batch.categorical)
    parts = [key_role, *(role for role in batch.categorical if role.startswith(KEY_PART_ROLE))]
    categorical = {**batch.categorical, key_role: _join_columns([batch.categorical[role] for role in parts])}
    for role in parts[:-1]:  # a split column that is a part of the key still declares the splits
        if GROUP_ROLES["split"].fullmatch(to_alphanumeric_key(batch.header.names_by_role[role])):
            categorical["split"] = batch.categorical[role]
    return replace(batch, categorical=categorical), key_role


def find_group_columns(batch: ColumnBatch, key_role: str) -> tuple[GroupColumn, ...]:
    """Describe the columns of `batch`, other than `key_role`, that may distinguish images or sets."""
    key, group_columns = batch.categorical[key_role], []
    for role, column in batch.categorical.items():
        kind, values = role.partition(" ")[0], [value for value in column.values if value]
        if (
            role != key_role
            and role in batch.header.columns
            and kind in (*GROUP_ROLES, *IMAGE_ROLES)
            and len(values) > 1
        ):
            # Frame numbers repeat between videos, even where this table happens to use each once.
            is_frame_key = kind == "video" and all(map(_FRAME_NAME.fullmatch, key.values))
            name, key_name = (
                batch.header.column_names[batch.header.columns[column_role]] for column_role in (role, key_role)
            )
            group_columns.append(
                GroupColumn(
                    name, kind, key_name, tuple(values[:6]), _has_multiple_values_per_key(column, key), is_frame_key
                )
            )
    return tuple(group_columns)


def find_splits(batch: ColumnBatch, key: CategoricalColumn) -> dict[str, BoolArray]:
    """Return a mask over the images in `key` for each value of the split column of `batch`."""
    column = batch.categorical.get("split")
    # A column such as `set` may hold conditions, such as day and night, which all count.
    if column is None or len(column.values) > _MAX_SPLITS or not any(map(is_split, column.values)):
        return {}
    codes = np.full(len(key.values), -1)
    is_named = ~column.mask_equal("")
    codes[key.codes[is_named]] = column.codes[is_named]
    names = [*map(casefold_name, column.values), ""]  # the last item serves -1
    return build_split_masks([names[code] for code in codes.tolist()])


def _has_multiple_values_per_key(column: CategoricalColumn, key: CategoricalColumn) -> bool:
    """Return whether `column` differs between two rows with the same `key`. Empty cells are ignored."""
    rows = np.flatnonzero(~column.mask_equal(""))
    codes, key_codes = column.codes[rows], key.codes[rows]
    return bool((scatter_with_fill(codes, key_codes, len(key.values), 0)[key_codes] != codes).any())


def _join_columns(columns: list[CategoricalColumn]) -> CategoricalColumn:
    """Join each row's values as a path, such as `a.mp4/12`. It is empty where the last value is."""
    joined = columns[0]
    for column in columns[1:]:
        inner_values = shorten_absolute_paths(column.values)  # behind a prefix, they would not be seen as absolute
        pairs, codes = np.unique(joined.codes.astype(np.int64) * len(column.values) + column.codes, return_inverse=True)
        parts = (
            (joined.values[pair // len(column.values)], inner_values[pair % len(column.values)])
            for pair in pairs.tolist()
        )
        joined = CategoricalColumn.from_stripped(
            (f"{outer}/{inner}" if outer and inner else inner for outer, inner in parts), codes
        )
    return joined
